"""retigraph db: the Neo4j server behind a store."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from retigraph.server import Status

db_option = click.option(
    "--db",
    metavar="DIRECTORY|URI",
    help="The store's directory, or another Neo4j's URI.  [default: $RETIGRAPH_DB, or ./retigraph-db]",
)


@click.group()
def db() -> None:
    """Start, stop, describe, back up, restore or purge the database."""


@db.command()
@db_option
def start(db: str | None) -> None:
    """Keep the store's server running until `db stop`.

    Creates an empty store if there is none. Other commands start the server by themselves; this is for other tools.
    """
    from retigraph import server

    server.start(db)
    click.echo(_format_status(server.get_status(db)))


@db.command()
@db_option
def stop(db: str | None) -> None:
    """Stop the store's server."""
    from retigraph import server

    click.echo("Stopped." if server.stop(db) else "It was not running.", err=True)


@db.command("status")
@db_option
def show_status(db: str | None) -> None:
    """Show whether the server runs, and how other tools connect."""
    from retigraph import server

    click.echo(_format_status(server.get_status(db)))


@db.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--overwrite", is_flag=True, help="Replace FILE if it exists.")
@click.option("--as-is", is_flag=True, help="Quicker, but FILE then holds traces of whatever was removed.")
@db_option
def backup(file: Path, overwrite: bool, as_is: bool, db: str | None) -> None:
    """Write the whole store to FILE, with no trace of what was removed.

    A running server pauses meanwhile.
    """
    from retigraph import server

    click.echo(server.backup(db, file, overwrite=overwrite, as_is=as_is))


@db.command()
@click.argument("file", type=click.Path(path_type=Path))
@db_option
def restore(file: Path, db: str | None) -> None:
    """Make a store from the backup FILE, in a new or empty directory."""
    from retigraph import server

    click.echo(server.restore(file, db))


@db.command()
@db_option
def purge(db: str | None) -> None:
    """Clear all traces of removed subjects, images and notes from the store's files.

    A running server pauses meanwhile.
    """
    from retigraph import server

    click.echo(f"Purged {server.purge(db)}", err=True)


def _format_status(status: Status) -> str:
    lifetime = "until `retigraph db stop`" if status.pinned else "until it is idle"
    fields = {
        "store": status.directory,
        "server": "running" if status.running else "stopped",
        "stays up": status.pid and lifetime,
        "pid": status.pid,
        "uri": status.uri,
        "username": status.username,
        "password file": status.password_file,
    }
    return "\n".join(f"{name + ':':<15}{value}" for name, value in fields.items() if value)
