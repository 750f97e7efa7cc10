import numpy as np
import pandas as pd
import pytest

from retigraph.cohort.statistics.agreement import (
    GradedImage,
    GradingPair,
    compute_agreement,
    compute_cohen_kappa,
    compute_intraclass_correlation,
)


def build_grading(avr, gradable=True):
    return GradedImage(avr, None, None, None, None, reviewed_by="Grader 1", corrections=0, gradable=gradable)


def test_intraclass_correlation_matches_shrout_and_fleiss_example():
    ratings = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    assert compute_intraclass_correlation(np.array(ratings, float)) == pytest.approx(0.29, abs=0.005)


def test_kappa_matches_worked_example():
    first, second = np.repeat([[1, 1], [1, 0], [0, 1], [0, 0]], [20, 5, 10, 15], axis=0).T
    assert compute_cohen_kappa(pd.Series(first), pd.Series(second)) == pytest.approx(0.4)


def test_measures_are_compared_only_where_both_gradings_are_gradable():
    pairs = [GradingPair("d", "a", build_grading(avr), build_grading(avr + 0.1)) for avr in (0.5, 0.7)]
    pairs.append(GradingPair("d", "b", build_grading(0.6), build_grading(9, gradable=False)))
    agreement = compute_agreement(pairs)
    assert (agreement.image_count, agreement.same_verdict_count, agreement.same_grader_count) == (3, 2, 3)
    assert agreement.measures.iloc[0, 1:].tolist() == pytest.approx([2, 0.8, 0.1, 0.1, 0.1])
