"""Registration of two photographs of one eye from their vessel graphs.

Matched junction descriptors give a similarity transform. Iterative closest point (ICP) refines it to a quadratic warp,
which is accepted if enough of the centreline in the overlap lies on centreline of the other photograph.

A frame has about 1,000 frame pixels across the field. The constants were chosen on the training splits of FIRE and
Mexico.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy.spatial import KDTree

from retigraph.core.arrays import Bools, Floats, Ints, Pixels, Points
from retigraph.core.curves import compute_step_lengths, compute_tangents, normalise_vectors
from retigraph.core.rasters import fill_polygon, sample_bilinear, to_xy_array
from retigraph.core.warp import Warp
from retigraph.graph import VesselGraph

CANDIDATE_ZOOMS = (1.0, 1.45, 1 / 1.45, 2.1, 1 / 2.1)  # of the second field relative to the first; each covers ±20%
MAX_ZOOM = 1.25 * max(CANDIDATE_ZOOMS)
MIN_ARM_COUNT = 12  # four bifurcations; with fewer, any two graphs can be aligned
VESSEL_PROBABILITY_BITS = 0xF0  # of `VesselGraph.mask`
DESCRIPTOR_PIXEL_FRAME_PX = 4.0  # the pixel size of the image on which descriptors are computed
KEYPOINT_SIZE_FRAME_PX = 36.0  # a SIFT descriptor spans six times this
ARM_DIRECTION_POINT_COUNT = 8
MAX_CANDIDATE_COUNT = 150  # of descriptor matches
RANSAC_THRESHOLD_FRAME_PX = 10.0
RANSAC_ITERATION_COUNT = 5000  # sufficient if one candidate in thirty is correct
DIRECTION_WEIGHT_FRAME_PX = 8.0  # a difference in direction of one radian counts as twice this distance
# For each ICP iteration, the residual at which a point's weight is 1/4.
ICP_SCALES_FRAME_PX = (8, 6, 4, 4, 3, 3, 2, 2, 1.5, 1.5, 1, 1, 1, 1)
MAX_ICP_POINT_COUNT = 1500
REGULARISATION_WEIGHT = 0.01  # times the squared ICP scale, so the warp is constrained less as the matches improve
MAX_INLIER_DISTANCE_FRAME_PX = 2.0
MIN_INLIER_FRACTION = 0.4  # of the centreline in the overlap; different eyes reached 0.22, the same eye at least 0.55
MIN_INLIER_LENGTH_FRAME_PX = 600.0


@dataclass(frozen=True)
class Centrelines:
    """A graph's points, indexed for nearest-neighbour search by position and direction."""

    graph: VesselGraph

    @property
    def pixel_size(self) -> float:
        """The size of one frame pixel in the photograph's pixels."""
        return self.graph.scene.frame.pixel_size

    @cached_property
    def tangent(self) -> Points:
        """The unit tangent at each point."""
        return compute_tangents(self.graph.xy, self.graph.point_groups)

    @cached_property
    def point_length_px(self) -> Floats:
        """The length of centreline that each point represents."""
        groups = self.graph.point_groups
        return groups.repeat(groups.mean(compute_step_lengths(self.graph.xy, groups)))

    @cached_property
    def is_branching_end(self) -> Bools:
        """Whether each segment end lies at a junction of degree 3 or more, shape (segment_count, 2)."""
        return np.bincount(self.graph.ends.ravel())[self.graph.ends] > 2

    @cached_property
    def search_tree(self) -> KDTree:
        return KDTree(self.build_search_keys(self.graph.xy, self.tangent))

    @cached_property
    def field_mask(self) -> Pixels:
        scene = self.graph.scene
        return fill_polygon(scene.frame.from_photograph(scene.outline), self.graph.mask.shape)

    def build_search_keys(self, xy: Points, tangent: Points) -> Floats:
        """Return position and direction as rows of shape (n, 4). Squaring `tangent` makes its sign irrelevant."""
        return np.hstack([to_xy_array(xy / self.pixel_size), to_xy_array(DIRECTION_WEIGHT_FRAME_PX * tangent**2)])

    def find_nearest(self, xy: Points, tangent: Points, max_distance: float) -> tuple[Ints, Floats]:
        """Return the index of the nearest point with a similar direction, and the perpendicular distance to it.

        Distances are in frame pixels. The distance is infinite if no point lies within about `max_distance`.
        """
        bound = np.hypot(max_distance, DIRECTION_WEIGHT_FRAME_PX / 2)
        distance, index = self.search_tree.query(self.build_search_keys(xy, tangent), distance_upper_bound=bound)
        index = np.minimum(index, self.search_tree.n - 1)
        perpendicular = np.abs(((xy - self.graph.xy[index]) * self.tangent[index].conj()).imag) / self.pixel_size
        return index, np.where(np.isfinite(distance), perpendicular, np.inf)

    def is_in_field(self, xy: Points) -> Bools:
        """Return whether each pixel position in `xy` lies in the field of view."""
        return sample_bilinear(self.field_mask, self.graph.scene.frame.from_photograph(xy)[:, None])[:, 0] > 0


@dataclass(frozen=True)
class Registration:
    """A warp from the first photograph's pixels to the second's, and how well it aligns the centrelines."""

    warp: Warp
    error_px: float  # the median distance of the inliers, in the second photograph's pixels
    inlier_fraction: float  # of the centreline in the overlap, in the photograph that has less of it
    inlier_length_frame_px: float


@dataclass(frozen=True)
class ArmDescriptors:
    """A descriptor for each arm of a graph's branching junctions."""

    xy: Points
    descriptors: Floats  # shape (arm_count, 128): RootSIFT of the vessel mask, oriented along the arm


def register_graphs(first: Centrelines, second: Centrelines) -> Registration | None:
    """Register `first` to `second`; return None if they show different eyes or overlap too little."""
    if min(first.is_branching_end.sum(), second.is_branching_end.sum()) < MIN_ARM_COUNT:
        return None
    first_arms = describe_arms(first, 1.0)
    for zoom in CANDIDATE_ZOOMS:
        if similarity := estimate_similarity(first, second, first_arms, describe_arms(second, zoom)):
            registration = score_warp(first, second, refine_warp(first, second, similarity))
            is_long_enough = registration.inlier_length_frame_px >= MIN_INLIER_LENGTH_FRAME_PX
            if is_long_enough and registration.inlier_fraction >= MIN_INLIER_FRACTION:
                return registration
    return None


def describe_arms(centrelines: Centrelines, zoom: float) -> ArmDescriptors:
    """Compute the arm descriptors on the vessel mask, downscaled by an additional factor of `zoom`."""
    graph = centrelines.graph
    groups = graph.point_groups
    scale = 1 / (DESCRIPTOR_PIXEL_FRAME_PX * zoom)
    image = cv2.resize(graph.mask & VESSEL_PROBABILITY_BITS, None, None, scale, scale, cv2.INTER_AREA)
    end_points = np.column_stack([groups.first_indices, groups.last_indices])
    after_first = groups.shift_indices(ARM_DIRECTION_POINT_COUNT)[groups.first_indices]
    before_last = groups.shift_indices(-ARM_DIRECTION_POINT_COUNT)[groups.last_indices]
    inner_points = np.column_stack([after_first, before_last])
    xy = graph.xy[end_points[centrelines.is_branching_end]]
    angles = np.angle(graph.xy[inner_points[centrelines.is_branching_end]] - xy, deg=True) % 360
    image_xy = (graph.scene.frame.from_photograph(xy) + 0.5 + 0.5j) * scale - 0.5 - 0.5j
    size = KEYPOINT_SIZE_FRAME_PX / DESCRIPTOR_PIXEL_FRAME_PX
    keypoints = [cv2.KeyPoint(z.real, z.imag, size, angle) for z, angle in zip(image_xy, angles, strict=True)]
    return ArmDescriptors(xy, np.sqrt(cv2.SIFT.create().compute(image, keypoints)[1]))


def estimate_similarity(
    first: Centrelines, second: Centrelines, first_arms: ArmDescriptors, second_arms: ArmDescriptors
) -> Warp | None:
    """Fit a similarity transform by RANSAC to the mutual best matches; return None if there is no plausible one."""
    matches = cv2.BFMatcher(crossCheck=True).match(first_arms.descriptors, second_arms.descriptors)
    if len(matches) < 3:
        return None
    matches = sorted(matches, key=lambda match: match.distance)[:MAX_CANDIDATE_COUNT]
    source = first_arms.xy[[match.queryIdx for match in matches]]
    target = second_arms.xy[[match.trainIdx for match in matches]]
    matrix, inliers = cv2.estimateAffinePartial2D(
        to_xy_array(source),
        to_xy_array(target),
        ransacReprojThreshold=RANSAC_THRESHOLD_FRAME_PX * second.pixel_size,
        maxIters=RANSAC_ITERATION_COUNT,
    )
    if matrix is None or not 1 / MAX_ZOOM < np.hypot(*matrix[:, 0]) * first.pixel_size / second.pixel_size < MAX_ZOOM:
        return None
    return Warp.from_similarity(complex(source[inliers.ravel() > 0].mean()), first.graph.scene.frame.span / 2, matrix)


def refine_warp(first: Centrelines, second: Centrelines, initial: Warp) -> Warp:
    """Refine `initial` by ICP. Geman-McClure weights limit the influence of a vessel that one graph lacks."""
    in_overlap = np.flatnonzero(second.is_in_field(initial(first.graph.xy)))
    selected = in_overlap[:: len(in_overlap) // MAX_ICP_POINT_COUNT + 1]
    source = first.graph.xy[selected]
    tangent = first.tangent[selected]
    warp = initial
    for scale in ICP_SCALES_FRAME_PX:
        warped_tangent = normalise_vectors(warp.compute_derivative(source, tangent))
        index, residual = second.find_nearest(warp(source), warped_tangent, 3 * scale)
        weights = 1 / (1 + (residual / scale) ** 2) ** 2
        warp = initial.fit_correspondences(
            source, second.graph.xy[index], 1j * second.tangent[index], weights, REGULARISATION_WEIGHT * scale**2
        )
    return warp


def score_warp(first: Centrelines, second: Centrelines, warp: Warp) -> Registration:
    """Measure how much of the two graphs' centreline `warp` aligns."""
    warped_xy = warp(first.graph.xy)
    derivative = warp.compute_derivative(first.graph.xy, first.tangent)
    _, residual = second.find_nearest(warped_xy, normalise_vectors(derivative), MAX_INLIER_DISTANCE_FRAME_PX)
    is_inlier = residual < MAX_INLIER_DISTANCE_FRAME_PX
    point_length = first.point_length_px * np.abs(derivative) / second.pixel_size
    first_overlap = point_length[second.is_in_field(warped_xy)].sum()
    second_overlap_px = second.point_length_px[first.is_in_field(warp.invert_points(second.graph.xy))].sum()
    overlap_length = max(min(first_overlap, second_overlap_px / second.pixel_size), 1)
    inlier_length = point_length[is_inlier].sum()
    error_px = float(np.median(residual[is_inlier])) * second.pixel_size if is_inlier.any() else np.nan
    return Registration(warp, error_px, inlier_length / overlap_length, inlier_length)
