"""Zhao et al. 2019: the paper's two artery/vein rules, and a modified form of the second.

Each rule (`by_ratio`, `by_clusters`, `by_lightness`) returns every tree's artery probability.
"""

import numpy as np
from scipy.spatial.distance import cdist

from retigraph.analysis.lightness import compute_lightness
from retigraph.analysis.topology.dominant_sets import find_dominant_set, peel_dominant_sets
from retigraph.analysis.topology.forest import Forest
from retigraph.analysis.vasculature import Vasculature
from retigraph.core.arrays import Bools, Floats, Ints
from retigraph.core.curves import compute_tangents, divide_or_nan

# These four are the paper's.
MAX_ITERATIONS = 30  # Algorithm 1
MAX_RATIO_ITERATIONS = 10_000  # Algorithm 3
EPSILON = 1e-6
MIN_ARTERY_RING_INTENSITY = 0.48

LIGHTNESS_BANDWIDTH = 0.3  # standard deviations; chosen on training photographs
# Columns of Table I.
GREEN_COLUMN = 2
ORIENTATION_COLUMN = 6
PER_PIXEL_COLUMNS = [0, GREEN_COLUMN, 4, ORIENTATION_COLUMN, 10]  # mean red, green, blue, orientation and width
# Limits on the nodes of one graph, whose cost is quadratic.
MAX_PIXELS = 100
MAX_SEGMENTS = 600


def compute_affinity(distance: Floats) -> Floats:
    """Return the paper's affinity of two nodes, from the `distance` between their features."""
    return 1 / (distance + EPSILON)


def normalise_columns(features: Floats) -> Floats:
    """Scale each column of `features` to the range 0 to 1."""
    return (features - features.min(axis=0)) / (np.ptp(features, axis=0) + EPSILON) if len(features) else features


def normalise_segment_features(vessels: Vasculature) -> Floats:
    """Return Table I's features, scaled to 0 to 1 over the segments in trees; 0 for other segments."""
    features = np.zeros(vessels.graph.features.shape)
    features[vessels.active] = normalise_columns(vessels.graph.features[vessels.active])
    return features


def find_dominant_rows(features: Floats, max_iterations: int) -> Bools:
    """Return whether each row of `features` is in the dominant set (Algorithm 1)."""
    affinity = compute_affinity(cdist(features, features)) * (1 - np.eye(len(features)))
    return find_dominant_set(affinity[None], np.ones((1, len(features)), bool), max_iterations)[0]


def compute_dominant_ratios(vessels: Vasculature, forest: Forest) -> Floats:
    """Return the fraction of each tree's pixels in its dominant set (Algorithm 3), from at most MAX_PIXELS."""
    graph = vessels.graph
    features = graph.features[graph.point_groups.group_ids]
    # Without per-pixel values, all pixels of a segment would be identical.
    features[:, PER_PIXEL_COLUMNS] = np.column_stack(
        [
            *(graph.points[name] for name in ("red", "green", "blue")),
            np.angle(compute_tangents(graph.xy, graph.point_groups)) % np.pi,
            graph.points["extent"] / graph.scene.frame.pixel_size,
        ]
    )
    features = normalise_columns(features)
    point_tree = graph.point_groups.repeat(forest.tree)
    trees = (features[point_tree == tree] for tree in range(len(forest.roots)))
    samples = (pixels[:: 1 + len(pixels) // MAX_PIXELS] for pixels in trees)
    return np.array([find_dominant_rows(sample, MAX_RATIO_ITERATIONS).mean() for sample in samples])


def select_longest_segments(vessels: Vasculature) -> Ints:
    """Return the MAX_SEGMENTS longest segments that are in trees."""
    active = np.flatnonzero(vessels.active)
    return active[np.argsort(-vessels.length_px[active], kind="stable")[:MAX_SEGMENTS]]


def average_votes(vessels: Vasculature, forest: Forest, segments: Ints | Bools, votes: Floats | Bools) -> Floats:
    """Return each tree's area-weighted mean of the `votes` of `segments`, where 1 is artery; 0.5 with no vote."""
    all_votes = np.full(len(vessels.active), np.nan)
    all_votes[segments] = votes
    return np.nan_to_num(forest.mean(all_votes, vessels.length_px * vessels.mask_width_px), nan=0.5)


def by_ratio(vessels: Vasculature, forest: Forest) -> Floats:
    """Section III-D: split the trees by dominant-pixel ratio; a group with a bright mean ring intensity is arteries."""
    point_groups = vessels.graph.point_groups
    group = (compute_dominant_ratios(vessels, forest) >= 0.5).astype(int)
    ring_sum = forest.sum(point_groups.sum(vessels.graph.points["ring"] / 255))
    mean_ring = divide_or_nan(np.bincount(group, ring_sum), np.bincount(group, forest.sum(point_groups.sizes)))
    return (mean_ring[group] > MIN_ARTERY_RING_INTENSITY).astype(float)


def by_clusters(vessels: Vasculature, forest: Forest) -> Floats:
    """Section V-B: split the segments into the dominant set and the rest; the brighter cluster is arteries."""
    segments = select_longest_segments(vessels)
    features = normalise_segment_features(vessels)[segments]
    if len(segments) < 2 or (is_member := find_dominant_rows(features, MAX_ITERATIONS)).all():
        return np.full(len(forest.roots), 0.5)
    set_is_brighter = features[is_member, GREEN_COLUMN].mean() > features[~is_member, GREEN_COLUMN].mean()
    return average_votes(vessels, forest, segments, is_member == set_is_brighter)


def by_lightness(vessels: Vasculature, forest: Forest, point_lightness: Floats | None = None) -> Floats:
    """Section V-B on lightness alone. Peeling gives many sets, not two, so each set votes by its mean lightness."""
    if point_lightness is None:
        point_lightness = compute_lightness(vessels)
    segments = select_longest_segments(vessels)
    lightness = vessels.graph.point_groups.mean(point_lightness, vessels.point_weights)[segments]
    affinity = np.exp(-(((lightness[:, None] - lightness) / LIGHTNESS_BANDWIDTH) ** 2))
    set_ids = peel_dominant_sets(affinity[None], MAX_ITERATIONS)[0]
    set_votes = np.round(np.tanh(np.bincount(set_ids, lightness) / np.bincount(set_ids)), 6)
    return average_votes(vessels, forest, segments, (1 + set_votes[set_ids]) / 2)
