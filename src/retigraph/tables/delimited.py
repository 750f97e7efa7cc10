"""Split CSV and similar text into cells."""

import csv
import io
import re
from contextlib import suppress

from retigraph.core.errors import InputError
from retigraph.tables.layout import MAX_HEADER_ROW, Grid, find_header_index

SEPARATORS = (",", ";", "\t", "|")


def measure_header_width(lines: list[str], separator: str) -> int:
    """Return the number of cells in the header row if `lines` are split at `separator`; 0 if there is no header."""
    rows: list[list[str]] = []
    with suppress(csv.Error):  # split_rows reports it with its row number
        rows.extend(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    header_index = find_header_index(rows)
    return 0 if header_index is None else len(rows[header_index])


def find_separator(text: str) -> str:
    """Return the one of `SEPARATORS` that gives the widest header, or a space if none gives a header."""
    lines = re.split(r"\r\n?|\n", text, maxsplit=MAX_HEADER_ROW)[:MAX_HEADER_ROW]
    widths = {separator: measure_header_width(lines, separator) for separator in SEPARATORS}
    return max(SEPARATORS, key=widths.__getitem__) if any(widths.values()) else " "


def split_rows(text: str, separator: str) -> Grid:
    """Split `text` by RFC 4180. An unclosed quote is an error, since it would absorb the rows below it."""
    rows: list[list[str]] = []
    lines = io.StringIO(text.removeprefix("\ufeff"), newline="")
    try:
        rows.extend(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error as error:
        problem = "a quote that is not closed at the end of a cell"
        if "field limit" in str(error):
            problem = f"a cell longer than the limit of {csv.field_size_limit():,} characters, or an unclosed quote"
        raise InputError(f"row {len(rows) + 1} has {problem}") from None
    return rows
