"""Decode the TIFF layouts that Pillow misreads: more than 8 bits, and one page per colour channel (ImageJ, OME)."""

from pathlib import Path

import tifffile

from retigraph.core.arrays import Pixels
from retigraph.core.errors import InputError
from retigraph.ingest.reading.pixels import apply_orientation, convert_to_pixels, validate_size

SUPPORTED_PHOTOMETRICS = (tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.RGB)


def read_scientific_tiff(path: Path) -> Pixels | None:
    """Return the 8-bit grey, RGB or RGBA image as displayed, or None if Pillow reads this layout correctly."""
    try:
        with tifffile.TiffFile(path) as file:
            page = file.pages.first
            series = file.series[0]
            has_channel_pages = page.ndim == 2 and series.shape == (3, *page.shape)
            if page.photometric not in SUPPORTED_PHOTOMETRICS or not (has_channel_pages or page.bitspersample > 8):
                return None
            validate_size(page.imagewidth, page.imagelength)
            values = (series if has_channel_pages else page).asarray(maxworkers=1)
            has_non_alpha_sample = page.extrasamples == (tifffile.EXTRASAMPLE.UNSPECIFIED,)
            orientation = page.tags.valueof("Orientation")
    except InputError, MemoryError:
        raise
    except Exception as error:  # tifffile and its codecs raise a dozen exception types on a damaged file
        raise InputError(f"the image is damaged or truncated: {error}") from None
    pixels = convert_to_pixels(values)
    return apply_orientation(pixels[..., :3] if has_non_alpha_sample else pixels, orientation)
