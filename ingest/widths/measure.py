"""Measure vessel widths in the full-resolution photograph, or in a user's vessel mask."""

from dataclasses import dataclass

import numpy as np

from retigraph.core.arrays import Floats, Pixels
from retigraph.core.rasters import to_xy_array
from retigraph.graph import Frame
from retigraph.ingest.segmentation.networks import load_session
from retigraph.ingest.tracing.centrelines import EDGE_BLUR_PX, Centrelines
from retigraph.ingest.widths.profiles import (
    BACKGROUND_OFFSETS,
    BACKGROUND_SAMPLES,
    PROFILE_OFFSETS,
    SAMPLES_PER_SIDE,
    find_dark_edges,
    find_mask_edges,
    measure_backgrounds,
    sample_profiles,
    smooth_along_centreline,
)

LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)  # JPEG keeps luma sharp and subsamples chroma
VESSEL_SAMPLES = slice(SAMPLES_PER_SIDE - 8, SAMPLES_PER_SIDE + 9)
MAX_USEFUL_PIXEL_SIZE = 1.5  # photograph pixels per frame pixel; a higher resolution adds no information
# Multiples of the mask's width, to which EDGE_TOLERANCE_PX frame pixels are added. They were set on phantoms.
MAX_EDGE_DISTANCE_WIDTHS = 0.65
MASK_HALF_LENGTH_WIDTHS = 0.7
EDGE_TOLERANCE_PX = 1.5
# Typical values in the width network's training photographs, which normalise its inputs.
TYPICAL_WIDTH_PX = 5.5
TYPICAL_HALF_LENGTH_PX = 10
TYPICAL_LOG_CONTRAST = 0.14
TYPICAL_BACKGROUND_LEVEL = 75


@dataclass(frozen=True)
class IntensityProfiles:
    """The photograph's profile at each centreline point."""

    luma: Floats  # (points, samples)
    width: Floats  # at half depth, in frame pixels; NaN where an edge is not found


def convert_edges_to_widths(edges: tuple[Floats, Floats], half_length: Floats, lines: Centrelines) -> Floats:
    """Return widths in frame pixels; NaN at unclear points, and where an edge is too far out to be this vessel's."""
    is_near = np.maximum(*edges) * half_length < MAX_EDGE_DISTANCE_WIDTHS * lines.extent + EDGE_TOLERANCE_PX
    return np.where(lines.is_clear & is_near, (edges[0] + edges[1]) * half_length, np.nan)


def measure_mask_widths(lines: Centrelines, frame: Frame, mask: Pixels) -> Floats:
    """Return the width of a user's vessel `mask` at each point, in photograph pixels; NaN at unclear points."""
    # A mask needs no background, and its sharp edge needs dense samples, so the profile is short.
    half_length = MASK_HALF_LENGTH_WIDTHS * lines.median_extent + EDGE_TOLERANCE_PX
    profiles = sample_profiles(mask, frame.to_photograph(lines.xy), lines.normal, half_length * frame.pixel_size)
    edges = find_mask_edges(smooth_along_centreline(profiles, lines.point_groups, lines.is_clear))
    return convert_edges_to_widths(edges, half_length, lines) * frame.pixel_size


def sample_colour_profiles(
    lines: Centrelines, frame: Frame, photograph: Pixels, offsets: Floats = PROFILE_OFFSETS
) -> Floats:
    """Return the profiles of the full-resolution `photograph`, shape (points, offsets, 3)."""
    half_length = (lines.median_extent + EDGE_BLUR_PX) * frame.pixel_size
    return sample_profiles(photograph, frame.to_photograph(lines.xy), lines.normal, half_length, offsets)


def measure_background_green(lines: Centrelines, colour_profiles: Floats) -> Floats:
    """Return the green level of the retina beside each point, from the outer samples of `colour_profiles`."""
    green = np.hstack([colour_profiles[:, :BACKGROUND_SAMPLES, 1], colour_profiles[:, -BACKGROUND_SAMPLES:, 1]])
    smoothed = smooth_along_centreline(green, lines.point_groups, lines.is_clear)
    return measure_backgrounds(smoothed, lines.has_neighbour).mean(axis=0)


def measure_intensity_profiles(lines: Centrelines, colour_profiles: Floats) -> IntensityProfiles:
    """Return the luma of `colour_profiles` and their full width at half depth."""
    luma = smooth_along_centreline(colour_profiles @ LUMA_WEIGHTS, lines.point_groups, lines.is_clear)
    half_length = lines.median_extent + EDGE_BLUR_PX
    edges = find_dark_edges(luma, lines.median_extent / 2 / half_length, measure_backgrounds(luma, lines.has_neighbour))
    return IntensityProfiles(luma, convert_edges_to_widths(edges, half_length, lines))


def build_width_network_inputs(lines: Centrelines, frame: Frame, profiles: IntensityProfiles) -> dict[str, Floats]:
    """Return the inputs of widths.onnx by name, for the points that have a width, each scaled to about -1 to 1."""
    has_width = ~np.isnan(profiles.width)
    log_luma = np.log(profiles.luma[has_width] + 2)
    background = (log_luma[:, :BACKGROUND_SAMPLES] + log_luma[:, -BACKGROUND_SAMPLES:]).mean(axis=1) / 2
    contrast = background[:, None] - log_luma
    peak_contrast = np.maximum(contrast[:, VESSEL_SAMPLES].max(axis=1), 0) + 0.004
    image_contrast = np.quantile(peak_contrast, 0.9)
    features = np.broadcast_arrays(
        np.log(np.maximum(profiles.width[has_width], 1) / TYPICAL_WIDTH_PX),
        np.log((lines.median_extent[has_width] + EDGE_BLUR_PX) / TYPICAL_HALF_LENGTH_PX),
        np.log(peak_contrast / image_contrast),
        np.log(image_contrast / TYPICAL_LOG_CONTRAST),
        background - np.log(TYPICAL_BACKGROUND_LEVEL),
        lines.artery_margin[has_width],
        np.log(min(frame.pixel_size, MAX_USEFUL_PIXEL_SIZE)),
    )
    centred_xy = to_xy_array(lines.xy[has_width]) + 0.5 - (frame.width / 2, frame.height / 2)
    inputs = {
        "profiles": np.clip(contrast / peak_contrast[:, None], -3, 3),
        "traits": np.column_stack(features),
        "places": centred_xy / max(frame.width, frame.height) * 2,
    }
    return {name: values.astype(np.float32) for name, values in inputs.items()}


def correct_widths_for_blur(lines: Centrelines, frame: Frame, profiles: IntensityProfiles) -> Floats:
    """Return the widths in photograph pixels without blur, which widens thin vessels most and would raise AVR."""
    width = profiles.width * frame.pixel_size
    has_width = ~np.isnan(width)
    if has_width.any():
        inputs = build_width_network_inputs(lines, frame, profiles)
        width[has_width] *= np.exp(load_session("widths.onnx").run(None, inputs)[0])
    return width


def measure_widths_and_background(
    lines: Centrelines, frame: Frame, photograph: Pixels, mask: Pixels | None
) -> tuple[Floats, Floats]:
    """Return each point's width in photograph pixels, and the green level beside it.

    Widths come from the user's vessel `mask` if there is one, otherwise from `photograph`.
    """
    if mask is not None:
        colour_profiles = sample_colour_profiles(lines, frame, photograph, BACKGROUND_OFFSETS)
        width = measure_mask_widths(lines, frame, mask)
    else:
        colour_profiles = sample_colour_profiles(lines, frame, photograph)
        width = correct_widths_for_blur(lines, frame, measure_intensity_profiles(lines, colour_profiles))
    return width, measure_background_green(lines, colour_profiles)
