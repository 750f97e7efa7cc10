"""Register two fields of one eye by their pixels, which works on overlaps too narrow for graph matching."""

from dataclasses import dataclass

import cv2
import numpy as np

from retigraph.core.arrays import Floats, Pixels, Points
from retigraph.core.errors import InputError
from retigraph.core.rasters import (
    blur_within_mask,
    compute_pixel_positions,
    fill_polygon,
    sample_bilinear,
    to_xy_array,
)
from retigraph.core.warp import Warp
from retigraph.graph import Frame
from retigraph.ingest.reading.field import FRAME_SIDE_PX, compute_frame, find_field, resample_to_frame

# Lengths are in frame pixels. A field is about 1,000 across.
PATCH_RADIUS_PX = 20
SEARCH_RADII_PX = (16, 12, 8, 4)  # one per round of patch matching
CAUCHY_SCALES_PX = (8, 4, 2, 1, 1, 1)  # one per reweighting: the residual at which a match's weight is 0.5
MAX_INLIER_RESIDUAL_PX = 2.0
MIN_INLIER_COUNT = 25
MIN_INLIER_FRACTION = 0.3
MAX_SCALE_RATIO = 2.0
REGULARISATION_WEIGHT = 0.003  # keeps the warp near the initial one where a small overlap leaves it unconstrained
NO_MATCH_MESSAGE = "the two photographs do not match: they show different eyes, or overlap too little"


@dataclass(frozen=True)
class Field:
    """A photograph prepared for registration."""

    rgb: Pixels
    outline: Points  # x + iy in photograph pixels
    frame: Frame
    interior: Pixels  # in the frame: 1 inside the field and away from its edge, else 0
    detail: Floats  # in the frame: band-passed log green, normalised so that it does not depend on illumination


@dataclass(frozen=True)
class Registration:
    """The mapping from a first photograph to a second."""

    source: Frame
    target: Frame
    warp: Warp  # from the `source` frame to the `target` frame
    inlier_count: int  # patches that agree with `warp`
    error_px: float  # their median residual, in the first photograph's pixels

    def map_points(self, xy: Points) -> Points:
        """Map `xy` from the first photograph's pixels to the second's."""
        return self.target.to_photograph(self.warp(self.source.from_photograph(xy)))

    def invert_points(self, xy: Points) -> Points:
        """Map `xy` from the second photograph's pixels to the first's."""
        return self.source.to_photograph(self.warp.invert_points(self.target.from_photograph(xy)))


def prepare_field(rgb: Pixels) -> Field:
    """Find and filter the field of view of `rgb`. Raise InputError if it has none."""
    vertices = find_field(rgb)
    if len(vertices) < 3 or np.ptp(vertices, axis=0).min() < 4 * PATCH_RADIUS_PX:
        raise InputError("it has no lit field of view")
    frame = compute_frame(vertices)
    outline = vertices @ (1, 1j)
    field_mask = fill_polygon(frame.from_photograph(outline), (frame.height, frame.width))
    interior = cv2.erode(field_mask, np.ones((17, 17), np.uint8), borderValue=0)
    log_green = np.log(resample_to_frame(cv2.extractChannel(rgb, 1), frame) + np.float32(8))
    detail = blur_within_mask(log_green, interior, 1.5) - blur_within_mask(log_green, interior, 8)
    local_rms = np.sqrt(np.maximum(blur_within_mask(detail**2, interior, 20), 0))
    return Field(rgb, outline, frame, interior, interior * detail / (local_rms + np.float32(0.003)))


def fit_warp(initial: Warp, source: Points, target: Points) -> Warp:
    """Fit a quadratic warp from `source` to `target` by least squares, with Cauchy weights against false matches."""
    weights = np.ones(len(source))
    axes = np.repeat([1, 1j], len(source))  # each match constrains both x and y
    for scale in CAUCHY_SCALES_PX:
        warp = initial.fit_correspondences(
            np.tile(source, 2), np.tile(target, 2), axes, np.tile(weights, 2), REGULARISATION_WEIGHT
        )
        weights = 1 / (1 + (np.abs(warp(source) - target) / scale) ** 2)
    return warp


def detect_keypoints(field: Field) -> tuple[Floats, Floats]:
    """Return SIFT keypoints' positions, shape (n, 2), and the square roots of their descriptors, shape (n, 128)."""
    grey = np.clip(128 + 35 * field.detail, 0, 255).astype(np.uint8)
    keypoints, descriptors = cv2.SIFT.create(4000, contrastThreshold=0.02).detectAndCompute(grey, field.interior)
    if len(keypoints) < MIN_INLIER_COUNT:
        raise InputError(NO_MATCH_MESSAGE)
    return np.array([keypoint.pt for keypoint in keypoints], np.float32), np.sqrt(descriptors)


def estimate_similarity(first: Field, second: Field) -> Warp:
    """Estimate a similarity transform by RANSAC over mutually nearest SIFT keypoints."""
    first_xy, first_descriptors = detect_keypoints(first)
    second_xy, second_descriptors = detect_keypoints(second)
    matches = cv2.BFMatcher(crossCheck=True).match(first_descriptors, second_descriptors)
    matches = sorted(matches, key=lambda match: match.distance)[:300]
    if len(matches) < 3:
        raise InputError(NO_MATCH_MESSAGE)
    source = first_xy[[match.queryIdx for match in matches]]
    target = second_xy[[match.trainIdx for match in matches]]
    matrix, _ = cv2.estimateAffinePartial2D(source, target, ransacReprojThreshold=10, maxIters=20_000)
    if matrix is None or not 1 / MAX_SCALE_RATIO < np.hypot(*matrix[:, 0]) < MAX_SCALE_RATIO:
        raise InputError(NO_MATCH_MESSAGE)
    return Warp.from_similarity(FRAME_SIDE_PX / 2 * (1 + 1j), FRAME_SIDE_PX / 2, matrix)


def locate_peak(scores: Floats) -> complex:
    """Return the offset of the maximum of the square array `scores` from its centre, refined by a parabola."""
    row, column = np.unravel_index(scores[1:-1, 1:-1].argmax(), np.subtract(scores.shape, 2))
    x, y = (
        np.clip((after - before) / max(4 * peak - 2 * (before + after), 1e-6), -1, 1)
        for before, peak, after in (scores[row + 1, column : column + 3], scores[row : row + 3, column + 1])
    )
    return complex(column + x, row + y) - (len(scores) // 2 - 1) * (1 + 1j)


def match_patches(first: Field, second: Field, warp: Warp, search_radius_px: int) -> tuple[Points, Points]:
    """Return corners of the overlap in the first frame, and their best matches near `warp` in the second frame."""
    grid = warp(compute_pixel_positions(first.detail.shape))
    warped_detail = sample_bilinear(second.detail, grid)
    overlap = first.interior & sample_bilinear(second.interior, grid).astype(np.uint8)
    patch_size = (2 * PATCH_RADIUS_PX + 1,) * 2
    window_size = (2 * (PATCH_RADIUS_PX + search_radius_px + 1) + 1,) * 2
    patch_centres = cv2.erode(overlap, np.ones(patch_size, np.uint8), borderValue=0)
    corners = cv2.goodFeaturesToTrack(first.detail, 500, 0.01, PATCH_RADIUS_PX, mask=patch_centres, blockSize=15)
    if corners is None or len(corners) < MIN_INLIER_COUNT:
        raise InputError(NO_MATCH_MESSAGE)
    source = corners[:, 0] @ (1, 1j)

    def estimate_shift(centre: list[float]) -> complex:
        patch = cv2.getRectSubPix(first.detail, patch_size, centre)
        window = cv2.getRectSubPix(warped_detail, window_size, centre)
        return locate_peak(cv2.matchTemplate(window, patch, cv2.TM_CCOEFF_NORMED))

    return source, warp(source + [estimate_shift(centre) for centre in to_xy_array(source).tolist()])


def register_fields(first: Field, second: Field) -> Registration:
    """Register `first` to `second`. Raise InputError unless enough independently matched patches agree on one warp."""
    warp = initial = estimate_similarity(first, second)
    for search_radius_px in SEARCH_RADII_PX:
        warp = fit_warp(initial, *match_patches(first, second, warp, search_radius_px))
    source, target = match_patches(first, second, warp, SEARCH_RADII_PX[0])
    residuals = np.abs(warp(source) - target)
    inlier_residuals = residuals[residuals < MAX_INLIER_RESIDUAL_PX]
    if len(inlier_residuals) < max(MIN_INLIER_COUNT, MIN_INLIER_FRACTION * len(residuals)):
        raise InputError(NO_MATCH_MESSAGE)
    error_px = float(np.median(inlier_residuals)) * first.frame.pixel_size
    return Registration(first.frame, second.frame, warp, len(inlier_residuals), error_px)
