"""Time a function or a retigraph command."""

import resource
import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import psutil


class CommandTime(NamedTuple):
    cpu_seconds: float  # including its workers
    wall_seconds: float


def time_function(function: Callable[[], object], clock: Callable[[], float] = time.process_time) -> float:
    """Return how far `clock` advances while `function` runs."""
    start = clock()
    function()
    return clock() - start


def get_cpu_seconds(process: psutil.Process) -> float:
    """Return the CPU time of `process` and of its children that have exited."""
    return float(sum(process.cpu_times()[:4]))


def get_children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_command(*arguments: object) -> CommandTime:
    """Run `retigraph` with `arguments` in a new process."""
    cpu_start = get_children_cpu_seconds()
    wall_start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "retigraph", *map(str, arguments)], check=True, capture_output=True)
    return CommandTime(get_children_cpu_seconds() - cpu_start, time.perf_counter() - wall_start)
