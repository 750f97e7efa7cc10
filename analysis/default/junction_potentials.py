"""Score each configuration of a junction with two small perceptrons.

One scores each arm in its role, such as the parent at a bifurcation. The other scores each pair of arms of one class,
such as a parent and its only child. Both are symmetric between arteries and veins.
"""

from functools import cache
from types import ModuleType

import numpy as np

from retigraph.analysis.default.belief_propagation import encode_one_hot, list_configurations
from retigraph.analysis.default.junction_features import JunctionFeatures, list_ordered_pairs
from retigraph.analysis.default.perceptron import Weights, apply_perceptron
from retigraph.analysis.topology.junction_subgraphs import compare_pairs
from retigraph.core.arrays import Floats

# An arm's role is its direction, and the numbers of incoming and outgoing arms of its class, including itself.
ARM_ROLES = (
    *(f"in, with {incoming} in and {outgoing} out" for incoming in ("1", "2+") for outgoing in ("0", "1", "2+")),
    *(f"out, with {incoming} in and {outgoing} out" for incoming in ("0", "1", "2+") for outgoing in ("1", "2+")),
)
PAIR_ROLES = ("parent and only child", "parent and one of several children", "both outgoing", "both incoming")
CONTINUATION_ROLE = 0  # index into PAIR_ROLES


@cache
def encode_roles(degree: int) -> tuple[Floats, Floats]:
    """Return, with a row per configuration, the one-hot ARM_ROLES of each arm and PAIR_ROLES of each ordered pair."""
    label, is_incoming = np.divmod(list_configurations(degree), 2)
    is_same_class = compare_pairs(label)
    incoming, outgoing = ((is_same_class & (is_incoming == flag)[:, None]).sum(axis=2).clip(max=2) for flag in (1, 0))
    arm_role = np.where(is_incoming, 3 * (incoming - 1) + outgoing, 6 + 2 * incoming + outgoing - 1)
    first, second = list_ordered_pairs(degree)
    is_parent = is_incoming[:, first] > is_incoming[:, second]
    is_same_direction = is_incoming[:, first] == is_incoming[:, second]
    pair_role = np.select(
        [~is_same_class[:, first, second], is_parent, is_same_direction],
        [-1, outgoing[:, first] - 1, 2 + is_incoming[:, first]],
        -1,
    )
    return encode_one_hot(arm_role, len(ARM_ROLES)), encode_one_hot(pair_role, len(PAIR_ROLES))


def score_roles(batch: JunctionFeatures, weights: Weights, xp: ModuleType = np) -> tuple[Floats, Floats]:
    """Return the scores of shapes (junctions, degree, ARM_ROLES) and (junctions, ordered pairs, PAIR_ROLES)."""
    first, second = list_ordered_pairs(batch.arms.shape[1])
    arm_features = batch.arm_features
    pair_inputs = np.concatenate([arm_features[:, first], arm_features[:, second], batch.pair_features], axis=2)
    return apply_perceptron("arm", arm_features, weights, xp), apply_perceptron("pair", pair_inputs, weights, xp)


def compute_log_potentials(arm_scores: Floats, pair_scores: Floats, xp: ModuleType = np) -> Floats:
    """Return the sum of every arm's and pair's score for its role, shape (junctions, configurations)."""
    junction_count, degree = arm_scores.shape[:2]
    arm_roles, pair_roles = (xp.asarray(table) for table in encode_roles(degree))
    return arm_scores.reshape(junction_count, -1) @ arm_roles.T + pair_scores.reshape(junction_count, -1) @ pair_roles.T
