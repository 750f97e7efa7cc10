"""Choose each image's scale: its own stated one, one stated for its camera, DICOM's, or its camera's estimate."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

from retigraph.cohort.cameras.axial_length import compute_axial_length_factor
from retigraph.cohort.cameras.estimation import MIN_OWN_SCALE_PHOTOGRAPH_COUNT, NOMINAL_DISC_DIAMETER_UM
from retigraph.cohort.cameras.groups import CameraGroup
from retigraph.cohort.cameras.records import Camera, CameraImage, Format, ImageKey, ImageScale
from retigraph.cohort.cameras.stated_scales import (
    Magnification,
    StatedScale,
    describe_impossible_scale,
    find_intended_magnification,
    list_user_scales,
)
from retigraph.core.grouping import group_by

REJECTED_SCALE_TEXT = "is not used"
_get_stated_inputs = attrgetter(
    "dataset", "stated_name", "scale_source", "metadata_um_per_px", "given_um_per_px", "dicom_um_per_px"
)

type IntendedMagnifications = Mapping[tuple[str, float], Magnification]  # by dataset and given scale


@dataclass(frozen=True)
class _FormatImages:
    """The images of one camera in one format."""

    camera: Camera
    image_format: Format
    images: Sequence[CameraImage]
    was_fixed: bool  # the estimate was fixed before this calibration

    @property
    def magnification(self) -> Magnification | None:
        um_per_px = self.camera.get_estimated_scale(self.image_format)
        return Magnification(self.image_format, NOMINAL_DISC_DIAMETER_UM / um_per_px) if um_per_px else None


def choose_image_scales(cameras: Sequence[Camera], groups: Sequence[CameraGroup]) -> dict[ImageKey, ImageScale]:
    """Return the scale of every image in `groups`, whose cameras are `cameras`."""
    formats = [
        _FormatImages(camera, image_format, images, was_fixed=group.fixed is not None)
        for camera, group in zip(cameras, groups, strict=True)
        for image_format, images in zip(camera.formats, group.images, strict=True)
    ]
    intended = _find_intended_magnifications(formats)
    return dict(scale for format_images in formats for scale in _choose_format_scales(format_images, intended))


def _find_intended_magnifications(formats: Sequence[_FormatImages]) -> IntendedMagnifications:
    """One --um-per-px cannot hold for two magnifications, so find the one that each was meant for."""
    image_counts: dict[tuple[str, float], Counter[Magnification]] = defaultdict(Counter)
    for format_images in formats:
        if magnification := format_images.magnification:
            given = ((image.dataset, scale) for image in format_images.images if (scale := image.given_um_per_px))
            for key, count in Counter(given).items():
                image_counts[key][magnification] += count
    return {key: find_intended_magnification(key[1], counts) for key, counts in image_counts.items()}


def _choose_format_scales(
    format_images: _FormatImages, intended: IntendedMagnifications
) -> Iterator[tuple[ImageKey, ImageScale]]:
    # Images that are equal in everything that the choice depends on share one choice.
    equivalent_groups = list(group_by(format_images.images, _get_scale_inputs).values())
    with_user_scale = [images[0] for images in equivalent_groups if any(list_user_scales(images[0]))]
    for images in equivalent_groups:
        user_scales = list(list_user_scales(images[0]))
        note = None
        if not user_scales:
            user_scales, note = _inherit_scale(images[0], with_user_scale, format_images.was_fixed)
        scale = _choose_scale(images[0], user_scales, format_images, intended, note)
        for image in images:
            factor = compute_axial_length_factor(image, scale.scale_source, format_images.camera.mean_axial_length_mm)
            yield image.key, replace(scale, axial_length_factor=factor) if factor else scale


def _get_scale_inputs(image: CameraImage) -> object:
    return _get_stated_inputs(image), image.has_adult_disc or (image.disc_diameter_px,)


def _inherit_scale(
    image: CameraImage, with_user_scale: Sequence[CameraImage], is_estimate_fixed: bool
) -> tuple[list[StatedScale], str | None]:
    """Return the scale, if any, that `image` inherits from others of its camera and format; or why it inherits none.

    It inherits from its own dataset, or else, if its camera is named, from other datasets. A DICOM spacing is replaced
    only if the user replaced that same value.
    """
    candidates = [other for other in with_user_scale if image.dicom_um_per_px in (None, other.dicom_um_per_px)]
    sources = [other for other in candidates if other.dataset == image.dataset]
    if not sources and image.stated_name:
        sources = candidates
    scales = {next(list_user_scales(other)) for other in sources}
    rejection = f"the scale stated for other photographs of this camera {REJECTED_SCALE_TEXT}"
    if len({scale.um_per_px for scale in scales}) > 1:
        return [], f"{rejection}: they have several"
    if scales and is_estimate_fixed and image.scale_source == "estimated":
        return [], f"{rejection}: the estimate is fixed until `retigraph calibrate`"
    return sorted(scales, key=attrgetter("source"))[:1], None


def _choose_scale(
    image: CameraImage,
    user_scales: list[StatedScale],
    format_images: _FormatImages,
    intended: IntendedMagnifications,
    inheritance_note: str | None,
) -> ImageScale:
    notes = [inheritance_note]
    dicom_scales = [StatedScale("dicom", image.dicom_um_per_px)] if image.dicom_um_per_px else []
    for stated in user_scales + dicom_scales:
        if problem := _find_problem(stated, image, format_images, intended):
            notes.append(
                f"the {stated.source} scale of {stated.um_per_px:.4g} um/px {REJECTED_SCALE_TEXT}: it {problem}"
            )
        else:
            scale = ImageScale(um_per_px=stated.um_per_px, scale_source=stated.source)
            break
    else:
        scale = _get_estimated_scale(image, format_images)
    note = "; ".join(filter(None, [*notes, scale.scale_note])) or None
    return replace(
        scale, camera=format_images.camera.name, camera_format=format_images.image_format.name, scale_note=note
    )


def _find_problem(
    stated: StatedScale, image: CameraImage, format_images: _FormatImages, intended: IntendedMagnifications
) -> str | None:
    magnification = format_images.magnification
    if image.has_adult_disc:
        disc_px = magnification.disc_diameter_px if magnification else None
        problem = describe_impossible_scale(stated.um_per_px, disc_px, format_images.image_format.field_diameter_px)
    else:
        problem = describe_impossible_scale(stated.um_per_px, image.disc_diameter_px, None)
    target = intended.get((image.dataset, stated.um_per_px)) if stated.source == "given" else None
    if not problem and magnification and target and not magnification.matches(target):
        return f"fits the photographs of another magnification ({target.image_format.name})"
    return problem


def _get_estimated_scale(image: CameraImage, format_images: _FormatImages) -> ImageScale:
    estimate = format_images.camera.estimate
    um_per_px = format_images.camera.get_estimated_scale(format_images.image_format)
    if not image.has_adult_disc:
        return ImageScale(scale_note="it is not an adult's standard field")
    if not (estimate and um_per_px):
        return ImageScale(scale_note="no disc was seen by this camera")
    note = None
    if estimate.gradable_count < MIN_OWN_SCALE_PHOTOGRAPH_COUNT:
        origin = f"that of {estimate.source_camera}, by field diameter" if estimate.source_camera else "imprecise"
        note = f"this camera has under {MIN_OWN_SCALE_PHOTOGRAPH_COUNT} gradable photographs, so its scale is {origin}"
    standard_error = um_per_px * estimate.relative_se
    return ImageScale(um_per_px=um_per_px, um_per_px_se=standard_error, scale_source="estimated", scale_note=note)
