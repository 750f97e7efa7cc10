"""retigraph view"""

import click

from retigraph.cli.db import db_option


@click.command()
@click.option(
    "--grader", envvar=["USER", "USERNAME"], default="", help="The name on edits and reviews. By default, your login."
)
@click.option("--dataset", help="List only this dataset.")
@click.option("--masked", is_flag=True, help="Hide metadata, and the names of datasets and images.")
@click.option("--regrade", is_flag=True, help="Grade the sample from `retigraph regrade`, blind to the first grading.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="By default, any free port.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@db_option
def view(
    grader: str, dataset: str | None, masked: bool, regrade: bool, port: int, no_browser: bool, db: str | None
) -> None:
    """Browse, review, correct and query the store's results in a local web page."""
    from retigraph.viewer.app import open_server
    from retigraph.viewer.session import Session
    from retigraph.workflows.api import connect

    with connect(db) as store:
        store.datasets(dataset)  # raises if there is no such dataset
        session = Session(store, grader, is_masked=masked, is_regrading=regrade, dataset=dataset)
        with open_server(session, port) as (server, url):
            click.echo(url)
            click.echo("Open that address; press Ctrl-C to stop.", err=True)
            if not no_browser:
                click.launch(url)
            server.serve_forever()
