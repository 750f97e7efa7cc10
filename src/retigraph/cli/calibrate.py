"""retigraph calibrate."""

import click

from retigraph.cli import common
from retigraph.cli.db import db_option


@click.command()
@common.dataset_option
@db_option
def calibrate(dataset: str | None, db: str | None) -> None:
    """Estimate each camera's scale again, from all of its photographs, and list the cameras.

    Once a camera has 50 gradable photographs, only this command changes its estimated scale. Values in microns follow,
    in every dataset that has photographs of that camera.
    """
    from retigraph.output.printing import print_table
    from retigraph.workflows import cameras
    from retigraph.workflows.api import connect

    with connect(db) as store:
        store.datasets(dataset)  # raises for an unknown name
        print_table(cameras.CAMERA_COLUMNS, iter(cameras.calibrate_cameras(store.database, dataset)))
