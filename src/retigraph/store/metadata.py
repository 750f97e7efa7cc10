"""A study's metadata as it was given, its withdrawals, and the lock and the journal that protect changes to them.

A change is committed by one transaction, which stores the given rows and marks the study's datasets as pending. The
derived properties are then written in batches. If the process dies, the next one finds the mark and finishes.
"""

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar

from retigraph.store.database import Database, RunStatement
from retigraph.store.schema import build_lock_clause

LOCK_STORE = "MATCH (store:Retigraph {retigraph_key: 'store'})\n" + build_lock_clause("store")
MATCH_GIVEN = "MATCH (given:GivenMetadata {retigraph_key: $namespace})\n"
MATCH_WITHDRAWALS = "MATCH (withdrawal:Withdrawal {retigraph_namespace: $namespace})\n"
CREATE_WITHDRAWALS = """
UNWIND $rows AS row CREATE (withdrawal:Withdrawal) SET withdrawal = row, withdrawal.retigraph_namespace = $namespace
"""
UPDATE_DATASETS = "UNWIND $rows AS row MATCH (dataset:Dataset {retigraph_key: row[0]}) SET dataset += row[1]"

holds_lock = ContextVar("holds_lock", default=False)


def run_with_study_lock[T](database: Database, function: Callable[[], T]) -> T:
    """Call `function` while no other job changes metadata in this store. The lock is reentrant.

    The lock belongs to a transaction that stays open beside those of `function`, so it works on any server and is
    released when its holder dies. `function` must be safe to repeat, and must not write to the Retigraph node.
    """
    if holds_lock.get():
        return function()

    def call_locked(run: RunStatement) -> T:
        run(LOCK_STORE)
        token = holds_lock.set(True)
        try:
            return function()
        finally:
            holds_lock.reset(token)

    return database.transact(call_locked)


def read_given_tables(database: Database, namespace: str) -> bytes | None:
    """Return the encoded tables of a study; None if it has never had any, or is of an earlier format."""
    rows = database.read(MATCH_GIVEN + "RETURN given.tables AS tables", namespace=namespace)
    return bytes(rows[0]["tables"]) if rows else None


def write_given_tables(run: RunStatement, namespace: str, tables: bytes) -> None:
    cypher = "MERGE (given:GivenMetadata {retigraph_key: $namespace}) SET given.tables = $tables"
    run(cypher, namespace=namespace, tables=tables)


def delete_given_tables(run: RunStatement, namespace: str) -> None:
    run(MATCH_GIVEN + "DELETE given", namespace=namespace)


def read_withdrawals(database: Database, namespace: str) -> list[tuple[str, str, list[str]]]:
    """Return the salt, the subject's digest and the photographs' digests of each withdrawal."""
    cypher = "RETURN collect([withdrawal.salt, withdrawal.subject_digest, withdrawal.photograph_digests]) AS rows"
    (found,) = database.read(MATCH_WITHDRAWALS + cypher, namespace=namespace)
    return [(salt, subject_digest, digests) for salt, subject_digest, digests in found["rows"]]


def write_withdrawals(run: RunStatement, namespace: str, withdrawals: Sequence[Mapping[str, object]]) -> None:
    """Replace the withdrawals of a study with nodes that have those properties."""
    run(MATCH_WITHDRAWALS + "DELETE withdrawal", namespace=namespace)
    if withdrawals:
        run(CREATE_WITHDRAWALS, namespace=namespace, rows=withdrawals)


def update_datasets(run: RunStatement, properties: Mapping[str, Mapping[str, object]]) -> None:
    """Set `properties` on Dataset nodes, by name. None removes a property."""
    run(UPDATE_DATASETS, rows=list(properties.items()))


def list_pending_datasets(database: Database) -> list[str]:
    """Return the datasets for which a change of metadata is committed but not yet applied in full."""
    cypher = """MATCH (dataset:Dataset) WHERE dataset.retigraph_key IS NOT NULL AND dataset.pending_removals IS NOT NULL
        RETURN dataset.name AS name ORDER BY name"""
    return [row["name"] for row in database.read(cypher)]
