"""Functions that save an RGB image in the formats and layouts that cameras and other programs use.

Each `make_*_writer` returns a function of (rgb, path).
"""

import cv2
import imagecodecs
import numpy as np
import pydicom
import tifffile
from PIL import ExifTags, Image
from pydicom import uid
from pydicom.encaps import encapsulate

# The transpose that Pillow's implementation of each Orientation value undoes.
INVERSE_TRANSPOSES = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}
DICOM_ENCODERS = {
    uid.JPEGBaseline8Bit: lambda pixels: imagecodecs.jpeg8_encode(pixels, 98, subsampling="422"),
    uid.JPEGExtended12Bit: lambda pixels: imagecodecs.jpeg8_encode(pixels, 98, bitspersample=12),
    uid.JPEGLosslessSV1: lambda pixels: imagecodecs.jpeg8_encode(
        pixels, lossless=True, colorspace="RGB", outcolorspace="RGB"
    ),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.JPEG2000Lossless: lambda pixels: imagecodecs.jpeg2k_encode(pixels, codecformat="j2k", reversible=True),
}


def scale_to_depth(rgb, bits):
    return rgb if bits == 8 else np.rint(rgb * ((2**bits - 1) / 255)).astype(np.uint16)


def undo_orientation(rgb, orientation):
    """Return the pixels to store so that they display as `rgb` under the tag value `orientation`."""
    return np.asarray(Image.fromarray(rgb).transpose(INVERSE_TRANSPOSES[orientation]))


def make_exif(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif


def make_pillow_writer(mode=None, **options):
    return lambda rgb, path: Image.fromarray(rgb).convert(mode).save(path, **options)


def make_oriented_writer(orientation, mode=None, **options):
    write = make_pillow_writer(mode, exif=make_exif(orientation), **options)
    return lambda rgb, path: write(undo_orientation(rgb, orientation), path)


def make_opencv_writer(bits):
    return lambda rgb, path: cv2.imwrite(str(path), scale_to_depth(rgb[..., ::-1], bits))


def make_oriented_png16_writer(orientation, mode):
    def write(rgb, path):
        pixels = np.asarray(Image.fromarray(undo_orientation(rgb, orientation)[..., ::-1]).convert(mode))
        exif = np.frombuffer(make_exif(orientation).tobytes().removeprefix(b"Exif\0\0"), np.uint8)
        cv2.imwriteWithMetadata(str(path), scale_to_depth(pixels, 16), [cv2.IMAGE_METADATA_EXIF], [exif])

    return write


def make_tiff_writer(bits=8, channels_first=False, **options):
    """With `bits` None, the samples are floats from 0 to 1."""

    def write(rgb, path):
        pixels = scale_to_depth(rgb, bits) if bits else rgb / np.float32(255)
        tifffile.imwrite(path, np.moveaxis(pixels, 2, 0) if channels_first else pixels, **options)

    return write


def make_oriented_tiff16_writer(orientation):
    write = make_tiff_writer(16, photometric="rgb", extratags=[(ExifTags.Base.Orientation.value, "H", 1, orientation)])
    return lambda rgb, path: write(undo_orientation(rgb, orientation), path)


def make_dicom_writer(syntax=uid.ExplicitVRLittleEndian, bits=8, alter_stream=bytes, encode=None, **attributes):
    """`syntax` may also be "ybr", for uncompressed YBR_FULL. `attributes` overwrite the header's."""

    def write(rgb, path):
        pixels = scale_to_depth(rgb, bits)
        dataset = pydicom.Dataset()
        dataset.SOPClassUID = uid.OphthalmicPhotography8BitImageStorage
        dataset.SOPInstanceUID = uid.generate_uid()
        dataset.update({"PatientName": "Private^Name", "PatientID": "SECRET-7731", "PatientBirthDate": "19500102"})
        dataset.set_pixel_data(pixels, "RGB", bits)
        if syntax in DICOM_ENCODERS:
            dataset.PixelData = encapsulate([alter_stream((encode or DICOM_ENCODERS[syntax])(pixels))])
            dataset.file_meta.TransferSyntaxUID = syntax
            dataset.PhotometricInterpretation = "YBR_FULL_422" if syntax == uid.JPEGBaseline8Bit else "RGB"
        elif syntax == uid.RLELossless:
            dataset.compress(syntax, encoding_plugin="pydicom")
        elif syntax == "ybr":
            dataset.set_pixel_data(pydicom.pixels.convert_color_space(rgb, "RGB", "YBR_FULL"), "YBR_FULL", 8)
        dataset.update(attributes)
        dataset.save_as(path, enforce_file_format=True)

    return write
