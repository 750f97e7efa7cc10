"""Per-pixel probabilities of vessel, artery, vein and disc, from the segmentation network or the user's masks."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from retigraph.core.arrays import Floats, Pixels
from retigraph.graph import ARTERY, VEIN, Frame
from retigraph.ingest.reading.field import resample_to_frame
from retigraph.ingest.reading.masks import Masks
from retigraph.ingest.segmentation.networks import load_session
from retigraph.ingest.segmentation.overview import Overview

FIELD_MARGIN_KERNEL = np.ones((5, 5), np.uint8)  # the field's edge is a dark line too, but not a vessel


@dataclass(frozen=True)
class Evidence:
    """Probability maps of the frame's size, as float32.

    `artery` and `vein` are conditional on `vessel`, and both are high at a crossing.
    """

    vessel: Floats
    artery: Floats
    vein: Floats
    disc: Floats


def run_segmentation_network(rgb: Pixels, flips: tuple[int, int] = (1, 1), network: Any = None) -> Floats:
    """Return the probabilities of vessel, artery, vein and disc, shape (4, rows, columns).

    Parameters
    ----------
    rgb
        A photograph resampled to its frame, shape (rows, columns, 3).
    flips
        The slice steps, 1 or -1, along rows and columns with which the network receives `rgb`. The result is
        flipped back.
    network
        An onnxruntime session to use in place of `model.onnx`.
    """
    row_step, column_step = flips
    rows, columns = rgb.shape[:2]
    network_input = (rgb if column_step > 0 else cv2.flip(rgb, 1))[None, ::row_step]
    output = (network or load_session("model.onnx")).run(None, {"rgb": network_input})[0]
    # The network outputs a plane for each pixel of a 2 by 2 block, because onnxruntime is slow to interleave them.
    blocks = output.reshape(4, 2, 2, rows // 2, columns // 2)
    probabilities = np.empty((4, rows, columns), np.float32)
    for row, column in np.ndindex(2, 2):
        probabilities[:, ::row_step, ::column_step][:, row::2, column::2] = blocks[:, row, column]
    return probabilities


def compute_mask_coverage(mask: Pixels, frame: Frame) -> Floats:
    """Return the fraction of each frame pixel that `mask`, 0 or 255 at the photograph's size, covers."""
    return np.multiply(resample_to_frame(mask, frame), 1 / 255, dtype=np.float32)


def compute_class_probability(classes: Pixels, label: int, vessel: Floats, frame: Frame) -> Floats:
    """Return the probability of `label`, conditional on `vessel`, from the user's mask `classes`."""
    mask = cv2.threshold(classes & label, 0, 255, cv2.THRESH_BINARY)[1]
    return np.minimum(compute_mask_coverage(mask, frame) / np.maximum(vessel, 0.01), 1)


def gather_evidence(rgb: Pixels, field: Pixels, frame: Frame, masks: Masks, overview: Overview) -> Evidence:
    """Return each probability map from `masks` where the user gave one, and otherwise from the network.

    `rgb` and the 0/1 mask `field` are in `frame`; `masks` are at the photograph's size.
    """
    if masks.classes is None or masks.disc is None:
        # With every eye in one orientation, a mirror image gets the same result, and a retake similar errors.
        vessel, artery, vein, disc = run_segmentation_network(rgb, overview.as_left_eye)
        vessel = vessel * cv2.erode(field, FIELD_MARGIN_KERNEL, borderValue=0)
    if masks.vessels is not None:
        vessel = compute_mask_coverage(masks.vessels, frame)
    if masks.classes is not None:
        artery = compute_class_probability(masks.classes, ARTERY, vessel, frame)
        vein = compute_class_probability(masks.classes, VEIN, vessel, frame)
    if masks.disc is not None:
        disc = compute_mask_coverage(masks.disc, frame)
    return Evidence(vessel, artery, vein, disc)
