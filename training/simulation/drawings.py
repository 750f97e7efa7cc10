"""Random phantoms for training.

A network trained only on photographs misses the clean, sharp lines of the phantoms that researchers validate with.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from retigraph.core.arrays import Floats, Pixels, Points
from retigraph.core.rasters import compute_pixel_positions, downsample_image
from training.simulation.degrade import add_noise, compress_jpeg
from training.simulation.retake import make_smooth_noise

SIDE_PX = 1024
OVERSAMPLING = 2
# A vessel is a stack of bands, each a fraction of its width at half depth. Profiles: flat, cylindrical or Gaussian.
PROFILES = ((1,), (1,), (1,), (0.5, 0.82, 1, 1.1, 1.15), (0.39, 0.72, 1, 1.32, 1.82))

type Vessel = tuple[Points, float]  # a centreline and its width, in pixels


@dataclass(frozen=True)
class Phantom:
    """A picture, and the fraction of each pixel that is artery, vein and disc."""

    rgb: Pixels
    artery: Floats
    vein: Floats
    disc: Floats


def generate_tree(
    start: complex, angle: float, width: float, depth: int, is_curved: bool, rng: Generator
) -> Iterator[Vessel]:
    """Yield the vessels of a binary tree with `depth` generations of branches. `angle` is in radians."""
    arc_length = np.arange(rng.uniform(120, 280) if depth else rng.uniform(200, 500))
    wave = rng.choice([0, 0.2, 0.7]) * np.sin(arc_length / rng.uniform(10, 45))
    directions = angle + is_curved * (wave + rng.choice([0, 0.003, 0.006]) * rng.normal() * arc_length)
    centreline = start + np.cumsum(np.exp(1j * directions))
    yield centreline, width
    for side in (1, -1) if depth else ():
        branch_angle = directions[-1] + side * rng.uniform(0.25, 0.9)
        yield from generate_tree(centreline[-1], branch_angle, width * rng.uniform(0.6, 0.9), depth - 1, is_curved, rng)


def sample_vessels(disc_centre: complex, disc_radius: float, rng: Generator) -> tuple[list[Vessel], list[Vessel]]:
    """Return arteries and veins that alternate around the disc, or occasionally start anywhere in the field."""
    pair_count = rng.integers(2, 9)
    max_width = disc_radius * rng.uniform(0.11, 0.27)
    first_angle = rng.uniform(0, 7)
    is_curved, is_scattered = (rng.random(2) < (0.5, 0.12)).tolist()
    root_radius = disc_radius * rng.uniform(0, 1)
    max_depth = rng.integers(3)
    angle_jitter = rng.choice([0, 0.4])
    arteries: list[Vessel] = []
    veins: list[Vessel] = []
    for index in range(2 * pair_count):
        is_vein = index % 2
        angle = first_angle + np.pi * (index + angle_jitter * rng.uniform(-1, 1)) / pair_count
        root = disc_centre + np.exp(1j * angle) * root_radius
        start = complex(*rng.uniform(150, SIDE_PX - 150, 2)) if is_scattered else root
        width = max_width * rng.uniform(0.45, 1) * (1 if is_vein else rng.uniform(0.65, 1))
        tree = generate_tree(start, angle, width, int(rng.integers(max_depth + 1)), is_curved, rng)
        (veins if is_vein else arteries).extend(tree)
    return arteries, veins


def rasterise_vessels(vessels: list[Vessel], width_factor: float, has_round_ends: bool) -> Floats:
    """Return the fraction of each pixel that `vessels` cover at `width_factor` times their widths."""
    canvas = np.zeros((SIDE_PX * OVERSAMPLING, SIDE_PX * OVERSAMPLING), np.uint8)
    for centreline, width in vessels:
        offset = 1j * np.gradient(centreline) * width * width_factor / 2
        outline = np.concatenate([centreline + offset, (centreline - offset)[::-1]]) * OVERSAMPLING
        cv2.fillPoly(canvas, [np.column_stack([outline.real, outline.imag]).round().astype(np.int32)], 255)
        for end in centreline[[0, -1] if has_round_ends else []] * OVERSAMPLING:
            radius = round(width * width_factor * OVERSAMPLING / 2)
            cv2.circle(canvas, (round(end.real), round(end.imag)), radius, 255, cv2.FILLED)
    return downsample_image(canvas, OVERSAMPLING) / np.float32(255)


def sample_or_zero(low: float, high: float, rng: Generator) -> float:
    """Return 0 with probability 0.5, and otherwise a uniform value from `low` to `high`."""
    return rng.uniform(low, high) * (rng.random() < 0.5)


def sample_transmittances(rng: Generator) -> Floats:
    """Return the fraction of each colour that an artery and a vein transmit, shape (2, 3)."""
    absorption = rng.uniform(0.25, 0.92)
    vein = absorption * np.array([rng.uniform(0.35, 0.85), 1, rng.uniform(0.1, 1)])
    artery = vein * rng.uniform(0.45, 0.88) * rng.uniform((0.1, 1, 0.8), (0.85, 1, 1.2))
    return (1 - np.array([artery, vein])).astype(np.float32)


def paint_vessels(
    rgb: Floats, background: Floats, disc_centre: complex, disc_radius: float, rng: Generator
) -> list[Floats]:
    """Paint random vessels on `rgb` in place, and return the coverage of the arteries and of the veins."""
    profile = PROFILES[rng.integers(len(PROFILES))]
    central_reflex = max(0, rng.uniform(-0.8, 0.55))
    has_round_ends, is_opaque = (rng.random(2) < 0.5).tolist()
    classes = zip(
        sample_vessels(disc_centre, disc_radius, rng), sample_transmittances(rng), (1, rng.random()), strict=True
    )
    coverages = []
    for vessels, transmittance, reflex_factor in classes:
        coverages.append(rasterise_vessels(vessels, 1, has_round_ends))
        depth = np.mean([rasterise_vessels(vessels, factor, has_round_ends) for factor in profile], axis=0)
        depth = depth - central_reflex * reflex_factor * rasterise_vessels(vessels, 0.25, has_round_ends)
        rgb += depth[..., None] * ((background if is_opaque else rgb) * transmittance - rgb)
    return coverages


def draw_phantom(rng: Generator) -> Phantom:
    """Return a random phantom of `SIDE_PX`, with a disc that has no cup."""
    xy = compute_pixel_positions((SIDE_PX, SIDE_PX))
    image_centre = (1 + 1j) * SIDE_PX / 2
    disc_centre = image_centre + sample_or_zero(-330, 330, rng) + 1j * sample_or_zero(-40, 40, rng)
    disc_radius = rng.uniform(48, 110)
    eccentricity = np.abs(xy - image_centre) / SIDE_PX
    field = eccentricity < (0.495 if rng.random() < 0.9 else 1)
    disc = np.clip((disc_radius - np.abs(xy - disc_centre)) / float(rng.choice([1, 1, 4, 12])) + 0.5, 0, 1)
    background = (rng.uniform(0.55, 0.92) * rng.uniform((1, 0.38, 0.08), (1, 0.62, 0.38))).astype(np.float32)
    disc_colour = rng.uniform((0.92, 0.68, 0.3), (1, 0.97, 0.85)).astype(np.float32)
    intensity = background + disc[..., None] * (disc_colour - background)
    artery, vein = paint_vessels(intensity, background, disc_centre, disc_radius, rng)
    mottling = sample_or_zero(0, 0.04, rng) * make_smooth_noise(SIDE_PX, rng, int(rng.integers(3, 100)))
    intensity *= (1 - sample_or_zero(0, 1.6, rng) * np.minimum(eccentricity, 0.5) ** 2 + mottling)[..., None]
    intensity = cv2.GaussianBlur(intensity, (0, 0), 0.1 + max(0, rng.uniform(-0.6, 1.7)))
    rgb = add_noise(255 * intensity, rng, sample_or_zero(0, 4, rng)) * field[..., None]
    return Phantom(compress_jpeg(rgb, 90) if rng.random() < 0.15 else rgb, artery * field, vein * field, disc)
