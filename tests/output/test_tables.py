import csv
import io
from datetime import date
from pathlib import Path

import pytest
from pyarrow import parquet

from retigraph.output.tables import TableWriter

TYPES = {"text": str, "flag": bool, "count": int, "px": float, "ids": list[int], "widths": list[float], "day": date}
ROW = {"text": "=é", "flag": True, "count": 1, "px": 2.5, "ids": [1, 2], "widths": [], "day": date(1950, 1, 2)}
ARROW_TYPES = ["string", "bool", "int64", "double", "list<element: int64>", "list<element: double>", "date32[day]"]


@pytest.mark.parametrize("rows", [[], [ROW, *[dict.fromkeys(TYPES)] * 5, ROW]], ids=["none", "many"])
def test_parquet_round_trips_types_values_and_nulls(tmp_path, monkeypatch, rows):
    monkeypatch.setattr("retigraph.output.parquet.ROWS_PER_GROUP", 3)
    with (tmp_path / "a.parquet").open("wb") as file, TableWriter(file, "parquet", TYPES) as writer:
        writer.write_rows(rows)
    table = parquet.read_table(tmp_path / "a.parquet", page_checksum_verification=True)
    assert list(map(str, table.schema.types)) == ARROW_TYPES
    assert table.to_pylist() == rows


def test_csv_keeps_every_digit_and_runs_no_formula():
    rows = [ROW, {}, {"text": 'a,"b"\r\nc', "px": 0.1 + 0.2}, {"px": 1e-7}]
    file = io.BytesIO()
    with TableWriter(file, "csv", TYPES) as writer:
        for row in rows:
            writer.write_rows([row])
    header, *lines = csv.reader(io.StringIO(file.getvalue().decode(), newline=""))
    assert [header, *lines[:2]] == [list(TYPES), ["'=é", "true", "1", "2.5", "[1, 2]", "[]", "1950-01-02"], [""] * 7]
    assert [lines[2][0], float(lines[2][3]), float(lines[3][3])] == [rows[2]["text"], 0.1 + 0.2, 1e-7]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_raises_os_error(suffix):
    with (
        pytest.raises(OSError, match="No space"),
        Path("/dev/full").open("wb", buffering=0) as file,
        TableWriter(file, suffix, TYPES) as writer,
    ):
        writer.write_rows([ROW])
