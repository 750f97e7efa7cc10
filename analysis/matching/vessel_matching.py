"""Matching of the vessels of two registered photographs."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

from retigraph.analysis.matching.registration import Centrelines
from retigraph.analysis.vasculature import Vasculature
from retigraph.core.arrays import Floats, Ints, Points
from retigraph.core.curves import RaggedIndex, compute_tangents
from retigraph.core.warp import Warp
from retigraph.record import TableRow

MAX_DISPLACEMENT_FRAME_PX = 4.0  # a larger tolerance would match neighbouring vessels
MIN_MATCH_LENGTH_FRAME_PX = 30.0  # about 0.2 DD; vessels that only meet at a bifurcation share less
MIN_OVERLAP_FRACTION = 0.3  # of the shorter vessel, for two vessels to be the same
MIN_MAJORITY_FRACTION = 0.7  # of a vessel's points, for it to count as absent or as in the field


@dataclass(frozen=True)
class VesselIdentity:
    """The columns of the table of vessels that matching reads."""

    id: int
    name: str | None
    label: str
    in_avr: bool
    excluded: bool


@dataclass(frozen=True)
class VesselPoints:
    """An image's vessels as sequences of points. The per-point properties are aligned with `point_indices`."""

    vasculature: Vasculature
    vessels: list[VesselIdentity]
    point_indices: Ints  # into the graph's points, ordered by vessel and then from proximal to distal
    point_groups: RaggedIndex  # groups `point_indices` by vessel

    @classmethod
    def from_tables(cls, vasculature: Vasculature, vessels: Sequence[TableRow], segments: Sequence[TableRow]) -> Self:
        """Build the point sequences from the rows of an image's tables of `vessels` and `segments`."""
        stored_order = vasculature.point_groups.split(np.arange(len(vasculature.graph.xy)))
        distal_order = {row["id"]: stored_order[row["id"]][:: -1 if row["reversed"] else 1] for row in segments}
        points = [np.concatenate([distal_order[segment] for segment in row["segments"]]) for row in vessels]
        identities = [VesselIdentity(*(row[field.name] for field in fields(VesselIdentity))) for row in vessels]
        return cls(vasculature, identities, np.concatenate([np.empty(0, int), *points]), RaggedIndex.from_parts(points))

    @cached_property
    def centrelines(self) -> Centrelines:
        return Centrelines(self.vasculature.graph)

    @cached_property
    def xy(self) -> Points:
        return self.vasculature.graph.xy[self.point_indices]

    @cached_property
    def width_px(self) -> Floats:
        return self.vasculature.graph.points["width"][self.point_indices].astype(float)

    @cached_property
    def length_frame_px(self) -> Floats:
        """The length of centreline that each point represents."""
        return self.centrelines.point_length_px[self.point_indices] / self.centrelines.pixel_size

    @cached_property
    def inverse_indices(self) -> Ints:
        """For each point of the graph, its index in `point_indices`; -1 if it is on no stored vessel."""
        inverse = np.full(len(self.vasculature.graph.xy), -1)
        inverse[self.point_indices] = np.arange(len(self.point_indices))
        return inverse


@dataclass(frozen=True, eq=False)
class VesselMatch:
    """The points at which one vessel of the first photograph coincides with one vessel of the second."""

    first: VesselIdentity
    second: VesselIdentity
    first_indices: Ints  # into the first photograph's `VesselPoints`, from proximal to distal
    second_indices: Ints  # the corresponding indices into the second's
    overlap: float  # as a fraction of the shorter vessel

    @property
    def label(self) -> str | None:
        """The label of both vessels, or None if they differ."""
        return self.first.label if self.first.label == self.second.label else None

    @property
    def labels_differ(self) -> bool:
        """Whether one vessel is an artery and the other a vein."""
        return {self.first.label, self.second.label} == {"artery", "vein"}

    @property
    def in_avr(self) -> bool:
        """Whether either vessel enters AVR."""
        return bool(self.first.in_avr or self.second.in_avr)

    @property
    def excluded(self) -> bool:
        """Whether a grader excluded either vessel from the equivalents."""
        return bool(self.first.excluded or self.second.excluded)


def find_corresponding_points(source: VesselPoints, warped_xy: Points, target: Centrelines) -> Ints:
    """Return the point of `target` that coincides with each point of `source` at `warped_xy`, or -1."""
    tangent = compute_tangents(warped_xy, source.point_groups)
    index, distance = target.find_nearest(warped_xy, tangent, MAX_DISPLACEMENT_FRAME_PX)
    return np.where(distance < MAX_DISPLACEMENT_FRAME_PX, index, -1)


def match_vessels(first: VesselPoints, second: VesselPoints, warp: Warp) -> list[VesselMatch]:
    """Return all matches, longest first. A vessel has several if the two graphs divide their trees differently."""
    graph_points = find_corresponding_points(first, warp(first.xy), second.centrelines)
    correspondence = np.where(graph_points >= 0, second.inverse_indices[graph_points], -1)
    matched = np.flatnonzero(correspondence >= 0)
    point_vessels = [first.point_groups.group_ids[matched], second.point_groups.group_ids[correspondence[matched]]]
    vessel_pairs, point_pair = np.unique(np.column_stack(point_vessels), axis=0, return_inverse=True)
    matches = []
    for pair_index, (first_vessel, second_vessel) in enumerate(vessel_pairs.tolist()):
        first_indices = matched[point_pair.ravel() == pair_index]
        if first.length_frame_px[first_indices].sum() < MIN_MATCH_LENGTH_FRAME_PX:
            continue
        second_indices = correspondence[first_indices]
        # The second graph's points may be denser, so the neighbours of a matched point count as covered too.
        spanned = np.arange(second_indices.min(), second_indices.max() + 1)
        covered_count = np.isin(spanned, second_indices[:, None] + (-1, 0, 1)).sum()
        overlap = max(
            len(first_indices) / first.point_groups.sizes[first_vessel],
            covered_count / second.point_groups.sizes[second_vessel],
        )
        identities = (first.vessels[first_vessel], second.vessels[second_vessel])
        matches.append(VesselMatch(*identities, first_indices, second_indices, float(overlap)))
    return sorted(matches, key=lambda match: -len(match.first_indices))


def select_unique_matches(matches: list[VesselMatch]) -> list[VesselMatch]:
    """Select greedily from `matches`, which are longest first, so that each vessel occurs at most once."""
    selected: list[VesselMatch] = []
    for match in matches:
        is_taken = any(match.first is other.first or match.second is other.second for other in selected)
        if match.overlap >= MIN_OVERLAP_FRACTION and not is_taken:
            selected.append(match)
    return selected


def find_absent_vessels(
    source: VesselPoints, warped_xy: Points, target: Centrelines
) -> list[tuple[VesselIdentity, bool]]:
    """Return the vessels of `source` that `target` lacks, each with whether its position is in `target`'s field."""
    groups = source.point_groups
    is_absent = groups.mean(find_corresponding_points(source, warped_xy, target) < 0) > MIN_MAJORITY_FRACTION
    in_field = groups.mean(target.is_in_field(warped_xy)) > MIN_MAJORITY_FRACTION
    return [(source.vessels[index], bool(in_field[index])) for index in np.flatnonzero(is_absent)]
