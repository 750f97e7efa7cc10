"""Anchors: references to segments by their centrelines, which can be resolved in any graph of the photograph.

An anchor stores the target centrelines and the neighbouring ones. Each sample of each line votes for the nearest
segment, and a segment is a target if the target lines outvote the neighbouring ones.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypedDict

import cv2
import numpy as np
import scipy

from retigraph.core.arrays import Bools, Floats, Ints, Points
from retigraph.core.curves import RaggedIndex, compute_step_lengths, normalise_vectors, resample_curves
from retigraph.core.rasters import to_xy_array
from retigraph.graph import VesselGraph, estimate_disc_diameter

# DD here is the nominal disc diameter, a seventh of the field, which no correction changes.
# benchmarks/corrections.py measures how well these values work.
SIMPLIFICATION_TOLERANCE_DD = 0.001  # between a stored line and its centreline
SAMPLE_SPACING_DD = 0.01
EDGE_MARGIN_DD = 0.02  # how far outside a vessel's stored edge its centreline may lie
DIRECTION_COST_DD = 0.02  # the distance equivalent to a 30 degree difference in direction
CLASS_COST_DD = 0.015  # the distance equivalent to a difference of 1 in `artery_margin`
MIN_DIRECTION_COSINE = np.cos(np.radians(40))
MIN_VOTE_RATIO = 1.25  # a segment that merges an artery and a vein gets equal votes, and is assigned to neither
MIN_MATCHED_FRACTION = 0.5


class Line(TypedDict):
    """A stored centreline, in the photograph's pixels."""

    xy: list[list[float]]
    width: float
    artery_margin: float  # from -1 (vein) to 1 (artery); distinguishes two vessels that share a centreline


class Anchor(TypedDict):
    """The target centrelines (`lines`) and their neighbours (`beside`)."""

    lines: list[Line]
    beside: list[Line]


@dataclass(frozen=True)
class AnchorMatch:
    """An anchor resolved in a graph."""

    is_target: Bools  # per segment
    is_neighbour: Bools  # per segment
    overlap_px: Floats  # (target line count, segment count)
    is_found: bool  # whether most of the target lines' area lies on target segments
    sample_xy: Points  # along the target lines
    sample_segment: Ints  # per sample, the segment that it lies on, or -1

    @property
    def targets(self) -> Ints:
        return np.flatnonzero(self.is_target)

    @property
    def neighbours(self) -> Ints:
        return np.flatnonzero(self.is_neighbour)


class Steps(NamedTuple):
    """The straight steps between consecutive points of several curves."""

    midpoint: Points
    vector: Points
    curve_index: Ints

    def select(self, indices: Ints | Bools) -> Steps:
        return Steps(self.midpoint[indices], self.vector[indices], self.curve_index[indices])


def decode_points(line: Line) -> Points:
    """Return the vertices of `line` as x + iy."""
    return np.array([complex(x, y) for x, y in line["xy"]])


def compute_steps(xy: Points, curves: RaggedIndex) -> Steps:
    """Return the steps along the points `xy`, which `curves` divides into curves."""
    ends = np.flatnonzero(curves.offsets > 0)
    return Steps((xy[ends] + xy[ends - 1]) / 2, xy[ends] - xy[ends - 1], curves.group_ids[ends])


@dataclass(frozen=True)
class AnchorIndex:
    """A spatial index of one graph, which creates anchors and resolves them."""

    graph: VesselGraph
    ignored_segments: tuple[int, ...] = ()  # never matched

    @cached_property
    def nominal_dd_px(self) -> float:
        """The nominal disc diameter in pixels."""
        return estimate_disc_diameter(None, self.graph.scene.frame)

    @cached_property
    def length_px(self) -> Floats:
        """The length of each segment."""
        return self.graph.point_groups.sum(compute_step_lengths(self.graph.xy, self.graph.point_groups))

    @cached_property
    def width_px(self) -> Floats:
        """The median mask width of each segment."""
        return self.graph.point_groups.median(self.graph.points["extent"])

    @cached_property
    def _artery_margin(self) -> Floats:
        points = self.graph.points
        return self.graph.point_groups.mean(points["artery"].astype(float) - points["vein"]) / 255

    @cached_property
    def _steps(self) -> Steps:
        steps = compute_steps(self.graph.xy, self.graph.point_groups)
        return steps.select(~np.isin(steps.curve_index, self.ignored_segments))

    @cached_property
    def _kd_tree(self) -> scipy.spatial.KDTree:
        features = self._compute_features(self._steps, self._artery_margin[self._steps.curve_index])
        return scipy.spatial.KDTree(features, balanced_tree=False)

    def _compute_features(self, steps: Steps, artery_margin: Floats) -> Floats:
        """Return each step's position, undirected axis and class, scaled to pixels; shape (step count, 5)."""
        axis = DIRECTION_COST_DD * self.nominal_dd_px * normalise_vectors(steps.vector) ** 2
        vessel_class = CLASS_COST_DD * self.nominal_dd_px * artery_margin
        return np.column_stack([to_xy_array(steps.midpoint), to_xy_array(axis), vessel_class])

    def encode_line(self, xy: Points, width_px: float, artery_margin: float) -> Line:
        """Simplify and round the curve `xy` for storage."""
        tolerance_px = SIMPLIFICATION_TOLERANCE_DD * self.nominal_dd_px
        vertices = cv2.approxPolyDP(to_xy_array(xy).astype(np.float32), tolerance_px, False)[:, 0].astype(float)
        return {
            "xy": vertices.round(2).tolist(),
            "width": round(float(width_px), 2),
            "artery_margin": round(float(artery_margin), 2),
        }

    def encode_segments(self, segments: Ints) -> list[Line]:
        """Return the stored line of each of `segments`."""
        curves = self.graph.point_groups.split(self.graph.xy)
        return [
            self.encode_line(curves[segment], self.width_px[segment], self._artery_margin[segment])
            for segment in segments
        ]

    def find_nearby_segments(self, xy: Points, width_px: Floats | float) -> Ints:
        """Return the segments within `EDGE_MARGIN_DD` of touching a vessel that is `width_px` wide at `xy`."""
        distance, nearest = scipy.spatial.KDTree(to_xy_array(xy)).query(
            to_xy_array(self.graph.xy), distance_upper_bound=self.nominal_dd_px / 2
        )
        # `nearest` is len(xy) where nothing is within the bound.
        nearest_width = np.concatenate((np.broadcast_to(width_px, xy.shape), 0), axis=None, dtype=np.float64)[nearest]
        max_distance = (nearest_width + self.graph.points["extent"]) / 2 + EDGE_MARGIN_DD * self.nominal_dd_px
        return np.unique(self.graph.point_groups.group_ids[distance < max_distance])

    def create_anchor(self, segments: Ints) -> Anchor:
        """Return the anchor of one or more `segments`."""
        is_target = np.isin(self.graph.point_groups.group_ids, segments)
        nearby = self.find_nearby_segments(self.graph.xy[is_target], self.graph.points["extent"][is_target])
        return {"lines": self.encode_segments(segments), "beside": self.encode_segments(np.setdiff1d(nearby, segments))}

    def resolve_anchor(self, anchor: Anchor) -> AnchorMatch:
        """Find the segments of this graph that `anchor` refers to."""
        lines = anchor["lines"] + anchor["beside"]
        target_count = len(anchor["lines"])
        curves = [decode_points(line) for line in lines]
        spacing_px = SAMPLE_SPACING_DD * self.nominal_dd_px
        samples = compute_steps(*resample_curves(np.concatenate(curves), RaggedIndex.from_parts(curves), spacing_px))
        width, artery_margin = np.array([(line["width"], line["artery_margin"]) for line in lines])[
            samples.curve_index
        ].T
        segment = self._match_samples(samples, width, artery_margin)

        overlap = self._compute_overlap(samples, segment, len(lines))
        target_votes = overlap[:target_count].sum(axis=0)
        neighbour_votes = overlap[target_count:].sum(axis=0)
        is_target = target_votes > MIN_VOTE_RATIO * neighbour_votes
        is_target_sample = samples.curve_index < target_count
        area = np.abs(samples.vector) * width * is_target_sample
        return AnchorMatch(
            is_target=is_target,
            is_neighbour=neighbour_votes > MIN_VOTE_RATIO * target_votes,
            overlap_px=overlap[:target_count],
            is_found=bool(area[np.append(is_target, False)[segment]].sum() > MIN_MATCHED_FRACTION * area.sum()),
            sample_xy=samples.midpoint[is_target_sample],
            sample_segment=segment[is_target_sample],
        )

    def _compute_overlap(self, samples: Steps, segment: Ints, line_count: int) -> Floats:
        """Return the length that each line shares with each segment; 0 if it is under half of the shorter one."""
        overlap = np.zeros((line_count, len(self.length_px) + 1))  # the last column collects unmatched samples
        np.add.at(overlap, (samples.curve_index, segment), np.abs(samples.vector))
        shorter_length = np.minimum(overlap.sum(axis=1, keepdims=True), self.length_px)
        return overlap[:, :-1] * (overlap[:, :-1] >= MIN_MATCHED_FRACTION * shorter_length)

    def _match_samples(self, samples: Steps, width_px: Floats, artery_margin: Floats) -> Ints:
        """Return, per sample, the segment that runs along it, or -1."""
        if not len(self._steps.midpoint):
            return np.full(len(samples.midpoint), -1)
        # This graph's classes may be the reverse of the stored ones, since wrong classes often cause the correction.
        results = [self._kd_tree.query(self._compute_features(samples, sign * artery_margin)) for sign in (1, -1)]
        _, nearest_index = min(results, key=lambda result: result[0].sum())
        nearest = self._steps.select(nearest_index)
        is_close = np.abs(nearest.midpoint - samples.midpoint) < width_px / 2 + EDGE_MARGIN_DD * self.nominal_dd_px
        cosine = (normalise_vectors(nearest.vector) * normalise_vectors(samples.vector).conj()).real
        return np.where(is_close & (np.abs(cosine) > MIN_DIRECTION_COSINE), nearest.curve_index, -1)
