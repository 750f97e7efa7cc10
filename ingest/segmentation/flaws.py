"""Geometric statistics that reveal an altered image or an unreliable disc. analysis/quality/rules.py has the limits."""

import cv2
import numpy as np

from retigraph.core.arrays import Floats
from retigraph.core.rasters import compute_pixel_positions, downsample_image
from retigraph.graph import Disc, Frame
from retigraph.ingest.reading.aperture import measure_aperture_elongation
from retigraph.ingest.segmentation.evidence import Evidence

MAP_STEP_PX = 4  # frame pixels per pixel of the maps used here
MIN_DISC_PROBABILITY = 0.85  # mean over a disc
MIN_DISC_VESSEL_FRACTION = 0.22  # vessels cover 0.28 or more of a disc, and under 0.2 of a lens reflex
MIN_SECOND_DISC_RATIO = 0.6  # of the first disc's probability-weighted area
MIN_DISC_SEPARATION = 0.3  # of the frame's longer side


def measure_flaws(
    outline: Floats, field_count: int, frame: Frame, disc: Disc | None, evidence: Evidence
) -> dict[str, float]:
    """Return entries for `Scene.appearance`. A statistic that is undefined for this image is omitted.

    `outline` and `field_count` are the results of `find_fields`.
    """
    disc_map = downsample_image(evidence.disc, MAP_STEP_PX)
    values = {"field_count": float(field_count), "disc_count": 1.0 + has_second_disc(disc_map, evidence.vessel)}
    if (elongation := measure_aperture_elongation(outline)) is not None:
        values["aperture_elongation"] = elongation
    elif disc is not None:
        values["disc_aspect_ratio"] = float(np.ptp(disc.outline.imag) / np.ptp(disc.outline.real))
    if disc is not None:
        values["disc_uncertainty"] = measure_disc_uncertainty(evidence.disc, frame, disc)
    return values


def measure_disc_uncertainty(probability: Floats, frame: Frame, disc: Disc) -> float:
    """Return the mean of 1 - p, weighted by p, within one diameter of the disc's centre. A sharp rim gives nearly 0."""
    step = 2
    sampled = probability[::step, ::step]
    distance_px = np.abs(step * compute_pixel_positions(sampled.shape) - frame.from_photograph(disc.centre))
    nearby = sampled[distance_px < disc.diameter / frame.pixel_size]
    return float(nearby @ (1 - nearby) / max(nearby.sum(), 1))


def has_second_disc(disc_map: Floats, vessel: Floats) -> bool:
    """Return whether `disc_map` has two confident, similar and distant regions, both crossed by vessels.

    `disc_map` is the disc's probability downsampled by MAP_STEP_PX; `vessel` is at the frame's size.
    """
    label_count, labels = cv2.connectedComponents((disc_map > 0.5).view(np.uint8))
    if label_count <= 2:
        return False
    weighted_areas = np.bincount(labels.ravel(), (disc_map**4).ravel())[1:]
    second, first = np.argsort(weighted_areas)[-2:]
    regions = (labels == first + 1, labels == second + 1)
    vessel_map = downsample_image(vessel, MAP_STEP_PX)
    are_discs = all(
        disc_map[region].mean() > MIN_DISC_PROBABILITY and vessel_map[region].mean() > MIN_DISC_VESSEL_FRACTION
        for region in regions
    )
    first_centre, second_centre = (compute_pixel_positions(disc_map.shape)[region].mean() for region in regions)
    are_distant = abs(first_centre - second_centre) > MIN_DISC_SEPARATION * max(disc_map.shape)
    return bool(are_discs and are_distant and weighted_areas[second] > MIN_SECOND_DISC_RATIO * weighted_areas[first])
