"""Training examples for the default method: labelled photographs, traced as ingest traces them.

The segmentation network makes almost no errors on its training photographs, so the graph step would learn to rely on
it completely. On those photographs its classes are corrupted, at about the error rate that it has on a new eye.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
from scipy.special import expit, logit

from retigraph.analysis.default.evidence import compute_segment_log_odds
from retigraph.analysis.default.junction_features import find_overlaid_segments
from retigraph.analysis.topology.junction_subgraphs import assign_group_ids, get_segment
from retigraph.analysis.vasculature import Vasculature
from retigraph.core.arrays import Bools, Floats, Ints, Pixels
from retigraph.core.rasters import sample_nearest
from retigraph.graph import ARTERY, VEIN, VesselGraph
from retigraph.ingest.build import build_graph, build_graph_from_evidence, segment_photograph
from retigraph.ingest.reading.masks import Masks, read_mask
from retigraph.ingest.reading.photograph import read_photograph
from retigraph.ingest.segmentation.evidence import Evidence, run_segmentation_network
from training.datasets import find_photograph_path
from training.simulation import degrade
from training.simulation.retake import (
    MAX_DEFOCUS_PERMILLE,
    make_smooth_noise,
    reframe_photograph,
    sample_view,
    simulate_retake,
)

MAX_WIDTH_PX = 1400
RETAKE_FIELD_PX = 1100
MIN_CLASS_MAJORITY = 0.4  # fraction of a segment's length by which its true class must exceed the other
MIN_PERTURBED_CHANNELS = 64  # layers this wide propagate a class along its vessel
# How many augmented views each photograph gives. CHASE_DB1's labels are rough.
VIEW_COUNTS = {"DRIVE": 6, "HRF": 3, "GAVE": 2, "CHASE_DB1": 1, "IOSTAR-AV": 4}


@dataclass(frozen=True)
class Example:
    """A traced graph with its true classes."""

    vessels: Vasculature
    true_sign: Floats  # per segment: 1 artery, -1 vein, 0 unknown


def label_graph(graph: VesselGraph, classes: Pixels) -> Example:
    """Read each segment's true class from the A/V mask `classes`."""
    vessels = Vasculature(graph, graph.scene.disc)
    masks = (cv2.dilate((classes == code).view(np.uint8), np.ones((3, 3), np.uint8)) for code in (ARTERY, VEIN))
    artery, vein = (graph.point_groups.mean(sample_nearest(mask, graph.xy), vessels.point_weights) for mask in masks)
    mask_sign = np.sign(artery - vein) * (np.abs(artery - vein) > MIN_CLASS_MAJORITY)
    return Example(vessels, relabel_overlaid_segments(vessels, mask_sign))


def relabel_overlaid_segments(vessels: Vasculature, mask_sign: Floats) -> Floats:
    """Correct `mask_sign` for bridges and copies of overlaps, whose pixels may belong to another vessel.

    A copy has the class of its layer, and a bridge the class that is present at both of its ends.
    """
    is_bridge, is_duplicate = find_overlaid_segments(vessels)
    log_odds = compute_segment_log_odds(vessels)
    is_copy = is_duplicate & np.isclose(np.abs(log_odds), np.log(256))
    true_sign = np.select([is_bridge, is_copy], [0, np.sign(log_odds)], mask_sign)
    ends = vessels.graph.ends
    joins_arteries, joins_veins = (np.isin(ends, ends[true_sign == sign]).all(axis=1) for sign in (1, -1))
    bridge_sign = np.where(joins_arteries & joins_veins, -mask_sign, 1.0 * joins_arteries - joins_veins)
    return np.where(is_bridge, bridge_sign, true_sign)


def rotate_and_degrade(rgb: Pixels, classes: Pixels, index: int, random: np.random.Generator) -> tuple[Pixels, Pixels]:
    """Degrade `rgb` slightly, and rotate it and its `classes` by `index` quarter turns."""
    scale = min(1, MAX_WIDTH_PX / rgb.shape[1])
    rgb = cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    classes = cv2.resize(classes, rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    degradation = (degrade.add_blur, degrade.reduce_exposure, degrade.add_haze)[index % 3]
    rgb = degradation(rgb, 0.35 * random.random() ** 2, random)
    return np.rot90(rgb, index).copy(), np.rot90(classes, index).copy()


def simulate_labelled_retake(
    rgb: Pixels, classes: Pixels, disc: Pixels, random: np.random.Generator
) -> tuple[Pixels, Pixels]:
    """Return a simulated retake of `rgb` with another field of view, and its `classes` in that field."""
    view = (RETAKE_FIELD_PX, *sample_view(disc, random))
    rgb = simulate_retake(reframe_photograph(rgb, *view)[0], MAX_DEFOCUS_PERMILLE * random.random() / 2, random)
    artery, vein = (reframe_photograph((classes & code > 0) * np.uint8(255), *view)[0] > 100 for code in (ARTERY, VEIN))
    return rgb, (artery * np.uint8(ARTERY) + vein * np.uint8(VEIN)) * (rgb[..., 0] > 20)


def generate_views(
    directory: Path, image_id: str, view_count: int, random: np.random.Generator
) -> Iterator[tuple[Pixels, Masks, Pixels]]:
    """Yield (photograph, masks, true classes) for each augmented view, without and then with its vessel mask."""
    rgb = read_photograph(find_photograph_path(directory, image_id)).rgb
    true_classes = read_mask("av", directory / "av" / f"{image_id}.png", rgb.shape, None)
    for index in range(view_count):
        if index and directory.name == "HRF":  # only HRF is sharp enough for simulated retakes
            disc = read_mask("disc", directory / "disc" / f"{image_id}.png", rgb.shape, None)
            photograph, classes = simulate_labelled_retake(rgb, true_classes, disc, random)
        else:
            photograph, classes = rotate_and_degrade(rgb, true_classes, index, random)
        yield photograph, Masks(), classes
        yield photograph, Masks(vessels=(classes > 0) * np.uint8(255)), classes


def compute_logit_margin(artery: Floats, vein: Floats) -> Floats:
    """Return half the difference between the logits of the probabilities `artery` and `vein`."""
    return (logit(artery.clip(1e-4, 1 - 1e-4)) - logit(vein.clip(1e-4, 1 - 1e-4))) / 2


def replace_logit_margin(evidence: Evidence, margin: Floats) -> Evidence:
    """Return `evidence` with a new logit `margin` and the same mean logit, which preserves crossings."""
    mean_logit = compute_logit_margin(evidence.artery, 1 - evidence.vein)
    return replace(evidence, artery=expit(mean_logit + margin), vein=expit(mean_logit - margin))


def corrupt_in_patches(evidence: Evidence, random: np.random.Generator) -> Evidence:
    """Weaken or reverse each class in its own random patches, most often on thin vessels."""
    margin = compute_logit_margin(evidence.artery, evidence.vein)
    rows, columns = margin.shape
    side = max(rows, columns)
    artery_noise, vein_noise = (
        (1.5 * make_smooth_noise(side, random, 9) + 1.2 * make_smooth_noise(side, random, 20))[:rows, :columns]
        for _ in range(2)
    )
    threshold = random.uniform(1.1, 2.1) + 0.9 * cv2.blur(evidence.vessel, (11, 11))
    noise = np.where(margin > 0, artery_noise, vein_noise)
    return replace_logit_margin(evidence, margin * np.tanh(1.5 * (threshold - noise)))


def load_perturbed_network(random: np.random.Generator) -> onnxruntime.InferenceSession:
    """Return the segmentation network with Gaussian noise added to the weights of its wide layers."""
    import onnx  # a training dependency, which tests that import this module do not have

    model = onnx.load(str(files("retigraph.ingest.models") / "model.onnx"))
    relative_noise = random.uniform(0.4, 0.62)
    for layer in model.graph.initializer:
        if len(layer.dims) == 4 and layer.dims[1] >= MIN_PERTURBED_CHANNELS:
            weights = onnx.numpy_helper.to_array(layer)
            weights = random.normal(weights, relative_noise * weights.std((1, 2, 3), keepdims=True))
            layer.raw_data = np.rint(weights).clip(-64, 64).astype(np.int8).tobytes()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def corrupt_by_weight_noise(evidence: Evidence, rgb: Pixels, random: np.random.Generator) -> Evidence:
    """Take the classes from a perturbed network, which errs on difficult vessels, at the original mean and spread."""
    is_vessel = evidence.vessel > 0.5
    original = compute_logit_margin(evidence.artery, evidence.vein)[is_vessel]
    margin = compute_logit_margin(*run_segmentation_network(rgb, network=load_perturbed_network(random))[1:3])
    standardised = (margin - margin[is_vessel].mean()) / margin[is_vessel].std()
    return replace_logit_margin(evidence, 0.9 * (standardised * original.std() + original.mean()))


def make_corrupted_examples(directory: Path, image_id: str, view_count: int, seed: int) -> list[Example]:
    """Return examples with corrupted classes, from a photograph that the network was trained on."""
    random = np.random.default_rng(seed)
    examples = []
    for photograph, masks, classes in generate_views(directory, image_id, view_count, random):
        scene, rgb, field, evidence = segment_photograph(photograph, masks)
        if not evidence.vessel.any():  # degraded beyond use
            continue
        if random.random() < 0.5:
            evidence = corrupt_in_patches(evidence, random)
        else:
            evidence = corrupt_by_weight_noise(evidence, rgb, random)
        examples.append(label_graph(build_graph_from_evidence(photograph, masks, scene, rgb, field, evidence), classes))
    return examples


def make_validation_examples(directory: Path, image_id: str, view_count: int, seed: int) -> list[Example]:
    """Return examples with the network's own classes, from a photograph that it was not trained on."""
    views = generate_views(directory, image_id, view_count, np.random.default_rng(seed))
    return [label_graph(build_graph(photograph, masks), classes) for photograph, masks, classes in views]


def make_second_annotation_examples(directory: Path, image_id: str, view_count: int, seed: int) -> list[Example]:
    """Return `view_count` copies of one example labelled by DRIVE's second annotation. `seed` is unused."""
    rgb = read_photograph(find_photograph_path(directory, image_id)).rgb
    classes = read_mask("av", directory / "av2" / f"{image_id}.png", rgb.shape, None)
    return [label_graph(build_graph(rgb), classes)] * view_count


def group_by_class(vessels: Vasculature, is_artery: Bools) -> Ints:
    """Return each arm's group id when, at each junction, all arteries are one vessel and all veins another."""
    subgraphs = vessels.junction_subgraphs
    return assign_group_ids(len(vessels.arm_junction), subgraphs, (is_artery[get_segment(arms)] for arms in subgraphs))


def remove_classes(graph: VesselGraph) -> VesselGraph:
    """Return `graph` without the network's artery and vein probabilities. Bridges remain identifiable."""
    points = graph.points.copy()
    points["artery"] = points["vein"] = np.where(points["artery"] | points["vein"], 128, 0)
    return replace(graph, points=points, mask=graph.mask ^ graph.mask_classes)
