"""Which photographs share a camera, and so a scale."""

from dataclasses import replace

import numpy as np
import pytest

from retigraph.cohort.cameras.calibration import calibrate_images
from retigraph.cohort.cameras.encoding import decode_camera, encode_camera
from tests.cohort.cameras.synthetic import (
    calibrate_and_store,
    list_results,
    make_disc_diameters,
    make_image,
    make_images,
)
from tests.known_answers import covers_columns

WIDE_FIELD = {"kind": "wide field", "standard_field": False}


@covers_columns("images", "camera", "camera_format")
def test_cameras_with_one_file_size_differ_by_field():
    images = make_images(360, 2515, (5184, 3456)) + make_images(450, 3335, (5184, 3456))
    assert list_results(images) == pytest.approx([5] * 11 + [4] * 11)
    assert list_results(images, "camera")[::11] == ["5184x3456, field 2515 px", "5184x3456, field 3335 px"]
    assert list_results(images, "camera_format") == list_results(images, "camera")


@pytest.mark.parametrize("dataset", ["a", "b"])
@pytest.mark.parametrize("difference", [{"size": (1600, 1100)}, {"field_shape": 0.8}])
def test_cameras_with_one_field_diameter_differ_by_file_or_shape(difference, dataset):
    images = make_images(150) + make_images(160, dataset=dataset, **difference)
    assert list_results(images) == pytest.approx([12] * 11 + [11.25] * 11)
    assert len(set(list_results(images, "camera"))) == 2


def test_cropped_photographs_are_pooled_by_field():
    rng = np.random.default_rng(0)
    images = [
        make_image(px, rng.uniform(995, 1005), rng.integers(1000, 1400, 2)) for px in make_disc_diameters(150, 41)
    ]
    assert list_results(images) == pytest.approx([12] * 41)
    assert len(set(list_results(images + make_images(150), "camera"))) == 1


def test_resized_photographs_are_pooled_only_if_discs_agree():
    zooms = 1.1 ** np.arange(7)
    images = [
        make_image(px * zoom, 1000 * zoom, (1200 * zoom, 1100 * zoom))
        for px, zoom in zip(make_disc_diameters(150, 7), zooms, strict=True)
    ]
    assert list_results(images) == pytest.approx(12 / zooms)
    assert set(list_results(images, "camera")) == {"resized photographs"}
    images[::2] = [replace(image, disc_diameter_px=image.disc_diameter_px * 1.6) for image in images[::2]]
    assert len(set(list_results(images, "camera"))) == 7


@pytest.mark.parametrize(("first_name", "second_name"), [(None, None), ("T", "T"), ("T", None), (None, "T")])
def test_camera_has_one_scale_across_datasets(first_name, second_name):
    cases = make_images(145, image_count=15, given_camera=first_name)
    controls = make_images(156, image_count=15, dataset="b", given_camera=second_name)
    pooled_median_px = np.median([image.disc_diameter_px for image in cases + controls])
    assert set(list_results(cases + controls)) == {1800 / pooled_median_px}
    assert set(list_results(cases + controls, "camera")) == {first_name or second_name or "1200x1100, field 1000 px"}


@pytest.mark.parametrize("name", [None, "T"])
def test_discs_of_another_magnification_make_another_camera(name):
    images = make_images(150, given_camera=name) + make_images(225, dataset="b", given_camera=name)
    assert list_results(images) == pytest.approx([12] * 11 + [8] * 11)
    base_name = name or "1200x1100, field 1000 px"
    assert list_results(images, "camera")[::11] == [base_name, f"{base_name} (b)"]


@pytest.mark.parametrize("name", [None, "T"])
def test_small_first_batch_does_not_tie_dataset_to_another_magnification(name):
    stored, fixed_cameras = calibrate_and_store(make_images(150, image_count=51, given_camera=name))
    first_batch = make_images(180, image_count=3, dataset="b", given_camera=name)
    stored, fixed_cameras = calibrate_and_store(stored + first_batch, fixed_cameras)
    assert stored[-1].um_per_px == 12  # three discs cannot show a difference of 20%
    images = stored + make_images(180, image_count=21, dataset="b", given_camera=name)
    assert list_results(images, fixed_cameras=fixed_cameras) == [12] * 54 + [10] * 21
    assert list_results(images) == [12] * 51 + [10] * 24


def test_one_unusual_disc_stays_with_its_datasets_camera():
    stored, fixed_cameras = calibrate_and_store(make_images(150, image_count=51))
    assert list_results([*stored, make_image(250)], fixed_cameras=fixed_cameras) == [12] * 52


def test_camera_keeps_its_name_when_larger_namesake_arrives():
    stored, _ = calibrate_and_store(make_images(150, given_camera="T"))
    images = stored + make_images(225, image_count=21, dataset="b", given_camera="T")
    assert list_results(images, "camera")[10:12] == ["T", "T (b)"]


def test_different_names_are_different_cameras_and_unnamed_photographs_take_neither():
    images = make_images(150, given_camera="T") + make_images(160, given_camera="C") + make_images(155)
    assert list_results(images, "camera")[::11] == ["T", "C", "1200x1100, field 1000 px"]


def test_named_camera_scales_its_formats_by_field():
    images = [
        *make_images(150, given_camera="T"),
        make_image(75, 500, (600, 550), metadata_camera="T", given_camera="X"),
    ]
    assert list_results(images) == pytest.approx([12] * 11 + [24])
    assert set(list_results(images, "camera")) == {"T"}
    assert len(set(list_results(images, "camera_format"))) == 2


@pytest.mark.parametrize("name", [None, "T"])
def test_standard_and_wide_fields_are_never_one_camera(name):
    images = make_images(150, given_camera=name) + make_images(50, image_count=21, given_camera=name, **WIDE_FIELD)
    base_name = name or "1200x1100, field 1000 px"
    assert list_results(images, "camera")[10:12] == [base_name, f"{base_name} (wide field)"]
    assert list_results(images) == [12] * 11 + [None] * 21


def test_image_without_fitted_field_joins_files_of_its_size():
    images = [*make_images(150), make_image(None, None)]
    assert list_results(images) == [12] * 12


def test_image_order_changes_nothing_and_second_calibration_changes_nothing():
    rng = np.random.default_rng(1)
    images = [
        make_image(
            rng.normal(150, 15),
            rng.choice([940.0, 1000, 1000, 1000, 1100]) * rng.uniform(0.99, 1.01),
            (rng.choice([1200, 1200, 1210, 1500]), 1100),
            dataset=str(rng.choice(["a", "b", "c"])),
            given_camera=rng.choice([None, None, None, "T"]),
            content=str(number % 350),
        )
        for number in range(400)
    ]
    calibration = calibrate_images(images)
    assert calibrate_images(images[::-1]) == calibration
    stored, fixed_cameras = calibrate_and_store(images)
    assert fixed_cameras
    assert calibrate_and_store(stored, fixed_cameras) == (stored, fixed_cameras)
    assert [decode_camera(encode_camera(camera)["definition"]) for camera in fixed_cameras] == fixed_cameras
