"""The change in width of matched vessels between two photographs.

A change is the logarithm of the second width over the first, so it is antisymmetric. The noise levels were measured
between repeat photographs in the training splits of FIRE and Mexico.
"""

from dataclasses import dataclass
from math import hypot

import numpy as np

from retigraph.analysis.matching.estimate import MIN_MATCH_COUNT, MIN_POINT_COUNT, Estimate
from retigraph.analysis.matching.vessel_matching import VesselMatch, VesselPoints
from retigraph.catalogue.measure import Missing
from retigraph.catalogue.vasculature import CLASS_PLURALS
from retigraph.core.arrays import Floats
from retigraph.core.curves import compute_interquartile_mean
from retigraph.core.warp import Warp

EDGE_NOISE_FRAME_PX = 0.2  # of the change in width of a long match
NOISE_LENGTH_FRAME_PX = 100.0  # a match of this length has twice the variance of a long one
# Focus, illumination and the pulse change all vessels of a photograph together, so averaging does not reduce these.
SHARED_WIDTH_NOISE = 0.025
SHARED_AVR_NOISE = 0.018
REFERENCE_WIDTH_FRAME_PX = 7.0
BLUR_RIDGE_PENALTY = 0.02  # as a fraction of the total weight; keeps the blur term near 0 if all widths are similar


@dataclass(frozen=True)
class WidthChange:
    """The change in width of one match."""

    label: str | None
    log_ratio: float
    width_frame_px: float  # the mean of both photographs; the first alone would cause regression to the mean
    standard_deviation: float  # of `log_ratio`, excluding the noise that all vessels share

    @property
    def blur_sensitivity(self) -> float:
        """The relative widening that blur causes, which is proportional to 1 / width**2."""
        return (REFERENCE_WIDTH_FRAME_PX / self.width_frame_px) ** 2

    def estimate_log_ratio(self, blur_coefficient: float) -> Estimate:
        """Return `log_ratio` with its total noise, given the eye's `CalibreChange.blur_coefficient`."""
        blur_noise = blur_coefficient * self.blur_sensitivity
        return Estimate(self.log_ratio, hypot(self.standard_deviation, SHARED_WIDTH_NOISE, blur_noise))


@dataclass(frozen=True)
class CalibreChange:
    """The change in calibre of a whole eye."""

    log_ratios: dict[str, Estimate | Missing]  # for "artery", "vein" and "avr"
    blur_coefficient: float  # the log ratio per unit of blur sensitivity; it is large if the focus differs


def measure_width_change(
    first: VesselPoints, second: VesselPoints, warp: Warp, match: VesselMatch
) -> WidthChange | None:
    """Compare the widths point by point at the local scale of `warp`; return None if too few points have both."""
    indices = match.first_indices
    tangent = first.centrelines.tangent[first.point_indices[indices]]
    first_width = first.width_px[indices] * warp.compute_width_factor(first.xy[indices], tangent)
    second_width = second.width_px[match.second_indices]
    is_known = (first_width > 0) & (second_width > 0)
    if is_known.sum() < MIN_POINT_COUNT:
        return None
    log_ratio = compute_interquartile_mean(np.log(second_width[is_known] / first_width[is_known]))
    product = first.width_px[indices] / first.centrelines.pixel_size * second_width / second.centrelines.pixel_size
    width = float(np.sqrt(product[is_known]).mean())
    length = first.length_frame_px[indices[is_known]].sum()
    standard_deviation = EDGE_NOISE_FRAME_PX / width * np.sqrt(1 + NOISE_LENGTH_FRAME_PX / length)
    return WidthChange(match.label, log_ratio, width, float(standard_deviation))


def pool_width_changes(changes: list[WidthChange]) -> CalibreChange:
    """Estimate the mean change of each label, and their difference, by weighted least squares.

    Blur widens thin vessels most, and arteries are thinner than veins. A regressor in 1 / width**2, common to both
    labels, absorbs that effect, so arteries are compared with veins of the same width.
    """
    match_labels = [change.label for change in changes]
    labels = [label for label in CLASS_PLURALS if match_labels.count(label) >= MIN_MATCH_COUNT]
    log_ratios: dict[str, Estimate | Missing] = {
        label: Missing(f"fewer than {MIN_MATCH_COUNT} {plural} in common") for label, plural in CLASS_PLURALS.items()
    }
    log_ratios["avr"] = log_ratios["vein" if "artery" in labels else "artery"]
    if not labels:
        return CalibreChange(log_ratios, 0.0)
    fit = fit_width_model([change for change in changes if change.label in labels], labels)
    shared_noise = hypot(SHARED_WIDTH_NOISE, fit.blur_coefficient * fit.mean_blur_sensitivity)
    for label, contrast in zip(labels, np.eye(len(labels)), strict=True):
        log_ratios[label] = fit.estimate_contrast(contrast, shared_noise)
    if len(labels) == len(CLASS_PLURALS):
        log_ratios["avr"] = fit.estimate_contrast(np.array([1.0, -1.0]), SHARED_AVR_NOISE)
    return CalibreChange(log_ratios, fit.blur_coefficient)


@dataclass(frozen=True)
class WidthModel:
    """The fitted regression of the log ratios on label and blur sensitivity."""

    label_means: Floats  # shape (label_count,), at `mean_blur_sensitivity`
    covariance: Floats  # of `label_means`
    blur_coefficient: float
    mean_blur_sensitivity: float

    def estimate_contrast(self, contrast: Floats, shared_noise: float) -> Estimate:
        """Return the linear combination `contrast` of `label_means`, with `shared_noise` added to its error."""
        variance = contrast @ self.covariance @ contrast + shared_noise**2
        return Estimate(float(contrast @ self.label_means), float(np.sqrt(variance)))


def fit_width_model(changes: list[WidthChange], labels: list[str]) -> WidthModel:
    """Fit the regression. The covariance is inflated if the residuals exceed the expected noise."""
    log_ratio = np.array([change.log_ratio for change in changes])
    sensitivity = np.array([change.blur_sensitivity for change in changes])
    weights = 1 / np.array([change.standard_deviation for change in changes]) ** 2
    mean_sensitivity = float(np.average(sensitivity, weights=weights))
    indicators = [[change.label == label for label in labels] for change in changes]
    design = np.column_stack([indicators, sensitivity - mean_sensitivity])
    penalty = np.diag([0] * len(labels) + [BLUR_RIDGE_PENALTY * weights.sum()])
    covariance = np.linalg.inv((design.T * weights) @ design + penalty)
    coefficients = covariance @ design.T @ (weights * log_ratio)
    dispersion = weights @ (log_ratio - design @ coefficients) ** 2 / (len(changes) - len(labels))
    label_covariance = covariance[:-1, :-1] * max(dispersion, 1)
    return WidthModel(coefficients[:-1], label_covariance, float(coefficients[-1]), mean_sensitivity)
