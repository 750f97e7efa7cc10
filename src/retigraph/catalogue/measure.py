"""The declaration of a catalogued value, and the placeholder for a value that cannot be measured."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

TYPE_BY_UNIT: dict[str, Any] = {"text": str, "boolean": bool, "count": int, "id": int, "list of id": list[int]}


class Stage(Enum):
    """The part of the pipeline that writes a stored property. The other stages leave it unchanged."""

    INGEST = auto()  # written when the photograph is read
    ANALYSIS = auto()  # replaced by each analysis of the graph
    COHORT = auto()  # reset by each analysis, then derived from all the images of a dataset or camera
    USER = auto()  # from a command's options or the user's metadata
    REVIEW = auto()  # written by graders
    STORE = auto()  # keys, locks and other bookkeeping


@dataclass(frozen=True)
class Measure:
    """One column of a table, which is also a property of that table's nodes.

    Attributes
    ----------
    unit : str
        A physical unit, "list of UNIT", or one of "text", "boolean", "count" and "id".
    source : str
        The publication that defines the value.
    null_when : str
        When the value is null. An image also stores its own reasons.
    """

    name: str
    table: str
    unit: str
    meaning: str
    source: str = ""
    null_when: str = ""
    stage: Stage = Stage.ANALYSIS

    @property
    def type(self) -> Any:
        """The Python type of the value, such as `float` or `list[int]`."""
        return TYPE_BY_UNIT.get(self.unit, list[float] if self.unit.startswith("list of ") else float)

    @property
    def depends_on_field(self) -> bool:
        """Whether the value of an image changes with the part of the retina that the photograph shows."""
        if self.table != "images":
            return False
        is_whole_field = self.name.endswith(("vessel_density", "artery_density", "vein_density", "fractal_dimension"))
        return is_whole_field or self.name in ("trees", "bifurcations", "crossings")

    @property
    def depends_on_scale(self) -> bool:
        """Whether the value changes with `um_per_px`. Hubbard's formulas are not linear, so their ratio does."""
        return self.unit == "um" or self.name == "avr_hubbard"


@dataclass(frozen=True)
class Missing:
    """Placeholder for a value that cannot be measured."""

    reason: str


type Value = float | int | str | bool | list[float] | Missing


def declare_measures(table: str, *rows: tuple[str, ...], stage: Stage = Stage.ANALYSIS) -> tuple[Measure, ...]:
    """Return a `Measure` of `table` for each row of (name, unit, meaning[, source[, null_when]])."""
    field_names = ("name", "unit", "meaning", "source", "null_when")
    return tuple(Measure(table=table, stage=stage, **dict(zip(field_names, row, strict=False))) for row in rows)
