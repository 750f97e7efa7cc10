"""The tables of docs/validation/cameras.md: estimated scales across magnifications, and Bennett's correction.

python -m benchmarks.cameras DATA
"""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

import retigraph
from benchmarks.common import Rows, Tables, run_benchmark
from retigraph.cohort.cameras.image_records import calibrate_records
from retigraph.core.arrays import Pixels
from retigraph.ingest.reading.photograph import read_photograph
from retigraph.record import Record

MAGNIFICATION_DATASETS = ("HRF", "GAVE")
MAGNIFICATION_EYE_COUNT = 12
ZOOM = 0.75
PAPILA_SUBJECT_COUNT = 120
AXIAL_LENGTH_MEASURES = {
    "CRAE": ("crae_px", "crae_bennett_um"),
    "CRVE": ("crve_px", "crve_bennett_um"),
    "Disc diameter": ("disc_diameter_px", "disc_diameter_bennett"),
}


def read_test_photographs(dataset_directory: Path) -> Iterator[Pixels]:
    """Yield the first `MAGNIFICATION_EYE_COUNT` photographs of a dataset's test split."""
    split = pd.read_csv(dataset_directory / "split.csv", dtype=str)
    for name in split.loc[split["split"] == "test", "id"][:MAGNIFICATION_EYE_COUNT]:
        yield read_photograph(next(dataset_directory.glob(f"images/{name}.*"))).rgb


def make_reduced_copies(rgb: Pixels, rng: np.random.Generator) -> dict[str, Pixels]:
    """Return `rgb` at `ZOOM` times its size, padded to the original's file size, and padded by random margins."""
    reduced = cv2.resize(rgb, None, fx=ZOOM, fy=ZOOM, interpolation=cv2.INTER_AREA)
    padding = np.subtract(rgb.shape[:2], reduced.shape[:2])
    return {
        "In files of the originals' size": np.pad(reduced, [*((gap // 2, gap - gap // 2) for gap in padding), (0, 0)]),
        "Each in a file of its own size": np.pad(reduced, [*rng.integers(0, len(reduced) // 8, (2, 2)), (0, 0)]),
    }


def measure_pixels(rgb: Pixels, name: str) -> Record:
    """Return the values of `rgb` as the image `name`, without its graph or pixels."""
    return Record.from_properties(retigraph.measure(rgb).to_properties() | {"image": name})


def compare_magnifications(data_directory: Path) -> Rows:
    """Yield the mean difference in microns between reduced copies and their originals, calibrated as one dataset."""
    rng = np.random.default_rng(0)
    yield ["Set", "The copies", "Cameras found", "CRAE", "CRVE"]
    for dataset in MAGNIFICATION_DATASETS:
        originals = []
        copies: dict[str, list[Record]] = {}
        for index, rgb in enumerate(read_test_photographs(data_directory / dataset)):
            originals.append(measure_pixels(rgb, f"original {index}"))
            for description, pixels in make_reduced_copies(rgb, rng).items():
                copies.setdefault(description, []).append(measure_pixels(pixels, f"copy {index}"))
        for description, records in copies.items():
            calibrated, _ = calibrate_records(originals + records)
            calibres_um = np.array([(record["crae_um"], record["crve_um"]) for record in calibrated], float)
            differences = np.nanmean(calibres_um[len(originals) :] / calibres_um[: len(originals)], axis=0) - 1
            camera_count = len({record["camera"] for record in calibrated})
            yield [dataset, description, camera_count, *(f"{difference:+.1%}" for difference in differences)]


def measure_papila(dataset_directory: Path) -> pd.DataFrame:
    """Return the measures and clinical columns of each photograph of the first `PAPILA_SUBJECT_COUNT` people."""
    table = pd.read_csv(dataset_directory / "clinical.csv")
    table = table[table["subject"].isin(sorted(table["subject"].unique())[:PAPILA_SUBJECT_COUNT])]
    records = []
    for clinical in table.to_dict("records"):
        result = retigraph.measure(next(dataset_directory.glob(f"images/{clinical['id']}.*")), eye=clinical["eye"])
        records.append(Record.from_properties(result.to_properties() | clinical))
    return pd.DataFrame([record.values for record in calibrate_records(records)[0]])


def fit_axial_length_slope(images: pd.DataFrame, measure: str) -> str:
    """Return the change in `measure` per mm of axial length, in percent, with a 95% interval clustered by subject."""
    formula = f"np.log({measure}) ~ axial_length_mm + age + sex + diagnosis"
    fit = smf.ols(formula, images).fit(cov_type="cluster", cov_kwds={"groups": pd.factorize(images["subject"])[0]})
    slope, low, high = 100 * np.expm1([fit.params["axial_length_mm"], *fit.conf_int().loc["axial_length_mm"]])
    return f"{slope:+.1f}% ({low:+.1f} to {high:+.1f})"


def compare_axial_length_slopes(images: pd.DataFrame) -> Rows:
    """Yield each measure's dependence on axial length in the gradable `images`, before and after the correction."""
    images = images[images["gradable"]]
    images = images.assign(disc_diameter_bennett=images["disc_diameter_px"] * images["axial_length_factor"])
    yield ["Measure", "Eyes", "In pixels, per mm", "After Bennett's correction, per mm"]
    for title, measures in AXIAL_LENGTH_MEASURES.items():
        complete = images.dropna(subset=[*measures, "age", "sex", "diagnosis"])
        yield [title, len(complete), *(fit_axial_length_slope(complete, measure) for measure in measures)]


def build_tables(data: Path, papila_table: Path | None = None) -> Tables:
    """Yield the page's tables. `papila_table` is an images.csv of PAPILA with its clinical columns, to save time."""
    yield "magnification", compare_magnifications(data)
    images = pd.read_csv(papila_table) if papila_table else measure_papila(data / "PAPILA")
    yield "axial length", compare_axial_length_slopes(images)


if __name__ == "__main__":
    run_benchmark(
        __doc__, build_tables, papila_table="an exported images.csv of PAPILA, in place of measuring it again"
    )
