"""Estimate the association between an exposure and each measure, comparing only like photographs."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pandas as pd

from retigraph.catalogue.measure import Measure
from retigraph.cohort.statistics.regression import (
    Codes,
    Coefficient,
    Heterogeneity,
    compute_heterogeneity,
    fit_within_strata,
)
from retigraph.cohort.statistics.transforms import Transform, choose_transform
from retigraph.cohort.statistics.variables import Variable, VariableSpecification, encode_variable
from retigraph.core.errors import InputError

MAX_EXPOSURE_LEVEL_COUNT = 12
MAX_COVARIATE_LEVEL_COUNT = 30
MIN_SUBJECT_COUNT = 3  # per level, or in all for a slope
MIN_DEGREES_OF_FREEDOM = 2
MAX_LISTED_DATASET_COUNT = 3
AUTOMATIC_COVARIATES = ("camera", "kind", "centred_on", "quality")
# An exposure that every person can have several levels of is compared within these columns too.
PAIRING_COLUMNS = {"visit": ("person", "eye"), "visit_order": ("person", "eye"), "eye": ("person", "visit_order")}

type Factors = Mapping[str, tuple[str, ...]]  # the name of each factor that defines the strata, and its columns


@dataclass(frozen=True)
class Model:
    """The right-hand side of the regression, apart from the strata and `quality`, which are always included."""

    exposure: Variable
    covariates: tuple[Variable, ...] = ()

    @property
    def is_paired(self) -> bool:
        """Whether the exposure is compared within each person."""
        return self.exposure.name in PAIRING_COLUMNS

    @property
    def adjusts_for_quality(self) -> bool:
        return self.exposure.name != "quality"

    @property
    def covariate_names(self) -> list[str]:
        return ["photograph quality"] * self.adjusts_for_quality + [covariate.name for covariate in self.covariates]


@dataclass(frozen=True)
class Estimate:
    """One term's coefficient in one set of photographs, or the `reason` why there is none.

    `subject_count` and `image_count` are those in the fit. `excluded_subject_count` people have the measure, but lack a
    covariate or have no photograph in a stratum in which the exposure varies.
    """

    coefficient: Coefficient | None
    subject_count: int
    image_count: int
    excluded_subject_count: int
    reason: str | None = None


@dataclass(frozen=True)
class Association:
    """One measure against one term of the exposure.

    `outcome_sd` is the transformed measure's SD within one camera and field. `by_dataset` is empty if the photographs
    form a single study. `adjusted_p_value` is Holm's, over all the associations that were estimated together.
    """

    measure: Measure
    transform: Transform
    outcome_sd: float
    term: str
    reference: str | None
    pooled: Estimate
    by_dataset: Mapping[str, Estimate]
    heterogeneity: Heterogeneity | None
    adjusted_p_value: float | None = None


def build_model(
    images: pd.DataFrame,
    columns: pd.DataFrame,
    exposure: VariableSpecification,
    covariates: Sequence[VariableSpecification],
) -> Model:
    """Encode the `exposure` and `covariates`, which name `columns`, for the gradable photographs `images`."""

    def encode(specification: VariableSpecification, max_level_count: int) -> Variable:
        order = images["visit_order"] if specification.column == "visit" else None
        return encode_variable(specification, columns.loc[images.index, specification.column], max_level_count, order)

    if images.empty:
        raise InputError("no photograph is gradable")
    encoded_exposure = encode(exposure, MAX_EXPOSURE_LEVEL_COUNT)
    if not encoded_exposure.terms:
        raise InputError(f"{exposure.column} is {encoded_exposure.levels[0]!r} in every gradable photograph")
    added = [covariate for covariate in covariates if covariate.column not in AUTOMATIC_COVARIATES]
    return Model(encoded_exposure, tuple(encode(covariate, MAX_COVARIATE_LEVEL_COUNT) for covariate in added))


def estimate_associations(images: pd.DataFrame, model: Model, measures: Sequence[Measure]) -> list[Association]:
    """Fit `model` for each of `measures`, in each study and pooled.

    Parameters
    ----------
    images : pandas.DataFrame
        Gradable photographs with the columns of an image frame. The model's variables share its index.
    model : Model
    measures : sequence of Measure

    Returns
    -------
    list of Association
        One per measure and term of the exposure.
    """
    images = images[model.exposure.values.notna()]
    keys = build_keys(images, assign_studies(images, model.exposure))
    associations = [
        association for measure in measures for association in estimate_measure(keys, images, model, measure)
    ]
    return adjust_p_values(associations)


def assign_studies(images: pd.DataFrame, exposure: Variable) -> pd.Series:
    """Return the name of each photograph's study, within which it is compared.

    Datasets that share subjects are one study. So are all those that have no comparison of their own, such as one
    dataset of cases and one of controls.
    """
    extremes = exposure.values.loc[images.index].groupby(images["namespace"]).agg(["min", "max"])
    has_comparison = extremes["min"] < extremes["max"]
    if exposure.levels:
        has_comparison &= extremes["min"] == 0
    study_ids = images["namespace"].where(images["namespace"].map(has_comparison).astype(bool), "")
    names = {study_id: join_names(datasets) for study_id, datasets in images["dataset"].groupby(study_ids)}
    return study_ids.map(names)


def join_names(datasets: pd.Series) -> str:
    names = sorted(datasets.unique())
    omitted_count = len(names) - MAX_LISTED_DATASET_COUNT
    return " + ".join(names[:MAX_LISTED_DATASET_COUNT] + [f"{omitted_count} more"] * (omitted_count > 0))


def build_keys(images: pd.DataFrame, studies: pd.Series) -> pd.DataFrame:
    """Return the columns that select and stratify the rows of `images`, as integer codes where that is faster."""
    names = ("person", "eye", "visit_order", "camera", "camera_format", "kind", "centred_on", "scale_source")
    keys = pd.DataFrame({name: images[name].factorize(use_na_sentinel=False)[0] for name in names}, images.index)
    contents = images["content"].factorize()[0]
    return keys.assign(
        study=studies.factorize()[0],
        study_name=studies.astype("category"),
        quality=images["quality"].fillna(images["quality"].mean()).fillna(0),
        content=np.where(contents < 0, -1 - np.arange(len(images)), contents),
    )


def list_factors(model: Model, measure: Measure) -> Factors:
    factors: dict[str, tuple[str, ...]] = {"camera": ("camera",), "field": ("kind", "centred_on")}
    if measure.depends_on_scale:
        factors["scale source"] = ("scale_source",)
    factors["dataset"] = ("study",)
    if model.is_paired:
        factors["person"] = PAIRING_COLUMNS[model.exposure.name]
    return factors


def estimate_measure(keys: pd.DataFrame, images: pd.DataFrame, model: Model, measure: Measure) -> Iterator[Association]:
    """Yield the association of `measure` with each term of the exposure, without an adjusted p-value."""
    transform = choose_transform(measure)
    rows = keys.assign(outcome=transform.apply(images[measure.name]), exposure=model.exposure.values)
    pooled = estimate_terms(rows, model, measure)
    studies = rows.groupby("study_name", observed=True) if rows["study"].nunique() > 1 else ()
    by_study = {str(name): estimate_terms(study_rows, model, measure) for name, study_rows in studies}
    reference = model.exposure.levels[0] if model.exposure.levels else None
    stratum_means = rows.groupby(["camera", "kind", "centred_on"])["outcome"].transform("mean")
    outcome_sd = float((rows["outcome"] - stratum_means).std())
    for index, term in enumerate(model.exposure.terms):
        by_dataset = {name: estimates[index] for name, estimates in by_study.items()}
        coefficients = [estimate.coefficient for estimate in by_dataset.values() if estimate.coefficient]
        heterogeneity = compute_heterogeneity(coefficients)
        yield Association(measure, transform, outcome_sd, term, reference, pooled[index], by_dataset, heterogeneity)


def estimate_terms(rows: pd.DataFrame, model: Model, measure: Measure) -> list[Estimate]:
    """Fit one regression to `rows`, which have the columns of `build_keys`, `outcome` and `exposure`."""
    factors = list_factors(model, measure)
    measured = rows[rows["outcome"].notna()].drop_duplicates("content")
    complete = measured
    for covariate in model.covariates:
        complete = complete[covariate.values.loc[complete.index].notna()]
    compared = select_compared_rows(complete, factors)
    subject_count = compared["person"].nunique()
    empty = Estimate(None, subject_count, len(compared), measured["person"].nunique() - subject_count)
    term_indices = range(len(model.exposure.terms))
    if reason := find_data_problem(measured, complete, model, measure):
        return [replace(empty, reason=reason) for _ in term_indices]
    coefficients = fit_model(compared, model, factors) if len(compared) else [None for _ in term_indices]
    reasons = [
        describe_imprecision(coefficient, compared, model.exposure, index)
        if coefficient
        else describe_confounding(complete, model, factors, index)
        for index, coefficient in enumerate(coefficients)
    ]
    return [
        replace(empty, reason=reason) if reason else replace(empty, coefficient=coefficient)
        for coefficient, reason in zip(coefficients, reasons, strict=True)
    ]


def label_strata(rows: pd.DataFrame, factors: Factors) -> Codes:
    """Return an integer per row that is equal for rows that agree in every column of `factors`."""
    labels = np.zeros(len(rows), np.intp)
    for column in chain.from_iterable(factors.values()):
        codes = rows[column].to_numpy()
        labels = pd.factorize(labels * (codes.max(initial=0) + 1) + codes)[0]
    return labels


def select_compared_rows(rows: pd.DataFrame, factors: Factors) -> pd.DataFrame:
    """Return the rows of the strata in which the exposure varies. The others say nothing about it."""
    exposures = rows["exposure"].groupby(label_strata(rows, factors))
    return rows[exposures.transform("min") < exposures.transform("max")]


def fit_model(rows: pd.DataFrame, model: Model, factors: Factors) -> list[Coefficient | None]:
    covariates = [covariate.build_design(rows.index) for covariate in model.covariates]
    covariates.append(rows[["quality"] if model.adjusts_for_quality else []].to_numpy(float))
    return fit_within_strata(
        outcome=rows["outcome"].to_numpy(),
        terms=model.exposure.build_design(rows.index),
        covariates=np.column_stack(covariates),
        strata=label_strata(rows, factors),
        people=rows["person"].to_numpy(),
    )


def find_data_problem(measured: pd.DataFrame, complete: pd.DataFrame, model: Model, measure: Measure) -> str | None:
    """Return why no term can be estimated, whatever the exposure's distribution; or None."""
    if measured.empty:
        return f"no gradable photograph has both {measure.name} and {model.exposure.name}"
    if complete.empty:
        return f"no photograph has all of {', '.join(covariate.name for covariate in model.covariates)}"
    if measure.name in (variable.name for variable in (model.exposure, *model.covariates)):
        return f"{measure.name} is also the exposure or a covariate"
    if measure.unit == "px" and len(complete.drop_duplicates(["camera", "camera_format"])) > 1:
        return "pixels differ between cameras; use a measure in microns"
    return None


def describe_confounding(rows: pd.DataFrame, model: Model, factors: Factors, term_index: int) -> str:
    """Return why a term is not estimable in `rows`, naming the factor that it cannot be separated from."""
    exposure = model.exposure
    variation = f"different values of {exposure.name}"
    if exposure.levels:
        rows = rows[rows["exposure"].isin([0, term_index + 1])]
        variation = f"both {exposure.terms[term_index]!r} and {exposure.levels[0]!r}"
    if rows["exposure"].nunique() < 2:
        return f"the photographs with this measure do not include {variation}"
    candidates = [{name: columns} for name, columns in factors.items()] + [dict(factors)]
    for candidate in candidates:
        if select_compared_rows(rows, candidate).empty:
            name = ", ".join(candidate)
            scope = name if len(candidate) == 1 else "combination of them"
            return f"{exposure.name} cannot be separated from {name}: no {scope} has {variation}"
    return f"{exposure.name} cannot be separated from the covariates ({', '.join(model.covariate_names)})"


def describe_imprecision(
    coefficient: Coefficient, rows: pd.DataFrame, exposure: Variable, term_index: int
) -> str | None:
    """Return why `rows` cannot support an interval for `coefficient`, or None if they can."""
    groups = {"": rows}
    if exposure.levels:
        groups = {f" with {exposure.levels[code]!r}": rows[rows["exposure"] == code] for code in (0, term_index + 1)}
    for description, group in groups.items():
        if (count := group["person"].nunique()) < MIN_SUBJECT_COUNT:
            return (
                f"too few people{description} can be compared within one camera and field: "
                f"{count}, and the minimum is {MIN_SUBJECT_COUNT}"
            )
    if coefficient.degrees_of_freedom < MIN_DEGREES_OF_FREEDOM:
        return f"too few people can be compared: under {MIN_DEGREES_OF_FREEDOM} degrees of freedom remain"
    if math.isclose(rows["outcome"].std(), 0, abs_tol=1e-12) or not coefficient.standard_error:
        return "the measure does not vary"
    return None


def adjust_p_values(associations: Sequence[Association]) -> list[Association]:
    """Set `adjusted_p_value` by Holm's method, which holds for correlated measures."""
    from statsmodels.stats.multitest import multipletests

    p_values = {
        index: association.pooled.coefficient.p_value
        for index, association in enumerate(associations)
        if association.pooled.coefficient
    }
    adjusted = list(p_values.values())
    if len(adjusted) > 1:
        adjusted = multipletests(adjusted, method="holm")[1].tolist()
    by_index = dict(zip(p_values, adjusted, strict=True))
    return [
        replace(association, adjusted_p_value=by_index.get(index)) for index, association in enumerate(associations)
    ]
