"""retigraph associate"""

from typing import TYPE_CHECKING

import click

from retigraph.cli import common
from retigraph.cli.db import db_option
from retigraph.cli.frames import format_option, print_frame

if TYPE_CHECKING:
    import pandas

DISPLAYED_COLUMNS = (
    "measure",
    "term",
    "reference",
    "dataset",
    "estimate",
    "ci_low",
    "ci_high",
    "p_value",
    "adjusted_p_value",
    "subject_count",
    "i_squared",
    "heterogeneity_p_value",
    "unit",
    "reason",
)


def split_names(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> list[str]:
    return [name.strip() for value in values for name in value.split(",")]


adjust_option = click.option(
    "--adjust",
    metavar="COLUMN",
    multiple=True,
    callback=split_names,
    help="Also adjust for these columns. Repeat the option, or separate names by commas.",
)


def select_displayed_columns(table: pandas.DataFrame) -> pandas.DataFrame:
    """Return the main columns of `table`, without those that are empty or, for `dataset`, constant."""
    displayed = table[list(DISPLAYED_COLUMNS)].dropna(axis="columns", how="all")
    return displayed if table["dataset"].nunique() > 1 else displayed.drop(columns="dataset")


@click.command()
@click.argument("exposure")
@click.option(
    "--measure",
    "measures",
    metavar="NAME",
    multiple=True,
    callback=split_names,
    help="Use these measures in place of the seven main ones.",
)
@adjust_option
@common.dataset_option
@format_option
@db_option
def associate(
    exposure: str, measures: list[str], adjust: list[str], dataset: str | None, output_format: str, db: str | None
) -> None:
    """Estimate how each measure differs with EXPOSURE, adjusted for camera, field and quality.

    EXPOSURE is a column. COLUMN=LEVEL sets the reference level, and COLUMN/10 gives a slope per 10 units.
    """
    from retigraph.cohort.statistics.association_table import tabulate_by_dataset
    from retigraph.workflows.api import connect
    from retigraph.workflows.statistics import compute_associations

    with connect(db) as store:
        results = compute_associations(store.database, store.datasets(dataset), exposure, measures or None, adjust)
    table = tabulate_by_dataset(results.associations)
    print_frame(select_displayed_columns(table) if output_format == "table" else table, output_format)
    if results.unassigned_count:
        click.echo(f"{results.unassigned_count:,} photographs have no subject, so each counts as a person.", err=True)
    if excluded_count := int(table.loc[table["estimate"].notna(), "excluded_subject_count"].to_numpy().max(initial=0)):
        click.echo(
            f"Up to {excluded_count:,} people are left out: they lack a covariate, or the exposure does not vary "
            "within their camera and field. `retigraph audit --by` shows those groups.",
            err=True,
        )
