from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree

from retigraph.analysis.analyse import analyse_graph
from retigraph.analysis.labelling import label_trees
from retigraph.analysis.measures.calibre.equivalents import compute_hubbard_equivalent, compute_knudtson_equivalent
from retigraph.analysis.measures.calibre.trunks import Trunk, estimate_point_widths
from retigraph.analysis.measures.calibre.uncertainty import FOCUS_NOISE, WIDTH_NOISE, estimate_avr_interval
from retigraph.analysis.measures.orientation import estimate_orientation
from retigraph.analysis.measures.tables import measure_vasculature
from retigraph.core.curves import compute_interquartile_mean
from retigraph.core.options import DEFAULT_METHOD
from retigraph.core.rasters import to_xy_array
from retigraph.graph import ARTERY, VEIN
from retigraph.ingest.build import build_graph
from retigraph.ingest.reading.masks import Masks
from tests.analysis.measures.helpers import measure_corrected
from tests.known_answers import covers_columns
from tests.phantoms import (
    ARTERY_WIDTHS,
    DISC_DIAMETER,
    VEIN_WIDTHS,
    Vessel,
    build_phantom_graph,
    draw_phantom,
    make_bifurcation,
    make_ray,
    make_star,
)

ARTERY_WIDTHS_UM = [110, 100, 90, 80, 70, 60]
VEIN_WIDTHS_UM = [150, 135, 120, 100, 90, 75]


@pytest.mark.parametrize(
    ("widths", "label", "expected"),
    [
        (ARTERY_WIDTHS_UM, "artery", 151.527),
        ([*ARTERY_WIDTHS_UM, 30], "artery", 151.527),
        (ARTERY_WIDTHS_UM[:5], "artery", 150.291),
        (ARTERY_WIDTHS_UM[:4], "artery", 148.151),
        ([120, 100, 95, 90, 60, 50], "artery", 156.217),
        (VEIN_WIDTHS_UM, "vein", 245.056),
    ],
)
def test_knudtson_matches_worked_examples(widths, label, expected):
    assert compute_knudtson_equivalent(widths, label) == pytest.approx(expected, abs=1e-3)


def test_hubbard_matches_worked_example():
    assert (
        compute_hubbard_equivalent(ARTERY_WIDTHS_UM, "artery"),
        compute_hubbard_equivalent(VEIN_WIDTHS_UM, "vein"),
    ) == pytest.approx((171.511, 227.164), abs=1e-3)


@covers_columns(
    "images", "avr", "crae_px", "crve_px", "avr_zone_c", "crae_zone_c_px", "crve_zone_c_px", "zone_b_visible"
)
@pytest.mark.parametrize(("side", "masks"), [(1024, True), (1024, False), (2048, False)])
def test_phantom_calibre_and_straightness(side, masks):
    analysis = analyse_graph(build_phantom_graph(make_star(), side, masks))
    image = analysis.image
    vessels = analysis.tables["vessels"]
    for zone in ("", "_zone_c"):
        assert image[f"crae{zone}_px"] == pytest.approx(
            compute_knudtson_equivalent(ARTERY_WIDTHS * side, "artery"), rel=0.02
        )
        assert image[f"crve{zone}_px"] == pytest.approx(
            compute_knudtson_equivalent(VEIN_WIDTHS * side, "vein"), rel=0.02
        )
        assert image[f"avr{zone}"] == pytest.approx(0.6183, rel=0.025)
    assert image["avr_low"] < 0.6183 < image["avr_high"]
    assert image["disc_diameter_px"] == pytest.approx(DISC_DIAMETER * side, rel=0.02)
    assert image["zone_b_visible"] == pytest.approx(1, abs=0.01)
    assert vessels["tortuosity"][vessels["in_avr"]].max() < 1.001


@pytest.mark.parametrize(
    "style",
    [
        {"tints": {ARTERY: (0.7, 0.25, 0.4), VEIN: (0.37, 0.1, 0.4)}, "blur": 0.1, "grain": 0},
        {"tints": {ARTERY: (0.82, 0.5, 0.65), VEIN: (0.6, 0.28, 0.55)}, "blur": 1.5, "grain": 0},
        {"tints": {ARTERY: (0.93, 0.8, 0.9), VEIN: (0.82, 0.65, 0.85)}, "grain": 3},
    ],
    ids=["high contrast", "blurred", "low contrast and noisy"],
)
def test_phantom_calibre_is_independent_of_contrast_and_blur(style):
    image = analyse_graph(build_phantom_graph(make_star(40), masks=False, **style)).image
    assert image["crae_px"] == pytest.approx(compute_knudtson_equivalent(ARTERY_WIDTHS * 1024, "artery"), rel=0.02)
    assert image["crve_px"] == pytest.approx(compute_knudtson_equivalent(VEIN_WIDTHS * 1024, "vein"), rel=0.02)


def test_defocus_does_not_widen_thin_vessels(photograph, graph):
    blurred = build_graph(cv2.GaussianBlur(photograph, (0, 0), 3))
    distance, match = KDTree(to_xy_array(blurred.xy)).query(to_xy_array(graph.xy))
    thin = (distance < 2) & (graph.points["width"] < 7)
    assert np.nanmedian((blurred.points["width"][match] / graph.points["width"])[thin]) == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize(("values", "expected"), [([7], 7), ([1, 2, 9], 3), ([1, 2, 4, 900], 3)])
def test_interquartile_mean_ignores_outliers(values, expected):
    assert compute_interquartile_mean(np.array(values, float)) == pytest.approx(expected)


def test_central_reflex_does_not_narrow_a_vessel():
    image = analyse_graph(build_phantom_graph(make_star(), 2048, masks=False, reflex=0.5)).image
    assert image["artery_widths_px"] == pytest.approx(ARTERY_WIDTHS * 2048, rel=0.02)
    assert image["vein_widths_px"] == pytest.approx(VEIN_WIDTHS * 2048, rel=0.02)


@covers_columns("segments", "zone_b_width_px")
@pytest.mark.parametrize(
    ("distance", "expected"), [(0.12, [0.0084, 0.0102]), (0.148, [0.0084, 0.0102]), (0.19, [0.012])]
)
def test_zone_b_measures_a_trunk_or_its_daughters_but_not_both(distance, expected):
    widths = analyse_graph(build_phantom_graph(make_bifurcation(distance))).tables["segments"]["zone_b_width_px"]
    assert np.sort(widths[~np.isnan(widths)]) / 1024 == pytest.approx(expected, rel=0.03)


def analyse_cropped(vessels, side, edge_dd):
    """Analyse a phantom whose right edge is cropped to `edge_dd` from the disc's centre."""
    photograph, masks = draw_phantom(vessels, side)
    crop = np.s_[:, : round(side * (0.5 + edge_dd * DISC_DIAMETER))]
    cropped_masks = Masks(*(mask[crop].copy() for mask in (masks.vessels, masks.classes, masks.disc)))
    return analyse_graph(build_graph(photograph[crop].copy(), cropped_masks))


@pytest.mark.parametrize("edge_dd", [0.7, 0.97])
def test_trunk_is_measured_when_its_daughters_are_truncated(edge_dd):
    """The bifurcation is 0.86 DD from the disc's centre."""
    widths = analyse_cropped(make_bifurcation(0.12), 512, edge_dd).tables["vessels"]["zone_b_width_px"]
    assert widths[~np.isnan(widths)] / 512 == pytest.approx([0.012], rel=0.04)


def test_too_few_vessels_give_null_with_a_reason():
    analysis = analyse_graph(build_phantom_graph(make_star()[:3] + make_star()[6:]))
    assert analysis.image["crve_px"] > 0
    for name in ("avr", "crae_px", "crae_um"):
        assert analysis.image[name] is None
        assert analysis.missing_reasons[name] == "fewer than 4 arteries in zone B"


@pytest.mark.parametrize(("edge_dd", "expected_reason"), [(0.7, None), (0.3, "the edge of the field cuts the disc")])
def test_truncated_disc_has_no_equivalents(edge_dd, expected_reason):
    analysis = analyse_cropped(make_star(), 1024, edge_dd)
    assert 0.5 < analysis.image["zone_b_visible"] < 0.75
    for name in ("avr", "crae_px", "crve_px", "crae_um", "avr_hubbard"):
        assert analysis.missing_reasons.get(name) == expected_reason


@pytest.mark.parametrize(("ratio", "given", "has_avr"), [(1.1, (), True), (1.6, (), False), (1.6, ("av",), True)])
def test_outlying_artery_nulls_avr_unless_a_mask_confirms_it(ratio, given, has_avr):
    widest, *others = make_star()
    graph = build_phantom_graph([replace(widest, width=ratio * widest.width), *others])
    analysis = analyse_graph(replace(graph, scene=replace(graph.scene, given=given)))
    assert (analysis.image["avr"] is not None) == has_avr
    assert ("implausibly wide" in analysis.missing_reasons.get("avr", "")) != has_avr
    assert analysis.tables["segments"]["in_avr"].any() == has_avr


def test_occluded_main_vessel_nulls_avr():
    vessels = make_star()
    widest_vein = vessels.pop(6)
    graph = build_phantom_graph([*vessels, replace(widest_vein, path=widest_vein.path[90:])], 512)  # from 1.6 DD
    assert analyse_graph(graph).image["avr"] is not None  # a user's vessel mask is taken to be complete
    analysis = analyse_graph(replace(graph, scene=replace(graph.scene, given=("av",))))
    assert analysis.image["avr"] is None
    assert analysis.missing_reasons["crve_px"] == "a main vessel is hidden in zone B"


def test_detached_vessel_enters_avr_if_a_grader_drew_it():
    detached = Vessel(make_ray(22, 1.2 * DISC_DIAMETER, 1.8 * DISC_DIAMETER), 0.008, ARTERY)
    analysis = analyse_graph(build_phantom_graph([*make_star(), detached]))
    shortest = analysis.tables["vessels"]["segments"][-1]
    assert not analysis.tables["vessels"]["in_avr"][-1]
    measures = measure_corrected(analysis, drawn=frozenset(shortest))
    expected = compute_knudtson_equivalent([*ARTERY_WIDTHS * 1024, 0.008 * 1024], "artery")
    assert measures.tables["vessels"]["in_avr"][-1]
    assert measures.values["crae_px"] == pytest.approx(expected, rel=0.01)


def test_correcting_some_widths_changes_no_other_width(star_eye):
    graph = star_eye.vasculature.graph
    ingested = graph.points.copy()
    is_artery = ingested["artery"] > ingested["vein"]
    ingested["width"][is_artery] = np.nan  # these widths are then estimated from the mask
    corrected = ingested.copy()
    corrected["width"][~is_artery] *= 1.3
    ingested_graph = replace(graph, points=ingested)
    before = measure_corrected(star_eye, graph=ingested_graph, ingested_graph=ingested_graph).values
    after = measure_corrected(star_eye, graph=replace(graph, points=corrected), ingested_graph=ingested_graph).values
    assert len(before["artery_widths_px"]) == 6
    assert after["artery_widths_px"] == before["artery_widths_px"]
    assert after["crve_px"] == pytest.approx(1.3 * before["crve_px"], rel=0.002)


@pytest.mark.parametrize(("artery_probability", "is_substituted"), [(0, True), (100, False)])
def test_mask_width_replaces_missing_width_only_for_a_single_vessel(star_eye, artery_probability, is_substituted):
    graph = star_eye.vasculature.graph
    points = graph.points.copy()
    is_occluded = (points["vein"] == 255) & (np.abs(star_eye.vasculature.distance_dd - 1.25) < 0.25)
    points["width"][is_occluded] = np.nan
    points["artery"][is_occluded] = artery_probability
    actual = estimate_point_widths(replace(star_eye.vasculature, graph=replace(graph, points=points)))[is_occluded]
    expected = (
        graph.points["width"][is_occluded].astype(float) if is_substituted else np.full(is_occluded.sum(), np.nan)
    )
    assert is_occluded.any()
    assert actual == pytest.approx(expected, rel=0.1, nan_ok=True)


def measure_star(eye, probabilities=None, excluded=()):
    """Measure the star again. `probabilities` and `excluded` identify arteries by drawn width, from 60 to 110."""
    rows = pd.DataFrame(eye.tables["vessels"]).query("label == 'artery'").sort_values("width_px", ascending=False)
    rows.index = ARTERY_WIDTHS_UM
    vessels = replace(eye.vasculature, excluded=frozenset(rows["segments"][width][-1] for width in excluded))
    labelling = label_trees(vessels, DEFAULT_METHOD)
    for width, probability in (probabilities or {}).items():
        labelling.artery_probability[rows["tree"][width] - 1] = probability
    measures = measure_vasculature(vessels, labelling, estimate_orientation(vessels))
    return rows, measures.tables, measures.values


@covers_columns("images", "zone_b_arteries", "zone_b_veins")
@covers_columns("vessels", "zone_b_width_px", "in_avr")
@covers_columns("segments", "in_avr")
def test_six_widest_vessels_enter_the_equivalent():
    analysis = analyse_graph(build_phantom_graph([*make_star(), Vessel(make_ray(22), 0.004, ARTERY)]))
    rows, segments = (pd.DataFrame(analysis.tables[name]) for name in ("vessels", "segments"))
    arteries = rows[rows["label"] == "artery"].sort_values("zone_b_width_px", ascending=False)
    assert (analysis.image["zone_b_arteries"], analysis.image["zone_b_veins"]) == (7, 6)
    assert arteries["zone_b_width_px"].tolist() == pytest.approx([*ARTERY_WIDTHS * 1024, 4.1], abs=0.25)
    assert arteries["in_avr"].tolist() == [True] * 6 + [False]
    assert analysis.image["crae_px"] == compute_knudtson_equivalent(
        arteries["zone_b_width_px"][arteries["in_avr"]], "artery"
    )
    assert set(segments["vessel"][segments["in_avr"]]) == set(rows["id"][rows["in_avr"]])


def test_zone_c_samples_farther_along_a_tapering_vessel():
    narrowing = np.linspace(1.3, 0.7, 200)  # by 0.2 for each DD, and 1.1 in the middle of zone B
    image = analyse_graph(build_phantom_graph([replace(one, width=one.width * narrowing) for one in make_star()])).image
    assert image["crae_px"] == pytest.approx(
        1.1 * compute_knudtson_equivalent(ARTERY_WIDTHS * 1024, "artery"), rel=0.02
    )
    assert image["crve_zone_c_px"] == pytest.approx(compute_knudtson_equivalent(VEIN_WIDTHS * 1024, "vein"), rel=0.02)


@covers_columns("vessels", "excluded")
def test_excluded_vessel_keeps_its_width_but_enters_no_equivalent(star_eye):
    arteries, tables, image = measure_star(star_eye, excluded=[110])
    rows = pd.DataFrame(tables["vessels"])
    assert rows["id"][rows["excluded"]].tolist() == [arteries["id"][110]]
    assert rows["id"][~rows["in_avr"]].tolist() == [arteries["id"][110]]
    assert rows["zone_b_width_px"].notna().all()
    for name in ("crae_px", "crae_zone_c_px"):
        assert image[name] == pytest.approx(compute_knudtson_equivalent(ARTERY_WIDTHS[1:] * 1024, "artery"), rel=0.02)


@covers_columns("images", "avr_doubt")
@covers_columns("trees", "confidence")
def test_avr_doubt_is_the_expected_effect_of_wrong_labels(star_eye):
    arteries, tables, image = measure_star(star_eye, {110: 0.99, 60: 0.3})
    current_avr, widest_wrong, thinnest_wrong = (
        compute_knudtson_equivalent(one, "artery") / compute_knudtson_equivalent(other, "vein")
        for one, other in (
            (ARTERY_WIDTHS_UM[:5], VEIN_WIDTHS_UM),
            (ARTERY_WIDTHS_UM[1:5], [110, *VEIN_WIDTHS_UM]),
            (ARTERY_WIDTHS_UM, VEIN_WIDTHS_UM),
        )
    )
    expected = 0.01 * abs(widest_wrong - current_avr) + 0.3 * abs(thinnest_wrong - current_avr)
    assert image["avr_doubt"] == pytest.approx(expected, rel=0.2)
    assert tables["trees"]["confidence"][arteries["tree"][[110, 60, 90]] - 1] == pytest.approx([0.99, 0.7, 1])
    assert star_eye.image["avr_doubt"] == 0


@covers_columns("images", "avr_low", "avr_high")
def test_avr_interval_matches_simulated_noise(star_eye):
    generator = np.random.default_rng(1)
    noisy = [
        [widths * generator.normal(1, WIDTH_NOISE, 6) for widths in (ARTERY_WIDTHS_UM, VEIN_WIDTHS_UM)]
        for _ in range(2000)
    ]
    avrs = [
        compute_knudtson_equivalent(a, "artery")
        / compute_knudtson_equivalent(v, "vein")
        * generator.normal(1, FOCUS_NOISE)
        for a, v in noisy
    ]
    image = star_eye.image
    actual = np.array([image["avr_low"], image["avr_high"]]) / image["avr"]
    assert actual == pytest.approx(np.quantile(avrs, [0.025, 0.975]) / 0.6183, abs=0.02)


def test_avr_interval_widens_as_zone_b_leaves_the_field():
    trunks = [Trunk(tree, tree, [], width, 0) for tree, width in enumerate(ARTERY_WIDTHS_UM + VEIN_WIDTHS_UM)]
    fully_visible, partly_visible = (
        estimate_avr_interval(trunks, np.repeat([1.0, 0], 6), 0.6183, visible) for visible in (1.0, 0.55)
    )
    assert partly_visible[0] < fully_visible[0] < 0.6183
    assert 0.6183 < fully_visible[1] < partly_visible[1]


def test_ambiguous_labels_null_avr_but_keep_avr_doubt(star_eye):
    _, tables, image = measure_star(star_eye, dict.fromkeys(ARTERY_WIDTHS_UM, 0.55))
    for name in ("avr", "avr_low", "crae_px", "crve_px", "avr_zone_c"):
        assert "cannot be told apart" in image[name].reason
    assert image["avr_doubt"] > 0.05
    assert not tables["vessels"]["in_avr"].any()
