from dataclasses import fields
from datetime import date

import pytest

from retigraph.catalogue import IMAGES
from retigraph.catalogue.schema import IMAGE_PROPERTIES
from retigraph.core.laterality import resolve_eye
from retigraph.record import PART_TYPES, Record

PROPERTIES = {
    "image": "a",
    "status": "ok",
    "method": "zhao2019",
    "dicom_eye": "left",
    "reviewed_by": "A",
    "crae_px": 14.5,
    "missing_reasons": '{"avr":"no veins; too dark: really","crve_px":"no veins; too dark: really"}',
    "seen": date(2020, 1, 31),
}


def test_every_field_of_a_typed_part_is_in_the_schema():
    names = {field.name for part_type in PART_TYPES.values() for field in fields(part_type)}
    assert names <= IMAGE_PROPERTIES.keys()


def test_properties_are_split_into_parts_and_joined_again():
    record = Record.from_properties(PROPERTIES)
    assert record.provenance.method == "zhao2019"
    assert record.acquisition.stated_eye == "left"
    assert record.measures == {"crae_px": 14.5}
    assert record.metadata == {"seen": date(2020, 1, 31)}
    assert record.missing_reasons["avr"] == "no veins; too dark: really"
    assert record["missing"] == "avr, crve_px: no veins; too dark: really"
    assert PROPERTIES.items() <= record.to_properties().items()


def test_typed_access_rejects_unknown_names_and_wrong_types():
    measures = Record.from_properties(PROPERTIES).measures
    assert measures.get_number("avr") is None
    with pytest.raises(KeyError, match="avrr"):
        measures.get_number("avrr")
    with pytest.raises(TypeError, match="crae_px"):
        measures.get_text("crae_px")


def test_only_whole_field_measures_depend_on_the_field():
    names = {measure.name for measure in IMAGES if measure.depends_on_field}
    assert {"vessel_density", "vein_fractal_dimension", "bifurcations"} <= names
    assert not names & {"avr", "vessel_density_zone_b", "artery_tortuosity_density"}


def test_eye_precedence_is_grader_then_metadata_then_dicom_then_detection():
    assert resolve_eye(graded="left", metadata="right") == "left"
    assert resolve_eye(metadata="right", dicom="left") == "right"
    assert resolve_eye(dicom="left", detected="right") == "left"
    assert resolve_eye() is None
