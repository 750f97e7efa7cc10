import numpy as np
import pandas as pd
import pytest

from retigraph.analysis.analyse import analyse_graph
from retigraph.analysis.measures.junction import compute_width_ratios
from retigraph.graph import ARTERY, VEIN
from tests.known_answers import covers_columns
from tests.phantoms import CENTRE, Vessel, build_phantom_graph, make_bifurcation, make_ray


def test_width_ratios_match_worked_example():
    ratios = compute_width_ratios(np.array([100.0, 100]), np.array([70.0, 100]), np.array([85.0, 50]))
    assert [values[0] for values in ratios.values()] == pytest.approx([0.6782, 1.2125, 2.812, 0.7822], abs=1e-3)
    assert np.isnan(ratios["junction_exponent"][1])
    assert ratios["optimality_ratio"][1] == pytest.approx((1.125 / 2) ** (1 / 3))


@covers_columns("junctions", "label", "branching_angle", "angular_asymmetry", "branching_coefficient")
@covers_columns("junctions", "asymmetry_ratio", "junction_exponent", "optimality_ratio")
@pytest.mark.parametrize(("side", "turn", "masks"), [(1024, 20, True), (1024, 20, False), (1600, 147, True)])
def test_phantom_bifurcation(side, turn, masks):
    others = [Vessel(make_ray(turn + offset_degrees), 0.012, VEIN) for offset_degrees in (100, 180, 260)]
    junctions = analyse_graph(build_phantom_graph([*make_bifurcation(0.27, turn), *others], side, masks)).tables[
        "junctions"
    ]
    index = np.nanargmax(
        np.where(junctions["branching_angle"] > 0, 1, np.nan)
        * np.abs(junctions["x"] + 1j * junctions["y"] - CENTRE * side)
    )
    assert junctions["kind"][index] == "bifurcation"
    assert junctions["branching_angle"][index] == pytest.approx(75, abs=3)
    assert junctions["angular_asymmetry"][index] == pytest.approx(15, abs=3)
    assert junctions["branching_coefficient"][index] == pytest.approx(1.2125, rel=0.05)
    assert junctions["asymmetry_ratio"][index] == pytest.approx(0.6782, rel=0.06)
    assert junctions["junction_exponent"][index] == pytest.approx(2.812, rel=0.1)
    assert junctions["optimality_ratio"][index] == pytest.approx(0.7822, rel=0.03)
    assert junctions["label"][index] == "artery"


@covers_columns("images", "crossings")
@covers_columns("junctions", "crossing_angle")
@covers_columns("crossings", "tree", "other", "junction", "x", "y", "angle")
@pytest.mark.parametrize("degrees", [90, 60, 35, 25])
def test_phantom_crossing(degrees):
    artery = Vessel(make_ray(0), 0.009, ARTERY)
    vein = Vessel(make_ray(degrees, -0.14, 0.14, CENTRE + 0.3), 0.012, VEIN)
    analysis = analyse_graph(build_phantom_graph([artery, vein]))
    junctions = analysis.tables["junctions"]
    assert sorted(analysis.tables["trees"]["label"]) == ["artery", "vein"]
    assert analysis.image["crossings"] == 1
    assert junctions["crossing_angle"][junctions["kind"] == "crossing"] == pytest.approx([degrees], abs=1)
    (crossing,) = pd.DataFrame(analysis.tables["crossings"]).itertuples()
    assert (crossing.tree, crossing.other, junctions["kind"][crossing.junction]) == (1, 2, "crossing")
    assert (crossing.x, crossing.y) == pytest.approx((0.8 * 1024, 512), abs=8)
    assert crossing.angle == pytest.approx(degrees, abs=1)


def test_overlapping_artery_and_vein_remain_two_trees():
    x = np.linspace(0.02, 0.45, 300)
    half_separation = 0.0045 + 6 * np.maximum(np.abs(x - 0.25) - 0.06, 0) ** 2
    pair = [
        Vessel(CENTRE + x + 1j * side * np.minimum(half_separation, 0.04), 0.01, label)
        for side, label in ((1, ARTERY), (-1, VEIN))
    ]
    analysis = analyse_graph(build_phantom_graph(pair))
    assert sorted(analysis.tables["trees"]["label"]) == ["artery", "vein"]
    assert analysis.tables["trees"]["length_px"].min() > 0.36 * 1024
    assert analysis.image["crossings"] == 0
    assert analysis.image["zone_b_arteries"] == 1
    assert analysis.image["zone_b_veins"] == 1


@covers_columns(
    "images",
    *(
        f"{label}_branching_{name}{zone}"
        for label in ("artery", "vein")
        for name in ("angle", "coefficient")
        for zone in ("", "_zone_c")
    ),
)
def test_image_branching_is_averaged_over_the_field_and_over_zone_c():
    def make_wide_bifurcation(turn, label):
        apex = make_ray(turn, end=0.385)[-1]
        daughters = [
            Vessel(make_ray(turn + offset_degrees, 0, 0.09, apex), 0.007, label) for offset_degrees in (50, -50)
        ]
        return [Vessel(make_ray(turn, end=0.385), 0.012, label), *daughters]

    image = analyse_graph(
        build_phantom_graph(
            [
                *make_bifurcation(0.2),
                *make_wide_bifurcation(90, ARTERY),
                *make_bifurcation(0.2, 180, VEIN),
                *make_wide_bifurcation(270, VEIN),
            ]
        )
    ).image
    for label in ("artery", "vein"):
        assert image[f"{label}_branching_angle_zone_c"] == pytest.approx(75, abs=3)
        assert image[f"{label}_branching_angle"] == pytest.approx((75 + 100) / 2, abs=3)
        assert image[f"{label}_branching_coefficient_zone_c"] == pytest.approx(1.2125, rel=0.05)
        assert image[f"{label}_branching_coefficient"] == pytest.approx((1.2125 + 0.6806) / 2, rel=0.05)


def test_crossing_counts_agree_between_tables(graph):
    analysis = analyse_graph(graph)
    crossing_junctions = np.flatnonzero(analysis.tables["junctions"]["kind"] == "crossing")
    assert sorted(analysis.tables["crossings"]["junction"]) == crossing_junctions.tolist()
    assert analysis.image["crossings"] == len(crossing_junctions)
    assert len(crossing_junctions) > 5
