import pandas as pd
import pytest

from retigraph.cohort.statistics.characteristics import build_table_one
from retigraph.cohort.statistics.grouping import assign_groups
from retigraph.cohort.statistics.image_frame import NUMERIC_MEASURES
from retigraph.cohort.statistics.participant_flow import compute_participant_flow
from retigraph.cohort.statistics.pooling import compute_distributions
from retigraph.cohort.statistics.summary import count_exclusions
from tests.cohort.statistics.frames import build_frame, parse_frame


def group_values(values):
    images = build_frame([{}] * len(values))
    return assign_groups(images, "column", pd.Series(values, dtype=object)).labels


def list_groups(values):
    return list(group_values(values).cat.categories)


def summarise(images, measure, by="dataset"):
    grouping = assign_groups(images, by, images[by])
    return compute_distributions(images, grouping, [NUMERIC_MEASURES[measure]])


def test_group_names_are_distinct_and_in_natural_order():
    assert list_groups([1234561.0, 1234560, None, 0.5]) == ["0.5", "1234560", "1234561", "(none)"]
    assert list_groups(["V10", "V2"]) == ["V2", "V10"]
    assert list_groups([None, None]) == ["(none)"]
    assert group_values([*"abcdefghijklmn", *"abcdefghijkl"]).value_counts()["(other)"] == 2


def test_visits_are_in_visit_order():
    images = parse_frame("visit visit_order", ("12 months", 2), ("baseline", 1))
    assert list(assign_groups(images, "visit", images["visit"]).labels.cat.categories) == ["baseline", "12 months"]


def test_many_numbers_become_quartiles():
    quartiles = group_values([4.6 + tenths / 10 for tenths in range(16)])
    assert list(quartiles.cat.categories) == ["4.6 to 4.9", "5 to 5.3", "5.4 to 5.7", "5.8 to 6.1"]
    assert quartiles.value_counts().tolist() == [4] * 4
    assert len(list_groups([1 + step * 1e-9 for step in range(16)])) == 4


@pytest.mark.parametrize("person_count", [4, 16])
def test_person_who_ages_is_in_one_band_with_their_first_visit(person_count):
    rows = [(str(person), visit, 40 + person + 9 * visit, visit) for person in range(person_count) for visit in (1, 2)]
    (distribution,) = summarise(parse_frame("subject visit_order age avr", *rows), "avr", by="age")
    assert [group.subject_count for group in distribution.groups] == [person_count / 4] * 4
    assert [(group.mean, group.excluded_subject_count) for group in distribution.groups] == [(1, 0)] * 4


def test_person_counts_once_by_mean_of_eyes_at_first_visit_with_value():
    images = parse_frame(
        "subject visit_order eye gradable avr",
        ("a", 1, "left", True, 0.6),
        ("a", 1, "left", True, 0.7),
        ("a", 1, "right", True, 0.75),
        ("a", 2, "left", True, 0.1),
        ("b", 1, "left", False, 0.1),
        ("b", 2, None, True, 0.9),
        (None, None, None, False, 0.1),
    )
    (distribution,) = summarise(images, "avr")
    (group,) = distribution.groups
    assert (group.subject_count, group.excluded_subject_count) == (2, 1)
    assert (group.mean, group.lower_quartile) == pytest.approx((0.8, 0.75))


def test_only_dependent_measures_are_split_by_field_and_scale():
    images = parse_frame(
        "subject centred_on scale_source avr vessel_density crae_um",
        ("a", "disc", "given", 0.6, 0.10, 150),
        ("a", "macula", "given", 0.9, 0.07, 140),
        ("a", "macula", "estimated", 0.9, 0.09, 170),
    )
    means = {
        measure: {each.stratum: each.groups[0].mean for each in summarise(images, measure)}
        for measure in ("avr", "vessel_density", "crae_um")
    }
    assert means["avr"] == {None: pytest.approx(0.8)}
    assert means["vessel_density"] == pytest.approx({"colour, macula-centred": 0.08, "colour, disc-centred": 0.1})
    assert means["crae_um"] == {"colour, macula-centred": 140, "colour, disc-centred": 150}


def test_table_one_describes_each_person_once_at_first_visit():
    images = parse_frame(
        "subject visit_order group age smoker",
        ("a", 1, "case", 50, True),
        ("a", 1, "case", 50, True),
        ("a", 2, "case", 55, False),
        ("b", 1, "case", 60, None),
        ("c", 1, "control", 40, False),
        ("d", 1, "control", 50, True),
    )
    table = build_table_one(images, images[["group", "age", "smoker"]], assign_groups(images, "group", images["group"]))
    assert table.iloc[:, :3].values.tolist() == [
        ["people", "2", "2"],
        ["age", "55 (7.07)", "45 (7.07)"],
        ["smoker: false", "0 (0%)", "1 (50%)"],
        ["smoker: true", "1 (100%)", "1 (50%)"],
        ["smoker: unknown", "1", "0"],
    ]
    assert table["standardised difference"][1] == pytest.approx(2**0.5)


def test_participant_flow_counts_people_not_eyes():
    images = parse_frame(
        "subject eye gradable avr sex age",
        ("a", "left", True, 0.7, "f", 50),
        ("a", "right", True, 0.7, "f", 50),
        ("a", None, True, 0.7, "f", 50),
        ("b", None, True, None, "m", 60),
        ("c", "left", False, 0.7, "m", 70),
        (None, "left", True, 0.7, "m", 20),
    )
    flow = compute_participant_flow(images, images[["sex", "age"]], pd.DataFrame({"sex": ["f"], "age": [80]}))
    assert (flow.participant_count, flow.unassigned_count) == (4, 1)
    counts = [(step.participant_count, step.eye_count, step.photograph_count) for step in flow.steps]
    assert counts == [(3, 4, 5), (2, 3, 4), (1, 2, 3)]
    assert flow.comparison.iloc[1:, :3].values.tolist() == [
        ["sex: f", "1 (100%)", "1 (33%)"],
        ["sex: m", "0 (0%)", "2 (67%)"],
        ["age", "50", "70 (10)"],
    ]


def test_exclusions_keep_a_reason_with_punctuation_whole():
    images = build_frame(
        [
            {"missing_reasons": '{"avr_low": "other", "avr": "few arteries; needs: 4"}'},
            {"gradable": False, "reason": "dark"},
            {"avr": 0.7},
        ]
    )
    assert count_exclusions(images).values.tolist() == [["d", "dark", 1], ["d", "no AVR: few arteries; needs: 4", 1]]
