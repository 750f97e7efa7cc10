"""The segmentation network that ships (the student), and the teacher that labels photographs for it."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from training.pretrained import DINOV2_LARGE, TransformerFeatures

CHANNELS = ("vessel", "artery", "vein", "disc")  # artery and vein are conditional on vessel; both hold at a crossing
# Feature counts at a half, a quarter and an eighth of the resolution. onnxruntime computes in blocks of 16.
HALF_WIDTH = 32
QUARTER_WIDTH = 48
EIGHTH_WIDTH = 64
TEACHER_GRID_SIDE = 64  # one token per 16 pixels of the frame


def normalise_contrast(rgb: Tensor) -> Tensor:
    """Return six channels that vary little by camera: local log contrast, and relative log brightness."""
    log_rgb = torch.log(rgb + 0.03)
    cells = F.avg_pool2d(log_rgb, 16)
    is_lit = (cells.amax(1, keepdim=True) > -2.9).float() + 1e-3
    # Averaging over lit cells only keeps the black surround from causing a halo at the field's edge.
    local_mean = F.avg_pool2d(cells * is_lit, 3, 1, 1) / F.avg_pool2d(is_lit, 3, 1, 1)
    contrast = log_rgb - F.interpolate(local_mean, scale_factor=16.0, mode="bilinear")
    cell_weights = is_lit / is_lit.sum((2, 3), keepdim=True)
    cell_contrast = F.avg_pool2d(contrast[:, 1:2].abs().clamp(max=0.15), 16)
    contrast_scale = (cell_contrast * cell_weights).sum((2, 3), keepdim=True) + 0.003
    # A few strong lines on a plain background, as in a phantom, would otherwise be amplified beyond any real contrast.
    is_interior = F.avg_pool2d(is_lit, 5, 1, 2) > 0.99
    contrast_scale = torch.maximum(contrast_scale, (cell_contrast * is_interior).amax((2, 3), keepdim=True) / 4)
    field_mean = (cells * cell_weights).sum((2, 3), keepdim=True)
    return torch.cat([(contrast * (0.5 / contrast_scale)).clamp(-5, 5), (log_rgb - field_mean).clamp(-2, 2)], 1)


def build_convolution(input_width: int, output_width: int, kernel_size: int = 3, stride: int = 1) -> nn.Sequential:
    """Return a convolution with batch normalisation."""
    convolution = nn.Conv2d(input_width, output_width, kernel_size, stride, 1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(output_width))


class ResidualBlock(nn.Module):
    """Two convolutions with a skip connection."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = build_convolution(width, width)
        self.second = build_convolution(width, width)
        nn.init.constant_(self.second.get_parameter("1.weight"), 0.3)

    def forward(self, features: Tensor) -> Tensor:
        """Return features of the same shape."""
        return F.relu(features + self.second(F.relu(self.first(features))))


def build_encoder_stage(input_width: int, output_width: int, depth: int) -> nn.Sequential:
    """Return a convolution of stride 2, followed by `depth` residual blocks."""
    blocks = (ResidualBlock(output_width) for _ in range(depth))
    return nn.Sequential(build_convolution(input_width, output_width, 3, 2), nn.ReLU(), *blocks)


def upsample_nearest(features: Tensor) -> Tensor:
    """Return `features` at twice the size. onnxruntime runs this copy five times as fast as Resize."""
    count, channels, rows, columns = features.shape
    pixels = features.permute(0, 2, 3, 1)[:, :, None, :, None].expand(-1, -1, 2, -1, 2, -1)
    return pixels.reshape(count, 2 * rows, 2 * columns, channels).permute(0, 3, 1, 2)


class DecoderStage(nn.Module):
    """Add upsampled coarse features to fine ones, and apply `block`."""

    def __init__(self, coarse_width: int, fine_width: int, block: nn.Module) -> None:
        super().__init__()
        self.narrow = nn.Conv2d(coarse_width, fine_width, 1)
        self.block = block

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        """Return features of the shape of `fine`."""
        return self.block(fine + upsample_nearest(self.narrow(coarse)))


class Hourglass(nn.Module):
    """An encoder and decoder between strides of 8 and 32, which propagates a label along its vessel."""

    def __init__(self, middle_width: int, bottom_width: int, depth: int) -> None:
        super().__init__()
        self.to_middle = build_encoder_stage(EIGHTH_WIDTH, middle_width, depth)
        self.to_bottom = build_encoder_stage(middle_width, bottom_width, depth)
        self.from_bottom = DecoderStage(bottom_width, middle_width, ResidualBlock(middle_width))
        self.from_middle = DecoderStage(middle_width, EIGHTH_WIDTH, ResidualBlock(EIGHTH_WIDTH))

    def forward(self, features: Tensor) -> Tensor:
        """Return features of the same shape."""
        middle = self.to_middle(features)
        return self.from_middle(self.from_bottom(self.to_bottom(middle), middle), features)


class Student(nn.Module):
    """A U-Net with two hourglasses. Its attribute names are the keys of `training/weights.pt`."""

    should_compile = True

    def __init__(self, middle_width: int = 96, bottom_width: int = 160) -> None:
        super().__init__()
        self.to_half = nn.Sequential(
            build_convolution(6, HALF_WIDTH, 4, 2), nn.ReLU(), build_convolution(HALF_WIDTH, HALF_WIDTH), nn.ReLU()
        )
        self.to_quarter = build_encoder_stage(HALF_WIDTH, QUARTER_WIDTH, 1)
        self.to_eighth = build_encoder_stage(QUARTER_WIDTH, EIGHTH_WIDTH, 2)
        self.context = nn.Sequential(Hourglass(middle_width, bottom_width, 2), Hourglass(middle_width, bottom_width, 1))
        self.from_eighth = DecoderStage(EIGHTH_WIDTH, QUARTER_WIDTH, ResidualBlock(QUARTER_WIDTH))
        last_block = nn.Sequential(build_convolution(HALF_WIDTH, HALF_WIDTH), nn.ReLU())
        self.from_quarter = DecoderStage(QUARTER_WIDTH, HALF_WIDTH, last_block)
        self.head = nn.Conv2d(HALF_WIDTH, 4 * len(CHANNELS), 3, 1, 1)

    def compute_block_logits(self, rgb: Tensor, extra_features: Tensor | None = None) -> Tensor:
        """Return logits at half resolution: for each of `CHANNELS`, a plane for each pixel of a 2 by 2 block."""
        half = self.to_half(normalise_contrast(rgb).contiguous(memory_format=torch.channels_last))
        quarter = self.to_quarter(half)
        eighth = self.to_eighth(quarter)
        eighth = self.context(eighth if extra_features is None else eighth + extra_features)
        return self.head(self.from_quarter(self.from_eighth(eighth, quarter), half))

    def forward(self, rgb: Tensor, extra_features: Tensor | None = None) -> Tensor:
        """Return the logits of `CHANNELS` for (n, 3, rows, columns) `rgb` from 0 to 1, at the same size."""
        return F.pixel_shuffle(self.compute_block_logits(rgb, extra_features), 2)


class Teacher(nn.Module):
    """A student with wider hourglasses, which also receive the features of DINOv2."""

    def __init__(self, student: Student) -> None:
        """Copy the outer layers of `student`, but not its hourglasses, which have overfitted the labelled images."""
        super().__init__()
        self.features = TransformerFeatures(DINOV2_LARGE, TEACHER_GRID_SIDE, 4 * EIGHTH_WIDTH)
        self.body = Student(192, 256)
        outer_layers = {name: value for name, value in student.state_dict().items() if not name.startswith("context")}
        self.body.load_state_dict(outer_layers, strict=False)
        for block in self.features.transformer.blocks:
            block.should_compile = True

    def forward(self, rgb: Tensor) -> Tensor:
        """Return the logits of `CHANNELS` for whole frames."""
        normalised = normalise_contrast(rgb)
        features = F.pixel_shuffle(self.features(0.6 * normalised[:, :3] + normalised[:, 3:]), 2)
        return self.body(rgb, features.contiguous(memory_format=torch.channels_last))


class ExportedStudent(nn.Module):
    """The interface of `model.onnx`: bytes of shape (1, rows, columns, 3) in, block probabilities out."""

    def __init__(self, network: Student) -> None:
        super().__init__()
        self.network = network

    def forward(self, rgb: Tensor) -> Tensor:
        """Return the sigmoid of `Student.compute_block_logits`."""
        return self.network.compute_block_logits(rgb.permute(0, 3, 1, 2).float() * (1 / 255)).sigmoid()
