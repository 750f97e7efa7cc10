"""Associations as the tables that `Store.associate` returns and `retigraph associate` prints."""

from collections.abc import Sequence

import pandas as pd

from retigraph.cohort.statistics.association import Association, Estimate

POOLED = "(pooled)"
FLOAT_COLUMNS = (
    "estimate",
    "ci_low",
    "ci_high",
    "p_value",
    "adjusted_p_value",
    "i_squared",
    "heterogeneity_p_value",
    "standard_error",
    "degrees_of_freedom",
)


def describe_estimate(estimate: Estimate) -> dict[str, object]:
    coefficient = estimate.coefficient
    return {
        "estimate": coefficient and coefficient.estimate,
        "ci_low": coefficient and coefficient.interval[0],
        "ci_high": coefficient and coefficient.interval[1],
        "p_value": coefficient and coefficient.p_value,
        "subject_count": estimate.subject_count,
        "image_count": estimate.image_count,
        "excluded_subject_count": estimate.excluded_subject_count,
        "standard_error": coefficient and coefficient.standard_error,
        "degrees_of_freedom": coefficient and coefficient.degrees_of_freedom,
        "reason": estimate.reason,
    }


def describe_term(association: Association) -> dict[str, object]:
    return {
        "measure": association.measure.name,
        "term": association.term,
        "reference": association.reference,
        "unit": association.transform.describe_unit(association.measure),
    }


def describe_pooled(association: Association) -> dict[str, object]:
    heterogeneity = association.heterogeneity
    return describe_estimate(association.pooled) | {
        "adjusted_p_value": association.adjusted_p_value,
        "i_squared": heterogeneity and heterogeneity.i_squared,
        "heterogeneity_p_value": heterogeneity and heterogeneity.p_value,
    }


def describe_datasets(association: Association) -> list[dict[str, object]]:
    return [{"dataset": name} | describe_estimate(estimate) for name, estimate in association.by_dataset.items()]


def tabulate_associations(associations: Sequence[Association]) -> pd.DataFrame:
    """Return a row per measure and term, with each dataset's own estimate as a list of dicts in `by_dataset`."""
    rows = [
        describe_term(association) | describe_pooled(association) | {"by_dataset": describe_datasets(association)}
        for association in associations
    ]
    return pd.DataFrame(rows).astype(dict.fromkeys(FLOAT_COLUMNS, float))


def tabulate_by_dataset(associations: Sequence[Association]) -> pd.DataFrame:
    """Return each pooled row, with `dataset` set to POOLED, followed by a row for each dataset's own estimate."""
    rows = [
        describe_term(association) | row
        for association in associations
        for row in [{"dataset": POOLED} | describe_pooled(association), *describe_datasets(association)]
    ]
    return pd.DataFrame(rows).astype(dict.fromkeys(FLOAT_COLUMNS, float))
