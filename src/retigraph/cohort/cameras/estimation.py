"""Estimate a scale from optic discs, whose median diameter in adults is taken as known."""

from collections.abc import Iterable, Sequence
from math import pi, sqrt
from statistics import median

import numpy as np

from retigraph.cohort.cameras.records import CameraImage, ScaleEstimate

NOMINAL_DISC_DIAMETER_UM = 1800  # the convention for adults
FIXED_SCALE_PHOTOGRAPH_COUNT = 50  # gradable photographs from which an estimate no longer changes
MIN_OWN_SCALE_PHOTOGRAPH_COUNT = 10  # with fewer, a camera takes the scale of a compatible one if it can
POPULATION_DISC_LOG_SD = 0.10  # between adults' eyes
PRIOR_DEGREES_OF_FREEDOM = 5  # weight of POPULATION_DISC_LOG_SD against a sample's own spread
MAD_TO_SD = 1.4826  # for a normal distribution


def select_reference_images(images: Iterable[CameraImage]) -> list[CameraImage]:
    """Return the images whose discs give a scale: the gradable ones if there are any, and each file once."""
    with_disc = [image for image in images if image.disc_diameter_px and image.has_adult_disc]
    candidates = [image for image in with_disc if image.gradable] or with_disc
    by_content: dict[object, CameraImage] = {}
    # Of the copies of one file, the most corrected counts.
    for image in sorted(candidates, key=lambda image: (-(image.corrections or 0), image.disc_diameter_px, image.key)):
        by_content.setdefault(image.content or image.key, image)
    return list(by_content.values())


def estimate_scale(disc_diameters_px: Sequence[float], gradable_count: int) -> ScaleEstimate | None:
    """Return the scale that makes the median of `disc_diameters_px` nominal; None if there is no disc.

    The standard error is that of the median of a log-normal sample of independent eyes. The sample's SD comes from its
    median absolute deviation, shrunk towards `POPULATION_DISC_LOG_SD` so that a few similar discs do not look precise.
    """
    count = len(disc_diameters_px)
    if not count:
        return None
    median_px = median(disc_diameters_px)
    sample_sd = MAD_TO_SD * float(np.median(np.abs(np.log(np.divide(disc_diameters_px, median_px)))))
    sum_of_squares = PRIOR_DEGREES_OF_FREEDOM * POPULATION_DISC_LOG_SD**2 + (count - 1) * sample_sd**2
    variance = sum_of_squares / (PRIOR_DEGREES_OF_FREEDOM + count - 1)
    median_inefficiency = pi / 2 if count > 2 else 1  # the median of one or two values is their mean
    relative_se = sqrt(median_inefficiency * variance / count)
    return ScaleEstimate(NOMINAL_DISC_DIAMETER_UM / median_px, relative_se, gradable_count)
