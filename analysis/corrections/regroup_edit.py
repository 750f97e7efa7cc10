"""The edit that says which segments at a junction are one vessel."""

from dataclasses import dataclass
from functools import partial
from itertools import chain, combinations
from typing import override

import numpy as np

from retigraph.analysis.corrections.anchors import Anchor, AnchorIndex
from retigraph.analysis.corrections.base import AnchoredEdit, CorrectedGraph, Draft
from retigraph.analysis.corrections.context import CorrectionContext
from retigraph.analysis.corrections.postconditions import (
    validate_different_trees,
    validate_labels_agree,
    validate_same_tree,
)
from retigraph.analysis.corrections.tree_rules import RegroupRule, SeparateRule
from retigraph.analysis.topology.junction_subgraphs import get_opposite_arm, get_segment, list_arms
from retigraph.core.arrays import Bools, Floats, Ints
from retigraph.core.errors import InputError
from retigraph.correction import Correction, CorrectionKind
from retigraph.graph import VesselGraph

MAX_JUNCTION_SHIFT_DD = 0.2  # nominal disc diameters, between graphs; a shallow crossing can move this far

type Partition = list[list[int]]


@dataclass(frozen=True)
class RegroupEdit(AnchoredEdit):
    """Partition the segments at a junction into vessels."""

    kind = CorrectionKind.REGROUP
    x: float
    y: float
    groups: Partition  # of indices into `lines`
    branches: list[Anchor]  # those that it detaches, which may also touch their old tree elsewhere

    @classmethod
    def build(cls, context: CorrectionContext, junction: int, groups: Partition) -> Draft:
        junction = context.get_row("junctions", junction)["id"]
        requested = complete_partition(context, junction, groups)
        segments = context.list_junction_segments(junction)
        if not segments:
            raise InputError(f"junction {junction} is in no tree: it lies on the disc, or among dropped segments")
        previous = context.group_by_tree(segments)
        if sorted(map(sorted, requested)) == sorted(previous):
            raise InputError("the segments are grouped like that already")
        for first, second in list_pairs_within(requested):
            validate_labels_agree(context, first, second)
        branches = list_detached_branches(context, requested)
        correction = cls.regroup_junction(context, junction, requested, previous, branches)
        return Draft(correction, partial(validate_partition, junction, requested))

    @classmethod
    def regroup_junction(
        cls, context: CorrectionContext, junction: int, requested: Partition, previous: Partition, branches: list[Ints]
    ) -> Correction:
        """Return the correction from the `previous` partition of the segments at `junction` to the `requested` one."""
        segments = sorted(chain(*requested))
        position_xy = complex(context.graph.junctions[junction])
        edit = cls(
            x=round(position_xy.real, 2),
            y=round(position_xy.imag, 2),
            groups=[list(map(segments.index, group)) for group in requested],
            branches=list(map(context.index.create_anchor, branches)),
            **context.index.create_anchor(np.array(segments)),
        )
        change = f"{format_vessel_count(previous)} regrouped as {format_vessel_count(requested)}"
        automatic = [list(map(segments.index, group)) for group in previous]
        return edit.to_correction(automatic, f"Junction {context.describe_position(position_xy)}: {change}")

    @override
    def apply(self, state: CorrectedGraph, index: AnchorIndex, added_segments: list[int]) -> CorrectedGraph | None:
        arm_groups = self.find_arm_groups(index)
        if arm_groups is None:
            return None
        arm_junction = index.graph.ends.ravel()
        groups_per_junction = [
            arms[arm_junction[arms] == junction] for arms in arm_groups for junction in np.unique(arm_junction[arms])
        ]
        matches = map(index.resolve_anchor, self.branches)
        separations = [SeparateRule(match.targets, match.neighbours) for match in matches if match.is_found]
        return state.add_rules(*separations, RegroupRule(groups_per_junction))

    def find_arm_groups(self, index: AnchorIndex) -> list[Ints] | None:
        """Return the arms of each group in the graph of `index`; None if any is missing or ambiguous."""
        graph = index.graph
        shift_dd = np.abs(graph.junctions[graph.ends.ravel()] - complex(self.x, self.y)) / index.nominal_dd_px
        # Any overlap counts, because a line may now be only the near end of a longer segment.
        overlaps_px = index.resolve_anchor(self.anchor).overlap_px
        arms_per_line = [select_nearest_arms(list_arms(overlap_px > 0), shift_dd) for overlap_px in overlaps_px]
        if not all(map(len, arms_per_line)):
            return None
        is_near = shift_dd < MAX_JUNCTION_SHIFT_DD
        arm_groups = [
            connect_arms(graph, np.concatenate([arms_per_line[line] for line in group]), is_near)
            for group in self.groups
        ]
        all_arms = np.concatenate(arm_groups)
        is_partition = all(map(len, arm_groups)) and len(np.unique(all_arms)) == len(all_arms)
        return arm_groups if is_partition else None


def format_vessel_count(partition: Partition) -> str:
    return "1 vessel" if len(partition) == 1 else f"{len(partition)} vessels"


def list_pairs_within(partition: Partition) -> list[tuple[int, int]]:
    return [pair for group in partition for pair in combinations(group, 2)]


def complete_partition(context: CorrectionContext, junction: int, groups: object) -> Partition:
    """Validate `groups`, and return a partition of the junction's tree segments. An unlisted one is its own group."""
    if not isinstance(groups, list | tuple) or not all(isinstance(group, list | tuple) for group in groups):
        raise InputError("groups must be a list of lists of segment ids")
    partition = [list(map(context.validate_segment, group)) for group in groups]
    listed = list(chain(*partition))
    incident = np.flatnonzero((context.graph.ends == junction).any(axis=1)).tolist()
    if len(set(listed)) < len(listed) or not set(listed) <= set(incident):
        raise InputError(f"groups must list only the segments at junction {junction}, each at most once: {incident}")
    in_trees = context.list_junction_segments(junction)
    partition = [[segment for segment in group if segment in in_trees] for group in partition]
    return [group for group in partition if group] + [[segment] for segment in in_trees if segment not in listed]


def list_detached_branches(context: CorrectionContext, partition: Partition) -> list[Ints]:
    """Return the branch of each segment that `partition` puts in another group than its parent."""
    group_indices = {segment: index for index, group in enumerate(partition) for segment in group}
    return [
        context.list_branch(segment)
        for segment, index in sorted(group_indices.items())
        if (parent := context.parent_ids[segment]) in group_indices and group_indices[parent] != index
    ]


def validate_partition(junction: int, partition: Partition, result: CorrectionContext) -> None:
    """Raise SegmentError unless the trees of `result` divide the segments at `junction` as `partition` does."""
    for first, second in list_pairs_within(partition):
        validate_same_tree(result, first, second)
    for first_group, second_group in combinations(partition, 2):
        validate_different_trees(result, first_group[0], second_group[0], junction)


def select_nearest_arms(arms: Ints, shift_dd: Floats) -> Ints:
    """Return the one of `arms` nearest to the stored junction, or two for a loop; none if all are too far."""
    return arms[shift_dd[arms] <= shift_dd[arms].min(initial=MAX_JUNCTION_SHIFT_DD)]


def connect_arms(graph: VesselGraph, arms: Ints, is_near: Bools) -> Ints:
    """Return `arms`, plus the arms of the linking segment if their junction has become two; empty if none links."""
    arm_junction = graph.ends.ravel()
    junctions = np.unique(arm_junction[arms])
    if len(junctions) == 1:
        return np.unique(arms)
    candidates = np.flatnonzero(is_near & np.isin(arm_junction, junctions))
    opposites = get_opposite_arm(candidates)
    links = candidates[np.isin(opposites, candidates) & (arm_junction[candidates] != arm_junction[opposites])]
    if len(junctions) > 2 or not len(links):
        return arms[:0]
    return np.union1d(arms, links[get_segment(links) == get_segment(links[0])])
