"""Convert a column of cells to one type: boolean, integer, float, date or text. Reject ambiguous values."""

import re
import unicodedata
import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from decimal import Decimal
from math import isfinite

from retigraph.core.errors import InputError

type Cell = bool | int | float | date | str | None

# In a text column these can be real values, so they are null only among numbers, dates and booleans.
MISSING_MARKERS = {"na", "n/a", "nan", "null", "-", "–", "—", ".", "?", "#n/a", "#div/0!", "#value!", "#ref!"}
# "None" is also a clinical grade, so it is null only in LABEL_COLUMNS.
MISSING_LABELS = MISSING_MARKERS | {"none"}
LABEL_COLUMNS = ("subject", "eye", "camera", "visit")
MAX_EXACT_NUMBER = 1e15  # a float holds every integer below this
WHITESPACE_TRANSLATION = str.maketrans("\u00a0\u2007\u2009\u202f", "    ", "\0\u200b\u200e\u200f\u2060\ufeff")
THOUSANDS_PATTERN = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")
IDENTIFIER_PATTERN = re.compile(r"0\d+|\d{16,}")  # conversion to a number would lose digits
NUMBER_PATTERNS = {
    mark: re.compile(rf"[+-]?(\d+|[1-9]\d{{0,2}}([{group} '’]\d{{3}})+|(?=[{mark}]\d))([{mark}]\d+)?([eE][+-]?\d+)?")
    for mark, group in ((".", ","), (",", "."))
}
NUMBER_TRANSLATIONS = {".": str.maketrans("", "", ", '’"), ",": str.maketrans(",", ".", ". '’")}
MONTH_REGEX = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
TIME_REGEX = r"([ T]\d{1,2}:\d\d.*)?"
YEAR_LAST_PATTERN = re.compile(r"(\d{1,2})([-/.])(\d{1,2})\2(\d{4}|\d\d)" + TIME_REGEX)
UNAMBIGUOUS_DATE_PATTERN = re.compile(
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-. ]+{MONTH_REGEX}[-, ]+\d{{2,4}}|{MONTH_REGEX} \d\d?,? \d{{4}}){TIME_REGEX}",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Conventions:
    """How to read ambiguous numbers and dates. None means that the table's own values must decide."""

    decimal_mark: str | None = None  # "." or ","
    day_first: bool | None = None


def format_cell(cell: object) -> str | None:
    """Return `cell` as trimmed text, or None if it is empty. The float 12.0 becomes "12"."""
    if isinstance(cell, float):
        cell = None if not isfinite(cell) else int(cell) if cell.is_integer() else cell
    if cell is None:
        return None
    text = str(cell)
    if not text.isascii() or "\0" in text:
        text = unicodedata.normalize("NFC", text).translate(WHITESPACE_TRANSLATION)
    return text.strip() or None


def format_label(cell: object) -> str | None:
    """Return `format_cell(cell)`, or None if that is one of `MISSING_LABELS`."""
    text = format_cell(cell)
    return None if text is None or text.lower() in MISSING_LABELS else text


def normalize_cell(cell: object) -> Cell:
    """Return a number or date that the file typed itself as it is, and any other cell as text."""
    if isinstance(cell, str):
        return format_cell(cell)
    if isinstance(cell, int | float | Decimal) and not isinstance(cell, bool) and abs(float(cell)) < MAX_EXACT_NUMBER:
        return float(cell)
    return cell if isinstance(cell, date) else format_cell(cell)


def normalize_column(column: Sequence[object]) -> list[Cell]:
    texts = {cell: format_cell(cell) for cell in {cell for cell in column if type(cell) is str}}  # most cells repeat
    return [texts[cell] if type(cell) is str else normalize_cell(cell) for cell in column]


def parse_number(text: str, decimal_mark: str) -> float | None:
    """Return the number in `text`, or None if it is not a number with that `decimal_mark`."""
    text = unicodedata.normalize("NFKC", text).replace("−", "-")
    if IDENTIFIER_PATTERN.fullmatch(text) or not NUMBER_PATTERNS[decimal_mark].fullmatch(text):
        return None
    number = float(text.translate(NUMBER_TRANSLATIONS[decimal_mark]))
    return number if isfinite(number) else None


def has_thousands_points(texts: Collection[str]) -> bool:
    """Return whether `texts` look like 950 and 1.200: hundreds, and always three digits after a point."""
    has_hundreds = any(re.fullmatch(r"[1-9]\d\d", text) for text in texts)
    return has_hundreds and all(THOUSANDS_PATTERN.fullmatch(text) for text in texts if "." in text)


def parse_with_both_marks(cells: Collection[Cell]) -> dict[str, tuple[float | None, float | None]]:
    """Return each text cell's value with a decimal point and with a decimal comma; nothing for a text column."""
    numbers = {}
    for text in sorted(cell for cell in cells if isinstance(cell, str) and cell.lower() not in MISSING_LABELS):
        numbers[text] = (parse_number(text, "."), parse_number(text, ","))
        if numbers[text] == (None, None):
            return {}
    return numbers


def infer_decimal_mark(columns: Mapping[str, Sequence[Cell]], separator: str | None) -> str:
    """Return the decimal mark that some number in `columns` requires, or else a point.

    Raises InputError if a value such as 1,234 fits both marks and no other value decides. 1.200 is ambiguous too
    if `separator` is a semicolon, since such files come from locales that write 1200 that way.
    """
    example_by_mark: dict[str, str] = {}
    ambiguous_example = None
    thousands_example = None
    for name, column in columns.items():
        numbers = parse_with_both_marks(set(column))
        suggests_thousands = separator != "," and has_thousands_points(numbers)
        for text, (with_point, with_comma) in numbers.items():
            example = f"{text} in column {name}"
            if with_point is None or with_comma is None:
                example_by_mark["," if with_point is None else "."] = example
            elif with_point != with_comma and suggests_thousands and "." in text:
                thousands_example = example
            elif with_point != with_comma and ("," in text or separator == ";"):
                ambiguous_example = example
    if len(example_by_mark) > 1:
        examples = f"{example_by_mark['.']} and {example_by_mark[',']}"
        raise InputError(f"the table mixes decimal marks, as in {examples}; use one, or give --decimal")
    unresolved = thousands_example or (None if example_by_mark else ambiguous_example)
    if unresolved and "," not in example_by_mark:
        raise InputError(f"{unresolved} is ambiguous: its mark may separate decimals or thousands; give --decimal")
    return next(iter(example_by_mark), ".")


def infer_day_first(name: str, texts: Sequence[str], day_first: bool | None) -> bool:
    """Return whether the year-last dates among `texts`, of column `name`, start with the day."""
    pairs = {text: (int(match[1]), int(match[3])) for text in texts if (match := YEAR_LAST_PATTERN.fullmatch(text))}
    candidates = [
        candidate
        for candidate in (True, False)
        if day_first in (None, candidate) and all(pair[1 if candidate else 0] <= 12 for pair in pairs.values())
    ]
    if not candidates:
        raise InputError(f"the dates in column {name} fit no single order of day and month, or not the --dates given")
    if len(candidates) > 1 and (ambiguous := [text for text, pair in pairs.items() if pair[0] != pair[1]]):
        raise InputError(f"{ambiguous[0]} in column {name} is ambiguous; give --dates day-first or --dates month-first")
    return candidates[0]


def parse_date(cell: Cell, day_first: bool) -> date:
    """Return the date in `cell`, without its time of day. `day_first` applies only if the year is last."""
    from dateutil import parser

    if isinstance(cell, date):
        return cell.date() if isinstance(cell, datetime) else cell
    return parser.parse(str(cell), dayfirst=day_first and bool(YEAR_LAST_PATTERN.fullmatch(str(cell)))).date()


def parse_dates(name: str, cells: Sequence[Cell], day_first: bool | None) -> list[date] | None:
    """Return the non-empty `cells` of column `name` as dates, or None if one of them is not a date."""
    texts = [str(cell) for cell in cells if not isinstance(cell, date)]
    if not all(YEAR_LAST_PATTERN.fullmatch(text) or UNAMBIGUOUS_DATE_PATTERN.fullmatch(text) for text in texts):
        return None
    day_first = infer_day_first(name, texts, day_first)
    if short_dates := [text for text in texts if not re.search(r"\d{4}", text)]:
        raise InputError(f"{short_dates[0]} in column {name} is ambiguous: save the table with four-digit years")
    try:
        return [parse_date(cell, day_first) for cell in cells]
    except ValueError as error:
        raise InputError(f"column {name} has an invalid date: {error}") from None


def parse_values(name: str, cells: Sequence[Cell], conventions: Conventions) -> Sequence[Cell] | None:
    """Return the distinct, non-empty `cells` of column `name` in one type, or None if the column is text."""
    if all(str(cell).lower() in ("true", "false") for cell in cells):
        return [str(cell).lower() == "true" for cell in cells]
    decimal_mark = conventions.decimal_mark or "."
    parsed = [cell if isinstance(cell, float) else parse_number(str(cell), decimal_mark) for cell in cells]
    numbers = [number for number in parsed if number is not None]
    if len(numbers) == len(cells):
        are_integers = all(number.is_integer() and abs(number) < MAX_EXACT_NUMBER for number in numbers)
        return list(map(int, numbers)) if are_integers else numbers
    first_text = str(cells[parsed.index(None)])
    if len(numbers) >= len(cells) / 2 and not IDENTIFIER_PATTERN.fullmatch(first_text) and name != "visit":
        warnings.warn(f"column {name} is kept as text, because {first_text!r} is not a number", stacklevel=2)
    return parse_dates(name, cells, conventions.day_first)


def is_identifier_column(name: str) -> bool:
    return name in ("image", "subject", "id", "camera", "eye") or name.endswith("_id")


def has_significant_zeros(name: str, cells: Sequence[Cell]) -> bool:
    """Return whether `cells` are visits such as 1.1 and 1.10, which would be equal as numbers."""
    return name == "visit" and any(isinstance(cell, str) and re.fullmatch(r"\d+[.,]\d+0", cell) for cell in cells)


def convert_column(name: str, column: Sequence[Cell], conventions: Conventions) -> list[Cell]:
    """Return the normalized cells of `column` in one type, with None for missing values."""
    is_label = name in LABEL_COLUMNS
    texts = {cell: format_label(cell) if is_label else format_cell(cell) for cell in dict.fromkeys(column)}
    if not is_identifier_column(name):
        markers = MISSING_LABELS if is_label else MISSING_MARKERS
        distinct = [cell for cell in texts if cell is not None and str(cell).lower() not in markers]
        if distinct and not has_significant_zeros(name, distinct):
            values = parse_values(name, distinct, conventions)
            if values is not None:
                return list(map(dict[Cell, Cell](zip(distinct, values, strict=True)).get, column))
    return list(map(texts.get, column))


def convert_columns(
    columns: Mapping[str, Sequence[object]], conventions: Conventions, separator: str | None = None
) -> dict[str, list[Cell]]:
    """Convert each column to one type.

    Parameters
    ----------
    columns : mapping of str to sequence
        The raw cells, by column name.
    conventions : Conventions
        How to read ambiguous values.
    separator : str, optional
        The field separator, if the cells come from a text file.

    Raises
    ------
    InputError
        If a value has two readings, and neither `conventions` nor another value decides.
    """
    normalized = {name: normalize_column(column) for name, column in columns.items()}
    if conventions.decimal_mark is None:
        quantities = {name: normalized[name] for name in columns if not is_identifier_column(name) and name != "visit"}
        conventions = replace(conventions, decimal_mark=infer_decimal_mark(quantities, separator))
    return {name: convert_column(name, column, conventions) for name, column in normalized.items()}
