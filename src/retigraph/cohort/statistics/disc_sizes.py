"""Detect a camera whose discs fall into two sizes, which means that it is really two magnifications."""

from dataclasses import dataclass

import numpy as np

from retigraph.core.arrays import Floats

MIN_COMPONENT_FRACTION = 0.1
MIN_SIZE_RATIO = 1.2
MIN_BIC_DIFFERENCE = 2
MAX_QUANTILE_COUNT = 2000
ITERATION_COUNT = 100
MIN_LOG_VARIANCE = 1e-4  # keeps a component from collapsing onto repeated values


@dataclass(frozen=True)
class DiscMixture:
    smaller_diameter: float
    larger_diameter: float
    larger_fraction: float


def fit_disc_mixture(diameters: Floats) -> DiscMixture | None:
    """Fit two normal distributions with one variance to the log `diameters`, by expectation-maximisation.

    Return None unless BIC prefers them to one distribution, and they are large and far enough apart.
    """
    samples = np.quantile(np.log(diameters), np.linspace(0, 1, min(len(diameters), MAX_QUANTILE_COUNT)))
    if np.ptp(samples) < np.log(MIN_SIZE_RATIO):
        return None
    responsibilities = np.array([samples <= samples.mean(), samples > samples.mean()], float)
    for _ in range(ITERATION_COUNT):
        fractions = responsibilities.mean(axis=1)
        means = responsibilities @ samples / responsibilities.sum(axis=1)
        squared_errors = (samples - means[:, None]) ** 2
        variance = (responsibilities * squared_errors).sum() / len(samples) + MIN_LOG_VARIANCE
        densities = fractions[:, None] * np.exp(-squared_errors / (2 * variance)) / np.sqrt(variance) + 1e-300
        responsibilities = densities / densities.sum(axis=0)
    log_likelihood_gain = np.log(densities.sum(axis=0)).sum() + len(samples) * (1 + np.log(samples.var())) / 2
    bic_difference = 2 * log_likelihood_gain - 2 * np.log(len(samples))
    smaller, larger = np.exp(means)
    is_distinct = fractions.min() >= MIN_COMPONENT_FRACTION and larger / smaller >= MIN_SIZE_RATIO
    return DiscMixture(smaller, larger, fractions[1]) if bic_difference >= MIN_BIC_DIFFERENCE and is_distinct else None
