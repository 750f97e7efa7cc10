"""Predict a photograph's quality, orientation and fovea from a thumbnail of the whole field."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import softmax

from retigraph.core.arrays import Floats, Pixels
from retigraph.core.rasters import compute_pixel_positions, downsample_image
from retigraph.graph import Frame
from retigraph.ingest.segmentation.networks import load_session

THUMBNAIL_SIDE_PX = 320
THUMBNAIL_CENTRE = (THUMBNAIL_SIDE_PX - 1) * (0.5 + 0.5j)
THUMBNAIL_FIELD_RADIUS = 0.475  # of the side; pixels beyond it are masked, which hides a camera's orientation notch
THUMBNAIL_MASK = (
    np.abs(compute_pixel_positions((THUMBNAIL_SIDE_PX, THUMBNAIL_SIDE_PX)) - THUMBNAIL_CENTRE)
    < THUMBNAIL_FIELD_RADIUS * THUMBNAIL_SIDE_PX
).view(np.uint8)
FOVEA_CELL_PX = 8  # thumbnail pixels per cell of the fovea's heat map
FOVEA_PEAK_RADIUS_PX = 0.07 * THUMBNAIL_SIDE_PX
MIN_FOVEA_PROBABILITY = 0.5
OUTPUT_NAMES = ("good", "clarity", "artefact", "upside_down", "temporal_right", "no_fovea")


@dataclass(frozen=True)
class Overview:
    """The overview network's predictions."""

    good_log_odds: float
    clarity_log_odds: float
    upside_down_log_odds: float
    temporal_right_log_odds: float
    fovea: tuple[float, float] | None  # x and y in the photograph's pixels

    @property
    def as_left_eye(self) -> tuple[int, int]:
        """The slice steps, 1 or -1, along rows and columns that show the eye upright, with its macula on the right."""
        return -1 if self.upside_down_log_odds > 0 else 1, 1 if self.temporal_right_log_odds > 0 else -1


def make_thumbnail(rgb: Pixels) -> Pixels:
    """Return a framed photograph centred in a square of `THUMBNAIL_SIDE_PX`, and masked to a circle."""
    rows, columns = ((max(rgb.shape) - size) // 2 for size in rgb.shape[:2])
    square = cv2.copyMakeBorder(rgb, rows, rows, columns, columns, cv2.BORDER_CONSTANT)
    thumbnail = downsample_image(cv2.resize(square, (2 * THUMBNAIL_SIDE_PX, 2 * THUMBNAIL_SIDE_PX)), 2)
    return cv2.bitwise_and(thumbnail, thumbnail, mask=THUMBNAIL_MASK)


def find_canonical_flips(rgb: Pixels) -> tuple[int, int]:
    """Return the slice steps, 1 or -1, along rows and columns that put the greener halves at the top and the left.

    A network that receives every picture so is exactly equivariant to mirroring and half turns, in one pass.
    """
    rows = rgb.shape[0] // 2
    columns = rgb.shape[1] // 2
    halves = (rgb[:rows], rgb[-rows:], rgb[:, :columns], rgb[:, -columns:])
    top, bottom, left, right = (cv2.sumElems(half)[1] for half in halves)
    return 1 if top >= bottom else -1, 1 if left >= right else -1


def find_fovea_peak(cell_logits: Floats, no_fovea_logit: float) -> complex | None:
    """Return the centroid of the heat map's highest peak, in thumbnail pixels.

    It is None unless the peak holds `MIN_FOVEA_PROBABILITY` of the softmax over the cells and `no_fovea_logit`.
    """
    probabilities = softmax(np.concatenate((cell_logits, no_fovea_logit), axis=None, dtype=np.float64))[:-1]
    xy = compute_pixel_positions(cell_logits.shape, FOVEA_CELL_PX).ravel()
    is_in_peak = np.abs(xy - xy[probabilities.argmax()]) < FOVEA_PEAK_RADIUS_PX
    if probabilities[is_in_peak].sum() <= MIN_FOVEA_PROBABILITY:
        return None
    return complex(np.average(xy[is_in_peak], weights=probabilities[is_in_peak]))


def convert_to_photograph(thumbnail_xy: complex, frame: Frame) -> tuple[float, float]:
    """Return x and y, in the photograph's pixels, of a position in the thumbnail."""
    offset = (thumbnail_xy - THUMBNAIL_CENTRE) * max(frame.width, frame.height) / THUMBNAIL_SIDE_PX
    xy = frame.to_photograph(offset + complex(frame.width - 1, frame.height - 1) / 2)
    return xy.real, xy.imag


def predict_overview(rgb: Pixels, frame: Frame) -> Overview:
    """Run the overview network on `rgb`, a photograph resampled to `frame`."""
    thumbnail = make_thumbnail(rgb)
    row_step, column_step = find_canonical_flips(thumbnail)
    network_input = thumbnail[None, ::row_step, ::column_step].copy()
    outputs, fovea_maps = load_session("overview.onnx").run(None, {"rgb": network_input})
    log_odds = dict(zip(OUTPUT_NAMES, outputs[0].tolist(), strict=True))
    peak = find_fovea_peak(fovea_maps[0, ::row_step, ::column_step], log_odds["no_fovea"])
    return Overview(
        good_log_odds=log_odds["good"],
        clarity_log_odds=log_odds["clarity"],
        upside_down_log_odds=row_step * log_odds["upside_down"],
        temporal_right_log_odds=column_step * log_odds["temporal_right"],
        fovea=None if peak is None else convert_to_photograph(peak, frame),
    )
