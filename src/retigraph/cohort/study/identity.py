"""The subject, visit and eye of each image."""

from collections.abc import Iterable
from typing import NamedTuple

from retigraph.cohort.study.records import ImageId, Study, StudyImage, Values
from retigraph.cohort.study.visits import get_visit_key
from retigraph.core.laterality import resolve_eye
from retigraph.tables.cells import Cell

IDENTITY_PROPERTIES = ("subject", "visit", "metadata_eye")


class Identity(NamedTuple):
    subject: str | None
    visit: Cell
    visit_key: str | None
    metadata_eye: str | None
    eye: str | None  # from all sources


def merge_image_rows(study: Study) -> dict[ImageId, Values]:
    """Return the values that image rows give each image. A later table replaces an earlier one's values."""
    merged: dict[ImageId, Values] = {}
    for table in study.tables:
        for row in table.rows:
            if row.image is not None and row.subject is None:
                image_id = (table.dataset, row.image)
                merged[image_id] = merged[image_id] | row.values if image_id in merged else row.values
    return merged


def build_identity(image: StudyImage, values: Values) -> Identity:
    """Return the identity of `image`, given the merged `values` of its image rows."""
    subject, visit, eye = map(values.get, IDENTITY_PROPERTIES)
    metadata_eye = None if eye is None else str(eye)
    resolved_eye = resolve_eye(
        graded=image.graded_eye, metadata=metadata_eye, dicom=image.dicom_eye, detected=image.detected_eye
    )
    return Identity(None if subject is None else str(subject), visit, get_visit_key(visit), metadata_eye, resolved_eye)


def resolve_identities(study: Study, images: Iterable[StudyImage]) -> dict[ImageId, Identity]:
    merged = merge_image_rows(study)
    return {image.id: build_identity(image, merged.get(image.id, {})) for image in images}
