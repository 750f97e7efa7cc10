"""Calibrate a set of images: find their cameras, and give each image its scale."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from statistics import fmean

from retigraph.cohort.cameras.axial_length import get_axial_length_mm
from retigraph.cohort.cameras.estimation import (
    FIXED_SCALE_PHOTOGRAPH_COUNT,
    MIN_OWN_SCALE_PHOTOGRAPH_COUNT,
    select_reference_images,
)
from retigraph.cohort.cameras.groups import CameraGroup
from retigraph.cohort.cameras.identification import choose_camera_names, identify_cameras
from retigraph.cohort.cameras.image_scales import choose_image_scales
from retigraph.cohort.cameras.records import Camera, CameraImage, ImageKey, ImageScale
from retigraph.core.grouping import group_by

TRANSFER_Z_SCORE = 2  # stricter than for identifying a camera, because no name or format supports the match


@dataclass(frozen=True)
class Calibration:
    """The cameras of some images, and the scale of each image."""

    cameras: list[Camera]
    scales: dict[ImageKey, ImageScale]


def calibrate_images(
    images: Sequence[CameraImage],
    fixed_cameras: Sequence[Camera] = (),
    reserved_names: Collection[str] = (),
    empty_datasets: Collection[str] = (),
) -> Calibration:
    """Return the cameras and scales of `images`. Their order changes nothing.

    Parameters
    ----------
    images
        Every image of some datasets.
    fixed_cameras
        Cameras whose estimates must not change. Each is returned too, unless no dataset has its photographs any more.
    reserved_names
        The names of the store's other cameras.
    empty_datasets
        Datasets whose images have all been removed.
    """
    groups = identify_cameras([image for image in images if image.status == "ok"], fixed_cameras)
    names = choose_camera_names(groups, reserved_names)
    cameras = _transfer_estimates(list(map(_build_camera, groups, names, strict=True)), groups)
    scales = {image.key: ImageScale(camera=image.stated_name) for image in images if image.status != "ok"}
    scales |= choose_image_scales(cameras, groups)
    # Images that were ingested again return to their camera when they are analysed, so it must keep their dataset.
    datasets = {*empty_datasets, *(image.dataset for image in images)}
    analysed_datasets = datasets - {image.dataset for image in images if image.status == "ingested"}
    cameras = [
        update_dataset_scales(camera, group, scales, analysed_datasets)
        for camera, group in zip(cameras, groups, strict=True)
    ]
    return Calibration([camera for camera in cameras if camera.dataset_scales], scales)


def _build_camera(group: CameraGroup, name: str) -> Camera:
    is_fixed = group.gradable_count >= FIXED_SCALE_PHOTOGRAPH_COUNT
    camera = group.fixed or Camera(name, None, group.is_wide_field, (), group.estimate, is_fixed)
    camera = replace(camera, name=name, stated_name=group.stated_name, formats=tuple(group.formats))
    if camera.axial_length_count >= FIXED_SCALE_PHOTOGRAPH_COUNT or not group.image_count:
        return camera
    # Axial lengths may arrive after the scale is fixed, so their mean is provisional until it has as many values.
    with_length = filter(get_axial_length_mm, chain.from_iterable(group.images))
    lengths_mm = list(filter(None, map(get_axial_length_mm, select_reference_images(with_length))))
    mean_mm = fmean(lengths_mm) if lengths_mm else None
    return replace(camera, mean_axial_length_mm=mean_mm, axial_length_count=len(lengths_mm))


def _transfer_estimates(cameras: Sequence[Camera], groups: Sequence[CameraGroup]) -> list[Camera]:
    """Give each camera with few photographs the scale of its dataset's largest compatible camera, by field diameter.

    The standard error stays that of the camera's own discs, which are the only evidence that the angles of view match.
    """
    with_field = [
        (camera, group, camera.estimate)
        for camera, group in zip(cameras, groups, strict=True)
        if camera.estimate and camera.formats[0].field_diameter_px
    ]
    sources = [entry for entry in with_field if entry[2].gradable_count >= MIN_OWN_SCALE_PHOTOGRAPH_COUNT]
    sources.sort(key=lambda entry: (-entry[2].gradable_count, entry[0].name))
    transferred = {}
    for camera, group, estimate in with_field:
        if estimate.gradable_count >= MIN_OWN_SCALE_PHOTOGRAPH_COUNT:
            continue
        for source, source_group, source_estimate in sources:
            is_compatible = not source_group.has_other_magnification(group, TRANSFER_Z_SCORE)
            if is_compatible and source_group.datasets & group.datasets:
                um_per_px = source_estimate.um_per_px * camera.formats[0].get_pixel_ratio(source.formats[0])
                transferred[camera.name] = replace(
                    camera,
                    estimate=replace(estimate, um_per_px=um_per_px, source_camera=source.name),
                    mean_axial_length_mm=source.mean_axial_length_mm,
                )
                break
    return [transferred.get(camera.name, camera) for camera in cameras]


def update_dataset_scales(
    camera: Camera, group: CameraGroup, scales: dict[ImageKey, ImageScale], analysed_datasets: Collection[str]
) -> Camera:
    """Return `camera` with the entries of `dataset_scales` for `analysed_datasets` replaced by those of `group`."""
    dataset_scales = {name: scale for name, scale in camera.dataset_scales.items() if name not in analysed_datasets}
    for dataset, images in group_by(chain.from_iterable(group.images), lambda image: image.dataset).items():
        used = {
            None if scale.scale_source == "estimated" else scale.um_per_px
            for image in images
            if (scale := scales[image.key]).um_per_px
        }
        dataset_scales[dataset] = used.pop() if len(used) == 1 else None
    return replace(camera, dataset_scales=dict(sorted(dataset_scales.items())))
