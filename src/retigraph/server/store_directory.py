"""The files of a store directory, and the record of its server."""

import json
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import psutil

from retigraph.core.errors import StoreError
from retigraph.server.address import Address

MARKER_FILE = "retigraph-store.txt"
RESTORE_MARKER_FILE = "restore-incomplete.txt"  # renamed to MARKER_FILE when a restore completes
PASSWORD_FILE = "password"
STATE_FILE = "server.json"  # its modification time is when the store was last used
DATA_DIRECTORY = "data"
PURGED_DATA_DIRECTORY = "data.purged"  # a complete clean copy that is about to replace DATA_DIRECTORY
LOG_DIRECTORY = "logs"
USERNAME = "neo4j"
DATABASE_NAME = "neo4j"
MARKER_TEXT = "This directory is a retigraph store. `retigraph db status --db DIRECTORY` describes it.\n"
STATE_WRITE_ATTEMPT_COUNT = 20


@dataclass(frozen=True)
class ServerState:
    """The server that was last started, as serialised in `STATE_FILE`.

    It may have died since, and the directory may have been copied or moved.
    """

    home: str  # the store directory at that time
    port: int
    pid: int | None = None  # None after a clean stop
    keeper_pid: int | None = None  # of the watchdog
    ready: bool = False  # has accepted a query
    pinned: bool = False  # started by `db start`, so never stopped for being idle


def is_store(directory: Path) -> bool:
    """Return whether `directory` holds a store."""
    return (directory / MARKER_FILE).is_file()


def require_store(directory: Path) -> None:
    """Raise StoreError unless `directory` holds a store."""
    if not is_store(directory):
        _reject_incomplete_restore(directory)
        raise StoreError(f"There is no store in {directory}. Name one with --db, or make one with `retigraph run`.")


def require_store_or_empty(directory: Path) -> None:
    """Raise StoreError if `directory` holds files that are not a store's."""
    # One listing, because another command may be creating the store at this moment. It writes the marker first.
    names = {path.name for path in directory.iterdir()} if directory.exists() else set()
    if names and MARKER_FILE not in names:
        _reject_incomplete_restore(directory)
        raise StoreError(f"{directory} is not a retigraph store, and is not empty. Give --db a new or empty directory.")


def _reject_incomplete_restore(directory: Path) -> None:
    if (directory / RESTORE_MARKER_FILE).exists():
        raise StoreError(
            f"The restore into {directory} has not finished. If it was interrupted, run `retigraph db restore` again, "
            "or delete the directory."
        )


def create_store(directory: Path, marker_file: str = MARKER_FILE) -> None:
    """Create `directory` if needed, and write `marker_file` in it."""
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    (directory / marker_file).write_text(MARKER_TEXT)


def restrict_permissions(directory: Path) -> None:
    """Make `directory` accessible to its owner only. The files that Neo4j creates are world-readable."""
    if sys.platform == "win32":
        grant = f"{psutil.Process().username()}:(OI)(CI)F"
        # The exit status is ignored: FAT and exFAT drives have no permissions to set.
        subprocess.run(["icacls", str(directory), "/inheritance:r", "/grant:r", grant], capture_output=True)
    else:
        directory.chmod(0o700)


def read_address(directory: Path, state: ServerState) -> Address:
    """Return the address of the server in `state`, with the store's password."""
    password = (directory / PASSWORD_FILE).read_text(encoding="utf-8").strip()
    return Address(f"bolt://127.0.0.1:{state.port}", (USERNAME, password), directory, DATABASE_NAME)


def read_state(directory: Path) -> ServerState | None:
    """Return the recorded state; None if the server was never started, or a power failure damaged the file."""
    try:
        return ServerState(**json.loads((directory / STATE_FILE).read_bytes()))
    except FileNotFoundError, ValueError, TypeError:
        return None


def write_state(directory: Path, state: ServerState) -> ServerState:
    """Record `state` atomically, and return it."""
    temporary_file = directory / f"{STATE_FILE}.new"
    temporary_file.write_text(json.dumps(asdict(state)))
    for _ in range(STATE_WRITE_ATTEMPT_COUNT - 1):
        with suppress(PermissionError):  # Windows cannot replace the file while the watchdog reads it
            temporary_file.replace(directory / STATE_FILE)
            return state
        time.sleep(0.05)
    temporary_file.replace(directory / STATE_FILE)
    return state


def finish_purge(directory: Path) -> None:
    """Replace the old data and logs with the clean copy, if there is one. Safe to repeat after an interruption."""
    if (directory / PURGED_DATA_DIRECTORY).exists():
        for stale_directory in filter(Path.exists, (directory / DATA_DIRECTORY, directory / LOG_DIRECTORY)):
            shutil.rmtree(stale_directory)
        (directory / PURGED_DATA_DIRECTORY).rename(directory / DATA_DIRECTORY)
