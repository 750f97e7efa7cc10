from unittest import mock

import numpy as np
import pandas as pd
import pytest

from retigraph.analysis.analyse import analyse_graph
from retigraph.catalogue.vasculature import AVERAGED_CURVE_MEASURES, CURVE_MEASURES
from retigraph.graph import ARTERY, VEIN
from tests.known_answers import covers_columns
from tests.phantoms import (
    CENTRE,
    DISC_DIAMETER,
    Vessel,
    analyse_as_left_eye,
    build_phantom_graph,
    make_arc,
    make_ray,
    make_wave,
)

# The drawn widths of the star's main artery and vein in each quadrant. The fovea lies to the right, and y points down.
UPRIGHT_WIDTHS = {
    "inferior temporal": (110, 150),
    "inferior nasal": (70, 100),
    "superior nasal": (100, 135),
    "superior temporal": (60, 120),
}
RADIUS_DD = 0.2 / DISC_DIAMETER
TURN_RADIANS = 1.8
AMPLITUDE = 0.012
WAVE_COUNT = 3


def get_named_widths(analysis):
    rows = pd.DataFrame(analysis.tables["vessels"]).dropna(subset="name")
    assert (rows["name"] == rows["quadrant"] + " " + rows["label"]).all()
    assert rows["name"].is_unique
    return dict(zip(rows["name"], rows["width_px"] * 1500 / (DISC_DIAMETER * 1024), strict=True))


@covers_columns("vessels", "name", "quadrant", "width_px")
@covers_columns("images", "artery_arcade_angle", "vein_arcade_angle")
def test_widest_artery_and_vein_of_each_quadrant_are_named(star_eye):
    expected = {
        f"{quadrant} {label}": width
        for quadrant, pair in UPRIGHT_WIDTHS.items()
        for label, width in zip(("artery", "vein"), pair, strict=True)
    }
    assert get_named_widths(star_eye) == pytest.approx(expected, rel=0.03)
    assert star_eye.image["artery_arcade_angle"] == pytest.approx(7 + 53, abs=1)
    assert star_eye.image["vein_arcade_angle"] == pytest.approx(37 + 83, abs=1)


def test_names_follow_the_eye_in_an_upside_down_photograph(star_graph):
    widths = get_named_widths(analyse_as_left_eye(star_graph, fovea_degrees=180))
    assert (widths["superior nasal vein"], widths["inferior temporal vein"]) == pytest.approx((150, 135), rel=0.03)


def test_arcade_that_leaves_the_disc_nasally_is_named_temporal():
    drawn = [
        Vessel(np.append(make_ray(-97, end=0.3), make_ray(-50, 0.002, 0.17, make_ray(-97, end=0.3)[-1])), 0.012, VEIN),
        Vessel(make_ray(-20), 0.007, VEIN),
    ]
    assert get_named_widths(analyse_as_left_eye(build_phantom_graph(drawn))) == pytest.approx(
        {"superior temporal vein": 0.012 * 1500 / DISC_DIAMETER}, rel=0.03
    )


@covers_columns("vessels", "distance_dd", "profile_px", "taper")
def test_profile_and_taper_of_an_exponentially_narrowing_vessel():
    def compute_width(distance_dd):
        return 0.018 * 0.8**distance_dd

    tapering = Vessel(make_ray(20), compute_width(np.linspace(0.035, 0.45, 200) / DISC_DIAMETER), VEIN)
    crossing_path = make_ray(110, -0.1, 0.1, CENTRE + 2 * DISC_DIAMETER * np.exp(0.35j))
    row = pd.DataFrame(
        analyse_graph(build_phantom_graph([tapering, Vessel(crossing_path, 0.007, ARTERY)])).tables["vessels"]
    ).iloc[0]
    assert row["distance_dd"] == [ring / 10 for ring in range(6, 33)]  # also at 2.0, where the artery crosses it
    assert row["profile_px"] == pytest.approx(compute_width(np.array(row["distance_dd"])) * 1024, rel=0.04)
    assert row["taper"] == pytest.approx(0.2, abs=0.01)


@pytest.fixture(scope="module")
def curved_eye():
    """An artery that is part of a circle, and a vein that is a sine. Both are just under 3 DD long."""
    with mock.patch("retigraph.analysis.measures.tree.MIN_TREE_LENGTH_DD", 2.0):
        return analyse_graph(
            build_phantom_graph(
                [
                    Vessel(make_arc(RADIUS_DD * DISC_DIAMETER, TURN_RADIANS, CENTRE + DISC_DIAMETER / 2), 0.01, ARTERY),
                    Vessel(make_wave(200, AMPLITUDE, WAVE_COUNT), 0.01, VEIN),
                ]
            )
        )


def get_longest_row(analysis, table, label):
    return pd.DataFrame(analysis.tables[table]).query("label == @label").nlargest(1, "length_px").iloc[0]


@covers_columns("segments", *(name for name, *_ in CURVE_MEASURES))
@covers_columns("trees", *(f"primary_{name}" for name, *_ in CURVE_MEASURES), "tortuosity", *AVERAGED_CURVE_MEASURES)
@covers_columns("vessels", "tortuosity", *AVERAGED_CURVE_MEASURES)
@covers_columns(
    "images",
    *(
        f"{label}_{name}"
        for label in ("artery", "vein")
        for name in ("tortuosity", "tortuosity_zone_c", *AVERAGED_CURVE_MEASURES)
    ),
    "tortuosity",
)
@pytest.mark.parametrize("label", ["artery", "vein"])
def test_curve_measures_of_an_arc_and_a_sine_at_every_level(curved_eye, label):
    curve = (
        make_arc(RADIUS_DD * DISC_DIAMETER, TURN_RADIANS, 0)
        if label == "artery"
        else make_wave(0, AMPLITUDE, WAVE_COUNT)[17:]
    )
    expected = compute_exact_measures(curve / DISC_DIAMETER)
    segment, tree, vessel = (get_longest_row(curved_eye, table, label) for table in ("segments", "trees", "vessels"))
    for name, *_ in CURVE_MEASURES[1:]:
        assert [segment[name], tree[f"primary_{name}"]] == pytest.approx([expected[name]] * 2, rel=0.15, abs=0.001), (
            name
        )
    for name in AVERAGED_CURVE_MEASURES:
        actual = [tree[name], vessel[name], curved_eye.image[f"{label}_{name}"]]
        assert actual == pytest.approx([expected[name]] * 3, rel=0.15, abs=0.001), name
    assert segment["tortuosity"] - 1 == pytest.approx(expected["arc_chord"] - 1, rel=0.1)
    actual = [
        tree["tortuosity"],
        tree["primary_tortuosity"],
        vessel["tortuosity"],
        *(curved_eye.image[f"{label}_tortuosity{zone}"] for zone in ("", "_zone_c")),
    ]
    assert np.subtract(actual, 1) == pytest.approx([expected["in_windows"] - 1] * 5, rel=0.1)
    assert (
        curved_eye.image["artery_tortuosity"] + 0.005
        < curved_eye.image["tortuosity"]
        < curved_eye.image["vein_tortuosity"] - 0.005
    )


def compute_exact_measures(xy):
    """Return the curve measures of the points `xy` from their definitions, without smoothing."""
    step = np.abs(np.diff(xy))
    turn = np.angle(np.diff(xy)[1:] / np.diff(xy)[:-1])
    arc_length = np.append(0, step.cumsum())
    chord = abs(xy[-1] - xy[0])
    length = arc_length[-1]
    total = np.abs(turn).sum()
    squared = (turn**2 / step[1:]).sum()
    boundaries = np.array([0, *np.flatnonzero(turn[1:] * turn[:-1] < 0) + 1, len(xy) - 1])
    starts = np.linspace(0, length - 0.4, 100)
    chords = np.abs(np.interp(starts + 0.4, arc_length, xy) - np.interp(starts, arc_length, xy))
    return {
        "arc_chord": length / chord,
        "in_windows": 1 + np.sqrt(0.4 / chords - 1).mean() ** 2,
        "total_curvature": total,
        "total_squared_curvature": squared,
        "mean_curvature": total / length,
        "mean_squared_curvature": squared / length,
        "curvature_per_chord": total / chord,
        "squared_curvature_per_chord": squared / chord,
        "tortuosity_density": (1 - 1 / (len(boundaries) - 1))
        * (np.diff(arc_length[boundaries]) / np.abs(np.diff(xy[boundaries])) - 1).sum()
        / length,
        "inflections": len(boundaries) - 2,
    }


@covers_columns("trees", "branch_tortuosity")
def test_tortuosity_is_independent_of_detected_branches(curved_eye):
    trunk = make_arc(RADIUS_DD * DISC_DIAMETER, TURN_RADIANS, CENTRE + DISC_DIAMETER / 2)
    branches = [
        Vessel(make_arc(-0.1, -1.1, trunk[index], np.degrees(TURN_RADIANS) * index / 199 - 50), 0.006, ARTERY)
        for index in (60, 130)
    ]
    branched = analyse_graph(build_phantom_graph([Vessel(trunk, 0.01, ARTERY), *branches]))
    unbranched = get_longest_row(curved_eye, "trees", "artery")
    tree = get_longest_row(branched, "trees", "artery")
    assert tree["segments"] == 5
    assert tree["primary_tortuosity"] - 1 == pytest.approx(unbranched["tortuosity"] - 1, rel=0.2)
    assert tree["branch_tortuosity"] - 1 == pytest.approx(0.28 / np.sin(0.28) - 1, rel=0.2)  # half of 0.4 DD over 0.1


def test_corner_at_a_bifurcation_adds_no_tortuosity():
    start = CENTRE + 0.25
    drawn = [
        Vessel(make_ray(0, end=0.25), 0.012, VEIN),
        *(
            Vessel(make_ray(offset_degrees, 0, 0.2, start), width, VEIN)
            for offset_degrees, width in ((75, 0.011), (-60, 0.007))
        ),
    ]
    assert analyse_graph(build_phantom_graph(drawn)).image["vein_tortuosity"] < 1.001


def test_one_tortuous_vessel_raises_image_tortuosity():
    low_amplitude = [Vessel(make_wave(degrees, 0.005, 3), 0.01, VEIN) for degrees in range(0, 360, 60)]
    baseline, raised = (
        analyse_graph(build_phantom_graph(drawn)).image["vein_tortuosity"]
        for drawn in (low_amplitude, [Vessel(make_wave(0, 0.02, 4), 0.01, VEIN), *low_amplitude[1:]])
    )
    assert raised - 1 > 2 * (baseline - 1) > 0.01
