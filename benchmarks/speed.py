"""The tables of docs/validation/speed.md. Run it on an idle machine.

python -m benchmarks.speed DATA [--peers PYTHON] [--update docs/validation/speed.md]
"""

import subprocess
import sys
import time
import tomllib
from collections.abc import Iterable
from functools import partial
from importlib.metadata import distribution
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil
import skimage.data
from packaging.requirements import Requirement
from PIL import Image

from benchmarks.common import Rows, Tables, run_benchmark
from benchmarks.peers import run_peer
from benchmarks.timing import get_cpu_seconds, time_command, time_function
from retigraph import server
from retigraph.analysis.analyse import analyse_graph
from retigraph.ingest.build import build_graph, segment_photograph
from retigraph.ingest.reading.masks import Masks
from retigraph.ingest.reading.photograph import read_photograph
from retigraph.server import jars
from retigraph.workflows.api import Store
from training.datasets import find_photograph_path, read_image_ids

DATASETS = ("DRIVE", "LES-AV", "HRF", "IDRiD")
BATCH_DATASETS = ("DRIVE", "HRF", "RIDB")
PHOTOGRAPH_SIZES_PX = (1500, 3000, 6000, 8900, 9500)
STAGE_IMAGE_COUNT = 7
PROJECT_DIRECTORY = Path(__file__).parents[1]

# Prints the outcome, the CPU seconds and the process status of measuring its arguments in 4 GB of address space.
MEASURE_WITH_MEMORY_LIMIT = """
import resource, sys, time
resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9,) * 2)
import retigraph, retigraph.analysis.analyse, retigraph.ingest.build
start = time.process_time()
try:
    for path in sys.argv[1:]:
        retigraph.measure(path)
    outcome = "measured"
except retigraph.InputError as error:
    outcome = "refused" if "limit" in str(error) else "failed"
print(outcome, time.process_time() - start, open("/proc/self/status").read())
"""


def list_photographs(dataset_directory: Path) -> list[Path]:
    return sorted((dataset_directory / "images").iterdir())


def time_stages(data: Path) -> Rows:
    yield ["CPU ms per image", "Read", "Networks, field and disc", "Tracing and widths", "Analysis"]
    for dataset in DATASETS:
        stage_seconds = []
        for path in list_photographs(data / dataset)[:STAGE_IMAGE_COUNT]:
            rgb = read_photograph(path).rgb
            graph = build_graph(rgb)
            reading = time_function(partial(read_photograph, path))
            segmentation = time_function(partial(segment_photograph, rgb, Masks()))
            ingest = time_function(partial(build_graph, rgb))
            analysis = time_function(partial(analyse_graph, graph))
            stage_seconds.append([reading, segmentation, ingest - segmentation, analysis])
        medians_ms = [round(1000 * median(seconds)) for seconds in zip(*stage_seconds, strict=True)]
        yield [f"{dataset}, {rgb.shape[1]} x {rgb.shape[0]}", *medians_ms]


def time_marginal_image(dataset_directory: Path, scratch_directory: Path, *options: object) -> float:
    """Return the CPU seconds that each test image after the first adds to `retigraph measure` with `options`."""
    paths = [find_photograph_path(dataset_directory, name) for name in read_image_ids(dataset_directory, "test")]
    arguments = ("--out", scratch_directory / "marginal", "--jobs", 1, *options)
    first_seconds = time_command("measure", paths[0], *arguments).cpu_seconds
    total_seconds = time_command("measure", *paths, *arguments).cpu_seconds
    return (total_seconds - first_seconds) / (len(paths) - 1)


def compare_with_peers(data: Path, peer_python: Path, scratch_directory: Path) -> Rows:
    yield ["CPU s per image", "retigraph", "VascX, from masks", "Ratio", "PVBM, from masks", "Ratio"]
    for dataset in DATASETS:
        directory = data / dataset
        names = read_image_ids(directory, "test")
        vascx_seconds = run_peer(peer_python, "vascx", directory, names[:5])["seconds"][1:].mean()
        pvbm_seconds = run_peer(peer_python, "pvbm", directory, names[:1])["seconds"][0]
        options_by_source: dict[str, tuple[object, ...]] = {"photograph": ()}
        if dataset == "HRF":
            options_by_source["masks"] = ("--av", directory / "av", "--disc", directory / "disc")
        for source, options in options_by_source.items():
            seconds = time_marginal_image(directory, scratch_directory, *options)
            yield [
                f"{dataset}, from the {source}",
                f"{seconds:.2f}",
                f"{vascx_seconds:.2f}",
                f"{vascx_seconds / seconds:.1f}",
                f"{pvbm_seconds:.1f}",
                f"{pvbm_seconds / seconds:.0f}",
            ]


def time_interfaces(data: Path, scratch_directory: Path) -> Rows:
    inputs = [data / dataset / "images" for dataset in BATCH_DATASETS]
    image_count = sum(len(list_photographs(data / dataset)) for dataset in BATCH_DATASETS)
    serial, parallel = (
        time_command("measure", *inputs, "--out", scratch_directory / "all", "--jobs", jobs) for jobs in (1, 2)
    )
    single = ("measure", list_photographs(data / "HRF")[0], "--out", scratch_directory / "single")
    yield ["Job", "Measured"]
    yield ["`measure` of one photograph, start-up included", format_wall_time(*single)]
    yield [f"Two workers against one, {image_count} photographs", f"{serial.wall_seconds / parallel.wall_seconds:.2f}x"]
    yield ["`--help`", format_wall_time("--help")]
    db = scratch_directory / "db"
    Store(db, create=True).close()
    try:
        yield from time_loading(db, inputs, parallel.cpu_seconds)
        yield from time_store_commands(db, image_count, scratch_directory)
    finally:
        server.stop(db)
    _, _, peak_megabytes = measure_with_memory_limit(list_photographs(data / "IDRiD")[:8])
    yield ["A worker's peak memory at 12 megapixels", f"{peak_megabytes} MB"]
    yield ["Installed Python packages", f"{sum_megabytes(list_installed_files()):,.0f} MB"]
    yield ["Neo4j", f"{sum_megabytes(jars.install_jars().iterdir()):.0f} MB"]


def time_loading(db: Path, inputs: list[Path], measure_cpu_seconds: float) -> Rows:
    """Run `inputs` into the datasets "just started" and "warm", and compare the CPU time with that of `measure`."""
    neo4j = psutil.Process(server.get_status(db).pid)
    for state in ("just started", "warm"):
        server_start = get_cpu_seconds(neo4j)
        client_seconds = time_command("run", *inputs, "--dataset", state, "--jobs", 2, "--db", db).cpu_seconds
        overhead = (client_seconds + get_cpu_seconds(neo4j) - server_start) / measure_cpu_seconds - 1
        yield [f"CPU of `run` above `measure`, with the server's ({state})", f"{overhead:.0%}"]


def time_store_commands(db: Path, image_count: int, scratch_directory: Path) -> Rows:
    scope = ("--dataset", "warm", "--db", db)
    yield ["`analyze`, images a second", f"{image_count / time_command('analyze', *scope).wall_seconds:.1f}"]
    yield ["A small `query`", format_wall_time("query", "avr_by_dataset", "--db", db)]
    for command, *paths in (
        ["audit"],
        ["export", str(scratch_directory / "tables")],
        ["report", str(scratch_directory / "report.html")],
    ):
        yield [f"`{command}` of {image_count} images", format_wall_time(command, *paths, *scope, repeat_count=1)]
    with Store(db) as store:
        names = [name for name in store.names("warm") if name.endswith("_h")][:5]
        corrections = [partial(store.correct, "warm", name, "label", tree=1, label="vein") for name in names]
        seconds = median(time_function(correct, time.perf_counter) for correct in corrections)
    yield ["A correction of an HRF image", f"{seconds:.2f} s"]


def format_wall_time(*arguments: object, repeat_count: int = 3) -> str:
    """Return the median wall time of a retigraph command, as text."""
    return f"{median(time_command(*arguments).wall_seconds for _ in range(repeat_count)):.2f} s"


def list_installed_files() -> set[Path]:
    """Return the files of retigraph and of every package that it requires, as installed here."""
    project = tomllib.loads((PROJECT_DIRECTORY / "pyproject.toml").read_text())
    directories = project["tool"]["setuptools"]["package-dir"].values()
    files = {path.resolve() for directory in directories for path in (PROJECT_DIRECTORY / directory).rglob("*")}
    requirements = list(project["project"]["dependencies"])
    for requirement in map(Requirement, requirements):  # the list grows during the loop
        if requirement.marker is None or requirement.marker.evaluate({"extra": ""}):
            package = distribution(requirement.name)
            files |= {Path(str(file.locate())) for file in package.files or ()}
            requirements += [line for line in package.requires or () if line not in requirements]
    return files


def sum_megabytes(paths: Iterable[Path]) -> float:
    return sum(path.stat().st_size for path in paths if path.is_file()) / 1e6


def time_large_photographs(scratch_directory: Path) -> Rows:
    yield ["Pixels a side", "Outcome", "CPU s", "Peak memory, MB"]
    path = scratch_directory / "enlarged.jpg"
    for size_px in PHOTOGRAPH_SIZES_PX:
        Image.fromarray(skimage.data.retina()).resize((size_px, size_px)).save(path, quality=90)
        outcome, cpu_seconds, peak_megabytes = measure_with_memory_limit([path])
        yield [f"{size_px:,}", outcome, f"{cpu_seconds:.2f}", peak_megabytes]


def measure_with_memory_limit(paths: list[Path]) -> tuple[str, float, int]:
    """Measure `paths` in a new process. Return the outcome, the CPU seconds and the peak memory in MB."""
    command = [sys.executable, "-c", MEASURE_WITH_MEMORY_LIMIT, *map(str, paths)]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    outcome, cpu_seconds = output.split()[:2]
    return outcome, float(cpu_seconds), int(output.split("VmHWM:")[1].split()[0]) // 1000


def build_tables(data: Path, peers: Path | None = None) -> Tables:
    with TemporaryDirectory() as scratch:
        yield "stages", time_stages(data)
        yield "interfaces", time_interfaces(data, Path(scratch))
        yield "sizes", time_large_photographs(Path(scratch))
        if peers:
            yield "peers", compare_with_peers(data, peers, Path(scratch))


if __name__ == "__main__":
    run_benchmark(__doc__, build_tables, peers="the Python of an environment that has VascX and PVBM")
