"""The review queue, claims, masked grading and second grading."""

import threading
from collections import Counter

import pytest
from playwright.sync_api import expect

from retigraph.viewer import lists, routes
from retigraph.workflows.grading import Grading
from tests.viewer.page_driver import (
    DATASET,
    NAME,
    TIMEOUT_SECONDS,
    list_queued_images,
    open_image,
    open_screen,
    press_keys,
    type_text,
    wait_for_image,
    wait_until_saved,
)

EXPIRE_CLAIMS = "MATCH (image:Image {dataset: $dataset}) SET image.claimed_until = timestamp() - 1"


def start_reviewing(page, url, expected_name):
    open_screen(page, url, screen="review", dataset=DATASET)
    expect(page.locator("#start")).to_be_visible()
    press_keys(page, "Enter")
    wait_for_image(page, expected_name)


def review_with_note(page, note):
    press_keys(page, "/")
    page.keyboard.type(note)
    press_keys(page, "Enter r")


class ClaimLog:
    """The claims that the server has finished, for which a test can wait."""

    def __init__(self):
        self.counts = Counter()
        self.condition = threading.Condition()

    def record(self, grader, name):
        with self.condition:
            self.counts[grader, name] += 1
            self.condition.notify_all()

    def wait_for(self, grader, name, count=1):
        with self.condition:
            assert self.condition.wait_for(lambda: self.counts[grader, name] >= count, TIMEOUT_SECONDS)


@pytest.fixture
def claims(monkeypatch):
    def claim_and_record(grading, dataset, name, grader):
        status = claim_image(grading, dataset, name, grader)
        log.record(grader, name)
        return status

    log = ClaimLog()
    claim_image = Grading.claim_image
    monkeypatch.setattr(Grading, "claim_image", claim_and_record)
    return log


def test_review_with_one_key_and_resume_in_another_viewer(page, start_viewer, store, block_server, monkeypatch):
    monkeypatch.setattr(lists, "PAGE_SIZE", 1)
    first, second, third = list_queued_images(store)
    open_screen(page, start_viewer(), screen="review", dataset=DATASET)
    for tab in ("Cypher", "Review queue"):
        page.get_by_role("link", name=tab).click()
    expect(page.locator("#about")).to_have_text("0 done, 3 remaining")
    type_text(page.locator("#grader"), "Grader A")
    may_save = block_server()
    for keys, expected_name in (("Enter Enter", first), ("n u r", second), (".", third)):
        press_keys(page, keys)
        wait_for_image(page, expected_name)
    may_save.set()
    expect(page.locator("#progress")).to_have_text("1 done, 2 remaining")
    press_keys(page, "r")
    expect(page.locator("tbody a")).to_have_text([second])
    wait_until_saved(page)
    reviewed = store.image(DATASET, first)
    assert (reviewed.reviewed_by, reviewed.corrections) == ("Grader A", 1)
    open_screen(page, start_viewer(), screen="review", dataset=DATASET)
    expect(page.locator("#about")).to_have_text("2 done, 1 remaining")


def test_claims_are_renewed_while_an_image_is_open(page, url, store, claims, monkeypatch):
    monkeypatch.setattr(routes, "CLAIM_RENEWAL_SECONDS", 0.5)
    grading = Grading(store.database)
    first, second, third = list_queued_images(store)
    assert grading.claim_image(DATASET, first, "other") == "claimed"
    start_reviewing(page, url, second)
    claims.wait_for("first", third)
    store.query(EXPIRE_CLAIMS, write=True, dataset=DATASET)
    for name in (second, third):
        claims.wait_for("first", name, claims.counts["first", name] + 2)  # one may have begun before the expiry
        assert grading.claim_image(DATASET, name, "other") == "taken"


def test_two_graders_across_a_lapsed_claim_lose_no_review(open_page, start_viewer, store, claims):
    first, second, third = list_queued_images(store)
    page_a = open_page()
    start_reviewing(page_a, start_viewer("A"), first)
    claims.wait_for("A", second, count=2)  # by the prefetch, and by the first renewal
    store.query(EXPIRE_CLAIMS, write=True, dataset=DATASET)

    page_b = open_page()
    start_reviewing(page_b, start_viewer("B"), first)
    for note, next_name in (("note 1", second), ("note 2", third)):
        review_with_note(page_b, note)
        wait_for_image(page_b, next_name)
    wait_until_saved(page_b)

    page_a.bring_to_front()
    press_keys(page_a, "r")
    expect(page_a.locator("#about")).to_have_text("2 done, 1 remaining")  # B has claimed the third
    wait_until_saved(page_a)
    reviews = {
        name: [(review.grader, review.reason) for review in store.reviews(DATASET, name)] for name in (first, second)
    }
    assert reviews == {first: [("B", "note 1"), ("A", None)], second: [("B", "note 2")]}


def test_edit_after_a_review_shows_it_as_a_review_of_another_revision(page, url, store):
    reviewed = store.review(DATASET, NAME, grader="other", reason="fine")
    open_image(page, url)
    expect(page.locator("#reviewed")).to_contain_text("Reviewed by other")
    press_keys(page, "Shift+R")
    expect(page.locator("#unsaved")).to_contain_text("no review by first")
    press_keys(page, "s f")
    expect(page.locator("#other-reviews")).to_contain_text(f"AVR was {reviewed.avr:.3f} · fine")
    expect(page.locator("#reviewed")).to_be_empty()
    assert NAME in list_queued_images(store)


def test_image_cannot_be_reviewed_before_it_is_displayed(page, url, store, block_server):
    may_load = block_server(routes, "send_photograph")
    open_screen(page, url, screen="image", dataset=DATASET, image=NAME)
    expect(page.locator(".viewer")).to_be_attached()
    press_keys(page, "r")
    expect(page.locator("#message")).to_contain_text("still loading")
    may_load.set()
    wait_for_image(page, NAME)
    assert store.image(DATASET, NAME).reviewed_by is None


def test_masked_page_contains_no_name_or_metadata(page, start_viewer, store):
    page.goto(start_viewer(is_masked=True, dataset=DATASET))
    expect(page.locator("tbody a")).to_have_count(3)
    expect(page.get_by_role("link", name="Cypher")).to_be_hidden()
    text = page.locator("main").text_content()
    press_keys(page, "Enter")
    expect(page.locator("#avr")).not_to_be_empty()
    text += page.locator("main").text_content()
    assert [word for word in (NAME, "later", "P-017", "Q-204", DATASET) if word in text.replace("eviewed", "")] == []
    press_keys(page, "r")
    wait_until_saved(page)
    assert store.review_queue(DATASET).done == 1


def test_second_grader_neither_sees_nor_blocks_the_first(open_page, start_viewer, store):
    automatic = store.image(DATASET, "later")
    store.correct(DATASET, "later", "label", tree=1, label="unknown", grader="first")
    store.review(DATASET, "later", grader="first")
    store.sample_for_regrading(DATASET, 1)
    first_page = open_page()
    open_image(first_page, start_viewer(), "later")

    page = open_page()
    start_reviewing(page, start_viewer("second", is_regrading=True, dataset=DATASET), "later")
    expect(page.locator("#avr")).to_have_text(f"{automatic.avr:.3f}")
    expect(page.locator("#corrections li, #reviewed li, #other-reviews li")).to_have_count(0)
    press_keys(page, "g r")
    expect(page.locator("#about")).to_have_text("1 done, 0 remaining")
    page.get_by_role("link", name="Images").click()
    expect(page.locator("tbody td")).to_have_text([DATASET, "later", "second"])

    first_page.bring_to_front()
    review_with_note(first_page, "again")
    wait_until_saved(first_page)
    results = [grading.image(DATASET, "later") for grading in (store, store.second_grading())]
    assert [(result.reviewed_by, result.review_reason, result.gradable) for result in results] == [
        ("first", "again", True),
        ("second", None, False),
    ]
