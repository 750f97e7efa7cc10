"""Endless batches of augmented photographs, with their targets and weights."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor, nn

from training.datasets import compute_sampling_probabilities
from training.segmentation.augment import augment_stacks
from training.segmentation.displacement import displace_vessels
from training.segmentation.examples import SegmentationExample, build_stack
from training.simulation.drawings import draw_phantom
from training.trainer import DEVICE, HAS_GPU, Batch

BATCH_SIZE = 8 if HAS_GPU else 1
TEACHER_DATASET_WEIGHTS = {
    "DRIVE": 0.22,
    "HRF": 0.22,
    "GAVE": 0.22,
    "IOSTAR-AV": 0.09,
    "CHASE_DB1": 0.05,
    "STARE": 0.025,
    "FIVES": 0.035,
    "IDRiD": 0.06,
    "Drishti-GS": 0.08,
}
# The student overfits the few labelled photographs if it gets them as often as the teacher does.
STUDENT_DATASET_WEIGHTS = {
    "DRIVE": 0.08,
    "HRF": 0.08,
    "GAVE": 0.07,
    "IOSTAR-AV": 0.04,
    "CHASE_DB1": 0.03,
    "STARE": 0.02,
    "FIVES": 0.02,
    "IDRiD": 0.03,
    "Drishti-GS": 0.04,
    "Mexico": 0.14,
    "DeepDRiD-full": 0.12,
    "G1020": 0.08,
    "PAPILA": 0.07,
    "HEI-MED": 0.06,
    "IDRiD-fovea": 0.025,
    "GAVE-unlabelled": 0.04,
    "FIRE": 0.025,
    "ORVS": 0.03,
}
DISPLACED_DATASETS = ("DRIVE", "HRF", "GAVE", "IOSTAR-AV")  # those with reliable classes
DISPLACEMENT_PROBABILITY = 0.75
PHANTOM_PROBABILITY = 0.3  # that a batch holds one
PHANTOM_WEIGHT = 0.5  # relative to a photograph's


def generate_batches(examples: list[SegmentationExample], teacher: nn.Module | None) -> Iterator[Batch]:
    """Yield batches for the teacher if `teacher` is None, and otherwise for the student, with labels by `teacher`."""
    dataset_weights = TEACHER_DATASET_WEIGHTS if teacher is None else STUDENT_DATASET_WEIGHTS
    examples = [example for example in examples if example.dataset in dataset_weights and not example.is_validation]
    stacks = [build_stack(example, teacher) for example in examples]
    datasets = [example.dataset for example in examples]
    probabilities = torch.from_numpy(compute_sampling_probabilities(datasets, dataset_weights))
    augment = torch.compile(augment_stacks, disable=not HAS_GPU)

    def sample_stack(index: int) -> Tensor:
        is_displaced = datasets[index] in DISPLACED_DATASETS and torch.rand(()) < DISPLACEMENT_PROBABILITY
        return displace_vessels(stacks[index]) if is_displaced else stacks[index]

    while True:
        indices = torch.multinomial(probabilities, BATCH_SIZE, replacement=True).tolist()
        yield augment(torch.stack([sample_stack(index) for index in indices]))


def draw_example(seed: int) -> tuple[Tensor, Tensor]:
    """Return a random phantom's RGB and targets, as bytes."""
    phantom = draw_phantom(np.random.default_rng(seed))
    vessel = np.maximum(phantom.artery, phantom.vein)
    classes = (coverage / (vessel + 1e-4) for coverage in (phantom.artery, phantom.vein))
    target = np.rint(255 * np.stack([vessel, *classes, phantom.disc])).astype(np.uint8)
    return torch.from_numpy(phantom.rgb).to(DEVICE).permute(2, 0, 1), torch.from_numpy(target).to(DEVICE)


def insert_phantoms(batches: Iterator[Batch], phantom_count: int) -> Iterator[Batch]:
    """Yield `batches`, some with a phantom in place of the first image. Augmentation would remove its clean lines."""
    with ThreadPoolExecutor() as pool:
        phantoms = list(pool.map(draw_example, range(phantom_count)))
    rng = np.random.default_rng(torch.initial_seed())
    for rgb, target, weight in batches:
        if rng.random() < PHANTOM_PROBABILITY:
            quarter_turns = int(rng.integers(4))
            phantom = phantoms[rng.integers(phantom_count)]
            rgb[0], target[0] = (part.rot90(quarter_turns, (1, 2)) / 255 for part in phantom)
            vessel = target[0, 0]
            weight[0] = PHANTOM_WEIGHT * torch.stack([1 + vessel, 2 * vessel, 2 * vessel, torch.ones_like(vessel)])
        yield rgb, target, weight
