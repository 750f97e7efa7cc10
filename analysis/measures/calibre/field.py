"""Measure the photograph's field of view, which identifies its camera and magnification."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from retigraph.analysis.quality.gate import find_flaw, get_kind
from retigraph.analysis.vasculature import Vasculature
from retigraph.catalogue.measure import Missing, Value
from retigraph.core.arrays import Floats, Points
from retigraph.graph import Kind

STANDARD_KINDS = (Kind.COLOUR, Kind.GREY, Kind.LASER, Kind.FALSE_COLOUR)
OUTLINE_POINT_COUNT = 180
CANDIDATE_POINT_COUNT = 12  # each three of these points give one candidate circle
INLIER_TOLERANCE_FRACTION = 0.006  # of the field's extent: twice the step at which its outline is traced
MIN_CURVED_FRACTION = 0.08  # of the outline that is off its bounding box; with less, the corners are too small to fit
MIN_INLIER_FRACTION = 0.7  # of the curved part that a circle must pass through


@dataclass(frozen=True)
class FieldCircle:
    """The circle on which the edge of the field of view lies."""

    diameter_px: float
    visible_fraction: float  # of the circle's area


def measure_field(vasculature: Vasculature) -> dict[str, Value]:
    """Return `field_diameter_px`, `field_shape` and `standard_field`. The first two are Missing for a rectangle."""
    circle = fit_field_circle(vasculature.graph.scene.outline)
    no_circle = Missing("the field is a rectangle")
    return {
        "field_diameter_px": circle.diameter_px if circle else no_circle,
        "field_shape": circle.visible_fraction if circle else no_circle,
        "standard_field": get_kind(vasculature) in STANDARD_KINDS and find_flaw(vasculature) is None,
    }


def fit_field_circle(outline: Points) -> FieldCircle | None:
    """Return the circle on which most of `outline`, a polygon of shape (n,), lies; None if it is a rectangle.

    A notch, a shadow or a straight cut does not move the circle. If no circle fits, the diameter is the outline's
    extent.
    """
    polygon = np.append(outline, outline[0])
    arc_lengths = np.append(0, np.cumsum(np.abs(np.diff(polygon))))
    points = np.interp(np.linspace(0, arc_lengths[-1], OUTLINE_POINT_COUNT, endpoint=False), arc_lengths, polygon)
    extent_px = float(max(np.ptp(points.real), np.ptp(points.imag)))
    box_distances = [[axis - axis.min(), axis.max() - axis] for axis in (points.real, points.imag)]
    curved_points = points[np.min(box_distances, axis=(0, 1)) > INLIER_TOLERANCE_FRACTION * extent_px]
    if len(curved_points) < MIN_CURVED_FRACTION * OUTLINE_POINT_COUNT:
        return None
    diameter_px = _find_consensus_diameter(curved_points, extent_px)
    area_px = abs((polygon[:-1].conj() * polygon[1:]).imag.sum()) / 2
    return FieldCircle(diameter_px, min(1.0, float(area_px / (np.pi * diameter_px**2 / 4))))


def _find_consensus_diameter(points: Points, extent_px: float) -> float:
    """Return the median diameter of the candidate circles that pass through the most `points`, or else `extent_px`."""
    samples = points[np.linspace(0, len(points), CANDIDATE_POINT_COUNT, endpoint=False).astype(int)]
    centres, radii = _compute_circumcircles(*np.array(list(combinations(samples, 3))).T)
    residuals = np.abs(np.abs(points - centres[:, None]) - radii[:, None])
    inlier_fractions = (residuals < INLIER_TOLERANCE_FRACTION * extent_px).mean(axis=1)
    is_best = (inlier_fractions >= max(MIN_INLIER_FRACTION, 0.95 * inlier_fractions.max())) & (radii < extent_px)
    return 2 * float(np.median(radii[is_best])) if is_best.any() else extent_px


def _compute_circumcircles(first: Points, second: Points, third: Points) -> tuple[Points, Floats]:
    """Return the centres and radii of the circles through each three points. Collinear points give a huge radius."""
    ratio = (third - first) / (second - first)
    centres = first + (second - first) * (ratio - np.abs(ratio) ** 2) / (2j * (ratio.imag + 1e-12))
    return centres, np.abs(centres - first)
