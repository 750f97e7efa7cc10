"""The benchmarks of labels, trees and the published methods, on tiny inputs."""

import pickle

import numpy as np
import pytest

from benchmarks import accuracy, trees
from tests.labelled_datasets import write_labelled_dataset


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("datasets")
    write_labelled_dataset(directory / "DRIVE", {"01": "test", "02": "test", "21": "train", "22": "train"})
    for name in ("IOSTAR", "IOSTAR-AV"):
        write_labelled_dataset(directory / name, {"01": "test"})
    return directory


def read_tables(tables):
    """Return each table as a list of rows, each a mapping from heading to cell."""
    rows_by_name = {name: list(rows) for name, rows in tables}
    return {name: [dict(zip(rows[0], row, strict=True)) for row in rows[1:]] for name, rows in rows_by_name.items()}


def test_accuracy_benchmark_scores_a_true_av_mask_as_correct(data_directory, monkeypatch):
    monkeypatch.setattr(accuracy, "INPUTS", (("DRIVE", None), ("IOSTAR-AV", "vessels"), ("IOSTAR-AV", "av")))
    tables = read_tables(accuracy.compute_tables(data_directory))
    assert float(tables["labels"][-1]["`bacc`"]) > 0.99
    assert tables["annotations"][0]["Fraction of the detected centreline"] == 1


def test_papers_benchmark_scores_true_classes_at_least_as_high(data_directory, monkeypatch):
    pytest.importorskip("sklearn")
    from benchmarks import papers, papers_learning

    monkeypatch.setattr(papers_learning, "MAX_SELECTED_FEATURES", 1)
    limits = {row[""]: row["`bacc`"] for row in read_tables(papers.compute_tables(data_directory))["limits"]}
    assert limits["`zhao2019`'s trees, each given its true class"] >= limits["`zhao2019`"]


def test_floating_selection_drops_a_feature_that_greedy_selection_would_keep():
    pytest.importorskip("sklearn")
    from benchmarks.papers_learning import run_floating_selection

    scores = {(0,): 1, (0, 1): 2, (0, 1, 2): 3, (1, 2): 4, (1, 2, 3): 5}
    assert run_floating_selection(lambda subset: scores.get(tuple(sorted(subset)), 0), 4, 3) == {1, 2, 3}


def test_tree_agreement_matches_trees_one_to_one():
    first = np.array([0, 0, 0, 0, 0, 1, 1, -1])
    second = np.array([2, 2, 2, 1, 1, 0, 0, 0])  # the first tree is split 3 to 2
    assert trees.count_tree_agreement(first, second) == (5, 7)


def test_identical_retakes_agree_and_overlaid_classes_are_separated(data_directory, graph, tmp_path, monkeypatch):
    monkeypatch.setattr(trees, "RETAKE_DATASETS", ("RIDB",))
    monkeypatch.setattr(trees, "OVERLAID_CLASSES", dict([next(iter(trees.OVERLAID_CLASSES.items()))]))
    for directory in (data_directory / "RIDB", tmp_path / "RIDB"):
        directory.mkdir()
    (data_directory / "RIDB" / "split.csv").write_text("id,split\neye_1,test\neye_2,test\n")
    for image_id in ("eye_1", "eye_2"):
        (tmp_path / "RIDB" / f"{image_id}.pkl").write_bytes(pickle.dumps(graph))
    tables = read_tables(trees.compute_tables(data_directory, tmp_path))
    assert tables["retakes"][0]["Agreement, peeling"] > 0.99
    assert all(row["Purity"] > 0.99 for row in tables["overlays"])
