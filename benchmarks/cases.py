"""A labelled photograph's graph, and the score of a method's solution for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from retigraph.analysis.default import method
from retigraph.analysis.labelling import classify_probability
from retigraph.analysis.rasterise import LabelMaps, rasterise_labels
from retigraph.analysis.topology.forest import assemble_forest
from retigraph.analysis.topology.solution import Solution
from retigraph.analysis.vasculature import Vasculature
from retigraph.core.arrays import Ints
from retigraph.evaluation.scoring import Counts, GroundTruth, find_true_labels, pool_metrics, score_label_maps
from retigraph.ingest.build import build_graph
from retigraph.ingest.reading.masks import read_mask, read_masks
from retigraph.ingest.reading.photograph import read_photograph
from training.datasets import find_photograph_path
from training.graph_examples import group_by_class


@dataclass(frozen=True)
class Case:
    """One photograph of a dataset with A/V labels."""

    directory: Path
    image_id: str
    vessels: Vasculature

    def read_truth(self, subdirectory: str) -> GroundTruth:
        """Read the A/V mask in `subdirectory`, and the disc mask."""
        shape = self.vessels.graph.scene.height, self.vessels.graph.scene.width
        classes = read_mask("av", self.directory / subdirectory / f"{self.image_id}.png", shape, None)
        return GroundTruth(
            classes, read_mask("disc", self.directory / "disc" / f"{self.image_id}.png", shape, None) > 0
        )

    @cached_property
    def truth(self) -> GroundTruth:
        """The dataset's labels."""
        return self.read_truth("av")

    @cached_property
    def second_truth(self) -> GroundTruth:
        """DRIVE's second annotation."""
        return self.read_truth("av2")

    @cached_property
    def true_labels(self) -> Ints:
        """Each segment's true class, or 0."""
        return find_true_labels(self.vessels, self.truth)


def load_cases(directory: Path, image_ids: list[str], *, use_vessel_masks: bool) -> list[Case]:
    """Trace the photographs `image_ids`, from their manual vessel masks or from the network's."""
    cases = []
    for image_id in image_ids:
        rgb = read_photograph(find_photograph_path(directory, image_id)).rgb
        paths = {"vessels": directory / "vessels" / f"{image_id}.png"} if use_vessel_masks else {}
        graph = build_graph(rgb, read_masks(paths, rgb.shape))
        cases.append(Case(directory, image_id, Vasculature(graph, graph.scene.disc)))
    return cases


def rasterise_solution(vessels: Vasculature, solution: Solution, method_name: str) -> LabelMaps:
    """Rasterise `solution` as a result of `method_name`, which decides whether the network's classes are read."""
    forest = assemble_forest(vessels, solution.groups, solution.outflow)
    tree_probability = forest.broadcast_to_segments(solution.classify_trees(forest), 0.5)
    label = classify_probability(np.where(vessels.on_disc, solution.segment_chance, tree_probability))
    return rasterise_labels(vessels, forest.tree + 1, label, method_name)


def score_solution(case: Case, solution: Solution, method_name: str = "zhao2019") -> Counts:
    """Return the class and junction metrics of `solution`; by default without the network's classes."""
    return score_label_maps(rasterise_solution(case.vessels, solution, method_name), case.truth)


def solve_with_both_groupings(vessels: Vasculature) -> dict[str, Solution]:
    """Return the default method's solution, and the same beliefs with the arms grouped by class instead."""
    solution = method.solve(vessels)
    groups = group_by_class(vessels, solution.segment_chance > 0.5)
    return {"by class": replace(solution, groups=groups), "peeling": solution}


def select_metrics(images: Sequence[Counts], names: Sequence[str]) -> list[float]:
    """Return the metrics `names`, pooled over `images`."""
    metrics = pool_metrics(images)
    return [float(metrics[name]) for name in names]


def quote_names(names: Sequence[str]) -> list[str]:
    """Format each of `names` as Markdown code."""
    return [f"`{name}`" for name in names]
