"""The edit queue: the store ends up with exactly what the screen shows, whatever fails on the way."""

import random
from unittest.mock import Mock

import psutil
import pytest
from playwright.sync_api import expect

from retigraph import StoreError, server
from retigraph.store.review import GradingTransaction
from retigraph.viewer import editing
from tests.viewer.page_driver import (
    DATASET,
    NAME,
    click_photograph,
    get_midpoint,
    list_correction_kinds,
    open_image,
    open_screen,
    press_keys,
    wait_for_image,
    wait_until_saved,
)

OPPOSITE_LABELS = {"artery": "vein", "vein": "artery", "unknown": "artery"}
RANDOM_INPUTS = (
    *(
        "n",
        "s",
        "q",
        "]",
        "f",
        "a",
        "v",
        "u",
        "b",
        "d",
        "x",
        "x x",
        "e",
        "t",
        "g",
        "r",
        "Shift+R",
        "z",
        "Control+z",
        "y",
    ),
    *("w +", "k", "j 2", "l click click", "m ArrowUp", "i +", "o ArrowLeft", "-", "Backspace", "3"),
    *("Enter", "Escape", "click") * 4,
)
READ_SCREEN = """() => ({
    avr: document.querySelector("#avr").textContent,
    labels: [...document.querySelectorAll("#vessels > g")].map((shape) => shape.classList[0]),
    dropped: [...document.querySelectorAll("#vessels > .dropped")].map((shape) => Number(shape.dataset.segment)),
    corrections: [...document.querySelectorAll("#corrections button")].map((item) => item.textContent.split(":")[0]),
    is_reviewed: document.querySelector("#reviewed").children.length > 0,
    is_gradable: !document.querySelector("#verdict").textContent.includes("not gradable"),
})"""
RECORD_EDIT_IDS = """() => {
    const createId = crypto.randomUUID.bind(crypto);
    window.editIds = [];
    crypto.randomUUID = () => editIds[editIds.push(createId()) - 1];
}"""
READ_STATE = "async (name) => (await import('./static/state.js')).state[name]"


def find_root(result, tree):
    return next(row for row in result.tables["segments"] if row.get("tree") == tree and row.get("parent") is None)


def test_queued_edits_apply_to_the_trees_that_were_on_the_screen(page, url, store, block_server):
    """Dropping part of the first tree renumbers the trees while flips of the second and third are pending."""
    before = store.image(DATASET, NAME)
    roots = [find_root(before, tree) for tree in (2, 3)]
    # Cutting its primary vessel here divides the first tree into two of similar length.
    trunk = before.table("segments").query("tree == 1 and primary and 1.3 < distance_dd < 2.2")
    cut_segment = int(trunk["length_px"].idxmax())
    may_save = block_server()
    open_image(page, url)
    click_photograph(page, get_midpoint(before, cut_segment))
    press_keys(page, "d n f n f")
    expect(page.locator("#saving")).to_have_text("Saving 3…")
    for root in roots:
        expect(page.locator(f"#vessels [data-segment='{root['id']}']")).to_contain_class(OPPOSITE_LABELS[root["label"]])
    may_save.set()
    wait_until_saved(page)
    result = store.image(DATASET, NAME)
    saved_roots = [result.tables["segments"][root["id"]] for root in roots]
    assert [row["tree"] for row in saved_roots] != [2, 3]
    assert [row["label"] for row in saved_roots] == [OPPOSITE_LABELS[root["label"]] for root in roots]
    assert [row["id"] for row in result.tables["trees"] if row["corrected"]] == sorted(
        row["tree"] for row in saved_roots
    )


def test_late_response_does_not_change_the_next_image(page, url, store, block_server):
    may_save = block_server()
    open_image(page, url)
    press_keys(page, "n f")
    open_image(page, url, "later")
    shapes = page.locator("#vessels").inner_html()
    may_save.set()
    wait_until_saved(page)
    wait_for_image(page, "later")
    assert page.locator("#vessels").inner_html() == shapes
    assert list_correction_kinds(store) == ["label"]
    assert list_correction_kinds(store, "later") == []


def test_reload_during_a_save_loses_nothing_and_repeats_nothing(page, url, store, block_server):
    may_save = block_server()
    open_image(page, url)
    press_keys(page, "n f n f t")
    page.reload()
    may_save.set()
    expect(page.locator("#corrections li")).to_have_count(3)
    assert list_correction_kinds(store) == ["label", "label", "orientation"]


def test_rejected_edit_keeps_later_corrections_but_stops_undo_and_review(page, url, store, block_server):
    may_save = block_server()
    open_image(page, url)
    press_keys(page, "t o")
    result = store.image(DATASET, NAME)
    click_photograph(page, complex(result.disc_x, result.disc_y))
    press_keys(page, "z n u r")
    may_save.set()
    expect(page.locator("#unsaved li")).to_contain_text(["Move the fovea", "Undo", "Mark as reviewed"])
    expect(page.locator("#saving")).to_have_text("Not saved")
    assert list_correction_kinds(store) == ["orientation", "label"]
    assert store.image(DATASET, NAME).reviewed_by is None


def test_edit_of_an_image_that_someone_else_changed_is_rejected(page, url, store):
    open_image(page, url)
    store.correct(DATASET, NAME, "orientation", upside_down=True, grader="other")
    press_keys(page, "n f")
    expect(page.locator("#unsaved")).to_contain_text("someone else has changed this image")
    expect(page.locator("#corrections")).to_contain_text("other")
    assert list_correction_kinds(store) == ["orientation"]


def test_failure_after_the_commit_is_reported_as_saved(page, url, store, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("retigraph.workflows.study.finalize.finalize_image", Mock(side_effect=StoreError("disk full")))
        open_image(page, url)
        press_keys(page, "g n u")
        expect(page.locator("#unsaved")).to_contain_text("the edit is saved, but")
        wait_until_saved(page)
    assert list_correction_kinds(store) == ["gradable", "label"]


@pytest.mark.parametrize("is_committed", [False, True])
def test_edit_is_saved_once_when_the_connection_fails_around_its_commit(page, url, store, monkeypatch, is_committed):
    def fail_to_save(*arguments):
        if is_committed:
            apply_edit(*arguments)
        raise StoreError("cannot reach Neo4j")

    apply_edit = editing.apply_edit
    open_image(page, url)
    with monkeypatch.context() as patch:
        patch.setattr(editing, "apply_edit", fail_to_save)
        press_keys(page, "n d")
        expect(page.locator("#unsaved")).to_contain_text("cannot reach Neo4j")
    expect(page.locator("#saving")).to_have_text("Not saved")
    page.get_by_role("button", name="Try again").click()
    wait_until_saved(page)
    expect(page.locator("#corrections li")).to_have_count(1)
    assert list_correction_kinds(store) == ["drop"]


@pytest.mark.restarts_server
def test_edits_are_saved_once_when_the_database_stops_during_a_save(page, url, store, db, monkeypatch):
    def stop_database_once(transaction):
        monkeypatch.setattr(GradingTransaction, "finish_edit", finish_edit)
        psutil.Process(server.get_status(db).pid).kill()  # a clean stop would wait for this transaction
        finish_edit(transaction)

    if isinstance(db, str):
        pytest.skip("needs the private server, which it stops")
    finish_edit = GradingTransaction.finish_edit
    monkeypatch.setattr(GradingTransaction, "finish_edit", stop_database_once)
    open_image(page, url)
    expect(page.locator("#progress")).not_to_be_empty()
    press_keys(page, "n f t")
    wait_until_saved(page)
    expect(page.locator("#corrections li")).to_have_count(2)
    assert list_correction_kinds(store) == ["label", "orientation"]


def test_stopped_viewer_lists_what_was_not_saved(page, url, running_viewers, store):
    open_image(page, url)
    expect(page.locator("#progress")).not_to_be_empty()
    running_viewers.close()
    press_keys(page, "g")
    expect(page.locator("#unsaved")).to_contain_text("Not saved:Reject the image")
    expect(page.locator("#unsaved")).to_contain_text("run `retigraph view`")
    assert list_correction_kinds(store) == []


def read_store_as_screen(store):
    """Return what READ_SCREEN should find."""
    result = store.image(DATASET, NAME)
    return {
        "avr": "–" if result.avr is None else f"{result.avr:.3f}",
        "labels": [row["label"] or "unknown" for row in result.tables["segments"]],
        "dropped": sorted(result.build_vasculature().dropped),
        "corrections": [edit.summary.split(":")[0] for edit in result.edits],
        "is_reviewed": result.reviewed_by is not None,
        "is_gradable": result.gradable,
    }


def test_random_input_leaves_the_screen_and_the_store_in_agreement(page, url, store, monkeypatch):
    def open_only_listed_image():
        open_screen(
            page, url, screen="image", dataset=DATASET, image=NAME, **{"from": "screen=images&search=%C3%A9.jpg"}
        )
        wait_for_image(page, NAME)

    def record_edit(grading, name, revision, edit):
        apply_edit(grading, name, revision, edit)
        saved_ids.add(edit.id)

    rng = random.Random(33)
    automatic = store.image(DATASET, NAME)
    positions = [get_midpoint(automatic, row["id"]) for row in automatic.tables["segments"]] + [-20 + 400j] * 10
    apply_edit = editing.apply_edit
    saved_ids = set()
    monkeypatch.setattr(editing, "apply_edit", record_edit)
    open_only_listed_image()
    page.evaluate(RECORD_EDIT_IDS)
    for _ in range(8):
        for key in " ".join(rng.choices(RANDOM_INPUTS, k=14)).split():
            if key == "click":
                press_keys(page, "0")
                click_photograph(page, rng.choice(positions))
                continue
            will_leave = key == "r" and not page.evaluate(READ_STATE, "tool")
            press_keys(page, key)
            if will_leave:
                expect(page.locator("#rows table")).to_be_visible()
                open_only_listed_image()
        expect(page.locator("#saving")).not_to_contain_text("Saving")
        assert page.evaluate(READ_SCREEN) == read_store_as_screen(store)
        failed_ids = {failure["edit"]["id"] for failure in page.evaluate(READ_STATE, "failures")}
        assert not failed_ids & saved_ids
        assert set(page.evaluate("editIds.splice(0)")) <= failed_ids | saved_ids
        assert "has a bug" not in page.locator("#unsaved").inner_text()
        if page.evaluate(READ_STATE, "tool"):
            press_keys(page, "Escape")
    assert len(saved_ids) >= 15
