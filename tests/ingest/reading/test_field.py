"""Finding, counting and resampling fields of view, and the shape of their aperture."""

import cv2
import numpy as np
import pytest

from retigraph.core.rasters import compute_pixel_positions
from retigraph.graph import Frame
from retigraph.ingest.reading.aperture import measure_aperture_elongation
from retigraph.ingest.reading.field import find_field, find_fields, resample_to_frame
from retigraph.ingest.reading.pixels import compute_brightness
from training.variants import rescale_axes


def draw_two_fields(separation_px):
    rgb = np.zeros((500, 1000, 3), np.uint8)
    for x in (250, 250 + separation_px):
        cv2.circle(rgb, (x, 250), 230, (180, 90, 40), cv2.FILLED)
    return rgb


@pytest.mark.parametrize("side_px", [50, 101, 128, 209, 301])
@pytest.mark.parametrize("channel_count", [1, 3])
def test_resampling_preserves_centroid_and_mass(side_px, channel_count):
    frame = Frame(-3, 5, side_px - 3, side_px + 5, 64, 64)
    centre = side_px * (0.41 + 0.57j)
    distance = np.abs(compute_pixel_positions((side_px - 1, side_px + 7)) - centre) * 12 / side_px
    spot = np.rint(255 * np.exp(-(distance**2)))
    image = np.dstack([spot] * channel_count).squeeze().astype(np.uint8)
    resampled = compute_brightness(resample_to_frame(image, frame))
    centroid = np.average(compute_pixel_positions(resampled.shape), weights=resampled)
    assert abs(centroid - frame.from_photograph(centre)) < 0.02
    assert resampled.sum() * frame.pixel_size**2 == pytest.approx(spot.sum(), rel=0.01)


@pytest.mark.parametrize(("separation_px", "expected"), [(150, 1), (300, 1), (440, 2), (500, 2)])
def test_touching_fields_count_as_two_and_overlapping_as_one(separation_px, expected):
    rgb = draw_two_fields(separation_px)
    assert find_fields(rgb)[1] == expected
    assert find_fields(np.rot90(rgb))[1] == expected


@pytest.mark.parametrize("scales", [(1, 1), (0.88, 1), (1, 0.85), (0.6, 1)])
@pytest.mark.parametrize("cut_fraction", [0, 0.13])
def test_aperture_elongation_equals_scale_ratio(eye, scales, cut_fraction):
    frame = eye.scene.frame
    cut_px = int(cut_fraction * frame.span)
    rgb = rescale_axes(eye.rgb[max(0, frame.top + cut_px) : frame.bottom - cut_px], *scales)
    assert measure_aperture_elongation(find_field(rgb)) == pytest.approx(1 / min(scales), rel=0.025)


@pytest.mark.parametrize("cuts", [(0.12, 0.12, 0.08), (0.2, 0.05, 0.15), (0.15, 0.15, 0.3), (0.05, 0.1, 0.4)])
def test_round_field_cut_on_three_sides_is_circular(photograph, cuts):
    top, bottom, right = (int(fraction * len(photograph)) for fraction in cuts)
    for quarter_turns in range(4):
        rgb = np.ascontiguousarray(np.rot90(photograph[top:-bottom, :-right], quarter_turns))
        assert measure_aperture_elongation(find_field(rgb)) == 1


@pytest.mark.parametrize("separation_px", [60, 100, 150, 300])
def test_mosaic_has_no_elongated_aperture(separation_px):
    assert (measure_aperture_elongation(find_field(draw_two_fields(separation_px))) or 1) < 1.1


def test_crop_has_no_elongated_aperture(eye):
    height, width = eye.rgb.shape[:2]
    for top, left in (np.random.default_rng(0).uniform(0, 0.5, (12, 2)) * (height, width)).astype(int):
        outline = find_field(eye.rgb[top : top + height // 2, left : left + width // 2])
        assert (measure_aperture_elongation(outline) or 1) < 1.1
