"""Find the illuminated field of view, and resample it to the frame that the networks were trained on."""

import cv2
import numpy as np

from retigraph.core.arrays import Bools, Floats, Ints, Pixels
from retigraph.core.rasters import decimate_image, downsample_image
from retigraph.graph import Frame
from retigraph.ingest.reading.pixels import compute_brightness

FRAME_SIDE_PX = 1024  # the frame's longer side, for every camera
FRAME_STRIDE_PX = 32  # the segmentation network halves its input five times
FRAME_MARGIN = 1.02  # frame size over field size
MIN_SEARCH_SIDE_PX = 512  # the field is found in a decimated copy at least this large
MIN_PAIR_ASPECT_RATIO = 1.6  # length over width of two round fields that touch
MAX_PAIR_WAIST_RATIO = 0.5  # their width at the contact over their full width
MIN_SECOND_FIELD_RATIO = 0.85  # a second field's width, height and area over the largest field's


def find_field(rgb: Pixels) -> Floats:
    """Return the field's outline, shape (n, 2), as x and y in photograph pixels. It is empty if nothing is lit."""
    return find_fields(rgb)[0]


def find_fields(rgb: Pixels) -> tuple[Floats, int]:
    """Return the largest field's outline, as `find_field` does, and the number of fields of about its size."""
    step = max(1, max(rgb.shape[:2]) // MIN_SEARCH_SIDE_PX)
    thumbnail = cv2.medianBlur(decimate_image(rgb, step), 5)
    field, field_count = _find_largest_component(~_find_background(thumbnail))
    if not field_count:
        return np.empty((0, 2)), 0
    left, top, width, height = cv2.boundingRect(field)
    if width * height < 0.97 * field.size and field.sum() > 0.97 * width * height > 400:
        # A rectangle inside a border is an embedded photograph, which has its own background.
        x, y = (left + 2) * step, (top + 2) * step
        outline, inner_count = find_fields(rgb[y : (top + height - 2) * step, x : (left + width - 2) * step])
        return outline + (x, y), field_count * inner_count
    if _is_touching_pair(field[top : top + height, left : left + width]):
        field_count *= 2
    # The convex hull includes shadows at the edge. Pure black, as in a mosaic's concavities, stays excluded.
    hull = cv2.fillConvexPoly(np.zeros_like(field), cv2.convexHull(_find_largest_contour(field)), 1)
    contour = _find_largest_contour(hull & (field | (compute_brightness(thumbnail) > 2)))
    return cv2.approxPolyDP(contour, 0.8, True).reshape(-1, 2).astype(float) * step, field_count


def is_rounded(outline: Floats) -> bool:
    """Return whether `outline` fills its bounding box as a circle (79%) or a circle cut on two sides (90%) does."""
    return bool(0.7 < cv2.contourArea(outline.astype(np.float32)) / np.ptp(outline, axis=0).prod() < 0.95)


def _is_touching_pair(component: Pixels) -> bool:
    """Return whether the 0/1 `component`, cropped to its bounding box, is two round fields that touch."""
    widths = component.sum(axis=int(np.argmin(component.shape)))
    waist = widths[2 * len(widths) // 5 : 3 * len(widths) // 5].min()
    is_elongated = max(component.shape) > MIN_PAIR_ASPECT_RATIO * min(component.shape)
    return bool(is_elongated and waist < MAX_PAIR_WAIST_RATIO * widths.max())


def _find_largest_contour(mask: Pixels) -> Ints:
    return max(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=cv2.contourArea)


def _find_background(thumbnail: Pixels) -> Bools:
    """Return the pixels that are black, or that belong to a uniform grey or white border."""
    brightness = compute_brightness(thumbnail)
    black_level: float = min(_compute_quantile(brightness, 0.01), 40)
    border = _find_grey_border(thumbnail)
    lit = ~border & (brightness > black_level + 6)
    if not lit.any():
        return np.ones(brightness.shape, bool)
    field_level = _compute_quantile(brightness, 0.85, lit.view(np.uint8))
    corner_indices = np.ix_(*(np.array([3, 7, 93, 97]) * size // 100 for size in brightness.shape))
    corner_level = np.median(brightness[corner_indices])
    if corner_level < 0.25 * field_level:  # scanned film is never fully black
        black_level = max(black_level, corner_level)
    return border | (brightness <= int(black_level + max(3, 0.08 * (field_level - black_level))))


def _find_grey_border(thumbnail: Pixels) -> Bools:
    """Return the pixels that are connected to a grey or white corner and have its colour."""
    border = np.zeros(thumbnail.shape[:2], bool)
    for corner in ((0, 0), (0, -1), (-1, 0), (-1, -1)):
        colour = thumbnail[corner].astype(float)
        if colour.max() > 30 and np.ptp(colour) < 10 and not border[corner]:
            labels = cv2.connectedComponents(cv2.inRange(thumbnail, colour - 8, colour + 8), connectivity=4)[1]
            border |= labels == labels[corner]
    return border


def _compute_quantile(grey: Pixels, quantile: float, mask: Pixels | None = None) -> int:
    """Return the `quantile` of the grey levels within `mask`, from their histogram."""
    cumulative_counts = np.cumsum(cv2.calcHist([grey], [0], mask, [256], [0, 256]))
    return int(np.searchsorted(cumulative_counts, quantile * cumulative_counts[-1]))


def _find_largest_component(mask: Bools) -> tuple[Pixels, int]:
    """Return the largest connected component of `mask`, and the number of components of about its size."""
    # Opening separates the field from any text that touches it.
    opened = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, np.ones((9, 9), np.uint8))
    component_count = cv2.connectedComponents(opened)[0] - 1
    if component_count < 2:  # the usual case; the statistics take ten times as long
        return opened, component_count
    _, labels, stats, _ = cv2.connectedComponentsWithStats(opened)
    sizes = stats[1:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT, cv2.CC_STAT_AREA]]
    largest = sizes[:, 2].argmax()
    is_similar = (sizes >= MIN_SECOND_FIELD_RATIO * sizes[largest]).all(axis=1)
    return (labels == 1 + largest).view(np.uint8), int(is_similar.sum())


def compute_frame(outline: Floats) -> Frame:
    """Return the smallest box around `outline` that resamples, without stretching, to a multiple of the stride."""
    minimum = outline.min(axis=0)
    maximum = outline.max(axis=0) + 1
    pixel_size = (maximum - minimum).max() * FRAME_MARGIN / FRAME_SIDE_PX
    stride_counts = np.ceil((maximum - minimum) * FRAME_MARGIN / pixel_size / FRAME_STRIDE_PX)
    frame_size = np.minimum(stride_counts * FRAME_STRIDE_PX, FRAME_SIDE_PX)
    box_size = np.round(frame_size * pixel_size)
    corner = np.round((minimum + maximum - box_size) / 2)
    return Frame(*(int(value) for value in (*corner, *(corner + box_size), *frame_size)))


def resample_to_frame(image: Pixels, frame: Frame) -> Pixels:
    """Resample a photograph or mask to shape (frame.height, frame.width). Pixels outside `image` are 0."""
    if frame.pixel_size >= 2:
        return _resample_large_image(image, frame)
    height, width = image.shape[:2]
    top, bottom, left, right = (
        max(0, overhang) for overhang in (-frame.top, frame.bottom - height, -frame.left, frame.right - width)
    )
    crop = image[max(0, frame.top) : frame.bottom, max(0, frame.left) : frame.right]
    padded = cv2.copyMakeBorder(crop, top, bottom, left, right, cv2.BORDER_CONSTANT)
    interpolation = cv2.INTER_AREA if padded.shape[1] > frame.width else cv2.INTER_CUBIC
    return cv2.resize(padded, (frame.width, frame.height), interpolation=interpolation)


def _resample_large_image(image: Pixels, frame: Frame) -> Pixels:
    """Halve `image` until bilinear interpolation skips no pixel. This approximates area averaging, and is faster."""
    anchors = frame.to_photograph(np.array([0, 1 + 1j]))  # the centres of frame pixels (0, 0) and (1, 1)
    for _ in range(int(np.log2(frame.pixel_size))):
        image = downsample_image(image, 2)
        anchors = (anchors - (0.5 + 0.5j)) / 2
    origin = anchors[0]
    step = anchors[1] - origin
    frame_to_image = np.array([[step.real, 0, origin.real], [0, step.imag, origin.imag]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, frame_to_image, (frame.width, frame.height), flags=flags)
