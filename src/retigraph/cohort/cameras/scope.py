"""Find the other datasets that must be calibrated together with some, so that a command need not read a whole store."""

from collections.abc import Collection, Sequence

import numpy as np

from retigraph.cohort.cameras.formats import MAX_SIZE_LOG_RATIO
from retigraph.cohort.cameras.identification import RESIZED_CAMERA_NAME
from retigraph.cohort.cameras.records import Camera, CameraImage


def find_related_cameras(
    cameras: Sequence[Camera], datasets: Collection[str], images: Sequence[CameraImage]
) -> list[Camera]:
    """Return those of `cameras` whose images elsewhere may change, or be changed by, the `images` of `datasets`.

    A provisional camera is related if it has, or could gain, any of those images. A fixed one is related only if it
    has a stated scale for them to inherit.
    """
    stated_names = {image.stated_name for image in images} - {None}
    file_sizes = {image.file_size for image in images}
    log_diameters = np.log([image.field_diameter_px for image in images if image.field_diameter_px])

    def is_related(camera: Camera) -> bool:
        if camera.is_fixed:
            return camera.stated_name in stated_names and any(camera.dataset_scales.values())
        if camera.stated_name in {*stated_names, RESIZED_CAMERA_NAME}:
            return True
        if any(dataset in datasets for dataset in camera.dataset_scales):
            return True
        return any(
            not file_sizes.isdisjoint(image_format.file_sizes)
            or (diameter_px := image_format.field_diameter_px)
            and (np.abs(log_diameters - np.log(diameter_px)) <= 2 * MAX_SIZE_LOG_RATIO).any()
            for image_format in camera.formats
        )

    return list(filter(is_related, cameras))


def find_modified_cameras(fixed_cameras: Sequence[Camera], calibrated_cameras: Sequence[Camera]) -> list[Camera]:
    """Return the `fixed_cameras` whose name or mean axial length has changed, which all of their images must follow."""
    unchanged = {(camera.name, camera.mean_axial_length_mm) for camera in calibrated_cameras}
    return [camera for camera in fixed_cameras if (camera.name, camera.mean_axial_length_mm) not in unchanged]
