import numpy as np
import pytest

from retigraph.cohort.statistics.audit import audit_cohort
from retigraph.cohort.statistics.balance import audit_balance
from retigraph.cohort.statistics.disc_sizes import fit_disc_mixture
from retigraph.cohort.statistics.grouping import assign_groups
from tests.cohort.statistics.frames import build_frame, parse_frame


def list_rows(sections):
    return {
        section.title: section.table.astype(object).where(section.table.notna(), None).values.tolist()
        for section in sections
    }


def audit_rows(rows):
    return list_rows(audit_cohort(build_frame(rows)))


@pytest.mark.parametrize("count", [40, 400])
def test_two_disc_sizes_are_detected_and_one_is_not_split(count):
    diameters = np.random.default_rng(0).lognormal(np.log(1500), 0.09, count)
    assert fit_disc_mixture(diameters) is None
    diameters[: count // 4] *= 1.5
    tables = audit_rows([{"disc_diameter_px": diameter / 10, "um_per_px": 10} for diameter in diameters])
    assert tables["Discs in two sizes"][0][3:] == pytest.approx([1500, 2250, 0.25], rel=0.1)


def test_orientations_conflicts_duplicates_and_mix_ups_are_listed():
    tables = audit_rows(
        [
            {"upside_down": True, "eye": "left", "detected_eye": "right", "content": "x", "subject": "a"},
            {"upside_down": True, "content": "x", "duplicate_of": "0", "subject": "b"},
            {"upside_down": False, "eye": "left", "detected_eye": "left", "content": "y", "link_warning": "a mix-up"},
            {"eye": "left", "content": "y", "dataset": "e"},
            {"content": "x", "dataset": "e", "duplicate_of": "d/0"},
        ]
    )
    assert tables["Turned pictures"] == [["d", "c", 1, 1, 0], ["e", "c", 0, 0, 1]]
    assert [row[1] for row in tables["Eye conflicts"]] == ["0"]
    assert tables["Duplicates"] == [
        ["d", "1", "b", "d", "0", "a"],
        ["e", "3", None, "d", "2", None],
        ["e", "4", None, "d", "0", "a"],
    ]
    assert [row[1] for row in tables["Probable mix-ups, and labels that differ between visits"]] == ["2"]


@pytest.mark.parametrize(("measure", "field"), [("avr", "all"), ("vessel_density", "colour, disc-centred")])
def test_quality_and_eye_tables_match_worked_example(measure, field):
    rows = [
        {"subject": "abc"[index // 2], "eye": ("left", "right")[index % 2], "quality": 0.5 + index / 20, measure: index}
        for index in range(6)
    ]
    ignored = [rows[0] | {measure: 99, "gradable": False}, rows[0] | {"centred_on": "macula", "vessel_density": 99}]
    tables = audit_rows(rows + ignored[: 1 if measure == "avr" else 2])
    assert tables["Dependence on quality"] == [[measure, field, 6, 1, 0.5, 4.5, pytest.approx(-4 / 3.5**0.5)]]
    assert tables["Left against right"] == [[measure, field, 3, 1, -1, 0]]


def test_balance_crosses_groups_with_camera_field_quality_and_missing_values():
    images = parse_frame(
        "subject group camera gradable quality avr",
        ("a", "case", "shared", True, 0.6, 0.7),
        ("a", "case", "shared", True, 0.8, None),
        ("b", "case", "clinic", True, 0.7, 0.7),
        ("c", "case", "clinic", False, 0.1, None),
        ("d", "control", "shared", True, 0.9, 0.7),
    )
    tables = list_rows(audit_balance(images, assign_groups(images, "group", images["group"])))
    assert tables["Camera by group"] == [["shared", 1, 1, None], ["clinic", 1, 0, "only case"]]
    assert tables["Field by group"] == [["colour, disc-centred", 2, 1, None]]
    assert tables["Quality by group"] == [["case", 3, 4, 3, 0.75, pytest.approx(0.7)], ["control", 1, 1, 1, 1, 0.9]]
    assert tables["Missing values by group"][:2] == [["avr", "case", 3, 1, 1 / 3], ["avr", "control", 1, 0, 0]]
