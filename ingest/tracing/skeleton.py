"""Threshold the vessel probability, thin the mask and trace its skeleton into strands."""

from array import array

import cv2
import numpy as np
from skimage.morphology import skeletonize

from retigraph.core.arrays import Bools, Floats, Ints, Pixels
from retigraph.core.curves import RaggedIndex
from retigraph.ingest.segmentation.evidence import Evidence
from retigraph.ingest.tracing.strands import Strand

# Hysteresis thresholds on the vessel probability.
LOW_THRESHOLD = 0.3
HIGH_THRESHOLD = 0.6
MIN_FRACTION_OF_LOCAL_MAXIMUM = 0.65
CLOSING_RADIUS_DD = 1 / 50
MAX_HOLE_SIDE_DD = 1 / 35


def threshold_vessels(probability: Floats, is_user_mask: bool) -> Pixels:
    """Return the 0/1 vessel mask of a `probability` map, with a zero border.

    A user's mask keeps every component, because its values are low only where it is thinner than a frame pixel.
    """
    mask = (probability > LOW_THRESHOLD).view(np.uint8)
    mask[[0, -1]] = mask[:, [0, -1]] = 0
    if is_user_mask:
        return mask
    # The threshold rises beside a strong vessel, so that its blurred edge does not connect it to a neighbour.
    mask &= probability > MIN_FRACTION_OF_LOCAL_MAXIMUM * cv2.dilate(probability, np.ones((5, 5), np.uint8))
    return select_components(mask, np.flatnonzero(probability > HIGH_THRESHOLD))


def select_components(mask: Pixels, seeds: Ints) -> Pixels:
    """Return the connected components of a 0/1 `mask` that contain any of the flat indices `seeds`."""
    count, labels = cv2.connectedComponents(mask)
    is_selected = np.zeros(count, np.uint8)
    is_selected[labels.ravel()[seeds]] = 1
    foreground = np.flatnonzero(mask.view(bool))
    selected = np.zeros_like(mask)
    selected.ravel()[foreground] = is_selected.take(labels.take(foreground))
    return selected


def close_narrow_gaps(mask: Pixels, evidence: Evidence, disc_diameter: float) -> Pixels:
    """Close narrow gaps across the wider vessels of a 0/1 `mask`, where thinning would bend into the corners.

    Each class is closed separately, so that an artery is not connected to an adjacent vein.
    """
    kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(CLOSING_RADIUS_DD * disc_diameter) + 1,) * 2)
    closed = mask
    for is_in_class in (evidence.artery >= evidence.vein, evidence.vein >= evidence.artery):
        wide_vessels = cv2.morphologyEx(mask & is_in_class, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
        closed = closed | cv2.morphologyEx(wide_vessels, cv2.MORPH_CLOSE, kernel)
    closed[[0, -1]] = closed[:, [0, -1]] = 0
    return closed


def fill_small_holes(mask: Pixels, disc_diameter: float) -> Pixels:
    """Fill the holes that a light reflex or dust leaves in a 0/1 `mask`; the skeleton would loop around them."""
    contours, hierarchy = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    holes = [contour for index, contour in enumerate(contours) if hierarchy[0, index, 3] >= 0]
    small_holes = [hole for hole in holes if cv2.contourArea(hole) < (MAX_HOLE_SIDE_DD * disc_diameter) ** 2]
    return cv2.fillPoly(mask.copy(), small_holes, 1)


def list_pixel_edges(skeleton: Bools) -> tuple[Ints, Ints]:
    """Return the flat source and target indices of the directed edges between adjacent pixels, sorted by source."""
    flat = skeleton.ravel()
    width = skeleton.shape[1]
    pixels = np.flatnonzero(skeleton)
    has_edge = {step: flat[pixels + step] for step in (-1, 1, -width, width)}
    for x_step in (-1, 1):
        for y_step in (-width, width):  # a diagonal is an edge only if no 4-connected path joins the two pixels
            has_edge[x_step + y_step] = flat[pixels + x_step + y_step] & ~has_edge[x_step] & ~has_edge[y_step]
    source, direction = np.divmod(np.flatnonzero(np.column_stack(list(has_edge.values()))), len(has_edge))
    return pixels[source], pixels[source] + np.array(list(has_edge))[direction]


def trace_skeleton(mask: Pixels) -> list[Strand]:
    """Return the strands of a 0/1 mask's skeleton. A node is a pixel with one neighbour, or with three or more."""
    sources, targets = list_pixel_edges(skeletonize(mask.view(bool)))
    edges_by_source = RaggedIndex.from_equal_values(sources)
    group_by_pixel = np.empty(mask.size, np.int32)
    group_by_pixel[sources] = edges_by_source.group_ids
    # At a pixel with two neighbours, the path continues along the edge that does not lead back.
    first_edge = edges_by_source.first_indices[group_by_pixel[targets]]
    degree = edges_by_source.sizes[group_by_pixel[targets]]
    next_edge = np.where(degree == 2, first_edge + (targets[first_edge] == sources), -1).tolist()
    start_edges = np.flatnonzero(edges_by_source.repeat(edges_by_source.sizes != 2))
    target_pixels = targets.tolist()
    strands = []
    visited = set()
    for edge, node in zip(start_edges.tolist(), sources[start_edges].tolist(), strict=True):
        if (node, target_pixels[edge]) not in visited:
            path = [node]
            while edge >= 0:
                path.append(target_pixels[edge])
                edge = next_edge[edge]
            visited.add((path[-1], path[-2]))
            strands.append(Strand(array("q", path)))
    return strands
