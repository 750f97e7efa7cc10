"""A grader's correction in its stored form. `retigraph.analysis.corrections` has the typed class of each kind."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any, Self

type JsonValue = str | float | bool | Sequence[JsonValue] | Mapping[str, JsonValue] | None


class CorrectionKind(StrEnum):
    """The kinds of correction. docs/guides/corrections.md lists the arguments of each."""

    LABEL = "label"
    BRANCH = "branch"
    REGROUP = "regroup"
    DROP = "drop"
    JOIN = "join"
    DRAW = "draw"
    WIDTH = "width"
    EXCLUDE = "exclude"
    DISC = "disc"
    CUP = "cup"
    FOVEA = "fovea"
    EYE = "eye"
    ORIENTATION = "orientation"
    GRADABLE = "gradable"


@dataclass(frozen=True)
class Correction:
    """One correction of one image.

    Attributes
    ----------
    kind : CorrectionKind
        What it corrects.
    value : mapping
        The fields of its kind. They hold photograph coordinates and no ids, so they apply to any graph of the image.
    automatic : JSON value
        The value that it replaced.
    summary : str
        What it changed and where, for display.
    time : str
        When it was made, as ISO 8601 in UTC.
    grader, reason : str or None
        Who made it, and their note.
    in_force : bool
        False while its vessel is not in the graph.
    """

    kind: CorrectionKind
    value: Mapping[str, JsonValue]
    automatic: JsonValue = None
    summary: str = ""
    time: str = ""
    grader: str | None = None
    reason: str | None = None
    in_force: bool = True

    def to_properties(self) -> dict[str, object]:
        """Return the properties of its `Correction` node."""
        return asdict(self) | {
            "kind": self.kind.value,
            "value": json.dumps(self.value, separators=(",", ":")),
            "automatic": json.dumps(self.automatic),
        }

    @classmethod
    def from_properties(cls, properties: Mapping[str, Any]) -> Self:
        """Decode the `properties` of a `Correction` node."""
        optional_names = properties.keys() & {"summary", "time", "grader", "reason", "in_force"}
        return cls(
            kind=CorrectionKind(properties["kind"]),
            value=json.loads(properties["value"]),
            automatic=json.loads(properties["automatic"]),
            **{name: properties[name] for name in optional_names},
        )
