"""The affinity of two arms at a junction: the probability that they belong to one vessel.

Two arms of one class do, unless that class has two incoming arms, as where two veins cross or touch. Each outgoing arm
then belongs to the incoming arm that is its parent.
"""

from functools import cache

import numpy as np
from scipy.special import expit

from retigraph.analysis.default.belief_propagation import list_configurations
from retigraph.analysis.default.junction_features import list_ordered_pairs
from retigraph.analysis.default.junction_potentials import CONTINUATION_ROLE
from retigraph.analysis.topology.junction_subgraphs import compare_pairs
from retigraph.core.arrays import Floats

# Chosen on overlays of training photographs.
CHILDLESS_PARENT_BONUS = 3
MATCHING_ITERATIONS = 4


@cache
def encode_events(degree: int) -> tuple[Floats, Floats, Floats]:
    """Return three indicator matrices with a row per configuration.

    They mark the pairs of one class, those of them whose class has several incoming arms, and the incoming arms.
    """
    label, is_incoming = np.divmod(list_configurations(degree), 2)
    is_same_class = compare_pairs(label)
    has_several_incoming = (is_same_class * is_incoming[:, None]).sum(axis=2, keepdims=True) > 1
    return (
        is_same_class.reshape(-1, degree**2).astype(float),
        (is_same_class & has_several_incoming).reshape(-1, degree**2).astype(float),
        is_incoming.astype(float),
    )


def compute_parent_probabilities(pair_scores: Floats, same_class: Floats, incoming: Floats) -> Floats:
    """Return the probability that one arm is another's parent, shape (junctions, parent, child).

    Candidate parents compete by their continuation score, weighted by the probabilities that they have the
    `same_class` as the child and are `incoming`. A parent with no other child is preferred, because two vessels that
    cross both continue.
    """
    first, second = list_ordered_pairs(incoming.shape[1])
    weights = np.zeros(same_class.shape)
    weights[:, first, second] = np.exp(pair_scores[..., CONTINUATION_ROLE])
    weights *= same_class * incoming[:, :, None]
    is_childless = np.zeros(same_class.shape)  # the probability that the parent has no child other than this one
    for _ in range(MATCHING_ITERATIONS):
        preferences = weights * (1 + CHILDLESS_PARENT_BONUS * is_childless)
        is_parent = preferences / (preferences.sum(axis=1, keepdims=True) + 1e-300) * (1 - incoming[:, None])
        is_childless = np.maximum(1 - (is_parent.sum(axis=2, keepdims=True) - is_parent), 0)
    return is_parent


def compute_vessel_affinity(joint_probabilities: Floats, pair_scores: Floats, degree: int) -> Floats:
    """Return the affinities, shape (junctions, degree, degree), from the probability of each configuration."""
    same_class, several_incoming, incoming = (joint_probabilities @ table for table in encode_events(degree))
    same_class = same_class.reshape(-1, degree, degree)
    is_parent = compute_parent_probabilities(pair_scores, same_class, incoming)
    is_child = is_parent.swapaxes(1, 2)
    is_related = np.minimum(is_parent + is_child + is_child @ is_parent, 1)  # parent, child or sibling
    return same_class - several_incoming.reshape(-1, degree, degree) * (1 - is_related)


def compute_class_affinity(artery_log_odds: Floats) -> Floats:
    """Return the probability that two independent arms have one class, for junctions too large to enumerate."""
    artery = expit(artery_log_odds)
    return artery[:, :, None] * artery[:, None] + (1 - artery[:, :, None]) * (1 - artery[:, None])
