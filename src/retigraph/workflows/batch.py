"""Write an export directly from photographs, with no database."""

import pickle
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from tempfile import TemporaryFile
from typing import IO

from retigraph.catalogue.participants import EYE_RULES, POOLED_TABLES
from retigraph.cohort.cameras.image_records import calibrate_records
from retigraph.cohort.study.metadata import Metadata
from retigraph.core.options import CameraOptions
from retigraph.ingest.reading.inputs import Input
from retigraph.output.export import Export, ExportOptions
from retigraph.output.microns import add_micron_columns
from retigraph.output.tables import infer_metadata_types
from retigraph.record import Record, TableRow
from retigraph.workflows.jobs.pool import WorkerPool, convert_outcome_to_record, print_message
from retigraph.workflows.measure import process_input
from retigraph.workflows.study.participants import build_measured_study, write_pooled_tables
from retigraph.workflows.study.unstored import join_metadata, set_known_eyes


def measure_and_export(
    export: Export,
    inputs: Sequence[Input],
    dataset: str,
    method: str,
    camera: CameraOptions,
    pool: WorkerPool,
    metadata: Metadata | None = None,
    eye_rule: str = EYE_RULES[0],
) -> list[TableRow]:
    """Measure `inputs`, and write the files that exporting them from a store would give. Return the images' rows."""
    export.options.files.validate_patterns([item.name for item in inputs])
    export.check_tables()
    inputs = set_known_eyes(dataset, inputs, metadata)
    # Microns need the scale, which is known only after the last image, and the tables may not fit in memory.
    with TemporaryFile() as spool:
        records = measure_inputs(export, inputs, method, pool, spool)
        records, derived = join_metadata(dataset, records, metadata)
        records, messages = calibrate_records([record.with_properties(camera.to_properties()) for record in records])
        for message in messages:
            print_message(message)
        images = [record.values for record in records]
        write_spooled_tables(export, images, spool)
    columns = derived.study.list_columns()
    if "images" in export.options.tables:
        with export.open_table("images", infer_metadata_types(images, columns)) as writer:
            writer.write_rows(images)
    write_pooled_tables(export, [build_measured_study(derived, images)], [dataset], eye_rule)
    export.write_dictionary(columns)
    return images


def measure_input(method: str, options: ExportOptions, item: Input) -> tuple[Record, dict[str, bytes]]:
    """Return the record of `item` with only the requested tables, and its rendered files. This runs in a worker."""
    result = process_input(item, method)
    record = Record.from_properties(result.to_properties(), tables=options.select_tables(result))
    return record, options.files.render(result)


def measure_inputs(
    export: Export, inputs: Sequence[Input], method: str, pool: WorkerPool, spool: IO[bytes]
) -> list[Record]:
    """Write the files of each input, pickle its tables to `spool`, and return its record without them."""
    records = []
    for item, outcome in pool.map_items(
        partial(measure_input, method, export.options), inputs, len(inputs), "measuring"
    ):
        result, files = (outcome, {}) if isinstance(outcome, Exception) else outcome
        record = convert_outcome_to_record(item, result)
        records.append(replace(record, identity=replace(record.identity, image=item.name), tables={}))
        pickle.dump(record.tables, spool)
        export.write_image_files(item.name, files)
    return records


def write_spooled_tables(export: Export, images: Sequence[TableRow], spool: IO[bytes]) -> None:
    """Write the tables that `spool` holds for each of `images`, with their columns in microns."""
    spool.seek(0)
    with ExitStack() as stack:
        tables = [table for table in export.options.tables if table not in ("images", *POOLED_TABLES)]
        writers = {table: stack.enter_context(export.open_table(table)) for table in tables}
        for image in images:
            rows_by_table = pickle.load(spool)
            key = {"dataset": image["dataset"], "image": image["image"]}
            for table, writer in writers.items():
                rows = add_micron_columns(table, rows_by_table.get(table, ()), image["um_per_px"])
                writer.write_rows(row | key for row in rows)
