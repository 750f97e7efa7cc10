import numpy as np
import pytest

from retigraph.core.rasters import (
    MAX_REMAP_ROW_COUNT,
    compute_pixel_positions,
    decimate_image,
    sample_bilinear,
    sample_nearest,
)


@pytest.mark.parametrize("shape", [(0, 3), (5, 1), (7, 41), (MAX_REMAP_ROW_COUNT + 9, 2)])
def test_samples_of_a_ramp_are_their_own_positions(shape):
    positions = compute_pixel_positions((20, 30))
    xy = np.random.default_rng(0).uniform(0, 19, (*shape, 2)) @ (1, 1j)
    ramps = np.dstack([positions.real, positions.imag]).astype(np.float32)
    np.testing.assert_allclose(sample_bilinear(ramps, xy) @ (1, 1j), xy, atol=1 / 32)


def test_the_nearest_pixel_is_clipped_to_the_image():
    image = np.arange(6).reshape(2, 3)
    assert sample_nearest(image, np.array([-5 - 5j, 1.4 + 0.6j, 9 + 0j, 9j])).tolist() == [0, 4, 2, 3]


@pytest.mark.parametrize("step", [1, 2, 7])
def test_decimating_is_slicing(step):
    image = np.random.default_rng(0).integers(0, 256, (45, 64, 3), np.uint8)[1:, 2:]
    np.testing.assert_array_equal(decimate_image(image, step), image[::step, ::step])
