"""Displace a photograph's arteries against its veins, so that they cross and touch at new positions.

A network soon overfits the junctions of the few labelled eyes. Displacement gives it new ones with known labels.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from training.augmentation import sample_smooth_noise, sample_uniform
from training.segmentation.examples import STACK_PLANE_COUNTS, apply_mean_filter, decode_stack, encode_stack

AMPLITUDE_RANGE = (0.015, 0.054)  # in half-widths of the image
BLUR_CELL_PX = 4


def blur_coarsely(planes: Tensor, cell_count: int) -> Tensor:
    """Return `planes` blurred over about `cell_count` cells of `BLUR_CELL_PX` in each direction."""
    cells = apply_mean_filter(apply_mean_filter(F.avg_pool2d(planes, BLUR_CELL_PX), cell_count), cell_count)
    return F.interpolate(cells[None], planes.shape[-2:], mode="bilinear")[0]


def extract_vessel_contrast(log_rgb: Tensor, vessel: Tensor, field: Tensor) -> Tensor:
    """Return what the vessels add to the log brightness of the retina beside them."""
    coverage = (4 * apply_mean_filter(vessel, 7)).clamp(max=1)
    background = (1 - coverage) ** 2 * field + 1e-5
    return (log_rgb - blur_coarsely(log_rgb * background, 5) / blur_coarsely(background, 5)) * coverage * field


def displace_class(
    contrast: Tensor, vessel: Tensor, class_mask: Tensor, weight: Tensor, shift: Tensor
) -> tuple[Tensor, ...]:
    """Return one class's contrast, mask and weight, moved by `shift`: x and y in half-widths, shape (2, side, side)."""
    class_fraction = apply_mean_filter(class_mask, 7) / (apply_mean_filter(vessel, 7) + 1e-4)
    planes = torch.cat([contrast * class_fraction, class_mask, weight * class_mask.ceil()])
    axis = torch.linspace(-1, 1, planes.shape[-1], device=planes.device)
    grid = torch.stack(torch.meshgrid(axis, axis, indexing="xy")) + shift
    return torch.split(F.grid_sample(planes[None], grid.permute(1, 2, 0)[None], align_corners=True)[0], [3, 1, 1])


def displace_vessels(stack: Tensor) -> Tensor:
    """Return an encoded `stack` with its arteries moved one way and its veins the other. The disc does not move."""
    rgb, target, weight, texture = torch.split(decode_stack(stack), STACK_PLANE_COUNTS)
    vessel, classes, disc = torch.split(target, [1, 2, 1])
    field = apply_mean_filter(rgb.amax(0, keepdim=True) > 0.12, 15) > 0.99
    log_rgb = torch.log(rgb + 0.03)
    mobility = (1 - 2.5 * blur_coarsely(disc, 31)).clamp(min=0)
    shift = (sample_smooth_noise(rgb[None], 6, 2) * sample_uniform(rgb[None], *AMPLITUDE_RANGE))[0] * mobility
    contrast = extract_vessel_contrast(log_rgb, vessel, field)
    class_masks = vessel * ((classes > 0.5) | (classes > classes.flip(0)))
    artery_contrast, artery, artery_weight = displace_class(contrast, vessel, class_masks[:1], weight[1:2], shift)
    vein_contrast, vein, vein_weight = displace_class(contrast, vessel, class_masks[1:], weight[2:3], -shift)

    # At a crossing the darker vessel is visible. A central reflex is kept.
    combined = torch.minimum(artery_contrast, vein_contrast) + torch.maximum(artery_contrast, vein_contrast).clamp(
        min=0
    )
    rgb = (log_rgb + (combined - contrast) * field * (8 * mobility).clamp(max=1)).exp() - 0.03
    vessel = torch.maximum(artery, vein) * field
    class_weight = torch.maximum(artery_weight, vein_weight) * field
    target = torch.cat([vessel, torch.cat([artery, vein]) * field / (vessel + 1e-4), disc])
    weight = torch.cat([weight[:1].clamp(max=1) * field, class_weight, class_weight, weight[3:]])
    return encode_stack([rgb, target, weight, texture])
