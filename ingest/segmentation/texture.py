"""Classify a colour image's texture as from a flash camera, a scanning laser, or contrast enhancement.

CLAHE and similar methods amplify detail but not large-scale shading, often in a single channel. No one statistic
shows that for every camera, so a perceptron reads each colour's detail at five scales. training/fit_texture.py fits it.
"""

import json
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import cv2
import numpy as np

from retigraph.core.arrays import Bools, Floats, Pixels

OCTAVE_COUNT = 5  # from 1/256 to 1/16 of the field
QUANTILES = np.array([0.02, 0.25, 0.5, 0.75, 0.98])
MIN_INTERIOR_WEIGHT = 0.7  # of a pyramid pixel, relative to the largest
ROUNDING_NOISE_LEVELS = 0.15
# Red, green and blue; then differences that a change of brightness alone hardly affects.
CHANNEL_MIXES = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, -1, 0], [0, 1, -1], [0.5, -1, 0]], np.float32)


class TextureLogOdds(NamedTuple):
    """The log odds of each class against the other two."""

    flash: float
    laser: float
    enhanced: float


def compute_texture_features(thumbnail: Pixels, interior: Bools) -> Floats:
    """Return log colour quantiles and log detail per octave, within `interior` of an RGB `thumbnail` 256 px across."""
    weight = cv2.merge([interior.astype(np.float32)] * 3)
    weighted = thumbnail * weight
    features = []
    for octave in range(OCTAVE_COUNT):
        next_level = cv2.pyrDown(weighted), cv2.pyrDown(weight)
        blurred = [cv2.pyrUp(image, dstsize=weighted.shape[1::-1]) for image in next_level]
        step = max(1, 4 >> octave)  # a few thousand pixels are enough
        grid = np.s_[::step, ::step]
        inside = weight[grid][..., 0] >= MIN_INTERIOR_WEIGHT * weight[grid].max()
        fine, coarse = (
            sums[grid][inside] / (weights[grid][inside] + 1e-6) for sums, weights in ((weighted, weight), blurred)
        )
        if octave == 0:
            features.append(np.log(compute_row_quantiles(fine.T) + 8).ravel())
        features.append(compute_detail_features(fine, coarse))
        weighted, weight = next_level
    return np.concatenate(features)


def compute_row_quantiles(rows: Floats) -> Floats:
    return np.sort(rows, axis=1)[:, (QUANTILES * rows.shape[1]).astype(int)]


def compute_detail_features(fine: Floats, coarse: Floats) -> Floats:
    """Return log magnitudes of the difference between colours at two scales, each of shape (pixel_count, 3)."""
    detail = CHANNEL_MIXES @ (fine - coarse).T
    detail_percent = 100 * CHANNEL_MIXES[1:5] @ np.log((fine + 8) / (coarse + 8)).T
    _, lower_quartile, _, upper_quartile, _ = compute_row_quantiles(detail[:3]).T
    magnitudes = np.abs(detail).mean(axis=1), np.abs(detail_percent).mean(axis=1), upper_quartile - lower_quartile
    return np.log(np.concatenate(magnitudes) + ROUNDING_NOISE_LEVELS)


@cache
def load_weights() -> dict[str, Floats]:
    weights = json.loads(files("retigraph.ingest.models").joinpath("texture.json").read_text())
    return {name: np.array(values) for name, values in weights.items()}


def classify_texture(features: Floats, weights: Mapping[str, Floats] | None = None) -> TextureLogOdds:
    """Apply the perceptron to the result of `compute_texture_features`. `weights` defaults to the installed ones."""
    weights = weights or load_weights()
    hidden = np.maximum(features @ weights["hidden"] + weights["hidden_bias"], 0)
    scores = hidden @ weights["output"] + weights["output_bias"]
    return TextureLogOdds(
        *(float(score - np.logaddexp(*np.delete(scores, index))) for index, score in enumerate(scores))
    )
