"""Back up, restore and purge a store. A backup is one file in Neo4j's dump format, and holds no password."""

import os
import secrets
import shutil
from collections.abc import Generator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from retigraph.core.errors import StoreError
from retigraph.server import lifecycle, neo4j_process, processes, store_directory
from retigraph.server.address import Address, parse_directory
from retigraph.server.locks import LOCK_FILENAME, lock_directory
from retigraph.server.messages import print_status, translate_os_errors
from retigraph.server.neo4j_process import Installation
from retigraph.server.store_directory import DATA_DIRECTORY, RESTORE_MARKER_FILE, ServerState

CLEAN_COPY_DIRECTORY = "clean-copy"  # within the store, while a backup or purge runs
PARTIAL_BACKUP_RECORD = "partial-backup.txt"  # within the store: the directory that the dump is written in
PARTIAL_BACKUP_SUFFIX = ".partial"
TRANSACTION_LOG_BYTES = 500_000_000  # the most that the clean copy's logs take
ACCOUNT_DIRECTORIES = ("databases/system", "transactions/system", "dbms")  # Neo4j's users and passwords


@translate_os_errors("back up the store")
def backup(db: str | Path | None, file: str | Path, *, overwrite: bool = False, as_is: bool = False) -> Path:
    """Write the store `db` to `file` atomically, and return its absolute path. A running server pauses meanwhile.

    The file holds no deleted records, unless `as_is`, which dumps the store's own files and is faster.
    """
    directory = parse_directory(db, "back up")
    backup_file = Path(file).expanduser().resolve()
    store_directory.require_store(directory)
    _validate_backup_file(backup_file, directory, overwrite)
    installation = neo4j_process.install_neo4j()
    prepare_source = _recover_and_stop if as_is else _create_clean_copy
    with _pause_server(directory, installation):
        partial_directory = _create_partial_directory(directory, backup_file)
        source_directory = prepare_source(directory, installation)
        print_status(f"Writing {backup_file}")
        dump_file = installation.dump_database(source_directory, partial_directory)
        dump_file.chmod(0o600)
        _validate_backup_file(backup_file, directory, overwrite)  # again, because a large dump takes minutes
        dump_file.replace(backup_file)
    return backup_file


@translate_os_errors("purge the store")
def purge(db: str | Path | None) -> Path:
    """Rewrite the files of the store `db` without deleted records. An interruption leaves the store intact."""
    directory = parse_directory(db, "purge")
    store_directory.require_store(directory)
    installation = neo4j_process.install_neo4j()
    with _pause_server(directory, installation):
        copy_directory = _create_clean_copy(directory, installation)
        (copy_directory / DATA_DIRECTORY).rename(directory / store_directory.PURGED_DATA_DIRECTORY)
        store_directory.finish_purge(directory)
    return directory


@translate_os_errors("restore the store")
def restore(file: str | Path, db: str | Path | None) -> Path:
    """Create the store `db`, in a new or empty directory, from the backup `file`.

    The data is only ever written inside that directory. If the process is killed, other commands refuse to open the
    directory, and the next restore starts again.
    """
    directory = parse_directory(db, "restore")
    backup_file = Path(file).expanduser()
    if not backup_file.is_file():
        raise StoreError(f"There is no backup file at {backup_file}.")
    _validate_restore_directory(directory)
    installation = neo4j_process.install_neo4j()
    print_status(f"Reading {backup_file}")
    with _create_directory(directory), lock_directory(directory), backup_file.open("rb") as dump:
        _validate_restore_directory(directory)  # again, because another restore may have held the lock
        _remove_incomplete_restore(directory)
        try:
            store_directory.create_store(directory, RESTORE_MARKER_FILE)
            store_directory.restrict_permissions(directory)
            installation.load_database(directory, dump)
            (directory / RESTORE_MARKER_FILE).rename(directory / store_directory.MARKER_FILE)
        finally:
            _remove_incomplete_restore(directory)
    return directory


def remove_incomplete_backup(directory: Path) -> None:
    """Delete the clean copy and partial dump of a backup or purge that has ended. The caller holds the lock."""
    copy_directory = directory / CLEAN_COPY_DIRECTORY
    if copy_directory.exists():
        _kill_watchdog(copy_directory, store_directory.read_state(copy_directory))
        neo4j_process.kill_orphans(copy_directory)
        shutil.rmtree(copy_directory)
    record = directory / PARTIAL_BACKUP_RECORD
    if record.exists():
        partial_directory = Path(os.fsdecode(record.read_bytes()))
        if not lifecycle.get_running_state(directory):
            neo4j_process.kill_orphans(directory)
        with suppress(PermissionError):  # the record stays until the directory can be deleted
            if partial_directory.suffix == PARTIAL_BACKUP_SUFFIX and partial_directory.exists():
                shutil.rmtree(partial_directory)
            record.unlink()


def _create_partial_directory(directory: Path, backup_file: Path) -> Path:
    """Create a directory beside `backup_file`, from which a rename is atomic.

    Its path is first recorded in the store, so that the next command deletes it if this process is killed.
    """
    partial_directory = backup_file.with_name(f"backup-{secrets.token_hex(4)}{PARTIAL_BACKUP_SUFFIX}")
    (directory / PARTIAL_BACKUP_RECORD).write_bytes(os.fsencode(partial_directory))
    partial_directory.mkdir(mode=0o700)
    return partial_directory


def _validate_backup_file(backup_file: Path, directory: Path, overwrite: bool) -> None:
    if backup_file.is_dir() or not backup_file.parent.is_dir():
        raise StoreError(f"Cannot write {backup_file}: name a file in a directory that exists.")
    if backup_file.is_relative_to(directory):
        raise StoreError(f"{backup_file} is inside the store. Keep the backup somewhere else.")
    if backup_file.exists() and not overwrite:
        raise StoreError(f"{backup_file} exists. Choose another name, or add --overwrite.")


def _validate_restore_directory(directory: Path) -> None:
    names = {path.name for path in directory.iterdir()} - {LOCK_FILENAME} if directory.exists() else set()
    if names and RESTORE_MARKER_FILE not in names:
        raise StoreError(
            f"{directory} is not empty, and a restore replaces nothing. Give --db a new or empty directory."
        )


@contextmanager
def _create_directory(directory: Path) -> Generator[None]:
    """Create `directory` and its parents. Unless it has become a store on exit, remove those that are empty again."""
    created_directories = [path for path in (directory, *directory.parents) if not path.exists()]
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        yield
    finally:
        with suppress(OSError):
            if {path.name for path in directory.iterdir()} <= {LOCK_FILENAME}:
                (directory / LOCK_FILENAME).unlink(missing_ok=True)
                for created_directory in created_directories:
                    created_directory.rmdir()


def _remove_incomplete_restore(directory: Path) -> None:
    if (directory / RESTORE_MARKER_FILE).exists():
        neo4j_process.kill_orphans(directory)
        for name in (DATA_DIRECTORY, store_directory.LOG_DIRECTORY, neo4j_process.CONFIG_DIRECTORY):
            with suppress(FileNotFoundError):
                shutil.rmtree(directory / name)
        (directory / RESTORE_MARKER_FILE).unlink()


@contextmanager
def _pause_server(directory: Path, installation: Installation) -> Generator[None]:
    """Lock other commands out. On exit, delete temporary data, and restart the server if it was running."""
    with lock_directory(directory):
        remove_incomplete_backup(directory)
        previous_state = lifecycle.get_running_state(directory)
        try:
            yield
        finally:
            remove_incomplete_backup(directory)
            if previous_state:
                lifecycle.start_server(directory, pin=previous_state.pinned, installation=installation)


def _recover_and_stop(directory: Path, installation: Installation) -> Path:
    """Return `directory`, cleanly stopped as Neo4j Community's dump requires. Starting it recovers from a crash."""
    lifecycle.start_server(directory, installation=installation)
    lifecycle.stop_server(directory)
    return directory


def _create_clean_copy(directory: Path, installation: Installation) -> Path:
    """Return the directory of a second, stopped store with the same users and graph, and no deleted records."""
    from retigraph.server import clean_copy

    copy_directory = directory / CLEAN_COPY_DIRECTORY
    if not (directory / store_directory.PASSWORD_FILE).exists():  # a restored store, before its first start
        lifecycle.start_server(directory, installation=installation)
    lifecycle.stop_server(directory)
    store_directory.finish_purge(directory)
    _require_free_space(directory)
    store_directory.create_store(copy_directory)
    shutil.copy(directory / store_directory.PASSWORD_FILE, copy_directory)
    for name in ACCOUNT_DIRECTORIES:
        if (directory / DATA_DIRECTORY / name).exists():
            shutil.copytree(directory / DATA_DIRECTORY / name, copy_directory / DATA_DIRECTORY / name)
    with (
        _serve_exclusively(directory, installation) as source,
        lock_directory(copy_directory),
        _serve_exclusively(copy_directory, installation) as target,
    ):
        clean_copy.copy_database(source, target)
    return copy_directory


@contextmanager
def _serve_exclusively(directory: Path, installation: Installation) -> Generator[Address]:
    """Serve a stopped store on a new port, so that no open driver reconnects and writes during the copy."""
    previous_state = store_directory.read_state(directory) or ServerState(str(directory), port=0)
    store_directory.write_state(directory, replace(previous_state, port=0))
    try:
        yield store_directory.read_address(directory, lifecycle.start_server(directory, installation=installation))
    finally:
        state = store_directory.read_state(directory)
        lifecycle.stop_server(directory)
        _kill_watchdog(directory, state)
        store_directory.write_state(directory, previous_state)


def _kill_watchdog(directory: Path, state: ServerState | None) -> None:
    """Kill the watchdog recorded in `state`. It has its log open, which Windows would then not delete."""
    if state and (watchdog := processes.find_process(state.keeper_pid, str(directory))):
        processes.kill_process(watchdog)


def _require_free_space(directory: Path) -> None:
    store_bytes = sum(path.stat().st_size for path in (directory / DATA_DIRECTORY / "databases").rglob("*"))
    required_bytes = store_bytes + TRANSACTION_LOG_BYTES
    if shutil.disk_usage(directory).free < required_bytes:
        raise StoreError(f"A clean copy of the store needs {required_bytes / 1e9:.1f} GB free in {directory}.")
