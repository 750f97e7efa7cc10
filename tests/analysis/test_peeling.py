"""The default method's trees: affinities, peeling and roots, on small synthetic graphs."""

from dataclasses import replace

import numpy as np
import pytest

from retigraph.analysis.analyse import analyse_graph
from retigraph.analysis.default import evidence, junction_features, method
from retigraph.analysis.default.affinity import (
    compute_class_affinity,
    compute_parent_probabilities,
    compute_vessel_affinity,
)
from retigraph.analysis.default.belief_propagation import list_configurations
from retigraph.analysis.default.fragments import attach_fragments
from retigraph.analysis.default.junction_potentials import ARM_ROLES, PAIR_ROLES
from retigraph.analysis.default.perceptron import read_named_weights
from retigraph.analysis.topology.forest import assemble_forest
from retigraph.analysis.topology.junction_subgraphs import get_segment
from retigraph.analysis.vasculature import Vasculature
from retigraph.graph import ARTERY, UNKNOWN, VEIN, Kind
from training.graph_examples import remove_classes

VEIN_OUT, VEIN_IN, ARTERY_OUT, ARTERY_IN = range(4)
LIGHT = 110
DARK = 70
THIN_VESSEL = [(45 + 25j, 200, 5, LIGHT), (200, 355 - 25j, 5, LIGHT)]
WIDE_VESSEL = [(5 - 50j, 100 - 100j, 6, DARK), (100 - 100j, 200, 6, DARK), (200, 300 + 100j, 6, DARK)]
CHAIN = [(50, 150, 6, DARK), (150, 250, 6, DARK), (250, 260, 6, DARK)]


def compute_affinities(probabilities, continuing=()):
    """Return pair affinities from configuration `probabilities` and the straight (incoming, outgoing) pairs."""
    degree = len(next(iter(probabilities)))
    joint = np.array([[probabilities.get(tuple(states), 0.0) for states in list_configurations(degree).tolist()]])
    pairs = zip(*junction_features.list_ordered_pairs(degree), strict=True)
    scores = np.array([[[20.0 * (pair in continuing)] * len(PAIR_ROLES) for pair in pairs]])
    return compute_vessel_affinity(joint, scores, degree)[0][np.triu_indices(degree, 1)]


def test_affinity_of_uncertain_branch_is_the_probability_of_the_trunk_class():
    probabilities = {(VEIN_IN, VEIN_OUT, VEIN_OUT): 0.4, (ARTERY_IN, ARTERY_OUT, ARTERY_OUT): 0.3}
    assert compute_affinities(probabilities | {(VEIN_IN, VEIN_OUT, ARTERY_IN): 0.3}) == pytest.approx([1, 0.7, 0.7])


def test_affinity_does_not_need_a_known_class():
    probabilities = {(VEIN_IN, VEIN_OUT, ARTERY_IN, ARTERY_OUT): 0.5, (ARTERY_IN, ARTERY_OUT, VEIN_IN, VEIN_OUT): 0.5}
    assert compute_affinities(probabilities) == pytest.approx([1, 0, 0, 0, 0, 1])


def test_two_incoming_veins_each_pair_with_their_child():
    affinities = compute_affinities({(VEIN_IN, VEIN_IN, VEIN_OUT, VEIN_OUT): 1}, [(0, 3), (1, 2)])
    assert affinities == pytest.approx([0, 0, 1, 1, 0, 0], abs=1e-6)


def test_class_affinity_is_the_probability_of_equal_classes():
    assert compute_class_affinity(np.log([[9, 1 / 4]]))[0, 0, 1] == pytest.approx(0.9 * 0.2 + 0.1 * 0.8)


def test_peeling_separates_two_pairs_with_one_weak_link(make_graph):
    graph = make_graph(*THIN_VESSEL, *WIDE_VESSEL)
    vessels = Vasculature(graph, graph.scene.disc)
    by_segment = np.eye(5)
    by_segment[[0, 2, 3, 1], [1, 3, 4, 3]] = 0.95, 1, 0.9, 0.6
    segments = [get_segment(arms) for arms in vessels.junction_subgraphs]
    tables = [(by_segment + by_segment.T)[batch[:, :, None], batch[:, None]] for batch in segments]
    groups = method.group_arms(vessels, method.Inference(np.ones(5), np.tile([5.0, -5.0], 5), tables))
    assert groups[1] == groups[2] != groups[7] == groups[8]


@pytest.mark.parametrize("given", [(), ("vessels", "av")])
def test_two_crossing_veins_are_two_straight_trees(make_graph, given):
    graph = make_graph(*(segment[:3] + (DARK,) for segment in THIN_VESSEL), *WIDE_VESSEL)
    graph.points["vein"] = 255
    result = analyse_graph(replace(graph, scene=replace(graph.scene, given=given)))
    assert result.forest.parent.tolist() == [-1, 0, -1, 2, 3]
    assert (result.label == VEIN).all()


@pytest.mark.parametrize("kind", [Kind.COLOUR, Kind.LASER])
def test_colour_and_junctions_decide_without_network_classes(make_graph, kind):
    graph = make_graph(*THIN_VESSEL, *WIDE_VESSEL)
    result = analyse_graph(replace(graph, scene=replace(graph.scene, kind=kind)))
    assert result.forest.parent.tolist() == [-1, 0, -1, 2, 3]
    assert result.label.tolist() == [ARTERY] * 2 + [VEIN] * 3


def test_grey_image_has_trees_but_no_labels(make_graph):
    graph = make_graph(*THIN_VESSEL, *WIDE_VESSEL)
    graph.points["red"] = graph.points["green"]
    graph.features[:, 12] = 130
    result = analyse_graph(replace(graph, scene=replace(graph.scene, kind=Kind.GREY)))
    assert result.forest.parent.tolist() == [-1, 0, -1, 2, 3]
    assert (result.label == UNKNOWN).all()


def test_real_photograph_keeps_most_labels_without_network_classes(graph):
    original = analyse_graph(graph)
    without_classes = analyse_graph(remove_classes(graph))
    assert (
        np.average(
            original.label == without_classes.label,
            weights=original.vasculature.length_px * original.vasculature.active,
        )
        > 0.8
    )


@pytest.mark.parametrize(("log_odds", "parents"), [((5, -5, -5), [-1, -1, 1]), ((5, 5, -5), [-1, 0, 1])])
def test_subtree_of_the_other_class_is_split_off_unless_short(make_graph, log_odds, parents):
    graph = make_graph(*CHAIN)
    vessels = Vasculature(graph, graph.scene.disc)
    outflow = np.tile([5.0, -5.0], 3)
    groups = method.group_arms(vessels, method.Inference(np.array(log_odds), outflow, [np.ones((2, 2, 2))]))
    assert assemble_forest(vessels, groups, outflow).parent.tolist() == parents


@pytest.mark.parametrize(("forward", "parents"), [(3, [-1, 0, 1]), (-3, [1, 2, -1])])
def test_root_follows_the_inferred_direction(make_graph, forward, parents):
    vessels = Vasculature(make_graph(*CHAIN), None)
    assert assemble_forest(vessels, vessels.arm_junction, np.tile([forward, -forward], 3)).parent.tolist() == parents


@pytest.mark.parametrize(("branch_is_artery", "parents"), [(False, [-1, 0, 0]), (True, [-1, 0, -1])])
def test_fragment_is_attached_only_to_a_tree_of_its_class(make_graph, branch_is_artery, parents):
    graph = make_graph((50, 200, 6, DARK), (200, 400, 6, DARK), (200, 250 + 150j, 4, DARK))
    vessels = Vasculature(graph, graph.scene.disc)
    outflow = np.tile([5.0, -5.0], 3)
    groups = attach_fragments(
        vessels, np.array([0, 1, 1, 3, 4, 5]), outflow, np.array([False, False, branch_is_artery])
    )
    assert assemble_forest(vessels, groups, outflow).parent.tolist() == parents


def test_two_incoming_veins_do_not_leave_one_without_a_child():
    # Both children continue arm 0 slightly better than arm 1, and arm 2 most clearly.
    scores = {(0, 2): 3.0, (0, 3): 0.3}
    pairs = zip(*junction_features.list_ordered_pairs(4), strict=True)
    pair_scores = np.array([[[scores.get(pair, 0.0)] * len(PAIR_ROLES) for pair in pairs]])
    is_parent = compute_parent_probabilities(pair_scores, np.ones((1, 4, 4)), np.array([[1.0, 1, 0, 0]]))
    assert is_parent[0, :, 2:].argmax(axis=0).tolist() == [0, 1]


def test_weight_rows_are_named_for_the_computed_features(graph):
    vessels = Vasculature(graph, graph.scene.disc)
    rows = {name: list(array) for name, array in read_named_weights().items()}
    arm_features = junction_features.compute_arm_features(vessels, use_classes=True)
    pair_features = junction_features.compute_pair_features(vessels, arm_features, np.arange(2), np.arange(2))
    log_odds = evidence.compute_segment_log_odds(vessels)
    assert rows["arm_in"] == list(arm_features)
    assert rows["pair_in"] == [
        *(f"{side}_{name}" for side in ("first", "second") for name in arm_features),
        *pair_features,
    ]
    assert rows["arm_out"] == list(ARM_ROLES)
    assert rows["pair_out"] == list(PAIR_ROLES)
    assert rows["reliability"] == list(evidence.compute_reliability_features(vessels, log_odds))
    assert rows["colour_in"] == list(evidence.compute_colour_features(vessels))
