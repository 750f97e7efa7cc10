"""Fit the perceptron that recognises enhanced and scanning-laser images: python -m training.fit_texture DATA

Each training photograph gives pairs of examples: as another camera or a diseased retina might have rendered it, and
the same after contrast enhancement.
"""

import argparse
import json
import zlib
from dataclasses import astuple, replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from sklearn.neural_network import MLPClassifier

from retigraph.core.arrays import Bools, Floats, Ints, Pixels
from retigraph.core.rasters import fill_polygon
from retigraph.graph import Frame
from retigraph.ingest.reading.field import compute_frame, find_field, resample_to_frame
from retigraph.ingest.segmentation.appearance import THUMBNAIL_STEP_PX
from retigraph.ingest.segmentation.texture import compute_texture_features
from training.datasets import find_photograph_path, read_image_ids
from training.enhance import enhance_randomly, simulate_camera
from training.simulation.drawings import draw_phantom

FLASH, LASER, ENHANCED = range(3)  # the order of texture.TextureLogOdds
LASER_DATASET = "IOSTAR-AV"
# Pairs of examples per dataset. The larger datasets contain several cameras.
PAIR_COUNTS = dict.fromkeys(("CHASE_DB1", "DRIVE", "Drishti-GS", "FIRE", "FIVES", "GAVE", "HRF", "ORVS", "STARE"), 300)
PAIR_COUNTS |= {"IDRiD": 300, LASER_DATASET: 300, "HEI-MED": 600, "PAPILA": 800}
PAIR_COUNTS |= {"DeepDRiD-full": 1400, "G1020": 1400, "Mexico": 1400}
MIN_PAIRS_PER_PHOTOGRAPH = 3
PHANTOM_COUNT = 50
PAIRS_PER_PHANTOM = 6
LESION_PROBABILITY = 0.4
SOURCE_SIDE_PX = 512
ENSEMBLE_SIZE = 3
EPOCH_COUNT = 30
WEIGHTS_PATH = Path(__file__).parents[1] / "ingest" / "models" / "texture.json"


def read_thumbnail(path: Path) -> Pixels:
    with Image.open(path) as image:
        image.thumbnail((SOURCE_SIDE_PX, SOURCE_SIDE_PX), Image.Resampling.BOX, reducing_gap=1)
        return np.asarray(image.convert("RGB"))


def find_feature_frame(rgb: Pixels) -> tuple[Frame, Bools] | None:
    """Return the frame in which features are computed, and the field's interior in it. None if there is no field."""
    outline = find_field(rgb)
    if len(outline) < 3 or np.ptp(outline, axis=0).min() < SOURCE_SIDE_PX / 3:
        return None
    full = compute_frame(outline)
    frame = replace(full, width=full.width // THUMBNAIL_STEP_PX, height=full.height // THUMBNAIL_STEP_PX)
    field = fill_polygon(frame.from_photograph(outline @ (1, 1j)), (frame.height, frame.width))
    return frame, cv2.erode(field, np.ones((7, 7), np.uint8), borderValue=0) > 0


def make_fractal_noise(rng: np.random.Generator) -> Floats:
    """Return noise of shape (256, 256) and unit variance, with a random balance of fine and coarse structure."""
    exponent = rng.uniform(-0.6, 0.1)
    sides = (6, 12, 24, 48, 96, 192)
    octaves = [side**exponent * cv2.resize(rng.standard_normal((side, side), np.float32), (256, 256)) for side in sides]
    noise = np.sum(octaves, axis=0, dtype=np.float32)
    return noise / noise.std()


def add_lesions(rgb: Pixels, rng: np.random.Generator) -> Pixels:
    """Add mottling, dark pigment and pale atrophy, which raise a retina's local contrast without any enhancement."""
    log_gains = make_fractal_noise(rng)[..., None] * np.float32(rng.uniform(0, 0.08) * rng.uniform(0.4, 1.3, 3))
    for strength, tint in ((-0.6, rng.uniform((0.7, 0.6, 0), 1)), (0.6, rng.uniform((0.2, 0.6, 0.5), (0.7, 1, 1.4)))):
        patches = np.clip((make_fractal_noise(rng) - rng.uniform(0.3, 2.5)) * rng.uniform(1, 4), 0, 1)
        log_gains += patches[..., None] * np.float32(strength * rng.uniform(0.2, 1) * tint)
    # Depigmented retinas and cloudy media are paler than normal ones.
    paleness = max(0, rng.uniform(-0.7, 0.7))
    rgb = cv2.transform(
        rgb, (1 - paleness) * np.eye(3) + paleness * np.outer((1, 1, rng.uniform(0.6, 1)), (0.5, 0.5, 0))
    )
    return cv2.multiply(rgb, cv2.resize(np.exp(log_gains), rgb.shape[1::-1]), dtype=cv2.CV_8U)


def crop_randomly(frame: Frame, interior: Bools, rng: np.random.Generator) -> tuple[Frame, Bools]:
    """Remove a strip at one side (20%), zoom in to a narrower field (25%), or return the arguments."""
    choice = rng.random()
    if choice < 0.2:
        is_kept = np.arange(frame.width) >= rng.uniform(0, 0.4) * frame.width
        return frame, interior & is_kept[:: rng.choice([-1, 1])]
    if choice < 0.45:
        scale = rng.uniform(0.45, 0.8)
        x, y = (int(rng.uniform(0, 1 - scale) * side) for side in (frame.width, frame.height))
        crop = replace(frame, left=x, top=y, right=x + int(scale * frame.width), bottom=y + int(scale * frame.height))
        left, top, right, bottom = (int(frame.pixel_size * edge) for edge in astuple(crop)[:4])
        box = (frame.left + left, frame.top + top, frame.left + right, frame.top + bottom)
        return Frame(*box, frame.width, frame.height), resample_to_frame(interior * np.uint8(255), crop) > 127
    return frame, interior


def make_pairs(rgb: Pixels, pair_count: int, rng: np.random.Generator) -> list[Floats]:
    """Return features of `rgb`, alternately without and with enhancement. The first is of the unaltered image."""
    if (field := find_feature_frame(rgb)) is None:
        return []
    features = []
    for index in range(pair_count):
        rendered = add_lesions(rgb, rng) if index and rng.random() < LESION_PROBABILITY else rgb
        rendered = simulate_camera(rendered, rng, rng.uniform(0.3, 1)) if index else rendered
        frame, interior = crop_randomly(*field, rng) if index else field
        for image in (rendered, enhance_randomly(rendered, rng)):
            features.append(compute_texture_features(resample_to_frame(image, frame), interior))
    return features


def make_examples(directory: Path, pair_count: int) -> tuple[Floats, Ints]:
    """Return features, shape (example_count, feature_count), and classes from a dataset's training split."""
    rng = np.random.default_rng(zlib.crc32(directory.name.encode()))
    image_ids = rng.permutation(read_image_ids(directory, "train"))[: pair_count // MIN_PAIRS_PER_PHOTOGRAPH]
    counts = np.bincount(np.arange(pair_count) % len(image_ids))
    features = []
    for image_id, count in zip(image_ids, counts, strict=True):
        features += make_pairs(read_thumbnail(find_photograph_path(directory, image_id)), count, rng)
    unenhanced_class = LASER if directory.name == LASER_DATASET else FLASH
    return np.array(features), np.tile([unenhanced_class, ENHANCED], len(features) // 2)


def make_phantom_examples(phantom_count: int) -> tuple[Floats, Ints]:
    """Return unenhanced examples of synthetic retinas, whose vessels have more contrast than a photograph's."""
    rng = np.random.default_rng(0)
    features = []
    for _ in range(phantom_count):
        rgb = cv2.resize(draw_phantom(rng).rgb, (SOURCE_SIDE_PX, SOURCE_SIDE_PX), interpolation=cv2.INTER_AREA)
        features += make_pairs(rgb, PAIRS_PER_PHANTOM, rng)[::2]
    return np.array(features), np.full(len(features), FLASH)


def fit_perceptron(features: Floats, classes: Ints) -> dict[str, Floats]:
    """Fit an ensemble, and return it as one perceptron that averages the members' scores.

    The features are whitened for the fit, because the signal lies in small differences between correlated features.
    The returned weights include that transform.
    """
    mean = features.mean(axis=0)
    variances, axes = np.linalg.eigh(np.cov(features.T))
    whitening = axes / np.sqrt(variances + 0.002)
    whitened = (features - mean) @ whitening
    members = [
        MLPClassifier((48,), alpha=0.15, learning_rate_init=0.002, random_state=seed) for seed in range(ENSEMBLE_SIZE)
    ]
    for member in members:
        for _ in range(EPOCH_COUNT):
            member.partial_fit(whitened, classes, classes=[FLASH, LASER, ENHANCED])
    hidden = whitening @ np.hstack([member.coefs_[0] for member in members])
    return {
        "hidden": hidden,
        "hidden_bias": np.concatenate([member.intercepts_[0] for member in members]) - mean @ hidden,
        "output": np.vstack([member.coefs_[1] for member in members]) / len(members),
        "output_bias": np.mean([member.intercepts_[1] for member in members], axis=0),
    }


def train_classifier(data_directory: Path, output_path: Path) -> None:
    examples = [make_examples(data_directory / name, pair_count) for name, pair_count in PAIR_COUNTS.items()]
    examples.append(make_phantom_examples(PHANTOM_COUNT))
    features, classes = (np.concatenate(arrays) for arrays in zip(*examples, strict=True))
    weights = fit_perceptron(features, classes)
    output_path.write_text(json.dumps({name: values.round(4).tolist() for name, values in weights.items()}) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory of public datasets")
    train_classifier(parser.parse_args().data, WEIGHTS_PATH)
