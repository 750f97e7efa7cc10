"""Outline the disc and the cup with a second network, on a crop around the disc that `find_disc` located."""

from dataclasses import dataclass

import cv2
import numpy as np

from retigraph.core.arrays import Floats, Pixels
from retigraph.core.rasters import compute_pixel_positions, downsample_image, sample_bilinear
from retigraph.graph import Disc, Frame, Kind
from retigraph.ingest.segmentation.disc import (
    MIN_RIM_FRACTION_FOR_OUTLINE,
    MIN_VISIBLE_RIM_FRACTION,
    RAY_DIRECTIONS,
    build_disc,
    build_outline,
    compute_diameter,
    find_visible_rim,
)
from retigraph.ingest.segmentation.networks import load_session

CROP_WIDTH_DD = 2.0
INPUT_SIDE_PX = 160
CROP_SIDE_PX = 2 * INPUT_SIDE_PX  # the crop is sampled at this size and then halved, to avoid aliasing
MAP_SIDE_PX = INPUT_SIDE_PX // 2  # of the network's output
MAP_CENTRE = (MAP_SIDE_PX - 1) * (0.5 + 0.5j)
RAY_STEP_PX = 0.5
RAY_DISTANCES_PX = np.arange(RAY_STEP_PX / 2, MAP_SIDE_PX / 2, RAY_STEP_PX)
MIN_PEAK_PROBABILITY = 0.6
MAX_CROP_ERROR_DD = 0.2  # in the disc's centre or diameter; beyond it, the network runs again on a better crop
MIN_CUP_VISIBILITY = 0.78  # on training photographs, 98% of the cups that G1020's graders drew are above it

NO_DISC = "no optic disc was found"
DISC_NOT_RECOGNISED = "the disc's rim is too unclear to outline a cup"
DISC_CUT = "the edge of the field cuts the disc"
NOT_COLOUR = "the cup is outlined only in colour photographs"
NO_VISIBLE_CUP = "the disc has no visible cup"


@dataclass(frozen=True)
class DiscAndCup:
    """The disc and its cup, in the photograph's pixels. `cup_missing_reason` is set exactly when `cup` is None."""

    disc: Disc | None
    cup: Disc | None = None
    cup_missing_reason: str | None = None


@dataclass(frozen=True)
class Rim:
    """An outline in frame pixels: its centre, and its radius along each of `RAY_DIRECTIONS`."""

    centre: complex
    radii: Floats

    @property
    def diameter(self) -> float:
        """The diameter of the circle with the same area."""
        return compute_diameter(self.radii)


@dataclass(frozen=True)
class CropPrediction:
    """The network's output for one crop. The maps have shape (`MAP_SIDE_PX`, `MAP_SIDE_PX`)."""

    centre: complex  # of the crop, in frame pixels
    pixel_size: float  # frame pixels per map pixel
    disc: Floats
    cup: Floats
    cup_visibility: float  # the probability that a grader would draw a cup

    def rasterise_interior(self, rim: Rim) -> Floats:
        """Return a map that falls from 1 to 0 over the last pixel inside `rim`."""
        offsets = compute_pixel_positions(self.cup.shape) - MAP_CENTRE - (rim.centre - self.centre) / self.pixel_size
        radii = np.interp(np.angle(offsets), np.angle(RAY_DIRECTIONS), rim.radii / self.pixel_size, period=2 * np.pi)
        return np.clip(radii - np.abs(offsets), 0, 1).astype(np.float32)

    def trace_rim(self, probability: Floats) -> Rim | None:
        """Return the outline of the region in a `probability` map; None if its peak is below `MIN_PEAK_PROBABILITY`.

        Each radius is the integral of the probability along its ray, which varies less between retakes than the
        position at which the probability crosses a threshold.
        """
        if probability.max() < MIN_PEAK_PROBABILITY:
            return None
        labels = cv2.connectedComponents((probability > 0.5).view(np.uint8))[1]
        largest_label = 1 + np.bincount(labels.ravel())[1:].argmax()
        weights = (probability - 0.5) * (labels == largest_label)
        centre = complex(np.average(compute_pixel_positions(probability.shape), weights=weights))
        profiles = sample_bilinear(probability, centre + RAY_DIRECTIONS[:, None] * RAY_DISTANCES_PX)
        # Once a ray has left the region, another region farther out does not add to it.
        has_left = np.logical_or.accumulate(profiles < 0.1, axis=1)
        profiles = np.where(has_left, np.minimum.accumulate(profiles, axis=1), profiles)
        radii = RAY_STEP_PX * profiles.sum(axis=1, dtype=float)
        return Rim(self.centre + (centre - MAP_CENTRE) * self.pixel_size, radii * self.pixel_size)


def predict_crop(rgb: Pixels, centre: complex, diameter: float, flips: tuple[int, int]) -> CropPrediction:
    """Run the network on the crop of `rgb` around a disc, whose `centre` and `diameter` are in frame pixels."""
    row_step, column_step = flips
    step = CROP_WIDTH_DD * diameter / CROP_SIDE_PX
    half_width = step * (CROP_SIDE_PX - 1) / 2
    to_frame = np.array(
        [
            [column_step * step, 0, centre.real - column_step * half_width],
            [0, row_step * step, centre.imag - row_step * half_width],
        ]
    )
    crop = cv2.warpAffine(rgb, to_frame, (CROP_SIDE_PX, CROP_SIDE_PX), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    maps, visibility = load_session("disc.onnx").run(None, {"rgb": downsample_image(crop, 2)[None]})
    disc, cup = maps[0, :, ::row_step, ::column_step].copy()
    return CropPrediction(centre, step * CROP_SIDE_PX / MAP_SIDE_PX, disc, cup, float(visibility[0]))


def is_well_cropped(prediction: CropPrediction, rim: Rim) -> bool:
    """Return whether `rim` has the centre and diameter that the crop assumed, to within `MAX_CROP_ERROR_DD`."""
    assumed_diameter = prediction.pixel_size * MAP_SIDE_PX / CROP_WIDTH_DD
    error = max(abs(rim.centre - prediction.centre), abs(rim.diameter - assumed_diameter))
    return error <= MAX_CROP_ERROR_DD * assumed_diameter


def add_cup(disc: Disc, prediction: CropPrediction, field: Pixels, frame: Frame) -> DiscAndCup:
    """Return `disc` with the part of the predicted cup that lies inside it, or with the reason why there is none."""
    disc_rim = Rim(frame.from_photograph(disc.centre), np.abs(disc.outline - disc.centre) / frame.pixel_size)
    if find_visible_rim(disc_rim.centre, disc_rim.radii, field).mean() < MIN_RIM_FRACTION_FOR_OUTLINE:
        return DiscAndCup(disc, cup_missing_reason=DISC_CUT)
    rim = prediction.trace_rim(prediction.cup * prediction.rasterise_interior(disc_rim))
    if rim is None or prediction.cup_visibility < MIN_CUP_VISIBILITY:
        return DiscAndCup(disc, cup_missing_reason=NO_VISIBLE_CUP)
    return DiscAndCup(disc, build_outline(rim.centre, rim.radii, frame))


def is_flash_photograph(kind: Kind, disc_glow: float) -> bool:
    """Return whether a picture is in colour or red-free, the only kinds on which the network is accurate.

    `disc_glow` is the log brightness of the disc's rim over its surround. It is negative in a grey infrared scan.
    """
    return kind == Kind.COLOUR or (kind == Kind.GREY and disc_glow > 0)


def outline_disc_and_cup(
    rgb: Pixels, field: Pixels, frame: Frame, disc: Disc | None, kind: Kind, flips: tuple[int, int], is_user_disc: bool
) -> DiscAndCup:
    """Return the refined disc and its cup.

    Parameters
    ----------
    rgb, field
        The photograph and the 0/1 mask of its field of view, in `frame`.
    disc
        The result of `find_disc`. It is kept if `is_user_disc`, or if the network recognises no disc in the crop.
    kind
        Only a colour photograph gets a cup, because no other kind has graders' cups to test against.
    flips
        The slice steps along rows and columns that give every eye one orientation, so that a mirror image gets the
        mirrored result.
    """
    if disc is None:
        return DiscAndCup(None, cup_missing_reason=NO_DISC)
    prediction = predict_crop(rgb, frame.from_photograph(disc.centre), disc.diameter / frame.pixel_size, flips)
    rim = prediction.trace_rim(prediction.disc)
    if rim is not None and not is_user_disc and not is_well_cropped(prediction, rim):
        prediction = predict_crop(rgb, rim.centre, rim.diameter, flips)
        rim = prediction.trace_rim(prediction.disc)
    if rim is None:
        return DiscAndCup(disc, cup_missing_reason=DISC_NOT_RECOGNISED)
    is_visible = find_visible_rim(rim.centre, rim.radii, field)
    if not is_user_disc and is_visible.mean() >= MIN_VISIBLE_RIM_FRACTION:
        disc = build_disc(rim.centre, rim.radii, is_visible, frame)
    if kind != Kind.COLOUR:
        return DiscAndCup(disc, cup_missing_reason=NOT_COLOUR)
    return add_cup(disc, prediction, field, frame)
