"""Simulate the defects of clinical photographs. Each takes an `amount` from 0 (unchanged) to 1 (ungradable)."""

import cv2
import numpy as np
from numpy.random import Generator

from retigraph.core.arrays import Bools, Floats, Pixels


def compute_field_mask(rgb: Pixels) -> Bools:
    """Return the lit field of view, shape (rows, columns, 1)."""
    return (cv2.blur(rgb.max(axis=2), (9, 9)) > 20)[..., None]


def sample_gradient(rgb: Pixels, rng: Generator) -> Floats:
    """Return a ramp from 0 to 1 across `rgb` in a random direction, shape (rows, columns, 1)."""
    y = np.linspace(-0.5, 0.5, rgb.shape[0])[:, None]
    x = np.linspace(-0.5, 0.5, rgb.shape[1])
    angle = rng.uniform(0, 2 * np.pi)
    return np.clip(0.5 + y * np.sin(angle) + x * np.cos(angle), 0, 1)[..., None].astype(np.float32)


def add_noise(intensity: Floats, rng: Generator, sigma: float = 1.0) -> Pixels:
    """Return `intensity` as bytes, with Gaussian noise of `sigma` grey levels."""
    return np.clip(intensity + sigma * rng.standard_normal(intensity.shape, np.float32) + 0.5, 0, 255).astype(np.uint8)


def add_blur(rgb: Pixels, amount: float, rng: Generator) -> Pixels:
    """Return `rgb` out of focus."""
    return add_noise(cv2.GaussianBlur(rgb, (0, 0), 0.01 + amount * rgb.shape[1] / 130).astype(np.float32), rng)


def reduce_exposure(rgb: Pixels, amount: float, rng: Generator) -> Pixels:
    """Return `rgb` underexposed."""
    return add_noise(rgb.astype(np.float32) * np.float32(0.04**amount), rng, 1.5)


def add_shadow(rgb: Pixels, amount: float, rng: Generator) -> Pixels:
    """Return `rgb` with the shadow of a small pupil on one side."""
    return add_noise(rgb.astype(np.float32) * np.clip((sample_gradient(rgb, rng) - amount + 0.15) * 3, 0.04, 1), rng)


def add_haze(rgb: Pixels, amount: float, rng: Generator) -> Pixels:
    """Return `rgb` as seen through a cataract or a dirty lens."""
    opacity = np.float32(1 - 0.06**amount)
    field = compute_field_mask(rgb)
    haze_colour = (np.array(cv2.mean(rgb, field.view(np.uint8))[:3]) * 0.7 + 50).astype(np.float32)
    hazy = (1 - opacity) * add_blur(rgb, amount / 4, rng) + opacity * haze_colour
    return add_noise(np.where(field, hazy, rgb), rng)


def add_glare(rgb: Pixels, amount: float, rng: Generator) -> Pixels:
    """Return `rgb` overexposed on one side."""
    glare = 500 * np.clip(sample_gradient(rgb, rng) + amount - 0.9, 0, 1)
    return add_noise(np.add(rgb, compute_field_mask(rgb) * glare, dtype=np.float64), rng)


def compress_jpeg(rgb: Pixels, quality: int) -> Pixels:
    """Return `rgb` after encoding and decoding as JPEG at `quality`, from 1 to 100."""
    encoded = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB))


DEGRADATIONS = {"blur": add_blur, "dark": reduce_exposure, "shade": add_shadow, "haze": add_haze, "glare": add_glare}
