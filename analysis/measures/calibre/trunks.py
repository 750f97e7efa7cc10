"""Selection and measurement of the trunks of zones B and C: the vessels that enter CRAE and CRVE."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from retigraph.analysis.measures.paths import VesselPaths, get_distal_junctions
from retigraph.analysis.measures.zones import ZONE_B_DD, ZONE_C_DD, Ring, is_in_ring
from retigraph.analysis.topology.forest import Forest
from retigraph.analysis.vasculature import Vasculature
from retigraph.core.arrays import Floats, Ints, PointSamples
from retigraph.core.curves import compute_interquartile_mean, compute_step_lengths

# The constants were chosen on real and simulated repeat photographs of the training splits.
MAX_ROOT_DISTANCE_DD = 1.15  # a tree that starts farther out is a detached part of a vessel that is already counted
MIN_TRUNK_EXTENT_DD = 0.1  # measurable radial extent in the zone; with less, the daughters are measured instead
TARGET_SAMPLE_LENGTH_DD = 0.2  # a trunk with less in the zone is also sampled just outside it
MIN_SAMPLE_LENGTH_DD = 0.05  # a shorter sample gives no reliable width
MAX_ZONE_DISTANCE_DD = 0.5  # of a sample outside the zone; inwards, this reaches the disc's margin
MIN_BRANCH_LENGTH_DD = 0.12  # of measurable length; shorter branches are mostly artefacts at the edge of the field
MAX_TRUNCATION_DISTANCE_DD = 0.3  # a vessel that ends this near the edge of the field continues outside it
MIN_DAUGHTER_WIDTH_RATIO = 0.55  # of the narrower daughter to the wider; a thinner side branch does not end a trunk
MIN_CONTINUATION_WIDTH_RATIO = 0.8  # a more abrupt narrowing is a bifurcation whose other daughter is undetected
END_CLEARANCE_WIDTHS = (0.8, 1.5)  # minimum and preferred distance from a segment's end for using the mask width
MAX_OTHER_CLASS_PROBABILITY = 25  # of 255; if both classes are more probable, the mask contains two vessels
CORRELATED_POINT_COUNT = 5  # adjacent cross-sections are averaged, so about one in this many is independent


@dataclass(frozen=True)
class Trunk:
    """The part of a vessel between two bifurcations that enters a zone."""

    tree: int
    vessel: int  # index into `VesselPaths`
    segments: list[int]  # those on which the width was sampled
    width_px: float
    standard_error_px: float


def compute_mask_width_scale(points: PointSamples) -> float:
    """Return the median ratio of measured width to mask width in the widest quarter of `points`, or NaN."""
    measured = points[~np.isnan(points["width"])]
    widest = measured[np.argsort(measured["extent"], kind="stable")][-len(measured) // 4 :]
    return float(np.median(widest["width"].astype(float) / widest["extent"])) if len(measured) else np.nan


def estimate_point_widths(vasculature: Vasculature) -> Floats:
    """Return each point's measured width in pixels, or its scaled mask width where the vessel's edges are not visible.

    Without this fallback, a trunk that touches another vessel throughout zone B would be missing from its equivalent.
    The width stays NaN in gaps, near junctions, and where the mask contains both an artery and a vein.
    """
    points = vasculature.graph.points
    width = points["width"].astype(float)
    mask_width = points["extent"].astype(float)
    scale = compute_mask_width_scale(vasculature.uncorrected.graph.points)
    is_detected = (points["vessel"] > 127) & (points["artery"] | points["vein"] > 0)
    is_single_vessel = np.minimum(points["artery"], points["vein"]) < MAX_OTHER_CLASS_PROBABILITY
    segment_length = vasculature.point_groups.repeat(vasculature.length_px)
    spare_length = (segment_length - MIN_TRUNK_EXTENT_DD * vasculature.disc_diameter_px) / 2
    clearance = np.clip(spare_length, END_CLEARANCE_WIDTHS[0] * mask_width, END_CLEARANCE_WIDTHS[1] * mask_width)
    is_clear_of_ends = vasculature.end_distance_px.min(axis=0) > clearance
    return np.where(np.isnan(width) & is_detected & is_single_vessel & is_clear_of_ends, scale * mask_width, width)


def select_sample_points(zone: Ring, vasculature: Vasculature, segments: list[int], point_widths: Floats) -> Ints:
    """Return the sorted indices of the points of `segments` at which a trunk is measured.

    These are all points in `zone` that have a width, and the nearest ones outside it up to `TARGET_SAMPLE_LENGTH_DD`.
    The result is empty if less than `MIN_SAMPLE_LENGTH_DD` is available.
    """
    groups = vasculature.point_groups
    points = np.concatenate([np.arange(groups.first_indices[id_], groups.last_indices[id_] + 1) for id_ in segments])
    zone_distance = np.maximum(zone[0] - vasculature.distance_dd[points], vasculature.distance_dd[points] - zone[1])
    order = np.argsort(zone_distance, kind="stable")
    order = order[(zone_distance[order] <= MAX_ZONE_DISTANCE_DD) & ~np.isnan(point_widths[points[order]])]
    point_segment = groups.group_ids[points[order]]
    point_length_px = vasculature.length_px[point_segment] / groups.sizes[point_segment]
    cumulative_dd = np.cumsum(point_length_px) / vasculature.disc_diameter_px
    is_selected = (zone_distance[order] <= 0) | (cumulative_dd <= TARGET_SAMPLE_LENGTH_DD)
    return np.sort(points[order[is_selected & (cumulative_dd.max(initial=0) >= MIN_SAMPLE_LENGTH_DD)]])


@dataclass(frozen=True)
class PrunedForest:
    """The forest without branches that are too short to measure. Both lists are per segment."""

    children: list[list[int]]  # widest first
    is_truncated: list[bool]  # by the edge of the field


def prune_short_branches(vasculature: Vasculature, forest: Forest, point_widths: Floats) -> PrunedForest:
    """Remove the branches whose measurable length is under `MIN_BRANCH_LENGTH_DD`.

    A segment is truncated if it ends near the edge of the field, and it is a leaf or its widest child is removed. A
    truncated segment keeps no children, because the remaining ones would underestimate its width.
    """
    measurable_px = vasculature.point_groups.mean(~np.isnan(point_widths)) * vasculature.length_px
    depth_dd = (measurable_px / vasculature.disc_diameter_px).tolist()
    edge_distance_dd = vasculature.junction_edge_distance_dd[get_distal_junctions(vasculature, forest)]
    is_near_edge = (edge_distance_dd < MAX_TRUNCATION_DISTANCE_DD).tolist()
    kept_children: list[list[int]] = [[] for _ in depth_dd]
    is_truncated = [False] * len(depth_dd)
    for segment in forest.order[::-1]:
        children = sorted(forest.children[segment], key=vasculature.mask_width_px.__getitem__, reverse=True)
        depth_dd[segment] += max((depth_dd[child] for child in children), default=0)
        is_truncated[segment] = is_near_edge[segment] and (not children or depth_dd[children[0]] < MIN_BRANCH_LENGTH_DD)
        if not is_truncated[segment]:
            kept_children[segment] = [child for child in children if depth_dd[child] >= MIN_BRANCH_LENGTH_DD]
    return PrunedForest(kept_children, is_truncated)


@dataclass(frozen=True)
class TrunkFinder:
    """The arrays that the searches in zone B and zone C share."""

    vasculature: Vasculature
    forest: Forest
    paths: VesselPaths

    @cached_property
    def point_widths(self) -> Floats:
        return estimate_point_widths(self.vasculature)

    @cached_property
    def pruned(self) -> PrunedForest:
        return prune_short_branches(self.vasculature, self.forest, self.point_widths)

    @cached_property
    def max_distance_dd(self) -> Floats:
        """Each segment's greatest distance from the disc's centre."""
        return np.maximum.reduceat(self.vasculature.distance_dd, self.vasculature.point_groups.first_indices)

    @cached_property
    def roots(self) -> list[int]:
        """The root segments of the trees that start near the disc, or in which a grader drew a vessel in zone B."""
        vasculature = self.vasculature
        groups = vasculature.point_groups
        is_near_disc = np.minimum.reduceat(vasculature.distance_dd, groups.first_indices) < MAX_ROOT_DISTANCE_DD
        enters_zone_b = groups.sum(is_in_ring(vasculature.distance_dd, ZONE_B_DD)) > 0
        drawn_trees = set(self.forest.tree[vasculature.select_segments(vasculature.drawn) & enters_zone_b].tolist())
        return [root for root in self.forest.roots if is_near_disc[root] or self.forest.tree[root] in drawn_trees]

    def find_trunks(self, zone: Ring) -> list[Trunk]:
        """Return the trunks that enter `zone`, widest first. A trunk and its daughter are never both included."""
        groups = self.vasculature.point_groups
        distance_dd = self.vasculature.distance_dd
        # The extent is radial: by arc length, a vessel tangent to the inner circle would be included or not by chance.
        is_measurable = ~np.isnan(self.point_widths) & is_in_ring(distance_dd, zone)
        extent_dd = groups.sum(is_measurable * compute_step_lengths(distance_dd, groups))
        pending = list(self.roots)
        trunks = []
        while pending:
            segments = self.trace_trunk(pending.pop())
            points = select_sample_points(zone, self.vasculature, segments, self.point_widths)
            lacks_daughters = self.max_distance_dd[segments[-1]] > zone[1] or self.pruned.is_truncated[segments[-1]]
            if points.size and (extent_dd[segments].sum() >= MIN_TRUNK_EXTENT_DD or lacks_daughters):
                trunks.append(self.measure_trunk(segments[-1], points))
                # Side branches that leave before the zone enter it as vessels of their own.
                parents = [id_ for id_ in segments[:-1] if self.max_distance_dd[id_] <= zone[0]]
            else:
                parents = [id_ for id_ in segments if self.max_distance_dd[id_] < zone[1] + MAX_ZONE_DISTANCE_DD]
            pending += [child for parent in parents for child in self.pruned.children[parent] if child not in segments]
        return sorted(trunks, key=lambda trunk: -trunk.width_px)

    def trace_trunk(self, first_segment: int) -> list[int]:
        """Return a vessel's segments from `first_segment` to its next bifurcation, past crossings and thin branches."""
        width = self.vasculature.mask_width_px
        vessel = self.paths.segment_vessel
        segments = [first_segment]
        while children := self.pruned.children[segments[-1]]:
            widest, *others = children
            is_bifurcation = others and width[others[0]] >= MIN_DAUGHTER_WIDTH_RATIO * width[widest]
            narrows_abruptly = width[widest] < MIN_CONTINUATION_WIDTH_RATIO * width[segments[-1]]
            if is_bifurcation or narrows_abruptly or vessel[widest] != vessel[first_segment]:
                break
            segments.append(widest)
        return segments

    def measure_trunk(self, last_segment: int, points: Ints) -> Trunk:
        """Return the trunk that ends with `last_segment`, with its width sampled at the point indices `points`."""
        widths = self.point_widths[points]
        return Trunk(
            tree=int(self.forest.tree[last_segment]),
            vessel=int(self.paths.segment_vessel[last_segment]),
            segments=np.unique(self.vasculature.point_groups.group_ids[points]).tolist(),
            width_px=compute_interquartile_mean(widths),
            standard_error_px=float(widths.std() / np.sqrt(len(points) / CORRELATED_POINT_COUNT)),
        )


def find_zone_trunks(vasculature: Vasculature, forest: Forest, paths: VesselPaths) -> tuple[list[Trunk], list[Trunk]]:
    """Return the trunks of zone B and those of zone C, widest first; both are empty if there is no disc."""
    if vasculature.disc is None or not forest.roots:
        return [], []
    finder = TrunkFinder(vasculature, forest, paths)
    return finder.find_trunks(ZONE_B_DD), finder.find_trunks(ZONE_C_DD)
