"""Map a function over many items in worker processes, in order, with bounded memory, surviving a worker's crash."""

import gc
import multiprocessing
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import islice
from multiprocessing.connection import Connection
from queue import LifoQueue
from typing import Any

from retigraph.workflows.jobs.cluster import Cluster

PENDING_ITEMS_PER_WORKER = 3  # enough to overlap with the caller's own work, few enough to keep memory flat
ATTEMPT_COUNT = 2  # a worker may die for a reason other than its item


def serve_calls(pipe: Connection) -> None:
    """Run in a worker: answer each call that arrives on `pipe`, until the parent closes it or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    gc.disable()  # the first call imports the libraries, whose objects are then frozen and never scanned
    with suppress(EOFError, OSError):
        while True:
            function, item = pipe.recv()
            try:
                outcome = function(item)
            except Exception as error:
                outcome = error
            pipe.send(outcome)
            if not gc.isenabled():
                gc.freeze()
                gc.enable()


class Worker:
    """A process with its own pipe, started on first use.

    The pools of the standard library, loky and pebble share one pipe among their workers, and hang if a worker is
    killed while it sends a result. Here only the worker holds the other end, so its death ends the wait.
    """

    def __init__(self) -> None:
        self.pipe: Connection | None = None

    def call(self, function: Callable[[Any], Any], item: Any) -> Any:
        """Return `function(item)`, the exception that it raised, or BrokenExecutor if every attempt's process died."""
        for _ in range(ATTEMPT_COUNT):
            self.pipe = self.pipe or self.start_process()
            try:
                self.pipe.send((function, item))
                return self.pipe.recv()
            except EOFError, OSError:
                self.close()
        return BrokenExecutor("the worker died")

    def start_process(self) -> Connection:
        context = multiprocessing.get_context("spawn")
        parent_end, child_end = context.Pipe()
        with child_end:
            context.Process(target=serve_calls, args=[child_end], daemon=True).start()
        return parent_end

    def close(self) -> None:
        if self.pipe:
            self.pipe.close()
        self.pipe = None


class LocalPool:
    """`size` worker processes on this machine, with one thread to wait for each."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.threads = ThreadPoolExecutor(size)
        self.idle_workers = LifoQueue[Worker]()
        for _ in range(size):
            self.idle_workers.put(Worker())

    def submit(self, function: Callable[[Any], Any], item: Any) -> Future[Any]:
        def call_worker() -> Any:
            worker = self.idle_workers.get()
            try:
                return worker.call(function, item)
            finally:
                self.idle_workers.put(worker)

        return self.threads.submit(call_worker)

    def wait_for_outcome(self, future: Future[Any]) -> Any:
        return future.exception() or future.result()

    def close(self) -> None:
        self.threads.shutdown(cancel_futures=True)
        while not self.idle_workers.empty():
            self.idle_workers.get().close()


def map_in_order[Item, Outcome](
    function: Callable[[Item], Outcome], items: Iterable[Item], jobs: int, scheduler: str | None = None
) -> Iterator[tuple[Item, Outcome | Exception]]:
    """Yield each of `items` with what `function` returned or raised, or with BrokenExecutor if its worker died.

    The work runs in `jobs` local processes, or on the Dask cluster at the address `scheduler`.
    """
    remaining_items = iter(items)
    pending: deque[tuple[Item, Future[Any]]] = deque()
    pool = Cluster(scheduler) if scheduler else LocalPool(jobs)
    with closing(pool):
        while True:
            free_slot_count = max(PENDING_ITEMS_PER_WORKER * max(jobs, pool.size) - len(pending), 0)
            pending.extend((item, pool.submit(function, item)) for item in islice(remaining_items, free_slot_count))
            if not pending:
                return
            item, future = pending.popleft()
            yield item, pool.wait_for_outcome(future)
