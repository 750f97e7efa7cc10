"""Decode the user's vessel, artery/vein and disc masks, and reject those that would be misread."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import ImageColor

from retigraph.core.arrays import Floats, Ints, Pixels
from retigraph.core.curves import RaggedIndex
from retigraph.core.errors import InputError
from retigraph.graph import ARTERY, VEIN
from retigraph.ingest.reading.photograph import Source, read_pixels
from retigraph.ingest.reading.pixels import compute_brightness, convert_to_rgb

UNCLASSIFIED = 4
CLASS_CODES = {"artery": ARTERY, "vein": VEIN, "crossing": ARTERY | VEIN, "unknown": UNCLASSIFIED}
STANDARD_COLOURS = {"artery": "#ff0000", "vein": "#0000ff", "crossing": "#00ff00", "unknown": "#ffffff"}
# Indexed by class number, 0 to 4. VascX writes 0 to 3.
CLASS_NUMBER_COLOURS = np.array([(0, 0, 0), *map(ImageColor.getrgb, STANDARD_COLOURS.values())], np.uint8)

MAX_FOREGROUND_FRACTION = 0.4  # vessels cover about a tenth of a photograph, and the disc less
MAX_LABEL_COUNT = 1 + len(CLASS_CODES)  # with the background
JPEG_RINGING_LEVELS = 8  # grey levels by which JPEG perturbs a uniform region
MIN_LABEL_FRACTION = 0.1  # of the foreground pixels
MIN_ERODED_FRACTION = 0.1  # of a vessel mask that survives erosion by one pixel; about 0.5 in DRIVE
MIN_DISC_SOLIDITY = 0.7  # area over convex hull area
MIN_LARGEST_COMPONENT_FRACTION = 0.3  # of a disc mask; a dashed outline has only small components
MIN_FOREGROUND_BRIGHTNESS = 0.45  # as a fraction of the dimmest class colour's
MIN_HUE_COSINE = 0.9
MAX_UNMATCHED_FRACTION = 0.003  # of the foreground pixels that match no class colour
MAX_UNMATCHED_FRACTION_JPEG = 0.2


@dataclass(frozen=True)
class Masks:
    """The user's masks, each of shape (height, width) at the photograph's size."""

    vessels: Pixels | None = None  # 0 or 255
    classes: Pixels | None = None  # 0 or one of CLASS_CODES
    disc: Pixels | None = None  # 0 or 255


def parse_colours(text: str | None) -> dict[str, tuple[int, ...]]:
    """Parse --av-colours, such as "artery=blue,vein=red", to an RGB colour per class.

    A class that `text` does not name keeps its standard colour, unless that colour was assigned to another class.
    """
    try:
        pairs = [item.split("=") for item in text.split(",")] if text else []
        assigned = {name.strip(): ImageColor.getrgb(colour.strip())[:3] for name, colour in pairs}
    except ValueError as error:
        raise InputError(f"--av-colours takes pairs such as artery=red,crossing=#ff00ff ({error})") from None
    standard = {name: ImageColor.getrgb(colour)[:3] for name, colour in STANDARD_COLOURS.items()}
    palette = {name: colour for name, colour in standard.items() if colour not in assigned.values()} | assigned
    if not {"artery", "vein"} <= palette.keys() <= CLASS_CODES.keys() or len(set(palette.values())) < len(palette):
        raise InputError(f"--av-colours needs a different colour for each of {', '.join(CLASS_CODES)}")
    return dict(palette)


def read_masks(sources: Mapping[str, Source], shape: tuple[int, ...], colours: str | None = None) -> Masks:
    """Read and combine a photograph's masks.

    Parameters
    ----------
    sources : a file or array by role (vessels, av, artery, vein or disc).
    shape : the photograph's shape.
    colours : the value of --av-colours.
    """
    masks = {role: read_mask(role, source, shape, colours) for role, source in sources.items()}
    classes = masks.get("av")
    if "artery" in masks:
        classes = (masks["artery"] & np.uint8(ARTERY)) | (masks["vein"] & np.uint8(VEIN))
    vessels = masks.get("vessels")
    if classes is not None:
        classified = threshold_image(classes, 0)
        vessels = classified if vessels is None else vessels | classified
    return Masks(vessels, classes, masks.get("disc"))


def read_mask(role: str, source: Source, shape: tuple[int, ...], colours: str | None) -> Pixels:
    """Return CLASS_CODES for the role "av", and 0 or 255 for any other. Raise InputError naming the mask and cause."""
    name = source.name if isinstance(source, Path) else "array"
    try:
        pixels = remove_alpha(read_pixels(source))
        validate_shape(pixels.shape[:2], shape[:2])
        is_jpeg = name.lower().endswith((".jpg", ".jpeg"))
        mask = classify_pixels(pixels, parse_colours(colours), is_jpeg) if role == "av" else binarise_mask(pixels)
        foreground_count = cv2.countNonZero(mask)
        if (fraction := foreground_count / mask.size) > MAX_FOREGROUND_FRACTION:
            raise InputError(f"it covers {fraction:.0%} of the image and looks inverted; the background must be black")
        if role == "disc":
            return fill_disc(mask)
        if cv2.countNonZero(cv2.erode(mask, np.ones((2, 2), np.uint8))) < MIN_ERODED_FRACTION * foreground_count:
            raise InputError("it is a skeleton, one pixel wide; vessels must be drawn at their full width")
    except InputError as error:
        raise InputError(f"{role} mask {name}: {error}") from None
    return mask


def validate_shape(shape: tuple[int, ...], expected: tuple[int, ...]) -> None:
    """Raise InputError unless a mask's `shape` is the photograph's, `expected`."""
    if shape != expected:
        hint = ", after its EXIF orientation is applied" if shape == expected[::-1] else ""
        raise InputError(f"its size is {shape[1]} x {shape[0]}, the photograph's {expected[1]} x {expected[0]}{hint}")


def remove_alpha(pixels: Pixels) -> Pixels:
    """Make transparent pixels background. For a mask drawn only in black on transparency, return its alpha channel."""
    if pixels.shape[2:] != (4,):
        return pixels
    rgb = convert_to_rgb(pixels)
    alpha = pixels[..., 3]
    return alpha.copy() if not rgb.any() and np.mean(alpha > 127) < MAX_FOREGROUND_FRACTION else rgb


def threshold_image(grey: Pixels, level: float) -> Pixels:
    """Return 255 where `grey` exceeds `level`, and 0 elsewhere."""
    return cv2.threshold(grey, level, 255, cv2.THRESH_BINARY)[1]


def binarise_mask(pixels: Pixels) -> Pixels:
    """Return 0 or 255 per pixel.

    Up to MAX_LABEL_COUNT grey levels are labels, and all but the background's are foreground. More levels are
    probabilities or JPEG ringing, and are split by Otsu's threshold.
    """
    grey = compute_brightness(pixels)
    runs = RaggedIndex.from_equal_values(grey.ravel())
    histogram = np.bincount(grey.ravel()[runs.first_indices], runs.sizes, minlength=256)
    levels = np.flatnonzero(histogram)
    if len(levels) <= MAX_LABEL_COUNT:
        return threshold_image(grey, int(levels[0]) if levels[0] < 128 else 0)
    otsu_level = cv2.threshold(grey, 0, 255, cv2.THRESH_BINARY | cv2.THRESH_OTSU)[0]
    # Otsu's threshold alone could separate a disc from its brighter cup.
    return threshold_image(grey, min(otsu_level, find_lowest_label_level(histogram) / 2))


def find_lowest_label_level(histogram: Floats | Ints) -> float:
    """Return the grey level of the lowest foreground peak in `histogram`, shape (256,), or infinity if it has none."""
    smoothed = np.convolve(histogram, np.ones(2 * JPEG_RINGING_LEVELS + 1), "same")
    levels = np.arange(3 * JPEG_RINGING_LEVELS, 256 - JPEG_RINGING_LEVELS)
    is_peak = smoothed[levels] > MIN_LABEL_FRACTION * histogram[2 * JPEG_RINGING_LEVELS :].sum()
    is_peak &= smoothed[levels] > 2 * smoothed[levels * 2 // 3]
    is_peak &= smoothed[levels] > smoothed[levels + 1]
    return float(levels[is_peak.argmax()]) if is_peak.any() else np.inf


def fill_disc(mask: Pixels) -> Pixels:
    """Fill a disc's outline, or its rim around an empty cup. Raise InputError if the result is not disc-shaped."""
    left, top, width, height = cv2.boundingRect(mask)
    if not width:
        return mask
    crop = mask[top : top + height, left : left + width]
    contours = cv2.findContours(crop, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top))[0]
    filled_mask = cv2.drawContours(mask.copy(), contours, -1, 255, cv2.FILLED)
    largest = max(contours, key=cv2.contourArea)
    area = cv2.contourArea(largest)
    is_solid = area > MIN_DISC_SOLIDITY * cv2.contourArea(cv2.convexHull(largest))
    if not is_solid or area < MIN_LARGEST_COMPONENT_FRACTION * cv2.countNonZero(filled_mask):
        raise InputError("it is neither a filled disc nor a closed outline")
    return filled_mask


def classify_pixels(pixels: Pixels, palette: Mapping[str, tuple[int, ...]], is_jpeg: bool) -> Pixels:
    """Convert a mask of colours or class numbers to CLASS_CODES, shape (height, width).

    Colours are matched to `palette` by hue, because anti-aliasing and JPEG darken thin vessels.
    """
    has_colours = is_jpeg or pixels.max() >= len(CLASS_NUMBER_COLOURS)
    runs, colours = encode_colour_runs(pixels) if has_colours else encode_class_number_runs(pixels)
    background_level = int(MIN_FOREGROUND_BRIGHTNESS * min(max(colour) for colour in palette.values()))
    foreground = np.flatnonzero(compute_brightness(colours[None]) > background_level)
    if not foreground.size and pixels.any():
        raise InputError("it contains neither colours nor the numbers 1 for artery, 2 for vein and 3 for both")
    pixel_counts = runs.sizes[foreground]
    codes = np.zeros(len(runs), np.uint8)
    codes[foreground] = match_colours(colours.take(foreground, axis=0), pixel_counts, palette, is_jpeg)
    if 0 < pixel_counts.sum() < MAX_FOREGROUND_FRACTION * runs.sizes.sum() and not (codes & (ARTERY | VEIN)).any():
        raise InputError("it has no artery or vein colour; give a plain vessel mask with --vessels")
    return runs.repeat(codes).reshape(pixels.shape[:2])


def match_colours(colours: Pixels, pixel_counts: Ints, palette: Mapping[str, tuple[int, ...]], is_jpeg: bool) -> Ints:
    """Return the class code nearest in hue to each of `colours`, shape (n, 3). Raise InputError if many match none."""
    cosines = normalise_colours(np.array(list(palette.values()))) @ normalise_colours(colours).T
    best_cosines = cosines.max(axis=0, initial=0)
    is_unmatched = best_cosines < MIN_HUE_COSINE
    max_fraction = MAX_UNMATCHED_FRACTION_JPEG if is_jpeg else MAX_UNMATCHED_FRACTION
    if pixel_counts[is_unmatched].sum() > max_fraction * pixel_counts.sum():
        unmatched, indices = np.unique(colours[is_unmatched], axis=0, return_inverse=True)
        most_frequent = unmatched[np.bincount(indices.ravel(), pixel_counts[is_unmatched]).argmax()]
        raise InputError(f"unexpected colour {tuple(most_frequent.tolist())}; name it with --av-colours")
    return np.select(list(cosines == best_cosines), [CLASS_CODES[name] for name in palette])


def normalise_colours(colours: Pixels) -> Floats:
    """Scale each of `colours`, shape (n, 3), to unit length."""
    vectors = colours.astype(np.float32)
    return vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]


def encode_colour_runs(pixels: Pixels) -> tuple[RaggedIndex, Pixels]:
    """Run-length encode a mask at five bits per channel. Return the runs and their colours, shape (run_count, 3)."""
    rgb = convert_to_rgb(pixels)
    runs = RaggedIndex.from_equal_values(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR565).view(np.uint16).ravel())
    return runs, rgb.reshape(-1, 3).take(runs.first_indices, axis=0)


def encode_class_number_runs(pixels: Pixels) -> tuple[RaggedIndex, Pixels]:
    """Run-length encode class numbers as their standard colours. A mask of only 0 and 1 is unclassified vessels."""
    numbers = compute_brightness(pixels).ravel()
    runs = RaggedIndex.from_equal_values(numbers)
    colours = CLASS_NUMBER_COLOURS if numbers.max() > 1 else CLASS_NUMBER_COLOURS[[0, UNCLASSIFIED]]
    return runs, colours[numbers[runs.first_indices]]
