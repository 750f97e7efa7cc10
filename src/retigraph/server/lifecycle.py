"""Start and stop a store's server. The caller of each function holds the directory's lock."""

import socket
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from retigraph.core.errors import StoreError
from retigraph.server import neo4j_process, processes, settings, store_directory
from retigraph.server.messages import print_status
from retigraph.server.neo4j_process import Installation
from retigraph.server.probe import verify_connection
from retigraph.server.store_directory import ServerState

ATTEMPT_COUNT = 3


class _PortInUseError(StoreError):
    """Another program bound the port after it was chosen and before Neo4j bound it."""


def get_running_state(directory: Path) -> ServerState | None:
    """Return the recorded state if its server is alive."""
    state = store_directory.read_state(directory)
    return state if state and neo4j_process.find_server(state.pid, directory) else None


def start_server(directory: Path, *, pin: bool = False, installation: Installation | None = None) -> ServerState:
    """Return once the server accepts queries and has a watchdog, starting whichever of the two is missing.

    With `pin`, the watchdog does not stop the server for being idle.
    """
    state = get_running_state(directory)
    if state and state.ready and not _is_responsive(directory, state):
        # After a failed write, as on a full disk, Neo4j keeps running but rejects every query until it is restarted.
        print_status("Neo4j does not respond, and will be restarted")
        pin = pin or state.pinned
        stop_server(directory)
    for _ in range(ATTEMPT_COUNT - 1):
        with suppress(_PortInUseError):
            return _attempt_start(directory, pin, installation)
    return _attempt_start(directory, pin, installation)


def stop_server(directory: Path) -> bool:
    """Stop the server, after which its watchdog exits. Return False if it was not running."""
    state = store_directory.read_state(directory)
    if state is None:
        return False
    server = neo4j_process.find_server(state.pid, directory)
    if server and state.ready and not _is_responsive(directory, state):
        # On SIGTERM after a failed write, Neo4j hangs, or writes its buffer again and corrupts its transaction log.
        processes.kill_process(server)
    elif server:
        processes.terminate_process(server)
    else:
        _require_exclusive_access(directory, state)
    store_directory.write_state(directory, ServerState(state.home, state.port))
    return server is not None


def _is_responsive(directory: Path, state: ServerState) -> bool:
    for delay_seconds in range(ATTEMPT_COUNT):
        time.sleep(delay_seconds)
        with suppress(StoreError):
            verify_connection(store_directory.read_address(directory, state))
            return True
    return False


def _attempt_start(directory: Path, pin: bool, installation: Installation | None) -> ServerState:
    idle_timeout_seconds = settings.get_idle_timeout_seconds()
    recorded = get_running_state(directory) or _launch_server(directory, installation or neo4j_process.install_neo4j())
    watchdog_pid = _ensure_watchdog(directory, recorded, idle_timeout_seconds)
    state = replace(recorded, keeper_pid=watchdog_pid, pinned=recorded.pinned or pin)
    if state != recorded:
        store_directory.write_state(directory, state)
    if not state.ready:
        _wait_until_ready(directory, state)
        state = store_directory.write_state(directory, replace(state, ready=True))
    (directory / store_directory.STATE_FILE).touch()
    return state


def _launch_server(directory: Path, installation: Installation) -> ServerState:
    previous = store_directory.read_state(directory)
    recovery_note = ", and recovering from an unclean stop" if previous and previous.pid else ""
    print_status(f"Starting Neo4j on {directory}{recovery_note}")
    _require_exclusive_access(directory, previous)
    store_directory.finish_purge(directory)
    if previous is None or previous.home != str(directory):  # a copy inherits neither the original's port nor its pin
        previous = ServerState(str(directory), port=0)
    store_directory.restrict_permissions(directory)
    password_file = directory / store_directory.PASSWORD_FILE
    if not password_file.exists():
        installation.set_initial_password(directory)
    password_file.chmod(0o600)  # a copy may have lost its mode
    port = _find_free_port(previous.port)  # the same port if possible, so that open drivers reconnect
    pid = installation.start_server(directory, port)
    return store_directory.write_state(directory, ServerState(str(directory), port, pid, pinned=previous.pinned))


def _require_exclusive_access(directory: Path, previous: ServerState | None) -> None:
    """Kill our own orphaned processes on the store, and raise StoreError if another program has it open."""
    # An orphan's command was killed before recording it, or it runs on the path that the store was moved from.
    for home in {directory, Path(previous.home)} if previous else {directory}:
        if home == directory or not store_directory.is_store(home):
            neo4j_process.kill_orphans(home)
    for delay_seconds in range(ATTEMPT_COUNT):
        time.sleep(delay_seconds)  # a killed server holds its lock for a moment
        if not neo4j_process.is_store_locked(directory):
            return
    raise StoreError(f"{directory} is being served by another machine, container or program. Stop it there first.")


def _find_free_port(preferred_port: int) -> int:
    try:
        with socket.create_server(("127.0.0.1", preferred_port)) as listener:
            return listener.getsockname()[1]
    except OSError:
        if not preferred_port:
            raise
        return _find_free_port(0)


def _ensure_watchdog(directory: Path, state: ServerState, idle_timeout_seconds: int) -> int | None:
    """Return the pid of the server's watchdog, starting one if there is none."""
    if processes.find_process(state.keeper_pid, str(directory)):
        return state.keeper_pid
    arguments = [str(directory), str(state.pid), str(idle_timeout_seconds)]
    command = [sys.executable, "-P", "-m", "retigraph.server.watchdog", *arguments]
    return processes.spawn_detached(command, directory / store_directory.LOG_DIRECTORY / "watchdog.log")


def _wait_until_ready(directory: Path, state: ServerState) -> None:
    # No timeout: recovery time grows with the store, and it ends with Neo4j either started or exited.
    log_path = neo4j_process.get_console_log_path(directory)
    while True:
        server = neo4j_process.find_server(state.pid, directory)
        output = log_path.read_text(errors="replace")
        if not server:
            error_type = _PortInUseError if "already in use" in output else StoreError
            raise error_type(
                f"Neo4j stopped while starting. From {log_path}:\n{neo4j_process.extract_error_tail(output)}"
            )
        if " Started." in output:
            break
        time.sleep(0.1)
    try:
        verify_connection(store_directory.read_address(directory, state))
    except StoreError as error:  # it could not open the database, or the password is not the store's
        stop_server(directory)
        raise StoreError(f"{error}\nNeo4j's logs are in {log_path.parent}.") from error
