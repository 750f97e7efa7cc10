"""The table of an image's centreline points."""

import numpy as np

from retigraph.analysis.analyse import orient_record
from retigraph.analysis.measures.coordinates import compute_retinal_columns
from retigraph.catalogue.exported import POINTS
from retigraph.record import Record, TableRow, convert_table_to_rows


def build_point_rows(record: Record) -> list[TableRow]:
    """Return the rows of `POINTS` on the corrected graph, ordered by segment and then along it."""
    vasculature, orientation = orient_record(record)
    graph = vasculature.graph
    columns = {
        "segment": graph.point_groups.group_ids,
        "order": graph.point_groups.offsets,
        "x": graph.xy.real,
        "y": graph.xy.imag,
        "distance_dd": vasculature.distance_dd if vasculature.disc else np.full(len(graph.xy), np.nan),
        **compute_retinal_columns(vasculature, orientation, graph.xy),
        "width_px": graph.points["width"],
        "mask_width_px": graph.points["extent"],
    }
    return convert_table_to_rows(columns, POINTS)
