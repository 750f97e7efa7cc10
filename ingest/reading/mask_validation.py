"""Reject a user's masks if they do not match their photograph. benchmarks/pictures.py evaluates the limits."""

import numpy as np

from retigraph.core.arrays import Floats
from retigraph.core.curves import compute_tangents
from retigraph.core.errors import InputError
from retigraph.graph import Disc, Kind, VesselGraph

MIN_SEGMENT_COUNT = 40  # a sparser mask gives too little evidence
MAX_BLANK_CLUTTER = 0.008  # the smoothest photograph has about 0.01
MAX_BLANK_CONTRAST = 0.02
MIN_CONTRAST_TO_CLUTTER = 2.0  # correct masks reach 5 or more
MIN_VESSEL_FRACTION = 0.003  # of the field; thinner vessels have no measurable contrast in the thumbnail
MIN_WIDTH_RATIO = 1.8  # 95th over 10th percentile; correct masks reach 3 or more
MIN_ARTERY_BRIGHTNESS = -0.01  # correct masks reach 0.025 or more
MIN_CONVERGENCE = 0.04  # correct discs reach 0.1 or more
MIN_DISC_GLOW = 0.15  # log intensity over the surrounding retina
MIN_DISC_FIELD_RATIO = 0.09  # a wide field has a smaller disc, and too few of its vessels are near it to converge


def validate_masks(graph: VesselGraph, *, colours_named: bool = False) -> None:
    """Raise InputError, naming the cause, if a mask from which `graph` was built does not match its photograph.

    `colours_named` means that the user gave --av-colours, so the colours are not checked for a swap. Nothing is
    checked if a blank image was given in place of the photograph.
    """
    scene = graph.scene
    is_blank = scene.appearance["clutter"] < MAX_BLANK_CLUTTER and scene.appearance["contrast"] < MAX_BLANK_CONTRAST
    if len(graph.point_groups) < MIN_SEGMENT_COUNT or is_blank:
        return
    if scene.has_vessel_mask:
        validate_vessel_mask(graph)
    has_colours = scene.kind in (Kind.COLOUR, Kind.LASER) and scene.appearance["contrast"] > 0
    checks_colours = scene.has_av_mask and has_colours and not colours_named
    if checks_colours and measure_artery_brightness(graph) < MIN_ARTERY_BRIGHTNESS:
        raise InputError(
            "the mask's arteries are darker than its veins, so their colours look swapped; "
            "say which is which, as in --av-colours artery=blue,vein=red"
        )
    if scene.has_disc_mask and scene.disc:
        validate_disc_mask(graph, scene.disc)


def validate_vessel_mask(graph: VesselGraph) -> None:
    appearance = graph.scene.appearance
    has_contrast = abs(appearance["contrast"]) >= MIN_CONTRAST_TO_CLUTTER * appearance["clutter"]
    if appearance["vessels"] > MIN_VESSEL_FRACTION and not has_contrast:
        raise InputError(
            "the mask's vessels do not lie on the photograph's: it is another photograph's, or is shifted, mirrored "
            "or rotated (a photograph is rotated as its EXIF orientation says)"
        )
    thin_px, wide_px = np.quantile(get_mask_widths(graph), (0.1, 0.95))
    if wide_px / thin_px < MIN_WIDTH_RATIO:
        raise InputError("the mask's vessels all have one width, as a dilated skeleton's do; draw their full width")


def validate_disc_mask(graph: VesselGraph, disc: Disc) -> None:
    is_bright = graph.scene.appearance["disc_glow"] >= MIN_DISC_GLOW
    is_wide_field = disc.diameter < MIN_DISC_FIELD_RATIO * graph.scene.frame.span
    if not is_bright and not is_wide_field and measure_convergence(graph, disc) < MIN_CONVERGENCE:
        raise InputError("the disc mask is not where the vessels meet: it is another photograph's, or is rotated")


def get_mask_widths(graph: VesselGraph) -> Floats:
    return graph.points["extent"].astype(float)


def measure_artery_brightness(graph: VesselGraph) -> float:
    """Return the log brightness of arteries over veins, in the wider half of the vessels; 0 if either is rare."""
    points = graph.points
    log_brightness = np.log((points["red"] + 8.0) * (points["green"] + 8.0) / (points["surround"] + 8.0) ** 2) / 2
    widths = get_mask_widths(graph)
    is_wide = widths >= np.median(widths)
    artery_margin = points["artery"].astype(int) - points["vein"]
    arteries = log_brightness[is_wide & (artery_margin > 127)]
    veins = log_brightness[is_wide & (artery_margin < -127)]
    return float(arteries.mean() - veins.mean()) if min(len(arteries), len(veins)) > 0.1 * is_wide.sum() else 0.0


def measure_convergence(graph: VesselGraph, disc: Disc) -> float:
    """Return the fraction of vessel volume that is radial minus that which is tangential, 0.5 to 1.5 DD from `disc`."""
    offsets_dd = (graph.xy - disc.centre) / disc.diameter
    alignment = np.cos(2 * np.angle(compute_tangents(graph.xy, graph.point_groups) * offsets_dd.conj()))
    is_near = (np.abs(offsets_dd) > 0.5) & (np.abs(offsets_dd) < 1.5)
    return float(np.average(alignment * is_near, weights=get_mask_widths(graph) ** 2))
