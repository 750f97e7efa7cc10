"""The layout of the public datasets, and the validation subset of their training splits."""

import csv
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

from retigraph.core.arrays import Floats, Pixels

PHANTOM_DATASET = "phantoms"  # the dataset name of synthetic examples
_DEEPDRID_VALIDATION_IDS = frozenset(
    f"{subject}_{view}" for subject in range(0, 400, 7) for view in ("l1", "l2", "r1", "r2")
)
# No network is trained on these images.
VALIDATION_IDS = {
    "DRIVE": frozenset({"23", "31", "37"}),
    "HRF": frozenset({"09_dr", "09_g", "09_h"}),
    "GAVE": frozenset({"g_007", "g_017", "g_027", "g_037", "g_047"}),
    "IOSTAR-AV": frozenset({"17", "39"}),
    "IDRiD": frozenset({"IDRiD_10", "IDRiD_20", "IDRiD_30", "IDRiD_40"}),
    "Drishti-GS": frozenset(f"drishtiGS_{number:03}" for number in range(84, 102)),
    "DeepDRiD": _DEEPDRID_VALIDATION_IDS,
    "DeepDRiD-full": _DEEPDRID_VALIDATION_IDS,
    "IDRiD-fovea": frozenset(f"IDRiD_{number:03}" for number in range(0, 104, 8)),
    "PAPILA": frozenset(f"RET{subject:03}{eye}" for subject in range(0, 300, 11) for eye in ("OD", "OS")),
    "G1020": frozenset(f"image_{number}" for number in range(0, 4000, 13)),
}


def is_validation_image(dataset: str, image_id: str) -> bool:
    """Return whether an image of a training split is held out for validation."""
    return image_id in VALIDATION_IDS.get(dataset, ())


def read_image_ids(dataset_directory: Path, split: str) -> list[str]:
    """Return the ids that `split.csv` assigns to `split`, which is `train` or `test`."""
    with (dataset_directory / "split.csv").open() as file:
        return [row["id"] for row in csv.DictReader(file) if row["split"] == split]


def find_photograph_path(dataset_directory: Path, image_id: str) -> Path:
    """Return the path of a photograph, whatever its file extension."""
    return next(dataset_directory.glob(f"images/{image_id}.*"))


def list_training_images(
    data_directory: Path, datasets: Sequence[str], held_out: bool = False
) -> list[tuple[Path, str]]:
    """Return the dataset directory and id of each training image, or of each validation image if `held_out`.

    Datasets that are not in `data_directory` are skipped.
    """
    directories = sorted(path.parent for path in data_directory.glob("*/split.csv") if path.parent.name in datasets)
    return [
        (directory, image_id)
        for directory in directories
        for image_id in read_image_ids(directory, "train")
        if is_validation_image(directory.name, image_id) == held_out
    ]


def measure_mask(mask: Pixels) -> tuple[float, float, float]:
    """Return the centroid's x and y and the equivalent diameter of a mask with values from 0 to 255."""
    moments = cv2.moments(mask)
    diameter = float(np.sqrt(4 / np.pi * moments["m00"] / 255))
    return moments["m10"] / moments["m00"], moments["m01"] / moments["m00"], diameter


def compute_sampling_probabilities(datasets: Sequence[str], dataset_weights: Mapping[str, float]) -> Floats:
    """Return each example's probability, such that datasets are sampled in proportion to `dataset_weights`.

    `datasets` holds the dataset name of each example.
    """
    example_counts = Counter(datasets)
    weights = np.array([dataset_weights[dataset] / example_counts[dataset] for dataset in datasets])
    return weights / float(weights.sum())
