"""The analysed image that a correction is made on: lookups by id, and validation of positions and widths."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from retigraph.analysis.corrections.anchors import AnchorIndex
from retigraph.analysis.corrections.validation import SegmentError, validate_number
from retigraph.analysis.vasculature import Vasculature
from retigraph.core.arrays import Floats, Ints
from retigraph.core.errors import InputError
from retigraph.graph import VesselGraph
from retigraph.record import Record, TableRow

MIN_WIDTH_PX = 0.5
MAX_WIDTH_DD = 0.4  # nominal disc diameters; several times the widest vein
ZONE_B_MIDDLE_DD = 1.25


def format_length(length_px: float, um_per_px: float | None = None) -> str:
    """Format `length_px` in microns, or in pixels if `um_per_px` is None."""
    return f"{length_px * um_per_px:.0f} µm" if um_per_px else f"{length_px:.1f} px"


@dataclass(frozen=True)
class CorrectionContext:
    """An analysed `record`, and its `vasculature` with its corrections applied."""

    record: Record
    vasculature: Vasculature

    @property
    def graph(self) -> VesselGraph:
        return self.vasculature.graph

    @property
    def um_per_px(self) -> float | None:
        return self.record.measures.get_number("um_per_px")

    @cached_property
    def index(self) -> AnchorIndex:
        return AnchorIndex(self.graph)

    @cached_property
    def tree_ids(self) -> Ints:
        """Each segment's tree id; 0 if it is in no tree."""
        return np.array([tree or 0 for tree in self._get_segment_column("tree")], int)

    @cached_property
    def parent_ids(self) -> list[int | None]:
        """Each segment's parent segment."""
        return self._get_segment_column("parent")

    @cached_property
    def labels(self) -> list[str | None]:
        """Each segment's label."""
        return self._get_segment_column("label")

    @cached_property
    def zone_b_width_px(self) -> Floats:
        """The zone B width that each segment contributes to; NaN if none."""
        return np.array(self._get_segment_column("zone_b_width_px"), float)

    def _get_segment_column(self, name: str) -> list[Any]:
        return [row.get(name) for row in self.record.tables["segments"]]

    def get_row(self, table: str, row_id: object) -> TableRow:
        """Return the row of `table` whose id is `row_id`. Raise InputError if there is none."""
        if isinstance(row_id, Real) and not isinstance(row_id, bool):
            for row in self.record.tables[table]:
                if row["id"] == row_id:
                    return row
        raise InputError(f"this image has no {table.removesuffix('s')} {row_id!r}")

    def validate_segment(self, segment: object) -> int:
        """Return `segment` as an int. Raise InputError unless it is a segment's id."""
        return int(self.get_row("segments", segment)["id"])

    def validate_tree_segment(self, segment: object) -> int:
        """Return `segment` as an int. Raise InputError unless that segment is in a tree."""
        segment_id = self.validate_segment(segment)
        if not self.tree_ids[segment_id]:
            cause = "is dropped" if segment_id in self.vasculature.dropped else "lies on the disc"
            raise SegmentError(f"{{0}} {cause}, so it is in no tree", segment_id)
        return segment_id

    def validate_position(self, point: object) -> complex:
        """Return `point`, [x, y], as x + iy. Raise InputError unless it is on the photograph."""
        if not isinstance(point, list | tuple | np.ndarray) or len(point) != 2:
            raise InputError(f"a point must be [x, y], not {point!r}")
        x = validate_number("x", point[0])
        y = validate_number("y", point[1])
        scene = self.graph.scene
        if not (-0.5 <= x <= scene.width - 0.5 and -0.5 <= y <= scene.height - 0.5):
            raise InputError(f"({x:.0f}, {y:.0f}) lies off the photograph, which is {scene.width} by {scene.height}")
        return complex(x, y)

    def validate_field_position(self, name: str, x: object, y: object) -> complex:
        """Return x + iy. Raise InputError for the landmark `name` unless it is in the field of view."""
        position_xy = self.validate_position((x, y))
        if self.vasculature.measure_edge_distance(position_xy) < 0:
            raise InputError(f"{name} must lie within the photograph's field of view")
        return position_xy

    def validate_length(self, name: str, value: object, min_px: float, max_px: float) -> float:
        """Return `value` as a float. Raise InputError for the argument `name` unless it is in the range."""
        length_px = validate_number(name, value)
        if not min_px <= length_px <= max_px:
            limits = f"{min_px:.1f} to {max_px:.0f} pixels wide"
            if um_per_px := self.um_per_px:
                limits += f" ({format_length(min_px, um_per_px)} to {format_length(max_px, um_per_px)})"
            raise InputError(f"{name} must be {limits} in this photograph")
        return length_px

    def validate_width(self, width_px: object) -> float:
        """Return `width_px` as a float. Raise InputError unless a vessel could be that wide."""
        return self.validate_length("width_px", width_px, MIN_WIDTH_PX, MAX_WIDTH_DD * self.index.nominal_dd_px)

    def list_junction_segments(self, junction: int) -> list[int]:
        """Return the segments at `junction` that are in a tree."""
        return np.flatnonzero((self.graph.ends == junction).any(axis=1) & (self.tree_ids > 0)).tolist()

    def group_by_tree(self, segments: list[int]) -> list[list[int]]:
        """Partition `segments` by tree, in order of first appearance."""
        trees = dict.fromkeys(self.tree_ids[segments])
        return [[segment for segment in segments if self.tree_ids[segment] == tree] for tree in trees]

    def trace_to_root(self, segment: int) -> list[int]:
        """Return `segment`, its parent, and so on up to the root."""
        path = [segment]
        while (parent := self.parent_ids[path[-1]]) is not None:
            path.append(parent)
        return path

    def list_branch(self, segment: int) -> Ints:
        """Return `segment` and its descendants."""
        members = np.flatnonzero(self.tree_ids == self.tree_ids[segment])
        return members[[segment in self.trace_to_root(member) for member in members.tolist()]]

    def get_proximal_junction(self, segment: int) -> int:
        """Return the junction at which the tree enters `segment`."""
        return int(self.graph.ends[segment, int(self.record.tables["segments"][segment]["reversed"])])

    def list_measured_segments(self, segment: int) -> Ints:
        """Return the segments that share the zone B measurement of `segment`; or only `segment`, if it has none."""
        has_same_width = self.zone_b_width_px == self.zone_b_width_px[segment]
        return np.union1d(np.flatnonzero(has_same_width & (self.tree_ids == self.tree_ids[segment])), [segment])

    def describe_position(self, position_xy: complex) -> str:
        """Return text such as "at 2 o'clock, near (410, 655)". The hour is omitted if there is no disc."""
        coordinates = f"near ({position_xy.real:.0f}, {position_xy.imag:.0f})"
        if self.vasculature.disc is None:
            return coordinates
        hour = (round(np.angle(1j * (position_xy - self.vasculature.centre)) * 6 / np.pi) - 1) % 12 + 1
        return f"at {hour} o'clock, {coordinates}"

    def describe_segments(self, segments: Ints) -> str:
        """Describe the position at which `segments` are nearest to the middle of zone B."""
        point_indices = np.flatnonzero(np.isin(self.graph.point_groups.group_ids, segments))
        nearest = np.abs(self.vasculature.distance_dd[point_indices] - ZONE_B_MIDDLE_DD).argmin()
        return self.describe_position(self.graph.xy[point_indices[nearest]])
