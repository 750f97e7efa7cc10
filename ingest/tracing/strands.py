"""Strands: chains of skeleton pixels between two nodes. A strand becomes a segment once tracing is complete."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from retigraph.core.arrays import Bools, Ints
from retigraph.core.curves import RaggedIndex
from retigraph.graph import ARTERY, VEIN

BRIDGE = ARTERY | VEIN


class Strand(NamedTuple):
    """A chain of pixels. A node is identified by its pixel, so strands meet where their end pixels are equal."""

    pixels: array[int]  # flat indices into the frame; unlike lists, these concatenate into a NumPy array cheaply
    layer: int = 0  # ARTERY or VEIN for one copy of an overlap, BRIDGE for a bridge across another vessel, otherwise 0

    @property
    def nodes(self) -> tuple[int, int]:
        """The first and last pixels."""
        return self.pixels[0], self.pixels[-1]

    def get_pixels_from(self, node: int) -> array[int]:
        """Return the pixels in the order that starts at `node`, which is one of `nodes`."""
        return self.pixels if self.pixels[0] == node else self.pixels[::-1]

    def split(self, offsets: Iterable[int]) -> list[Strand]:
        """Split the strand at `offsets`. Adjacent parts share the pixel at the offset."""
        bounds = sorted({0, *offsets, len(self.pixels) - 1})
        return [Strand(self.pixels[start : end + 1], self.layer) for start, end in pairwise(bounds)]


def make_strand(pixels: Ints, layer: int = 0) -> Strand:
    """Return a strand through the flat indices `pixels`."""
    return Strand(array("q", pixels.astype(np.int64).tobytes()), layer)


def index_strands_by_node(strands: list[Strand]) -> dict[int, list[int]]:
    """Return the indices of the strands that end at each node. A loop is listed twice."""
    incident = defaultdict(list)
    for index, (pixels, _) in enumerate(strands):
        incident[pixels[0]].append(index)
        incident[pixels[-1]].append(index)
    return incident


def flatten_strands(strands: list[Strand]) -> tuple[Ints, RaggedIndex]:
    """Return the concatenated pixels of `strands`, and the index that groups them by strand."""
    chains = [strand.pixels for strand in strands]
    return np.frombuffer(b"".join(chains), np.int64), RaggedIndex(np.fromiter(map(len, chains), np.intp))


def number_nodes(pixels: Ints, groups: RaggedIndex) -> tuple[Ints, Ints]:
    """Return the node pixels of flattened strands, and each strand's two indices into them, shape (strands, 2)."""
    end_pixels = np.column_stack([pixels[groups.first_indices], pixels[groups.last_indices]])
    nodes, ends = np.unique(end_pixels, return_inverse=True)
    return nodes, ends.reshape(-1, 2)


def split_at_offsets(strands: list[Strand], offsets: Mapping[int, list[int]]) -> list[Strand]:
    """Split each strand whose index is a key of `offsets` at the offsets listed for it."""
    parts = []
    for index, strand in enumerate(strands):
        parts += strand.split(offsets[index]) if index in offsets else [strand]
    return parts


def split_where(strands: list[Strand], groups: RaggedIndex, is_cut: Bools) -> list[Strand]:
    """Split the strands where `is_cut`, which has a flag for each pixel of the flattened strands, is true."""
    offsets = defaultdict(list)
    for index, offset in zip(groups.group_ids[is_cut].tolist(), groups.offsets[is_cut].tolist(), strict=True):
        offsets[index].append(offset)
    return split_at_offsets(strands, offsets)


def join_at_degree_two_nodes(strands: list[Strand]) -> list[Strand]:
    """Join the strands at every node that has exactly two, provided that they have the same layer."""
    joined: list[Strand | None] = list(strands)
    incident = index_strands_by_node(strands)
    for node, indices in incident.items():
        if len(indices) != 2 or indices[0] == indices[1]:
            continue
        first, second = joined[indices[0]], joined[indices[1]]
        if first and second and first.layer == second.layer:
            pixels = first.get_pixels_from(node)[:0:-1] + second.get_pixels_from(node)
            joined[indices[0]] = Strand(pixels, first.layer)
            joined[indices[1]] = None
            far_indices = incident[pixels[-1]]
            far_indices[far_indices.index(indices[1])] = indices[0]
    return [strand for strand in joined if strand]
