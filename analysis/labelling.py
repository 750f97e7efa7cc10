"""Build and label trees with one of the methods, then apply a grader's corrections."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module

import numpy as np

from retigraph.analysis.corrections import TreeRule, apply_grouping_rules, get_assigned_artery_probabilities
from retigraph.analysis.quality.kind import get_kind
from retigraph.analysis.topology.forest import Forest, assemble_forest
from retigraph.analysis.topology.solution import Solution
from retigraph.analysis.vasculature import Vasculature
from retigraph.catalogue.measure import Missing
from retigraph.core.arrays import Bools, Floats, Ints
from retigraph.core.options import DEFAULT_METHOD, METHODS
from retigraph.graph import ARTERY, UNKNOWN, VEIN, Kind

LABELLED_KINDS = (Kind.COLOUR, Kind.LASER)  # the kinds of image validated in docs/validation/accuracy.md


@dataclass(frozen=True)
class Labelling:
    """An image's trees and their classes."""

    groups: Ints  # per arm, an id shared by the arms of one vessel at one junction
    forest: Forest
    artery_probability: Floats  # per tree; exactly 0.5 means unknown
    corrected: Bools  # per tree, whether a grader set its label
    label: Ints  # per segment: UNKNOWN, ARTERY or VEIN
    primary: Bools | None  # per segment, whether it is on its tree's primary vessel, if the method chooses that
    unlabelled_reason: Missing | None  # why arteries and veins cannot be distinguished


def classify_probability(artery_probability: Floats) -> Ints:
    """Return ARTERY above 0.5, VEIN below it, and UNKNOWN at exactly 0.5."""
    return np.select([artery_probability > 0.5, artery_probability < 0.5], [ARTERY, VEIN], UNKNOWN)


def label_trees(vessels: Vasculature, method: str, rules: Sequence[TreeRule] = ()) -> Labelling:
    """Group the arms with `method`, apply the graders' `rules`, assemble the trees and label them."""
    kind = get_kind(vessels)
    solution = solve_within_av_mask(vessels, method)
    groups = apply_grouping_rules(vessels, solution.groups, rules)
    forest = assemble_forest(vessels, groups, solution.outflow)
    can_label = kind in LABELLED_KINDS or vessels.graph.scene.has_av_mask
    assigned = get_assigned_artery_probabilities(vessels, forest, rules)
    probability = np.where(np.isnan(assigned), solution.classify_trees(forest) if can_label else 0.5, assigned)
    disc_probability = solution.segment_chance if can_label else 0.5
    segment_probability = np.where(vessels.on_disc, disc_probability, forest.broadcast_to_segments(probability, 0.5))
    has_labels = can_label or (probability != 0.5).any()
    return Labelling(
        groups=groups,
        forest=forest,
        artery_probability=probability,
        corrected=~np.isnan(assigned),
        label=classify_probability(segment_probability),
        primary=solution.find_primary_segments(forest) if solution.find_primary_segments else None,
        unlabelled_reason=None if has_labels else Missing(f"arteries and veins cannot be told apart: {kind}"),
    )


def solve_within_av_mask(vessels: Vasculature, method: str) -> Solution:
    """Run `method`. With a user's A/V mask, it may subdivide the mask's classes but never mix or relabel them."""
    solution = run_method(vessels, method)
    if not vessels.graph.scene.has_av_mask or METHODS[method].reads_classes:
        return solution
    from_mask = run_method(vessels, DEFAULT_METHOD)
    return replace(
        solution,
        groups=2 * solution.groups + np.repeat(from_mask.segment_chance > 0.5, 2),
        classify_trees=from_mask.classify_trees,
        segment_chance=from_mask.segment_chance,
    )


def run_method(vessels: Vasculature, method: str) -> Solution:
    """Run one of METHODS. Its module is imported lazily, because each needs libraries that the others do not."""
    solution: Solution = import_module(f"retigraph.analysis.{METHODS[method].module}").solve(vessels)
    return solution
