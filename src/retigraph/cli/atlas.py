"""The `retigraph atlas` command."""

from pathlib import Path

import click

from retigraph.cli import common
from retigraph.cli.db import db_option
from retigraph.core.errors import InputError

SOFTWARE_TAG = "retigraph atlas"  # stored in the PNG, so that only an earlier atlas is ever overwritten
MAX_GROUP_COUNT = 6
DOTS_PER_INCH = 150


@click.command()
@click.argument("file", metavar="FILE.png", type=click.Path(dir_okay=False, path_type=Path))
@common.dataset_option
@click.option(
    "--measure",
    type=click.Choice(["density", "calibre", "tortuosity"]),
    default="density",
    show_default=True,
    help="What the maps show, for arteries and for veins.",
)
@click.option(
    "--by", metavar="COLUMN", help="Draw each group of this metadata column, and its difference from the first."
)
@db_option
def atlas(file: Path, dataset: str | None, measure: str, by: str | None, db: str | None) -> None:
    """Draw a cohort's mean vessel map in retinal coordinates."""
    from retigraph.output.atlas import draw_atlas
    from retigraph.workflows.api import connect
    from retigraph.workflows.atlas import compute_atlas
    from retigraph.workflows.statistics import read_image_groups

    validate_output_file(file)
    with connect(db) as store:
        datasets = store.datasets(dataset)
        groups = None if by is None else read_image_groups(store.database, datasets, by)
        if groups is not None and not 1 <= (group_count := len(set(groups.values()))) <= MAX_GROUP_COUNT:
            raise InputError(f"--by {by} gives {group_count} groups; an atlas shows 1 to {MAX_GROUP_COUNT}")
        result = compute_atlas(store.database, datasets, measure, groups)
    if result is None:
        raise InputError(
            f"no gradable image has a map of {measure}. A map needs a disc, a known orientation, and artery and vein "
            "labels; images that an earlier release analysed get theirs from `retigraph analyze`"
        )
    file.parent.mkdir(parents=True, exist_ok=True)
    draw_atlas(result).savefig(file, format="png", dpi=DOTS_PER_INCH, metadata={"Software": SOFTWARE_TAG})
    image_count = sum(group.image_count for group in result.groups)
    omitted = f"; {result.omitted_count:,} more have no {'group or no ' if by else ''}map of {measure}"
    click.echo(f"wrote {file} from {image_count:,} gradable images{omitted if result.omitted_count else ''}", err=True)


def validate_output_file(file: Path) -> None:
    """Raise InputError unless `file` is a PNG's name that is free, or that holds an earlier atlas."""
    if file.suffix.lower() != ".png":
        raise InputError(f"an atlas is a PNG file, so {file} must end in .png")
    if file.is_file() and file.stat().st_size and f"Software\0{SOFTWARE_TAG}".encode() not in file.read_bytes():
        raise InputError(f"{file} exists and is not an atlas, so it is not replaced; choose another name")
