"""A store that release 0.2.0 wrote, restored from that release's own backup."""

import json
from pathlib import Path

import pandas as pd
import pytest

import retigraph
from retigraph import server
from retigraph.workflows.upgrade import convert_missing_text

FIXTURE_DIRECTORY = Path(__file__).with_name("format2")
LINKS = "MATCH (a)-[link:REGISTERED_TO]->(b) RETURN a.image AS first, b.image AS second, link.avr_change AS change"


@pytest.fixture(scope="module")
def old_db(cli, tmp_path_factory):
    db = tmp_path_factory.mktemp("format2") / "db"
    assert cli("db", "restore", FIXTURE_DIRECTORY / "store.dump", "--db", db).exit_code == 0
    yield db
    server.stop(db)


@pytest.fixture(scope="module")
def exported(cli, old_db, tmp_path_factory):
    directory = tmp_path_factory.mktemp("exported")
    outcome = cli("export", directory, "--db", old_db)
    assert outcome.exit_code == 0
    assert "your column cup_to_disc is now meta_cup_to_disc" in outcome.stderr
    return directory


def read_table(directory, name):
    return pd.read_csv(directory / f"{name}.csv", dtype={"subject": str})


@pytest.mark.parametrize("name", ["images", "corrections", "eyes", "participants"])
def test_every_value_of_the_released_export_is_unchanged(exported, name):
    expected = read_table(FIXTURE_DIRECTORY, name).rename(columns={"cup_to_disc": "meta_cup_to_disc"})
    actual = read_table(exported, name)
    if name == "corrections":  # they are now numbered from 1
        expected["number"] = expected.groupby(["image", "second_grading"]).cumcount() + 1
    pd.testing.assert_frame_equal(actual[expected.columns], expected, check_exact=True)


def test_links_gradings_and_new_relationships_are_present(old_db, exported):
    with retigraph.connect(old_db) as store:
        assert store.query(LINKS)[["first", "second"]].values.tolist() == [["first", "second"]]
        assert not store.query("change_per_vessel").empty
        first = store.image("study", "first")
        assert (first.reviewed_by, first.review_reason) == ("A", "checked zone B")
        assert first.cup_to_disc is None
        assert store.undone("study", "first") == 1
        regraded = store.second_grading().image("study", "first")
        assert (regraded.reviewed_by, regraded.fovea_x) == ("B", 700)
        assert store.query("MATCH (:Image)-[:TAKEN_WITH]->(c:Camera) RETURN c").shape == (3, 1)
        ends = store.query(
            "MATCH (s:Segment)-[:IN_TREE]->() RETURN COUNT { (s)-[:ENDS_AT {end: 'proximal'}]->() } AS proximal_count"
        )
        assert set(ends["proximal_count"]) == {1}


def test_analyze_adds_regions_and_keeps_corrections_and_links(cli, old_db, exported):
    assert cli("analyze", "--jobs", 1, "--db", old_db).exit_code == 0
    with retigraph.connect(old_db) as store:
        first = store.image("study", "first")
        assert [edit.kind for edit in first.edits if edit.in_force] == ["label", "drop", "draw"]
        assert "macula" in set(first.table("regions")["name"])
        assert (first.age, first.meta_cup_to_disc) == (61, 0.4)
        assert len(store.query(LINKS)) == 1


def test_reasons_are_parsed_from_the_old_text():
    reasons = json.loads(convert_missing_text("avr, crae_px: too few arteries; or none; fovea_x: no fovea"))
    assert reasons == dict.fromkeys(["avr", "crae_px"], "too few arteries; or none") | {"fovea_x": "no fovea"}
    assert convert_missing_text(None) is None
