"""The quality gate's score, its reasons, and the measures that it nulls."""

import fnmatch
from dataclasses import replace

import cv2
import numpy as np
import pytest

import retigraph
from retigraph.analysis.analyse import analyse_graph
from retigraph.analysis.quality import rules
from retigraph.analysis.quality.gate import (
    FAILED_EARLIER_GATE,
    StoredVerdict,
    find_obstacle,
    get_kind,
    grade_photograph,
)
from retigraph.analysis.vasculature import Vasculature
from retigraph.catalogue.exported import EXPORTED
from retigraph.catalogue.review import REJECTED_REASON
from retigraph.core.rasters import compute_pixel_positions
from retigraph.graph import Kind
from retigraph.ingest.build import build_graph
from retigraph.ingest.reading.masks import Masks
from tests.known_answers import covers_columns
from tests.quick import build_cached_graph, get_phantom
from tools import document_quality_rules
from training.simulation.degrade import add_haze

NO_NETWORK_OUTPUTS = dict.fromkeys(("good_log_odds", "clarity_log_odds", "upside_down_log_odds"))


def edit_scene(graph, appearance=None, **changes):
    return replace(graph, scene=replace(graph.scene, appearance=graph.scene.appearance | (appearance or {}), **changes))


def make_vasculature(graph, appearance=None, **changes):
    graph = edit_scene(graph, appearance, **changes)
    return Vasculature(graph, graph.scene.disc)


@covers_columns("images", "quality", "gradable", "kind")
@pytest.mark.parametrize(("margin", "expected"), [(np.log(3), 0.75), (-np.log(3), 0.25)])
def test_quality_is_logistic_of_mean_network_log_odds(graph, margin, expected):
    mean = rules.MIN_QUALITY_LOG_ODDS + margin
    image = analyse_graph(edit_scene(graph, good_log_odds=mean - 1, clarity_log_odds=mean + 1)).image
    assert image["quality"] == pytest.approx(expected)
    assert image["gradable"] == (expected > 0.5)
    assert image["kind"] == "colour"


@pytest.mark.parametrize(
    ("appearance", "reason", "waiving_masks"),
    [
        ({"sharpness": 1.5}, "blurred", ("vessels", "av")),
        ({"dark": 0.4, "sharpness": 1.0}, "dark", ("vessels", "av")),
        ({"bare": 0.4}, "too few vessels", ("vessels",)),
        ({"disc_glow": 0, "disc_texture": 0}, rules.PAINTED_DISC, ("disc",)),
    ],
)
def test_failed_rule_overrides_network_unless_waived(graph, appearance, reason, waiving_masks):
    verdict = grade_photograph(make_vasculature(graph, appearance, good_log_odds=5))
    assert verdict.reason == reason
    assert verdict.quality < rules.PASS_MARK
    assert grade_photograph(make_vasculature(graph, appearance, given=waiving_masks)).reason is None


@pytest.mark.parametrize(("dark_fraction", "expected"), [(0.2, "dark"), (0.1, "hazy or obscured")])
def test_network_failure_names_fault_only_if_near_its_limit(graph, dark_fraction, expected):
    assert grade_photograph(make_vasculature(graph, {"dark": dark_fraction}, good_log_odds=-9)).reason == expected


def test_flaw_stored_by_format_2_is_kept(graph):
    assert grade_photograph(make_vasculature(graph, flaw="a stereo pair")) == (0, "a stereo pair")


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        (StoredVerdict(0.9, None, "left"), (0.9, None)),
        (StoredVerdict(0.9, REJECTED_REASON, "left"), (0.9, None)),
        (StoredVerdict(0.2, "glare", "left"), (0.2, "glare")),
        (StoredVerdict(0.2, None, "left"), (0.2, FAILED_EARLIER_GATE)),
        (StoredVerdict(None, "not analysed yet", None), (None, rules.NEEDS_PHOTOGRAPH)),
    ],
)
def test_release_0_1_graph_keeps_stored_verdict(graph, stored, expected):
    assert grade_photograph(make_vasculature(graph, **NO_NETWORK_OUTPUTS), stored) == expected
    assert grade_photograph(make_vasculature(graph), stored).reason is None


def test_release_0_1_graph_has_avr_but_no_density(graph):
    vasculature = make_vasculature(graph, **NO_NETWORK_OUTPUTS)
    assert find_obstacle(vasculature, "vessel_density").reason == rules.NEEDS_PHOTOGRAPH
    assert find_obstacle(vasculature, "avr") is None


def test_wide_field_follows_corrected_disc(graph):
    true_disc = graph.scene.disc
    small_disc = replace(true_disc, diameter=true_disc.diameter / 2, radii=())
    for stored_kind in (Kind.COLOUR, Kind.WIDE):
        vasculature = make_vasculature(graph, disc=small_disc, kind=stored_kind)
        assert get_kind(vasculature) == Kind.WIDE
        assert get_kind(replace(vasculature, disc=true_disc)) == Kind.COLOUR


def test_haze_lowers_quality_monotonically(photograph):
    rgb = cv2.resize(photograph, (700, 700), interpolation=cv2.INTER_AREA)
    rng = np.random.default_rng(0)
    clear, light, heavy = (retigraph.measure(add_haze(rgb, amount, rng)) for amount in (0, 0.3, 0.6))
    assert clear.quality > light.quality > heavy.quality
    assert clear.gradable
    assert not heavy.gradable


@pytest.mark.parametrize("changes", [{"clarity_log_odds": 0}, {"appearance": {"sharpness": 2.0}}])
def test_unclear_field_nulls_density_but_not_calibre(graph, changes):
    analysis = analyse_graph(edit_scene(graph, good_log_odds=5, **changes))
    assert analysis.image["gradable"]
    assert analysis.image["avr"] == analyse_graph(graph).image["avr"]
    for name in ("fractal_dimension", "vessel_density", "vessel_density_zone_c"):
        assert analysis.image[name] is None
        assert analysis.missing_reasons[name] == rules.UNCLEAR_FIELD


def test_occluded_zone_b_nulls_calibre(photograph, graph):
    disc = graph.scene.disc
    offsets_dd = (compute_pixel_positions(photograph.shape) - disc.centre) / disc.diameter
    is_occluded = (np.abs(offsets_dd - 1.25j) < 1.3) & (np.abs(offsets_dd) > 0.6)
    background = cv2.resize(cv2.medianBlur(photograph[::4, ::4].copy(), 21), photograph.shape[:2])
    result = retigraph.measure(np.where(is_occluded[..., None], background, photograph))
    assert result.crae_px is None
    assert result.avr is None
    assert "part of zone B is obscured" in result.missing


@pytest.mark.parametrize("person", range(3))
def test_phantom_passes_gate_without_masks(person):
    image = analyse_graph(build_cached_graph(get_phantom(person)[0], Masks())).image
    assert image["reason"] is None
    assert image["vessel_density"] is not None
    assert image["avr"] == pytest.approx(0.6183, abs=0.01)


@pytest.mark.parametrize(
    ("side_px", "null_names"),
    [
        (224, {"avr", "crve_px", "vessel_density", "fractal_dimension", "bifurcations"}),
        (400, {"fractal_dimension", "bifurcations"}),
    ],
)
def test_low_resolution_nulls_only_unsupported_measures(photograph, side_px, null_names):
    rgb = cv2.resize(photograph, (side_px, side_px), interpolation=cv2.INTER_AREA)
    analysis = analyse_graph(build_graph(rgb))
    names = ("avr", "crve_px", "vessel_density", "fractal_dimension", "bifurcations", "tortuosity")
    assert {name for name in names if analysis.image[name] is None} == null_names
    assert {analysis.missing_reasons[name] for name in null_names} == {rules.LOW_RESOLUTION}


def test_every_pattern_matches_a_catalogued_measure():
    names = [measure.name for measure in EXPORTED["images"]]
    patterns = {pattern for rule in rules.MEASURE_RULES for pattern in rule.nulls.patterns}
    assert [pattern for pattern in patterns if not fnmatch.filter(names, pattern)] == []


def test_manual_lists_current_rules():
    page = document_quality_rules.PAGE.read_text(encoding="utf-8")
    assert page == document_quality_rules.update_tables(page)
    assert all(rule.reason in page for rule in rules.RULES)
