"""The commands that work on stored datasets: export, remove and reinstate."""

from pathlib import Path
from typing import Any

import click

from retigraph.cli import common
from retigraph.cli.db import db_option


@click.command()
@click.argument("directory", metavar="DIR", type=common.DIRECTORY)
@common.dataset_option
@common.file_options
@common.jobs_option
@db_option
def export(directory: Path, dataset: str | None, jobs: int | None, db: str | None, **options: Any) -> None:
    """Write the store's tables, with a data dictionary, to a directory."""
    from retigraph.workflows.api import connect
    from retigraph.workflows.export import export_datasets
    from retigraph.workflows.jobs.pool import WorkerPool

    with connect(db) as store:
        datasets = store.datasets(dataset)
        with common.open_export(directory, options) as output:
            image_count = export_datasets(output, store.database, datasets, WorkerPool(jobs), options["eyes"])
    click.echo(f"{image_count} images exported to {directory}", err=True)
    if output.failure_count:
        raise SystemExit(1)


def confirm_removal(image_count: int, datasets: list[str]) -> None:
    names = ", ".join(map(repr, datasets))
    click.confirm(f"Delete {image_count} images of {names}, with their corrections?", abort=True, err=True)


@click.command()
@click.option("--dataset", metavar="NAME", help="Without --image or --subject, remove the whole dataset.")
@click.option("--image", metavar="NAME", help="Remove only this image.")
@click.option(
    "--subject", metavar="ID", help="Withdraw this subject, with all their images, from every dataset that shares them."
)
@click.option("--yes", is_flag=True, help="Do not ask for confirmation.")
@db_option
def remove(dataset: str | None, image: str | None, subject: str | None, yes: bool, db: str | None) -> None:
    """Delete a dataset, an image or a subject from the store. The photographs' files are not changed."""
    from retigraph.workflows.api import connect
    from retigraph.workflows.remove import remove_dataset, remove_image, remove_subject

    if (dataset, image, subject) == (None, None, None) or None not in (image, subject):
        raise click.UsageError("give --dataset, and at most one of --image and --subject")
    confirm = None if yes else confirm_removal
    with connect(db) as store:
        database = store.database
        dataset = store.only_dataset(dataset)
        if subject is not None:
            result = remove_subject(database, dataset, subject, confirm)
        elif image is not None:
            result = remove_image(database, dataset, image, confirm)
        else:
            result = remove_dataset(database, dataset, confirm)
    click.echo(f"{result.image_count} images removed")
    for owner, name in result.kept_copies:
        reason = "has the same content, but is not known to be of this subject"
        click.echo(f"The image {name!r} of {owner!r} {reason}, so it stays.", err=True)
    if subject is not None:
        click.echo("Their rows and photographs will be skipped until you run `retigraph reinstate`.", err=True)
    if subject is not None and database.address.directory:
        purge = "To clear them from the store's own files too, run `retigraph db purge`."
        click.echo(f"Later backups will not hold them. {purge}", err=True)


@click.command()
@click.argument("subject")
@click.option("--dataset", metavar="NAME", help="Required if the store has several.")
@db_option
def reinstate(subject: str, dataset: str | None, db: str | None) -> None:
    """Lift the withdrawal of a subject, so that their rows and photographs can be loaded again."""
    from retigraph.workflows.api import connect
    from retigraph.workflows.study.withdrawals import reinstate_subject

    with connect(db) as store:
        # A withdrawal outlasts its dataset, so a named dataset need not exist.
        reinstate_subject(store.database, store.only_dataset(None) if dataset is None else dataset, subject)
    click.echo(f"Subject {subject!r} is reinstated. Load their photographs and tables again.")
