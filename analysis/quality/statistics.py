"""The statistics that the quality rules test. Each is None where it does not apply, and its rule then passes."""

from collections.abc import Callable

import cv2
import numpy as np

from retigraph.analysis.vasculature import Vasculature
from retigraph.core.rasters import compute_pixel_positions, downsample_image, fill_polygon
from retigraph.graph import DISCS_PER_FIELD, Kind

type Statistic = Callable[[Vasculature], float | None]

CELL_PX = 4  # frame pixels per cell of the grid on which zone B is examined
ZONE_B_DD = (1.0, 1.5)  # from the disc's centre
MAX_VESSEL_DISTANCE_DD = 0.4  # retina farther than this from any vessel counts as obscured
MAX_DULL_DISC_GLOW = 0.05  # log intensity of the disc's rim over the surrounding retina
MAX_SHARP_DISC_UNCERTAINTY = 0.09
MIN_FOVEA_EDGE_DISTANCE_DD = 0.75
MIN_USUAL_FOVEA_DISTANCE_DD = 2.1  # the fovea is farther from the disc in 95% of training photographs


def read_appearance(name: str) -> Statistic:
    """Return the statistic that ingest stored as `Scene.appearance[name]`."""
    return lambda vasculature: vasculature.graph.scene.appearance.get(name)


def read_vessel_appearance(name: str) -> Statistic:
    """Like `read_appearance`, for a statistic measured on vessels: None if the user's vessel mask is empty."""

    def read_value(vasculature: Vasculature) -> float | None:
        scene = vasculature.graph.scene
        return None if scene.has_vessel_mask and not len(vasculature.length_px) else scene.appearance.get(name)

    return read_value


def predates_overview(vasculature: Vasculature) -> bool:
    """Return whether release 0.1 made the graph, in which case it has none of the overview network's outputs."""
    return vasculature.graph.scene.good_log_odds is None


def count_fields(vasculature: Vasculature) -> float | None:
    """Return the number of fields of view, if a disc was found. A very dark photograph can split into two."""
    return vasculature.graph.scene.appearance.get("field_count") if vasculature.disc else None


def count_located_discs(vasculature: Vasculature) -> float:
    return float(vasculature.disc is not None)


def get_enhancement_log_odds(vasculature: Vasculature) -> float | None:
    """Return the log odds of contrast enhancement. Infrared and false-colour scanners enhance their own images."""
    scene = vasculature.graph.scene
    return scene.appearance.get("enhanced_log_odds") if scene.kind in (Kind.COLOUR, Kind.LASER) else None


def get_dull_disc_texture(vasculature: Vasculature) -> float | None:
    """Return the SD of green at the disc's centre, if the disc is no brighter than its surroundings."""
    appearance = vasculature.graph.scene.appearance
    is_dull = vasculature.disc is not None and appearance["disc_glow"] < MAX_DULL_DISC_GLOW
    return appearance.get("disc_texture") if is_dull else None


def measure_fovea_distance(vasculature: Vasculature) -> float | None:
    """Return the distance from the disc's centre to the grader's fovea, or else the network's, in disc diameters.

    The network's fovea is ignored near the edge of the field, where vignetting resembles the macula.
    """
    fovea = vasculature.fovea
    if fovea is None and (predicted := vasculature.graph.scene.fovea):
        is_reliable = vasculature.measure_edge_distance(complex(*predicted)) >= MIN_FOVEA_EDGE_DISTANCE_DD
        fovea = complex(*predicted) if is_reliable else None
    if vasculature.disc is None or fovea is None:
        return None
    return abs(fovea - vasculature.disc.centre) / vasculature.disc.diameter


def has_typical_fovea(vasculature: Vasculature) -> bool:
    """Return whether a fovea is clearly in view, at a usual distance from the disc."""
    return (measure_fovea_distance(vasculature) or 0) > MIN_USUAL_FOVEA_DISTANCE_DD


def measure_soft_disc_fovea_distance(vasculature: Vasculature) -> float | None:
    """Return `measure_fovea_distance` unless the disc's rim is sharp, which makes the fovea the likelier error."""
    is_sharp = vasculature.graph.scene.appearance.get("disc_uncertainty", 0) < MAX_SHARP_DISC_UNCERTAINTY
    return None if is_sharp else measure_fovea_distance(vasculature)


def get_unconfirmed_disc_uncertainty(vasculature: Vasculature) -> float | None:
    """Return the uncertainty of the disc's outline, unless the distance to the fovea confirms its size."""
    return None if has_typical_fovea(vasculature) else vasculature.graph.scene.appearance.get("disc_uncertainty")


def measure_vessel_length(vasculature: Vasculature) -> float:
    """Return the total length of the vessels in disc diameters."""
    return float(vasculature.length_px.sum() / vasculature.disc_diameter_px)


def measure_length_density(vasculature: Vasculature) -> float:
    """Return vessel length per area, in field diameters.

    The unit is the geometric mean of the actual field diameter and that of a 45 degree field with this disc, which
    partly corrects for narrow fields.
    """
    unit_px = np.sqrt(vasculature.graph.scene.frame.span * vasculature.disc_diameter_px * DISCS_PER_FIELD)
    return float(vasculature.length_px.sum() / cv2.contourArea(vasculature.field_outline) * unit_px)


def compute_quality_log_odds(vasculature: Vasculature) -> float | None:
    """Return the mean of the network's log odds for the graders' overall verdict and for their grade of clarity."""
    scene = vasculature.graph.scene
    if scene.good_log_odds is None or scene.clarity_log_odds is None:
        return None
    return (scene.good_log_odds + scene.clarity_log_odds) / 2


def get_clarity_log_odds(vasculature: Vasculature) -> float | None:
    return vasculature.graph.scene.clarity_log_odds


def get_field_diameter(vasculature: Vasculature) -> float:
    """Return the longer side of the field of view in photograph pixels."""
    return vasculature.graph.scene.frame.span


def measure_obscured_zone_b_fraction(vasculature: Vasculature) -> float | None:
    """Return the fraction of visible zone B that is farther than MAX_VESSEL_DISTANCE_DD from any vessel."""
    if vasculature.disc is None:
        return None
    graph = vasculature.graph
    frame = graph.scene.frame
    has_no_vessel = downsample_image(graph.mask_probability, CELL_PX) < 0.1 * 255
    cell_dd = CELL_PX * frame.pixel_size / vasculature.disc.diameter
    vessel_distance_dd = cv2.distanceTransform(has_no_vessel.view(np.uint8), cv2.DIST_L2, 3) * cell_dd
    outline, centre = (
        (frame.from_photograph(xy) + 0.5 + 0.5j) / CELL_PX - 0.5 - 0.5j
        for xy in (graph.scene.outline, np.array([vasculature.disc.centre]))
    )
    radius_dd = np.abs(compute_pixel_positions(has_no_vessel.shape) - centre) * cell_dd
    in_zone = (
        (fill_polygon(outline, has_no_vessel.shape) > 0) & (radius_dd >= ZONE_B_DD[0]) & (radius_dd < ZONE_B_DD[1])
    )
    return float(np.mean(vessel_distance_dd[in_zone] > MAX_VESSEL_DISTANCE_DD)) if in_zone.any() else None
