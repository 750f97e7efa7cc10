"""The overview network's examples: small photographs with graders' verdicts, sides and foveae."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from retigraph.core.arrays import Pixels
from retigraph.ingest.reading.field import FRAME_SIDE_PX
from training.datasets import PHANTOM_DATASET
from training.landmarks import Landmarks, apply_homography, read_landmarks
from training.pack import PackedImage, list_packed_images
from training.simulation.drawings import draw_phantom

STORED_SIDE_PX = 448  # larger than the network's input, for zooming in
UNKNOWN = float("nan")
OUTSIDE_FIELD = complex(-1000, -1000)
# A photograph that was selected for a vessel dataset would probably be passed by a grader.
CURATED_GOOD_PROBABILITY = 0.85
UNCURATED_DATASETS = ("Mexico", "HEI-MED", "IDRiD-fovea", "PAPILA", "G1020")
# The loss weight of a fovea, by its source.
GRADED_FOVEA_WEIGHT = 1.0
TRANSFERRED_FOVEA_WEIGHT = 0.7
PREDICTED_FOVEA_WEIGHT = 0.4
MAX_TRUSTED_FOVEA_RADIUS_PX = 0.27 * FRAME_SIDE_PX  # from the centre: the installed network is less accurate beyond


@dataclass(frozen=True)
class OverviewExample:
    """A square photograph and its labels. Each label is a probability or a position in `rgb`, and NaN if unknown."""

    dataset: str
    rgb: Pixels
    is_validation: bool = False
    good: float = UNKNOWN
    clarity: float = UNKNOWN
    artefact: float = UNKNOWN
    upside_down: float = 0.0
    temporal_right: float = UNKNOWN
    disc: complex = UNKNOWN
    fovea: complex = UNKNOWN
    fovea_weight: float = GRADED_FOVEA_WEIGHT


def rescale_position(xy: complex, factor: float) -> complex:
    """Return the pixel position `xy` after its image is resized by `factor`."""
    return (xy + 0.5 + 0.5j) * factor - 0.5 - 0.5j


def get_central_fovea(landmarks: Landmarks) -> complex | None:
    """Return the model-labelled fovea if it is within `MAX_TRUSTED_FOVEA_RADIUS_PX` of the field's centre."""
    if landmarks.fovea is None:
        return None
    fovea = complex(*landmarks.fovea)
    return fovea if abs(fovea - FRAME_SIDE_PX * (0.5 + 0.5j)) < MAX_TRUSTED_FOVEA_RADIUS_PX else None


def select_fovea(image: PackedImage, landmarks_by_stem: dict[str, Landmarks]) -> tuple[complex, float]:
    """Return the best label for the fovea, in packed pixels, and its loss weight.

    That is the graders'; or the installed network's, near the centre of this field or of the same eye's other field.
    """
    labels = image.read_labels()
    landmarks = landmarks_by_stem[image.path.stem]
    if "fovea_x" in labels:
        return complex(labels["fovea_x"], labels["fovea_y"]), GRADED_FOVEA_WEIGHT
    if (fovea := get_central_fovea(landmarks)) is not None:
        return fovea, PREDICTED_FOVEA_WEIGHT
    if landmarks.other_field and (fovea := get_central_fovea(landmarks_by_stem[landmarks.other_field])) is not None:
        return apply_homography(np.array(landmarks.homography), fovea), TRANSFERRED_FOVEA_WEIGHT
    return UNKNOWN, 0.0


def resize_to_stored(rgb: Pixels) -> Pixels:
    """Return a square image at `STORED_SIDE_PX`."""
    return cv2.resize(rgb, (STORED_SIDE_PX, STORED_SIDE_PX), interpolation=cv2.INTER_AREA)


def load_example(image: PackedImage, landmarks_by_stem: dict[str, Landmarks]) -> OverviewExample:
    """Return a packed photograph with its labels. Every training photograph is assumed to be upright."""
    labels = image.read_labels()
    disc = landmarks_by_stem[image.path.stem].disc
    fovea, fovea_weight = select_fovea(image, landmarks_by_stem)
    return OverviewExample(
        image.dataset,
        resize_to_stored(image.read_rgb()),
        image.is_validation,
        good=labels.get("good", UNKNOWN if image.dataset in UNCURATED_DATASETS else CURATED_GOOD_PROBABILITY),
        clarity=labels.get("clarity", UNKNOWN),
        artefact=labels.get("artefact", UNKNOWN),
        temporal_right=labels.get("temporal_right", UNKNOWN),
        disc=rescale_position(complex(*disc[:2]), STORED_SIDE_PX / FRAME_SIDE_PX) if disc else UNKNOWN,
        fovea=rescale_position(fovea, STORED_SIDE_PX / FRAME_SIDE_PX),
        fovea_weight=fovea_weight,
    )


def draw_example(seed: int) -> OverviewExample:
    """Return a random phantom, labelled as a clear picture with no side and no fovea."""
    return OverviewExample(
        PHANTOM_DATASET,
        resize_to_stored(draw_phantom(np.random.default_rng(seed)).rgb),
        good=1,
        clarity=1,
        artefact=0,
        upside_down=0.5,
        temporal_right=0.5,
        fovea=OUTSIDE_FIELD,
    )


def load_examples(pack_directory: Path, phantom_count: int) -> list[OverviewExample]:
    """Return an example for each packed photograph, and for `phantom_count` phantoms."""
    landmarks_by_stem = read_landmarks(pack_directory)
    with ThreadPoolExecutor() as pool:
        phantoms = pool.map(draw_example, range(phantom_count))
        photographs = pool.map(lambda image: load_example(image, landmarks_by_stem), list_packed_images(pack_directory))
        return [*photographs, *phantoms]
