"""Metadata for photographs that are measured without a store."""

from collections.abc import Sequence
from dataclasses import replace

from retigraph.cohort.study.derive import DerivedStudy
from retigraph.cohort.study.metadata import Metadata, derive_dataset, predict_eyes
from retigraph.cohort.study.records import StudyImage
from retigraph.ingest.reading.inputs import Input, format_path
from retigraph.record import Record
from retigraph.workflows.jobs.pool import print_message


def set_known_eyes(dataset: str, inputs: Sequence[Input], metadata: Metadata | None) -> list[Input]:
    """Return `inputs` with the eye that `metadata` gives each. Raises InputError for errors that need no measuring."""
    images = [StudyImage(dataset, item.name, format_path(item.path)) for item in inputs]
    eyes = predict_eyes(dataset, images, metadata or Metadata())
    return [replace(item, eye=eyes.get(item.name, item.eye)) for item in inputs]


def build_study_image(dataset: str, record: Record) -> StudyImage:
    identity = record.identity
    return StudyImage(
        dataset,
        identity.image,
        identity.path,
        identity.content,
        record.verdict.status,
        dicom_eye=record.acquisition.dicom_eye,
        detected_eye=record.measures.get_text("detected_eye"),
    )


def join_metadata(
    dataset: str, records: Sequence[Record], metadata: Metadata | None
) -> tuple[list[Record], DerivedStudy]:
    """Return the measured `records` with their dataset, metadata, eye and duplicate_of, and their study."""
    images = [build_study_image(dataset, record) for record in records]
    derived, report = derive_dataset(dataset, images, metadata or Metadata())
    if notes := report.format_notes():
        print_message(notes.rstrip())
    joined = [
        record.with_properties(image.to_properties() | {"dataset": dataset})
        for record, image in zip(records, derived.images.values(), strict=True)
    ]
    return joined, derived
