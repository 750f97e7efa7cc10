"""The commands that measure photographs: run, ingest, analyze and measure."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Any

import click

from retigraph.cli import common
from retigraph.cli.db import db_option
from retigraph.cli.metadata import metadata_options, read_metadata
from retigraph.core.options import CameraOptions, validate_dataset_name

if TYPE_CHECKING:
    from retigraph.ingest.reading.inputs import Input
    from retigraph.record import TableRow
    from retigraph.workflows.api import Store

SUMMARY_MEASURES = ("avr", "crae_um", "crve_um", "artery_tortuosity", "vein_tortuosity")


@click.command()
@common.input_options
@metadata_options
@common.repeat_options
@common.stored_method_option
@db_option
def run(db: str | None, **options: Any) -> None:
    """Ingest and analyse photographs. A repeated run processes only what is new or changed."""
    store_photographs(db, options, analyse=True)


@click.command()
@common.input_options
@metadata_options
@common.repeat_options
@db_option
def ingest(db: str | None, **options: Any) -> None:
    """Store the vessel graphs of photographs, without analysing them."""
    store_photographs(db, options, analyse=False)


@click.command()
@common.dataset_option
@common.stored_method_option
@common.scale_options
@common.pool_options
@db_option
def analyze(db: str | None, dataset: str | None, method: str | None, **options: Any) -> None:
    """Build trees, labels and measures from stored graphs. Needs no photographs."""
    from retigraph.workflows.api import connect
    from retigraph.workflows.jobs.pool import WorkerPool
    from retigraph.workflows.load import analyse_dataset
    from retigraph.workflows.plan import LoadOptions

    load_options = LoadOptions(method=method, camera=CameraOptions(options["um_per_px"], options["camera"]))
    pool = WorkerPool(options["jobs"], options["scheduler"])
    with connect(db) as store:
        # A scale or a name belongs to one camera, so it is never applied to several datasets.
        datasets = [store.only_dataset(dataset)] if load_options.camera.to_properties() else store.datasets(dataset)
        counts = Counter[str]()
        for name in datasets:
            counts += analyse_dataset(store.database, name, load_options, pool)
        report_job(store, datasets, counts)


@click.command()
@common.input_options
@metadata_options
@click.option("--out", required=True, type=common.DIRECTORY, help="The directory for the tables.")
@common.method_option
@common.file_options
def measure(out: Path, method: str, **options: Any) -> None:
    """Write the files of `export` directly from photographs, with no database."""
    from retigraph.workflows.batch import measure_and_export
    from retigraph.workflows.jobs.pool import WorkerPool

    dataset, inputs = find_command_inputs(options)
    pool = WorkerPool(options["jobs"], options["scheduler"])
    camera = CameraOptions(options["um_per_px"], options["camera"])
    metadata = read_metadata(options, [item.name for item in inputs])
    with common.open_export(out, options) as export:
        rows = measure_and_export(export, inputs, dataset, method, camera, pool, metadata, options["eyes"])
    print_summary({dataset: rows})
    if export.failure_count or any(row["status"] == "failed" for row in rows):
        raise SystemExit(1)


def store_photographs(db: str | None, options: dict[str, Any], *, analyse: bool) -> None:
    """Do the work of `run`, or of `ingest` if `analyse` is False."""
    from retigraph.workflows.api import Store
    from retigraph.workflows.jobs.pool import WorkerPool
    from retigraph.workflows.load import load_photographs
    from retigraph.workflows.plan import LoadOptions

    dataset, inputs = find_command_inputs(options)
    validate_dataset_name(dataset)
    metadata = read_metadata(options, [item.name for item in inputs])
    camera = CameraOptions(options["um_per_px"], options["camera"])
    load_options = LoadOptions(analyse, options.get("method"), options["replace"], options["forget_masks"], camera)
    pool = WorkerPool(options["jobs"], options["scheduler"])
    with Store(db, create=True) as store:
        counts = load_photographs(store.database, dataset, inputs, load_options, pool, metadata)
        report_job(store, [dataset], counts)


def find_command_inputs(options: Mapping[str, Any]) -> tuple[str, list[Input]]:
    """Return the dataset's name and the input files, from the values of `common.input_options`."""
    from retigraph.ingest.reading.inputs import find_inputs, normalise_name
    from retigraph.output.directory import build_output_predicate

    if options["av_colours"]:
        from retigraph.ingest.reading.masks import parse_colours

        parse_colours(options["av_colours"])  # fails before any work if it is invalid
    first_path = options["paths"][0].resolve()
    default_dataset = normalise_name((first_path if first_path.is_dir() else first_path.parent).name or "photographs")
    dataset = default_dataset if options["dataset"] is None else options["dataset"]
    mask_directories = {role: options[role] for role in common.MASK_HELP if options[role]}
    inputs = find_inputs(options["paths"], mask_directories, options["mask_pattern"], build_output_predicate())
    return dataset, [replace(item, av_colours=options["av_colours"]) for item in inputs]


def report_job(store: Store, datasets: Sequence[str], counts: Counter[str]) -> None:
    """Print the job's `counts` and a summary of `datasets`. Exit with 1 if any image failed or was not stored."""
    from retigraph.workflows.load import NOT_STORED, read_measures

    click.echo(", ".join(f"{count} {name}" for name, count in counts.items() if count) or "nothing to do", err=True)
    print_summary({name: read_measures(store.database, name, SUMMARY_MEASURES) for name in datasets})
    if counts["failed"] or counts[NOT_STORED]:
        raise SystemExit(1)


def print_summary(rows_by_dataset: Mapping[str, Sequence[TableRow]]) -> None:
    from retigraph.output.printing import print_table

    columns = ["dataset", "images", "failed", "gradable", "with_avr", *(f"median_{name}" for name in SUMMARY_MEASURES)]
    print_table(columns, ([dataset, *summarise_images(rows)] for dataset, rows in rows_by_dataset.items()))


def summarise_images(rows: Sequence[TableRow]) -> list[float | None]:
    """Return the counts of all, failed, gradable and measured images, then the medians of SUMMARY_MEASURES."""
    gradable_rows = [row for row in rows if row["gradable"]]
    values = {name: [row[name] for row in gradable_rows if row.get(name) is not None] for name in SUMMARY_MEASURES}
    failed_count = sum(row["status"] == "failed" for row in rows)
    medians = [median(values[name]) if values[name] else None for name in SUMMARY_MEASURES]
    return [len(rows), failed_count, len(gradable_rows), len(values["avr"]), *medians]
