"""Joshi et al. 2014: classify trees by fuzzy C-means on pairs of trees, and combine the pairs' votes."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from retigraph.analysis.lightness import compute_lightness
from retigraph.analysis.measures.junction import find_crossings
from retigraph.analysis.topology.forest import Forest
from retigraph.analysis.topology.junction_subgraphs import get_segment
from retigraph.analysis.vasculature import Vasculature
from retigraph.core.arrays import Floats, Ints, Points
from retigraph.core.curves import divide_or_nan

# These two are the paper's.
MIN_WIDTH_FRACTION = 0.6  # of a tree's widest segment
MIN_MEMBERSHIP_DIFFERENCE = 0.2  # a pixel with less is noise

MAX_NEIGHBOUR_DISTANCE_DD = 2.0  # between the centroids of two trees of one group; the paper gives no value
LIGHTNESS_SCALE = 0.05  # gives lightness about the spread of green on a scale of 0 to 1
ITERATION_COUNT = 25  # enough for fuzzy C-means and the mean-field updates to converge
# Weights in the mean-field updates, chosen on the training photographs of DRIVE and GAVE.
OWN_MARGIN_WEIGHT = 3.0
CROSSING_WEIGHT = 0.3
# Limits per tree, which bound the run time.
MAX_PIXELS = 150
MAX_NEIGHBOURS = 8

type CrossingCounts = Counter[tuple[int, int]]  # by pair of trees


class Vote(NamedTuple):
    """The result of clustering two trees."""

    trees: Ints  # (2,)
    margins: Floats  # (2,), from -1 for a vein to 1 for an artery
    multiplicity: int  # the number of crossings; 1 for trees that are only neighbours


def compute_colour_features(vessels: Vasculature, use_lightness: bool) -> Floats:
    """Return the mean and standard deviation of green, then of hue, over each point and its two neighbours."""
    red, green, blue = (vessels.graph.points[name] / 255 for name in ("red", "green", "blue"))
    hue = np.arctan2(np.sqrt(3) * (green - blue), 2 * red - green - blue) / (2 * np.pi)  # 0 and continuous at red
    window = np.stack([vessels.graph.point_groups.shift_indices(shift) for shift in (-1, 0, 1)])
    intensity = LIGHTNESS_SCALE * compute_lightness(vessels) if use_lightness else green
    return np.column_stack(
        [statistic(values[window], axis=0) for values in (intensity, hue) for statistic in (np.mean, np.std)]
    )


def sample_tree_features(vessels: Vasculature, forest: Forest, features: Floats) -> list[Floats]:
    """Return, for each tree, the per-point `features` at up to MAX_PIXELS points of its wide segments."""
    max_width = np.zeros(len(forest.roots) + 1)
    np.maximum.at(max_width, forest.tree, vessels.mask_width_px)
    is_wide = vessels.mask_width_px > MIN_WIDTH_FRACTION * max_width[forest.tree]
    point_tree = vessels.graph.point_groups.repeat(np.where(is_wide, forest.tree, -1))
    trees = (features[point_tree == tree] for tree in range(len(forest.roots)))
    return [rows[:: 1 + len(rows) // MAX_PIXELS] for rows in trees]


def run_fuzzy_c_means(features: Floats) -> Floats:
    """Fit two clusters with fuzziness 2. Return each row's membership of the cluster that is higher in column 0."""
    centres = features.mean(axis=0) + np.outer([-1, 1], features.std(axis=0))
    centres[:, 1:] = features[:, 1:].mean(axis=0)
    for _ in range(ITERATION_COUNT):
        distance = ((features[:, None] - centres) ** 2).sum(axis=2) + 1e-12
        membership = distance[:, ::-1] / distance.sum(axis=1, keepdims=True)
        centres = (membership**2).T @ features / (membership**2).sum(axis=0)[:, None]
    return membership[:, centres[:, 0].argmax()]


def compute_artery_fractions(first: Floats, second: Floats) -> Floats:
    """Cluster two trees' features together. Return the fraction of each tree's pixels in the brighter cluster.

    Pixels below MIN_MEMBERSHIP_DIFFERENCE are ignored. A tree with no other pixel gets 0.5.
    """
    margin = 2 * run_fuzzy_c_means(np.concatenate([first, second])) - 1
    is_decided = np.abs(margin) > MIN_MEMBERSHIP_DIFFERENCE
    tree = np.repeat([0, 1], [len(first), len(second)])
    fractions = divide_or_nan(np.bincount(tree, is_decided & (margin > 0)), np.bincount(tree, is_decided))
    return np.nan_to_num(fractions, nan=0.5)


def count_crossings(vessels: Vasculature, forest: Forest) -> CrossingCounts:
    """Return the number of crossings of each pair of different trees."""
    pairs = np.sort(forest.tree[get_segment(find_crossings(vessels, forest)[:, ::2])], axis=1)
    return Counter((first, second) for first, second in pairs.tolist() if first != second)


def find_neighbour_pairs(centroids: Points, max_distance: float) -> list[tuple[int, int]]:
    """Return the index pairs within each cluster of near `centroids`. An isolated one joins its nearest cluster."""
    if len(centroids) < 2:
        return []
    distance = np.abs(centroids[:, None] - centroids) + np.diag([np.inf] * len(centroids))
    is_linked = (distance < max_distance) | (distance == distance.min(axis=1, keepdims=True))
    cluster = connected_components(is_linked, directed=False)[1]
    is_neighbour = (cluster[:, None] == cluster) & (distance <= np.sort(distance)[:, :MAX_NEIGHBOURS][:, -1:])
    return [(first, second) for first, second in np.argwhere(np.triu(is_neighbour | is_neighbour.T, 1)).tolist()]


def collect_votes(vessels: Vasculature, forest: Forest, features: Floats, crossings: CrossingCounts) -> Iterator[Vote]:
    """Yield a vote for each pair of crossing trees, then for each pair of neighbours among the other trees."""
    samples = sample_tree_features(vessels, forest, features)
    for pair, count in crossings.items():
        fractions = compute_artery_fractions(*(samples[tree] for tree in pair))
        yield Vote(np.array(pair), fractions - fractions[::-1], count)
    single = np.setdiff1d(np.arange(len(samples)), list(crossings))
    point_groups = vessels.graph.point_groups
    xy = vessels.graph.xy
    x, y = (forest.mean(point_groups.mean(axis), point_groups.sizes)[single] for axis in (xy.real, xy.imag))
    for pair in find_neighbour_pairs(x + 1j * y, MAX_NEIGHBOUR_DISTANCE_DD * vessels.disc_diameter_px):
        trees = single[list(pair)]
        yield Vote(trees, 2 * compute_artery_fractions(*(samples[tree] for tree in trees)) - 1, 1)


def apply_crossing_rule(margins: Floats, area_dd2: Floats, crossings: CrossingCounts) -> Floats:
    """Apply the paper's rule that crossing trees have opposite classes to all crossings, by mean-field updates.

    `margins` are per tree and positive for an artery. Return margins from -1 to 1.
    """
    coupling = np.zeros((len(margins), len(margins)))
    for (first, second), count in crossings.items():
        coupling[first, second] = coupling[second, first] = count
    own_term = OWN_MARGIN_WEIGHT * margins * np.sqrt(area_dd2)
    margins = np.tanh(own_term)
    for _ in range(ITERATION_COUNT):
        margins = (margins + np.tanh(own_term - CROSSING_WEIGHT * coupling @ margins)) / 2
    return margins


def classify_trees(
    vessels: Vasculature, forest: Forest, *, weight_votes: bool, use_lightness: bool, oppose_crossing_trees: bool
) -> Floats:
    """Return each tree's artery probability: its fraction of the votes for artery.

    With `weight_votes`, a vote is weighted by its margin, its multiplicity and the other tree's area. With
    `oppose_crossing_trees`, each tree's mean lightness is added to its votes before `apply_crossing_rule`.
    """
    segment_area = vessels.length_px * vessels.mask_width_px
    tree_area = forest.sum(segment_area)
    crossings = count_crossings(vessels, forest)
    vote_sum, weight_sum = np.zeros((2, len(forest.roots)))
    for vote in collect_votes(vessels, forest, compute_colour_features(vessels, use_lightness), crossings):
        weights = vote.multiplicity * tree_area[vote.trees[::-1]] if weight_votes else 1
        vote_sum[vote.trees] += weights * (vote.margins if weight_votes else np.sign(vote.margins))
        weight_sum[vote.trees] += weights
    margins = np.nan_to_num(divide_or_nan(vote_sum, weight_sum))
    if oppose_crossing_trees:
        segment_lightness = vessels.graph.point_groups.mean(compute_lightness(vessels), vessels.point_weights)
        tree_lightness = np.round(np.nan_to_num(forest.mean(segment_lightness, segment_area)), 6)
        margins = apply_crossing_rule(margins + tree_lightness, tree_area / vessels.disc_diameter_px**2, crossings)
    return (1 + margins) / 2
