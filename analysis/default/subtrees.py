"""Assign classes along each tree, so that one wrong link cannot relabel a subtree against its own evidence."""

import numpy as np

from retigraph.analysis.topology.forest import Forest
from retigraph.analysis.vasculature import Vasculature
from retigraph.core.arrays import Bools, Floats

CLASS_CHANGE_COST_DD = 0.2  # expected length that a change of class must correct; chosen on validation photographs


def decode_classes(vessels: Vasculature, forest: Forest, artery_log_odds: Floats) -> Bools:
    """Return whether each segment is an artery, by the Viterbi algorithm on each tree.

    It maximises the expected length labelled correctly, minus CLASS_CHANGE_COST_DD per change of class.
    """
    # The expected gain from labelling each subtree artery rather than vein.
    gain = (np.tanh(artery_log_odds / 2) * vessels.length_px / vessels.disc_diameter_px).tolist()
    parent = forest.parent.tolist()
    for segment in reversed(forest.order):
        if parent[segment] >= 0:
            gain[parent[segment]] += min(max(gain[segment], -CLASS_CHANGE_COST_DD), CLASS_CHANGE_COST_DD)
    is_artery = [False] * len(gain)
    for segment in forest.order:
        is_independent = parent[segment] < 0 or abs(gain[segment]) > CLASS_CHANGE_COST_DD
        is_artery[segment] = gain[segment] > 0 if is_independent else is_artery[parent[segment]]
    return np.array(is_artery, bool)
