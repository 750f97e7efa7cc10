"""The interface that each kind of correction implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from retigraph.analysis.corrections.anchors import Anchor, AnchorIndex, Line
from retigraph.analysis.corrections.context import CorrectionContext
from retigraph.analysis.corrections.tree_rules import TreeRule
from retigraph.analysis.vasculature import Vasculature
from retigraph.core.errors import InputError
from retigraph.correction import Correction, CorrectionKind, JsonValue
from retigraph.graph import VesselGraph

type Polyline = list[list[float]]  # of [x, y]


@dataclass(frozen=True)
class CorrectedGraph:
    """A graph with corrections applied."""

    vessels: Vasculature
    rules: tuple[TreeRule, ...] = ()  # applied after a method has grouped the arms
    gradable: bool | None = None  # a grader's verdict
    corrections: tuple[Correction, ...] = ()  # each with `in_force` for this graph

    @property
    def values(self) -> dict[str, int | str | None]:
        """The image's columns that describe its corrections."""
        lost = [correction.summary for correction in self.corrections if not correction.in_force]
        return {
            "corrections": len(self.corrections) - len(lost),
            "lost_corrections": "; ".join(lost) or None,
            "graded_eye": self.vessels.eye,
        }

    def update_vasculature(self, **changes: Any) -> CorrectedGraph:
        """Return a copy whose `Vasculature` has the fields in `changes`."""
        return replace(self, vessels=replace(self.vessels, **changes))

    def add_rules(self, *rules: TreeRule) -> CorrectedGraph:
        """Return a copy with `rules` appended."""
        return replace(self, rules=self.rules + rules)


@dataclass(frozen=True)
class Draft:
    """A new correction, and the check that it had the requested effect."""

    correction: Correction
    postcondition: Callable[[CorrectionContext], None] | None = None

    def validate_result(self, result: CorrectionContext) -> None:
        """Raise InputError unless the correction did what was asked in `result`, where it is the last one."""
        if not result.record.edits[-1].in_force:
            raise InputError("that vessel overlaps another too closely to be corrected alone; correct the two together")
        if self.postcondition:
            self.postcondition(result)


@dataclass(frozen=True)
class Edit(ABC):
    """The typed value of one kind of correction. Its fields are the keys of the stored JSON object."""

    kind: ClassVar[CorrectionKind]

    @classmethod
    @abstractmethod
    def build(cls, context: CorrectionContext, *args: Any, **kwargs: Any) -> Draft:
        """Build a correction from this kind's documented arguments. Raise InputError if they are invalid."""

    @abstractmethod
    def apply(self, state: CorrectedGraph, index: AnchorIndex, added_segments: list[int]) -> CorrectedGraph | None:
        """Return `state` with this edit applied, or None if its vessel is not in the graph.

        `index` covers the graph without the segments that this and later edits add. `added_segments` are this one's.
        """

    def extend_graph(self, graph: VesselGraph) -> tuple[VesselGraph, list[int]]:
        """Return `graph` with the segments that this edit adds, and their ids."""
        return graph, []

    def get_polylines(self) -> list[Polyline]:
        """Return its location: centrelines, a single point, or nothing if it concerns the whole image."""
        return []

    def describe_lengths(self, automatic: JsonValue, um_per_px: float | None = None) -> str | None:
        """Return the part of the summary after the colon, if it has a length: in microns, or else in pixels."""
        return None

    def to_correction(self, automatic: JsonValue, summary: str) -> Correction:
        """Return the stored form. `automatic` is the value that this edit replaces."""
        return Correction(self.kind, dict(vars(self)), automatic, summary)


@dataclass(frozen=True)
class AnchoredEdit(Edit):
    """An edit of particular vessels, which it stores as an anchor."""

    lines: list[Line]
    beside: list[Line]

    @property
    def anchor(self) -> Anchor:
        return {"lines": self.lines, "beside": self.beside}

    def get_polylines(self) -> list[Polyline]:
        return [line["xy"] for line in self.lines]
