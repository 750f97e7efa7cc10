import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.meta_analysis import combine_effects
from statsmodels.stats.oneway import anova_oneway

from retigraph.cohort.statistics.regression import Coefficient, compute_heterogeneity, fit_within_strata


def compute_dense_cr2(outcome, design, people):
    """Return the first coefficient's CR2 standard error and degrees of freedom, from the full matrices."""
    root_weights = np.bincount(people)[people] ** -0.5
    design = design * root_weights[:, None]
    influence = np.linalg.pinv(design)[0]
    residual_maker = np.eye(len(design)) - design @ np.linalg.pinv(design)
    columns = []
    for person in np.unique(people):
        rows = np.flatnonzero(people == person)
        eigenvalues, eigenvectors = np.linalg.eigh(residual_maker[np.ix_(rows, rows)])
        eigenvectors = eigenvectors[:, eigenvalues > 1e-9]
        inverse_root = eigenvectors / np.sqrt(eigenvalues[eigenvalues > 1e-9]) @ eigenvectors.T
        columns.append(residual_maker[:, rows] @ inverse_root @ influence[rows])
    columns = np.array(columns)
    eigenvalues = np.linalg.eigvalsh(columns @ columns.T)
    return np.linalg.norm(columns @ (outcome * root_weights)), eigenvalues.sum() ** 2 / (eigenvalues**2).sum()


@pytest.mark.parametrize("strata_are_people", [False, True])
def test_fit_equals_weighted_least_squares_with_dense_cr2(strata_are_people):
    rng = np.random.default_rng(0)
    people = rng.permutation(np.repeat(np.arange(25), rng.integers(1, 6, 25)))
    strata = people if strata_are_people else rng.integers(0, 4, len(people))
    terms, covariates = rng.normal(size=(2, len(people), 2))
    outcome = rng.normal(size=len(people)) + rng.normal(size=25)[people] + strata
    design = np.column_stack([terms, covariates, pd.get_dummies(strata)]).astype(float)

    first, second = fit_within_strata(outcome, terms, covariates, strata, people)

    expected = sm.WLS(outcome, design, weights=1 / np.bincount(people)[people]).fit()
    assert [first.estimate, second.estimate] == pytest.approx(expected.params[:2])
    assert (first.standard_error, first.degrees_of_freedom) == pytest.approx(compute_dense_cr2(outcome, design, people))


def test_two_equal_groups_of_single_photographs_give_students_t_test():
    outcome = np.random.default_rng(1).normal(size=12)
    exposure = np.repeat([1.0, 0.0], 6)[:, None]

    (coefficient,) = fit_within_strata(outcome, exposure, np.empty((12, 0)), np.zeros(12, int), np.arange(12))

    expected = stats.ttest_ind(outcome[:6], outcome[6:])
    assert coefficient.degrees_of_freedom == pytest.approx(10)
    assert coefficient.p_value == pytest.approx(expected.pvalue)
    assert coefficient.interval == pytest.approx(tuple(expected.confidence_interval()))


def test_redundant_covariates_are_ignored_and_collinear_terms_have_no_coefficient():
    rng = np.random.default_rng(2)
    outcome, exposure, age = rng.normal(size=(3, 40))
    strata = np.arange(40) % 2
    people = np.arange(40) // 2
    terms = np.column_stack([exposure, 1950 - age, strata * 0.1])
    covariates = np.column_stack([age, 12 * age, np.full(40, 0.7)])

    coefficients = fit_within_strata(outcome, terms, covariates, strata, people)

    (expected,) = fit_within_strata(outcome, exposure[:, None], age[:, None], strata, people)
    assert coefficients[1:] == [None, None]
    assert coefficients[0].interval == pytest.approx(expected.interval)


def test_coefficient_that_one_person_determines_has_no_degrees_of_freedom():
    outcome = np.random.default_rng(3).normal(size=30)
    (coefficient,) = fit_within_strata(outcome, np.eye(30)[:, :1], np.empty((30, 0)), np.zeros(30, int), np.arange(30))
    assert coefficient.degrees_of_freedom == 0


def test_heterogeneity_equals_statsmodels_i_squared_and_welch_anova():
    rng = np.random.default_rng(4)
    samples = [rng.normal(mean, sd, size) for mean, sd, size in [(0, 1, 8), (2, 3, 15), (1, 0.5, 6)]]
    coefficients = [Coefficient(sample.mean(), stats.sem(sample), len(sample) - 1) for sample in samples]

    heterogeneity = compute_heterogeneity(coefficients)

    means = np.array([sample.mean() for sample in samples])
    variances = np.array([stats.sem(sample) ** 2 for sample in samples])
    assert heterogeneity.i_squared == pytest.approx(combine_effects(means, variances).i2)
    assert heterogeneity.p_value == pytest.approx(anova_oneway(samples, use_var="unequal").pvalue)
    assert compute_heterogeneity(coefficients[:1]) is None
    assert compute_heterogeneity([coefficients[0]] * 2).i_squared == 0
