"""The viewer's HTTP interface, without a browser."""

import mimetypes
from dataclasses import dataclass

import cv2
import numpy as np
import pytest
from flask.testing import FlaskClient

from retigraph import queries
from retigraph.viewer import editing, lists
from retigraph.viewer.app import create_app
from retigraph.viewer.cypher import find_links
from retigraph.viewer.session import ImageName, Session
from tests.viewer.page_driver import DATASET, NAME

LOCAL_HEADERS = {"Host": "localhost:80"}


@dataclass
class Client:
    flask_client: FlaskClient

    def get(self, path, headers=LOCAL_HEADERS, **parameters):
        """A relative `path` is under the token."""
        path = path if path.startswith("/") else f"/token/{path}"
        return self.flask_client.get(path, query_string=parameters, headers=headers, buffered=True)

    def post(self, path, body):
        return self.flask_client.post(f"/token/{path}", json=body, headers=LOCAL_HEADERS)


def create_client(session):
    return Client(create_app(session, "token").test_client())


@pytest.fixture
def client(store):
    return create_client(Session(store, "first"))


def build_edit(store, kind, edit_id="1", previous_id=None, **arguments):
    return {
        "id": edit_id,
        "previous_id": previous_id,
        "names": {"dataset": DATASET, "image": NAME},
        "revision": store.image(DATASET, NAME).revision,
        "kind": kind,
        "arguments": arguments,
        "grader": "first",
        "reason": "",
        "summary": kind,
    }


def test_requests_need_the_token_and_the_local_host_and_origin(client, url, store):
    assert url.startswith("http://127.0.0.1:")
    assert client.get("images").status_code == 200
    assert [client.get(path).status_code for path in ("/", "/images", "/wrong/images", "/static/main.js")] == [404] * 4
    foreign_headers = [{"Host": "other.example"}, LOCAL_HEADERS | {"Origin": "http://other.example"}]
    assert [client.get("images", headers).status_code for headers in foreign_headers] == [403, 403]
    names = (NAME, store.image(DATASET, NAME).path, "../x", "moved")
    assert [client.get("photograph", dataset=DATASET, image=name).status_code for name in names] == [200, 400, 400, 410]


def test_script_media_type_ignores_the_system_registry(store):
    mimetypes.add_type("text/plain", ".js")
    assert create_client(Session(store)).get("static/main.js").mimetype == "text/javascript"


def test_invalid_request_and_server_bug_have_different_errors(client, store, monkeypatch):
    assert "invalid edit request" in client.post("edit", {"kind": "label"}).json["error"]
    monkeypatch.setattr(editing, "apply_correction", lambda *_: len(5))
    response = client.post("edit", build_edit(store, "gradable", gradable=False))
    assert response.status_code == 500
    assert "has a bug here: TypeError" in response.json["error"]


def test_final_edits_are_saved_once_and_rejections_are_logged(client, store, caplog):
    edits = [
        build_edit(store, "orientation", upside_down=True),
        build_edit(store, "disc", "2", "1", x=-50, y=-50, diameter=100),
        build_edit(store, "review", "3", "2"),
    ]
    for _ in range(2):
        client.post("edits", edits)
    result = store.image(DATASET, NAME)
    assert ([edit.kind for edit in result.edits], result.reviewed_by) == (["orientation"], None)
    assert "Not saved: disc" in caplog.text
    assert "Not saved: review" in caplog.text


@pytest.mark.parametrize("params", [{"measure": 5}, {"measure": None}, {"dataset": [1]}, {"by": 2**70}, 7])
def test_invalid_query_parameters_are_a_client_error(client, params):
    assert client.post("query", {"cypher": "distribution", "params": params}).status_code == 400


def test_edited_library_query_still_rejects_pooling_pixels(client, store):
    set_camera = "MATCH (image:Image {dataset: $dataset, image: 'moved'}) SET image.camera = $camera"
    query = queries.load_library()["distribution"]
    params = query.defaults | {"measure": "crae_px", "dataset": DATASET}
    original_camera = store.image(DATASET, "moved").camera
    store.query(set_camera, write=True, dataset=DATASET, camera="another")
    responses = [
        client.post("query", {"cypher": query.cypher + suffix, "params": params})
        for suffix in ("\n", "// a note", " LIMIT 5")
    ]
    store.query(set_camera, write=True, dataset=DATASET, camera=original_camera)
    for response in responses:
        assert "pixels differ" in response.json["error"]


@pytest.mark.parametrize(
    ("parameters", "expected_names"),
    [
        ({"column": "age", "value": "<10"}, ["moved"]),  # as text, "9" would sort after "10"
        ({"column": "age", "value": "!= 61"}, ["later", "moved"]),
        ({"column": "subject", "value": "q-204"}, ["moved"]),
        ({"column": "age", "value": "') OR true //"}, []),
        ({"status": "failed or refused"}, ["broken"]),
        ({"status": "duplicate"}, ["twin"]),
        ({"search": "later.jpg"}, ["later"]),
        ({"search": "later.png"}, []),
    ],
)
def test_filters_select_the_expected_images(client, parameters, expected_names):
    assert [row["image"] for row in client.get("images", dataset=DATASET, **parameters).json["rows"]] == expected_names
    assert client.get("total", dataset=DATASET, **parameters).json == {"total": len(expected_names)}


def test_search_finds_a_full_path(client, store):
    assert client.get("total", search=store.image(DATASET, "later").path).json == {"total": 1}


@pytest.mark.parametrize("page_size", [1, 50])  # a full page is found from the indexes alone
def test_queue_page_and_counts_match_the_library_query(client, store, monkeypatch, page_size):
    monkeypatch.setattr(lists, "PAGE_SIZE", page_size)
    set_warning = "MATCH (image:Image {dataset: $dataset, image: 'moved'}) SET image.link_warning = $warning"
    for name in ("later", "moved"):
        store.review(DATASET, name, grader="first")
    store.query(set_warning, write=True, dataset=DATASET, warning="another eye")
    rows = client.get("images", screen="review", dataset=DATASET).json["rows"]
    counts = [client.get("progress", dataset=DATASET, search=search).json for search in ("", f"{DATASET}/")]
    expected = store.query("images_to_review", dataset=DATASET, limit=page_size)
    store.query(set_warning, write=True, dataset=DATASET, warning=None)
    assert [row["image"] for row in rows] == expected["image"].tolist()
    assert (rows[0]["image"], rows[0]["note"]) == ("moved", "another eye")
    assert counts == [{"done": 1, "remaining": 2}] * 2


def test_masked_responses_contain_no_name_or_metadata(store):
    session = Session(store, is_masked=True)
    client = create_client(session)
    page = client.get("images", dataset=DATASET, search="P-017", column="age", value="61")
    assert len(page.json["rows"]) == 5
    aliases = [row["image"] for row in page.json["rows"]]
    aliases.append(session.get_display_name(ImageName(DATASET, "removed later")).image)
    responses = [page, client.get("session"), *(client.get("image", image=alias) for alias in aliases)]
    text = "".join(response.text for response in responses).replace("reviewed", "")
    assert [word for word in (DATASET, 'later"', "later'", "broken", "P-017", "Q-204", '"age"') if word in text] == []
    rejected = (
        client.get("image", dataset=DATASET, image="later"),
        client.post("query", {}),
        client.get("visits"),
        client.get("images", order="subject"),
    )
    assert [response.status_code for response in rejected] == [400, 404, 404, 400]


def test_later_photograph_is_warped_onto_the_earlier(client):
    name = {"dataset": DATASET, "image": NAME}
    responses = (client.get("photograph", **name), client.get("aligned", **name, other_dataset=DATASET, other="later"))
    earlier, aligned = (
        cv2.imdecode(np.frombuffer(response.data, np.uint8), 0)[200:700, 200:700] for response in responses
    )
    assert np.abs(earlier.astype(int) - aligned).mean() < 1  # grey levels; about 5 without alignment


def test_only_columns_of_image_names_are_linked():
    rows = [["a", "01", "01", "01"], [None, "01", "02", "note"], [None, "02", "02", None]]
    links = find_links(["dataset", "worst", "subject", "remark"], rows, {"01": ["a", "b"], "02": ["b"]}, None)
    assert [row[1]["dataset"] for row in links] == ["a", None, "b"]
    assert not any(row[0] or row[2] or row[3] for row in links)
