"""Compute the tables of docs/validation/accuracy.md.

python -m benchmarks.accuracy DATA [--update docs/validation/accuracy.md]
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from benchmarks.cases import Case, quote_names, score_solution, select_metrics
from benchmarks.common import Rows, Tables, run_benchmark
from retigraph.analysis.analyse import Analysis, analyse_graph
from retigraph.analysis.default import method
from retigraph.analysis.rasterise import CROSSING, UNLABELLED, resample_to_photograph
from retigraph.analysis.vasculature import Vasculature
from retigraph.core.arrays import Ints
from retigraph.core.options import DEFAULT_METHOD
from retigraph.evaluation.scoring import (
    Counts,
    GroundTruth,
    expand_labels,
    pool_metrics,
    score_classes,
    score_label_maps,
)
from retigraph.graph import ARTERY, VEIN, Scene
from retigraph.ingest.build import build_graph_from_evidence, segment_photograph
from retigraph.ingest.reading.masks import read_masks
from retigraph.ingest.reading.photograph import read_photograph
from retigraph.ingest.segmentation.evidence import Evidence
from training.datasets import find_photograph_path, read_image_ids
from training.graph_examples import remove_classes

METRICS = ("accuracy", "bacc", "coverage", "artery_dice", "vein_dice", "junction", "junction_coverage")
# Each dataset, with the role of the mask that is given as input.
INPUTS = (
    *((dataset, None) for dataset in ("DRIVE", "HRF", "LES-AV", "GAVE", "IOSTAR-AV")),
    ("DRIVE", "vessels"),
    ("IOSTAR-AV", "vessels"),
    ("DRIVE", "av"),
)
CONFIDENCE_BINS = ((0.5, 0.7), (0.7, 0.85), (0.85, 0.95), (0.95, 0.99), (0.99, 1.01))
MIN_TREE_MAJORITY = 0.2  # fraction of a tree's length by which its true class must exceed the other


@dataclass
class Results:
    """Per-image counts, keyed by the leading cells of their table row."""

    labels: defaultdict[tuple[str, str], list[Counts]] = field(default_factory=lambda: defaultdict(list))
    without_classes: defaultdict[str, list[Counts]] = field(default_factory=lambda: defaultdict(list))
    annotations: defaultdict[str, list[Counts]] = field(default_factory=lambda: defaultdict(list))
    trees: list[tuple[float, bool]] = field(default_factory=list)  # confidence, and whether the label is correct


def classify_network_pixels(scene: Scene, evidence: Evidence) -> Ints:
    """Return the network's own classes at the photograph's size, with no graph step."""
    vessel, artery, vein = (
        resample_to_photograph(plane, scene.frame, (scene.height, scene.width), cv2.INTER_LINEAR)
        for plane in (evidence.vessel, evidence.artery, evidence.vein)
    )
    return np.select([vessel <= 0.5, np.minimum(artery, vein) > 0.5, artery > vein], [0, CROSSING, ARTERY], VEIN)


def collect_tree_outcomes(analysis: Analysis, case: Case) -> list[tuple[float, bool]]:
    """Return the confidence of each labelled tree with a clear true class, and whether its label is correct."""
    trees = analysis.tables["trees"]
    true_sign = 1.0 * (case.true_labels == ARTERY) - (case.true_labels == VEIN)
    majority = analysis.forest.mean(true_sign, analysis.vasculature.length_px)
    is_correct = (majority > 0) == (trees["label"] == "artery")
    is_scored = (np.abs(majority) > MIN_TREE_MAJORITY) & (trees["label"] != "unknown")
    return list(zip(trees["confidence"][is_scored], is_correct[is_scored], strict=True))


def score_by_agreement(predicted: Ints, case: Case) -> dict[str, Counts]:
    """Score `predicted` separately where DRIVE's second annotation agrees with the first, differs, or has no class."""
    true = case.truth.classes
    second = expand_labels(case.second_truth.classes, case.truth.tolerance_px)
    agrees = second == true
    differs = second + true == ARTERY + VEIN
    return {
        title: score_classes(predicted, GroundTruth(np.where(subset | (true == 0), true, UNLABELLED), case.truth.disc))
        for title, subset in (("agrees", agrees), ("differs", differs), ("has no class", ~agrees & ~differs))
    }


def add_photograph(results: Results, directory: Path, image_id: str, mask_role: str | None) -> None:
    """Analyse one photograph, with its mask of `mask_role` as input, and add its counts to `results`."""
    rgb = read_photograph(find_photograph_path(directory, image_id)).rgb
    masks = read_masks({mask_role: directory / mask_role / f"{image_id}.png"} if mask_role else {}, rgb.shape)
    scene, frame_rgb, field_mask, evidence = segment_photograph(rgb, masks)
    graph = build_graph_from_evidence(rgb, masks, scene, frame_rgb, field_mask, evidence)
    analysis = analyse_graph(graph)
    case = Case(directory, image_id, analysis.vasculature)
    maps = analysis.rasterise_labels()
    title = f"{directory.name} with `--{mask_role}`" if mask_role else f"{directory.name} photographs"
    if mask_role != "av":
        results.labels[title, "without"].append(score_classes(classify_network_pixels(scene, evidence), case.truth))
    results.labels[title, "with"].append(score_label_maps(maps, case.truth))
    if mask_role == "vessels":
        vessels = Vasculature(remove_classes(graph), scene.disc)
        counts = score_solution(replace(case, vessels=vessels), method.solve(vessels), DEFAULT_METHOD)
        results.without_classes[title].append(counts)
    if mask_role is None:
        results.trees += collect_tree_outcomes(analysis, case)
    if mask_role is None and directory.name == "DRIVE":
        for agreement, counts in score_by_agreement(maps.classes, case).items():
            results.annotations[agreement].append(counts)


def tabulate_labels(results: Results) -> Rows:
    """Yield the metrics of each input, without and with the graph step."""
    yield ["Input", "Graph step", *quote_names(METRICS), "Trees per image"]
    for cells, images in results.labels.items():
        metrics = pool_metrics(images)
        tree_count = f"{metrics['trees_per_image']:.1f}" if "trees_per_image" in metrics else ""
        yield [*cells, *(f"{metrics[name]:.4f}" if name in metrics else "" for name in METRICS), tree_count]


def tabulate_without_classes(results: Results) -> Rows:
    """Yield the default method's metrics when it cannot read the network's classes."""
    names = ["junction", "same_class", "mixed", "bacc"]
    yield ["Input", *quote_names(names)]
    for title, images in results.without_classes.items():
        yield [title, *select_metrics(images, names)]


def tabulate_annotations(results: Results) -> Rows:
    """Yield how the errors on DRIVE are distributed by the agreement of its two annotations."""
    sums = {title: np.sum([each["av_fdr"] for each in images], axis=0) for title, images in results.annotations.items()}
    total_errors, total_length = np.sum(list(sums.values()), axis=0)
    yield ["The second annotation", "Fraction of the detected centreline", "Fraction of the errors", "`bacc`"]
    for title, (errors, length) in sums.items():
        bacc = select_metrics(results.annotations[title], ["bacc"])
        yield [title, length / total_length, errors / max(total_errors, 1), *bacc]


def tabulate_calibration(results: Results) -> Rows:
    """Yield the fraction of correct trees in each non-empty bin of confidence."""
    confidence, is_correct = np.array(results.trees).T
    yield ["Confidence", "Trees", "Mean confidence", "Fraction correct"]
    for low, high in CONFIDENCE_BINS:
        if (in_bin := (confidence >= low) & (confidence < high)).any():
            yield [f"{low} to {min(high, 1)}", in_bin.sum(), confidence[in_bin].mean(), is_correct[in_bin].mean()]


def compute_tables(data: Path) -> Tables:
    """Yield each table, by name, for the test splits in `data`."""
    results = Results()
    for dataset, mask_role in INPUTS:
        for image_id in read_image_ids(data / dataset, "test"):
            add_photograph(results, data / dataset, image_id, mask_role)
    yield "labels", tabulate_labels(results)
    yield "without-classes", tabulate_without_classes(results)
    yield "annotations", tabulate_annotations(results)
    yield "calibration", tabulate_calibration(results)


if __name__ == "__main__":
    run_benchmark(__doc__, compute_tables)
