"""The Cypher recipes of the manual and the atlas, on a store with both eyes of one subject."""

import re
from pathlib import Path

import cv2
import networkx
import numpy as np
import pytest
from PIL import Image

import retigraph
from retigraph.core.atlas_map import decode_layer
from retigraph.workflows.atlas import compute_atlas

DATASET = "regional"
PAGE = Path(__file__).parents[2] / "docs" / "guides" / "cypher-recipes.md"
RECIPES = dict(enumerate(re.findall(r"```cypher\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL), 1))


@pytest.fixture(scope="module")
def connection(cli, db, photos, tmp_path_factory):
    metadata = tmp_path_factory.mktemp("regional") / "people.csv"
    metadata.write_text("image,subject,eye,visit\nleft,p1,left,v1\nright,p1,right,v1\n")
    paths = (photos / "left.jpg", photos / "right.jpg")
    outcome = cli("run", *paths, "--dataset", DATASET, "--metadata", metadata, "--jobs", 1, "--db", db)
    assert outcome.exit_code == 0, outcome.output
    with retigraph.connect(db) as store:
        yield store


@pytest.fixture(scope="module")
def result(connection):
    return connection.image(DATASET, "left")


@pytest.fixture(scope="module")
def run_recipe(connection):
    def query_recipe(number):
        values = {"dataset": DATASET, "image": "left"}
        rows = connection.query(
            RECIPES[number], {name: values[name] for name in values if f"${name}" in RECIPES[number]}
        )
        assert len(rows)
        return rows

    return query_recipe


def get_vessel_segments(result, name):
    """Return the rows of the named vessel's segments, from proximal to distal, with their `distal` junction."""
    segments = result.table("segments").set_index("id")
    segments["distal"] = segments["start"].where(segments["reversed"], segments["end"])
    return segments.loc[result.table("vessels").set_index("name")["segments"][name]]


def get_region_values(result, name):
    return result.table("regions").set_index("name").loc[name]


def test_page_has_ten_recipes():
    assert len(RECIPES) == 10


def test_vessel_recipe_gives_the_exported_microns(run_recipe, result):
    expected = get_vessel_segments(result, "superior temporal vein")[
        ["retinal_x_dd", "retinal_y_dd", "length_um", "width_um"]
    ]
    assert run_recipe(1).drop(columns="step").to_numpy(float) == pytest.approx(expected.to_numpy(float), nan_ok=True)


def test_longest_path_recipe_matches_networkx(run_recipe, result):
    trees = result.to_tree_graphs().values()
    expected = [networkx.dag_longest_path_length(tree, weight="length_um") / 1000 for tree in trees]
    assert run_recipe(2)["longest_path_mm"].tolist() == pytest.approx(expected)


def test_territory_recipe_matches_networkx(run_recipe, result):
    trees = result.to_tree_graphs()
    for row in run_recipe(3).itertuples():
        first = get_vessel_segments(result, row.vessel).iloc[0]
        assert row.segments == 1 + len(networkx.descendants(trees[first["tree"]], first.name))


def test_murray_recipe_matches_the_tables(run_recipe, result):
    path = get_vessel_segments(result, "superior temporal artery")
    segments = result.table("segments")
    for row in run_recipe(4).itertuples():
        parent = path.iloc[row.step]
        daughter_widths = segments["width_px"][segments["parent"] == parent.name]
        assert row.flow_ratio == pytest.approx((daughter_widths**3).sum() / parent["width_px"] ** 3)
        assert row.distance_dd == result.table("junctions")["distance_dd"][parent["distal"]]


def test_macula_recipe_gives_similar_density_for_a_mirror_image(run_recipe, result):
    left, right = run_recipe(5)["density"]
    assert left == get_region_values(result, "macula")["vessel_density"]
    assert right == pytest.approx(left, rel=0.1)


def test_fovea_recipe_matches_pixel_distances(run_recipe, result):
    trees = result.to_tree_graphs()
    for row in run_recipe(6).itertuples():
        tree = trees[row.tree]
        xy = np.array([complex(node["x"], node["y"]) for key, node in tree.nodes(True) if key != tree.graph["root"]])
        distance_px = np.abs(xy - complex(result.fovea_x, result.fovea_y)).min()
        assert row.nearest_dd == pytest.approx(distance_px / result.disc_diameter_px)


def test_crossing_recipes_match_the_tables(run_recipe, result):
    labels = result.table("trees").set_index("id")["label"]
    junctions = result.table("junctions")
    expected = [
        row.junction
        for row in result.table("crossings").itertuples()
        if {labels[row.tree], labels[row.other]} == {"artery", "vein"}
        and 1 <= junctions["distance_dd"][row.junction] < 2.5
    ]
    assert run_recipe(7)["junction"].tolist() == sorted(expected)
    for row in run_recipe(8).itertuples():
        distal = get_vessel_segments(result, row.vessel)["distal"].unique()
        assert row.crossings == (junctions["kind"][distal] == "crossing").sum()


def test_asymmetry_recipes_match_the_tables(run_recipe, result, connection):
    superior, inferior = (get_region_values(result, f"{side}_hemifield") for side in ("superior", "inferior"))
    expected_um = superior["artery_width_um"] - inferior["artery_width_um"]
    assert run_recipe(9)["artery_width_difference_um"][0] == pytest.approx(expected_um)
    right, left = (
        get_region_values(connection.image(DATASET, eye), "zone_c_superior_temporal")["vessel_density"]
        for eye in ("right", "left")
    )
    assert run_recipe(10).iloc[0].tolist() == ["p1", "v1", right, left, pytest.approx(right - left)]


def test_atlas_superimposes_an_eye_and_its_mirror_image(connection):
    groups = {(DATASET, "right"): "right", (DATASET, "left"): "left"}
    right, left = compute_atlas(connection.database, [DATASET], "density", groups).groups
    stored = decode_layer(connection.analysis(DATASET, "left").atlas_map, "density")
    assert left.mean == pytest.approx(stored, nan_ok=True)
    in_both = np.isfinite(left.mean + right.mean)
    assert np.corrcoef(left.mean[in_both], right.mean[in_both])[0, 1] > 0.8


@pytest.mark.usefixtures("connection")
def test_atlas_command_replaces_only_its_own_file(cli, db, tmp_path):
    path = tmp_path / "maps" / "atlas.png"
    assert "from 2 gradable images" in cli("atlas", path, "--dataset", DATASET, "--db", db).output
    ungrouped_width = cv2.imread(path).shape[1]
    assert cli("atlas", path, "--dataset", DATASET, "--by", "eye", "--measure", "calibre", "--db", db).exit_code == 0
    assert cv2.imread(path).shape[1] > 2 * ungrouped_width
    Image.new("RGB", (4, 4)).save(path)
    assert "is not an atlas" in cli("atlas", path, "--dataset", DATASET, "--db", db).output
    assert cv2.imread(path).shape == (4, 4, 3)
    assert "must end in .png" in cli("atlas", tmp_path / "atlas.csv", "--db", db).output
