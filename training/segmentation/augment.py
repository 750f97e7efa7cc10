"""Augment whole frames on the GPU, to simulate other cameras and other eyes."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from training.augmentation import (
    convert_to_grey,
    jitter_colour,
    jitter_focus,
    sample_bernoulli,
    sample_smooth_noise,
    sample_uniform,
    simulate_jpeg,
)
from training.segmentation.examples import STACK_PLANE_COUNTS, decode_stack
from training.trainer import DEVICE

# Outside the field there is no vessel and no disc, and the classes are undefined.
WEIGHTS_OUTSIDE_FIELD = torch.tensor([1.0, 0, 0, 1], device=DEVICE)[:, None, None]
JPEG_IMAGES_PER_BATCH = 2


def warp_randomly(planes: Tensor) -> Tensor:
    """Return `planes` rotated, mirrored, stretched and bent. The zoom spans fields of about 25 to 60 degrees."""
    angle = sample_uniform(planes, -math.pi, math.pi) * (0.12 + 0.88 * sample_bernoulli(planes, 0.4))
    zoom = (sample_uniform(planes, -0.6, 0.33) * (0.25 + 0.75 * sample_bernoulli(planes, 0.7))).exp()
    stretch = sample_uniform(planes, -1, 1, 2, 1, 1).sign() * sample_uniform(planes, 0.9, 1.1, 2, 1, 1) * zoom
    shift = sample_uniform(planes, -1, 1, 2, 1, 1) * ((1 - zoom).clamp(min=0) + 0.12)
    axis = torch.linspace(-1, 1, planes.shape[-1], device=planes.device)
    x = axis * stretch[:, :1]
    y = axis[:, None] * stretch[:, 1:]
    grid = torch.cat([x * angle.cos() - y * angle.sin(), x * angle.sin() + y * angle.cos()], 1) + shift
    grid = grid + sample_smooth_noise(planes, 8, 2) * sample_uniform(planes, 0, 0.04)
    grid = grid + sample_smooth_noise(planes, 32, 2) * sample_uniform(planes, 0, 0.012) * sample_bernoulli(planes, 0.4)
    return F.grid_sample(planes, grid.permute(0, 2, 3, 1), align_corners=True)


def sample_field_mask(rgb: Tensor) -> Tensor:
    """Return the lit pixels of `rgb`, mostly limited to a random circular aperture, shape (n, 1, side, side)."""
    axis = torch.linspace(-1, 1, rgb.shape[-1], device=rgb.device)
    is_in_aperture = axis[:, None] ** 2 + axis**2 < sample_uniform(rgb, 0.92, 1.0) + 2 * sample_bernoulli(rgb, 0.2)
    return is_in_aperture.float() * (rgb.amax(1, keepdim=True) > 0.04)


def add_occlusions(rgb: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """Return `rgb` with patches like haemorrhages, exudates and dust, and `target` without the vessels under them."""
    opacity = ((sample_smooth_noise(rgb, 12) - 0.93) * sample_uniform(rgb, 5, 40)).clamp(0, 1)
    opacity = opacity * sample_bernoulli(rgb, 0.15) * (rgb.amax(1, keepdim=True) > 0.04) * (1 - target[:, 3:])
    log_gain = sample_uniform(rgb, -0.9, 0.8) + sample_uniform(rgb, -0.2, 0.2, 3, 1, 1)
    occluded = torch.lerp(rgb, rgb.mean((2, 3), keepdim=True) * log_gain.exp(), opacity)
    return occluded, torch.cat([target[:, :1] * (1 - opacity**3), target[:, 1:]], 1)


def augment_stacks(stacks: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return augmented RGB, targets and weights for a batch of encoded `stacks`."""
    planes = decode_stack(stacks)
    rgb, target, weight, texture = torch.split(warp_randomly(planes), STACK_PLANE_COUNTS, 1)
    field = sample_field_mask(rgb)
    strength = 1 - 0.7 * sample_bernoulli(rgb, 0.3)
    texture_gain = sample_uniform(rgb, 0.3, 1.1) * sample_bernoulli(rgb, 0.55) * (1 - 0.6 * target[:, :1])
    rgb = (rgb + 0.03) * (texture.roll(1, 0) * texture_gain * strength).exp() - 0.03  # the next image's texture
    rgb, target = add_occlusions(rgb, target)
    rgb = convert_to_grey(jitter_focus(jitter_colour(rgb, strength), strength), 0.05)
    rgb = rgb.clamp(0, 1) * field + (1 - field) * sample_uniform(rgb, -0.06, 0.04).clamp(min=0)
    rgb = torch.cat([rgb[:-JPEG_IMAGES_PER_BATCH], simulate_jpeg(rgb[-JPEG_IMAGES_PER_BATCH:])])
    is_labelled = torch.split(planes, STACK_PLANE_COUNTS, 1)[2].amax((2, 3), keepdim=True) > 0
    weight = torch.lerp(is_labelled.float() * WEIGHTS_OUTSIDE_FIELD, weight, field.expand_as(weight))
    return (rgb.clamp(0, 1) * 255).round() / 255, target * field, weight
