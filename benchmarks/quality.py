"""Evaluate the quality gate, laterality and the fovea: the tables of docs/validation/quality.md."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

from benchmarks.common import Rows, Tables, run_benchmark
from retigraph.analysis.analyse import analyse_graph
from retigraph.analysis.measures.orientation import estimate_orientation, measure_landmarks
from retigraph.analysis.quality import rules
from retigraph.analysis.quality.gate import find_flaw
from retigraph.analysis.vasculature import Vasculature
from retigraph.core.errors import NotARetinaError
from retigraph.graph import VesselGraph
from retigraph.ingest.build import build_graph
from retigraph.ingest.reading.photograph import read_photograph
from training.datasets import find_photograph_path, read_image_ids

SPLIT = "test"
CAMERAS = {
    "DeepDRiD-full": "screening, 45°",
    "Mexico": "screening, several cameras",
    "G1020": "clinic, 45°",
    "PAPILA": "clinic, 30°, disc-centred",
    "FIRE": "clinic, 45°",
    "DRIVE": "screening, 45°",
    "HRF": "curated, 45°",
    "LES-AV": "curated, disc-centred",
}
GRADED_DATASET = "DeepDRiD-full"
FOVEA_DATASET = "IDRiD-fovea"
# Dataset: (table, its column that names the eye)
EYE_LABELS = {"DeepDRiD-full": ("grades", "eye"), "Mexico": ("eyes", "side"), "PAPILA": ("clinical", "eye")}
MEASURES = ("gradable", "quality", "kind", "avr", "fractal_dimension", "detected_eye", "upside_down")
LANDMARKS = ("fovea_x", "fovea_y", "disc_diameter_px")


def load_graph(path: Path) -> VesselGraph | None:
    try:
        return build_graph(read_photograph(path).rgb)
    except NotARetinaError:
        return None


def detect_eye_if_upside_down(graph: VesselGraph) -> str | None:
    """Return `detected_eye` for the photograph rotated by 180 degrees.

    The networks are exactly equivariant to that rotation, so their outputs are transformed instead of recomputed.
    """
    scene = graph.scene
    if scene.disc is None or scene.upside_down_log_odds is None or scene.temporal_right_log_odds is None:
        return None
    x, y = scene.disc.x, scene.disc.y  # the centre of the rotation
    rotated = replace(
        scene,
        field=tuple((2 * x - vertex[0], 2 * y - vertex[1]) for vertex in scene.field),
        fovea=scene.fovea and (2 * x - scene.fovea[0], 2 * y - scene.fovea[1]),
        upside_down_log_odds=-scene.upside_down_log_odds,
        temporal_right_log_odds=-scene.temporal_right_log_odds,
    )
    vasculature = Vasculature(replace(graph, scene=rotated), scene.disc)
    eye = measure_landmarks(vasculature, estimate_orientation(vasculature))["detected_eye"]
    return eye if isinstance(eye, str) else None


def measure_photograph(path: Path) -> dict[str, object]:
    if (graph := load_graph(path)) is None:
        return {"gradable": False, "quality": 0.0}
    analysis = analyse_graph(graph)
    return {name: analysis.image[name] for name in (*MEASURES, *LANDMARKS)} | {
        "flaw": find_flaw(analysis.vasculature),
        "field_px": graph.scene.frame.span,
        "eye_if_upside_down": detect_eye_if_upside_down(graph),
    }


def measure_dataset(directory: Path) -> pd.DataFrame:
    """Return the values of each photograph in SPLIT, indexed by its id."""
    image_ids = read_image_ids(directory, SPLIT)
    rows = [measure_photograph(find_photograph_path(directory, image_id)) for image_id in image_ids]
    return pd.DataFrame(rows, index=image_ids)


def join_table(images: pd.DataFrame, path: Path) -> pd.DataFrame:
    return images.join(pd.read_csv(path, dtype={"id": str}).set_index("id"))


def tabulate_cameras(results: dict[str, pd.DataFrame]) -> Rows:
    yield [
        *("Test set", "Source", "Field, px", "Images", "Gradable", "Called enhanced", "Other flaw", "Not `colour`"),
        *("Gradable with AVR", "Gradable with fractal dimension"),
    ]
    for name, images in results.items():
        gradable = images[images["gradable"]]
        enhanced_count = (images["flaw"] == rules.ENHANCED).sum()
        yield [
            *(name, CAMERAS[name], int(round(images["field_px"].median(), -1)), len(images), len(gradable)),
            *(enhanced_count, images["flaw"].count() - enhanced_count, (images["kind"] != "colour").sum()),
            *(gradable["avr"].count(), gradable["fractal_dimension"].count()),
        ]


def compute_auc(is_positive: pd.Series, scores: pd.Series) -> float:
    statistic = mannwhitneyu(scores[is_positive], scores[~is_positive]).statistic
    return float(statistic / (is_positive.sum() * (~is_positive).sum()))


def tabulate_grader_agreement(images: pd.DataFrame) -> Rows:
    yield ["Photographs", "Images", "AUC of `quality`", "Good ones that pass", "Others that fail"]
    unambiguous = images[(images["good"] == 1) == (images["clarity"] >= 8)]
    for title, subset in (("All", images), ("Verdict and clarity agree", unambiguous)):
        is_good = subset["good"] == 1
        passes = subset["gradable"]
        yield [
            title,
            len(subset),
            compute_auc(is_good, subset["quality"]),
            passes[is_good].mean(),
            1 - passes[~is_good].mean(),
        ]


def tabulate_fractal_gap(images: pd.DataFrame) -> Rows:
    """Compare better with poorer photographs among the gradable ones that have a fractal dimension."""
    images = images[images["gradable"]].dropna(subset="fractal_dimension")
    is_good = images["good"] == 1
    is_clear = images["clarity"] == 10
    lower, upper = images["quality"].quantile([1 / 3, 2 / 3])
    yield ["Better against poorer", "Images", "Gap, in SD of the better"]
    for title, is_better, is_poorer in (
        ("Graded good against not good", is_good, ~is_good),
        ("Clarity 10 against lower", is_clear, ~is_clear),
        ("Both against neither", is_good & is_clear, ~is_good & ~is_clear),
        ("Top against bottom third of `quality`", images["quality"] > upper, images["quality"] < lower),
    ):
        better, poorer = (images["fractal_dimension"][subset].astype(float) for subset in (is_better, is_poorer))
        yield [title, f"{len(better)}, {len(poorer)}", f"{(better.mean() - poorer.mean()) / better.std():.2f}"]


def tabulate_eyes(data_directory: Path, results: dict[str, pd.DataFrame]) -> Rows:
    yield ["Test set", "Gradable", "Correct", "Null", "Wrong", "Rotated: correct", "Null", "Wrong"]
    for name, (table, column) in EYE_LABELS.items():
        images = join_table(results[name][results[name]["gradable"]], data_directory / name / f"{table}.csv")
        row: list[object] = [name, len(images)]
        for detected in (images["detected_eye"], images["eye_if_upside_down"]):
            correct_count = (detected == images[column]).sum()
            row += [correct_count, detected.isna().sum(), detected.count() - correct_count]
        yield row


def tabulate_foveae(images: pd.DataFrame) -> Rows:
    offsets_px = (images[f"fovea_{axis}"].astype(float) - images[axis] for axis in "xy")
    errors_dd = np.hypot(*offsets_px) / images["disc_diameter_px"].astype(float)
    yield ["Images", "Within 0.25 DD (null counts as wrong)", "Median error, DD"]
    yield [len(images), (errors_dd < 0.25).mean(), errors_dd.median()]


def generate_tables(data: Path) -> Tables:
    results = {name: measure_dataset(data / name) for name in CAMERAS}
    graded = join_table(results[GRADED_DATASET], data / GRADED_DATASET / "grades.csv")
    yield "cameras", tabulate_cameras(results)
    yield "graders", tabulate_grader_agreement(graded)
    yield "fractal-gap", tabulate_fractal_gap(graded)
    yield "eyes", tabulate_eyes(data, results)
    yield (
        "foveae",
        tabulate_foveae(join_table(measure_dataset(data / FOVEA_DATASET), data / FOVEA_DATASET / "fovea.csv")),
    )


if __name__ == "__main__":
    run_benchmark(__doc__, generate_tables)
