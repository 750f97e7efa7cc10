"""Edits of the whole image: its landmarks, its eye, its orientation and whether it is gradable."""

from dataclasses import dataclass, replace
from typing import Literal, override

import numpy as np

from retigraph.analysis.corrections.anchors import AnchorIndex
from retigraph.analysis.corrections.base import CorrectedGraph, Draft, Edit, Polyline
from retigraph.analysis.corrections.context import CorrectionContext, format_length
from retigraph.analysis.corrections.validation import validate_boolean, validate_choice
from retigraph.core.errors import InputError
from retigraph.correction import CorrectionKind, JsonValue
from retigraph.graph import Disc

type Eye = Literal["left", "right"]

EYES: tuple[Eye, ...] = ("left", "right")
DISC_DIAMETER_RANGE = (0.01, 0.5)  # as fractions of the photograph's longer side
MIN_CUP_TO_DISC = 0.05
NO_VISIBLE_CUP_REASON = "a grader found no visible cup"
CUP_OUTSIDE_DISC_REASON = "the cup does not fit in the corrected disc"


def measure_height(outline: Disc) -> float:
    """Return the vertical diameter of a disc or cup in pixels."""
    return float(np.ptp(outline.outline.imag))


def is_inside(position_xy: complex, disc: Disc) -> bool:
    return abs(position_xy - disc.centre) < disc.diameter / 2


def describe_circle(x: float, y: float, diameter_px: float, um_per_px: float | None) -> str:
    return f"at ({x:.0f}, {y:.0f}), {format_length(diameter_px, um_per_px)} across"


@dataclass(frozen=True)
class DiscEdit(Edit):
    """Replace the disc with a circle."""

    kind = CorrectionKind.DISC
    x: float
    y: float
    diameter: float

    @classmethod
    def build(cls, context: CorrectionContext, x: float, y: float, diameter: float) -> Draft:
        centre = context.validate_field_position("the disc's centre", x, y)
        side_px = max(context.graph.scene.width, context.graph.scene.height)
        min_px, max_px = (fraction * side_px for fraction in DISC_DIAMETER_RANGE)
        edit = cls(centre.real, centre.imag, context.validate_length("diameter", diameter, min_px, max_px))
        disc = context.vasculature.disc
        automatic = {"x": disc.x, "y": disc.y, "diameter": disc.diameter} if disc else None
        return Draft(edit.to_correction(automatic, edit.format_summary()))

    def format_summary(self) -> str:
        return f"Disc: {self.describe_lengths(None)}"

    @override
    def describe_lengths(self, automatic: JsonValue, um_per_px: float | None = None) -> str:
        return describe_circle(self.x, self.y, self.diameter, um_per_px)

    @override
    def get_polylines(self) -> list[Polyline]:
        return [[[self.x, self.y]]]

    @override
    def apply(self, state: CorrectedGraph, index: AnchorIndex, added_segments: list[int]) -> CorrectedGraph:
        disc = Disc(self.x, self.y, self.diameter)
        cup = state.vessels.cup
        if cup and not (is_inside(cup.centre, disc) and measure_height(cup) <= disc.diameter):
            state = state.update_vasculature(cup=None, cup_missing_reason=CUP_OUTSIDE_DISC_REASON)
        return state.update_vasculature(disc=disc)


@dataclass(frozen=True)
class CupEdit(Edit):
    """Replace the cup with a circle of its vertical diameter. With no fields, record that no cup is visible."""

    kind = CorrectionKind.CUP
    x: float | None = None
    y: float | None = None
    diameter: float | None = None

    @classmethod
    def build(
        cls,
        context: CorrectionContext,
        x: float | None = None,
        y: float | None = None,
        diameter: float | None = None,
        visible: bool = True,
    ) -> Draft:
        disc = context.vasculature.disc
        if disc is None:
            raise InputError("this image has no disc: correct the disc before the cup")
        if validate_boolean("visible", visible):
            centre = context.validate_position((x, y))
            if not is_inside(centre, disc):
                raise InputError("the cup's centre must lie within the disc")
            max_px = measure_height(disc)
            edit = cls(
                centre.real,
                centre.imag,
                context.validate_length("diameter", diameter, MIN_CUP_TO_DISC * max_px, max_px),
            )
        elif (x, y, diameter) == (None, None, None):
            edit = cls()
        else:
            raise InputError("a cup with visible=False takes no x, y or diameter")
        cup = context.vasculature.cup
        automatic = {"x": cup.x, "y": cup.y, "diameter": measure_height(cup)} if cup else None
        return Draft(edit.to_correction(automatic, f"Cup: {edit.describe_lengths(None)}"))

    @property
    def cup(self) -> Disc | None:
        if self.x is None or self.y is None or self.diameter is None:
            return None
        return Disc(self.x, self.y, self.diameter)

    @override
    def describe_lengths(self, automatic: JsonValue, um_per_px: float | None = None) -> str:
        return describe_circle(cup.x, cup.y, cup.diameter, um_per_px) if (cup := self.cup) else "not visible"

    @override
    def get_polylines(self) -> list[Polyline]:
        return [[[cup.x, cup.y]]] if (cup := self.cup) else []

    @override
    def apply(self, state: CorrectedGraph, index: AnchorIndex, added_segments: list[int]) -> CorrectedGraph:
        return state.update_vasculature(cup=self.cup, cup_missing_reason=None if self.cup else NO_VISIBLE_CUP_REASON)


@dataclass(frozen=True)
class FoveaEdit(Edit):
    """Move the fovea, which determines the temporal side."""

    kind = CorrectionKind.FOVEA
    x: float
    y: float

    @classmethod
    def build(cls, context: CorrectionContext, x: float, y: float) -> Draft:
        position_xy = context.validate_field_position("the fovea", x, y)
        disc = context.vasculature.disc
        if disc and abs(position_xy - disc.centre) <= disc.diameter:
            raise InputError("the fovea must lie more than one disc diameter from the disc's centre")
        previous = {axis: context.record.measures.get_number(f"fovea_{axis}") for axis in "xy"}
        automatic = None if previous["x"] is None else previous
        edit = cls(position_xy.real, position_xy.imag)
        return Draft(edit.to_correction(automatic, f"Fovea: at ({edit.x:.0f}, {edit.y:.0f})"))

    @override
    def get_polylines(self) -> list[Polyline]:
        return [[[self.x, self.y]]]

    @override
    def apply(self, state: CorrectedGraph, index: AnchorIndex, added_segments: list[int]) -> CorrectedGraph:
        return state.update_vasculature(fovea=complex(self.x, self.y))


@dataclass(frozen=True)
class EyeEdit(Edit):
    """Set the eye, overriding metadata and DICOM."""

    kind = CorrectionKind.EYE
    eye: Eye

    @classmethod
    def build(cls, context: CorrectionContext, eye: str) -> Draft:
        edit = cls(validate_choice("eye", eye, EYES))
        return Draft(edit.to_correction(context.record.measures.get_text("eye"), f"Eye: {eye}"))

    @override
    def apply(self, state: CorrectedGraph, index: AnchorIndex, added_segments: list[int]) -> CorrectedGraph:
        return state.update_vasculature(eye=self.eye)


@dataclass(frozen=True)
class OrientationEdit(Edit):
    """Set whether the photograph is rotated by 180 degrees."""

    kind = CorrectionKind.ORIENTATION
    upside_down: bool

    @classmethod
    def build(cls, context: CorrectionContext, upside_down: bool) -> Draft:
        edit = cls(validate_boolean("upside_down", upside_down))
        summary = f"Orientation: {'upside down' if upside_down else 'upright'}"
        return Draft(edit.to_correction(context.record.measures.get_flag("upside_down"), summary))

    @override
    def apply(self, state: CorrectedGraph, index: AnchorIndex, added_segments: list[int]) -> CorrectedGraph:
        return state.update_vasculature(upside_down=self.upside_down)


@dataclass(frozen=True)
class GradableEdit(Edit):
    """Override the quality gate."""

    kind = CorrectionKind.GRADABLE
    gradable: bool

    @classmethod
    def build(cls, context: CorrectionContext, gradable: bool) -> Draft:
        edit = cls(validate_boolean("gradable", gradable))
        return Draft(edit.to_correction(context.record.verdict.gradable, edit.format_summary()))

    def format_summary(self) -> str:
        return f"Photograph: {'accepted' if self.gradable else 'rejected'}"

    @override
    def apply(self, state: CorrectedGraph, index: AnchorIndex, added_segments: list[int]) -> CorrectedGraph:
        return replace(state, gradable=self.gradable)
