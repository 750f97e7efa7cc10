"""The tables of docs/validation/disc.md: python -m benchmarks.disc DATA"""

from dataclasses import asdict, dataclass
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.common import Rows, Tables, run_benchmark
from retigraph.core.arrays import Pixels
from retigraph.core.errors import NotARetinaError
from retigraph.graph import Disc
from retigraph.ingest.build import segment_photograph
from retigraph.ingest.reading.masks import Masks
from retigraph.ingest.reading.photograph import read_photograph
from retigraph.ingest.segmentation.disc import find_disc
from training.datasets import find_photograph_path, list_training_images, measure_mask, read_image_ids

OUTLINED_DATASETS = ("PAPILA", "G1020", "Drishti-GS", "IDRiD", "HRF", "IOSTAR-AV")
GREY_COPY_DATASET = "IDRiD"
PAIRED_DATASET = "DeepDRiD-full"
MAX_DIAMETER_ERROR = 0.1
NAN = float("nan")


@dataclass(frozen=True)
class DiscMeasurement:
    """One photograph's disc and cup, in its pixels. A value is NaN where there is no outline."""

    image_id: str
    diameter: float = NAN
    first_stage_diameter: float = NAN
    centre_error: float = NAN
    cup_to_disc: float = NAN
    true_diameter: float = NAN
    true_cup_to_disc: float = NAN


def measure_outline_height(outline: Disc | None) -> float:
    """Return the vertical extent of `outline`; NaN if it is None."""
    return float(np.ptp(outline.outline.imag)) if outline else NAN


def measure_mask_height(mask: Pixels | None) -> float:
    """Return the vertical extent of `mask`, NaN if it is None. For two graders' mean mask it is the mean extent."""
    return NAN if mask is None else float(mask.max(axis=1).sum()) / 255


def read_mask(path: Path) -> Pixels | None:
    """Return the grey levels of a mask; None if the file does not exist."""
    return np.asarray(Image.open(path).convert("L")) if path.exists() else None


def measure_photograph(directory: Path, image_id: str, as_grey: bool) -> DiscMeasurement:
    """Segment one photograph, or its green channel if `as_grey`, and measure the graders' masks where there are any."""
    rgb = read_photograph(find_photograph_path(directory, image_id)).rgb
    try:
        scene, _, field, evidence = segment_photograph(cv2.merge([rgb[..., 1]] * 3) if as_grey else rgb, Masks())
    except NotARetinaError:
        return DiscMeasurement(image_id)
    first_stage = find_disc(evidence.disc, evidence.vessel, field, scene.frame, given=False)
    disc_mask, cup_mask = (read_mask(directory / role / f"{image_id}.png") for role in ("disc", "cup"))
    true_x, true_y, true_diameter = (NAN, NAN, NAN) if disc_mask is None else measure_mask(disc_mask)
    return DiscMeasurement(
        image_id,
        diameter=scene.disc.diameter if scene.disc else NAN,
        first_stage_diameter=first_stage.diameter if first_stage else NAN,
        centre_error=abs(scene.disc.centre - complex(true_x, true_y)) if scene.disc else NAN,
        cup_to_disc=measure_outline_height(scene.cup) / measure_outline_height(scene.disc),
        true_diameter=true_diameter,
        true_cup_to_disc=measure_mask_height(cup_mask) / measure_mask_height(disc_mask),
    )


def measure_dataset(directory: Path, as_grey: bool = False) -> pd.DataFrame:
    """Return a `DiscMeasurement` per test photograph; per validation photograph if the dataset has no test split."""
    validation_images = list_training_images(directory.parent, [directory.name], held_out=True)
    image_ids = read_image_ids(directory, "test") or [image_id for _, image_id in validation_images]
    return pd.DataFrame([asdict(measure_photograph(directory, image_id, as_grey)) for image_id in image_ids])


def tabulate_discs(measurements: dict[str, pd.DataFrame]) -> Rows:
    """Yield each dataset's diameter error and centre error, with the first stage's figures in brackets."""
    yield [
        "Set",
        "Photographs",
        "Disc found",
        "Diameter bias",
        "Mean absolute error",
        "Over 10% off",
        "Centre error, DD",
    ]
    for dataset, images in measurements.items():
        found = images.dropna(subset="diameter")
        final, first = (found[column] / found["true_diameter"] - 1 for column in ("diameter", "first_stage_diameter"))
        yield [
            dataset,
            len(images),
            len(found),
            f"{final.mean():+.1%} ({first.mean():+.1%})",
            f"{final.abs().mean():.1%} ({first.abs().mean():.1%})",
            f"{(final.abs() > MAX_DIAMETER_ERROR).mean():.0%} ({(first.abs() > MAX_DIAMETER_ERROR).mean():.0%})",
            (found["centre_error"] / found["true_diameter"]).mean(),
        ]


def tabulate_cups(measurements: dict[str, pd.DataFrame]) -> Rows:
    """Yield the error of `cup_to_disc`, and how often it is null, for each dataset that has cups."""
    yield ["Set", "Cups drawn", "Null of those", "Mean absolute error", "Bias", "No cup drawn", "Null of those"]
    for dataset, images in measurements.items():
        is_drawn = images["true_cup_to_disc"].notna()
        is_null = images["cup_to_disc"].isna()
        errors = images["cup_to_disc"] - images["true_cup_to_disc"]
        if is_drawn.any():
            drawn_cells = [is_drawn.sum(), is_null[is_drawn].sum(), errors.abs().mean(), f"{errors.mean():+.3f}"]
            yield [dataset, *drawn_cells, (~is_drawn).sum(), is_null[~is_drawn].sum()]


def tabulate_repeatability(images: pd.DataFrame) -> Rows:
    """Yield the agreement between the two fields of each eye, whose ids differ in their last character."""
    yield ["Value", "Eyes", "Within-eye SD", "SD of the difference", "Correlation"]
    values = {
        "`cup_to_disc`": images["cup_to_disc"],
        "Log of the disc's diameter": np.log(images["diameter"]),
        "The same, first stage alone": np.log(images["first_stage_diameter"]),
    }
    index = pd.MultiIndex.from_arrays([images["image_id"].str[:-1], images["image_id"].str[-1]])
    for name, column in values.items():
        first, second = pd.Series(np.asarray(column), index).unstack().dropna().to_numpy().T
        within_eye_sd = np.sqrt(np.mean((first - second) ** 2) / 2)
        yield [name, len(first), within_eye_sd, np.std(first - second), np.corrcoef(first, second)[0, 1]]


def compute_tables(data: Path) -> Tables:
    """Yield the name and rows of each table, for the datasets that `data` holds."""
    measurements = {name: measure_dataset(data / name) for name in OUTLINED_DATASETS if (data / name).is_dir()}
    yield "cups", list(tabulate_cups(measurements))
    if GREY_COPY_DATASET in measurements:
        measurements[f"{GREY_COPY_DATASET}, green channel"] = measure_dataset(data / GREY_COPY_DATASET, as_grey=True)
    yield "discs", tabulate_discs(measurements)
    if (data / PAIRED_DATASET).is_dir():
        images = measure_dataset(data / PAIRED_DATASET)
        grades = pd.read_csv(data / PAIRED_DATASET / "grades.csv")
        is_good = images["image_id"].isin(grades["id"][grades["good"] == 1])
        yield "repeatability", tabulate_repeatability(images)
        yield "repeatability-good", tabulate_repeatability(images[is_good])


if __name__ == "__main__":
    run_benchmark(__doc__, compute_tables)
