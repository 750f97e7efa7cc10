"""Measures of the optic disc and the fovea."""

import numpy as np

from retigraph.analysis.measures.orientation import Orientation, classify_centring
from retigraph.analysis.vasculature import Vasculature
from retigraph.catalogue.measure import Missing, Value

# The disc-to-fovea distance does not repeat if the fovea is nearer to the edge, or if the photograph is disc-centred.
MIN_FOVEA_EDGE_DISTANCE_DD = 1.5


def locate_reliable_fovea(vasculature: Vasculature, orientation: Orientation) -> complex | Missing:
    """Return the fovea's pixel position, if its distance from the disc can be measured.

    Near the edge of the field, vignetting resembles the macula. The detected position then still gives the temporal
    direction, but not the distance. A grader's position is always accepted.
    """
    if vasculature.disc is None:
        return Missing("no disc")
    if orientation.fovea is None or orientation.fovea == vasculature.centre:
        return Missing("no fovea was seen")
    is_near_edge = vasculature.measure_edge_distance(orientation.fovea) < MIN_FOVEA_EDGE_DISTANCE_DD
    if vasculature.fovea is None and (is_near_edge or classify_centring(vasculature, orientation) == "disc"):
        return Missing("the fovea is too near the edge of the field")
    return orientation.fovea


def measure_disc_fovea_line(vasculature: Vasculature, orientation: Orientation) -> dict[str, Value]:
    """Return the length of the line from the disc's centre to the fovea, and its angle below the horizontal."""
    fovea = locate_reliable_fovea(vasculature, orientation)
    if isinstance(fovea, Missing):
        return dict.fromkeys(("disc_fovea_distance_px", "disc_fovea_distance_dd", "disc_fovea_angle"), fovea)
    offset = fovea - vasculature.centre
    angle = float(np.degrees(np.arctan2(offset.imag, abs(offset.real))))
    unoriented = Missing("it is unclear which way up the photograph is") if orientation.upside_down is None else None
    return {
        "disc_fovea_distance_px": abs(offset),
        "disc_fovea_distance_dd": abs(offset) / vasculature.disc_diameter_px,
        "disc_fovea_angle": unoriented or (-angle if orientation.upside_down else angle),
    }


def measure_cup_to_disc(vasculature: Vasculature) -> float | Missing:
    """Return the vertical extent of the cup's outline over that of the disc's outline."""
    disc = vasculature.disc
    cup = vasculature.cup
    if disc is None:
        return Missing("no disc")
    if cup is None:
        return Missing(vasculature.cup_missing_reason or "the graph has no cup; `retigraph run` detects it")
    ratio = float(np.ptp(cup.outline.imag) / np.ptp(disc.outline.imag))
    if ratio > 1 or abs(cup.centre - disc.centre) > disc.diameter / 2:  # possible after a grader has moved the disc
        return Missing("the cup does not lie within the disc")
    return ratio
