"""Interpret a column of the images or the metadata as a number or as a set of levels."""

import math
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd

from retigraph.core.arrays import Floats
from retigraph.core.errors import InputError

CATEGORY_CODES = range(10)  # a column with only these values is coded, like a diagnosis or a site, and has no slope
CONTROL_LEVELS = frozenset(
    ("control", "controls", "healthy", "normal", "unexposed", "placebo")
    + ("no", "none", "never", "false", "negative", "absent")
)
SPECIFICATION = re.compile(r"(?P<scaled>.+)/(?P<increment>\d+(\.\d+)?)|(?P<coded>.+?)=(?P<reference>.+)")


@dataclass(frozen=True)
class VariableSpecification:
    """What a user typed: `COLUMN`, `COLUMN/INCREMENT` for a slope, or `COLUMN=REFERENCE` for levels."""

    column: str
    increment: float | None = None
    reference: str | None = None


@dataclass(frozen=True)
class Variable:
    """A column ready for a model.

    Attributes
    ----------
    name : str
    values : pandas.Series
        Floats, NaN where unknown: the number in units of `increment`, or else the index into `levels`.
    levels : tuple of str
        With the reference first. Empty for a number.
    increment : float
        The change in the column that a slope refers to.
    """

    name: str
    values: pd.Series
    levels: tuple[str, ...] = ()
    increment: float = 1.0

    @property
    def terms(self) -> tuple[str, ...]:
        """The name of each coefficient: every level but the reference, or the slope."""
        if self.levels:
            return self.levels[1:]
        return (self.name if self.increment == 1 else f"{self.name} per {self.increment:g}",)

    def build_design(self, index: pd.Index) -> Floats:
        """Return a column per term for the rows in `index`, shape (len(index), len(terms))."""
        values = self.values.loc[index].to_numpy()[:, None]
        return (values == np.arange(1, len(self.levels))).astype(float) if self.levels else values


def parse_specification(text: str, columns: Collection[str]) -> VariableSpecification:
    """Split `text` into a column and its options. A name in `columns` is never split."""
    match = SPECIFICATION.fullmatch(text)
    if text in columns or not match:
        return VariableSpecification(text)
    if match["coded"]:
        return VariableSpecification(match["coded"], reference=match["reference"])
    if not float(match["increment"]):
        raise InputError(f"the increment in {text!r} must be greater than 0")
    return VariableSpecification(match["scaled"], increment=float(match["increment"]))


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def format_level(value: object) -> str:
    """Return `value` as a level's name, with every digit, so that different values never get one name."""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def compute_natural_key(level: str) -> tuple[float, list[int | str]]:
    """Return a sort key that puts numbers first, by size, and then text, with "V2" before "V10"."""
    number = float(level) if re.fullmatch(r"-?\d+(\.\d+)?(e[-+]?\d+)?", level) else math.inf
    parts = re.split(r"(\d+)", level)
    return number, [int(part) if index % 2 else part.casefold() for index, part in enumerate(parts)]


def format_levels(column: pd.Series) -> pd.Series:
    """Return the level name of each value of `column` that is not null."""
    values = column.dropna()
    return values.map({value: format_level(value) for value in values.unique()}).astype(object)


def sort_levels(names: pd.Series, order: pd.Series | None = None) -> list[str]:
    """Return the distinct `names` in natural order; or by their mean `order`, such as `visit_order`, if given."""
    levels = sorted(names.unique(), key=compute_natural_key)
    if order is None:
        return levels
    return sorted(levels, key=order.groupby(names).mean().reindex(levels).fillna(math.inf).to_dict().__getitem__)


def is_numeric(column: pd.Series) -> bool:
    """Return whether every known value of `column` is a number."""
    return pd.api.types.infer_dtype(column.dropna()) in ("integer", "floating", "mixed-integer-float", "empty")


def is_continuous(column: pd.Series) -> bool:
    """Return whether `column` holds numbers other than category codes."""
    return is_numeric(column) and not all(value in CATEGORY_CODES for value in column.dropna().unique())


def encode_variable(
    specification: VariableSpecification, column: pd.Series, max_level_count: int, order: pd.Series | None = None
) -> Variable:
    """Convert `column` to a number or to levels. `order` is as for `sort_levels`.

    Raises
    ------
    InputError
        If the column is empty, has more than `max_level_count` levels, or does not fit `specification`.
    """
    name = specification.column
    if column.isna().all():
        raise InputError(f"column {name!r} has no value for any gradable photograph")
    if specification.increment and not is_numeric(column):
        raise InputError(f"column {name!r} is not numeric, so it has no slope per {specification.increment:g}")
    if specification.increment or (specification.reference is None and is_continuous(column)):
        increment = specification.increment or 1.0
        return Variable(name, column.astype(float).replace([np.inf, -np.inf], np.nan) / increment, (), increment)
    names = format_levels(column)
    if names.nunique() > max_level_count:
        example = next((value for value in column.dropna().unique() if not is_number(value)), None)
        cause = "" if example is None else f"; it is not numeric, because it has values such as {str(example)!r}"
        raise InputError(f"column {name!r} has {names.nunique():,} levels, and the limit is {max_level_count}{cause}")
    levels = sort_levels(names, order)
    levels.insert(0, levels.pop(levels.index(choose_reference(specification, levels))))
    codes = names.map({level: index for index, level in enumerate(levels)})
    return Variable(name, codes.reindex(column.index).astype(float), tuple(levels))


def choose_reference(specification: VariableSpecification, levels: list[str]) -> str:
    """Return the requested reference level, else the first that names a control group, else the first."""
    if specification.reference is None:
        return next((level for level in levels if level.casefold() in CONTROL_LEVELS), levels[0])
    if specification.reference not in levels:
        raise InputError(
            f"column {specification.column!r} has no level {specification.reference!r}; it has {quote_names(levels)}"
        )
    return specification.reference


def quote_names(names: Iterable[str]) -> str:
    return ", ".join(map(repr, names))
