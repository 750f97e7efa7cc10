"""Random changes to an overview example, with the matching changes to its labels."""

import cmath
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from retigraph.ingest.segmentation.overview import THUMBNAIL_FIELD_RADIUS, THUMBNAIL_SIDE_PX, make_thumbnail
from training.datasets import PHANTOM_DATASET
from training.enhance import simulate_camera
from training.overview.examples import (
    CURATED_GOOD_PROBABILITY,
    OUTSIDE_FIELD,
    STORED_SIDE_PX,
    UNCURATED_DATASETS,
    UNKNOWN,
    OverviewExample,
    rescale_position,
)
from training.simulation.degrade import DEGRADATIONS, add_shadow

STORED_CENTRE = STORED_SIDE_PX * (0.5 + 0.5j)
GRADED_DATASET = "DeepDRiD-full"  # changed less often, since most changes invalidate its grades
NARROW_FIELD_DATASETS = ("PAPILA", "Drishti-GS")  # 30 degrees, so not zoomed much further


def discard_grades(example: OverviewExample) -> OverviewExample:
    """Return `example` with its quality labels unknown."""
    return replace(example, good=UNKNOWN, clarity=UNKNOWN, artefact=UNKNOWN)


def zoom_randomly(example: OverviewExample, rng: Generator) -> OverviewExample:
    """Return a narrower field, aimed at random or at the disc. It may exclude the defect that a grader saw."""
    zoom = rng.uniform(1.02, 1.2) if example.dataset in NARROW_FIELD_DATASETS else rng.uniform(1.05, 1.7)
    reach = STORED_SIDE_PX / 2 * (1 - 1 / zoom)
    aim = STORED_CENTRE + reach * complex(rng.uniform(-1.1, 1.1), rng.uniform(-0.4, 0.4))
    if not cmath.isnan(example.disc) and rng.random() < 0.35:
        offset = example.disc + complex(*rng.normal(0, 12, 2)) - STORED_CENTRE
        aim = STORED_CENTRE + offset * min(1, 1.3 * reach / abs(offset))
    factor = cmath.rect(zoom, rng.normal(0, 0.03))
    shift = STORED_CENTRE - factor * aim
    matrix = np.array([[factor.real, -factor.imag, shift.real], [factor.imag, factor.real, shift.imag]])
    rgb = cv2.warpAffine(example.rgb, matrix, (STORED_SIDE_PX, STORED_SIDE_PX), flags=cv2.INTER_CUBIC)
    good = example.good if example.good == CURATED_GOOD_PROBABILITY else UNKNOWN
    return replace(discard_grades(example), rgb=rgb, fovea=factor * example.fovea + shift, good=good)


def add_macular_lesions(example: OverviewExample, rng: Generator) -> OverviewExample:
    """Return `example` with patches near the fovea, so that the network must locate it from the vessels."""
    patches = np.zeros((STORED_SIDE_PX, STORED_SIDE_PX), np.float32)
    for _ in range(rng.integers(1, 8)):
        centre = example.fovea + complex(*rng.normal(0, 33, 2))
        radius = int(rng.integers(2, 26))
        cv2.circle(patches, (round(centre.real), round(centre.imag)), radius, rng.uniform(-0.4, 0.5), cv2.FILLED)
    blurred = cv2.GaussianBlur(patches, (0, 0), rng.uniform(1, 6))
    gain = cv2.merge([1 + strength * blurred for strength in (0.6, 1, 0.6)])
    return replace(example, rgb=cv2.multiply(example.rgb, gain, dtype=cv2.CV_8U), good=UNKNOWN)


def jitter_colour(example: OverviewExample, rng: Generator) -> OverviewExample:
    """Return `example` in another camera's colours, or in grey."""
    gains = np.exp(rng.normal(0, 0.13) + rng.normal(0, (0.08, 0.1, 0.25)))
    curves = 255 * gains * np.linspace(0, 1, 256)[:, None] ** np.exp(rng.normal(0, 0.12))
    rgb = cv2.LUT(example.rgb, curves.clip(0, 255).astype(np.uint8)[None])
    if rng.random() < 0.3:
        rgb = simulate_camera(rgb, rng, rng.uniform(0.3, 1))
    if rng.random() < 0.04:
        return replace(example, rgb=cv2.merge([cv2.extractChannel(rgb, 1)] * 3))
    return replace(example, rgb=rgb)


def convert_to_thumbnail(example: OverviewExample) -> OverviewExample:
    """Return `example` at the network's input size."""
    is_outside = abs(example.fovea - STORED_CENTRE) > THUMBNAIL_FIELD_RADIUS * STORED_SIDE_PX
    fovea = OUTSIDE_FIELD if is_outside else rescale_position(example.fovea, THUMBNAIL_SIDE_PX / STORED_SIDE_PX)
    return replace(example, rgb=make_thumbnail(example.rgb), fovea=fovea)


def degrade_randomly(example: OverviewExample, rng: Generator) -> OverviewExample:
    """Return a thumbnail example unchanged, or with a mild shadow, or degraded until it is ungradable."""
    is_graded = example.dataset == GRADED_DATASET
    if rng.random() < (0.02 if is_graded else 0.12):
        degrade = DEGRADATIONS[rng.choice(list(DEGRADATIONS))]
        rgb = make_thumbnail(degrade(example.rgb, rng.uniform(0.5, 0.9), rng))
        return replace(discard_grades(example), rgb=rgb, good=0)
    if rng.random() < (0.05 if is_graded else 0.18):
        rgb = make_thumbnail(add_shadow(example.rgb, rng.uniform(0.1, 0.45), rng))
        return replace(discard_grades(example), rgb=rgb)
    return example


def mirror_randomly(example: OverviewExample, rng: Generator) -> OverviewExample:
    """Return a thumbnail example mirrored along each axis with probability 0.5."""
    if rng.random() < 0.5:
        fovea = THUMBNAIL_SIDE_PX - 1 - example.fovea.conjugate()
        example = replace(example, rgb=cv2.flip(example.rgb, 1), temporal_right=1 - example.temporal_right, fovea=fovea)
    if rng.random() < 0.5:
        fovea = example.fovea.conjugate() + (THUMBNAIL_SIDE_PX - 1) * 1j
        example = replace(example, rgb=cv2.flip(example.rgb, 0), upside_down=1 - example.upside_down, fovea=fovea)
    return example


def augment_example(example: OverviewExample, rng: Generator) -> OverviewExample:
    """Return a random variant of a stored example, at the network's input size."""
    if example.dataset == PHANTOM_DATASET:
        return mirror_randomly(convert_to_thumbnail(jitter_colour(example, rng)), rng)
    if rng.random() < (0.15 if example.dataset == GRADED_DATASET else 0.45):
        example = zoom_randomly(example, rng)
    if example.dataset in UNCURATED_DATASETS and not cmath.isnan(example.fovea) and rng.random() < 0.3:
        example = add_macular_lesions(example, rng)
    example = jitter_colour(example, rng)
    return mirror_randomly(degrade_randomly(convert_to_thumbnail(example), rng), rng)
