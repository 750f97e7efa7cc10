"""The page's references to segments and junctions: an id, and a position that identifies it after other edits."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from retigraph.analysis.vasculature import Vasculature
from retigraph.core.errors import InputError

POSITION_TOLERANCE_PX = 0.1  # the page's coordinates are rounded to this


@dataclass(frozen=True)
class Reference:
    """The id that a segment or junction had on the screen, and a point on it."""

    id: int
    position_xy: complex

    @classmethod
    def parse(cls, value: object) -> Self:
        match value:
            case {"id": int(reference_id), "at": [int(x) | float(x), int(y) | float(y)]}:
                return cls(reference_id, complex(x, y))
        raise InputError("invalid reference: it needs id and at")

    def choose_id(self, candidates: list[int], noun: str) -> int:
        """Return this id if it is among the `candidates` at its position, or else the first of them."""
        if not candidates:
            raise InputError(f"that {noun} is no longer in the graph")
        return self.id if self.id in candidates else candidates[0]


def resolve_segment(vasculature: Vasculature, reference: Reference) -> int:
    """Return the current id of a segment. Raise InputError if it no longer exists."""
    graph = vasculature.graph
    is_at_position = np.abs(graph.xy - reference.position_xy) <= POSITION_TOLERANCE_PX
    return reference.choose_id(graph.point_groups.group_ids[is_at_position].tolist(), "segment")


def resolve_junction(vasculature: Vasculature, reference: Reference) -> int:
    """Return the current id of a junction. Raise InputError if it no longer exists."""
    is_at_position = np.abs(vasculature.graph.junctions - reference.position_xy) <= POSITION_TOLERANCE_PX
    return reference.choose_id(np.flatnonzero(is_at_position).tolist(), "junction")
