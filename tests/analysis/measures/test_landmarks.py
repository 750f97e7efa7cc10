from dataclasses import replace

import pytest

from retigraph.analysis.analyse import analyse_graph
from retigraph.analysis.measures.landmarks import measure_cup_to_disc
from retigraph.catalogue.measure import Missing
from retigraph.graph import Disc
from tests.analysis.measures.helpers import locate_from_disc, measure_corrected
from tests.known_answers import covers_columns
from tests.phantoms import DISC_DIAMETER


def measure_with_detected_fovea(analysis, fovea):
    graph = analysis.vasculature.graph
    return measure_corrected(analysis, graph=replace(graph, scene=replace(graph.scene, fovea=(fovea.real, fovea.imag))))


@covers_columns("images", "disc_fovea_distance_px", "disc_fovea_distance_dd", "disc_fovea_angle")
@pytest.mark.parametrize("degrees", [8, 188], ids=["upright", "upside down"])
def test_disc_fovea_line_is_independent_of_orientation(star_eye, degrees):
    values = measure_corrected(star_eye, fovea=locate_from_disc(star_eye, 1.8, degrees)).values
    assert values["disc_fovea_angle"] == pytest.approx(8)
    assert values["disc_fovea_distance_dd"] == pytest.approx(1.8)
    assert values["disc_fovea_distance_px"] == pytest.approx(1.8 * DISC_DIAMETER * 1024, rel=0.01)


@pytest.mark.parametrize("distance_dd", [1.8, 2.5])
def test_peripheral_fovea_gives_only_a_direction_unless_a_grader_set_it(star_eye, distance_dd):
    fovea = locate_from_disc(star_eye, distance_dd)
    detected = measure_with_detected_fovea(star_eye, fovea)
    reason = "the fovea is too near the edge of the field"
    assert detected.values["disc_fovea_distance_dd"] == Missing(reason)
    assert detected.tables["regions"]["missing"][0] == reason
    assert detected.tables["junctions"]["retinal_x_dd"].max() > 3
    assert measure_corrected(star_eye, fovea=fovea).values["disc_fovea_distance_dd"] == pytest.approx(distance_dd)


def test_central_fovea_gives_a_distance(graph):
    assert 2 < analyse_graph(graph).image["disc_fovea_distance_dd"] < 3


@covers_columns("images", "cup_to_disc")
def test_cup_to_disc_is_the_ratio_of_vertical_diameters(star_eye):
    disc = Disc(0, 0, 98, radii=(40, 60, 40, 60))
    cup = Disc(5, 0, 60, radii=(35, 24, 35, 30))
    assert measure_cup_to_disc(replace(star_eye.vasculature, disc=disc, cup=cup)) == pytest.approx(54 / 120)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"disc": None}, "no disc"),
        ({"cup": None, "cup_missing_reason": "no visible cup"}, "no visible cup"),
        ({"cup": Disc(0, 0, 120)}, "the cup does not lie within the disc"),
        ({"cup": Disc(90, 0, 40)}, "the cup does not lie within the disc"),
    ],
)
def test_cup_to_disc_is_missing_with_a_reason(star_eye, fields, reason):
    assert measure_cup_to_disc(replace(star_eye.vasculature, **{"disc": Disc(0, 0, 100)} | fields)) == Missing(reason)
