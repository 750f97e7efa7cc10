"""Helpers for the tests that run real Neo4j processes."""

import sys
import time

import neo4j
import psutil
import pytest
from click.testing import CliRunner

from retigraph import server
from retigraph.cli.db import db
from retigraph.server import processes, store_directory

requires_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX file and signal semantics")


def create_driver(address):
    return neo4j.GraphDatabase.driver(address.uri, auth=address.auth)


def read_column(address, cypher, **parameters):
    with create_driver(address) as driver, driver.session() as session:
        return session.run(cypher, parameters).value()


def get_server_process(directory):
    return psutil.Process(store_directory.read_state(directory).pid)


def get_watchdog_process(directory):
    return psutil.Process(store_directory.read_state(directory).keeper_pid)


def wait_for_exit(process):
    return processes.wait_for_exit(process, timeout_seconds=120)


def wait_until(condition, timeout_seconds=300):
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def run_db_command(*arguments):
    result = CliRunner().invoke(db, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def stop_all_servers(root):
    for marker in list(root.glob(f"**/{store_directory.MARKER_FILE}")):
        if marker.exists():
            server.stop(marker.parent)
