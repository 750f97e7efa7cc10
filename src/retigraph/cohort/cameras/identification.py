"""Decide which camera took each photograph, from stated names, formats and optic discs."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain, count
from math import log
from operator import attrgetter
from statistics import stdev

from retigraph.cohort.cameras import formats
from retigraph.cohort.cameras.estimation import MIN_OWN_SCALE_PHOTOGRAPH_COUNT
from retigraph.cohort.cameras.groups import CameraGroup
from retigraph.cohort.cameras.records import Camera, CameraImage
from retigraph.core.grouping import group_by

MAX_REESTIMATED_IMAGE_COUNT = 2000  # a larger group is estimated once more at the end, not after each addition
RESIZED_CAMERA_NAME = "resized photographs"
MIN_RESIZED_PHOTOGRAPH_COUNT = 5
MAX_RESIZED_DISC_LOG_SD = 0.13  # of disc over field diameter, for one angle of view; discs alone vary by 0.10


def identify_cameras(images: Sequence[CameraImage], fixed_cameras: Sequence[Camera]) -> list[CameraGroup]:
    """Assign each of `images` to one of `fixed_cameras`, or to a new camera.

    An image stays with the fixed camera that it has. The others are grouped into formats within their dataset. Each
    group, named ones first and then by size, joins a camera with its name or appearance, unless its discs show another
    magnification.
    """
    cameras = list(map(CameraGroup.from_fixed_camera, fixed_cameras))
    by_dataset = group_by(images, attrgetter("dataset")).values()
    filled_images = list(chain.from_iterable(map(formats.fill_missing_fields, by_dataset)))
    groups = sorted(_group_by_format(_keep_assignments(filled_images, cameras)), key=_get_group_priority)
    _name_fixed_cameras(cameras, groups)
    for group in groups:
        _join_or_add(group, cameras)
    for dataset in sorted({image.dataset for image in images}):
        _pool_resized_photographs(cameras, dataset)
    for camera in cameras:
        camera.update_estimate()
    return cameras


def choose_camera_names(cameras: Sequence[CameraGroup], reserved_names: Collection[str]) -> list[str]:
    """Return a distinct name for each of `cameras`, none of them in `reserved_names`. A fixed camera keeps its name."""
    names = {
        index: camera.fixed.name
        for index, camera in enumerate(cameras)
        if camera.fixed and camera.fixed.stated_name == camera.stated_name
    }
    # Of two cameras with one name, the one that already has it keeps it.
    for index, camera in sorted(enumerate(cameras), key=lambda entry: not _has_base_name(entry[1])):
        if index not in names:
            qualifier = "wide field" if camera.is_wide_field else min(camera.datasets)
            names[index] = _make_unique_name(camera.base_name, qualifier, {*reserved_names, *names.values()})
    return [names[index] for index in range(len(cameras))]


def _has_base_name(camera: CameraGroup) -> bool:
    return not camera.is_wide_field and camera.base_name in {
        image.camera for images in camera.images for image in images
    }


def _make_unique_name(name: str, qualifier: str, used_names: Collection[str]) -> str:
    """Return the first of "name", "name (qualifier)", "name (qualifier 2)"... that is not in `used_names`."""
    candidates = chain([name, f"{name} ({qualifier})"], (f"{name} ({qualifier} {number})" for number in count(2)))
    return next(candidate for candidate in candidates if candidate not in used_names)


def _keep_assignments(images: Sequence[CameraImage], cameras: Sequence[CameraGroup]) -> list[CameraImage]:
    """Add each image to the fixed camera that it already has, and return the others."""
    slots: dict[tuple[str | None, str | None], tuple[CameraGroup, list[CameraImage]]] = {
        (camera.fixed.name, image_format.name): (camera, members)
        for camera in cameras
        if camera.fixed
        for image_format, members in zip(camera.formats, camera.images, strict=True)
    }
    unassigned: list[CameraImage] = []
    for image in images:
        camera, members = slots.get((image.camera, image.camera_format), (None, unassigned))
        is_kept = camera and image.stated_name in (None, camera.stated_name) and not image.is_wide_field
        (members if is_kept else unassigned).append(image)
    return unassigned


def _group_by_format(images: Sequence[CameraImage]) -> Iterator[CameraGroup]:
    for partition in group_by(images, attrgetter("dataset", "stated_name", "is_wide_field")).values():
        is_named = partition[0].stated_name is not None
        yield from map(CameraGroup.from_images, formats.split_into_formats(partition, is_one_camera=is_named))


def _get_group_priority(group: CameraGroup) -> tuple[object, ...]:
    first_key = min(image.key for image in group.images[0])  # so that the order of the images changes nothing
    return group.is_wide_field, group.stated_name is None, -group.image_count, first_key


def _name_fixed_cameras(cameras: Sequence[CameraGroup], groups: Sequence[CameraGroup]) -> None:
    """Give a fixed camera the one new name that photographs like its own have, so that its scale does not move.

    A camera that has a name is renamed only if all of its own photographs have the new one.
    """
    for camera in cameras:
        similar = [group for group in groups if _find_format_by_appearance(camera, group) is not None]
        names = {group.stated_name for group in similar} - {None}
        renamed_datasets = {dataset for group in similar if group.stated_name for dataset in group.datasets}
        can_rename = camera.stated_name is None or (not camera.image_count and camera.datasets <= renamed_datasets)
        if can_rename and len(names) == 1 and names.isdisjoint(other.stated_name for other in cameras):
            camera.stated_name = names.pop()


def _join_or_add(group: CameraGroup, cameras: list[CameraGroup]) -> None:
    find_matches = _find_matches_by_name if group.stated_name else _find_matches_by_appearance
    if matches := find_matches(group, cameras):
        camera, format_index = max(matches, key=lambda match: _rank_match(group, *match))
        camera.absorb(group, format_index)
        if camera.image_count <= MAX_REESTIMATED_IMAGE_COUNT:
            camera.update_estimate()
    else:
        cameras.append(group)


def _rank_match(group: CameraGroup, camera: CameraGroup, format_index: int | None) -> tuple[bool, bool, float]:
    """Prefer a camera that has the format, then one that has the dataset, then the one with the most similar discs."""
    return format_index is not None, group.datasets <= camera.datasets, -camera.compute_disc_distance(group)


def _find_matches_by_name(group: CameraGroup, cameras: Sequence[CameraGroup]) -> list[tuple[CameraGroup, int | None]]:
    """Return each camera that `group` can join, and the index of its format there, or None for a new format."""
    matches: list[tuple[CameraGroup, int | None]] = []
    for camera in cameras:
        if (camera.stated_name, camera.is_wide_field) == (group.stated_name, group.is_wide_field):
            is_match = [formats.has_same_pixel_size(known, group.formats[0]) for known in camera.formats]
            format_index = is_match.index(True) if any(is_match) else None
            # A new format's pixels are related to the others' through the diameters of their fields.
            can_add_format = camera.formats[0].field_diameter_px and group.formats[0].field_diameter_px
            if (any(is_match) or can_add_format) and _has_compatible_discs(camera, group, any(is_match)):
                matches.append((camera, format_index))
    return matches


def _find_matches_by_appearance(
    group: CameraGroup, cameras: Sequence[CameraGroup]
) -> list[tuple[CameraGroup, int | None]]:
    """Return each camera that `group`, which has no name, can join, and the index of its format there."""
    matches: list[tuple[CameraGroup, int | None]] = [
        (camera, index) for camera in cameras if (index := _find_format_by_appearance(camera, group)) is not None
    ]
    matches = [match for match in matches if group.datasets <= match[0].datasets] or matches
    if len({camera.stated_name for camera, _ in matches} - {None}) > 1:  # it could be either, so it takes neither name
        return [match for match in matches if match[0].stated_name is None]
    return matches


def _find_format_by_appearance(camera: CameraGroup, group: CameraGroup) -> int | None:
    is_same_dataset = group.datasets <= camera.datasets
    if camera.is_wide_field != group.is_wide_field or not _has_compatible_discs(camera, group, is_known_format=True):
        return None
    is_match = (formats.has_same_appearance(known, group.formats[0], is_same_dataset) for known in camera.formats)
    return next((index for index, matches in enumerate(is_match) if matches), None)


def _has_compatible_discs(camera: CameraGroup, group: CameraGroup, is_known_format: bool) -> bool:
    """A few unusual discs do not separate new photographs from a format that their dataset already has."""
    is_small = group.gradable_count < MIN_OWN_SCALE_PHOTOGRAPH_COUNT
    return (is_small and is_known_format and group.datasets <= camera.datasets) or not camera.has_other_magnification(
        group
    )


def _pool_resized_photographs(cameras: list[CameraGroup], dataset: str) -> None:
    """Merge a dataset's rare formats into one camera, if their discs take the same fraction of the field."""
    rare_cameras = [
        camera
        for camera in cameras
        if not (camera.fixed or camera.stated_name or camera.is_wide_field)
        and min(camera.datasets) == dataset
        and camera.image_count < MIN_RESIZED_PHOTOGRAPH_COUNT
        and camera.formats[0].is_cropped
        and camera.formats[0].field_diameter_px
    ]
    log_fractions = [
        log(image.disc_diameter_px / image.field_diameter_px)
        for camera in rare_cameras
        for image in camera.images[0]
        if image.gradable and image.disc_diameter_px and image.field_diameter_px
    ]
    if len(log_fractions) >= MIN_RESIZED_PHOTOGRAPH_COUNT and stdev(log_fractions) <= MAX_RESIZED_DISC_LOG_SD:
        cameras[:] = [camera for camera in cameras if camera not in rare_cameras]
        for camera in rare_cameras:
            _join_or_add(replace(camera, stated_name=RESIZED_CAMERA_NAME), cameras)
