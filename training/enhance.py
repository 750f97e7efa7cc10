"""Simulate contrast enhancement, as published datasets and preprocessing scripts apply it, and cameras' rendering."""

import cv2
import numpy as np

from retigraph.core.arrays import Pixels

# Name: (conversion from RGB, conversion back to RGB, indices of the channels that are equalised)
COLOUR_SPACES = {
    "lightness": (cv2.COLOR_RGB2LAB, cv2.COLOR_LAB2RGB, (0,)),
    "luma": (cv2.COLOR_RGB2YCrCb, cv2.COLOR_YCrCb2RGB, (0,)),
    "value": (cv2.COLOR_RGB2HSV, cv2.COLOR_HSV2RGB, (2,)),
    "green": (cv2.COLOR_RGB2BGR, cv2.COLOR_BGR2RGB, (1,)),
    "each colour": (cv2.COLOR_RGB2BGR, cv2.COLOR_BGR2RGB, (0, 1, 2)),
}


def apply_clahe(rgb: Pixels, colour_space: str = "lightness", clip_limit: float = 2, tile_count: int = 8) -> Pixels:
    """Apply CLAHE in one of COLOUR_SPACES. With one tile and a high `clip_limit` it is histogram equalisation."""
    forward, backward, channel_indices = COLOUR_SPACES[colour_space]
    clahe = cv2.createCLAHE(clip_limit, (tile_count, tile_count))
    channels = list(cv2.split(cv2.cvtColor(rgb, forward)))
    for index in channel_indices:
        channels[index] = clahe.apply(channels[index])
    return cv2.cvtColor(cv2.merge(channels), backward)


def flatten_illumination(rgb: Pixels, gain: float = 4, sigma: float = 1 / 60, on_grey: bool = True) -> Pixels:
    """Apply Graham's preprocessing: add `gain` times the high-pass image to grey, or to the mean colour.

    `sigma` is the Gaussian's SD as a fraction of the image's width.
    """
    thumbnail = cv2.resize(rgb, (128, 128 * rgb.shape[0] // rgb.shape[1]), interpolation=cv2.INTER_AREA)
    low_pass = cv2.resize(cv2.GaussianBlur(thumbnail, (0, 0), 128 * sigma), rgb.shape[1::-1])
    field = cv2.erode(cv2.inRange(rgb[..., 0], 16, 255), np.ones((rgb.shape[1] // 40,) * 2, np.uint8))
    base = np.full_like(rgb, 128 if on_grey else cv2.mean(rgb, field)[:3])
    high_pass = cv2.addWeighted(rgb, gain, low_pass, -gain, 0, dtype=cv2.CV_16S)
    return cv2.copyTo(cv2.add(high_pass, base, dtype=cv2.CV_8U), field, base * on_grey)


def enhance_randomly(rgb: Pixels, rng: np.random.Generator) -> Pixels:
    """Apply CLAHE (86%), illumination flattening (10%) or histogram equalisation (4%), with random parameters."""
    colour_space = rng.choice(list(COLOUR_SPACES), p=(0.35, 0.1, 0.15, 0.2, 0.2))
    method = rng.random()
    if method < 0.1:
        return flatten_illumination(rgb, rng.uniform(2.5, 5), rng.uniform(0.01, 0.05), rng.random() < 0.6)
    if method < 0.14:
        return apply_clahe(rgb, colour_space, clip_limit=256, tile_count=1)
    clip_limit = 2 ** rng.triangular(0, 0.7, 3)
    return apply_clahe(rgb, colour_space, clip_limit, rng.choice([4, 6, 8, 8, 8, 12, 16]))


def simulate_camera(rgb: Pixels, rng: np.random.Generator, strength: float) -> Pixels:
    """Randomise exposure, white balance, tone curve, shading, saturation and sharpening, by `strength` from 0 to 1."""
    gain = np.exp(strength * (rng.normal(0, 0.2) + rng.normal(0, 0.12, 3)))
    gamma = np.exp(strength * (rng.normal(0, 0.2) + rng.normal(0, 0.06, 3)))
    black_level = strength * rng.uniform(-0.05, 0.08)
    levels = np.clip((np.arange(256)[:, None] / 255 - black_level) / (1 - black_level), 0, 1)
    tone_curve = 0.5 * gain * (2 * levels) ** gamma
    rgb = cv2.LUT(rgb, np.clip(255 * tone_curve + 0.5, 0, 255).astype(np.uint8)[:, None])
    shading = np.exp(strength * rng.normal(-0.1, 0.15, (3, 3, 1))).repeat(3, 2).astype(np.float32)
    rgb = cv2.multiply(rgb, cv2.resize(shading, rgb.shape[1::-1]), dtype=cv2.CV_8U)
    saturation = 1 + strength * rng.uniform(-0.3, 0.25)
    rgb = cv2.transform(rgb, saturation * np.eye(3) + (1 - saturation) * np.array([0.3, 0.59, 0.11]))
    sharpening = strength * rng.uniform(-1, 1)
    return cv2.addWeighted(rgb, 1 + sharpening, cv2.GaussianBlur(rgb, (5, 5), 1), -sharpening, 0)
