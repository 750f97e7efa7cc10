"""An image's junction subgraphs (Zhao et al. 2019): at each junction, the arms of the segments that meet there.

An arm is one end of a segment: arm 2s is the first end of segment s, and arm 2s + 1 its last. A method gives each pair
of arms in a subgraph an affinity, and peels the subgraph into dominant sets. The arms of one set are one vessel.

Subgraphs of equal degree form a batch, an array of shape (junctions, degree), so that one call peels them all.
"""

from collections.abc import Iterable

import numpy as np

from retigraph.core.arrays import Bools, Floats, Ints


def get_segment[Arms: (int, Ints)](arms: Arms) -> Arms:
    """Return the segment of each of `arms`."""
    return arms // 2


def get_opposite_arm[Arms: (int, Ints)](arms: Arms) -> Arms:
    """Return the arm at the other end of the segment of each of `arms`."""
    return arms ^ 1


def list_arms(is_selected: Bools) -> Ints:
    """Return both arms of each segment with `is_selected`, in ascending order."""
    return np.flatnonzero(np.repeat(is_selected, 2))


def batch_arms_by_degree(arms: Ints, arm_junction: Ints, segment_width: Floats) -> list[Ints]:
    """Return one (junctions, degree) batch of `arms` for each degree, ascending. Each row has its widest arm first."""
    arms = arms[np.lexsort((-segment_width[get_segment(arms)], arm_junction[arms]))]
    degree = np.bincount(arm_junction[arms])[arm_junction[arms]]
    return [arms[degree == count].reshape(-1, count) for count in np.unique(degree)]


def compare_pairs(values: Ints | Bools) -> Bools:
    """Return whether each pair of `values`, shape (junctions, degree), is equal: (junctions, degree, degree)."""
    return values[:, :, None] == values[:, None]


def compute_pair_distances(values: Floats) -> Floats:
    """Return the absolute difference of each pair of `values` along axis 1: (junctions, degree, degree, ...)."""
    return np.abs(values[:, :, None] - values[:, None])


def assign_group_ids(arm_count: int, subgraphs: list[Ints], set_ids: Iterable[Ints | Bools]) -> Ints:
    """Return each arm's group id. A group is the arms of one vessel at one junction; its id is its first arm.

    `set_ids` has, for each batch of `subgraphs`, a value per arm that is equal within a vessel. An arm in no subgraph
    is a group by itself.
    """
    groups = np.arange(arm_count)
    for arms, ids in zip(subgraphs, set_ids, strict=True):
        groups[arms] = np.take_along_axis(arms, compare_pairs(ids).argmax(axis=2), axis=1)
    return groups
