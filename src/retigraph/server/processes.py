"""Start, find and stop processes that outlive the command."""

import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from retigraph.core.errors import StoreError

TERMINATE_TIMEOUT_SECONDS = 300
KILL_TIMEOUT_SECONDS = 30
POLL_INTERVAL_SECONDS = 0.05
# Windows has no SIGTERM. Java shuts down cleanly on a Ctrl-C in its own hidden console.
_WINDOWS_CTRL_C_SCRIPT = """
import ctypes, sys
kernel = ctypes.windll.kernel32
kernel.FreeConsole()
if kernel.AttachConsole(int(sys.argv[1])):
    kernel.SetConsoleCtrlHandler(None, True)
    kernel.GenerateConsoleCtrlEvent(0, 0)
"""


def spawn_detached(command: Sequence[str], log_path: Path, environment: Mapping[str, str] | None = None) -> int:
    """Start `command` as a detached process that writes to `log_path`, and return its pid."""
    script = Path(__file__).with_name("detach.py")
    result = subprocess.run(
        [sys.executable, "-I", "-S", str(script), str(log_path), *command],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        env=environment,
        cwd=log_path.anchor,  # so that it does not keep the user's working directory in use
    )
    if result.returncode:
        reason = result.stderr.strip().rpartition("\n")[2]
        raise StoreError(f"Cannot start {command[0]}: {reason}")
    return int(result.stdout)


def find_process(pid: int | None, argument: str) -> psutil.Process | None:
    """Return the live process `pid` if its command line has `argument`. A pid alone may have been reused."""
    if pid is None:
        return None
    try:
        process = psutil.Process(pid)
        return process if argument in process.cmdline() else None
    except psutil.Error:
        return None


def terminate_process(process: psutil.Process) -> None:
    """Ask `process` to exit, and kill it after `TERMINATE_TIMEOUT_SECONDS`."""
    with suppress(psutil.NoSuchProcess):
        if sys.platform == "win32":
            command = [sys.executable, "-I", "-S", "-c", _WINDOWS_CTRL_C_SCRIPT, str(process.pid)]
            subprocess.run(command, capture_output=True)
        else:
            process.terminate()
    if not wait_for_exit(process, TERMINATE_TIMEOUT_SECONDS):
        kill_process(process)


def kill_process(process: psutil.Process) -> None:
    """Kill `process`, and wait for it to exit."""
    with suppress(psutil.NoSuchProcess):
        process.kill()
    wait_for_exit(process, KILL_TIMEOUT_SECONDS)


def wait_for_exit(process: psutil.Process, timeout_seconds: float) -> bool:
    """Return whether `process` exits within `timeout_seconds`.

    psutil's own `wait` never returns for a zombie, and a container may have no process that reaps them.
    """
    deadline = time.monotonic() + timeout_seconds
    while is_alive(process):
        if time.monotonic() > deadline:
            return False
        time.sleep(POLL_INTERVAL_SECONDS)
    return True


def is_alive(process: psutil.Process) -> bool:
    """Return whether `process` may still hold files and ports."""
    try:
        # A process has zombie status as soon as its main thread exits, while other threads are still running.
        return process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1)
    except psutil.NoSuchProcess:
        return False
