"""retigraph audit"""

import click

from retigraph.cli import common
from retigraph.cli.db import db_option
from retigraph.cli.frames import print_frame


@click.command()
@common.dataset_option
@click.option("--by", metavar="COLUMN", help="Also cross this column with camera, field, quality and missing values.")
@click.option(
    "--rows", "max_row_count", type=click.IntRange(1), default=20, show_default=True, help="Rows to show per table."
)
@db_option
def audit(dataset: str | None, by: str | None, max_row_count: int, db: str | None) -> None:
    """Check a cohort's cameras, scales, orientation and duplicates, and what its measures depend on."""
    from retigraph.workflows.api import connect
    from retigraph.workflows.statistics import audit_datasets

    with connect(db) as store:
        sections = audit_datasets(store.database, store.datasets(dataset), by)
    for section in sections:
        click.secho(section.title, bold=True)
        if section.table.empty:
            click.echo(section.empty_message + "\n")
            continue
        click.echo(section.explanation)
        print_frame(section.table.head(max_row_count))
        if (omitted_count := len(section.table) - max_row_count) > 0:
            click.echo(f"and {omitted_count} more; --rows shows them")
        click.echo()
