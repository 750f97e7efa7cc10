"""The inputs of the junction perceptrons: features of each arm, and of each pair of arms at a junction.

A literal number in a feature either scales it to about -1 to 1, or is the span in disc diameters over which it is
averaged. weights.json is fitted to these features, so run training/fit_graph.py after any change.
"""

from dataclasses import dataclass

import numpy as np

from retigraph.analysis.default.perceptron import Features, stack_features
from retigraph.analysis.topology.forest import find_disc_arms, measure_disc_distances
from retigraph.analysis.topology.junction_subgraphs import get_opposite_arm
from retigraph.analysis.vasculature import LOG_INTENSITY_OFFSET, Vasculature
from retigraph.core.arrays import Bools, Floats, Ints, Points
from retigraph.core.curves import normalise_vectors

MAX_DEGREE = 6  # a junction has 4**degree configurations, and a larger one says little about class
TYPICAL_WIDTH_DD = 0.04


@dataclass(frozen=True)
class JunctionFeatures:
    """The features of a batch of junctions of equal degree."""

    arms: Ints  # (junctions, degree)
    arm_features: Floats  # (junctions, degree, features)
    pair_features: Floats  # (junctions, ordered pairs, features)


def list_ordered_pairs(degree: int) -> tuple[Ints, ...]:
    """Return the first and second indices of every ordered pair of different arms."""
    return np.nonzero(1 - np.eye(degree))


def normalise_width(vessels: Vasculature, width_px: Floats) -> Floats:
    """Return the logarithm of `width_px` relative to TYPICAL_WIDTH_DD."""
    return np.log(width_px.astype(float) / (TYPICAL_WIDTH_DD * vessels.disc_diameter_px))


def measure_contrast_scale(vessels: Vasculature) -> float:
    """Return the mean absolute contrast of the image's vessels, in log green."""
    return float(np.abs(vessels.contrast).mean() + 0.01)


def find_overlaid_segments(vessels: Vasculature) -> tuple[Bools, Bools]:
    """Return, per segment, whether it is a bridge over another vessel, and whether another has the same two ends."""
    graph = vessels.graph
    end_keys = np.sort(graph.ends, axis=1) @ (1, 1j)
    _, key_index, counts = np.unique(end_keys, return_inverse=True, return_counts=True)
    has_class = graph.point_groups.sum(graph.points["artery"] | graph.points["vein"]) > 0
    return ~has_class & has_class.any(), counts[key_index] > 1


def compute_appearance_features(vessels: Vasculature, use_classes: bool) -> Features:
    """Return each arm's width and contrast and, if `use_classes`, whether the network finds both classes on it."""
    points = vessels.graph.points
    weights = vessels.point_weights
    average = vessels.average_near_junctions
    point_width = normalise_width(vessels, points["extent"])
    point_contrast = np.clip(vessels.contrast / measure_contrast_scale(vessels), -1, 3) - 1
    point_overlap = np.minimum(points["artery"], points["vein"]) / 85 * use_classes
    width = average(point_width, 0.2, weights)
    return {
        "width": width,
        "contrast": average(point_contrast, 0.2, weights),
        "contrast_at_junction": average(point_contrast, 0.06, weights),
        "widening_at_junction": 2 * (average(point_width, 0.04) - width),
        "taper": width[get_opposite_arm(np.arange(len(width)))] - width,
        "width_below_maximum": normalise_width(vessels, vessels.junction_width_px) - width,
        "vessel_probability": average(points["vessel"] / 128, 0.1) - 1.5,
        "overlap_at_junction": average(point_overlap, 0.05),
        "overlap": np.repeat(vessels.graph.point_groups.mean(point_overlap, weights), 2),
        "classes_ignored": not use_classes,
    }


def compute_position_features(vessels: Vasculature) -> Features:
    """Return the position and degree of the junction at each end of each arm's segment."""
    junction = vessels.arm_junction
    arms = np.arange(len(junction))
    opposite = get_opposite_arm(arms)
    length_dd = np.repeat(vessels.length_px, 2) / vessels.disc_diameter_px + 0.05
    degree = np.bincount(junction, np.repeat(vessels.active, 2))[junction]
    disc_distance = measure_disc_distances(vessels) if vessels.disc else np.full(len(arms), 2.0)
    end_features = {
        "at_disc": np.isin(arms, find_disc_arms(vessels)),
        "at_field_edge": np.exp(-np.maximum(vessels.junction_edge_distance_dd, 0) / 0.12)[junction],
        "is_tip": degree == 1,
        "degree_2": degree == 2,
        "degree_over_3": degree > 3,
    }
    return {
        **end_features,
        **{f"far_end_{name}": values[opposite] for name, values in end_features.items()},
        "degree_over_4": degree > 4,
        "length": np.log(length_dd) + 1,
        "inward_cosine": vessels.inward_cosine,
        "disc_distance": np.log(disc_distance + 0.5) - 1,
        "radial_slope": (disc_distance[opposite] - disc_distance) / length_dd,
        "has_vessel_mask": vessels.graph.scene.has_vessel_mask,  # a manual mask has fewer gaps
    }


def compute_arm_features(vessels: Vasculature, use_classes: bool) -> Features:
    """Return all features of single arms."""
    is_bridge, is_duplicate = (2.0 * np.repeat(flags, 2) for flags in find_overlaid_segments(vessels))
    return {
        **compute_appearance_features(vessels, use_classes),
        **compute_position_features(vessels),
        "is_bridge": is_bridge,
        "is_duplicate": is_duplicate,
    }


def measure_arm_geometry(vessels: Vasculature) -> tuple[Points, Points]:
    """Return each arm's direction over three spans, shape (arms, 3), and its exit point in junction widths."""
    width = vessels.junction_width_px
    exit_point = vessels.locate_along_arms(np.minimum(0.7 * width, np.repeat(vessels.length_px, 2) / 3))
    near, far = (
        normalise_vectors(vessels.locate_along_arms(width + span_dd * vessels.disc_diameter_px) - exit_point)
        for span_dd in (0.1, 0.3)
    )
    return np.column_stack([near, far, vessels.arm_direction]), (exit_point - vessels.locate_along_arms(0.0)) / width


def compute_pair_features(vessels: Vasculature, arm_features: Features, first: Ints, second: Ints) -> Features:
    """Return the relative geometry and appearance of the pairs of arms `first` and `second`."""
    directions, exit_point = measure_arm_geometry(vessels)
    cosines = (directions[first] * directions[second].conj()).real
    offset = exit_point[first] - exit_point[second]
    point_red = np.log(vessels.graph.points["red"] + LOG_INTENSITY_OFFSET) / measure_contrast_scale(vessels)
    red = vessels.average_near_junctions(point_red, 0.1, vessels.point_weights)
    red_excess = np.tanh(2 * (red[first] - red[second]))  # arms at one junction have the same illumination
    width = np.asarray(arm_features["width"])
    contrast = np.asarray(arm_features["contrast"])
    features = {
        "cosine_near": cosines[:, 0],
        "cosine_far": cosines[:, 1],
        "cosine_from_junction": cosines[:, 2],
        "lateral_offset_from_first": np.abs((offset * directions[first, 0].conj()).imag),
        "lateral_offset_from_second": np.abs((offset * directions[second, 0].conj()).imag),
        "width_difference": np.abs(width[first] - width[second]),
        "contrast_difference": np.abs(contrast[first] - contrast[second]),
        "red_excess": red_excess,
        "red_difference": np.abs(red_excess),
        "same_far_end": vessels.arm_junction[get_opposite_arm(first)] == vessels.arm_junction[get_opposite_arm(second)],
    }
    return {name: 2.0 * values for name, values in features.items()}


def compute_junction_features(vessels: Vasculature, use_classes: bool) -> list[JunctionFeatures]:
    """Return one batch of features for each degree from 1 (tips) to MAX_DEGREE that occurs."""
    batches = [arms for arms in vessels.arms_by_junction if arms.shape[1] <= MAX_DEGREE]
    if not batches:
        return []
    named_arm_features = compute_arm_features(vessels, use_classes)
    arm_features = stack_features(named_arm_features)
    # Each has shape (junctions, ordered pairs, 2).
    pair_batches = [arms[:, np.stack(list_ordered_pairs(arms.shape[1]), axis=1)] for arms in batches]
    first, second = np.concatenate([pairs.reshape(-1, 2) for pairs in pair_batches]).T
    pair_features = stack_features(compute_pair_features(vessels, named_arm_features, first, second))
    batch_rows = np.split(pair_features, np.cumsum([pairs[..., 0].size for pairs in pair_batches])[:-1])
    return [
        JunctionFeatures(arms, arm_features[arms], rows.reshape(*pairs.shape[:2], pair_features.shape[1]))
        for arms, pairs, rows in zip(batches, pair_batches, batch_rows, strict=True)
    ]
