"""A program that watches one server, and stops it when it is idle or its directory no longer exists."""

import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from retigraph.server import lifecycle, neo4j_process, processes, store_directory
from retigraph.server.locks import lock_directory
from retigraph.server.store_directory import STATE_FILE, ServerState

IDLE_CHECKS_PER_TIMEOUT = 20
POLL_INTERVAL_SECONDS = 0.25


def watch_server(directory: Path, pid: int, idle_timeout_seconds: int) -> None:
    """Return when the server with `pid` has exited, stopping it after `idle_timeout_seconds` without a client."""
    server = neo4j_process.find_server(pid, directory)
    check_interval_seconds = idle_timeout_seconds / IDLE_CHECKS_PER_TIMEOUT
    next_check_time = time.monotonic() + check_interval_seconds
    while server and not processes.wait_for_exit(server, POLL_INTERVAL_SECONDS):
        # On a full disk, a partly deleted directory or a server that has just exited, the next iteration retries.
        with suppress(OSError, psutil.Error):
            state = store_directory.read_state(directory)
            if state is None or state.pid != pid:
                # The directory was deleted, moved or replaced. A clean stop would write files there.
                processes.kill_process(server)
            elif not state.pinned and time.monotonic() > next_check_time:
                next_check_time = time.monotonic() + check_interval_seconds
                _stop_if_idle(directory, state, server, idle_timeout_seconds)


def _stop_if_idle(directory: Path, state: ServerState, server: psutil.Process, idle_timeout_seconds: int) -> None:
    if any(connection.status == psutil.CONN_ESTABLISHED for connection in server.net_connections()):
        (directory / STATE_FILE).touch()
    elif _get_idle_seconds(directory) > idle_timeout_seconds:
        with lock_directory(directory):
            # A command may have used the store while this process waited for the lock.
            if store_directory.read_state(directory) == state and _get_idle_seconds(directory) > idle_timeout_seconds:
                lifecycle.stop_server(directory)


def _get_idle_seconds(directory: Path) -> float:
    return time.time() - (directory / STATE_FILE).stat().st_mtime


if __name__ == "__main__":
    watch_server(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
