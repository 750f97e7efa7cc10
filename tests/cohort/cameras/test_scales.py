"""Estimated, stated and inherited scales, and the values in microns that follow from them."""

from dataclasses import replace

import numpy as np
import pytest

from retigraph import InputError
from retigraph.cohort.cameras.calibration import calibrate_images
from retigraph.cohort.cameras.changes import describe_rejected_scales, describe_scale_changes
from retigraph.cohort.cameras.estimation import estimate_scale
from retigraph.cohort.cameras.microns import PixelLengths, convert_to_microns
from retigraph.cohort.cameras.migration import rebuild_cameras
from retigraph.cohort.cameras.stated_scales import validate_scale
from tests.cohort.cameras.synthetic import calibrate_and_store, list_results, make_image, make_images
from tests.known_answers import covers_columns


@covers_columns("images", "um_per_px", "scale_source")
def test_estimate_uses_median_disc_of_distinct_gradable_photographs():
    images = [make_image(100, content="1"), make_image(100, content="1"), make_image(120), make_image(300)]
    images += [make_image(900, gradable=False), make_image(None)]
    assert list_results(images) == [15] * 6
    assert list_results(images, "scale_source") == ["estimated"] * 6


@pytest.mark.parametrize(
    ("stated", "expected"),
    [
        ({"dicom_um_per_px": 14}, (14, "dicom")),
        ({"dicom_um_per_px": 14, "given_um_per_px": 13}, (13, "given")),
        ({"dicom_um_per_px": 14, "given_um_per_px": 13, "metadata_um_per_px": 12}, (12, "metadata")),
    ],
)
def test_stated_scales_have_an_order_of_precedence(stated, expected):
    (scale,) = calibrate_images([make_image(120, **stated)]).scales.values()
    assert (scale.um_per_px, scale.scale_source) == expected
    assert scale.um_per_px_se is None


@pytest.mark.parametrize("image_count", [1, 4, 15, 60])
def test_standard_error_matches_sampling_error(image_count):
    samples = 150 * np.exp(np.random.default_rng(0).normal(0, 0.1, (1000, image_count)))
    estimates = [estimate_scale(sample.tolist(), image_count) for sample in samples]
    sampling_sd = np.std([np.log(estimate.um_per_px) for estimate in estimates])
    assert np.mean([estimate.relative_se for estimate in estimates]) == pytest.approx(sampling_sd, rel=0.15)


@covers_columns("images", "um_per_px_se")
def test_single_photograph_has_population_standard_error_and_a_note():
    (scale,) = calibrate_images([make_image(150)]).scales.values()
    assert scale.um_per_px_se == pytest.approx(1.2)
    assert "imprecise" in scale.scale_note


def test_few_photographs_take_scale_of_compatible_camera():
    images = [*make_images(150), make_image(1.15 * 75, 500, (600, 550))]
    assert list_results(images)[-1] == pytest.approx(24)
    assert "that of 1200x1100, field 1000 px" in list_results(images, "scale_note")[-1]
    other_angle = [*make_images(150), make_image(1.5 * 75, 500, (600, 550))]
    assert list_results(other_angle)[-1] == pytest.approx(16)


@pytest.mark.parametrize(("image_count", "is_fixed"), [(49, False), (50, True)])
def test_estimate_is_fixed_from_50_gradable_photographs(image_count, is_fixed):
    stored, fixed_cameras = calibrate_and_store(
        [*make_images(150, image_count=image_count), make_image(9, gradable=False)]
    )
    images = stored + make_images(162, image_count=101, dataset="b")
    calibration = calibrate_images(images, fixed_cameras)
    (scale,) = set(list_results(images, fixed_cameras=fixed_cameras))
    assert (scale == stored[0].um_per_px) is is_fixed
    messages = describe_scale_changes(images, calibration, fixed_cameras)
    move = f"The scale of 50 images in 'a' moves from 12 to {scale:.4g} um/px ({scale / 12 - 1:+.2%})"
    assert messages[1:] == ([] if is_fixed else [move])


@pytest.mark.parametrize("old_name", [None, "misspelt"])
def test_naming_fixed_camera_keeps_its_scale(old_name):
    stored, fixed_cameras = calibrate_and_store(make_images(150, image_count=51, given_camera=old_name))
    images = [replace(image, metadata_camera="T") for image in stored + make_images(160, image_count=51)]
    assert set(list_results(images, fixed_cameras=fixed_cameras)) == {12}
    assert [camera.name for camera in calibrate_images(images, fixed_cameras).cameras] == ["T"]


def test_new_name_in_another_dataset_does_not_rename_fixed_camera():
    _, fixed_cameras = calibrate_and_store(make_images(150, image_count=51, given_camera="T"))
    calibration = calibrate_images(make_images(150, dataset="b", given_camera="C"), fixed_cameras)
    assert [camera.name for camera in calibration.cameras] == ["T", "C"]


def test_fixed_camera_survives_ingesting_its_photographs_again():
    stored, fixed_cameras = calibrate_and_store(make_images(150, image_count=51))
    ingested = [replace(image, status="ingested", camera=None, um_per_px=None) for image in stored]
    assert calibrate_images(ingested, fixed_cameras).cameras == fixed_cameras
    assert calibrate_images([], fixed_cameras, empty_datasets=["a"]).cameras == []


@pytest.mark.parametrize("image_count", [1, 11, 51])
@pytest.mark.parametrize("source", ["given", "metadata"])
def test_new_photographs_inherit_name_and_stated_scale(source, image_count):
    stated = {f"{source}_um_per_px": 11.0, f"{source}_camera": "T"}
    stored, fixed_cameras = calibrate_and_store(make_images(150, image_count=image_count, **stated))
    images = [*stored, make_image(170), make_image(300, 2000, (2400, 2200))]
    *_, same_format, other_format = calibrate_and_store(images, fixed_cameras)[0]
    assert (same_format.camera, same_format.um_per_px, same_format.scale_source) == ("T", 11, source)
    assert other_format.scale_source == "estimated"


@pytest.mark.parametrize(("name", "expected_source"), [("T", "given"), (None, "estimated")])
def test_stated_scale_crosses_datasets_only_by_name(name, expected_source):
    images = make_images(150, given_um_per_px=11, given_camera="T") + make_images(150, dataset="b", given_camera=name)
    assert list_results(images, "scale_source")[-1] == expected_source


@pytest.mark.parametrize(("spacing", "expected"), [(14, 11), (None, 11), (13, 13)])
def test_inherited_scale_replaces_only_dicom_spacing_that_user_replaced(spacing, expected):
    images = [*make_images(150, given_um_per_px=11, dicom_um_per_px=14), make_image(150, dicom_um_per_px=spacing)]
    assert list_results(images)[-1] == expected


def test_ambiguous_scale_is_not_inherited():
    images = [make_image(150, given_um_per_px=11), make_image(150, given_um_per_px=13), make_image(150)]
    assert list_results(images) == [11, 13, 12]
    (message,) = describe_rejected_scales(images, calibrate_images(images))
    assert "they have several" in message


def test_later_stated_scale_does_not_move_fixed_estimate():
    stored, fixed_cameras = calibrate_and_store(make_images(150, image_count=51))
    images = [*stored, make_image(150, given_um_per_px=11)]
    assert list_results(images, fixed_cameras=fixed_cameras) == [12] * 51 + [11]
    (message,) = describe_rejected_scales(images, calibrate_images(images, fixed_cameras))
    assert "retigraph calibrate" in message
    assert list_results(images) == [11] * 52


@covers_columns("images", "scale_note")
@pytest.mark.parametrize("source", ["dicom", "given", "metadata"])
def test_scale_that_implies_impossible_disc_is_rejected(source):
    stated = {f"{source}_um_per_px": 25400 / 300}
    images = make_images(150, **stated)
    note = f"the {source} scale of 84.67 um/px is not used: it would make the optic disc 12.7 mm across"
    assert list_results(images) == pytest.approx([12] * 11)
    assert list_results(images, "scale_note") == [note] * 11
    assert describe_rejected_scales(images, calibrate_images(images)) == [f"{images[0].image} and 10 more: {note}"]
    assert describe_rejected_scales(calibrate_and_store(images)[0], calibrate_images(images)) == []
    assert list_results([make_image(None, **stated)]) == [None]


@pytest.mark.parametrize("zoom", [0.5, 0.7, 1.45, 2])
def test_given_scale_applies_to_one_magnification(zoom):
    images = make_images(150, given_um_per_px=11)
    zoomed = make_images(150 * zoom, 1000 * zoom, given_um_per_px=11)
    assert list_results(images + zoomed) == pytest.approx([11] * 11 + [12 / zoom] * 11)
    assert set(list_results(images + make_images(140, size=(1600, 1100), given_um_per_px=11))) == {11}


def test_non_standard_field_gets_no_estimate_and_gives_none():
    images = [*make_images(150), make_image(50, standard_field=False)]
    assert list_results(images) == [12] * 11 + [None]
    assert list_results(images, "scale_note")[-1] == "it is not an adult's standard field"
    assert list_results([make_image(50, standard_field=False, given_um_per_px=22)]) == [22]


@covers_columns("images", "crae_um", "crve_um", "crae_hubbard_um", "crve_hubbard_um", "avr_hubbard")
@covers_columns("images", "crae_zone_c_um", "crve_zone_c_um", "disc_fovea_distance_um")
@covers_columns("images", "crae_bennett_um", "crve_bennett_um")
def test_microns_match_worked_example():
    lengths = PixelLengths(14, 21, 13, 20, 470, artery_widths_px=[8, 10], vein_widths_px=[12, 10])
    crae_hubbard_um = (5568 + 10100 - 1760 - 10.76) ** 0.5
    crve_hubbard_um = (7200 + 13104 + 450.05) ** 0.5
    assert vars(convert_to_microns(lengths, 10, axial_length_factor=1.1)) == pytest.approx(
        {
            "crae_um": 140,
            "crve_um": 210,
            "crae_zone_c_um": 130,
            "crve_zone_c_um": 200,
            "disc_fovea_distance_um": 4700,
            "crae_bennett_um": 154,
            "crve_bennett_um": 231,
            "crae_hubbard_um": crae_hubbard_um,
            "crve_hubbard_um": crve_hubbard_um,
            "avr_hubbard": crae_hubbard_um / crve_hubbard_um,
        }
    )
    assert convert_to_microns(replace(lengths, crae_px=None), 10).avr_hubbard is None
    assert set(vars(convert_to_microns(lengths, None)).values()) == {None}


@covers_columns("images", "axial_length_factor")
@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        ({"axial_length": 24.385}, 1),
        ({"axial_length_mm": 28.898}, 1.2),
        ({"axial_length_os": 19.872, "axial_length_od": 30, "eye": "left"}, 0.8),
        ({"axial_length": -9}, None),
        ({"axial_length": "not measured"}, None),
    ],
)
def test_bennett_factor_of_stated_scale_is_relative_to_model_eye(metadata, expected):
    images = [make_image(180, given_um_per_px=10, **metadata)]
    assert list_results(images, "axial_length_factor") == [pytest.approx(expected)]


def test_bennett_factor_of_estimated_scale_is_relative_to_mean_eye():
    images = [make_image(150, axial_length=length_mm) for length_mm in (19.82, 23.82, None)]
    assert list_results(images, "axial_length_factor") == [pytest.approx(0.9), pytest.approx(1.1), None]


def test_mean_axial_length_is_fixed_from_50_eyes_even_after_scale():
    stored, fixed_cameras = calibrate_and_store(make_images(150, image_count=51))
    stored, fixed_cameras = calibrate_and_store([replace(image, axial_length=21.82) for image in stored], fixed_cameras)
    images = stored + make_images(150, axial_length=23.82)
    assert list_results(images, "axial_length_factor", fixed_cameras) == pytest.approx([1] * 51 + [1.1] * 11)


def test_migration_keeps_each_stored_scale_and_fixes_large_cameras():
    old = {"camera": "old name", "camera_format": "old name", "scale_source": "estimated"}
    images = make_images(150, image_count=61, um_per_px=12.003, **old)
    images += make_images(160, image_count=51, dataset="b", um_per_px=11.25, **old)
    calibration = rebuild_cameras(images)
    assert [calibration.scales[image.key].um_per_px for image in images] == [12.003] * 61 + [11.25] * 51
    stored = [replace(image, camera=calibration.scales[image.key].camera) for image in images]
    assert list_results(stored, fixed_cameras=calibration.cameras) == [12.003] * 61 + [11.25] * 51
    assert [camera.name for camera in calibration.cameras] == ["old name", "old name (b)"]
    assert len(set(list_results(stored))) == 1


@pytest.mark.parametrize(
    ("value", "message"), [(0.008, "millimetres, give 8"), (0, "outside"), (-3, "outside"), (np.nan, "outside")]
)
def test_implausible_scale_is_refused(value, message):
    with pytest.raises(InputError, match=message):
        validate_scale(value)
