"""Photometric augmentation on the GPU, shared by the segmentation and disc networks.

Images are batches of shape (n, 3, rows, columns) with values from 0 to 1. A `strength` has shape (n, 1, 1, 1), and
is 0 for no change and 1 for the full range.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from training.trainer import DEVICE

_FREQUENCIES = torch.arange(8.0, device=DEVICE)
DCT_BASIS = (
    torch.cos(math.pi * _FREQUENCIES[:, None] * (2 * _FREQUENCIES + 1) / 16)
    * torch.where(_FREQUENCIES == 0, 8**-0.5, 0.5)[:, None]
)
JPEG_QUANTISATION_STEPS = (10 + 6 * (_FREQUENCIES[:, None] + _FREQUENCIES)) / 255
BLUR_RADIUS_PX = 4


def sample_uniform(batch: Tensor, low: float, high: float, *shape: int) -> Tensor:
    """Return uniform random values of `shape`, by default (1, 1, 1), for each image in `batch`."""
    return low + (high - low) * torch.rand(len(batch), *shape or (1, 1, 1), device=batch.device)


def sample_bernoulli(batch: Tensor, probability: float) -> Tensor:
    """Return 1 with `probability` and otherwise 0 for each image in `batch`, shape (n, 1, 1, 1)."""
    return (sample_uniform(batch, 0, 1) < probability).float()


def sample_smooth_noise(batch: Tensor, cell_count: int, channel_count: int = 1) -> Tensor:
    """Return noise from about -1 to 1 at the size of `batch`, with `cell_count` independent values across."""
    cells = sample_uniform(batch, -1, 1, channel_count, cell_count, cell_count)
    return F.interpolate(F.interpolate(cells, scale_factor=8, mode="bicubic"), batch.shape[-2:], mode="bilinear")


def apply_gaussian_blur(rgb: Tensor, sigma_px: Tensor) -> Tensor:
    """Return `rgb` blurred by `sigma_px`, shape (n, 3, 1, 1)."""
    offsets = torch.arange(-BLUR_RADIUS_PX, BLUR_RADIUS_PX + 1, device=rgb.device)
    kernel = torch.exp(-0.5 * (offsets / sigma_px[..., None]) ** 2)
    kernel = kernel / kernel.sum(-1, keepdim=True)
    for _ in range(2):
        padded = F.pad(rgb, (BLUR_RADIUS_PX, BLUR_RADIUS_PX))
        terms = [padded[..., tap : tap + rgb.shape[-1]] * kernel[..., tap] for tap in range(2 * BLUR_RADIUS_PX + 1)]
        rgb = sum(terms[1:], terms[0]).transpose(2, 3)
    return rgb


def jitter_colour(rgb: Tensor, strength: Tensor) -> Tensor:
    """Return `rgb` with random saturation, channel mixing, gamma, uneven illumination and haze."""
    grey = rgb.mean(1, keepdim=True)
    rgb = (grey + (rgb - grey) * (1 + strength * sample_uniform(rgb, -0.5, 0.3))).clamp(min=1e-4)
    rgb = rgb + strength * sample_uniform(rgb, -0.1, 0.2, 3, 1, 1) * (rgb[:, 1:2] - rgb)
    log_gamma = sample_uniform(rgb, -0.4, 0.4) + sample_uniform(rgb, -0.2, 0.2, 3, 1, 1)
    rgb = rgb.clamp(min=1e-4) ** (strength * log_gamma).exp()
    log_gain = sample_uniform(rgb, -0.8, 0.4) + sample_uniform(rgb, -0.3, 0.3, 3, 1, 1)
    log_gain = log_gain + sample_smooth_noise(rgb, 4) * sample_uniform(rgb, 0, 0.7)
    rgb = rgb * (strength * (log_gain + 0.1 * sample_smooth_noise(rgb, 5, 3))).exp()
    haze = (strength * (sample_uniform(rgb, -0.3, 0.5) + 0.2 * sample_smooth_noise(rgb, 4))).clamp(0, 0.7)
    return rgb * (1 - haze) + haze * (rgb.mean((2, 3), keepdim=True) + sample_uniform(rgb, 0, 0.25))


def jitter_focus(rgb: Tensor, strength: Tensor) -> Tensor:
    """Return `rgb` blurred or sharpened, unevenly over the field, with sensor noise."""
    blurred = apply_gaussian_blur(rgb, sample_uniform(rgb, 0.6, 2.2) * sample_uniform(rgb, 0.8, 1.25, 3, 1, 1))
    blur_fraction = (strength * (sample_uniform(rgb, -0.9, 1.3) + 0.4 * sample_smooth_noise(rgb, 4))).clamp(max=1)
    noise = torch.randn(len(rgb), 4, rgb.shape[2] * 5 // 8, rgb.shape[3] * 5 // 8, device=rgb.device)
    noise = F.interpolate(noise[:, :3] + noise[:, 3:], rgb.shape[-2:], mode="bilinear")
    noise_level = strength * sample_uniform(rgb, -0.008, 0.012).clamp(min=0)
    return rgb + blur_fraction * (blurred - rgb) + noise * noise_level


def convert_to_grey(rgb: Tensor, probability: float) -> Tensor:
    """Return `rgb` with each image replaced by its green channel with `probability`, as in red-free photography."""
    return torch.lerp(rgb, rgb[:, 1:2].expand_as(rgb), sample_bernoulli(rgb, probability))


def simulate_jpeg(rgb: Tensor) -> Tensor:
    """Return `rgb` with JPEG's two losses: quantised 8 by 8 blocks, and chroma at half resolution."""
    luma = 0.299 * rgb[:, :1] + 0.587 * rgb[:, 1:2] + 0.114 * rgb[:, 2:]
    steps = JPEG_QUANTISATION_STEPS * sample_uniform(rgb, 0.05, 0.6)[..., None, None]

    def quantise_blocks(planes: Tensor) -> Tensor:
        blocks = torch.unflatten(torch.unflatten(planes, 3, (-1, 8)), 2, (-1, 8)).transpose(3, 4)
        blocks = DCT_BASIS.T @ ((DCT_BASIS @ blocks @ DCT_BASIS.T / steps).round() * steps) @ DCT_BASIS
        return blocks.transpose(3, 4).reshape(planes.shape)

    chroma = quantise_blocks(F.avg_pool2d(rgb - luma, 2))
    return quantise_blocks(luma) + F.interpolate(chroma, scale_factor=2.0, mode="bilinear")
