"""python -m training.fit_disc PACK WORK: train WORK/disc.onnx, which outlines the disc and the cup.

The network learns the graders' outlines. With --teacher-seconds, which needs a GPU and `training.landmarks`, a
larger teacher first labels the discs of the other cameras. Run the command again to resume.
"""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import click
import torch
import torch.nn.functional as F
from torch import nn

from retigraph.ingest.segmentation.disc_and_cup import INPUT_SIDE_PX
from training.datasets import PHANTOM_DATASET
from training.disc.batches import generate_batches
from training.disc.examples import DiscExample, label_with_teacher, load_examples
from training.disc.network import DiscNetwork, ExportedDiscNetwork
from training.disc.objective import compute_loss, validate
from training.export import export_quantised
from training.landmarks import read_landmarks
from training.pack import list_packed_images
from training.trainer import HAS_GPU, Batch, Trainer, TrainingTask

GRADED_DATASET_WEIGHTS = {
    "PAPILA": 0.3,
    "G1020": 0.4,
    "Drishti-GS": 0.1,
    "IDRiD": 0.08,
    "HRF": 0.03,
    "DRIVE": 0.02,
    "GAVE": 0.02,
    PHANTOM_DATASET: 0.04,
}
ALL_DATASET_WEIGHTS = {
    "PAPILA": 0.15,
    "G1020": 0.2,
    "Drishti-GS": 0.04,
    "IDRiD": 0.035,
    "DeepDRiD-full": 0.22,
    "Mexico": 0.16,
    "HEI-MED": 0.04,
    PHANTOM_DATASET: 0.03,
    **dict.fromkeys(("HRF", "IOSTAR-AV", "IDRiD-fovea", "GAVE-unlabelled"), 0.015),
    **dict.fromkeys(("DRIVE", "GAVE", "CHASE_DB1", "STARE", "FIVES", "ORVS", "FIRE"), 0.01),
}
CALIBRATION_BATCH_COUNT = 3
EMA_DECAY = 0.97 if HAS_GPU else 0.85


def export_network(network: nn.Module, batches: Iterator[Batch], path: Path) -> None:
    """Write `network` to `path`, with its activation ranges calibrated on `batches`."""
    crops = torch.cat([batch[0] for batch in islice(batches, CALIBRATION_BATCH_COUNT)])
    inputs = (255 * F.adaptive_avg_pool2d(crops, INPUT_SIDE_PX)).round().byte().permute(0, 2, 3, 1)
    calibration_inputs = [rgb[None] for rgb in inputs.contiguous().cpu().numpy()]
    # The last convolution stays in floating point: 8-bit logits would move the rim in steps.
    export_quantised(ExportedDiscNetwork(network), calibration_inputs, path, quantised_convolutions=slice(-1))


def train_with_teacher(pack: Path, work: Path, teacher_seconds: float, phantom_count: int) -> list[DiscExample]:
    """Train the teacher on the graders' outlines, and return every packed disc with its missing labels filled in."""
    landmarks = read_landmarks(pack)
    examples = load_examples(list_packed_images(pack), landmarks, phantom_count)
    task = TrainingTask(generate_batches(examples, GRADED_DATASET_WEIGHTS), compute_loss, partial(validate, examples))
    teacher = Trainer(DiscNetwork(is_teacher=True), task, work / "disc_teacher.pt", 0.9).train_for(teacher_seconds)
    return label_with_teacher(examples, teacher, landmarks)


@click.command(help=__doc__)
@click.argument("pack", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("work", type=click.Path(file_okay=False, path_type=Path))
@click.option("--seconds", default=170.0, help="Training time of the network that ships.")
@click.option("--teacher-seconds", default=0.0, help="Training time of the teacher; 0 for no teacher.")
@click.option("--phantoms", default=30, help="The number of phantoms among the examples.")
def main(pack: Path, work: Path, seconds: float, teacher_seconds: float, phantoms: int) -> None:
    """Train and export the network."""
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    if teacher_seconds:
        examples = train_with_teacher(pack, work, teacher_seconds, phantoms)
    else:
        examples = load_examples(list_packed_images(pack, GRADED_DATASET_WEIGHTS), {}, phantoms)
    batches = generate_batches(examples, ALL_DATASET_WEIGHTS if teacher_seconds else GRADED_DATASET_WEIGHTS)
    task = TrainingTask(batches, compute_loss, partial(validate, examples))
    network = Trainer(DiscNetwork(), task, work / "disc.pt", EMA_DECAY).train_for(seconds)
    export_network(network, batches, work / "disc.onnx")


if __name__ == "__main__":
    main()
