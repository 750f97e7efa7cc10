"""Score a dataset against directories of human labels, with bootstrap intervals over its images."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from retigraph.analysis.analyse import Analysis
from retigraph.analysis.rasterise import rasterise_disc
from retigraph.core.arrays import Floats, Points
from retigraph.core.errors import InputError
from retigraph.evaluation.scoring import (
    POINT_KINDS,
    Counts,
    GroundTruth,
    count_dice,
    pool_metrics,
    score_against_av_mask,
    score_junction_points,
)
from retigraph.ingest.reading.inputs import compile_pattern, match_files, match_masks, normalise_name
from retigraph.ingest.reading.masks import read_mask

BOOTSTRAP_SAMPLES = 2000


class Score(NamedTuple):
    """One output row of `retigraph evaluate`."""

    image: str | None  # None for the pooled images
    method: str
    figure: str  # the metric's name
    value: float | None
    low: float | None
    high: float | None
    images: int


def match_tables(names: list[str], directory: Path, pattern: re.Pattern[str] | None) -> dict[str, list[Path]]:
    """Return the CSV files under `directory` that match each image name, by the rule for masks."""
    if not directory.is_dir():
        raise InputError(f"{directory} is not a directory of junction tables")
    paths = [path for path in sorted(directory.rglob("*")) if path.suffix.lower() == ".csv"]
    table_names = {path: normalise_name(path.relative_to(directory).with_suffix("")) for path in paths}
    return match_files(names, table_names, pattern)


def find_label_files(
    names: list[str], directories: Mapping[str, Path], pattern: str | None
) -> dict[str, dict[str, Path]]:
    """Return the label files, by role (av, disc, junctions), of each image that has one in all `directories`."""
    compiled = compile_pattern(pattern)
    files: dict[str, dict[str, Path]] = {name: {} for name in names}
    for role, directory in directories.items():
        match = match_tables if role == "junctions" else match_masks
        for name, paths in match(names, directory, compiled).items():
            if len(paths) > 1:
                file_names = ", ".join(path.name for path in paths)
                raise InputError(f"{len(paths)} files in {directory} match {name}: {file_names}")
            if paths:
                files[name][role] = paths[0]
    complete = {name: paths for name, paths in files.items() if len(paths) == len(directories)}
    if not complete:
        raise InputError("no image has a file in every label directory; --mask-pattern pairs names that differ")
    return complete


def read_junction_points(path: Path, shape: tuple[int, ...]) -> dict[str, Points]:
    """Read x + iy for each of POINT_KINDS from a CSV file, for a photograph of `shape`. Other kinds are ignored."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.DictReader(file)
            if not {"kind", "x", "y"} <= set(reader.fieldnames or ()):
                raise ValueError("a column is missing")
            rows = [(row["kind"].strip().lower(), float(row["x"]), float(row["y"])) for row in reader]
    except ValueError, TypeError, AttributeError, csv.Error:
        raise InputError(f"{path.name} must have the columns kind, x and y, with numbers in x and y") from None
    if not all(-1 <= x <= shape[1] and -1 <= y <= shape[0] for _, x, y in rows):
        raise InputError(f"{path.name} has a point outside the photograph, which is {shape[1]} x {shape[0]}")
    return {kind: np.array([x + 1j * y for name, x, y in rows if name == kind], complex) for kind in POINT_KINDS}


def score_image(analysis: Analysis, label_files: Mapping[str, Path], av_colours: str | None = None) -> Counts:
    """Return the counts of every metric that `label_files` define. With no disc mask, the detected disc is excluded."""
    disc = predicted_disc = rasterise_disc(analysis.vasculature) > 0
    counts: Counts = {}
    if "disc" in label_files:
        disc = read_mask("disc", label_files["disc"], disc.shape, None) > 0
        counts["disc_dice"] = count_dice(predicted_disc, disc)
    if "av" in label_files:
        truth = GroundTruth(read_mask("av", label_files["av"], disc.shape, av_colours), disc)
        counts |= score_against_av_mask(analysis, analysis.rasterise_labels(), truth)
    if "junctions" in label_files:
        counts |= score_junction_points(analysis, read_junction_points(label_files["junctions"], disc.shape), disc)
    return counts


def compute_intervals(images: Sequence[Counts]) -> dict[str, Floats]:
    """Return each metric's 95% percentile interval. Whole images are resampled, as errors within one are correlated."""
    probabilities = np.full(len(images), 1 / len(images))
    weights = np.random.default_rng(0).multinomial(len(images), probabilities, BOOTSTRAP_SAMPLES)
    defined = {name: values[~np.isnan(values)] for name, values in pool_metrics(images, weights).items()}
    return {name: np.percentile(values, [2.5, 97.5]) for name, values in defined.items() if values.size}


def round_metric(value: float | Floats) -> float | None:
    """Return `value` to four decimals; None for NaN."""
    return None if np.isnan(value) else round(float(value), 4)


def summarise_counts(image: str | None, method: str, images: list[Counts]) -> Iterator[Score]:
    """Yield a row for each metric pooled over `images`, with an interval if there are several."""
    intervals = compute_intervals(images) if len(images) > 1 else {}
    for name, value in pool_metrics(images).items():
        low, high = intervals.get(name, (np.nan, np.nan))
        yield Score(image, method, name, round_metric(value), round_metric(low), round_metric(high), len(images))


def build_score_rows(counts: Mapping[str, Counts], methods: Mapping[str, str], per_image: bool) -> Iterator[Score]:
    """Yield the rows of `retigraph evaluate`. Both mappings are keyed by image; each method is pooled separately."""
    for method in sorted(set(methods.values())):
        yield from summarise_counts(None, method, [counts[image] for image in counts if methods[image] == method])
    if per_image:
        for image in counts:
            yield from summarise_counts(image, methods[image], [counts[image]])
