"""Read an image's graph from the store, analyse it, and write its trees, labels and measures back."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from retigraph.cohort.cameras.image_records import update_microns
from retigraph.correction import Correction
from retigraph.record import STATUSES_WITH_GRAPH, Record
from retigraph.store import images
from retigraph.store.database import Database, RunStatement
from retigraph.workflows.jobs.pool import WorkerPool, describe_worker_error, print_message
from retigraph.workflows.measure import analyse_record
from retigraph.workflows.result import Result


def reanalyse_images(
    database: Database, dataset: str, names: Sequence[str], method: str | None = None, pool: WorkerPool | None = None
) -> Counter[str]:
    """Analyse the stored images `names` again, by `method` or else each by its own. No photograph is needed.

    Returns the counts "analysed" and "failed".
    """
    counts = Counter[str]()
    records = filter(None, (database.transact(partial(read_locked_graph, dataset, name)) for name in names))
    outcomes = (pool or WorkerPool()).map_items(partial(analyse_in_worker, method), records, len(names), "analysing")

    def generate_writes() -> Iterator[Callable[[RunStatement], None]]:
        for stored, outcome in outcomes:
            if isinstance(outcome, Exception):
                print_message(f"{stored.identity.image}: {describe_worker_error(outcome)}")
                counts["failed"] += 1
            else:
                yield partial(write_result, dataset, update_microns(replace(outcome, graph=stored.graph)), method)

    for _ in database.transact_each(generate_writes()):
        counts["analysed"] += 1
    return counts


def reanalyse_record(stored: Record, method: str | None = None, edits: Sequence[Correction] | None = None) -> Result:
    """Analyse `stored` again at its stored scale. `method` and `edits` default to its own."""
    return update_microns(analyse_record(stored if edits is None else replace(stored, edits=edits), method))


def analyse_in_worker(method: str | None, record: Record) -> Result:
    """Analyse `record`, and leave the graph out of the result because the caller already has it."""
    return replace(analyse_record(record, method), graph=None)


def read_locked_graph(dataset: str, name: str, run: RunStatement) -> Record | None:
    """Lock an image and read it, so that no other job is writing it. Return None if it or its graph was removed."""
    stored = images.lock_image(run, dataset, name)
    return images.read_graph(run, dataset, name) if stored and stored.verdict.status in STATUSES_WITH_GRAPH else None


def write_result(dataset: str, result: Result, method: str | None, run: RunStatement) -> None:
    """Write `result`. If a grader or another job has changed the image meanwhile, analyse its current state instead."""
    if images.write_analysis(run, dataset, result):
        return
    if stored := read_locked_graph(dataset, result.identity.image, run):
        images.write_analysis(run, dataset, reanalyse_record(stored, method))
