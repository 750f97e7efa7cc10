"""Packed photographs as tensors, with graders' labels where they exist and the teacher's elsewhere."""

from collections.abc import Container, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from skimage.morphology import skeletonize
from torch import Tensor, nn

from training.pack import PackedImage, list_packed_images
from training.segmentation.network import CHANNELS
from training.trainer import DEVICE, use_mixed_precision

LABELLED_DATASETS = ("DRIVE", "HRF", "GAVE", "IOSTAR-AV", "CHASE_DB1", "STARE", "FIVES", "IDRiD", "Drishti-GS")
# These have only circles for the disc. The value is the width of the band around the circle that is left unlabelled.
RIM_UNCERTAINTY_PX = {"DRIVE": 31, "HRF": 31, "GAVE": 41, "IOSTAR-AV": 61}
THIN_OUTLINE_DATASETS = ("GAVE",)  # drawn thinner than the vessels are, so only their classes are learned
NO_DISC_VESSEL_DATASETS = ("IOSTAR-AV",)  # no vessel is drawn on the disc
UNMARKED_CROSSING_DATASETS = ("IOSTAR-AV",)  # only the upper vessel is drawn
CLASS_LABEL_WEIGHTS = {"CHASE_DB1": 0.4}  # some of its trunks are labelled wrongly
TEACHER_LABEL_WEIGHT = 0.7  # relative to a grader's
MIRROR_AXES: tuple[tuple[int, ...], ...] = ((), (1,), (2,), (1, 2))
# A stack holds RGB, targets, weights and the background's texture, as bytes so that 2,500 fit in GPU memory.
STACK_PLANE_COUNTS = [3, 4, 4, 3]
STACK_SCALES = torch.tensor([255.0] * 7 + [60.0] * 4 + [200.0] * 3, device=DEVICE)[:, None, None]
STACK_OFFSETS = torch.tensor([0.0] * 11 + [128.0] * 3, device=DEVICE)[:, None, None]


@dataclass(frozen=True)
class SegmentationExample:
    """A packed photograph with its labels."""

    dataset: str
    is_validation: bool
    rgb: Tensor  # bytes, shape (3, side, side)
    target: Tensor  # one plane for each of CHANNELS
    weight: Tensor  # 0 where the dataset has no label


def apply_mean_filter(planes: Tensor, size: int) -> Tensor:
    """Return the mean over squares of an odd `size`, in the last two axes of `planes`."""
    row_means = F.avg_pool2d(planes.float()[None], (1, size), 1, (0, size // 2))
    return F.avg_pool2d(row_means, (size, 1), 1, (size // 2, 0))[0]


def read_mask(image: PackedImage, role: str) -> Tensor | None:
    """Return a mask as RGB from 0 to 1, shape (3, side, side), or None if the dataset has none."""
    mask = image.read_mask(role, "RGB")
    return None if mask is None else torch.from_numpy(mask).to(DEVICE).permute(2, 0, 1) / 255


def set_class_labels(image: PackedImage, target: Tensor, weight: Tensor) -> None:
    """Fill in the vessel and class planes of `target`, and the class planes of `weight`, from the artery/vein masks."""
    if (colours := read_mask(image, "av")) is None:
        return
    red, green, blue = colours
    unknown = colours.amin(0)
    known = (red + green + blue - 3 * unknown).clamp(min=0)
    target[0] = (known + unknown).clamp(max=1)
    target[1:3] = ((torch.stack([red, blue]) + green - 2 * unknown) / (known + 1e-4)).clamp(0, 1)
    weight[1:3] = known.clamp(max=1) * (unknown < 0.1) * CLASS_LABEL_WEIGHTS.get(image.dataset, 1)
    if image.dataset in UNMARKED_CROSSING_DATASETS:
        for channel in (1, 2):  # a vessel of this class may pass underneath
            weight[channel] *= (target[channel] > 0.5) | (apply_mean_filter(target[0] * target[channel], 17) < 0.01)
    if (second := read_mask(image, "av2")) is not None:  # ignore pixels on which two graders disagree
        weight[1:3] *= apply_mean_filter(second[0] - second[2], 5) * (target[1] - target[2]) > -0.1


def set_disc_labels(image: PackedImage, target: Tensor, weight: Tensor) -> None:
    """Fill in the disc planes of `target` and `weight`."""
    if (disc := read_mask(image, "disc")) is None:
        return
    target[3] = disc[0]
    band_px = RIM_UNCERTAINTY_PX.get(image.dataset)
    weight[3] = (apply_mean_filter(target[3], band_px) - 0.5).abs() > 0.49 if band_px else 1
    if image.dataset in NO_DISC_VESSEL_DATASETS:
        weight[0] *= apply_mean_filter(target[3], 15) < 0.01


def load_example(image: PackedImage) -> SegmentationExample:
    """Return `image` on the training device, with the labels that its dataset has."""
    rgb = torch.from_numpy(image.read_rgb()).to(DEVICE).permute(2, 0, 1)
    if image.dataset not in LABELLED_DATASETS:
        zeros = torch.zeros(1, device=DEVICE).half().expand(len(CHANNELS), *rgb.shape[1:])
        return SegmentationExample(image.dataset, False, rgb, zeros, zeros)
    target, weight = torch.zeros(2, len(CHANNELS), *rgb.shape[1:], device=DEVICE)
    if (vessels := read_mask(image, "vessels")) is not None:
        target[0] = vessels[0]
    set_class_labels(image, target, weight)
    if target[0].any() and image.dataset not in THIN_OUTLINE_DATASETS:
        # A missed centreline pixel breaks a tree; a missed edge pixel does not.
        centreline = torch.from_numpy(skeletonize(target[0].cpu().numpy() > 0.3)).to(DEVICE).float()
        weight[0] = 1 + 3 * (3 * apply_mean_filter(centreline, 3)).clamp(max=1) * target[0]
    set_disc_labels(image, target, weight)
    return SegmentationExample(image.dataset, image.is_validation, rgb, target.half(), weight.half())


def load_examples(
    pack_directory: Path, datasets: Container[str], max_images_per_dataset: int
) -> list[SegmentationExample]:
    """Return the packed images of `datasets`; of a large dataset, an even sample of `max_images_per_dataset`."""
    images_by_dataset: dict[str, list[PackedImage]] = {}
    for image in list_packed_images(pack_directory, datasets):
        images_by_dataset.setdefault(image.dataset, []).append(image)
    selected = []
    for images in images_by_dataset.values():
        count = min(len(images), max_images_per_dataset)
        selected += [images[index * len(images) // count] for index in range(count)]
    with ThreadPoolExecutor() as pool:
        return list(pool.map(load_example, selected))


@torch.no_grad()
def predict_probabilities(
    network: nn.Module, rgb: Tensor, mirror_axes: Sequence[tuple[int, ...]] = MIRROR_AXES
) -> Tensor:
    """Return the probabilities of `CHANNELS`, averaged over mirrorings of (3, side, side) `rgb` along `mirror_axes`."""
    with use_mixed_precision():
        logits = network(torch.stack([rgb.float().flip(axes) for axes in mirror_axes]))
    views = [view.float().sigmoid().flip(axes) for view, axes in zip(logits, mirror_axes, strict=True)]
    return torch.stack(views).mean(0)


def encode_stack(parts: Sequence[Tensor]) -> Tensor:
    """Return RGB, targets, weights and texture as one tensor of bytes."""
    return (torch.cat(list(parts), -3) * STACK_SCALES + STACK_OFFSETS).round().clamp(0, 255).byte()


def decode_stack(stack: Tensor) -> Tensor:
    """Return the values that `encode_stack` encoded, for one stack or a batch."""
    return (stack - STACK_OFFSETS) / STACK_SCALES


def extract_background_texture(rgb: Tensor, target: Tensor) -> Tensor:
    """Return the log contrast away from vessels, disc and field edge: lesions, choroid and noise, for augmentation."""
    is_interior = apply_mean_filter((rgb.amax(0) > 0.08).float(), 21) > 0.99
    is_clear = (apply_mean_filter(target[0], 7) < 0.03) & (apply_mean_filter(target[3], 61) < 0.02)
    background = (is_interior & is_clear).float()
    log_rgb = torch.log(rgb + 0.03)
    local_mean = apply_mean_filter(log_rgb * background, 81) / (apply_mean_filter(background, 81) + 1e-4)
    return (log_rgb - local_mean) * background * (2 * apply_mean_filter(background, 7) - 1).clamp(min=0)


def build_stack(example: SegmentationExample, teacher: nn.Module | None) -> Tensor:
    """Return the encoded stack of `example`. A `teacher` labels the pixels that have no label."""
    rgb = example.rgb / 255
    target = example.target.float()
    weight = example.weight.float()
    if teacher is not None:
        predicted = predict_probabilities(teacher, rgb)
        class_confidence = torch.maximum((predicted[1] - predicted[2]).abs(), predicted[1:3].amin(0).square())
        predicted_weight = torch.full_like(predicted, TEACHER_LABEL_WEIGHT)
        predicted_weight[0] *= 1 + 2 * predicted[0]
        predicted_weight[1:3] *= predicted[0] * (0.25 + 0.75 * class_confidence)
        target = torch.where(weight > 0, target, predicted)
        weight = torch.where(weight > 0, weight, predicted_weight)
    weight[1:3] /= 2 * apply_mean_filter(target[0], 15) + 0.3  # thin vessels count as much as thick ones
    texture = extract_background_texture(rgb, target) * weight[0].any()
    return encode_stack([rgb, target, weight, texture])
