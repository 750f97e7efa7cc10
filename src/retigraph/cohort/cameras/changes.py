"""Describe what a calibration changes, so that no scale moves or is rejected unnoticed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import isclose

from retigraph.cohort.cameras.calibration import Calibration
from retigraph.cohort.cameras.estimation import FIXED_SCALE_PHOTOGRAPH_COUNT
from retigraph.cohort.cameras.image_scales import REJECTED_SCALE_TEXT
from retigraph.cohort.cameras.records import Camera, CameraImage
from retigraph.core.grouping import group_by

MAX_MOVES_PER_CAMERA = 5  # a column of per-image scales would otherwise print a line for each image


def describe_rejected_scales(images: Sequence[CameraImage], calibration: Calibration) -> list[str]:
    """Return a sentence for each reason why a stated scale is newly rejected."""
    rejected = [
        (note, image.image)
        for image in images
        if (note := calibration.scales[image.key].scale_note) and REJECTED_SCALE_TEXT in note
        if _get_rejections(note) != _get_rejections(image.scale_note or "")
    ]
    sentences = []
    for note, entries in group_by(rejected, lambda entry: entry[0]).items():
        others = f" and {len(entries) - 1} more" if len(entries) > 1 else ""
        sentences.append(f"{entries[0][1]}{others}: {'; '.join(_get_rejections(note))}")
    return sentences


def describe_scale_changes(
    images: Sequence[CameraImage], calibration: Calibration, previous_cameras: Sequence[Camera] = ()
) -> list[str]:
    """Return a sentence for each estimate that is new or has changed, and for each move of stored images' scales."""
    previous_by_name = {camera.name: camera for camera in previous_cameras}
    scales = calibration.scales
    estimated_names = {scale.camera for scale in scales.values() if scale.scale_source == "estimated"}
    moved = (
        image for image in images if image.um_per_px and not isclose(scales[image.key].um_per_px or 0, image.um_per_px)
    )
    moved_by_camera = group_by(moved, lambda image: scales[image.key].camera or "")
    sentences: list[str] = []
    for camera in calibration.cameras:
        if camera.name in estimated_names:
            sentences += _describe_estimate(camera, previous_by_name.get(camera.name))
        sentences += _describe_moves(camera.name, moved_by_camera.get(camera.name, []), calibration)
    return sentences


def _get_rejections(note: str) -> list[str]:
    return [part for part in note.split("; ") if REJECTED_SCALE_TEXT in part]


def _describe_estimate(camera: Camera, previous: Camera | None) -> Iterator[str]:
    estimate = camera.estimate
    if estimate and (previous is None or previous.estimate != estimate):
        previous_um_per_px = previous.get_estimated_scale(camera.formats[0]) if previous else None
        change = f", {estimate.um_per_px / previous_um_per_px - 1:+.2%}" if previous_um_per_px else ""
        count = estimate.gradable_count
        origin = (
            f"camera {estimate.source_camera!r}"
            if estimate.source_camera
            else _format_count(count, "gradable photograph")
        )
        state = "fixed until `retigraph calibrate`"
        if not camera.is_fixed:
            state = f"provisional until it has {FIXED_SCALE_PHOTOGRAPH_COUNT}"
        yield (
            f"Camera {camera.name!r}: {estimate.um_per_px:.4g} um/px{change} "
            f"(standard error {estimate.relative_se:.1%}), estimated from {origin}; {state}"
        )
    before_mm = previous.mean_axial_length_mm if previous else None
    after_mm = camera.mean_axial_length_mm
    if before_mm and after_mm and before_mm != after_mm:
        yield (
            f"Camera {camera.name!r}: the mean axial length for Bennett's correction moves "
            f"from {before_mm:.2f} to {after_mm:.2f} mm"
        )


def _describe_moves(camera_name: str, moved: Sequence[CameraImage], calibration: Calibration) -> Iterator[str]:
    moves = Counter((image.dataset, image.um_per_px or 0, calibration.scales[image.key].um_per_px) for image in moved)
    largest_moves = moves.most_common(MAX_MOVES_PER_CAMERA)
    for (dataset, before, after), count in largest_moves:
        change = f"to {after:.4g} um/px ({after / before - 1:+.2%})" if after else "um/px to none"
        yield f"The scale of {_format_count(count, 'image')} in {dataset!r} moves from {before:.4g} {change}"
    if other_count := len(moved) - sum(count for _, count in largest_moves):
        ratios = [after / before - 1 for _, before, after in moves if after]
        extent = f", by {min(ratios):+.2%} to {max(ratios):+.2%} in all" if ratios else ""
        yield f"The scale of {_format_count(other_count, 'more image')} of camera {camera_name!r} moves{extent}"


def _format_count(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
