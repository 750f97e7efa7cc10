"""The disc network's loss, and its metrics on the validation images."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from retigraph.ingest.segmentation.disc_and_cup import CROP_SIDE_PX, CROP_WIDTH_DD
from training.disc.examples import OUTLINED_DATASETS, STORED_WIDTH_DD, DiscExample, zoom_centre
from training.disc.network import DiscOutput

CROSS_ENTROPY_WEIGHT = 5.0
EXTENT_WEIGHT = 2.0
VISIBILITY_WEIGHT = 0.3


def measure_heights(masks: Tensor) -> Tensor:
    """Return the vertical extent of (n, 2, rows, columns) soft `masks` as a fraction of the crop, shape (n, 2)."""
    return masks.amax(3).mean(2)


def measure_diameters(masks: Tensor) -> Tensor:
    """Return the equivalent diameter of (n, 2, rows, columns) soft `masks` as a fraction of the crop, shape (n, 2)."""
    return (4 / torch.pi * masks.mean((2, 3)) + 1e-3).sqrt()


def compute_loss(output: DiscOutput, target: Tensor, weight: Tensor, cup_visibility: Tensor) -> Tensor:
    """Return the cross-entropy of the masks and of cup visibility, plus the error in the masks' height and diameter."""
    logits, visibility_logits = (part.float() for part in output)
    factor = target.shape[-1] // logits.shape[-1]
    target = F.avg_pool2d(target, factor)
    weight = F.avg_pool2d(weight, factor)
    cross_entropy = F.binary_cross_entropy_with_logits(logits, target, weight)
    masks = logits.sigmoid()
    extent_errors = (measure_heights(masks) - measure_heights(target)).abs()
    extent_errors = extent_errors + (measure_diameters(masks) - measure_diameters(target)).abs()
    is_outlined = weight[:, :, weight.shape[2] // 2, weight.shape[3] // 5 : -weight.shape[3] // 5].amin(2) > 0.9
    is_known = (~cup_visibility.isnan()).float()
    visibility_loss = F.binary_cross_entropy_with_logits(visibility_logits, cup_visibility.nan_to_num(), is_known)
    extent_loss = (extent_errors * is_outlined).mean()
    return CROSS_ENTROPY_WEIGHT * cross_entropy + EXTENT_WEIGHT * extent_loss + VISIBILITY_WEIGHT * visibility_loss


@torch.no_grad()
def validate(examples: list[DiscExample], network: nn.Module) -> dict[str, float]:
    """Return the mean absolute error of the disc's relative diameter and of the cup-to-disc ratio, per dataset."""
    metrics = {}
    for dataset in OUTLINED_DATASETS:
        stored = [example.planes for example in examples if example.dataset == dataset and example.is_validation]
        if not stored:
            continue
        planes = zoom_centre(torch.stack(stored) / 255, CROP_WIDTH_DD / STORED_WIDTH_DD, CROP_SIDE_PX)
        predicted = network(planes[:, :3])[0].sigmoid()
        target = planes[:, 3:5]
        diameter_errors = (measure_diameters(predicted) / measure_diameters(target))[:, 0] - 1
        metrics[f"{dataset} diameter"] = round(diameter_errors.abs().mean().item(), 4)
        if (has_cup := planes[:, 6].amax((1, 2)) > 0).any():
            ratios = [heights[:, 1] / heights[:, 0] for heights in map(measure_heights, (predicted, target))]
            metrics[f"{dataset} cup_to_disc"] = round((ratios[0] - ratios[1])[has_cup].abs().mean().item(), 4)
    return metrics
