"""Blend two registered fields into one photograph, on the pixel grid of the first."""

from dataclasses import dataclass

import cv2
import numpy as np

from retigraph.core.arrays import Floats, Pixels, Points
from retigraph.core.rasters import (
    blur_within_mask,
    compute_pixel_positions,
    downsample_image,
    fill_polygon,
    sample_bilinear,
)
from retigraph.ingest.mosaic.registration import Field, Registration
from retigraph.ingest.reading.field import resample_to_frame
from retigraph.ingest.reading.pixels import validate_size

BORDER_FRACTION = 0.02  # of the first field's diameter; ingest finds the field by its black border
EDGE_TRIM_PX = 4  # frame pixels; a field's edge fades to black, and would appear as a dark line like a vessel
BATCH_ROW_COUNT = 128  # bounds the memory used
GAIN_CELL_PX = 8  # frame pixels per cell of the gain map


@dataclass(frozen=True)
class Mosaic:
    rgb: Pixels
    origin: complex  # the position of the first photograph's pixel (0, 0) in `rgb`


def compute_edge_distance(field: Field) -> Floats:
    """Return each frame pixel's distance from the trimmed edge of `field`; 0 outside it."""
    field_mask = fill_polygon(field.frame.from_photograph(field.outline), field.interior.shape)
    return np.maximum(cv2.distanceTransform(field_mask, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) - EDGE_TRIM_PX, 0)


def estimate_gains(first: Field, second: Field, registration: Registration) -> Floats:
    """Return the gains that match the illumination of `second` to `first`, per channel and cell of the first frame."""
    first_xy = first.frame.to_photograph(compute_pixel_positions(first.interior.shape))
    second_xy = second.frame.from_photograph(registration.map_points(first_xy))
    first_rgb = downsample_image(resample_to_frame(first.rgb, first.frame), GAIN_CELL_PX).astype(np.float32)
    second_rgb = downsample_image(sample_bilinear(resample_to_frame(second.rgb, second.frame), second_xy), GAIN_CELL_PX)
    overlap = downsample_image(first.interior * sample_bilinear(second.interior, second_xy), GAIN_CELL_PX) > 0.99
    log_gains = np.log((first_rgb + 2) / (second_rgb + 2))
    median = np.median(log_gains[overlap], axis=0)
    # Away from the overlap, the local gain decays to the median gain.
    local_weight = np.minimum(4 * cv2.GaussianBlur(overlap.astype(np.float32), (0, 0), 10), 1)
    deviations = [
        local_weight * blur_within_mask(plane, overlap, 10) for plane in np.moveaxis(log_gains - median, 2, 0)
    ]
    return np.exp(median + np.dstack(deviations))


def sample_gains(gains: Floats, frame_xy: Points) -> Floats:
    """Interpolate `gains` at positions in the first frame, repeating its edge outside the frame."""
    cell_xy = (frame_xy + 0.5 + 0.5j) / GAIN_CELL_PX - 0.5 - 0.5j
    x = np.clip(cell_xy.real, 0, gains.shape[1] - 1)
    y = np.clip(cell_xy.imag, 0, gains.shape[0] - 1)
    return sample_bilinear(gains, x + 1j * y)


def allocate_mosaic(first: Field, second: Field, registration: Registration) -> Mosaic:
    """Return a black mosaic that covers both fields. Raise InputError if it exceeds the size limits."""
    vertices = np.concatenate([first.outline, registration.invert_points(second.outline)])
    border_px = BORDER_FRACTION * first.frame.span
    left, top = (int(np.floor(axis.min() - border_px)) for axis in (vertices.real, vertices.imag))
    width = int(vertices.real.max() + border_px) - left
    height = int(vertices.imag.max() + border_px) - top
    validate_size(width, height)
    return Mosaic(np.zeros((height, width, 3), np.uint8), -complex(left, top))


def blend_fields(first: Field, second: Field, registration: Registration) -> Mosaic:
    """Average the fields, weighted by squared distance from their edges.

    Pixels that only `first` covers are copied, which preserves its scale and vessel widths exactly.
    """
    mosaic = allocate_mosaic(first, second, registration)
    gains = estimate_gains(first, second, registration)
    first_distance = compute_edge_distance(first)
    second_distance = compute_edge_distance(second)
    for row in range(0, len(mosaic.rgb), BATCH_ROW_COUNT):
        batch = mosaic.rgb[row : row + BATCH_ROW_COUNT]
        first_xy = compute_pixel_positions(batch.shape) + (1j * row - mosaic.origin)
        second_xy = registration.map_points(first_xy)
        frame_xy = first.frame.from_photograph(first_xy)
        first_weight = sample_bilinear(first_distance, frame_xy)[..., None] ** 2
        second_weight = sample_bilinear(second_distance, second.frame.from_photograph(second_xy))[..., None] ** 2
        total = first_weight * sample_bilinear(first.rgb, first_xy)
        total += second_weight * sample_bilinear(second.rgb, second_xy) * sample_gains(gains, frame_xy)
        batch[:] = np.rint(np.minimum(total / np.maximum(first_weight + second_weight, 1e-12), 255))
    return mosaic
