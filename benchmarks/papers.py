"""Compute the tables of docs/validation/published-methods.md.

python -m benchmarks.papers DATA [--update docs/validation/published-methods.md]
"""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import ModuleType

import numpy as np

from benchmarks.cases import Case, load_cases, quote_names, score_solution, select_metrics
from benchmarks.common import Rows, Tables, run_benchmark
from benchmarks.papers_learning import Rule, fit_classifier_rules, select_features
from retigraph.analysis import joshi, zhao
from retigraph.analysis.analyse import analyse_graph
from retigraph.analysis.lightness import subtract_local_mean
from retigraph.analysis.rasterise import rasterise_disc
from retigraph.analysis.topology.forest import Forest
from retigraph.analysis.topology.solution import Solution
from retigraph.analysis.vasculature import Vasculature
from retigraph.analysis.zhao_labels import by_clusters, by_lightness, by_ratio
from retigraph.core.arrays import Floats, Ints
from retigraph.core.options import METHODS
from retigraph.core.rasters import sample_nearest
from retigraph.evaluation.datasets import compute_intervals, read_junction_points
from retigraph.evaluation.scoring import (
    POINT_KINDS,
    Counts,
    expand_labels,
    score_against_av_mask,
    score_classes,
    score_junction_points,
)
from retigraph.graph import ARTERY, VEIN
from training.datasets import read_image_ids
from training.graph_examples import group_by_class

type Solvers = dict[str, Callable[[Case], Solution]]  # by row title

JUNCTION_METRICS = ["junction", "same_class", "mixed"]
ERROR_METRICS = [f"error_{kind}" for kind in ("small", "medium", "major", "wide", "crossing_trees", "single_trees")]
ZHAO_PRINTED = {
    "junction": 0.911,
    "same_class": 0.923,
    "mixed": 0.875,
    "sensitivity": 0.942,
    "specificity": 0.927,
    "bacc": 0.935,
}
# Indices into zhao.FEATURE_WEIGHTS, with the figures of Zhao's Table VIII for their removal.
FEATURE_GROUPS = {
    "none": ((), "0.911 / 0.935"),
    "diameter": ((10, 11, 25), "0.891 / 0.915"),
    "orientation": ((6, 7, 21, 26), "0.868 / 0.889"),
    "intensity": ((*range(6), *range(12, 21), 23, 24), "0.851 / 0.885"),
}
# Changes to the fields of each method's Variant, applied cumulatively to PRINTED.
ZHAO_CHANGES: dict[str, dict[str, object]] = {
    "1. Constrained linking": {"constrain_links": True},
    "2. Features at the junction": {"weights": zhao.FEATURE_WEIGHTS},
    "3. Sharper affinity": {"power": zhao.DEFAULT.power},
    "The same trees, by section III-D's rule": {"rule": by_ratio},
    "The same trees, by section V-B's rule": {"rule": by_clusters},
    "4. Section V-B's rule on lightness": {"rule": by_lightness},
}
JOSHI_CHANGES: dict[str, dict[str, object]] = {
    "1. Ties within 0.6 radians, adding costs": {
        "tie_tolerance_radians": joshi.DEFAULT.tie_tolerance_radians,
        "add_tied_costs": True,
    },
    "2. Constrained linking": {"constrain_links": True},
    "3. Weighted votes": {"weight_votes": True},
    "4. Lightness for green": {"use_lightness": True},
    "5. Crossing trees oppose each other": {"oppose_crossing_trees": True},
}


@dataclass(frozen=True)
class MethodResult:
    """One method's counts for each image."""

    against_av: list[Counts]
    against_av2: list[Counts]
    cpu_seconds: float  # mean per image, from graph to measures


def evaluate_method(cases: list[Case], method: str) -> MethodResult:
    """Analyse `cases` with `method`, and score them against both annotations."""
    start = time.process_time()
    analyses = [analyse_graph(case.vessels.graph, method) for case in cases]
    result = MethodResult([], [], (time.process_time() - start) / len(cases))
    for case, analysis in zip(cases, analyses, strict=True):
        maps = analysis.rasterise_labels()
        result.against_av.append(score_against_av_mask(analysis, maps, case.truth))
        result.against_av2.append(score_classes(maps.classes, case.second_truth))
    return result


def format_interval(images: list[Counts], name: str) -> str:
    """Format the pooled metric `name` with its 95% interval."""
    low, high = compute_intervals(images).get(name, (np.nan, np.nan))
    return f"{select_metrics(images, [name])[0]:.3f} ({low:.3f} to {high:.3f})"


def format_false_discovery_rate(images: list[Counts]) -> str:
    """Format the mean and standard deviation of `av_fdr` over `images`."""
    values = [select_metrics([counts], ["av_fdr"]) for counts in images]
    return f"{np.mean(values):.3f} ± {np.std(values):.3f}"


def tabulate_headline(zhao_result: MethodResult, joshi_result: MethodResult) -> Rows:
    """Yield the papers' main figures beside ours."""
    yield ["Method", "Metric", "Printed", "Ours"]
    for name, value in ZHAO_PRINTED.items():
        yield ["`zhao2019`", f"`{name}`", value, format_interval(zhao_result.against_av, name)]
    yield ["`zhao2019`", "`bacc` against `av2`", ZHAO_PRINTED["bacc"], format_interval(zhao_result.against_av2, "bacc")]
    yield ["`zhao2019`", "seconds per image", "24.4", f"{zhao_result.cpu_seconds:.2f}"]
    yield ["`joshi2014`", "`accuracy`", 0.914, format_interval(joshi_result.against_av, "accuracy")]
    yield ["`joshi2014`", "`error_wide`", 0.036, format_interval(joshi_result.against_av, "error_wide")]
    yield ["`joshi2014`", "seconds per image", "480", f"{joshi_result.cpu_seconds:.2f}"]


def tabulate_methods(results_by_mask: dict[str, dict[str, MethodResult]]) -> Rows:
    """Yield Zhao's Table IX: each method with manual and with automatic masks."""
    names = [*JUNCTION_METRICS, "bacc", "accuracy", "coverage", "centreline_fdr"]
    yield ["Masks", "Method", *quote_names(names)]
    for masks, results in results_by_mask.items():
        for method, result in results.items():
            yield [masks, f"`{method}`", *select_metrics(result.against_av, names)]


def tabulate_segment_errors(results: dict[str, MethodResult]) -> Rows:
    """Yield Joshi's Table 2."""
    yield ["", "Under 4 px", "4 to 6", "Over 6", "4 and over", "Crossing trees", "Single trees"]
    yield ["Joshi, printed", 0.041, 0.038, 0.0, 0.036, 0.050, 0.171]
    for method, result in results.items():
        yield [f"`{method}`", *select_metrics(result.against_av, ERROR_METRICS)]


def tabulate_annotations(cases: list[Case], results: dict[str, MethodResult]) -> Rows:
    """Yield Zhao's Table V."""
    between = format_false_discovery_rate([score_classes(case.second_truth.classes, case.truth) for case in cases])
    yield ["`av_fdr`", "Against `av2`", "Against `av`", "`av2` against `av`"]
    yield ["Zhao, printed", "0.093 ± 0.009", "0.088 ± 0.013", "0.071 ± 0.014"]
    for method, result in results.items():
        yield [f"`{method}`", *map(format_false_discovery_rate, (result.against_av2, result.against_av)), between]


def tabulate_solvers(cases: list[Case], heading: str, solvers: Solvers, names: list[str]) -> Rows:
    """Yield the metrics `names` for each of `solvers`."""
    yield [heading, *quote_names(names)]
    for title, solve in solvers.items():
        yield [title, *select_metrics([score_solution(case, solve(case)) for case in cases], names)]


def solve_case(module: ModuleType, variant: object, case: Case) -> Solution:
    """Run `variant` of the method in `module`."""
    return module.solve(case.vessels, variant)


def build_cumulative_solvers(module: ModuleType, changes: dict[str, dict[str, object]]) -> Solvers:
    """Return a solver for the printed method in `module`, and one after each of `changes`."""
    variant = module.PRINTED
    solvers: Solvers = {}
    for title, change in {"As printed": {}, **changes}.items():
        variant = replace(variant, **change)
        solvers[title] = partial(solve_case, module, variant)
    if variant != module.DEFAULT:
        raise ValueError(f"the changes to {module.__name__} give {variant}, not its DEFAULT")
    return solvers


def group_by_true_class(case: Case) -> Ints:
    """Return each arm's group id when arms are grouped by the nearest true class."""
    classes = case.truth.classes
    nearest = sample_nearest(expand_labels(classes * np.isin(classes, (ARTERY, VEIN)), np.inf), case.vessels.graph.xy)
    return group_by_class(case.vessels, case.vessels.point_groups.mean(nearest == ARTERY) > 0.5)


def classify_by_truth(case: Case, forest: Forest) -> Floats:
    """Return 1 for each tree whose length is mostly true artery, otherwise 0."""
    artery, vein = (forest.sum(case.vessels.length_px * (case.true_labels == code)) for code in (ARTERY, VEIN))
    return (artery > vein).astype(float)


def build_oracle_solvers(method: str, module: ModuleType) -> Solvers:
    """Return solvers in which one stage at a time is replaced by the human labels."""
    solve = partial(solve_case, module, module.DEFAULT)
    return {
        f"`{method}` as printed": partial(solve_case, module, module.PRINTED),
        f"`{method}`": solve,
        f"`{method}`'s trees, each given its true class": lambda case: replace(
            solve(case), classify_trees=partial(classify_by_truth, case)
        ),
        f"True trees, `{method}`'s classes": lambda case: replace(solve(case), groups=group_by_true_class(case)),
    }


def keep_features(indices: Iterable[int]) -> zhao.Variant:
    """Return Zhao's default variant with weight 0 for every feature except `indices`."""
    kept = set(indices)
    return zhao.Variant(tuple(weight * (index in kept) for index, weight in enumerate(zhao.FEATURE_WEIGHTS)))


def classify_by_width(vessels: Vasculature, forest: Forest) -> Floats:
    """Apply Zhao's rule without intensity: arteries are thinner than their neighbours."""
    negative_log_width = vessels.point_groups.repeat(-np.log(vessels.mask_width_px))
    return by_lightness(vessels, forest, subtract_local_mean(vessels, negative_log_width))


def tabulate_features(train: list[Case], test: list[Case]) -> Rows:
    """Yield Zhao's Table VIII."""

    def format_metrics(variant: zhao.Variant) -> str:
        images = [score_solution(case, zhao.solve(case.vessels, variant)) for case in test]
        return "{:.3f} / {:.3f}".format(*select_metrics(images, ["junction", "bacc"]))

    yield ["Features removed", "Printed", "Ours, `junction` / `bacc`"]
    for name, (removed, printed) in FEATURE_GROUPS.items():
        variant = keep_features(set(range(len(zhao.FEATURE_WEIGHTS))) - set(removed))
        if name == "intensity":
            variant = replace(variant, rule=classify_by_width)
        yield [name, printed, format_metrics(variant)]
    selected = select_features(train)
    numbers = ", ".join(str(index + 1) for index in selected)
    yield [f"all but the selected: {numbers}", "", format_metrics(keep_features(selected))]


def tabulate_classifiers(train: list[Case], test: list[Case]) -> Rows:
    """Yield Zhao's Table VII."""
    solutions = [zhao.solve(case.vessels) for case in test]

    def compute_bacc(rule: Rule) -> float:
        images = [
            score_solution(case, replace(solution, classify_trees=partial(rule, case.vessels)))
            for case, solution in zip(test, solutions, strict=True)
        ]
        return select_metrics(images, ["bacc"])[0]

    yield ["Classifier", "Printed", "On Table I", "On lightness"]
    on_table = fit_classifier_rules(train, use_lightness=False)
    on_lightness = fit_classifier_rules(train, use_lightness=True)
    for name, printed in {"LDA": 0.896, "GMM": 0.874, "k-means": 0.858, "SVM": 0.883}.items():
        yield [name, printed, compute_bacc(on_table[name]), compute_bacc(on_lightness[name])]
    yield ["Dominant sets", ZHAO_PRINTED["bacc"], compute_bacc(by_clusters), compute_bacc(by_lightness)]


def tabulate_junction_points(data: Path, drive_cases: list[Case]) -> Rows:
    """Yield the precision and recall of bifurcations and crossings, from automatic masks."""
    names = [f"{kind}_{name}" for kind in POINT_KINDS for name in ("precision", "recall")]
    yield ["Images", "Method", *(name.replace("_", " ").capitalize() for name in names)]
    training_eyes = {f"IOSTAR_{image_id}" for image_id in read_image_ids(data / "IOSTAR-AV", "train")}
    iostar_ids = [image_id for image_id in read_image_ids(data / "IOSTAR", "test") if image_id not in training_eyes]
    iostar_cases = load_cases(data / "IOSTAR", iostar_ids, use_vessel_masks=False)
    for dataset, cases in (("DRIVE", drive_cases), ("IOSTAR", iostar_cases)):
        for method in METHODS:
            images = []
            for case in cases:
                disc = rasterise_disc(case.vessels) > 0
                true_points = read_junction_points(case.directory / "junctions" / f"{case.image_id}.csv", disc.shape)
                images.append(score_junction_points(analyse_graph(case.vessels.graph, method), true_points, disc))
            yield [dataset, f"`{method}`", *select_metrics(images, names)]


def compute_tables(data: Path) -> Tables:
    """Yield each table, by name, for the datasets in `data`."""
    drive = data / "DRIVE"
    train = load_cases(drive, read_image_ids(drive, "train"), use_vessel_masks=True)
    test = load_cases(drive, read_image_ids(drive, "test"), use_vessel_masks=True)
    automatic_test = load_cases(drive, read_image_ids(drive, "test"), use_vessel_masks=False)
    manual = {method: evaluate_method(test, method) for method in METHODS}
    automatic = {method: evaluate_method(automatic_test, method) for method in METHODS}
    oracles = build_oracle_solvers("zhao2019", zhao) | build_oracle_solvers("joshi2014", joshi)
    zhao_steps = build_cumulative_solvers(zhao, ZHAO_CHANGES)
    joshi_steps = build_cumulative_solvers(joshi, JOSHI_CHANGES)
    yield "headline", tabulate_headline(manual["zhao2019"], manual["joshi2014"])
    yield "limits", tabulate_solvers(test, "", oracles, ["junction", "bacc"])
    yield "methods", tabulate_methods({"manual": manual, "automatic": automatic})
    yield "zhao", tabulate_solvers(train, "Change", zhao_steps, [*JUNCTION_METRICS, "bacc"])
    yield "joshi", tabulate_solvers(train, "Change", joshi_steps, [*JUNCTION_METRICS, "accuracy"])
    yield "classifiers", tabulate_classifiers(train, test)
    yield "features", tabulate_features(train, test)
    yield "annotations", tabulate_annotations(test, manual)
    yield "widths", tabulate_segment_errors(manual)
    yield "points", tabulate_junction_points(data, automatic_test)


if __name__ == "__main__":
    run_benchmark(__doc__, compute_tables)
