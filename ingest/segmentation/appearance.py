"""Statistics of a photograph's colour, contrast and texture, from which its kind and quality are decided.

They are stored as `Scene.appearance`, so their names are part of the store's format.
"""

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt

from retigraph.core.arrays import Bools, Floats, Pixels
from retigraph.core.rasters import (
    blur_within_mask,
    compute_pixel_positions,
    downsample_image,
    fill_polygon,
    sample_nearest,
)
from retigraph.graph import Disc, Frame, estimate_disc_diameter
from retigraph.ingest.segmentation.evidence import Evidence
from retigraph.ingest.segmentation.texture import classify_texture, compute_texture_features

THUMBNAIL_STEP_PX = 4  # frame pixels per pixel of the thumbnail on which most statistics are measured
LOG_OFFSET_LEVELS = 8  # added before a logarithm, so that noise in dark regions is not contrast
SCREEN_GLOW_LEVELS = 40  # a display's own glow hides this many grey levels from a viewer
MIN_VISIBLE_CONTRAST = 0.03  # of a vessel on such a display
SHADOW_GRID_SIZE = 96  # cells across the aperture
MAX_SHADOW_EDGE_RATIO = 0.35  # brightness at a shadow's edge over the field's upper quartile


def measure_appearance(
    rgb: Pixels, field: Pixels, evidence: Evidence, frame: Frame, disc: Disc | None, shadow_fraction: float
) -> dict[str, float]:
    """Measure a framed photograph.

    Parameters
    ----------
    rgb, field : the photograph and its 0/1 field of view, in the frame.
    shadow_fraction : the result of `measure_shadow_fraction`.

    Returns
    -------
    dict
        Colours and fractions range from 0 to 1. Contrast, clutter and glow are differences of log intensity.
    """
    thumbnail = downsample_image(rgb, THUMBNAIL_STEP_PX)
    vessel = downsample_image(evidence.vessel, THUMBNAIL_STEP_PX)
    interior = find_interior(field)
    on_vessel = interior & (vessel > 0.5)
    off_vessel = interior & (cv2.dilate(vessel, np.ones((3, 3), np.uint8)) < 0.15)
    log_red, log_green = (np.log(thumbnail[..., channel].astype(np.float32) + LOG_OFFSET_LEVELS) for channel in (0, 1))
    red_detail, detail = (np.clip(log - blur_within_mask(log, off_vessel, 3), -1, 1) for log in (log_red, log_green))
    centres = np.s_[THUMBNAIL_STEP_PX // 2 :: THUMBNAIL_STEP_PX, THUMBNAIL_STEP_PX // 2 :: THUMBNAIL_STEP_PX]
    disc_diameter = estimate_disc_diameter(disc, frame) / frame.pixel_size / THUMBNAIL_STEP_PX
    texture = classify_texture(compute_texture_features(thumbnail, interior))
    values = {
        **measure_colours(thumbnail, interior, shadow_fraction),
        **measure_disc(thumbnail[..., 1], log_red, interior, on_vessel, frame, disc),
        "clutter": compute_masked_mean(np.abs(detail), off_vessel),
        "red_clutter": compute_masked_mean(np.abs(red_detail), off_vessel),
        "contrast": -compute_masked_mean(detail, on_vessel),
        "red_contrast": -compute_masked_mean(red_detail, on_vessel),
        "vessels": on_vessel[interior].mean(),
        "decided": compute_masked_mean(np.abs(evidence.artery[centres] - evidence.vein[centres]), on_vessel),
        "bare": measure_bare_fraction(thumbnail[..., 1], detail, vessel, interior, disc_diameter),
        "sharpness": measure_sharpness(rgb, evidence.vessel),
        "halves_correlation": correlate_halves(detail * interior),
        "laser_log_odds": texture.laser,
        "enhanced_log_odds": texture.enhanced,
    }
    return {name: float(value) for name, value in values.items()}


def find_interior(field: Pixels) -> Bools:
    """Return the thumbnail pixels inside the 0/1 `field` and away from its edge; all pixels if there are hardly any."""
    coverage = downsample_image(field * np.uint8(255), THUMBNAIL_STEP_PX)
    interior = cv2.erode(coverage, np.ones((5, 5), np.uint8), borderValue=0) == 255
    return interior | (interior.sum() < 10)


def compute_masked_mean(values: Floats, mask: Bools) -> float:
    """Return the mean of `values` where `mask` is set, or 0 if it is empty."""
    return float(values[mask].mean()) if mask.any() else 0.0


def measure_colours(thumbnail: Pixels, interior: Bools, shadow_fraction: float) -> dict[str, float]:
    """Return the mean colour, the spread of hue, and the nearly black and nearly white fractions of the field."""
    colours = thumbnail.reshape(-1, 3).T.compress(interior.ravel(), axis=1).astype(np.float32)
    red, green, blue = colours
    dark_fraction = np.mean(np.maximum(red, 2 * green) < 35)
    return {
        "red": float(red.mean() / 255),
        "green": float(green.mean() / 255),
        "blue": float(blue.mean() / 255),
        "chroma": np.sqrt(max(0, np.linalg.eigvalsh(np.cov(colours))[1])) / 255,  # 0 for a monochrome image of any tint
        "typical_chroma": measure_robust_chroma(colours) / 255,
        "dark": dark_fraction + (1 - dark_fraction) * shadow_fraction,
        "glare": float(np.mean((green > 215) | (blue > 190))),
    }


def measure_robust_chroma(colours: Floats) -> float:
    """Return the median distance, in grey levels, of `colours`, shape (3, n), from their principal axis.

    The axis is refitted to the nearest 80%, so that coloured marks on a monochrome image do not count.
    """
    inliers = samples = colours[:, :: 1 + colours.shape[1] // 3000]
    for _ in range(3):
        projections = np.linalg.eigh(np.cov(inliers))[1][:, 1] @ samples
        distances = np.abs(projections - np.median(projections))
        inliers = samples[:, distances <= np.quantile(distances, 0.8)]
    return float(np.median(distances))


def measure_disc(
    green: Pixels, log_red: Floats, interior: Bools, on_vessel: Bools, frame: Frame, disc: Disc | None
) -> dict[str, float]:
    """Return the brightness of the disc's rim over the surrounding retina, and the SD of green at its centre."""
    if disc is None:
        return {"disc_glow": 0.0, "disc_texture": 0.0}
    xy = frame.to_photograph(compute_pixel_positions(interior.shape, THUMBNAIL_STEP_PX))
    distance_dd = np.abs(xy - disc.centre) / disc.diameter
    centre = interior & (distance_dd < 0.3)
    rim = interior & ~on_vessel & (distance_dd > 0.25) & (distance_dd < 0.5)
    surround = interior & ~on_vessel & (distance_dd > 0.7) & (distance_dd < 1.2)
    return {
        "disc_glow": float(log_red[rim].mean() - log_red[surround].mean()) if rim.any() and surround.any() else 0.0,
        "disc_texture": float(green[centre].std()) / 255 if centre.any() else 0.0,
    }


def measure_bare_fraction(
    green: Pixels, detail: Floats, vessel: Floats, interior: Bools, disc_diameter: float
) -> float:
    """Return the fraction of the field that is far from any vessel with visible contrast.

    The network also finds vessels in regions too dark for a person to see them. Lengths are in thumbnail pixels.
    """
    visible_contrast = -detail * (green + float(LOG_OFFSET_LEVELS)) / (green + float(SCREEN_GLOW_LEVELS))
    is_visible = interior & (vessel > 0.3) & (visible_contrast > MIN_VISIBLE_CONTRAST)
    has_no_vessel = cv2.blur(is_visible.astype(np.float32), (5, 5)) < 0.15  # ignores isolated pixels
    max_distance = max(max(interior.shape) / 18, 0.42 * disc_diameter)  # vessels are farther apart in a narrow field
    return float(np.mean(cv2.distanceTransform(has_no_vessel.view(np.uint8), cv2.DIST_L2, 3)[interior] > max_distance))


def measure_sharpness(rgb: Pixels, vessel: Floats) -> float:
    """Return the gradient at vessel edges over that of a blurred copy, which is independent of contrast."""
    green = downsample_image(cv2.extractChannel(rgb, 1).astype(np.float32), 2)
    edges = np.flatnonzero(np.abs(downsample_image(vessel, 2) - 0.5) < 0.3)
    original, blurred = (
        np.hypot(*(cv2.Sobel(image, -1, *orders).ravel()[edges] for orders in ((1, 0), (0, 1)))).sum()
        for image in (green, cv2.GaussianBlur(green, (0, 0), 2))
    )
    return float(original / (blurred + 1))


def correlate_halves(detail: Floats) -> float:
    """Return the highest correlation of one half of `detail` with the other, side by side or one above the other.

    Two separate templates must match at the same offset, because one straight vessel can match its own continuation.
    """
    high_pass = np.clip(detail - cv2.GaussianBlur(detail, (0, 0), 2), -0.03, 0.03)  # no single bright edge dominates
    best = 0.0
    for image in (high_pass, high_pass.T):
        height, width = image.shape
        row_margin = height // 5
        column_margin = width // 10
        scores = []
        for top, bottom in ((row_margin, height * 9 // 20), (height * 11 // 20, height - row_margin)):
            template = image[top:bottom, column_margin : width // 2 - column_margin]
            search_area = image[top - row_margin : bottom + row_margin, width // 2 :]
            scores.append(cv2.matchTemplate(search_area, template, cv2.TM_CCORR_NORMED))
        best = max(best, float(np.minimum(*scores).max()))
    return best


def measure_shadow_fraction(photograph: Pixels, outline: Floats) -> float:
    """Return the fraction of the aperture in shadow so dark that it was excluded from the field's `outline`.

    The field fades into a shadow, whereas it is still bright at the edge of an aperture or a crop.
    """
    (x, y), radius = cv2.minEnclosingCircle(outline.astype(np.float32))
    step = 2 * radius / SHADOW_GRID_SIZE
    origin = complex(x - radius, y - radius) + step * (0.5 + 0.5j)
    xy = origin + step * compute_pixel_positions((SHADOW_GRID_SIZE, SHADOW_GRID_SIZE))
    aperture = (np.abs(xy - complex(x, y)) < radius) & (xy.real >= 0) & (xy.imag >= 0)
    aperture &= (xy.real < photograph.shape[1]) & (xy.imag < photograph.shape[0])
    field = fill_polygon((outline @ (1, 1j) - origin) / step, xy.shape)
    interior = cv2.erode(field, np.ones((5, 5), np.uint8), borderValue=0) > 0
    if not interior.any():
        return 0.0
    brightness = sample_nearest(photograph, xy).max(axis=2)
    nearest_interior = distance_transform_edt(~interior, return_distances=False, return_indices=True)
    is_faded = brightness[tuple(nearest_interior)] < MAX_SHADOW_EDGE_RATIO * np.quantile(brightness[interior], 0.75)
    return float((is_faded & (field == 0))[aperture].mean())
