"""Convert an image's lengths from pixels to microns."""

from collections.abc import Sequence
from dataclasses import dataclass

from retigraph.analysis.measures.calibre.equivalents import compute_hubbard_equivalent


@dataclass(frozen=True)
class PixelLengths:
    """The stored lengths of one image that have a value in microns."""

    crae_px: float | None = None
    crve_px: float | None = None
    crae_zone_c_px: float | None = None
    crve_zone_c_px: float | None = None
    disc_fovea_distance_px: float | None = None
    artery_widths_px: Sequence[float] | None = None
    vein_widths_px: Sequence[float] | None = None


@dataclass(frozen=True)
class MicronLengths:
    """The stored values of one image that depend on its scale."""

    crae_um: float | None
    crve_um: float | None
    crae_zone_c_um: float | None
    crve_zone_c_um: float | None
    disc_fovea_distance_um: float | None
    crae_bennett_um: float | None
    crve_bennett_um: float | None
    crae_hubbard_um: float | None
    crve_hubbard_um: float | None
    avr_hubbard: float | None


def convert_to_microns(
    lengths: PixelLengths, um_per_px: float | None, axial_length_factor: float | None = None
) -> MicronLengths:
    """Return `lengths` at the scale `um_per_px`. A value is None if its length, the scale or its factor is."""
    crae_um = _multiply(lengths.crae_px, um_per_px)
    crve_um = _multiply(lengths.crve_px, um_per_px)
    crae_hubbard_um = _compute_hubbard(lengths.artery_widths_px, um_per_px, "artery") if crae_um else None
    crve_hubbard_um = _compute_hubbard(lengths.vein_widths_px, um_per_px, "vein") if crve_um else None
    return MicronLengths(
        crae_um=crae_um,
        crve_um=crve_um,
        crae_zone_c_um=_multiply(lengths.crae_zone_c_px, um_per_px),
        crve_zone_c_um=_multiply(lengths.crve_zone_c_px, um_per_px),
        disc_fovea_distance_um=_multiply(lengths.disc_fovea_distance_px, um_per_px),
        crae_bennett_um=_multiply(crae_um, axial_length_factor),
        crve_bennett_um=_multiply(crve_um, axial_length_factor),
        crae_hubbard_um=crae_hubbard_um,
        crve_hubbard_um=crve_hubbard_um,
        avr_hubbard=crae_hubbard_um / crve_hubbard_um if crae_hubbard_um and crve_hubbard_um else None,
    )


def _multiply(length: float | None, factor: float | None) -> float | None:
    return length * factor if length and factor else None


def _compute_hubbard(widths_px: Sequence[float] | None, um_per_px: float | None, label: str) -> float | None:
    """Parr and Hubbard's formulas hold in microns only, so the widths are converted before they are combined."""
    if not (widths_px and um_per_px):
        return None
    return compute_hubbard_equivalent([width_px * um_per_px for width_px in widths_px], label)
