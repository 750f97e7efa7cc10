from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from retigraph.analysis.analyse import analyse_graph
from retigraph.analysis.labelling import label_trees
from retigraph.analysis.measures.orientation import estimate_orientation
from retigraph.analysis.measures.tables import measure_vasculature
from retigraph.core.options import DEFAULT_METHOD
from retigraph.graph import ARTERY, VEIN
from tests.known_answers import covers_columns
from tests.phantoms import (
    CENTRE,
    DISC_DIAMETER,
    Vessel,
    analyse_as_left_eye,
    build_phantom_graph,
    make_ray,
)

SIDE_PX = 1024
FIRST_BIFURCATION = CENTRE + 0.19j
SECOND_BIFURCATION = CENTRE + 0.19j + 0.14 * np.exp(1j * np.radians(65))
# The artery leaves the disc downwards and bifurcates twice. The vein is not connected to the disc.
DRAWN_SEGMENTS = {
    "trunk": Vessel(make_ray(90, end=0.19), 0.016, ARTERY),
    "middle": Vessel(make_ray(65, 0, 0.14, FIRST_BIFURCATION), 0.0135, ARTERY),
    "leaf": Vessel(make_ray(45, 0, 0.12, SECOND_BIFURCATION), 0.0115, ARTERY),
    "vein": Vessel(make_ray(235, 0.24, 0.42), 0.01, VEIN),
    "branch": Vessel(make_ray(135, 0, 0.16, FIRST_BIFURCATION), 0.008, ARTERY),
    "thin_branch": Vessel(make_ray(115, 0, 0.09, SECOND_BIFURCATION), 0.006, ARTERY),
}
LENGTHS_PX = np.array([0.19 - DISC_DIAMETER / 2, 0.14, 0.12, 0.18, 0.16, 0.09]) * SIDE_PX
WIDTHS_PX = np.array([part.width for part in DRAWN_SEGMENTS.values()]) * SIDE_PX


@pytest.fixture(scope="module")
def analysis():
    return analyse_as_left_eye(build_phantom_graph(DRAWN_SEGMENTS.values()))


@pytest.fixture(scope="module")
def segments(analysis):
    rows = pd.DataFrame(analysis.tables["segments"]).dropna(subset="tree").sort_values("width_px", ascending=False)
    return rows.set_axis(list(DRAWN_SEGMENTS))


@covers_columns("segments", "id", "tree", "parent", "vessel", "label", "primary", "branch_order", "strahler_order")
@covers_columns("segments", "length_px", "width_px", "distance_dd", "zone", "quadrant")
def test_segment_columns_match_the_drawn_tree(analysis, segments):
    ids = segments["id"]
    assert analysis.tables["segments"]["id"].tolist() == list(range(len(analysis.vasculature.point_groups)))
    assert segments["tree"].tolist() == [1, 1, 1, 2, 1, 1]
    assert segments["label"].tolist() == ["artery"] * 3 + ["vein"] + ["artery"] * 2
    assert segments["parent"].fillna(-1).tolist() == [-1, ids.trunk, ids.middle, -1, ids.trunk, ids.middle]
    assert segments["vessel"].fillna(-1).tolist() == [1, 1, 1, 2, 3, -1]
    assert segments["primary"].tolist() == [True] * 4 + [False] * 2
    assert segments["branch_order"].tolist() == [0, 0, 0, 0, 1, 1]
    assert segments["strahler_order"].tolist() == [2, 2, 1, 1, 1, 1]
    assert segments["length_px"].tolist() == pytest.approx(LENGTHS_PX, abs=12)
    assert segments["width_px"].tolist() == pytest.approx(WIDTHS_PX, abs=0.5)
    assert segments["distance_dd"][["trunk", "vein"]].tolist() == pytest.approx(
        [0.13 / DISC_DIAMETER, 0.33 / DISC_DIAMETER], abs=0.05
    )
    assert segments["zone"].tolist() == ["A", "C", "outer", "C", "C", "outer"]
    assert segments["quadrant"][["leaf", "vein", "branch"]].tolist() == [
        "inferior temporal",
        "superior nasal",
        "inferior nasal",
    ]


@covers_columns("segments", "start", "end", "reversed")
@covers_columns("junctions", "id", "x", "y", "kind", "distance_dd", "zone", "quadrant")
@covers_columns("images", "trees", "bifurcations")
def test_junction_columns_match_the_drawn_tree(analysis, segments):
    junctions = pd.DataFrame(analysis.tables["junctions"]).set_index("id")
    start = segments["start"]
    end = segments["end"]
    proximal, distal = (
        junctions.loc[forward.where(~segments["reversed"], backward)]
        for forward, backward in ((start, end), (end, start))
    )
    assert proximal["kind"].tolist() == ["root", "bifurcation", "bifurcation", "root", "bifurcation", "bifurcation"]
    assert distal["kind"].tolist() == ["bifurcation"] * 2 + ["end"] * 4
    bifurcations = distal[:2]
    assert (bifurcations["x"] + 1j * bifurcations["y"]).tolist() == pytest.approx(
        [FIRST_BIFURCATION * SIDE_PX, SECOND_BIFURCATION * SIDE_PX], abs=10
    )
    assert bifurcations["distance_dd"].tolist() == pytest.approx(
        np.abs(np.array([FIRST_BIFURCATION, SECOND_BIFURCATION]) - CENTRE) / DISC_DIAMETER, abs=0.07
    )
    assert (bifurcations["zone"].tolist(), bifurcations["quadrant"].iloc[1]) == (["B", "C"], "inferior temporal")
    assert (analysis.image["trees"], analysis.image["bifurcations"]) == (2, 2)


@covers_columns(
    "trees", "id", "label", "corrected", "from_disc", "quadrant", "segments", "strahler_order", "length_diameter_ratio"
)
@covers_columns(
    "trees", "length_px", "length_dd", "width_px", "primary_length_px", "primary_width_px", "branch_width_px"
)
def test_tree_columns_match_the_drawn_tree(analysis):
    artery, vein = pd.DataFrame(analysis.tables["trees"]).itertuples()
    artery_rows = [0, 1, 2, 4, 5]
    primary = [0, 1, 2]
    branches = [4, 5]
    assert (artery.id, artery.label, artery.from_disc, artery.quadrant) == (1, "artery", True, "inferior temporal")
    assert (vein.id, vein.label, vein.from_disc, vein.quadrant) == (2, "vein", False, "superior nasal")
    assert (artery.segments, artery.strahler_order, vein.segments, vein.strahler_order) == (5, 2, 1, 1)
    assert (artery.length_px, artery.primary_length_px) == pytest.approx(
        [LENGTHS_PX[artery_rows].sum(), LENGTHS_PX[primary].sum()], rel=0.04
    )
    assert artery.length_dd == pytest.approx(LENGTHS_PX[artery_rows].sum() / (DISC_DIAMETER * SIDE_PX), rel=0.04)
    widths = [np.average(WIDTHS_PX[parts], weights=LENGTHS_PX[parts]) for parts in (artery_rows, primary, branches)]
    assert [artery.width_px, artery.primary_width_px, artery.branch_width_px] == pytest.approx(widths, abs=0.35)
    assert artery.length_diameter_ratio == pytest.approx(0.14 / 0.0135, rel=0.06)
    assert np.isnan([vein.length_diameter_ratio, vein.branch_width_px]).all()
    assert not artery.corrected
    assert not vein.corrected


def test_corrected_column_marks_the_trees_that_a_grader_labelled(analysis):
    labelling = replace(label_trees(analysis.vasculature, DEFAULT_METHOD), corrected=np.array([False, True]))
    measures = measure_vasculature(analysis.vasculature, labelling, estimate_orientation(analysis.vasculature))
    assert measures.tables["trees"]["corrected"].tolist() == [False, True]


@covers_columns("trees", "missing")
def test_short_tree_has_null_tortuosity_with_a_reason(analysis):
    artery, vein = pd.DataFrame(analysis.tables["trees"]).itertuples()
    assert artery.tortuosity == pytest.approx(1, abs=0.005)
    assert pd.isna(artery.missing)
    assert np.isnan([vein.tortuosity, vein.mean_curvature]).all()
    assert vein.missing == "the tree is under 3 DD long"
    assert vein.primary_tortuosity == pytest.approx(1, abs=0.001)


@covers_columns("vessels", "id", "label", "tree", "parent", "segments", "branch_order", "length_px")
def test_vessel_continues_into_larger_daughter_and_short_branch_is_not_stored(analysis, segments):
    rows = pd.DataFrame(analysis.tables["vessels"])
    ids = segments["id"]
    assert rows["segments"].tolist() == [[ids.trunk, ids.middle, ids.leaf], [ids.vein], [ids.branch]]
    expected = [[1, "artery", 1, 0, 0], [2, "vein", 2, 0, 0], [3, "artery", 1, 1, 1]]
    assert rows[["id", "label", "tree", "parent", "branch_order"]].fillna(0).to_numpy().tolist() == expected
    assert rows["length_px"].tolist() == pytest.approx([LENGTHS_PX[:3].sum(), *LENGTHS_PX[3:5]], abs=12)


def test_truncated_trunk_does_not_continue_into_its_long_branch():
    start = CENTRE + 0.41
    drawn = [Vessel(make_ray(0, end=0.49), 0.013, VEIN), Vessel(make_ray(105, 0, 0.26, start), 0.009, VEIN)]
    rows = pd.DataFrame(analyse_graph(build_phantom_graph(drawn)).tables["vessels"]).sort_values("branch_order")
    assert rows["length_px"].tolist() == pytest.approx([0.41 * SIDE_PX, 0.26 * SIDE_PX], rel=0.05)
