"""Widths and lengths in microns, derived from an image's tables and its current scale."""

from collections.abc import Iterable, Iterator

from retigraph.catalogue.vasculature import MICRON_COLUMNS
from retigraph.record import TableRow


def add_micron_columns(table: str, rows: Iterable[TableRow], um_per_px: float | None) -> Iterator[TableRow]:
    """Yield each of one image's `rows` of `table` with its `MICRON_COLUMNS` added; they are None without a scale."""
    columns = MICRON_COLUMNS.get(table, {})
    for row in rows:
        yield row | {
            name: None if um_per_px is None or row.get(source) is None else row[source] * um_per_px
            for name, source in columns.items()
        }
