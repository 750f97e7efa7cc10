"""Remove probable false positives of the segmentation network. A user's mask is never pruned."""

from itertools import compress

import cv2
import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from retigraph.core.arrays import Floats, Ints, Pixels
from retigraph.core.rasters import downsample_image
from retigraph.ingest.tracing.gaps import label_components
from retigraph.ingest.tracing.maps import VesselMaps, compute_artery_margins
from retigraph.ingest.tracing.repair import prune_spurs
from retigraph.ingest.tracing.skeleton import select_components
from retigraph.ingest.tracing.strands import (
    Strand,
    flatten_strands,
    join_at_degree_two_nodes,
    number_nodes,
    split_where,
)

MIN_COMPONENT_LENGTH_DD = 0.6
FIELD_EDGE_BAND_PX = 18
MIN_FIELD_EDGE_SLOPE = 0.2  # change of distance from the field's edge per pixel; a strand with less follows the edge
MIN_FIELD_EDGE_SCORE = 0.5  # mean vessel probability times the probability of the likelier class
DIRECTION_SPAN_PX = 12  # on each side of a pixel
MIN_CORNER_RADIANS = np.radians(50)
MAX_GAP_PROBABILITY = 0.5
ALWAYS_KEPT_PROBABILITY = 0.8
MIN_BRANCH_SCORE = 0.4  # mean vessel probability times absolute artery margin
BRANCH_PRUNING_ITERATIONS = 3  # removing a terminal strand can make its parent terminal


def remove_uncertain_branches(strands: list[Strand], maps: VesselMaps) -> list[Strand]:
    """Remove the terminal strands that have a low vessel probability and no clear class."""
    pixels, groups = flatten_strands(strands)
    probability = groups.mean(maps.evidence.vessel.ravel()[pixels])
    score = probability * np.abs(compute_artery_margins(strands, maps))
    is_uncertain = (probability < ALWAYS_KEPT_PROBABILITY) & (score < MIN_BRANCH_SCORE)
    ends = number_nodes(pixels, groups)[1]
    is_removed = np.zeros(len(strands), bool)
    for _ in range(BRANCH_PRUNING_ITERATIONS):
        degree = np.bincount(ends[~is_removed].ravel(), minlength=2 * len(strands))
        is_removed |= is_uncertain & (degree[ends].min(axis=1) == 1)
    return join_at_degree_two_nodes(list(compress(strands, ~is_removed)))


def remove_small_components(strands: list[Strand], maps: VesselMaps, disc_centre: complex | None) -> list[Strand]:
    """Remove short components that do not reach the disc: most are choroid, lesions or the edges of reflexes."""
    pixels, groups = flatten_strands(strands)
    component, disc_component = label_components(pixels, groups, np.ones(len(strands), bool), maps, disc_centre)
    length = np.bincount(component, groups.sum(maps.evidence.vessel.ravel()[pixels]))
    is_long = length[component] > MIN_COMPONENT_LENGTH_DD * maps.disc_diameter
    return list(compress(strands, is_long | (component == disc_component)))


def compute_edge_distances(field: Pixels) -> Floats:
    """Return the flat map of distances from the edge of a 0/1 `field`, to within a pixel (computed at half size)."""
    half_size = cv2.distanceTransform(np.pad(downsample_image(field, 2), 1), cv2.DIST_L2, 5)[1:-1, 1:-1]
    return cv2.resize(2 * half_size - 1, field.shape[::-1]).ravel()


def remove_field_edge_strands(strands: list[Strand], maps: VesselMaps, edge_distances: Floats) -> list[Strand]:
    """Remove the uncertain parts of strands that follow the field's edge.

    The edge's shadow resembles a vessel and joins real ones. A clear vessel is kept: it may be the trunk of a tree.
    """
    pixels, groups = flatten_strands(strands)
    distance = edge_distances[pixels]
    before = groups.shift_indices(-DIRECTION_SPAN_PX)
    after = groups.shift_indices(DIRECTION_SPAN_PX)
    change = np.abs(distance[after] - distance) + np.abs(distance[before] - distance)
    follows_edge = (change < MIN_FIELD_EDGE_SLOPE * (after - before)) & (distance < FIELD_EDGE_BAND_PX)
    intervals = groups.split_at_changes(follows_edge)
    class_probability = np.maximum(maps.evidence.artery.take(pixels), maps.evidence.vein.take(pixels))
    score = intervals.mean(maps.evidence.vessel.take(pixels) * class_probability)
    follows_edge &= intervals.repeat(score < MIN_FIELD_EDGE_SCORE)
    is_last = groups.offsets == groups.repeat(groups.sizes) - 1
    is_cut = (follows_edge != follows_edge[groups.shift_indices(-1)]) & ~is_last
    return list(compress(split_where(strands, groups, is_cut), ~follows_edge[is_cut | (groups.offsets == 0)]))


def split_corners(strands: list[Strand], maps: VesselMaps, edge_distances: Floats) -> list[Strand]:
    """Split strands at sharp turns in a gap or at the field's edge, where two different vessels meet."""
    pixels, groups = flatten_strands(strands)
    xy = maps.to_points(pixels)
    before = groups.shift_indices(-DIRECTION_SPAN_PX)
    after = groups.shift_indices(DIRECTION_SPAN_PX)
    turn = np.abs(np.angle((xy[after] - xy) * (xy - xy[before]).conj())) * (after - before == 2 * DIRECTION_SPAN_PX)
    is_corner = (turn > MIN_CORNER_RADIANS) & (turn == maximum_filter1d(turn, 2 * DIRECTION_SPAN_PX))
    in_gap = minimum_filter1d(maps.evidence.vessel.ravel()[pixels], DIRECTION_SPAN_PX) < MAX_GAP_PROBABILITY
    return split_where(strands, groups, is_corner & (in_gap | (edge_distances[pixels] < FIELD_EDGE_BAND_PX)))


def prune_false_vessels(
    strands: list[Strand], maps: VesselMaps, field: Pixels, disc_centre: complex | None
) -> tuple[list[Strand], Pixels]:
    """Return the remaining strands and their 0/1 mask, so that density counts the same vessels as the graph."""
    edge_distances = compute_edge_distances(field)
    kept = prune_spurs(remove_field_edge_strands(strands, maps, edge_distances), maps)
    kept = remove_uncertain_branches(remove_small_components(kept, maps, disc_centre), maps)
    mask = erase_removed_vessels(maps.mask, flatten_strands(strands)[0], flatten_strands(kept)[0])
    return split_corners(kept, maps, edge_distances), mask


def erase_removed_vessels(mask: Pixels, all_pixels: Ints, kept_pixels: Ints) -> Pixels:
    """Erase from `mask` the band around each centreline pixel that was not kept, without eroding wide vessels."""
    traced, kept = np.zeros((2, *mask.shape), np.uint8)
    traced.ravel()[all_pixels] = 1
    kept.ravel()[kept_pixels] = 1
    kernel = np.ones((5, 5), np.uint8)
    protected = np.maximum(cv2.dilate(kept, kernel), cv2.morphologyEx(mask, cv2.MORPH_OPEN, kernel))
    return select_components(mask & (protected >= cv2.dilate(traced, kernel)), kept_pixels)
