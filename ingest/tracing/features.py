"""The 23 segment features in Table I of Zhao et al. 2019, in the order of that table."""

import cv2
import numpy as np

from retigraph.core.arrays import Floats, Pixels
from retigraph.core.curves import RaggedIndex, compute_step_lengths, compute_tangents
from retigraph.core.rasters import downsample_image, sample_bilinear, sample_nearest
from retigraph.ingest.tracing.centrelines import Centrelines

BLUR_SIGMA_FIELDS = 4 / 540  # the paper's 4 pixels, as a fraction of the diameter of DRIVE's field
HISTOGRAM_BINS = 16
COLOUR_SAMPLE_OFFSETS_WIDTHS = np.array([-0.35, 0, 0.35])
MIN_CURVATURE_RADIUS_PX = 5  # sharper bends share the last bin of the curvature histogram


def compute_segment_features(lines: Centrelines, rgb: Pixels) -> Floats:
    """Return the unscaled features, shape (segments, 23). `rgb` is the photograph resampled to the frame."""
    groups = lines.point_groups
    direction = compute_tangents(lines.xy, groups)
    colour_xy = lines.xy[:, None] + (lines.normal * lines.extent)[:, None] * COLOUR_SAMPLE_OFFSETS_WIDTHS
    colour = sample_bilinear(rgb, colour_xy)
    colour_groups = RaggedIndex(groups.sizes * colour.shape[1])
    blurred_image = cv2.GaussianBlur(downsample_image(rgb, 4), (0, 0), BLUR_SIGMA_FIELDS * max(rgb.shape) / 4)
    blurred = sample_nearest(blurred_image, (lines.xy - (1.5 + 1.5j)) / 4).astype(float)
    turn = np.angle(direction[groups.shift_indices(1)] * direction[groups.shift_indices(-1)].conj())
    curvature = np.abs(turn) / (2 * groups.repeat(groups.mean(compute_step_lengths(lines.xy, groups))) + 1e-6)

    # Orientation is an angle modulo pi, so it is averaged on the doubled angle.
    axis = groups.mean((direction**2).real) + 1j * groups.mean((direction**2).imag)
    deviation = np.angle(direction**2 * groups.repeat(axis.conj())) / 2
    orientation = np.angle(direction) % np.pi

    columns = [
        *(compute_mean_and_sd(colour[..., channel].ravel(), colour_groups) for channel in range(3)),
        np.angle(axis) / 2 % np.pi,
        groups.std(deviation),
        compute_mean_and_sd(curvature, groups),
        compute_mean_and_sd(lines.extent, groups),
        *(compute_mean_and_sd(blurred[:, channel], groups) for channel in range(3)),
        *(compute_entropy(colour[:, 1, channel] / 256, groups, 4 * HISTOGRAM_BINS) for channel in range(3)),
        compute_entropy(orientation / np.pi, groups, HISTOGRAM_BINS),
        compute_entropy(curvature * MIN_CURVATURE_RADIUS_PX, groups, HISTOGRAM_BINS),
    ]
    return np.column_stack(columns).astype("<f4")


def compute_mean_and_sd(values: Floats, groups: RaggedIndex) -> Floats:
    """Return the mean and standard deviation of `values` per group, shape (groups, 2)."""
    return np.column_stack([groups.mean(values), groups.std(values)])


def compute_entropy(values: Floats, groups: RaggedIndex, bin_count: int) -> Floats:
    """Return the entropy in bits, per group, of a histogram of `values` with `bin_count` bins from 0 to 1."""
    bins = groups.group_ids * bin_count + np.minimum(values * bin_count, bin_count - 1).astype(int)
    counts = np.bincount(bins, minlength=len(groups) * bin_count)
    return -groups.mean(np.log2(counts[bins] / groups.repeat(groups.sizes)))
