"""Positions on the retina: distance from the disc, zone, quadrant and retinal coordinates."""

import numpy as np

from retigraph.analysis.measures.coordinates import compute_retinal_columns
from retigraph.analysis.measures.orientation import Orientation
from retigraph.analysis.vasculature import Vasculature
from retigraph.core.arrays import Bools, Floats, Points, Table

type Ring = tuple[float, float]  # inner and outer radius

# Radii about the disc's centre (Hubbard 1999). Zone C follows SIVA and contains zone B.
ZONE_A_DD = (0.5, 1.0)
ZONE_B_DD = (1.0, 1.5)
ZONE_C_DD = (1.0, 2.5)
ZONE_NAMES = np.array(["disc", "A", "B", "C", "outer"], object)


def is_in_ring(distance: Floats, ring: Ring) -> Bools:
    """Return whether each `distance` is at least the inner radius of `ring` and less than its outer radius."""
    return (distance >= ring[0]) & (distance < ring[1])


def compute_position_columns(vasculature: Vasculature, orientation: Orientation, xy: Points) -> Table:
    """Return the catalogue's position columns for the pixel positions `xy`; all are null if there is no disc."""
    offsets = xy - vasculature.centre
    if vasculature.disc is None:
        distance_dd = np.full(len(xy), np.nan)
        zone = np.full(len(xy), None)
    else:
        distance_dd = np.abs(offsets) / vasculature.disc_diameter_px
        zone = ZONE_NAMES[np.digitize(distance_dd, [*ZONE_A_DD, ZONE_B_DD[1], ZONE_C_DD[1]])]
    return {
        "distance_dd": distance_dd,
        "zone": zone,
        "quadrant": orientation.name_quadrants(offsets),
        **compute_retinal_columns(vasculature, orientation, xy),
    }
