"""Validate the scales that users and DICOM files state, and choose the one that applies to an image."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import log

from retigraph.cohort.cameras.estimation import NOMINAL_DISC_DIAMETER_UM
from retigraph.cohort.cameras.formats import MAX_SIZE_LOG_RATIO
from retigraph.cohort.cameras.records import CameraImage, Format
from retigraph.core.errors import InputError
from retigraph.graph import DISCS_PER_FIELD

SCALE_RANGE_UM_PER_PX = (0.5, 200.0)  # a 6,000 px photograph of 20 degrees has 1; a 200 px one of 60 degrees has 90
TYPICAL_DISC_RANGE_UM = (1300, 2500)  # three standard deviations about the nominal diameter
POSSIBLE_DISC_RANGE_UM = (800, 3000)  # from an infant's to the largest adults'
MAX_SAME_DISC_LOG_RATIO = 0.15  # between two median discs at one magnification


@dataclass(frozen=True)
class StatedScale:
    """A scale, and its `scale_source`: metadata, given or dicom."""

    source: str
    um_per_px: float


@dataclass(frozen=True)
class Magnification:
    """A format, and the median diameter of the optic disc in its pixels."""

    image_format: Format
    disc_diameter_px: float

    def matches(self, other: Magnification) -> bool:
        """Return whether one scale can hold for both."""
        first_px = self.image_format.field_diameter_px
        second_px = other.image_format.field_diameter_px
        if first_px and second_px:
            return abs(log(first_px / second_px)) <= MAX_SIZE_LOG_RATIO
        return abs(log(self.disc_diameter_px / other.disc_diameter_px)) <= MAX_SAME_DISC_LOG_RATIO


def is_plausible_scale(um_per_px: float) -> bool:
    """Return whether any fundus camera could have the scale `um_per_px`."""
    return SCALE_RANGE_UM_PER_PX[0] <= um_per_px <= SCALE_RANGE_UM_PER_PX[1]


def validate_scale(um_per_px: float) -> float:
    """Return `um_per_px`, or raise InputError if no camera has that scale."""
    if not is_plausible_scale(um_per_px):
        low, high = SCALE_RANGE_UM_PER_PX
        hint = f"; if that is in millimetres, give {um_per_px * 1000:g}" if is_plausible_scale(um_per_px * 1000) else ""
        raise InputError(f"{um_per_px:g} microns per pixel is outside {low:g} to {high:g}{hint}")
    return um_per_px


def list_user_scales(image: CameraImage) -> Iterator[StatedScale]:
    """Yield the scales that the user stated for `image`, in order of precedence."""
    if image.metadata_um_per_px:
        yield StatedScale("metadata", image.metadata_um_per_px)
    if image.given_um_per_px:
        yield StatedScale("given", image.given_um_per_px)


def find_intended_magnification(um_per_px: float, image_counts: Mapping[Magnification, int]) -> Magnification:
    """Return the magnification that a scale was meant for, of those in `image_counts` that were all given it.

    It is one at which the disc has a typical diameter; of several, the one with the most photographs.
    """

    def rank_magnification(magnification: Magnification) -> tuple[bool, int, float]:
        disc_um = magnification.disc_diameter_px * um_per_px
        is_typical = TYPICAL_DISC_RANGE_UM[0] <= disc_um <= TYPICAL_DISC_RANGE_UM[1]
        return is_typical, image_counts[magnification], -abs(log(disc_um / NOMINAL_DISC_DIAMETER_UM))

    return max(image_counts, key=rank_magnification)


def describe_impossible_scale(
    um_per_px: float, disc_diameter_px: float | None, field_diameter_px: float | None
) -> str | None:
    """Return why `um_per_px` cannot be right for that disc or, without a disc, for that field; None if it can be."""
    min_um, max_um = POSSIBLE_DISC_RANGE_UM
    if disc_diameter_px:
        disc_um = um_per_px * disc_diameter_px
        return None if min_um <= disc_um <= max_um else f"would make the optic disc {disc_um / 1000:.1f} mm across"
    if field_diameter_px and not min_um / 2 <= um_per_px * field_diameter_px / DISCS_PER_FIELD <= max_um * 2:
        return f"would make the field of view {um_per_px * field_diameter_px / 1000:.0f} mm across"
    return None
