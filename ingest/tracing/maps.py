"""The vessel mask and probability maps of one frame, for look-up by a strand's pixels."""

from array import array
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from retigraph.core.arrays import Floats, Ints, Pixels, Points
from retigraph.core.curves import RaggedIndex
from retigraph.graph import ARTERY, VEIN
from retigraph.ingest.segmentation.evidence import Evidence
from retigraph.ingest.tracing.strands import BRIDGE, Strand, flatten_strands

RADIUS_BIAS_PX = 0.3  # the distance transform counts this much of the nearest background pixel as vessel
DIRECTION_SPAN_DD = 1 / 12
NODE_PIXEL_WEIGHT = 0.05  # a pixel within a node may belong to another vessel
MIN_CLASS_MARGIN = 0.3  # an absolute artery margin above this identifies a class


@dataclass(frozen=True)
class VesselMaps:
    """Maps with the frame's shape. Flat maps are indexed by a strand's pixels."""

    evidence: Evidence
    mask: Pixels  # 0 or 1
    disc_diameter: float  # frame pixels

    @cached_property
    def radius(self) -> Floats:
        """Flat map of the distance to the mask's edge in pixels, at least 1: half the width on a centreline."""
        radius = cv2.distanceTransform(self.mask, cv2.DIST_L2, 5).ravel()
        radius -= RADIUS_BIAS_PX
        return np.maximum(radius, 1, out=radius)

    @cached_property
    def artery_margin(self) -> Floats:
        """Flat map of the artery probability minus the vein probability, from -1 to 1; 0 outside the mask."""
        return ((self.evidence.artery - self.evidence.vein) * self.mask).ravel()

    def to_points(self, pixels: Ints) -> Points:
        """Convert flat indices to x + iy."""
        rows = pixels // self.mask.shape[1]  # several times faster than divmod
        return pixels - rows * self.mask.shape[1] + 1j * rows

    def to_point(self, pixel: int) -> complex:
        """Convert one flat index to x + iy."""
        return complex(pixel % self.mask.shape[1], pixel // self.mask.shape[1])

    def to_pixels(self, xy: Points) -> Ints:
        """Convert x + iy to the flat indices of the nearest pixels."""
        return np.rint(xy.imag).astype(np.intp) * self.mask.shape[1] + np.rint(xy.real).astype(np.intp)

    def measure_direction(self, pixels: array[int], skip_px: float) -> complex:
        """Return the unit direction of a chain of `pixels` over DIRECTION_SPAN_DD, after its first `skip_px`."""
        span = self.disc_diameter * DIRECTION_SPAN_DD
        end = min(len(pixels) - 1, int(skip_px + span))
        start = max(0, min(int(skip_px), end - int(span)))
        step = self.to_point(pixels[end]) - self.to_point(pixels[start])
        return step / (abs(step) or 1)


def compute_pixel_weights(pixels: Ints, groups: RaggedIndex, maps: VesselMaps) -> Floats:
    """Return a weight per pixel of flattened strands: NODE_PIXEL_WEIGHT within a node's radius, otherwise 1."""
    start = groups.first_indices + maps.radius[pixels[groups.first_indices]].astype(np.intp)
    end = groups.last_indices - maps.radius[pixels[groups.last_indices]].astype(np.intp)
    index = np.arange(len(pixels))
    return np.where((index > groups.repeat(start)) & (index < groups.repeat(end)), 1, NODE_PIXEL_WEIGHT)


def compute_artery_margins(strands: list[Strand], maps: VesselMaps) -> Floats:
    """Return each strand's mean artery margin: -1 for a certain vein, 1 for a certain artery, 0 for a bridge."""
    pixels, groups = flatten_strands(strands)
    weights = compute_pixel_weights(pixels, groups, maps) * maps.mask.ravel()[pixels] + 1e-3
    margins = groups.mean(maps.artery_margin[pixels], weights)
    layers = np.array([strand.layer for strand in strands])
    return np.select([layers == ARTERY, layers == VEIN, layers == BRIDGE], [1, -1, 0], margins)
