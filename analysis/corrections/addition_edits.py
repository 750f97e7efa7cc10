"""Edits that add a centreline: a bridge across a gap, or a drawn vessel. Each adds only what the graph lacks."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypedDict, override

import numpy as np
import scipy

from retigraph.analysis.corrections.anchors import Anchor, AnchorIndex, AnchorMatch, Line, decode_points
from retigraph.analysis.corrections.base import AnchoredEdit, CorrectedGraph, Draft
from retigraph.analysis.corrections.context import CorrectionContext, format_length
from retigraph.analysis.corrections.graph_editing import append_polyline, create_end_junctions, find_nearest_point
from retigraph.analysis.corrections.postconditions import validate_labels_agree, validate_same_tree
from retigraph.analysis.corrections.tree_rules import (
    ARTERY_PROBABILITIES,
    Label,
    LabelRule,
    MergeRule,
    SeparateRule,
    label_components,
)
from retigraph.analysis.corrections.validation import SegmentError, validate_choice
from retigraph.core.arrays import Bools, Ints, Points
from retigraph.core.curves import RaggedIndex
from retigraph.core.errors import InputError
from retigraph.correction import CorrectionKind, JsonValue
from retigraph.graph import VesselGraph

# DD here is the nominal disc diameter.
MAX_GAP_DD = 1.0  # a straight bridge does not approximate a longer piece of vessel
SNAP_DISTANCE_DD = 0.08  # from the end of a drawn line to the edge of the vessel that it attaches to
MIN_DRAWN_LENGTH_DD = 0.1
MAX_DRAWN_POINT_COUNT = 2000
MIN_MISSING_SAMPLE_COUNT = 10  # a shorter part of a drawn line that is off the graph is pointer error
NEIGHBOUR_SAMPLE_COUNT = 100  # extra samples along a new line, at which its neighbours are searched


class AdditionFields(TypedDict):
    """The fields of an AdditionEdit."""

    lines: list[Line]
    beside: list[Line]
    ends: list[Anchor | None]


class Bridge(NamedTuple):
    """A straight line from a free end of one segment to the nearest point of another."""

    start_xy: complex
    end_xy: complex
    start_segment: int
    end_segment: int

    @property
    def length_px(self) -> float:
        return abs(self.end_xy - self.start_xy)


@dataclass(frozen=True)
class AdditionEdit(AnchoredEdit):
    """An edit with one new line in `lines`."""

    ends: list[Anchor | None]  # the segment that each end is attached to, if any

    def find_end_segments(self, index: AnchorIndex) -> list[Ints]:
        """Return the segments that each end attaches to; empty if it is free or its segment is not found."""
        matches = [None if end is None else index.resolve_anchor(end) for end in self.ends]
        return [match.targets if match and match.is_found else np.empty(0, int) for match in matches]

    def connect_line(
        self, state: CorrectedGraph, match: AnchorMatch, end_segments: list[Ints], added_segments: list[int]
    ) -> tuple[CorrectedGraph, Ints]:
        """Add the rules that make the line one vessel with `end_segments` only. Also return the line's segments."""
        line_segments = np.append(match.targets, added_segments).astype(int)
        merge_rule = MergeRule(np.concatenate([line_segments, *end_segments]))
        return state.add_rules(SeparateRule(line_segments, match.neighbours), merge_rule), line_segments


class JoinEdit(AdditionEdit):
    """Bridge a gap between two trees. No vessel is visible along a bridge, so it has no width or class."""

    kind = CorrectionKind.JOIN

    @classmethod
    def build(cls, context: CorrectionContext, segment: int, other: int) -> Draft:
        segment = context.validate_tree_segment(segment)
        other = context.validate_tree_segment(other)
        bridge = find_bridge(context, segment, other)
        validate_labels_agree(context, segment, other)
        xy = np.array([bridge.start_xy, bridge.end_xy])
        width_px = float(context.index.width_px[[segment, other]].min())
        edit = cls(**encode_addition(context.index, xy, width_px, 0, [bridge.start_segment, bridge.end_segment]))
        correction = edit.to_correction(None, f"Gap {context.describe_position(complex(xy.mean()))}: joined")
        return Draft(correction, partial(validate_same_tree, first=segment, second=other))

    @override
    def extend_graph(self, graph: VesselGraph) -> tuple[VesselGraph, list[int]]:
        index = AnchorIndex(graph)
        (line,) = self.lines
        end_segments = self.find_end_segments(index)
        if not all(map(len, end_segments)):
            return graph, []
        if are_connected(graph, end_segments, index.resolve_anchor(self.anchor).is_target):
            return graph, []
        graph, junctions = create_end_junctions(graph, decode_points(line), end_segments)
        point_fields = {"width": np.nan, "extent": line["width"], "vessel": 0, "artery": 0, "vein": 0}
        return append_polyline(graph, np.empty(0, complex), junctions, point_fields), [len(graph.ends)]

    @override
    def apply(self, state: CorrectedGraph, index: AnchorIndex, added_segments: list[int]) -> CorrectedGraph | None:
        end_segments = self.find_end_segments(index)
        if not all(map(len, end_segments)):
            return None
        return self.connect_line(state, index.resolve_anchor(self.anchor), end_segments, added_segments)[0]


@dataclass(frozen=True)
class DrawEdit(AdditionEdit):
    """Add a missed vessel. An end that lies on a vessel with the same label is attached to it."""

    kind = CorrectionKind.DRAW
    label: Label

    @classmethod
    def build(cls, context: CorrectionContext, points: list[list[float]], label: str, width_px: float) -> Draft:
        valid_label = validate_choice("label", label, ARTERY_PROBABILITIES)
        width_px = context.validate_width(width_px)
        xy = interpolate_curve(validate_drawn_points(context, points))
        end_segments = [find_attachment(context, end_xy, valid_label) for end_xy in xy[[0, -1]]]
        artery_margin = 2 * ARTERY_PROBABILITIES[valid_label] - 1
        edit = cls(label=valid_label, **encode_addition(context.index, xy, width_px, artery_margin, end_segments))
        summary = f"Vessel {context.describe_position(xy[len(xy) // 2])}: {edit.describe_lengths(None)}"
        return Draft(edit.to_correction(None, summary), partial(validate_vessel_added, len(context.tree_ids)))

    @override
    def describe_lengths(self, automatic: JsonValue, um_per_px: float | None = None) -> str:
        return f"drawn as {self.label}, {format_length(self.lines[0]['width'], um_per_px)} wide"

    @override
    def extend_graph(self, graph: VesselGraph) -> tuple[VesselGraph, list[int]]:
        index = AnchorIndex(graph)
        match = index.resolve_anchor(self.anchor)
        end_segments = self.find_end_segments(index)
        is_missing = ~np.isin(match.sample_segment, np.concatenate([match.targets, *end_segments]))
        added_segments = []
        for first, last in list_missing_ranges(is_missing):
            preceding = match.sample_segment[[first - 1]] if first else end_segments[0]
            following = match.sample_segment[[last + 1]] if last + 1 < len(is_missing) else end_segments[1]
            graph, junctions = create_end_junctions(graph, match.sample_xy[[first, last]], [preceding, following])
            added_segments.append(len(graph.ends))
            graph = append_polyline(graph, match.sample_xy[first : last + 1], junctions, self.get_point_fields())
        return graph, added_segments

    def get_point_fields(self) -> dict[str, float]:
        """Return the fields of `POINT` that the drawing determines."""
        (line,) = self.lines
        return {
            "width": line["width"],
            "extent": line["width"],
            "vessel": 255,
            "artery": 255 * (line["artery_margin"] > 0),
            "vein": 255 * (line["artery_margin"] < 0),
        }

    @override
    def apply(self, state: CorrectedGraph, index: AnchorIndex, added_segments: list[int]) -> CorrectedGraph:
        match = index.resolve_anchor(self.anchor)
        end_segments = self.find_end_segments(index)
        state, line_segments = self.connect_line(state, match, end_segments, added_segments)
        overlapped_ends = np.intersect1d(np.concatenate(end_segments), match.sample_segment)
        state = state.add_rules(LabelRule(np.union1d(line_segments, overlapped_ends), self.label))
        return state.update_vasculature(drawn=state.vessels.drawn.union(line_segments.tolist()))


def encode_addition(
    index: AnchorIndex, xy: Points, width_px: float, artery_margin: float, end_segments: list[int | None]
) -> AdditionFields:
    """Return the fields that store the new curve `xy`, whose ends attach to `end_segments`."""
    sample_positions = np.linspace(0, len(xy) - 1, NEIGHBOUR_SAMPLE_COUNT + len(xy))
    dense_xy = np.interp(sample_positions, np.arange(len(xy)), xy)
    return {
        "lines": [index.encode_line(xy, width_px, artery_margin)],
        "beside": index.encode_segments(index.find_nearby_segments(dense_xy, width_px)),
        "ends": [None if segment is None else index.create_anchor(np.array([segment])) for segment in end_segments],
    }


def list_free_ends(context: CorrectionContext, segment: int) -> list[complex]:
    """Return the positions of the ends of `segment` at which no other segment of its tree continues."""
    is_other = context.tree_ids == context.tree_ids[segment]
    is_other[segment] = False
    ends = context.graph.ends
    return context.graph.junctions[np.setdiff1d(ends[segment], ends[is_other])].tolist()


def find_bridge(context: CorrectionContext, segment: int, other: int) -> Bridge:
    """Return the shortest bridge between the tree segments `segment` and `other`. Raise InputError if none is valid."""
    graph = context.graph
    if context.tree_ids[segment] == context.tree_ids[other]:
        raise SegmentError("{0} and {1} are in one tree already", segment, other)
    if len(shared := np.intersect1d(graph.ends[segment], graph.ends[other])):
        raise SegmentError(f"{{0}} and {{1}} meet at junction {shared[0]}: regroup it to join them", segment, other)
    bridges = [
        Bridge(start_xy, complex(graph.xy[find_nearest_point(graph, np.array([end]), start_xy)]), start, end)
        for start, end in ((segment, other), (other, segment))
        for start_xy in list_free_ends(context, start)
    ]
    if not bridges:
        raise InputError("neither segment has a free end: choose the last segment before the gap")
    bridge = min(bridges, key=lambda bridge: bridge.length_px)
    if bridge.length_px > MAX_GAP_DD * context.index.nominal_dd_px:
        raise InputError("that gap is too long to bridge with a straight line: draw the vessel instead")
    return bridge


def are_connected(graph: VesselGraph, end_segments: list[Ints], is_between: Bools) -> bool:
    """Return whether the segments for which `is_between` is true connect the two `end_segments`."""
    is_included = is_between.copy()
    is_included[np.concatenate(end_segments)] = True
    component = label_components(graph.ends.ravel(), is_included)
    return bool(np.isin(component[end_segments[0]], component[end_segments[1]]).any())


def validate_drawn_points(context: CorrectionContext, points: object) -> Points:
    """Return `points`, a list of [x, y], as x + iy. Raise InputError unless they make a line on the photograph."""
    if not isinstance(points, list | tuple | np.ndarray) or not 2 <= len(points) <= MAX_DRAWN_POINT_COUNT:
        raise InputError(f"points must be a list of 2 to {MAX_DRAWN_POINT_COUNT} positions, each [x, y]")
    xy = np.array([context.validate_position(point) for point in points])
    min_length_px = MIN_DRAWN_LENGTH_DD * context.index.nominal_dd_px
    if np.abs(np.diff(xy)).sum() < min_length_px:
        raise InputError(f"a drawn vessel must be at least {min_length_px:.0f} pixels long")
    return xy


def interpolate_curve(vertices: Points) -> Points:
    """Sample a curve through `vertices` at every pixel. An Akima spline adds neither corners nor oscillation."""
    vertices = vertices[np.append(True, np.diff(vertices) != 0)]
    arc_length = np.append(0, np.cumsum(np.abs(np.diff(vertices))))
    samples = np.linspace(0, arc_length[-1], int(arc_length[-1]) + 2)
    if len(vertices) == 2:
        return np.interp(samples, arc_length, vertices)
    x, y = (scipy.interpolate.Akima1DInterpolator(arc_length, axis)(samples) for axis in (vertices.real, vertices.imag))
    return x + 1j * y


def find_attachment(context: CorrectionContext, end_xy: complex, label: Label) -> int | None:
    """Return the nearest tree segment with `label`, if its edge is within `SNAP_DISTANCE_DD` of `end_xy`."""
    candidates = np.flatnonzero((context.tree_ids > 0) & (np.array(context.labels, object) == label))
    if not len(candidates):
        return None
    point_index = find_nearest_point(context.graph, candidates, end_xy)
    segment = int(context.graph.point_groups.group_ids[point_index])
    max_distance_px = SNAP_DISTANCE_DD * context.index.nominal_dd_px + context.index.width_px[segment] / 2
    return segment if abs(context.graph.xy[point_index] - end_xy) < max_distance_px else None


def list_missing_ranges(is_missing: Bools) -> list[tuple[int, int]]:
    """Return the first and last index of each run of `is_missing` that is long enough, or is the whole line."""
    runs = RaggedIndex.from_parts([is_missing]).split_at_changes(is_missing)
    return [
        (first, last)
        for first, last in zip(runs.first_indices, runs.last_indices, strict=True)
        if is_missing[first] and (last - first >= MIN_MISSING_SAMPLE_COUNT or len(runs) == 1)
    ]


def validate_vessel_added(previous_segment_count: int, result: CorrectionContext) -> None:
    """Raise InputError unless `result` has a new segment in a tree."""
    if not result.tree_ids[previous_segment_count:].any():
        raise InputError("that line adds no vessel: it is traced already, or lies on the disc")
