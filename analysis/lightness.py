"""Lightness: a vessel's brightness relative to its neighbours. It separates the classes without the network."""

import cv2
import numpy as np

from retigraph.analysis.vasculature import LOG_INTENSITY_OFFSET, Vasculature
from retigraph.core.arrays import Floats
from retigraph.core.rasters import sample_nearest

BLURRED_RED_COLUMN = 12  # of Zhao's Table I; it approximates the red level beside a vessel
NEIGHBOURHOOD_SIGMA_DD = 0.7  # chosen on the training photographs of DRIVE and HRF
GRID_CELLS = 64  # across the field, in the map of local means


def compute_contrasts(vessels: Vasculature) -> Floats:
    """Return how much darker each point is than its background, in red and in green, shape (2, points).

    Each channel's unit is the standard deviation of its segment means.
    """
    graph = vessels.graph
    background = graph.point_groups.repeat(graph.features[:, BLURRED_RED_COLUMN])
    red = np.log((background + LOG_INTENSITY_OFFSET) / (graph.points["red"] + LOG_INTENSITY_OFFSET))
    contrasts = np.stack([red, vessels.contrast])
    scales = [graph.point_groups.mean(row, vessels.point_weights).std() if len(row) else 0 for row in contrasts]
    return contrasts / (np.array(scales)[:, None] + 1e-6)


def subtract_local_mean(vessels: Vasculature, values: Floats, sigma_dd: float = NEIGHBOURHOOD_SIGMA_DD) -> Floats:
    """Subtract from per-point `values` their Gaussian mean over nearby vessels, weighted by vessel width."""
    frame = vessels.graph.scene.frame
    cell_size = frame.span / GRID_CELLS
    grid = np.arange(GRID_CELLS**2).reshape(GRID_CELLS, GRID_CELLS)
    cell = sample_nearest(grid, (vessels.graph.xy - complex(frame.left, frame.top)) / cell_size)
    weight = vessels.graph.point_groups.repeat(vessels.active * vessels.mask_width_px) * vessels.point_weights
    sums = np.dstack([np.bincount(cell, terms, grid.size).astype(float)[grid] for terms in (weight * values, weight)])
    blurred = cv2.GaussianBlur(sums, (0, 0), sigma_dd * vessels.disc_diameter_px / cell_size)
    weighted_sum, weight_sum = blurred.reshape(-1, 2)[cell].T
    return values - weighted_sum / (weight_sum + 1e-12)


def compute_lightness(vessels: Vasculature) -> Floats:
    """Return each point's lightness: positive where its contrast is lower than that of the vessels nearby."""
    return subtract_local_mean(vessels, -compute_contrasts(vessels).mean(axis=0))
