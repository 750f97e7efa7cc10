"""Division of trees into vessels. A vessel is a path from a root or a bifurcation to a leaf."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from retigraph.analysis.topology.forest import Forest
from retigraph.analysis.topology.junction_subgraphs import get_opposite_arm
from retigraph.analysis.vasculature import Vasculature
from retigraph.core.arrays import Bools, Floats, Ints
from retigraph.core.curves import RaggedIndex

# The constants were chosen on repeat photographs in the training splits of FIRE and Mexico.
LOOKAHEAD_DD = 1.0  # the distance beyond a bifurcation over which a daughter's size is averaged
MAX_EDGE_DISTANCE_DD = 0.15  # a leaf that ends this near the edge of the field continues outside it


@dataclass(frozen=True)
class VesselPaths:
    """The vessels of a forest, parents before children. Each segment of a tree is on exactly one vessel.

    Attributes
    ----------
    segments : list of list of int
        Each vessel's segments, from proximal to distal.
    parent : ndarray of shape (vessel_count,)
        The vessel from which each one branches, or -1.
    segment_vessel : ndarray of shape (segment_count,)
        Each segment's vessel, or -1 if it is in no tree.
    point_indices : ndarray
        Indices of the graph's points, ordered by vessel and then from proximal to distal.
    point_groups : RaggedIndex
        Groups `point_indices` by vessel.
    """

    segments: list[list[int]]
    parent: Ints
    segment_vessel: Ints
    point_indices: Ints
    point_groups: RaggedIndex

    def __len__(self) -> int:
        return len(self.segments)

    @cached_property
    def first_segment(self) -> Ints:
        """Each vessel's most proximal segment."""
        return np.array([segments[0] for segments in self.segments], int)

    @cached_property
    def branch_order(self) -> Ints:
        """Each vessel's depth: 0 for a tree's primary vessel, 1 for its branches, and so on."""
        orders: list[int] = []
        for parent in self.parent.tolist():
            orders.append(orders[parent] + 1 if parent >= 0 else 0)
        return np.array(orders, int)

    def sum_segments(self, values: Floats | Bools) -> Floats:
        """Return the sum of the per-segment `values` for each vessel."""
        return np.bincount(self.segment_vessel + 1, values, len(self) + 1)[1:].astype(float, copy=False)

    def broadcast_to_segments(self, values: Floats | Ints) -> Floats:
        """Return the per-vessel `values` for each segment; NaN for a segment that is in no tree."""
        return np.append(values, np.nan)[self.segment_vessel]


def estimate_segment_widths(vasculature: Vasculature) -> Floats:
    """Return each segment's measured width in pixels, or else its mask width times the median ratio of the two."""
    width = vasculature.width_px
    uncorrected = vasculature.uncorrected
    ratios = (uncorrected.width_px / uncorrected.mask_width_px)[~np.isnan(uncorrected.width_px)]
    return np.where(np.isnan(width), vasculature.mask_width_px * (np.median(ratios) if ratios.size else 1), width)


def get_distal_junctions(vasculature: Vasculature, forest: Forest) -> Ints:
    """Return the junction at each segment's distal end."""
    return vasculature.arm_junction[get_opposite_arm(forest.entry_arm)]


def find_truncated_leaves(vasculature: Vasculature, forest: Forest) -> Bools:
    """Return whether each segment is a leaf that ends at the edge of the field."""
    is_leaf = ~np.isin(np.arange(len(forest.parent)), forest.parent)
    edge_distance_dd = vasculature.junction_edge_distance_dd[get_distal_junctions(vasculature, forest)]
    return is_leaf & (edge_distance_dd < MAX_EDGE_DISTANCE_DD)


def compute_downstream_areas(vasculature: Vasculature, forest: Forest) -> list[float]:
    """Return the cross-sectional area of each segment's subtree, averaged with weights that decay over `LOOKAHEAD_DD`.

    One segment's width is too noisy to select a daughter by, and the size of its whole subtree depends on the field of
    view. A truncated leaf is assumed to continue at its own width.
    """
    area = estimate_segment_widths(vasculature) ** 2
    decay = np.exp(-vasculature.length_px / (LOOKAHEAD_DD * vasculature.disc_diameter_px))
    downstream: list[float] = np.where(find_truncated_leaves(vasculature, forest), area, area * (1 - decay)).tolist()
    children_first = forest.order[::-1]
    for segment, weight in zip(children_first, decay[children_first].tolist(), strict=True):
        downstream[segment] += weight * sum(downstream[child] for child in forest.children[segment])
    return downstream


def build_vessel_paths(vasculature: Vasculature, forest: Forest, is_primary: Bools | None = None) -> VesselPaths:
    """Divide `forest` into vessels, each of which continues into the larger daughter at a bifurcation.

    A method that selects primary vessels itself passes `is_primary`, per segment, which takes precedence over size.
    """
    priority = compute_downstream_areas(vasculature, forest)
    if is_primary is not None:
        priority = np.where(is_primary, np.inf, priority).tolist()
    paths: list[list[int]] = []
    parent_vessels: list[int] = []
    vessel_ids = [-1] * len(priority)
    for segment, parent in zip(forest.order, forest.parent[forest.order].tolist(), strict=True):
        if parent >= 0 and segment == max(forest.children[parent], key=priority.__getitem__):
            vessel_ids[segment] = vessel_ids[parent]
            paths[vessel_ids[parent]].append(segment)
        else:
            vessel_ids[segment] = len(paths)
            paths.append([segment])
            parent_vessels.append(vessel_ids[parent] if parent >= 0 else -1)
    segments = np.array([segment for path in paths for segment in path], int)
    segment_vessel = np.array(vessel_ids, int)
    sizes = np.bincount(segment_vessel[segments], vasculature.point_groups.sizes[segments], len(paths)).astype(int)
    point_indices = order_points_distally(vasculature, forest, segments)
    return VesselPaths(paths, np.array(parent_vessels, int), segment_vessel, point_indices, RaggedIndex(sizes))


def order_points_distally(vasculature: Vasculature, forest: Forest, segments: Ints) -> Ints:
    """Return the point indices of `segments`, concatenated, each segment's from proximal to distal."""
    groups = vasculature.point_groups
    selected = RaggedIndex(groups.sizes[segments])
    point_segment = segments[selected.group_ids]
    forward = groups.first_indices[point_segment] + selected.offsets
    backward = groups.last_indices[point_segment] - selected.offsets
    return np.where(forest.entry_arm[point_segment] % 2 == 1, backward, forward)
