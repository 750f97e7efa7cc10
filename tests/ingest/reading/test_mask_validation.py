"""Masks of real photographs are read correctly, and are rejected if they do not match their photograph."""

import cv2
import numpy as np
import pytest
from PIL import Image

import retigraph
from retigraph import InputError
from retigraph.analysis.quality.gate import find_flaw
from retigraph.analysis.vasculature import Vasculature
from retigraph.ingest.build import build_graph
from retigraph.ingest.reading.mask_validation import validate_masks
from retigraph.ingest.reading.masks import read_masks
from tests.ingest.reading.writers import make_exif
from training.variants import skeletonise_av_mask


def erode_disc(disc, radius_fraction):
    distance = cv2.distanceTransform(disc, cv2.DIST_L2, 5)
    return distance > radius_fraction * distance.max()


DISC_STYLES = {
    "outline.png": lambda disc: disc * ~erode_disc(disc, 0.06),
    "outline.jpg": lambda disc: disc * ~erode_disc(disc, 0.06),
    "empty cup.png": lambda disc: disc * ~erode_disc(disc, 0.5),
    "bright cup.jpg": lambda disc: np.where(erode_disc(disc, 0.5), disc, disc // 4),
    "large cup.jpg": lambda disc: np.where(erode_disc(disc, 0.2), disc, disc // 2),
    "dim cup.jpg": lambda disc: np.where(erode_disc(disc, 0.5), disc // 2, disc),
}
MISMATCHES = {
    "skeleton": (lambda eye: {"av": skeletonise_av_mask(eye.av)}, "a skeleton"),
    "dilated skeleton": (lambda eye: {"av": skeletonise_av_mask(eye.av, 4)}, "all have one width"),
    "mirrored": (lambda eye: {"av": eye.av[:, ::-1]}, "do not lie on the photograph's"),
    "shifted": (lambda eye: {"av": np.roll(eye.av, len(eye.av) // 40, (0, 1))}, "do not lie on the photograph's"),
    "swapped": (lambda eye: {"av": eye.av[..., ::-1]}, "colours look swapped"),
    "other eye's disc": (lambda eye: {"disc": eye.disc[:, ::-1]}, "not where the vessels meet"),
}


@pytest.mark.parametrize("name", DISC_STYLES)
def test_disc_includes_all_that_its_mask_encloses(eye, tmp_path, name):
    Image.fromarray(DISC_STYLES[name](eye.disc)).save(tmp_path / name)
    disc = read_masks({"disc": tmp_path / name}, eye.rgb.shape).disc
    assert np.count_nonzero(disc != eye.disc) < 0.02 * np.count_nonzero(eye.disc)


def test_class_numbers_equal_standard_colours(eye):
    classes = read_masks({"av": eye.av}, eye.rgb.shape).classes
    for numbers in (classes, classes.astype(np.int32), np.dstack([classes] * 3)):
        assert np.array_equal(read_masks({"av": numbers}, eye.rgb.shape).classes, classes)
    swapped = read_masks({"av": classes}, eye.rgb.shape, "artery=blue,vein=red").classes
    assert np.array_equal(swapped, np.uint8([0, 2, 1, 3, 4])[classes])


@pytest.mark.parametrize("name", MISMATCHES)
def test_mismatched_mask_is_rejected(eye, name):
    alter_masks, message = MISMATCHES[name]
    sources = {"av": eye.av, "disc": eye.disc} | alter_masks(eye)
    with pytest.raises(InputError, match=message):
        validate_masks(build_graph(eye.rgb, read_masks(sources, eye.rgb.shape)))


@pytest.mark.parametrize("is_swapped", [False, True])
def test_correct_masks_and_named_colours_are_accepted(eye, is_swapped):
    av = eye.av[..., ::-1] if is_swapped else eye.av
    graph = build_graph(eye.rgb, read_masks({"av": av, "disc": eye.disc}, eye.rgb.shape))
    validate_masks(graph, colours_named=is_swapped)
    assert find_flaw(Vasculature(graph, graph.scene.disc)) is None


def test_blank_photograph_is_not_compared_with_masks(eye):
    result = retigraph.measure(np.full_like(eye.rgb, 128), av=eye.av, disc=eye.disc)
    assert result.gradable


def test_mask_drawn_before_exif_rotation_is_rejected(eye, tmp_path):
    Image.fromarray(eye.rgb).save(tmp_path / "eye.jpg", quality=97, exif=make_exif(3))
    with pytest.raises(InputError, match="do not lie on the photograph's.*EXIF"):
        retigraph.measure(tmp_path / "eye.jpg", av=eye.av)
