"""Score one result against human labels. docs/guides/evaluate.md defines each metric.

Each metric is a ratio of two counts, so images are pooled by adding their counts.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import mode
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching
from skimage.morphology import skeletonize

from retigraph.analysis.analyse import Analysis
from retigraph.analysis.rasterise import CROSSING, UNLABELLED, LabelMaps
from retigraph.analysis.vasculature import Vasculature
from retigraph.core.arrays import Bools, Floats, Ints, Points
from retigraph.core.curves import divide_or_nan
from retigraph.core.rasters import sample_nearest
from retigraph.graph import ARTERY, VEIN

EIGHT_CONNECTED = np.ones((3, 3), np.uint8)
REFERENCE_FIELD_PX = 550  # the next three lengths are for a field of this diameter, and scale with the field
MAX_JUNCTION_DISTANCE_PX = 5
MIN_MEDIUM_WIDTH_PX = 4  # Joshi et al. 2014, Table 2
MAX_MEDIUM_WIDTH_PX = 6
CENTRELINE_TOLERANCE_PX = 3  # Zhao et al. 2019
POINT_KINDS = ("bifurcation", "crossing")
METRICS = (
    *("bacc", "sensitivity", "specificity", "coverage", "accuracy", "av_fdr", "centreline_fdr"),
    *("vessel_dice", "artery_dice", "vein_dice", "disc_dice"),
    *("junction", "same_class", "mixed", "junction_coverage", "trees_per_image"),
    *("error_small", "error_medium", "error_major", "error_wide", "error_crossing_trees", "error_single_trees"),
    *(f"{kind}_{name}" for kind in POINT_KINDS for name in ("precision", "recall")),
)


class Ratio(NamedTuple):
    """The two counts of one metric."""

    numerator: int
    denominator: int


type Counts = dict[str, Ratio]  # by metric; `bacc` has none, being the mean of two others
type PixelIndices = tuple[Ints, Ints]  # rows and columns


@dataclass(frozen=True)
class GroundTruth:
    """Human labels with the photograph's shape."""

    classes: Ints  # coded as LabelMaps.classes
    disc: Bools  # excluded from every metric except `accuracy`

    @property
    def tolerance_px(self) -> float:
        """The largest distance between a true vessel and the predicted vessel that matches it."""
        return max(1.5, len(self.classes) / 400)

    @cached_property
    def skeleton(self) -> Bools:
        """The true centrelines outside the disc."""
        return skeletonize(self.classes > 0) & ~self.disc

    @cached_property
    def junctions(self) -> list[list[PixelIndices]]:
        """The pixels of each arm of each junction that has three or more arms, all of known class."""
        neighbourhood_sum = ndimage.convolve(self.skeleton.view(np.uint8), EIGHT_CONNECTED, mode="constant")
        is_junction = self.skeleton & (neighbourhood_sum > 3)
        radius = ndimage.distance_transform_edt(self.classes)
        branch_ids = ndimage.label(self.skeleton & ~is_junction, EIGHT_CONNECTED)[0]
        arms = []
        for branch in ndimage.value_indices(branch_ids, ignore_value=0).values():
            # Thinning adds spurs and splits crossings. Such a branch is part of its junction.
            if len(branch[0]) > max(3, 2 * radius[branch].max()) and find_mode(self.classes[branch]) != CROSSING:
                arms.append(branch)
            else:
                is_junction[branch] = True
        junction_ids = ndimage.maximum_filter(ndimage.label(is_junction, EIGHT_CONNECTED)[0], 3)
        arms_by_junction = defaultdict(list)
        for arm in arms:
            for junction in np.setdiff1d(junction_ids[arm], 0):
                arms_by_junction[junction].append(arm)
        return [
            incident
            for incident in arms_by_junction.values()
            if len(incident) > 2 and all(find_mode(self.classes[arm]) != UNLABELLED for arm in incident)
        ]


def find_mode(values: Ints) -> int:
    """Return the most frequent of `values`; the first to occur in a tie."""
    return mode(values.tolist())


def count_true(flags: Bools | list[bool]) -> Ratio:
    """Return the number of true `flags` over the number of flags."""
    return Ratio(int(np.sum(flags)), len(flags))


def count_dice(first: Bools, second: Bools) -> Ratio:
    """Return the counts of the Dice coefficient of two masks."""
    return Ratio(2 * int((first & second).sum()), int(first.sum() + second.sum()))


def expand_labels(labels: Ints, max_distance: float) -> Ints:
    """Give each zero pixel of `labels` the nearest non-zero label within `max_distance` pixels."""
    distance, (rows, columns) = ndimage.distance_transform_edt(labels == 0, return_indices=True)
    return labels[rows, columns] * (distance <= max_distance)


def score_classes(predicted: Ints, truth: GroundTruth) -> Counts:
    """Return the pixel metrics of `predicted`, which is coded as LabelMaps.classes."""
    true = truth.classes
    nearest = expand_labels(predicted * (predicted != CROSSING), truth.tolerance_px)
    has_one_class = (true == ARTERY) | (true == VEIN)
    is_centreline = truth.skeleton & has_one_class
    is_detected = is_centreline & (nearest > 0)
    counts = {
        "sensitivity": count_true(nearest[is_detected & (true == ARTERY)] == ARTERY),
        "specificity": count_true(nearest[is_detected & (true == VEIN)] == VEIN),
        "coverage": count_true(is_detected[is_centreline]),
        "av_fdr": count_true(nearest[is_detected] != true[is_detected]),
        "accuracy": count_true((nearest == true)[has_one_class & (predicted > 0)]),
        "vessel_dice": count_dice(true[~truth.disc] > 0, predicted[~truth.disc] > 0),
    }
    is_scored = ~truth.disc & (true != UNLABELLED)
    for name, bit in (("artery_dice", ARTERY), ("vein_dice", VEIN)):
        counts[name] = count_dice(true[is_scored] & bit > 0, predicted[is_scored] & bit > 0)
    return counts


def score_centrelines(predicted: Ints, truth: GroundTruth) -> Counts:
    """Return `centreline_fdr` as Zhao et al. define it: false centreline pixels over true ones."""
    is_far = ndimage.distance_transform_edt(~truth.skeleton) > max(CENTRELINE_TOLERANCE_PX, truth.tolerance_px)
    is_false = skeletonize(predicted > 0) & ~truth.disc & is_far
    return {"centreline_fdr": Ratio(int(is_false.sum()), int(truth.skeleton.sum()))}


def score_grouping(trees: Ints, truth: GroundTruth) -> Counts:
    """Return the junction metrics. A junction is correct if two arms share a tree exactly when they share a class."""
    nearest = expand_labels(trees, truth.tolerance_px)
    outcomes: dict[str, list[bool]] = {"same_class": [], "mixed": []}
    for arms in truth.junctions:
        classes, tree_ids = (np.array([find_mode(plane[arm]) for arm in arms]) for plane in (truth.classes, nearest))
        if tree_ids.all():
            is_correct = ((classes[:, None] == classes) == (tree_ids[:, None] == tree_ids)).all()
            outcomes["mixed" if np.ptp(classes) else "same_class"].append(bool(is_correct))
    detected = outcomes["same_class"] + outcomes["mixed"]
    return {kind: count_true(flags) for kind, flags in outcomes.items()} | {
        "junction": count_true(detected),
        "junction_coverage": Ratio(len(detected), len(truth.junctions)),
        "trees_per_image": Ratio(int(np.count_nonzero(np.unique(trees))), 1),
    }


def score_label_maps(maps: LabelMaps, truth: GroundTruth) -> Counts:
    """Return the class and junction metrics, which need no graph."""
    return score_classes(maps.classes, truth) | score_grouping(maps.trees, truth)


def find_true_labels(vessels: Vasculature, truth: GroundTruth) -> Ints:
    """Return the true class of more than half of each segment's centreline; 0 if there is none, or on the disc."""
    true = sample_nearest(expand_labels(truth.classes, truth.tolerance_px) * ~truth.disc, vessels.graph.xy)
    is_artery, is_vein = (vessels.point_groups.mean(true == code) > 0.5 for code in (ARTERY, VEIN))
    return (is_artery * ARTERY + is_vein * VEIN) * vessels.active


def score_segments(analysis: Analysis, truth: GroundTruth) -> Counts:
    """Return Joshi's rates of misclassified segments, by width and by whether their tree crosses another."""
    vessels = analysis.vasculature
    true = find_true_labels(vessels, truth)
    width = vessels.mask_width_px * REFERENCE_FIELD_PX / vessels.graph.scene.frame.span
    crossings = analysis.tables["crossings"]
    is_in_crossing_tree = np.isin(analysis.forest.tree + 1, [*crossings["tree"], *crossings["other"]])
    subsets = {
        "small": width < MIN_MEDIUM_WIDTH_PX,
        "medium": (width >= MIN_MEDIUM_WIDTH_PX) & (width <= MAX_MEDIUM_WIDTH_PX),
        "major": width > MAX_MEDIUM_WIDTH_PX,
        "wide": width >= MIN_MEDIUM_WIDTH_PX,
        "crossing_trees": is_in_crossing_tree,
        "single_trees": ~is_in_crossing_tree,
    }
    is_wrong = analysis.label != true
    return {f"error_{name}": count_true(is_wrong[subset & (true > 0)]) for name, subset in subsets.items()}


def count_matches(predicted: Points, true: Points, max_distance: float) -> int:
    """Return the size of the largest one-to-one matching of points within `max_distance`."""
    is_near = np.abs(predicted[:, None] - true) <= max_distance
    return int((maximum_bipartite_matching(csr_array(is_near)) >= 0).sum()) if is_near.any() else 0


def score_junction_points(analysis: Analysis, true_points: Mapping[str, Points], disc: Bools) -> Counts:
    """Return the precision and recall of junctions outside `disc`. `true_points` has x + iy for each of POINT_KINDS."""
    junctions = analysis.tables["junctions"]
    max_distance = MAX_JUNCTION_DISTANCE_PX * analysis.vasculature.graph.scene.frame.span / REFERENCE_FIELD_PX
    counts = {}
    for kind in POINT_KINDS:
        predicted_points = (junctions["x"] + 1j * junctions["y"])[junctions["kind"] == kind]
        predicted, true = (xy[~sample_nearest(disc, xy)] for xy in (predicted_points, true_points[kind]))
        match_count = count_matches(predicted, true, max_distance)
        counts[f"{kind}_precision"] = Ratio(match_count, len(predicted))
        counts[f"{kind}_recall"] = Ratio(match_count, len(true))
    return counts


def score_against_av_mask(analysis: Analysis, maps: LabelMaps, truth: GroundTruth) -> Counts:
    """Return every metric that an A/V mask defines. `maps` is the rasterised `analysis`."""
    return score_label_maps(maps, truth) | score_centrelines(maps.classes, truth) | score_segments(analysis, truth)


def pool_metrics(images: Sequence[Counts], weights: Floats | Ints | None = None) -> dict[str, Floats]:
    """Return each metric pooled over `images`; NaN where its denominator is 0.

    With `weights`, shape (samples, images), each metric has one value per sample.
    """
    weights = np.ones(len(images)) if weights is None else weights
    names = {name for counts in images for name in counts}
    pooled = {name: divide_or_nan(*(weights @ [counts.get(name, (0, 0)) for counts in images]).T) for name in names}
    if "sensitivity" in pooled:
        pooled["bacc"] = (pooled["sensitivity"] + pooled["specificity"]) / 2
    return {name: pooled[name] for name in METRICS if name in pooled}
