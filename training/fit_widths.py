"""python -m training.fit_widths DATA: train ingest/models/widths.onnx, which corrects vessel widths for blur.

HRF is the reference: its photographs are the sharpest, and its masks are drawn at their full resolution. A second
round adds the network's own widths on other cameras as labels, so that they depend less on size and focus.
"""

from importlib.resources import files
from pathlib import Path

import click
import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor
from tqdm import tqdm

from training.datasets import list_training_images
from training.export import export_onnx
from training.widths.examples import (
    NetworkInputs,
    WidthExample,
    build_consistency_examples,
    build_phantom_examples,
    build_retake_examples,
)
from training.widths.network import LOG_WIDTH_NOISE, WidthNetwork

MODEL_PATH = Path(str(files("retigraph.ingest.models") / "widths.onnx"))  # the second round reads it from here
HIGH_RESOLUTION_DATASETS = ("HRF", "IDRiD", "FIVES", "Drishti-GS", "CHASE_DB1")
CONSISTENCY_EXAMPLE_REPEATS = 3
MIN_TRUNK_WIDTH_DD = 0.04  # about the thinnest vessel that enters CRAE or CRVE
EXAMPLES_PER_STEP = 4
POINTS_PER_EXAMPLE = 700
LEARNING_RATE = 4e-3
WARM_UP_STEPS = 100


def compute_loss(network: WidthNetwork, example: WidthExample, rng: Generator) -> Tensor:
    """Return the Huber loss on random points of `example`, randomly mirrored. Trunks have the most weight."""
    indices = rng.integers(len(example.width_dd), size=POINTS_PER_EXAMPLE)
    inputs = {name: torch.from_numpy(values[indices]) for name, values in example.inputs.items()}
    inputs["places"] = inputs["places"] * torch.from_numpy(rng.choice([-1, 1], 2))
    target = torch.from_numpy(example.log_correction[indices]).float().nan_to_num()
    width_dd = torch.from_numpy(example.width_dd[indices]).float().nan_to_num()
    errors = F.smooth_l1_loss(network(**inputs), target, beta=LOG_WIDTH_NOISE, reduction="none")
    return (errors * (width_dd / MIN_TRUNK_WIDTH_DD).clamp(max=1.5) ** 1.5).mean()


def train_network(examples: list[WidthExample], step_count: int, rng: Generator) -> WidthNetwork:
    """Return a new network after `step_count` steps on `examples`."""
    network = WidthNetwork(examples[0].inputs["profiles"].shape[1], examples[0].inputs["traits"].shape[1])
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.03, fused=True)
    for step in tqdm(range(step_count), "training", disable=None):
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(1 - step / step_count, (step + 1) / WARM_UP_STEPS)
        optimiser.zero_grad()
        indices = rng.integers(len(examples), size=EXAMPLES_PER_STEP)
        torch.autograd.backward(torch.stack([compute_loss(network, examples[index], rng) for index in indices]).sum())
        optimiser.step()
    return network


def export_network(network: WidthNetwork, inputs: NetworkInputs) -> None:
    """Write `network` to `MODEL_PATH`, for any number of points."""
    export_onnx(network, inputs, MODEL_PATH, {0: "points"})


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--retakes", default=50, help="Simulated retakes of each HRF photograph.")
@click.option("--phantoms", default=600, help="The number of phantoms among the examples.")
@click.option("--steps", default=20_000, help="Training steps in each round.")
def main(data: Path, retakes: int, phantoms: int, steps: int) -> None:
    """Train and export the network twice."""
    torch.manual_seed(0)
    torch.set_num_threads(1)  # the matrices are too small for threads to help
    rng = np.random.default_rng(0)
    examples: list[WidthExample] = []
    for directory, image_id in tqdm(list_training_images(data, ["HRF"]), "retakes", disable=None):
        examples += build_retake_examples(directory, image_id, rng, retakes)
    for _ in tqdm(range(phantoms), "phantoms", disable=None):
        examples += build_phantom_examples(rng)
    export_network(train_network(examples, steps, rng), examples[0].inputs)
    for directory, image_id in list_training_images(data, HIGH_RESOLUTION_DATASETS):
        examples += CONSISTENCY_EXAMPLE_REPEATS * build_consistency_examples(directory, image_id, rng)
    export_network(train_network(examples, steps, rng), examples[0].inputs)


if __name__ == "__main__":
    main()
