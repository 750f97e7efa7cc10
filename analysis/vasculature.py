"""A vessel graph with its corrections, and the derived arrays that the methods and the measures share.

Arrays are per point, per segment, per junction or per arm. `topology.junction_subgraphs` defines the arm numbering.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from retigraph.analysis.topology.junction_subgraphs import batch_arms_by_degree, get_segment, list_arms
from retigraph.core.arrays import Bools, Floats, Ints, Points
from retigraph.core.curves import RaggedIndex, compute_arc_lengths, compute_step_lengths, normalise_vectors
from retigraph.core.rasters import to_xy_array
from retigraph.graph import Disc, VesselGraph, estimate_disc_diameter

# The constants were chosen by inspecting training photographs.
# A segment that stays within this distance of the disc's centre is on the disc. Trunks overlap just outside the margin,
# so a bifurcation there does not repeat between photographs.
DISC_MARGIN_DD = 0.65
# An arm's direction is measured over this distance plus this many vessel widths.
DIRECTION_LENGTH_DD = 0.07
DIRECTION_LENGTH_WIDTHS = 1.5
JUNCTION_CLEARANCE_DD = 0.02  # a junction extends this far beyond half the vessel's width
JUNCTION_POINT_WEIGHT = 0.1
LOG_INTENSITY_OFFSET = 5.0  # grey levels added before a logarithm, so that noise in dark areas gives no contrast


@dataclass(frozen=True)
class Vasculature:
    """A vessel graph after a grader's corrections.

    Attributes
    ----------
    graph : VesselGraph
        The graph, including drawn segments and corrected widths.
    disc : Disc or None
        The detected or corrected optic disc.
    dropped : frozenset of int
        Segments that a grader marked as false vessels.
    excluded : frozenset of int
        Segments of the vessels that a grader excluded from CRAE and CRVE.
    fovea : complex or None
        The fovea's position in pixels, if a grader set it.
    eye : {"left", "right"} or None
        The eye, if a grader, the metadata or DICOM gives it.
    upside_down : bool or None
        The photograph's orientation, if a grader set it.
    drawn : frozenset of int
        Segments that a grader drew.
    ingested_graph : VesselGraph or None
        The graph before corrections. None means `graph`.
    cup : Disc or None
        The detected or corrected optic cup.
    cup_missing_reason : str or None
        Why `cup` is None.
    """

    graph: VesselGraph
    disc: Disc | None
    dropped: frozenset[int] = frozenset()
    excluded: frozenset[int] = frozenset()
    fovea: complex | None = None
    eye: str | None = None
    upside_down: bool | None = None
    drawn: frozenset[int] = frozenset()
    ingested_graph: VesselGraph | None = None
    cup: Disc | None = None
    cup_missing_reason: str | None = None

    @property
    def point_groups(self) -> RaggedIndex:
        """The index that groups the points by segment."""
        return self.graph.point_groups

    @property
    def uncorrected(self) -> Vasculature:
        """The ingested graph. Statistics of the whole image use it, so that correcting one vessel changes no other."""
        if self.ingested_graph is None or self.ingested_graph is self.graph:
            return self
        return Vasculature(self.ingested_graph, self.disc)

    @cached_property
    def disc_diameter_px(self) -> float:
        """The disc's diameter, or the typical one for the field if there is no disc. It is the unit of thresholds."""
        return estimate_disc_diameter(self.disc, self.graph.scene.frame)

    @cached_property
    def centre(self) -> complex:
        """The disc's centre in pixels, or the field's centre if there is no disc."""
        return self.disc.centre if self.disc else complex(self.graph.scene.outline.mean())

    @cached_property
    def distance_dd(self) -> Floats:
        """Each point's distance from `centre`, shape (point_count,)."""
        return np.abs(self.graph.xy - self.centre) / self.disc_diameter_px

    @cached_property
    def field_outline(self) -> Floats:
        """The outline of the field of view as an OpenCV contour, shape (vertex_count, 2)."""
        return to_xy_array(self.graph.scene.outline).astype(np.float32)

    def measure_edge_distance(self, xy: complex) -> float:
        """Return the distance in DD from the pixel position `xy` to the edge of the field; negative outside it."""
        return cv2.pointPolygonTest(self.field_outline, (xy.real, xy.imag), True) / self.disc_diameter_px

    @cached_property
    def junction_edge_distance_dd(self) -> Floats:
        """Each junction's distance from the edge of the field, shape (junction_count,)."""
        return np.array([self.measure_edge_distance(xy) for xy in self.graph.junctions.tolist()])

    @cached_property
    def on_disc(self) -> Bools:
        """Whether each segment lies mostly on the disc or entirely within `DISC_MARGIN_DD`."""
        if self.disc is None:
            return np.zeros(len(self.point_groups), bool)
        is_mostly_inside = self.point_groups.mean(self.distance_dd < 0.5) > 0.5
        return is_mostly_inside | (self.point_groups.sum(self.distance_dd > DISC_MARGIN_DD) == 0)

    @cached_property
    def active(self) -> Bools:
        """Whether each segment is assigned to a tree: it is neither on the disc nor dropped."""
        return ~self.on_disc & ~self.select_segments(self.dropped)

    def select_segments(self, segment_ids: frozenset[int]) -> Bools:
        """Return a mask of shape (segment_count,) that is true at `segment_ids`."""
        return np.isin(np.arange(len(self.point_groups)), list(segment_ids))

    @cached_property
    def length_px(self) -> Floats:
        """Each segment's length along its centreline."""
        return self.point_groups.sum(compute_step_lengths(self.graph.xy, self.point_groups))

    @cached_property
    def width_px(self) -> Floats:
        """Each segment's median measured width; NaN if none of its points has a width."""
        return self.point_groups.median(self.graph.points["width"])

    @cached_property
    def mask_width_px(self) -> Floats:
        """Each segment's median width in the vessel mask. It is less accurate than `width_px`, but never NaN."""
        return self.point_groups.median(self.graph.points["extent"])

    @cached_property
    def arm_junction(self) -> Ints:
        """The junction at which each arm starts, shape (arm_count,)."""
        return self.graph.ends.ravel()

    @cached_property
    def junction_width_px(self) -> Floats:
        """For each arm, the mask width of the widest segment at its junction."""
        max_width = np.zeros(len(self.graph.junctions))
        np.maximum.at(max_width, self.arm_junction, np.repeat(self.mask_width_px, 2))
        return max_width[self.arm_junction]

    @cached_property
    def arms_by_junction(self) -> list[Ints]:
        """The active arms, as one array of shape (junction_count, degree) for each degree, including degree 1."""
        return batch_arms_by_degree(list_arms(self.active), self.arm_junction, self.mask_width_px)

    @cached_property
    def junction_subgraphs(self) -> list[Ints]:
        """The batches of `arms_by_junction` whose degree is at least 2."""
        return [arms for arms in self.arms_by_junction if arms.shape[1] > 1]

    @cached_property
    def end_distance_px(self) -> Floats:
        """Each point's arc length from its segment's first and last point, shape (2, point_count)."""
        arc_length = compute_arc_lengths(self.graph.xy, self.point_groups)
        return np.stack([arc_length, self.length_px[self.point_groups.group_ids] - arc_length])

    def average_near_junctions(self, values: Floats, span_dd: float, weights: Floats | float = 1.0) -> Floats:
        """Average per-point values along each arm, with weights that decay exponentially from its junction.

        Parameters
        ----------
        values : ndarray of shape (point_count,)
            The values to average.
        span_dd : float
            The distance at which the weight has fallen to 1/e.
        weights : ndarray of shape (point_count,) or float
            An additional weight for each point.

        Returns
        -------
        ndarray of shape (arm_count,)
        """
        end_weights = np.exp(-self.end_distance_px / (span_dd * self.disc_diameter_px)) * weights
        return np.column_stack([self.point_groups.mean(values, weight) for weight in end_weights]).ravel()

    def locate_along_arms(self, distance_px: Floats | float) -> Points:
        """Return the position `distance_px` along each arm, clipped to the arm's far end, shape (arm_count,)."""
        groups = self.point_groups
        if not len(groups):
            return np.empty(0, complex)
        arms = np.arange(2 * len(groups))
        segments = get_segment(arms)
        fraction = np.clip(distance_px / np.maximum(self.length_px[segments], 1e-9), 0, 1)
        offset = np.where(arms % 2, 1 - fraction, fraction) * (groups.sizes[segments] - 1)
        return np.interp(groups.first_indices[segments] + offset, np.arange(len(self.graph.xy)), self.graph.xy)

    @cached_property
    def arm_direction(self) -> Points:
        """The unit direction in which each arm leaves its junction."""
        arm_width = np.repeat(self.mask_width_px, 2)
        distance = DIRECTION_LENGTH_DD * self.disc_diameter_px + DIRECTION_LENGTH_WIDTHS * arm_width
        return normalise_vectors(self.locate_along_arms(distance) - self.locate_along_arms(0.0))

    @cached_property
    def inward_cosine(self) -> Floats:
        """The cosine of the angle between each arm and the direction to the disc; 0 if there is no disc."""
        disc_direction = normalise_vectors(self.centre - self.graph.junctions[self.arm_junction])
        return (self.arm_direction * disc_direction.conj()).real * (self.disc is not None)

    @cached_property
    def point_weights(self) -> Floats:
        """A weight for each point, low in junctions and gaps, where the pixels may belong to something else."""
        width = self.mask_width_px[self.point_groups.group_ids]
        is_clear = self.end_distance_px.min(axis=0) > 0.5 * width + JUNCTION_CLEARANCE_DD * self.disc_diameter_px
        return np.where(is_clear, 1, JUNCTION_POINT_WEIGHT) * (self.graph.points["vessel"] / 255 + 0.01)

    @cached_property
    def contrast(self) -> Floats:
        """The log ratio of the background's green intensity to the vessel's, at each point."""
        points = self.graph.points
        return np.log((points["surround"] + LOG_INTENSITY_OFFSET) / (points["green"] + LOG_INTENSITY_OFFSET))
