"""Try corrections on a result in memory. Nothing here writes to the store."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import islice

import numpy as np

from retigraph.analysis.corrections.addition_edits import MAX_GAP_DD, Bridge, find_bridge
from retigraph.analysis.corrections.builders import create_context, draft_correction
from retigraph.analysis.corrections.context import CorrectionContext
from retigraph.core.errors import InputError
from retigraph.correction import CorrectionKind
from retigraph.workflows.reanalyse import reanalyse_record
from retigraph.workflows.result import Result

MAX_JOIN_COUNT = 4
MAX_JOIN_TRIAL_COUNT = 10  # each costs one analysis


def correct_result(result: Result, kind: str, arguments: Mapping[str, object]) -> Result:
    """Return `result` analysed with one more correction. Raise InputError unless that does what was asked."""
    draft = draft_correction(create_context(result), kind, arguments)
    corrected = reanalyse_record(result, edits=[*result.edits, draft.correction])
    draft.validate_result(create_context(corrected))
    return corrected


def find_possible_joins(result: Result, segment: int) -> dict[int, Bridge]:
    """Return the segments that `segment` can be joined to, with their bridges: same label first, then nearest first.

    Each join is tried, because whether two trees merge depends on where analysis then puts their roots.
    """
    context = create_context(result)
    segment = context.validate_tree_segment(segment)
    bridges = find_shortest_bridges(context, segment)
    ranked = sorted(
        bridges, key=lambda other: (context.labels[other] != context.labels[segment], bridges[other].length_px)
    )
    possible = (other for other in ranked[:MAX_JOIN_TRIAL_COUNT] if is_join_possible(result, segment, other))
    return {other: bridges[other] for other in islice(possible, MAX_JOIN_COUNT)}


def find_shortest_bridges(context: CorrectionContext, segment: int) -> dict[int, Bridge]:
    """Return the shortest valid bridge from `segment` to each other tree, by that tree's segment."""
    graph = context.graph
    segment_xy = graph.xy[graph.point_groups.group_ids == segment]
    distance_px = np.abs(graph.xy[:, None] - segment_xy).min(axis=1)
    nearby = np.unique(graph.point_groups.group_ids[distance_px <= MAX_GAP_DD * context.index.nominal_dd_px])
    bridges = {}
    for other in nearby[context.tree_ids[nearby] > 0].tolist():
        with suppress(InputError):
            bridges[other] = find_bridge(context, segment, other)
    nearest_first = sorted(bridges, key=lambda other: bridges[other].length_px)
    return {others[0]: bridges[others[0]] for others in context.group_by_tree(nearest_first)}


def is_join_possible(result: Result, segment: int, other: int) -> bool:
    try:
        correct_result(result, CorrectionKind.JOIN, {"segment": segment, "other": other})
    except InputError:
        return False
    return True
