from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from retigraph.analysis.analyse import analyse_graph
from retigraph.analysis.measures.density import compute_fractal_dimension
from retigraph.catalogue.vasculature import PARTS, VASCULAR
from retigraph.ingest.build import build_graph
from tests.known_answers import covers_columns
from tests.phantoms import (
    ARTERY_WIDTHS,
    DISC_DIAMETER,
    VEIN_WIDTHS,
    draw_phantom,
    make_star,
)

MEASURE_NAMES = (
    "vessel_density",
    "artery_density",
    "vein_density",
    "fractal_dimension",
    "artery_fractal_dimension",
    "vein_fractal_dimension",
)


def test_fractal_dimension_of_a_line_and_a_square():
    coordinates = np.arange(512) + 0.5
    box_sizes = 2.0 ** np.arange(1, 7)
    assert compute_fractal_dimension(coordinates + 0.5j, box_sizes) == pytest.approx(1)
    assert compute_fractal_dimension((coordinates + 1j * coordinates[:, None]).ravel(), box_sizes) == pytest.approx(2)


@covers_columns(
    "images", "zone_c_visible", *(f"{name}{zone}" for name in MEASURE_NAMES for zone in ("", "_zone_b", "_zone_c"))
)
@pytest.mark.parametrize(
    ("zone", "inner_dd", "outer_dd"), [("", 0.25, 0.45 / DISC_DIAMETER), ("_zone_b", 1, 1.5), ("_zone_c", 1, 2.5)]
)
def test_density_and_dimension_of_straight_vessels(star_eye, zone, inner_dd, outer_dd):
    image = star_eye.image
    area = np.pi * ((outer_dd**2 - inner_dd**2) * DISC_DIAMETER**2 if zone else 0.48**2)
    arteries, veins = (
        widths.sum() * (outer_dd - inner_dd) * DISC_DIAMETER / area for widths in (ARTERY_WIDTHS, VEIN_WIDTHS)
    )
    actual = [image[f"{name}_density{zone}"] for name in ("artery", "vein", "vessel")]
    assert actual == pytest.approx([arteries, veins, arteries + veins], rel=0.04)
    for prefix in ("", "artery_", "vein_"):
        assert image[f"{prefix}fractal_dimension{zone}"] == pytest.approx(1, abs=0.12)
    assert image["zone_c_visible"] == pytest.approx(1, abs=0.01)


def test_gaps_in_a_mask_are_bridged():
    photograph, masks = draw_phantom(make_star())
    radius = np.abs(np.arange(1024) + 1j * np.arange(1024)[:, None] - 512 - 512j)
    is_kept = (np.abs(radius - 180) > 1) & (np.abs(radius - 330) > 1)
    intact = analyse_graph(build_graph(photograph, masks)).image
    with_gaps = analyse_graph(
        build_graph(photograph, replace(masks, vessels=masks.vessels * is_kept, classes=masks.classes * is_kept))
    ).image
    assert with_gaps["trees"] == 12
    for name in ("avr", "crae_px", "crve_px", "artery_tortuosity", "fractal_dimension", "vessel_density"):
        assert with_gaps[name] == pytest.approx(intact[name], rel=0.02)


@pytest.mark.parametrize("has_disc", [True, False])
def test_every_column_is_declared_and_every_null_has_a_reason(graph, has_disc):
    analysis = analyse_graph(graph if has_disc else replace(graph, scene=replace(graph.scene, disc=None)))
    for table, measures in PARTS.items():
        assert analysis.tables[table].keys() == {measure.name for measure in measures}
        for measure in measures:
            assert measure.null_when or not pd.isna(analysis.tables[table][measure.name]).any(), measure.name
    for measure in VASCULAR:
        if measure.name in analysis.image:
            value = analysis.image[measure.name]
            assert measure.name in analysis.missing_reasons if value is None else np.isfinite(value), measure.name
        else:
            assert measure.depends_on_scale
