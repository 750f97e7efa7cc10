"""Attach fragments to their parents. Every vessel comes from the disc, so a tree that starts elsewhere has a parent."""

from collections import defaultdict

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from retigraph.analysis.topology.forest import assemble_forest, find_disc_arms
from retigraph.analysis.topology.junction_subgraphs import get_opposite_arm, get_segment
from retigraph.analysis.vasculature import Vasculature
from retigraph.core.arrays import Bools, Floats, Ints


def attach_fragments(vessels: Vasculature, groups: Ints, outflow: Floats, is_artery: Bools) -> Ints:
    """Return `groups`, with each root that is not at the disc joined to a tree of its class that reaches its junction.

    `outflow` is per arm and `is_artery` per segment. Of several candidate parents, the widest is chosen.
    """
    forest = assemble_forest(vessels, groups, outflow)
    distal_arms = defaultdict(list)
    for segment in sorted(forest.order, key=lambda segment: -vessels.mask_width_px[segment]):
        arm = get_opposite_arm(int(forest.entry_arm[segment]))
        distal_arms[vessels.arm_junction[arm], is_artery[segment]].append(arm)
    trees = DisjointSet(range(len(forest.roots)))
    attached = groups.copy()
    for root_arm in np.setdiff1d(forest.entry_arm[forest.roots], find_disc_arms(vessels)).tolist():
        root = get_segment(root_arm)
        for arm in distal_arms[vessels.arm_junction[root_arm], is_artery[root]]:
            if trees.merge(forest.tree[root], forest.tree[get_segment(arm)]):
                attached[root_arm] = attached[arm]
                break
    return attached
