"""Tortuosity as arc over chord in fixed-length windows that slide along each vessel and through its junctions.

Arc over chord grows with the length over which it is measured. Measured between bifurcations, it would rise wherever
a bifurcation is not detected.
"""

from dataclasses import dataclass

import numpy as np

from retigraph.analysis.measures.tortuosity import MIN_CHORD_FRACTION, POINTS_PER_WAVELENGTH, filter_curves
from retigraph.analysis.vasculature import Vasculature
from retigraph.core.arrays import Floats, Ints, Points
from retigraph.core.curves import (
    RaggedIndex,
    compute_arc_lengths,
    compute_step_lengths,
    divide_or_nan,
    find_resampling_indices,
)

# The constants were chosen on repeat photographs in the training splits of FIRE and Mexico.
WINDOW_LENGTH_DD = 0.4
SMOOTHING_WAVELENGTH_DD = 0.2  # shorter waves are noise of the centreline
POINT_SPACING_DD = SMOOTHING_WAVELENGTH_DD / POINTS_PER_WAVELENGTH
# At a junction or in a gap, a larger turn between two chords of this length joins two different vessels.
MAX_TURN_RADIANS = np.radians(60)
TURN_CHORD_DD = 0.15
MIN_VESSEL_PROBABILITY = 128  # of 255; a point with less lies in a bridged gap
WEIGHT_DECAY_DD = 3.0  # the weight is 1/e at this distance from the disc: the camera's aim limits the visible periphery


@dataclass(frozen=True)
class SmoothedVessels:
    """Each vessel's smoothed centreline, with points `POINT_SPACING_DD` apart.

    Attributes
    ----------
    xy : ndarray of complex
        Offsets from the disc's centre, in DD.
    point_groups : RaggedIndex
        Groups the points by vessel.
    source_indices : ndarray of int
        The nearest point of the graph.
    false_turn_count : ndarray of int
        The cumulative count of turns over `MAX_TURN_RADIANS` at junctions and in gaps.
    """

    xy: Points
    point_groups: RaggedIndex
    source_indices: Ints
    false_turn_count: Ints


@dataclass(frozen=True)
class Windows:
    """The tortuosity windows of an image. Each array has shape (window_count,)."""

    vessel: Ints
    arc_chord: Floats
    distance_dd: Floats  # from the disc's centre to the window's midpoint
    weight: Floats
    point_index: Ints  # the point of the graph nearest to the window's midpoint

    def compute_tortuosity(self, group_ids: Ints, group_count: int) -> Floats:
        """Return `average_arc_chord` for each group. `group_ids` is per window, and -1 omits a window."""
        return average_arc_chord(self.arc_chord, self.weight, group_ids + 1, group_count + 1)[1:]

    def average_by_membership(self, membership: Floats) -> Floats:
        """Return the tortuosity of overlapping groups. `membership` is 0 or 1, shape (group_count, window_count)."""
        weighted_sum = membership @ (self.weight * np.sqrt(self.arc_chord - 1))
        return 1 + divide_or_nan(weighted_sum, membership @ self.weight) ** 2


def average_arc_chord(arc_chord: Floats, weight: Floats, group_ids: Ints, group_count: int) -> Floats:
    """Return each group's weighted mean of `arc_chord`, averaged as sqrt(arc_chord - 1); NaN for an empty group.

    That square root is proportional to the angle turned, so one sharp bend does not dominate the mean.
    """
    weighted_sum = np.bincount(group_ids, weight * np.sqrt(arc_chord - 1), group_count)
    return 1 + divide_or_nan(weighted_sum, np.bincount(group_ids, weight, group_count)) ** 2


def smooth_vessels(vasculature: Vasculature, point_indices: Ints, groups: RaggedIndex) -> SmoothedVessels:
    """Smooth the vessels whose ordered points are `point_indices`, grouped by `groups`.

    Points inside junctions are omitted, because consecutive segments may not be aligned there.
    """
    point_segment = vasculature.point_groups.group_ids
    is_kept = (vasculature.end_distance_px.min(axis=0) > vasculature.mask_width_px[point_segment])[point_indices]
    is_kept[groups.first_indices] = True
    is_kept[groups.last_indices] = True
    kept_groups = RaggedIndex(groups.sum(is_kept).astype(int))
    xy = (vasculature.graph.xy[point_indices] - vasculature.centre) / vasculature.disc_diameter_px
    nearest = np.flatnonzero(is_kept)[find_resampling_indices(xy[is_kept], kept_groups, POINT_SPACING_DD)]
    segments = point_segment[point_indices]
    is_junction = segments != segments[groups.shift_indices(1)]
    is_gap = vasculature.graph.points["vessel"][point_indices] < MIN_VESSEL_PROBABILITY
    false_turn_count = np.cumsum((is_junction | is_gap) & (compute_turn_angles(xy, groups) > MAX_TURN_RADIANS))
    smoothed_xy, smoothed_groups = filter_curves(xy[is_kept], kept_groups, SMOOTHING_WAVELENGTH_DD)
    return SmoothedVessels(smoothed_xy, smoothed_groups, point_indices[nearest], false_turn_count[nearest])


def compute_turn_angles(xy: Points, groups: RaggedIndex) -> Floats:
    """Return the angle in radians at each point between the chords `TURN_CHORD_DD` before and after it."""
    if not len(groups):
        return np.empty(0)
    arc_length = np.cumsum(compute_step_lengths(xy, groups) + (groups.offsets == 0))  # curves concatenated, 1 apart
    start = groups.repeat(arc_length[groups.first_indices])
    end = groups.repeat(arc_length[groups.last_indices])
    before = np.interp(np.clip(arc_length - TURN_CHORD_DD, start, end), arc_length, xy)
    after = np.interp(np.clip(arc_length + TURN_CHORD_DD, start, end), arc_length, xy)
    return np.abs(np.angle((after - xy) * (xy - before).conj()))


def compute_sliding_arc_chord(xy: Points, groups: RaggedIndex) -> tuple[Ints, Ints, Floats]:
    """Return the first index, last index and arc over chord of each window on curves sampled at `POINT_SPACING_DD`."""
    step_count = round(WINDOW_LENGTH_DD / POINT_SPACING_DD)
    arc_length = compute_arc_lengths(xy, groups)
    first = np.flatnonzero(groups.offsets + step_count < groups.repeat(groups.sizes))
    last = first + step_count
    arc_chord = divide_or_nan(arc_length[last] - arc_length[first], np.abs(xy[last] - xy[first]))
    return first, last, np.maximum(arc_chord, 1)


def build_windows(vasculature: Vasculature, smoothed: SmoothedVessels) -> Windows:
    """Return every window that contains no false turn.

    The weight is proportional to the vessel's cross-section, because thin vessels are detected only in sharp images.
    """
    first, last, arc_chord = compute_sliding_arc_chord(smoothed.xy, smoothed.point_groups)
    has_no_false_turn = smoothed.false_turn_count[last] == smoothed.false_turn_count[first]
    is_valid = has_no_false_turn & (arc_chord < 1 / MIN_CHORD_FRACTION)
    midpoint = (first + last)[is_valid] // 2
    distance_dd = np.abs(smoothed.xy[midpoint])
    point_index = smoothed.source_indices[midpoint]
    width_px = vasculature.mask_width_px[vasculature.point_groups.group_ids[point_index]]
    weight = width_px**2 * np.exp(-((distance_dd / WEIGHT_DECAY_DD) ** 2))
    return Windows(smoothed.point_groups.group_ids[midpoint], arc_chord[is_valid], distance_dd, weight, point_index)
