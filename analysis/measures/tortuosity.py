"""Tortuosity of whole curves: arc over chord, Hart's curvature measures and Grisan's density."""

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import ArrayLike

from retigraph.core.arrays import Floats, Ints, Points
from retigraph.core.curves import (
    RaggedIndex,
    compute_arc_lengths,
    compute_step_lengths,
    divide_or_nan,
    resample_curves,
    smooth_curves,
)
from retigraph.core.errors import InputError
from retigraph.core.rasters import to_xy_array

MIN_BEND_RADIANS = 0.1  # a run of constant curvature sign that turns by less counts as straight
MIN_CHORD_FRACTION = 0.05  # of the arc length; a curve with a shorter chord is a loop, and has no tortuosity
POINTS_PER_WAVELENGTH = 12
PIXEL_CHAIN_WAVELENGTH_PX = 24  # shorter waves in a chain of integer pixels are quantisation noise
# The path through ordered points is at most this many times as long as their minimum spanning tree.
MAX_PIXEL_CHAIN_DETOUR = 1.25
MAX_DETOUR = 2.0
NEIGHBOUR_COUNT = 9  # of each point, in the graph whose spanning tree is computed


@dataclass(frozen=True)
class Tortuosity:
    """The tortuosity measures of one centreline. Lengths are in the unit of its coordinates."""

    length: float
    arc_chord: float
    total_curvature: float
    total_squared_curvature: float
    mean_curvature: float
    mean_squared_curvature: float
    curvature_per_chord: float
    squared_curvature_per_chord: float
    density: float
    inflections: int


def tortuosity(xy: ArrayLike, *, smoothing: float | None = None) -> Tortuosity:
    """Measure the tortuosity of one vessel's centreline.

    Parameters
    ----------
    xy : array_like of shape (n, 2)
        The centreline's points, in order from one end to the other. They may be unevenly spaced.
    smoothing : float, optional
        The cut-off wavelength of the smoothing filter, in the unit of `xy`. The default is 1/40 of the length, limited
        to between 3 and 16 point spacings and to 1/10 of the length. For a chain of integer pixels it is 24.

    Returns
    -------
    Tortuosity
        Arc over chord from end to end, Hart's curvature measures, and Grisan's density and inflection count.

    Raises
    ------
    InputError
        If the points are not in path order (as with `numpy.argwhere`), or form a closed loop.
    """
    points, is_pixel_chain = parse_centreline(xy)
    arc_length = compute_arc_lengths(points, RaggedIndex.from_parts([points]))
    if smoothing is None:
        smoothing = choose_wavelength(arc_length, is_pixel_chain)
    if not smoothing > 0:
        raise InputError(f"smoothing must be above 0, not {smoothing}")
    wavelength = max(smoothing, arc_length[-1] / 20_000)
    sample_count = int(4 * POINTS_PER_WAVELENGTH * arc_length[-1] / wavelength) + 4
    samples = scipy.interpolate.CubicSpline(arc_length, points)(np.linspace(0, arc_length[-1], sample_count))
    columns = measure_curves(*filter_curves(samples, RaggedIndex.from_parts([samples]), wavelength))
    values = {name: column[0].item() for name, column in columns.items()}
    if np.isnan(values["tortuosity"]):
        raise InputError("xy is a closed loop, which has no chord")
    values["inflections"] = int(values["inflections"])
    return Tortuosity(arc_chord=values.pop("tortuosity"), density=values.pop("tortuosity_density"), **values)


def parse_centreline(xy: ArrayLike) -> tuple[Points, bool]:
    """Validate `xy`, and return its points without consecutive duplicates and whether all are integer pixels."""
    coordinates = np.asarray(xy, float)
    if coordinates.ndim != 2 or coordinates.shape[1] != 2 or not np.isfinite(coordinates).all():
        raise InputError("xy must be an (n, 2) array of finite x and y")
    points = coordinates @ (1, 1j)
    points = points[np.abs(np.diff(points, prepend=np.inf)) > 1e-9 * np.abs(coordinates).max(initial=0)]
    if len(points) < 2:
        raise InputError("xy needs at least two different points")
    is_pixel_chain = np.array_equal(coordinates, np.round(coordinates))
    if compute_detour(points) > (MAX_PIXEL_CHAIN_DETOUR if is_pixel_chain else MAX_DETOUR):
        raise InputError("xy is not in order along one vessel: trace its pixels from one end to the other first")
    return points, is_pixel_chain


def compute_detour(points: Points) -> float:
    """Return the length of the path through `points` divided by the length of their minimum spanning tree."""
    count = len(points)
    step_lengths = np.abs(np.diff(points))
    coordinates = to_xy_array(points)
    distances, neighbours = scipy.spatial.KDTree(coordinates).query(coordinates, min(count, NEIGHBOUR_COUNT))
    edges = (np.repeat(np.arange(count), distances.shape[1]), neighbours.ravel())
    neighbour_graph = scipy.sparse.csr_array((distances.ravel(), edges), (count, count))
    connected_graph = neighbour_graph.maximum(scipy.sparse.diags_array(step_lengths, offsets=1))
    return float(step_lengths.sum() / scipy.sparse.csgraph.minimum_spanning_tree(connected_graph).sum())


def choose_wavelength(arc_length: Floats, is_pixel_chain: bool) -> float:
    """Return the default smoothing wavelength for a curve whose points lie at `arc_length`."""
    spacing = float(np.median(np.diff(arc_length)))
    if is_pixel_chain and spacing < 2:
        return PIXEL_CHAIN_WAVELENGTH_PX
    return float(np.clip(arc_length[-1] / 40, min(3 * spacing, arc_length[-1] / 10), 16 * spacing))


def filter_curves(xy: Points, groups: RaggedIndex, wavelength: float) -> tuple[Points, RaggedIndex]:
    """Resample each curve at `POINTS_PER_WAVELENGTH` points per `wavelength`, and remove the shorter waves."""
    xy, groups = resample_curves(xy, groups, wavelength / POINTS_PER_WAVELENGTH)
    return smooth_curves(xy, groups, POINTS_PER_WAVELENGTH), groups


def measure_curves(xy: Points, groups: RaggedIndex) -> dict[str, Floats]:
    """Return `length` and the catalogue's `CURVE_MEASURES` for each curve of `filter_curves`; NaN for a loop."""
    arc = groups.sum(compute_step_lengths(xy, groups))
    chord = np.abs(xy[groups.last_indices] - xy[groups.first_indices])
    turn = np.angle((xy[groups.shift_indices(1)] - xy) * (xy - xy[groups.shift_indices(-1)]).conj())
    turn[groups.first_indices] = 0
    turn[groups.last_indices] = 0
    total_curvature = groups.sum(np.abs(turn))
    total_squared_curvature = divide_or_nan(groups.sum(turn**2) * (groups.sizes - 1), arc)
    inflection_count, excess = measure_inflections(xy, groups, turn)
    measures = {
        "tortuosity": np.maximum(divide_or_nan(arc, chord), 1),
        "total_curvature": total_curvature,
        "total_squared_curvature": total_squared_curvature,
        "mean_curvature": divide_or_nan(total_curvature, arc),
        "mean_squared_curvature": divide_or_nan(total_squared_curvature, arc),
        "curvature_per_chord": divide_or_nan(total_curvature, chord),
        "squared_curvature_per_chord": divide_or_nan(total_squared_curvature, chord),
        "tortuosity_density": divide_or_nan(inflection_count / (inflection_count + 1) * excess, arc),
        "inflections": inflection_count,
    }
    is_open = chord > MIN_CHORD_FRACTION * arc
    return {"length": arc} | {name: np.where(is_open, values, np.nan) for name, values in measures.items()}


def measure_inflections(xy: Points, groups: RaggedIndex, turn: Floats) -> tuple[Ints, Floats]:
    """Return each curve's inflection count, and its sum of (arc / chord - 1) over the pieces between inflections.

    `turn` is the signed angle at each point. An inflection lies midway between two bends of opposite sign.
    """
    runs = groups.split_at_changes(turn > 0)
    run_turn = runs.sum(turn)
    is_bend = np.abs(run_turn) > MIN_BEND_RADIANS
    bend_first = runs.first_indices[is_bend]
    bend_last = runs.last_indices[is_bend]
    is_positive = run_turn[is_bend] > 0
    is_same_curve = groups.group_ids[bend_first[1:]] == groups.group_ids[bend_first[:-1]]
    inflections = (bend_last[:-1] + bend_first[1:])[(is_positive[1:] != is_positive[:-1]) & is_same_curve] // 2
    start = np.sort(np.append(groups.first_indices, inflections))
    end = np.sort(np.append(inflections, groups.last_indices))
    arc_length = compute_arc_lengths(xy, groups)
    excess = np.maximum(divide_or_nan(arc_length[end] - arc_length[start], np.abs(xy[end] - xy[start])) - 1, 0)
    inflection_count = np.bincount(groups.group_ids[inflections], minlength=len(groups))
    return inflection_count, np.bincount(groups.group_ids[start], excess, len(groups)).astype(float, copy=False)
