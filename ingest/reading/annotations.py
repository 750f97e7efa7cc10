"""Inpaint lines, boxes and arrows drawn on a photograph, which would hide vessels or be traced as vessels."""

import math

import cv2
import numpy as np

from retigraph.core.arrays import Bools, Floats, Pixels
from retigraph.ingest.reading.pixels import compute_brightness

MAX_SAMPLES_PER_SIDE = 360
MIN_MARKED_SAMPLES = 5  # with fewer, the full-resolution search is skipped
NOISE_LEVELS = 30  # a difference in grey levels that noise does not reach
SHADING_LEVELS = 60  # a difference in grey levels that shading does not reach
LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)
MIN_WHITE_LUMA = 205  # of a white or yellow stroke after JPEG compression
MIN_PURE_RED_EXCESS = 240  # red minus the larger of green and blue
MAX_BLACK_LUMA_RATIO = 0.15  # a black stroke's luma over the background's; a dark vessel has more
MAX_RED_GREEN_RATIO = 0.3  # a red stroke's green over the background's
MIN_STROKE_LENGTH = 0.08  # as a fraction of the longer side; a shorter mark may be a reflex, pigment or dust
HALO_KERNEL = np.ones((5, 5), np.uint8)  # covers the spread of a stroke's colour by anti-aliasing and JPEG


def remove_annotations(photograph: Pixels) -> tuple[Pixels, float]:
    """Inpaint drawn strokes in the RGB `photograph`.

    Returns
    -------
    photograph : the inpainted copy, or the same array if there is no stroke.
    annotated_fraction : the fraction of the field of view that was inpainted.
    """
    samples = sample_staggered_grid(photograph)
    background = cv2.medianBlur(np.ascontiguousarray(samples[::2, ::2]), 5)
    gradient = cv2.morphologyEx(background, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    is_smooth = compute_brightness(gradient) < SHADING_LEVELS
    lit = (compute_brightness(background) > NOISE_LEVELS).view(np.uint8)
    search_mask = cv2.erode(lit, HALO_KERNEL, borderValue=0) & is_smooth  # excludes the edges of the field and cup
    if np.count_nonzero(find_marked_pixels(samples, background, search_mask)) < MIN_MARKED_SAMPLES:
        return photograph, 0.0
    strokes = select_long_strokes(find_marked_pixels(photograph, background, search_mask))
    if not strokes.any():
        return photograph, 0.0
    inpaint_mask = cv2.dilate(strokes.view(np.uint8), HALO_KERNEL)
    return cv2.inpaint(photograph, inpaint_mask, 2, cv2.INPAINT_NS), float(inpaint_mask.mean() / lit.mean())


def sample_staggered_grid(photograph: Pixels) -> Pixels:
    """Take one pixel from each grid cell, at an offset that varies so that no straight line is missed."""
    step = math.ceil(max(photograph.shape) / MAX_SAMPLES_PER_SIDE)
    rows, columns = (np.arange(size // step, dtype=np.int16) for size in photograph.shape[:2])
    coordinates = np.dstack([step * columns + rows[:, None] % step, step * rows[:, None] + columns % step])
    return cv2.remap(photograph, coordinates, None, cv2.INTER_NEAREST)


def find_marked_pixels(rgb: Pixels, background: Pixels, search_mask: Pixels) -> Bools:
    """Return the pixels of `rgb` with an annotation's colour. `background` and `search_mask` may be smaller."""
    size = rgb.shape[1::-1]
    background = cv2.resize(background, size)
    is_searched = cv2.resize(search_mask, size, interpolation=cv2.INTER_NEAREST_EXACT).view(bool)
    candidates = np.flatnonzero(is_searched & (compute_brightness(cv2.absdiff(rgb, background)) > NOISE_LEVELS))
    colours, background_colours = (image.reshape(-1, 3)[candidates].T.astype(np.float32) for image in (rgb, background))
    is_marked = np.zeros(rgb.shape[:2], bool)
    is_marked.ravel()[candidates] = has_non_retinal_hue(colours, background_colours) | has_extreme_colour(
        colours, background_colours
    )
    return is_marked


def has_non_retinal_hue(colours: Floats, background: Floats) -> Bools:
    """Test `colours` against `background`, both shape (3, n), for a change of hue.

    A vessel darkens every channel and a lesion brightens them. A coloured stroke raises some and lowers others.
    """
    increase = (colours - background).max(axis=0)
    decrease = (background - colours).max(axis=0)
    is_colour_on_grey = (np.ptp(background, axis=0) < 3) & (np.ptp(colours, axis=0) > NOISE_LEVELS)
    changes_hue = (np.minimum(increase, decrease) > NOISE_LEVELS) & (np.maximum(increase, decrease) > SHADING_LEVELS)
    return is_colour_on_grey | changes_hue


def has_extreme_colour(colours: Floats, background: Floats) -> Bools:
    """Test `colours`, shape (3, n), for white, yellow, black or pure red on a reddish `background`.

    On a grey background, vessels themselves can be black or white.
    """
    is_white = (LUMA_WEIGHTS @ colours > MIN_WHITE_LUMA) & (LUMA_WEIGHTS @ (colours - background) > SHADING_LEVELS)
    is_black = LUMA_WEIGHTS @ colours < MAX_BLACK_LUMA_RATIO * (LUMA_WEIGHTS @ background)
    is_redder = (colours[1] < MAX_RED_GREEN_RATIO * background[1]) & (colours[0] > background[0] + NOISE_LEVELS / 2)
    is_pure_red = colours[0] - colours[1:].max(axis=0) > MIN_PURE_RED_EXCESS
    return (is_white | is_black | is_redder | is_pure_red) & (background[0] > background[2] + NOISE_LEVELS)


def select_long_strokes(is_marked: Bools) -> Bools:
    """Keep the connected components of `is_marked` whose bounding box diagonal exceeds MIN_STROKE_LENGTH."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(is_marked.view(np.uint8))
    diagonals = np.hypot(stats[:, cv2.CC_STAT_WIDTH], stats[:, cv2.CC_STAT_HEIGHT])
    return is_marked & (diagonals > MIN_STROKE_LENGTH * max(is_marked.shape))[labels]
