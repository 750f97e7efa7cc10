"""Options that several commands share."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from retigraph.catalogue.exported import DEFAULT_TABLES, EXPORTED
from retigraph.catalogue.participants import EYE_RULES
from retigraph.core.options import DEFAULT_METHOD, METHODS

if TYPE_CHECKING:
    from retigraph.output.export import Export

DIRECTORY = click.Path(file_okay=False, path_type=Path)
MASK_HELP = {
    "vessels": "Your own vessel masks, binary or probability.",
    "av": "Your own A/V masks: red artery, blue vein, green both, white unknown.",
    "artery": "Your own artery masks; needs --vein.",
    "vein": "Your own vein masks; needs --artery.",
    "disc": "Your own disc masks.",
}


def combine_options(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Return one decorator that adds all of the click `options` to a command, in that order."""

    def add_options(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return add_options


def validate_scale_option(context: click.Context, parameter: click.Parameter, value: float | None) -> float | None:
    if value is None:
        return None
    from retigraph.cohort.cameras.stated_scales import validate_scale

    return validate_scale(value)


def validate_camera_option(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    if value is not None and not (value.strip() and value.isprintable()):
        raise click.BadParameter("a camera's name must be printable text")
    return value and value.strip()


def open_export(directory: Path, options: Mapping[str, Any]) -> Export:
    """Return an export to `directory`, from the values of `file_options`."""
    from retigraph.output.export import Export, ExportOptions
    from retigraph.output.files import ImageFiles
    from retigraph.workflows.jobs.pool import print_message

    files = ImageFiles(*(options[name] for name in ("masks", "overlays", "graphml", "overlays_of")))
    tables = tuple(dict.fromkeys(options["tables"])) or DEFAULT_TABLES
    return Export(directory, ExportOptions(tables, options["table_format"], files), print_message)


dataset_option = click.option("--dataset", metavar="NAME", help="Only this dataset.")
method_option = click.option("--method", type=click.Choice(list(METHODS)), default=DEFAULT_METHOD, show_default=True)
stored_method_option = click.option(
    "--method",
    type=click.Choice(list(METHODS)),
    help=f"By default the image's own, else its dataset's, else {DEFAULT_METHOD}.",
)
scale_options = combine_options(
    click.option(
        "--um-per-px", type=float, callback=validate_scale_option, help="Microns (not millimetres) per pixel."
    ),
    click.option(
        "--camera", metavar="NAME", callback=validate_camera_option, help="Images of one camera share one scale."
    ),
)
jobs_option = click.option("--jobs", type=click.IntRange(1), help="Worker processes; by default one per core.")
pool_options = combine_options(
    jobs_option, click.option("--scheduler", metavar="ADDRESS", help="Work on this Dask cluster.")
)
input_options = combine_options(
    click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)),
    click.option("--dataset", metavar="NAME", help="By default, the name of the photographs' directory."),
    *(click.option(f"--{role}", type=DIRECTORY, help=text) for role, text in MASK_HELP.items()),
    click.option(
        "--mask-pattern", metavar="REGEX", help=r"Pair by the part of the name that it captures, as in '^(\d+)'."
    ),
    click.option("--av-colours", metavar="CODE", help="Another colour code, as in artery=blue,vein=red."),
    scale_options,
    pool_options,
)
repeat_options = combine_options(
    click.option("--replace", is_flag=True, help="Let a different photograph take a stored image's name and metadata."),
    click.option("--forget-masks", is_flag=True, help="Do not keep the masks that an image was measured with before."),
)
file_options = combine_options(
    click.option(
        "--table",
        "tables",
        type=click.Choice(list(EXPORTED)),
        multiple=True,
        help="Only these; by default all but points.",
    ),
    click.option(
        "--eyes",
        type=click.Choice(EYE_RULES),
        default=EYE_RULES[0],
        show_default=True,
        help="Which eyes make a row of the participants table.",
    ),
    click.option("--masks", is_flag=True, help="Also write each image's A/V, trees and disc masks."),
    click.option("--overlays", is_flag=True, help="Also write a picture of each image's result."),
    click.option("--overlays-of", metavar="IMAGE", multiple=True, help="Only of this image; * and ? are wildcards."),
    click.option("--graphml", is_flag=True, help="Also write each image's graph."),
    click.option("--format", "table_format", type=click.Choice(["csv", "parquet"]), default="csv", show_default=True),
)
