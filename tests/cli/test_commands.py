import json
import shutil
import subprocess
import sys
from pathlib import Path

import networkx
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import retigraph
from retigraph import QueryError, StoreError, server
from retigraph.catalogue import TABLES
from retigraph.catalogue.exported import EXPORTED
from retigraph.catalogue.scale import SCALE
from retigraph.store.schema import FORMAT_VERSION
from tests.quick import use_fast_pipeline  # noqa: F401
from tests.store.test_identity import ORPHANS

# These depend on the other datasets in the store, which share a camera with this one.
CAMERA_COLUMNS = {measure.name for table in EXPORTED.values() for measure in table if measure.depends_on_scale}
CAMERA_COLUMNS |= {measure.name for measure in SCALE} - {"field_diameter_px", "field_shape", "standard_field"}
PARTS = """
MATCH (:Dataset {name: $dataset})-[:HAS_IMAGE]->(i)
RETURN sum(COUNT { (i)-[:HAS_TREE]->() }) AS trees, sum(COUNT { (i)-[:HAS_SEGMENT]->()-[:IN_TREE]->() }) AS members,
    sum(COUNT { (i)-[:HAS_SEGMENT]->()-[:FEEDS]->() }) AS feeds,
    sum(COUNT { (i)-[:HAS_TREE]->()-[:CROSSES]->() }) AS crosses
"""


def read_tables(directory):
    return {name: pd.read_csv(directory / f"{name}.csv").drop(columns="dataset") for name in TABLES}


@pytest.fixture(scope="module")
def exported(cli, db, photos, tmp_path_factory):
    directory = tmp_path_factory.mktemp("exported")
    assert cli("run", photos, "--dataset", "main", "--db", db).exit_code == 0
    assert (
        cli("export", directory, "--dataset", "main", "--masks", "--graphml", "--overlays", "--db", db).exit_code == 0
    )
    return directory


def test_run_staged_analysis_and_measure_give_identical_tables(cli, db, photos, exported, tmp_path):
    cli("ingest", photos, "--dataset", "staged", "--db", db)
    cli("analyze", "--dataset", "staged", "--db", db)
    cli("export", tmp_path / "staged", "--dataset", "staged", "--masks", "--db", db)
    cli("measure", photos, "--out", tmp_path / "direct", "--masks")
    for other in (tmp_path / "staged", tmp_path / "direct"):
        for name, table in read_tables(other).items():
            columns = [column for column in table if column not in CAMERA_COLUMNS]
            pd.testing.assert_frame_equal(table[columns], read_tables(exported)[name][columns], check_exact=True)
        for mask in ("left_av.png", "right_trees.png", "small_disc.png"):
            assert (other / mask).read_bytes() == (exported / mask).read_bytes()
    assert retigraph.measure(photos / "left.jpg").avr == pytest.approx(
        read_tables(exported)["images"]["avr"][0], abs=1e-12
    )


def test_export_writes_masks_dictionary_graphml_and_overlay(exported):
    trees = read_tables(exported)["trees"]
    dictionary = pd.read_csv(exported / "dictionary.csv")
    drawn = np.asarray(Image.open(exported / "left_trees.png"))
    assert (drawn.dtype, drawn.shape) == (np.uint16, (1411, 1411))
    assert set(np.unique(drawn)) == {0, *trees["id"][trees["image"] == "left"]}
    assert set(dictionary["column"][dictionary["table"] == "images"]) == set(pd.read_csv(exported / "images.csv"))
    assert (
        networkx.read_graphml(exported / "left.graphml").number_of_edges()
        == (read_tables(exported)["segments"]["image"] == "left").sum()
    )
    with Image.open(exported / "left_overlay.png") as overlay:
        assert overlay.mode == "RGB"


def test_parquet_export_equals_csv_export(cli, db, exported, tmp_path):
    cli("export", tmp_path, "--dataset", "main", "--format", "parquet", "--table", "trees", "--db", db)
    assert pd.read_parquet(tmp_path / "trees.parquet")["length_px"].tolist() == pytest.approx(
        read_tables(exported)["trees"]["length_px"].tolist()
    )
    assert not (tmp_path / "segments.parquet").exists()


def test_every_tree_has_one_root_and_crossing_counts_agree(store, exported):
    parts = store.query(PARTS, dataset="main").iloc[0]
    assert parts["feeds"] == parts["members"] - parts["trees"] > 0
    assert parts["crosses"] == read_tables(exported)["images"]["crossings"].sum() > 0
    roots = store.query(
        """MATCH (t:Tree {dataset: 'main'})<-[:IN_TREE]-(s) WHERE NOT ()-[:FEEDS]->(s)
        RETURN t, count(s) AS roots,
            all(x IN collect(s) WHERE EXISTS { (x)-[:ENDS_AT]->(j) WHERE j.kind IN ['root', 'crossing'] }) AS marked"""
    )
    assert len(roots) == parts["trees"]
    assert (roots["roots"] == 1).all()
    assert roots["marked"].all()


def test_ends_at_marks_proximal_and_distal_ends(cli, db, store, exported):
    """The ends follow `reversed`, both when segments are created and when they are updated."""
    cypher = """MATCH (:Image {dataset: 'main'})-[:HAS_SEGMENT]->(s)
        WITH s, COLLECT { MATCH (s)-[e:ENDS_AT]->(j) WHERE e.end IS NOT NULL RETURN j.id ORDER BY e.end DESC } AS ends
        RETURN ends = CASE WHEN s.tree IS NULL THEN [] WHEN s.reversed THEN [s.end, s.start] ELSE [s.start, s.end] END
            AS is_marked, EXISTS { (s)-[:ENDS_AT {end: 'proximal'}]->()<-[:ENDS_AT {end: 'distal'}]-()-[:FEEDS]->(s) }
            AS follows_parent, s.parent IS NOT NULL AS has_parent"""
    for method in (None, "zhao2019", "dominant-sets"):
        if method:
            assert cli("analyze", "--dataset", "main", "--method", method, "--jobs", 1, "--db", db).exit_code == 0
        segments = store.query(cypher)
        assert segments["is_marked"].all()
        assert segments["follows_parent"][segments["has_parent"]].mean() > 0.9


def test_exported_microns_are_pixels_times_the_image_scale(exported):
    tables = read_tables(exported)
    scales = tables["images"].set_index("image")["um_per_px"]
    for name in ("trees", "vessels", "segments"):
        table = tables[name]
        np.testing.assert_allclose(table["length_um"], table["length_px"] * table["image"].map(scales))


def test_vessel_relationships_match_vessel_properties(store, exported):
    rows = store.query(
        """MATCH (i:Image {dataset: 'main'})-[:HAS_VESSEL]->(v:Vessel)
        WITH v, COLLECT { MATCH (v)-[along:ALONG]->(s) RETURN s ORDER BY along.order } AS segments
        RETURN [s IN segments | s.id] = v.segments AS ordered,
            all(n IN range(1, size(segments) - 1) WHERE segments[n].parent = segments[n - 1].id) AS outwards,
            v.parent AS parent, [(v)-[:BRANCHES_FROM]->(p {image: v.image}) | p.id][0] AS linked"""
    )
    assert len(rows) == len(read_tables(exported)["vessels"])
    assert rows["ordered"].all()
    assert rows["outwards"].all()
    assert rows["parent"].equals(rows["linked"])
    assert rows["linked"].notna().any()
    count_query = "MATCH (i:Image {dataset: 'main'})-[:HAS_JUNCTION]->({kind: 'crossing'}) RETURN count(*) AS n"
    assert store.query(count_query)["n"][0] == read_tables(exported)["images"]["crossings"].sum()


def test_stored_image_converts_to_networkx_and_overlay(store, exported):
    image = store.image("main", "left")
    network = image.to_networkx()
    first = [(a, b) for a, b, tree in network.edges(data="tree") if tree == 1]
    assert networkx.is_weakly_connected(networkx.DiGraph(first))
    assert image.overlay().axes[0].get_title() == f"left: AVR {image.avr:.2f}"


def test_reanalysis_needs_no_photographs_and_leaves_no_orphans(cli, db, store, photos, tmp_path):
    shutil.copy(photos / "small.png", tmp_path)
    cli("run", tmp_path, "--dataset", "again", "--db", db)
    before = store.image("again", "small")
    parts = store.query(PARTS, dataset="again")
    (tmp_path / "small.png").unlink()
    cli("analyze", "--dataset", "again", "--method", "zhao2019", "--db", db)
    assert store.image("again", "small").method == "zhao2019"
    cli("analyze", "--dataset", "again", "--um-per-px", 8, "--method", "dominant-sets", "--db", db)
    after = store.image("again", "small")
    assert (after.tables["segments"], after.tables["junctions"], after.avr) == (
        before.tables["segments"],
        before.tables["junctions"],
        before.avr,
    )
    assert (after.crae_um, after.scale_source, before.scale_source) == (8 * after.crae_px, "given", "estimated")
    assert store.query(PARTS, dataset="again").equals(parts)
    assert store.query(ORPHANS)["n"][0] == 0


def test_unusable_files_get_rows_and_do_not_stop_the_job(cli, photos, tmp_path):
    shutil.copy(photos / "small.png", tmp_path)
    (tmp_path / "cut.jpg").write_bytes((photos / "left.jpg").read_bytes()[:9000])
    Image.new("RGB", (500, 500)).save(tmp_path / "black.png")
    for _ in range(2):  # the second time, the first's masks lie among the photographs
        outcome = cli("measure", tmp_path, "--out", tmp_path, "--masks")
        images = pd.read_csv(tmp_path / "images.csv")
        assert outcome.exit_code == 1
        assert "cut.jpg" in outcome.stderr
        assert images[["image", "status", "gradable"]].values.tolist() == [
            ["black", "refused", False],
            ["cut", "failed", False],
            ["small", "ok", True],
        ]
        assert images["reason"][:2].notna().all()
        assert images["vessel_density"][:2].isna().all()


def test_missing_mask_fails_the_image(cli, photos, exported, tmp_path):
    (tmp_path / "av").mkdir()
    shutil.copy(exported / "left_av.png", tmp_path / "av")
    outcome = cli("measure", photos, "--out", tmp_path / "out", "--av", tmp_path / "av", "--mask-pattern", "^([a-z]+)")
    images = pd.read_csv(tmp_path / "out" / "images.csv")
    assert outcome.exit_code == 1
    assert images["status"].tolist() == ["ok", "failed", "failed"]
    assert images["masks"][0] == "vessels, av"


def test_special_characters_in_names_are_escaped_everywhere(cli, db, store, photos, exported, tmp_path):
    dataset = "=../x'}) DETACH DELETE n //é"
    name = "@SUM(1) `$a' é"
    (tmp_path / "in").mkdir()
    shutil.copy(photos / "small.png", tmp_path / "in" / f"{name}.png")
    cli("run", tmp_path / "in", "--dataset", dataset, "--db", db)
    assert store.query("MATCH (i:Image {dataset: $d}) RETURN i.image AS name", d=dataset)["name"].tolist() == [name]
    cli("export", tmp_path / "out", "--table", "images", "--graphml", "--db", db)
    assert ["'" + dataset, "'" + name] in pd.read_csv(tmp_path / "out" / "images.csv")[
        ["dataset", "image"]
    ].values.tolist()
    assert {path.parent.parent for path in tmp_path.rglob("*.graphml")} == {tmp_path / "out"}
    printed = cli(
        "query", "RETURN $dataset AS d, -1 AS n", "--param", f"dataset={dataset}", "--format", "csv", "--db", db
    )
    assert printed.stdout == f"d,n\n'{dataset},-1\n"


def test_query_from_a_file_as_json(cli, db, tmp_path):
    (tmp_path / "q.cypher").write_text(
        "RETURN $n + 1 AS n, $id AS id, date('2020-01-02') AS day, 0.0 / 0 AS nan", encoding="utf-8-sig"
    )
    outcome = cli(
        "query", tmp_path / "q.cypher", "--param", "n=2", "--param", "id=0012", "--format", "json", "--db", db
    )
    assert json.loads(outcome.stdout) == [{"n": 3, "id": "0012", "day": "2020-01-02", "nan": None}]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["MATCH (n RETURN n"], "Invalid input"),
        (["CREATE (:Mine)"], "read-only"),
        (["avr_by_datset"], "--list"),
        (["distribution", "--param", "measure=avrr"], "did you mean 'avr'"),
        (["avr_by_dataset", "--param", "data=x"], "no parameter"),
        (
            ["UNWIND range(1, 100000) AS a UNWIND range(1, 100000) AS b RETURN sum(a * b % 7)", "--timeout", "0.5"],
            "time limit",
        ),
    ],
)
def test_invalid_query_prints_its_cause(cli, db, arguments, message):
    outcome = cli("query", *arguments, "--db", db)
    assert outcome.exit_code == 1
    assert message in outcome.stderr


def test_misspelt_property_warns_and_write_is_refused(store):
    with pytest.warns(UserWarning, match="avrr"):
        store.query("MATCH (i:Image) RETURN avg(i.avrr)")
    with pytest.raises(QueryError, match="read-only"):
        store.query("MATCH (i:Image) SET i.avr = 1")


def test_remove_keeps_nodes_that_retigraph_did_not_create(cli, db, store, photos):
    store.query(
        "CREATE (:Dataset {name: 'removable', mine: 1})-[:HAS_IMAGE]->(:Image {image: 'small', mine: 1})", write=True
    )
    cli("run", photos, "--dataset", "removable", "--db", db)
    assert cli("remove", "--dataset", "removable", "--db", db, input="n\n").exit_code == 1
    cli("remove", "--dataset", "removable", "--image", "left", "--db", db, input="y\n")
    assert store.names("removable") == ["right", "small"]
    cli("remove", "--dataset", "removable", "--yes", "--db", db)
    assert "removable" not in store.datasets()
    assert store.query(ORPHANS)["n"][0] == 0
    assert (
        store.query("MATCH (n:Dataset|Image {mine: 1}) DETACH DELETE n RETURN count(*) AS n", write=True)["n"][0] == 2
    )


def test_newer_format_is_refused(store, db):
    change = "MATCH (s:Retigraph) SET s.format = $format"
    store.query(change, format=FORMAT_VERSION + 1, write=True)
    try:
        with pytest.raises(StoreError, match=f"format {FORMAT_VERSION + 1}, made by retigraph"):
            retigraph.connect(db)
    finally:
        store.query(change, format=FORMAT_VERSION, write=True)


@pytest.mark.parametrize("command", [["query", "RETURN 1"], ["export", "out"], ["analyze"], ["report", "r.html"]])
def test_reading_creates_no_store(cli, tmp_path, command):
    assert cli(*command, "--db", tmp_path / "none").exit_code == 1
    assert not (tmp_path / "none").exists()


def test_demo_runs_in_a_subprocess_without_warnings(db, tmp_path):
    outcome = subprocess.run(
        [sys.executable, "-m", "retigraph", "demo", "--db", db], cwd=tmp_path, capture_output=True, text=True
    )
    assert outcome.returncode == 0, outcome.stderr
    assert "avr" in outcome.stdout, outcome.stderr
    assert "artery" in outcome.stdout, outcome.stderr
    assert "Warning" not in outcome.stderr
    assert Path(tmp_path, "retigraph-demo", "retina_overlay.png").is_file()


def test_a_uri_takes_its_credentials_from_the_environment(cli, db, exported, monkeypatch):
    address = server.locate(db, create=False)
    monkeypatch.setenv("NEO4J_PASSWORD", address.auth[1])
    assert "main" in cli("query", "avr_by_dataset", "--db", address.uri).stdout
    monkeypatch.setenv("NEO4J_PASSWORD", "not-the-secret")
    refused = cli("query", "avr_by_dataset", "--db", address.uri)
    assert refused.exit_code == 1
    assert "NEO4J_PASSWORD" in refused.stderr
    assert "not-the-secret" not in refused.output
