"""Read a DICOM photograph's pixels, laterality and pixel spacing. No patient attribute is read."""

from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.encaps import generate_frames
from pydicom.pixels.processing import apply_color_lut, convert_color_space
from pydicom.pixels.utils import get_expected_length, pixel_array

from retigraph.core.arrays import Pixels
from retigraph.core.errors import InputError
from retigraph.ingest.reading.jpeg import find_declared_colour_space
from retigraph.ingest.reading.pixels import END_OF_IMAGE_MARKER, convert_to_pixels, validate_size

EYE_BY_LATERALITY = {"L": "left", "R": "right"}
SINGLE_SAMPLE_PHOTOMETRICS = ("MONOCHROME1", "MONOCHROME2", "PALETTE COLOR")  # all others have three samples
REQUIRED_ATTRIBUTES = ("Rows", "Columns", "SamplesPerPixel", "PhotometricInterpretation", "BitsAllocated", "BitsStored")
LOSSY_JPEG_SYNTAXES = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)
MAX_PIXEL_ASPECT_RATIO = 1.01


class InconsistentHeaderError(InputError):
    """The DICOM header disagrees with itself or with the pixel data."""


def read_dicom(path: Path) -> tuple[Pixels, str | None, float | None]:
    """Read a single-frame DICOM file.

    Returns
    -------
    pixels : 8-bit grey or RGB image
    eye : "left", "right" or None
    um_per_px : the pixel spacing in microns, or None

    Raises
    ------
    InputError
        If the file is damaged, inconsistent or not one photograph.
    """
    try:
        dataset = pydicom.dcmread(path, defer_size="1 MB")
        validate_header(dataset)
        return decode_pixels(dataset), read_eye(dataset), read_um_per_px(dataset)
    except InconsistentHeaderError as error:
        raise InputError(f"the DICOM header contradicts itself: {error}") from None
    except InputError, MemoryError:
        raise
    except Exception as error:  # pydicom and the decoders raise a dozen exception types on a damaged file
        first_line = str(error).partition("\n")[0]
        raise InputError(f"the DICOM file cannot be decoded: {first_line}") from None


def validate_header(dataset: Dataset) -> None:
    """Raise InputError unless `dataset` consistently describes one image within the size limits."""
    if "PixelData" not in dataset:
        raise InputError("the DICOM file contains no image")
    if missing := [name for name in REQUIRED_ATTRIBUTES if not dataset.get(name)]:
        raise InputError(f"the DICOM header lacks {' and '.join(missing)}")
    if int(dataset.get("NumberOfFrames") or 1) > 1:
        raise InputError("the DICOM file contains several frames, as OCT does; one photograph is required")
    validate_size(dataset.Columns, dataset.Rows)
    photometric = dataset.PhotometricInterpretation
    if dataset.SamplesPerPixel != (1 if photometric in SINGLE_SAMPLE_PHOTOMETRICS else 3):
        raise InconsistentHeaderError(f"SamplesPerPixel is {dataset.SamplesPerPixel} for {photometric}")
    if dataset.BitsStored > dataset.BitsAllocated:
        raise InconsistentHeaderError(
            f"BitsStored is {dataset.BitsStored}, but BitsAllocated is {dataset.BitsAllocated}"
        )


def decode_pixels(dataset: Dataset) -> Pixels:
    """Return the 8-bit grey or RGB image of `dataset`."""
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax == uid.RLELossless:
        values = pixel_array(dataset, decoding_plugin="pydicom")
    else:
        values = decode_encapsulated(dataset) if syntax.is_encapsulated else decode_native(dataset)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        values = apply_color_lut(values, dataset)
    pixels = convert_to_pixels(values)
    return ~pixels if dataset.PhotometricInterpretation == "MONOCHROME1" else pixels


def describe_layout(dataset: Dataset) -> str:
    return f"{dataset.Columns} x {dataset.Rows} pixels of {dataset.SamplesPerPixel} x {dataset.BitsStored} bits"


def decode_native(dataset: Dataset) -> NDArray[Any]:
    """Decode uncompressed pixel data, after checking its length against the header."""
    byte_count = len(dataset.PixelData)
    expected = get_expected_length(dataset)
    if byte_count < expected:
        raise InputError(f"the DICOM file is truncated, or its header is wrong: {byte_count:,} of {expected:,} bytes")
    if byte_count >= expected + dataset.Rows:  # a smaller excess is padding; a wrong Columns would shear the image
        raise InconsistentHeaderError(f"{describe_layout(dataset)} need {expected:,} bytes, but it has {byte_count:,}")
    return pixel_array(dataset)


def decode_encapsulated(dataset: Dataset) -> NDArray[Any]:
    """Decode compressed pixel data to grey or RGB.

    This calls imagecodecs directly: pydicom uses whichever decoder is installed, and GDCM aborts the process on a
    stray byte.
    """
    syntax = dataset.file_meta.TransferSyntaxUID
    stream = next(generate_frames(dataset.PixelData, number_of_frames=1))
    if END_OF_IMAGE_MARKER not in stream[len(stream.rstrip(b"\0")) // 2 :]:
        raise InputError(f"the DICOM file's image is truncated, or its format is not supported ({syntax.name})")
    shape = (dataset.Rows, dataset.Columns) + (3,) * (dataset.SamplesPerPixel == 3)
    size_error = InconsistentHeaderError(f"its image does not have {describe_layout(dataset)}")
    try:
        values = decode_stream(stream, dataset, shape)
    except ValueError:  # raised by imagecodecs if the output buffer does not match the stream
        raise size_error from None
    if values.shape != shape:
        raise size_error
    is_ybr = dataset.PhotometricInterpretation.startswith("YBR_FULL") and syntax not in LOSSY_JPEG_SYNTAXES
    return convert_color_space(convert_to_pixels(values), "YBR_FULL", "RGB") if is_ybr else values


def decode_stream(stream: bytes, dataset: Dataset, shape: tuple[int, ...]) -> NDArray[Any]:
    """Decode a JPEG, JPEG-LS or JPEG 2000 `stream`. Lossy colour JPEG gives RGB; the others give their samples."""
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax in uid.JPEGLSTransferSyntaxes:
        return imagecodecs.jpegls_decode(stream)
    if syntax not in uid.JPEGTransferSyntaxes:
        return imagecodecs.jpeg2k_decode(stream)
    output_space = stored_space = "RGB" if dataset.SamplesPerPixel == 3 else "GRAYSCALE"
    if syntax in LOSSY_JPEG_SYNTAXES and dataset.SamplesPerPixel == 3:
        # The stream takes precedence, since some converters write one PhotometricInterpretation for any JPEG.
        header_space = "RGB" if dataset.PhotometricInterpretation == "RGB" else "YCbCr"
        stored_space = find_declared_colour_space(stream) or header_space
    dtype = f"{'i' if dataset.get('PixelRepresentation') else 'u'}{1 + (dataset.BitsStored > 8)}"
    buffer = np.empty(shape, dtype)
    return imagecodecs.jpeg8_decode(stream, colorspace=stored_space, outcolorspace=output_space, out=buffer)


def read_eye(dataset: Dataset) -> str | None:
    """Return "left" or "right" from ImageLaterality and Laterality, or None if neither is set."""
    eyes = {EYE_BY_LATERALITY.get(str(dataset.get(name))) for name in ("ImageLaterality", "Laterality")} - {None}
    if len(eyes) > 1:
        raise InconsistentHeaderError("Laterality and ImageLaterality name different eyes")
    return next(iter(eyes), None)


def read_um_per_px(dataset: Dataset) -> float | None:
    """Return PixelSpacing in microns, or None if it is not set. Raise InputError if pixels are not square."""
    spacing_mm = np.array(dataset.get("PixelSpacing") or (), float).ravel()
    aspect_ratio = np.array(dataset.get("PixelAspectRatio") or (), float).ravel()
    for sides in (spacing_mm, aspect_ratio):
        if sides.size and sides.max() > MAX_PIXEL_ASPECT_RATIO * sides.min() > 0:
            raise InputError("the DICOM file's pixels are not square, which would distort every width and angle")
    return 1000 * float(spacing_mm[0]) if spacing_mm.size and spacing_mm.min() > 0 else None
