"""The `retigraph mosaic` command."""

import json
from dataclasses import asdict
from pathlib import Path

import click

PHOTOGRAPH_PATH = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("first", type=PHOTOGRAPH_PATH)
@click.argument("second", type=PHOTOGRAPH_PATH)
@click.option(
    "--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The PNG, TIFF or JPEG to write."
)
def mosaic(first: Path, second: Path, out: Path) -> None:
    """Join two fields of one eye into one image, at the scale of the first."""
    from retigraph.ingest.mosaic.files import create_mosaic_file

    click.echo(json.dumps(asdict(create_mosaic_file(first, second, out))))
