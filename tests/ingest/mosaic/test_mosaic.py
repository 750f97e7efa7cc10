"""Two fields cut from the demo photograph with a known warp are registered and blended back into it."""

import json

import numpy as np
import pytest
from PIL import Image

from retigraph.core.errors import InputError
from retigraph.core.rasters import compute_pixel_positions, sample_bilinear
from retigraph.core.warp import Warp
from retigraph.ingest.build import build_graph
from retigraph.ingest.mosaic.blend import blend_fields
from retigraph.ingest.mosaic.files import is_mosaic, write_mosaic
from retigraph.ingest.mosaic.registration import fit_warp, locate_peak, prepare_field, register_fields
from retigraph.ingest.reading.photograph import read_photograph

GRID = compute_pixel_positions((900, 900))
FIELD_CENTRE = 450 + 450j
FIELD_RADIUS_PX = 430
FIRST_ORIGIN = 20 + 250j  # in the demo photograph
SECOND_ORIGIN = 420 + 260j


def map_second_to_photograph(xy):
    """Rotate, scale, and distort by up to 9 pixels."""
    offset = xy - FIELD_CENTRE
    return SECOND_ORIGIN + FIELD_CENTRE + offset * 0.97 * np.exp(0.08j) + 3e-5 * offset**2 + 2e-5 * np.abs(offset) ** 2


@pytest.fixture(scope="module")
def images(photograph):
    in_field = (np.abs(GRID - FIELD_CENTRE) < FIELD_RADIUS_PX)[..., None]
    shading = (0.7 + 0.2 * GRID.real / 900)[..., None] * (1, 0.9, 1.1)
    first = sample_bilinear(photograph, GRID + FIRST_ORIGIN)
    second = sample_bilinear(photograph, map_second_to_photograph(GRID)) * shading
    return (first * in_field).astype(np.uint8), (second * in_field).astype(np.uint8)


@pytest.fixture(scope="module")
def fields(images):
    return tuple(map(prepare_field, images))


@pytest.fixture(scope="module")
def registration(fields):
    return register_fields(*fields)


@pytest.fixture(scope="module")
def mosaic(fields, registration):
    return blend_fields(*fields, registration)


@pytest.fixture
def paths(images, tmp_path):
    paths = tmp_path / "a.png", tmp_path / "b.png"
    for path, rgb in zip(paths, images, strict=True):
        Image.fromarray(rgb).save(path, compress_level=0)
    return paths


def test_quadratic_warp_is_recovered_despite_outliers():
    rng = np.random.default_rng(0)
    source = rng.uniform(0, 1000, (200, 2)) @ (1, 1j)
    expected = np.array([500 + 480j, 510, 505j, 8, -5j, 3 + 2j])
    initial = Warp.from_similarity(512 + 512j, 512, np.eye(2, 3))
    errors = (np.arange(200) < 40) * (rng.uniform(-16, 16, (200, 2)) @ (1, 1j))
    target = initial.compute_terms(source) @ expected + errors
    assert fit_warp(initial, source, target).coefficients == pytest.approx(expected, abs=0.1)


def test_peak_is_located_to_subpixel_precision():
    scores = -(np.abs(compute_pixel_positions((9, 9)) - (5.25 + 2.6j)) ** 2)
    assert locate_peak(scores) == pytest.approx(1.25 - 1.4j, abs=1e-4)


def test_known_warp_is_recovered_under_different_illumination(registration):
    first_xy = GRID[::10, ::10].ravel()
    second_xy = registration.map_points(first_xy)
    in_overlap = np.maximum(np.abs(first_xy - FIELD_CENTRE), np.abs(second_xy - FIELD_CENTRE)) < FIELD_RADIUS_PX
    errors_px = np.abs(map_second_to_photograph(second_xy) - (first_xy + FIRST_ORIGIN))[in_overlap]
    assert np.median(errors_px) < 0.3
    assert errors_px.max() < 1.5


def test_invert_points_is_inverse_of_map_points(fields, registration):
    outline = fields[1].outline
    assert registration.map_points(registration.invert_points(outline)) == pytest.approx(outline, abs=0.01)


def test_first_field_is_copied_exactly(images, mosaic):
    x, y = int(mosaic.origin.real), int(mosaic.origin.imag)
    assert np.array_equal(mosaic.rgb[y + 300 : y + 600, x + 100 : x + 350], images[0][300:600, 100:350])


def test_mosaic_reproduces_photograph_without_seam(photograph, mosaic):
    xy = compute_pixel_positions(mosaic.rgb.shape) - mosaic.origin + FIRST_ORIGIN
    in_first = np.abs(xy - FIRST_ORIGIN - FIELD_CENTRE) < FIELD_RADIUS_PX - 15
    in_either = in_first | (np.abs(xy - SECOND_ORIGIN - FIELD_CENTRE) < FIELD_RADIUS_PX - 35)
    green_error = np.abs(mosaic.rgb - sample_bilinear(photograph, xy))[..., 1]
    assert green_error[in_either].mean() < 4
    assert np.percentile(green_error[in_first], 99) < 6
    assert mosaic.rgb[in_either].max(axis=1).min() > 0


def test_ingest_finds_same_disc_in_mosaic(graph, mosaic):
    disc = build_graph(mosaic.rgb).scene.disc
    assert disc.diameter == pytest.approx(graph.scene.disc.diameter, rel=0.15)
    assert abs(disc.centre - mosaic.origin + FIRST_ORIGIN - graph.scene.disc.centre) < 0.15 * disc.diameter


def test_different_eye_is_rejected(images, fields):
    with pytest.raises(InputError, match="different eyes"):
        register_fields(fields[0], prepare_field(np.ascontiguousarray(images[0][::-1])))


def test_command_writes_mosaic_and_prints_origin(cli, paths, mosaic, tmp_path):
    output_path = tmp_path / "new" / "both.png"
    summary = json.loads(cli("mosaic", *paths, "--out", output_path).stdout)
    assert np.array_equal(read_photograph(output_path).rgb, mosaic.rgb)
    assert complex(summary["first_x"], summary["first_y"]) == mosaic.origin


@pytest.mark.parametrize("extension", ["png", "tif", "jpg"])
def test_written_mosaic_is_recognised(tmp_path, extension):
    write_mosaic(np.zeros((8, 8, 3), np.uint8), tmp_path / f"a.{extension}")
    assert is_mosaic(tmp_path / f"a.{extension}")


@pytest.mark.parametrize(
    ("output_name", "message"),
    [("b.png", "overwrite"), ("link.png", "overwrite"), ("other.png", "overwrite"), ("c.gif", "must end")],
)
def test_invalid_output_path_is_rejected(cli, paths, tmp_path, output_name, message):
    (tmp_path / "link.png").hardlink_to(paths[0])
    Image.new("RGB", (8, 8)).save(tmp_path / "other.png")
    contents = [path.read_bytes() for path in paths]
    outcome = cli("mosaic", *paths, "--out", tmp_path / output_name)
    assert outcome.exit_code == 1
    assert message in outcome.stderr
    assert [path.read_bytes() for path in paths] == contents


@pytest.mark.parametrize(("colour", "message"), [("black", "b.png: it has no lit field"), ("orange", "do not match")])
def test_blank_image_is_rejected_and_nothing_is_written(cli, paths, tmp_path, colour, message):
    Image.new("RGB", (400, 400), colour).save(paths[1])
    outcome = cli("mosaic", *paths, "--out", tmp_path / "c.png")
    assert outcome.exit_code == 1
    assert message in outcome.stderr
    assert not (tmp_path / "c.png").exists()


def test_repeat_photographs_register_and_different_eyes_do_not(data):
    first, repeat, other_eye = (
        prepare_field(read_photograph(data / "RIDB" / "images" / f"{name}.jpg").rgb)
        for name in ("eye01_shot1", "eye01_shot2", "eye02_shot1")
    )
    assert register_fields(first, repeat).error_px < 1.5
    with pytest.raises(InputError, match="different eyes"):
        register_fields(first, other_eye)
