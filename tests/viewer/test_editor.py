"""The image screen: each kind of correction, the tools' modes, and what is displayed."""

from itertools import combinations

import numpy as np
import pytest
from playwright.sync_api import expect

from retigraph.analysis.corrections.builders import create_context
from retigraph.output.zone_b_vessels import list_zone_b_vessels
from tests.viewer.page_driver import (
    DATASET,
    NAME,
    click_photograph,
    get_midpoint,
    list_correction_kinds,
    open_image,
    open_screen,
    press_keys,
    to_window_position,
    wait_until_saved,
)


@pytest.fixture
def automatic(page, url, store):
    """The uncorrected result of NAME, which is open in the page."""
    open_image(page, url)
    return store.image(DATASET, NAME)


def get_disc_centre(result):
    return complex(result.disc_x, result.disc_y)


def test_flip_by_mouse_then_enter_reload_undo_and_redo(page, automatic, store):
    automatic_avr = f"{automatic.avr:.3f}"
    expect(page.locator("#avr")).to_have_text(automatic_avr)
    segment = automatic.table("segments").query("in_avr and label == 'artery'").nlargest(1, "length_px").iloc[0]
    click_photograph(page, get_midpoint(automatic, segment["id"]))
    page.get_by_role("button", name="Flip").click()
    press_keys(page, "Enter Space")  # the button must not keep the focus
    wait_until_saved(page)
    assert list_correction_kinds(store) == ["label"]
    page.reload()
    expect(page.locator("#corrections li")).to_have_count(1)
    flipped_avr = page.locator("#avr").inner_text()
    assert flipped_avr != automatic_avr
    for keys, expected_avr in (("Control+z", automatic_avr), ("Control+Shift+Z", flipped_avr)):
        press_keys(page, keys)
        expect(page.locator("#avr")).to_have_text(expected_avr)


def test_tooltip_follows_key_edits_and_all_widths_are_in_microns(page, automatic):
    segment = automatic.table("segments").query("in_avr and label == 'vein'").nlargest(1, "length_px").iloc[0]
    click_photograph(page, get_midpoint(automatic, segment["id"]))
    tooltip = page.locator("#tooltip")
    expect(tooltip).to_contain_text("labelvein")
    expect(tooltip).to_contain_text(f"zone B width{segment['zone_b_width_px'] * automatic.um_per_px:.0f} µm")
    press_keys(page, "u")
    expect(tooltip).to_contain_text("labelunknown")
    expect(page.locator("#selected")).to_contain_text("not in AVR: it is neither an artery nor a vein")
    press_keys(page, "w - Enter")
    wait_until_saved(page)
    expect(page.locator("#corrections li").last).to_contain_text(" µm to ")
    assert "px" not in tooltip.inner_text() + page.locator("#corrections").inner_text()
    press_keys(page, "Escape q")
    expect(page.locator("#selected")).to_contain_text("Tree")


def test_reason_is_saved_with_the_edit_and_a_held_undo_key_acts_once(page, automatic, store):
    press_keys(page, "/")
    page.keyboard.type("fades at a fork")  # none of these keys is taken as a command
    press_keys(page, "Enter n u n u Escape")
    for _ in range(5):
        page.keyboard.down("z")
    page.keyboard.up("z")
    wait_until_saved(page)
    (correction,) = store.image(DATASET, NAME).edits
    assert (correction.grader, correction.reason) == ("first", "fades at a fork")
    page.get_by_role("button", name=correction.summary).click()
    expect(page.locator("#marks polyline")).to_have_count(len(correction.value["lines"]))


def test_width_edit_blocks_other_commands_until_it_is_saved(page, automatic, store):
    page.locator("#in-avr tbody tr").first.click()
    press_keys(page, "w - - - - - -")
    for key in ("r", ".", "f", "x", "g", "n", "l", "Shift+R"):
        press_keys(page, key)
        expect(page.locator("#message")).to_contain_text("First save this width edit")
    page.get_by_role("link", name="Images").click()
    expect(page.locator("#rows table")).to_be_visible()
    page.evaluate("history.back()")
    expect(page.locator("#message")).to_contain_text("unsaved width edit is restored")
    press_keys(page, "Control+z Enter")
    wait_until_saved(page)
    result = store.image(DATASET, NAME)
    widest = list_zone_b_vessels(automatic)[0]
    assert ([edit.kind for edit in result.edits], result.reviewed_by) == (["width"], None)
    width_px = result.tables["segments"][widest.segments[0]]["zone_b_width_px"]
    assert width_px == pytest.approx(widest.width_px / 1.02**5, rel=0.005)


def test_quick_exclusion_toggles_branch_and_drop_are_all_saved(page, automatic, store, block_server):
    may_save = block_server()
    page.locator("#in-avr tbody tr").first.click()
    press_keys(page, "x x x Escape n ] ] b ] d")
    may_save.set()
    wait_until_saved(page)
    edits = store.image(DATASET, NAME).edits
    assert [edit.kind for edit in edits] == ["exclude", "exclude", "exclude", "branch", "drop"]
    assert [edit.value["excluded"] for edit in edits[:3]] == [True, False, True]
    expect(page.locator("#vessels .dropped")).to_have_count(1)


def test_drawing_survives_undo_and_a_stray_click_and_two_pieces_are_joined(page, automatic, store):
    fovea = complex(automatic.fovea_x, automatic.fovea_y)  # no vessel is near it
    step_px = 0.08 * automatic.disc_diameter_px
    press_keys(page, "e l")
    for xy in (fovea - step_px, fovea + 9j * step_px):
        click_photograph(page, xy)
    press_keys(page, "Control+z")
    click_photograph(page, complex(-20, automatic.height / 2))
    expect(page.locator("#message")).to_contain_text("outside the photograph")
    click_photograph(page, fovea - 3 * step_px)
    press_keys(page, "Enter v l")
    for xy in (fovea + step_px, fovea + 3 * step_px):
        click_photograph(page, xy)
    press_keys(page, "v")
    wait_until_saved(page)
    drawn = store.image(DATASET, NAME).edits[1].value["lines"][0]["xy"]
    assert [complex(*point) for point in drawn] == pytest.approx([fovea - step_px, fovea - 3 * step_px], abs=2)
    expect(page.locator("#corrections li").last).to_contain_text("Not in AVR: it does not cross zone B")
    click_photograph(page, fovea + 2 * step_px)
    press_keys(page, "k")
    expect(page.locator("#selected")).to_contain_text("Join 1 of")
    press_keys(page, "Enter")
    wait_until_saved(page)
    assert list_correction_kinds(store) == ["eye", "draw", "draw", "join"]
    assert np.abs(store.image(DATASET, NAME).build_vasculature().graph.xy - fovea).min() < step_px / 2


def test_rejected_drawing_can_be_edited_again(page, automatic, store):
    fovea = complex(automatic.fovea_x, automatic.fovea_y)
    press_keys(page, "l")
    for xy in (fovea, fovea + 4):
        click_photograph(page, xy)
    press_keys(page, "a")
    expect(page.locator("#unsaved")).to_contain_text("pixels long")
    page.get_by_role("button", name="Edit again").click()
    click_photograph(page, fovea + 25)
    press_keys(page, "a")
    wait_until_saved(page)
    assert list_correction_kinds(store) == ["draw"]


def test_regrouping_names_arms_when_rejected_and_detaches_a_branch(page, automatic, store):
    context = create_context(automatic)
    junction = next(
        row
        for row in automatic.tables["junctions"]
        if row["kind"] == "bifurcation"
        and row["zone"] == "outer"
        and len(context.list_junction_segments(row["id"])) == 3
        and np.sort(np.abs(context.graph.junctions - complex(row["x"], row["y"])))[1] > 15
    )
    arms = context.list_junction_segments(junction["id"])
    (trunk,) = [arm for arm in arms if context.parent_ids[arm] not in arms]
    daughter = next(arm for arm in arms if arm != trunk)
    press_keys(page, "3")

    def separate_arm(arm):
        click_photograph(page, complex(junction["x"], junction["y"]))
        press_keys(page, "Enter")
        expect(page.locator("#message")).to_contain_text("changed nothing")
        press_keys(page, "Tab " * arms.index(arm) + "2 Enter")

    separate_arm(trunk)
    first, second = ("ABC"[index] for index, arm in enumerate(arms) if arm != trunk)
    expect(page.locator("#unsaved")).to_contain_text(f"arm {first} and arm {second} cannot be one tree")
    expect(page.locator("#unsaved")).to_contain_text("no segment feeds them")
    separate_arm(daughter)
    wait_until_saved(page)
    tree_ids = create_context(store.image(DATASET, NAME)).tree_ids
    assert tree_ids[daughter] != tree_ids[trunk]


def test_arm_letters_do_not_overlap_and_keep_their_size(page, automatic):
    press_keys(page, "n j")
    page.locator("#arms select").first.blur()
    heights = []
    for keys in ("0", "+ + + + +"):
        press_keys(page, keys)
        boxes = page.locator(".letter").evaluate_all("all => all.map(item => item.getBoundingClientRect().toJSON())")
        for first, second in combinations(boxes, 2):
            assert (
                abs(first["x"] - second["x"]) > first["width"] or abs(first["y"] - second["y"]) > 0.7 * first["height"]
            )
        heights.append(boxes[1]["height"])
    assert heights[1] == pytest.approx(heights[0], abs=2)
    script = "async () => (await import('./static/geometry.js')).separateAngles([3.1, 3.1, -3.1, 0], 0.5)"
    assert page.evaluate(script) == pytest.approx([2.628, 3.128, -2.655, 0], abs=0.01)


def test_disc_moves_to_a_click_inside_it_and_is_not_saved_unmoved(page, automatic, store):
    press_keys(page, "m ArrowLeft ArrowRight Enter")
    expect(page.locator("#message")).to_contain_text("changed nothing")
    target = get_disc_centre(automatic) + 0.2j * automatic.disc_diameter_px
    click_photograph(page, target)
    press_keys(page, "+ Enter")
    wait_until_saved(page)
    result = store.image(DATASET, NAME)
    assert [edit.kind for edit in result.edits] == ["disc"]
    assert get_disc_centre(result) == pytest.approx(target, abs=2)
    assert result.disc_diameter_px == pytest.approx(1.02 * automatic.disc_diameter_px, abs=0.1)


def test_dragged_disc_stays_on_the_photograph_and_a_null_avr_shows_its_reason(page, automatic, store, url):
    press_keys(page, "m")
    page.mouse.move(*to_window_position(page, get_disc_centre(automatic)))
    page.mouse.down()
    page.mouse.move(*to_window_position(page, complex(-60, automatic.height / 2)), steps=3)
    expect(page.locator(".handle").first).to_have_attribute("cx", "0")
    page.mouse.move(*to_window_position(page, complex(0.3 * automatic.disc_diameter_px, automatic.height / 2)))
    page.mouse.up()
    wait_until_saved(page)
    reason = store.image(DATASET, NAME).missing_reasons["avr"]
    expect(page.locator("#avr")).to_have_text("–")
    expect(page.locator("#why")).to_have_text(reason)
    store.correct(DATASET, NAME, "gradable", gradable=True)
    open_screen(page, url, screen="images", dataset=DATASET, status="gradable, with no AVR")
    expect(page.locator("tbody")).to_contain_text(f"no AVR: {reason}")


def test_cup_fovea_eye_orientation_and_gradable_edits(page, automatic, store):
    step_px = 0.02 * automatic.disc_diameter_px
    press_keys(page, "i")
    click_photograph(page, get_disc_centre(automatic) + step_px)
    press_keys(page, "+ Enter o ArrowUp Enter e t g")
    wait_until_saved(page)
    result = store.image(DATASET, NAME)
    assert (result.eye, result.upside_down, result.gradable) == ("right", True, False)
    assert result.fovea_y == pytest.approx(automatic.fovea_y - step_px, abs=0.1)
    assert result.build_vasculature().cup.centre == pytest.approx(get_disc_centre(automatic) + step_px, abs=1)
    expect(page.locator("#cup")).to_be_visible()
    expect(page.locator("#cup-to-disc")).to_have_text(f"Cup to disc: {result.cup_to_disc:.2f}")
    press_keys(page, "i d")
    wait_until_saved(page)
    expect(page.locator("#cup")).to_have_count(0)
    expect(page.locator("#cup-to-disc")).to_contain_text("a grader found no visible cup")


def test_regions_are_drawn_and_listed_with_values_or_reasons(page, automatic):
    regions = {row["name"]: row for row in automatic.tables["regions"]}
    null_region = next(row for row in regions.values() if row["vessel_density"] is None)
    page.get_by_text("Regions", exact=True).click()
    expect(page.locator(f"tr[data-region='{null_region['name']}']")).to_contain_text(null_region["missing"])
    macula_row = page.locator("tr[data-region=macula]")
    expect(macula_row).to_contain_text(f"{regions['macula']['vessel_density']:.3g}")
    macula_row.click()
    expect(page.locator("#regions :visible")).to_have_attribute("data-region", "macula")
    press_keys(page, "6")
    page.mouse.move(*to_window_position(page, complex(automatic.fovea_x, automatic.fovea_y)))
    expect(page.locator("#tooltip")).to_contain_text("visible fraction")


def test_avr_vessels_are_shown_with_edges_in_each_view(page, automatic, url):
    vessels = [vessel for vessel in list_zone_b_vessels(automatic) if vessel.in_avr]
    for vessel in vessels:
        expect(page.locator(f"#in-avr tr[title='{vessel.name}']")).to_contain_text(f"{vessel.width_um:.0f} µm")
    expect(page.locator("#in-avr tbody tr:not(.not-in-avr)")).to_have_count(len(vessels))
    expect(page.locator("#widths :is(.artery, .vein) .edge")).to_have_count(
        sum(len(vessel.edges) for vessel in vessels)
    )
    colour_url = page.locator("#photograph").get_attribute("href")
    press_keys(page, "c h")
    expect(page.locator("#view")).to_have_text("red-free")
    expect(page.locator("#photograph")).not_to_have_attribute("href", colour_url)
    expect(page.locator("#vessels")).to_be_hidden()


def test_images_without_a_photograph_or_a_graph_say_so(page, url):
    open_image(page, url, "moved")
    expect(page.locator("#moved")).to_be_visible()
    assert page.locator("#vessels .line").count() > 100
    open_image(page, url, "broken")
    expect(page.locator("#verdict")).to_contain_text("not a readable image")
    press_keys(page, "r")
    expect(page.locator("#message")).to_contain_text("no vessel graph")
    open_screen(page, url, screen="image", dataset=DATASET, image="absent")
    expect(page.locator("#message")).to_contain_text("has no image 'absent'")
