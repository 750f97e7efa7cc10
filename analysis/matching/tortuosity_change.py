"""The change in tortuosity of matched vessels between two photographs.

The measure is the image's windowed tortuosity, restricted to the windows that both photographs have. Averages and
noise levels are in terms of the root excess, sqrt(arc / chord - 1). The noise levels were measured between repeat
photographs in the training splits of FIRE and Mexico.
"""

from dataclasses import astuple, dataclass, replace

import numpy as np

from retigraph.analysis.matching.estimate import MIN_MATCH_COUNT, MIN_POINT_COUNT, Estimate
from retigraph.analysis.matching.vessel_matching import VesselMatch, VesselPoints
from retigraph.analysis.measures.windows import WINDOW_LENGTH_DD, build_windows, smooth_vessels
from retigraph.analysis.vasculature import Vasculature
from retigraph.catalogue.measure import Missing
from retigraph.core.arrays import Bools, Floats
from retigraph.core.curves import compute_arc_lengths, divide_or_nan
from retigraph.core.warp import Warp

MATCH_NOISE = 0.0055  # of the change in a match that is 1 DD long
SHARED_NOISE = 0.001  # common to all vessels: a low-contrast photograph has rougher centrelines


@dataclass(frozen=True)
class TortuosityChange:
    """The root excess of one match in each photograph."""

    first_root_excess: float
    second_root_excess: float
    length_dd: float
    weight: float

    @property
    def estimate(self) -> Estimate:
        noise = MATCH_NOISE / np.sqrt(self.length_dd)
        return convert_root_excess(self.first_root_excess, self.second_root_excess, noise)


def measure_tortuosity_changes(
    first: VesselPoints, second: VesselPoints, warp: Warp, matches: list[VesselMatch]
) -> dict[VesselMatch, TortuosityChange]:
    """Measure each match that has `MIN_POINT_COUNT` common windows, in the second photograph's geometry and DD."""
    warped = warp_vasculature(first, second.vasculature, warp)
    first_excess, first_weight = compute_point_root_excess(first, warped)
    second_excess, second_weight = compute_point_root_excess(second, second.vasculature)
    arc_length_px = compute_arc_lengths(warped.graph.xy[first.point_indices], first.point_groups)
    changes = {}
    for match in matches:
        arc_length_dd = arc_length_px[match.first_indices] / warped.disc_diameter_px
        weights = np.sqrt(first_weight[match.first_indices] * second_weight[match.second_indices])
        weights *= is_window_contained(arc_length_dd)
        is_used = weights > 0
        if is_used.sum() >= MIN_POINT_COUNT:
            changes[match] = TortuosityChange(
                float(np.average(first_excess[match.first_indices[is_used]], weights=weights[is_used])),
                float(np.average(second_excess[match.second_indices[is_used]], weights=weights[is_used])),
                float(np.ptp(arc_length_dd)),
                float(weights.sum()),
            )
    return changes


def warp_vasculature(first: VesselPoints, second: Vasculature, warp: Warp) -> Vasculature:
    """Return the graph of `first` mapped by `warp` into the scene of `second`."""
    graph = first.vasculature.graph
    points = graph.points.copy()
    points["xy"] = warp(graph.xy)
    points["extent"] = points["extent"] * warp.compute_width_factor(graph.xy, first.centrelines.tangent)
    return Vasculature(replace(graph, scene=second.graph.scene, points=points), second.disc)


def compute_point_root_excess(vessels: VesselPoints, vasculature: Vasculature) -> tuple[Floats, Floats]:
    """Return the root excess and the weight of the window centred on each point; the weight is 0 if there is none."""
    windows = build_windows(vasculature, smooth_vessels(vasculature, vessels.point_indices, vessels.point_groups))
    index = vessels.inverse_indices[windows.point_index]
    point_count = len(vessels.point_indices)
    weight = np.bincount(index, windows.weight, point_count).astype(float, copy=False)
    weighted_sum = np.bincount(index, windows.weight * np.sqrt(windows.arc_chord - 1), point_count)
    return divide_or_nan(weighted_sum, weight), weight


def is_window_contained(arc_length_dd: Floats) -> Bools:
    """Return whether the window centred on each point lies within the match, beyond which the vessels may diverge."""
    margin = WINDOW_LENGTH_DD / 2
    return (arc_length_dd - arc_length_dd[0] > margin) & (arc_length_dd[-1] - arc_length_dd > margin)


def pool_tortuosity_changes(changes: list[TortuosityChange]) -> Estimate | Missing:
    """Return the weighted mean of `changes`, with an interval from their scatter."""
    if len(changes) < MIN_MATCH_COUNT:
        return Missing(f"fewer than {MIN_MATCH_COUNT} vessels in common")
    first, second, _, weights = np.array([astuple(change) for change in changes]).T
    weights = weights / weights.sum()
    variance = weights**2 @ (second - first - weights @ (second - first)) ** 2 / (1 - weights @ weights)
    return convert_root_excess(float(weights @ first), float(weights @ second), float(np.sqrt(variance)))


def convert_root_excess(first: float, second: float, noise: float) -> Estimate:
    """Return the change in tortuosity from two root excesses and the standard deviation `noise` of their difference."""
    return Estimate(second**2 - first**2, float(np.hypot(noise, SHARED_NOISE)) * (first + second))
