"""Write the catalogue's tables as CSV or Parquet."""

import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, BinaryIO, Self

from retigraph.catalogue.exported import EXPORTED
from retigraph.catalogue.measure import Measure
from retigraph.output.csv_writer import write_csv_rows
from retigraph.record import TableRow

DICTIONARY_COLUMNS = ("table", "column", "unit", "meaning", "source", "null_when")


def get_column_types(table: str) -> dict[str, Any]:
    """Return the Python type of each column of the exported `table`."""
    key_types = {} if table == "images" else {"dataset": str, "image": str}
    return key_types | {measure.name: measure.type for measure in EXPORTED[table]}


def infer_metadata_types(rows: Sequence[TableRow], names: Iterable[str]) -> dict[str, Any]:
    """Return the type of each of the columns `names` in `rows`. Mixed types, as from two datasets, give `str`."""
    types_by_name = {name: {type(row[name]) for row in rows if row.get(name) is not None} for name in names}
    return {
        name: float if types == {int, float} else types.pop() if len(types) == 1 else str
        for name, types in types_by_name.items()
    }


class CsvFile:
    """Writes rows to a UTF-8 CSV file, after a header of `columns`."""

    def __init__(self, file: BinaryIO, columns: Sequence[str]) -> None:
        self.text_file = io.TextIOWrapper(file, encoding="utf-8", newline="")
        self.write_cells([columns])

    def write_cells(self, rows: Iterable[Sequence[Any]]) -> None:
        write_csv_rows(self.text_file, rows)

    def close(self) -> None:
        self.text_file.detach()  # flushes, and leaves the caller's file open


class TableWriter:
    """Appends rows to `file` in the `table_format` "csv" or "parquet". `types` has each column's Python type."""

    def __init__(self, file: BinaryIO, table_format: str, types: Mapping[str, Any]) -> None:
        self.types = types
        if table_format == "csv":
            self.file: CsvFile | ParquetFile = CsvFile(file, list(types))
        else:
            from retigraph.output.parquet import ParquetFile  # pyarrow is slow to import

            self.file = ParquetFile(file, types)

    def write_rows(self, rows: Iterable[TableRow]) -> None:
        """Append `rows`. A column that a row lacks is null."""
        self.file.write_cells(list(map(row.get, self.types)) for row in rows)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.file.close()


def write_dictionary(file: BinaryIO, metadata_columns: Sequence[str] = ()) -> None:
    """Write a CSV file that describes each column of each table, and the user's `metadata_columns`."""
    metadata = [Measure(name, "images", "", "From the user's metadata") for name in metadata_columns]
    writer = CsvFile(file, DICTIONARY_COLUMNS)
    writer.write_cells(
        (measure.table, measure.name, measure.unit, measure.meaning, measure.source, measure.null_when)
        for table in (*EXPORTED.values(), metadata)
        for measure in table
    )
    writer.close()
