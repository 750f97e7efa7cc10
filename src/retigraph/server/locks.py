"""Inter-process locks. The operating system releases a lock when its holder dies, so none goes stale."""

from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

from retigraph.server.messages import print_status

LOCK_FILENAME = "retigraph.lock"
SILENT_WAIT_SECONDS = 2


@contextmanager
def lock_directory(directory: Path) -> Generator[None]:
    """Hold the exclusive lock on `directory`, waiting for it without a timeout."""
    from filelock import FileLock, Timeout  # imports asyncio, which is slow

    lock = FileLock(directory / LOCK_FILENAME)
    try:
        lock.acquire(timeout=SILENT_WAIT_SECONDS)
    except Timeout:
        print_status(f"Waiting for another retigraph command that is using {directory}")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
