from dataclasses import replace

import cv2
import numpy as np
import pytest

from retigraph.core.rasters import compute_pixel_positions, fill_polygon
from retigraph.graph import Disc
from retigraph.ingest.build import segment_photograph
from retigraph.ingest.reading.masks import Masks
from retigraph.ingest.segmentation import disc_and_cup
from retigraph.ingest.segmentation.disc import find_disc
from retigraph.ingest.segmentation.disc_and_cup import MAP_CENTRE, MAP_SIDE_PX, CropPrediction, outline_disc_and_cup
from tests import phantoms

MAP_XY = compute_pixel_positions((MAP_SIDE_PX, MAP_SIDE_PX))


def draw_soft_circle(centre, radius):
    return np.float32(np.clip((radius - np.abs(MAP_XY - centre)) / 4 + 0.5, 0, 1))


@pytest.fixture(scope="module")
def segmented(photograph):
    scene, rgb, field, _ = segment_photograph(photograph, Masks())
    return scene, rgb, field


def test_rim_of_a_soft_circle_is_at_half_probability_and_ignores_other_regions():
    probability = draw_soft_circle(MAP_CENTRE + 3 - 2j, 18) + draw_soft_circle(MAP_CENTRE - 30, 5)
    rim = CropPrediction(500 + 300j, 2.0, probability, probability, 1).trace_rim(probability)
    assert rim.centre == pytest.approx(506 + 296j, abs=0.1)
    assert rim.radii == pytest.approx(36, abs=0.3)


@pytest.mark.parametrize(
    ("cup_radius", "visibility", "expected_ratio"), [(10, 0.9, 0.5), (30, 0.9, 0.98), (10, 0.01, None), (-5, 0.9, None)]
)
def test_cup_lies_within_the_disc_and_is_null_unless_visible(segmented, cup_radius, visibility, expected_ratio):
    scene, _, field = segmented
    pixel_size = scene.disc.diameter / scene.frame.pixel_size / 40
    centre = scene.frame.from_photograph(scene.disc.centre)
    cup = draw_soft_circle(MAP_CENTRE, cup_radius)
    disc = Disc(scene.disc.x, scene.disc.y, scene.disc.diameter)
    result = disc_and_cup.add_cup(disc, CropPrediction(centre, pixel_size, cup, cup, visibility), field, scene.frame)
    if expected_ratio is None:
        assert result.cup is None
        assert result.cup_missing_reason == disc_and_cup.NO_VISIBLE_CUP
    else:
        assert result.cup.diameter / disc.diameter == pytest.approx(expected_ratio, abs=0.02)
        assert np.ptp(result.cup.outline.imag) <= disc.diameter


@pytest.mark.parametrize(("scale", "shift_dd"), [(0.8, 0), (1.4, 0), (1, 0.2 + 0.1j)])
def test_disc_is_recovered_from_a_wrong_first_stage(segmented, scale, shift_dd):
    scene, rgb, field = segmented
    centre = scene.disc.centre + shift_dd * scene.disc.diameter
    first_stage = Disc(centre.real, centre.imag, scale * scene.disc.diameter)
    disc = outline_disc_and_cup(rgb, field, scene.frame, first_stage, scene.kind, (1, 1), is_user_disc=False).disc
    assert disc.diameter == pytest.approx(scene.disc.diameter, rel=0.04)
    assert abs(disc.centre - scene.disc.centre) < 0.03 * scene.disc.diameter


def test_mirror_image_gets_the_same_disc_and_cup(photograph, segmented):
    scene = segmented[0]
    mirrored = segment_photograph(photograph[:, ::-1].copy(), Masks())[0]
    assert mirrored.disc.diameter == pytest.approx(scene.disc.diameter, rel=0.01)
    assert mirrored.disc.x == pytest.approx(scene.width - 1 - scene.disc.x, abs=1.5)
    assert mirrored.cup.diameter == pytest.approx(scene.cup.diameter, rel=0.03)


def test_user_disc_is_kept_and_gets_a_cup(photograph, segmented):
    expected = replace(segmented[0].disc, diameter=1.2 * segmented[0].disc.diameter, radii=())
    scene = segment_photograph(photograph, Masks(disc=255 * fill_polygon(expected.outline, photograph.shape)))[0]
    assert scene.disc.diameter == pytest.approx(expected.diameter, rel=0.01)
    assert scene.cup.diameter == pytest.approx(segmented[0].cup.diameter, rel=0.15)


def test_disc_cut_by_the_field_has_no_cup(segmented):
    scene, rgb, field = segmented
    edge_x = scene.frame.from_photograph(scene.disc.centre - 0.25 * scene.disc.diameter).real
    field = field * (np.arange(field.shape[1]) > edge_x)
    result = outline_disc_and_cup(
        rgb * field[..., None], field, scene.frame, scene.disc, scene.kind, (1, 1), is_user_disc=False
    )
    assert result.disc.diameter == pytest.approx(scene.disc.diameter, rel=0.1)
    assert result.cup_missing_reason == disc_and_cup.DISC_CUT


def test_grey_picture_has_the_same_disc_and_no_cup(photograph, segmented):
    scene = segment_photograph(cv2.merge([photograph[..., 1]] * 3), Masks())[0]
    assert scene.disc.diameter == pytest.approx(segmented[0].disc.diameter, rel=0.06)
    assert scene.cup is None
    assert scene.cup_missing_reason == disc_and_cup.NOT_COLOUR


def test_grey_picture_with_a_dark_disc_keeps_the_first_stage(photograph, segmented):
    is_disc = fill_polygon(segmented[0].disc.outline, photograph.shape)
    grey = (photograph[..., 1] * (1 - 0.6 * cv2.blur(np.float32(is_disc), (25, 25)))).astype(np.uint8)
    scene, _, field, evidence = segment_photograph(cv2.merge([grey] * 3), Masks())
    assert scene.disc is not None
    assert scene.disc == find_disc(evidence.disc, evidence.vessel, field, scene.frame, given=False)


def test_phantom_disc_has_its_drawn_size_and_no_cup():
    scene = segment_photograph(phantoms.draw_phantom(phantoms.make_star())[0], Masks())[0]
    assert scene.disc.diameter == pytest.approx(phantoms.DISC_DIAMETER * scene.width, rel=0.015)
    assert scene.cup_missing_reason == disc_and_cup.NO_VISIBLE_CUP
