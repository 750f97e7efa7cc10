"""The reliability and change benchmarks, on datasets in which every photograph stands for one perturbed graph."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks import agreement, change, photographs, reliability, repeats, two_fields
from benchmarks.photographs import Photographs
from retigraph.graph import ARTERY
from retigraph.ingest.build import build_graph
from tests.phantoms import draw_phantom, make_star
from tests.retakes import analyse_as_result

IMAGE_IDS = ["1_l1", "1_l2", "2_r1", "2_r2"]
DATASET_NAMES = ("RIDB", "FIRE", "Mexico", "DeepDRiD", "DeepDRiD-full", "HRF", "LES-AV", "DRIVE", "RET-TORT")


@pytest.fixture(scope="module")
def results(graph):
    """Four analyses of the demo retina, with widths scaled by 1.00, 1.02, 1.04 and 1.06."""
    analysed = {}
    for index, image_id in enumerate(IMAGE_IDS):
        points = graph.points.copy()
        points["width"] *= 1 + 0.02 * index
        result = analyse_as_result(replace(graph, points=points))
        tortuosities = dict.fromkeys(("artery_tortuosity", "vein_tortuosity"), 1.01 + 0.001 * index)
        analysed[image_id] = result.with_properties(tortuosities | {"centred_on": "macula" if index % 2 else "disc"})
    return analysed


@pytest.fixture
def datasets(tmp_path, results, graph, monkeypatch):
    """A directory of all the datasets, whose photographs are never ingested."""
    first = results[IMAGE_IDS[0]]
    marked = first.table("junctions").dropna(subset="branching_angle")[:20]
    x = np.linspace(0, 600, 60)
    tables = {
        "split.csv": pd.DataFrame({"id": IMAGE_IDS, "split": "test"}),
        "grades.csv": pd.DataFrame({"id": IMAGE_IDS, "good": [0, 1, 0, 1], "side": ["left", "left", "right", "right"]}),
        "branching_angles.csv": marked[["x", "y"]].assign(id=IMAGE_IDS[0], angle=marked["branching_angle"] + 3),
        "points.csv": pd.DataFrame(
            {"pair": ["S1"], "first": "1_l1", "second": "1_l2", "x1": 700, "y1": 700, "x2": 703, "y2": 704}
        ),
        "centrelines.csv": pd.concat(
            pd.DataFrame({"vessel": rank, "clinical_rank": rank, "x": x, "y": 5 * rank * np.sin(x / 30)})
            for rank in (1, 2, 3)
        ),
    }
    for name in DATASET_NAMES:
        (tmp_path / name).mkdir()
        for file_name, table in tables.items():
            table.to_csv(tmp_path / name / file_name, index=False)
    monkeypatch.setattr(Photographs, "load_graph", lambda _, image_id: image_id)
    monkeypatch.setattr(photographs, "analyse_as_result", results.get)
    comparison = photographs.compare_records(first, results[IMAGE_IDS[1]])
    monkeypatch.setattr(photographs, "compare_records", lambda *_: comparison)
    return tmp_path


def test_icc_and_cv_match_worked_example():
    eye_ids = pd.Series(list("aabb"))
    assert repeats.compute_icc(pd.Series([1.0, 3, 5, 7]), eye_ids) == pytest.approx((16 - 2) / (16 + 2))
    assert repeats.compute_cv(np.exp(pd.Series([0, 0.2, 1, 1.2])), eye_ids) == pytest.approx(0.2 / np.sqrt(2))


def test_field_shift_is_in_standard_deviations():
    values = pd.Series(np.arange(12.0))
    assert two_fields.compare_fields(values + 2, values) == pytest.approx(
        {"pair_count": 12, "shift": 2 / values.std(), "correlation": 1}
    )


def test_reliability_benchmark_builds_every_table(datasets, monkeypatch):
    from_masks = pd.DataFrame(0.5, IMAGE_IDS, agreement.GAP_MEASURES)
    monkeypatch.setattr(agreement, "measure_from_masks", lambda _: (from_masks, 1.1 * from_masks))
    tables = {name: list(rows) for name, rows in reliability.build_tables(datasets, None)}
    assert re.fullmatch(r"0\.(7.|8.), 1\.[34]%", tables["repeats"][2][1])  # exactly scaled widths give 0.78 and 1.4%
    assert tables["arcades"][2] == ["The same vessel in a repeat", *["100%"] * 3]
    assert tables["angles"][1] == [20, "100%", "3.0°", "-3.0°", "1.00"]
    assert tables["fovea"][1] == [2, 2, 2]
    assert tables["ranks"][1][1] == pytest.approx(1)
    assert tables["gaps"][1] == ["`avr`", "10.0%", "10.0%"]


def test_change_benchmark_builds_every_table(datasets, monkeypatch):
    monkeypatch.setattr(change, "tabulate_known_changes", lambda _: [])
    tables = {name: list(rows) for name, rows in change.build_tables(datasets, None)}
    assert tables["registration"][1] == ["similar fields", "1 of 1", "5.00", "5.0"]
    assert tables["noise"][1][4:6] == ["2.0%", "2.0%"]
    assert tables["coverage"][1][1] == "100%"


def test_alterations_change_a_phantom_as_stated():
    rgb, masks = draw_phantom(make_star(), 512)
    result = analyse_as_result(build_graph(rgb, masks))
    with_gaps = agreement.cut_gaps(result.graph, masks)
    assert 0.9 < with_gaps.vessels.sum() / masks.vessels.sum() < 0.99
    arteries = np.dstack([(masks.classes == ARTERY) * np.uint8(100)] * 3)
    narrowed = change.narrow_arteries(arteries + 50, result) - 50.0  # the offset keeps the filter's overshoot unclipped
    assert narrowed.sum() / arteries.sum() == pytest.approx(0.9, abs=0.04)
    disc_area = change.simulate_other_camera(np.dstack([masks.disc] * 3), result)[..., 0].sum()
    assert disc_area / masks.disc.sum() == pytest.approx(1.3**2, rel=0.02)


def test_branching_angles_agree_with_those_marked_on_drive(data):
    angles = agreement.match_branching_angles(Photographs(data / "DRIVE", split="train"))
    assert angles["measured"].notna().mean() > 0.6
    assert (angles["measured"] - angles["angle"]).abs().mean() < 8.5
    assert angles["measured"].corr(angles["angle"]) > 0.75
