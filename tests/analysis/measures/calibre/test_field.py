from dataclasses import replace

import numpy as np
import pytest

from retigraph.analysis.measures.calibre.field import fit_field_circle, measure_field
from retigraph.analysis.vasculature import Vasculature
from retigraph.graph import Kind
from tests.known_answers import covers_columns

CIRCLE = 700 + 600j + 500 * np.exp(2j * np.pi * np.arange(200) / 200)


def measure_scene(graph, **changes):
    graph = replace(graph, scene=replace(graph.scene, **changes))
    return measure_field(Vasculature(graph, graph.scene.disc))


@covers_columns("images", "field_diameter_px", "field_shape")
def test_truncated_field_has_diameter_of_its_circle(graph):
    truncated = CIRCLE.real + 1j * CIRCLE.imag.clip(350, 850)
    values = measure_scene(graph, field=tuple(zip(truncated.real, truncated.imag, strict=True)))
    assert values["field_diameter_px"] == pytest.approx(1000, rel=0.005)
    assert values["field_shape"] == pytest.approx(1 / 3 + 3**0.5 / 2 / np.pi, rel=0.005)


def test_shadow_does_not_move_circle():
    shadowed = np.where(CIRCLE.real > 1100, 1100 + 1j * CIRCLE.imag + 20 * np.sin(CIRCLE.imag / 30), CIRCLE)
    assert fit_field_circle(shadowed).diameter_px == pytest.approx(1000, rel=0.005)


def test_rectangle_has_no_circle():
    assert fit_field_circle(np.array([0, 900, 900 + 700j, 700j])) is None


@covers_columns("images", "standard_field")
def test_wide_or_flawed_field_is_not_standard(graph):
    assert measure_scene(graph)["standard_field"] is True
    assert measure_scene(graph, flaw="a stereo pair")["standard_field"] is False
    assert measure_scene(graph, kind=Kind.WIDE, disc=None)["standard_field"] is False
