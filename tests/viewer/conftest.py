"""One small dataset, and viewers of it. Its corrections, reviews and claims are removed after each test."""

import shutil
import threading
from contextlib import ExitStack, contextmanager

import pytest
from PIL import Image
from playwright.sync_api import expect

import retigraph
from retigraph.viewer import editing
from retigraph.viewer.app import open_server
from retigraph.viewer.session import Session
from tests.conftest import empty_store
from tests.viewer.browser import browser  # noqa: F401
from tests.viewer.page_driver import DATASET, NAME, TIMEOUT_SECONDS

VISIT_ROTATION_DEGREES = 6
METADATA_CSV = f'image,subject,visit,eye,age\n"{NAME}",P-017,1,L,61\nlater,P-017,2,L,63\nmoved,Q-204,1,R,9\n'
# Leaves one correction, so that undoing it analyses the image again.
DELETE_GRADINGS = """
MATCH (image:Image {dataset: $dataset})
CALL (image) {
    MATCH (image)-[:HAS_CORRECTION|HAS_UNDONE|HAS_REVIEW|HAS_REGRADING*1..2]->(part)
    WHERE NOT (image)-[:HAS_CORRECTION]->(part {number: 1})
    DETACH DELETE part
}
SET image += {claimed_by: null, claimed_until: null, reviewed_by: null, reviewed_at: null, review_reason: null}
WITH image WHERE (image)-[:HAS_CORRECTION]->()
RETURN image.image AS image
"""


@pytest.fixture(scope="package")
def db(running_db):
    """Emptied once, because these modules share one dataset."""
    return empty_store(running_db)


@pytest.fixture(scope="package")
def populated_store(cli, db, photograph, tmp_path_factory):
    """NAME and "later" are two visits of one eye, and "twin" is a duplicate of "later".

    The file of "moved" is deleted, and "broken" is not an image.
    """
    directory = tmp_path_factory.mktemp(DATASET)
    picture = Image.fromarray(photograph).resize((904, 904))
    picture.save(directory / f"{NAME}.jpg", quality=95)
    picture.rotate(VISIT_ROTATION_DEGREES, Image.Resampling.BICUBIC).save(directory / "later.jpg", quality=95)
    picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(directory / "moved.jpg", quality=95)
    shutil.copy(directory / "later.jpg", directory / "twin.jpg")
    (directory / "broken.jpg").write_bytes(b"junk")
    cli("run", directory, "--dataset", DATASET, "--jobs", 1, "--db", db)
    (directory / "moved.jpg").unlink()
    (directory / "people.csv").write_text(METADATA_CSV, encoding="utf-8")
    assert cli("metadata", directory / "people.csv", "--dataset", DATASET, "--db", db).exit_code == 0
    with retigraph.connect(db) as store:
        yield store
    cli("remove", "--dataset", DATASET, "--yes", "--db", db)


@pytest.fixture
def store(populated_store):
    yield populated_store
    for name in populated_store.query(DELETE_GRADINGS, write=True, dataset=DATASET)["image"]:
        populated_store.undo(DATASET, name)
    populated_store.query(DELETE_GRADINGS, write=True, dataset=DATASET)


@contextmanager
def run_viewer(session):
    with open_server(session) as (server, url):
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield url
        server.shutdown()


@pytest.fixture
def running_viewers(store):
    """Closing this stops the test's viewers."""
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def start_viewer(store, running_viewers):
    """A function that starts a viewer with the options of `Session`, and returns its URL."""
    return lambda grader="first", **options: running_viewers.enter_context(
        run_viewer(Session(store, grader, **options))
    )


@pytest.fixture
def url(start_viewer):
    return start_viewer()


@pytest.fixture(scope="package")
def browser_context(browser):  # noqa: F811
    expect.set_options(timeout=1000 * TIMEOUT_SECONDS)
    context = browser.new_context(viewport={"width": 1400, "height": 900})
    context.set_default_timeout(1000 * TIMEOUT_SECONDS)
    return context


@pytest.fixture
def open_page(browser_context, running_viewers):
    """A function that opens a page. A script error, an alert or an external request fails the test."""
    pages = []
    problems = []

    def record_error(error):
        if error.name not in ("UserError", "AbortError"):  # main.js handles these, but Firefox still reports them
            problems.append(error)

    def record_dialog(dialog):
        if dialog.type != "beforeunload":
            problems.append(dialog.message)
        dialog.accept()

    def record_request(request):
        if not request.url.startswith(("http://127.0.0.1:", "blob:")):
            problems.append(request.url)

    def create_page():
        page = browser_context.new_page()
        page.on("pageerror", record_error)
        page.on("dialog", record_dialog)
        page.on("request", record_request)
        pages.append(page)
        return page

    yield create_page
    for page in pages:
        page.close()
    assert not problems


@pytest.fixture
def page(open_page):
    return open_page()


@pytest.fixture
def block_server(monkeypatch):
    """A function that makes a server function (by default, saving) wait until the returned event is set."""
    events = []

    def block_function(module=editing, name="apply_edit"):
        function = getattr(module, name)
        event = threading.Event()
        monkeypatch.setattr(module, name, lambda *arguments: event.wait(TIMEOUT_SECONDS) and function(*arguments))
        events.append(event)
        return event

    yield block_function
    for event in events:
        event.set()
