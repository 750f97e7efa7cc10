"""Compute the tables of docs/validation/trees.md.

python -m benchmarks.trees DATA [--graphs DIRECTORY] [--update docs/validation/trees.md]
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks.cases import solve_with_both_groupings
from benchmarks.common import Rows, Tables, run_benchmark
from benchmarks.photographs import GRAPHS_HELP, Photographs
from benchmarks.tree_overlays import overlay_eyes, read_labelled_eye
from retigraph.analysis.matching.registration import Centrelines, register_graphs
from retigraph.analysis.topology.forest import assemble_forest
from retigraph.analysis.topology.junction_subgraphs import compare_pairs, get_segment
from retigraph.analysis.topology.solution import Solution
from retigraph.analysis.vasculature import Vasculature
from retigraph.core.arrays import Floats, Ints
from retigraph.core.curves import divide_or_nan, normalise_vectors
from retigraph.evaluation.scoring import Ratio, count_true
from retigraph.graph import ARTERY, VEIN, VesselGraph
from retigraph.ingest.build import build_graph
from training.datasets import read_image_ids
from training.graph_examples import Example, label_graph

RETAKE_DATASETS = ("RIDB", "Mexico", "FIRE")
GROUPINGS = ("by class", "peeling")
MAX_SHARED_DISTANCE_PX = 2.0  # frame pixels between two registered centrelines
OVERLAY_METRICS = ("Crossings resolved", "Contacts resolved", "Bifurcations joined", "Purity")
OVERLAID_CLASSES = {
    "An artery tree on a vein tree": (ARTERY, VEIN),
    "Two artery trees": (ARTERY, ARTERY),
    "Two vein trees": (VEIN, VEIN),
}


@dataclass(frozen=True)
class Retake:
    """One photograph's centrelines, and the tree of each point (-1 for none) under each of GROUPINGS."""

    centrelines: Centrelines
    point_trees: dict[str, Ints]


def build_retake(graph: VesselGraph) -> Retake:
    """Build the trees of `graph` under each of GROUPINGS."""
    vessels = Vasculature(graph, graph.scene.disc)
    point_trees = {
        grouping: graph.point_groups.repeat(assemble_forest(vessels, solution.groups, solution.outflow).tree)
        for grouping, solution in solve_with_both_groupings(vessels).items()
    }
    return Retake(Centrelines(graph), point_trees)


def find_shared_points(first: Centrelines, second: Centrelines) -> tuple[Ints, Ints] | None:
    """Return the indices of the corresponding points of two retakes; None if they cannot be registered."""
    registration = register_graphs(first, second)
    if registration is None:
        return None
    xy = first.graph.xy
    tangent = normalise_vectors(registration.warp.compute_derivative(xy, first.tangent))
    nearest, distance = second.find_nearest(registration.warp(xy), tangent, MAX_SHARED_DISTANCE_PX)
    shared = np.flatnonzero(distance < MAX_SHARED_DISTANCE_PX)
    return shared, nearest[shared]


def count_tree_agreement(first_trees: Ints, second_trees: Ints) -> Ratio:
    """Return the points in matched trees over the points in any tree, for the best one-to-one matching of trees.

    The arguments are the tree numbers of corresponding, evenly spaced points; -1 for a point in no tree.
    """
    is_in_trees = (first_trees >= 0) & (second_trees >= 0)
    overlap = np.zeros((first_trees.max(initial=0) + 1, second_trees.max(initial=0) + 1), int)
    np.add.at(overlap, (first_trees[is_in_trees], second_trees[is_in_trees]), 1)
    return Ratio(int(overlap[linear_sum_assignment(overlap, maximize=True)].sum()), int(overlap.sum()))


def compare_retakes(photographs: Photographs) -> Iterator[list[Ratio]]:
    """Yield the agreement under each of GROUPINGS, for every pair of one eye's photographs that registers."""
    for image_ids in photographs.identities.groupby("eye_id").groups.values():
        retakes = [build_retake(photographs.load_graph(image_id)) for image_id in image_ids]
        for first, second in combinations(retakes, 2):
            if shared := find_shared_points(first.centrelines, second.centrelines):
                yield [
                    count_tree_agreement(first.point_trees[name][shared[0]], second.point_trees[name][shared[1]])
                    for name in GROUPINGS
                ]


def tabulate_retakes(data: Path, graphs: Path | None) -> Rows:
    """Yield each dataset's pooled agreement between retakes, and that of its worst pair."""
    yield ["Photographs", "Pairs", "Agreement, by class", "Agreement, peeling", "Worst pair, peeling"]
    for dataset in RETAKE_DATASETS:
        pairs = list(compare_retakes(Photographs(data / dataset, graphs)))
        matched, shared = np.array(pairs).T  # each (groupings, pairs)
        pooled: Floats = matched.sum(axis=1) / shared.sum(axis=1)
        yield [dataset, shared.shape[1], *pooled, (matched[-1] / shared[-1]).min()]


def score_overlay(example: Example, solution: Solution) -> list[Ratio]:
    """Return the counts of OVERLAY_METRICS. `example.true_sign` is 1 for the first eye and -1 for the second."""
    outcomes: dict[str, list[bool]] = {"crossing": [], "contact": [], "bifurcation": []}
    for arms in example.vessels.junction_subgraphs:
        eye = example.true_sign[get_segment(arms)].astype(int)
        is_correct = (compare_pairs(eye) == compare_pairs(solution.groups[arms])).all(axis=(1, 2))
        is_mixed = np.ptp(eye, axis=1) > 0
        is_known = eye.all(axis=1)
        outcomes["crossing" if arms.shape[1] > 3 else "contact"] += is_correct[is_known & is_mixed].tolist()
        if arms.shape[1] > 2:
            outcomes["bifurcation"] += is_correct[is_known & ~is_mixed].tolist()
    forest = assemble_forest(example.vessels, solution.groups, solution.outflow)
    lengths = np.array([forest.sum(example.vessels.length_px * (example.true_sign == sign)) for sign in (1, -1)])
    return [*map(count_true, outcomes.values()), Ratio(round(lengths.max(axis=0).sum()), round(lengths.sum()))]


def tabulate_overlays(data: Path) -> Rows:
    """Yield how well each grouping separates two overlaid eyes, for consecutive test photographs of DRIVE."""
    eyes = [read_labelled_eye(data / "DRIVE", image_id) for image_id in read_image_ids(data / "DRIVE", "test")]
    yield ["Overlay", "Grouping", *OVERLAY_METRICS]
    for title, (first_class, second_class) in OVERLAID_CLASSES.items():
        counts = defaultdict(list)
        for first, second in pairwise(eyes):
            overlay = overlay_eyes(first, first_class, second, second_class)
            example = label_graph(build_graph(overlay.rgb, overlay.masks), overlay.eyes)
            for grouping, solution in solve_with_both_groupings(example.vessels).items():
                counts[grouping].append(score_overlay(example, solution))
        for grouping in GROUPINGS:
            yield [title, grouping, *divide_or_nan(*np.sum(counts[grouping], axis=0).T)]


def compute_tables(data: Path, graphs: Path | None = None) -> Tables:
    """Yield each table, by name, for the test splits in `data`. Graphs are cached in the directory `graphs`."""
    yield "overlays", tabulate_overlays(data)
    yield "retakes", tabulate_retakes(data, graphs)


if __name__ == "__main__":
    run_benchmark(__doc__, compute_tables, graphs=GRAPHS_HELP)
