"""Steps that both published methods need and neither paper specifies.

docs/validation/published-methods.md gives the figures with and without them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree

from retigraph.analysis.lightness import compute_lightness
from retigraph.analysis.topology.forest import find_disc_arms
from retigraph.analysis.topology.junction_subgraphs import compare_pairs, get_segment
from retigraph.analysis.vasculature import Vasculature
from retigraph.core.arrays import Floats, Ints, Points
from retigraph.core.rasters import to_xy_array

MAX_LIGHTNESS_STATISTIC = 6.0  # squared difference of two means over its variance; chosen on training photographs
DISC_ID = -1  # stands for the disc among junction ids


class Link(NamedTuple):
    """A candidate connection of two arms at one junction. Links are tried in ascending order of these fields."""

    joins_crossing_vessels: bool
    cost: float
    first_arm: int
    second_arm: int


def compute_turn_angles(directions: Points) -> Floats:
    """Return the turn in radians between each pair of arm `directions`, (junctions, degree, degree); 0 is straight."""
    return np.abs(np.angle(-directions[:, :, None] * directions[:, None].conj()))


def list_links(vessels: Vasculature, set_ids: list[Ints], costs: list[Floats]) -> Iterator[Link]:
    """Yield a link for each pair of arms with a finite cost."""
    for arms, ids, cost in zip(vessels.junction_subgraphs, set_ids, costs, strict=True):
        is_same_set = compare_pairs(ids)
        passes_through = is_same_set.sum(axis=2) > 1
        joins_crossing = passes_through[:, :, None] & passes_through[:, None] & ~is_same_set
        junction, first, second = pairs = np.nonzero(np.triu(np.isfinite(cost), 1))
        columns = joins_crossing[pairs], cost[pairs], arms[junction, first], arms[junction, second]
        yield from map(Link, *(column.tolist() for column in columns), strict=True)


def find_exclusive_nodes(vessels: Vasculature, set_ids: list[Ints]) -> list[set[int]]:
    """Return each segment's nodes that a tree may reach only once: the disc, and junctions that two sets cross."""
    nodes: list[set[int]] = [set() for _ in vessels.active]
    for arm in find_disc_arms(vessels).tolist():
        nodes[get_segment(arm)].add(DISC_ID)
    for arms, ids in zip(vessels.junction_subgraphs, set_ids, strict=True):
        is_same_set = compare_pairs(ids)
        is_first_of_set = (is_same_set.sum(axis=2) > 1) & (is_same_set.argmax(axis=2) == np.arange(arms.shape[1]))
        for arm in arms[is_first_of_set & (is_first_of_set.sum(axis=1, keepdims=True) > 1)].tolist():
            nodes[get_segment(arm)].add(int(vessels.arm_junction[arm]))
    return nodes


def has_opposite_lightness(first: Floats, second: Floats) -> bool:
    """Test whether one tree is significantly light and the other dark. Each is (weighted lightness sum, weight)."""
    first_mean = first[0] / first[1]
    second_mean = second[0] / second[1]
    variance = 1 / first[1] + 1 / second[1]
    return bool(first_mean * second_mean < 0 and (first_mean - second_mean) ** 2 > MAX_LIGHTNESS_STATISTIC * variance)


def link_arms(vessels: Vasculature, set_ids: list[Ints], costs: list[Floats]) -> Ints:
    """Link arms by Kruskal's algorithm, and return each arm's group id.

    A link is refused if its tree would loop, cross itself, leave the disc twice or join a tree of opposite lightness.
    For each batch of subgraphs, `set_ids`, shape (junctions, degree), identifies the vessels that pass through, and
    `costs` has shape (junctions, degree, degree). Two sets at one junction are linked last: if no constraint separates
    them, they are usually two branches that leave a trunk side by side.
    """
    exclusive = find_exclusive_nodes(vessels, set_ids)
    junction = vessels.arm_junction.tolist()
    point_groups = vessels.graph.point_groups
    weight = point_groups.sum(vessels.point_weights) * vessels.mask_width_px / vessels.disc_diameter_px
    lightness = np.column_stack([point_groups.mean(compute_lightness(vessels), vessels.point_weights) * weight, weight])
    trees = DisjointSet(range(len(exclusive)))
    groups = DisjointSet(range(len(junction)))
    for link in sorted(list_links(vessels, set_ids, costs)):
        first = trees[get_segment(link.first_arm)]
        second = trees[get_segment(link.second_arm)]
        exempt = {junction[link.first_arm]} if link.joins_crossing_vessels else set()
        if first == second or (exclusive[first] & exclusive[second]) - exempt:
            continue
        if not has_opposite_lightness(lightness[first], lightness[second]):
            trees.merge(first, second)
            exclusive[trees[first]] = exclusive[first] | exclusive[second]
            lightness[trees[first]] = lightness[first] + lightness[second]
            groups.merge(link.first_arm, link.second_arm)
    return np.array([groups[arm] for arm in range(len(junction))], int)


def extend_labels_to_disc(vessels: Vasculature, artery_probability: Floats) -> Floats:
    """Return each segment's artery probability, where segments on the disc copy nearby vessels of similar width.

    Both papers mask out the disc. `artery_probability` is per segment.
    """
    point_groups = vessels.graph.point_groups
    is_known = point_groups.repeat(vessels.active)
    is_on_disc = point_groups.repeat(vessels.on_disc)
    if not is_known.any():
        return artery_probability
    log_width = point_groups.repeat(np.log(vessels.mask_width_px))
    keys = np.column_stack([to_xy_array(vessels.graph.xy) / vessels.disc_diameter_px, 0.5 * log_width])
    probability = point_groups.repeat(artery_probability)
    probability[is_on_disc] = probability[is_known][KDTree(keys[is_known]).query(keys[is_on_disc])[1]]
    return (1 + point_groups.mean(np.sign(probability - 0.5))) / 2
