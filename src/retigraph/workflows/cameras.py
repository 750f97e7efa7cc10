"""Keep a store's cameras, scales and values in microns up to date."""

import warnings
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import batched
from operator import attrgetter
from typing import Any

from retigraph.cohort.cameras.axial_length import compute_axial_length_factor
from retigraph.cohort.cameras.calibration import Calibration, calibrate_images
from retigraph.cohort.cameras.changes import describe_rejected_scales, describe_scale_changes
from retigraph.cohort.cameras.encoding import decode_camera, encode_camera
from retigraph.cohort.cameras.microns import PixelLengths, convert_to_microns
from retigraph.cohort.cameras.migration import rebuild_cameras
from retigraph.cohort.cameras.records import Camera, CameraImage, ImageScale
from retigraph.cohort.cameras.scope import find_modified_cameras, find_related_cameras
from retigraph.store import cameras as camera_store
from retigraph.store import cohort
from retigraph.store.database import Database, RunStatement
from retigraph.store.schema import build_key
from retigraph.workflows.jobs.pool import print_message

WRITE_BATCH_SIZE = 2000
CAMERA_COLUMNS = ("name", "um_per_px", "um_per_px_se", "calibrated", "gradable_count", "mean_axial_length_mm")
SCALE_PROPERTIES = tuple(field.name for field in fields(ImageScale))
PIXEL_PROPERTIES = tuple(field.name for field in fields(PixelLengths))
_get_scale_values = attrgetter(*SCALE_PROPERTIES)


@dataclass(frozen=True)
class _Update:
    """A calibration, and the stored images and cameras that it replaces."""

    images: list[CameraImage]
    previous_cameras: list[Camera]
    calibration: Calibration


def finalize_cameras(database: Database, dataset: str) -> None:
    """Give the images of `dataset` their cameras, scales and microns, and report any scale that moves.

    Fixed estimates do not change. Other datasets are updated if they share a provisional camera with this one.
    """
    _calibrate_datasets(database, {dataset}, is_released=lambda camera: False)


def calibrate_cameras(database: Database, dataset: str | None = None) -> list[list[object]]:
    """Estimate again the scale of each camera of `dataset`, or of the store, from all of its photographs.

    Returns a row for each of those cameras, with the `CAMERA_COLUMNS` of its node.
    """
    datasets = {row["name"] for row in cohort.read_datasets(database)} if dataset is None else {dataset}

    def is_in_datasets(camera: Camera) -> bool:
        return not datasets.isdisjoint(camera.dataset_scales)

    cameras = filter(is_in_datasets, _calibrate_datasets(database, datasets, is_released=is_in_datasets))
    nodes = map(encode_camera, sorted(cameras, key=attrgetter("name")))
    return [[properties[column] for column in CAMERA_COLUMNS] for properties in nodes]


def finalize_image_scale(database: Database, dataset: str, name: str) -> None:
    """Update scales after a correction to one image. If its camera's estimate is fixed, only that image can change."""

    def update_image() -> bool:
        names = [field.name for field in fields(CameraImage)]
        images = [
            CameraImage(**row) for row in cohort.read_properties_by_key(database, [build_key(dataset, name)], names)
        ]
        cameras = {camera.name: camera for camera in _read_cameras(database)[0] if camera.is_fixed}
        for image in images:
            if (camera := cameras.get(image.camera or "")) and image.has_adult_disc and image.um_per_px:
                factor = compute_axial_length_factor(image, image.scale_source, camera.mean_axial_length_mm)
                _write_scales(database, [(image, replace(image, axial_length_factor=factor))], relink_all=False)
                return True
        return False

    if not camera_store.run_with_camera_lock(database, update_image):
        finalize_cameras(database, dataset)


def migrate_cameras(database: Database) -> None:
    """Create the `Camera` nodes of a store of format 1 or 2. No scale or value in microns changes. Safe to repeat."""

    def create_cameras() -> None:
        datasets = [row["name"] for row in cohort.read_datasets(database)]
        images = [image for dataset in datasets for image in cohort.read_images(database, dataset, CameraImage)]
        calibration = rebuild_cameras(images)
        previous_names = {camera.name for camera in _read_cameras(database)[0]}
        deleted_names = previous_names - {camera.name for camera in calibration.cameras}
        camera_store.begin_camera_update(database, list(map(encode_camera, calibration.cameras)), deleted_names)
        changes = [(image, calibration.scales[image.key]) for image in images if image.key in calibration.scales]
        _write_scales(database, changes, relink_all=True, write_microns=False)
        camera_store.end_camera_update(database)

    camera_store.run_with_camera_lock(database, create_cameras)


def _calibrate_datasets(
    database: Database, datasets: Collection[str], is_released: Callable[[Camera], bool]
) -> list[Camera]:
    """Calibrate `datasets` and those that depend on them. A camera that `is_released` is no longer fixed."""

    def calibrate_and_write() -> _Update:
        cameras, interrupted = _read_cameras(database)
        interrupted_datasets = {name for camera in interrupted for name in camera.dataset_scales}
        update = _compute_update(database, {*datasets, *interrupted_datasets}, cameras, is_released)
        _write_update(database, update, is_resumed=bool(interrupted))
        return update

    update = camera_store.run_with_camera_lock(database, calibrate_and_write)
    for message in describe_scale_changes(update.images, update.calibration, update.previous_cameras):
        print_message(message)
    for message in describe_rejected_scales(update.images, update.calibration):
        warnings.warn(message, stacklevel=2)
    return update.calibration.cameras


def _read_cameras(database: Database) -> tuple[list[Camera], list[Camera]]:
    """Return every camera, and those whose last update was interrupted."""
    stored_cameras = camera_store.read_cameras(database)
    cameras = [decode_camera(stored.definition) for stored in stored_cameras]
    return cameras, [camera for camera, stored in zip(cameras, stored_cameras, strict=True) if stored.is_being_written]


def _compute_update(
    database: Database, datasets: set[str], stored_cameras: list[Camera], is_released: Callable[[Camera], bool]
) -> _Update:
    """Read `datasets`, and then each dataset that their calibration depends on or changes, until there is no other."""
    cameras = [replace(camera, is_fixed=False) if is_released(camera) else camera for camera in stored_cameras]
    fixed_cameras = [camera for camera in cameras if camera.is_fixed]
    images: list[CameraImage] = []
    read_datasets: set[str] = set()
    while True:
        for dataset in sorted(datasets - read_datasets):
            images += cohort.read_images(database, dataset, CameraImage)
        read_datasets |= datasets
        datasets = _list_datasets(find_related_cameras(cameras, read_datasets, images))
        if datasets <= read_datasets:
            unread = [
                camera for camera in cameras if not camera.is_fixed and read_datasets.isdisjoint(camera.dataset_scales)
            ]
            unread_names = {camera.name for camera in unread}
            calibration = calibrate_images(images, fixed_cameras, unread_names, empty_datasets=read_datasets)
            datasets = _list_datasets(find_modified_cameras(fixed_cameras, calibration.cameras))
            if datasets <= read_datasets:
                return _Update(images, [each for each in stored_cameras if each.name not in unread_names], calibration)


def _list_datasets(cameras: Sequence[Camera]) -> set[str]:
    return {dataset for camera in cameras for dataset in camera.dataset_scales}


def _write_update(database: Database, update: _Update, is_resumed: bool) -> None:
    """Write the cameras first: if the process is killed, they tell the next calibration which datasets to finish."""
    cameras = update.calibration.cameras
    changed_cameras = [camera for camera in cameras if camera not in update.previous_cameras]
    deleted_names = {camera.name for camera in update.previous_cameras} - {camera.name for camera in cameras}
    if changed_cameras or deleted_names:
        camera_store.begin_camera_update(database, list(map(encode_camera, changed_cameras)), deleted_names)
    scales = ((image, update.calibration.scales[image.key]) for image in update.images)
    changes = [pair for pair in scales if is_resumed or _get_scale_values(pair[0]) != _get_scale_values(pair[1])]
    _write_scales(database, changes, relink_all=is_resumed)
    for images in batched((image for image in update.images if image.status != "ok"), WRITE_BATCH_SIZE, strict=False):
        camera_store.unlink_images(database, [build_key(*image.key) for image in images])
    if changed_cameras or is_resumed:
        camera_store.end_camera_update(database)


def _write_scales(
    database: Database, changes: Sequence[tuple[CameraImage, ImageScale]], relink_all: bool, write_microns: bool = True
) -> None:
    """Set each image's scale. Its microns come from its pixels as they are under its lock, so no correction is lost."""

    def write_batch(batch: Sequence[tuple[CameraImage, ImageScale]], run: RunStatement) -> None:
        scales = {build_key(*image.key): scale for image, scale in batch}
        rows = [
            (
                key,
                scale.camera,
                relink_all or (image.camera, image.camera_format) != (scale.camera, scale.camera_format),
            )
            for key, (image, scale) in zip(scales, batch, strict=True)
        ]
        lengths = camera_store.lock_and_link_images(run, rows, PIXEL_PROPERTIES if write_microns else ())
        run(
            cohort.UPDATE_IMAGES,
            rows=[(key, _build_properties(scales[key], values)) for key, values in lengths.items()],
        )

    batches = batched(changes, WRITE_BATCH_SIZE, strict=False)
    list(database.transact_each(partial(write_batch, batch) for batch in batches))


def _build_properties(scale: ImageScale, pixel_values: Sequence[Any]) -> dict[str, object]:
    properties = dict(zip(SCALE_PROPERTIES, _get_scale_values(scale), strict=True))
    if pixel_values:
        properties |= vars(convert_to_microns(PixelLengths(*pixel_values), scale.um_per_px, scale.axial_length_factor))
    return properties
