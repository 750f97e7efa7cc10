"""The solver against section III-B of Zhao et al. 2019: its worked example, and its equations 1 to 4."""

import numpy as np
import pytest

from retigraph.analysis.topology.dominant_sets import find_dominant_set, peel_dominant_sets, run_replicator_dynamics

EXAMPLE = np.array([[0, 0.2, 0.8, 0.3], [0.2, 0, 0.3, 0.7], [0.8, 0.3, 0, 0.2], [0.3, 0.7, 0.2, 0]])
START = np.array([[0.4, 0.3, 0.2, 0.1]])


def compute_weight(affinity, nodes, i):
    """Equations 1 and 2."""
    rest = sorted(set(nodes) - {i})
    if not rest:
        return 1.0
    return sum((affinity[i, j] - affinity[j, rest].mean()) * compute_weight(affinity, rest, j) for j in rest)


def is_dominant(affinity, nodes, candidates):
    """Equations 3 and 4."""
    coherent = all(compute_weight(affinity, nodes, i) > 0 for i in nodes)
    return coherent and all(compute_weight(affinity, [*nodes, j], j) < 0 for j in set(candidates) - set(nodes))


def make_random_graphs(count, nodes):
    upper = np.triu(np.random.default_rng(nodes).random((count, nodes, nodes)), 1)
    return upper + upper.swapaxes(1, 2)


def test_first_iteration_matches_the_worked_example():
    assert run_replicator_dynamics(EXAMPLE[None], START, 1)[0] == pytest.approx([0.35, 0.22, 0.30, 0.13], abs=0.006)


def test_worked_example_converges_to_its_first_and_third_nodes():
    assert run_replicator_dynamics(EXAMPLE[None], START, 100)[0] == pytest.approx([0.5, 0, 0.5, 0], abs=1e-4)


def test_worked_example_peels_into_two_pairs_in_thirty_iterations():
    assert peel_dominant_sets(EXAMPLE[None], 30).tolist() == [[0, 1, 0, 1]]


def test_recursive_definition_gives_the_printed_weights():
    assert compute_weight(EXAMPLE, [0, 2], 0) == pytest.approx(0.8)
    assert compute_weight(EXAMPLE, [0, 1, 2], 1) == pytest.approx(-0.24)
    assert compute_weight(EXAMPLE, [0, 2, 3], 3) == pytest.approx(-0.24)
    assert is_dominant(EXAMPLE, [0, 2], range(4))
    assert not is_dominant(EXAMPLE, [0, 1, 2], range(4))


@pytest.mark.parametrize("nodes", [3, 4, 5, 6])
def test_converged_weights_match_the_recursive_definition(nodes):
    graphs = make_random_graphs(40, nodes)
    converged = np.full((40, nodes), 1 / nodes)
    for _ in range(500):  # beyond the solver's tolerance, since the smallest weights decay slowly
        converged = run_replicator_dynamics(graphs, converged, 20)
    for affinity, weights in zip(graphs, converged, strict=True):
        members = np.flatnonzero(weights > 1e-4).tolist()
        exact = np.array([compute_weight(affinity, members, i) for i in members])
        assert is_dominant(affinity, members, range(nodes))
        assert weights[members] == pytest.approx(exact / exact.sum(), abs=1e-3)


@pytest.mark.parametrize("nodes", [3, 4, 5, 6])
def test_each_peeled_set_is_dominant_among_the_remaining_nodes(nodes):
    """A few sets fail, because a true member whose weight is below MIN_SUPPORT_FRACTION is omitted."""
    graphs = make_random_graphs(100, nodes)
    is_correct = [
        is_dominant(affinity, np.flatnonzero(set_ids == set_id).tolist(), np.flatnonzero(set_ids >= set_id).tolist())
        for affinity, set_ids in zip(graphs, peel_dominant_sets(graphs, 5000), strict=True)
        for set_id in range(set_ids.max() + 1)
    ]
    assert np.mean(is_correct) > 0.95


def test_each_iteration_stays_on_the_simplex_and_raises_cohesion():
    graphs = make_random_graphs(30, 6)
    weights = np.full((30, 6), 1 / 6)
    previous_cohesion = 0
    for _ in range(20):
        weights = run_replicator_dynamics(graphs, weights, 1)
        cohesion = np.einsum("gi,gij,gj->g", weights, graphs, weights)
        assert weights.sum(axis=1) == pytest.approx(1)
        assert (weights >= 0).all()
        assert (cohesion >= previous_cohesion - 1e-12).all()
        previous_cohesion = cohesion


def test_nodes_without_affinity_form_singleton_sets():
    assert peel_dominant_sets(np.zeros((1, 3, 3))).tolist() == [[0, 1, 2]]


def test_removed_nodes_are_excluded_from_the_set():
    assert find_dominant_set(EXAMPLE[None], np.array([[False, True, True, True]]), 200).tolist() == [
        [False, True, False, True]
    ]
