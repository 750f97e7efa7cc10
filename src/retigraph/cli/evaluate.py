"""The `retigraph evaluate` command."""

from pathlib import Path

import click

from retigraph.cli.common import DIRECTORY
from retigraph.cli.db import db_option
from retigraph.core.errors import InputError


@click.command()
@click.option("--dataset", metavar="NAME", help="Needed if the store holds several.")
@click.option("--av", type=DIRECTORY, help="True A/V masks: red artery, blue vein, green both, white unknown.")
@click.option("--disc", type=DIRECTORY, help="True disc masks.")
@click.option("--junctions", type=DIRECTORY, help="True junction points: for each image, a CSV file of kind, x and y.")
@click.option("--mask-pattern", metavar="REGEX", help=r"Pair by the part of the name that it captures, as in '^(\d+)'.")
@click.option("--av-colours", metavar="CODE", help="Another colour code, as in artery=blue,vein=red.")
@click.option("--per-image", is_flag=True, help="Also give each image's own figures.")
@click.option(
    "--format", "output_format", type=click.Choice(["table", "csv", "json"]), default="table", show_default=True
)
@db_option
def evaluate(
    dataset: str | None,
    mask_pattern: str | None,
    av_colours: str | None,
    per_image: bool,
    output_format: str,
    db: str | None,
    **label_options: Path | None,
) -> None:
    """Score a dataset's stored result against human labels."""
    from tqdm import tqdm

    from retigraph import connect
    from retigraph.evaluation.datasets import Score, build_score_rows, find_label_files, score_image
    from retigraph.ingest.reading.masks import parse_colours
    from retigraph.output.printing import PRINTERS

    directories = {role: directory for role, directory in label_options.items() if directory}
    if not directories:
        raise InputError("give the labels to score against: --av, --junctions or --disc")
    parse_colours(av_colours)
    counts = {}
    methods = {}
    has_failures = False
    with connect(db) as store:
        dataset = store.only_dataset(dataset)
        names = store.names(dataset)
        label_files = find_label_files(names, directories, mask_pattern)
        if missing := [name for name in names if name not in label_files]:
            click.echo(f"{len(missing)} of {len(names)} images have no labels, among them {missing[0]}", err=True)
        for image, files in tqdm(label_files.items(), unit="image", leave=False, disable=None):
            try:
                analysis = store.analysis(dataset, image)
                counts[image] = score_image(analysis, files, av_colours)
                methods[image] = analysis.method
            except (InputError, OSError) as error:
                click.echo(f"{image}: {error}", err=True)
                has_failures = True
    PRINTERS[output_format](Score._fields, build_score_rows(counts, methods, per_image))
    if has_failures:
        raise SystemExit(1)
