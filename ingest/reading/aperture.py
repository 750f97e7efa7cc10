"""Measure the shape of the camera's aperture. It is a circle, so an elliptical one shows unequally scaled axes."""

from collections.abc import Callable

import cv2
import numpy as np

from retigraph.core.arrays import Floats, Points
from retigraph.core.curves import normalise_vectors
from retigraph.core.rasters import to_xy_array

# A fit takes the points to fit and the points to transform. It returns the elongation of the fitted shape, and the
# transformed points in coordinates where that shape is the unit circle.
type ShapeFit = Callable[[Points, Points], tuple[float, Points]]

OUTLINE_POINT_COUNT = 360
MIN_BOX_DISTANCE = 0.008  # of the field's size; a point nearer to the bounding box may lie on a crop's edge
MAX_CHORD_LENGTH = 0.2  # of the field's size; a longer edge of the outline is a straight cut, not a chord of an arc
MIN_CIRCLE_ARC_FRACTION = 0.04  # of the outline
MIN_ELLIPSE_ARC_FRACTION = 0.2
INLIER_FRACTION = 0.75  # of the arcs' points; a notch or a shadow takes the rest
MAX_CIRCLE_RESIDUAL = 0.008  # of the radius; an ellipse of elongation 1.1 has 0.04
MAX_ELLIPSE_RESIDUAL = 0.004
MAX_RESIDUAL_PER_ELONGATION = 0.02  # per unit of elongation above 1; a mosaic of two circles has 0.03 or more
MAX_MEAN_DIRECTION = 0.7  # length of the mean unit vector to the arcs; one arc under 160 degrees fits many ellipses
MAX_ELONGATION = 3  # a longer ellipse has been fitted to straight edges


def measure_aperture_elongation(outline: Floats) -> float | None:
    """Return the ratio of the major to the minor axis of the aperture.

    Parameters
    ----------
    outline : shape (n, 2)
        The field of view's polygon.

    Returns
    -------
    float or None
        Exactly 1 if the outline's arcs lie on a circle, however much of it was cut off. None if they lie on neither
        a circle nor an ellipse, as for a rectangular crop, a mosaic or a deep shadow.
    """
    arcs = sample_arcs(outline)
    arc_fraction = len(arcs) / OUTLINE_POINT_COUNT
    if arc_fraction >= MIN_CIRCLE_ARC_FRACTION and fit_robustly(fit_circle, arcs)[1] < MAX_CIRCLE_RESIDUAL:
        return 1.0
    if arc_fraction < MIN_ELLIPSE_ARC_FRACTION:
        return None
    elongation, residual, normalised = fit_robustly(fit_ellipse, arcs)
    is_close = residual < max(MAX_ELLIPSE_RESIDUAL, MAX_RESIDUAL_PER_ELONGATION * (elongation - 1))
    is_constrained = abs(normalise_vectors(normalised).mean()) < MAX_MEAN_DIRECTION and elongation < MAX_ELONGATION
    return elongation if is_close and is_constrained else None


def sample_arcs(outline: Floats) -> Points:
    """Return evenly spaced points of `outline`, without those on straight cuts."""
    vertices = np.append(outline, outline[:1], axis=0) @ (1, 1j)
    edge_lengths = np.abs(np.diff(vertices))
    distances = np.linspace(0, edge_lengths.sum(), OUTLINE_POINT_COUNT, endpoint=False)
    points = np.interp(distances, np.append(0, np.cumsum(edge_lengths)), vertices)
    edge_indices = np.searchsorted(np.cumsum(edge_lengths), distances)
    xy = to_xy_array(points)
    box_distances = np.minimum(xy - outline.min(axis=0), outline.max(axis=0) - xy).min(axis=1)
    size = np.ptp(outline, axis=0).max()
    return points[(box_distances > MIN_BOX_DISTANCE * size) & (edge_lengths[edge_indices] < MAX_CHORD_LENGTH * size)]


def fit_robustly(fit_shape: ShapeFit, points: Points) -> tuple[float, float, Points]:
    """Fit by trimmed least squares. Return the elongation, the inliers' largest residual and the normalised points."""
    inliers = points
    for _ in range(4):
        elongation, normalised = fit_shape(inliers, points)
        residuals = np.abs(np.abs(normalised) - 1)
        max_residual = float(np.quantile(residuals, INLIER_FRACTION))
        inliers = points[residuals <= max_residual]
    return elongation, max_residual, normalised


def fit_circle(inliers: Points, points: Points) -> tuple[float, Points]:
    """Fit a circle algebraically; see ShapeFit."""
    terms = np.column_stack([2 * inliers.real, 2 * inliers.imag, np.ones(len(inliers))])
    x, y, _ = np.linalg.lstsq(terms, np.abs(inliers) ** 2)[0]
    centre = complex(x, y)
    return 1.0, (points - centre) / np.abs(inliers - centre).mean()


def fit_ellipse(inliers: Points, points: Points) -> tuple[float, Points]:
    """Fit an ellipse; see ShapeFit."""
    (x, y), axes, angle_degrees = cv2.fitEllipseDirect(to_xy_array(inliers).astype(np.float32))
    width, height = np.maximum(axes, 1) / 2
    aligned = (points - complex(x, y)) * np.exp(-1j * np.radians(angle_degrees))
    return float(max(width / height, height / width)), aligned.real / width + 1j * aligned.imag / height
