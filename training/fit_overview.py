"""python -m training.fit_overview PACK WORK: train WORK/overview.onnx, for quality, orientation and the fovea.

A transformer learns from the labels, and the small network that ships learns from its outputs. It needs a GPU and
the landmarks of `training.landmarks`. Run the command again to resume.
"""

import os
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import fmean

import click
import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.data import DataLoader, IterableDataset

from retigraph.core.arrays import Floats, Pixels
from retigraph.core.rasters import compute_pixel_positions
from retigraph.ingest.segmentation.overview import FOVEA_CELL_PX, OUTPUT_NAMES, THUMBNAIL_SIDE_PX
from training.datasets import PHANTOM_DATASET, compute_sampling_probabilities
from training.export import export_quantised
from training.overview.augmentation import augment_example
from training.overview.examples import OverviewExample, load_examples
from training.overview.network import RESNET_CONVOLUTION_COUNT, OverviewNetwork, OverviewOutput
from training.trainer import DEVICE, HAS_GPU, Batch, Trainer, TrainingTask, use_mixed_precision

DATASET_WEIGHTS = {
    "DeepDRiD-full": 0.37,
    "Mexico": 0.14,
    "G1020": 0.1,
    "PAPILA": 0.09,
    "IDRiD-fovea": 0.07,
    "HEI-MED": 0.04,
    PHANTOM_DATASET: 0.025,
    **dict.fromkeys(("GAVE", "GAVE-unlabelled", "FIRE", "DRIVE", "HRF", "IOSTAR-AV"), 0.017),
    **dict.fromkeys(("Drishti-GS", "CHASE_DB1", "FIVES", "STARE", "ORVS", "IDRiD"), 0.01),
}
LABEL_NAMES = OUTPUT_NAMES[:-1]  # the last output, `no_fovea`, is a cell of the fovea's distribution
LOSS_WEIGHTS = {"good": 1.5, "clarity": 1, "artefact": 1, "upside_down": 1, "temporal_right": 0.5}
FOVEA_LOSS_WEIGHT = 0.6
FOVEA_TARGET_SIGMA_PX = 0.8 * FOVEA_CELL_PX
LABEL_SMOOTHING = 0.01
BATCH_SIZE = 48 if HAS_GPU else 2
WORKER_COUNT = (os.cpu_count() or 1) * 3 // 4 if HAS_GPU else 0
VALIDATION_BATCH_COUNT = 16 if HAS_GPU else 1
CALIBRATION_INPUT_COUNT = 2 * BATCH_SIZE
CELL_POSITIONS = compute_pixel_positions((THUMBNAIL_SIDE_PX // FOVEA_CELL_PX,) * 2, FOVEA_CELL_PX).ravel()


def compute_fovea_target(example: OverviewExample) -> Floats:
    """Return the probability of each cell, and last of no fovea, times the label's weight; all 0 if it is unknown."""
    gaussian = np.exp(-0.5 * (np.abs(CELL_POSITIONS - example.fovea) / FOVEA_TARGET_SIGMA_PX) ** 2)
    weights = np.concatenate((gaussian, 1e-4), axis=None, dtype=np.float64)
    return np.nan_to_num(weights * (example.fovea_weight / weights.sum())).astype(np.float32)


class AugmentedExamples(IterableDataset[tuple[Pixels, Floats, Floats]]):
    """An endless stream of thumbnails, each with its `LABEL_NAMES` and its fovea target."""

    def __init__(self, examples: list[OverviewExample]) -> None:
        self.examples = examples
        self.probabilities = compute_sampling_probabilities([example.dataset for example in examples], DATASET_WEIGHTS)

    def __iter__(self) -> Iterator[tuple[Pixels, Floats, Floats]]:
        rng = np.random.default_rng(torch.initial_seed())
        while True:
            example = augment_example(self.examples[rng.choice(len(self.examples), p=self.probabilities)], rng)
            labels = np.array([getattr(example, name) for name in LABEL_NAMES], np.float32)
            yield example.rgb, LABEL_SMOOTHING + (1 - 2 * LABEL_SMOOTHING) * labels, compute_fovea_target(example)


def generate_batches(examples: list[OverviewExample]) -> Iterator[Batch]:
    """Yield thumbnails, labels and fovea targets on the training device."""
    for batch in DataLoader(AugmentedExamples(examples), BATCH_SIZE, num_workers=WORKER_COUNT, pin_memory=HAS_GPU):
        yield tuple(part.to(DEVICE, non_blocking=True) for part in batch)


def get_fovea_logits(output: OverviewOutput) -> Tensor:
    """Return the logits of each cell, and last of no fovea, shape (n, cell_count + 1)."""
    log_odds, fovea_map = output
    return torch.cat([fovea_map.flatten(1), log_odds[:, -1:]], 1).float()


def relabel_batches(batches: Iterator[Batch], teacher: nn.Module) -> Iterator[Batch]:
    """Yield `batches` with the teacher's outputs as labels."""
    for rgb, *_ in batches:
        with torch.no_grad(), use_mixed_precision():
            output = teacher(rgb)
        yield rgb, output[0][:, :-1].float().sigmoid(), get_fovea_logits(output).softmax(1)


def compute_loss(output: OverviewOutput, labels: Tensor, fovea_targets: Tensor) -> Tensor:
    """Return the weighted cross-entropy of the known labels and of the fovea's cell, per image."""
    weights = ~labels.isnan() * labels.new_tensor([LOSS_WEIGHTS[name] for name in LABEL_NAMES])
    log_odds = output[0][:, :-1].float()
    label_loss = F.binary_cross_entropy_with_logits(log_odds, labels.nan_to_num(), weights, reduction="sum")
    fovea_loss = -(get_fovea_logits(output).log_softmax(1) * fovea_targets).sum()
    return (label_loss + FOVEA_LOSS_WEIGHT * fovea_loss) / len(labels)


@torch.no_grad()
def validate(batches: list[Batch], network: nn.Module) -> dict[str, float]:
    """Return the mean loss over the validation `batches`."""
    return {"validation loss": round(fmean(compute_loss(network(rgb), *labels).item() for rgb, *labels in batches), 3)}


@click.command(help=__doc__)
@click.argument("pack", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("work", type=click.Path(file_okay=False, path_type=Path))
@click.option("--seconds", nargs=2, default=(100.0, 180.0), help="Training time of the teacher and of the student.")
@click.option("--phantoms", default=120, help="The number of phantoms among the examples.")
def main(pack: Path, work: Path, seconds: tuple[float, float], phantoms: int) -> None:
    """Train the teacher and the student, and export the student."""
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    cv2.setNumThreads(1)  # the loader's workers already use every core
    examples = load_examples(pack, phantoms)
    training_examples = [example for example in examples if not example.is_validation]
    validation_batches = generate_batches([example for example in examples if example.is_validation])
    compute_metrics = partial(validate, list(islice(validation_batches, VALIDATION_BATCH_COUNT)))
    batches = generate_batches(training_examples)
    task = TrainingTask(batches, compute_loss, compute_metrics)
    teacher = Trainer(OverviewNetwork(is_teacher=True), task, work / "overview_teacher.pt", 0.95).train_for(seconds[0])
    task = TrainingTask(relabel_batches(batches, teacher), compute_loss, compute_metrics)
    student = Trainer(OverviewNetwork(), task, work / "overview_student.pt", 0.95).train_for(seconds[1])
    inputs = [rgb[None] for rgb, *_ in islice(AugmentedExamples(training_examples), CALIBRATION_INPUT_COUNT)]
    export_quantised(student, inputs, work / "overview.onnx", quantised_convolutions=slice(RESNET_CONVOLUTION_COUNT))


if __name__ == "__main__":
    main()
