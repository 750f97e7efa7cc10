"""For trees.py: overlay vessels from two eyes, so that the identity of every vessel at every crossing is known."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from retigraph.core.arrays import Bools, Floats, Pixels
from retigraph.graph import ARTERY, VEIN
from retigraph.ingest.reading.masks import Masks, read_mask
from retigraph.ingest.reading.photograph import read_photograph
from training.datasets import find_photograph_path

BACKGROUND_KERNEL_FRACTION = 1 / 35  # of the image's height: wider than any vessel
MIN_FIELD_RED_LEVEL = 30


@dataclass(frozen=True)
class LabelledEye:
    """A photograph with its human labels."""

    rgb: Pixels
    classes: Pixels
    disc: Pixels

    @property
    def disc_xy(self) -> Floats:
        """The centroid of the disc mask."""
        return np.argwhere(self.disc).mean(axis=0)[::-1]


@dataclass(frozen=True)
class Overlay:
    """A synthetic photograph with its input masks."""

    rgb: Pixels
    masks: Masks
    eyes: Pixels  # the source of each vessel pixel, coded as an A/V mask: ARTERY for the first eye, VEIN for the second


def read_labelled_eye(directory: Path, image_id: str) -> LabelledEye:
    """Read a photograph with its A/V and disc masks."""
    rgb = read_photograph(find_photograph_path(directory, image_id)).rgb
    classes, disc = (read_mask(role, directory / role / f"{image_id}.png", rgb.shape, None) for role in ("av", "disc"))
    return LabelledEye(rgb, classes, disc)


def align_discs(moving: LabelledEye, fixed: LabelledEye) -> LabelledEye:
    """Translate `moving` so that its disc lies on that of `fixed`, mirroring it if it is the other side's eye."""
    height, width = fixed.classes.shape
    is_same_side = (moving.disc_xy[0] < moving.classes.shape[1] / 2) == (fixed.disc_xy[0] < width / 2)
    linear = np.diag([1 if is_same_side else -1, 1])
    matrix = np.column_stack([linear, np.rint(fixed.disc_xy - linear @ moving.disc_xy)])
    images = (moving.rgb, moving.classes, moving.disc)
    return LabelledEye(*(cv2.warpAffine(image, matrix, (width, height), flags=cv2.INTER_NEAREST) for image in images))


def estimate_background(rgb: Pixels) -> Pixels:
    """Return `rgb` without its vessels, by morphological closing."""
    side = 2 * round(BACKGROUND_KERNEL_FRACTION * len(rgb) / 2) + 1
    return cv2.morphologyEx(rgb, cv2.MORPH_CLOSE, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side)))


def extract_transmittance(rgb: Pixels, is_vessel: Bools) -> Floats:
    """Return the fraction of the background's light that passes the vessels in `is_vessel`; 1 elsewhere."""
    is_near = cv2.dilate(is_vessel.view(np.uint8), np.ones((3, 3), np.uint8)) > 0
    return np.where(is_near[..., None], (rgb + 1.0) / (estimate_background(rgb) + 1.0), 1)


def overlay_eyes(first: LabelledEye, first_class: int, second: LabelledEye, second_class: int) -> Overlay:
    """Combine one class of vessels (ARTERY or VEIN) from each eye, on the background of `first`."""
    second = align_discs(second, first)
    is_first = first.classes & first_class > 0
    is_second = (second.classes & second_class > 0) & (first.rgb[..., 0] > MIN_FIELD_RED_LEVEL)
    transmittance = extract_transmittance(first.rgb, is_first) * extract_transmittance(second.rgb, is_second)
    classes = is_first * np.uint8(first_class) | is_second * np.uint8(second_class)
    return Overlay(
        rgb=np.rint(estimate_background(first.rgb) * transmittance).astype(np.uint8),
        masks=Masks(vessels=(classes > 0) * np.uint8(255), classes=classes, disc=first.disc),
        eyes=is_first * np.uint8(ARTERY) | is_second * np.uint8(VEIN),
    )
