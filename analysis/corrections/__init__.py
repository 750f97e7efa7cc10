"""Graders' corrections: built from the ids of a result, stored as photograph coordinates, and applied to any graph."""

from retigraph.analysis.corrections.application import apply_corrections, build_corrected_vasculature
from retigraph.analysis.corrections.tree_rules import TreeRule, apply_grouping_rules, get_assigned_artery_probabilities

__all__ = [
    "TreeRule",
    "apply_corrections",
    "apply_grouping_rules",
    "build_corrected_vasculature",
    "get_assigned_artery_probabilities",
]
