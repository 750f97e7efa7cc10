"""Corrections of the trees, as rules on one graph's segments. They override any method, and later rules win."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy

from retigraph.analysis.topology.forest import Forest
from retigraph.analysis.topology.junction_subgraphs import get_segment, list_arms
from retigraph.analysis.vasculature import Vasculature
from retigraph.core.arrays import Bools, Floats, Ints

type Label = Literal["artery", "vein", "unknown"]

ARTERY_PROBABILITIES: dict[Label, float] = {"artery": 1.0, "vein": 0.0, "unknown": 0.5}
MAX_INHERITING_BRANCH_DD = 1.5  # without a limit, a label spreads to whole trees that a new graph has attached


@dataclass(frozen=True)
class SeparateRule:
    """`segments` are not part of the same vessels as `neighbours`."""

    segments: Ints
    neighbours: Ints


@dataclass(frozen=True)
class MergeRule:
    """`segments` are one vessel at every junction where they meet."""

    segments: Ints


@dataclass(frozen=True)
class RegroupRule:
    """Each of `arm_groups` is one vessel, distinct from the others."""

    arm_groups: list[Ints]


@dataclass(frozen=True)
class LabelRule:
    """The trees that contain `segments` have `label`."""

    segments: Ints
    label: Label


type TreeRule = SeparateRule | MergeRule | RegroupRule | LabelRule


def apply_grouping_rules(vasculature: Vasculature, groups: Ints, rules: Sequence[TreeRule]) -> Ints:
    """Apply `rules` to a method's `groups`: per arm, an id shared by the arms of one vessel at one junction."""
    for index, rule in enumerate(rules):
        match rule:
            case SeparateRule(segments, neighbours):
                is_foreign = ~np.isnan(get_segment_probabilities(vasculature, rules[:index]))
                is_foreign[neighbours] = True
                groups = separate_segments(vasculature, groups, segments, is_foreign)
            case MergeRule(segments):
                groups = merge_segments(vasculature, groups, segments)
            case RegroupRule(arm_groups):
                groups = regroup_arms(groups, arm_groups)
    return groups


def separate_segments(vasculature: Vasculature, groups: Ints, segments: Ints, is_foreign: Bools) -> Ints:
    """Return `groups` with the arms of `segments` in groups of their own.

    A branch that the grader's graph lacked stays attached if it is shorter than both `segments` and
    `MAX_INHERITING_BRANCH_DD`, and contains no segment for which `is_foreign` is true.
    """
    is_selected = vasculature.select_segments(frozenset(segments.tolist()))
    component = label_components(groups, vasculature.active & ~is_selected)
    max_length_px = min(
        MAX_INHERITING_BRANCH_DD * vasculature.disc_diameter_px, vasculature.length_px[is_selected].sum()
    )
    is_short = np.bincount(component, vasculature.length_px) < max_length_px
    is_unclaimed = np.bincount(component, is_foreign) == 0
    shares_group = np.isin(groups, groups[list_arms(is_selected)]).reshape(-1, 2).any(axis=1)
    is_attached = np.bincount(component, shares_group) > 0
    arms = list_arms(is_selected | (is_short & is_unclaimed & is_attached)[component])
    groups = groups.copy()
    groups[arms] = groups.max() + 1 + np.unique(groups[arms], return_inverse=True)[1]
    return groups


def label_components(groups: Ints, is_included: Bools) -> Ints:
    """Return each segment's connected component, where included segments connect through shared `groups`."""
    arms = list_arms(is_included)
    segment_count = len(is_included)
    group_nodes = segment_count + np.unique(groups[arms], return_inverse=True)[1]
    node_count = segment_count + len(arms)
    edges = scipy.sparse.coo_array((np.ones(len(arms)), (get_segment(arms), group_nodes)), (node_count, node_count))
    return scipy.sparse.csgraph.connected_components(edges, directed=False)[1][:segment_count]


def merge_segments(vasculature: Vasculature, groups: Ints, segments: Ints) -> Ints:
    """Return `groups` with the groups of `segments` merged at each junction."""
    arms = list_arms(vasculature.select_segments(frozenset(segments.tolist())))
    groups = groups.copy()
    for junction in np.unique(vasculature.arm_junction[arms]):
        group_ids = groups[arms[vasculature.arm_junction[arms] == junction]]
        groups[np.isin(groups, group_ids)] = group_ids[0]
    return groups


def regroup_arms(groups: Ints, arm_groups: list[Ints]) -> Ints:
    """Return `groups` with each of `arm_groups` as a group. An unlisted arm follows the first that it was with."""
    regrouped = groups.copy()
    group_ids = groups.max() + 1 + np.arange(len(arm_groups))
    for arms, group_id in zip(arm_groups, group_ids, strict=True):
        regrouped[np.isin(regrouped, groups[arms])] = group_id
    for arms, group_id in zip(arm_groups, group_ids, strict=True):
        regrouped[arms] = group_id
    return regrouped


def get_segment_probabilities(vasculature: Vasculature, rules: Sequence[TreeRule]) -> Floats:
    """Return the artery probability that `rules` assign to each segment; NaN where they assign none."""
    probabilities = np.full(len(vasculature.point_groups), np.nan)
    for rule in rules:
        if isinstance(rule, LabelRule):
            probabilities[rule.segments] = ARTERY_PROBABILITIES[rule.label]
    return probabilities


def get_assigned_artery_probabilities(vasculature: Vasculature, forest: Forest, rules: Sequence[TreeRule]) -> Floats:
    """Return, per tree, the artery probability that `rules` assign to most of its length; NaN if they assign none."""
    assigned = get_segment_probabilities(vasculature, rules)
    options = np.array(list(ARTERY_PROBABILITIES.values()))
    lengths = np.array([forest.sum(vasculature.length_px * (assigned == option)) for option in options])
    return np.where(lengths.any(axis=0), options[lengths.argmax(axis=0)], np.nan)
