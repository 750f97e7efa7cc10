"""Where an artery and a vein overlap or touch in one band of the mask, make a strand for each."""

from typing import NamedTuple

import numpy as np

from retigraph.core.arrays import Bools, Floats, Ints, Points
from retigraph.core.curves import RaggedIndex
from retigraph.core.rasters import sample_nearest
from retigraph.graph import ARTERY, VEIN
from retigraph.ingest.tracing.maps import MIN_CLASS_MARGIN, VesselMaps, compute_artery_margins
from retigraph.ingest.tracing.strands import Strand, flatten_strands, index_strands_by_node, number_nodes, split_where

MIN_CLASS_PROBABILITY = 0.6
MIN_RADIUS_PX = 2  # a thinner band cannot hold two vessels
SAMPLE_OFFSETS_RADII = np.append(0.92 * np.exp(2j * np.pi * np.arange(12) / 12), 0)
MIN_OVERLAP_FRACTION = 0.85  # of a strand's length
MIN_SIDE_BY_SIDE_FRACTION = 0.5
MIN_OVERLAP_RADII = 3.0  # a shorter overlap is a junction
MIN_OVERLAP_AT_CROSSING_RADII = 4.5  # the arms of a shallow crossing overlap too, but each is one vessel
MIN_TERMINAL_OVERLAP_DD = 0.2
MAX_SHARED_LINK_DD = 0.18
MAX_CROSSING_LINK_DD = 0.8  # for a link with exactly one artery and one vein at each node


class Overlap(NamedTuple):
    """Flags for each point of a centreline."""

    has_both_classes: Bools
    is_side_by_side: Bools  # each class excludes the other somewhere in the band


def detect_overlap(xy: Points, maps: VesselMaps) -> Overlap:
    """Test whether the mask's band at each centreline point `xy` contains both an artery and a vein."""
    radius = sample_nearest(maps.radius.reshape(maps.mask.shape), xy)
    wide = np.flatnonzero(radius > MIN_RADIUS_PX)
    pixels = maps.to_pixels(xy[wide] + radius[wide] * SAMPLE_OFFSETS_RADII[:, None]).clip(0, maps.mask.size - 1)
    in_mask = maps.mask.ravel()[pixels]
    artery = maps.evidence.artery.ravel()[pixels] * in_mask
    vein = maps.evidence.vein.ravel()[pixels] * in_mask
    overlap = Overlap(np.zeros(len(xy), bool), np.zeros(len(xy), bool))
    overlap.has_both_classes[wide] = np.minimum(artery.max(axis=0), vein.max(axis=0)) > MIN_CLASS_PROBABILITY
    smaller_margin = np.minimum((artery - vein).max(axis=0), (vein - artery).max(axis=0))
    overlap.is_side_by_side[wide] = smaller_margin > MIN_CLASS_PROBABILITY
    return overlap


def find_overlap_bounds(pixels: Ints, groups: RaggedIndex, has_both_classes: Bools, maps: VesselMaps) -> Bools:
    """Return a flag per pixel of flattened strands: whether a long overlap starts or ends there, away from a node."""
    intervals = groups.split_at_changes(has_both_classes)
    nodes, ends = number_nodes(pixels, groups)
    at_crossing = intervals.sum(np.isin(pixels, nodes[np.bincount(ends.ravel()) > 3])) > 0
    min_radii = np.where(at_crossing, MIN_OVERLAP_AT_CROSSING_RADII, MIN_OVERLAP_RADII)
    is_long = intervals.sizes > min_radii * intervals.mean(maps.radius[pixels])
    in_overlap = intervals.repeat(has_both_classes[intervals.first_indices] & is_long)
    is_interior = np.minimum(groups.offsets, groups.repeat(groups.sizes) - groups.offsets) > maps.radius[pixels]
    return (in_overlap != in_overlap[groups.shift_indices(-1)]) & is_interior


def select_overlaps(
    strands: list[Strand], overlap_fraction: Floats, side_by_side_fraction: Floats, maps: VesselMaps
) -> set[int]:
    """Return the indices of the strands that hold two vessels. The fractions are of each strand's length."""
    incident = index_strands_by_node(strands)
    margins = compute_artery_margins(strands, maps)
    selected = set()
    for index in np.flatnonzero(overlap_fraction > MIN_OVERLAP_FRACTION).tolist():
        strand = strands[index]
        # If no adjacent strand has one of the classes, the network is uncertain; there is no second vessel.
        adjacent = margins[[other for node in strand.nodes for other in incident[node] if other != index]]
        adjoins_both_classes = min(adjacent.max(initial=0), -adjacent.min(initial=0)) > MIN_CLASS_MARGIN
        is_terminal = min(len(incident[node]) for node in strand.nodes) == 1
        if is_terminal and len(strand.pixels) <= MIN_TERMINAL_OVERLAP_DD * maps.disc_diameter:
            continue
        if adjoins_both_classes or side_by_side_fraction[index] > MIN_SIDE_BY_SIDE_FRACTION:
            selected.add(index)
    return selected


def select_shared_links(strands: list[Strand], maps: VesselMaps) -> set[int]:
    """Return the indices of the short strands that both an artery and a vein need in order to continue.

    At a shallow crossing one vessel hides the other, so the link between the two nodes shows only one class. A class
    needs a link if it is present at both nodes, and would otherwise end at one of them.
    """
    pixels, groups = flatten_strands(strands)
    ends = number_nodes(pixels, groups)[1]
    margins = compute_artery_margins(strands, maps)
    is_needed = np.ones(len(strands), bool)
    is_crossing = np.ones(len(strands), bool)
    for sign in (1, -1):
        is_member = sign * margins > MIN_CLASS_MARGIN
        other_members = np.bincount(ends.ravel(), np.repeat(is_member, 2))[ends] - is_member[:, None]
        is_needed &= other_members.min(axis=1) == 1
        is_crossing &= other_members.max(axis=1) == 1
    max_length = np.where(is_crossing, MAX_CROSSING_LINK_DD, MAX_SHARED_LINK_DD) * maps.disc_diameter
    return set(np.flatnonzero(is_needed & (groups.sizes < max_length) & (ends[:, 0] != ends[:, 1])).tolist())


def duplicate_overlapping_strands(strands: list[Strand], maps: VesselMaps) -> list[Strand]:
    """Replace each part of a strand that holds both classes by two strands on the same pixels, one per layer."""
    pixels, groups = flatten_strands(strands)
    overlap = detect_overlap(maps.to_points(pixels), maps)
    is_cut = find_overlap_bounds(pixels, groups, overlap.has_both_classes, maps)
    strands = split_where(strands, groups, is_cut)
    groups = flatten_strands(strands)[1]
    # The pixel at each cut now belongs to both parts.
    overlap_fraction, side_by_side_fraction = (groups.mean(np.repeat(flags, 1 + is_cut)) for flags in overlap)
    selected = select_overlaps(strands, overlap_fraction, side_by_side_fraction, maps)
    selected |= select_shared_links(strands, maps)
    result = []
    for index, strand in enumerate(strands):
        result += [Strand(strand.pixels, ARTERY), Strand(strand.pixels, VEIN)] if index in selected else [strand]
    return result
