"""Apply calibration to `Record`s, for the workflows that hold them in memory."""

from collections.abc import Sequence
from dataclasses import asdict, fields

from retigraph.cohort.cameras.calibration import calibrate_images
from retigraph.cohort.cameras.changes import describe_rejected_scales, describe_scale_changes
from retigraph.cohort.cameras.microns import PixelLengths, convert_to_microns
from retigraph.cohort.cameras.records import CameraImage
from retigraph.record import Record


def calibrate_records[R: Record](records: Sequence[R]) -> tuple[list[R], list[str]]:
    """Return `records` with the cameras, scales and microns that a new store would give them, and messages to print.

    The records must have distinct names, and their final `eye`.
    """
    images = [_select_fields(record, CameraImage) for record in records]
    calibration = calibrate_images(images)
    calibrated = [
        update_microns(record.with_properties(asdict(calibration.scales[image.key])))
        for record, image in zip(records, images, strict=True)
    ]
    return calibrated, describe_rejected_scales(images, calibration) + describe_scale_changes(images, calibration)


def update_microns[R: Record](record: R) -> R:
    """Return `record` with its values in microns computed from its pixels, at the scale that it has."""
    um_per_px = record.measures.get_number("um_per_px")
    factor = record.measures.get_number("axial_length_factor")
    return record.with_properties(vars(convert_to_microns(_select_fields(record, PixelLengths), um_per_px, factor)))


def _select_fields[T: (CameraImage, PixelLengths)](record: Record, record_type: type[T]) -> T:
    values = record.values
    return record_type(
        **{field.name: values[field.name] for field in fields(record_type) if values.get(field.name) is not None}
    )
