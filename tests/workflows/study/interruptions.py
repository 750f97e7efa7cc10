"""Simulate the death of a job between two transactions."""

import itertools
from contextlib import contextmanager, suppress

import pytest

from retigraph.store.database import Database


class Killed(BaseException):
    """Nothing in the product catches this."""


@contextmanager
def kill_after_writes(write_count):
    """Let the enclosed code start `write_count` write transactions, and fail every transaction after those.

    Yields a list that is not empty afterwards if the code was killed.
    """
    original_transact = Database.transact
    counter = itertools.count(1)
    kills = []

    def transact(database, work, write=True):
        if kills or (write and next(counter) > write_count):
            kills.append(True)
            raise Killed
        return original_transact(database, work, write)

    with pytest.MonkeyPatch.context() as patch, suppress(Killed):
        patch.setattr(Database, "transact", transact)
        yield kills
