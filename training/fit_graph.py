"""Fit analysis/default/weights.json to the current segmentation network and tracing.

The perceptrons start from the current weights, and are trained through belief propagation on the training photographs
with A/V labels. The network's reliability and the trees' confidence are then fitted on the validation photographs.
"""

import argparse
import json
import pickle
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_expit
from torch import Tensor
from torch.nn.functional import logsigmoid
from tqdm import tqdm
from tqdm.contrib.concurrent import process_map

from retigraph.analysis.default import evidence, method
from retigraph.analysis.default.belief_propagation import IS_ARTERY, Factor, list_configurations, propagate_beliefs
from retigraph.analysis.default.junction_features import compute_arm_features, compute_pair_features
from retigraph.analysis.default.junction_potentials import ARM_ROLES, PAIR_ROLES, compute_log_potentials, score_roles
from retigraph.analysis.default.perceptron import Weights, apply_perceptron, load_weights, stack_features
from retigraph.analysis.topology.forest import assemble_forest
from retigraph.analysis.topology.junction_subgraphs import get_segment
from retigraph.analysis.vasculature import Vasculature
from retigraph.core.arrays import Bools, Floats, Ints
from training.datasets import list_training_images
from training.graph_examples import (
    VIEW_COUNTS,
    Example,
    make_corrupted_examples,
    make_second_annotation_examples,
    make_validation_examples,
)
from training.graph_samples import Sample, augment_sample, build_sample, build_sample_pair, merge_samples

type Tensors = dict[str, Any]  # the method's functions are annotated for NumPy, and accept tensors with xp=torch
type RowNames = dict[str, list[str]]
type ExampleFactory = Callable[[Path, str, int, int], list[Example]]

VALIDATION_DATASETS = ("DRIVE", "HRF", "GAVE", "IOSTAR-AV")
HIDDEN_UNITS = {"arm": 32, "pair": 32, "colour": 24}
# These were chosen on the validation photographs.
GRAPHS_PER_STEP = 8
LEARNING_RATE = 0.004
RANDOM_START_LEARNING_RATE = 0.015
WARMUP_STEPS = 20
DIRECTION_LOSS_WEIGHT = 0.3  # the class loss has weight 1
PARTITION_LOSS_WEIGHT = 1.0
IMAGE_FEATURE_COUNT = 3  # the first reliability features, which are constant within an image
RELIABILITY_PENALTY = 0.01  # keeps the other coefficients near their values from the corrupted examples
MIN_TREE_MAJORITY = 0.2  # fraction of a tree's length by which its true class must exceed the other


@dataclass(frozen=True)
class ExampleSource:
    """Builds examples from the datasets in `data_directory`, and caches them in `work_directory`."""

    data_directory: Path
    work_directory: Path
    max_views: int

    def count_views(self, dataset: str) -> int:
        """Return the number of augmented views of each photograph of `dataset`."""
        return min(VIEW_COUNTS[dataset], self.max_views)

    def load_image(self, factory: ExampleFactory, directory: Path, image_id: str, seed: int) -> list[Example]:
        """Return the examples that `factory` makes from one photograph, from the cache if they are there."""
        view_count = self.count_views(directory.name)
        path = self.work_directory / f"{factory.__name__}-{directory.name}-{image_id}-{view_count}.pickle"
        if not path.exists():
            path.write_bytes(pickle.dumps(factory(directory, image_id, view_count, seed)))
        return pickle.loads(path.read_bytes())

    def load_datasets(self, factory: ExampleFactory, datasets: Iterable[str], jobs: int) -> list[Example]:
        """Return the examples that `factory` makes from `datasets`, using `jobs` processes."""
        images = list_training_images(self.data_directory, tuple(datasets), factory is make_validation_examples)
        arguments = [*zip(*images, strict=True), range(len(images))]
        load = partial(self.load_image, factory)
        batches = process_map(load, *arguments, max_workers=jobs) if jobs > 1 else map(load, *arguments, strict=True)
        return [example for batch in batches for example in batch]


def list_row_names(vessels: Vasculature) -> RowNames:
    """Return the name of each row of each weight array. The result does not depend on `vessels`."""
    arm_features = compute_arm_features(vessels, use_classes=True)
    no_arms = np.empty(0, int)
    pair_inputs = [f"{side}_{name}" for side in ("first", "second") for name in arm_features]
    pair_inputs += compute_pair_features(vessels, arm_features, no_arms, no_arms)
    perceptrons = {
        "arm": (list(arm_features), list(ARM_ROLES)),
        "pair": (pair_inputs, list(PAIR_ROLES)),
        "colour": (list(evidence.compute_colour_features(vessels)), ["artery"]),
    }
    log_odds = evidence.compute_segment_log_odds(vessels)
    forest = assemble_forest(vessels, np.arange(len(vessels.arm_junction)))
    names = {
        "confidence": list(method.compute_confidence_features(vessels, forest, log_odds)),
        "reliability": list(evidence.compute_reliability_features(vessels, log_odds)),
    }
    for name, (inputs, outputs) in perceptrons.items():
        units = [f"unit {index}" for index in range(HIDDEN_UNITS[name])]
        names |= {f"{name}_in": inputs, f"{name}_bias": units, f"{name}_out": outputs}
    return names


def draw_random_weights(names: RowNames, random: np.random.Generator) -> Weights:
    """Return initial weights for training from scratch."""
    weights: Weights = {name: np.zeros(len(names[name])) for name in ("confidence", "reliability")}
    for name, unit_count in HIDDEN_UNITS.items():
        weights[f"{name}_bias"] = random.normal(0, 0.1, unit_count)
        for layer in (f"{name}_in", f"{name}_out"):
            weights[layer] = random.normal(0, 0.1, (len(names[layer]), unit_count))
    return weights


def compute_partition_losses(arms: Ints, joint_probabilities: Any, true_sign: Floats) -> Tensor:
    """Return each junction's negative log probability of its true partition into classes, whichever is the artery."""
    true = true_sign[get_segment(arms)]
    configuration_sign = 2 * IS_ARTERY[list_configurations(arms.shape[1])] - 1
    is_consistent = np.abs(true @ configuration_sign.T) == np.abs(true).sum(axis=1, keepdims=True)
    return -torch.log((joint_probabilities * torch.from_numpy(is_consistent)).sum(dim=1) + 1e-4)


def compute_loss(weights: Tensors, sample: Sample) -> Tensor:
    """Return the weighted sum of the class, direction and partition losses after belief propagation."""
    factors = [
        Factor(batch.arms, compute_log_potentials(*score_roles(batch, weights, torch), torch))
        for batch in sample.batches
    ]
    by_network: Any = evidence.scale_by_reliability(
        sample.log_odds, sample.reliability_features, weights["reliability"], torch
    )
    by_colour: Any = apply_perceptron("colour", sample.colour_features, weights, torch)[:, 0]
    unary: Any = torch.where(torch.from_numpy(sample.uses_classes), by_network, by_colour)
    beliefs: Any = propagate_beliefs(unary, factors, torch)
    segment_weight = torch.from_numpy(sample.weight / sample.weight.sum())
    class_loss = -logsigmoid(beliefs.artery_log_odds * torch.from_numpy(sample.true_sign)) @ segment_weight
    direction_loss = -logsigmoid(beliefs.forward_log_odds * torch.from_numpy(sample.true_direction)) @ segment_weight
    partition_losses = [
        compute_partition_losses(batch.arms, joint, sample.true_sign)
        for batch, joint in zip(sample.batches, beliefs.joint_probabilities, strict=True)
        if batch.arms.shape[1] > 1
    ]
    partition_loss = torch.cat(partition_losses).mean()
    return class_loss + DIRECTION_LOSS_WEIGHT * direction_loss + PARTITION_LOSS_WEIGHT * partition_loss


def fit_perceptrons(
    initial: Weights, samples: list[Sample], step_count: int, learning_rate: float, random: np.random.Generator
) -> Weights:
    """Train from the `initial` weights with AdamW, with a linearly decaying `learning_rate`."""
    weights = {name: torch.tensor(values, requires_grad=True) for name, values in initial.items()}
    optimiser = torch.optim.AdamW(weights.values(), betas=(0.9, 0.98), weight_decay=0.02)
    for step in tqdm(range(step_count), "perceptrons", disable=None):
        optimiser.param_groups[0]["lr"] = learning_rate * min(1 - step / step_count, (step + 1) / WARMUP_STEPS)
        optimiser.zero_grad()
        indices = random.integers(len(samples), size=GRAPHS_PER_STEP)
        batch = merge_samples([augment_sample(samples[index], random) for index in indices])
        torch.autograd.backward(compute_loss(weights, batch))
        torch.nn.utils.clip_grad_norm_(weights.values(), 1)
        optimiser.step()
    return {name: values.detach().numpy() for name, values in weights.items()}


def fit_reliability(weights: Weights, examples: list[Example]) -> Floats:
    """Return the reliability coefficients that minimise the loss on `examples`, with the perceptrons fixed."""
    fixed = {name: torch.from_numpy(values) for name, values in weights.items()}
    sample = merge_samples([build_sample(example) for example in examples])

    def compute_loss_and_gradient(values: Floats) -> tuple[float, Floats]:
        coefficients = torch.tensor(values, requires_grad=True)
        penalty = RELIABILITY_PENALTY * (coefficients - fixed["reliability"])[IMAGE_FEATURE_COUNT:].square().sum()
        loss = compute_loss(fixed | {"reliability": coefficients}, sample) + penalty
        return loss.item(), torch.autograd.grad(loss, coefficients)[0].numpy()

    return minimize(
        compute_loss_and_gradient, weights["reliability"], jac=True, method="L-BFGS-B", options={"maxfun": 15}
    ).x


def collect_tree_outcomes(example: Example) -> tuple[Floats, Bools]:
    """Return the unsigned confidence features of each tree with a clear true class, and whether it is correct."""
    vessels = example.vessels
    inference = method.run_inference(vessels)
    forest = assemble_forest(vessels, method.group_arms(vessels, inference), inference.outflow)
    features = stack_features(method.compute_confidence_features(vessels, forest, inference.artery_log_odds))
    true_majority = forest.mean(example.true_sign, vessels.length_px)
    predicted_sign = np.sign(features[:, 0])
    is_clear = np.abs(true_majority) > MIN_TREE_MAJORITY
    return (features * predicted_sign[:, None])[is_clear], (true_majority * predicted_sign > 0)[is_clear]


def fit_confidence(examples: list[Example], penalty: float) -> Floats:
    """Return the coefficients of a logistic regression, with an L2 `penalty`, of whether a tree's label is correct."""
    features, is_correct = map(np.concatenate, zip(*map(collect_tree_outcomes, examples), strict=True))
    signed_features = features * (2 * is_correct - 1)[:, None]
    return minimize(
        lambda weights: penalty * weights @ weights - log_expit(signed_features @ weights).sum(),
        np.zeros(features.shape[1]),
    ).x


def write_weights(weights: Weights, names: RowNames, path: Path) -> None:
    """Write `weights` as JSON with one named row per line."""
    blocks = []
    for name, row_names in names.items():
        rows = zip(row_names, np.round(weights[name], 3).tolist(), strict=True)
        lines = ",\n".join(f'    "{row}": {json.dumps(values)}' for row, values in rows)
        blocks.append(f'  "{name}": {{\n{lines}\n  }}')
    path.write_text("{\n" + ",\n".join(blocks) + "\n}\n", encoding="utf-8")


def parse_arguments(argv: list[str] | None) -> argparse.Namespace:
    """Parse the command line, or `argv`."""
    shipped_path = Path(str(files("retigraph.analysis.default") / "weights.json"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory of public datasets")
    parser.add_argument("work", type=Path, help="cache of examples; empty it after changing a network or the tracing")
    parser.add_argument("--steps", type=int, default=500, help="training steps; use 2500 with --random-start")
    parser.add_argument("--max-views", type=int, default=max(VIEW_COUNTS.values()), help="per photograph")
    parser.add_argument("--random-start", action="store_true", help="required after adding or removing a feature")
    parser.add_argument("--jobs", type=int, default=1, help="processes that build examples")
    parser.add_argument("--output", type=Path, default=shipped_path)
    return parser.parse_args(argv)


def main(argv: list[str] | None = None) -> None:
    """Fit the weights and write them."""
    arguments = parse_arguments(argv)
    torch.set_num_threads(1)  # the matrices are too small for more
    arguments.work.mkdir(parents=True, exist_ok=True)
    source = ExampleSource(arguments.data, arguments.work, arguments.max_views)
    load = partial(source.load_datasets, jobs=arguments.jobs)
    validation = {dataset: load(make_validation_examples, [dataset]) for dataset in VALIDATION_DATASETS}
    names = list_row_names(validation["DRIVE"][0].vessels)
    random = np.random.default_rng(0)
    weights = load_weights()  # the method's cached mapping: updated in place, so that confidence uses the new beliefs
    if arguments.random_start:
        weights |= draw_random_weights(names, random)
    if arguments.steps:
        examples = load(make_corrupted_examples, VIEW_COUNTS)
        samples = [sample for example in examples for sample in build_sample_pair(example, random)]
        learning_rate = RANDOM_START_LEARNING_RATE if arguments.random_start else LEARNING_RATE
        weights |= fit_perceptrons(weights, samples, arguments.steps, learning_rate, random)
    weights["reliability"] = fit_reliability(
        weights, [example for examples in validation.values() for example in examples]
    )
    # Confidence fitted on HRF or GAVE is too high for other cameras. DRIVE's three validation photographs are too few
    # to show how often graders disagree, so its second annotation is added. Each tree occurs once per view.
    confidence_examples = validation["DRIVE"] + load(make_second_annotation_examples, ["DRIVE"])
    weights["confidence"] = fit_confidence(confidence_examples, penalty=source.count_views("DRIVE"))
    write_weights(weights, names, arguments.output)


if __name__ == "__main__":
    main()
