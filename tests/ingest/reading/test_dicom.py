"""A DICOM file gives the pixels that were stored in it, or an error that names the cause."""

from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import uid

from retigraph import InputError
from retigraph.ingest.reading.photograph import read_photograph
from tests.ingest.reading.writers import DICOM_ENCODERS, make_dicom_writer

LOSSLESS_WRITERS = {
    "native.dcm": make_dicom_writer(),
    "1.2.840.77": make_dicom_writer(),
    "rle.dcm": make_dicom_writer(uid.RLELossless),
    "j2k.dcm": make_dicom_writer(uid.JPEG2000Lossless),
    "j2k-16.dcm": make_dicom_writer(uid.JPEG2000Lossless, 16),
    "jpeg-lossless.dcm": make_dicom_writer(uid.JPEGLosslessSV1),
    "jpeg-lossless-12.dcm": make_dicom_writer(uid.JPEGLosslessSV1, 12),
    "jpeg-ls.dcm": make_dicom_writer(uid.JPEGLSLossless),
}


def make_segment(marker, payload):
    return bytes([0xFF, marker]) + (len(payload) + 2).to_bytes(2) + payload


def make_jpeg_writer(stored_space, photometric, segment):
    """Return a writer of a JPEG without subsampling, in which only `segment` can declare the colour space."""

    def encode(rgb):
        samples = rgb if stored_space == "RGB" else pydicom.pixels.convert_color_space(rgb, "RGB", "YBR_FULL")
        stream = imagecodecs.jpeg8_encode(samples, 98, colorspace="YCbCr", outcolorspace="YCbCr", subsampling="444")
        return stream[:2] + segment + stream[2:].replace(b"JFIF", b"none", 1)

    return make_dicom_writer(uid.JPEGBaseline8Bit, encode=encode, PhotometricInterpretation=photometric)


ADOBE_PREFIX = b"Adobe\0\x64\0\0\0\0"
LOSSY_WRITERS = {
    "native ybr": make_dicom_writer("ybr"),
    "jpeg": make_dicom_writer(uid.JPEGBaseline8Bit),
    "12-bit jpeg": make_dicom_writer(uid.JPEGExtended12Bit, 12),
    "jfif labelled rgb": make_dicom_writer(uid.JPEGBaseline8Bit, PhotometricInterpretation="RGB"),
    "subsampled labelled rgb": make_dicom_writer(
        uid.JPEGBaseline8Bit, alter_stream=lambda jpeg: jpeg.replace(b"JFIF", b"none"), PhotometricInterpretation="RGB"
    ),
    "stray bytes": make_dicom_writer(
        uid.JPEGBaseline8Bit, alter_stream=lambda jpeg: jpeg.replace(b"\xff\xc0", b"\0\0\xff\xc0", 1)
    ),
    "undeclared rgb": make_jpeg_writer("RGB", "RGB", b""),
    "undeclared ybr": make_jpeg_writer("YCbCr", "YBR_FULL", b""),
    "adobe rgb labelled ybr": make_jpeg_writer("RGB", "YBR_FULL_422", make_segment(0xEE, ADOBE_PREFIX + b"\0")),
    "adobe ybr labelled rgb": make_jpeg_writer("YCbCr", "RGB", make_segment(0xEE, ADOBE_PREFIX + b"\1")),
    "adobe segment without flag": make_jpeg_writer("RGB", "RGB", make_segment(0xEE, ADOBE_PREFIX[:-1])),
    "adobe in a comment": make_jpeg_writer("RGB", "RGB", make_segment(0xFE, b"Saved by Adobe Photoshop")),
    "jfif thumbnail": make_jpeg_writer(
        "RGB", "RGB", make_segment(0xE1, b"Exif\0\0" + imagecodecs.jpeg8_encode(np.zeros((8, 8, 3), np.uint8)))
    ),
}


@pytest.mark.parametrize("name", LOSSLESS_WRITERS)
def test_lossless_dicom_decodes_exactly(crops, tmp_path, name):
    for rgb in crops:
        LOSSLESS_WRITERS[name](rgb, tmp_path / name)
        assert np.array_equal(read_photograph(tmp_path / name).rgb, rgb)


@pytest.mark.parametrize("name", LOSSY_WRITERS)
def test_lossy_dicom_decodes_to_same_colours(crops, tmp_path, name):
    for rgb in crops:
        LOSSY_WRITERS[name](rgb, tmp_path / "a.dcm")
        assert cv2.absdiff(read_photograph(tmp_path / "a.dcm").rgb, rgb).mean() < 2


def test_pydicom_rgb_jpeg_matches_its_decompressed_copy():
    directory = Path(pydicom.__file__).parent / "data" / "test_files"
    expected = read_photograph(directory / "SC_rgb_jpeg_dcmd.dcm").rgb
    assert cv2.absdiff(read_photograph(directory / "SC_rgb_jpeg.dcm").rgb, expected).max() <= 1


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (make_dicom_writer(SamplesPerPixel=1), "SamplesPerPixel is 1 for RGB"),
        (make_dicom_writer(PhotometricInterpretation="MONOCHROME2"), "SamplesPerPixel is 3 for MONOCHROME2"),
        (make_dicom_writer(BitsStored=12), "BitsStored is 12, but BitsAllocated is 8"),
        (make_dicom_writer(Columns=200), "contradicts itself: 200 x .* but it has"),
        (make_dicom_writer(Rows=999), "truncated, or its header is wrong"),
        (make_dicom_writer(Rows=None), "lacks Rows"),
        (make_dicom_writer(NumberOfFrames=49), "several frames"),
        (make_dicom_writer(Laterality="L", ImageLaterality="R"), "different eyes"),
        (make_dicom_writer(PixelAspectRatio=[4, 3]), "not square"),
        (make_dicom_writer(PixelSpacing=[0.01, 0.012]), "not square"),
        (make_dicom_writer(uid.JPEGBaseline8Bit, Rows=300, Columns=240), "its image does not have 240 x 300"),
        (make_dicom_writer(uid.JPEGLSLossless, Rows=300, Columns=240), "its image does not have 240 x 300"),
        (make_dicom_writer(uid.JPEGBaseline8Bit, alter_stream=lambda jpeg: jpeg[: len(jpeg) // 2]), "truncated"),
        (make_dicom_writer(uid.JPEG2000Lossless, alter_stream=lambda stream: stream[50:]), "cannot be decoded"),
    ],
)
def test_invalid_dicom_error_names_cause(crops, tmp_path, write, message):
    for rgb in crops:
        write(rgb, tmp_path / "a.dcm")
        with pytest.raises(InputError, match=message):
            read_photograph(tmp_path / "a.dcm")


@pytest.mark.parametrize("syntax", DICOM_ENCODERS, ids=lambda syntax: syntax.keyword)
def test_corrupt_stream_decodes_or_raises_input_error(crop, tmp_path, syntax):
    rng = np.random.default_rng(0)

    def corrupt_stream(stream):
        corrupted = np.frombuffer(stream, np.uint8).copy()
        corrupted[rng.integers(0, 40, 2)] = 0
        return corrupted.tobytes()

    error_count = 0
    for _ in range(8):
        make_dicom_writer(syntax, 12 if syntax == uid.JPEGExtended12Bit else 8, corrupt_stream)(
            crop, tmp_path / "a.dcm"
        )
        try:
            assert read_photograph(tmp_path / "a.dcm").rgb.shape == crop.shape
        except InputError:
            error_count += 1
    assert error_count > 0


def test_run_stores_eye_and_scale_but_no_patient_attribute(photograph, cli, db, store, tmp_path):
    (tmp_path / "in").mkdir()
    make_dicom_writer(ImageLaterality="R", PixelSpacing=[0.009, 0.009])(photograph, tmp_path / "in" / "IM0001")
    outcome = cli("run", tmp_path / "in", "--dataset", "dicom", "--db", db)
    cli("export", tmp_path / "out", "--dataset", "dicom", "--graphml", "--db", db)
    result = store.image("dicom", "IM0001")
    assert result.eye == "right"
    assert result.um_per_px == pytest.approx(9)
    assert result.scale_source == "dicom"
    exported = [path.read_text() for path in (tmp_path / "out").iterdir()]
    text = "".join([outcome.output, repr(dict(result)), repr(result.graph.scene), *exported])
    assert not any(secret in text for secret in ("Private", "SECRET", "19500102"))
