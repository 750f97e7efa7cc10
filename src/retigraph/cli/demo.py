"""retigraph demo"""

from pathlib import Path

import click

from retigraph.cli import common
from retigraph.cli.db import db_option

DEMO_MEASURES = (
    *("eye", "gradable", "avr", "avr_low", "avr_high", "crae_um", "crve_um"),
    *("artery_tortuosity", "vein_tortuosity", "fractal_dimension", "vessel_density"),
)


@click.command()
@click.option("--out", type=common.DIRECTORY, default="retigraph-demo", show_default=True, help="For the overlay.")
@db_option
def demo(out: Path, db: str | None) -> None:
    """Run the whole pipeline on scikit-image's public-domain retina photograph."""
    from importlib.resources import files

    from retigraph.ingest.reading.inputs import find_inputs
    from retigraph.output import pictures
    from retigraph.output.directory import OutputDirectory
    from retigraph.output.printing import print_table
    from retigraph.workflows.api import Store
    from retigraph.workflows.jobs.pool import WorkerPool
    from retigraph.workflows.load import NOT_STORED, load_photographs
    from retigraph.workflows.plan import LoadOptions

    inputs = find_inputs([Path(str(files("skimage") / "data" / "retina.jpg"))], {})
    with Store(db, create=True) as store:
        counts = load_photographs(store.database, "demo", inputs, LoadOptions(), WorkerPool(1))
        if counts["failed"] or counts[NOT_STORED]:
            raise SystemExit(1)
        result = store.image("demo", "retina")
        print_table(["measure", "value"], ([name, result[name]] for name in DEMO_MEASURES))
        click.echo("\nTortuosity per tree, by Cypher:")
        columns, *rows = store.stream("tortuosity_per_tree", {"dataset": "demo"})
        print_table(columns[2:-1], (row[2:-1] for row in rows))
    with OutputDirectory(out) as directory, directory.create_file("retina_overlay.png") as file:
        file.write(pictures.encode_image(pictures.render_overlay(result), ".png"))
    click.echo(f"\nThe overlay is {out / 'retina_overlay.png'}. Next, try `retigraph view`.", err=True)
