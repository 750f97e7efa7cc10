"""Convert pixel arrays of any type and layout to 8-bit images."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from retigraph.core.arrays import Pixels
from retigraph.core.errors import InputError

MAX_PIXELS = 80_000_000
MAX_SIDE_PX = 16_000
MIN_SIDE_PX = 200
BIT_DEPTHS = (1, 8, 10, 12, 14, 16)
END_OF_IMAGE_MARKER = b"\xff\xd9"  # ends every complete JPEG, JPEG-LS and JPEG 2000 stream
OVERLAY_EDGE_KERNEL = np.ones((5, 5), np.uint8)  # covers the anti-aliased edge of burnt-in text
# EXIF and TIFF Orientation value: (mirror left to right, then this many quarter turns anticlockwise)
ORIENTATION_TRANSFORMS = {
    2: (True, 0),
    3: (False, 2),
    4: (True, 2),
    5: (True, 1),
    6: (False, 3),
    7: (True, 3),
    8: (False, 1),
}


def validate_size(width: int, height: int) -> None:
    """Raise InputError if an image of `width` by `height` pixels is outside the size limits."""
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE_PX:
        raise InputError(f"{width} x {height} pixels is over the limit of {MAX_PIXELS:,}, or {MAX_SIDE_PX:,} a side")
    if min(width, height) < MIN_SIDE_PX:
        raise InputError(f"{width} x {height} pixels is too small; the minimum is {MIN_SIDE_PX} a side")


def convert_to_pixels(array: NDArray[Any]) -> Pixels:
    """Convert a numeric array to an 8-bit grey, RGB or RGBA image.

    Parameters
    ----------
    array : shape (height, width), (height, width, channels) or (channels, height, width)
        Booleans, integers or floats, with 1, 3 or 4 channels.

    Returns
    -------
    Pixels
        Shape (height, width), (height, width, 3) or (height, width, 4).
    """
    image = np.moveaxis(array, 0, 2) if array.ndim == 3 and len(array) <= 4 else array
    channels = image.shape[2:]
    if image.ndim not in (2, 3) or channels not in ((), (1,), (3,), (4,)) or image.dtype.kind not in "buif":
        raise InputError(f"an array of {array.dtype} with the shape {array.shape} is not a grey, RGB or RGBA image")
    validate_size(image.shape[1], image.shape[0])
    if channels == (4,) and image.dtype != np.uint8:
        return np.dstack([scale_to_uint8(image[..., :3]), scale_to_uint8(image[..., 3])])
    return scale_to_uint8(image[..., 0] if channels == (1,) else image)


def scale_to_uint8(values: NDArray[Any]) -> Pixels:
    """Scale `values` to 0..255 by the bit depth that they occupy, since cameras store 12 bits in 16-bit files."""
    if values.dtype == np.uint8:
        return np.ascontiguousarray(values)
    values = np.ascontiguousarray(values, np.uint16 if values.dtype == np.uint16 else np.float32)
    maximum = find_content_maximum(values)
    if not np.isfinite(maximum):
        raise InputError("the image contains NaN or infinite values")
    if values.min() < -0.1 * maximum:  # resampling undershoots slightly
        raise InputError("the image contains negative values, as after normalisation for a network; use the original")
    full_scale = next((2**bits - 1 for bits in BIT_DEPTHS if maximum < 2**bits - 0.5), maximum)
    return cv2.convertScaleAbs(np.maximum(values, 0), alpha=255 / full_scale)


def find_content_maximum(values: NDArray[Any]) -> float:
    """Return the maximum of `values`, ignoring text or a border burnt in at the file's full scale."""
    maximum = float(values.max())
    if not maximum > 255:
        return maximum
    overlay = cv2.dilate((values == maximum).view(np.uint8), OVERLAY_EDGE_KERNEL)
    content_maximum = float(values.max(where=overlay == 0, initial=0))
    return content_maximum if 16 < content_maximum < maximum / 2 else maximum


def apply_orientation(pixels: Pixels, orientation: int | None) -> Pixels:
    """Return `pixels` as displayed under the EXIF or TIFF tag value `orientation`."""
    mirror, quarter_turns = ORIENTATION_TRANSFORMS.get(orientation or 1, (False, 0))
    return np.ascontiguousarray(np.rot90(pixels[:, ::-1] if mirror else pixels, quarter_turns))


def convert_to_rgb(pixels: Pixels) -> Pixels:
    """Convert a grey, RGB or RGBA image to RGB. Transparent pixels become black."""
    if pixels.shape[2:] == (4,):
        return cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGBA2mRGBA), cv2.COLOR_RGBA2RGB)
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.ndim == 2 else pixels


def compute_brightness(pixels: Pixels) -> Pixels:
    """Return each pixel's maximum over the colour channels, shape (height, width)."""
    if pixels.ndim == 2:
        return pixels
    red, green, blue = cv2.split(convert_to_rgb(pixels))
    return cv2.max(cv2.max(red, green), blue)
