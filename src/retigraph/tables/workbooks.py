"""Read the cells of an Excel or OpenDocument workbook."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from retigraph.core.errors import InputError
from retigraph.tables.layout import KEY_COLUMNS, Grid, find_header_index, format_column_name

MAX_CELL_COUNT = 20_000_000  # from A1 to the last used row and column; calamine allocates 32 bytes for each
MAX_SHEET_XML_BYTES = 1_000_000_000
XML_CHUNK_BYTES = 4_000_000
# The opening tag of a cell that has content. Cells that only have a format are not allocated.
FILLED_CELL_PATTERN = re.compile(rb"""<(?:\w+:)?c\s(?:[^>]*?\s)?r=["']([A-Z]{1,3})(\d+)["'][^>]*(?<!/)><(?!/)""")

type CellRange = tuple[tuple[int, int], tuple[int, int]]  # first and last (row index, column index)


def validate_sheet_size(sheet_name: str, row_count: int, column_count: int) -> None:
    if row_count * column_count > MAX_CELL_COUNT:
        raise InputError(
            f"sheet {sheet_name!r} extends to row {row_count:,} and column {column_count:,}, over the limit of "
            f"{MAX_CELL_COUNT:,} cells; delete any cell far outside the table, or save the table as CSV"
        )


def find_sheet_member(archive: zipfile.ZipFile, sheet_name: str) -> zipfile.ZipInfo:
    """Return the member of an XLSX `archive` that holds the sheet."""
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    sheet = next(sheet for sheet in sheets if sheet.get("name") == sheet_name)
    relationship_id = next(value for name, value in sheet.items() if name.endswith("}id"))
    relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(item.attrib["Target"] for item in relationships if item.get("Id") == relationship_id)
    return archive.getinfo(target[1:] if target.startswith("/") else f"xl/{target}")


def iterate_xml_chunks(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """Yield the bytes of `member` in chunks that overlap by more than one tag."""
    overlap = b""
    with archive.open(member) as file:
        while chunk := file.read(XML_CHUNK_BYTES):
            yield overlap + chunk
            overlap = chunk[-1000:]


def validate_xlsx_size(path: Path, sheet_name: str) -> None:
    """Check the used range of a sheet before calamine allocates it.

    The sheet's own <dimension> element is optional and counts empty formatted cells, so the cells are scanned.
    """
    with zipfile.ZipFile(path) as archive:
        member = find_sheet_member(archive, sheet_name)
        if member.file_size > MAX_SHEET_XML_BYTES:
            raise InputError(f"sheet {sheet_name!r} is over the limit of {MAX_SHEET_XML_BYTES // 10**6} MB unzipped")
        row_count = 0
        column_count = 0
        for chunk in iterate_xml_chunks(archive, member):
            references = FILLED_CELL_PATTERN.findall(chunk)
            row_count = max([row_count, *(int(row) for _, row in references)])
            column_count = max([column_count, *map(parse_column_letters, {letters for letters, _ in references})])
            validate_sheet_size(sheet_name, row_count, column_count)


def parse_column_letters(letters: bytes) -> int:
    """Return the number of a column: 1 for A, 27 for AA."""
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))


def fill_merged_cells(grid: list[list[object]], ranges: list[CellRange], header_index: int) -> None:
    """Copy the value of each merged range below the header to all the cells that it covers, in place.

    A range that spans a key column and other columns is a caption or a footnote, and is left as it is.
    """
    key_indices = [index for index, cell in enumerate(grid[header_index]) if format_column_name(cell) in KEY_COLUMNS]
    for (first_row, first_column), (last_row, last_column) in ranges:
        column_indices = range(first_column, min(last_column + 1, len(grid[0])))
        is_caption = last_column > first_column and any(index in column_indices for index in key_indices)
        if header_index < first_row < len(grid) and not is_caption:
            for row in grid[first_row : last_row + 1]:
                for index in column_indices:
                    row[index] = grid[first_row][first_column]


def load_sheet(workbook: CalamineWorkbook, path: Path, sheet_name: str) -> CalamineSheet:
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xlsm"):
        validate_xlsx_size(path, sheet_name)
    sheet = workbook.get_sheet_by_name(sheet_name, load_merged_cells=suffix != ".ods")
    last_row, last_column = sheet.end or (0, 0)
    validate_sheet_size(sheet_name, last_row + 1, last_column + 1)
    return sheet


def read_workbook(path: Path) -> Grid:
    """Return the cells of the first visible sheet that has a header row; no cells if there is no such sheet."""
    with CalamineWorkbook.from_path(path) as workbook:
        for description in workbook.sheets_metadata:
            if description.visible != SheetVisibleEnum.Visible or description.typ != SheetTypeEnum.WorkSheet:
                continue
            sheet = load_sheet(workbook, path, description.name)
            grid = [list[object](row) for row in sheet.to_python(skip_empty_area=False, empty_as_none=True)]
            if (header_index := find_header_index(grid)) is not None:
                is_ods = path.suffix.lower() == ".ods"
                ranges = read_ods_merged_ranges(path, sheet.name) if is_ods else sheet.merged_cell_ranges
                fill_merged_cells(grid, ranges, header_index)
                return grid
    return []


def read_ods_merged_ranges(path: Path, sheet_name: str) -> list[CellRange]:
    """Return the merged ranges of an OpenDocument sheet, which calamine does not report."""
    prefix = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
    with zipfile.ZipFile(path) as archive:
        content = archive.read("content.xml")
    if b"-spanned=" not in content:
        return []
    sheets = ElementTree.fromstring(content).iter(f"{prefix}table")
    ranges = []
    row_index = 0
    for row in next(sheet for sheet in sheets if sheet.get(f"{prefix}name") == sheet_name).iter(f"{prefix}table-row"):
        column_index = 0
        for cell in row:
            height = int(cell.get(f"{prefix}number-rows-spanned", 1))
            width = int(cell.get(f"{prefix}number-columns-spanned", 1))
            if height * width > 1:
                ranges.append(((row_index, column_index), (row_index + height - 1, column_index + width - 1)))
            column_index += int(cell.get(f"{prefix}number-columns-repeated", 1))
        row_index += int(row.get(f"{prefix}number-rows-repeated", 1))
    return ranges
