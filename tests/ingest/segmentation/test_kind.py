"""The kind of an image is recognised, and an image that is not a fundus photograph is rejected."""

import cv2
import numpy as np
import pytest
import skimage.data

import retigraph
from retigraph import InputError
from retigraph.analysis.analyse import analyse_graph
from retigraph.graph import ARTERY, VEIN, Kind
from retigraph.ingest.build import segment_photograph
from retigraph.ingest.reading.masks import Masks
from tests.phantoms import draw_phantom, make_star
from training.simulation.degrade import compress_jpeg
from training.variants import crop_through_disc, draw_annotations, occlude_disc


def classify_image(rgb):
    return segment_photograph(np.ascontiguousarray(rgb), Masks())[0].kind


def test_grey_image_with_coloured_box_is_grey(eye):
    annotated = draw_annotations(np.dstack([eye.rgb[..., 1]] * 3), eye.scene.disc, (0, 200, 0))
    assert classify_image(compress_jpeg(annotated, 85)) == Kind.GREY


@pytest.mark.parametrize("alter", [occlude_disc, crop_through_disc])
def test_photograph_without_whole_disc_is_colour(eye, alter):
    assert classify_image(alter(eye.rgb, eye.scene.disc)) == Kind.COLOUR


def test_faint_phantom_is_colour():
    tints = {ARTERY: (0.93, 0.8, 0.9), VEIN: (0.82, 0.65, 0.85)}
    assert classify_image(draw_phantom(make_star(40), tints=tints, grain=3)[0]) == Kind.COLOUR


def test_photograph_with_nearly_empty_green_is_colour(eye):
    green_level = cv2.mean(eye.rgb, (eye.rgb[..., 0] > 30).view(np.uint8))[1]
    assert classify_image(cv2.subtract(eye.rgb, (0, 0.9 * green_level, 255, 0))) == Kind.COLOUR


def test_two_laser_colours_are_false_colour(eye):
    red, green, _ = cv2.mean(eye.rgb)[:3]
    assert classify_image(cv2.multiply(eye.rgb, (0.6, 0.5 * red / green, 0, 0))) == Kind.FALSE_COLOUR


@pytest.mark.parametrize(("kind", "channels"), [("grey", 1), ("false colour", [2, 1, 0])])
def test_other_kinds_have_no_labels_or_avr(photograph, graph, kind, channels):
    expected = analyse_graph(graph).image
    result = retigraph.measure(photograph[..., channels])
    assert result.kind == kind
    assert result.avr is None
    assert result.artery_tortuosity is None
    assert f"cannot be told apart: {kind}" in result.missing
    assert set(result.table("trees")["label"]) == {"unknown"}
    assert result.disc_diameter_px == pytest.approx(expected["disc_diameter_px"], rel=0.1)


def simulate_oct_scan(_):
    depth = np.arange(500)[:, None] - 40 * np.cos(np.arange(900) / 200)
    layers = (np.abs(depth - 250) < 70) * (1.5 + np.sin(depth / 6))
    return (layers * np.random.default_rng(0).gamma(4, 15, (500, 900))).clip(0, 255).astype(np.uint8)


NON_FUNDUS_IMAGES = {
    "black": np.zeros_like,
    "white": lambda rgb: np.full_like(rgb, 255),
    "noise": lambda _: np.random.default_rng(0).integers(0, 256, (600, 600, 3), np.uint8),
    "angiogram": lambda rgb: (255 - rgb[..., 1]) * (rgb[..., 0] > 20),
    "oct": simulate_oct_scan,
    **{
        name: lambda _, name=name: getattr(skimage.data, name)()
        for name in ("astronaut", "coffee", "chelsea", "moon", "immunohistochemistry")
    },
}


@pytest.mark.parametrize("name", NON_FUNDUS_IMAGES)
def test_non_fundus_image_is_rejected(photograph, name):
    with pytest.raises(InputError, match="not a fundus photograph"):
        retigraph.measure(NON_FUNDUS_IMAGES[name](photograph))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Unusual/images/retcam_1.jpg", Kind.WIDE),
        ("Unusual/images/retcam_2.jpg", Kind.WIDE),
        ("Unusual/images/optos_crop.tif", Kind.FALSE_COLOUR),
        ("Unusual/images/infrared_011.png", Kind.GREY),
        ("Unusual/images/deep_red.tif", Kind.COLOUR),
        ("IOSTAR-AV/images/02.jpg", Kind.LASER),
        ("Mexico/images/0003_OI_f_1.jpg", Kind.COLOUR),  # dark and greenish
    ],
)
def test_kind_of_real_image(data, name, expected):
    if not (data / name).exists():
        pytest.skip(f"needs {name}, of the larger datasets")
    assert retigraph.measure(data / name).kind == expected
