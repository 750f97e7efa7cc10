"""Locate the optic disc in the segmentation network's probability map, or in the user's mask."""

import cv2
import numpy as np

from retigraph.core.arrays import Bools, Floats, Pixels
from retigraph.core.rasters import downsample_image, sample_bilinear
from retigraph.graph import Disc, Frame

RAY_DIRECTIONS = np.exp(2j * np.pi * np.arange(64) / 64)
RAY_STEP_PX = 0.5
SEARCH_DOWNSAMPLING = 4  # frame pixels per pixel of the map in which candidate regions are found
FIELD_MARGIN_PX = 4  # a point of the rim is visible if the field extends this far beyond it
MIN_VISIBLE_RIM_FRACTION = 0.45
MIN_RIM_FRACTION_FOR_OUTLINE = 0.9  # below this, the disc is the circle through the visible rim
# These were set on the training photographs of IDRiD and Drishti-GS.
RIM_PROBABILITY = 0.42
SHARP_RIM_WIDTH_RADII = 0.06  # the distance over which the probability falls at a clear rim
MIN_MEAN_PROBABILITY = 0.75
MAX_RADIUS_VARIATION = 0.3  # the SD of the radii over their mean
VESSEL_PRIOR = 0.02  # vessels cover a third of a disc, so a region without any counts for a twentieth of its area
RADIUS_RANGE = (0.02, 0.22)  # as a fraction of the field's diameter


def find_disc(probability: Floats, vessel: Floats, field: Pixels, frame: Frame, given: bool) -> Disc | None:
    """Return the most probable disc, in the photograph's pixels.

    Parameters
    ----------
    probability, vessel
        The disc's and the vessels' probability maps, in `frame`. Vessels distinguish the disc from a round reflection.
    field
        The 0/1 mask of the field of view, in `frame`.
    given
        Whether `probability` is the user's mask, which is accepted whatever its shape.

    Returns
    -------
    Disc or None
        None if no region looks like a disc, or if less than `MIN_VISIBLE_RIM_FRACTION` of its rim is in the field.
    """
    coarse = downsample_image(probability, SEARCH_DOWNSAMPLING)
    label_count, labels, stats, centroids = cv2.connectedComponentsWithStats((coarse > 0.5).view(np.uint8))
    if label_count < 2:
        return None
    scores = coarse**4 * (VESSEL_PRIOR + downsample_image(vessel, SEARCH_DOWNSAMPLING))
    best_label = 1 + np.bincount(labels.ravel(), scores.ravel())[1:].argmax()
    centre = complex(*(SEARCH_DOWNSAMPLING * (centroids[best_label] + 0.5) - 0.5))
    distances = np.arange(RAY_STEP_PX / 2, 3 * stats[best_label, 2:4].max(), RAY_STEP_PX)
    profiles = sample_bilinear(probability, centre + RAY_DIRECTIONS[:, None] * distances)
    is_inside = (profiles > (0.5 if given else RIM_PROBABILITY)) | (distances < distances[-1] / 5)
    radii = RAY_STEP_PX * np.logical_and.accumulate(is_inside, axis=1).sum(axis=1)
    is_visible = find_visible_rim(centre, radii, field)
    if is_visible.mean() < MIN_VISIBLE_RIM_FRACTION:
        return None
    if not given and not is_plausible_disc(radii[is_visible], coarse[labels == best_label], max(field.shape)):
        return None
    if is_visible.all() and not given:
        radii = smooth_radii(radii, rim_widths=2 * (profiles * (1 - profiles)).sum(axis=1) / radii.mean())
    return build_disc(centre, radii, is_visible, frame)


def find_visible_rim(centre: complex, radii: Floats, field: Pixels) -> Bools:
    """Return whether the rim lies inside `field` along each of `RAY_DIRECTIONS`. Lengths are in frame pixels."""
    return sample_bilinear(field, (centre + RAY_DIRECTIONS * (radii + FIELD_MARGIN_PX))[:, None])[:, 0] > 0.5


def compute_diameter(radii: Floats) -> float:
    """Return the diameter of the circle with the area of the outline that has `radii` at even angles."""
    return 2 * float(np.sqrt(np.mean(radii**2)))


def build_outline(centre: complex, radii: Floats, frame: Frame) -> Disc:
    """Return the outline with `radii` along `RAY_DIRECTIONS`, converted from frame to photograph pixels."""
    xy = frame.to_photograph(centre)
    diameter = compute_diameter(radii) * frame.pixel_size
    return Disc(xy.real, xy.imag, diameter, tuple(np.round(radii * frame.pixel_size, 2).tolist()))


def build_disc(centre: complex, radii: Floats, is_visible: Bools, frame: Frame) -> Disc:
    """Return the disc's outline or, where the field's edge cuts it, the circle through the visible part of its rim."""
    if is_visible.mean() >= MIN_RIM_FRACTION_FOR_OUTLINE:
        return build_outline(centre, radii, frame)
    rim = (RAY_DIRECTIONS * radii)[is_visible]
    terms = np.column_stack([2 * rim.real, 2 * rim.imag, np.ones(len(rim))])
    offset = complex(*np.linalg.lstsq(terms, np.abs(rim) ** 2)[0][:2])
    xy = frame.to_photograph(centre + offset)
    return Disc(xy.real, xy.imag, compute_diameter(np.abs(rim - offset)) * frame.pixel_size)


def is_plausible_disc(radii: Floats, probabilities: Floats, field_diameter_px: int) -> bool:
    """Return whether a region with these `radii` and pixel `probabilities` is round, confident and of a disc's size."""
    is_round = radii.std() < MAX_RADIUS_VARIATION * radii.mean()
    has_disc_size = RADIUS_RANGE[0] < radii.mean() / field_diameter_px < RADIUS_RANGE[1]
    return bool(probabilities.mean() > MIN_MEAN_PROBABILITY and is_round and has_disc_size)


def smooth_radii(radii: Floats, rim_widths: Floats) -> Floats:
    """Return a Fourier series fitted to `radii`, regularised towards an ellipse.

    A ray whose `rim_widths`, in radii, is large (as under nerve fibres) has little weight, so the others decide.
    """
    orders = np.arange(-6, 7)
    basis = RAY_DIRECTIONS[:, None] ** orders
    weights = (SHARP_RIM_WIDTH_RADII / np.maximum(rim_widths, SHARP_RIM_WIDTH_RADII / 2)) ** 2
    penalties = np.select([np.abs(orders) > 2, np.abs(orders) == 2], [(orders / 3) ** 4 / 2, 0.06])
    weighted_basis = basis.conj().T * weights / len(RAY_DIRECTIONS)
    coefficients = np.linalg.solve(weighted_basis @ basis + np.diag(penalties), weighted_basis @ radii)
    return (basis @ coefficients).real.astype(float)
