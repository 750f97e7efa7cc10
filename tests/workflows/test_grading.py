"""Corrections, reviews, the queue and second grading, in a real store."""

import io
from dataclasses import replace
from datetime import UTC, datetime

import pandas as pd
import pytest

from retigraph import InputError
from retigraph.analysis.rasterise import AV_COLOURS
from retigraph.store.review_migration import migrate_gradings
from retigraph.store.review_queue import AVR_CHANGED_CONCERN
from retigraph.workflows.grading import Grading, StaleError
from tests.known_answers import covers_columns
from tests.phantoms import draw_phantom, make_star
from tests.quick import (
    UNPATCHED_BUILD_GRAPH,
    write_av_mask,
    write_disc_mask,
    write_image,
    write_photograph,
)  # noqa: F401
from tools import generate_review_query

NAMES = ["a", "b", "c"]
DRAWING = {"points": [[300, 300], [400, 400]], "label": "vein", "width_px": 6}


@pytest.fixture
def dataset(cli, db, tmp_path, request):
    """The name of a dataset of three phantoms."""
    for subject_index, name in enumerate(NAMES):
        write_photograph(tmp_path / "in" / f"{name}.png", subject_index)
        write_av_mask(tmp_path / "av" / f"{name}.png", subject_index)
        write_disc_mask(tmp_path / "disc" / f"{name}.png", subject_index)
    # A camera of its own keeps other tests' photographs out of its estimated scale.
    options = ("--av", tmp_path / "av", "--disc", tmp_path / "disc", "--camera", request.node.name)
    cli("run", tmp_path / "in", *options, "--dataset", request.node.name, "--db", db)
    return request.node.name


def flip_first_tree(grading, dataset, image="a", **options):
    label = "vein" if grading.image(dataset, image).tables["trees"][0]["label"] == "artery" else "artery"
    return grading.correct(dataset, image, "label", tree=1, label=label, **options)


def list_queued_images(store, dataset):
    """Return the queue's names, sorted, after checking that the library query and the count agree with it."""
    queue = store.review_queue(dataset)
    names = [row["image"] for row in queue.images]
    assert store.query("images_to_review", dataset=dataset)["image"].tolist() == names
    assert queue.remaining == len(names)
    return sorted(names)


def summarise_reviews(store, dataset, image="a"):
    return [(review.grader, review.reason, review.in_force) for review in store.reviews(dataset, image)]


def test_library_query_is_generated_from_the_queue_definition():
    assert generate_review_query.QUERY_PATH.read_text(encoding="utf-8") == generate_review_query.build_query()


@covers_columns("images", "reviewed_by", "reviewed_at", "review_reason")
def test_corrections_and_reviews_survive_analyze_and_run_and_are_exported(cli, db, store, dataset, tmp_path):
    automatic = store.image(dataset, "a")
    flipped = flip_first_tree(store, dataset, grader="Grader 1", reason="pale, and narrow")
    assert abs(flipped.avr - automatic.avr) > 0.005
    assert flipped.crae_um == pytest.approx(flipped.crae_px * flipped.um_per_px)
    assert flipped.edits[0].automatic == automatic.tables["trees"][0]["label"]
    latest = store.correct(dataset, "a", "gradable", gradable=True)
    reviewed = store.review(dataset, "a", grader=" Grader 2 ", reason="fine", revision=latest.revision)
    assert (datetime.now(UTC) - datetime.fromisoformat(reviewed.reviewed_at)).days == 0
    cli("analyze", "--dataset", dataset, "--method", "joshi2014", "--db", db)
    cli("run", tmp_path / "in", "--dataset", dataset, "--db", db)
    cli("export", tmp_path / "out", "--dataset", dataset, "--db", db)
    image = pd.read_csv(tmp_path / "out" / "images.csv").iloc[0]
    assert image[["corrections", "reviewed_by", "review_reason"]].tolist() == [2, "Grader 2", "fine"]
    assert pd.read_csv(tmp_path / "out" / "trees.csv")["corrected"].tolist()[:2] == [True, False]
    corrections = pd.read_csv(tmp_path / "out" / "corrections.csv")
    assert corrections["number"].tolist() == [1, 2]
    assert corrections.loc[0, ["kind", "grader", "reason", "in_force"]].tolist() == [
        "label",
        "Grader 1",
        "pale, and narrow",
        True,
    ]
    assert list_queued_images(store, dataset) == ["b", "c"]
    assert store.review_queue(dataset).done == 1
    assert store.unreview(dataset, "a").reviewed_by is None
    assert list_queued_images(store, dataset) == NAMES


def test_every_review_is_kept_and_is_in_force_only_for_its_revision(store, dataset):
    grading = Grading(store.database)
    automatic = store.review(dataset, "a", grader="B", reason="B's note")
    assert store.review(dataset, "a", grader="A").reviewed_by == "A"
    assert summarise_reviews(store, dataset) == [("B", "B's note", True), ("A", None, True)]
    assert grading.unreview(dataset, "a", grader="A").review_reason == "B's note"
    with pytest.raises(InputError, match="no review by A"):
        grading.unreview(dataset, "a", grader="A")

    flipped = flip_first_tree(store, dataset)
    assert (flipped.reviewed_by, flipped.reviewed_at, flipped.review_reason) == (None, None, None)
    assert list_queued_images(store, dataset) == NAMES
    store.review(dataset, "a", grader="C")
    assert store.undo(dataset, "a").reviewed_by == "B"
    assert store.redo(dataset, "a").reviewed_by == "C"
    store.undo(dataset, "a")
    assert store.correct(dataset, "a", "draw", **DRAWING).reviewed_by is None  # one correction, but not C's
    assert [(review.revision, review.avr) for review in grading.reviews(dataset, "a")] == [
        (result.revision, result.avr) for result in (automatic, automatic, flipped)
    ]


def test_undo_restores_the_automatic_result_and_redo_the_corrected_one(store, dataset):
    def get_state(result):
        return result.values | {"revision": 0}, result.tables["segments"], result.edits

    automatic = store.image(dataset, "a")
    flipped = flip_first_tree(store, dataset)
    drawn = store.correct(dataset, "a", "draw", **DRAWING)
    assert len(drawn.tables["segments"]) > len(automatic.tables["segments"])
    assert len(drawn.graph.ends) == len(automatic.tables["segments"])
    assert [get_state(store.undo(dataset, "a")) for _ in range(2)] == [get_state(flipped), get_state(automatic)]
    assert store.undone(dataset, "a") == 2
    assert [get_state(store.redo(dataset, "a")) for _ in range(2)] == [get_state(flipped), get_state(drawn)]
    store.undo(dataset, "a")
    assert store.correct(dataset, "a", "eye", eye="right").eye == "right"
    with pytest.raises(InputError, match="no correction to redo"):
        store.redo(dataset, "a")
    with pytest.raises(InputError, match="no correction to undo"):
        store.undo(dataset, "b")


def test_rejected_or_repeated_requests_record_nothing(store, dataset):
    before = store.image(dataset, "a")
    with pytest.raises(StaleError):
        flip_first_tree(store, dataset, revision=before.revision - 1)
    with pytest.raises(StaleError):
        store.review(dataset, "a", grader="Grader 1", revision=before.revision - 1)
    with pytest.raises(InputError, match="grader's name"):
        store.review(dataset, "a", grader=" ")
    with pytest.raises(InputError, match="has no image"):
        store.review(dataset, "z", grader="Grader 1")
    with pytest.raises(InputError, match="lies on the disc"):
        store.correct(dataset, "a", "draw", **DRAWING | {"points": [[245, 250], [265, 262]]})
    assert store.image(dataset, "a").values == before.values
    grading = Grading(store.database, request_id="correction")
    for _ in range(2):
        result = flip_first_tree(grading, dataset, revision=before.revision)
        replace(grading, request_id="review").review(dataset, "a", grader="Grader 1")
    assert (len(result.edits), result.revision) == (1, before.revision + 1)
    assert summarise_reviews(store, dataset) == [("Grader 1", None, True)]


def test_disc_and_gradable_corrections_update_the_scale_and_the_queries(store, dataset):
    before = store.image(dataset, "a")
    for name in "bc":
        store.correct(dataset, name, "gradable", gradable=False)
    assert store.query("avr_by_dataset", dataset=dataset)["left_out"][0] == 2
    assert list_queued_images(store, dataset) == ["a"]
    after = store.correct(
        dataset, "a", "disc", x=before.disc_x + 4, y=before.disc_y, diameter=1.1 * before.disc_diameter_px
    )
    assert after.disc_x == before.disc_x + 4
    assert after.um_per_px == pytest.approx(before.um_per_px / 1.1)


def test_lost_correction_or_changed_avr_requeues_a_reviewed_image(cli, db, store, dataset, tmp_path, monkeypatch):
    def run_with_mask(vessels):
        monkeypatch.setattr("retigraph.ingest.build.build_graph", UNPATCHED_BUILD_GRAPH)
        write_image(tmp_path / "av" / "a.png", AV_COLOURS[draw_phantom(vessels, 512)[1].classes])
        cli("run", tmp_path / "in" / "a.png", "--av", tmp_path / "av", "--dataset", dataset, "--db", db)
        return store.image(dataset, "a")

    segments = store.image(dataset, "a").tables["segments"]
    widest = max((row for row in segments if row.get("in_avr")), key=lambda row: row["zone_b_width_px"])
    store.correct(dataset, "a", "label", tree=widest["tree"], label="unknown")
    store.review(dataset, "a", grader="Grader 1")
    lost = run_with_mask(make_star()[:6] + make_star()[7:])
    assert (lost.corrections, lost.edits[0].in_force) == (0, False)
    assert list_queued_images(store, dataset) == NAMES
    assert store.review_queue(dataset).images[0]["concerns"][0] == lost.edits[0].summary
    store.review(dataset, "a", grader="Grader 1")
    assert list_queued_images(store, dataset) == ["b", "c"]
    restored = run_with_mask(make_star()[1:])  # the vein returns, and the widest artery goes
    assert (restored.corrections, restored.lost_corrections, restored.zone_b_veins) == (1, None, 5)
    assert list_queued_images(store, dataset) == NAMES
    assert store.review_queue(dataset).images[0]["concerns"] == [AVR_CHANGED_CONCERN]


def test_second_grading_is_independent_of_the_first(cli, db, store, dataset):
    automatic = store.image(dataset, "a")
    second = store.second_grading()
    with pytest.raises(InputError, match="has 0"):
        store.sample_for_regrading(dataset, 1)
    flip_first_tree(store, dataset)
    first = store.review(dataset, "a", grader="Grader 1", reason="odd")
    store.review(dataset, "b", grader="Grader 1")
    sample = store.sample_for_regrading(dataset, 1, seed=3)
    assert len(sample) == 1
    assert store.sample_for_regrading(dataset, 1, seed=4) == sample
    assert "0 regraded, 2 to go" in cli("regrade", "--dataset", dataset, "--sample", 2, "--db", db).stderr

    blind = second.image(dataset, "a")
    assert blind.avr == pytest.approx(automatic.avr)
    assert (len(blind.edits), blind.corrections, blind.reviewed_by, blind.review_reason) == (0, 0, None, None)
    drawn = second.correct(dataset, "a", "draw", **DRAWING, grader="Grader 2", revision=blind.revision)
    assert drawn.avr != blind.avr
    assert second.undo(dataset, "a").avr == blind.avr
    redone = second.redo(dataset, "a")
    assert redone.avr == drawn.avr
    assert store.image(dataset, "a").values == first.values
    with pytest.raises(StaleError):
        second.review(dataset, "a", grader="Grader 2", revision=drawn.revision)
    store.undo(dataset, "a", revision=first.revision)
    store.redo(dataset, "a")
    second.review(dataset, "a", grader="Grader 2", revision=redone.revision)

    assert second.review_queue(dataset).images == [{"dataset": dataset, "image": "b"}]
    with pytest.raises(InputError, match="not in the second grader's sample"):
        second.image(dataset, "c")
    pairs = pd.read_csv(io.StringIO(cli("regrade", "--dataset", dataset, "--pairs", "--db", db).stdout))
    assert pairs[["first_avr", "second_avr"]].values.tolist() == [pytest.approx([first.avr, drawn.avr])]


def test_format_2_reviews_become_records_and_corrections_are_renumbered(store, dataset):
    for name in "ab":
        flip_first_tree(store, dataset, name)
        store.correct(dataset, name, "gradable", gradable=True)
    store.undo(dataset, "a")
    store.query(
        """MATCH (image:Image {dataset: $dataset})-[:HAS_CORRECTION|HAS_UNDONE]->(c)
        SET c.time = '2026-01-0' + toString(2 * c.number - 1) + 'T00:00:00+00:00'
        SET c.number = 2 * c.number, c.revision = null
        SET image += {reviewed_by: 'A', reviewed_at: '2026-01-02T00:00:00+00:00', review_reason: 'old'}""",
        write=True,
        dataset=dataset,
    )
    for _ in range(2):
        store.database.transact(lambda run: migrate_gradings(run, dataset, NAMES))
    numbers = store.query("MATCH (:Image {dataset: $name})-->(c:Correction|Undone) RETURN c.number AS n", name=dataset)
    assert sorted(numbers["n"]) == [1, 1, 2, 2]
    assert summarise_reviews(store, dataset, "a") == [("A", "old", True)]
    assert summarise_reviews(store, dataset, "b") == [("A", "old", False)]  # it was corrected after the review
    assert [store.image(dataset, name).reviewed_by for name in NAMES] == ["A", None, None]
    assert list_queued_images(store, dataset) == ["b", "c"]
