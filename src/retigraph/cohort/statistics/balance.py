"""Cross a grouping with camera, field, quality and missing values, any of which can imitate a group difference."""

import pandas as pd

from retigraph.cohort.statistics.audit import AuditSection
from retigraph.cohort.statistics.grouping import MISSING_GROUP, Grouping
from retigraph.cohort.statistics.image_frame import MAIN_MEASURES

NO_GRADABLE_PHOTOGRAPH = "No photograph is gradable."


def count_people_by_factor(gradable: pd.DataFrame, groups: pd.Series, factor: str, title: str) -> pd.DataFrame:
    """Count each group's people for each value of the column `factor`, and flag the values with a single group."""
    values = gradable[factor].astype(object).fillna(MISSING_GROUP).rename(title)
    counts = gradable["person"].groupby([values, groups], observed=True).nunique().unstack(fill_value=0)
    counts = counts.reindex(columns=list(groups.cat.categories), fill_value=0)
    counts = counts.loc[counts.sum(axis=1).sort_values(ascending=False, kind="stable").index]
    is_present = counts.drop(columns=MISSING_GROUP, errors="ignore") > 0
    notes = [f"only {row.idxmax()}" if row.sum() == 1 and len(row) > 1 else None for _, row in is_present.iterrows()]
    counts.insert(len(counts.columns), "confounded", notes, allow_duplicates=True)
    return counts.reset_index(allow_duplicates=True).rename_axis(columns=None)


def summarise_quality(images: pd.DataFrame, groups: pd.Series) -> pd.DataFrame:
    images = images.assign(gradable_quality=images["quality"].where(images["gradable"]))
    summary = images.groupby(groups.rename("group"), observed=True).agg(
        people=("person", "nunique"),
        photographs=("image", "size"),
        gradable=("gradable", "sum"),
        share_gradable=("gradable", "mean"),
        mean_quality=("gradable_quality", "mean"),
    )
    return summary.reset_index()


def count_missing_values(gradable: pd.DataFrame, groups: pd.Series) -> pd.DataFrame:
    """Count each group's gradable photographs that lack a main measure, for the measures that any of them lacks."""
    is_missing = gradable[[measure.name for measure in MAIN_MEASURES]].isna()
    rows = [
        (name, group, len(flags), flags.sum(), flags.mean())
        for name, column in is_missing.items()
        if column.any()
        for group, flags in column.groupby(groups, observed=True)
    ]
    return pd.DataFrame(rows, columns=["measure", "group", "gradable", "missing", "share_missing"])


def audit_balance(images: pd.DataFrame, grouping: Grouping) -> list[AuditSection]:
    """Return the sections that `audit --by` adds. `images` is an image frame without duplicates."""
    gradable = images[images["gradable"]]
    groups = grouping.labels[gradable.index]
    explanation = "People with a gradable photograph. A row with only one group allows no comparison."
    factors = {"camera": "camera", "stratum": "field", "scale_source": "scale source"}
    return [
        *(
            AuditSection(
                f"{title.capitalize()} by {grouping.column}",
                explanation,
                count_people_by_factor(gradable, groups, factor, title),
                NO_GRADABLE_PHOTOGRAPH,
                has_user_headings=True,
            )
            for factor, title in factors.items()
        ),
        AuditSection(
            f"Quality by {grouping.column}",
            "The mean is over gradable photographs. A group that loses more photographs may lose its worst eyes.",
            summarise_quality(images, grouping.labels),
        ),
        AuditSection(
            f"Missing values by {grouping.column}",
            "Gradable photographs that lack a main measure.",
            count_missing_values(gradable, groups),
        ),
    ]
