"""Parse the value of --db: a store directory, or the URI of an external server."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from retigraph.core.errors import StoreError

URI_SCHEMES = ("bolt", "bolt+s", "bolt+ssc", "neo4j", "neo4j+s", "neo4j+ssc")
DATABASE_QUERY_KEYS = ("database", "db")


@dataclass(frozen=True)
class Address:
    """The parameters that a driver needs to connect."""

    uri: str
    auth: tuple[str, str] | None = field(repr=False)
    directory: Path | None  # None for an external server
    database: str | None = None  # None for the user's home database


def parse_location(db: str | Path | None) -> Path | Address:
    """Return the absolute store directory, or the external server's address, that `db` names.

    Without `db`, the location is $RETIGRAPH_DB, or else ./retigraph-db.
    """
    location = str(db or os.environ.get("RETIGRAPH_DB") or "retigraph-db")
    if "://" in location:
        _validate_uri(location)
        uri, database = _split_database_name(location)
        return Address(uri, _read_credentials(), None, database or os.environ.get("NEO4J_DATABASE") or None)
    return Path(location).expanduser().resolve()


def parse_directory(db: str | Path | None, action: str) -> Path:
    """Return the absolute store directory that `db` names. For a URI, raise a StoreError that names `action`."""
    location = parse_location(db)
    if isinstance(location, Address):
        raise StoreError(
            f"retigraph can only {action} a store in a directory. For {location.uri}, use that server's tools."
        )
    return location


def _validate_uri(uri: str) -> None:
    # No message repeats the URI: a malformed one may hold a password anywhere.
    if "@" in uri or "password" in uri.partition("?")[2].lower():
        raise StoreError("Leave the user and password out of the URI, and set NEO4J_USERNAME and NEO4J_PASSWORD.")
    try:
        parts = urlsplit(uri)
        is_valid = parts.scheme in URI_SCHEMES and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        schemes = ", ".join(URI_SCHEMES)
        raise StoreError(f"A database URI is SCHEME://HOST or SCHEME://HOST:PORT, with one of {schemes}.")


def _split_database_name(uri: str) -> tuple[str, str | None]:
    """Return the URI as the driver accepts it, and the database named by /NAME, ?database=NAME or ?db=NAME."""
    parts = urlsplit(uri)
    options = parse_qsl(parts.query)
    names = {unquote(parts.path.strip("/")), *(value for key, value in options if key in DATABASE_QUERY_KEYS)} - {""}
    if len(names) > 1:
        raise StoreError("The URI names more than one database.")
    routing_context = urlencode([(key, value) for key, value in options if key not in DATABASE_QUERY_KEYS])
    return parts._replace(path="", query=routing_context).geturl(), next(iter(names), None)


def _read_credentials() -> tuple[str, str] | None:
    username = os.environ.get("NEO4J_USERNAME")
    password = os.environ.get("NEO4J_PASSWORD")
    if username and not password:
        raise StoreError("NEO4J_USERNAME is set but NEO4J_PASSWORD is not.")
    return (username or "neo4j", password) if password else None
