"""A photograph gives the same measures however it was saved or framed, or an error that names the cause."""

import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from pydicom import uid

import retigraph
from retigraph import InputError
from retigraph.analysis.analyse import analyse_graph
from retigraph.ingest.reading.photograph import read_photograph
from tests.ingest.reading.writers import (
    INVERSE_TRANSPOSES,
    make_dicom_writer,
    make_opencv_writer,
    make_oriented_png16_writer,
    make_oriented_tiff16_writer,
    make_oriented_writer,
    make_pillow_writer,
    make_tiff_writer,
    scale_to_depth,
)


@pytest.fixture(scope="module")
def expected(graph):
    """The demo photograph's values."""
    return analyse_graph(graph).image


def write_transparent_background(rgb, path):
    is_lit = rgb.max(axis=2, keepdims=True) > 4
    Image.fromarray(np.dstack([np.where(is_lit, rgb, np.uint8([0, 200, 90])), is_lit * np.uint8(255)])).save(path)


def write_non_alpha_sample(rgb, path):
    make_tiff_writer(16, photometric="rgb", extrasamples=[0])(np.dstack([rgb, 0 * rgb[..., 0]]), path)


PLANAR = {"channels_first": True, "photometric": "rgb", "planarconfig": "separate"}
LOSSLESS_WRITERS = {
    "a.png": make_pillow_writer(),
    "a.bmp": make_pillow_writer(),
    "a.ppm": make_pillow_writer(),
    "lzw.TIF": make_pillow_writer(compression="tiff_lzw"),
    "a.jp2": make_pillow_writer(),
    "alpha.jp2": make_pillow_writer("RGBA"),
    "lossless.webp": make_pillow_writer(lossless=True, method=0),
    "alpha.png": make_pillow_writer("RGBA"),
    "cmyk.tif": make_pillow_writer("CMYK"),
    "png named.jpg": make_pillow_writer(format="PNG"),
    "16.png": make_opencv_writer(16),
    "16.tif": make_opencv_writer(16),
    "12.png": make_opencv_writer(12),
    "12.tif": make_opencv_writer(12),
    "12.ppm": make_opencv_writer(12),
    "planar.tif": make_tiff_writer(**PLANAR),
    "planar-16.tif": make_tiff_writer(16, **PLANAR),
    "planar-12-lzw-tiles.tif": make_tiff_writer(12, compression="lzw", tile=(64, 64), **PLANAR),
    "big-endian-bigtiff.tif": make_tiff_writer(16, photometric="rgb", byteorder=">", bigtiff=True),
    "non-alpha-sample.tif": write_non_alpha_sample,
    "float.tif": make_tiff_writer(None, photometric="rgb"),
    "imagej.tif": make_tiff_writer(channels_first=True, imagej=True, metadata={"axes": "CYX", "mode": "composite"}),
    "imagej-16.tif": make_tiff_writer(16, channels_first=True, imagej=True, metadata={"axes": "CYX"}),
    "channels.ome.tif": make_tiff_writer(channels_first=True, photometric="minisblack", metadata={"axes": "CYX"}),
}
LOSSY_WRITERS = {
    "a.jpg": make_pillow_writer(quality=85),
    "a.webp": make_pillow_writer(quality=95),
    "cmyk.jpg": make_pillow_writer("CMYK", quality=95),
    "palette.png": lambda rgb, path: Image.fromarray(rgb).quantize(256, kmeans=1).save(path),
    "transparent.png": write_transparent_background,
}
# Each takes the value of the Orientation tag.
ORIENTED_WRITER_FACTORIES = {
    "a.jpg": lambda orientation: make_oriented_writer(orientation, quality=100, subsampling=0),
    "a.png": make_oriented_writer,
    "alpha.png": lambda orientation: make_oriented_writer(orientation, "RGBA"),
    "a.tif": make_oriented_writer,
    "a.webp": lambda orientation: make_oriented_writer(orientation, lossless=True, method=0),
    "16.png": lambda orientation: make_oriented_png16_writer(orientation, "RGB"),
    "alpha-16.png": lambda orientation: make_oriented_png16_writer(orientation, "RGBA"),
    "16.tif": make_oriented_tiff16_writer,
}


@pytest.mark.parametrize("name", LOSSLESS_WRITERS)
def test_lossless_file_decodes_exactly(crops, tmp_path, name):
    for rgb in crops:
        LOSSLESS_WRITERS[name](rgb, tmp_path / name)
        assert np.array_equal(read_photograph(tmp_path / name).rgb, rgb)


@pytest.mark.parametrize("name", ORIENTED_WRITER_FACTORIES)
def test_every_orientation_is_applied(crop, tmp_path, name):
    for orientation in INVERSE_TRANSPOSES:
        ORIENTED_WRITER_FACTORIES[name](orientation)(crop, tmp_path / name)
        assert cv2.absdiff(read_photograph(tmp_path / name).rgb, crop).max() <= (4 if name == "a.jpg" else 0)


@pytest.mark.parametrize("convert", [np.copy, lambda rgb: rgb / 255, np.int64, lambda rgb: np.moveaxis(rgb, 2, 0)])
def test_array_converts_exactly(crop, convert):
    assert np.array_equal(read_photograph(convert(crop)).rgb, crop)


@pytest.mark.parametrize(
    ("convert", "message"),
    [
        (lambda rgb: rgb[..., :2], "not a grey, RGB or RGBA"),
        (lambda rgb: rgb[None], "not a grey, RGB or RGBA"),
        (lambda rgb: rgb / 127.5 - 1, "negative values"),
        (lambda rgb: np.where(rgb > 99, np.nan, rgb), "NaN"),
    ],
)
def test_invalid_array_is_rejected(crop, convert, message):
    with pytest.raises(InputError, match=message):
        read_photograph(convert(crop))


@pytest.mark.parametrize(("bits", "text_level"), [(12, 65535), (10, 65535), (12, 40000)])
def test_burnt_in_text_does_not_set_bit_depth(crops, bits, text_level):
    for rgb in crops:
        values = scale_to_depth(rgb, bits)
        values[5:15, 10:120] = text_level
        assert np.array_equal(read_photograph(values).rgb[15:], rgb[15:])


def assert_same_avr_and_eye(result, expected):
    assert result.avr == pytest.approx(expected["avr"], abs=0.02)
    assert result.eye == "left"
    assert result.gradable


@pytest.mark.parametrize("name", LOSSY_WRITERS)
def test_lossy_file_gives_same_avr(photograph, expected, tmp_path, name):
    LOSSY_WRITERS[name](photograph, tmp_path / name)
    assert_same_avr_and_eye(retigraph.measure(tmp_path / name), expected)


def fill_background(rgb, level):
    return np.where(cv2.blur(rgb.max(axis=2), (3, 3))[..., None] > 30, rgb, np.uint8(level))


def add_caption(rgb):
    image = Image.fromarray(rgb)
    ImageDraw.Draw(image).text((10, 10), "ID 0042  OS\n2021-03-04 10:15", font=ImageFont.load_default(44))
    return np.asarray(image)


FRAMINGS = {
    "uneven border": lambda rgb: np.pad(rgb, ((30, 400), (900, 120), (0, 0))),
    "white border": lambda rgb: np.pad(rgb, ((200, 60), (90, 300), (0, 0)), constant_values=255),
    "white background": lambda rgb: fill_background(rgb, 255),
    "grey background": lambda rgb: fill_background(rgb, 128),
    "cut at top and bottom": lambda rgb: rgb[170:-170],
    "text in a corner": add_caption,
    "500 px": lambda rgb: cv2.resize(rgb, (500, 500), interpolation=cv2.INTER_AREA),
    "800 px": lambda rgb: cv2.resize(rgb, (800, 800), interpolation=cv2.INTER_AREA),
    "6000 px": lambda rgb: cv2.resize(rgb, (6000, 6000), interpolation=cv2.INTER_CUBIC),
}


@pytest.mark.parametrize("name", FRAMINGS)
def test_framing_and_size_do_not_change_calibre(photograph, expected, name):
    result = retigraph.measure(FRAMINGS[name](photograph))
    assert_same_avr_and_eye(result, expected)
    assert result.crve_um == pytest.approx(1800 * expected["crve_px"] / expected["disc_diameter_px"], rel=0.06)


def test_30_degree_field_gives_same_avr(photograph, expected):
    in_field = np.abs(np.arange(1411) + 1j * np.arange(1411)[:, None] - (480 + 680j)) < 470
    assert retigraph.measure(photograph * in_field[..., None]).avr == pytest.approx(expected["avr"], abs=0.04)


DICOM_WRITERS = {"native.dcm": make_dicom_writer(), "jpeg.dcm": make_dicom_writer(uid.JPEGBaseline8Bit)}


@pytest.mark.parametrize(
    "name", ["a.jpg", "a.png", "16.png", "lzw.TIF", "a.bmp", "a.webp", "a.jp2", "planar-16.tif", *DICOM_WRITERS]
)
def test_truncated_file_is_rejected(crop, tmp_path, name):
    path = tmp_path / name
    (LOSSLESS_WRITERS | LOSSY_WRITERS | DICOM_WRITERS)[name](crop, path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match="truncated|not a readable|cannot be decoded|contains no image"):
        read_photograph(path)


@pytest.mark.parametrize("side_px", [9_500, 60_000])
def test_pixel_limit_is_checked_from_header(tmp_path, side_px):
    def make_chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = make_chunk(b"IHDR" + struct.pack(">IIBBBBB", side_px, side_px, 8, 2, 0, 0, 0))
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + make_chunk(b"IDAT"))
    with pytest.raises(InputError, match="over the limit"):
        read_photograph(tmp_path / "a.png")


@pytest.mark.parametrize(("byte_count", "message"), [(700_000_000, "limit is 600 MB"), (0, "empty")])
def test_file_size_outside_limits_is_rejected(tmp_path, byte_count, message):
    with (tmp_path / "a.tif").open("wb") as file:
        file.truncate(byte_count)
    with pytest.raises(InputError, match=message):
        retigraph.measure(tmp_path / "a.tif")


def test_image_below_minimum_side_is_rejected(photograph, tmp_path):
    Image.fromarray(photograph[::16, ::16]).save(tmp_path / "a.png")
    with pytest.raises(InputError, match="too small"):
        retigraph.measure(tmp_path / "a.png")
