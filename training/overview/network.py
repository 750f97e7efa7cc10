"""The overview network and its teacher."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from retigraph.ingest.segmentation.overview import OUTPUT_NAMES, THUMBNAIL_SIDE_PX
from training.pretrained import DINOV2_BASE, TransformerFeatures, build_convolution_block, load_resnet

PIXEL_MEAN = 114
PIXEL_STANDARD_DEVIATION = 58
FINE_CHANNELS = 128  # at a stride of 8
COARSE_CHANNELS = 256  # at a stride of 16
CONTEXT_CHANNELS = 96
FOVEA_CHANNELS = 32
TEACHER_GRID_SIDE = 24
RESNET_CONVOLUTION_COUNT = 15

type OverviewOutput = tuple[Tensor, Tensor]  # log odds (n, len(OUTPUT_NAMES)); logits of the fovea's cell


class OverviewNetwork(nn.Module):
    """Classification heads and a fovea heat map, on ResNet-18 for the student and on DINOv2 for the teacher."""

    def __init__(self, is_teacher: bool = False) -> None:
        super().__init__()
        self.is_teacher = is_teacher
        if is_teacher:
            self.features = TransformerFeatures(DINOV2_BASE, TEACHER_GRID_SIDE, FINE_CHANNELS + COARSE_CHANNELS)
        else:
            self.resnet = load_resnet((2, 3))
        grid_side = THUMBNAIL_SIDE_PX // 16
        # Convolutions alone are translation invariant, and the outputs depend on position.
        self.position_embedding = nn.Parameter(torch.zeros(1, CONTEXT_CHANNELS, grid_side, grid_side))
        self.bottleneck = build_convolution_block(COARSE_CHANNELS, CONTEXT_CHANNELS)
        self.context = nn.Sequential(
            build_convolution_block(CONTEXT_CHANNELS, CONTEXT_CHANNELS, dilation=2),
            build_convolution_block(CONTEXT_CHANNELS, CONTEXT_CHANNELS, dilation=4),
        )
        self.classifier = nn.Sequential(
            nn.Dropout(0.2 * is_teacher), nn.Linear(COARSE_CHANNELS + CONTEXT_CHANNELS, len(OUTPUT_NAMES))
        )
        self.coarse_lateral = nn.Conv2d(CONTEXT_CHANNELS, FOVEA_CHANNELS, 1)
        self.fine_lateral = nn.Conv2d(FINE_CHANNELS, FOVEA_CHANNELS, 1)
        self.fovea_head = nn.Sequential(
            build_convolution_block(FOVEA_CHANNELS, FOVEA_CHANNELS), nn.Conv2d(FOVEA_CHANNELS, 1, 3, padding=1)
        )

    def encode_images(self, images: Tensor) -> list[Tensor]:
        """Return the features of standardised `images` at strides of 8 and 16."""
        if not self.is_teacher:
            return list(self.resnet(images))
        parts = zip(self.features(images).tensor_split([FINE_CHANNELS], 1), (8, 16), strict=True)
        return [F.interpolate(part, THUMBNAIL_SIDE_PX // stride, mode="bilinear") for part, stride in parts]

    def forward(self, rgb: Tensor) -> OverviewOutput:
        """Return the outputs for thumbnails, as bytes of shape (n, side, side, 3)."""
        fine, coarse = self.encode_images(
            (rgb.permute(0, 3, 1, 2).float() - PIXEL_MEAN) * (1 / PIXEL_STANDARD_DEVIATION)
        )
        reduced = self.bottleneck(coarse)
        context = reduced + self.context(reduced + 5 * self.position_embedding)
        log_odds = self.classifier(torch.cat([coarse.mean((2, 3)), context.mean((2, 3))], 1))
        decoded = self.fine_lateral(fine) + F.interpolate(self.coarse_lateral(context), scale_factor=2.0)
        return log_odds, 3 * self.fovea_head(decoded)[:, 0]
