"""Agreement between a first and a second grading, and between repeat photographs of one eye."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

from retigraph.core.arrays import Floats

LIMITS_OF_AGREEMENT_SD = 1.96


@dataclass(frozen=True)
class GradedMeasures:
    """The measures on which two gradings are compared."""

    avr: float | None
    crae_um: float | None
    crve_um: float | None
    artery_tortuosity: float | None
    vein_tortuosity: float | None


@dataclass(frozen=True)
class GradedImage(GradedMeasures):
    """An image's values after one grader's corrections."""

    reviewed_by: str | None
    corrections: int
    gradable: bool


@dataclass(frozen=True)
class GradingPair:
    dataset: str
    image: str
    first: GradedImage
    second: GradedImage


@dataclass(frozen=True)
class Agreement:
    """How well two gradings agree.

    Attributes
    ----------
    image_count : int
        Images that were graded twice.
    corrected_count : int
        Those corrected in either grading. On the others the gradings are identical.
    same_grader_count : int
        Those that one person graded twice.
    same_verdict_count : int
        Those with the same value of `gradable`.
    kappa : float
        Cohen's kappa of `gradable`; NaN if every verdict is the same.
    measures : pandas.DataFrame
        `measure`, `n`, `icc`, `difference` (second less first) and its 95% limits of agreement, `low` and `high`.
    """

    image_count: int
    corrected_count: int
    same_grader_count: int
    same_verdict_count: int
    kappa: float
    measures: pd.DataFrame


@dataclass(frozen=True)
class Repeatability:
    """The pooled SD between photographs of one eye, kind and field at one visit; NaN if `eye_count` is 0."""

    within_eye_sd: float
    eye_count: int


def tabulate_pairs(pairs: Sequence[GradingPair]) -> pd.DataFrame:
    """Return a row per image, with `first_NAME` and `second_NAME` for each field of `GradedImage`."""
    measure_names = [field.name for field in fields(GradedMeasures)]
    review_names = [field.name for field in fields(GradedImage) if field.name not in measure_names]
    columns = {"dataset": [pair.dataset for pair in pairs], "image": [pair.image for pair in pairs]}
    for name in review_names + measure_names:
        columns[f"first_{name}"] = [getattr(pair.first, name) for pair in pairs]
        columns[f"second_{name}"] = [getattr(pair.second, name) for pair in pairs]
    return pd.DataFrame(columns)


def compute_intraclass_correlation(ratings: Floats) -> float:
    """Return ICC(2,1) for absolute agreement (Shrout and Fleiss 1979).

    `ratings` has shape (subject_count, rater_count). The result is NaN for one subject, or if all ratings are equal.
    """
    subject_count, rater_count = ratings.shape
    if subject_count < 2 or not np.ptp(ratings):
        return np.nan
    subject_mean_square = rater_count * ratings.mean(axis=1).var(ddof=1)
    rater_mean_square = subject_count * ratings.mean(axis=0).var(ddof=1)
    residuals = ratings - ratings.mean(axis=1, keepdims=True) - ratings.mean(axis=0) + ratings.mean()
    error_mean_square = (residuals**2).sum() / ((subject_count - 1) * (rater_count - 1))
    rater_term = rater_count * (rater_mean_square - error_mean_square) / subject_count
    denominator = subject_mean_square + (rater_count - 1) * error_mean_square + rater_term
    return float((subject_mean_square - error_mean_square) / denominator)


def compute_cohen_kappa(first: pd.Series, second: pd.Series) -> float:
    """Return Cohen's kappa of two boolean series; NaN if chance alone makes them agree."""
    expected = first.mean() * second.mean() + (1 - first.mean()) * (1 - second.mean())
    return float(((first == second).mean() - expected) / (1 - expected)) if expected < 1 else np.nan


def compute_agreement(pairs: Sequence[GradingPair]) -> Agreement:
    """Compare the gradings. Measures are compared on the images that are gradable in both."""
    table = tabulate_pairs(pairs)
    gradable = table[table["first_gradable"] & table["second_gradable"]]
    rows = []
    for name in (field.name for field in fields(GradedMeasures)):
        ratings = gradable[[f"first_{name}", f"second_{name}"]].astype(float).dropna()
        differences = ratings[f"second_{name}"] - ratings[f"first_{name}"]
        mean = differences.mean()
        half_width = LIMITS_OF_AGREEMENT_SD * differences.std()
        icc = compute_intraclass_correlation(ratings.to_numpy())
        rows.append((name, len(ratings), icc, mean, mean - half_width, mean + half_width))
    return Agreement(
        image_count=len(pairs),
        corrected_count=sum(pair.first.corrections + pair.second.corrections > 0 for pair in pairs),
        same_grader_count=sum(pair.first.reviewed_by == pair.second.reviewed_by for pair in pairs),
        same_verdict_count=sum(pair.first.gradable == pair.second.gradable for pair in pairs),
        kappa=compute_cohen_kappa(table["first_gradable"], table["second_gradable"]),
        measures=pd.DataFrame(rows, columns=["measure", "n", "icc", "difference", "low", "high"]),
    )


def compute_repeatability(images: pd.DataFrame, measure: str) -> Repeatability:
    """Pool the variance of `measure` between gradable repeat photographs in the image frame `images`."""
    known = images[images["gradable"] & images["eye"].notna() & images[measure].notna()]
    by_occasion = known.groupby(["person", "eye", "visit_order", "stratum"], dropna=False, observed=True)
    repeats = by_occasion[measure].agg(["var", "count"]).dropna()
    if repeats.empty:
        return Repeatability(np.nan, 0)
    variance = np.average(repeats["var"], weights=repeats["count"] - 1)
    return Repeatability(float(np.sqrt(variance)), repeats.index.droplevel(["visit_order", "stratum"]).nunique())
