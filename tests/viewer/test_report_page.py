"""The report in a browser."""

import io
import os

import numpy as np
import pytest
from pypdf import PdfReader

import retigraph
from benchmarks.simulated_cohorts import Scenario, simulate_cohort
from retigraph.report.page import render_report
from retigraph.workflows.report import collect_report
from tests.quick import use_fast_pipeline, write_av_mask, write_photograph  # noqa: F401
from tests.stored_cohorts import write_table

MARKUP_NAME = "&lt;b&gt; é" if os.name == "nt" else "<img src=x onerror=alert(1)> & é"
SITES = ["Department of Ophthalmology, North Wing", "Department of Ophthalmology, South Wing", "北京同仁医院"]
PIXELS_PER_MM = 96 / 25.4
A4_VIEWPORT = {"width": round(182 * PIXELS_PER_MM), "height": 1000}


@pytest.fixture
def store(db):
    """Replace this package's `store`, which measures a dataset that these tests do not use."""
    with retigraph.connect(db) as opened:
        yield opened


@pytest.fixture
def dataset(cli, db, store, tmp_path):
    """P0 has two eyes and a copy of one, P1 one eye, P2 a rejected photograph, P3 a broken file, and P4 none."""
    name = "reported"
    people = {MARKUP_NAME: 0, "right": 0, "copy": 0, "moved": 1, "rejected": 2, "broken": 3}
    for image, phantom_index in zip(people, (0, 1, 1, 2, 3), strict=False):
        write_photograph(tmp_path / "in" / f"{image}.png", phantom_index)
        write_av_mask(tmp_path / "av" / f"{image}.png", phantom_index)
    write_av_mask(tmp_path / "av" / "broken.png", 0)
    (tmp_path / "in" / "broken.png").write_bytes(b"junk")
    rows = [f'"{image}",P{person},{"left" if image == MARKUP_NAME else "right"}' for image, person in people.items()]
    (tmp_path / "images.csv").write_text("\n".join(["image,subject,eye", *rows]), encoding="utf-8")
    rows = [f'P{person},{50 + 5 * person},"{SITES[person % 3]}"' for person in range(5)]
    (tmp_path / "people.csv").write_text("\n".join(["subject,age,site", *rows]), encoding="utf-8")
    cli("run", tmp_path / "in", "--av", tmp_path / "av", "--dataset", name, "--db", db)
    for table in ("images.csv", "people.csv"):
        assert cli("metadata", tmp_path / table, "--dataset", name, "--db", db).exit_code == 0
    (tmp_path / "in" / "moved.png").unlink()
    store.correct(name, "rejected", "gradable", gradable=False)
    store.review(name, "moved", grader="Grader 1")
    store.sample_for_regrading(name, 1)
    store.second_grading().review(name, "moved", grader="Grader 2")
    return name


def test_report_counts_people_loads_nothing_and_prints_on_a4(cli, db, dataset, browser, tmp_path):
    path = tmp_path / "report.html"
    assert cli("report", path, "--dataset", dataset, "--by", "site", "--db", db).exit_code == 0
    page = browser.new_page(viewport=A4_VIEWPORT)
    requested_urls = []
    page.on("request", lambda request: requested_urls.append(request.url))
    page.goto(path.as_uri())
    assert len(requested_urls) == 1
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    text = page.inner_text("body")
    expected_phrases = [MARKUP_NAME, *SITES, "not a readable image", "rejected by a user", "passed 4 of 4", "Knudtson"]
    expected_phrases += ["rejected 1 that it had passed", "a second grader regraded 1", "52.5 (3.54)", "65 (5)"]
    assert [phrase for phrase in [*expected_phrases, "No estimate", "Camera by site"] if phrase not in text] == []
    assert "regression" not in page.inner_text("#methods")
    assert [step.split("\n")[1] for step in page.locator(".step").all_inner_texts()] == [
        "5 participants",
        "4 participants, 5 eyes, 5 photographs",
        "2 participants, 3 eyes, 3 photographs",
        "2 participants, 3 eyes, 3 photographs",
    ]
    rows = page.locator("section:has(h3:text-is('AVR')) tbody tr").all_inner_texts()
    assert [row.split("\t")[1:3] for row in rows] == [["1", "1"], ["1", "0"], ["0", "1"]]

    page.emulate_media(media="print")
    assert min(plot.bounding_box()["width"] for plot in page.locator("td.plot svg").all()) > 50 * PIXELS_PER_MM
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    headings = page.locator("h2, h3").all_inner_texts()
    pdf = PdfReader(io.BytesIO(page.pdf(prefer_css_page_size=True)))
    sheets = [sheet.extract_text().strip() for sheet in pdf.pages]
    assert len(sheets) > 2
    assert [sheet for sheet in sheets if sheet and sheet.splitlines()[-1] in headings] == []
    # A table that is split between sheets would repeat its header.
    assert sum(sheet.count("Median Q3") for sheet in sheets) == page.locator("table.measure").count()


def test_table_one_and_forest_plot_show_what_associate_returns(cli, db, store, browser, tmp_path):
    table = simulate_cohort(Scenario("", 10, 10, confounder="none"), np.random.default_rng(0))
    table = table.assign(crve_px=table["crve_um"] / 12, group=np.where(table["exposure"], "<b>case", "control"))
    table = table.assign(age=50 + table["subject"].astype(int) * 7 % 30, version="1", model="m")
    metadata_columns = ["subject", "eye", "group", "age"]
    columns = [*metadata_columns, "quality", "crve_px", "version", "model"]
    write_table(store, cli, db, tmp_path, "forest", table[columns], metadata_columns)
    (expected,) = store.associate("group", measures=["crve_um"], adjust=["age"], dataset="forest").itertuples()

    page = browser.new_page(viewport=A4_VIEWPORT)
    page.set_content(render_report(collect_report(store.grading, ["forest"], "group", ["age"])))

    assert page.locator("#table-one tbody tr").first.inner_text().split("\t")[:3] == ["people", "10", "10"]
    assert page.inner_text("#associations h3") == "Difference of <b>case from control"
    row = page.locator(".forest tr:has-text('CRVE')")
    assert f"{expected.estimate:.0f} ({expected.ci_low:.0f} to {expected.ci_high:.0f})" in row.inner_text()
    positions = [(".whisker", "x1"), (".whisker", "x2"), (".zero", "x1")]
    low, high, zero = (float(row.locator(selector).get_attribute(name)[:-1]) for selector, name in positions)
    assert (zero - low) / (high - low) == pytest.approx(
        expected.ci_low / (expected.ci_low - expected.ci_high), abs=0.01
    )
    assert "adjusted for photograph quality, age" in page.inner_text("#methods")
