"""Alterations of a photograph or mask that occur in real datasets, shared by the tests and benchmarks."""

import cv2
import numpy as np
from skimage.morphology import skeletonize

from retigraph.core.arrays import Pixels
from retigraph.graph import Disc


def rescale_axes(rgb: Pixels, x_scale: float, y_scale: float = 1) -> Pixels:
    """Scale the width of `rgb` by `x_scale` and its height by `y_scale`."""
    return cv2.resize(rgb, None, fx=x_scale, fy=y_scale, interpolation=cv2.INTER_AREA)


def make_stereo_pair(rgb: Pixels, disc: Disc, disparity: float = 0.01) -> Pixels:
    """Return two views of `disc` side by side. The second is darker, and sheared by `disparity`."""
    height, width = rgb.shape[:2]
    sheared = cv2.warpAffine(rgb, np.array([[1, disparity, 0], [0, 1, disparity * height]]), (width, height))
    left = int(np.clip(disc.x - width / 4, 0, width / 2))
    return np.hstack([view[height // 8 : -height // 8, left : left + width // 2] for view in (rgb, sheared // 8 * 7)])


def draw_annotations(rgb: Pixels, disc: Disc, colour: tuple[int, int, int], thickness: int = 2) -> Pixels:
    """Return a copy of `rgb` with a rectangle, an arrow and the two circles of zone B."""
    annotated = rgb.copy()
    height, width = rgb.shape[:2]
    cv2.rectangle(annotated, (width // 3, height // 3), (width * 3 // 5, height * 2 // 3), colour, thickness)
    cv2.arrowedLine(annotated, (width // 2, height // 6), (width * 2 // 5, height // 4), colour, thickness)
    for radius_dd in (1, 1.5):
        cv2.circle(annotated, (int(disc.x), int(disc.y)), int(radius_dd * disc.diameter), colour, thickness)
    return annotated


def occlude_disc(rgb: Pixels, disc: Disc, brightness: float = 0.8) -> Pixels:
    """Return a copy of `rgb` with `disc` covered by the retina's median colour times `brightness`."""
    colour = brightness * np.median(rgb[::8, ::8][rgb[::8, ::8, 0] > 30], axis=0)
    return cv2.circle(rgb.copy(), (int(disc.x), int(disc.y)), int(0.6 * disc.diameter), colour.tolist(), cv2.FILLED)


def crop_through_disc(rgb: Pixels, disc: Disc) -> Pixels:
    """Split `rgb` vertically at the centre of `disc`, and return the larger part."""
    x = int(disc.x)
    return np.ascontiguousarray(rgb[:, x:] if x < rgb.shape[1] / 2 else rgb[:, :x])


def skeletonise_av_mask(av: Pixels, width: int = 1) -> Pixels:
    """Reduce the vessels of an RGB `av` mask to centrelines that are `width` pixels wide."""
    centrelines = av * skeletonize(av.any(axis=2))[..., None]
    red, _, blue = cv2.split(cv2.dilate(centrelines, np.ones((width, width), np.uint8)))
    return np.dstack([red, 0 * red, blue & ~red]) if width > 1 else centrelines
