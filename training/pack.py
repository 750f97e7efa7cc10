"""python -m training.pack DATA PACK: resample the training photographs and masks to the segmentation frame.

The pack is all that the GPU training commands read. It holds `DATASET+ID.jpg`, `DATASET+ID.ROLE.png` for each
mask, and `DATASET+ID.json` with the image-level labels. Run the command again to resume.
"""

import csv
import json
from collections.abc import Container
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import click
import cv2
import numpy as np
from PIL import Image

from retigraph.core.arrays import Pixels
from retigraph.core.rasters import fill_polygon
from retigraph.graph import Frame
from retigraph.ingest.reading.field import FRAME_SIDE_PX, compute_frame, find_field, resample_to_frame
from training.datasets import find_photograph_path, is_validation_image, read_image_ids

DATASETS = (
    *("DRIVE", "HRF", "GAVE", "IOSTAR-AV", "CHASE_DB1", "STARE", "FIVES", "ORVS"),  # with vessel masks
    *("IDRiD", "Drishti-GS", "PAPILA", "G1020"),  # with disc masks
    *("DeepDRiD-full", "Mexico", "FIRE", "HEI-MED", "IDRiD-fovea", "GAVE-unlabelled"),
)
MAX_IMAGES_PER_DATASET = {"Mexico": 900}
LABEL_TABLES = ("grades.csv", "eyes.csv", "fovea.csv", "clinical.csv")
MASK_LEVEL_STEP = 51  # six grey levels keep a mask's antialiasing, and compress well
MAX_GRADE = 10  # of DeepDRiD's clarity and artefact


@dataclass(frozen=True)
class PackedImage:
    """One photograph of a pack. Its pixels and masks are `FRAME_SIDE_PX` square."""

    path: Path

    @property
    def dataset(self) -> str:
        """The name of the dataset's directory."""
        return self.path.stem.partition("+")[0]

    @property
    def image_id(self) -> str:
        """The id within the dataset."""
        return self.path.stem.partition("+")[2]

    @property
    def is_validation(self) -> bool:
        """Whether the image is held out from training."""
        return is_validation_image(self.dataset, self.image_id)

    def read_rgb(self) -> Pixels:
        """Return the photograph, shape (side, side, 3)."""
        return np.array(Image.open(self.path))

    def read_mask(self, role: str, mode: str = "L") -> Pixels | None:
        """Return the mask of `role` in the Pillow `mode`, or None if the dataset has none."""
        path = self.path.with_suffix(f".{role}.png")
        return np.array(Image.open(path).convert(mode)) if path.exists() else None

    def read_labels(self) -> dict[str, float]:
        """Return the image-level labels that `collect_labels` wrote."""
        return dict(json.loads(self.path.with_suffix(".json").read_text()))


def list_packed_images(pack_directory: Path, datasets: Container[str] = DATASETS) -> list[PackedImage]:
    """Return the pack's images that belong to `datasets`, sorted by file name."""
    images = map(PackedImage, sorted(pack_directory.glob("*.jpg")))
    return [image for image in images if image.dataset in datasets]


def pad_to_square(pixels: Pixels) -> Pixels:
    """Return a framed image, centred in a black square of `FRAME_SIDE_PX`."""
    rows, columns = ((FRAME_SIDE_PX - size) // 2 for size in pixels.shape[:2])
    return cv2.copyMakeBorder(pixels, rows, rows, columns, columns, cv2.BORDER_CONSTANT)


@cache
def read_label_table(path: Path) -> dict[str, dict[str, str]]:
    """Return the rows of a CSV file by their `id`; empty if the file does not exist."""
    return {row["id"]: row for row in csv.DictReader(path.read_text().splitlines())} if path.exists() else {}


def collect_labels(dataset_directory: Path, image_id: str, frame: Frame) -> dict[str, float]:
    """Return the labels that the dataset's tables give for one photograph.

    `temporal_right`, `good`, `clarity` and `artefact` run from 0 to 1. `fovea_x` and `fovea_y` are in packed pixels.
    """
    row: dict[str, str] = {}
    for name in LABEL_TABLES:
        row |= read_label_table(dataset_directory / name).get(image_id, {})
    labels: dict[str, float] = {}
    if (side := row.get("side", row.get("eye"))) in ("left", "right"):
        labels["temporal_right"] = float(side == "left")
    if "good" in row:
        labels["good"] = float(row["good"])
        labels["clarity"] = float(row["clarity"]) / MAX_GRADE
        labels["artefact"] = float(row["artefact"]) / MAX_GRADE
    if "x" in row:
        fovea = frame.from_photograph(complex(float(row["x"]), float(row["y"])))
        labels["fovea_x"] = fovea.real + (FRAME_SIDE_PX - frame.width) / 2
        labels["fovea_y"] = fovea.imag + (FRAME_SIDE_PX - frame.height) / 2
    return labels


def pack_masks(dataset_directory: Path, image: PackedImage, frame: Frame) -> None:
    """Write each mask that the dataset has for `image`."""
    has_classes = (dataset_directory / "av").is_dir()
    for role in ("av", "av2", "disc") if has_classes else ("vessels", "disc", "cup"):
        if (path := dataset_directory / role / f"{image.image_id}.png").exists():
            mode = "RGB" if role.startswith("av") else "L"
            mask = resample_to_frame(np.asarray(Image.open(path).convert(mode)), frame)
            mask = cv2.convertScaleAbs(mask, alpha=1 / MASK_LEVEL_STEP) * np.uint8(MASK_LEVEL_STEP)
            Image.fromarray(pad_to_square(mask)).save(image.path.with_suffix(f".{role}.png"), compress_level=3)


def pack_photograph(dataset_directory: Path, image_id: str, pack_directory: Path) -> None:
    """Write one photograph, its masks and its labels, unless they are already in `pack_directory`."""
    image = PackedImage(pack_directory / f"{dataset_directory.name}+{image_id}.jpg")
    labels_path = image.path.with_suffix(".json")
    if labels_path.exists():
        return
    photograph = np.asarray(Image.open(find_photograph_path(dataset_directory, image_id)).convert("RGB"))
    outline = find_field(photograph)
    frame = compute_frame(outline)
    field = fill_polygon(frame.from_photograph(outline @ (1, 1j)), (frame.height, frame.width))
    rgb = resample_to_frame(photograph, frame)
    square = pad_to_square(cv2.bitwise_and(rgb, rgb, mask=field))
    # Chroma subsampling would blur the colour that distinguishes a thin artery from a thin vein.
    quality, subsampling = (94, "4:4:4") if (dataset_directory / "av").is_dir() else (88, "4:2:0")
    Image.fromarray(square).save(image.path, quality=quality, subsampling=subsampling, optimize=True)
    pack_masks(dataset_directory, image, frame)
    labels_path.write_text(json.dumps(collect_labels(dataset_directory, image_id, frame)))


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("pack", type=click.Path(file_okay=False, path_type=Path))
def main(data: Path, pack: Path) -> None:
    """Pack the training split of each of `DATASETS` that `data` holds."""
    pack.mkdir(parents=True, exist_ok=True)
    for dataset in DATASETS:
        if not (data / dataset).is_dir():
            click.echo(f"skipping {dataset}: not in {data}", err=True)
            continue
        image_ids = read_image_ids(data / dataset, "train")
        count = min(len(image_ids), MAX_IMAGES_PER_DATASET.get(dataset, len(image_ids)))
        for index in range(count):
            pack_photograph(data / dataset, image_ids[index * len(image_ids) // count], pack)


if __name__ == "__main__":
    main()
