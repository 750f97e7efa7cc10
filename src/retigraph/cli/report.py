"""retigraph report"""

from pathlib import Path

import click

from retigraph.cli import common
from retigraph.cli.associate import adjust_option
from retigraph.cli.db import db_option
from retigraph.core.errors import InputError


@click.command()
@click.argument("path", metavar="FILE.html", type=click.Path(dir_okay=False, path_type=Path))
@common.dataset_option
@click.option("--by", metavar="COLUMN", default="dataset", show_default=True, help="The exposure to group by.")
@adjust_option
@db_option
def report(path: Path, dataset: str | None, by: str, adjust: list[str], db: str | None) -> None:
    """Write one self-contained page about a dataset, or the whole store."""
    from retigraph.report.page import TITLE, render_report
    from retigraph.workflows.api import connect
    from retigraph.workflows.report import collect_report

    if path.is_file() and path.stat().st_size and f"<title>{TITLE}</title>".encode() not in path.read_bytes():
        raise InputError(f"{path} is not a retigraph report, so it is not replaced; choose another name")
    with connect(db) as store:
        content = collect_report(store.grading, store.datasets(dataset), by, adjust)
    html = render_report(content)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(html, encoding="utf-8")
    click.echo(f"wrote {path}", err=True)
