"""Dominant sets (Pavan and Pelillo 2007) by replicator dynamics, for a batch of small graphs."""

import numpy as np

from retigraph.core.arrays import Bools, Floats, Ints

MIN_SUPPORT_FRACTION = 0.02  # of the largest weight: weights outside the set tend to 0 but never reach it
CONVERGENCE_TOLERANCE = 1e-5  # largest change of a weight in one iteration


def run_replicator_dynamics(affinity: Floats, weights: Floats, max_iterations: int) -> Floats:
    """Iterate x <- x (Ax) / x'Ax on `weights`, shape (graphs, nodes), with `affinity`, shape (graphs, nodes, nodes)."""
    for iteration in range(max_iterations):
        previous = weights
        payoff = weights * (affinity @ weights[..., None])[..., 0]
        total = payoff.sum(axis=-1, keepdims=True)
        weights = np.where(total > 0, payoff / np.maximum(total, 1e-30), weights)
        if iteration % 10 == 9 and np.abs(weights - previous).max() < CONVERGENCE_TOLERANCE:
            break
    return weights


def find_dominant_set(affinity: Floats, is_remaining: Bools, max_iterations: int) -> Bools:
    """Return the members of one dominant set among each graph's remaining nodes, shape (graphs, nodes).

    If the remaining nodes have no affinity, the set is the first of them.
    """
    # A uniform start would stay at the saddle point between two equally cohesive sets.
    start = is_remaining * np.linspace(1, 0.5, affinity.shape[-1])
    weights = run_replicator_dynamics(affinity, start / start.sum(axis=-1, keepdims=True), max_iterations)
    is_cohesive = np.einsum("gi,gij,gj->g", weights, affinity, weights) > 0
    return np.where(
        is_cohesive[:, None],
        weights > MIN_SUPPORT_FRACTION * weights.max(axis=-1, keepdims=True),
        is_remaining & (np.cumsum(is_remaining, axis=-1) == 1),
    )


def peel_dominant_sets(affinity: Floats, max_iterations: int = 60) -> Ints:
    """Remove dominant sets until no node is left (Zhao et al. 2019, Algorithm 2).

    `affinity` has shape (graphs, nodes, nodes), and is symmetric and non-negative. Return each node's set id, shape
    (graphs, nodes). Sets are numbered from 0 in the order of removal.
    """
    affinity = affinity * (1 - np.eye(affinity.shape[-1]))
    set_ids = np.full(affinity.shape[:2], -1)
    for set_id in range(affinity.shape[-1]):
        graphs = np.flatnonzero((set_ids < 0).any(axis=1))
        if not graphs.size:
            break
        set_ids[graphs] += find_dominant_set(affinity[graphs], set_ids[graphs] < 0, max_iterations) * (set_id + 1)
    return set_ids
