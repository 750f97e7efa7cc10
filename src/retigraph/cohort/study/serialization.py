"""Encode the given tables of a study as bytes, and decode them without loss."""

import json
import zlib
from collections.abc import Sequence
from datetime import date

from retigraph.cohort.study.records import GivenRow, GivenTable

DATE_KEY = "$date"  # no column name has a dollar sign


def encode_tables(tables: Sequence[GivenTable]) -> bytes:
    """Return zlib-compressed JSON: [[dataset, [[image, subject, visit, eye, values], ...]], ...]."""
    text = json.dumps(
        [(table.dataset, table.rows) for table in tables],
        default=lambda value: {DATE_KEY: value.isoformat()},
        separators=(",", ":"),
    )
    return zlib.compress(text.encode(), level=1)


def decode_tables(data: bytes) -> list[GivenTable]:
    tables = json.loads(
        zlib.decompress(data),
        object_hook=lambda fields: date.fromisoformat(fields[DATE_KEY]) if DATE_KEY in fields else fields,
    )
    return [GivenTable(dataset, list(map(GivenRow._make, rows))) for dataset, rows in tables]
