"""The pretrained backbones, which timm downloads from Hugging Face, and a layer that the networks share."""

import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn

DINOV2_BASE = "vit_base_patch14_dinov2.lvd142m"
DINOV2_LARGE = "vit_large_patch14_reg4_dinov2.lvd142m"
RESNET = "resnet18.tv_in1k"
PATCH_SIDE_PX = 14
FEATURE_LAYER_COUNT = 3  # evenly spaced transformer blocks whose outputs are used


class TransformerFeatures(nn.Module):
    """A DINOv2 transformer that maps standardised images of any size to a square grid of features."""

    def __init__(self, model_name: str, grid_side: int, channel_count: int) -> None:
        super().__init__()
        self.input_side = PATCH_SIDE_PX * grid_side
        self.transformer = timm.create_model(model_name, pretrained=True, img_size=self.input_side)
        self.project = nn.Conv2d(FEATURE_LAYER_COUNT * self.transformer.embed_dim, channel_count, 1)

    def forward(self, images: Tensor) -> Tensor:
        """Return features of shape (n, channel_count, grid_side, grid_side) for (n, 3, rows, columns) `images`."""
        resized = F.interpolate(images, self.input_side, mode="bilinear")
        depth = len(self.transformer.blocks)
        indices = [depth * (layer + 1) // FEATURE_LAYER_COUNT - 1 for layer in range(FEATURE_LAYER_COUNT)]
        layers = self.transformer.forward_intermediates(resized, indices, norm=True, intermediates_only=True)
        return self.project(torch.cat(layers, 1))


def load_resnet(stages: tuple[int, ...]) -> nn.Module:
    """Return ResNet-18, pretrained on ImageNet, which outputs the features of `stages`.

    Stages 0 to 3 have 64, 64, 128 and 256 channels, at strides of 2, 4, 8 and 16.
    """
    return timm.create_model(RESNET, pretrained=True, features_only=True, out_indices=stages)


def build_convolution_block(input_channels: int, output_channels: int, dilation: int = 1) -> nn.Sequential:
    """Return a 3 by 3 convolution with batch normalisation and ReLU."""
    convolution = nn.Conv2d(input_channels, output_channels, 3, padding=dilation, dilation=dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(output_channels), nn.ReLU())
