"""Write a Parquet file one row group at a time."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import Any, BinaryIO

import pyarrow
import pyarrow.parquet

ROWS_PER_GROUP = 50_000  # these are held in memory until they are written
ARROW_TYPES = {
    bool: pyarrow.bool_(),
    int: pyarrow.int64(),
    float: pyarrow.float64(),
    date: pyarrow.date32(),
    list[int]: pyarrow.list_(pyarrow.int64()),
    list[float]: pyarrow.list_(pyarrow.float64()),
}


class ParquetFile:
    """Writes rows to `file`. `types` has each column's Python type; any type not in ARROW_TYPES is written as text."""

    def __init__(self, file: BinaryIO, types: Mapping[str, Any]) -> None:
        self.schema = pyarrow.schema({name: ARROW_TYPES.get(kind, pyarrow.string()) for name, kind in types.items()})
        self.writer = pyarrow.parquet.ParquetWriter(file, self.schema, write_page_checksum=True)
        self.pending_rows: list[Sequence[Any]] = []

    def write_cells(self, rows: Iterable[Sequence[Any]]) -> None:
        for row in rows:
            self.pending_rows.append(row)
            if len(self.pending_rows) == ROWS_PER_GROUP:
                self.write_row_group()

    def write_row_group(self) -> None:
        columns = zip(*self.pending_rows, strict=True)
        arrays = [build_array(values, field.type) for values, field in zip(columns, self.schema, strict=True)]
        self.pending_rows = []
        self.writer.write_batch(pyarrow.record_batch(arrays, schema=self.schema))

    def close(self) -> None:
        with self.writer:
            if self.pending_rows:
                self.write_row_group()


def build_array(values: Sequence[Any], arrow_type: pyarrow.DataType) -> pyarrow.Array:
    if arrow_type == pyarrow.string():
        values = [None if value is None else str(value) for value in values]
    return pyarrow.array(values, arrow_type)
