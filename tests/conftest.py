import os
from contextlib import closing
from pathlib import Path

import pytest
import skimage.data
from click.testing import CliRunner
from PIL import Image

import retigraph
from retigraph import server
from retigraph.cli import cli as command_line
from retigraph.ingest.build import build_graph
from retigraph.store.database import Database
from retigraph.workflows.api import Store

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
    os.environ.setdefault(variable, "1")
os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")  # these servers are too short-lived to optimise
os.environ["PYTHONWARNINGS"] = "error"  # for workers and other child processes; pyproject.toml covers this one
DELETE_NODES = "MATCH (n) WHERE NOT n:Retigraph WITH n LIMIT 5000 DETACH DELETE n RETURN count(*) AS node_count"


@pytest.fixture(scope="session")
def photograph():
    return skimage.data.retina()


@pytest.fixture(scope="session")
def graph(photograph):
    return build_graph(photograph)


@pytest.fixture(scope="session")
def photos(photograph, tmp_path_factory):
    """Three different photographs: the demo, its mirror image, and a smaller copy upside down."""
    directory = tmp_path_factory.mktemp("photos")
    Image.fromarray(photograph).save(directory / "left.jpg", quality=95)
    Image.fromarray(photograph[:, ::-1]).save(directory / "right.jpg", quality=95)
    Image.fromarray(photograph[::-1]).resize((900, 900)).save(directory / "small.png")
    return directory


@pytest.fixture(scope="session")
def running_db(tmp_path_factory):
    """One real Neo4j for all tests.

    RETIGRAPH_TEST_URI names an external server to use instead. RETIGRAPH_TEST_STORE names a scratch store that is left
    running, which saves the start between runs. **The tests empty either one.** Use them with `--numprocesses 0`.
    """
    reused_location = os.environ.get("RETIGRAPH_TEST_URI")
    if directory := os.environ.get("RETIGRAPH_TEST_STORE"):
        reused_location = reused_location or Path(directory)
    location = reused_location or tmp_path_factory.mktemp("store") / "db"
    Store(location, create=True).close()
    yield location
    if not reused_location:
        server.stop(location)


def empty_store(location):
    """Delete every dataset. Datasets share their cameras' scales, so one test's would affect another's."""
    with closing(Database(location)) as database:
        while database.write(DELETE_NODES)[0]["node_count"]:
            pass
    return location


@pytest.fixture(scope="module")
def db(running_db):
    return empty_store(running_db)


@pytest.fixture
def store(db):
    with retigraph.connect(db) as opened:
        yield opened


@pytest.fixture(scope="session")
def cli():
    def invoke_command(*arguments, **options):
        return CliRunner().invoke(command_line, list(map(str, arguments)), catch_exceptions=False, **options)

    return invoke_command


@pytest.fixture(scope="session")
def data():
    directory = Path(os.environ.get("RETIGRAPH_DATA", "data"))
    if not (directory / "DRIVE").is_dir():
        pytest.skip("needs the public datasets: set RETIGRAPH_DATA to their directory")
    return directory
