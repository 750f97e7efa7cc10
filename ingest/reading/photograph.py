"""Decode a photograph in any supported format to 8-bit pixels, oriented as it is displayed."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from retigraph.core.arrays import Pixels
from retigraph.core.errors import InputError
from retigraph.ingest.reading.inputs import is_dicom, validate_file_size
from retigraph.ingest.reading.pixels import (
    END_OF_IMAGE_MARKER,
    MAX_PIXELS,
    apply_orientation,
    convert_to_pixels,
    convert_to_rgb,
    validate_size,
)

PILLOW_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "PPM", "WEBP", "JPEG2000", "GIF")
DEEP_COLOUR_FORMATS = ("PNG", "PPM", "JPEG2000")  # may contain 16-bit colour, of which Pillow keeps only the high byte
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

type Source = Path | NDArray[Any]  # an image file, or its pixels


@dataclass(frozen=True)
class Photograph:
    """A decoded photograph. `eye` and `um_per_px` are set only by a DICOM header."""

    rgb: Pixels  # shape (height, width, 3)
    eye: str | None = None
    um_per_px: float | None = None


def read_photograph(source: Source) -> Photograph:
    """Decode the file or array `source`. Raise InputError, naming the cause, if it cannot be read."""
    if not (isinstance(source, Path) and is_dicom(source)):
        return Photograph(convert_to_rgb(read_pixels(source)))
    from retigraph.ingest.reading.dicom import read_dicom  # slow to import

    validate_file_size(source)
    with warnings.catch_warnings(action="ignore"):
        pixels, eye, um_per_px = read_dicom(source)
    return Photograph(convert_to_rgb(pixels), eye, um_per_px)


def read_pixels(source: Source) -> Pixels:
    """Return the 8-bit grey, RGB or RGBA image of an array, or of a file in any supported format but DICOM."""
    if not isinstance(source, Path):
        return convert_to_pixels(source)
    validate_file_size(source)
    with warnings.catch_warnings(action="ignore"):
        if is_tiff(source):
            from retigraph.ingest.reading.tiff import read_scientific_tiff  # slow to import

            if (pixels := read_scientific_tiff(source)) is not None:
                return pixels
        return read_with_pillow(source)


def is_tiff(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in TIFF_SIGNATURES


def read_with_pillow(path: Path) -> Pixels:
    """Open `path` with Pillow and decode it, converting the decoders' exceptions to InputError."""
    try:
        with Image.open(path, formats=PILLOW_FORMATS) as image:
            validate_size(*image.size)
            return decode_image(image, path)
    except InputError:
        raise
    except UnidentifiedImageError:
        raise InputError(f"not a readable image; the formats are {', '.join(PILLOW_FORMATS)} and DICOM") from None
    except Image.DecompressionBombError:
        raise InputError(f"the image is over the limit of {MAX_PIXELS:,} pixels") from None
    except (OSError, SyntaxError, ValueError, imagecodecs.Jpeg8Error) as error:
        raise InputError(f"the image is damaged or truncated: {error}") from None


def decode_image(image: ImageFile.ImageFile, path: Path) -> Pixels:
    """Decode the opened `image` of the file `path`, and apply its EXIF orientation."""
    if has_deep_colour(image):
        return apply_orientation(decode_deep_colour(path), get_orientation(image))
    if image.format == "JPEG" and image.mode == "RGB" and (stream := path.read_bytes()).endswith(END_OF_IMAGE_MARKER):
        # The same pixels as Pillow's, without its two copies.
        return apply_orientation(imagecodecs.jpeg8_decode(stream), get_orientation(image))
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode in ("I", "I;16", "I;16B", "F", "L", "RGB"):
        return convert_to_pixels(np.asarray(image))
    if image.mode == "1" and not image.has_transparency_data:
        return np.asarray(image) * np.uint8(255)
    return np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))


def get_orientation(image: Image.Image) -> int | None:
    return image.getexif().get(ExifTags.Base.Orientation)


def has_deep_colour(image: ImageFile.ImageFile) -> bool:
    """Return whether `image` may have more than 8 bits per colour channel.

    Pillow exposes the bit depth only in its decoder's arguments, and not at all for JPEG 2000.
    """
    if image.format not in DEEP_COLOUR_FORMATS or image.mode not in ("RGB", "RGBA"):
        return False
    decoder = image.tile[0]
    return image.format == "JPEG2000" or decoder.codec_name == "ppm" or ";16" in str(decoder.args)


def decode_deep_colour(path: Path) -> Pixels:
    """Decode a colour image at its full bit depth, ignoring its orientation tag, and scale it to 8 bits."""
    values = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None:
        raise InputError("the image is damaged or truncated")
    has_alpha = values.shape[2:] == (4,)
    return convert_to_pixels(cv2.cvtColor(values, cv2.COLOR_BGRA2RGBA if has_alpha else cv2.COLOR_BGR2RGB))
