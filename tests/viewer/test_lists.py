"""The list of images, the comparison of visits and the Cypher screen."""

import json
import threading

import pytest
from playwright.sync_api import expect

import retigraph
from retigraph.viewer import cypher, lists
from tests.viewer.browser import IS_FIREFOX
from tests.viewer.page_driver import (
    DATASET,
    NAME,
    TIMEOUT_SECONDS,
    open_image,
    open_screen,
    press_keys,
    type_text,
    wait_for_image,
)


def run_query(page, text, params="{}"):
    type_text(page.locator("#cypher"), text)
    type_text(page.locator("#params"), params)
    press_keys(page, "Control+Enter")


def go_back(page):
    page.evaluate("history.back()")


def test_back_and_reload_keep_the_search_order_and_page(page, url, monkeypatch):
    monkeypatch.setattr(lists, "PAGE_SIZE", 3)
    page.goto(url)
    type_text(page.get_by_label("Search"), "VIEWED/")
    expect(page.locator("#about")).to_have_text("1 to 3 of 5 images")
    for heading in ("image", "image ↑"):
        page.get_by_role("button", name=heading, exact=True).click()
    expect(page.locator("tbody a")).to_have_text(["twin", "moved", "later"])
    expect(page.locator("tr.duplicate")).to_contain_text("duplicate of later")
    page.get_by_role("button", name="Next").click()
    page.get_by_role("link", name=NAME).click()
    expect(page.locator("#metadata")).to_contain_text("age 61")
    for navigate in (go_back, type(page).reload):
        navigate(page)
        expect(page.locator("tbody a")).to_have_text(["broken", NAME])
        expect(page.get_by_label("Search")).to_have_value("VIEWED/")


def test_back_restores_the_scroll_position(page, url):
    page.set_viewport_size({"width": 1400, "height": 220})
    open_screen(page, url, screen="images", dataset=DATASET)
    link = page.get_by_role("link", name="twin")
    link.scroll_into_view_if_needed()
    scroll_offset = page.locator("main").evaluate("main => main.scrollTop")
    assert scroll_offset > 50
    link.click()
    wait_for_image(page, "twin")
    go_back(page)
    expect(link).to_be_visible()
    expect(page.locator("main")).to_have_js_property("scrollTop", scroll_offset)


def test_typed_search_and_filters(page, url):
    page.goto(url)
    page.get_by_label("Dataset").select_option(DATASET)
    type_text(page.get_by_label("Search"), "Moved.JPG")
    expect(page.locator("tbody a")).to_have_text(["moved"])
    type_text(page.get_by_label("Search"), "p-017")
    expect(page.locator("tbody a")).to_have_text([NAME, "later"])
    page.get_by_label("Metadata column").select_option("age")
    type_text(page.get_by_label("Metadata value"), "> 61")
    expect(page.locator("#about")).to_have_text("1 to 1 of 1 image")
    page.get_by_label("Status").select_option("failed or refused")
    expect(page.locator("#about")).to_have_text("0 images")


def test_two_visits_show_intervals_and_warn_of_a_rejected_photograph(page, url, store):
    store.correct(DATASET, "later", "gradable", gradable=False)
    open_image(page, url, "later")
    page.get_by_role("link", name="Compare with visit 1").click()
    expect(page.locator("#first")).to_contain_text(f"{NAME}, visit 1")
    expect(page.locator("#warnings")).to_contain_text("later is not gradable")
    comparison = retigraph.compare(store.image(DATASET, NAME), store.image(DATASET, "later"))
    words = page.locator(".headline").inner_text().replace("−", "-").split()
    expected = [comparison.avr_change, comparison.avr_change_low, comparison.avr_change_high]
    assert [float(words[index]) for index in (3, -3, -1)] == pytest.approx(expected, abs=0.001)
    cells = page.locator("#rows td:nth-child(4)").all_inner_texts()
    assert len(cells) == page.locator("#matches > g").count()
    displayed = sorted(float(cell.replace("−", "-")) for cell in cells if cell != "–")
    assert displayed == pytest.approx(sorted(1000 * comparison.vessels["tortuosity_change"].dropna()), abs=0.006)
    press_keys(page, "Space")
    expect(page.locator("#later")).to_have_css("opacity", "1")


def test_photographs_that_do_not_register_are_shown_side_by_side(page, url, monkeypatch):
    monkeypatch.setattr("retigraph.workflows.study.compare.compare_records", lambda *_: None)
    open_screen(page, url, screen="visits", dataset=DATASET, image=NAME, other_dataset=DATASET, other="later")
    expect(page.locator("#warnings")).to_contain_text("Shown side by side")
    left, right = (page.locator(selector).bounding_box() for selector in ("#photograph", "#later"))
    assert min(left["width"], right["width"]) > 300
    assert right["x"] >= left["x"] + left["width"] - 1
    expect(page.locator("#later")).to_be_in_viewport()


def test_query_shows_small_numbers_and_image_links_and_survives_back(page, url):
    open_screen(page, url, screen="cypher")
    text = "RETURN $name AS name, 0.0004"
    run_query(page, text, json.dumps({"name": "later", "dataset": DATASET}))
    expect(page.locator("tbody td")).to_have_text(["later", "0.0004"])
    page.get_by_role("link", name="later").click()
    wait_for_image(page, "later")
    for navigate in (go_back, type(page).reload):
        navigate(page)
        expect(page.locator("tbody td")).to_have_text(["later", "0.0004"])
        expect(page.locator("#cypher")).to_have_value(text)


def test_query_errors_fit_this_page_and_clear_when_the_query_changes(page, url):
    message = page.locator("#message")
    open_screen(page, url, screen="cypher")
    for text, params, expected in (
        ("CREATE ()", "{}", "this page is read-only"),
        ("RETURN $a", "{a: 1}", "not JSON"),
        ("RETURN $a", "[1]", "must be a JSON object"),
    ):
        run_query(page, text, params)
        expect(message).to_contain_text(expected)
        expect(message).not_to_contain_text("--")
    page.locator("#library").select_option(index=1)
    expect(message).to_be_empty()
    open_screen(
        page,
        url,
        screen="cypher",
        cypher="MATCH (i:Image) WITH i LIMIT 1 UNWIND range(1, 2000) AS n RETURN i.avrr",
        ran=1,
    )
    expect(message).to_contain_text("avrr")
    expect(page.locator("#about")).to_contain_text("The first 1,000 rows")
    page.locator("#cypher").press("Backspace")
    expect(message).to_be_empty()


@pytest.mark.skipif(IS_FIREFOX, reason="Firefox saves the file, but sends Playwright no download event")
def test_downloaded_csv_escapes_formulas(page, url):
    open_screen(page, url, screen="cypher", cypher="RETURN '=1+1' AS text, 2 AS n")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    assert download.value.path().read_text() == "text,n\n'=1+1,2\n"


def test_slow_query_is_aborted_by_another_query_or_screen(page, url, monkeypatch):
    def run_slowly(session, query):
        if query.cypher == "RETURN 1":
            may_respond.wait(TIMEOUT_SECONDS)
        return run_immediately(session, query)

    run_immediately = cypher.run_query
    may_respond = threading.Event()
    monkeypatch.setattr(cypher, "run_query", run_slowly)
    open_screen(page, url, screen="cypher")
    for interrupt in (lambda: run_query(page, "RETURN 'later'"), page.get_by_role("link", name="Review queue").click):
        run_query(page, "RETURN 1")
        expect(page.locator("#about")).to_have_text("Running…")
        with page.expect_event("requestfailed"):
            interrupt()
        expect(page.locator("tbody")).to_contain_text("later")
    may_respond.set()
    expect(page.locator("#message")).to_be_empty()
