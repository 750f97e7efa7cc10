"""retigraph link."""

from collections import Counter

import click

from retigraph.cli import common
from retigraph.cli.db import db_option


@click.command()
@common.dataset_option
@common.pool_options
@db_option
def link(dataset: str | None, jobs: int | None, scheduler: str | None, db: str | None) -> None:
    """Register the photographs of each eye, match their vessels, and measure the change.

    Metadata says which photographs belong to one subject. Pairs that are already linked are skipped.
    """
    from retigraph.workflows.api import connect
    from retigraph.workflows.jobs.pool import WorkerPool
    from retigraph.workflows.study.link import count_unlinkable_images, link_dataset

    outcome_counts = Counter[str]()
    unlinkable_count = 0
    with connect(db) as store:
        for name in store.datasets(dataset):
            outcome_counts += link_dataset(store.database, name, WorkerPool(jobs, scheduler))
            unlinkable_count += count_unlinkable_images(store.database, name)
    summary = ", ".join(f"{count} {outcome}" for outcome, count in outcome_counts.items())
    click.echo(f"{outcome_counts.total()} new pairs of photographs" + (f": {summary}" if summary else ""), err=True)
    if outcome_counts["refused"]:
        click.echo("`retigraph audit` lists the probable mix-ups.", err=True)
    if unlinkable_count:
        click.echo(
            f"{unlinkable_count} images have no subject or no eye; give them with `retigraph metadata`.", err=True
        )
    if outcome_counts["failed"]:
        raise SystemExit(1)
