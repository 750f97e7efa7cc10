"""Process many images on a pool of workers, with a progress bar and a message for each failure."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass, replace

from tqdm import tqdm

from retigraph.ingest.reading.inputs import Input
from retigraph.record import Record, Verdict
from retigraph.workflows.jobs.workers import map_in_order
from retigraph.workflows.measure import create_record


@dataclass(frozen=True)
class WorkerPool:
    """Where a job's work runs."""

    jobs: int | None = None  # the number of local processes; by default one per core
    scheduler: str | None = None  # the address of a Dask cluster to use instead

    def map_items[Item, Outcome](
        self, function: Callable[[Item], Outcome], items: Iterable[Item], item_count: int, label: str
    ) -> Iterator[tuple[Item, Outcome | Exception]]:
        """Yield each of `items` in order, with what `function` returned or raised. `label` names the progress bar."""
        if item_count:
            worker_count = min(self.jobs or os.process_cpu_count() or 1, item_count)
            outcomes = map_in_order(function, items, worker_count, self.scheduler)
            yield from tqdm(outcomes, label, item_count, unit="image", disable=None)


def print_message(message: str) -> None:
    """Print `message` to standard error without disturbing a progress bar."""
    tqdm.write(message, file=sys.stderr)


def describe_worker_error(error: Exception) -> str:
    """Return a reason for the user from the `error` that a worker raised or died with."""
    if isinstance(error, BrokenExecutor):
        return "the worker died on this image, twice; it may be damaged, or need more memory than there is"
    return f"an internal error, please report it: {error!r}"


def convert_outcome_to_record(item: Input, outcome: Record | Exception) -> Record:
    """Return a worker's `outcome` for `item` as a record, and print the reason if it failed or was refused."""
    if isinstance(outcome, Exception):
        outcome = replace(create_record(item), verdict=Verdict("failed", reason=describe_worker_error(outcome)))
    if outcome.verdict.status in ("failed", "refused"):
        print_message(f"{outcome.identity.path}: {outcome.verdict.reason}")
    return outcome
