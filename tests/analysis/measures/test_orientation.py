"""Laterality, rotation by 180 degrees, and the landmarks."""

from dataclasses import replace

import numpy as np
import pytest

import retigraph
from retigraph.analysis.analyse import analyse_graph
from retigraph.analysis.measures.orientation import (
    Orientation,
    changes_orientation,
    estimate_orientation,
    measure_landmarks,
)
from retigraph.analysis.quality.rules import NEEDS_PHOTOGRAPH
from retigraph.analysis.vasculature import Vasculature
from retigraph.catalogue.measure import Missing
from retigraph.graph import Disc
from retigraph.ingest.build import build_graph
from tests.known_answers import covers_columns

DEMO_FOVEA = 705 + 705j  # the darkest point of the demo photograph's macula


def edit_scene(graph, **changes):
    return replace(graph, scene=replace(graph.scene, **changes))


def get_arcade_rows(analysis):
    """Return the mean image row of the superior temporal vein and of the inferior one."""
    table = analysis.tables["vessels"]
    segments_by_name = dict(zip(table["name"], table["segments"], strict=True))
    graph = analysis.vasculature.graph
    rows = graph.point_groups.mean(graph.xy.imag)
    return [rows[segments_by_name[f"{side} temporal vein"]].mean() for side in ("superior", "inferior")]


@covers_columns("images", "detected_eye", "upside_down", "temporal_side", "fovea_x", "fovea_y")
@pytest.mark.parametrize(
    ("row_step", "column_step", "eye", "side"),
    [(1, 1, "left", "right"), (1, -1, "right", "left"), (-1, -1, "left", "left")],
)
def test_mirroring_changes_eye_and_rotation_does_not(photograph, row_step, column_step, eye, side):
    analysis = analyse_graph(build_graph(photograph[::row_step, ::column_step].copy()))
    image = analysis.image
    assert image["detected_eye"] == eye
    assert image["upside_down"] == (row_step < 0)
    assert image["temporal_side"] == side
    x = image["fovea_x"] if column_step > 0 else len(photograph) - 1 - image["fovea_x"]
    y = image["fovea_y"] if row_step > 0 else len(photograph) - 1 - image["fovea_y"]
    assert abs(complex(x, y) - DEMO_FOVEA) < 0.2 * image["disc_diameter_px"]
    superior_row, inferior_row = get_arcade_rows(analysis)
    assert (superior_row < inferior_row) == (row_step > 0)


def test_contradicting_known_eye_sets_upside_down(graph):
    detected = analyse_graph(graph)
    overridden = analyse_graph(graph, known_eye="right")
    assert overridden.image["upside_down"] is True
    assert overridden.image["detected_eye"] == "left"
    assert get_arcade_rows(overridden) == get_arcade_rows(detected)[::-1]
    assert [changes_orientation(detected.image, eye) for eye in ("left", "right", None)] == [False, True, False]
    assert [changes_orientation(overridden.image, eye) for eye in ("left", "right", None)] == [True, False, True]


def test_uncertain_rotation_nulls_eye_and_quadrants_until_eye_is_known(graph):
    uncertain = edit_scene(graph, upside_down_log_odds=0.3)
    analysis = analyse_graph(uncertain)
    assert analysis.image["detected_eye"] is None
    assert analysis.image["upside_down"] is None
    assert "which way up" in analysis.missing_reasons["upside_down"]
    assert set(analysis.tables["trees"]["quadrant"]) == {None}
    assert analyse_graph(uncertain, known_eye="left").image["upside_down"] is False


@pytest.mark.parametrize(("known_eye", "upside_down"), [(None, Missing(NEEDS_PHOTOGRAPH)), ("right", True)])
def test_release_0_1_graph_keeps_stored_eye(graph, known_eye, upside_down):
    old_graph = edit_scene(graph, good_log_odds=None, upside_down_log_odds=None, temporal_right_log_odds=None)
    vasculature = Vasculature(old_graph, graph.scene.disc, eye=known_eye)
    values = measure_landmarks(vasculature, estimate_orientation(vasculature), "left")
    assert values["detected_eye"] == "left"
    assert values["upside_down"] == upside_down


@pytest.mark.parametrize(
    ("temporal", "upside_down", "expected"),
    [
        (1, False, "superior temporal"),
        (1, True, "inferior temporal"),
        (-1, False, "superior nasal"),
        (-1, True, "inferior nasal"),
    ],
)
def test_quadrant_of_upper_right_offset(temporal, upside_down, expected):
    assert Orientation(temporal, upside_down).name_quadrants(np.array([1 - 1j])).tolist() == [expected]


@covers_columns("images", "centred_on", "disc_x", "disc_y", "disc_diameter_px")
@pytest.mark.parametrize(
    ("disc_offset_dd", "fovea_offset_dd", "expected"), [(-0.5, 2, "disc"), (-1.1, 0.9, "macula"), (-1.8, -3.5, "other")]
)
def test_centred_on_is_nearer_landmark(graph, disc_offset_dd, fovea_offset_dd, expected):
    x, y = graph.scene.width / 2, graph.scene.height / 2
    disc = Disc(x + 180 * disc_offset_dd, y, 180)
    image = analyse_graph(edit_scene(graph, disc=disc, fovea=(x + 180 * fovea_offset_dd, y))).image
    assert image["centred_on"] == expected
    assert Disc(image["disc_x"], image["disc_y"], image["disc_diameter_px"]) == disc


@pytest.mark.parametrize(("has_fovea", "expected"), [(True, True), (False, None)])
def test_weak_evidence_of_rotation_needs_a_fovea(graph, has_fovea, expected):
    edited = edit_scene(graph, upside_down_log_odds=2.5, fovea=graph.scene.fovea if has_fovea else None)
    assert estimate_orientation(Vasculature(edited, graph.scene.disc)).upside_down is expected


@pytest.mark.parametrize(("eye", "expected_degrees"), [("left", 7.8), ("right", -7.8)])
def test_temporal_direction_without_fovea_points_inferiorly(graph, eye, expected_degrees):
    vasculature = Vasculature(edit_scene(graph, fovea=None), graph.scene.disc, eye=eye)
    assert np.angle(estimate_orientation(vasculature).temporal, deg=True) == pytest.approx(expected_degrees)


def test_upright_narrow_field_with_shadow_is_not_given_wrong_eye(data):
    paths = sorted(data.glob("PAPILA/images/RET096OS.*"))
    if not paths:
        pytest.skip("needs PAPILA, of the larger datasets")
    assert retigraph.measure(paths[0]).detected_eye in ("left", None)
