"""Locate, start, stop and describe the database that --db names."""

from dataclasses import dataclass
from pathlib import Path

from retigraph.server import lifecycle, neo4j_process, store_directory
from retigraph.server.address import Address, parse_directory, parse_location
from retigraph.server.backups import remove_incomplete_backup
from retigraph.server.locks import lock_directory
from retigraph.server.messages import translate_os_errors
from retigraph.server.probe import verify_connection


@dataclass(frozen=True)
class Status:
    """Whether a server runs, and how to connect. An external server has only `running` and `uri`."""

    running: bool
    directory: Path | None = None
    uri: str | None = None
    pid: int | None = None
    pinned: bool = False  # runs until `stop`
    username: str | None = None
    password_file: Path | None = None


def locate(db: str | Path | None, *, create: bool) -> Address:
    """Return the address of `db`. A store's server is started if needed, and accepts queries when this returns.

    With `create`, a new or empty directory becomes a store.
    """
    location = parse_location(db)
    return location if isinstance(location, Address) else _serve_store(location, create=create, pin=False)


def start(db: str | Path | None) -> Address:
    """Run the server of the store `db` until `stop`, creating an empty store if there is none."""
    return _serve_store(parse_directory(db, "start"), create=True, pin=True)


@translate_os_errors("stop the store")
def stop(db: str | Path | None) -> bool:
    """Stop the server of the store `db`, and wait for it to exit. Return False if it was not running."""
    directory = parse_directory(db, "stop")
    store_directory.require_store(directory)
    with lock_directory(directory):
        remove_incomplete_backup(directory)
        return lifecycle.stop_server(directory)


@translate_os_errors("read the store")
def get_status(db: str | Path | None) -> Status:
    """Describe `db` without starting it. Raise StoreError if there is no store, or an external server is down."""
    location = parse_location(db)
    if isinstance(location, Address):
        verify_connection(location)
        return Status(running=True, uri=location.uri)
    store_directory.require_store(location)
    state = lifecycle.get_running_state(location)
    if state is None:
        return Status(running=False, directory=location)
    return Status(
        running=True,
        directory=location,
        uri=store_directory.read_address(location, state).uri,
        pid=state.pid,
        pinned=state.pinned,
        username=store_directory.USERNAME,
        password_file=location / store_directory.PASSWORD_FILE,
    )


@translate_os_errors("open the store")
def _serve_store(directory: Path, *, create: bool, pin: bool) -> Address:
    installation = None
    if create and not store_directory.is_store(directory):
        store_directory.require_store_or_empty(directory)
        installation = neo4j_process.install_neo4j()  # first, so that a failed download leaves no store
        store_directory.create_store(directory)
    store_directory.require_store(directory)
    with lock_directory(directory):
        remove_incomplete_backup(directory)
        state = lifecycle.start_server(directory, pin=pin, installation=installation)
        return store_directory.read_address(directory, state)
