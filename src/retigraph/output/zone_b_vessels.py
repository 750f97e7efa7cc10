"""The vessels of zone B as a grader reviews them: each with its name, its width, and the edges that were measured."""

from dataclasses import dataclass

import numpy as np

from retigraph.analysis.corrections import build_corrected_vasculature
from retigraph.analysis.measures.calibre.trunks import estimate_point_widths, select_sample_points
from retigraph.analysis.measures.zones import ZONE_B_DD
from retigraph.analysis.vasculature import Vasculature
from retigraph.core.arrays import Floats, Ints, Points
from retigraph.core.curves import compute_tangents
from retigraph.core.grouping import group_by
from retigraph.record import Record


@dataclass(frozen=True)
class ZoneBVessel:
    """One trunk of zone B. Positions are x + iy in the photograph's pixels."""

    tag: str  # A1 is the widest artery, V1 the widest vein, and U1 the widest vessel with an unknown label
    name: str  # such as "superior temporal artery", or else "artery 3"
    label: str
    segments: list[int]
    width_px: float
    width_um: float | None
    in_avr: bool
    excluded: bool  # by a grader
    edges: list[Points]  # two polylines for each run of points that have a width
    exit_xy: complex  # the measured point farthest from the disc


def list_zone_b_vessels(record: Record, vasculature: Vasculature | None = None) -> list[ZoneBVessel]:
    """Return the trunks of zone B, sorted by label and then widest first.

    Pass the record's corrected `vasculature`, if it is available, to avoid applying the corrections again.
    """
    vasculature = vasculature or build_corrected_vasculature(record)
    measured = (row for row in record.tables.get("segments", ()) if row.get("zone_b_width_px"))
    rows_by_trunk = group_by(measured, lambda row: (row["label"], -row["zone_b_width_px"], row["tree"]))
    unused_names = {row["id"]: row.get("name") for row in record.tables.get("vessels", ())}
    um_per_px = record.measures.get_number("um_per_px")
    point_widths = estimate_point_widths(vasculature)
    vessels: list[ZoneBVessel] = []
    for (label, _, _), rows in sorted(rows_by_trunk.items()):
        segments = [row["id"] for row in rows]
        width_px = rows[0]["zone_b_width_px"]
        rank = 1 + sum(vessel.label == label for vessel in vessels)
        points = select_sample_points(ZONE_B_DD, vasculature, segments, point_widths)
        if not len(points):  # the stored row comes from an older release, which selected other points
            points = np.flatnonzero(np.isin(vasculature.point_groups.group_ids, segments))
        vessels.append(
            ZoneBVessel(
                tag=f"{label[0].upper()}{rank}",
                name=unused_names.pop(rows[-1].get("vessel"), None) or f"{label} {rank}",
                label=label,
                segments=segments,
                width_px=width_px,
                width_um=um_per_px and width_px * um_per_px,
                in_avr=rows[0]["in_avr"],
                excluded=not vasculature.excluded.isdisjoint(segments),
                edges=trace_edges(vasculature, points, point_widths),
                exit_xy=complex(vasculature.graph.xy[points[vasculature.distance_dd[points].argmax()]]),
            )
        )
    return vessels


def trace_edges(vasculature: Vasculature, points: Ints, point_widths: Floats) -> list[Points]:
    """Return polylines half a width to each side of the point indices `points`, split where a point has no width."""
    xy = vasculature.graph.xy
    points = points[~np.isnan(point_widths[points])]
    offset = 0.5j * compute_tangents(xy, vasculature.point_groups) * point_widths
    is_break = (np.diff(points) > 1) | (np.diff(vasculature.point_groups.group_ids[points]) != 0)
    runs = [run for run in np.split(points, np.flatnonzero(is_break) + 1) if len(run) > 1]
    return [xy[run] + sign * offset[run] for run in runs for sign in (1, -1)]
