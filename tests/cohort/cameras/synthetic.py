"""Images with just the properties that calibration reads."""

from dataclasses import asdict, replace
from itertools import count

import numpy as np
from scipy.stats import norm

from retigraph.cohort.cameras.calibration import calibrate_images
from retigraph.cohort.cameras.records import CameraImage

IMAGE_NUMBERS = count()


def make_image(disc_px, field_px=1000, size=(1200, 1100), **properties):
    defaults = {"dataset": "a", "image": f"{next(IMAGE_NUMBERS):06}", "status": "ok", "gradable": True}
    optics = {"width": int(size[0]), "height": int(size[1]), "field_diameter_px": field_px}
    optics |= {"field_shape": field_px and 1.0, "disc_diameter_px": disc_px}
    return CameraImage(**defaults | optics | properties)


def make_disc_diameters(median_px, image_count):
    """Return quantiles of a log-normal distribution with an SD of 10%. Their median is exact for an odd count."""
    return (median_px * np.exp(0.1 * norm.ppf((np.arange(image_count) + 0.5) / image_count))).tolist()


def make_images(median_disc_px, field_px=1000, size=(1200, 1100), image_count=11, **properties):
    return [make_image(px, field_px, size, **properties) for px in make_disc_diameters(median_disc_px, image_count)]


def list_results(images, name="um_per_px", fixed_cameras=()):
    scales = calibrate_images(images, fixed_cameras).scales
    return [getattr(scales[image.key], name) for image in images]


def calibrate_and_store(images, fixed_cameras=()):
    """Return the images as a store would hold them afterwards, and the fixed cameras."""
    calibration = calibrate_images(images, fixed_cameras)
    stored = [replace(image, **asdict(calibration.scales[image.key])) for image in images]
    return stored, [camera for camera in calibration.cameras if camera.is_fixed]
