"""Many curves stored in one flat array. Points are complex numbers, x + iy, so angles and lengths take one call."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy
from numpy.typing import NDArray

from retigraph.core.arrays import Bools, Floats, Ints, Points

type Numbers = Floats | Ints | Bools

MIN_RESAMPLED_POINT_COUNT = 4


@dataclass(frozen=True)
class RaggedIndex:
    """Divides a flat array into consecutive groups, such as the points of each curve.

    Attributes
    ----------
    sizes : (group_count,) array
        The number of elements in each group. A group may be empty.
    """

    sizes: Ints

    @classmethod
    def from_parts(cls, parts: Sequence[Sized]) -> RaggedIndex:
        """Return the index of the concatenation of `parts`, with one group per part."""
        return cls(np.array([len(part) for part in parts], dtype=np.intp))

    @classmethod
    def from_equal_values(cls, values: Ints | Bools) -> RaggedIndex:
        """Return an index with one group for each run of equal consecutive `values`."""
        changes = np.flatnonzero(values[1:] != values[:-1]) + 1
        return cls(np.diff(changes, prepend=0, append=len(values)) if len(values) else changes)

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def first_indices(self) -> Ints:
        """The index of each group's first element, shape (group_count,)."""
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def last_indices(self) -> Ints:
        """The index of each group's last element, shape (group_count,)."""
        return np.cumsum(self.sizes) - 1

    @cached_property
    def group_ids(self) -> Ints:
        """The group of each element, shape (element_count,)."""
        return np.repeat(np.arange(len(self)), self.sizes)

    @cached_property
    def offsets(self) -> Ints:
        """The index of each element within its group, shape (element_count,)."""
        return np.arange(len(self.group_ids)) - self.repeat(self.first_indices)

    def repeat[T: np.generic](self, values: NDArray[T]) -> NDArray[T]:
        """Expand `values`, one per group, to one per element."""
        return np.repeat(values, self.sizes)

    def split[T: np.generic](self, values: NDArray[T]) -> list[NDArray[T]]:
        """Return a view of `values` for each group."""
        bounds = zip(self.first_indices.tolist(), self.last_indices.tolist(), strict=True)
        return [values[first : last + 1] for first, last in bounds]

    def sum(self, values: Numbers) -> Floats:
        """Return the sum of `values` per group, shape (group_count,)."""
        sums = np.zeros(len(self))
        is_nonempty = self.sizes > 0
        sums[is_nonempty] = np.add.reduceat(values, self.first_indices[is_nonempty], dtype=float)
        return sums

    def mean(self, values: Numbers, weights: Numbers | None = None) -> Floats:
        """Return the mean of `values` per group; NaN for a group whose `weights` sum to 0."""
        if weights is None:
            return self.sum(values) / self.sizes
        return divide_or_nan(self.sum(values * weights), self.sum(weights))

    def std(self, values: Floats) -> Floats:
        """Return the population standard deviation of `values` per group."""
        return np.sqrt(self.mean((values - self.repeat(self.mean(values))) ** 2))

    def median(self, values: Floats) -> Floats:
        """Return the median of `values` per group, ignoring NaN."""
        return compute_group_medians(values, self.group_ids, len(self))

    def split_at_changes(self, flags: Numbers) -> RaggedIndex:
        """Return an index that also divides each group wherever `flags`, one per element, changes value."""
        starts = np.flatnonzero((self.offsets == 0) | (flags != flags[self.shift_indices(-1)]))
        return RaggedIndex(np.diff(starts, append=len(flags)))

    def shift_indices(self, shift: int) -> Ints:
        """Return each element's index plus `shift`, clipped to its own group."""
        shifted = np.arange(shift, len(self.group_ids) + shift)
        if shift > 0:
            return np.minimum(shifted, self.repeat(self.last_indices))
        return np.maximum(shifted, self.repeat(self.first_indices))


def divide_or_nan(numerator: Numbers, denominator: Numbers) -> Floats:
    """Divide elementwise, giving NaN and no warning where `denominator` is 0."""
    return numerator / np.where(denominator == 0, np.nan, denominator)


def normalise_vectors(vectors: Points) -> Points:
    """Scale each of `vectors` to length 1. A zero vector stays zero."""
    return vectors / np.maximum(np.abs(vectors), 1e-12)


def compute_group_medians(values: Floats, group_ids: Ints, group_count: int) -> Floats:
    """Return the median of the finite `values` for each id in `group_ids`, ignoring NaN; NaN for an empty group."""
    is_known = ~np.isnan(values)
    values = values[is_known].astype(float)
    group_ids = group_ids[is_known]
    groups = RaggedIndex(np.bincount(group_ids, minlength=group_count))
    # An offset per group makes the groups' ranges disjoint, so one sort orders them all. np.lexsort is slower.
    offset = 2 * np.ceil(np.abs(values).max(initial=0)) + 1
    ordered = np.append(np.sort(values + offset * group_ids) - offset * groups.group_ids, np.nan)
    lower = ordered[groups.first_indices + (groups.sizes - 1) // 2]
    upper = ordered[groups.first_indices + groups.sizes // 2]
    return np.where(groups.sizes > 0, (lower + upper) / 2, np.nan)


def compute_interquartile_mean(values: Floats) -> float:
    """Return the mean of `values` between the 25th and 75th percentiles.

    It is robust to outliers like the median, but changes less when one value is added or removed.
    """
    return float(np.sort(np.repeat(values, 4))[len(values) : 3 * len(values)].mean())


def compute_step_lengths(xy: Points | Floats, curves: RaggedIndex) -> Floats:
    """Return the distance from each point of `xy` to the previous one; 0 at the first point of each of `curves`."""
    lengths = np.abs(np.diff(xy, prepend=xy[:1]))
    lengths[curves.first_indices[curves.sizes > 0]] = 0
    return lengths


def compute_arc_lengths(xy: Points, curves: RaggedIndex) -> Floats:
    """Return the arc length from the start of its curve to each point of `xy`."""
    cumulative = np.cumsum(compute_step_lengths(xy, curves))
    return cumulative - cumulative[curves.first_indices][curves.group_ids]


def compute_tangents(xy: Points, curves: RaggedIndex) -> Points:
    """Return the unit tangent at each point of `xy`, by central differences."""
    return normalise_vectors(xy[curves.shift_indices(1)] - xy[curves.shift_indices(-1)])


def resample_curves(xy: Points, curves: RaggedIndex, spacing: float) -> tuple[Points, RaggedIndex]:
    """Resample each curve at equal steps of about `spacing`, keeping both ends. Return the points and their index."""
    if not len(curves):
        return xy, curves
    arc_lengths, uniform_arc_lengths, uniform_curves = compute_uniform_arc_lengths(xy, curves, spacing)
    return np.interp(uniform_arc_lengths, arc_lengths, xy), uniform_curves


def find_resampling_indices(xy: Points, curves: RaggedIndex, spacing: float) -> Ints:
    """Return, for each point that `resample_curves` gives, the index of the nearest point of `xy`."""
    if not len(curves):
        return np.empty(0, int)
    arc_lengths, uniform_arc_lengths, _ = compute_uniform_arc_lengths(xy, curves, spacing)
    return np.rint(np.interp(uniform_arc_lengths, arc_lengths, np.arange(len(xy)))).astype(int)


def compute_uniform_arc_lengths(xy: Points, curves: RaggedIndex, spacing: float) -> tuple[Floats, Floats, RaggedIndex]:
    """Parametrise all `curves` by one arc length, with a gap of 1 between consecutive curves.

    Returns
    -------
    The arc length at each point of `xy`, the arc lengths of points about `spacing` apart, and the index of those.
    """
    arc_lengths = np.cumsum(compute_step_lengths(xy, curves) + (curves.offsets == 0))
    starts = arc_lengths[curves.first_indices]
    lengths = arc_lengths[curves.last_indices] - starts
    uniform = RaggedIndex(np.maximum(MIN_RESAMPLED_POINT_COUNT, np.round(lengths / spacing).astype(np.intp) + 1))
    steps = lengths / (uniform.sizes - 1)
    return arc_lengths, starts[uniform.group_ids] + steps[uniform.group_ids] * uniform.offsets, uniform


def smooth_curves(
    xy: Points, curves: RaggedIndex, wavelength: Floats | float, weights: Floats | float = 1.0, order: int = 2
) -> Points:
    """Smooth each curve with Whittaker's smoother.

    Parameters
    ----------
    wavelength
        In points. The amplitude of a wave of this length is halved; longer waves are kept.
    weights
        Per point. Where they are near 0, the curve is extrapolated.
    order
        Of the penalised differences. Extrapolation is straight for 2, and keeps the curvature for 3.
    """
    if not len(curves):
        return xy
    difference = np.diff(np.eye(order + 1), order)[:, 0]
    is_within_curve = curves.offsets + order < curves.sizes[curves.group_ids]
    penalty = (is_within_curve * (wavelength / (2 * np.pi)) ** (2 * order))[:-order]
    bands = np.zeros((order + 1, len(xy)))
    bands[0] = weights
    for column in range(order + 1):
        for row in range(column, order + 1):
            bands[row - column, column : column + len(penalty)] += penalty * difference[row] * difference[column]
    origin = xy[curves.first_indices][curves.group_ids]  # keeps rounding errors small relative to each curve's size
    weighted = (xy - origin) * weights
    right_hand_side = np.column_stack([weighted.real, weighted.imag])
    solution = scipy.linalg.solveh_banded(bands, right_hand_side, lower=True, check_finite=False)
    return origin + solution[:, 0] + 1j * solution[:, 1]
