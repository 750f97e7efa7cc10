"""Split strands that contain more than one vessel, or that cross the disc's margin. Analysis never splits a segment."""

import numpy as np

from retigraph.core.arrays import Floats
from retigraph.ingest.tracing.maps import VesselMaps, compute_pixel_weights
from retigraph.ingest.tracing.strands import (
    Strand,
    flatten_strands,
    index_strands_by_node,
    split_at_offsets,
    split_where,
)

MIN_CLASS_EVIDENCE_DD = 0.05  # length at an artery margin of 1 that each side of a class change needs
MAX_ARC_CHORD_RATIO = 1.8  # between two junctions; a terminal strand may have twice this
MIN_HAIRPIN_LENGTH_PX = 4


def split_class_changes(strands: list[Strand], maps: VesselMaps) -> list[Strand]:
    """Split each strand where its class changes, as where the tip of an artery meets the tip of a vein."""
    pixels, groups = flatten_strands(strands)
    margin = maps.artery_margin[pixels] * compute_pixel_weights(pixels, groups, maps)
    min_evidence = MIN_CLASS_EVIDENCE_DD * maps.disc_diameter
    minority_evidence = np.minimum(groups.sum(np.maximum(margin, 0)), groups.sum(np.maximum(-margin, 0)))
    offsets = {
        index: find_change_points(margin[groups.group_ids == index], min_evidence)
        for index in np.flatnonzero(minority_evidence > min_evidence).tolist()
        if not strands[index].layer
    }
    return split_at_offsets(strands, offsets)


def find_change_points(margin: Floats, min_evidence: float) -> list[int]:
    """Return the offsets at which `margin` changes sign, by binary segmentation.

    The sums on the two sides of a change point have opposite signs and magnitudes above `min_evidence`.
    """
    before = np.cumsum(margin)
    after = before[-1] - before
    evidence = np.where(before * after < 0, np.minimum(np.abs(before), np.abs(after)), 0)
    offset = int(evidence.argmax())
    if evidence[offset] <= min_evidence:
        return []
    earlier = find_change_points(margin[: offset + 1], min_evidence)
    later = find_change_points(margin[offset + 1 :], min_evidence)
    return [*earlier, offset, *(offset + 1 + other for other in later)]


def split_hairpins(strands: list[Strand], maps: VesselMaps) -> list[Strand]:
    """Split each strand that turns back on itself at its farthest point: it is two branches whose tips touch."""
    incident = index_strands_by_node(strands)
    offsets = {}
    for index, strand in enumerate(strands):
        start, end = strand.nodes
        is_terminal = min(len(incident[start]), len(incident[end])) == 1
        max_ratio = 2 * MAX_ARC_CHORD_RATIO if is_terminal else MAX_ARC_CHORD_RATIO
        if len(strand.pixels) > max(max_ratio * abs(maps.to_point(start) - maps.to_point(end)), MIN_HAIRPIN_LENGTH_PX):
            xy = maps.to_points(np.array(strand.pixels))
            offsets[index] = [int((np.abs(xy - xy[0]) + np.abs(xy - xy[-1])).argmax())]
    return split_at_offsets(strands, offsets)


def split_at_disc_margin(strands: list[Strand], maps: VesselMaps, disc_centre: complex) -> list[Strand]:
    """Split the strands where they cross the disc's margin, at which trees begin, unless that is next to a node."""
    pixels, groups = flatten_strands(strands)
    is_inside = np.abs(maps.to_points(pixels) - disc_centre) < maps.disc_diameter / 2
    is_interior = (groups.offsets > 1) & (groups.offsets < groups.repeat(groups.sizes) - 2)
    return split_where(strands, groups, (is_inside != is_inside[groups.shift_indices(-1)]) & is_interior)
