"""The uncertainty of AVR that follows from uncertain labels and noisy widths."""

from itertools import compress
from operator import not_

import numpy as np

from retigraph.analysis.measures.calibre.equivalents import compute_knudtson_equivalent
from retigraph.analysis.measures.calibre.trunks import Trunk
from retigraph.core.arrays import Floats

# Relative standard deviations, chosen so that the interval covers 95% of FIRE's and Mexico's training repeats.
WIDTH_NOISE = 0.04  # of one trunk's width
FOCUS_NOISE = 0.025  # of AVR, because defocus changes all arteries together
TRUNCATION_NOISE = 0.11  # of AVR, per unit fraction of zone B that is outside the field
DRAW_COUNT = 200


def compute_avr(widths: list[float], is_artery: list[bool]) -> float:
    """Return Knudtson's AVR of `widths`, classified by `is_artery`; NaN if either class is empty."""
    arteries = list(compress(widths, is_artery))
    veins = list(compress(widths, map(not_, is_artery)))
    if not arteries or not veins:
        return np.nan
    return compute_knudtson_equivalent(arteries, "artery") / compute_knudtson_equivalent(veins, "vein")


def estimate_avr_interval(
    trunks: list[Trunk], artery_probability: Floats, avr: float, visible_fraction: float
) -> tuple[float, float]:
    """Return a 95% Monte Carlo interval that contains `avr`.

    Each seeded draw samples every tree's label from `artery_probability` and every width from its noise.
    `visible_fraction` is the fraction of zone B in the field of view.
    """
    generator = np.random.default_rng(0)
    labelled = [trunk for trunk in trunks if artery_probability[trunk.tree] != 0.5]
    width, standard_error = np.array([(trunk.width_px, trunk.standard_error_px) for trunk in labelled]).T
    trees, tree_index = np.unique([trunk.tree for trunk in labelled], return_inverse=True)
    is_artery = (generator.random((len(trees), DRAW_COUNT)) < artery_probability[trees, None])[tree_index].T
    width_noise = np.hypot(WIDTH_NOISE * width, standard_error)
    widths = width + width_noise * generator.standard_normal((len(labelled), DRAW_COUNT)).T
    factors = generator.normal(1, np.hypot(FOCUS_NOISE, TRUNCATION_NOISE * (1 - visible_fraction)), DRAW_COUNT)
    draws = factors * list(map(compute_avr, widths.tolist(), is_artery.tolist(), strict=True))
    low, high = np.nanquantile([*draws, avr], (0.025, 0.975))
    return min(float(low), avr), max(float(high), avr)


def compute_avr_doubt(trunks: list[Trunk], artery_probability: Floats, avr: float) -> float:
    """Return the sum over trees of the probability of a wrong label times the change in `avr` if it is flipped."""
    labelled = [trunk for trunk in trunks if artery_probability[trunk.tree] != 0.5]
    widths = [trunk.width_px for trunk in labelled]
    trunk_tree = np.array([trunk.tree for trunk in labelled])
    trees = np.unique(trunk_tree)
    is_artery = artery_probability[trunk_tree] > 0.5
    flipped_avrs = np.array([compute_avr(widths, (is_artery ^ (trunk_tree == tree)).tolist()) for tree in trees])
    error_probability = np.minimum(artery_probability[trees], 1 - artery_probability[trees])
    return float(np.nansum(error_probability * np.abs(flipped_avrs - avr)))
