"""Given rows and what is derived from them, without a database."""

from dataclasses import replace
from datetime import date

import pytest

from retigraph.cohort.study.derive import derive_study, derive_subject_values
from retigraph.cohort.study.editing import detach_missing_images
from retigraph.cohort.study.format2 import convert_copied_values
from retigraph.cohort.study.metadata import Metadata, apply_metadata
from retigraph.cohort.study.names import compile_name_pattern
from retigraph.cohort.study.pooled_tables import build_eye_rows, build_participant_rows
from retigraph.cohort.study.pooling import MEASURE_NAMES, Photograph
from retigraph.cohort.study.records import Study, StudyImage
from retigraph.cohort.study.serialization import decode_tables, encode_tables
from retigraph.tables.cells import Conventions
from retigraph.tables.layout import parse_grid

PATTERN = "{subject}_{eye}_{visit}*"


class InMemoryStudy:
    """Datasets "X" and "Y", which share subjects. Tables are written with a space between rows."""

    def __init__(self, *names):
        self.study = Study("X", {"X": [], "Y": []})
        self.images = []
        self.photographs = {}
        for name in names:
            self.add_image(name)

    def add_image(self, name, dataset="X", content=None, kind="colour", centred_on="macula", **properties):
        self.images.append(StudyImage(dataset, name, content=content, status="ok"))
        properties = {"quality": 0.9, "camera": "c", "scale_source": "given"} | properties
        self.photographs[dataset, name] = Photograph(
            properties["quality"] >= 0.5,
            kind,
            centred_on,
            properties["camera"],
            properties["scale_source"],
            tuple(map(properties.get, MEASURE_NAMES)),
        )
        if "_" in name:
            metadata = Metadata(pattern=compile_name_pattern(PATTERN))
            self.study, _ = apply_metadata(self.study, dataset, self.images, metadata)

    def remove_image(self, name):
        self.images = [image for image in self.images if image.image != name]
        self.study = detach_missing_images(self.study, {image.id for image in self.images})

    def apply_table(self, text, dataset="X"):
        table = parse_grid([line.split(",") for line in text.split()], Conventions())
        self.study, report = apply_metadata(self.study, dataset, self.images, Metadata(table))
        return report.notes

    def derive(self):
        return derive_study(self.study, self.images)

    def get_eyes(self, *columns):
        rows = build_eye_rows(self.derive(), ["X", "Y"], self.photographs)
        return [tuple(row[name] for name in columns) for row in rows]

    def get_participants(self, *columns, eye_rule="mean", datasets=("X", "Y")):
        rows = build_participant_rows(self.derive(), datasets, self.photographs, eye_rule)
        return [tuple(row.get(name, "absent") for name in columns) for row in rows]


def test_value_stays_with_its_visit():
    study = InMemoryStudy("A_L_V1", "A_L_V2")
    study.apply_table("subject,visit,sbp,stroke A,V1,120, A,V2,,1")
    assert study.get_participants("visit", "sbp", "stroke") == [("V1", 120, None), ("V2", None, 1)]
    assert derive_subject_values(study.derive()) == {"A": {}}


@pytest.mark.parametrize("table", ["subject,eye,iop A,R,15", "image,iop A_R_V1,15 A_L_V1,"])
def test_value_stays_with_its_eye(table):
    study = InMemoryStudy("A_L_V1", "A_R_V1")
    study.apply_table(table)
    assert study.get_eyes("eye", "iop") == [("left", None), ("right", 15)]
    assert study.get_participants("iop", eye_rule="left") == [(None,)]
    assert study.get_participants("iop", eye_rule="right") == [(15,)]


def test_participant_row_shows_the_chosen_eyes_value():
    study = InMemoryStudy("A_L_V1", "A_R_V1", "B_R_V1")
    study.apply_table("subject,eye,iop A,R,15 A,L,17 B,R,20")
    study.apply_table("image,age B_R_V1,60")
    assert study.get_participants("iop", "age") == [(None, None), (20, 60)]
    assert study.get_participants("iop", "age", eye_rule="left") == [(17, None), (None, 60)]


def test_reassigned_photograph_takes_the_new_subjects_values():
    study = InMemoryStudy("a", "b")
    study.apply_table("image,subject,grade a,A,2 b,B,2")
    study.apply_table("subject,age,notes A,71,frail B,33,")
    notes = study.apply_table("image,subject a,B")
    assert notes == ["'a' was of subject 'A', and is now of 'B'; it keeps the values given for the image itself: grade"]
    assert study.get_participants("subject", "age", "notes", "photographs") == [
        ("A", 71, "frail", 0),
        ("B", 33, None, 2),
    ]


def test_corrected_eye_takes_that_eyes_values():
    study = InMemoryStudy("A_L_V1")
    study.apply_table("subject,eye,iop,cataract A,L,15,true A,R,21,")
    study.images[0] = replace(study.images[0], graded_eye="right")
    assert study.get_eyes("eye", "iop", "cataract") == [("right", 21, None)]


@pytest.mark.parametrize("table", ["subject,visit,sbp A,V1,120 A,V2,130", "image,sbp A_L_V1,120 A_L_V2,130"])
def test_visit_keeps_its_values_when_its_photograph_is_removed(table):
    study = InMemoryStudy("A_L_V1", "A_L_V2")
    study.apply_table(table)
    study.remove_image("A_L_V2")
    assert study.get_participants("visit", "sbp", "left_out") == [("V1", 120, None), ("V2", 130, "no photograph")]


def test_new_image_with_a_removed_images_name_inherits_nothing():
    study = InMemoryStudy("a")
    study.apply_table("image,subject,age a,A,71")
    study.remove_image("a")
    study.add_image("a")
    assert study.derive().images["X", "a"].values == {}
    assert study.get_participants("subject", "age", "photographs") == [("A", 71, 0)]


@pytest.mark.parametrize("mistyped_visit", ["V22", "V3"])
def test_corrected_table_retracts_a_mistyped_visit(mistyped_visit):
    study = InMemoryStudy("A_L_V1", "A_L_V2", "A_L_V3", "B_L_V1")
    study.apply_table(f"subject,visit,sbp A,V1,120 A,{mistyped_visit},130 B,V1,140 C,V1,150")
    notes = study.apply_table("subject,visit,sbp A,V1,120 A,V2,130 B,V1,140")
    assert f"visit {mistyped_visit}, is dropped" in notes[0]
    expected = [("A", "V1", 120), ("A", "V2", 130), ("A", "V3", None), ("B", "V1", 140), ("C", "V1", 150)]
    assert study.get_participants("subject", "visit", "sbp") == expected


@pytest.mark.parametrize("later_table", ["subject,visit,sbp A,V3,110", "subject,visit,bmi A,V1,25"])
def test_later_wave_or_other_columns_retract_nothing(later_table):
    study = InMemoryStudy("A_L_V1", "A_L_V3")
    study.apply_table("subject,visit,sbp A,V1,120 A,V2,130")
    study.apply_table(later_table)
    assert ("V2", 130) in study.get_participants("visit", "sbp")


def test_later_table_replaces_values_at_any_level_and_empty_cell_clears():
    study = InMemoryStudy("A_L_V1", "A_L_V2")
    study.apply_table("image,sbp A_L_V1,100")
    study.apply_table("subject,sbp A,120")
    assert study.get_participants("sbp") == [(120,), (120,)]
    study.apply_table("subject,visit,sbp A,V2,")
    assert study.get_participants("sbp") == [(120,), (None,)]


def test_rows_of_different_levels_in_one_table_combine():
    study = InMemoryStudy("A_L_V1", "A_R_V1")
    study.apply_table("subject,visit,eye,sex,iop A,V1,R,,15 A,,,f,")
    assert study.get_eyes("sex", "iop") == [("f", None), ("f", 15)]


def test_repeating_a_table_does_not_grow_the_stored_rows():
    study = InMemoryStudy("a")
    for _ in range(2):
        study.apply_table("image,subject,age a,A,50 absent,B,60")
        study.apply_table("subject,visit,seen A,,2020-01-31 B,V1,")
    assert [len(table.rows) for table in study.study.tables] == [2, 2]
    assert decode_tables(encode_tables(study.study.tables)) == study.study.tables
    assert study.get_participants("seen")[0] == (date(2020, 1, 31),)


def test_conflicting_rows_give_no_value():
    study = InMemoryStudy("A_L_V1", "B_L_V1")
    notes = study.apply_table("subject,age A,50 A,51 B,60 B,60")
    assert notes == [
        "rows 2, 3 are duplicates for 'A': they differ, so none was used",
        "rows 4, 5 are duplicates for 'B': they agree",
    ]
    assert study.get_participants("age") == [(None,), (60,)]


def test_row_for_a_visit_skips_images_without_that_visit():
    study = InMemoryStudy("x", "y")
    study.apply_table("image,subject,visit x,a, y,b,01")
    notes = study.apply_table("subject,visit,eye,age a,2,,52 b,1,,60 b,1,left,99")
    assert notes[0] == "row 2 is unmatched: no image is known to be of subject 'a', visit 2"
    assert [(image.visit, image.values.get("age")) for image in study.derive().images.values()] == [
        (None, None),
        ("01", 60),
    ]


def test_listed_visit_applies_to_a_later_photograph():
    study = InMemoryStudy("A_L_1")
    study.apply_table("subject,visit,sex,age A,1,f,50 A,2,f,52 B,1,m,60")
    assert derive_subject_values(study.derive()) == {"A": {"sex": "f"}, "B": {"sex": "m"}}
    study.add_image("B_L_1")
    assert study.get_participants("age", "photographs") == [(50, 1), (52, 0), (60, 1)]


def test_one_dataset_shows_only_its_own_columns_and_people():
    study = InMemoryStudy("A_L_V1")
    study.add_image("A_L_V2", "Y")
    study.add_image("C_L_V2", "Y")
    study.apply_table("subject,sex,age A,f,50 B,m,60 C,m,70")
    study.apply_table("subject,hba1c,age A,48,55 D,41,65", "Y")
    columns = ("subject", "sex", "hba1c", "age")
    assert study.get_participants(*columns, datasets=["X"]) == [("A", "f", "absent", 50), ("B", "m", "absent", 60)]
    expected = [("A", "absent", 48, 55), ("C", "absent", None, None), ("D", "absent", 41, 65)]
    assert study.get_participants(*columns, datasets=["Y"]) == expected
    assert study.get_participants(*columns)[:2] == [("A", "f", 48, 50), ("A", "f", 48, 55)]


def test_copy_in_another_dataset_is_a_duplicate_of_the_earlier_visit():
    study = InMemoryStudy()
    study.add_image("A_L_V2", "X", content="same")
    study.add_image("A_L_V1", "Y", content="same")
    assert [image.duplicate_of for image in study.derive().images.values()] == ["Y/A_L_V1", None]
    assert study.get_participants("visit", "photographs") == [("V1", 1), ("V2", 0)]


@pytest.mark.parametrize(
    ("eye_rule", "first", "second"),
    [("mean", 0.725, 0.5), ("right", 0.8, None), ("left", 0.65, 0.5), ("best", 0.65, 0.5)],
)
def test_eye_rule_chooses_the_eyes(eye_rule, first, second):
    study = InMemoryStudy()
    study.add_image("a_L_1_disc", avr=0.6)
    study.add_image("a_L_1_macula", avr=0.7, content="same")
    study.add_image("a_L_1_repeat", avr=0.7, content="same")
    study.add_image("a_R_1_disc", avr=0.8, quality=0.7)
    study.add_image("a_L_2_disc", avr=0.5)
    study.add_image("b_R_1_disc", avr=0.9, quality=0.2)
    assert [avr for (avr,) in study.get_participants("avr", eye_rule=eye_rule)] == pytest.approx([first, second, None])
    assert study.get_participants("left_out", eye_rule=eye_rule)[2] == ("no gradable photograph",)
    assert study.get_eyes("photographs") == [(2,), (1,), (1,), (1,)]


def test_field_dependent_measures_use_one_kind_and_field():
    study = InMemoryStudy()
    study.add_image("a_L_1_macula", vessel_density=0.08, avr=0.5)
    study.add_image("a_L_1_disc", vessel_density=0.1, avr=0.75, centred_on="disc")
    study.add_image("a_R_1", vessel_density=0.2, avr=0.875, centred_on="disc", kind="wide field", camera="optos")
    columns = ("vessel_density", "avr", "kind", "centred_on", "camera", "stratum_photographs")
    assert study.get_eyes(*columns) == [
        (0.1, 0.625, "colour", "disc", "c", 1),
        (0.2, 0.875, "wide field", "disc", "optos", 1),
    ]
    assert study.get_participants(*columns) == [(0.1, 0.75, "colour", "disc", "c", 1)]


@pytest.mark.parametrize(
    ("left_source", "right_source", "expected"),
    [
        ("dicom", "given", (150, "dicom, given")),
        ("estimated", "given", (160, "given")),
        ("estimated", "estimated", (140, "estimated")),
    ],
)
def test_microns_use_comparable_scales(left_source, right_source, expected):
    study = InMemoryStudy()
    study.add_image("a_L_1", crae_um=140, camera="Canon", scale_source=left_source)
    study.add_image("a_R_1", crae_um=160, camera="Topcon", scale_source=right_source)
    assert study.get_participants("crae_um", "scale_source") == [expected]


def test_format_2_values_are_derived_again_and_stay_with_their_subject():
    study = InMemoryStudy("a1", "a2", "b")
    columns = ["subject", "visit", "sex", "sbp"]
    images = {
        ("X", "a1"): {"subject": "A", "visit": "V1", "sex": "f", "sbp": 120, "metadata_eye": "left"},
        ("X", "a2"): {"subject": "A", "visit": "V2", "sex": "f"},
        ("X", "b"): {"subject": "B", "visit": "V1", "sex": "m"},
    }
    subjects = {"A": {"sex": "f", "sbp": 120}, "B": {"sex": "m"}, "C": {"sex": "f"}}
    listed_visits = {"A": [{"visit": "V3", "sbp": 130}], "B": [], "C": []}
    empty = Study("X", {"X": columns, "Y": []})
    study.study = replace(empty, tables=convert_copied_values(empty, images, subjects, listed_visits))
    expected = [
        ("A", "V1", "f", 120),
        ("A", "V2", "f", None),
        ("A", "V3", "f", 130),
        ("B", "V1", "m", None),
        ("C", None, "f", None),
    ]
    assert study.get_participants(*columns) == expected
    study.apply_table("image,subject,visit a2,B,V1")
    assert study.get_participants(*columns)[-2] == ("B", "V1", "m", None)
