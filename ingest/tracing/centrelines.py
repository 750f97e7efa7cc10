"""Fit smooth sub-pixel centrelines to strands, and sample the colour and probabilities at each point."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from retigraph.core.arrays import Bools, Floats, Ints, Pixels, Points, PointSamples
from retigraph.core.curves import (
    RaggedIndex,
    compute_arc_lengths,
    compute_tangents,
    divide_or_nan,
    resample_curves,
    smooth_curves,
)
from retigraph.core.rasters import blur_within_mask, downsample_image, sample_bilinear, sample_nearest
from retigraph.graph import ARTERY, POINT, VEIN, Frame
from retigraph.ingest.tracing.maps import VesselMaps, compute_artery_margins
from retigraph.ingest.tracing.overlaps import detect_overlap
from retigraph.ingest.tracing.strands import BRIDGE, Strand, flatten_strands, number_nodes
from retigraph.ingest.widths.profiles import (
    BACKGROUND_SAMPLES,
    PROFILE_OFFSETS,
    find_mask_edges,
    sample_profiles,
    split_sides,
)

POINT_SPACING_PX = 2.5  # 1/400 of the field
EDGE_BLUR_PX = 2.5  # a vessel has faded into the background this far beyond its edge
JUNCTION_RADII = 1.5  # thinning bends a centreline within this distance of a junction
MIN_CERTAIN_MARGIN = 0.6  # absolute artery margin from which a strand's profile excludes the other class
OTHER_CLASS_SUPPRESSION = 1.5  # per unit of the other class's margin
# The smoother's cut-off wavelength is the sum of these two. Shorter waves are pixel noise.
SMOOTHING_WIDTHS = 1.5
SMOOTHING_PX = 8
JUNCTION_POINT_WEIGHT = 0.05  # in the first smoothing pass
UNCLEAR_POINT_WEIGHT = 0.02  # in the second
# A point wider than this multiple of its segment's median width, plus these pixels, is at the origin of a branch.
MAX_WIDTH_RATIO = 1.35
MAX_WIDTH_EXCESS_PX = 0.5
OVERLAP_WIDTH_FRACTION = 0.6  # of a band with two vessels, assumed for each where its edges are not found
MIN_NEIGHBOUR_PROBABILITY = 0.6
CLASS_SAMPLE_OFFSETS_WIDTHS = np.array([-0.25, 0, 0.25])
BRIGHTNESS_DOWNSAMPLING = 16


@dataclass(frozen=True)
class Centrelines:
    """The centrelines of all segments, in frame pixels. Arrays after `point_groups` are per point."""

    junctions: Points
    ends: Ints  # (segments, 2) indices into `junctions`
    xy: Points
    point_groups: RaggedIndex  # groups the points by segment
    extent: Floats  # width of the mask
    is_clear: Bools  # away from junctions, gaps and overlaps
    has_neighbour: Bools  # (2, points): another vessel lies close on the left, and on the right
    layer: Ints  # of the point's strand
    artery_margin: Floats  # of the point's strand, from -1 for a vein to 1 for an artery

    @cached_property
    def median_extent(self) -> Floats:
        """The median extent of each point's segment."""
        return self.point_groups.repeat(self.point_groups.median(self.extent))

    @cached_property
    def normal(self) -> Points:
        """The unit normal at each point."""
        return 1j * compute_tangents(self.xy, self.point_groups)


def find_interior_points(xy: Points, groups: RaggedIndex, end_degrees: Ints, radius: Floats, width: Floats) -> Bools:
    """Return whether each point is away from junctions and tips, where thinning bends the centreline.

    `end_degrees` has shape (segments, 2), `radius` is a map with the frame's shape, and `width` is per point.
    """
    arc_length = compute_arc_lengths(xy, groups)
    start_margin, end_margin = (
        np.select(
            [groups.repeat(degree) > 2, groups.repeat(degree) == 1],
            [JUNCTION_RADII * groups.repeat(sample_nearest(radius, xy[end])), width],
        )
        for degree, end in zip(end_degrees.T, (groups.first_indices, groups.last_indices), strict=True)
    )
    return (arc_length >= start_margin) & (groups.repeat(arc_length[groups.last_indices]) - arc_length >= end_margin)


def sample_probability_profiles(
    maps: VesselMaps, margin: Floats, xy: Points, normal: Points, half_length: Floats
) -> tuple[Floats, Floats]:
    """Return the vessel probability's profiles at `xy`, and the same with the class opposite to `margin` removed."""
    all_vessels = sample_profiles(maps.evidence.vessel, xy, normal, half_length)
    profile_margin = sample_profiles(maps.artery_margin.reshape(maps.mask.shape), xy, normal, half_length)
    sign = (np.sign(margin) * (np.abs(margin) > MIN_CERTAIN_MARGIN)).astype(np.float32)[:, None]
    return all_vessels, all_vessels * np.clip(1 + OTHER_CLASS_SUPPRESSION * sign * profile_margin, 0, 1)


def limit_copy_extents(extent: Floats, groups: RaggedIndex, ends: Ints, layer: Ints, margin: Floats) -> Floats:
    """Return an upper limit on the `extent` at each point of an overlap, where a profile may span both vessels.

    The limit is the mean, over the segment's two junctions, of the widest separately measured vessel of its class
    there. It is infinite if neither junction has one. `layer` and `margin` are per point, `ends` per segment.
    """
    is_separate = layer[groups.first_indices] == 0
    is_artery = (margin[groups.first_indices] > 0).astype(int)[:, None]
    widest = np.zeros((ends.max(initial=0) + 1, 2))
    np.maximum.at(widest, (ends, is_artery), (groups.median(extent) * is_separate)[:, None])
    adjacent = widest[ends, is_artery]
    limit = divide_or_nan(adjacent.sum(axis=1), np.count_nonzero(adjacent, axis=1))
    return groups.repeat(np.where(np.isnan(limit), np.inf, limit))


def fit_centrelines(strands: list[Strand], maps: VesselMaps) -> Centrelines:
    """Centre each point between its vessel's edges, and extrapolate straight through junctions."""
    pixels, pixel_groups = flatten_strands(strands)
    xy, groups = resample_curves(maps.to_points(pixels), pixel_groups, POINT_SPACING_PX)
    layer = groups.repeat(np.array([strand.layer for strand in strands], int))
    margin = groups.repeat(compute_artery_margins(strands, maps))
    radius = maps.radius.reshape(maps.mask.shape)
    band_width = 2 * groups.repeat(groups.median(sample_nearest(radius, xy)))
    nodes, ends = number_nodes(pixels, pixel_groups)
    is_interior = find_interior_points(xy, groups, np.bincount(ends.ravel())[ends], radius, band_width)
    wavelength = (SMOOTHING_WIDTHS * band_width + SMOOTHING_PX) / POINT_SPACING_PX
    half_length = band_width + EDGE_BLUR_PX
    xy = smooth_curves(xy, groups, wavelength, np.where(is_interior, 1, JUNCTION_POINT_WEIGHT))
    normal = 1j * compute_tangents(xy, groups)

    # Each copy of an overlap moves to the centroid of its own class.
    is_copy = np.isin(layer, (ARTERY, VEIN))
    own = sample_probability_profiles(maps, margin[is_copy], xy[is_copy], normal[is_copy], half_length[is_copy])[1]
    xy[is_copy] += own @ PROFILE_OFFSETS / (own.sum(axis=1) + 1e-3) * (half_length * normal)[is_copy]

    all_vessels, own = sample_probability_profiles(maps, margin, xy, normal, half_length)
    left, right = find_mask_edges(own)
    extent = (left + right) * half_length
    is_interior &= is_copy | ~detect_overlap(xy, maps).has_both_classes  # or two vessels would be measured as one
    median_extent = groups.repeat(groups.median(np.where(is_interior, extent, np.nan)))
    is_clear = is_interior & (layer != BRIDGE) & (sample_nearest(maps.mask, xy) > 0)
    is_clear &= extent < MAX_WIDTH_RATIO * median_extent + MAX_WIDTH_EXCESS_PX
    assumed_extent = band_width * np.where(is_copy, OVERLAP_WIDTH_FRACTION, 1)
    extent = np.where(is_clear, extent, np.where(np.isnan(median_extent), assumed_extent, median_extent))
    extent = np.where(is_copy, np.minimum(extent, limit_copy_extents(extent, groups, ends, layer, margin)), extent)
    shift = np.where(is_clear, (right - left) / 2 * half_length, 0)
    outer_samples = np.array([side.T[-2 * BACKGROUND_SAMPLES :] for side in split_sides(all_vessels)])
    return Centrelines(
        junctions=maps.to_points(nodes),
        ends=ends,
        xy=smooth_curves(xy + shift * normal, groups, wavelength, np.where(is_clear, 1, UNCLEAR_POINT_WEIGHT)),
        point_groups=groups,
        extent=np.maximum(extent, 1),
        is_clear=is_clear & ~is_copy,
        has_neighbour=outer_samples.max(axis=1) > MIN_NEIGHBOUR_PROBABILITY,
        layer=layer,
        artery_margin=margin,
    )


def sample_points(lines: Centrelines, maps: VesselMaps, frame: Frame, rgb: Pixels, field: Pixels) -> PointSamples:
    """Return the graph's point samples. `width` and `surround` stay 0: they need the full-resolution photograph."""
    points = np.zeros(len(lines.xy), POINT)
    points["xy"] = frame.to_photograph(lines.xy)
    points["extent"] = lines.extent * frame.pixel_size
    points["red"], points["green"], points["blue"] = sample_bilinear(rgb, lines.xy[:, None])[:, 0].T
    points["ring"] = measure_local_brightness(lines.xy, rgb, field, maps.disc_diameter)
    points["vessel"] = np.rint(255 * sample_nearest(maps.evidence.vessel, lines.xy))
    sample_xy = lines.xy[:, None] + (lines.normal * lines.extent)[:, None] * CLASS_SAMPLE_OFFSETS_WIDTHS
    weights = sample_bilinear(maps.evidence.vessel, sample_xy) + 1e-3
    for name, code, plane in (("artery", ARTERY, maps.evidence.artery), ("vein", VEIN, maps.evidence.vein)):
        sampled = (sample_bilinear(plane, sample_xy) * weights).sum(axis=1) / weights.sum(axis=1)
        # A copy of an overlap has its layer's class. The pixels under a bridge belong to another vessel.
        probability = np.select([lines.layer == BRIDGE, lines.layer == code, lines.layer > 0], [0, 1, 0], sampled)
        points[name] = np.rint(255 * probability)
    return points


def measure_local_brightness(xy: Points, rgb: Pixels, field: Pixels, disc_diameter: float) -> Floats:
    """Return the mean grey level of `rgb` within about one disc radius of each point `xy`."""
    step = BRIGHTNESS_DOWNSAMPLING
    grey = cv2.cvtColor(downsample_image(rgb, step), cv2.COLOR_RGB2GRAY).astype(np.float32)
    mean = blur_within_mask(grey, field[step // 2 :: step, step // 2 :: step], disc_diameter / 4 / step)
    return sample_nearest(mean, (xy - (step // 2 - 0.5) * (1 + 1j)) / step)
