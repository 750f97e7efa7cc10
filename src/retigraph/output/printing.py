"""Print rows as an aligned table, CSV or JSON, without holding them all in memory."""

import json
import sys
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import Any

import click

from retigraph.output.csv_writer import format_cell, to_json_value, write_csv_rows

COLUMN_SIZING_ROW_COUNT = 200  # a table's column widths are set from its first rows


def print_json(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a JSON array with one object for each of `rows`."""
    separator = "[\n"
    for row in rows:
        sys.stdout.write(
            separator + json.dumps(to_json_value(dict(zip(columns, row, strict=True))), ensure_ascii=False)
        )
        separator = ",\n"
    sys.stdout.write("[]\n" if separator == "[\n" else "\n]\n")


def print_csv(columns: Sequence[str], rows: Iterable[Sequence[Any]], file: Any = None) -> None:
    """Print a header of `columns`, then `rows`, to `file` or standard output."""
    write_csv_rows(file or sys.stdout, chain([columns], rows))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print `rows` in aligned columns, with floats rounded to five significant digits."""
    lines = ([format_terminal_cell(value) for value in row] for row in rows)
    first_lines = [list(columns), *islice(lines, COLUMN_SIZING_ROW_COUNT)]
    widths = [max(map(len, column)) for column in zip(*first_lines, strict=True)]
    for line in chain(first_lines, lines):
        click.echo("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


def format_terminal_cell(value: Any) -> str:
    text = f"{value:.5g}" if isinstance(value, float) and abs(value) < 1e5 else format_cell(value)
    return text if text.isprintable() else repr(text)[1:-1]  # control codes must not reach the terminal


PRINTERS = {"table": print_table, "csv": print_csv, "json": print_json}
