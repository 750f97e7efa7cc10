"""Every property of an `Image` node, with the stage that writes it. Any other property is the user's metadata."""

from retigraph.catalogue import IMAGES
from retigraph.catalogue.measure import Stage

# Properties that are stored but are not columns of the images table.
UNEXPORTED_PROPERTIES = {
    "path": Stage.INGEST,
    "content": Stage.INGEST,
    "pixel_checksum": Stage.INGEST,
    "fingerprint": Stage.INGEST,
    "mask_files": Stage.INGEST,
    "av_colours": Stage.INGEST,
    "dicom_eye": Stage.INGEST,
    "dicom_um_per_px": Stage.INGEST,
    "artery_widths_px": Stage.ANALYSIS,
    "vein_widths_px": Stage.ANALYSIS,
    "missing_reasons": Stage.ANALYSIS,
    "given_um_per_px": Stage.USER,
    "given_camera": Stage.USER,
    "metadata_um_per_px": Stage.USER,
    "metadata_camera": Stage.USER,
    "metadata_eye": Stage.USER,
    "visit_order": Stage.USER,
    "reviewed_concerns": Stage.REVIEW,
    "reviewed_avr": Stage.REVIEW,
    "claimed_by": Stage.REVIEW,
    "claimed_until": Stage.REVIEW,
    "retigraph_key": Stage.STORE,
    "retigraph_lock": Stage.STORE,
    "revision": Stage.STORE,
    "duplicate": Stage.STORE,
    "has_lost_corrections": Stage.STORE,
    "link_warning": Stage.STORE,
}
IMAGE_PROPERTIES = {measure.name: measure.stage for measure in IMAGES} | UNEXPORTED_PROPERTIES


def list_image_properties(*stages: Stage) -> tuple[str, ...]:
    """Return the names of the `Image` properties that any of `stages` writes."""
    return tuple(name for name, stage in IMAGE_PROPERTIES.items() if stage in stages)
