"""Belief propagation, on phantoms whose class probabilities are set directly rather than by the network."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.special import expit

from retigraph.analysis.analyse import analyse_graph
from retigraph.analysis.default import belief_propagation
from retigraph.analysis.default.evidence import compute_evidence
from retigraph.analysis.default.method import run_inference
from retigraph.analysis.vasculature import Vasculature
from retigraph.graph import ARTERY, VEIN
from retigraph.ingest.build import build_graph
from retigraph.ingest.reading.masks import UNCLASSIFIED
from tests.phantoms import CENTRE, Vessel, draw_phantom, make_ray, make_star

SIDE_PX = 1024


@pytest.mark.parametrize("seed", range(5))
def test_propagation_matches_enumeration_on_a_tree(seed):
    random = np.random.default_rng(seed)
    log_odds = random.normal(size=5)
    factors = [
        belief_propagation.Factor(np.array([arms]), random.normal(size=(1, 4 ** len(arms))))
        for arms in ([1, 2, 4], [5, 6, 8], [9])
    ]
    weights = np.zeros((5, 4))
    joint = np.zeros(4**3)
    for first in map(np.array, product(range(4), repeat=5)):
        state = np.column_stack([first, first ^ 1]).ravel()  # outgoing at one end is incoming at the other
        score = log_odds @ (first // 2) + sum(
            s[0, state[arms[0]] @ 4 ** np.arange(arms.size)[::-1]] for arms, s in factors
        )
        weights[np.arange(5), first] += np.exp(score)
        joint[state[[1, 2, 4]] @ [16, 4, 1]] += np.exp(score)
    result = belief_propagation.propagate_beliefs(log_odds, factors)
    beliefs = weights / weights.sum(axis=1, keepdims=True)
    assert expit(result.artery_log_odds) == pytest.approx(beliefs @ belief_propagation.IS_ARTERY, abs=1e-3)
    assert expit(result.forward_log_odds) == pytest.approx(1 - beliefs @ belief_propagation.IS_INCOMING, abs=1e-3)
    assert result.joint_probabilities[0][0] == pytest.approx(joint / joint.sum(), abs=1e-3)


def build_graph_with_probability(vessels, modified, probability):
    """Return a graph in which `modified` vessels have `probability` of their class, and a mask of their segments."""
    graph = build_graph(*draw_phantom([*vessels, *modified]))
    path_xy = np.concatenate([vessel.path for vessel in modified]) * SIDE_PX
    is_modified = graph.point_groups.mean(np.abs(graph.xy[:, None] - path_xy).min(axis=1) < 4) > 0.8
    points = graph.points.copy()
    is_modified_point = is_modified[graph.point_groups.group_ids]
    own, other = ("artery", "vein") if modified[0].label == ARTERY else ("vein", "artery")
    points[own][is_modified_point] = 255 * probability
    points[other][is_modified_point] = 255 * (1 - probability)
    assert is_modified.any()
    return replace(graph, points=points, scene=replace(graph.scene, given=("vessels", "disc"))), is_modified


@pytest.mark.parametrize("degrees", [0, 100, 215])
@pytest.mark.parametrize("label", [ARTERY, VEIN])
def test_misclassified_branch_takes_the_class_of_its_only_parent(label, degrees):
    trunk = Vessel(make_ray(degrees), 0.008, label)
    graph, branch = build_graph_with_probability(
        [trunk], [Vessel(make_ray(degrees + 55, 0, 0.13, trunk.path[100]), 0.005, label)], 0.15
    )
    analysis = analyse_graph(graph)
    assert (analysis.label[branch] == label).all()
    assert analysis.image["trees"] == 1


@pytest.mark.parametrize("degrees", [0, 100, 215])
def test_misclassified_vessel_continues_through_a_crossing(degrees):
    crossing = CENTRE + 0.27 * np.exp(1j * np.radians(degrees))
    start = CENTRE + 0.06 * np.exp(1j * np.radians(degrees - 80))
    proximal = np.linspace(start, start + (crossing - start) * 0.6 - 0.09j * np.exp(1j * np.radians(degrees)), 100)
    proximal = np.append(proximal, np.linspace(proximal[-1], crossing, 100)[1:])
    distal = Vessel(make_ray(np.angle(proximal[-1] - proximal[-2], True), 0, 0.15, crossing), 0.006, VEIN)
    graph, is_modified = build_graph_with_probability(
        [Vessel(make_ray(degrees), 0.008, ARTERY), Vessel(proximal, 0.006, VEIN)], [distal], 0.3
    )
    analysis = analyse_graph(graph)
    assert (analysis.label[is_modified] == VEIN).all()
    assert analysis.image["crossings"] == 1


def test_vessel_unknown_in_av_mask_takes_no_class_from_a_crossing():
    crossing_vessel = Vessel(make_ray(90, -0.15, 0.15, CENTRE + 0.27), 0.006, VEIN)
    photograph, masks = draw_phantom([Vessel(make_ray(0), 0.008, ARTERY), crossing_vessel])
    classes = np.where(masks.classes == VEIN, UNCLASSIFIED, masks.classes)
    analysis = analyse_graph(build_graph(photograph, replace(masks, classes=classes)))
    assert analysis.tables["trees"]["label"].tolist() == ["artery", "unknown"]


def test_junction_potentials_are_symmetric_between_classes(graph):
    points = graph.points.copy()
    points["artery"] = graph.points["vein"]
    points["vein"] = graph.points["artery"]
    original, swapped = (
        run_inference(Vasculature(variant, graph.scene.disc)).artery_log_odds
        for variant in (graph, replace(graph, points=points))
    )
    assert swapped == pytest.approx(-original, abs=1e-6)


def test_evidence_is_weaker_when_other_vessels_are_uncertain():
    certain, uncertain = (
        build_graph_with_probability(make_star()[6:], make_star()[:6], probability) for probability in (1, 0.8)
    )
    weights = [
        np.abs(compute_evidence(Vasculature(graph, graph.scene.disc), True))[~is_modified].mean()
        for graph, is_modified in (certain, uncertain)
    ]
    assert weights[1] < weights[0] / 2
