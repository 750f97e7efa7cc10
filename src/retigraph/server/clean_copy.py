"""Copy a database into an empty one through queries, so that no deleted record is copied.

Neo4j only marks a deleted record as free, and its dump copies the files as they are. The tool that copies live records
alone is not in the Community edition.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import neo4j
import numpy as np
from tqdm import tqdm

from retigraph.core.errors import StoreError
from retigraph.server.address import Address

type ReadColumn = Callable[..., list[Any]]  # runs one statement with keyword parameters, and returns its first column

NODE_BATCH_SIZE = 2000  # some nodes hold a whole vessel mask
RELATIONSHIP_BATCH_SIZE = 10_000
INDEX_TIMEOUT_SECONDS = 7 * 24 * 3600  # effectively none

# In the pinned Neo4j, an element ID is a prefix and the record's offset in its file. A range of offsets is therefore
# read without an index, and an array maps old offsets to new ones. The final counts fail if that format changes.
FIRST_NODE_ID = "MATCH (n) RETURN elementId(n) LIMIT 1"
FIRST_RELATIONSHIP_ID = "MATCH ()-[r]->() RETURN elementId(r) LIMIT 1"
MAX_NODE_OFFSET = "MATCH (n) RETURN max(toInteger(substring(elementId(n), size($prefix))))"
MAX_RELATIONSHIP_OFFSET = "MATCH ()-[r]->() RETURN max(toInteger(substring(elementId(r), size($prefix))))"
READ_NODES = """
UNWIND range($first, $last) AS position MATCH (n) WHERE elementId(n) = $prefix + toString(position)
RETURN collect([elementId(n), labels(n), properties(n)])
"""
READ_RELATIONSHIPS = """
UNWIND range($first, $last) AS position MATCH (a)-[r]->(b) WHERE elementId(r) = $prefix + toString(position)
RETURN collect([elementId(a), elementId(b), type(r), properties(r)])
"""
WRITE_NODES = "UNWIND $rows AS row CREATE (n:$(row[1])) SET n = row[2] RETURN collect([row[0], elementId(n)])"
WRITE_RELATIONSHIPS = """
UNWIND $rows AS row
MATCH (a) WHERE elementId(a) = $prefix + toString(row[0])
MATCH (b) WHERE elementId(b) = $prefix + toString(row[1])
CREATE (a)-[r:$(row[2])]->(b) SET r = row[3]
"""
COUNT_ELEMENTS = "RETURN [COUNT { () }, COUNT { ()-->() }]"
SHOW_CONSTRAINTS = "SHOW CONSTRAINTS YIELD createStatement"
SHOW_INDEXES = """
SHOW INDEXES YIELD createStatement, owningConstraint WHERE owningConstraint IS NULL RETURN createStatement
"""
TOKEN_PROCEDURES = {
    "labels": "db.createLabel",
    "relationshipTypes": "db.createRelationshipType",
    "propertyKeys": "db.createProperty",
}


def copy_database(source: Address, target: Address) -> None:
    """Copy every node, relationship, index and constraint. No other client may write to either database meanwhile."""
    try:
        with _create_driver(source) as source_driver, _create_driver(target) as target_driver:
            read = partial(_read_column, source_driver)
            write = partial(_read_column, target_driver)
            for name in write("SHOW INDEXES YIELD name"):  # the default lookup indexes, which the source may lack
                write(f"DROP INDEX `{name}`")
            _copy_tokens(read, write)
            _copy_graph(read, write)
            for statement in read(SHOW_CONSTRAINTS) + read(SHOW_INDEXES):
                write(statement)
            write("CALL db.awaitIndexes($seconds)", seconds=INDEX_TIMEOUT_SECONDS)
            if write(COUNT_ELEMENTS) != read(COUNT_ELEMENTS):
                raise StoreError("The store changed while it was being copied. Run this again.")
    except (neo4j.exceptions.Neo4jError, neo4j.exceptions.DriverError, ValueError) as error:
        raise StoreError(f"Cannot copy the store, which is unchanged: {error}") from error


def _create_driver(address: Address) -> neo4j.Driver:
    return neo4j.GraphDatabase.driver(address.uri, auth=address.auth, notifications_min_severity="OFF")


def _read_column(driver: neo4j.Driver, cypher: str, **parameters: Any) -> list[Any]:
    with driver.session(database="neo4j") as session:
        return session.run(cypher, parameters).value()


def _copy_tokens(read: ReadColumn, write: ReadColumn) -> None:
    """Copy label, type and property names, including unused ones: Neo4j warns of a name that it does not know."""
    (tokens,) = read("CALL db.stats.retrieve('TOKENS') YIELD data")
    for kind, procedure in TOKEN_PROCEDURES.items():
        write(f"UNWIND $names AS name CALL {procedure}(name)", names=tokens[kind])


def _copy_graph(read: ReadColumn, write: ReadColumn) -> None:
    prefix = _read_id_prefix(read, FIRST_NODE_ID)
    node_offsets = _read_offset_range(read, MAX_NODE_OFFSET, prefix)
    new_offsets = np.full(len(node_offsets), -1)
    for nodes in _read_batches(read, READ_NODES, prefix, node_offsets, NODE_BATCH_SIZE, "nodes"):
        for old_id, new_id in write(WRITE_NODES, rows=nodes)[0]:
            new_offsets[_parse_offset(old_id)] = _parse_offset(new_id)

    target_prefix = _read_id_prefix(write, FIRST_NODE_ID)
    prefix = _read_id_prefix(read, FIRST_RELATIONSHIP_ID)
    offsets = _read_offset_range(read, MAX_RELATIONSHIP_OFFSET, prefix)
    for batch in _read_batches(read, READ_RELATIONSHIPS, prefix, offsets, RELATIONSHIP_BATCH_SIZE, "relationships"):
        rows = [
            [new_offsets.item(_parse_offset(start_id)), new_offsets.item(_parse_offset(end_id)), *type_and_properties]
            for start_id, end_id, *type_and_properties in batch
        ]
        write(WRITE_RELATIONSHIPS, rows=rows, prefix=target_prefix)


def _parse_offset(element_id: str) -> int:
    return int(element_id.rpartition(":")[2])


def _read_id_prefix(read: ReadColumn, first_id_cypher: str) -> str:
    return next((element_id.rpartition(":")[0] + ":" for element_id in read(first_id_cypher)), "")


def _read_offset_range(read: ReadColumn, max_offset_cypher: str, prefix: str) -> range:
    (max_offset,) = read(max_offset_cypher, prefix=prefix)
    return range(0 if max_offset is None else max_offset + 1)


def _read_batches(
    read: ReadColumn, cypher: str, prefix: str, offsets: range, batch_size: int, description: str
) -> Iterator[list[Any]]:
    for first in tqdm(offsets[::batch_size], f"copying {description}", unit="batch", disable=None):
        if rows := read(cypher, prefix=prefix, first=first, last=first + batch_size - 1)[0]:
            yield rows
