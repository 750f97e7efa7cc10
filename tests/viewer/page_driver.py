"""Helpers that drive the viewer with real keys and clicks."""

import os
from urllib.parse import urlencode

from playwright.sync_api import expect

DATASET = "viewed"
NAME = "&lt;b&gt; é" if os.name == "nt" else "<img src=x onerror=alert(1)> & é"  # must be shown as text
TIMEOUT_SECONDS = 120


def open_screen(page, url, **parameters):
    page.goto(f"{url}#{urlencode(parameters)}")


def wait_for_image(page, name):
    expect(page.locator("#name")).to_have_text(f"{DATASET} / {name}")


def open_image(page, url, name=NAME):
    open_screen(page, url, screen="image", dataset=DATASET, image=name)
    wait_for_image(page, name)


def press_keys(page, keys):
    """Press each of the space-separated `keys`."""
    for key in keys.split():
        page.keyboard.press(key)


def type_text(locator, text):
    """Replace a field's text, one keystroke at a time."""
    locator.click()
    locator.press("ControlOrMeta+a")
    locator.press_sequentially(text)


def wait_until_saved(page):
    expect(page.locator("#saving")).not_to_contain_text("Saving")
    assert page.locator("#saving").inner_text() == "Saved", page.locator("#unsaved, #message").all_inner_texts()


def to_window_position(page, xy):
    """Convert the photograph position `xy`, x + iy, to the window's [x, y]."""
    script = "([x, y]) => { const p = new DOMPoint(x, y).matrixTransform(canvas.getScreenCTM()); return [p.x, p.y] }"
    return page.evaluate(script, [xy.real, xy.imag])


def click_photograph(page, xy):
    page.mouse.click(*to_window_position(page, xy))


def get_midpoint(result, segment):
    graph = result.build_vasculature().graph
    centreline = graph.point_groups.split(graph.xy)[segment]
    return complex(centreline[len(centreline) // 2])


def list_correction_kinds(store, name=NAME):
    return [edit.kind for edit in store.image(DATASET, name).edits]


def list_queued_images(store):
    return [row["image"] for row in store.review_queue(DATASET).images]
