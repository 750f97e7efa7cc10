"""The orientation of the eye in the photograph, and the positions of its landmarks.

A left eye's macula lies to the right of its disc, unless the camera saved the image rotated by 180 degrees.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from retigraph.analysis.quality.rules import NEEDS_PHOTOGRAPH
from retigraph.analysis.quality.statistics import has_typical_fovea, predates_overview
from retigraph.analysis.vasculature import Vasculature
from retigraph.catalogue.measure import Missing, Value
from retigraph.core.arrays import Column, Points

TYPICAL_FOVEA_DISTANCE_DD = 2.65  # from the disc's centre (Jonas 2015)
TYPICAL_FOVEA_ANGLE_DEGREES = 7.8  # below the horizontal through the disc (Jonas 2015)
MIN_FOVEA_DISTANCE_DD = 1.5
MAX_FOVEA_DISTANCE_DD = 4.5
MAX_FOVEA_SLOPE = 0.8  # vertical over horizontal offset from the disc
MAX_CENTRING_DISTANCE_DD = 1.6  # from the field's centre to the landmark that it is centred on

# Limits on the overview network's log odds, set on training photographs.
MIN_TEMPORAL_SIDE_LOG_ODDS = 2.0  # in absolute value
MAX_UPRIGHT_LOG_ODDS = 0.0
MIN_UPSIDE_DOWN_LOG_ODDS = 1.5
# The main cue is that the fovea lies below the disc. Without it, upright 30 degree fields reach 2.9.
MIN_UPSIDE_DOWN_LOG_ODDS_WITHOUT_FOVEA = 3.5


@dataclass(frozen=True)
class Orientation:
    """Each field is None if it is unknown."""

    temporal: complex | None  # the unit vector from the disc towards the macula
    upside_down: bool | None  # whether the photograph is rotated by 180 degrees
    fovea: complex | None = None  # in photograph pixels

    def name_quadrants(self, offsets: Points) -> Column:
        """Return a name such as "superior temporal" per offset from the disc's centre; None if an axis is unknown."""
        if self.temporal is None or self.upside_down is None:
            return np.full(len(offsets), None)
        rotated = offsets / self.temporal
        is_superior = (rotated.imag * self.temporal.real < 0) != self.upside_down
        vertical = np.where(is_superior, "superior ", "inferior ")
        horizontal = np.where(rotated.real > 0, "temporal", "nasal")
        return np.char.add(vertical, horizontal)


def estimate_orientation(vasculature: Vasculature) -> Orientation:
    """Estimate the orientation. For `upside_down`, a grader's value takes precedence, then a known eye."""
    fovea = select_fovea(vasculature)
    temporal = estimate_temporal_direction(vasculature, fovea)
    if vasculature.upside_down is None and vasculature.eye and temporal:
        upside_down: bool | None = infer_upside_down(vasculature.eye, temporal.real > 0)
    else:
        upside_down = detect_upside_down(vasculature)
    if fovea is None and temporal and upside_down is not None:
        angle = np.radians(TYPICAL_FOVEA_ANGLE_DEGREES)
        temporal = complex(temporal.real * np.cos(angle), -np.sin(angle) if upside_down else np.sin(angle))
    return Orientation(temporal, upside_down, fovea)


def infer_upside_down(eye: str, is_temporal_right: bool) -> bool:
    """Return whether an image of `eye` ("left" or "right") with the macula on that side is rotated by 180 degrees."""
    return (eye == "left") != is_temporal_right


def changes_orientation(values: Mapping[str, Any], eye: str | None) -> bool:
    """Return whether analysing an image with the known `eye` would change `upside_down` in its stored `values`."""
    side = values.get("temporal_side")
    upside_down = values.get("upside_down")
    if side is None or (eye is None and upside_down is None):
        return False
    eye = eye or values.get("detected_eye")
    return upside_down != (infer_upside_down(eye, side == "right") if eye else None)


def select_fovea(vasculature: Vasculature) -> complex | None:
    """Return the grader's fovea, or else the network's if its position relative to the disc is plausible."""
    predicted = vasculature.graph.scene.fovea
    if vasculature.fovea is not None or predicted is None:
        return vasculature.fovea
    fovea = complex(*predicted)
    offset = (fovea - vasculature.centre) / vasculature.disc_diameter_px
    is_in_range = MIN_FOVEA_DISTANCE_DD < abs(offset) < MAX_FOVEA_DISTANCE_DD
    is_level = abs(offset.imag) < MAX_FOVEA_SLOPE * abs(offset.real)
    return fovea if (is_in_range and is_level) or vasculature.disc is None else None


def estimate_temporal_direction(vasculature: Vasculature, fovea: complex | None) -> complex | None:
    """Return the unit vector from the disc to `fovea`. Without a fovea, return the network's side as 1 or -1."""
    if vasculature.disc is None:
        return None
    if fovea is not None and fovea != vasculature.centre:
        return (fovea - vasculature.centre) / abs(fovea - vasculature.centre)
    log_odds = vasculature.graph.scene.temporal_right_log_odds or 0
    return complex(np.sign(log_odds)) if abs(log_odds) > MIN_TEMPORAL_SIDE_LOG_ODDS else None


def detect_upside_down(vasculature: Vasculature) -> bool | None:
    """Return the grader's value, or else the network's. Return None if the network is uncertain."""
    log_odds = vasculature.graph.scene.upside_down_log_odds
    if vasculature.upside_down is not None or log_odds is None:
        return vasculature.upside_down
    if log_odds < MAX_UPRIGHT_LOG_ODDS:
        return False
    limit = MIN_UPSIDE_DOWN_LOG_ODDS if has_typical_fovea(vasculature) else MIN_UPSIDE_DOWN_LOG_ODDS_WITHOUT_FOVEA
    return True if log_odds > limit else None


def measure_laterality(vasculature: Vasculature, orientation: Orientation, stored_eye: str | None) -> dict[str, Value]:
    """Return `upside_down`, `temporal_side` and `detected_eye`. The last does not depend on a known eye."""
    needs_photograph = Missing(NEEDS_PHOTOGRAPH) if predates_overview(vasculature) else None
    unknown_rotation = needs_photograph or Missing("it is unclear which way up the photograph is")
    upside_down = detect_upside_down(vasculature)
    side: Value
    eye: Value
    if orientation.temporal is None:
        unknown_side = needs_photograph or Missing("the temporal side is unclear")
        side = eye = Missing("no disc") if vasculature.disc is None else unknown_side
    else:
        is_temporal_right = orientation.temporal.real > 0
        side = "right" if is_temporal_right else "left"
        eye = unknown_rotation if upside_down is None else "left" if is_temporal_right != upside_down else "right"
    return {
        "upside_down": unknown_rotation if orientation.upside_down is None else orientation.upside_down,
        "temporal_side": side,
        "detected_eye": stored_eye if needs_photograph and stored_eye and isinstance(eye, Missing) else eye,
    }


def classify_centring(vasculature: Vasculature, orientation: Orientation) -> str:
    """Return "disc" or "macula" for the landmark nearer to the field's centre, or "other" if neither is near it."""
    frame = vasculature.graph.scene.frame
    fovea = orientation.fovea
    if fovea is None and orientation.temporal:
        fovea = vasculature.centre + TYPICAL_FOVEA_DISTANCE_DD * vasculature.disc_diameter_px * orientation.temporal
    field_centre = complex(frame.left + frame.right, frame.top + frame.bottom) / 2
    disc_distance_px = abs(vasculature.centre - field_centre)
    fovea_distance_px = np.inf if fovea is None else abs(fovea - field_centre)
    if min(disc_distance_px, fovea_distance_px) > MAX_CENTRING_DISTANCE_DD * vasculature.disc_diameter_px:
        return "other"
    return "disc" if disc_distance_px < fovea_distance_px else "macula"


def measure_landmarks(
    vasculature: Vasculature, orientation: Orientation, stored_eye: str | None = None
) -> dict[str, Value]:
    """Return the laterality, and the disc's and fovea's positions in photograph pixels.

    `stored_eye` is the image's stored `detected_eye`. It is used only for a graph made by release 0.1.
    """
    values = measure_laterality(vasculature, orientation, stored_eye)
    if (fovea := orientation.fovea) is None:
        values |= dict.fromkeys(("fovea_x", "fovea_y"), Missing("no fovea was seen"))
    else:
        values |= {"fovea_x": fovea.real, "fovea_y": fovea.imag}
    if (disc := vasculature.disc) is None:
        return values | dict.fromkeys(("disc_x", "disc_y", "disc_diameter_px", "centred_on"), Missing("no disc"))
    values |= {"disc_x": disc.x, "disc_y": disc.y, "disc_diameter_px": disc.diameter}
    return values | {"centred_on": classify_centring(vasculature, orientation)}
