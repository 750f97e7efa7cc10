"""An altered photograph gives the original's values, or is not gradable with the cause."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

import retigraph
from retigraph.analysis.quality import rules
from retigraph.analysis.quality.gate import find_flaw
from retigraph.analysis.vasculature import Vasculature
from retigraph.core.rasters import compute_pixel_positions
from retigraph.ingest.build import build_graph
from retigraph.ingest.segmentation.flaws import has_second_disc, measure_disc_uncertainty
from tests.ingest.conftest import eye  # noqa: F401
from tests.phantoms import build_phantom_graph, make_star
from training.enhance import apply_clahe, flatten_illumination
from training.simulation.degrade import compress_jpeg
from training.variants import crop_through_disc, draw_annotations, make_stereo_pair, occlude_disc, rescale_axes

# ruff: noqa: F811 - `eye` is a fixture

ALTERATIONS = {
    "none": (lambda eye: eye.rgb, None),
    "cut through the disc": (lambda eye: crop_through_disc(eye.rgb, eye.scene.disc), None),
    "CLAHE": (lambda eye: apply_clahe(eye.rgb), rules.ENHANCED),
    "strong CLAHE of each colour": (lambda eye: apply_clahe(eye.rgb, "each colour", 4, 16), rules.ENHANCED),
    "CLAHE of green, as JPEG": (lambda eye: compress_jpeg(apply_clahe(eye.rgb, "green"), 80), rules.ENHANCED),
    "flattened": (lambda eye: flatten_illumination(eye.rgb), rules.ENHANCED),
    "squashed": (lambda eye: rescale_axes(eye.rgb, 2 / 3), rules.SQUASHED),
    "stereo": (lambda eye: make_stereo_pair(eye.rgb, eye.scene.disc), rules.SEVERAL_PHOTOGRAPHS),
    "both eyes": (lambda eye: np.hstack([eye.rgb, 0 * eye.rgb[:, :50], eye.rgb[:, ::-1]]), rules.SEVERAL_PHOTOGRAPHS),
    "vessels painted in": (lambda eye: np.where(eye.av.any(axis=2, keepdims=True), eye.av, eye.rgb), rules.ANNOTATED),
}


def find_graph_flaw(graph):
    return find_flaw(Vasculature(graph, graph.scene.disc))


@pytest.mark.parametrize("name", ALTERATIONS)
def test_flaw_is_named(eye, name):
    alter, expected = ALTERATIONS[name]
    assert find_graph_flaw(build_graph(np.ascontiguousarray(alter(eye)))) == expected


def test_flaw_makes_image_not_gradable(photograph):
    result = retigraph.measure(apply_clahe(photograph))
    assert not result.gradable
    assert result.quality == 0
    assert result.reason == rules.ENHANCED


def test_occluded_disc_is_not_gradable(eye):
    assert retigraph.measure(occlude_disc(eye.rgb, eye.scene.disc)).reason in ("no disc", rules.PAINTED_DISC)


def test_annotated_jpeg_gives_original_avr(eye):
    result = retigraph.measure(compress_jpeg(draw_annotations(eye.rgb, eye.scene.disc, (0, 0, 0)), 90))
    assert result.avr == pytest.approx(eye.values["avr"], abs=0.04)
    assert result.reason == (rules.ANNOTATED if len(eye.rgb) < 600 else None)  # the strokes are 2 px at any size


@pytest.mark.parametrize("turn", [0, 7, 40])
def test_straight_vessels_are_not_a_stereo_pair(turn):
    assert find_graph_flaw(build_phantom_graph(make_star(turn), 512)) is None


@pytest.mark.parametrize(("vessel_fraction", "expected"), [(0.3, True), (0.1, False)])
def test_second_disc_requires_vessels(vessel_fraction, expected):
    first, second = (cv2.circle(np.zeros((512, 1024), np.float32), (x, 250), 60, 1, cv2.FILLED) for x in (250, 750))
    assert has_second_disc((first + second)[::4, ::4], 0.3 * first + vessel_fraction * second) == expected


@pytest.mark.parametrize(
    ("rim_width_dd", "fovea_distance_dd", "expected"),
    [(0.5, 2.05, rules.UNCERTAIN_DISC), (0.5, 2.6, None), (0.04, 1.5, None), (0.2, 1.5, rules.OVERSIZED_DISC)],
)
def test_implausible_disc_fails_until_corrected(graph, rim_width_dd, fovea_distance_dd, expected):
    disc = graph.scene.disc
    frame = graph.scene.frame
    xy = frame.to_photograph(compute_pixel_positions((frame.height, frame.width)))
    probability = (0.5 + (0.5 - np.abs(xy - disc.centre) / disc.diameter) / rim_width_dd).clip(0, 1)
    appearance = graph.scene.appearance | {"disc_uncertainty": measure_disc_uncertainty(probability, frame, disc)}
    scene = replace(graph.scene, fovea=(disc.x + fovea_distance_dd * disc.diameter, disc.y), appearance=appearance)
    assert find_graph_flaw(replace(graph, scene=scene)) == expected
    corrected_disc = replace(disc, diameter=0.7 * disc.diameter, radii=())
    assert find_flaw(Vasculature(replace(graph, scene=scene), corrected_disc)) is None


def measure_unusual_eye(data, name):
    path = data / "Unusual" / "images" / name
    if not path.exists():
        pytest.skip("needs Unusual, of the larger datasets")
    return retigraph.measure(path)


def test_pigmented_retina_is_gradable(data):
    assert measure_unusual_eye(data, "pigmented.png").reason is None


def test_swollen_disc_has_plausible_size_or_is_rejected(data):
    result = measure_unusual_eye(data, "disc_oedema.jpg")
    assert result.reason == rules.OVERSIZED_DISC or result.disc_diameter_px == pytest.approx(255, rel=0.1)


def test_infant_with_faint_disc_has_no_scale(data):
    result = measure_unusual_eye(data, "retcam_faint.bmp")
    assert result.reason == rules.UNCERTAIN_DISC
    assert result.um_per_px is None
