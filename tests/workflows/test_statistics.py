"""Studies in which a camera, a kind or a field imitates an effect, from the store to each table."""

import io
from functools import partial

import numpy as np
import pandas as pd
import pytest

from retigraph import InputError
from retigraph.workflows.statistics import read_image_groups
from tests.stored_cohorts import write_table

STANDARD_DENSITY = {"case": 0.078, "control": 0.072}


@pytest.fixture
def write_study(store, cli, db, tmp_path):
    return partial(write_table, store, cli, db, tmp_path)


def build_people(case_count, control_count):
    """Return a row per person, with `deviation` alternating between -1 and 1."""
    groups = ["case"] * case_count + ["control"] * control_count
    subjects = [f"P{index:02}" for index in range(len(groups))]
    return pd.DataFrame({"subject": subjects, "group": groups, "deviation": np.resize([-1, 1], len(groups))})


def test_wide_field_cases_are_not_compared_with_standard_controls(store, write_study):
    people = build_people(8, 4)
    is_wide = people.index < 4
    density = people["group"].map(STANDARD_DENSITY).mask(is_wide, 0.156) + people["deviation"] / 1000
    table = people.assign(
        kind=np.where(is_wide, "wide field", "colour"), standard_field=~is_wide, vessel_density=density
    )
    write_study("wide", table, ["subject", "group", "deviation"])
    write_study("only wide", table.drop(range(4, 8)), ["subject", "group", "deviation"])

    distribution = store.query("distribution", dataset="wide", measure="vessel_density", by="group")
    assert distribution[["group", "kind", "n", "mean"]].values.tolist() == [
        ["case", "colour", 4, pytest.approx(0.078)],
        ["case", "wide field", 4, pytest.approx(0.156)],
        ["control", "colour", 4, pytest.approx(0.072)],
    ]
    (row,) = store.associate("group", measures=["vessel_density"], dataset="wide").itertuples()
    assert (row.term, row.estimate, row.subject_count) == ("case", pytest.approx(0.006), 8)
    (row,) = store.associate("group", measures="vessel_density", dataset="only wide").itertuples()
    assert np.isnan(row.estimate)
    assert "cannot be separated" in row.reason


def test_scale_of_a_camera_with_only_cases_does_not_move_the_estimate(cli, db, store, write_study, tmp_path):
    people = build_people(16, 12)
    is_clinic = people.index < 10
    side_px = np.where(is_clinic, 1777, 1333)
    table = people.assign(width=side_px, height=side_px, disc_diameter_px=np.where(is_clinic, 240.0, 180.0))
    table["crve_px"] = (200 + 6 * (people["group"] == "case") + people["deviation"]) * table["disc_diameter_px"] / 1800
    write_study("clinic", table, ["subject", "group", "deviation"])
    before = store.associate("group", measures=["crve_um"], dataset="clinic")

    (tmp_path / "scale.csv").write_text("image,um_per_px\n" + "".join(f"{index:03},8.5\n" for index in range(10)))
    cli("metadata", tmp_path / "scale.csv", "--dataset", "clinic", "--db", db)

    result = cli("associate", "group", "--measure", "crve_um", "--dataset", "clinic", "--format", "csv", "--db", db)
    after = pd.read_csv(io.StringIO(result.stdout))
    assert before["estimate"][0] == pytest.approx(6)
    assert after[["estimate", "ci_low"]].values == pytest.approx(before[["estimate", "ci_low"]].values)
    assert "Up to 10 people are left out" in result.stderr
    audit = cli("audit", "--by", "group", "--dataset", "clinic", "--db", db).stdout
    assert "only case" in audit.split("Field by group")[0]


def test_two_fields_of_one_eye_are_not_pooled(store, write_study):
    eyes = build_people(4, 4).merge(pd.DataFrame({"eye": ["left", "right"]}), how="cross")
    disc = eyes.assign(centred_on="disc", fractal_dimension=1.5 + eyes["deviation"] / 100, crae_px=12.0, avr=0.6)
    macula = disc.assign(centred_on="macula", fractal_dimension=disc["fractal_dimension"] - 0.1, crae_px=10.0, avr=0.8)
    # Only cases have both fields, and the first case's left eye has only the macula field.
    table = pd.concat([disc[1:], macula[macula["group"] == "case"]])
    write_study("fields", table, ["subject", "eye", "group", "deviation"])
    query = partial(store.query, dataset="fields", measure="fractal_dimension")

    per_eye = query("per_eye")
    assert per_eye["centred_on"].tolist() == ["macula"] + ["disc"] * 15
    assert per_eye["value"].tolist() == pytest.approx([1.39, *disc["fractal_dimension"][1:]])
    assert query("per_eye", measure="avr")["value"][1] == pytest.approx(0.7)
    assert query("left_against_right")["difference"].tolist() == pytest.approx([0] * 8)
    assert query("outliers", deviations=1.5).empty
    distribution = query("distribution")
    assert distribution[["centred_on", "n", "subject_count"]].values.tolist() == [["disc", 15, 8], ["macula", 8, 4]]
    assert store.associate("group", measures=["fractal_dimension"], dataset="fields")["estimate"][0] == pytest.approx(
        0, abs=0.002
    )

    participants = store.query("participants", dataset="fields")
    assert participants["fractal_dimension"].tolist() == pytest.approx([1.49, 1.51] * 4)
    pooled_table = store.participants("fields")
    for measure in ("fractal_dimension", "crae_um", "avr"):
        assert pooled_table[measure].tolist() == pytest.approx(participants[measure].tolist())
        assert query("per_subject", measure=measure)["value"].tolist() == pytest.approx(participants[measure].tolist())


def test_change_between_visits_subtracts_only_like_fields(store, write_study):
    table = pd.DataFrame(
        [("a", 1, "disc", 0.10), ("a", 1, "macula", 0.07), ("a", 2, "macula", 0.06), ("a", 3, "disc", 0.09)],
        columns=["subject", "visit", "centred_on", "vessel_density"],
    )
    write_study("visits", table.assign(eye="left"), ["subject", "visit", "eye"])
    changes = store.query("change_between_visits", dataset="visits", measure="vessel_density")
    assert changes["centred_on"][0] == "macula"
    assert changes["change"].tolist() == pytest.approx([-0.01, np.nan], nan_ok=True)


def test_one_identifier_in_two_studies_is_two_people(store, write_study):
    for dataset in ("north", "south"):
        write_study(dataset, pd.DataFrame({"subject": ["7"], "person": ["x"]}), ["subject", "person"])
    groups = read_image_groups(store.database, ["north", "south"], "subject")
    assert groups == {("north", "000"): "north / 7", ("south", "000"): "south / 7"}
    assert read_image_groups(store.database, ["north"], "person") == {("north", "000"): "x"}


def test_invalid_arguments_are_named(cli, db, store, write_study, tmp_path):
    write_study("invalid", build_people(3, 3), ["subject", "group", "deviation"])
    for arguments, message in [
        ({"exposure": "grop"}, "did you mean 'group'"),
        ({"exposure": 3}, "exposure takes a column name"),
        ({"adjust": ["bmi"]}, "the metadata has group, deviation"),
        ({"measures": ["crae_mu"]}, "did you mean 'crae_um'"),
        ({"measures": []}, "measures is empty"),
    ]:
        with pytest.raises(InputError, match=message):
            store.associate(**{"exposure": "group", "dataset": "invalid"} | arguments)
    assert "no column 'sexx'" in cli("report", tmp_path / "x.html", "--by", "sexx", "--db", db).stderr
    assert "not replaced" in cli("report", tmp_path / "invalid.csv", "--db", db).stderr
