"""Trees and labels of real photographs, from pixels to measures."""

from dataclasses import replace

import numpy as np
import pytest

import retigraph
from retigraph.analysis.analyse import analyse_graph
from retigraph.core.options import METHODS
from retigraph.evaluation.scoring import GroundTruth, pool_metrics, score_label_maps
from retigraph.graph import ARTERY, VEIN
from retigraph.ingest.build import build_graph
from retigraph.ingest.reading.masks import Masks, read_masks
from retigraph.output.pictures import rasterise_result
from retigraph.store.encoding import decode_graph, encode_graph
from training.datasets import read_image_ids
from training.simulation import degrade


@pytest.fixture(scope="module")
def analysis(graph):
    return analyse_graph(graph)


def test_demo_photograph_is_a_healthy_left_eye(analysis):
    image = analysis.image
    assert (image["gradable"], image["detected_eye"], image["centred_on"]) == (True, "left", "macula")
    assert 0.55 < image["avr"] < 0.85
    assert 10 <= image["trees"] <= 25
    assert abs(complex(image["fovea_x"], image["fovea_y"]) - (710 + 700j)) < 40
    assert 0.5 < image["zone_b_visible"] < 0.9
    assert 90 < image["vein_arcade_angle"] < 160


@pytest.mark.parametrize("method", METHODS)
def test_each_tree_is_connected_with_one_root_and_one_class(graph, method):
    analysis = analyse_graph(graph, method)
    forest = analysis.forest
    assert np.array_equal(forest.tree >= 0, analysis.vasculature.active)
    assert forest.tree[forest.roots].tolist() == list(range(forest.tree.max() + 1))
    visited = set()
    for segment in forest.order:
        if (parent := forest.parent[segment]) >= 0:
            assert parent in visited
            assert (forest.tree[parent], analysis.label[parent]) == (forest.tree[segment], analysis.label[segment])
            assert set(graph.ends[parent]) & set(graph.ends[segment])
        visited.add(segment)


def test_trunk_with_a_hidden_origin_is_rooted_near_the_disc(photograph):
    """With this border, belief propagation infers the inferior temporal artery's direction in reverse."""
    result = retigraph.measure(np.pad(photograph, ((200, 60), (90, 300), (0, 0)), constant_values=255))
    segments = result.table("segments")
    longest_tree = segments[segments["tree"] == 1]
    assert longest_tree["retinal_y_dd"].mean() < 0
    assert longest_tree.loc[longest_tree["parent"].isna(), "distance_dd"].item() < 1.3


def test_results_are_deterministic_and_survive_encoding(photograph, graph, analysis):
    assert build_graph(photograph).points.tobytes() == graph.points.tobytes()
    assert analyse_graph(decode_graph(*encode_graph(graph))).image == analysis.image


def test_mirror_image_is_the_other_eye_with_the_same_measures(photograph, analysis):
    mirrored = analyse_graph(build_graph(photograph[:, ::-1].copy())).image
    assert mirrored["detected_eye"] == "right"
    for name, tolerance in (("avr", 0.015), ("artery_tortuosity", 0.005), ("fractal_dimension", 0.01)):
        assert mirrored[name] == pytest.approx(analysis.image[name], abs=tolerance)


@pytest.mark.parametrize("method", METHODS)
def test_user_av_mask_is_not_overruled(photograph, analysis, method):
    classes = analysis.rasterise_labels().classes
    swapped = np.uint8([0, VEIN, ARTERY, 3, 4])[classes]
    result = analyse_graph(build_graph(photograph, Masks((classes > 0) * np.uint8(255), swapped)), method)
    is_labelled = np.isin(swapped, (ARTERY, VEIN)) & np.isin(
        predicted := result.rasterise_labels().classes, (ARTERY, VEIN)
    )
    assert (predicted == swapped)[is_labelled].mean() > 0.99
    assert result.image["avr"] > 1.2 * analysis.image["avr"]


def test_image_without_disc_has_trees_but_no_avr(graph):
    image = analyse_graph(replace(graph, scene=replace(graph.scene, disc=None))).image
    assert (image["avr"], image["gradable"], image["reason"]) == (None, False, "no disc")
    assert image["artery_tortuosity"] > 1


@pytest.mark.parametrize("method", METHODS)
def test_empty_mask_gives_null_measures(photograph, method):
    analysis = analyse_graph(build_graph(photograph, Masks(np.zeros(photograph.shape[:2], np.uint8))), method)
    assert (analysis.image["gradable"], analysis.image["reason"]) == (False, "too few vessels")
    assert analysis.image["trees"] is analysis.image["vessel_density"] is None
    assert not analysis.rasterise_labels().classes.any()


@pytest.mark.parametrize(
    ("degradation", "reason"), [("blur", "blurred"), ("haze", "blurred"), ("dark", "dark"), ("glare", "glare")]
)
def test_quality_gate_passes_slight_degradation_and_names_severe_degradation(photograph, degradation, reason):
    slight, severe = (
        analyse_graph(
            build_graph(degrade.DEGRADATIONS[degradation](photograph, amount, np.random.default_rng(0)))
        ).image
        for amount in (0.1, 0.7)
    )
    assert (slight["gradable"], severe["gradable"], severe["reason"]) == (True, False, reason)
    assert severe["quality"] < 0.5 < slight["quality"]


def test_black_shadow_is_rejected_as_dark_but_a_crop_is_not(photograph):
    light = np.clip(np.linspace(4.5, -2.5, photograph.shape[1]), 0, 1)[:, None]
    shadowed, cropped = (
        analyse_graph(build_graph(np.uint8(photograph * factor))).image for factor in (light, light > 0)
    )
    assert shadowed["disc_x"] == pytest.approx(cropped["disc_x"], abs=5)
    assert (shadowed["reason"], cropped["reason"]) == ("dark", None)


def test_labels_meet_minimum_accuracy_on_drive(data):
    names = read_image_ids(data / "DRIVE", "test")[:6]
    counts = []
    for name in names:
        path = data / "DRIVE" / "images" / f"{name}.tif"
        true = read_masks({role: data / "DRIVE" / role / f"{name}.png" for role in ("av", "disc")}, (584, 565))
        counts.append(
            score_label_maps(rasterise_result(retigraph.measure(path)), GroundTruth(true.classes, true.disc > 0))
        )
    result = pool_metrics(counts)
    assert result["bacc"] > 0.93
    assert result["coverage"] > 0.88
    assert result["junction"] > 0.88
