"""Build the cameras of a store of format 1 or 2, whose images have scales already. No scale changes."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from operator import attrgetter

from retigraph.cohort.cameras.axial_length import compute_axial_length_factor
from retigraph.cohort.cameras.calibration import Calibration, update_dataset_scales
from retigraph.cohort.cameras.estimation import FIXED_SCALE_PHOTOGRAPH_COUNT
from retigraph.cohort.cameras.formats import fill_missing_fields
from retigraph.cohort.cameras.groups import CameraGroup
from retigraph.cohort.cameras.identification import RESIZED_CAMERA_NAME, choose_camera_names
from retigraph.cohort.cameras.records import Camera, CameraImage, ImageScale
from retigraph.core.grouping import group_by


def rebuild_cameras(images: Sequence[CameraImage]) -> Calibration:
    """Return a camera for each group of `images` that shared a scale, and scales that keep their stored values."""
    by_dataset = group_by((image for image in images if image.status == "ok"), attrgetter("dataset"))
    analysed = chain.from_iterable(map(fill_missing_fields, by_dataset.values()))
    groups = list(map(_build_group, group_by(analysed, _get_old_camera_key).values()))
    groups.sort(key=lambda group: (group.is_wide_field, -group.image_count))
    cameras = list(map(_build_camera, groups, choose_camera_names(groups, reserved_names=()), strict=True))
    scales = {
        image.key: _build_scale(image, camera, image_format.name)
        for camera, group in zip(cameras, groups, strict=True)
        for image_format, members in zip(group.formats, group.images, strict=True)
        for image in members
    }
    cameras = [update_dataset_scales(camera, group, scales, ()) for camera, group in zip(cameras, groups, strict=True)]
    return Calibration(cameras, scales)


def _get_old_camera_key(image: CameraImage) -> object:
    """Only a stated name spanned datasets, and only a circular field related the scales of two file sizes."""
    camera = image.stated_name or (image.dataset, image.camera)
    return camera, image.is_wide_field, None if image.field_diameter_px else image.file_size


def _build_group(images: list[CameraImage]) -> CameraGroup:
    by_format = sorted(group_by(images, attrgetter("camera_format")).values(), key=len, reverse=True)
    first = images[0]
    stated_name = first.stated_name or (RESIZED_CAMERA_NAME if first.camera == RESIZED_CAMERA_NAME else None)
    group = CameraGroup(stated_name, first.is_wide_field, [], by_format, {image.dataset for image in images})
    group.update_estimate()
    group.formats = [
        replace(image_format, name=members[0].camera_format or image_format.name)
        for image_format, members in zip(group.formats, by_format, strict=True)
    ]
    return group


def _build_camera(group: CameraGroup, name: str) -> Camera:
    stored_scales = (
        image.um_per_px / image_format.get_pixel_ratio(group.formats[0])
        for image_format, members in zip(group.formats, group.images, strict=True)
        for image in members
        if image.um_per_px and image.scale_source == "estimated"
    )
    estimate = group.estimate and replace(group.estimate, um_per_px=next(stored_scales, group.estimate.um_per_px))
    is_fixed = group.gradable_count >= FIXED_SCALE_PHOTOGRAPH_COUNT
    return Camera(name, group.stated_name, group.is_wide_field, tuple(group.formats), estimate, is_fixed)


def _build_scale(image: CameraImage, camera: Camera, format_name: str) -> ImageScale:
    estimate = camera.estimate if image.scale_source == "estimated" else None
    return ImageScale(
        camera=camera.name,
        camera_format=format_name,
        um_per_px=image.um_per_px,
        um_per_px_se=image.um_per_px * estimate.relative_se if estimate and image.um_per_px else None,
        scale_source=image.scale_source,
        scale_note=image.scale_note,
        axial_length_factor=compute_axial_length_factor(image, image.scale_source, mean_axial_length_mm=None),
    )
