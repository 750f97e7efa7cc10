"""The JSON description of one image, from which the page draws it."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from retigraph.analysis.analyse import orient_record
from retigraph.analysis.corrections.addition_edits import DrawEdit
from retigraph.analysis.corrections.builders import create_context
from retigraph.analysis.corrections.context import CorrectionContext
from retigraph.analysis.corrections.image_edits import measure_height
from retigraph.analysis.corrections.registry import decode_edit
from retigraph.analysis.measures.calibre.equivalents import KNUDTSON_VESSEL_COUNT
from retigraph.analysis.measures.region_geometry import trace_region_outlines
from retigraph.analysis.measures.zones import ZONE_B_DD, ZONE_C_DD
from retigraph.catalogue import IMAGES
from retigraph.core.arrays import Points
from retigraph.core.rasters import to_xy_array
from retigraph.correction import Correction
from retigraph.graph import Disc
from retigraph.output.csv_writer import to_json_value
from retigraph.output.zone_b_vessels import ZoneBVessel, list_zone_b_vessels
from retigraph.viewer.avr_notes import explain_avr_omissions
from retigraph.viewer.session import ImageName, JsonObject, Session
from retigraph.workflows.correcting import find_possible_joins
from retigraph.workflows.grading import GradedImage
from retigraph.workflows.result import Result

# The only text columns that a masked grader sees. Any other may name a dataset, a file or a site.
UNMASKED_TEXT_COLUMNS = (
    *("status", "reason", "kind", "eye", "centred_on", "scale_source", "method"),
    *("reviewed_by", "reviewed_at", "review_reason"),
)


def get_column_descriptions(session: Session) -> dict[str, str]:
    """Return the description of each image column that `session` may show."""
    return {
        measure.name: f"{measure.meaning} ({measure.unit})"
        for measure in IMAGES
        if measure.name != "missing"
        and not (session.is_masked and measure.type is str and measure.name not in UNMASKED_TEXT_COLUMNS)
    }


def encode_points(xy: Points) -> list[list[float]]:
    """Return `xy` as [x, y] pairs, rounded to 0.1 px."""
    points: list[list[float]] = np.round(to_xy_array(xy), 1).tolist()
    return points


def select_non_null(values: Mapping[str, Any], names: Iterable[str] | None = None) -> JsonObject:
    """Return the entries of `values` that are among `names` (by default, all) and are not None."""
    return {name: values[name] for name in (values if names is None else names) if values.get(name) is not None}


def describe_image(session: Session, graded: GradedImage) -> JsonObject:
    """Return the image's values, reviews and, if it is analysed, its shapes and corrections. Nulls are omitted."""
    result = graded.result
    name = ImageName(result.identity.dataset, result.identity.image)
    columns = get_column_descriptions(session)
    values = select_non_null(result.values, columns)
    concerns = graded.queue_state.concerns
    if session.is_masked:  # these may name the file, or the subject's other images
        concerns = ["it is back in the queue with a concern"] if concerns else []
        values = values if result.verdict.status == "ok" else {"reason": result.verdict.status}
    metadata_columns = [] if session.is_masked else session.catalog.read_metadata_columns(name.dataset)
    other_visits = [] if session.is_blind else session.catalog.read_other_visits(*name)
    description: JsonObject = {
        "names": session.get_display_name(name)._asdict(),
        "revision": result.identity.revision,
        "values": to_json_value(values),
        "missing_reasons": select_non_null(result.missing_reasons, columns),
        "metadata": to_json_value(select_non_null(result.values, metadata_columns)),
        "visits": to_json_value(list(map(asdict, other_visits))),
        "reviews": list(map(asdict, graded.reviews)),
        "undone_count": graded.undone_count,
        "is_done": graded.queue_state.is_done,
        "concerns": concerns,
    }
    return description | describe_analysis(result) if result.verdict.status == "ok" else description


def describe_analysis(result: Result) -> JsonObject:
    context = create_context(result)
    vasculature = context.vasculature
    scene = context.graph.scene
    zone_b_vessels = list_zone_b_vessels(result, vasculature)
    omissions = explain_avr_omissions(context, zone_b_vessels)
    return {
        "size": [scene.width, scene.height],
        "disc": {
            "x": vasculature.centre.real,
            "y": vasculature.centre.imag,
            "diameter": vasculature.disc_diameter_px,
            "is_found": vasculature.disc is not None,
        },
        "cup": describe_cup(vasculature.cup) if vasculature.cup else None,
        "zone_radii_dd": [*ZONE_B_DD, ZONE_C_DD[1]],
        "segments": describe_segments(context, omissions),
        "junctions": list(map(select_non_null, result.tables["junctions"])),
        "trees": list(map(select_non_null, result.tables["trees"])),
        "zone_b_vessels": list(map(describe_zone_b_vessel, zone_b_vessels)),
        "regions": describe_regions(result),
        "corrections": [describe_correction(context, correction, omissions) for correction in result.edits],
    }


def describe_cup(cup: Disc) -> JsonObject:
    return {"x": cup.x, "y": cup.y, "vertical_diameter": measure_height(cup), "outline": encode_points(cup.outline)}


def describe_regions(result: Result) -> list[JsonObject]:
    """Return each region's values and its outline, which is empty if the region cannot be located."""
    outlines = trace_region_outlines(*orient_record(result))
    return [
        {
            "name": row["name"],
            "values": select_non_null(row, [name for name in row if name not in ("id", "name", "missing")]),
            "missing_reason": row["missing"],
            "outline": encode_points(outlines[row["name"]]) if row["name"] in outlines else [],
        }
        for row in result.tables.get("regions", ())
    ]


def describe_segments(context: CorrectionContext, omissions: Mapping[int, str]) -> list[JsonObject]:
    """Return each segment's row with its centreline. `omissions` says why segments are not in AVR."""
    tables = context.record.tables
    excluded_vessels = {row["id"] for row in tables.get("vessels", ()) if row.get("excluded")}
    centrelines = context.graph.point_groups.split(context.graph.xy)
    return [
        select_non_null(row)
        | {
            "points": encode_points(xy),
            "mask_width_px": mask_width_px,
            "is_dropped": row["id"] in context.vasculature.dropped,
            "is_excluded": row.get("vessel") in excluded_vessels,
            "avr_note": f"not in AVR: {omissions[row['id']]}" if row["id"] in omissions else None,
        }
        for row, xy, mask_width_px in zip(
            tables["segments"], centrelines, context.vasculature.mask_width_px.tolist(), strict=True
        )
    ]


def describe_zone_b_vessel(vessel: ZoneBVessel) -> JsonObject:
    rank = int(vessel.tag[1:])
    return {
        **{name: getattr(vessel, name) for name in ("name", "label", "segments", "width_px", "in_avr", "tag")},
        "is_candidate": vessel.in_avr or rank <= KNUDTSON_VESSEL_COUNT,
        "edges": list(map(encode_points, vessel.edges)),
        "position": [vessel.exit_xy.real, vessel.exit_xy.imag],
    }


def describe_correction(context: CorrectionContext, correction: Correction, omissions: Mapping[int, str]) -> JsonObject:
    """Describe `correction`, with lengths in microns if the image has a scale."""
    edit = decode_edit(correction)
    summary = correction.summary
    if edit and (lengths := edit.describe_lengths(correction.automatic, context.um_per_px)):
        summary = f"{summary.rpartition(': ')[0]}: {lengths}"
    return {
        **{name: getattr(correction, name) for name in ("grader", "time", "reason", "in_force")},
        "summary": summary,
        "polylines": edit.get_polylines() if edit else [],
        "note": explain_drawing(context, edit, omissions) if isinstance(edit, DrawEdit) else None,
    }


def explain_drawing(context: CorrectionContext, edit: DrawEdit, omissions: Mapping[int, str]) -> str | None:
    """Return why a drawn vessel is not in AVR, or None if it is."""
    segments = context.index.resolve_anchor(edit.anchor).targets.tolist()
    if any(context.record.tables["segments"][segment].get("in_avr") for segment in segments):
        return None
    reason = next((omissions[segment] for segment in segments if segment in omissions), "it does not cross zone B")
    return f"Not in AVR: {reason}"


def describe_joins(result: Result, segment: int) -> JsonObject:
    """Return the joins that are possible from `segment`, best first."""
    graph = result.build_vasculature().graph
    centrelines = graph.point_groups.split(graph.xy)
    candidates = []
    for other, bridge in find_possible_joins(result, segment).items():
        points = encode_points(centrelines[other])
        candidates.append(
            {
                "reference": {"id": other, "at": points[len(points) // 2]},
                "label": result.tables["segments"][other]["label"],
                "points": points,
                "bridge": encode_points(np.array([bridge.start_xy, bridge.end_xy])),
            }
        )
    return {"candidates": candidates}
