"""The segmentation network's loss, and its metrics on the validation images."""

from collections import defaultdict

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from training.segmentation.examples import SegmentationExample, predict_probabilities
from training.trainer import DEVICE, HAS_GPU

# One weight for each of the network's channels.
CROSS_ENTROPY_WEIGHTS = torch.tensor([2.5, 0.9, 0.9, 4], device=DEVICE)
DICE_WEIGHTS = torch.tensor([1, 0, 0, 0.6], device=DEVICE)


@torch.compile(disable=not HAS_GPU)
def compute_loss(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """Return the weighted sum over channels of cross-entropy and soft Dice loss."""
    logits = logits.float()
    axes = (0, 2, 3)
    cross_entropy = (F.binary_cross_entropy_with_logits(logits, target, reduction="none") * weight).sum(axes)
    cross_entropy = cross_entropy / (weight.sum(axes) + 1)
    predicted = logits.sigmoid()
    dice = (2 * (predicted * target * weight).sum(axes) + 1) / (((predicted**2 + target**2) * weight).sum(axes) + 1)
    return (CROSS_ENTROPY_WEIGHTS * cross_entropy + DICE_WEIGHTS * (1 - dice)).sum()


def compute_dice(predicted: Tensor, target: Tensor) -> Tensor:
    """Return the Dice coefficient of two probability maps, each thresholded at 0.5."""
    predicted_mask = predicted > 0.5
    target_mask = target > 0.5
    return 2 * (predicted_mask & target_mask).sum() / (predicted_mask.sum() + target_mask.sum())


def compute_metrics(predicted: Tensor, target: Tensor, weight: Tensor) -> dict[str, Tensor]:
    """Return artery/vein accuracy and vessel Dice, or the disc's Dice where no class is labelled."""
    if not weight[1].any():
        return {"disc": compute_dice(predicted[3], target[3])}
    is_scored = (predicted[0] > 0.5) & (weight[1:3].amax(0) > 0.5) & ((target[1] - target[2]).abs() > 0.5)
    is_correct = (predicted[1] > predicted[2]) == (target[1] > target[2])
    return {"accuracy": is_correct[is_scored].float().mean(), "dice": compute_dice(predicted[0], target[0])}


def validate(examples: list[SegmentationExample], network: nn.Module) -> dict[str, float]:
    """Return the mean of each metric over each dataset's validation images, without mirroring."""
    values_by_metric = defaultdict(list)
    for example in (example for example in examples if example.is_validation):
        predicted = predict_probabilities(network, example.rgb / 255, mirror_axes=[()])
        for name, value in compute_metrics(predicted, example.target, example.weight).items():
            values_by_metric[f"{example.dataset} {name}"].append(value)
    return {name: round(torch.stack(values).mean().item(), 4) for name, values in values_by_metric.items()}
