"""retigraph metadata, and the options with which other commands take metadata."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from retigraph.cli import common
from retigraph.cli.db import db_option

if TYPE_CHECKING:
    from retigraph.cohort.study.metadata import Metadata

TABLE_PATH = click.Path(exists=True, dir_okay=False, path_type=Path)

reading_options = common.combine_options(
    click.option("--name-pattern", metavar="PATTERN", help="Read names, as in '{visit}/{subject}_{eye}'."),
    click.option("--visit-order", metavar="A,B,C", help="The visits, earliest first, if their order is unclear."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The table's decimal mark, if it is ambiguous."),
    click.option("--dates", type=click.Choice(["day-first", "month-first"]), help="Their order, if it is ambiguous."),
    click.option("--encoding", metavar="NAME", help="The table's encoding, if not Unicode or Windows-1252."),
)
metadata_options = common.combine_options(
    click.option("--metadata", "table", type=TABLE_PATH, metavar="TABLE", help="Join this table onto the images."),
    reading_options,
)


def read_metadata(options: dict[str, Any], image_names: Iterable[str] = ()) -> Metadata | None:
    """Read the values of `metadata_options`. Return None if none is set and no name follows UK Biobank's convention."""
    from retigraph.cohort.study.metadata import Metadata
    from retigraph.cohort.study.names import UK_BIOBANK_PATTERN, compile_name_pattern
    from retigraph.tables.cells import Conventions
    from retigraph.tables.reader import read_table

    path = options["table"]
    pattern = options["name_pattern"]
    visit_order = [visit.strip() for visit in (options["visit_order"] or "").split(",") if visit.strip()]
    if not (path or pattern or visit_order or any(map(UK_BIOBANK_PATTERN.regex.search, image_names))):
        return None
    conventions = Conventions(options["decimal"], options["dates"] and options["dates"] == "day-first")
    table = read_table(path, conventions, options["encoding"]) if path else None
    if table and table.encoding and not options["encoding"]:
        click.echo(f"{path.name} was read as {table.encoding}; if its text is garbled, give --encoding.", err=True)
    return Metadata(table, compile_name_pattern(pattern) if pattern else None, visit_order, conventions)


@click.command()
@click.argument("table", type=TABLE_PATH, required=False)
@click.option("--dataset", metavar="NAME", help="Required if the store has several.")
@click.option("--same-subjects-as", metavar="NAME", help="An identifier means the same person in that dataset.")
@reading_options
@common.jobs_option
@db_option
def metadata(
    dataset: str | None, same_subjects_as: str | None, jobs: int | None, db: str | None, **options: Any
) -> None:
    """Join a CSV, TSV, Excel or Parquet table onto images, by its image or subject column; or read their names."""
    from retigraph.cohort.study.metadata import Metadata
    from retigraph.workflows.api import connect
    from retigraph.workflows.jobs.pool import WorkerPool
    from retigraph.workflows.study.metadata import add_metadata

    given = read_metadata(options)
    if not (given or same_subjects_as):
        raise click.UsageError("give a TABLE, a --name-pattern, a --visit-order or --same-subjects-as")
    given = given or Metadata()
    with connect(db) as store:
        store.datasets(same_subjects_as)
        report = add_metadata(store.database, store.only_dataset(dataset), given, same_subjects_as, WorkerPool(jobs))
    click.echo(report.format_notes(), err=True, nl=False)
    image_count = len(report.image_names)
    if given.table:
        click.echo(
            f"{len(given.table.rows)} rows gave metadata to {image_count} images: {', '.join(given.table.columns)}"
        )
    elif given.pattern:
        click.echo(f"{image_count} names gave metadata: {', '.join(given.pattern.columns)}")
