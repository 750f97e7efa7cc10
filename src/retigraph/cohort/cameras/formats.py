"""Group photographs into formats by their file size, and the diameter and shape of their field of view."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from math import log
from operator import attrgetter
from statistics import median, median_low

import numpy as np

from retigraph.cohort.cameras.records import CameraImage, FileSize, Format
from retigraph.core.grouping import group_by

MAX_SIZE_LOG_RATIO = 0.04  # one camera's field diameters span under 2% in ten public training sets
MAX_SHAPE_DIFFERENCE = 0.12  # fraction of the circle; one camera's span up to 0.06 in the same sets
MIN_NATIVE_SIZE_COUNT = 3  # photographs that must share a file size for it to be a camera's own


def fill_missing_fields(images: Sequence[CameraImage]) -> list[CameraImage]:
    """Return `images`, of one dataset, giving any without a fitted field the median field of files of its size."""
    if all(image.field_diameter_px for image in images):
        return list(images)
    fitted = group_by((image for image in images if image.field_diameter_px), attrgetter("file_size"))
    fields = {
        size: (median_low(map(_get_field_diameter, group)), median_low(map(_get_field_shape, group)))
        for size, group in fitted.items()
    }

    def fill_field(image: CameraImage) -> CameraImage:
        if image.field_diameter_px or image.file_size not in fields:
            return image
        diameter_px, shape = fields[image.file_size]
        return replace(image, field_diameter_px=diameter_px, field_shape=shape)

    return list(map(fill_field, images))


def split_into_formats(images: Sequence[CameraImage], is_one_camera: bool) -> Iterator[list[CameraImage]]:
    """Yield groups by field diameter and, unless `is_one_camera`, by file size and field shape.

    Images without a circular field are grouped by file size alone.
    """
    yield from group_by((image for image in images if not image.field_diameter_px), attrgetter("file_size")).values()
    with_field = [image for image in images if image.field_diameter_px]
    for same_field in _find_clusters(with_field, lambda image: log(_get_field_diameter(image)), MAX_SIZE_LOG_RATIO):
        yield from [same_field] if is_one_camera else _split_by_file(same_field)


def describe_format(images: Sequence[CameraImage]) -> Format:
    """Return the format of `images`, named like "3504x2336, field 3262 px"."""
    size_counts = Counter(image.file_size for image in images)
    sizes = sorted(size_counts, key=lambda size: (-size_counts[size], size))
    is_cropped = not _has_native_size(images)
    min_count = max(MIN_NATIVE_SIZE_COUNT, size_counts[sizes[0]] / 10)
    file_sizes = (sizes[0], *(size for size in sizes[1:] if size_counts[size] >= min_count and not is_cropped))
    size_text = "{}x{}".format(*sizes[0])
    with_field = [image for image in images if image.field_diameter_px]
    if not with_field:
        return Format(size_text, None, None, file_sizes, is_cropped)
    diameter_px = median(map(_get_field_diameter, with_field))
    name = f"field {diameter_px:.0f} px" if is_cropped else f"{size_text}, field {diameter_px:.0f} px"
    return Format(name, diameter_px, median(map(_get_field_shape, with_field)), file_sizes, is_cropped)


def has_same_pixel_size(first: Format, second: Format) -> bool:
    """Return whether two formats of one camera have the same magnification."""
    if first.field_diameter_px and second.field_diameter_px:
        return _is_close(first.field_diameter_px, second.field_diameter_px)
    return not set(first.file_sizes).isdisjoint(second.file_sizes)


def has_same_appearance(first: Format, second: Format, is_same_dataset: bool) -> bool:
    """Return whether two formats look like the output of one camera, when no name says so.

    Within a dataset, files may have been cropped. Across datasets, files must have the same size, or both be cropped.
    """
    if not has_same_pixel_size(first, second):
        return False
    if first.field_shape is None or second.field_shape is None:
        return True
    if (any if is_same_dataset else all)((first.is_cropped, second.is_cropped)):
        return True
    size_pairs = [(one, other) for one in first.file_sizes for other in second.file_sizes]
    has_same_size = any(_is_similar_size(*pair) if is_same_dataset else pair[0] == pair[1] for pair in size_pairs)
    return has_same_size and abs(first.field_shape - second.field_shape) <= MAX_SHAPE_DIFFERENCE


def _split_by_file(images: list[CameraImage]) -> list[list[CameraImage]]:
    """Split `images`, which have one field diameter, by file size and field shape. Cropped files stay together."""
    size_groups = [
        same_size
        for same_width in _find_clusters(images, lambda image: log(image.width), MAX_SIZE_LOG_RATIO)
        for same_size in _find_clusters(same_width, lambda image: log(image.height), MAX_SIZE_LOG_RATIO)
    ]
    groups: list[list[CameraImage]] = []
    cropped: list[CameraImage] = []
    for size_group in size_groups:
        if _has_native_size(size_group):
            groups += _find_clusters(size_group, _get_field_shape, MAX_SHAPE_DIFFERENCE)
        else:
            cropped += size_group
    return [images] if len(groups) <= 1 else list(filter(None, [*groups, cropped]))


def _find_clusters(
    images: Sequence[CameraImage], get_value: Callable[[CameraImage], float], max_range: float
) -> Iterator[list[CameraImage]]:
    """Yield the largest group whose values span at most `max_range`, then the largest of the rest, and so on."""
    values = np.array(list(map(get_value, images)))
    remaining = np.argsort(values, kind="stable")
    while remaining.size:
        ends = np.searchsorted(values[remaining], values[remaining] + max_range, side="right")
        start = int((ends - np.arange(len(remaining))).argmax())
        yield [images[index] for index in remaining[start : ends[start]].tolist()]
        remaining = np.delete(remaining, slice(start, ends[start]))


def _has_native_size(images: Sequence[CameraImage]) -> bool:
    """Return whether most files have one size. A camera writes one size, whereas cropping gives each file its own."""
    return max(Counter(image.file_size for image in images).values()) >= max(MIN_NATIVE_SIZE_COUNT, len(images) / 2)


def _is_close(first_px: float, second_px: float) -> bool:
    return abs(log(first_px / second_px)) <= MAX_SIZE_LOG_RATIO


def _is_similar_size(first: FileSize, second: FileSize) -> bool:
    return all(map(_is_close, first, second, strict=True))


def _get_field_diameter(image: CameraImage) -> float:
    return image.field_diameter_px or 0.0


def _get_field_shape(image: CameraImage) -> float:
    return image.field_shape or 0.0
