"""retigraph query"""

import os
from collections.abc import Sequence
from pathlib import Path

import click

from retigraph.cli.db import db_option
from retigraph.cli.frames import format_option
from retigraph.core.errors import InputError
from retigraph.core.options import QUERY_TIMEOUT_SECONDS


def resolve_query(argument: str) -> str:
    """Return the text of the file `argument`; or `argument` itself, if it is a library query's name or Cypher."""
    from retigraph.queries import load_library

    if argument in load_library():
        return argument
    if os.path.isfile(argument):  # noqa: PTH113 - Path.is_file raises for Cypher that is too long to be a file name
        return Path(argument).read_text(encoding="utf-8-sig")
    if not any(character in argument for character in " \n\t("):
        raise InputError(f"there is no query or file named {argument!r}; see `retigraph query --list`")
    return argument


def parse_assignments(assignments: Sequence[str], name_or_cypher: str) -> dict[str, object]:
    """Parse each KEY=VALUE into a parameter of the query."""
    from retigraph.queries import find_library_query, parse_parameter

    library_query = find_library_query(name_or_cypher)
    parameters = {}
    for assignment in assignments:
        name, separator, text = assignment.partition("=")
        if not separator:
            raise InputError(f"--param takes KEY=VALUE, not {assignment!r}")
        parameters[name] = parse_parameter(name, text, library_query)
    return parameters


@click.command()
@click.argument("argument", metavar="NAME|FILE|CYPHER", required=False)
@click.option(
    "--param", "assignments", metavar="KEY=VALUE", multiple=True, help="Bind $KEY. The value is JSON, or else text."
)
@format_option
@click.option("--list", "list_library", is_flag=True, help="List the library's queries.")
@click.option("--write", is_flag=True, help="Let the query change the store.")
@click.option(
    "--timeout", type=click.FloatRange(0), default=QUERY_TIMEOUT_SECONDS, show_default=True, help="Seconds; 0 for none."
)
@db_option
def query(
    argument: str | None,
    assignments: tuple[str, ...],
    output_format: str,
    list_library: bool,
    write: bool,
    timeout: float,
    db: str | None,
) -> None:
    """Run a library query, a .cypher file, or Cypher as typed."""
    from retigraph.output.printing import PRINTERS
    from retigraph.queries import load_library

    if list_library:
        rows = ([entry.name, entry.summary, ", ".join(entry.defaults)] for entry in load_library().values())
        return PRINTERS[output_format](["name", "question", "parameters"], rows)
    if argument is None:
        raise click.UsageError("give a query, or --list")
    name_or_cypher = resolve_query(argument)
    parameters = parse_assignments(assignments, name_or_cypher)

    from retigraph.workflows.api import connect

    with connect(db) as store:
        stream = store.stream(name_or_cypher, parameters, write=write, timeout=timeout)
        return PRINTERS[output_format](next(stream), stream)
