import numpy as np
import pytest
import skimage.data


@pytest.fixture(scope="session")
def crop(photograph):
    return np.ascontiguousarray(photograph[500:740, 100:400])


@pytest.fixture(scope="session")
def crops(crop):
    """Crops of two images: a retina, and a saturated scene of odd width and height."""
    return crop, np.ascontiguousarray(skimage.data.astronaut()[:201, 100:333])
