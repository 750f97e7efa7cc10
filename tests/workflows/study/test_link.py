"""retigraph link, and the queries of change, on stored copies of one graph with known changes."""

import re
import shlex
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image

from retigraph.store import links
from tests.quick import use_fast_pipeline, write_image  # noqa: F401
from tests.retakes import analyse_as_result, mirror_result, relabel_vessel, scale_widths
from tests.workflows.study.interruptions import Killed

LINKS = """
MATCH (a:Image {dataset: $dataset})-[link:REGISTERED_TO|NOT_REGISTERED_TO]->(b)
RETURN a.image + CASE type(link) WHEN 'REGISTERED_TO' THEN '>' ELSE '!' END + b.image AS link ORDER BY link
"""
VESSEL_LINKS = """
MATCH (a:Image {dataset: $dataset})-[:HAS_VESSEL]->()-[:SAME_AS]->()<-[:HAS_VESSEL]-(b)
RETURN DISTINCT a.image + '>' + b.image AS link ORDER BY link
"""
WARNINGS = "MATCH (i:Image {dataset: $dataset}) WHERE i.link_warning IS NOT NULL RETURN i.image, i.link_warning"


@pytest.fixture(scope="module")
def eye(graph):
    return analyse_as_result(graph)


def set_visits(dataset, rows):
    dataset.apply_table(f"image,subject,eye,visit {rows}")


def run_link(dataset):
    result = dataset.run_command("link")
    assert result.exit_code == 0, result.output
    return result.stderr


def run_query(dataset, name, **parameters):
    return dataset.store.query(name, dataset=dataset.name, **parameters)


def list_links(dataset):
    """Return "a>b" for each registered pair and "a!b" for each refused pair, and check their SAME_AS."""
    pairs = [pair for (pair,) in dataset.query_rows(LINKS)]
    assert [pair for (pair,) in dataset.query_rows(VESSEL_LINKS)] == [pair for pair in pairs if ">" in pair]
    return pairs


def get_warnings(dataset):
    return dict(dataset.query_rows(WARNINGS))


def test_change_is_paired_pooled_and_in_the_order_of_visits(dataset, eye):
    noisy = scale_widths(eye, "artery", 0.8)
    dataset.add_records(z=eye, b=scale_widths(eye, "artery", 0.9), a=noisy.with_properties({"crae_px": 1.0}))
    set_visits(dataset, "z,1,left,V2 b,1,left,V10 a,1,left,V10")
    (unpaired,) = run_query(dataset, "change_between_visits").itertuples()
    assert not unpaired.paired
    assert unpaired.change == pytest.approx(-0.15 * eye.avr)

    assert "3 registered" in run_link(dataset)
    assert list_links(dataset) == ["a>b", "z>a", "z>b"]
    (avr,) = run_query(dataset, "change_between_visits").itertuples()
    assert (avr.from_visit, avr.to_visit, avr.paired) == ("V2", "V10", True)
    assert avr.change == pytest.approx(-0.15 * eye.avr, abs=0.001)
    assert avr.change_low < avr.change < avr.change_high
    (crae,) = run_query(dataset, "change_between_visits", measure="crae_px").itertuples()
    assert crae.change == pytest.approx(-0.15 * eye.crae_px, rel=0.01)

    vessels = run_query(dataset, "change_per_vessel")
    assert vessels["vessel"].tolist() == sorted(eye.table("vessels")["name"].dropna())
    expected = np.where(vessels["vessel"].str.endswith("artery"), 0.85, 1)
    assert vessels["width_ratio"].tolist() == pytest.approx(expected, abs=0.002)


def test_links_follow_new_images_metadata_corrections_and_removal(dataset, eye):
    dataset.add_records(a=eye, b=scale_widths(eye, "artery", 0.9), c=eye)
    set_visits(dataset, "a,1,left,1 b,1,left,2")
    assert "1 images have no subject" in run_link(dataset)
    assert run_link(dataset).startswith("0 new pairs")

    set_visits(dataset, "a,1,left,3 b,1,left,2 c,1,left,1")
    assert list_links(dataset) == []
    run_link(dataset)
    assert list_links(dataset) == ["b>a", "c>a", "c>b"]
    set_visits(dataset, "a,2,left,3")
    assert list_links(dataset) == ["c>b"]

    vein = next(row for row in eye.tables["vessels"] if row["in_avr"] and row["label"] == "vein")
    dataset.store.correct(dataset.name, "c", "label", tree=vein["tree"], label="artery")
    assert get_warnings(dataset) == dict.fromkeys("bc", links.LABEL_MISMATCH_WARNING)
    dataset.store.undo(dataset.name, "c")
    assert list_links(dataset) == ["c>b"]
    assert get_warnings(dataset) == {}

    dataset.run_command("analyze")
    assert list_links(dataset) == ["c>b"]
    dataset.run_command("remove", "--image", "b", "--yes")
    assert list_links(dataset) == []


def test_unregistered_photograph_of_an_eye_gets_the_mix_up_warning(dataset, eye):
    dataset.add_records(a=eye, b=relabel_vessel(eye, 1, "unknown"), c=mirror_result(eye))
    set_visits(dataset, "a,1,left,1 b,1,left,2 c,1,left,3")
    assert "2 refused" in run_link(dataset)
    assert list_links(dataset) == ["a!c", "a>b", "b!c"]
    assert get_warnings(dataset) == {"c": links.MIX_UP_WARNING}
    assert run_query(dataset, "images_to_review")["image"][0] == "c"
    assert "mix-up" in dataset.run_command("audit").output
    assert run_query(dataset, "change_between_visits")["paired"].tolist() == [True, False]
    set_visits(dataset, "c,2,left,3")
    assert list_links(dataset) == ["a>b"]
    assert get_warnings(dataset) == {}


def test_links_lost_by_a_killed_analysis_are_restored_by_the_next(dataset, eye):
    dataset.add_records(a=eye, b=eye, c=eye, d=eye)
    set_visits(dataset, "a,1,left,1 b,1,left,2 c,2,left,1 d,2,left,2")
    run_link(dataset)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):
        patch.setattr("retigraph.workflows.study.link.link_pairs", Mock(side_effect=Killed))
        dataset.run_command("analyze")
    assert list_links(dataset) == []
    dataset.run_command("analyze")
    assert list_links(dataset) == ["a>b", "c>d"]


def test_link_survives_an_eye_correction_and_its_undo(dataset, eye):
    dataset.add_records(a=eye, b=eye)
    set_visits(dataset, "a,1,left,1 b,1,left,2")
    run_link(dataset)
    dataset.store.correct(dataset.name, "b", "eye", eye="right")
    assert list_links(dataset) == []
    dataset.store.undo(dataset.name, "b")
    assert list_links(dataset) == ["a>b"]


def test_link_is_not_written_if_an_image_changed_after_comparison(dataset, eye):
    dataset.add_records(a=eye, b=eye)
    set_visits(dataset, "a,1,left,1 b,1,left,2")
    first, second = (dataset.store.image(dataset.name, name) for name in "ab")
    dataset.add_records(b=eye)
    assert not links.write_link(dataset.store.database, first.identity, second.identity, None)
    assert list_links(dataset) == []


def test_change_tutorial_runs(cli, db, photograph, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RETIGRAPH_DB", str(db))
    write_image(Path("visits/baseline/0012_left.png"), photograph)
    rotated = Image.fromarray(photograph).rotate(8, Image.Resampling.BICUBIC).resize((1100, 1100))
    write_image(Path("visits/year2/0012_left.png"), np.asarray(rotated))
    page = Path(__file__).parents[3] / "docs/tutorial/change-between-visits.md"
    scope = {}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL):
        if language == "csv":
            Path("visits.csv").write_text(code)
        elif language == "python":
            exec(code, scope)
        else:
            outputs = [cli(*shlex.split(line, comments=True)[1:]) for line in code.splitlines()]
            assert [output.exit_code for output in outputs] == [0] * len(outputs)
    assert "superior temporal artery" in outputs[-1].stdout
    assert (scope["change"].artery_width_ratio, scope["change"].vein_width_ratio) == pytest.approx((1, 1), abs=0.04)
