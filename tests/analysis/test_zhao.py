"""zhao2019, and what it shares with joshi2014."""

from dataclasses import replace

import numpy as np
import pytest

from retigraph.analysis import joshi, zhao
from retigraph.analysis.analyse import analyse_graph
from retigraph.analysis.labelling import run_method
from retigraph.analysis.lightness import compute_lightness
from retigraph.analysis.topology.constrained_linking import compute_turn_angles
from retigraph.analysis.topology.forest import assemble_forest
from retigraph.analysis.vasculature import Vasculature
from retigraph.analysis.zhao_labels import by_clusters, by_ratio, find_dominant_rows
from retigraph.graph import ARTERY, VEIN

both_methods = pytest.mark.parametrize("method", ["zhao2019", "joshi2014"])
LIGHT = 110
DARK = 70


ARTERY_ROOT = 45 + 25j
VEIN_ROOT = 45 - 25j
CROSSING_POINT = 150
CROSSING = [
    (ARTERY_ROOT, CROSSING_POINT, 5, LIGHT),
    (CROSSING_POINT, 300 - 36j, 5, LIGHT),
    (VEIN_ROOT, CROSSING_POINT, 7, DARK),
    (CROSSING_POINT, 300 + 36j, 7, DARK),
]


@both_methods
def test_vessels_continue_straight_through_a_crossing_and_the_lighter_is_the_artery(make_graph, method):
    result = analyse_graph(make_graph(*CROSSING), method)
    assert result.label.tolist() == [ARTERY, ARTERY, VEIN, VEIN]
    assert result.forest.parent.tolist() == [-1, 0, -1, 2]


@both_methods
def test_thin_side_branch_stays_with_its_trunk(make_graph, method):
    result = analyse_graph(make_graph((50, 150, 8, DARK), (150, 300, 8, DARK), (150, 170 + 100j, 3, DARK)), method)
    assert result.forest.parent.tolist() == [-1, 0, 0]


@both_methods
def test_touching_vessels_are_not_joined(make_graph, method):
    vein = [(VEIN_ROOT, 200 - 25j, 7, DARK), (200 - 25j, 400 - 25j, 7, DARK)]
    result = analyse_graph(make_graph(*vein, (ARTERY_ROOT, 200 - 25j, 5, LIGHT)), method)
    assert result.forest.parent.tolist() == [-1, 0, -1]


def test_two_opposite_branches_are_not_a_crossing(make_graph):
    branches = [(150, 160 + side * 100j, 3, DARK) for side in (-1, 1)]
    assert (
        analyse_graph(make_graph((50, 150, 8, DARK), (150, 300, 8, DARK), *branches), "zhao2019").forest.tree.max() == 0
    )


def test_turn_angle_is_zero_for_straight_and_pi_for_reversal():
    assert compute_turn_angles(np.array([[1, -1, 1j]]))[0, 0] == pytest.approx([np.pi, 0, np.pi / 2])


def test_orientation_difference_is_circular(make_graph):
    synthetic = make_graph(*CROSSING)
    synthetic.features[:, 6] = [0.01, np.pi - 0.01, np.pi / 2, np.pi / 2]
    vessels = Vasculature(synthetic, synthetic.scene.disc)
    arms = (vessels.junction_subgraphs[0][0] // 2).tolist()
    differences = zhao.compute_feature_differences(vessels)[0][0, ..., 6]
    assert differences[arms.index(0), arms.index(1)] < 0.01 < 0.9 < differences[arms.index(0), arms.index(2)]


def test_dominant_rows_are_the_most_similar_ones():
    pixels = np.vstack([0.01 * np.eye(4), 3 * np.eye(4)[:2]])
    assert find_dominant_rows(pixels, 10_000).tolist() == [True] * 4 + [False] * 2


@pytest.mark.parametrize(("ring", "probability"), [(123, 1), (122, 0)])
def test_ring_rule_uses_the_printed_threshold(make_graph, ring, probability):
    synthetic = make_graph(*CROSSING)
    synthetic.points["ring"] = ring
    vessels = Vasculature(synthetic, synthetic.scene.disc)
    assert by_ratio(vessels, assemble_forest(vessels, zhao.group_arms(vessels))).tolist() == [probability] * 2


def test_brighter_cluster_is_labelled_artery(make_graph):
    synthetic = make_graph(*CROSSING)
    vessels = Vasculature(synthetic, synthetic.scene.disc)
    forest = assemble_forest(vessels, zhao.group_arms(vessels))
    assert forest.broadcast_to_segments(by_clusters(vessels, forest)).tolist() == [1, 1, 0, 0]


def test_lightness_is_independent_of_illumination(make_graph):
    synthetic = make_graph(*CROSSING)
    in_glare = synthetic.point_groups.group_ids > 1
    for name in ("green", "surround"):
        synthetic.points[name][in_glare] = synthetic.points[name][in_glare] * 1.8
    assert synthetic.points["green"][in_glare].min() > LIGHT
    assert np.array_equal(compute_lightness(Vasculature(synthetic, synthetic.scene.disc)) < 0, in_glare)


@both_methods
def test_network_classes_are_never_read(graph, method):
    rng = np.random.default_rng(0)
    points = graph.points.copy()
    points["artery"], points["vein"] = rng.integers(0, 256, (2, len(points)))
    mask = graph.mask ^ rng.integers(0, 4, graph.mask.shape, np.uint8)
    original = analyse_graph(graph, method)
    scrambled = analyse_graph(replace(graph, points=points, mask=mask), method)
    assert np.array_equal(
        run_method(original.vasculature, method).groups, run_method(scrambled.vasculature, method).groups
    )
    assert np.array_equal(original.label, scrambled.label)
    assert np.array_equal(original.tables["segments"]["primary"], scrambled.tables["segments"]["primary"])


@both_methods
def test_labels_mostly_agree_with_the_default_on_a_real_photograph(graph, method):
    result = analyse_graph(graph, method)
    default = analyse_graph(graph)
    area = result.vasculature.length_px * result.vasculature.mask_width_px * result.vasculature.active
    assert np.average(result.label == default.label, weights=area) > 0.65
    assert result.method == method


@pytest.mark.parametrize("module", [zhao, joshi])
@pytest.mark.parametrize("variant", ["DEFAULT", "PRINTED"])
@pytest.mark.parametrize("case", ["no disc", "some dropped", "all dropped", "empty", "one segment"])
def test_degenerate_graphs_are_solved(graph, make_graph, module, variant, case):
    disc = graph.scene.disc
    count = len(graph.point_groups)
    vessels = {
        "no disc": Vasculature(graph, None),
        "some dropped": Vasculature(graph, disc, frozenset(range(0, count, 3))),
        "all dropped": Vasculature(graph, disc, frozenset(range(count))),
        "empty": Vasculature(make_graph(), disc),
        "one segment": Vasculature(make_graph(CROSSING[0]), None),
    }[case]
    with np.errstate(divide="raise", invalid="raise"):
        solution = module.solve(vessels, getattr(module, variant))
    forest = assemble_forest(vessels, solution.groups, solution.outflow)
    probability = solution.classify_trees(forest)
    assert np.array_equal(forest.tree >= 0, vessels.active)
    assert np.array_equal(vessels.arm_junction[solution.groups], vessels.arm_junction)
    assert len(probability) == len(forest.roots)
    assert ((probability >= 0) & (probability <= 1)).all()
    assert len(by_ratio(vessels, forest)) == len(probability)
    if case == "one segment":
        assert probability.tolist() == [0.5]
