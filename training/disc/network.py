"""The network that outlines the disc and the cup in a crop, and its teacher."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from retigraph.ingest.segmentation.disc_and_cup import CROP_SIDE_PX, INPUT_SIDE_PX
from training.pretrained import DINOV2_BASE, TransformerFeatures, build_convolution_block, load_resnet
from training.trainer import HAS_GPU

DECODER_CHANNELS = (64, 48, 32, 16)  # at strides of 16, 8, 4 and 2
ENCODER_CHANNELS = (256, 128, 64, 64)
MIN_LIT_LEVEL = 0.02
MIN_STANDARD_DEVIATION = 0.015  # so that the noise of a saturated or empty channel is not amplified

type DiscOutput = tuple[Tensor, Tensor]  # logits of disc and cup (n, 2, rows, columns); logit of a visible cup (n,)


def standardise_channels(rgb: Tensor) -> Tensor:
    """Return (n, 3, rows, columns) `rgb` with zero mean and unit spread in each channel, over its lit pixels."""
    is_lit = (rgb.amax(1, keepdim=True) > MIN_LIT_LEVEL).float()
    weights = is_lit / (is_lit.sum((2, 3), keepdim=True) + 1)
    centred = rgb - (rgb * weights).sum((2, 3), keepdim=True)
    deviation = (centred * centred * weights).sum((2, 3), keepdim=True).sqrt()
    return (centred / (deviation + MIN_STANDARD_DEVIATION)).clamp(-4, 5)


class DiscNetwork(nn.Module):
    """Three stages of ResNet-18 with a light decoder. The output has half the resolution of the encoder's input.

    The student encodes the crop at `INPUT_SIDE_PX`. The teacher uses `CROP_SIDE_PX`, and adds DINOv2's features.
    """

    def __init__(self, is_teacher: bool = False) -> None:
        super().__init__()
        self.input_side = CROP_SIDE_PX if is_teacher else INPUT_SIDE_PX
        self.resnet = load_resnet((0, 1, 2, 3))
        if not HAS_GPU:  # the first stage is generic, and its gradients are a third of the cost
            for name in ("conv1", "bn1", "layer1"):
                self.resnet.get_submodule(name).requires_grad_(False)
        self.features = (
            TransformerFeatures(DINOV2_BASE, CROP_SIDE_PX // 16, ENCODER_CHANNELS[0]) if is_teacher else None
        )
        channel_pairs = zip(ENCODER_CHANNELS, DECODER_CHANNELS, strict=True)
        self.laterals = nn.ModuleList(nn.Conv2d(encoder, decoder, 1) for encoder, decoder in channel_pairs)
        output_channels = (*DECODER_CHANNELS[1:], DECODER_CHANNELS[-1])
        block_channels = zip(DECODER_CHANNELS, output_channels, strict=True)
        self.blocks = nn.ModuleList(build_convolution_block(*channels) for channels in block_channels)
        self.mask_head = nn.Conv2d(DECODER_CHANNELS[-1], 2, 3, padding=1)
        self.visibility_head = nn.Linear(ENCODER_CHANNELS[0], 1)

    def forward(self, rgb: Tensor) -> DiscOutput:
        """Return the logits for (n, 3, side, side) `rgb` from 0 to 1, where side is a multiple of `input_side`."""
        if not torch.onnx.is_in_onnx_export():
            rgb = F.adaptive_avg_pool2d(rgb, self.input_side)
        images = standardise_channels(rgb).contiguous(memory_format=torch.channels_last)
        encoded = self.resnet(images)[::-1]
        if self.features is not None:
            encoded[0] = encoded[0] + self.features(images)
        decoded = self.blocks[0](self.laterals[0](encoded[0]))
        for lateral, block, skip in zip(self.laterals[1:], self.blocks[1:], encoded[1:], strict=True):
            decoded = block(lateral(skip) + F.interpolate(decoded, scale_factor=2.0))
        return 3 * self.mask_head(decoded), self.visibility_head(encoded[0].mean((2, 3)))[:, 0]


class ExportedDiscNetwork(nn.Module):
    """The interface of `disc.onnx`: bytes of shape (1, side, side, 3) in, probabilities out."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, rgb: Tensor) -> DiscOutput:
        """Return the probabilities of disc and cup per pixel, and the probability that the cup is visible."""
        masks, visibility = self.network(rgb.permute(0, 3, 1, 2).float() * (1 / 255))
        return masks.sigmoid(), visibility.sigmoid()
