import numpy as np
import pytest

from retigraph.core.rasters import compute_pixel_positions
from retigraph.graph import Frame
from retigraph.ingest.segmentation.disc import find_disc


def test_larger_round_reflection_without_vessels_is_not_selected():
    xy = compute_pixel_positions((512, 512))
    probability = np.float32((np.abs(xy - (100 + 256j)) < 35) | (np.abs(xy - (300 + 256j)) < 50))
    vessel = np.float32(np.abs(xy.real - 100) < 8)
    disc = find_disc(probability, vessel, np.ones((512, 512), np.uint8), Frame(0, 0, 512, 512, 512, 512), given=False)
    assert (disc.x, disc.y, disc.diameter) == pytest.approx((100, 256, 70), abs=2)
