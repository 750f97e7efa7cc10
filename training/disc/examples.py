"""Crops around the disc, with graders' outlines where they exist and the teacher's elsewhere."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import batched

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from retigraph.core.arrays import Floats, Pixels
from retigraph.ingest.segmentation.disc_and_cup import CROP_SIDE_PX, CROP_WIDTH_DD
from training.datasets import PHANTOM_DATASET, measure_mask
from training.landmarks import Landmarks
from training.pack import PackedImage
from training.simulation.drawings import draw_phantom
from training.trainer import DEVICE, use_mixed_precision

STORED_SIDE_PX = 480
STORED_WIDTH_DD = 3.0  # wider than the network's crop, for augmentation
OUTLINED_DATASETS = ("PAPILA", "G1020", "Drishti-GS", "IDRiD")
# These have only circles. The value is the width of the unlabelled band around the circle, in stored pixels.
RIM_UNCERTAINTY_PX = {"DRIVE": 35, "HRF": 21, "GAVE": 41, "IOSTAR-AV": 51}
DATASET_WITH_CUPLESS_DISCS = "G1020"  # its graders drew a cup only where one was visible
TEACHER_VIEW_SCALES = (0.94, 1.06)
MIRROR_AXES: tuple[tuple[int, ...], ...] = ((), (2,), (3,), (2, 3))
LABELLING_BATCH_SIZE = 64


@dataclass(frozen=True)
class DiscExample:
    """A crop of `STORED_SIDE_PX` around one disc.

    Attributes
    ----------
    planes
        Bytes, shape (7, side, side): RGB, the disc and cup targets, and their loss weights.
    cup_visibility
        The probability that a grader can see the cup; NaN if unknown.
    to_crop
        The (3, 3) transform from packed pixels to the crop's.
    """

    dataset: str
    stem: str
    is_validation: bool
    planes: Tensor
    cup_visibility: float
    to_crop: Floats


def compute_crop_transform(x: float, y: float, diameter: float) -> Floats:
    """Return the (3, 3) transform that centres a disc in a stored crop."""
    scale = STORED_SIDE_PX / (STORED_WIDTH_DD * diameter)
    centre = (STORED_SIDE_PX - 1) / 2
    return np.array([[scale, 0, centre - scale * x], [0, scale, centre - scale * y], [0, 0, 1]])


def crop_planes(rgb: Pixels, disc: Pixels | None, cup: Pixels | None, to_crop: Floats, dataset: str) -> Tensor:
    """Return `DiscExample.planes` from a packed photograph and its masks. A mask that is None gets weight 0."""
    size = (STORED_SIDE_PX, STORED_SIDE_PX)
    planes = np.zeros((7, *size), np.uint8)
    planes[:3] = cv2.warpAffine(rgb, to_crop[:2], size, flags=cv2.INTER_CUBIC).transpose(2, 0, 1)
    for index, mask in enumerate((disc, cup)):
        if mask is not None:
            planes[3 + index] = cv2.warpAffine(mask, to_crop[:2], size)
            planes[5 + index] = 255
    if band_px := RIM_UNCERTAINTY_PX.get(dataset):
        smoothed = cv2.blur(planes[3], (band_px, band_px))
        planes[5] *= (smoothed == 0) | (smoothed == 255)
    return torch.from_numpy(planes).to(DEVICE)


def load_example(image: PackedImage, landmarks: Landmarks) -> DiscExample | None:
    """Return the crop around the graders' disc, or else the model-labelled one; None if there is neither."""
    disc = image.read_mask("disc")
    cup = image.read_mask("cup")
    circle = landmarks.disc if disc is None else measure_mask(disc)
    if circle is None:
        return None
    is_cupless = cup is None and image.dataset == DATASET_WITH_CUPLESS_DISCS
    visibility = 1.0 if cup is not None else 0.0 if is_cupless else np.nan
    to_crop = compute_crop_transform(*circle)
    planes = crop_planes(image.read_rgb(), disc, cup, to_crop, image.dataset)
    return DiscExample(image.dataset, image.path.stem, image.is_validation, planes, visibility, to_crop)


def draw_example(seed: int) -> DiscExample:
    """Return the crop of a random phantom, whose disc has no cup."""
    phantom = draw_phantom(np.random.default_rng(seed))
    disc = np.rint(255 * phantom.disc).astype(np.uint8)
    to_crop = compute_crop_transform(*measure_mask(disc))
    planes = crop_planes(phantom.rgb, disc, np.zeros_like(disc), to_crop, PHANTOM_DATASET)
    return DiscExample(PHANTOM_DATASET, str(seed), False, planes, 0.0, to_crop)


def load_examples(images: list[PackedImage], landmarks: dict[str, Landmarks], phantom_count: int) -> list[DiscExample]:
    """Return a crop for each of `images` that has a disc mask or landmark, and for `phantom_count` phantoms."""
    with ThreadPoolExecutor() as pool:
        phantoms = pool.map(draw_example, range(phantom_count))
        crops = pool.map(lambda image: load_example(image, landmarks.get(image.path.stem, Landmarks())), images)
        return [example for example in (*crops, *phantoms) if example is not None]


def zoom_centre(planes: Tensor, width_fraction: float, side: int) -> Tensor:
    """Return the central `width_fraction` of (n, channels, rows, columns) `planes` at `side` pixels, padded with 0."""
    transform = width_fraction * torch.eye(2, 3, device=planes.device).expand(len(planes), 2, 3)
    grid = F.affine_grid(transform, [len(planes), 1, side, side], align_corners=False)
    return F.grid_sample(planes, grid, align_corners=False)


@torch.no_grad()
def predict_labels(teacher: nn.Module, examples: tuple[DiscExample, ...]) -> tuple[Tensor, Tensor]:
    """Return the mean over mirrorings and scales of the teacher's masks (n, 2, side, side) and cup visibility (n,)."""
    rgb = torch.stack([example.planes[:3] for example in examples]) / 255
    masks = []
    visibilities = []
    for scale in TEACHER_VIEW_SCALES:
        width_fraction = scale * CROP_WIDTH_DD / STORED_WIDTH_DD
        view = zoom_centre(rgb, width_fraction, CROP_SIDE_PX)
        for axes in MIRROR_AXES:
            with use_mixed_precision():
                mask_logits, visibility_logits = teacher(view.flip(axes))
            masks.append(zoom_centre(mask_logits.float().sigmoid().flip(axes), 1 / width_fraction, STORED_SIDE_PX))
            visibilities.append(visibility_logits.float().sigmoid())
    return torch.stack(masks).mean(0), torch.stack(visibilities).mean(0)


def fill_in_labels(example: DiscExample, masks: Tensor, cup_visibility: float) -> DiscExample:
    """Return `example` with the teacher's (2, side, side) `masks` and `cup_visibility` where it has no label."""
    planes = example.planes.clone()
    is_outlined = example.dataset not in RIM_UNCERTAINTY_PX
    planes[3:5] = torch.where((planes[5:] > 0) & is_outlined, planes[3:5], (255 * masks).round().byte())
    planes[5:] = 255
    is_known = not np.isnan(example.cup_visibility)
    return replace(example, planes=planes, cup_visibility=example.cup_visibility if is_known else cup_visibility)


def average_with_other_field(example: DiscExample, other: DiscExample, homography: Floats) -> DiscExample:
    """Return `example` with its labels averaged with those of the same eye's `other` field.

    The student then learns to give two photographs of one eye the same outlines.
    """
    transform = example.to_crop @ homography @ np.linalg.inv(other.to_crop)
    size = (STORED_SIDE_PX, STORED_SIDE_PX)
    registered = np.stack([cv2.warpPerspective(mask, transform, size) for mask in other.planes[3:5].cpu().numpy()])
    planes = example.planes.clone()
    planes[3:5] = ((planes[3:5].float() + torch.from_numpy(registered).to(DEVICE)) / 2).round().byte()
    return replace(example, planes=planes, cup_visibility=(example.cup_visibility + other.cup_visibility) / 2)


def label_with_teacher(
    examples: list[DiscExample], teacher: nn.Module, landmarks_by_stem: dict[str, Landmarks]
) -> list[DiscExample]:
    """Return `examples` with every missing label supplied by `teacher`."""
    labelled: dict[str, DiscExample] = {}
    for batch in batched(examples, LABELLING_BATCH_SIZE):  # noqa: B911
        masks, visibilities = predict_labels(teacher, batch)
        for example, mask, visibility in zip(batch, masks, visibilities.tolist(), strict=True):
            labelled[example.stem] = fill_in_labels(example, mask, visibility)
    averaged = {
        stem: average_with_other_field(labelled[stem], labelled[landmarks.other_field], np.array(landmarks.homography))
        for stem, landmarks in landmarks_by_stem.items()
        if stem in labelled and landmarks.other_field in labelled
    }
    return list((labelled | averaged).values())
