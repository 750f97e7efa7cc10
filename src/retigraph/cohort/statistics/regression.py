"""Linear regression within strata, with small-sample cluster-robust intervals.

Each person has a total weight of 1, and each stratum has its own intercept. The variance is the bias-reduced
cluster-robust estimator CR2 with Satterthwaite degrees of freedom (Bell and McCaffrey 2002). statsmodels fits the
coefficients; it does not provide CR2.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from retigraph.core.arrays import Floats

type Codes = NDArray[np.intp]

CONFIDENCE_LEVEL = 0.95
RANK_TOLERANCE = 1e-9  # eigenvalue, or relative sum of squares, that counts as zero
MIN_ESTIMABLE_VARIANCE_FRACTION = 0.9  # below 1 only if a single person determines part of a coefficient


@dataclass(frozen=True)
class Coefficient:
    """An estimate with its t distribution. `degrees_of_freedom` is 0 if the residuals cannot give its variance."""

    estimate: float
    standard_error: float
    degrees_of_freedom: float

    @property
    def interval(self) -> tuple[float, float]:
        """The confidence interval at `CONFIDENCE_LEVEL`."""
        half_width = special.stdtrit(self.degrees_of_freedom, (1 + CONFIDENCE_LEVEL) / 2) * self.standard_error
        return float(self.estimate - half_width), float(self.estimate + half_width)

    @property
    def p_value(self) -> float:
        """The two-sided p-value for a true coefficient of zero."""
        return float(2 * special.stdtr(self.degrees_of_freedom, -abs(self.estimate) / self.standard_error))


@dataclass(frozen=True)
class Heterogeneity:
    """How much independent estimates differ beyond their standard errors."""

    i_squared: float
    p_value: float


def fit_within_strata(
    outcome: Floats, terms: Floats, covariates: Floats, strata: Codes, people: Codes
) -> list[Coefficient | None]:
    """Regress `outcome` on `terms`, `covariates` and an intercept per stratum.

    Parameters
    ----------
    outcome : shape (row_count,)
    terms : shape (row_count, term_count)
        The columns whose coefficients are returned.
    covariates : shape (row_count, covariate_count)
        Constant and redundant columns are ignored.
    strata, people : shape (row_count,)
        Integer labels. Rows of one person may be correlated in any way.

    Returns
    -------
    list
        A coefficient per term, or None for a term that is collinear with the strata and the other columns.
    """
    from statsmodels.regression.linear_model import OLS

    people = np.unique(people, return_inverse=True)[1]
    root_weights = np.bincount(people)[people] ** -0.5
    stratum_basis = build_stratum_basis(strata, root_weights)
    design = remove_stratum_means(np.column_stack([terms, covariates]), stratum_basis, root_weights)
    independent, estimable = find_independent_columns(design)
    if not estimable[: terms.shape[1]].any():
        return [None] * terms.shape[1]

    response = remove_stratum_means(outcome[:, None], stratum_basis, root_weights)[:, 0]
    norms = np.linalg.norm(design[:, independent], axis=0)
    regressors = design[:, independent] / norms
    fit = OLS(response, regressors, hasconst=False).fit()
    design_basis = regressors @ np.linalg.cholesky(fit.normalized_cov_params)
    basis = sparse.hstack([stratum_basis, design_basis], format="csr")
    # Row i of `influences` maps `response` to the coefficient of column `independent[i]`.
    influences = fit.model.pinv_wexog / norms[:, None]
    indices = {term: independent.index(term) for term in range(terms.shape[1]) if estimable[term]}
    adjusted = adjust_for_leverage(influences[list(indices.values())].T, stratum_basis, design_basis, people)
    coefficients = {
        term: Coefficient(
            estimate=float(fit.params[index] / norms[index]),
            standard_error=float(np.linalg.norm(np.bincount(people, scores * fit.resid))),
            degrees_of_freedom=compute_degrees_of_freedom(influences[index], scores, basis, people),
        )
        for (term, index), scores in zip(indices.items(), adjusted.T, strict=True)
    }
    return [coefficients.get(term) for term in range(terms.shape[1])]


def build_stratum_basis(strata: Codes, root_weights: Floats) -> sparse.csr_array:
    """Return the weighted stratum indicators as orthonormal columns, shape (row_count, stratum_count)."""
    strata = np.unique(strata, return_inverse=True)[1]
    entries = root_weights / np.sqrt(np.bincount(strata, root_weights**2))[strata]
    return sparse.csr_array((entries, strata, np.arange(len(strata) + 1)))


def remove_stratum_means(columns: Floats, stratum_basis: sparse.csr_array, root_weights: Floats) -> Floats:
    """Return the weighted `columns` less their stratum means; exactly 0 for a column constant within strata."""
    weighted = (columns - columns[0]) * root_weights[:, None]
    centred = weighted - stratum_basis @ (stratum_basis.T @ weighted)
    return centred * ((centred**2).sum(axis=0) > RANK_TOLERANCE * (weighted**2).sum(axis=0))


def find_independent_columns(design: Floats) -> tuple[list[int], NDArray[np.bool_]]:
    """Return a maximal set of independent column indices, and for each column whether it is in every such set."""
    norms = np.linalg.norm(design, axis=0)
    norms[norms == 0] = 1
    correlations = design.T @ design / np.outer(norms, norms)

    def compute_rank(indices: list[int]) -> int:
        return int((np.linalg.eigvalsh(correlations[np.ix_(indices, indices)]) > RANK_TOLERANCE).sum())

    columns = range(design.shape[1])
    independent: list[int] = []
    for column in columns:
        if compute_rank([*independent, column]) > len(independent):
            independent.append(column)
    ranks_without = [compute_rank([other for other in columns if other != column]) for column in columns]
    return independent, np.array(ranks_without) < len(independent)


def group_rows_by_cluster_size(people: Codes) -> Iterator[Codes]:
    """Yield row indices of shape (person_count, size), once for each number of rows that a person has."""
    order = np.argsort(people, kind="stable")
    sizes = np.bincount(people)[people[order]]
    for size in np.unique(sizes):
        yield order[sizes == size].reshape(-1, size)


def adjust_for_leverage(
    influences: Floats, stratum_basis: sparse.csr_array, design_basis: Floats, people: Codes
) -> Floats:
    """Multiply each person's rows of `influences` by the inverse square root of their block of I - H.

    H is the hat matrix, whose orthonormal factors are `stratum_basis` and `design_basis`. The result has the shape of
    `influences`, (row_count, term_count).
    """
    adjusted = np.empty_like(influences)
    for rows in group_rows_by_cluster_size(people):
        strata = stratum_basis.indices[rows]
        entries = stratum_basis.data[rows]
        hat_blocks = (strata[:, :, None] == strata[:, None, :]) * entries[:, :, None] * entries[:, None, :]
        hat_blocks += design_basis[rows] @ design_basis[rows].mT
        eigenvalues, eigenvectors = np.linalg.eigh(np.eye(rows.shape[1]) - hat_blocks)
        inverse_roots = np.where(eigenvalues > RANK_TOLERANCE, eigenvalues, np.inf) ** -0.5
        adjusted[rows] = eigenvectors @ (inverse_roots[:, :, None] * (eigenvectors.mT @ influences[rows]))
    return adjusted


def compute_degrees_of_freedom(influence: Floats, adjusted: Floats, basis: sparse.csr_array, people: Codes) -> float:
    """Return Satterthwaite's degrees of freedom for one coefficient's CR2 variance.

    They are trace(P)^2 / trace(P^2), where P = B'(I - H)B and B has each person's `adjusted` influence as a column.
    P has a row per person, so only its factors are formed.
    """
    by_person = sparse.csr_array((adjusted, (people, np.arange(len(people)))))
    projections = by_person @ basis
    squares = np.bincount(people, adjusted**2)
    projected_squares = projections.power(2).sum(axis=1)
    trace = squares.sum() - projected_squares.sum()
    if trace < MIN_ESTIMABLE_VARIANCE_FRACTION * (influence @ influence):
        return 0.0
    trace_of_square = squares @ (squares - 2 * projected_squares) + (projections.T @ projections).power(2).sum()
    return float(trace**2 / trace_of_square)


def compute_heterogeneity(coefficients: Sequence[Coefficient]) -> Heterogeneity | None:
    """Return I-squared from Cochran's Q, and Welch's (1951) small-sample test of Q; None for a single estimate."""
    count = len(coefficients)
    if count < 2:
        return None
    estimates = np.array([coefficient.estimate for coefficient in coefficients])
    weights = np.array([coefficient.standard_error**-2 for coefficient in coefficients])
    degrees_of_freedom = np.array([coefficient.degrees_of_freedom for coefficient in coefficients])
    cochran_q = weights @ (estimates - np.average(estimates, weights=weights)) ** 2
    weight_noise = ((1 - weights / weights.sum()) ** 2 / degrees_of_freedom).sum() / (count**2 - 1)
    f_statistic = cochran_q / (count - 1) / (1 + 2 * (count - 2) * weight_noise)
    return Heterogeneity(
        i_squared=float(1 - (count - 1) / max(cochran_q, count - 1)),
        p_value=float(special.fdtrc(count - 1, 1 / (3 * weight_noise), f_statistic)),
    )
