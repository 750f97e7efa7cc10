"""Interrupted jobs: every image is complete or absent, and repeating the command finishes the job."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from multiprocessing.connection import Connection

import dask
import psutil
import pytest
from distributed import LocalCluster
from PIL import Image

import retigraph
from retigraph import server
from retigraph.analysis.rasterise import AV_COLOURS
from retigraph.workflows.jobs import cluster
from retigraph.workflows.jobs.workers import map_in_order
from tests.phantoms import draw_phantom, make_star

pytestmark = pytest.mark.skipif(os.name == "nt", reason="these send POSIX signals")
IMAGE_COUNT = 30
IS_COMPLETE = """
MATCH (i:Image {dataset: $dataset})
RETURN i.status = 'ok' AND COUNT { (i)-[:HAS_TREE]->() } = 12 AND COUNT { (i)-[:HAS_SEGMENT]->() } = 24 AS is_complete
"""


@pytest.fixture(scope="module")
def input_arguments(tmp_path_factory):
    """With masks, so that the network need not run."""
    root = tmp_path_factory.mktemp("batch")
    photograph, masks = draw_phantom(make_star())
    for role, pixels in {"photos": photograph, "av": AV_COLOURS[masks.classes], "disc": masks.disc}.items():
        (root / role).mkdir()
        Image.fromarray(pixels).save(root / role / "0.png")
        for number in range(1, IMAGE_COUNT):  # trailing bytes give each file its own checksum
            (root / role / f"{number}.png").write_bytes((root / role / "0.png").read_bytes() + bytes(number))
    return [root / "photos", "--av", root / "av", "--disc", root / "disc"]


def restore_sigint_handler():
    """A shell's background job ignores SIGINT, and so would the job's children."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@contextmanager
def start_process(*arguments, module="retigraph"):
    command = [sys.executable, "-m", module, *map(str, arguments)]
    with psutil.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        preexec_fn=restore_sigint_handler,
        env=os.environ | {"PYTHONWARNINGS": "error,ignore::ResourceWarning"},  # a signal can interrupt any cleanup
    ) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def count_complete_images(db, dataset):
    with retigraph.connect(db) as store:
        is_complete = store.query(IS_COMPLETE, dataset=dataset)["is_complete"]
    assert is_complete.all()
    return len(is_complete)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "the condition was not met within 120 s"
        time.sleep(0.05)


def list_workers(job):
    return [child for child in job.children() if "spawn_main" in " ".join(child.cmdline())]


INTERRUPTIONS = {
    "ctrl-c": lambda job, db: os.killpg(job.pid, signal.SIGINT),
    "kill the job": lambda job, db: job.kill(),
    "kill a worker": lambda job, db: list_workers(job)[0].kill(),
    "kill neo4j": lambda job, db: psutil.Process(server.get_status(db).pid).kill(),
}


@pytest.mark.parametrize(
    "interruption",
    ["ctrl-c", "kill the job", "kill a worker", pytest.param("kill neo4j", marks=pytest.mark.restarts_server)],
)
def test_interrupted_job_leaves_complete_images_and_resumes(cli, db, input_arguments, interruption):
    run = ("run", *input_arguments, "--dataset", interruption, "--jobs", 1, "--db", db)
    with start_process(*run) as job:
        wait_until(lambda: count_complete_images(db, interruption) >= 2)
        workers = list_workers(job)
        INTERRUPTIONS[interruption](job, db)
        output = job.communicate(timeout=180)[0]
    assert "Traceback" not in output, output
    wait_until(lambda: not any(worker.is_running() and worker.status() != "zombie" for worker in workers))
    assert (
        (job.returncode == 0)
        == (count_complete_images(db, interruption) == IMAGE_COUNT)
        == (interruption in ("kill a worker", "kill neo4j"))
    ), output
    second_run = cli(*run)
    assert second_run.exit_code == 0
    assert "unchanged" in second_run.stderr
    assert count_complete_images(db, interruption) == IMAGE_COUNT


def test_two_jobs_write_one_dataset(db, input_arguments):
    run = ("run", *input_arguments, "--dataset", "shared", "--jobs", 1, "--db", db)
    with start_process(*run) as one, start_process(*run) as other:
        outputs = [job.communicate(timeout=180)[0] for job in (one, other)]
    assert (one.returncode, other.returncode, count_complete_images(db, "shared")) == (0, 0, IMAGE_COUNT), outputs


def exit_during_reply(number):
    if number == 3:
        Connection._send_bytes = lambda pipe, _: (os.write(pipe.fileno(), b"\0\0\1\0half"), os._exit(1))
    return number


@pytest.mark.parametrize("jobs", [1, 2])
def test_worker_exit_during_reply_does_not_hang(jobs):
    outcomes = dict(map_in_order(exit_during_reply, range(6), jobs))
    assert isinstance(outcomes.pop(3), Exception)
    assert outcomes == {number: number for number in (0, 1, 2, 4, 5)}


def exit_on_three(number):
    return os._exit(1) if number == 3 else number


def test_an_item_that_always_kills_its_worker_fails_alone():
    outcomes = dict(map_in_order(exit_on_three, range(9), jobs=2))
    assert isinstance(outcomes.pop(3), BrokenExecutor)
    assert outcomes == {number: number for number in range(9) if number != 3}


def test_pool_size_may_exceed_windows_executor_limit():
    assert dict(map_in_order(abs, [-1], jobs=100)) == {-1: 1}


def test_an_item_that_kills_dask_workers_fails_alone():
    with (
        dask.config.set(
            {"distributed.scheduler.allowed-failures": 0, "distributed.scheduler.worker-saturation": "inf"}
        ),
        LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as local,
    ):
        commands = ["1", "__import__('os')._exit(1)", "3"]
        first, crashed, last = (outcome for _, outcome in map_in_order(eval, commands, 1, local.scheduler_address))
    assert (first, type(crashed), last) == (1, BrokenExecutor, 3)


def test_cluster_without_workers_warns_then_times_out(monkeypatch, capsys):
    monkeypatch.setattr(cluster, "POLL_INTERVAL_SECONDS", 0.05)
    monkeypatch.setattr(cluster, "NO_WORKER_TIMEOUT_SECONDS", 0.1)
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as local,
        pytest.raises(retigraph.RetigraphError, match="no worker"),
    ):
        list(map_in_order(abs, [1], 1, local.scheduler_address))
    assert "no worker" in capsys.readouterr().err


def test_job_completes_after_dask_worker_is_killed(db, input_arguments):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    worker = ("worker", address, *local, "--nthreads", 1, "--no-nanny")
    with (
        start_process("scheduler", *local, "--port", port, module="dask"),
        start_process(*worker, module="dask") as killed_worker,
        start_process(*worker, module="dask"),
        start_process("run", *input_arguments, "--dataset", "dask", "--scheduler", address, "--db", db) as job,
    ):
        wait_until(lambda: job.poll() is not None or count_complete_images(db, "dask") >= 4)
        killed_worker.kill()
        output = job.communicate(timeout=180)[0]
    assert (job.returncode, count_complete_images(db, "dask")) == (0, IMAGE_COUNT), output


@pytest.mark.restarts_server
def test_full_disk_fails_cleanly_and_job_resumes(cli, input_arguments, tmp_path, monkeypatch):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=300m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("needs the right to mount a small file system")
    db = disk / "db"
    run = ("run", *input_arguments, "--dataset", "full", "--jobs", 1, "--db", db)
    try:
        cli("run", input_arguments[0] / "0.png", *run[2:])
        (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - 300_000))
        assert "no space" in cli(*run).stderr
        assert count_complete_images(db, "full") == 1
        monkeypatch.setattr("retigraph.store.database.MIN_FREE_BYTES_TO_WRITE", 0)  # as if it had filled in mid-write
        failed = cli(*run)
        assert failed.exit_code == 1
        assert "space" in failed.stderr
        (disk / "filler").unlink()
        assert 1 <= count_complete_images(db, "full") < IMAGE_COUNT
        assert cli(*run).exit_code == 0
        assert count_complete_images(db, "full") == IMAGE_COUNT
    finally:
        server.stop(db)
        subprocess.run(["umount", "-l", disk], check=True)
