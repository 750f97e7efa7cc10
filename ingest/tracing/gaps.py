"""Reconnect vessel fragments to their trees with straight bridges."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from retigraph.core.arrays import Bools, Floats, Ints, Points
from retigraph.core.curves import RaggedIndex, normalise_vectors
from retigraph.core.rasters import to_xy_array
from retigraph.ingest.tracing.maps import VesselMaps, compute_artery_margins
from retigraph.ingest.tracing.skeleton import LOW_THRESHOLD
from retigraph.ingest.tracing.strands import (
    BRIDGE,
    Strand,
    flatten_strands,
    index_strands_by_node,
    make_strand,
    number_nodes,
    split_at_offsets,
)

MAX_BRIDGE_LENGTH_DD = 0.3
MIN_BRIDGE_COSINE = 0.3  # between a bridge and the vessel that it extends
MAX_BRIDGE_COST_DD = 0.14
# Costs per pixel of a bridge, where a pixel with no vessel probability costs 1.
BASE_PIXEL_COST = 0.15
OTHER_CLASS_PIXEL_COST = 0.35
RIGHT_ANGLE_COST_FACTOR = 3  # added to a factor of 1
NODE_TARGET_COST_FACTOR = 0.8  # prefers a node to the pixels next to it
TARGET_SPACING_PX = 3
LINE_SAMPLES = np.linspace(0, 1, 16)


@dataclass(frozen=True)
class Bridge:
    """A candidate connection from a node of one strand to a pixel of another."""

    cost: float
    source_strand: int
    source_node: int
    target_strand: int
    target_offset: int
    class_sign: int  # 1 for arteries, -1 for veins


def label_components(
    pixels: Ints, groups: RaggedIndex, is_member: Bools, maps: VesselMaps, disc_centre: complex | None
) -> tuple[Ints, int]:
    """Return the connected component of each flattened strand, and the component of the disc.

    Only strands with `is_member` connect their nodes. The disc connects all strands that touch it.
    """
    nodes, ends = number_nodes(pixels, groups)
    edges = ends[is_member]
    disc_node = len(nodes)
    if disc_centre is not None:
        on_disc = ends[groups.sum(np.abs(maps.to_points(pixels) - disc_centre) < maps.disc_diameter / 2) > 0, 0]
        edges = np.vstack([edges, np.column_stack([on_disc, np.full_like(on_disc, disc_node)])])
    adjacency = coo_array((np.ones(len(edges)), edges.T), (disc_node + 1, disc_node + 1))
    components = connected_components(adjacency, directed=False)[1]
    return components[ends[:, 0]], int(components[disc_node])


def bridge_gaps(strands: list[Strand], maps: VesselMaps, disc_centre: complex | None) -> list[Strand]:
    """Add bridges in order of increasing cost, never between two strands that their class already connects."""
    pixels, groups = flatten_strands(strands)
    margins = compute_artery_margins(strands, maps)
    components = {}
    candidates = []
    for sign in (1, -1):
        is_member = sign * margins >= 0
        components[sign] = label_components(pixels, groups, is_member, maps, disc_centre)[0]
        candidates += find_bridges(strands, maps, is_member, sign, components[sign])
    return add_bridges(strands, select_bridges(strands, candidates, components), maps)


def select_bridges(strands: list[Strand], candidates: list[Bridge], components: dict[int, Ints]) -> list[Bridge]:
    """Select bridges by Kruskal's algorithm, at most one per source node. `components` is updated in place."""
    selected = []
    used_nodes = set()
    for bridge in sorted(candidates, key=lambda bridge: bridge.cost):
        component = components[bridge.class_sign]
        source, target = component[bridge.source_strand], component[bridge.target_strand]
        if bridge.source_node not in used_nodes and source != target:
            component[component == source] = target
            used_nodes |= {bridge.source_node, strands[bridge.target_strand].pixels[bridge.target_offset]}
            selected.append(bridge)
    return selected


def add_bridges(strands: list[Strand], bridges: list[Bridge], maps: VesselMaps) -> list[Strand]:
    """Return `strands`, split at the targets of `bridges`, followed by a straight strand for each bridge."""
    incident = index_strands_by_node(strands)
    offsets = defaultdict(list)
    added = []
    for bridge in bridges:
        offsets[bridge.target_strand].append(bridge.target_offset)
        start = maps.to_point(bridge.source_node)
        end = maps.to_point(strands[bridge.target_strand].pixels[bridge.target_offset])
        pixel_count = int(max(abs((end - start).real), abs((end - start).imag))) + 1
        layer = BRIDGE if len(incident[bridge.source_node]) > 1 else 0
        added.append(make_strand(maps.to_pixels(np.linspace(start, end, pixel_count)), layer))
    return split_at_offsets(strands, offsets) + added


def find_free_ends(pixels: Ints, groups: RaggedIndex, is_member: Bools) -> tuple[Ints, Ints]:
    """Return the nodes at which exactly one strand with `is_member` ends, and the indices of those strands."""
    end_pixels = np.column_stack([pixels[groups.first_indices], pixels[groups.last_indices]]).ravel()
    _, first_occurrence, node = np.unique(end_pixels, return_index=True, return_inverse=True)
    is_member_end = np.repeat(is_member, 2)
    free = np.flatnonzero(is_member_end & (np.bincount(node, is_member_end)[node] == 1))
    free = free[np.argsort(first_occurrence[node[free]])]
    return end_pixels[free], free // 2


def find_near_pairs(first: Points, second: Points, max_distance: float) -> tuple[Ints, Ints]:
    """Return the indices into `first` and `second` of all pairs of points within `max_distance`."""
    trees = [KDTree(to_xy_array(xy), balanced_tree=False, compact_nodes=False) for xy in (first, second)]
    pairs = trees[0].sparse_distance_matrix(trees[1], max_distance, output_type="ndarray")
    return pairs["i"], pairs["j"]


def find_bridges(strands: list[Strand], maps: VesselMaps, is_member: Bools, sign: int, component: Ints) -> list[Bridge]:
    """Return the cheapest bridge from each free end of a class to each strand of that class in another component."""
    pixels, groups = flatten_strands(strands)
    nodes, sources = find_free_ends(pixels, groups, is_member)
    if not len(nodes):
        return []
    is_node = (groups.offsets == 0) | (groups.offsets == groups.repeat(groups.sizes) - 1)
    targets = np.flatnonzero(groups.repeat(is_member) & (is_node | (groups.offsets % TARGET_SPACING_PX == 0)))
    chains = (strands[index].get_pixels_from(node) for node, index in zip(nodes.tolist(), sources, strict=True))
    direction = -np.array([maps.measure_direction(chain, 1) for chain in chains])
    node_xy = maps.to_points(nodes)
    pixel_xy = maps.to_points(pixels)

    end, target = find_near_pairs(node_xy, pixel_xy[targets], MAX_BRIDGE_LENGTH_DD * maps.disc_diameter)
    is_separate = component[sources][end] != component[groups.group_ids[targets]][target]
    end, target = end[is_separate], targets[target[is_separate]]
    cosine = (normalise_vectors(pixel_xy[target] - node_xy[end]) * direction[end].conj()).real
    end, target, cosine = (values[cosine > MIN_BRIDGE_COSINE] for values in (end, target, cosine))

    cost = compute_line_costs(node_xy[end], pixel_xy[target], sign, maps) * (1 + RIGHT_ANGLE_COST_FACTOR * (1 - cosine))
    cost = cost / maps.disc_diameter * np.where(is_node[target], NODE_TARGET_COST_FACTOR, 1)
    strand, offset = groups.group_ids[target], groups.offsets[target]
    allowed = np.flatnonzero(cost < MAX_BRIDGE_COST_DD)
    allowed = allowed[np.argsort(cost[allowed], kind="stable")]
    best = allowed[np.unique(end[allowed] * len(strands) + strand[allowed], return_index=True)[1]]
    return [Bridge(cost[i], sources[end[i]], int(nodes[end[i]]), int(strand[i]), int(offset[i]), sign) for i in best]


def compute_line_costs(start: Points, end: Points, sign: int, maps: VesselMaps) -> Floats:
    """Return the summed pixel cost of each straight line from `start` to `end`, for the class with that `sign`."""
    pixels = maps.to_pixels(start[:, None] + (end - start)[:, None] * LINE_SAMPLES)
    background_cost = 1 - np.sqrt(np.minimum(maps.evidence.vessel.ravel()[pixels] / LOW_THRESHOLD, 1))
    other_class_cost = OTHER_CLASS_PIXEL_COST * np.clip(-sign * maps.artery_margin[pixels], 0, 1)
    return np.abs(end - start) * (BASE_PIXEL_COST + (background_cost + other_class_cost).mean(axis=1))
