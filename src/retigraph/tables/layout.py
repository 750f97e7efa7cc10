"""Locate the header and the data rows in a grid of cells, and name the columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from retigraph.core.errors import InputError
from retigraph.tables.cells import Cell, Conventions, convert_columns, format_cell, format_label

KEY_COLUMNS = ("image", "subject")
SYMBOL_NAMES = {"%": "percent", "#": "number"}
SUMMARY_ROW_PATTERN = re.compile(r"(grand )?(totals?|sum|mean|average|median):?", re.IGNORECASE)
MAX_HEADER_ROW = 100

type Grid = Sequence[Sequence[object]]


@dataclass(frozen=True)
class Table:
    """Typed rows with named columns."""

    columns: list[str]
    rows: dict[int, dict[str, Cell]]  # by row number in the file, from 1
    encoding: str | None = None  # of a text file, unless it is Unicode


def build_table(columns: dict[str, list[Cell]], row_numbers: Sequence[int]) -> Table:
    """Transpose typed `columns` into the rows that have `row_numbers`."""
    rows = (dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True))
    return Table(list(columns), dict(zip(row_numbers, rows, strict=True)))


def format_column_name(cell: object, spell_symbols: bool = False) -> str:
    """Return a name that Cypher can use without quotes: 'Age (years) ' becomes age_years.

    Symbols are replaced by their names if `spell_symbols` is true or `cell` has nothing else.
    """
    text = (format_cell(cell) or "").lower()
    if spell_symbols or not re.search(r"[^\W_]", text):
        text = re.sub(
            r"[^\w\s()\[\]]", lambda match: f" {SYMBOL_NAMES.get(match[0], unicodedata.name(match[0], ''))} ", text
        )
    return re.sub(r"\W+", "_", text.lower()).strip("_")


def find_header_index(grid: Grid) -> int | None:
    """Return the index of the first row that has one of `KEY_COLUMNS` and another name; None if there is none."""
    for index, row in enumerate(grid[:MAX_HEADER_ROW]):
        names = [name for name in map(format_column_name, row) if name]
        if len(names) > 1 and not set(names).isdisjoint(KEY_COLUMNS):
            return index
    return None


def format_column_names(header: Sequence[object]) -> list[str]:
    """Return unique column names. Symbols are spelled out where only they differ, as in 'Fat' and 'Fat %'."""
    counts = Counter(map(format_column_name, header))
    names = [format_column_name(cell, spell_symbols=counts[format_column_name(cell)] > 1) for cell in header]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"two columns are named {repeated[0]}")
    return names


def is_index_column(column: Sequence[object]) -> bool:
    """Return whether `column` holds row numbers, which pandas and R write as an unnamed first column."""
    return all((format_cell(cell) or "0").isdigit() for cell in column)


def is_data_row(row: Sequence[object], key_indices: Sequence[int]) -> bool:
    """Return False for a row of units (no key), a summary row, or a footnote (one cell that holds a phrase)."""
    key = next(filter(None, (format_label(row[index]) for index in key_indices if index < len(row))), None)
    if key is None or SUMMARY_ROW_PATTERN.fullmatch(key):
        return False
    return not re.search(r"\s|^\W", key) or sum(format_cell(cell) is not None for cell in row) > 1


def select_body_rows(grid: Grid, header_index: int) -> dict[int, Sequence[object]]:
    """Return the rows below the header by row number, without empty rows and repeats of the header."""
    header = grid[header_index]
    rows = {}
    for row_number, row in enumerate(grid[header_index + 1 :], header_index + 2):
        if row.count(None) == len(row) or row == header or not any(map(format_cell, row)):
            continue
        if extra_cells := [cell for cell in row[len(header) :] if format_cell(cell)]:
            raise InputError(f"row {row_number} has more cells than the header, from {extra_cells[0]!r} on")
        rows[row_number] = row
    return rows


def parse_grid(grid: Grid, conventions: Conventions, separator: str | None = None) -> Table:
    """Find the header in `grid`, and convert each column below it to one type.

    Rows that hold no data are kept with null cells, so that they are reported as unmatched but affect no type.
    """
    header_index = find_header_index(grid)
    if header_index is None:
        raise InputError("no header row has a column named image or subject and at least one other column")
    names = format_column_names(grid[header_index])
    key_indices = [names.index(name) for name in KEY_COLUMNS if name in names]
    body = select_body_rows(grid, header_index)
    rows = [row if is_data_row(row, key_indices) else () for row in body.values()]
    columns = {}
    for index, name in enumerate(names):
        column = [row[index] if index < len(row) else None for row in rows]
        if name or (any(map(format_cell, column)) and not (index == 0 and is_index_column(column))):
            columns[name or f"column_{index + 1}"] = column
    return build_table(convert_columns(columns, conventions, separator), list(body))
