"""Convert the corrections of a format 1 store, which refer to segments and junctions by id."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, cast

import numpy as np

from retigraph.analysis.corrections.builders import create_context
from retigraph.analysis.corrections.context import CorrectionContext
from retigraph.analysis.corrections.image_edits import DiscEdit, GradableEdit
from retigraph.analysis.corrections.registry import ORPHANED_KEY
from retigraph.analysis.corrections.regroup_edit import Partition, RegroupEdit
from retigraph.analysis.corrections.segment_edits import DropEdit, TreeLabelEdit
from retigraph.correction import Correction, CorrectionKind
from retigraph.graph import VesselGraph
from retigraph.record import Record


def anchor_corrections(graph: VesselGraph, corrections: Sequence[Correction]) -> list[Correction]:
    """Convert `corrections` that were made on `graph`. One that has a summary is converted already."""
    context = create_context(Record(graph=graph))
    return [
        correction if correction.summary else replace(convert_correction(context, correction), time=correction.time)
        for correction in corrections
    ]


def convert_correction(context: CorrectionContext, old: Correction) -> Correction:
    value: Mapping[str, Any] = old.value
    match old.kind:
        case CorrectionKind.LABEL:
            segments = np.array(value["segments"])
            return TreeLabelEdit.label_segments(context, segments, value["label"], old.automatic, "Tree")
        case CorrectionKind.DROP:
            return DropEdit.drop_segment(context, value["segment"], old.automatic)
        case CorrectionKind.REGROUP:
            incident = np.flatnonzero((context.graph.ends == value["junction"]).any(axis=1)).tolist()
            groups = [group for group in value["groups"] if group]
            groups += [[segment] for segment in incident if segment not in chain(*value["groups"])]
            previous = cast(Partition, old.automatic)
            return RegroupEdit.regroup_junction(context, value["junction"], groups, previous, [])
        case CorrectionKind.DISC:
            return replace(old, summary=DiscEdit(**value).format_summary())
        case _:
            return replace(old, summary=GradableEdit(**value).format_summary())


def mark_orphaned(old: Correction) -> Correction:
    """Mark a correction as permanently lost, because the graph that its ids refer to no longer exists."""
    if old.summary:
        return old
    summary = f"A {old.kind} correction of {old.time[:10]}, set aside when the image was measured afresh"
    return replace(old, value={ORPHANED_KEY: old.value}, summary=summary, in_force=False)
