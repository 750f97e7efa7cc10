"""Edits of existing segments: their label, their width, and whether they count."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import override

import numpy as np

from retigraph.analysis.corrections.anchors import MIN_MATCHED_FRACTION, AnchorIndex, AnchorMatch
from retigraph.analysis.corrections.base import AnchoredEdit, CorrectedGraph, Draft
from retigraph.analysis.corrections.context import CorrectionContext, format_length
from retigraph.analysis.corrections.graph_editing import set_segment_widths
from retigraph.analysis.corrections.tree_rules import ARTERY_PROBABILITIES, Label, LabelRule, SeparateRule
from retigraph.analysis.corrections.validation import SegmentError, validate_boolean, validate_choice
from retigraph.core.arrays import Ints
from retigraph.core.errors import InputError
from retigraph.correction import Correction, CorrectionKind, JsonValue


@dataclass(frozen=True)
class SegmentEdit(AnchoredEdit):
    """An edit that applies only where its anchor is found."""

    @override
    def apply(self, state: CorrectedGraph, index: AnchorIndex, added_segments: list[int]) -> CorrectedGraph | None:
        match = index.resolve_anchor(self.anchor)
        return self.apply_to_match(state, match, index) if match.is_found else None

    @abstractmethod
    def apply_to_match(self, state: CorrectedGraph, match: AnchorMatch, index: AnchorIndex) -> CorrectedGraph | None:
        """Apply the edit to the segments of `match`."""


@dataclass(frozen=True)
class LabelEdit(SegmentEdit):
    """Separate segments from their neighbours, and label them."""

    label: Label

    @classmethod
    def label_segments(
        cls, context: CorrectionContext, segments: Ints, label: object, previous_label: JsonValue, noun: str
    ) -> Correction:
        """Return the correction that gives `label` to `segments`, which its summary calls `noun`."""
        edit = cls(label=validate_choice("label", label, ARTERY_PROBABILITIES), **context.index.create_anchor(segments))
        change = f"confirmed as {label}" if previous_label == label else f"{previous_label} to {label}"
        return edit.to_correction(previous_label, f"{noun} {context.describe_segments(segments)}: {change}")

    @override
    def apply_to_match(self, state: CorrectedGraph, match: AnchorMatch, index: AnchorIndex) -> CorrectedGraph:
        return state.add_rules(SeparateRule(match.targets, match.neighbours), LabelRule(match.targets, self.label))


class TreeLabelEdit(LabelEdit):
    """Label a whole tree."""

    kind = CorrectionKind.LABEL

    @classmethod
    def build(cls, context: CorrectionContext, tree: int, label: str) -> Draft:
        previous_label = context.get_row("trees", tree)["label"]
        segments = np.flatnonzero(context.tree_ids == tree)
        return Draft(cls.label_segments(context, segments, label, previous_label, "Tree"))


class BranchLabelEdit(LabelEdit):
    """Detach a segment and its descendants from their tree, and label them."""

    kind = CorrectionKind.BRANCH

    @classmethod
    def build(cls, context: CorrectionContext, segment: int, label: str) -> Draft:
        segment = context.validate_tree_segment(segment)
        segments = context.list_branch(segment)
        return Draft(cls.label_segments(context, segments, label, context.labels[segment], "Branch"))


class DropEdit(SegmentEdit):
    """Remove a false segment from every tree and measure."""

    kind = CorrectionKind.DROP

    @classmethod
    def build(cls, context: CorrectionContext, segment: int) -> Draft:
        segment = context.validate_segment(segment)
        if segment in context.vasculature.dropped:
            raise SegmentError("{0} is dropped already", segment)
        return Draft(cls.drop_segment(context, segment, context.labels[segment]))

    @classmethod
    def drop_segment(cls, context: CorrectionContext, segment: int, previous_label: JsonValue) -> Correction:
        """Return the correction that drops `segment`."""
        segments = np.array([segment])
        edit = cls(**context.index.create_anchor(segments))
        return edit.to_correction(previous_label, f"Segment {context.describe_segments(segments)}: dropped")

    @override
    def apply_to_match(self, state: CorrectedGraph, match: AnchorMatch, index: AnchorIndex) -> CorrectedGraph | None:
        # In another graph the false segment may be a small part of a long, real one, which must not be dropped.
        is_covered = match.overlap_px.sum(axis=0) > MIN_MATCHED_FRACTION * index.length_px
        segments = np.flatnonzero(match.is_target & is_covered).tolist()
        return state.update_vasculature(dropped=state.vessels.dropped.union(segments)) if segments else None


@dataclass(frozen=True)
class WidthEdit(SegmentEdit):
    """Set the width of a segment, and of those that share its zone B measurement."""

    kind = CorrectionKind.WIDTH
    width_px: float

    @classmethod
    def build(cls, context: CorrectionContext, segment: int, width_px: float) -> Draft:
        segment = context.validate_tree_segment(segment)
        segments = context.list_measured_segments(segment)
        edit = cls(width_px=context.validate_width(width_px), **context.index.create_anchor(segments))
        row = context.get_row("segments", segment)
        previous_width_px = row.get("zone_b_width_px") or row.get("width_px")
        summary = f"Width {context.describe_segments(segments)}: {edit.describe_lengths(previous_width_px)}"
        return Draft(edit.to_correction(previous_width_px, summary))

    @override
    def describe_lengths(self, automatic: JsonValue, um_per_px: float | None = None) -> str:
        previous = format_length(automatic, um_per_px) if isinstance(automatic, float) else "none"
        return f"{previous} to {format_length(self.width_px, um_per_px)}"

    @override
    def apply_to_match(self, state: CorrectedGraph, match: AnchorMatch, index: AnchorIndex) -> CorrectedGraph:
        return state.update_vasculature(graph=set_segment_widths(state.vessels.graph, match.is_target, self.width_px))


@dataclass(frozen=True)
class ExcludeEdit(SegmentEdit):
    """Exclude a vessel from CRAE and CRVE, or include it again."""

    kind = CorrectionKind.EXCLUDE
    excluded: bool

    @classmethod
    def build(cls, context: CorrectionContext, segment: int, excluded: bool = True) -> Draft:
        segments = find_zone_b_segments(context, context.validate_tree_segment(segment))
        was_excluded = not context.vasculature.excluded.isdisjoint(segments.tolist())
        if was_excluded == validate_boolean("excluded", excluded):
            raise InputError(f"that vessel is {'excluded from AVR already' if excluded else 'not excluded from AVR'}")
        edit = cls(excluded=excluded, **context.index.create_anchor(segments))
        change = "excluded from AVR" if excluded else "no longer excluded from AVR"
        return Draft(edit.to_correction(was_excluded, f"Vessel {context.describe_segments(segments)}: {change}"))

    @override
    def apply_to_match(self, state: CorrectedGraph, match: AnchorMatch, index: AnchorIndex) -> CorrectedGraph:
        combine = frozenset.union if self.excluded else frozenset.difference
        return state.update_vasculature(excluded=combine(state.vessels.excluded, match.targets.tolist()))


def find_zone_b_segments(context: CorrectionContext, segment: int) -> Ints:
    """Return the segments on which the vessel of `segment` is measured in zone B. Raise InputError if none."""
    rows = context.record.tables["segments"]
    vessel = rows[segment].get("vessel")
    vessel_segments = [row["id"] for row in rows if vessel and row.get("vessel") == vessel]
    for candidate in (segment, *vessel_segments):
        if not np.isnan(context.zone_b_width_px[candidate]):
            return context.list_measured_segments(candidate)
    raise SegmentError("the vessel of {0} is not measured in zone B, so it is not in AVR", segment)
