"""Apply an image's corrections, oldest first, to any graph of its photograph."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from retigraph.analysis.corrections.anchors import AnchorIndex
from retigraph.analysis.corrections.base import CorrectedGraph
from retigraph.analysis.corrections.registry import decode_edit
from retigraph.analysis.vasculature import Vasculature
from retigraph.core.errors import InputError
from retigraph.correction import Correction
from retigraph.graph import VesselGraph
from retigraph.record import Record


def apply_corrections(graph: VesselGraph, corrections: Sequence[Correction]) -> CorrectedGraph:
    """Apply `corrections` to `graph`. The result has `graph` itself unless one adds a segment or sets a width."""
    scene = graph.scene
    edits = list(map(decode_edit, corrections))
    # Segments are added first, because an addition can split a segment, and other edits must then match both parts.
    extended_graph = graph
    added_per_edit: list[list[int]] = []
    for edit in edits:
        extended_graph, added_segments = edit.extend_graph(extended_graph) if edit else (extended_graph, [])
        added_per_edit.append(added_segments)

    state = CorrectedGraph(
        Vasculature(
            extended_graph, scene.disc, ingested_graph=graph, cup=scene.cup, cup_missing_reason=scene.cup_missing_reason
        )
    )
    index = AnchorIndex(extended_graph)
    checked_corrections = []
    for position, (correction, edit) in enumerate(zip(corrections, edits, strict=True)):
        later_segments = tuple(chain(*added_per_edit[position:]))
        if index.ignored_segments != later_segments:
            index = AnchorIndex(extended_graph, later_segments)
        next_state = edit.apply(state, index, added_per_edit[position]) if edit else None
        checked_corrections.append(replace(correction, in_force=next_state is not None))
        state = next_state or state
    return replace(state, corrections=tuple(checked_corrections))


def build_corrected_vasculature(record: Record) -> Vasculature:
    """Return the graph of `record` with its corrections applied. Raise InputError if it has no graph."""
    if record.graph is None:
        raise InputError(f"{record.identity.image} has no vessel graph: {record.verdict.reason}")
    return apply_corrections(record.graph, record.edits).vessels
