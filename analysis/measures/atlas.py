"""One image's contribution to an atlas. `core.atlas_map` defines the grid and the encoding."""

import numpy as np

from retigraph.analysis.measures.coordinates import RetinalAxes, build_retinal_axes
from retigraph.analysis.measures.orientation import Orientation
from retigraph.analysis.measures.regions import RegionInputs
from retigraph.core import atlas_map
from retigraph.core.arrays import Bools, Floats, Ints
from retigraph.core.curves import divide_or_nan
from retigraph.core.rasters import sample_bilinear

CELL_COUNT = atlas_map.ROW_COUNT * atlas_map.COLUMN_COUNT
REGION_QUANTITIES = {"density": "density", "calibre": "width_px", "tortuosity": "tortuosity"}


def build_atlas_map(inputs: RegionInputs, orientation: Orientation) -> bytes | None:
    """Return the image's encoded atlas map; None if it lacks retinal coordinates or artery and vein labels."""
    axes = build_retinal_axes(inputs.vasculature, orientation)
    if axes is None or not axes.has_y_sign or inputs.labelling.unlabelled_reason:
        return None
    cells = atlas_map.find_cells(axes.to_retina(inputs.vasculature.graph.xy))
    by_class = [measure_cells(inputs, np.where(inputs.class_points[name], cells, -1)) for name in atlas_map.CLASSES]
    is_visible = find_visible_cells(inputs, axes)
    layers = {
        name: np.where(is_visible, np.reshape([each[name] for each in by_class], atlas_map.LAYER_SHAPE), np.nan)
        for name in atlas_map.MEASURES
    }
    for name, quantity in REGION_QUANTITIES.items():
        if inputs.quality_obstacles[quantity]:
            layers[name][:] = np.nan
    return atlas_map.encode_map(layers)


def find_visible_cells(inputs: RegionInputs, axes: RetinalAxes) -> Bools:
    """Return whether all four corners of each cell are in the field of view, shape (row_count, column_count)."""
    corners = inputs.to_cells(axes.to_photograph(atlas_map.compute_cell_corners()))
    in_field = sample_bilinear(inputs.field_fraction, corners) > 0.5
    return in_field[:-1, :-1] & in_field[:-1, 1:] & in_field[1:, :-1] & in_field[1:, 1:]


def sum_by_cell(cells: Ints, values: Floats) -> Floats:
    """Return the sum of `values` in each cell, omitting those whose entry in `cells` is -1."""
    return np.bincount(cells + 1, values, CELL_COUNT + 1)[1:].astype(float, copy=False)


def measure_cells(inputs: RegionInputs, point_cells: Ints) -> dict[str, Floats]:
    """Return each of `atlas_map.MEASURES` per cell, weighted as in the table of regions, for the points in a cell."""
    point_area_dd = inputs.area_px / inputs.vasculature.disc_diameter_px**2
    width_dd = inputs.point_width_px / inputs.vasculature.disc_diameter_px
    width_weight = inputs.width_weight
    tortuosity = inputs.windows.compute_tortuosity(point_cells[inputs.windows.point_index], CELL_COUNT)
    return {
        "density": sum_by_cell(point_cells, point_area_dd) / atlas_map.CELL_SIZE_DD**2,
        "calibre": divide_or_nan(
            sum_by_cell(point_cells, width_weight * width_dd), sum_by_cell(point_cells, width_weight)
        ),
        "tortuosity": np.sqrt(tortuosity - 1),
    }
