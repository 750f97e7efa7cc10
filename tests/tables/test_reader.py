import zipfile
from datetime import date, datetime

import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

from retigraph import InputError
from retigraph.tables.cells import Conventions
from retigraph.tables.reader import read_table

CLEAN = "image,subject,age,bmi,site,seen\n01,0012,54,23.5,Zürich,2021-03-25\n02,12,,1031.25,Besançon,2020-11-02\n"
EXPECTED = [
    {"image": "01", "subject": "0012", "age": 54, "bmi": 23.5, "site": "Zürich", "seen": date(2021, 3, 25)},
    {"image": "02", "subject": "12", "age": None, "bmi": 1031.25, "site": "Besançon", "seen": date(2020, 11, 2)},
]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def replace_dates(first, second):
    return CLEAN.replace("2021-03-25", first).replace("2020-11-02", second).encode()


VARIANTS = {
    "clean": CLEAN.encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "semicolons and decimal commas": EUROPEAN.encode(),
    "thousands": EUROPEAN.replace("1031", "1.031").encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "windows": EUROPEAN.replace("\n", "\r\n").encode("cp1252"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "headers": CLEAN.replace("image,subject,age", " Image ,SUBJECT, Age").encode(),
    "title": ("Image list of study 4\n\n" + EUROPEAN).encode(),
    "empty rows": (CLEAN.replace("\n02", "\n,,,,,\n\n02") + "\n\n").encode(),
    "not available": CLEAN.replace(",,", ",NA,").encode(),
    "day first": replace_dates("25.03.2021", "02.11.2020"),
    "month first": replace_dates("3/25/2021", "11/2/2020"),
    "month names": replace_dates("25 Mar 2021", '"November 2, 2020"'),
    "times": replace_dates("2021-03-25 00:00:00", "2020/11/02"),
}


def read_rows(path, conventions=None, encoding=None):
    return list(read_table(path, conventions or Conventions(), encoding).rows.values())


@pytest.fixture
def read_csv(tmp_path):
    def read(content, conventions=None, encoding=None):
        (tmp_path / "a.csv").write_bytes(content)
        return read_rows(tmp_path / "a.csv", conventions, encoding)

    return read


def build_workbook(*rows):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    return workbook


@pytest.mark.parametrize("name", VARIANTS)
def test_text_variants_give_the_clean_rows(read_csv, name):
    assert repr(read_csv(VARIANTS[name])) == repr(EXPECTED)


def test_excel_and_parquet_give_the_clean_rows_and_reject_truncation(tmp_path):
    build_workbook(
        ["Study 4"],
        [],
        ["Image", "Subject ", "age", "BMI", "site", "seen"],
        ["01", "0012", 54, 23.5, "Zürich", datetime(2021, 3, 25)],
        [],
        ["02", 12, None, 1031.25, "Besançon", "2020-11-02"],
    ).save(tmp_path / "a.xlsx")
    parquet.write_table(pa.Table.from_pylist(EXPECTED), tmp_path / "a.parquet")
    for path in (tmp_path / "a.xlsx", tmp_path / "a.parquet"):
        assert repr(read_rows(path)) == repr(EXPECTED)
        path.write_bytes(path.read_bytes()[:-9])
        with pytest.raises(InputError, match="cannot be read as a table"):
            read_rows(path)


def test_parquet_page_with_wrong_checksum_is_rejected(tmp_path):
    path = tmp_path / "a.parquet"
    table = pa.table({"subject": ["a"], "sbp": [122.5]})
    parquet.write_table(table, path, write_page_checksum=True, compression="none", write_statistics=False)
    old, new = (pa.array([value]).buffers()[1].to_pybytes() for value in (122.5, 120.75))
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(InputError, match="checksum"):
        read_rows(path)


@pytest.mark.parametrize(
    "text", ["DR+DME", "São Paulo", "café", "Müller", "Málaga", "Ørsted", "José Muñoz", "5 µm", "O’Neil", "Conceição"]
)
def test_ascii_and_windows_1252_text_is_not_garbled(read_csv, text):
    assert read_csv(f"image,note\r\na,{text}\r\n".encode("cp1252"))[0]["note"] == text


@pytest.mark.parametrize(("encoding", "expected"), [("cp1252", "Windows-1252"), ("utf-8", None), ("utf-16", None)])
def test_encoding_is_reported_unless_unicode(tmp_path, encoding, expected):
    (tmp_path / "a.csv").write_text(CLEAN, encoding)
    assert read_table(tmp_path / "a.csv", Conventions()).encoding == expected


def test_ascii_table_reports_no_encoding(tmp_path):
    (tmp_path / "a.csv").write_text("image,age\n" + "RET002OD.jpg,47.0\n" * 50)
    assert read_table(tmp_path / "a.csv", Conventions()).encoding is None


def test_other_encoding_is_read_when_given(read_csv):
    content = "image,site\na,東京\n".encode("cp932")
    assert read_csv(content, encoding="cp932")[0]["site"] == "東京"
    with pytest.raises(InputError, match="--encoding"):
        read_csv(content, encoding="utf-8")


def test_hidden_sheet_is_ignored(tmp_path):
    workbook = build_workbook(["image", "age"], ["a", 1])
    workbook.active.sheet_state = "hidden"
    workbook.active = workbook.create_sheet("current")
    workbook.active.append(["image", "age"])
    workbook.active.append(["a", 54])
    workbook.save(tmp_path / "a.xlsx")
    assert read_rows(tmp_path / "a.xlsx") == [{"image": "a", "age": 54}]


def test_merged_cells_fill_their_rows_but_a_footnote_does_not(tmp_path):
    workbook = build_workbook(["subject", "eye", "age"], ["s", "L", 54], [None, "R"], ["* at enrolment"])
    for cell_range in ("A2:A3", "C2:C3", "A4:C4"):
        workbook.active.merge_cells(cell_range)
    workbook.save(tmp_path / "a.xlsx")
    rows = [tuple(row.values()) for row in read_rows(tmp_path / "a.xlsx")]
    assert rows == [("s", "L", 54), ("s", "R", 54), (None, None, None)]


def test_merged_cells_fill_their_rows_in_opendocument(tmp_path):
    def format_cell(text, attributes=""):
        return f'<table:table-cell office:value-type="string" {attributes}><text:p>{text}</text:p></table:table-cell>'

    rows = (
        format_cell("subject") + format_cell("eye"),
        format_cell("s", 'table:number-rows-spanned="2"') + format_cell("L"),
        "<table:covered-table-cell/>" + format_cell("R"),
    )
    prefixes = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    )
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {prefixes}><office:body><office:spreadsheet>"
            f'<table:table table:name="a">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    assert read_rows(tmp_path / "a.ods") == [{"subject": "s", "eye": "L"}, {"subject": "s", "eye": "R"}]


@pytest.mark.parametrize("reference", ["AZ1048576", "XFD1048576"])
def test_distant_cell_is_rejected_unless_it_only_has_a_format(tmp_path, reference):
    workbook = build_workbook(["image", "age"], ["a", 54])
    workbook.active[reference].number_format = "0.00"
    workbook.save(tmp_path / "a.xlsx")
    assert read_rows(tmp_path / "a.xlsx") == [{"image": "a", "age": 54}]
    workbook.active[reference] = "stray"
    workbook.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="extends to row 1,048,576"):
        read_rows(tmp_path / "a.xlsx")


def test_none_among_grades_is_a_value(read_csv):
    with pytest.warns(UserWarning, match="kept as text, because 'None'"):
        rows = read_csv(b"image,grade\na,None\nb,1\nc,2\n")
    assert [row["grade"] for row in rows] == ["None", "1", "2"]


@pytest.mark.parametrize(
    ("cell", "option", "conventions", "expected"),
    [
        ("01/02/2024", "--dates", Conventions(day_first=True), date(2024, 2, 1)),
        ("01/02/2024", "--dates", Conventions(day_first=False), date(2024, 1, 2)),
        ("1,234", "--decimal", Conventions(decimal_mark=","), 1.234),
        ("1,234", "--decimal", Conventions(decimal_mark="."), 1234),
    ],
)
def test_ambiguous_value_requires_an_option(read_csv, cell, option, conventions, expected):
    content = f"image;x\na;{cell}\nb;{cell}\n".encode()
    with pytest.raises(InputError, match=f"{cell} in column x is ambiguous.*{option}"):
        read_csv(content)
    assert read_csv(content, conventions)[0]["x"] == expected


def test_row_of_units_does_not_affect_column_type(read_csv):
    assert read_csv(b"image,age\n,years\na,54\n") == [{"image": None, "age": None}, {"image": "a", "age": 54}]


def test_identifiers_stay_text_in_any_column(read_csv):
    rows = read_csv(b"image,clinic,family_id\na,007,5\nb,12,6\n")
    assert rows[1] == {"image": "b", "clinic": "12", "family_id": "6"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param(b"file,age\na,1\n", "no header row", id="no key"),
        pytest.param(b"image,age,Age\na,1,2\n", "two columns", id="repeated name"),
        pytest.param(b"", "a.csv", id="empty"),
        pytest.param(b"image,bmi,n\na,2,1\nb,23,5,1\nc,4,1\n", "row 3 has more cells", id="extra cell"),
        pytest.param(b'image,note\na,"5 inch\nb,fine\nc,"ok"\n', "row 2 has a quote", id="unclosed quote"),
        pytest.param(b"image,note\na," + b"x" * 140_000, "row 2 has a cell longer than", id="long cell"),
    ],
)
def test_invalid_table_error_names_the_cause(read_csv, content, message):
    with pytest.raises(InputError, match=message):
        read_csv(content)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize(("cell", "expected"), [('"a, b"', "a, b"), ('"a\nb,c"', "a\nb,c"), ("Zürich", "Zürich")])
def test_quoted_and_non_ascii_cells_parse_in_last_row(read_csv, cell, expected, encoding):
    rows = read_csv(("image,site\n" + f"a,{'x' * 1000}\n" * 210 + f"b,{cell}\n").encode(encoding))
    assert len(rows) == 211
    assert rows[-1] == {"image": "b", "site": expected}


@pytest.mark.parametrize("content", [b"image;n\na;1.200\nb;950\n", b"image\tn\tm\na\t1.200\t0.5\nb\t950\t1\n"])
def test_possible_thousands_point_is_ambiguous(read_csv, content):
    with pytest.raises(InputError, match=r"1\.200 in column n is ambiguous"):
        read_csv(content)


def test_thousands_point_is_resolved_by_other_cells_or_the_separator(read_csv):
    assert read_csv(b"image;n;m\na;1.200;0,5\nb;950;1\n")[0]["n"] == 1200
    assert read_csv(b"image,n\na,1.200\nb,950\n")[0]["n"] == 1.2


def test_symbol_and_unnamed_columns_get_names(read_csv):
    rows = read_csv(",image,%,#,Fat,Fat %,\n0,a,1,2,3,4,New\u00a0York\u200b\n".encode())
    assert rows == [{"image": "a", "percent": 1, "number": 2, "fat": 3, "fat_percent": 4, "column_7": "New York"}]


def test_visits_keep_trailing_zeros_and_na_is_no_subject(read_csv):
    rows = read_csv(b"image,subject,visit\na,NA,1.1\nb,7,1.10\n")
    assert [(row["subject"], row["visit"]) for row in rows] == [(None, "1.1"), ("7", "1.10")]


def test_total_and_footnote_rows_create_no_subjects(read_csv):
    rows = read_csv(b"subject,age\na,54\nb,\nMean,54.5\n* self-reported\n")
    assert [(row["subject"], row["age"]) for row in rows] == [("a", 54), ("b", None), (None, None), (None, None)]
