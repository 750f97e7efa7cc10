"""Correct the artefacts of thinning where vessels touch, cross or have rough edges."""

from collections import Counter
from enum import Enum, auto
from typing import NamedTuple

from retigraph.ingest.tracing.maps import MIN_CLASS_MARGIN, VesselMaps, compute_artery_margins
from retigraph.ingest.tracing.strands import Strand, index_strands_by_node, join_at_degree_two_nodes


class LengthLimit(NamedTuple):
    """A length: `radii` times the vessel's radius at a node, plus `disc_diameters`."""

    radii: float
    disc_diameters: float

    def to_pixels(self, node: int, maps: VesselMaps) -> float:
        """Return the length in pixels at `node`."""
        return self.radii * maps.radius.item(node) + self.disc_diameters * maps.disc_diameter


class LinkKind(Enum):
    """What a short strand between two bifurcations represents."""

    CROSSING = auto()  # two vessels pass through both nodes
    FALSE_LINK = auto()  # one vessel passes through each node, and they only touch


MAX_SPUR_LENGTH = LengthLimit(1.5, 1 / 45)
MAX_LOOP_LENGTH = LengthLimit(8, 1 / 10)
MAX_MERGED_DEGREE = 6
# Lengths of a link, in multiples of the vessel width at its nodes.
ALWAYS_MERGED_LINK_WIDTHS = 0.8
MAX_FALSE_LINK_WIDTHS = 1.5
MAX_CROSSING_LINK_WIDTHS = 4
# Cosines of the angle by which a vessel turns at the link.
MIN_FALSE_LINK_COSINE = 0.5
MIN_CROSSING_COSINE = 0.8
MIN_SAME_CLASS_CROSSING_COSINE = 0.88  # stricter, since two branches of one trunk look similar


def prune_spurs(strands: list[Strand], maps: VesselMaps) -> list[Strand]:
    """Remove terminal strands shorter than MAX_SPUR_LENGTH and loops shorter than MAX_LOOP_LENGTH."""
    degree = Counter([strand.pixels[end] for end in (0, -1) for strand in strands])
    kept = []
    for strand in sorted(strands, key=lambda strand: len(strand.pixels)):
        tip, base = strand.nodes
        if degree[tip] > degree[base]:
            tip, base = base, tip
        length = len(strand.pixels)
        is_spur = degree[tip] == 1 and degree[base] > 2 and length < MAX_SPUR_LENGTH.to_pixels(base, maps)
        if is_spur or (tip == base and length < MAX_LOOP_LENGTH.to_pixels(base, maps)):
            degree[base] -= 1
            degree[tip] -= 1
        else:
            kept.append(strand)
    return join_at_degree_two_nodes(kept)


def merge_split_crossings(strands: list[Strand], maps: VesselMaps) -> list[Strand]:
    """Merge the two bifurcations into which thinning splits a crossing, and remove false links between vessels."""
    remaining = dict(enumerate(strands))
    incident = index_strands_by_node(strands)
    margins = compute_artery_margins(strands, maps).tolist()
    contracted_length: dict[int, int] = {}  # per merged node, the total length of the links contracted into it
    for index in sorted(remaining, key=lambda index: len(strands[index].pixels)):
        link = remaining[index]
        start, end = link.nodes
        length = len(link.pixels) + contracted_length.get(start, 0) + contracted_length.get(end, 0)
        width = maps.radius.item(start) + maps.radius.item(end)
        if start == end or length > MAX_CROSSING_LINK_WIDTHS * width:
            continue
        neighbours = [[other for other in incident[node] if other != index] for node in link.nodes]
        if min(map(len, neighbours)) < 2 or sum(map(len, neighbours)) > MAX_MERGED_DEGREE:
            continue
        kind = classify_link(remaining, neighbours, link.nodes, margins, maps)
        if kind == LinkKind.FALSE_LINK and length < MAX_FALSE_LINK_WIDTHS * width:
            del remaining[index]
            incident[start], incident[end] = neighbours
        elif length <= ALWAYS_MERGED_LINK_WIDTHS * width + 1 or kind == LinkKind.CROSSING:
            contracted_length[contract_link(remaining, incident, index, neighbours)] = length
    return prune_spurs(list(remaining.values()), maps)


def contract_link(
    strands: dict[int, Strand], incident: dict[int, list[int]], index: int, neighbours: list[list[int]]
) -> int:
    """Remove strand `index` and extend its `neighbours` to its midpoint, in place. Return the new node."""
    link = strands.pop(index)
    middle = len(link.pixels) // 2
    extensions = link.pixels[middle:0:-1], link.pixels[middle:-1]
    for node, indices, extension in zip(link.nodes, neighbours, extensions, strict=True):
        for other in indices:
            strands[other] = Strand(extension + strands[other].get_pixels_from(node), strands[other].layer)
        del incident[node]
    incident[link.pixels[middle]] += neighbours[0] + neighbours[1]
    return link.pixels[middle]


def compute_straightness(*pairs: tuple[complex, complex]) -> float:
    """Return the smallest cosine of the turn between the two outgoing unit directions of each pair."""
    return min(-(first * second.conjugate()).real for first, second in pairs)


def classify_link(
    strands: dict[int, Strand],
    neighbours: list[list[int]],
    nodes: tuple[int, int],
    margins: list[float],
    maps: VesselMaps,
) -> LinkKind | None:
    """Classify a link by the classes and directions of the two `neighbours` at each of its `nodes`.

    Return None for an ordinary strand.
    """
    if len(neighbours[0]) != 2 or len(neighbours[1]) != 2:
        return None
    start_0, start_1, end_0, end_1 = (
        maps.measure_direction(strands[index].get_pixels_from(node), maps.radius.item(node))
        for node, indices in zip(nodes, neighbours, strict=True)
        for index in indices
    )
    as_crossing = max(
        compute_straightness((start_0, end_0), (start_1, end_1)),
        compute_straightness((start_0, end_1), (start_1, end_0)),
    )
    as_touching = compute_straightness((start_0, start_1), (end_0, end_1))
    agreement = [margins[first] * margins[second] for first, second in neighbours]  # negative where classes differ
    if min(agreement) > MIN_CLASS_MARGIN:
        nodes_differ = margins[neighbours[0][0]] * margins[neighbours[1][0]] < 0
        if nodes_differ:
            return LinkKind.FALSE_LINK if as_touching > MIN_FALSE_LINK_COSINE else None
        return LinkKind.CROSSING if as_crossing > max(MIN_SAME_CLASS_CROSSING_COSINE, as_touching) else None
    if max(agreement) < -MIN_CLASS_MARGIN or as_crossing > max(MIN_CROSSING_COSINE, as_touching):
        return LinkKind.CROSSING
    return None
