"""Simulate a retake of a sharp photograph by a poorer camera, aimed and focused differently."""

import cv2
import numpy as np
from numpy.random import Generator

from retigraph.core.arrays import Floats, Pixels
from training.simulation.degrade import add_noise, compress_jpeg

MAX_DEFOCUS_PERMILLE = 7.0  # the radius of the circle of confusion, in thousandths of the field's diameter


def reframe_photograph(
    rgb: Pixels, side: int, zoom: float, centre: complex, rotation_degrees: float
) -> tuple[Pixels, complex, complex]:
    """Return a square of `side` pixels around `centre` that shows 1/`zoom` of the photograph's width.

    Also returns `factor` and `shift`, such that `factor * xy + shift` maps a point of `rgb` into the square.
    """
    scale = float(side * zoom / rgb.shape[1])
    resized = cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    transform = cv2.getRotationMatrix2D((centre.real * scale, centre.imag * scale), rotation_degrees, 1)
    transform[:, 2] += side / 2 - scale * np.array([centre.real, centre.imag])
    square = cv2.warpAffine(resized, transform, (side, side), flags=cv2.INTER_CUBIC)
    rotation = complex(*transform[:, 0])
    return square, rotation * scale, rotation * (scale - 1) * (0.5 + 0.5j) + complex(*transform[:, 2])


def sample_view(disc_mask: Pixels, rng: Generator) -> tuple[float, complex, float]:
    """Return a zoom, centre and rotation for `reframe_photograph`.

    The fields span about 25 to 50 degrees, from macula-centred to disc-centred.
    """
    x, y, width, height = cv2.boundingRect(disc_mask)
    image_centre = complex(*disc_mask.shape[::-1]) / 2
    disc_offset = complex(x + width / 2, y + height / 2) - image_centre
    zoom = rng.uniform(1.1, 2.2)
    centre = image_centre + disc_offset * rng.uniform(0, min(1, zoom - 1)) + complex(*rng.normal(0, 60, 2))
    return zoom, centre, rng.uniform(-25, 25)


def make_smooth_noise(side: int, rng: Generator, cell_count: int = 3) -> Floats:
    """Return (side, side) noise from about -1 to 1, with `cell_count` independent values across."""
    cells = rng.uniform(-1, 1, (cell_count, cell_count)).astype(np.float32)
    return cv2.resize(cells, (side, side), interpolation=cv2.INTER_CUBIC)


def sample_point_spread_function(radius_px: float, rng: Generator) -> Floats:
    """Return a blur kernel: the pupil's disc, elongated by astigmatism and softened by the other aberrations."""
    half_side = int(1.6 * radius_px) + 2
    axis = (np.arange(8 * half_side + 4) - (4 * half_side + 1.5)) / 4
    xy = (axis + 1j * axis[:, None]) * np.exp(1j * rng.uniform(0, np.pi))
    elongation = rng.uniform(1, 1.3)
    edge_exponent = rng.choice([2, 3, 8])
    oversampled = np.exp(-((np.hypot(xy.real * elongation, xy.imag / elongation) / (radius_px + 0.2)) ** edge_exponent))
    kernel = cv2.resize(oversampled.astype(np.float32), None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    return kernel / kernel.sum()


def add_defocus(intensity: Floats, radius_px: float, rng: Generator) -> Floats:
    """Return `intensity` defocused by about `radius_px`, which varies by channel and over the field."""
    blend = np.clip(0.5 + 0.6 * make_smooth_noise(len(intensity), rng), 0, 1)
    channels = []
    for channel in cv2.split(intensity):
        channel_radius = radius_px * rng.uniform(0.9, 1.1)
        sharper, softer = (
            cv2.filter2D(channel, -1, sample_point_spread_function(channel_radius * factor, rng))
            for factor in (0.8, 1.15)
        )
        channels.append(sharper + blend * (softer - sharper))
    defocused = cv2.merge(channels)
    # The eye's optics also scatter part of the light into a wide halo.
    halo_sigma = rng.uniform(0.7, 2) * radius_px + rng.uniform(1, 3) * len(intensity) / 1000
    halo = cv2.GaussianBlur(defocused, (0, 0), halo_sigma)
    return defocused + max(0, rng.uniform(-0.3, 0.65)) * (halo - defocused)


def add_surface_reflections(intensity: Floats, rng: Generator) -> Floats:
    """Return `intensity` with the reflections that a young retina shows along the sides of its vessels."""
    green = cv2.extractChannel(intensity, 1)
    fine, coarse = (cv2.GaussianBlur(green, (0, 0), sigma * len(intensity) / 1000) for sigma in (1.5, 7))
    strength = np.maximum(make_smooth_noise(len(intensity), rng, 12), 0) * max(0, rng.uniform(-3, 3))
    return intensity + (np.minimum(np.maximum(fine - coarse, 0), 0.03) * strength)[..., None]


def change_illumination(intensity: Floats, field: Pixels, rng: Generator) -> Floats:
    """Return `intensity` with random haze, contrast, colour and uneven illumination. `field` is a 0/1 mask."""
    side = len(intensity)
    opacity = np.clip(rng.uniform(-0.3, 0.4) + 0.2 * make_smooth_noise(side, rng), 0, 1)[..., None]
    haze_colour = np.array(cv2.mean(intensity, field)[:3], np.float32) + np.float32(rng.uniform(0, 0.15))
    intensity = intensity + opacity * (haze_colour - intensity)
    # Cameras differ in contrast, and HRF's is redder than most.
    colour = rng.uniform((0.35, 0.2, 0.1), (0.75, 0.5, 0.35)).astype(np.float32) if rng.random() < 0.6 else haze_colour
    intensity = cv2.pow(np.maximum(intensity / haze_colour, 0), np.exp(rng.uniform(-0.4, 0.45))) * colour
    log_gain = rng.uniform(-0.5, 0.15) + rng.uniform(0, 0.4) * make_smooth_noise(side, rng)
    return intensity * np.exp(log_gain)[..., None]


def simulate_retake(rgb: Pixels, defocus_permille: float, rng: Generator) -> Pixels:
    """Return a square photograph defocused by `defocus_permille` thousandths of its side, relit and re-encoded."""
    side = len(rgb)
    field = cv2.circle(np.zeros((side, side), np.uint8), (side // 2, side // 2), side // 2 - 4, 1, cv2.FILLED)
    field &= cv2.blur(rgb[..., 0], (5, 5)) > 15
    intensity = add_surface_reflections(rgb.astype(np.float32) / 255, rng)
    intensity = change_illumination(add_defocus(intensity, defocus_permille * side / 1000, rng), field, rng)
    if rng.random() < 0.3:  # in-camera sharpening
        intensity += rng.uniform(0, 1) * (intensity - cv2.GaussianBlur(intensity, (0, 0), rng.uniform(0.8, 2)))
    retake = add_noise(255 * intensity, rng, rng.uniform(0.3, 2.5)) * field[..., None]
    return compress_jpeg(retake, int(rng.integers(35, 98))) if rng.random() < 0.75 else retake
