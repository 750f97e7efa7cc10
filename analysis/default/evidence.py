"""Each segment's own log odds of being an artery: the unary term of belief propagation.

A literal number in a feature scales it to about -1 to 1. Run training/fit_graph.py after any change to a feature.
"""

from types import ModuleType

import numpy as np

from retigraph.analysis.default.junction_features import find_overlaid_segments, measure_contrast_scale, normalise_width
from retigraph.analysis.default.perceptron import Features, apply_perceptron, load_weights, stack_features
from retigraph.analysis.lightness import compute_contrasts, subtract_local_mean
from retigraph.analysis.vasculature import LOG_INTENSITY_OFFSET, Vasculature
from retigraph.core.arrays import Floats
from retigraph.graph import Kind

MASK_LOG_ODDS = 30.0  # for a class in a user's A/V mask; no junction potential outweighs it
MIN_BALANCED_LENGTH_DD = 12  # a shorter total length of vessel may really be mostly one class
MAX_CLASS_IMBALANCE = 0.3  # largest plausible distance of the arteries' fraction of the length from 0.5
MEAN_GREEN_COLUMN = 2  # of Zhao's Table I: a segment's mean green from edge to edge
MIN_CLEAR_POINT_WEIGHT = 0.87
# The prior on an image's class uncertainty: DRIVE's typical value, with the weight of this many points.
PRIOR_UNCERTAINTY = 0.025
PRIOR_POINT_COUNT = 20


def compute_point_log_odds(vessels: Vasculature) -> Floats:
    """Return each point's log odds of being an artery, from the network or an A/V mask."""
    points = vessels.graph.points
    return np.log((points["artery"] + 1.0) / (points["vein"] + 1.0))


def compute_segment_log_odds(vessels: Vasculature) -> Floats:
    """Return each segment's weighted mean of `compute_point_log_odds`."""
    return vessels.graph.point_groups.mean(compute_point_log_odds(vessels), vessels.point_weights)


def has_usable_classes(vessels: Vasculature) -> bool:
    """Test whether the graph has classes from an A/V mask, or plausible ones from the network.

    Arteries are about half of any retina's vessels. A large imbalance means that the image's colour misled the network.
    """
    log_odds = compute_segment_log_odds(vessels)
    length = vessels.length_px * vessels.active
    if vessels.graph.scene.has_av_mask or length.sum() < MIN_BALANCED_LENGTH_DD * vessels.disc_diameter_px:
        return bool(log_odds.any())
    return bool(abs(np.average(log_odds > 0, weights=length) - 0.5) < MAX_CLASS_IMBALANCE)


def measure_class_uncertainty(vessels: Vasculature) -> float:
    """Return the network's mean class uncertainty on clearly visible vessels, which approximates its error rate."""
    is_clear = (vessels.point_weights > MIN_CLEAR_POINT_WEIGHT) & vessels.graph.point_groups.repeat(vessels.active)
    points = vessels.graph.points[is_clear]
    uncertainty = 1 - np.abs(points["artery"].astype(float) - points["vein"]) / 255
    return float((uncertainty.sum() + PRIOR_POINT_COUNT * PRIOR_UNCERTAINTY) / (len(points) + PRIOR_POINT_COUNT))


def compute_reliability_features(vessels: Vasculature, log_odds: Floats) -> Features:
    """Return the per-segment features that predict how reliable the network's `log_odds` are."""
    point_groups = vessels.graph.point_groups
    log_length = np.log(point_groups.sum(vessels.point_weights) / 15 + 0.05)
    return {
        "constant": 1.0,
        "image_uncertainty": np.log(measure_class_uncertainty(vessels) / PRIOR_UNCERTAINTY + 0.2),
        "has_vessel_mask": vessels.graph.scene.has_vessel_mask,
        "log_odds_magnitude": np.abs(log_odds) / 3 - 1,
        "length": log_length.clip(max=1.5),  # errors are correlated along a vessel, so length helps only up to a limit
        "width": normalise_width(vessels, vessels.mask_width_px),
        "vessel_probability": point_groups.mean(vessels.graph.points["vessel"] / 128) - 1.5,
        "log_odds_sd": point_groups.std(compute_point_log_odds(vessels)) / 2,
    }


def scale_by_reliability(log_odds: Floats, features: Floats, coefficients: Floats, xp: ModuleType = np) -> Floats:
    """Multiply `log_odds` by exp(features @ coefficients). `features` has shape (segments, coefficients)."""
    return xp.asarray(log_odds) * xp.exp(xp.asarray(features) @ coefficients)


def compute_colour_features(vessels: Vasculature) -> Features:
    """Return per-segment features that do not use the network's classes: arteries are lighter and thinner."""
    graph = vessels.graph
    points = graph.points
    red, green = compute_contrasts(vessels)
    width = normalise_width(vessels, points["extent"])
    # The central light reflex makes an artery's centreline lighter than its mean.
    mean_green = graph.point_groups.repeat(graph.features[:, MEAN_GREEN_COLUMN])
    reflex = np.log((points["green"] + LOG_INTENSITY_OFFSET) / (mean_green + LOG_INTENSITY_OFFSET))
    reflex /= measure_contrast_scale(vessels)
    relative_brightness = (points["ring"] + LOG_INTENSITY_OFFSET) / (points["ring"].mean() + LOG_INTENSITY_OFFSET)
    point_features = {
        f"{name}_minus_{scale}_mean": subtract_local_mean(vessels, values, sigma_dd)
        for name, values in {"red": red, "green": green, "width": 2 * width}.items()
        for scale, sigma_dd in {"local": 0.3, "regional": 0.9}.items()
    } | {
        "red": red - red.mean(),
        "green": green - green.mean(),
        "width": 2 * (width - width.mean()),
        "reflex": 5 * (reflex - reflex.mean()),
        "brightness": 2 * np.log(relative_brightness),
        "disc_distance": np.log(vessels.distance_dd + 0.5) - 1,
    }
    return {
        **{
            name: graph.point_groups.mean(values, vessels.point_weights).clip(-4, 4)
            for name, values in point_features.items()
        },
        "length": np.log(graph.point_groups.sum(vessels.point_weights) / 15 + 0.05),
        "is_overlaid": np.logical_or(*find_overlaid_segments(vessels)),
        "is_grey": graph.scene.kind == Kind.GREY,
        "is_laser": graph.scene.kind == Kind.LASER,
    }


def compute_evidence(vessels: Vasculature, use_classes: bool) -> Floats:
    """Return each segment's log odds of being an artery.

    With `use_classes` they come from the user's A/V mask or from the network, and otherwise from colour and width.
    """
    if not vessels.active.any():
        return np.zeros(len(vessels.active))
    if not use_classes:
        by_colour = apply_perceptron("colour", stack_features(compute_colour_features(vessels)), load_weights())[:, 0]
        return by_colour * vessels.active  # colour is uninformative against the bright disc
    log_odds = compute_segment_log_odds(vessels)
    if vessels.graph.scene.has_av_mask:
        return MASK_LOG_ODDS * np.clip(log_odds / 2, -1, 1)
    features = stack_features(compute_reliability_features(vessels, log_odds))
    return scale_by_reliability(log_odds, features, load_weights()["reliability"])
