import numpy as np
import pytest

from retigraph import InputError, tortuosity


def sample_sine(x):
    return np.column_stack([x, 20 * np.sin(2 * np.pi * x / 200)])


def test_semicircle_matches_closed_form():
    angle = np.linspace(0, np.pi, 300)
    measures = tortuosity(100 * np.column_stack([np.cos(angle), np.sin(angle)]))
    assert measures.arc_chord == pytest.approx(1.5708, rel=1e-3)
    assert measures.total_curvature == pytest.approx(3.1416, rel=0.02)
    assert measures.total_squared_curvature == pytest.approx(0.031416, rel=0.02)
    assert measures.mean_curvature == pytest.approx(0.01, rel=0.02)
    assert measures.mean_squared_curvature == pytest.approx(1e-4, rel=0.02)
    assert measures.curvature_per_chord == pytest.approx(np.pi / 200, rel=0.02)
    assert (measures.inflections, measures.density) == (0, 0)


@pytest.mark.parametrize("x", [np.linspace(0, 400, 800), 400 * np.linspace(0, 1, 120) ** 1.6], ids=["even", "uneven"])
def test_sine_matches_closed_form(x):
    measures = tortuosity(sample_sine(x))
    assert measures.arc_chord == pytest.approx(1.09238, rel=1e-3)
    assert measures.total_curvature == pytest.approx(4.48786, rel=0.01)
    assert measures.total_squared_curvature == pytest.approx(0.063558, rel=0.01)
    assert measures.density == pytest.approx(0.00063428, rel=0.01)
    assert measures.inflections == 3


@pytest.mark.parametrize("degrees", [0, 2, 10, 22.5, 38, 45])
def test_straight_pixel_chain_has_no_tortuosity(degrees):
    x = np.arange(200)
    measures = tortuosity(np.column_stack([x, np.round(x * np.tan(np.radians(degrees)))]))
    assert 1 <= measures.arc_chord < 1.003
    assert measures.density < 1e-4


@pytest.mark.parametrize("seed", range(5))
def test_measures_are_invariant_to_similarity_transforms(seed):
    generator = np.random.default_rng(seed)
    x = np.linspace(0, 300, 200)
    curve = x + 1j * sum(generator.uniform(3, 12) * np.sin(x / generator.uniform(12, 40)) for _ in range(3))
    transformed_curve = 3 * np.exp(1j * generator.uniform(0, 6)) * curve.conj()[::-1] + 50
    original, transformed = (tortuosity(np.column_stack([xy.real, xy.imag])) for xy in (curve, transformed_curve))
    assert transformed.arc_chord == pytest.approx(original.arc_chord, rel=1e-6)
    assert 3 * transformed.density == pytest.approx(original.density, rel=0.02)
    assert transformed.inflections == original.inflections


def test_duplicate_points_are_ignored_and_two_points_suffice():
    points = sample_sine(np.linspace(0, 400, 100))
    assert tortuosity(np.repeat(points, 2, axis=0)) == tortuosity(points)
    assert tortuosity([(0, 0), (3, 4)]).arc_chord == pytest.approx(1)


@pytest.mark.parametrize(
    "xy", [[], [(1, 1)], [(1, 1), (1, 1)], [(0, 0), (1, np.nan)], [1, 2, 3], [(0, 0), (9, 0), (9, 9), (0, 9), (0, 0)]]
)
def test_degenerate_input_raises_input_error(xy):
    with pytest.raises(InputError):
        tortuosity(xy)


@pytest.mark.parametrize("order", ["by row", "shuffled", "from the middle", "by row, in microns"])
def test_unordered_pixels_raise_input_error(order):
    chain = np.round(sample_sine(np.arange(400.0)))
    by_row = chain[np.lexsort(chain.T)]
    orders = {
        "by row": by_row,
        "shuffled": np.random.default_rng(0).permutation(chain),
        "from the middle": np.vstack([chain[200:], chain[199::-1]]),
        "by row, in microns": 7.3 * by_row,
    }
    assert tortuosity(chain).arc_chord == pytest.approx(1.092, abs=0.005)
    with pytest.raises(InputError, match="not in order"):
        tortuosity(orders[order])


def test_noise_gaps_and_hairpins_pass_the_order_check():
    points = sample_sine(np.arange(0, 400, 0.5))
    noisy = points + np.random.default_rng(0).normal(0, 0.4, points.shape)
    assert tortuosity(noisy, smoothing=40).arc_chord == pytest.approx(1.092, abs=0.01)
    assert tortuosity(np.round(np.delete(points, np.s_[300:360], axis=0))).arc_chord == pytest.approx(1.092, abs=0.02)
    assert tortuosity([(0, 0), (40, 0), (80, 0), (95, 15), (80, 30), (40, 30)]).arc_chord > 2
