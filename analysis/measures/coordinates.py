"""Retinal coordinates: x runs from the disc towards the fovea and y is superior, in either eye and orientation."""

from dataclasses import dataclass

import numpy as np

from retigraph.analysis.measures.orientation import Orientation
from retigraph.analysis.vasculature import Vasculature
from retigraph.core.arrays import Points, Table


@dataclass(frozen=True)
class RetinalAxes:
    """The transform between a photograph's pixels and retinal coordinates, both as x + iy.

    Attributes
    ----------
    origin : complex
        The pixel position of the origin.
    x_axis : complex
        The pixel offset of one unit towards the fovea.
    is_mirrored : bool
        Whether y has opposite signs in the two systems, once the x axes are aligned.
    has_y_sign : bool
        False if it is unknown which way up the photograph is. `is_mirrored` then assumes that it is upright.
    """

    origin: complex
    x_axis: complex
    is_mirrored: bool
    has_y_sign: bool

    def to_retina(self, xy: Points) -> Points:
        """Convert pixel positions to retinal coordinates."""
        rotated = (xy - self.origin) / self.x_axis
        return rotated.conj() if self.is_mirrored else rotated

    def to_photograph(self, retinal_xy: Points) -> Points:
        """Convert retinal coordinates to pixel positions."""
        return self.origin + self.x_axis * (retinal_xy.conj() if self.is_mirrored else retinal_xy)


def build_retinal_axes(vasculature: Vasculature, orientation: Orientation) -> RetinalAxes | None:
    """Return axes in DD with their origin at the disc's centre; None if the disc or the temporal side is unknown."""
    if vasculature.disc is None or orientation.temporal is None:
        return None
    return RetinalAxes(
        origin=vasculature.centre,
        x_axis=orientation.temporal * vasculature.disc_diameter_px,
        is_mirrored=(orientation.temporal.real > 0) != bool(orientation.upside_down),
        has_y_sign=orientation.upside_down is not None,
    )


def compute_retinal_columns(vasculature: Vasculature, orientation: Orientation, xy: Points) -> Table:
    """Return `retinal_x_dd` and `retinal_y_dd` for the pixel positions `xy`; NaN where an axis is unknown."""
    unknown = np.full(len(xy), np.nan)
    if (axes := build_retinal_axes(vasculature, orientation)) is None:
        return {"retinal_x_dd": unknown, "retinal_y_dd": unknown}
    retinal_xy = axes.to_retina(xy)
    return {"retinal_x_dd": retinal_xy.real, "retinal_y_dd": retinal_xy.imag if axes.has_y_sign else unknown}
