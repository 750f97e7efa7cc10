"""A Dask cluster as a pool of workers."""

import sys
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, wait
from typing import Any

from retigraph.core.errors import InputError, RetigraphError

CONNECT_TIMEOUT_SECONDS = 15
POLL_INTERVAL_SECONDS = 5.0  # between checks that the cluster has a worker
NO_WORKER_TIMEOUT_SECONDS = 300.0  # a batch queue may take minutes to replace a worker


class Cluster:
    """A client of the Dask scheduler at `address`, with the interface of `LocalPool`."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("--scheduler needs Dask: install retigraph with its [cluster] extra") from None
        try:
            self.client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach the Dask scheduler: {error}") from None
        self.executor = self.client.get_executor(pure=False)
        self.calls: dict[Future[Any], tuple[Callable[[Any], Any], Any]] = {}

    @property
    def size(self) -> int:
        """The number of worker threads that the cluster has now."""
        return sum(self.client.nthreads().values())

    def submit(self, function: Callable[[Any], Any], item: Any) -> Future[Any]:
        """Start `function(item)` on the cluster."""
        future: Future[Any] = self.executor.submit(function, item)
        self.calls[future] = function, item
        return future

    def wait_for_outcome(self, future: Future[Any]) -> Any:
        """Return the result of `future`, its exception, or BrokenExecutor if its item kills every worker."""
        from distributed import KilledWorker

        call = self.calls.pop(future)
        if isinstance(self.wait_until_done(future).exception(), KilledWorker):
            # Dask blames every item that a dead worker held. Running this one alone shows whether it was the cause.
            for other in self.calls:
                self.wait_until_done(other)
            future = self.wait_until_done(self.executor.submit(*call))
        error = future.exception()
        return BrokenExecutor("the worker died") if isinstance(error, KilledWorker) else error or future.result()

    def wait_until_done(self, future: Future[Any]) -> Future[Any]:
        """Return `future` once it is done. Raise RetigraphError if the cluster stays without a worker."""
        deadline = None
        while not wait([future], POLL_INTERVAL_SECONDS).done:
            if self.size:
                deadline = None
            elif deadline is None:
                deadline = time.monotonic() + NO_WORKER_TIMEOUT_SECONDS
                message = f"The Dask cluster has no worker. Waiting {NO_WORKER_TIMEOUT_SECONDS:g} s for one."
                print(message, file=sys.stderr)
            elif time.monotonic() > deadline:
                raise RetigraphError("the Dask cluster has no worker; start some, and run this again")
        return future

    def close(self) -> None:
        """Cancel the unfinished calls, and leave the cluster running."""
        self.executor.shutdown(wait=False)
        self.client.close()
