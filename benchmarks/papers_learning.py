"""For papers.py: the classifiers of Zhao's Table VII, and floating forward selection of features."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn.cluster import KMeans
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.svm import SVC

from benchmarks.cases import Case
from retigraph.analysis.lightness import compute_lightness
from retigraph.analysis.topology.forest import Forest
from retigraph.analysis.topology.junction_subgraphs import compare_pairs, get_segment
from retigraph.analysis.vasculature import Vasculature
from retigraph.analysis.zhao import compute_feature_differences
from retigraph.analysis.zhao_labels import GREEN_COLUMN, average_votes, normalise_segment_features
from retigraph.core.arrays import Floats
from retigraph.graph import ARTERY

MAX_SELECTED_FEATURES = 8
FOLD_COUNT = 4

type Rule = Callable[[Vasculature, Forest], Floats]


def fit_classifier_rules(train: list[Case], *, use_lightness: bool) -> dict[str, Rule]:
    """Return rules that classify segments by lightness or by Table I, and give each tree its segments' mean vote."""

    def compute_features(vessels: Vasculature) -> Floats:
        if use_lightness:
            return vessels.point_groups.mean(compute_lightness(vessels), vessels.point_weights)[:, None]
        return normalise_segment_features(vessels)

    def classify_supervised(model: Any, vessels: Vasculature, forest: Forest) -> Floats:
        return average_votes(vessels, forest, vessels.active, model.predict(compute_features(vessels)[vessels.active]))

    def classify_by_clustering(model: Any, vessels: Vasculature, forest: Forest) -> Floats:
        features = compute_features(vessels)[vessels.active]
        cluster = model.fit_predict(features)
        brightness = features[:, 0 if use_lightness else GREEN_COLUMN]
        brighter_cluster = np.argmax(np.bincount(cluster, brightness) / np.bincount(cluster))
        return average_votes(vessels, forest, vessels.active, cluster == brighter_cluster)

    features = np.concatenate([compute_features(case.vessels)[case.true_labels > 0] for case in train])
    is_artery = np.concatenate([case.true_labels[case.true_labels > 0] == ARTERY for case in train])
    return {
        "LDA": partial(classify_supervised, LinearDiscriminantAnalysis(priors=[0.5, 0.5]).fit(features, is_artery)),
        "GMM": partial(classify_by_clustering, GaussianMixture(2, random_state=0)),
        "k-means": partial(classify_by_clustering, KMeans(2, random_state=0)),
        "SVM": partial(classify_supervised, SVC(class_weight="balanced").fit(features, is_artery)),
    }


def select_features(train: list[Case]) -> list[int]:
    """Return the features whose differences best predict, by cross-validated LDA, that two arms have one class."""
    rows = []
    targets = []
    image_indices = []
    for index, case in enumerate(train):
        batches = compute_feature_differences(case.vessels)
        for arms, differences in zip(case.vessels.junction_subgraphs, batches, strict=True):
            labels = case.true_labels[get_segment(arms)]
            is_labelled_pair = np.triu(labels[:, :, None] * labels[:, None] > 0, 1)
            rows.append(differences[is_labelled_pair])
            targets.append(compare_pairs(labels)[is_labelled_pair])
            image_indices += [index] * is_labelled_pair.sum()
    features = np.concatenate(rows)
    is_same_class = np.concatenate(targets)
    folds = list(GroupKFold(min(FOLD_COUNT, len(train))).split(features, is_same_class, image_indices))

    def score_subset(subset: frozenset[int]) -> float:
        columns = features[:, sorted(subset)]
        return float(
            cross_val_score(LinearDiscriminantAnalysis(), columns, is_same_class, scoring="roc_auc", cv=folds).mean()
        )

    return sorted(run_floating_selection(cache(score_subset), features.shape[1], MAX_SELECTED_FEATURES))


def run_floating_selection(
    score: Callable[[frozenset[int]], float], feature_count: int, max_size: int
) -> frozenset[int]:
    """Return the best subset of up to `max_size` features found by sequential floating forward selection.

    After each addition, features are removed while that gives the best subset seen so far of the smaller size.
    """
    best_by_size: dict[int, frozenset[int]] = {}
    subset: frozenset[int] = frozenset()
    while len(subset) < max_size:
        subset = max((subset | {feature} for feature in range(feature_count) if feature not in subset), key=score)
        best_by_size[len(subset)] = max(best_by_size.get(len(subset), subset), subset, key=score)
        while len(subset) > 2:
            smaller = max((subset - {feature} for feature in sorted(subset)), key=score)
            if score(smaller) <= score(best_by_size[len(smaller)]):
                break
            subset = best_by_size[len(smaller)] = smaller
    return max(best_by_size.values(), key=score)
