"""Convert the default method's training examples to feature arrays, augment them and merge them into batches."""

from collections import defaultdict
from dataclasses import dataclass, fields, replace

import numpy as np

from retigraph.analysis.default import evidence
from retigraph.analysis.default.junction_features import JunctionFeatures, compute_junction_features
from retigraph.analysis.default.perceptron import stack_features
from retigraph.analysis.lightness import BLURRED_RED_COLUMN
from retigraph.analysis.topology.forest import assemble_forest
from retigraph.core.arrays import Bools, Floats
from retigraph.graph import Kind, VesselGraph
from training.graph_examples import Example, group_by_class, remove_classes

# These were chosen on the validation photographs.
MAX_FEATURE_NOISE = 0.25  # regularises a fit to about a hundred eyes
BASE_SEGMENT_WEIGHT_DD = 0.4  # added to a segment's length, since a short segment still connects a tree
GREY_PROBABILITY = 0.2  # among the graphs without the network's classes
EVIDENCE_DROPOUT_PROBABILITY = 0.2  # per graph
EVIDENCE_KEEP_PROBABILITY = 0.3  # per segment of a graph with dropout
BLURRED_GREEN_COLUMN = 14  # of Zhao's Table I


@dataclass(frozen=True)
class Sample:
    """Features and targets. Every array is per segment."""

    batches: list[JunctionFeatures]
    uses_classes: Bools  # whether the evidence is the network's rather than colour's
    log_odds: Floats
    reliability_features: Floats
    colour_features: Floats
    true_sign: Floats  # 1 artery, -1 vein, 0 unknown
    true_direction: Floats  # 1 if the first point is proximal, -1 if the last is, 0 on the disc
    weight: Floats


def derive_directions(example: Example) -> Floats:
    """Return each segment's direction in the least-resistance trees of the true classes; no dataset labels it."""
    vessels = example.vessels
    is_artery = np.where(example.true_sign == 0, evidence.compute_segment_log_odds(vessels), example.true_sign) > 0
    entry_arm = assemble_forest(vessels, group_by_class(vessels, is_artery)).entry_arm
    return (1.0 - 2 * (entry_arm % 2)) * (entry_arm >= 0)


def build_sample(example: Example, graph: VesselGraph | None = None) -> Sample:
    """Return the targets of `example` with the features of its graph, or of a modified copy `graph`."""
    vessels = replace(example.vessels, graph=graph) if graph else example.vessels
    use_classes = evidence.has_usable_classes(vessels)
    log_odds = evidence.compute_segment_log_odds(vessels)
    length_dd = np.minimum(vessels.length_px / vessels.disc_diameter_px, 1)
    return Sample(
        batches=compute_junction_features(vessels, use_classes),
        uses_classes=np.full(len(log_odds), use_classes),
        log_odds=log_odds,
        reliability_features=stack_features(evidence.compute_reliability_features(vessels, log_odds)),
        colour_features=stack_features(evidence.compute_colour_features(vessels)),
        true_sign=example.true_sign,
        true_direction=derive_directions(example),
        weight=(length_dd + BASE_SEGMENT_WEIGHT_DD) * np.abs(example.true_sign) * vessels.active,
    )


def convert_to_grey(graph: VesselGraph) -> VesselGraph:
    """Return `graph` with the features of a red-free photograph: red equals green."""
    points = graph.points.copy()
    points["red"] = points["green"]
    features = graph.features.copy()
    features[:, BLURRED_RED_COLUMN] = features[:, BLURRED_GREEN_COLUMN]
    return replace(graph, points=points, features=features, scene=replace(graph.scene, kind=Kind.GREY))


def build_sample_pair(example: Example, random: np.random.Generator) -> list[Sample]:
    """Return samples of `example` with and without the network's classes."""
    without_classes = remove_classes(example.vessels.graph)
    if random.random() < GREY_PROBABILITY:
        without_classes = convert_to_grey(without_classes)
    return [build_sample(example), build_sample(example, without_classes)]


def augment_sample(sample: Sample, random: np.random.Generator) -> Sample:
    """Add noise to the features, and sometimes drop most evidence so that the junctions must propagate the labels."""

    def add_noise(features: Floats) -> Floats:
        return features + random.uniform(-MAX_FEATURE_NOISE, MAX_FEATURE_NOISE, features.shape)

    batches = [
        JunctionFeatures(batch.arms, add_noise(batch.arm_features), add_noise(batch.pair_features))
        for batch in sample.batches
    ]
    keep_probability = EVIDENCE_KEEP_PROBABILITY if random.random() < EVIDENCE_DROPOUT_PROBABILITY else 1
    log_odds = sample.log_odds * (random.random(len(sample.log_odds)) < keep_probability)
    return replace(sample, batches=batches, log_odds=log_odds, colour_features=add_noise(sample.colour_features))


def merge_samples(samples: list[Sample]) -> Sample:
    """Merge `samples` into one graph, since PyTorch's overhead per operation dominates on small arrays."""
    by_degree = defaultdict(list)
    arm_offset = 0
    for sample in samples:
        for batch in sample.batches:
            by_degree[batch.arms.shape[1]].append((batch.arms + arm_offset, batch.arm_features, batch.pair_features))
        arm_offset += 2 * len(sample.true_sign)
    batches = [JunctionFeatures(*map(np.concatenate, zip(*parts, strict=True))) for parts in by_degree.values()]
    columns = (np.concatenate([getattr(sample, field.name) for sample in samples]) for field in fields(Sample)[1:])
    return Sample(batches, *columns)
