"""Assemble rooted trees from the groups of arms at each junction."""

import heapq
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import log_expit

from retigraph.analysis.topology.junction_subgraphs import get_opposite_arm, get_segment, list_arms
from retigraph.analysis.vasculature import DISC_MARGIN_DD, Vasculature
from retigraph.core.arrays import Bools, Column, Floats, Ints
from retigraph.core.curves import divide_or_nan

# These were set on training photographs.
MAX_ROOT_DISTANCE_DD = 1.3  # a trunk may start this far from the disc's centre if its proximal part is hidden
HIDDEN_VESSEL_COST_FACTOR = 8  # cost per unit length of a hidden vessel, relative to a visible one


@dataclass(frozen=True)
class Forest:
    """The trees of one image. Arrays are per segment, with -1 for a segment in no tree and for a root's parent."""

    tree: Ints  # trees are numbered from 0, longest first
    parent: Ints
    entry_arm: Ints  # the proximal arm
    order: list[int]  # the segments in trees, parents before children

    @cached_property
    def roots(self) -> list[int]:
        """The root segment of each tree."""
        return sorted((segment for segment in self.order if self.parent[segment] < 0), key=self.tree.__getitem__)

    @cached_property
    def children(self) -> list[list[int]]:
        """The child segments of each segment."""
        children: list[list[int]] = [[] for _ in self.tree]
        for segment, parent in enumerate(self.parent.tolist()):
            if parent >= 0:
                children[parent].append(segment)
        return children

    def sum(self, values: Floats | Ints | Bools) -> Floats:
        """Return each tree's sum of the per-segment `values`, ignoring NaN."""
        return np.bincount(self.tree + 1, np.nan_to_num(values), len(self.roots) + 1)[1:].astype(float)

    def mean(self, values: Floats | Ints | Bools, weights: Floats | Ints | Bools) -> Floats:
        """Return each tree's weighted mean of the per-segment `values`, ignoring NaN; NaN if no weight is left."""
        return divide_or_nan(self.sum(values * weights), self.sum(weights * ~np.isnan(values)))

    def broadcast_to_segments(self, values: Column, outside: float = 0) -> Column:
        """Return the per-tree `values` for each segment; `outside` for a segment in no tree."""
        return np.concatenate([values, np.array([outside])])[self.tree]


@dataclass(frozen=True)
class RootCandidates:
    """The arms at which trees may start, and the costs that decide which tree gets each segment."""

    concurrent: Ints  # their trees grow together; a segment goes to the tree that reaches it at the lowest cost
    initial_costs: Floats  # one for each of `concurrent`
    sequential: Ints  # each then starts a tree in turn, unless its segment is already in one
    entry_costs: Floats  # per arm, the cost of entering its segment there


def find_disc_arms(vessels: Vasculature) -> Ints:
    """Return the arms through which vessels leave the disc; none if there is no disc."""
    is_active = np.repeat(vessels.active, 2)
    junction = vessels.arm_junction
    is_tip = np.bincount(junction[is_active], minlength=len(vessels.graph.junctions))[junction] == 1
    adjoins_disc_segment = np.isin(junction, vessels.graph.ends[vessels.on_disc])
    is_at_disc = adjoins_disc_segment | (is_tip & (measure_disc_distances(vessels) < DISC_MARGIN_DD))
    return np.flatnonzero(is_active & is_at_disc & (vessels.disc is not None))


def measure_disc_distances(vessels: Vasculature) -> Floats:
    """Return the distance of each arm's junction from the disc's centre, in disc diameters."""
    return np.abs(vessels.graph.junctions[vessels.arm_junction] - vessels.centre) / vessels.disc_diameter_px


def is_near_disc(vessels: Vasculature, arms: Ints) -> Bools:
    """Return whether the junction of each of `arms` is within MAX_ROOT_DISTANCE_DD of a disc's centre."""
    return (measure_disc_distances(vessels)[arms] < MAX_ROOT_DISTANCE_DD) & (vessels.disc is not None)


def rank_root_arms(vessels: Vasculature, arms: Ints) -> Ints:
    """Sort `arms` by how likely each is to be a root: near the disc and wide come first."""
    log_distance = np.log(measure_disc_distances(vessels)[arms] + 0.5) * (1 if vessels.disc else 0.01)
    return arms[np.argsort(log_distance - 0.5 * np.log(vessels.mask_width_px[get_segment(arms)]), kind="stable")]


def find_roots_by_flow(vessels: Vasculature, groups: Ints, outflow: Floats) -> RootCandidates:
    """Start trees at groups with no incoming arm. Each cost is the odds against that direction."""
    arms = list_arms(vessels.active)
    # The negative log probability that all arms of the group are outgoing.
    root_cost = np.bincount(groups[arms], -log_expit(outflow[arms]))[groups[arms]]
    is_concurrent = (root_cost < np.log(2)) & is_near_disc(vessels, arms)
    sequential = arms[np.argsort(root_cost, kind="stable")]
    return RootCandidates(arms[is_concurrent], np.expm1(root_cost[is_concurrent]), sequential, np.exp(-outflow))


def find_roots_by_resistance(vessels: Vasculature, groups: Ints) -> RootCandidates:
    """Use hydraulic resistance as the cost, so that a false loop breaks at its thinnest vessel.

    A tip near the disc starts with the resistance of its gap. A trunk whose proximal part is hidden then becomes a
    root, instead of being entered backwards through a thin branch that touches it.
    """
    arms = list_arms(vessels.active)
    width = np.repeat(vessels.mask_width_px, 2)
    distance = measure_disc_distances(vessels)
    tips = arms[np.bincount(groups[arms])[groups[arms]] == 1]
    disc_arms = find_disc_arms(vessels)
    near_tips = tips[is_near_disc(vessels, tips)]
    gap_costs = HIDDEN_VESSEL_COST_FACTOR * distance[near_tips] * vessels.disc_diameter_px / width[near_tips] ** 3
    concurrent = np.append(disc_arms, near_tips)
    initial_costs = np.append(np.zeros(len(disc_arms)), gap_costs)
    is_outward = distance[get_opposite_arm(concurrent)] >= distance[concurrent]
    # A detached tree starts at a tip, or at a bifurcation near the disc whose trunk is hidden. Closed loops come last.
    groups_with_inflow = groups[arms[distance[get_opposite_arm(arms)] < distance[arms]]]
    bifurcations = arms[~np.isin(groups[arms], groups_with_inflow) & is_near_disc(vessels, arms)]
    sequential = np.append(rank_root_arms(vessels, np.union1d(tips, bifurcations)), arms)
    resistance = np.repeat(vessels.length_px, 2) / width**3
    return RootCandidates(concurrent[is_outward], initial_costs[is_outward], sequential, resistance)


def assemble_forest(vessels: Vasculature, groups: Ints, outflow: Floats | None = None) -> Forest:
    """Grow trees by Dijkstra's algorithm, from segment to segment wherever their arms share an id in `groups`.

    `outflow` is each arm's log odds of leading away from the disc from its junction, if the method infers that.
    """
    if outflow is None:
        candidates = find_roots_by_resistance(vessels, groups)
    else:
        candidates = find_roots_by_flow(vessels, groups, outflow)
    group_ids = groups.tolist()
    entry_costs = candidates.entry_costs.tolist()
    members = defaultdict(list)
    for arm in list_arms(vessels.active).tolist():
        members[group_ids[arm]].append(arm)
    root, parent, entry_arm = ([-1] * len(vessels.active) for _ in range(3))
    order: list[int] = []

    def grow_trees(root_arms: list[int], initial_costs: list[float]) -> None:
        queue = sorted((entry_costs[arm] + cost, arm, -1) for arm, cost in zip(root_arms, initial_costs, strict=True))
        while queue:
            cost, arm, previous = heapq.heappop(queue)
            if root[segment := get_segment(arm)] >= 0:
                continue
            root[segment] = root[previous] if previous >= 0 else segment
            parent[segment] = previous
            entry_arm[segment] = arm
            order.append(segment)
            for next_arm in members[group_ids[get_opposite_arm(arm)]]:
                if root[get_segment(next_arm)] < 0:
                    heapq.heappush(queue, (cost + entry_costs[next_arm], next_arm, segment))

    grow_trees(candidates.concurrent.tolist(), candidates.initial_costs.tolist())
    for arm in candidates.sequential.tolist():
        if root[get_segment(arm)] < 0:
            grow_trees([arm], [0])
    tree = number_trees_by_length(np.array(root, int), vessels.length_px)
    return Forest(tree, np.array(parent, int), np.array(entry_arm, int), order)


def number_trees_by_length(root: Ints, length: Floats) -> Ints:
    """Return each segment's tree number, from 0 for the longest tree; -1 where its `root` segment is -1."""
    is_in_tree = root >= 0
    index = np.unique(root[is_in_tree], return_inverse=True)[1]
    tree = np.full(len(root), -1)
    tree[is_in_tree] = np.argsort(np.argsort(-np.bincount(index, length[is_in_tree]), kind="stable"))[index]
    return tree
