import csv
import io
import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from skimage.draw import line

from retigraph.analysis.analyse import analyse_graph
from retigraph.analysis.rasterise import CROSSING, UNLABELLED, LabelMaps, rasterise_disc
from retigraph.core.errors import InputError
from retigraph.evaluation.datasets import (
    build_score_rows,
    compute_intervals,
    find_label_files,
    read_junction_points,
    score_image,
)
from retigraph.evaluation.scoring import (
    GroundTruth,
    count_matches,
    pool_metrics,
    score_centrelines,
    score_junction_points,
    score_label_maps,
    score_segments,
)
from retigraph.graph import ARTERY, VEIN
from retigraph.ingest.build import build_graph
from retigraph.ingest.reading.photograph import read_photograph

NO_DISC = np.zeros((100, 100), bool)


def draw_labels(artery=ARTERY, vein=VEIN, branch=ARTERY, crossing=CROSSING):
    """Draw an artery along row 30 with a branch at column 70, crossed by a vein at column 30."""
    image = np.zeros((100, 100), np.uint8)
    image[line(30, 70, 50, 70)] = branch
    image[30, 10:90] = artery
    image[10:90, 30] = vein
    image[30, 30] = crossing
    return image


def score_drawing(classes, trees):
    return pool_metrics([score_label_maps(LabelMaps(classes, trees), GroundTruth(draw_labels(), NO_DISC))])


@pytest.fixture(scope="module")
def analysis(graph):
    return analyse_graph(graph)


def test_ground_truth_scores_perfectly():
    result = score_drawing(draw_labels(), draw_labels(1, 2, 1, 1))
    assert result.pop("av_fdr") == 0
    assert result.pop("trees_per_image") == 2
    assert set(result.values()) == {1}


def test_single_artery_tree_gets_the_bifurcation_right_and_the_crossing_wrong():
    result = score_drawing(draw_labels(vein=ARTERY, crossing=ARTERY), draw_labels(1, 1, 1, 1))
    assert [result[name] for name in ("sensitivity", "specificity", "bacc")] == [1, 0, 0.5]
    assert [result[name] for name in ("same_class", "mixed", "junction")] == [1, 0, 0.5]
    assert result["accuracy"] == pytest.approx(99 / 178)
    assert result["artery_dice"] == pytest.approx(2 * 100 / (100 + 179))


def test_unknown_label_is_an_error_and_missed_vessel_only_lowers_coverage():
    assert score_drawing(draw_labels(branch=UNLABELLED), draw_labels())["sensitivity"] == pytest.approx(0.8, abs=0.01)
    missed = score_drawing(draw_labels(branch=0), draw_labels(1, 2, 0, 1))
    assert missed["bacc"] == 1
    assert missed["junction_coverage"] == 0.5
    assert missed["coverage"] == pytest.approx(159 / 178, abs=0.01)


def test_metric_with_zero_denominator_is_null():
    empty = np.zeros((100, 100), np.uint8)
    rows = build_score_rows(
        {"a": score_label_maps(LabelMaps(empty, empty), GroundTruth(draw_labels(), NO_DISC))}, {"a": "m"}, False
    )
    values = {row.figure: row.value for row in rows}
    assert values["coverage"] == 0
    assert values["bacc"] is None
    assert values["junction"] is None


def test_false_centrelines_are_counted_beyond_three_pixels_and_outside_the_disc():
    result = draw_labels()
    disc = NO_DISC.copy()
    result[33, 40:60] = result[80, 50:90] = VEIN
    disc[70:, 80:] = True
    assert score_centrelines(result, GroundTruth(draw_labels(), disc))["centreline_fdr"][0] == 30


def test_point_matching_is_one_to_one_and_maximal():
    assert count_matches(np.array([0, 1, 2j]), np.array([0j]), 5) == 1
    assert count_matches(np.array([4, -4 + 0j]), np.array([0j, 9]), 5) == 2
    assert count_matches(np.empty(0, complex), np.array([0j]), 5) == 0


def test_removing_half_the_true_points_halves_precision(analysis):
    table = analysis.tables["junctions"]
    disc = np.zeros((1411, 1411), bool)
    bifurcations, crossings = (
        (table["x"] + 1j * table["y"])[table["kind"] == kind] for kind in ("bifurcation", "crossing")
    )
    result = pool_metrics(
        [score_junction_points(analysis, {"bifurcation": bifurcations[::2] + 3, "crossing": crossings}, disc)]
    )
    assert result.pop("bifurcation_precision") == pytest.approx(0.5, abs=0.01)
    assert set(result.values()) == {1}


def test_swapped_classes_make_all_segments_wrong_and_each_is_counted_once(analysis):
    classes = analysis.rasterise_labels().classes
    disc = rasterise_disc(analysis.vasculature) > 0
    same, swapped = (
        score_segments(analysis, GroundTruth(np.array(m)[classes], disc)) for m in (range(5), (0, 2, 1, 3, 4))
    )
    assert pool_metrics([same])["error_small"] < 0.05 < 0.95 < pool_metrics([swapped])["error_small"]
    total = {name.removeprefix("error_"): count for name, (_, count) in same.items()}
    assert total["medium"] + total["major"] == total["wide"] > 0
    assert total["small"] + total["wide"] == total["crossing_trees"] + total["single_trees"]


def test_pooling_adds_counts():
    assert pool_metrics([{"accuracy": (1, 1)}, {"accuracy": (0, 9)}, {}]) == {"accuracy": 0.1}


def test_bootstrap_interval_of_a_proportion_matches_the_binomial():
    images = [{"accuracy": (index % 2, 1)} for index in range(100)]
    assert compute_intervals(images)["accuracy"] == pytest.approx([0.5 - 1.96 * 0.05, 0.5 + 1.96 * 0.05], abs=0.015)


def test_methods_are_pooled_separately():
    rows = build_score_rows({"a": {"accuracy": (1, 2)}, "b": {"accuracy": (1, 4)}}, {"a": "one", "b": "two"}, False)
    assert [(row.method, row.value, row.low) for row in rows] == [("one", 0.5, None), ("two", 0.25, None)]


@pytest.mark.parametrize("text", ["", "x,y\n1,2", "kind,x,y\nend,a,2", "kind,x,y\nend,1", "kind,x,y\nend,nan,200"])
def test_invalid_junction_table_is_rejected(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match="a.csv"):
        read_junction_points(tmp_path / "a.csv", (100, 100))


def test_junction_tables_are_matched_like_masks(tmp_path):
    for name in ("21_points.csv", "22_points.csv"):
        (tmp_path / name).touch()
    with pytest.raises(InputError, match="no image"):
        find_label_files(["21_test"], {"junctions": tmp_path}, None)
    result = find_label_files(["eyes/21_test", "23_test"], {"junctions": tmp_path}, r"^(\d+)")
    assert result == {"eyes/21_test": {"junctions": tmp_path / "21_points.csv"}}


def test_command_scores_the_stored_method_and_reports_unusable_files(cli, db, photos, tmp_path):
    store_options = ("--db", db, "--dataset", "evaluated")
    assert cli("run", photos, "--jobs", 1, *store_options).exit_code == 0
    maps = analyse_graph(build_graph(read_photograph(photos / "small.png").rgb)).rasterise_labels()
    Image.fromarray(maps.av).save(tmp_path / "small.png")

    result = cli("evaluate", "--av", tmp_path, "--format", "json", *store_options)
    rows = {row["figure"]: row for row in json.loads(result.stdout)}
    assert result.exit_code == 0
    assert "2 of 3 images have no labels" in result.stderr
    assert (rows["bacc"]["value"], rows["bacc"]["method"], rows["bacc"]["images"]) == (1, "dominant-sets", 1)

    assert cli("analyze", "--method", "joshi2014", "--jobs", 1, *store_options).exit_code == 0
    Image.fromarray(maps.av).save(tmp_path / "left.png")
    result = cli("evaluate", "--av", tmp_path, "--format", "csv", "--per-image", *store_options)
    rows = [row for row in csv.DictReader(io.StringIO(result.stdout)) if row["figure"] == "bacc"]
    assert result.exit_code == 1
    assert "left: av mask left.png: its size is 900 x 900" in result.stderr
    assert [(row["image"], row["method"]) for row in rows] == [("", "joshi2014"), ("small", "joshi2014")]
    assert 0.5 < float(rows[0]["value"]) < 1


def test_command_requires_labels(cli):
    assert "--av" in cli("evaluate").stderr


def test_metrics_agree_with_the_reference_scorer(data, tmp_path):
    script = data.parent / "tools" / "score.py"
    drive = data / "DRIVE"
    counts = []
    if not script.exists():
        pytest.skip("needs tools/score.py beside the datasets' directory")
    for subdirectory in ("av", "disc"):
        (tmp_path / subdirectory).symlink_to(drive.absolute() / subdirectory)
    (tmp_path / "split.csv").write_text("id,split\n21,test\n22,test\n")
    for name, method in (("21", "dominant-sets"), ("22", "joshi2014")):
        result = analyse_graph(build_graph(read_photograph(next((drive / "images").glob(f"{name}.*"))).rgb), method)
        maps = result.rasterise_labels()
        for kind, pixels in {
            "av": maps.av,
            "trees": maps.trees,
            "disc": rasterise_disc(result.vasculature),
        }.items():
            Image.fromarray(pixels).save(tmp_path / f"{name}_{kind}.png")
        counts.append(score_image(result, {role: drive / role / f"{name}.png" for role in ("av", "disc")}))
    reference = json.loads(subprocess.check_output([sys.executable, script, tmp_path, tmp_path]))
    del reference["images"], reference["junctions"]
    assert len(reference) == 14
    assert {name: pool_metrics(counts)[name] for name in reference} == pytest.approx(reference, abs=1e-4)
