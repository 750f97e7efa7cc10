"""Zhao et al. 2019: dominant sets of the arms at each junction, then of the vessels' colours.

docs/validation/published-methods.md lists the changes to the paper and their reasons. `PRINTED` makes none of them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from retigraph.analysis.lightness import compute_contrasts
from retigraph.analysis.topology.constrained_linking import compute_turn_angles, extend_labels_to_disc, link_arms
from retigraph.analysis.topology.dominant_sets import peel_dominant_sets
from retigraph.analysis.topology.forest import Forest, assemble_forest
from retigraph.analysis.topology.junction_subgraphs import assign_group_ids, compute_pair_distances, get_segment
from retigraph.analysis.topology.solution import Solution
from retigraph.analysis.vasculature import Vasculature
from retigraph.analysis.zhao_labels import (
    MAX_ITERATIONS,
    ORIENTATION_COLUMN,
    by_clusters,
    by_lightness,
    compute_affinity,
    normalise_segment_features,
)
from retigraph.core.arrays import Floats, Ints
from retigraph.graph import FEATURE_COUNT

# Weights of Table I's features, then of red contrast, and of green contrast, width and turn at the junction.
# These numbers, and the defaults of Variant, were chosen on the training photographs of DRIVE and HRF.
FEATURE_WEIGHTS = (0.1,) * FEATURE_COUNT + (0.3, 0.1, 0.2, 1.0)
JUNCTION_FEATURE_SPAN_DD = 0.2
LOG_WIDTH_DISCOUNT = 1.0  # subtracted from a link's cost per unit of log width: links of trunks are more reliable


@dataclass(frozen=True)
class Variant:
    """Which changes to the paper are applied."""

    weights: tuple[float, ...] = FEATURE_WEIGHTS
    power: float = 4  # of the inverse distance; at 1, the arms of a crossing are too similar to separate
    constrain_links: bool = True
    rule: Callable[[Vasculature, Forest], Floats] = by_lightness  # returns each tree's artery probability


DEFAULT = Variant()
PRINTED = Variant((1.0,) * FEATURE_COUNT + (0.0,) * 4, power=1, constrain_links=False, rule=by_clusters)


def compute_feature_differences(vessels: Vasculature) -> list[Floats]:
    """Return the absolute feature differences of each pair of arms: (junctions, degree, degree, 27) per batch."""
    red, green = compute_contrasts(vessels)
    log_width = np.log(vessels.graph.points["extent"].astype(float))
    segment_red = vessels.graph.point_groups.mean(red, vessels.point_weights)
    segment_features = np.column_stack([normalise_segment_features(vessels), segment_red])
    junction_features = [
        vessels.average_near_junctions(values, JUNCTION_FEATURE_SPAN_DD, vessels.point_weights)
        for values in (green, log_width)
    ]
    features = np.column_stack([np.repeat(segment_features, 2, axis=0), *junction_features])
    batches = []
    for arms in vessels.junction_subgraphs:
        differences = compute_pair_distances(features[arms])
        orientation = differences[..., ORIENTATION_COLUMN]
        differences[..., ORIENTATION_COLUMN] = 2 * np.minimum(orientation, 1 - orientation)  # orientation is circular
        turn = compute_turn_angles(vessels.arm_direction[arms]) / np.pi
        batches.append(np.concatenate([differences, turn[..., None]], axis=-1))
    return batches


def group_arms(vessels: Vasculature, variant: Variant = DEFAULT) -> Ints:
    """Return each arm's group id, by Algorithm 2 at every junction."""
    distances = [np.linalg.norm(batch * variant.weights, axis=-1) for batch in compute_feature_differences(vessels)]
    set_ids = [peel_dominant_sets(compute_affinity(batch) ** variant.power, MAX_ITERATIONS) for batch in distances]
    if not variant.constrain_links:
        return assign_group_ids(len(vessels.arm_junction), vessels.junction_subgraphs, set_ids)
    # Peeling leaves the thin branch of a bifurcation in a set of its own; linking gives it a parent.
    costs = []
    for arms, distance in zip(vessels.junction_subgraphs, distances, strict=True):
        log_width = np.log(vessels.mask_width_px[get_segment(arms)])
        costs.append(distance - LOG_WIDTH_DISCOUNT * np.minimum(log_width[:, :, None], log_width[:, None]))
    return link_arms(vessels, set_ids, costs)


def solve(vessels: Vasculature, variant: Variant = DEFAULT) -> Solution:
    """Group the arms at each junction and label trees by `variant.rule`, without reading the network's classes."""
    groups = group_arms(vessels, variant)
    classify_trees = partial(variant.rule, vessels)
    forest = assemble_forest(vessels, groups)
    segment_probability = forest.broadcast_to_segments(classify_trees(forest), 0.5)
    return Solution(groups, classify_trees, extend_labels_to_disc(vessels, segment_probability))
