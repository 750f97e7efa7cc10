"""Vessel density and fractal dimension over the visible part of the field, zone B and zone C."""

from dataclasses import dataclass

import numpy as np

from retigraph.analysis.labelling import Labelling
from retigraph.analysis.measures.zones import ZONE_B_DD, ZONE_C_DD, Ring, is_in_ring
from retigraph.analysis.quality.gate import find_obstacle
from retigraph.analysis.vasculature import Vasculature
from retigraph.catalogue.measure import Missing, Value
from retigraph.core.arrays import Bools, Floats, Ints, Points
from retigraph.core.curves import compute_step_lengths, resample_curves
from retigraph.core.rasters import compute_pixel_positions, downsample_image, fill_polygon
from retigraph.graph import ARTERY, VEIN

RINGS_BY_SUFFIX = {"": (0.0, np.inf), "_zone_b": ZONE_B_DD, "_zone_c": ZONE_C_DD}
FIELD_BOX_FRACTIONS = 2.0 ** -np.arange(3, 8.5, 0.5)  # box sizes, as fractions of the field's diameter
ZONE_BOX_SIZES_DD = 2.0 ** -np.arange(2, 5.5, 0.5)  # a zone is too narrow for larger boxes
CELL_SIZE_FRAME_PX = 4
MIN_VISIBLE_FRACTION = 0.5
MIN_CENTRELINE_FRAME_PX = 50


@dataclass(frozen=True)
class CoverageGrid:
    """The frame downsampled to cells of `CELL_SIZE_FRAME_PX`. Each array has shape (row_count, column_count)."""

    field_fraction: Floats  # of each cell that is in the field of view
    vessel_fraction: Floats  # of each cell that is vessel
    distance_dd: Floats  # from the disc's centre
    cell_size_dd: float


def build_coverage_grid(vasculature: Vasculature) -> CoverageGrid:
    """Downsample the field of view and the vessel mask."""
    graph = vasculature.graph
    frame = graph.scene.frame
    field = fill_polygon(frame.from_photograph(graph.scene.outline), graph.mask.shape) * np.uint8(255)
    field_fraction = downsample_image(field, CELL_SIZE_FRAME_PX) / 255
    cell_xy = frame.to_photograph(compute_pixel_positions(field_fraction.shape, CELL_SIZE_FRAME_PX))
    return CoverageGrid(
        field_fraction=field_fraction,
        vessel_fraction=downsample_image(graph.mask_probability, CELL_SIZE_FRAME_PX) / 255,
        distance_dd=np.abs(cell_xy - vasculature.centre) / vasculature.disc_diameter_px,
        cell_size_dd=CELL_SIZE_FRAME_PX * frame.pixel_size / vasculature.disc_diameter_px,
    )


def compute_visible_fraction(grid: CoverageGrid, ring: Ring) -> float:
    """Return the fraction of `ring` that is in the field of view."""
    visible_area = grid.field_fraction[is_in_ring(grid.distance_dd, ring)].sum() * grid.cell_size_dd**2
    return min(1.0, float(visible_area / (np.pi * (ring[1] ** 2 - ring[0] ** 2))))


def select_classes(vasculature: Vasculature, segment_labels: Ints) -> dict[str, Bools]:
    """Return a mask of the segments for each of "vessel", "artery" and "vein". Dropped segments are in none."""
    is_kept = vasculature.active | vasculature.on_disc
    return {
        "vessel": is_kept,
        "artery": is_kept & (segment_labels == ARTERY),
        "vein": is_kept & (segment_labels == VEIN),
    }


def count_occupied_boxes(coordinates: Floats) -> int:
    """Return the number of unit squares that contain a point of `coordinates`, shape (2, point_count)."""
    boxes = np.floor(coordinates)
    column, row = boxes - boxes.min(axis=1, keepdims=True)
    return int(np.count_nonzero(np.bincount((row * (column.max() + 1) + column).astype(np.intp))))


def compute_fractal_dimension(xy: Points, box_sizes: Floats, ring_width: float = np.inf) -> float:
    """Return the box-counting dimension of `xy`, on grids that have a vertex at the origin.

    The counts are corrected for boxes that overhang a ring of `ring_width`. Without the correction, a straight vessel
    that crosses the ring would have a dimension below 1.
    """
    coordinates = np.array([xy.real, xy.imag], np.float32)
    counts = np.array([count_occupied_boxes(coordinates / size) for size in box_sizes.tolist()])
    return float(-np.polyfit(np.log(box_sizes), np.log(counts / (1 + 4 / np.pi * box_sizes / ring_width)), 1)[0])


def measure_zone_visibility(vasculature: Vasculature, grid: CoverageGrid) -> dict[str, Value]:
    """Return `zone_b_visible` and `zone_c_visible`."""
    no_disc = Missing("no disc") if vasculature.disc is None else None
    return {
        "zone_b_visible": no_disc or compute_visible_fraction(grid, ZONE_B_DD),
        "zone_c_visible": no_disc or compute_visible_fraction(grid, ZONE_C_DD),
    }


def find_density_obstacle(vasculature: Vasculature, grid: CoverageGrid, suffix: str) -> Missing | None:
    """Return the reason why the ring `RINGS_BY_SUFFIX[suffix]` cannot be measured, if there is one."""
    if suffix and vasculature.disc is None:
        return Missing("no disc")
    if suffix and compute_visible_fraction(grid, RINGS_BY_SUFFIX[suffix]) < MIN_VISIBLE_FRACTION:
        return Missing("under half of the zone is visible")
    return find_obstacle(vasculature, f"vessel_density{suffix}")


def measure_density(vasculature: Vasculature, labelling: Labelling, grid: CoverageGrid) -> dict[str, Value]:
    """Return the density and the fractal dimension of each class in each ring of `RINGS_BY_SUFFIX`."""
    groups = vasculature.point_groups
    frame = vasculature.graph.scene.frame
    disc_diameter = vasculature.disc_diameter_px
    point_area = compute_step_lengths(vasculature.graph.xy, groups) * vasculature.graph.points["extent"]
    dense_xy, dense_groups = resample_curves(vasculature.graph.xy - vasculature.centre, groups, frame.pixel_size)
    values: dict[str, Value] = {}
    for suffix, ring in RINGS_BY_SUFFIX.items():
        ring_obstacle = find_density_obstacle(vasculature, grid, suffix)
        cells = is_in_ring(grid.distance_dd, ring)
        points = is_in_ring(vasculature.distance_dd, ring)
        dense_points = is_in_ring(np.abs(dense_xy) / disc_diameter, ring)
        box_sizes = ZONE_BOX_SIZES_DD * disc_diameter if suffix else FIELD_BOX_FRACTIONS * frame.span
        for name, segments in select_classes(vasculature, labelling.label).items():
            xy = dense_xy[dense_points & segments[dense_groups.group_ids]]
            too_few = Missing("too few vessels") if len(xy) < MIN_CENTRELINE_FRAME_PX else None
            obstacle = ring_obstacle or (None if name == "vessel" else labelling.unlabelled_reason) or too_few
            # The mask gives the area of all vessels, and the centrelines give this class's fraction of it.
            fraction = point_area[points & segments[groups.group_ids]].sum() / max(point_area[points].sum(), 1e-9)
            values[f"{name}_density{suffix}"] = obstacle or float(
                fraction * grid.vessel_fraction[cells].sum() / grid.field_fraction[cells].sum()
            )
            values[f"{name}_fractal_dimension{suffix}".removeprefix("vessel_")] = obstacle or compute_fractal_dimension(
                xy, box_sizes, (ring[1] - ring[0]) * disc_diameter
            )
    return values
