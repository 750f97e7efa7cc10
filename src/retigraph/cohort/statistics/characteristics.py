"""Tables that describe groups of people: a paper's Table 1, and those included against those left out."""

import math
from collections.abc import Iterator, Mapping
from itertools import combinations

import pandas as pd

from retigraph.cohort.statistics.grouping import MISSING_GROUP, Grouping
from retigraph.cohort.statistics.variables import format_levels, is_continuous, sort_levels

MAX_LEVEL_COUNT = 10  # a column of text with more levels is a note or an identifier
MIXED_LEVEL = "(differs between photographs)"

type TableRow = list[str | float | None]


def collapse_first_visit(metadata: pd.DataFrame, keys: pd.Series, visit_order: pd.Series) -> pd.DataFrame:
    """Return a row of `metadata` for each of `keys`, from its first visit.

    A continuous number is averaged over that visit's photographs. Any other value that differs between them becomes
    MIXED_LEVEL.
    """
    visits = visit_order.fillna(math.inf)
    is_first = visits == visits.groupby(keys).transform("min")
    first_keys = keys[is_first]
    columns = {}
    for name, column in metadata[is_first].items():
        if is_continuous(column):
            columns[name] = column.astype(float).groupby(first_keys).mean()
        else:
            codes = pd.Series(column.factorize()[0], column.index).where(column.notna()).groupby(first_keys)
            columns[name] = column.groupby(first_keys).first().mask(codes.min() < codes.max(), MIXED_LEVEL)
    return pd.DataFrame(columns, index=pd.Index(first_keys.unique()).sort_values())


def compute_standardised_difference(samples: Mapping[str, pd.Series]) -> float | None:
    """Return the largest difference of two groups' means over the root of their mean variance; None if undefined."""
    moments = [(sample.mean(), sample.var()) for group, sample in samples.items() if group != MISSING_GROUP]
    differences = [
        float((first_mean - second_mean) / math.sqrt((first_variance + second_variance) / 2))
        for (first_mean, first_variance), (second_mean, second_variance) in combinations(moments, 2)
        if first_variance + second_variance > 0
    ]
    return max(differences, key=abs, default=None)


def format_mean(sample: pd.Series) -> str | None:
    if sample.empty:
        return None
    return f"{sample.mean():.4g}" + (f" ({sample.std():.3g})" if len(sample) > 1 else "")


def format_count(indicators: pd.Series) -> str | None:
    return None if indicators.empty else f"{indicators.sum():,.0f} ({indicators.mean():.0%})"


def describe_characteristic(name: str, column: pd.Series, memberships: Mapping[str, pd.Series]) -> Iterator[TableRow]:
    """Yield the mean (SD), or each level's n (%), in each group; and then the number without a value, if any."""
    known = column.dropna()
    if known.empty:
        return
    if is_continuous(known):
        samples = {group: known[is_member].astype(float) for group, is_member in memberships.items()}
        yield [name, *map(format_mean, samples.values()), compute_standardised_difference(samples)]
    elif known.nunique() <= MAX_LEVEL_COUNT:
        levels = format_levels(known)
        for level in sort_levels(levels):
            indicators = (levels == level).astype(float)
            samples = {group: indicators[is_member] for group, is_member in memberships.items()}
            yield [f"{name}: {level}", *map(format_count, samples.values()), compute_standardised_difference(samples)]
    else:
        return
    if len(known) < len(column):
        yield [f"{name}: unknown", *(f"{column[is_member].isna().sum():,}" for is_member in memberships.values()), None]


def tabulate_characteristics(people: pd.DataFrame, groups: pd.Series) -> pd.DataFrame:
    """Describe each column of `people` in each category of `groups`, after a row that counts the people."""
    names = list(groups.cat.categories)
    memberships = {name: groups == name for name in names}
    rows: list[TableRow] = [["people", *(f"{is_member.sum():,}" for is_member in memberships.values()), None]]
    for name, column in people.items():
        rows.extend(describe_characteristic(str(name), column, memberships))
    return pd.DataFrame(rows, columns=["characteristic", *names, "standardised difference"])


def build_table_one(images: pd.DataFrame, metadata: pd.DataFrame, grouping: Grouping) -> pd.DataFrame:
    """Describe the people who have a gradable photograph, once in each of their groups, at their first visit in it."""
    is_included = images["gradable"] & grouping.is_counted
    labels = grouping.labels[is_included].cat.remove_unused_categories()
    included = images[is_included]
    keys = included["person"] * len(labels.cat.categories) + labels.cat.codes
    columns = (
        metadata[is_included]
        .drop(columns=grouping.column, errors="ignore")
        .assign(**{"photograph quality": included["quality"]})
    )
    people = collapse_first_visit(columns, keys, included["visit_order"])
    return tabulate_characteristics(people, labels.groupby(keys).first())
