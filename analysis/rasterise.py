"""Rasterise labels, trees and the disc at the photograph's resolution."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import KDTree

from retigraph.analysis.vasculature import Vasculature
from retigraph.core.arrays import Bools, Column, Floats, Ints, Pixels, Points
from retigraph.core.options import METHODS
from retigraph.core.rasters import SUBPIXEL_BITS, fill_polygon, to_fixed_point, to_xy_array
from retigraph.graph import ARTERY, UNKNOWN, VEIN, Frame

MAX_AMBIGUOUS_DISTANCE_PX = 1.5  # frame pixels from the edges of both an artery and a vein
MAX_CENTRELINE_DISTANCE_DD = 0.25
# Where the photograph is coarser than the frame, graders include the pixels that a vessel covers only partly.
MIN_COARSE_PIXEL_PROBABILITY = 0.4
# Elsewhere the network's quantised probabilities are smoothed before upsampling, which lowers thin vessels' peaks.
MASK_SMOOTHING_PX = 0.55
MIN_SMOOTHED_PROBABILITY = 0.47
CROSSING = ARTERY | VEIN
UNLABELLED = 4
AV_COLOURS = np.array([(0, 0, 0), (255, 0, 0), (0, 0, 255), (0, 255, 0), (255, 255, 255)], np.uint8)


@dataclass(frozen=True)
class LabelMaps:
    """Label images with the photograph's shape."""

    classes: Pixels  # 0, ARTERY, VEIN, CROSSING or UNLABELLED
    trees: Ints  # uint16: a tree's id, or 0

    @property
    def av(self) -> Pixels:
        """RGB image with arteries red, veins blue, crossings green and unlabelled vessels white."""
        return AV_COLOURS[self.classes]


def resample_to_photograph(plane: Column, frame: Frame, shape: tuple[int, int], interpolation: int) -> Column:
    """Resample a `plane` of the frame into a photograph of `shape`, with an OpenCV `interpolation` flag."""
    resized = cv2.resize(plane, (frame.right - frame.left, frame.bottom - frame.top), interpolation=interpolation)
    translation = np.array([[1.0, 0, frame.left], [0, 1, frame.top]])
    return cv2.warpAffine(resized, translation, shape[::-1], flags=cv2.INTER_NEAREST)


def rasterise_vessels(vessels: Vasculature) -> Pixels:
    """Return the 0/1 vessel mask. Unless it is the user's, it includes every centreline, even faint or bridged ones."""
    graph = vessels.graph
    scene = graph.scene
    is_coarse = scene.frame.pixel_size < 1
    level = graph.mask_probability
    min_probability = 0.5
    if not scene.has_vessel_mask:
        level = level if is_coarse else cv2.GaussianBlur(level, (3, 3), MASK_SMOOTHING_PX)
        min_probability = MIN_COARSE_PIXEL_PROBABILITY if is_coarse else MIN_SMOOTHED_PROBABILITY
    interpolation = cv2.INTER_AREA if is_coarse else cv2.INTER_CUBIC
    level = resample_to_photograph(level, scene.frame, (scene.height, scene.width), interpolation)
    mask = (level > 255 * min_probability).view(np.uint8)
    if not scene.has_vessel_mask:
        cv2.polylines(mask, graph.point_groups.split(to_fixed_point(graph.xy)), False, 1, shift=SUBPIXEL_BITS)
    return mask


def find_nearest_segments(vessels: Vasculature, is_candidate: Bools, xy: Points) -> tuple[Ints, Floats]:
    """Return the candidate segment nearest to each of `xy`, and the signed distance in pixels from its edge.

    The distance is negative inside the vessel, and infinite beyond MAX_CENTRELINE_DISTANCE_DD.
    """
    graph = vessels.graph
    points = np.flatnonzero(graph.point_groups.repeat(is_candidate))
    if not points.size:
        return np.full(len(xy), -1), np.full(len(xy), np.inf)
    distance, nearest = KDTree(to_xy_array(graph.xy[points])).query(
        to_xy_array(xy), k=[1, 2, 3], distance_upper_bound=MAX_CENTRELINE_DISTANCE_DD * vessels.disc_diameter_px
    )
    nearest = points[np.minimum(nearest, len(points) - 1)]
    edge_distance = distance - graph.points["extent"][nearest] / 2
    best = np.arange(len(xy)), edge_distance.argmin(axis=1)
    return graph.point_groups.group_ids[nearest[best]], edge_distance[best]


def rasterise_labels(vessels: Vasculature, tree: Ints, label: Ints, method: str) -> LabelMaps:
    """Give each vessel pixel the `tree` id (0 for none) and `label` of its nearest segment.

    On the disc and where two classes meet, the pixel's own class decides, if `method` may read it.
    """
    scene = vessels.graph.scene
    shape = scene.height, scene.width
    rows, columns = np.nonzero(rasterise_vessels(vessels))
    xy = columns + 1j * rows
    pixel_class = resample_to_photograph(vessels.graph.mask_classes, scene.frame, shape, cv2.INTER_NEAREST_EXACT)
    pixel_class = pixel_class[rows, columns] * (METHODS[method].reads_classes or scene.has_av_mask)

    # A segment's category is its label, or 3 if a grader deleted it.
    is_kept = vessels.active | vessels.on_disc
    categories = [*(is_kept & (label == code) for code in (UNKNOWN, ARTERY, VEIN)), ~is_kept]
    segments, distances = np.array([find_nearest_segments(vessels, each, xy) for each in categories]).swapaxes(0, 1)
    is_ambiguous = np.maximum(distances[ARTERY], distances[VEIN]) < MAX_AMBIGUOUS_DISTANCE_PX * scene.frame.pixel_size
    category = np.where(is_ambiguous & np.isin(pixel_class, (ARTERY, VEIN)), pixel_class, distances.argmin(axis=0))
    segment = segments[category, np.arange(len(xy))].astype(int)
    is_near = np.isfinite(distances[category, np.arange(len(xy))])

    is_on_disc = np.append(vessels.on_disc, False)[segment] & (category != UNKNOWN)
    segment_class = np.array([UNLABELLED, ARTERY, VEIN, 0])[category]
    classes = np.where((is_ambiguous | is_on_disc) & (pixel_class > 0), pixel_class, segment_class)
    maps = LabelMaps(np.zeros(shape, np.uint8), np.zeros(shape, np.uint16))
    maps.classes[rows, columns] = classes * is_near
    maps.trees[rows, columns] = np.append(tree, 0)[segment] * is_near
    return maps


def rasterise_disc(vessels: Vasculature) -> Pixels:
    """Return an image with the photograph's shape: 255 on the part of the disc within the field of view, else 0."""
    scene = vessels.graph.scene
    shape = scene.height, scene.width
    if vessels.disc is None:
        return np.zeros(shape, np.uint8)
    # A filled polygon includes every pixel that its edge touches, so the outline is inset by half a pixel.
    inset = vessels.disc.outline - 0.5 * np.exp(1j * np.angle(vessels.disc.outline - vessels.disc.centre))
    return (fill_polygon(inset, shape) & fill_polygon(scene.outline, shape)) * np.uint8(255)
