"""The table of regions: density, calibre, tortuosity and distance to the nearest vessel in each anatomical region."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from retigraph.analysis.labelling import Labelling
from retigraph.analysis.measures.coordinates import RetinalAxes
from retigraph.analysis.measures.density import CELL_SIZE_FRAME_PX, CoverageGrid, select_classes
from retigraph.analysis.measures.orientation import Orientation
from retigraph.analysis.measures.paths import estimate_segment_widths
from retigraph.analysis.measures.region_geometry import Region, RegionSet, place_regions
from retigraph.analysis.measures.windows import POINT_SPACING_DD, Windows
from retigraph.analysis.quality.gate import find_obstacle
from retigraph.analysis.vasculature import Vasculature
from retigraph.catalogue.measure import Missing
from retigraph.catalogue.vasculature import CLASS_PLURALS, REGIONS
from retigraph.core.arrays import Bools, Floats, Points, Table
from retigraph.core.curves import compute_step_lengths, divide_or_nan
from retigraph.core.rasters import sample_bilinear

MIN_VISIBLE_FRACTION = 0.95
# Vessels thinner than this are detected at the centre of the field more often than near its edge, so counting them
# would make a region's values depend on the camera's aim. Chosen on the training split of DeepDRiD-full.
WIDTH_RAMP_DD = (0.015, 0.025)
MIN_VESSEL_LENGTH_DD = 0.2  # of one class in a region, for its width or tortuosity
MEASURE_NAMES = tuple(measure.name for measure in REGIONS if measure.type is float)
NOT_VISIBLE = Missing(f"under {MIN_VISIBLE_FRACTION:.0%} of the region is visible")
# A quality rule nulls a quantity in every region if it nulls the corresponding measure of the whole image.
IMAGE_MEASURE_BY_QUANTITY = {
    "density": "vessel_density",
    "zone_b_density": "vessel_density_zone_b",
    "distance_dd": "vessel_density",
    "width_px": "crae_px",
    "tortuosity": "tortuosity",
}

type RegionValues = dict[str, float | Missing]


@dataclass(frozen=True)
class RegionInputs:
    """The per-point and per-cell arrays that are summed over regions and over the cells of the atlas."""

    vasculature: Vasculature
    labelling: Labelling
    windows: Windows
    grid: CoverageGrid

    @cached_property
    def class_points(self) -> dict[str, Bools]:
        """A mask of the points for each of "vessel", "artery" and "vein"."""
        classes = select_classes(self.vasculature, self.labelling.label)
        return {name: self.vasculature.point_groups.repeat(segments) for name, segments in classes.items()}

    @cached_property
    def quality_obstacles(self) -> dict[str, Missing | None]:
        """For each key of `IMAGE_MEASURE_BY_QUANTITY`, the reason why the photograph cannot support it, or None."""
        return {key: find_obstacle(self.vasculature, name) for key, name in IMAGE_MEASURE_BY_QUANTITY.items()}

    @cached_property
    def step_px(self) -> Floats:
        """The length of centreline that each point represents."""
        return compute_step_lengths(self.vasculature.graph.xy, self.vasculature.point_groups)

    @cached_property
    def segment_width_px(self) -> Floats:
        """The width of each point's segment."""
        return self.vasculature.point_groups.repeat(estimate_segment_widths(self.vasculature))

    @cached_property
    def inclusion(self) -> Floats:
        """Each point's weight, which rises from 0 to 1 across `WIDTH_RAMP_DD`."""
        return np.interp(self.segment_width_px / self.vasculature.disc_diameter_px, WIDTH_RAMP_DD, (0, 1))

    @cached_property
    def area_px(self) -> Floats:
        """The vessel area that each point represents, weighted by `inclusion`."""
        return self.step_px * self.segment_width_px * self.inclusion

    @cached_property
    def point_width_px(self) -> Floats:
        """Each point's measured width, or 0 if it has none."""
        return np.nan_to_num(self.vasculature.graph.points["width"].astype(float))

    @cached_property
    def width_weight(self) -> Floats:
        """Each point's weight in a mean width: its `area_px`, or 0 if it has no measured width."""
        return self.area_px * (self.point_width_px > 0)

    @cached_property
    def field_fraction(self) -> Floats:
        """The fraction of each cell of the coverage grid that is in the field of view."""
        return self.grid.field_fraction.astype(np.float32)

    @cached_property
    def distance_maps(self) -> dict[str, Floats]:
        """`compute_distance_map` for each class that has a vessel with an `inclusion` of at least 0.5."""
        selections = {name: points & (self.inclusion >= 0.5) for name, points in self.class_points.items()}
        return {name: self.compute_distance_map(points) for name, points in selections.items() if points.any()}

    def to_cells(self, xy: Points) -> Points:
        """Convert the photograph's pixel positions `xy` to positions on the coverage grid."""
        frame_xy = self.vasculature.graph.scene.frame.from_photograph(xy)
        return (frame_xy + 0.5 + 0.5j) / CELL_SIZE_FRAME_PX - 0.5 - 0.5j

    def compute_distance_map(self, is_selected: Bools) -> Floats:
        """Return each cell's distance in DD from the nearest centreline point marked in `is_selected`."""
        background = np.ones(self.grid.field_fraction.shape, np.uint8)
        cells = self.to_cells(self.vasculature.graph.xy[is_selected])
        indices = (np.rint(cells.imag).astype(int), np.rint(cells.real).astype(int))
        background.flat[np.ravel_multi_index(indices, background.shape, mode="clip")] = 0
        return cv2.distanceTransform(background, cv2.DIST_L2, 5) * np.float32(self.grid.cell_size_dd)


def measure_regions(inputs: RegionInputs, orientation: Orientation) -> Table:
    """Return the table of regions. Every region has a row; `missing` lists the reasons for its nulls."""
    rows: dict[str, RegionValues] = {}
    for region_set, axes in place_regions(inputs.vasculature, orientation):
        if isinstance(axes, Missing):
            rows |= {region.name: dict.fromkeys(MEASURE_NAMES, axes) for region in region_set.regions}
            continue
        columns = measure_areas(inputs, region_set, axes)
        columns |= measure_centrelines(inputs, region_set, axes, columns["visible_area_px"])
        for index, region in enumerate(region_set.regions):
            values = {name: float(column[index]) for name, column in columns.items()}
            rows[region.name] = mark_missing_values(inputs, region, axes, values)
    return {
        "id": np.arange(len(rows)) + 1,
        "name": np.array(list(rows)),
        **{name: np.array([to_float(row[name]) for row in rows.values()]) for name in MEASURE_NAMES},
        "missing": np.array([join_reasons(row) for row in rows.values()], object),
    }


def to_float(value: float | Missing) -> float:
    """Return `value`, or NaN if it is missing."""
    return np.nan if isinstance(value, Missing) else value


def join_reasons(values: RegionValues) -> str | None:
    """Return the distinct reasons for the missing `values`, or None if there are none."""
    return "; ".join(dict.fromkeys(value.reason for value in values.values() if isinstance(value, Missing))) or None


def measure_areas(inputs: RegionInputs, region_set: RegionSet, axes: RetinalAxes) -> dict[str, Floats]:
    """Return each region's `visible_fraction`, its `visible_area_px`, and its mean distances to vessels (or NaN)."""
    cells = inputs.to_cells(axes.to_photograph(region_set.lattice))
    in_field = sample_bilinear(inputs.field_fraction, cells).ravel()
    membership = region_set.lattice_membership
    visible_count = membership @ in_field
    columns = {
        "visible_fraction": np.minimum(visible_count / membership.sum(axis=1), 1),
        "visible_area_px": visible_count * (region_set.spacing * abs(axes.x_axis)) ** 2,
    }
    for name in inputs.class_points:
        distance_map = inputs.distance_maps.get(name)
        distance = np.nan if distance_map is None else sample_bilinear(distance_map, cells).ravel()
        columns[f"{name}_distance_dd"] = divide_or_nan(membership @ (distance * in_field), visible_count)
    return columns


def measure_centrelines(
    inputs: RegionInputs, region_set: RegionSet, axes: RetinalAxes, visible_area_px: Floats
) -> dict[str, Floats]:
    """Return each class's density, width and tortuosity in each region; NaN where it has too little vessel."""
    membership = region_set.compute_membership(axes.to_retina(inputs.vasculature.graph.xy)).astype(float)
    window_points = inputs.windows.point_index
    window_membership = membership[:, window_points]
    min_length_px = MIN_VESSEL_LENGTH_DD * inputs.vasculature.disc_diameter_px
    columns = {
        f"{name}_density": divide_or_nan(membership @ (inputs.area_px * points), visible_area_px)
        for name, points in inputs.class_points.items()
    }
    for label in CLASS_PLURALS:
        weight = inputs.width_weight * inputs.class_points[label]
        width = divide_or_nan(membership @ (weight * inputs.point_width_px), membership @ weight)
        has_width = membership @ (inputs.step_px * (weight > 0)) >= min_length_px
        columns[f"{label}_width_px"] = np.where(has_width, width, np.nan)
        class_windows = window_membership * inputs.class_points[label][window_points]
        has_windows = class_windows.sum(axis=1) * POINT_SPACING_DD >= MIN_VESSEL_LENGTH_DD
        columns[f"{label}_tortuosity"] = np.where(
            has_windows, inputs.windows.average_by_membership(class_windows), np.nan
        )
    return columns


def mark_missing_values(
    inputs: RegionInputs, region: Region, axes: RetinalAxes, values: dict[str, float]
) -> RegionValues:
    """Return the catalogue's measures of `region` from its raw `values`, with a reason in place of each invalid one."""
    if region.needs_y_sign and not axes.has_y_sign:
        return dict.fromkeys(MEASURE_NAMES, Missing("it is unclear which way up the photograph is"))
    marked: RegionValues = {"visible_fraction": values["visible_fraction"]}
    if values["visible_fraction"] < MIN_VISIBLE_FRACTION:
        return dict.fromkeys(MEASURE_NAMES, NOT_VISIBLE) | marked
    for name in MEASURE_NAMES[1:]:
        label, quantity = name.split("_", 1)
        counts_zone_b_vessels = region.name.startswith("zone_b") and quantity in ("density", "distance_dd")
        marked[name] = (
            (None if label == "vessel" else inputs.labelling.unlabelled_reason)
            or inputs.quality_obstacles["zone_b_density" if counts_zone_b_vessels else quantity]
            or (Missing(f"too few {CLASS_PLURALS.get(label, 'vessels')}") if np.isnan(values[name]) else values[name])
        )
    return marked
