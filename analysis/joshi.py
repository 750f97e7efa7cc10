"""Joshi et al. 2014: Dijkstra's search from each root, and the primary vessel of each tree.

docs/validation/published-methods.md lists the changes to the paper and their reasons. `PRINTED` makes none of them.
"""

import heapq
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from retigraph.analysis.joshi_labels import classify_trees
from retigraph.analysis.lightness import compute_lightness
from retigraph.analysis.topology.constrained_linking import compute_turn_angles, extend_labels_to_disc, link_arms
from retigraph.analysis.topology.forest import Forest, assemble_forest, find_disc_arms, rank_root_arms
from retigraph.analysis.topology.junction_subgraphs import (
    compare_pairs,
    compute_pair_distances,
    get_opposite_arm,
    get_segment,
    list_arms,
)
from retigraph.analysis.topology.solution import Solution
from retigraph.analysis.vasculature import Vasculature
from retigraph.core.arrays import Bools, Floats, Ints
from retigraph.core.curves import normalise_vectors

END_REGION_DD = 0.19  # the paper's 15 pixels, where the disc is about 80 across
# These two were chosen on training photographs.
RADIANS_PER_LIGHTNESS = 0.3
LIGHTNESS_SPAN_DD = 0.3
MAX_TIE_BREAKING_DEGREE = 12  # finding ties is cubic in a junction's degree

type Adjacency = dict[int, dict[int, float]]  # the cost from each arm to each other arm at its junction


@dataclass(frozen=True)
class Variant:
    """Which changes to the paper are applied."""

    tie_tolerance_radians: float = 0.6
    add_tied_costs: bool = True  # a tie adds the next cost instead of replacing the previous one
    constrain_links: bool = True
    weight_votes: bool = True
    use_lightness: bool = True  # instead of green
    oppose_crossing_trees: bool = True


DEFAULT = Variant()
PRINTED = Variant(
    tie_tolerance_radians=1e-9,
    add_tied_costs=False,
    constrain_links=False,
    weight_votes=False,
    use_lightness=False,
    oppose_crossing_trees=False,
)


def compute_end_medians(vessels: Vasculature, field: str) -> Floats:
    """Return the median of a point `field` over each arm's end region, scaled to the range 0 to pi."""
    values = vessels.graph.points[field].astype(float)
    per_end = [
        vessels.graph.point_groups.median(np.where(is_in_region, values, np.nan))
        for is_in_region in vessels.end_distance_px <= END_REGION_DD * vessels.disc_diameter_px
    ]
    medians = np.column_stack(per_end).ravel()
    return np.pi * medians / medians.max(initial=1e-9)


def break_ties(levels: list[Floats], variant: Variant) -> Floats:
    """Return the first of the cost `levels`, using the next level wherever two transitions from one arm tie.

    Each level has shape (junctions, source arm, target arm).
    """
    cost = levels[0]
    degree = cost.shape[1]
    if degree > MAX_TIE_BREAKING_DEGREE:
        return cost
    is_distinct = ~np.eye(degree, dtype=bool)
    is_tied = is_distinct[:, :, None] & is_distinct[:, None] & is_distinct
    for level, next_level in pairwise(levels):
        is_tied = is_tied & (np.abs(level[..., None] - level[:, :, None]) < variant.tie_tolerance_radians)
        cost = np.where(is_tied.any(axis=-1), next_level + cost * variant.add_tied_costs, cost)
    return cost


def compute_edge_costs(vessels: Vasculature, variant: Variant) -> list[Floats]:
    """Return the costs for each batch of subgraphs: by orientation, then width, then intensity."""
    end_region_px = END_REGION_DD * vessels.disc_diameter_px
    direction = normalise_vectors(vessels.locate_along_arms(end_region_px) - vessels.locate_along_arms(0.0))
    width = compute_end_medians(vessels, "extent")
    if variant.use_lightness:
        lightness = vessels.average_near_junctions(compute_lightness(vessels), LIGHTNESS_SPAN_DD, vessels.point_weights)
        intensity = RADIANS_PER_LIGHTNESS * lightness
    else:
        intensity = compute_end_medians(vessels, "green")
    costs = []
    for arms in vessels.junction_subgraphs:
        differences = [compute_pair_distances(values[arms]) for values in (width, intensity)]
        costs.append(break_ties([compute_turn_angles(direction[arms]), *differences], variant))
    return costs


def build_adjacency(vessels: Vasculature, costs: list[Floats]) -> Adjacency:
    """Convert the batches of `costs` to an adjacency mapping, omitting infinite costs."""
    return {
        arm: {target: cost for target, cost in zip(arms, row, strict=True) if target != arm and cost < np.inf}
        for arm_batch, cost_batch in zip(vessels.junction_subgraphs, costs, strict=True)
        for arms, matrix in zip(arm_batch.tolist(), cost_batch.tolist(), strict=True)
        for arm, row in zip(arms, matrix, strict=True)
    }


def search_from_roots(vessels: Vasculature, adjacency: Adjacency) -> Ints:
    """Return each arm's group id, by Dijkstra's algorithm from all roots at once."""
    groups = np.arange(len(vessels.arm_junction))
    visited = set()

    def expand_roots(root_arms: list[int]) -> None:
        queue = [(0.0, arm, arm) for arm in sorted(root_arms)]
        while queue:
            total, arm, previous = heapq.heappop(queue)
            if get_segment(arm) not in visited:
                visited.add(get_segment(arm))
                groups[arm] = previous
                for target, cost in adjacency.get(get_opposite_arm(arm), {}).items():
                    heapq.heappush(queue, (total + cost, target, get_opposite_arm(arm)))

    expand_roots(find_disc_arms(vessels).tolist())
    arms = list_arms(vessels.active)
    tips = arms[~np.isin(arms, list(adjacency))]
    for arm in (*rank_root_arms(vessels, tips).tolist(), *arms.tolist()):
        expand_roots([arm])
    return groups


def pair_arms_greedily(cost: Floats) -> Ints:
    """Pair each junction's arms in order of increasing `cost`. Return pair ids, shape (junctions, degree)."""
    degree = cost.shape[1]
    junction = np.arange(len(cost))
    pair_ids = np.tile(np.arange(degree), (len(cost), 1))
    remaining = cost + np.diag([np.inf] * degree)
    for _ in range(degree // 2):
        first, second = np.divmod(remaining.reshape(len(cost), -1).argmin(axis=1), degree)
        pair_ids[junction, second] = first
        for arm in (first, second):
            remaining[junction, arm] = remaining[junction, :, arm] = np.inf
    return pair_ids


def restrict_crossings(cost: Floats, pair_ids: Ints) -> Floats:
    """Return `cost`, made infinite between different pairs at junctions of four or more arms."""
    return cost if pair_ids.shape[1] < 4 else np.where(compare_pairs(pair_ids), cost, np.inf)


def group_arms(vessels: Vasculature, costs: list[Floats], variant: Variant) -> Ints:
    """Return each arm's group id. With `variant.constrain_links`, a tree that crosses itself loses its worst link."""
    if not variant.constrain_links:
        return search_from_roots(vessels, build_adjacency(vessels, costs))
    pair_ids = [pair_arms_greedily(cost) for cost in costs]
    costs = [restrict_crossings(cost, ids) for cost, ids in zip(costs, pair_ids, strict=True)]
    groups = search_from_roots(vessels, build_adjacency(vessels, costs))
    link_costs = []
    for arms, cost in zip(vessels.junction_subgraphs, costs, strict=True):
        log_width = np.log(vessels.mask_width_px[get_segment(arms)])
        link_cost = np.minimum(cost, cost.swapaxes(1, 2)) - np.minimum(log_width[:, :, None], log_width[:, None])
        link_costs.append(np.where(compare_pairs(groups[arms]), link_cost, np.inf))
    return link_arms(vessels, pair_ids, link_costs)


def find_primary_segments(adjacency: Adjacency, forest: Forest) -> Bools:
    """Return whether each segment is on its tree's root-to-tip path of least cost per segment (equation 3)."""
    path_cost = np.zeros(len(forest.tree))
    path_size = np.ones(len(forest.tree))
    for segment in forest.order:
        if (parent := forest.parent[segment]) >= 0:
            step_cost = adjacency[get_opposite_arm(forest.entry_arm[parent])][forest.entry_arm[segment]]
            path_cost[segment] = path_cost[parent] + step_cost
            path_size[segment] = path_size[parent] + 1
    tips = [segment for segment in forest.order if not forest.children[segment]]
    tips.sort(key=lambda tip: -path_cost[tip] / path_size[tip])
    cheapest_tip_by_tree = {forest.tree[tip]: tip for tip in tips}
    is_primary = np.zeros(len(forest.tree), bool)
    for segment in cheapest_tip_by_tree.values():
        while segment >= 0:
            is_primary[segment] = True
            segment = forest.parent[segment]
    return is_primary


def solve(vessels: Vasculature, variant: Variant = DEFAULT) -> Solution:
    """Search the graph for trees and label them by fuzzy C-means, without reading the network's classes."""
    costs = compute_edge_costs(vessels, variant)
    groups = group_arms(vessels, costs, variant)
    classify = partial(
        classify_trees,
        vessels,
        weight_votes=variant.weight_votes,
        use_lightness=variant.use_lightness,
        oppose_crossing_trees=variant.oppose_crossing_trees,
    )
    forest = assemble_forest(vessels, groups)
    segment_probability = extend_labels_to_disc(vessels, forest.broadcast_to_segments(classify(forest), 0.5))
    find_primary = partial(find_primary_segments, build_adjacency(vessels, costs))
    return Solution(groups, classify, segment_probability, find_primary)
