"""Loopy belief propagation over each segment's class and direction.

An arm has one of four states: vein or artery, and outgoing or incoming. Direction is measured away from the disc, in
both classes: a parent segment is incoming at its junction, and its children are outgoing. A segment that is outgoing at
one end is incoming at the other. A configuration assigns a state to every arm of a junction.

`xp` is the array library: NumPy, or PyTorch when training/fit_graph.py differentiates this code.
"""

from dataclasses import dataclass
from functools import cache
from itertools import product
from types import ModuleType
from typing import NamedTuple

import numpy as np

from retigraph.analysis.topology.junction_subgraphs import get_opposite_arm, get_segment
from retigraph.core.arrays import Floats, Ints

# Indexed by state.
IS_ARTERY = np.array([0.0, 0, 1, 1])
IS_INCOMING = np.array([0.0, 1, 0, 1])
OPPOSITE_ARM_STATE = [1, 0, 3, 2]

ITERATION_COUNT = 12  # evidence travels this many segments, which is the depth of most trees
DAMPING = 0.25  # fraction of the previous message that is kept, so that loops converge


class Factor(NamedTuple):
    """The potentials of a batch of junctions of equal degree."""

    arms: Ints  # (junctions, degree)
    log_potentials: Floats  # (junctions, configurations)


@dataclass(frozen=True)
class Beliefs:
    """The marginals after ITERATION_COUNT iterations."""

    artery_log_odds: Floats  # per segment
    forward_log_odds: Floats  # per segment, that its first point is the proximal one
    joint_probabilities: list[Floats]  # for each factor, (junctions, configurations)


@cache
def list_configurations(degree: int) -> Ints:
    """Return every assignment of states to `degree` arms, shape (4**degree, degree)."""
    return np.array(list(product(range(4), repeat=degree)))


def encode_one_hot(indices: Ints, class_count: int) -> Floats:
    """Encode `indices`, shape (rows, columns), as (rows, columns * class_count). An index of -1 gives all zeros."""
    return (indices[..., None] == np.arange(class_count)).reshape(len(indices), -1).astype(float)


@cache
def encode_configurations(degree: int) -> Floats:
    """Return the one-hot states of every configuration, shape (4**degree, degree * 4)."""
    return encode_one_hot(list_configurations(degree), 4)


def subtract_row_maximum(log_weights: Floats, xp: ModuleType) -> Floats:
    """Subtract each row's maximum from `log_weights`, so that their exponentials do not overflow."""
    return log_weights - xp.amax(log_weights, axis=1, keepdims=True)


def compute_joint_weights(log_potentials: Floats, messages: Floats, xp: ModuleType) -> Floats:
    """Return unnormalised configuration probabilities. The log `messages` have shape (junctions, degree, 4)."""
    states = xp.asarray(encode_configurations(messages.shape[1]))
    return xp.exp(log_potentials + messages.reshape(len(log_potentials), -1) @ states.T)


def marginalise_to_arms(joint_weights: Floats, degree: int, xp: ModuleType) -> Floats:
    """Return the log weights of each arm's states, shape (junctions * degree, 4)."""
    return xp.log(joint_weights @ xp.asarray(encode_configurations(degree)) + 1e-300).reshape(-1, 4)


def compute_log_odds(log_weights: Floats, indicator: Floats, xp: ModuleType) -> Floats:
    """Return the log odds of `indicator`, IS_ARTERY or IS_INCOMING, from states' `log_weights`, shape (rows, 4)."""
    positive = log_weights[:, indicator == 1]
    negative = log_weights[:, indicator == 0]
    return xp.logaddexp(positive[:, 0], positive[:, 1]) - xp.logaddexp(negative[:, 0], negative[:, 1])


def propagate_beliefs(evidence: Floats, factors: list[Factor], xp: ModuleType = np) -> Beliefs:
    """Run the sum-product algorithm. `evidence` is each segment's own log odds of being an artery."""
    unary = evidence[:, None] * xp.asarray(IS_ARTERY)
    arms = np.concatenate([np.empty(0, int), *(factor.arms.ravel() for factor in factors)])
    # Messages have one row per arm in a factor. Any other arm reads the extra last row, which stays 0.
    arm_row = np.full(2 * len(evidence), len(arms))
    arm_row[arms] = np.arange(len(arms))
    zero_row = xp.asarray(np.zeros((1, 4)))
    row_unary = unary[get_segment(arms)]
    opposite_row = arm_row[get_opposite_arm(arms)]
    batches = [(arm_row[factor.arms], subtract_row_maximum(factor.log_potentials, xp)) for factor in factors]
    from_junctions = xp.asarray(np.zeros((len(arms) + 1, 4)))
    for iteration in range(ITERATION_COUNT):
        to_junctions = subtract_row_maximum(row_unary + from_junctions[opposite_row][:, OPPOSITE_ARM_STATE], xp)
        joints = [compute_joint_weights(potentials, to_junctions[rows], xp) for rows, potentials in batches]
        marginals = [
            marginalise_to_arms(joint, factor.arms.shape[1], xp) for joint, factor in zip(joints, factors, strict=True)
        ]
        updated = xp.concatenate([*marginals, zero_row]) - xp.concatenate([to_junctions, zero_row])
        damping = DAMPING if iteration else 0
        from_junctions = updated - updated.mean(axis=1, keepdims=True) + damping * (from_junctions - updated)
    first_arm = unary + from_junctions[arm_row[::2]] + from_junctions[arm_row[1::2]][:, OPPOSITE_ARM_STATE]
    return Beliefs(
        artery_log_odds=compute_log_odds(first_arm, IS_ARTERY, xp),
        forward_log_odds=-compute_log_odds(first_arm, IS_INCOMING, xp),
        joint_probabilities=[joint / joint.sum(axis=1, keepdims=True) for joint in joints],
    )
