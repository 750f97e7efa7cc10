"""Format values as text and write them as CSV, for exports and for the terminal."""

import csv
import json
import math
from base64 import b64encode
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


def to_json_value(value: Any) -> Any:
    """Convert `value` to what JSON can hold: bytes to base64, dates to ISO text, and NaN to None."""
    if isinstance(value, list):
        return [to_json_value(item) for item in value]
    if isinstance(value, dict):
        return {name: to_json_value(item) for name, item in value.items()}
    if isinstance(value, bytes | bytearray):
        return b64encode(value).decode()
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if isinstance(value, str | int | float | None) else str(value)


def format_cell(value: Any) -> str:
    """Return `value` as text: empty for null, and JSON for numbers, booleans, lists and maps."""
    value = to_json_value(value)
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def escape_formula(value: Any) -> Any:
    """Prefix an apostrophe to text that a spreadsheet would run as a formula."""
    return "'" + value if isinstance(value, str) and value.lstrip(" ").startswith(FORMULA_PREFIXES) else value


def convert_csv_cell(value: Any) -> Any:
    """Return `value` in the form to give to `csv.writer`, which itself formats plain numbers and None fastest."""
    value_type = type(value)
    if (value_type is float and math.isfinite(value)) or value_type is int or value is None:
        return value
    if value_type is bool:
        return "true" if value else "false"
    return escape_formula(value) if value_type is str else format_cell(escape_formula(value))


def write_csv_rows(file: TextIO, rows: Iterable[Sequence[Any]]) -> None:
    """Write `rows` to `file`, with quotes only where they are needed."""
    csv.writer(file, lineterminator="\n").writerows(map(convert_csv_cell, row) for row in rows)
