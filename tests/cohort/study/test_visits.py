from datetime import date

import pytest

from retigraph import InputError
from retigraph.cohort.study.metadata import Metadata, derive_dataset
from retigraph.cohort.study.records import StudyImage
from retigraph.cohort.study.visits import choose_visit_spellings
from retigraph.tables.cells import Conventions
from retigraph.tables.layout import build_table


def compute_order(visits, visit_order=(), day_first=None, **columns):
    """Return the `visit_order` of one subject's `visits`. The rows are given in reverse."""
    names = [f"image {len(visits) - index}" for index in range(len(visits))]
    cells = {"image": names, "subject": ["s"] * len(visits), "visit": visits} | columns
    table = build_table({name: column[::-1] for name, column in cells.items()}, range(len(visits)))
    metadata = Metadata(table, None, visit_order, Conventions(day_first=day_first))
    derived, _ = derive_dataset("d", [StudyImage("d", name) for name in reversed(names)], metadata)
    return [derived.images["d", name].visit_order for name in names]


@pytest.mark.parametrize(
    "visits",
    [
        [-1, 2, 10],
        [0.25, 0.5, 1.0, 1.5],
        [1.75, 2.25],
        [90, 365, 1095],
        [2019, 2020],
        [date(2019, 12, 1), date(2020, 1, 5)],
        ["V2", "v03", "V10"],
        ["1.1", "1.2", "1.9", "1.10", "2"],
        ["C1D8", "C2D1"],
        ["baseline", "day 10", "Week 2", "6m", "12 months", "Y2"],
        ["screening", "day -7", "Baseline", "day 1", "final"],
        ["month 0", "month 6", "1 year follow-up"],
        ["baseline", "follow-up"],
        ["baseline", "FU2", "FU10", "end of study"],
        ["baseline", "15012023", "final"],
        ["pre", "post"],
        ["2019 Q4", "2020 Q1"],
        ["Q4 2019", "Q1 2020"],
        ["Q4 19", "Q1 20"],
        ["11/2019", "03/2020"],
        ["15012023", "01022024"],
        [15012023, 1022024],
        ["12312023", "01152024"],
        [20231215, 20240102],
        [201912, 202001],
        [112019, 102020],
        ["15_01_2023", "01_02_2024"],
        ["first visit", "second visit", "fourth visit"],
        ["IV", "V", "IX"],
    ],
    ids=str,
)
def test_visit_names_are_ordered(visits):
    assert compute_order(visits) == list(range(1, len(visits) + 1))


@pytest.mark.parametrize(
    "visits",
    [
        ["washout", "dosing"],
        ["1.2", "1.10"],
        ["V2", "6 months"],
        ["12 months", "1 year"],
        ["baseline", "day 0"],
        ["12/19", "01/20"],
        ["1219", "0120"],
        ["W52 19", "W01 20"],
        ["Nov", "Feb"],
        ["151223", "010224"],
        ["02012024", "01022024"],
        ["45012023", "01022024"],
    ],
    ids=str,
)
def test_unclear_order_requires_visit_order(visits):
    with pytest.raises(InputError, match="--visit-order"):
        compute_order(visits)
    assert compute_order(visits, visit_order=[visit.upper() for visit in visits]) == [1, 2]


def test_dates_option_orders_compact_dates():
    assert compute_order(["02012024", "01022024"], day_first=True) == [1, 2]
    assert compute_order(["02012024", "01022024"], day_first=False) == [2, 1]
    assert compute_order(["151223", "010224"], day_first=True) == [1, 2]


def test_visit_dates_outrank_names_but_other_dates_do_not():
    early = date(2020, 1, 1)
    late = date(2021, 1, 1)
    assert compute_order(["V1", "V2"], born=[early, early], seen=[late, early]) == [2, 1]
    assert compute_order(["V1", "V2"], born=[early, early]) == [1, 2]
    assert compute_order(["V1", "V2"], seen=[early, late], billed=[late, early]) == [1, 2]
    assert compute_order(["V1", "V2"], graded_on=[late, early]) == [1, 2]


def test_visit_order_must_list_every_visit():
    with pytest.raises(InputError, match="omits 'V2'"):
        compute_order(["V1", "V2"], visit_order=["V 2", "v1"])


def test_spellings_of_one_visit_are_unified():
    assert choose_visit_spellings({1, "01", "extra"}) == {"1": "1", "extra": "extra"}
    assert choose_visit_spellings({1, 2.5}) == {"1": 1, "2.5": 2.5}
