"""Profiles across vessels, and the sub-pixel edges in them.

A profile samples an image along a point's normal. Offsets and edges are fractions of the profile's half-length.
"""

import numpy as np

from retigraph.core.arrays import Bools, Floats, Pixels, Points
from retigraph.core.curves import RaggedIndex, divide_or_nan
from retigraph.core.rasters import sample_bilinear

SAMPLES_PER_SIDE = 20
PROFILE_OFFSETS = np.linspace(-1, 1, 2 * SAMPLES_PER_SIDE + 1, dtype=np.float32)
BACKGROUND_SAMPLES = 4  # the outermost samples of each side
BACKGROUND_OFFSETS = np.append(PROFILE_OFFSETS[:BACKGROUND_SAMPLES], PROFILE_OFFSETS[-BACKGROUND_SAMPLES:])
MAX_MASK_PEAK_OFFSET = 0.1  # a peak farther out may belong to a neighbouring vessel


def sample_profiles(
    image: Pixels | Floats, xy: Points, normal: Points, half_length: Floats, offsets: Floats = PROFILE_OFFSETS
) -> Floats:
    """Sample `image` at `xy + normal * half_length * offsets`. The shape is (points, offsets), plus any channels."""
    lines = np.column_stack([xy, normal * half_length]).astype(np.complex64)
    return sample_bilinear(image, lines @ np.array([np.ones(len(offsets)), offsets], np.complex64))


def smooth_along_centreline(profiles: Floats, groups: RaggedIndex, weights: Floats | Bools) -> Floats:
    """Return the weighted mean of each profile and two on either side, which reduces noise and aliasing."""
    weight = (weights + 1e-3).astype(np.float32)[:, None]
    total = np.hstack([profiles * weight, weight])
    after = groups.shift_indices(1)
    before = groups.shift_indices(-1)
    for _ in range(2):
        total += total.take(after, axis=0) + total.take(before, axis=0)
    return total[:, :-1] / total[:, -1:]


def split_sides(profiles: Floats) -> tuple[Floats, Floats]:
    """Return the left and right halves of `profiles`, each ordered outwards from the centreline."""
    return profiles[:, SAMPLES_PER_SIDE::-1], profiles[:, SAMPLES_PER_SIDE:]


def find_half_maximum(side: Floats, max_peak_offset: Floats, background: Floats | float) -> Floats:
    """Return the offset at which each half profile falls halfway from its peak to `background`; NaN if it does not.

    The peak is the side's own maximum within `max_peak_offset`, so a central light reflex does not move the edge.
    """
    index = np.arange(SAMPLES_PER_SIDE + 1)
    rows = np.arange(len(side))
    inner = np.s_[: int(max_peak_offset.max(initial=0) * SAMPLES_PER_SIDE) + 1]
    peak = np.where(index[inner] <= max_peak_offset[:, None] * SAMPLES_PER_SIDE, side[:, inner], -np.inf).argmax(axis=1)
    level = (side[rows, peak] + background) / 2
    is_below = (side < level[:, None]) & (index > peak[:, None])
    first_below = is_below.argmax(axis=1)
    high, low = side[rows, first_below - 1], side[rows, first_below]
    is_found = is_below[rows, first_below] & (side[rows, peak] > level)
    return np.where(is_found, (first_below - divide_or_nan(level - low, high - low)) / SAMPLES_PER_SIDE, np.nan)


def find_mask_edges(profiles: Floats) -> tuple[Floats, Floats]:
    """Return the left and right edges in `profiles` of a mask or probability map."""
    left, right = split_sides(profiles)
    max_peak_offset = np.full(len(profiles), MAX_MASK_PEAK_OFFSET)
    return find_half_maximum(left, max_peak_offset, 0.0), find_half_maximum(right, max_peak_offset, 0.0)


def measure_backgrounds(profiles: Floats, has_neighbour: Bools) -> Floats:
    """Return the background level of each side, shape (2, points); the brighter side's where `has_neighbour`."""
    sums = np.array([sum(profiles.T[:BACKGROUND_SAMPLES]), sum(profiles.T[-BACKGROUND_SAMPLES:])])
    background = sums / BACKGROUND_SAMPLES
    return np.where(has_neighbour, background.max(axis=0), background)


def find_dark_edges(profiles: Floats, max_peak_offset: Floats, background: Floats) -> tuple[Floats, Floats]:
    """Return the left and right edges of a dark vessel at half its depth. `background` has shape (2, points)."""
    left, right = split_sides(-profiles)
    return (
        find_half_maximum(left, max_peak_offset, -background[0]),
        find_half_maximum(right, max_peak_offset, -background[1]),
    )
