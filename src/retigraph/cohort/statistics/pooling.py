"""Pool photographs by person, keeping kinds and fields apart for the measures that depend on them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from retigraph.catalogue.measure import Measure
from retigraph.cohort.statistics.grouping import Grouping

QUANTILES = (0.025, 0.25, 0.5, 0.75, 0.975)


@dataclass(frozen=True)
class GroupSummary:
    """A measure over one group's people. The statistics are NaN if there are too few."""

    group: str
    subject_count: int
    excluded_subject_count: int
    mean: float
    standard_deviation: float
    low: float
    lower_quartile: float
    median: float
    upper_quartile: float
    high: float


@dataclass(frozen=True)
class Distribution:
    """A measure's summaries by group. `stratum` names the kind and field, or is None if they do not affect it."""

    measure: Measure
    stratum: str | None
    groups: tuple[GroupSummary, ...]


def is_stratified(measure: Measure) -> bool:
    """Return whether `measure` may be compared only within one kind and field."""
    return measure.depends_on_field or measure.depends_on_scale


def rank_strata(images: pd.DataFrame) -> list[str]:
    """Return the strata that have a gradable photograph in the image frame `images`, commonest first."""
    counts = images.loc[images["gradable"], "stratum"].value_counts(sort=False)
    return counts[counts > 0].sort_values(ascending=False, kind="stable").index.tolist()


def select_comparable(images: pd.DataFrame, measure: Measure) -> tuple[pd.DataFrame, str | None]:
    """Return the gradable photographs that have `measure`, of the commonest stratum if it matters; and that stratum."""
    measured = images[images["gradable"] & images[measure.name].notna()]
    if measured.empty or not is_stratified(measure):
        return measured, None
    stratum = rank_strata(measured)[0]
    return measured[measured["stratum"] == stratum], stratum


def has_preferred_scale(images: pd.DataFrame) -> pd.Series:
    """Mark the photographs whose microns count for their person, visit and stratum, as in the pooled tables.

    A stated scale is preferred to an estimated one, and estimates from two cameras are not averaged.
    """
    cameras = images["camera"].factorize(sort=True)[0]
    ranks = pd.Series(np.where(images["scale_source"] == "estimated", cameras, -1), images.index)
    ranks = ranks.where(images["gradable"] & images["scale_source"].notna())
    occasions = [images["person"], images["visit_order"], images["stratum"]]
    return ranks == ranks.groupby(occasions, dropna=False, observed=True).transform("min")


def average_by_person(values: pd.DataFrame, images: pd.DataFrame, groups: pd.Series) -> pd.DataFrame:
    """Return the mean of each person's eyes at their first visit that has a value, indexed by group and person.

    `images` and `groups` cover the index of `values`.
    """
    keys = images.loc[values.index, ["person", "visit_order", "eye"]]
    by_eye = values.groupby([groups[values.index].rename("group"), *map(keys.get, keys)], observed=True, dropna=False)
    by_visit = by_eye.mean().groupby(["group", "person", "visit_order"], observed=True, dropna=False).mean()
    return by_visit.groupby(["group", "person"], observed=True).first()


def summarise_groups(values: pd.Series, group_sizes: pd.Series) -> tuple[GroupSummary, ...]:
    """Summarise a column of `average_by_person`. `group_sizes` is each group's number of people."""
    summaries = []
    for group, size in zip(group_sizes.index, group_sizes, strict=True):
        known = values[values.index.get_level_values("group") == group].dropna()
        summaries.append(
            GroupSummary(group, len(known), size - len(known), known.mean(), known.std(), *known.quantile(QUANTILES))
        )
    return tuple(summaries)


def compute_distributions(images: pd.DataFrame, grouping: Grouping, measures: Sequence[Measure]) -> list[Distribution]:
    """Summarise each of `measures` over people, by group; a stratified measure once for each stratum, commonest first.

    `images` is an image frame without duplicates.
    """
    group_sizes = images["person"].groupby(grouping.labels, observed=True).nunique()
    images = images[grouping.is_counted]
    values = images[[measure.name for measure in measures]].copy()
    values.loc[~has_preferred_scale(images), [measure.name for measure in measures if measure.depends_on_scale]] = (
        np.nan
    )
    selections = {None: images["gradable"]} | {
        stratum: images["gradable"] & (images["stratum"] == stratum) for stratum in rank_strata(images)
    }
    people = {
        stratum: average_by_person(values[selection], images, grouping.labels)
        for stratum, selection in selections.items()
    }
    return [
        Distribution(measure, stratum, summarise_groups(table[measure.name], group_sizes))
        for measure in measures
        for stratum, table in people.items()
        if is_stratified(measure) == (stratum is not None) and table[measure.name].notna().any()
    ]
