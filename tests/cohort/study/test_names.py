import pytest

from retigraph import InputError
from retigraph.cohort.study.metadata import Metadata, derive_dataset
from retigraph.cohort.study.names import compile_name_pattern
from retigraph.cohort.study.records import StudyImage


def apply_pattern(pattern, *names):
    """Return the (subject, eye, visit) of each name, and the notes."""
    metadata = Metadata(pattern=pattern and compile_name_pattern(pattern))
    derived, report = derive_dataset("d", [StudyImage("d", name) for name in names], metadata)
    return [
        (image.identity.subject, image.identity.eye, image.visit) for image in derived.images.values()
    ], report.notes


@pytest.mark.parametrize(
    ("pattern", "name", "expected"),
    [
        ("{subject}_{eye}_{visit}", "site/0_12_OS_V2", ("0_12", "left", "V2")),
        ("{visit}/{subject}_{eye}*.jpg", "V2/0_12_Left_macula", ("0_12", "left", "V2")),
        ("{visit}/{subject}{eye}*", "all/V2/0_12L3", ("0_12", "left", "V2")),
        (r"(?P<visit>V\d)-(?P<subject>[\d_]+)(?P<eye>[LR])", "xV2-0_12L", ("0_12", "left", "V2")),
        ("{subject}_{eye}_{visit}*", "12_L_V2", ("12", "left", "V2")),
        ("{subject}_{eye}_{visit}*", "12_L_V10_macula", ("12", "left", "V10")),
        ("{subject}_{eye}_{visit}*", "12_L_week 2_macula", ("12", "left", "week 2")),
        ("{eye}_{subject}*", "R_1042", ("1042", "right", None)),
        ("{subject}*", "P-001_disc", ("P-001", None, None)),
        ("*{subject}_{eye}", "site_1042_R", ("1042", "right", None)),
        ("{subject}{eye}*", "CTRL12L", ("CTRL12", "left", None)),
        ("{subject}_{eye}_{visit}_*", "1000071_21015_0_0", ("1000071", "left", 0)),
        ("{subject}_{eye}_{visit}*", "1000071_21016_1_0", ("1000071", "right", 1)),
    ],
)
def test_pattern_gives_subject_eye_and_visit(pattern, name, expected):
    assert apply_pattern(pattern, name) == ([expected], [])


def test_uk_biobank_names_need_no_pattern():
    identities, _ = apply_pattern(None, "1000071_21015_0_0", "a/1000071_21016_1_0", "other")
    assert identities == [("1000071", "left", 0), ("1000071", "right", 1), (None, None, None)]


@pytest.mark.parametrize("pattern", ["{subject}_{eye}", r"(?P<subject>\d+)_(?P<eye>\w+)"])
def test_invalid_eye_is_named(pattern):
    _, notes = apply_pattern(pattern, "1_L", "2_both", "stray")
    assert notes[0].startswith("'2_both' fits the name pattern, but its eye is 'both'")
    assert notes[1] == "'stray' does not fit the name pattern"
    with pytest.raises(InputError, match="its eye is 'both'"):
        apply_pattern(pattern, "2_both")


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("*_*", "needs a part"), ("(?P<a>", "cannot"), ("{a}-{b}", "fits no"), ("{subject}{visit}", "needs a separator")],
)
def test_invalid_pattern_error_names_the_cause(pattern, message):
    with pytest.raises(InputError, match=message):
        apply_pattern(pattern, "a_L")
