"""joshi2014. What it shares with zhao2019, whole results included, is in test_zhao.py."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from retigraph.analysis import joshi
from retigraph.analysis.analyse import analyse_graph
from retigraph.analysis.joshi_labels import (
    apply_crossing_rule,
    compute_artery_fractions,
    compute_colour_features,
    find_neighbour_pairs,
    run_fuzzy_c_means,
    sample_tree_features,
)
from retigraph.analysis.topology.forest import Forest, assemble_forest, find_disc_arms
from retigraph.analysis.vasculature import Vasculature


@pytest.fixture(scope="module")
def vessels(graph):
    return Vasculature(graph, graph.scene.disc)


def compute_costs_from_first_arm(*levels, variant):
    tables = [np.array([[[0, first, second], [first, 0, 9], [second, 9, 0]]], float) for first, second in levels]
    return joshi.break_ties(tables, variant)[0, 0, 1:].tolist()


@pytest.mark.parametrize(
    ("orientation", "width", "printed", "modified"),
    [
        ((0, 1), (2, 2), [0, 1], [0, 1]),
        ((1, 1), (2, 3), [2, 3], [3, 4]),
        ((1, 1), (2, 2), [5, 4], [8, 7]),
        ((1, 1.25), (2, 3), [1, 1.25], [3, 4.25]),
    ],
)
def test_width_breaks_orientation_ties_and_intensity_breaks_width_ties(orientation, width, printed, modified):
    assert compute_costs_from_first_arm(orientation, width, (5, 4), variant=joshi.PRINTED) == printed
    assert compute_costs_from_first_arm(orientation, width, (5, 4), variant=joshi.DEFAULT) == modified


def test_search_finds_the_cheapest_path_to_every_segment(vessels):
    adjacency = joshi.build_adjacency(vessels, joshi.compute_edge_costs(vessels, joshi.PRINTED))
    groups = joshi.search_from_roots(vessels, adjacency)
    root_arms = {arm // 2: arm for arm in sorted(find_disc_arms(vessels).tolist(), reverse=True)}
    cost = dict.fromkeys(root_arms, 0.0)
    queue = list(root_arms.values())
    for arm in queue:
        for target, step_cost in adjacency.get(arm ^ 1, {}).items():
            if groups[target] == arm ^ 1:
                cost[target // 2] = cost[arm // 2] + step_cost
                queue.append(target)
    assert len(cost) > 0.7 * vessels.active.sum()
    for arm in queue:
        assert all(
            cost[target // 2] <= cost[arm // 2] + step_cost + 1e-9
            for target, step_cost in adjacency.get(arm ^ 1, {}).items()
        )


def test_arms_are_paired_in_order_of_cost():
    cost = np.full((1, 5, 5), 2.0)
    cost[0, 1, 3] = 0.1
    cost[0, 1, 0] = 0.2
    cost[0, 0, 4] = 0.5
    assert joshi.pair_arms_greedily(cost).tolist() == [[0, 1, 2, 1, 0]]


def test_primary_vessel_minimises_cost_per_segment():
    forest = Forest(np.zeros(5, int), np.array([-1, 0, 0, 2, 3]), 2 * np.arange(5), list(range(5)))
    adjacency = {1: {2: 0.5, 4: 0.3}, 5: {6: 0.3}, 7: {8: 0.3}}
    assert joshi.find_primary_segments(adjacency, forest).tolist() == [True, False, True, True, True]


def test_each_tree_has_one_primary_vessel_from_root_to_tip(graph):
    result = analyse_graph(graph, "joshi2014")
    primary = result.tables["segments"]["primary"]
    forest = result.forest
    assert primary[forest.roots].all()
    for segment, children in enumerate(forest.children):
        assert primary[children].sum() == (primary[segment] and bool(children))


def test_memberships_are_a_fixed_point_of_fuzzy_c_means():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(200, 4)) + np.repeat([[0, 3, 0, 0], [4, 0, 0, 0]], 100, axis=0)
    bright = run_fuzzy_c_means(features)
    high, low = (
        ((features - np.average(features, axis=0, weights=membership**2)) ** 2).sum(axis=1)
        for membership in (bright, 1 - bright)
    )
    assert bright == pytest.approx(low / (high + low), abs=1e-6)
    assert bright[:100].mean() < 0.25 < 0.75 < bright[100:].mean()


def test_undecided_pixels_are_ignored():
    first = np.array([[1.0]] * 9 + [[0.0]] + [[0.5]] * 5)
    second = np.array([[0.0]] * 9 + [[1.0]] + [[0.5]] * 5)
    assert compute_artery_fractions(first, second) == pytest.approx([0.9, 0.1])
    assert compute_artery_fractions(np.ones((3, 4)), np.ones((3, 4))).tolist() == [0.5, 0.5]


def test_hue_is_continuous_at_red(graph):
    points = graph.points.copy()
    points["red"] = 200
    points["green"] = 50
    points["blue"] = 49 + 2 * (np.arange(len(points)) % 2)
    features = compute_colour_features(Vasculature(replace(graph, points=points), None), use_lightness=False)
    assert np.abs(features[:, 2:]).max() < 0.01


def test_only_wide_segments_of_a_tree_are_sampled(vessels):
    forest = assemble_forest(vessels, joshi.solve(vessels).groups)
    for tree, widths in enumerate(
        sample_tree_features(vessels, forest, vessels.mask_width_px[vessels.point_groups.group_ids])
    ):
        assert widths.min() > 0.6 * vessels.mask_width_px[forest.tree == tree].max()


def test_isolated_tree_is_paired_with_the_nearest_cluster():
    assert find_neighbour_pairs(np.array([0, 1, 10, 11, 15j + 11]), max_distance=2) == [(0, 1), (2, 3), (2, 4), (3, 4)]
    assert find_neighbour_pairs(np.array([0j]), max_distance=2) == []


def test_uncertain_tree_takes_the_class_opposite_to_a_tree_that_it_crosses():
    margins = np.array([0.9, 0.05, 0.05, 0.9])
    area = np.ones(4)
    assert np.sign(apply_crossing_rule(margins, area, Counter({(0, 1): 2, (0, 3): 1}))).tolist() == [1, -1, 1, 1]
