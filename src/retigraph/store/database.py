"""A connection to Neo4j that raises the driver's errors as StoreError and QueryError."""

import logging
import shutil
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import neo4j
from neo4j import exceptions

from retigraph import server
from retigraph.core.errors import QueryError, QueryTimeoutError, ReadOnlyQueryError, StoreError

type QueryRow = dict[str, Any]  # one row of a result, by column name; convert it to a typed record where it is read
type RunStatement = Callable[..., list[QueryRow]]  # runs one statement, with keyword parameters, in a transaction

SCALAR_TYPES = {str, int, float, bool, type(None)}
CONNECTION_ERRORS = (exceptions.ServiceUnavailable, exceptions.SessionExpired)
MIN_FREE_BYTES_TO_WRITE = 100_000_000  # stopping before the disk is full is safer than recovering afterwards
MIN_FREE_BYTES_TO_RECOVER = 50_000_000
FETCH_ROW_COUNT = 5000
CONCURRENT_TRANSACTION_COUNT = 2  # per job; Neo4j runs each transaction on one thread
RETRY_TIMEOUT_SECONDS = 8  # how long the driver retries a transaction, as after a deadlock
UNKNOWN_NAME_STATUSES = ("01N50", "01N51", "01N52")  # GQL codes for a label, a relationship type and a property

logging.getLogger("neo4j").addHandler(logging.NullHandler())


class Database:
    """One database on one server.

    Parameters
    ----------
    db
        A store directory or a URI; None for the default store.
    create
        Whether a new or empty directory becomes a store.
    """

    def __init__(self, db: str | Path | None, create: bool = False) -> None:
        self.address = server.locate(db, create=create)
        self.bookmarks = neo4j.GraphDatabase.bookmark_manager()  # so that reads on a cluster see our own writes
        self.driver = self._connect()
        self._reconnect_lock = threading.Lock()

    def close(self) -> None:
        """Close the connection. A private server keeps running until it is idle."""
        self.driver.close()

    def read(self, cypher: str, /, **parameters: Any) -> list[QueryRow]:
        """Return the rows of one read-only statement."""
        return self.transact(lambda run: run(cypher, **parameters), write=False)

    def write(self, cypher: str, /, **parameters: Any) -> list[QueryRow]:
        """Run one statement in its own transaction, and return its rows."""
        return self.transact(lambda run: run(cypher, **parameters))

    def read_each(self, cypher: str, parameter_sets: Iterable[Mapping[str, Any]]) -> Iterator[QueryRow]:
        """Yield the rows of one read-only statement for each of `parameter_sets`, in order."""

        def read_rows(parameters: Mapping[str, Any], run: RunStatement) -> list[QueryRow]:
            return run(cypher, **parameters)

        functions = (partial(read_rows, parameters) for parameters in parameter_sets)
        return chain.from_iterable(self.transact_each(functions, write=False))

    def transact[T](self, function: Callable[[RunStatement], T], write: bool = True) -> T:
        """Call `function` in one transaction, and return its result.

        `function` must be safe to repeat: it is called again after a deadlock, or after the private server has died.
        """
        directory = self.address.directory
        driver = self.driver
        disk_full_error = StoreError(f"no space is left for {directory}; free some, and run this again")
        if write and directory and shutil.disk_usage(directory).free < MIN_FREE_BYTES_TO_WRITE:
            raise disk_full_error
        with self._translate_errors():
            try:
                return self._attempt_transaction(function, write)
            except (*CONNECTION_ERRORS, exceptions.DatabaseError, exceptions.DatabaseUnavailable):
                if directory is None:
                    raise
                if shutil.disk_usage(directory).free < MIN_FREE_BYTES_TO_RECOVER:
                    with suppress(StoreError):  # there may be no space even for the state file
                        server.stop(directory)
                    raise disk_full_error from None
                self._reconnect(directory, driver)
                return self._attempt_transaction(function, write)

    def transact_each[T](self, functions: Iterable[Callable[[RunStatement], T]], write: bool = True) -> Iterator[T]:
        """Call each of `functions` in its own transaction, and yield the results in order.

        Up to `CONCURRENT_TRANSACTION_COUNT` run in other threads while the caller produces and consumes the rest.
        """
        with ThreadPoolExecutor(CONCURRENT_TRANSACTION_COUNT) as pool:
            pending_futures: deque[Future[T]] = deque()
            for function in functions:
                pending_futures.append(pool.submit(self.transact, function, write))
                if len(pending_futures) > CONCURRENT_TRANSACTION_COUNT:
                    yield pending_futures.popleft().result()
            yield from (future.result() for future in pending_futures)

    def stream(
        self,
        cypher: str,
        parameters: Mapping[str, Any],
        write: bool = False,
        timeout_seconds: float = 0,
        warn: Callable[[str], object] | None = None,
    ) -> Iterator[list[Any]]:
        """Run a user's query without retries, and yield its column names, then its rows.

        A `timeout_seconds` of 0 is no timeout. `warn` receives a message for each unknown label, type or property.
        """
        access_mode = neo4j.WRITE_ACCESS if write else neo4j.READ_ACCESS
        with (
            self._translate_errors(),
            self._open_session(default_access_mode=access_mode, fetch_size=FETCH_ROW_COUNT) as session,
        ):
            try:
                result = _start_query(session, neo4j.Query(cypher, timeout=timeout_seconds), parameters)
                with suppress(GeneratorExit):  # a caller that stops early still gets the warnings
                    yield list(result.keys())
                    yield from (convert_neo4j_value(list(record)) for record in result)
                statuses = result.consume().gql_status_objects
            except exceptions.Neo4jError as error:
                raise _convert_query_error(error, timeout_seconds) from None
            except KeyboardInterrupt:
                # Closing the session would wait for the query. Neo4j cancels a query whose connection has closed.
                self.driver.close()
                self.driver = self._create_driver()
                raise
            for status in statuses:
                if warn and status.gql_status in UNKNOWN_NAME_STATUSES:
                    warn(status.status_description.removeprefix("warn: "))

    def _attempt_transaction[T](self, function: Callable[[RunStatement], T], write: bool) -> T:
        with self._open_session(notifications_min_severity="OFF") as session:
            execute = session.execute_write if write else session.execute_read
            return execute(lambda transaction: function(partial(_run_statement, transaction)))

    def _connect(self) -> neo4j.Driver:
        with self._translate_errors():
            driver = self._create_driver()
            try:
                driver.verify_connectivity()
            except BaseException:
                driver.close()
                raise
            return driver

    def _reconnect(self, directory: Path, failed_driver: neo4j.Driver) -> None:
        """Restart the private server, unless another thread has already replaced `failed_driver`."""
        with self._reconnect_lock:
            if self.driver is failed_driver:
                self.address = server.locate(directory, create=False)
                self.driver = self._connect()
                failed_driver.close()

    def _create_driver(self) -> neo4j.Driver:
        return neo4j.GraphDatabase.driver(
            self.address.uri,
            auth=self.address.auth,
            max_transaction_retry_time=RETRY_TIMEOUT_SECONDS,
            telemetry_disabled=True,
        )

    def _open_session(self, **options: Any) -> neo4j.Session:
        return self.driver.session(database=self.address.database, bookmark_manager=self.bookmarks, **options)

    @contextmanager
    def _translate_errors(self) -> Generator[None]:
        try:
            yield
        except exceptions.AuthError:
            raise StoreError("Neo4j refused the credentials; check NEO4J_USERNAME and NEO4J_PASSWORD") from None
        except (*CONNECTION_ERRORS, exceptions.ConfigurationError) as error:
            raise StoreError(f"cannot reach Neo4j at {self.address.uri}: {str(error).splitlines()[0]}") from None
        except exceptions.Neo4jError as error:
            raise StoreError(f"Neo4j failed: {error.message}") from None


def convert_neo4j_value(value: Any) -> Any:
    """Convert nodes and relationships to dicts of properties, paths to lists of nodes, and dates to Python's."""
    if type(value) in SCALAR_TYPES or type(value) is list and SCALAR_TYPES.issuperset(map(type, value)):
        return value
    if isinstance(value, dict | neo4j.graph.Node | neo4j.graph.Relationship):
        return {name: convert_neo4j_value(item) for name, item in value.items()}
    if isinstance(value, list | neo4j.graph.Path):
        return [convert_neo4j_value(item) for item in getattr(value, "nodes", value)]
    return value.to_native() if hasattr(value, "to_native") else value


def _run_statement(transaction: neo4j.ManagedTransaction, cypher: str, /, **parameters: Any) -> list[QueryRow]:
    return list(map(dict, transaction.run(cypher, parameters)))


def _start_query(session: neo4j.Session, query: neo4j.Query, parameters: Mapping[str, Any]) -> neo4j.Result:
    try:
        return session.run(query, dict(parameters))
    except (OverflowError, TypeError, ValueError) as error:
        raise QueryError(f"Neo4j cannot take this query or one of its parameters: {error}") from None


def _convert_query_error(error: exceptions.Neo4jError, timeout_seconds: float) -> QueryError:
    if "TransactionTimedOut" in str(error.code):
        return QueryTimeoutError(
            f"the query was stopped at its time limit of {timeout_seconds:g} s; --timeout, or timeout=, raises it"
        )
    if str(error.code).endswith("AccessMode"):
        return ReadOnlyQueryError("queries are read-only; --write, or write=True, lets this one change the store")
    return QueryError(str(error.message))
