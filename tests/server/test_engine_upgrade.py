"""Neo4j converts a 5.26 database in place, in a transaction that precedes its first write."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from retigraph import server
from retigraph.server import processes
from tests.server.helpers import get_server_process, read_column, wait_until

NEO4J_5_DUMP = Path(__file__).parents[1] / "store" / "format1" / "store.dump"
CONTENT_QUERIES = [
    "MATCH (n) RETURN [elementId(n), labels(n), properties(n)]",
    "MATCH (a)-[r]->(b) RETURN [elementId(a), type(r), properties(r), elementId(b)]",
]


def read_contents(address):
    rows = [row for cypher in CONTENT_QUERIES for row in read_column(address, cypher)]
    return sorted(json.dumps(row, sort_keys=True, default=repr) for row in rows)


def has_conversion_started(directory):
    log_lines = (directory / "logs" / "debug.log").read_text().splitlines()
    return any("[neo4j/" in line and "Upgrade transaction from KernelVersion{V5_" in line for line in log_lines)


@pytest.mark.restarts_server
def test_server_killed_during_conversion_loses_nothing(tmp_path):
    directory = server.restore(NEO4J_5_DUMP, tmp_path / "store")
    try:
        address = server.locate(directory, create=False)
        expected = read_contents(address)
        assert len(expected) > 1000
        assert not has_conversion_started(directory)
        with ThreadPoolExecutor(1) as pool:
            pool.submit(read_column, address, "CREATE (n) DELETE n")  # it fails if the kill comes first
            wait_until(lambda: has_conversion_started(directory))
            processes.kill_process(get_server_process(directory))

        address = server.locate(directory, create=False)
        assert read_column(address, "CREATE (n) DELETE n RETURN 1") == [1]
        assert read_contents(address) == expected
    finally:
        server.stop(directory)
