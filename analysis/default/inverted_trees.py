"""Correct the direction of a tree that was inferred to run from the periphery towards the disc.

If the proximal part of a trunk is hidden, belief propagation can converge on the reversed direction for the whole
trunk. The tree would then have its root in the periphery, and be missing from CRAE or CRVE.
"""

import numpy as np

from retigraph.analysis.topology.forest import MAX_ROOT_DISTANCE_DD, assemble_forest
from retigraph.analysis.topology.junction_subgraphs import get_opposite_arm
from retigraph.analysis.vasculature import Vasculature
from retigraph.core.arrays import Floats, Ints

MIN_APPROACH_DD = 1.0  # a tree is inverted if it comes this much nearer to the disc than its root is


def reverse_inverted_trees(vessels: Vasculature, groups: Ints, outflow: Floats) -> Floats:
    """Return `outflow`, per arm, reversed along the path from each inverted tree's root to its innermost junction."""
    if vessels.disc is None:
        return outflow
    forest = assemble_forest(vessels, groups, outflow)
    arm_distance_dd = np.abs(vessels.graph.junctions[vessels.arm_junction] - vessels.centre) / vessels.disc_diameter_px
    corrected = outflow.copy()
    for tree, root in enumerate(forest.roots):
        segments = np.flatnonzero(forest.tree == tree)
        distal_distance_dd = arm_distance_dd[get_opposite_arm(forest.entry_arm[segments])]
        max_distance_dd = min(MAX_ROOT_DISTANCE_DD, arm_distance_dd[forest.entry_arm[root]] - MIN_APPROACH_DD)
        segment = segments[distal_distance_dd.argmin()] if distal_distance_dd.min() < max_distance_dd else -1
        while segment >= 0:
            entry_arm = forest.entry_arm[segment]
            corrected[entry_arm] = -abs(outflow[entry_arm])
            corrected[get_opposite_arm(entry_arm)] = abs(outflow[entry_arm])
            segment = forest.parent[segment]
    return corrected
