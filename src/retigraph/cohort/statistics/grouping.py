"""Divide photographs into the groups that `--by COLUMN` compares."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from retigraph.cohort.statistics.variables import format_level, format_levels, is_continuous, is_numeric, sort_levels

MAX_GROUP_COUNT = 12
OTHER_GROUP = "(other)"
MISSING_GROUP = "(none)"
VISIT_COLUMNS = ("visit", "visit_order")


@dataclass(frozen=True)
class Grouping:
    """Each photograph's group. Both series have the index of the image frame.

    Attributes
    ----------
    column : str
    labels : pandas.Series
        Categorical, in display order.
    is_counted : pandas.Series
        False for the later visits if `column` is numeric, so that a person who ages stays in one group.
    """

    column: str
    labels: pd.Series
    is_counted: pd.Series


def assign_groups(images: pd.DataFrame, name: str, column: pd.Series) -> Grouping:
    """Group the image frame `images` by the values in `column`.

    Text gives its MAX_GROUP_COUNT commonest values. A continuous number is averaged over each person's first visit,
    and is cut into quartiles of the people if it has more values than that.
    """
    is_counted = pd.Series(True, images.index)
    order = images["visit_order"] if name == "visit" else None
    if name not in VISIT_COLUMNS and column.notna().any() and is_numeric(column):
        is_counted = is_at_first_visit(images, column)
        if is_continuous(column):
            by_person = column[is_counted].astype(float).groupby(images["person"]).mean().dropna()
            order = images["person"].map(by_person)
            column = images["person"].map(
                name_quartiles(by_person) if by_person.nunique() > MAX_GROUP_COUNT else by_person
            )
    return Grouping(name, build_labels(format_levels(column), order, images.index), is_counted)


def is_at_first_visit(images: pd.DataFrame, column: pd.Series) -> pd.Series:
    """Mark each person's first visit, preferring visits with a value in `column`, and then with a gradable image."""
    visits = images["visit_order"].fillna(math.inf)
    preference = 2 * column.notna() + images["gradable"]
    is_preferred = preference == preference.groupby(images["person"]).transform("max")
    return visits == visits.where(is_preferred).groupby(images["person"]).transform("min")


def name_quartiles(values: pd.Series) -> pd.Series:
    """Return each value's quartile, named by its least and greatest value with enough digits to tell them apart."""
    quartiles = pd.Series(np.searchsorted(np.quantile(values, [0.25, 0.5, 0.75]), values), values.index)
    bounds = values.groupby(quartiles).agg(["min", "max"])
    edges = np.unique(bounds).tolist()
    digit_count = next(count for count in range(4, 18) if len({f"{edge:.{count}g}" for edge in edges}) == len(edges))
    texts = {edge: format_level(edge if edge.is_integer() else float(f"{edge:.{digit_count}g}")) for edge in edges}
    names = {
        quartile: texts[low] if low == high else f"{texts[low]} to {texts[high]}"
        for quartile, low, high in bounds.itertuples()
    }
    return quartiles.map(names)


def build_labels(names: pd.Series, order: pd.Series | None, index: pd.Index) -> pd.Series:
    """Return `names` as a categorical over `index`, with rare names as OTHER_GROUP and absent ones as MISSING_GROUP."""
    is_common = names.isin(names.value_counts().index[:MAX_GROUP_COUNT])
    categories = dict.fromkeys([*sort_levels(names[is_common], order), OTHER_GROUP, MISSING_GROUP])
    labels = names.where(is_common, OTHER_GROUP).reindex(index, fill_value=MISSING_GROUP)
    return labels.astype(pd.CategoricalDtype(list(categories))).cat.remove_unused_categories()


def index_groups(images: pd.DataFrame, labels: pd.Series) -> dict[tuple[str, str], str]:
    """Return `labels`, except MISSING_GROUP, keyed by the dataset and name in `images` and ordered by group."""
    labels = labels[labels != MISSING_GROUP].sort_values(kind="stable")
    keys = zip(images.loc[labels.index, "dataset"], images.loc[labels.index, "image"], strict=True)
    return dict(zip(keys, labels, strict=True))
