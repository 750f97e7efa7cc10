"""A store that release 0.1.0 wrote, restored from that release's own backup."""

from pathlib import Path

import pandas as pd
import pytest

import retigraph
from retigraph import server
from retigraph.store import schema, upgrade
from retigraph.store.database import Database
from tests.store.format1.make import write_photographs

FORMAT_1 = Path(__file__).with_name("format1")
KINDS = ["label", "regroup", "drop", "disc", "gradable"]
JUNCTIONS = """
MATCH (i:Image) RETURN COUNT { (i)-[:HAS_JUNCTION]->() } AS direct,
    COUNT { MATCH (i)-[:HAS_SEGMENT]->()-[:ENDS_AT]->(j) RETURN DISTINCT j } AS ends
"""


@pytest.fixture(scope="module")
def old_db(cli, tmp_path_factory):
    """Its upgrade is stopped after two images of the four, and finished by the next command."""
    db = tmp_path_factory.mktemp("old") / "db"
    batches = []

    def record_then_interrupt(*arguments, real=upgrade.record_progress):
        batches.append(real(*arguments))
        if len(batches) == 2:
            raise KeyboardInterrupt

    assert cli("db", "restore", FORMAT_1 / "store.dump", "--db", db).exit_code == 0
    try:
        with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr("retigraph.workflows.upgrade.IMAGES_PER_TRANSACTION", 2)
            patch.setattr(upgrade, "record_progress", record_then_interrupt)
            retigraph.connect(db)
        database = Database(db)
        assert schema.read_format_stamp(database).upgrading
        database.close()
        yield db
    finally:
        server.stop(db)


def test_upgrade_keeps_every_value_and_part(cli, old_db, tmp_path):
    assert cli("export", tmp_path, "--db", old_db).exit_code == 0
    expected, actual = (
        pd.read_csv(directory / "images.csv", dtype={"subject": str}) for directory in (FORMAT_1, tmp_path)
    )
    expected = expected.rename(columns={"upside_down": "meta_upside_down", "duplicate": "meta_duplicate"})
    actual["camera"] = actual["camera"].where(expected["camera"].notna())  # the other images now get an inferred camera
    pd.testing.assert_frame_equal(actual[expected.columns], expected, check_exact=True)
    assert actual["upside_down"].isna().all()
    assert actual["ingest_model"].equals(expected["model"])
    assert pd.read_csv(tmp_path / "corrections.csv")["kind"].tolist() == KINDS
    assert len(pd.read_csv(tmp_path / "trees.csv")) == expected["trees"].sum()
    assert len(pd.read_csv(tmp_path / "crossings.csv")) == expected["crossings"].sum()
    with retigraph.connect(old_db) as store:
        junctions = store.query(JUNCTIONS)
        assert junctions["direct"].tolist() == junctions["ends"].tolist()
        assert junctions["ends"].sum() > 0
        assert store.query("MATCH (t:Tree {duplicate: true}) RETURN DISTINCT t.image AS name")["name"].tolist() == [
            "twin"
        ]
        crossings = store.query("MATCH (:Image {duplicate: false})-->(j:Junction {kind: 'crossing'}) RETURN j.x")
        assert store.query("crossings", ungradable=True)["crossings"].tolist() == [len(crossings)]
        assert store.query("bifurcations_by_zone", ungradable=True)["zone_b"].isna().tolist() == [True, True]
        assert sorted(store.query("MATCH (s:Subject)-[:PHOTOGRAPHED_IN]->() RETURN s.id")["s.id"]) == ["0012", "0013"]


def test_analyze_and_run_add_new_values_and_keep_corrections_and_metadata(cli, old_db, tmp_path):
    with retigraph.connect(old_db) as store:
        before = store.image("study", "corrected")
        flipped = before.edits[0].value["label"]
        write_photographs(tmp_path / "moved")
        for command in (["analyze"], ["run", tmp_path / "moved"]):
            outcome = cli(*command, "--dataset", "study", "--db", old_db)
            image = store.image("study", "corrected")
            masked = store.image("study", "masked")
            assert [edit.kind for edit in image.edits] == KINDS
            assert image.edits[0].in_force
            assert {tree["label"] for tree in image.tables["trees"] if tree["corrected"]} == {flipped}
            assert (image.disc_x, image.gradable, image.subject, image.age) == (before.disc_x, False, "0012", 61)
            assert (image.camera, image.meta_upside_down) == ("Topcon", "perhaps")
            assert (masked.masks, masked.method, masked.um_per_px) == ("vessels, av", "zhao2019", 9)
            assert image.tables["vessels"]
            assert masked.tables["vessels"]
            if command == ["analyze"]:
                assert image.detected_eye == before.detected_eye
                assert masked.gradable
                assert image.corrections == 5
                assert image.ingest_model == before.model != image.model
        assert image.upside_down is False
        assert "2 measured" in outcome.stderr
        assert image.ingest_model != before.ingest_model
        assert store.names("study") == ["corrected", "masked", "twin"]
