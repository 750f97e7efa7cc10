"""The main artery and vein of each quadrant, their names, and the angle between the temporal arcades."""

from itertools import product

import numpy as np

from retigraph.analysis.measures.orientation import TYPICAL_FOVEA_DISTANCE_DD, Orientation
from retigraph.analysis.measures.paths import VesselPaths, estimate_segment_widths
from retigraph.analysis.measures.zones import is_in_ring
from retigraph.analysis.vasculature import Vasculature
from retigraph.catalogue.measure import Missing
from retigraph.core.arrays import Bools, Ints, Table
from retigraph.core.curves import compute_step_lengths
from retigraph.graph import ARTERY, LABELS, VEIN

# A quadrant's index is the number of right angles from the temporal direction to its start.
TEMPORAL_QUADRANTS = (0, 3)
NASAL_QUADRANTS = (1, 2)
QUADRANT_BISECTORS = np.exp(1j * np.radians([45, 135, 225, 315]))
NAMING_RING_DD = (1.0, 4.0)  # gave the most repeatable names on the training splits of FIRE and Mexico
MIN_RADIAL_EXTENT_DD = 0.2  # of a main vessel, within that ring and its quadrant
ARCADE_RING_DD = (0.67 * TYPICAL_FOVEA_DISTANCE_DD, 0.79 * TYPICAL_FOVEA_DISTANCE_DD)  # as in VascX
ARCADE_DIRECTIONS = np.exp(1j * np.radians(np.linspace(-80, 80, 9)))  # the part of that ring that must be visible


def find_main_vessels(
    vasculature: Vasculature, paths: VesselPaths, labels: Ints, temporal: complex | None
) -> tuple[Ints, Bools]:
    """Select the main artery and the main vein of each quadrant.

    A vessel's score in a quadrant is its flow (width cubed, by Murray's law) times its radial extent there. The
    temporal quadrants are assigned first, because an arcade can leave the disc on the nasal side.

    Parameters
    ----------
    labels : ndarray of shape (vessel_count,)
        Each vessel's label code.
    temporal : complex or None
        The unit direction from the disc to the fovea. If it is None, no vessel is selected.

    Returns
    -------
    quadrant : ndarray of shape (vessel_count,)
        The quadrant whose main vessel each one is, or else the quadrant that contains most of it.
    is_main : ndarray of shape (vessel_count,)
    """
    is_main = np.zeros(len(paths), bool)
    if temporal is None:
        return np.zeros(len(paths), int), is_main
    distance_dd = vasculature.distance_dd[paths.point_indices]
    radial_step = compute_step_lengths(distance_dd, paths.point_groups) * is_in_ring(distance_dd, NAMING_RING_DD)
    flow = estimate_segment_widths(vasculature)[vasculature.point_groups.group_ids[paths.point_indices]] ** 3
    offsets = vasculature.graph.xy[paths.point_indices] - vasculature.centre
    point_quadrant = np.floor(np.angle(offsets / temporal) / (np.pi / 2)).astype(int) % 4
    point_counts, radial_extents, scores = (
        np.bincount(4 * paths.point_groups.group_ids + point_quadrant, weights, 4 * len(paths)).reshape(-1, 4)
        for weights in (None, radial_step, radial_step * flow)
    )
    quadrant = point_counts.argmax(axis=1)
    for label, index in product((ARTERY, VEIN), (*TEMPORAL_QUADRANTS, *NASAL_QUADRANTS)):
        candidates = np.flatnonzero((labels == label) & (radial_extents[:, index] > MIN_RADIAL_EXTENT_DD) & ~is_main)
        if candidates.size:
            best = candidates[scores[candidates, index].argmax()]
            quadrant[best] = index
            is_main[best] = True
    return quadrant, is_main


def name_vessels(orientation: Orientation, quadrant: Ints, is_main: Bools, labels: Ints) -> Table:
    """Return the vessels' `name` and `quadrant` columns; both are None if the orientation is unknown."""
    quadrant_names = orientation.name_quadrants(QUADRANT_BISECTORS * (orientation.temporal or 1))[quadrant]
    names = np.full(len(quadrant), None)
    for vessel in np.flatnonzero(is_main):
        names[vessel] = quadrant_names[vessel] and f"{quadrant_names[vessel]} {LABELS[labels[vessel]]}"
    return {"name": names, "quadrant": quadrant_names}


def measure_arcade_angle(
    vasculature: Vasculature, paths: VesselPaths, arcades: Ints, temporal: complex | None
) -> float | Missing:
    """Return the angle in degrees at the disc's centre between `arcades`, the two temporal vessels of one label."""
    if temporal is None:
        return Missing("no disc" if vasculature.disc is None else "the temporal side is unclear")
    arc_xy = vasculature.centre + ARCADE_RING_DD[0] * vasculature.disc_diameter_px * temporal * ARCADE_DIRECTIONS
    is_arc_visible = min(map(vasculature.measure_edge_distance, arc_xy.tolist())) >= 0
    in_ring = is_in_ring(vasculature.distance_dd[paths.point_indices], ARCADE_RING_DD)
    xy = vasculature.graph.xy[paths.point_indices]
    intersections = [xy[in_ring & (paths.point_groups.group_ids == arcade)] for arcade in arcades]
    if len(intersections) < 2 or not all(points.size for points in intersections) or not is_arc_visible:
        return Missing("an arcade is out of the field, or was not found")
    angles = (np.angle((points.mean() - vasculature.centre) / temporal) for points in intersections)
    return float(sum(np.degrees(np.abs(angle)) for angle in angles))
