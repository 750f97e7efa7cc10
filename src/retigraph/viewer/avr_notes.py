"""Explain why a segment does not count towards AVR."""

from collections.abc import Sequence

import numpy as np

from retigraph.analysis.corrections.context import CorrectionContext
from retigraph.analysis.measures.calibre.equivalents import KNUDTSON_VESSEL_COUNT
from retigraph.analysis.measures.calibre.trunks import MAX_ROOT_DISTANCE_DD
from retigraph.analysis.measures.zones import ZONE_B_DD, is_in_ring
from retigraph.output.zone_b_vessels import ZoneBVessel


def explain_avr_omissions(context: CorrectionContext, zone_b_vessels: Sequence[ZoneBVessel]) -> dict[int, str]:
    """Return a reason for each tree segment that is measured in zone B, or passes through it, but is not in AVR."""
    vasculature = context.vasculature
    if vasculature.disc is None:
        return {}
    passes_zone_b = context.graph.point_groups.sum(is_in_ring(vasculature.distance_dd, ZONE_B_DD)) > 0
    is_unmeasured = passes_zone_b & (context.tree_ids > 0) & np.isnan(context.zone_b_width_px)
    reasons = {segment: explain_unmeasured(context, segment) for segment in np.flatnonzero(is_unmeasured).tolist()}
    for vessel in zone_b_vessels:
        if not vessel.in_avr or context.record.measures.get_number("avr") is None:
            reasons |= dict.fromkeys(vessel.segments, explain_measured(context, vessel))
    return reasons


def explain_measured(context: CorrectionContext, vessel: ZoneBVessel) -> str:
    if vessel.excluded:
        return "a grader excluded it"
    if vessel.label == "unknown":
        return "it is neither an artery nor a vein"
    if context.record.measures.get_number("avr") is None:
        return "this image has no AVR"
    return f"it is not among the {KNUDTSON_VESSEL_COUNT} widest of its class"


def explain_unmeasured(context: CorrectionContext, segment: int) -> str:
    is_measured = ~np.isnan(context.zone_b_width_px)
    path_to_root = context.trace_to_root(segment)
    if is_measured[path_to_root].any():
        return "the trunk that feeds it is measured instead"
    if is_measured[context.list_branch(segment)].any():
        return "it is measured further out"
    is_drawn = not context.vasculature.drawn.isdisjoint(
        np.flatnonzero(context.tree_ids == context.tree_ids[segment]).tolist()
    )
    root_distance_dd = context.vasculature.distance_dd[context.graph.point_groups.group_ids == path_to_root[-1]].min()
    if root_distance_dd >= MAX_ROOT_DISTANCE_DD and not is_drawn:
        return f"its tree begins beyond {MAX_ROOT_DISTANCE_DD} DD, so it counts as a fragment; join it to its trunk"
    return "too little of it in zone B has a measurable width"
