"""The public Python interface to a store."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, Self

from retigraph import __version__, queries
from retigraph.core.errors import InputError
from retigraph.core.options import QUERY_TIMEOUT_SECONDS
from retigraph.record import STATUSES_WITH_GRAPH
from retigraph.store import cohort, images, schema
from retigraph.store.database import Database
from retigraph.store.metadata import list_pending_datasets
from retigraph.workflows.grading import Grading
from retigraph.workflows.property_check import check_properties

if TYPE_CHECKING:
    import pandas

    from retigraph.analysis.analyse import Analysis


def delegate_to_grading[**P, R](method: Callable[Concatenate[Grading, P], R]) -> Callable[Concatenate[Store, P], R]:
    """Return a method of `Store` that calls `method` on the store's grading, with the same signature and docstring."""

    @wraps(method)
    def call_method(store: Store, /, *arguments: P.args, **options: P.kwargs) -> R:
        return method(store.grading, *arguments, **options)

    return call_method


class Store:
    """A connection to a store, from `connect`. Use it in a `with` block, or call `close`."""

    def __init__(self, db: str | Path | None = None, *, create: bool = False) -> None:
        self.database = Database(db, create)
        self.grading = Grading(self.database)
        try:
            prepare_store(self.database, create)
        except BaseException:
            self.close()
            raise

    image = delegate_to_grading(Grading.image)
    correct = delegate_to_grading(Grading.correct)  # type: ignore[arg-type]  # its **arguments could name `self`
    undo = delegate_to_grading(Grading.undo)
    redo = delegate_to_grading(Grading.redo)
    undone = delegate_to_grading(Grading.undone)
    review = delegate_to_grading(Grading.review)
    unreview = delegate_to_grading(Grading.unreview)
    reviews = delegate_to_grading(Grading.reviews)
    review_queue = delegate_to_grading(Grading.review_queue)
    sample_for_regrading = delegate_to_grading(Grading.sample_for_regrading)
    second_grading = delegate_to_grading(Grading.second_grading)

    def close(self) -> None:
        """Close the connection. A private server stops by itself when it is idle."""
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def stream(
        self,
        cypher: str,
        params: dict[str, Any] | None = None,
        *,
        write: bool = False,
        timeout: float = QUERY_TIMEOUT_SECONDS,
        warn: Callable[[str], object] | None = None,
    ) -> Iterator[list[Any]]:
        """Run a query like `query`, but yield its rows, for a result that is too large for memory.

        Parameters
        ----------
        warn : callable, optional
            Called with a message for each label, relationship type or property that the query uses and the store
            lacks. By default, `warnings.warn`.

        Yields
        ------
        list
            The names of the columns, and then one row at a time.
        """
        cypher, params = queries.prepare_query(cypher, params or {}, self.database.read)
        warn = warn or warnings.warn
        if not write:
            for message in check_properties(self.database, cypher):
                warn(message)
        return self.database.stream(cypher, params, write, timeout, warn)

    def query(
        self,
        cypher: str,
        params: dict[str, Any] | None = None,
        /,
        *,
        write: bool = False,
        timeout: float = QUERY_TIMEOUT_SECONDS,
        **named: Any,
    ) -> pandas.DataFrame:
        """Run Cypher or a library query, and return its result.

        Parameters
        ----------
        cypher : str
            Cypher, or the name of a library query.
        params : dict, optional
            The query's parameters. They can be given as keywords too.
        write : bool, optional
            Whether it may change the store.
        timeout : float, optional
            In seconds; 0 is no limit.

        Returns
        -------
        pandas.DataFrame

        Raises
        ------
        QueryError
            If Neo4j refuses the query, or cannot finish it.

        Examples
        --------
        >>> store.query("avr_by_dataset")
        >>> store.query("MATCH (i:Image) WHERE i.avr < $low RETURN i.image", low=0.6)
        """
        import pandas

        columns, *rows = self.stream(cypher, (params or {}) | named, write=write, timeout=timeout)
        return pandas.DataFrame(rows, columns=columns)

    def participants(self, dataset: str | None = None, *, eyes: str = "mean") -> pandas.DataFrame:
        """Return the table for analysis, with a row for each participant and visit.

        Parameters
        ----------
        dataset : str, optional
            By default, all of them.
        eyes : {"mean", "right", "left", "best"}, optional
            How a participant's two eyes become one row.

        Returns
        -------
        pandas.DataFrame
            What the export's participants table holds.
        """
        from retigraph.workflows.study.participants import read_participant_table

        return read_participant_table(self.database, self.datasets(dataset), eyes)

    def associate(
        self,
        exposure: str,
        *,
        measures: Sequence[str] | None = None,
        adjust: Sequence[str] = (),
        dataset: str | None = None,
    ) -> pandas.DataFrame:
        """Estimate the association of an exposure with each measure, allowing for two eyes and repeated visits.

        Parameters
        ----------
        exposure : str
            A metadata or image column. "COLUMN=LEVEL" sets the reference level, and "COLUMN/10" gives a slope per 10.
        measures : sequence of str, optional
            By default, the main measures.
        adjust : sequence of str, optional
            Further covariates. Camera, kind, field and quality are always adjusted for.
        dataset : str, optional
            By default, all datasets.

        Returns
        -------
        pandas.DataFrame
            A row for each measure and level of the exposure: `measure`, `term`, `estimate`, `ci_low`, `ci_high`,
            `p_value`, `subject_count`, `adjusted_p_value` and more. Where `estimate` is NaN, `reason` says why.

        Raises
        ------
        InputError
            If a column does not exist, or cannot be used.
        """
        from retigraph.workflows.statistics import compute_association_table

        return compute_association_table(self.database, self.datasets(dataset), exposure, measures, adjust)

    def calibrate(self, dataset: str | None = None) -> pandas.DataFrame:
        """Estimate each camera's scale again from all of its photographs, as `retigraph calibrate` does.

        Parameters
        ----------
        dataset : str, optional
            Only the cameras of this dataset. Microns change in every dataset that has photographs of them.

        Returns
        -------
        pandas.DataFrame
            A row for each of those cameras.
        """
        import pandas

        from retigraph.workflows.cameras import CAMERA_COLUMNS, calibrate_cameras

        self.datasets(dataset)  # raises for an unknown name
        return pandas.DataFrame(calibrate_cameras(self.database, dataset), columns=list(CAMERA_COLUMNS))

    def datasets(self, dataset: str | None = None) -> list[str]:
        """Return the names of all datasets, or `[dataset]` if it is given. Raise InputError if it does not exist."""
        names = cohort.read_dataset_names(self.database)
        if dataset is not None and dataset not in names:
            raise InputError(f"there is no dataset {dataset!r}; the store has {', '.join(map(repr, names)) or 'none'}")
        return names if dataset is None else [dataset]

    def only_dataset(self, dataset: str | None) -> str:
        """Return `dataset` if it exists. If it is None, return the name of the store's only dataset."""
        names = self.datasets(dataset)
        if len(names) != 1:
            raise InputError(
                f"choose a --dataset from {', '.join(map(repr, names))}" if names else "the store is empty"
            )
        return names[0]

    def names(self, dataset: str) -> list[str]:
        """Return the names of the images of `dataset` that have a graph, in order."""
        rows = cohort.read_image_properties(self.database, dataset, ["status"])
        return [row["image"] for row in rows if row["status"] in STATUSES_WITH_GRAPH]

    def analysis(self, dataset: str, image: str) -> Analysis:
        """Analyse the stored graph again, with its stored method and corrections. Nothing is written."""
        from retigraph.workflows.measure import run_analysis

        return run_analysis(self.database.transact(lambda run: images.read_graph(run, dataset, image), write=False))


def prepare_store(database: Database, create: bool) -> None:
    """Create the schema if `create` is set, upgrade an older format, and finish any interrupted metadata change."""
    stamp = schema.read_format_stamp(database)
    if stamp is None:
        if create:
            schema.create_schema(database, __version__)
        return
    if stamp.needs_upgrade:
        from retigraph.workflows.upgrade import upgrade_store

        upgrade_store(database)
    if list_pending_datasets(database):
        from retigraph.workflows.study.changes import resume_pending_changes

        resume_pending_changes(database)


def connect(db: str | Path | None = None) -> Store:
    """Open a store, and start its server if necessary.

    Parameters
    ----------
    db : str or Path, optional
        A store's directory or a Neo4j URI. By default $RETIGRAPH_DB, or else ./retigraph-db.

    Returns
    -------
    Store

    Raises
    ------
    StoreError
        If there is no store there, or it cannot be reached.
    """
    return Store(db)
