"""Read a table from a file, in the format that its extension names."""

from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from retigraph.core.errors import InputError
from retigraph.tables.cells import Conventions
from retigraph.tables.delimited import find_separator, split_rows
from retigraph.tables.layout import Grid, Table, parse_grid

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
MAX_FILE_BYTES = 200_000_000
MAX_PARQUET_CELL_COUNT = 100_000_000
# What spreadsheets save by default. With other code pages as candidates, a few accented letters are often misdetected.
TEXT_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252")


def read_table(path: Path, conventions: Conventions, encoding: str | None = None) -> Table:
    """Read a CSV, TSV, Excel, OpenDocument or Parquet file.

    Parameters
    ----------
    path : Path
        Any extension other than a workbook's or ".parquet" means delimited text.
    conventions : Conventions
        How to read ambiguous numbers and dates.
    encoding : str, optional
        Of a text file. By default, one of `TEXT_ENCODINGS` is detected.

    Raises
    ------
    InputError
        If the file is damaged, too large or ambiguous, or has no header. The message starts with the file's name.
    """
    try:
        if (size := path.stat().st_size) > MAX_FILE_BYTES:
            raise InputError(f"the file has {size // 10**6} MB; the limit is {MAX_FILE_BYTES // 10**6} MB")
        if path.suffix.lower() not in (".parquet", *WORKBOOK_SUFFIXES):
            return read_text_table(path, conventions, encoding)
        with translate_reader_errors():
            grid = read_binary_grid(path)
        return parse_grid(grid, conventions)
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None


@contextmanager
def translate_reader_errors() -> Generator[None]:
    """Raise InputError in place of a library's own exception for a file that it cannot parse."""
    try:
        yield
    except InputError, KeyboardInterrupt, SystemExit:
        raise
    except BaseException as error:  # a Rust panic in calamine is not an Exception
        raise InputError(f"the file cannot be read as a table: {str(error) or type(error).__name__}") from None


def read_text_table(path: Path, conventions: Conventions, encoding: str | None) -> Table:
    import chardet

    data = path.read_bytes()
    used = encoding or chardet.detect(data, max_bytes=MAX_FILE_BYTES, include_encodings=TEXT_ENCODINGS)["encoding"]
    try:
        text = data.decode(str(used))
    except UnicodeError, LookupError:
        expected = f"text in the encoding {encoding!r}" if encoding else "UTF-8, UTF-16 or Windows-1252 text"
        raise InputError(f"the file is not {expected}; save it as UTF-8, or give its --encoding") from None
    separator = find_separator(text)
    table = parse_grid(split_rows(text, separator), conventions, separator)
    is_unicode = text.isascii() or str(used).lower().startswith("utf")  # ASCII is valid UTF-8
    return table if is_unicode else replace(table, encoding=used)


def read_binary_grid(path: Path) -> Grid:
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        from retigraph.tables.workbooks import read_workbook

        return read_workbook(path)
    from pyarrow import parquet

    with parquet.ParquetFile(path, page_checksum_verification=True) as file:
        if (cell_count := file.metadata.num_rows * file.metadata.num_columns) > MAX_PARQUET_CELL_COUNT:
            raise InputError(f"the table has {cell_count:,} cells; the limit is {MAX_PARQUET_CELL_COUNT:,}")
        table = file.read()
    columns = [column.to_pylist() for column in table.columns]
    return [table.column_names, *zip(*columns, strict=True)]
