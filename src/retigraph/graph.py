"""The vessel graph: the output of ingest, the input of analysis, and all that the store keeps of a photograph."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np

from retigraph.core.arrays import Floats, Ints, Pixels, Points, PointSamples
from retigraph.core.curves import RaggedIndex

# One sample along a centreline, as stored. Lengths are pixels of the photograph; bytes span 0 to 1.
POINT = np.dtype(
    [
        ("xy", "<c8"),
        ("width", "<f2"),  # NaN at junctions, beside other vessels, and where no edge shows
        ("extent", "<f2"),  # the width of the vessel mask, known everywhere
        ("red", "u1"),
        ("green", "u1"),
        ("blue", "u1"),
        ("surround", "u1"),  # green, beside the vessel
        ("ring", "u1"),  # mean intensity within one disc radius
        ("vessel", "u1"),
        ("artery", "u1"),
        ("vein", "u1"),
    ]
)
FEATURE_COUNT = 23
UNKNOWN, ARTERY, VEIN = 0, 1, 2
LABELS = ("unknown", "artery", "vein")
DISCS_PER_FIELD = 7.0  # in a 45 degree photograph: sets the scale of repairs and smoothing where there is no disc
MAX_MASK_LEVEL = 15  # the top of the four bits in which the mask keeps a vessel's probability


class Kind(StrEnum):
    """The imaging modality of a photograph."""

    COLOUR = "colour"
    GREY = "grey"
    LASER = "scanning laser"
    WIDE = "wide field"
    FALSE_COLOUR = "false colour"
    OTHER = "not a fundus photograph"


@dataclass(frozen=True)
class Frame:
    """The bounding box of the field of view in the photograph, and the size to which ingest resamples it."""

    left: int
    top: int
    right: int
    bottom: int
    width: int
    height: int

    @property
    def pixel_size(self) -> float:
        """The width of one frame pixel, in photograph pixels."""
        return (self.right - self.left) / self.width

    @property
    def span(self) -> int:
        """The longer side of the box, which approximates the field's diameter, in photograph pixels."""
        return max(self.right - self.left, self.bottom - self.top)

    def to_photograph[T: (complex, Points)](self, xy: T) -> T:
        """Convert `xy`, as x + iy, from frame pixels to photograph pixels."""
        pixel_height = (self.bottom - self.top) / self.height
        x = self.left + (xy.real + 0.5) * self.pixel_size - 0.5
        return x + 1j * (self.top + (xy.imag + 0.5) * pixel_height - 0.5)

    def from_photograph[T: (complex, Points)](self, xy: T) -> T:
        """Convert `xy`, as x + iy, from photograph pixels to frame pixels."""
        pixel_height = (self.bottom - self.top) / self.height
        x = (xy.real + 0.5 - self.left) / self.pixel_size - 0.5
        return x + 1j * ((xy.imag + 0.5 - self.top) / pixel_height - 0.5)


@dataclass(frozen=True)
class Disc:
    """The outline of the optic disc or cup, in photograph pixels."""

    x: float
    y: float
    diameter: float  # of the circle with the outline's area
    radii: tuple[float, ...] = ()  # the radii of the outline at equal angles; empty for a circle

    @property
    def centre(self) -> complex:
        return complex(self.x, self.y)

    @property
    def outline(self) -> Points:
        radii = np.array(self.radii or [self.diameter / 2] * 64)
        return self.centre + radii * np.exp(2j * np.pi * np.arange(len(radii)) / len(radii))


@dataclass(frozen=True)
class Scene:
    """What ingest found besides the vessels, in photograph pixels. The field names are part of the store's format."""

    width: int
    height: int
    frame: Frame
    field: tuple[tuple[float, float], ...]  # outline of the field of view
    disc: Disc | None
    fovea: tuple[float, float] | None
    kind: Kind
    appearance: dict[str, float]
    given: tuple[str, ...]  # which of vessels, av and disc came from the user's masks
    flaw: str | None = None  # why no measure of this picture can be trusted, such as a stereo pair
    # Outputs of the overview network. Graphs made by release 0.1 lack them.
    good_log_odds: float | None = None
    clarity_log_odds: float | None = None
    upside_down_log_odds: float | None = None
    temporal_right_log_odds: float | None = None
    cup: Disc | None = None  # the outline of the optic cup
    cup_missing_reason: str | None = None  # why `cup` is None; graphs made before release 0.3 have neither

    @property
    def has_vessel_mask(self) -> bool:
        return "vessels" in self.given

    @property
    def has_av_mask(self) -> bool:
        return "av" in self.given

    @property
    def has_disc_mask(self) -> bool:
        return "disc" in self.given

    @property
    def outline(self) -> Points:
        return np.array([complex(*corner) for corner in self.field])


@dataclass(frozen=True)
class VesselGraph:
    """The centrelines of one photograph, as J junctions and S segments with P points in all."""

    scene: Scene
    junctions: Points  # (J,) x + iy; a junction's id is its index
    ends: Ints  # (S, 2) the junctions at each segment's first and last point; a segment's id is its row
    point_groups: RaggedIndex  # divides `points` among the segments
    points: PointSamples  # (P,) of POINT
    features: Floats  # (S, 23) Zhao's Table I, unscaled
    mask: Pixels  # the frame's size: see pack_mask

    @cached_property
    def xy(self) -> Points:
        return self.points["xy"].astype(complex)

    @property
    def mask_probability(self) -> Pixels:
        """Each frame pixel's probability of being vessel, from 0 to 255."""
        return (self.mask >> 4) * np.uint8(255 // MAX_MASK_LEVEL)

    @property
    def mask_classes(self) -> Pixels:
        """Each frame pixel's class, according to the segmentation alone: 0, ARTERY, VEIN, or both at a crossing."""
        return self.mask & np.uint8(ARTERY | VEIN)


def pack_mask(vessel: Floats, classes: Ints) -> Pixels:
    """Pack the `vessel` probability into the high four bits of each byte, and `classes` into the low two."""
    level = np.rint(MAX_MASK_LEVEL * vessel).astype(np.uint8)
    return np.where(level > 0, level << 4 | classes, 0).astype(np.uint8)


def estimate_disc_diameter(disc: Disc | None, frame: Frame) -> float:
    """Return the diameter of `disc` in photograph pixels or, if it is None, the typical diameter for `frame`."""
    return disc.diameter if disc else frame.span / DISCS_PER_FIELD
