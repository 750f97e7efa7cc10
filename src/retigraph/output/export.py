"""The directory that `export` and `measure` write: tables, their data dictionary, and each image's files."""

import errno
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from retigraph.catalogue.exported import DEFAULT_TABLES
from retigraph.core.errors import InputError
from retigraph.output.directory import OutputDirectory
from retigraph.output.files import ImageFiles, build_file_name
from retigraph.output.tables import TableWriter, get_column_types, write_dictionary
from retigraph.record import Record, TableRow

DICTIONARY_FILE_NAME = "dictionary.csv"


@dataclass(frozen=True)
class ExportOptions:
    """Which tables and files to write."""

    tables: tuple[str, ...] = DEFAULT_TABLES
    table_format: str = "csv"
    files: ImageFiles = ImageFiles()

    def select_tables(self, result: Record) -> dict[str, list[TableRow]]:
        """Return the rows of `result` in each of the chosen tables."""
        tables = {name: result.tables[name] for name in self.tables if name in result.tables}
        if "points" in self.tables and result.graph is not None:
            from retigraph.output.points import build_point_rows

            tables["points"] = build_point_rows(result)
        return tables


class Export(OutputDirectory):
    """An export in progress.

    A table that cannot be written stops the job before it starts. An image's file that cannot be written is skipped,
    reported through `print_message`, and counted in `failure_count`.
    """

    def __init__(self, path: Path, options: ExportOptions, print_message: Callable[[str], None]) -> None:
        super().__init__(path)
        self.options = options
        self.print_message = print_message
        self.failure_count = 0

    def check_tables(self) -> None:
        """Raise InputError if any table would overwrite a file that retigraph did not write."""
        for name in (DICTIONARY_FILE_NAME, *(f"{table}.{self.options.table_format}" for table in self.options.tables)):
            self.check_replaceable(name)

    @contextmanager
    def open_table(
        self, name: str, extra_types: Mapping[str, Any] | None = None, source_ids: Collection[str] = ()
    ) -> Iterator[TableWriter]:
        """Open the table `name` with its catalogued columns and those in `extra_types`. See `create_file`."""
        table_format = self.options.table_format
        types = get_column_types(name) | dict(extra_types or {})
        with (
            self.create_file(f"{name}.{table_format}", source_ids) as file,
            TableWriter(file, table_format, types) as writer,
        ):
            yield writer

    def write_dictionary(self, metadata_columns: Sequence[str] = ()) -> None:
        with self.create_file(DICTIONARY_FILE_NAME) as file:
            write_dictionary(file, metadata_columns)

    def write_image_files(self, image: str, files: Mapping[str, bytes], source_ids: Collection[str] = ()) -> None:
        """Write the `files` that `ImageFiles.render` made for `image`."""
        for suffix, content in files.items():
            name = build_file_name(image, suffix)
            try:
                with self.create_file(name, source_ids) as file:
                    file.write(content)
            except InputError as error:
                self.report_failure(str(error))
            except OSError as error:
                if error.errno == errno.ENOSPC:
                    raise
                self.report_failure(f"cannot write {name}: {error.strerror}")

    def report_failure(self, message: str) -> None:
        self.print_message(message)
        self.failure_count += 1
