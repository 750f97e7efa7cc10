"""Print a DataFrame in any of the command line's formats."""

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    import pandas

format_option = click.option(
    "--format", "output_format", type=click.Choice(["table", "csv", "json"]), default="table", show_default=True
)


def print_frame(frame: pandas.DataFrame, output_format: str = "table") -> None:
    """Print `frame` without its index, with NaN as an empty cell or null."""
    from retigraph.output.printing import PRINTERS

    cells = frame.to_numpy(dtype=object, copy=True)
    cells[frame.isna().to_numpy()] = None
    PRINTERS[output_format](list(frame.columns), iter(cells.tolist()))
