"""The default method: dominant-set peeling at every junction, on affinities from belief propagation."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit

from retigraph.analysis.default.affinity import compute_class_affinity, compute_vessel_affinity
from retigraph.analysis.default.belief_propagation import Factor, propagate_beliefs
from retigraph.analysis.default.evidence import MASK_LOG_ODDS, compute_evidence, has_usable_classes
from retigraph.analysis.default.fragments import attach_fragments
from retigraph.analysis.default.inverted_trees import reverse_inverted_trees
from retigraph.analysis.default.junction_features import compute_junction_features
from retigraph.analysis.default.junction_potentials import compute_log_potentials, score_roles
from retigraph.analysis.default.perceptron import Features, load_weights, stack_features
from retigraph.analysis.default.subtrees import decode_classes
from retigraph.analysis.topology.dominant_sets import peel_dominant_sets
from retigraph.analysis.topology.forest import Forest, assemble_forest
from retigraph.analysis.topology.junction_subgraphs import assign_group_ids, get_segment
from retigraph.analysis.topology.solution import Solution
from retigraph.analysis.vasculature import Vasculature
from retigraph.core.arrays import Floats, Ints

# A lower affinity is set to 0, since any two arms with a positive one form a dominant set. Chosen on validation images.
MIN_AFFINITY = 0.4


@dataclass(frozen=True)
class Inference:
    """The result of belief propagation over one image."""

    artery_log_odds: Floats  # per segment
    outflow: Floats  # per arm, the log odds that it leads away from the disc from its junction
    affinities: list[Floats]  # (junctions, degree, degree) for each batch of junction subgraphs


def run_inference(vessels: Vasculature) -> Inference:
    """Infer classes, directions and affinities by belief propagation over the whole graph."""
    use_classes = has_usable_classes(vessels)
    batches = compute_junction_features(vessels, use_classes)
    scores = [score_roles(batch, load_weights()) for batch in batches]
    factors = [Factor(batch.arms, compute_log_potentials(*pair)) for batch, pair in zip(batches, scores, strict=True)]
    beliefs = propagate_beliefs(compute_evidence(vessels, use_classes), factors)
    affinities = [
        compute_vessel_affinity(joint, pair_scores, arm_scores.shape[1])
        for joint, (arm_scores, pair_scores) in zip(beliefs.joint_probabilities, scores, strict=True)
        if arm_scores.shape[1] > 1
    ]
    large_subgraphs = vessels.junction_subgraphs[len(affinities) :]
    affinities += [compute_class_affinity(beliefs.artery_log_odds[get_segment(arms)]) for arms in large_subgraphs]
    outflow = np.column_stack([beliefs.forward_log_odds, -beliefs.forward_log_odds]).ravel()
    return Inference(beliefs.artery_log_odds, outflow, affinities)


def group_arms(vessels: Vasculature, inference: Inference) -> Ints:
    """Return each arm's group id: its dominant set, split where a subtree clearly has the other class.

    A set that would start a tree away from the disc is then attached to a tree of its class at the same junction.
    """
    subgraphs = vessels.junction_subgraphs
    arm_count = len(vessels.arm_junction)
    set_ids = [peel_dominant_sets(affinity * (affinity > MIN_AFFINITY)) for affinity in inference.affinities]
    forest = assemble_forest(vessels, assign_group_ids(arm_count, subgraphs, set_ids), inference.outflow)
    is_artery = decode_classes(vessels, forest, inference.artery_log_odds)
    split_ids = (2 * ids + is_artery[get_segment(arms)] for arms, ids in zip(subgraphs, set_ids, strict=True))
    groups = assign_group_ids(arm_count, subgraphs, split_ids)
    return attach_fragments(vessels, groups, inference.outflow, is_artery)


def compute_confidence_features(vessels: Vasculature, forest: Forest, artery_log_odds: Floats) -> Features:
    """Return per-tree features, positive for an artery: the segments' mean log odds, with and without length."""
    # Rounding makes a tree with no evidence exactly 0, which is unknown.
    belief = np.arcsinh(np.round(forest.mean(artery_log_odds, vessels.length_px), 6))
    log_length = np.log1p(forest.sum(vessels.length_px) / vessels.disc_diameter_px)
    return {"belief_by_length": belief * log_length, "belief": belief}


def classify_trees(vessels: Vasculature, artery_log_odds: Floats, forest: Forest) -> Floats:
    """Return each tree's calibrated artery probability, from its segments' `artery_log_odds`."""
    if vessels.graph.scene.has_av_mask:  # a tree that the mask leaves unknown throughout stays unknown
        mask_sign = np.trunc(compute_evidence(vessels, use_classes=True) / MASK_LOG_ODDS)
        return (1 + np.sign(forest.sum(mask_sign * vessels.length_px))) / 2
    features = stack_features(compute_confidence_features(vessels, forest, artery_log_odds))
    return expit(features @ load_weights()["confidence"])


def solve(vessels: Vasculature) -> Solution:
    """Group arms by peeling, root trees by the inferred directions, and label them by their segments' beliefs."""
    inference = run_inference(vessels)
    groups = group_arms(vessels, inference)
    return Solution(
        groups=groups,
        classify_trees=partial(classify_trees, vessels, inference.artery_log_odds),
        segment_chance=expit(inference.artery_log_odds),
        outflow=reverse_inverted_trees(vessels, groups, inference.outflow),
    )
