"""Sample and draw images at points given as x + iy. Only this module converts x and y to column and row."""

import cv2
import numpy as np
from numpy.typing import NDArray

from retigraph.core.arrays import Bools, Floats, Ints, Pixels, Points

SUBPIXEL_BITS = 4
MAX_REMAP_ROW_COUNT = 32000  # OpenCV's limit is 32,767


def sample_nearest[T: np.generic](image: NDArray[T], xy: Points) -> NDArray[T]:
    """Return the pixel of `image` nearest to each point of `xy`. Points outside are clipped to the border."""
    rows = np.rint(xy.imag).astype(np.intp)
    columns = np.rint(xy.real).astype(np.intp)
    flat_indices = np.ravel_multi_index((rows, columns), image.shape[:2], mode="clip")
    return image.reshape(-1, *image.shape[2:]).take(flat_indices, axis=0)


def sample_bilinear(image: Pixels | Floats, xy: Points) -> Floats:
    """Interpolate `image` at the (n, m) points `xy`, as float32. Points outside the image give 0."""
    values = np.empty(xy.shape + image.shape[2:], np.float32)
    for start in range(0, len(xy), MAX_REMAP_ROW_COUNT):
        block = np.s_[start : start + MAX_REMAP_ROW_COUNT]
        # OpenCV is up to three times as fast on m long rows as on n short ones.
        grid = np.ascontiguousarray(xy[block], np.complex64).view(np.float32).reshape(xy.shape[1], -1, 2)
        values[block] = cv2.remap(image, grid, None, cv2.INTER_LINEAR).reshape(values[block].shape)
    return values


def to_xy_array(xy: Points) -> Floats:
    """Convert complex points to an (n, 2) array of x and y."""
    return np.column_stack([xy.real, xy.imag])


def to_fixed_point(xy: Points) -> Ints:
    """Convert complex points to the (n, 2) integers that OpenCV draws with `shift=SUBPIXEL_BITS`."""
    return np.rint(to_xy_array(xy) * 2**SUBPIXEL_BITS).astype(np.int32)


def fill_polygon(outline: Points, shape: tuple[int, ...]) -> Pixels:
    """Return an image of `shape` that is 1 inside the polygon `outline` and 0 outside."""
    return cv2.fillPoly(np.zeros(shape[:2], np.uint8), [to_fixed_point(outline)], 1, shift=SUBPIXEL_BITS)


def compute_pixel_positions(shape: tuple[int, ...], factor: int = 1) -> Points:
    """Return x + iy of each pixel of an image of `shape`, in the coordinates before downsampling by `factor`."""
    rows, columns = ((np.arange(count, dtype=np.float32) + 0.5) * factor - 0.5 for count in shape[:2])
    return columns + 1j * rows[:, None]


def downsample_image[T: np.generic](image: NDArray[T], factor: int) -> NDArray[T]:
    """Return the mean of each block of `factor` by `factor` pixels."""
    if factor == 4 and image.dtype.kind == "f":  # halving twice is faster, but would round integers twice
        return downsample_image(downsample_image(image, 2), 2)
    return cv2.resize(image, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)


def decimate_image[T: np.generic](image: NDArray[T], step: int) -> NDArray[T]:
    """Return a copy of `image[::step, ::step]`. On multichannel images this is six times as fast as NumPy."""
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, step * np.eye(2, 3), image[::step, ::step].shape[1::-1], flags=flags)


def blur_within_mask(image: Floats, mask: Bools | Pixels, sigma: float) -> Floats:
    """Blur `image` with a Gaussian of `sigma` pixels, using only the pixels in `mask`."""
    weight = mask.astype(np.float32)
    return cv2.GaussianBlur(image * weight, (0, 0), sigma) / (cv2.GaussianBlur(weight, (0, 0), sigma) + 1e-6)
