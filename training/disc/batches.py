"""Endless batches of augmented disc crops."""

import math
from collections.abc import Iterator, Mapping

import torch
import torch.nn.functional as F
from torch import Tensor

from retigraph.ingest.segmentation.disc_and_cup import CROP_SIDE_PX, CROP_WIDTH_DD, INPUT_SIDE_PX
from training.augmentation import (
    convert_to_grey,
    jitter_colour,
    jitter_focus,
    sample_bernoulli,
    sample_smooth_noise,
    sample_uniform,
    simulate_jpeg,
)
from training.datasets import compute_sampling_probabilities
from training.disc.examples import STORED_WIDTH_DD, DiscExample
from training.trainer import DEVICE, HAS_GPU, Batch

BATCH_SIZE = 64 if HAS_GPU else 10
VIEW_SIDE_PX = CROP_SIDE_PX if HAS_GPU else INPUT_SIDE_PX
PLANE_COUNTS = [3, 2, 2]  # RGB, targets and weights


def warp_randomly(planes: Tensor) -> Tensor:
    """Return (n, 7, side, side) stored `planes` at `VIEW_SIDE_PX`, rotated, mirrored, scaled, shifted and bent.

    Scale and shift cover the errors of the first-stage disc, on which the crop is centred at inference.
    """
    angle = sample_uniform(planes, -math.pi, math.pi) * (0.1 + 0.9 * sample_bernoulli(planes, 0.2))
    error_size = 0.4 + 0.6 * sample_bernoulli(planes, 0.3)
    zoom = (error_size * sample_uniform(planes, -0.3, 0.4)).exp()
    mirror = sample_uniform(planes, -1, 1, 2, 1, 1).sign()
    stretch = mirror * sample_uniform(planes, 0.93, 1.07, 2, 1, 1) * zoom
    axis = (2 * torch.arange(VIEW_SIDE_PX, device=planes.device) + 1) / VIEW_SIDE_PX - 1
    x = axis * stretch[:, :1]
    y = axis[:, None] * stretch[:, 1:]
    grid = torch.cat([x * angle.cos() - y * angle.sin(), x * angle.sin() + y * angle.cos()], 1)
    grid = grid + error_size * sample_uniform(planes, -0.25, 0.25, 2, 1, 1)
    grid = grid + sample_smooth_noise(grid, 6, 2) * sample_uniform(planes, 0, 0.06)
    return F.grid_sample(planes, grid.permute(0, 2, 3, 1) * (CROP_WIDTH_DD / STORED_WIDTH_DD), align_corners=False)


def sample_field_mask(rgb: Tensor) -> Tensor:
    """Return (n, 1, side, side) masks of which some are 0 beyond a random line, as at the field's edge."""
    axis = torch.linspace(-1, 1, rgb.shape[-1], device=rgb.device)
    angle = sample_uniform(rgb, -math.pi, math.pi)
    distance = sample_uniform(rgb, 0.15, 1.1) + 2 * sample_bernoulli(rgb, 0.88)
    return (axis * angle.cos() + axis[:, None] * angle.sin() < distance).float()


def reduce_disc_contrast(rgb: Tensor, disc: Tensor) -> Tensor:
    """Return `rgb` with some discs dimmed or darker than the retina, as in scanning-laser and infrared pictures."""
    soft_disc = F.interpolate(F.avg_pool2d(disc, 8), scale_factor=8.0, mode="bilinear")
    return rgb * (soft_disc * sample_uniform(rgb, -1.0, 0) * sample_bernoulli(rgb, 0.05)).exp()


def augment_crops(stored: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return RGB, targets and weights, from 0 to 1, for a batch of `DiscExample.planes`."""
    rgb, target, weight = torch.split(warp_randomly(stored.float()) / 255, PLANE_COUNTS, 1)
    is_lit = (rgb.amax(1, keepdim=True) > 0.02) * sample_field_mask(rgb)
    strength = sample_uniform(rgb, -0.1, 1.1).clamp(0, 1)
    rgb = jitter_colour(reduce_disc_contrast(rgb, target[:, :1]), strength)
    rgb = convert_to_grey(jitter_focus(rgb, strength * VIEW_SIDE_PX / CROP_SIDE_PX), 0.1)
    low_resolution = F.interpolate(F.adaptive_avg_pool2d(rgb, INPUT_SIDE_PX // 2), VIEW_SIDE_PX, mode="bilinear")
    rgb = torch.lerp(rgb, low_resolution, sample_bernoulli(rgb, 0.1))
    rgb = torch.lerp(rgb, simulate_jpeg(rgb.clamp(0, 1)), sample_bernoulli(rgb, 0.25))
    return rgb.clamp(0, 1) * is_lit, target, weight


def generate_batches(examples: list[DiscExample], dataset_weights: Mapping[str, float]) -> Iterator[Batch]:
    """Yield augmented RGB, targets, weights and cup visibility from the training examples of `dataset_weights`."""
    examples = [example for example in examples if dataset_weights.get(example.dataset) and not example.is_validation]
    visibility = torch.tensor([example.cup_visibility for example in examples], device=DEVICE)
    probabilities = compute_sampling_probabilities([example.dataset for example in examples], dataset_weights)
    weights = torch.from_numpy(probabilities)
    while True:
        indices = torch.multinomial(weights, BATCH_SIZE, replacement=True)
        planes = torch.stack([examples[index].planes for index in indices.tolist()])
        yield *augment_crops(planes), visibility[indices]
