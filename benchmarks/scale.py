"""The tables of docs/validation/large-cohorts.md. It needs 12 GB of disk, and about half an hour.

python -m benchmarks.scale DATA [--update docs/validation/large-cohorts.md]
"""

import csv
from collections.abc import Callable, Sequence
from functools import partial
from itertools import batched, cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import patch

import psutil

import retigraph
from benchmarks.common import Rows, Tables, run_benchmark
from benchmarks.timing import get_cpu_seconds, time_command, time_function
from retigraph import queries, server
from retigraph.cli import cli
from retigraph.store import cohort, image_statements, images
from retigraph.store.schema import build_key
from retigraph.workflows.api import Store
from retigraph.workflows.result import Result

DATASET = "cohort"
SOURCE_IMAGE_COUNTS = {"DRIVE": 14, "LES-AV": 3, "HRF": 3}
COMPLETE_IMAGE_COUNTS = (500, 5000)  # the store is measured at each of these sizes
TOTAL_IMAGE_COUNT = 100_000  # the images after the complete ones have no scene, segments or junctions
TIMED_IMAGE_COUNT = 200
REPEATED_EYE_COUNT = 100  # among the complete images
GRADING_REPEAT_COUNT = 7
SIDES = ("left", "right")
CREATE_PARTIAL_IMAGES = f"""
MATCH (dataset:Dataset {{retigraph_key: $dataset}})
UNWIND $identities AS identity CALL (dataset, identity) {{
    CREATE (dataset)-[:HAS_IMAGE]->(image:Image) SET image = $values, image += identity
    WITH image, [] AS segments
    {image_statements.CREATE_ANALYSIS}
}}
"""


def measure_source_images(data: Path) -> list[Result]:
    return [
        retigraph.measure(path)
        for dataset, count in SOURCE_IMAGE_COUNTS.items()
        for path in sorted((data / dataset / "images").iterdir())[:count]
    ]


def format_name(number: int) -> str:
    return f"{number:06}"


def measure_disk_bytes(db: Path) -> int:
    return sum(path.stat().st_blocks * 512 for path in (db / "data" / "databases").rglob("*"))


def time_job(db: Path, job: Callable[[], object]) -> float:
    """Return the CPU seconds of `job` in this process, in the commands that it runs, and in the server of `db`."""
    processes = psutil.Process(), psutil.Process(server.get_status(db).pid)
    return time_function(job, lambda: sum(map(get_cpu_seconds, processes)))


def write_images(store: Store, results: Sequence[Result], numbers: range) -> None:
    for number in numbers:
        name = format_name(number)
        result = results[number % len(results)].with_properties({"image": name, "content": name})
        store.database.transact(partial(images.write_image, dataset=DATASET, result=result))


def read_graphs(store: Store, numbers: range) -> None:
    for number in numbers:
        store.database.transact(partial(images.read_graph, dataset=DATASET, name=format_name(number)))


def time_growth(results: Sequence[Result], db: Path) -> Rows:
    yield ["Images stored", "Write, CPU ms", "Read, CPU ms", "Disk per image, kB"]
    for start, size in zip((0, *COMPLETE_IMAGE_COUNTS), COMPLETE_IMAGE_COUNTS, strict=False):
        written = range(size - TIMED_IMAGE_COUNT, size)
        sampled = range(0, size, size // TIMED_IMAGE_COUNT)
        with Store(db, create=True) as store:
            cohort.add_dataset(store.database, DATASET)
            write_images(store, results, range(start, written.start))
            write_ms = 1000 * time_job(db, partial(write_images, store, results, written)) / len(written)
            read_ms = 1000 * time_job(db, partial(read_graphs, store, sampled)) / len(sampled)
        server.stop(db)  # flushes its files
        yield [f"{size:,}", round(write_ms), round(read_ms), round(measure_disk_bytes(db) / size / 1000)]


def add_partial_images(results: Sequence[Result], db: Path) -> None:
    """Fill the store with images that have trees, vessels, regions and summaries. The server makes the copies."""
    batches = batched(range(COMPLETE_IMAGE_COUNTS[-1], TOTAL_IMAGE_COUNT), 50, strict=False)
    with Store(db) as store:
        for numbers, result in zip(batches, cycle(results)):
            parts: dict[str, object] = images.build_analysis_parts(result) | {
                "tree_members": [],
                "segment_parents": [],
                "vessel_members": [],
            }
            values = images.select_properties(result, images.INGEST_PROPERTIES + images.ANALYSIS_PROPERTIES, DATASET)
            values |= {"duplicate": False, "revision": 1, "upside_down": False}
            identities = [build_identity(number) for number in numbers]
            store.database.write(
                CREATE_PARTIAL_IMAGES, dataset=DATASET, identities=identities, values=values, parts=parts
            )


def build_identity(number: int) -> dict[str, str]:
    """Return the properties in which partial images differ. Even numbers are left eyes, and odd ones right eyes."""
    name = format_name(number)
    eye = SIDES[number % 2]
    return {
        "image": name,
        "retigraph_key": build_key(DATASET, name),
        "content": name,
        "eye": eye,
        "detected_eye": eye,
        "temporal_side": SIDES[1 - number % 2],
    }


def write_metadata(path: Path) -> Path:
    """Write a table in which the first eyes have two visits, and each pair of partial images is one person."""
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["image", "subject", "visit", "age"])
        for number in range(TOTAL_IMAGE_COUNT):
            if number < 2 * REPEATED_EYE_COUNT:
                visit, person = divmod(number, REPEATED_EYE_COUNT)
            else:
                visit = 0
                person = number if number < COMPLETE_IMAGE_COUNTS[-1] else number - number % 2
            writer.writerow([format_name(number), f"P{person}", 1 + visit, 40 + person % 30])
    return path


def write_report(db: Path, path: Path) -> None:
    with patch.dict("retigraph.cohort.statistics.summary.EXAMPLE_TITLES", clear=True):  # partial images cannot be drawn
        cli.main(["report", str(path), "--db", str(db)], standalone_mode=False)


def time_commands(db: Path, scratch_directory: Path) -> Rows:
    commands: dict[str, tuple[object, ...]] = {
        "`metadata`": ("metadata", write_metadata(scratch_directory / "people.csv")),
        f"`link`, with {REPEATED_EYE_COUNT} pairs to compare": ("link",),
        "`link`, with none": ("link",),
        "`calibrate`": ("calibrate",),
        "`audit`": ("audit",),
        "`associate age`": ("associate", "age"),
        "`atlas`": ("atlas", scratch_directory / "atlas.png"),
        "`export --table images`": ("export", scratch_directory / "images", "--table", "images"),
        "`export --table trees`": ("export", scratch_directory / "trees", "--table", "trees"),
    }
    yield ["Command", "CPU s"]
    for title, arguments in commands.items():
        yield [title, f"{time_job(db, partial(time_command, *arguments, '--db', db)):.1f}"]
    report_seconds = time_job(db, partial(write_report, db, scratch_directory / "report.html"))
    yield ["`report`, without its start-up and example photographs", f"{report_seconds:.1f}"]


def time_query(store: Store, db: Path, name: str) -> list[object]:
    list(islice(store.stream(name, timeout=0), 2))  # compiles the query
    row_counts: list[int] = []
    seconds = time_job(db, lambda: row_counts.append(sum(1 for _ in store.stream(name, timeout=0)) - 1))
    return [f"`{name}`", f"{row_counts[0]:,}", f"{seconds:.1f}"]


def time_library(db: Path) -> Rows:
    yield ["Query", "Rows", "CPU s"]
    with Store(db) as store:
        for name in queries.load_library():
            yield time_query(store, db, name)


def enlarge_disc(store: Store, name: str) -> None:
    image = store.image(DATASET, name)
    store.correct(
        DATASET, name, "disc", x=image["disc_x"], y=image["disc_y"], diameter=image["disc_diameter_px"] * 1.05
    )


def time_grading(db: Path) -> Rows:
    names = map(format_name, reversed(range(COMPLETE_IMAGE_COUNTS[-1])))
    yield ["Grading", "CPU s"]
    with Store(db) as store:
        jobs: dict[str, Callable[[], object]] = {
            "The review queue": store.review_queue,
            "Correcting a tree's label": lambda: store.correct(DATASET, next(names), "label", tree=1, label="vein"),
            "Correcting a disc": lambda: enlarge_disc(store, next(names)),
        }
        for title, job in jobs.items():
            yield [title, f"{median(time_job(db, job) for _ in range(GRADING_REPEAT_COUNT)):.2f}"]


def build_tables(data: Path) -> Tables:
    results = measure_source_images(data)
    with TemporaryDirectory() as scratch:
        db = Path(scratch, "db")
        try:
            yield "growth", time_growth(results, db)
            add_partial_images(results, db)
            yield "commands", time_commands(db, Path(scratch))
            yield "library", time_library(db)
            yield "grading", time_grading(db)
        finally:
            server.stop(db)


if __name__ == "__main__":
    run_benchmark(__doc__, build_tables)
