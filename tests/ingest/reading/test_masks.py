"""A mask gives the same pixels however it was saved, or an error that names the cause."""

import cv2
import numpy as np
import pytest
from PIL import Image

import retigraph
from retigraph import InputError
from retigraph.analysis.analyse import analyse_graph
from retigraph.analysis.rasterise import AV_COLOURS
from retigraph.graph import ARTERY, VEIN
from retigraph.ingest.build import build_graph
from retigraph.ingest.reading.masks import Masks, read_masks
from tests.phantoms import draw_phantom, make_star

PHOTOGRAPH, MASKS = draw_phantom(make_star())
TRUE_AVR = 0.6183  # by Knudtson's formulas, from the phantom's widths
VESSELS = MASKS.vessels
AV = AV_COLOURS[MASKS.classes]


def save_image(pixels, path, **options):
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return path


def make_inverted_palette_image():
    image = Image.fromarray((VESSELS == 0).astype(np.uint8)).convert("P")
    image.putpalette([255, 255, 255, 0, 0, 0])
    return image


PROBABILITY = cv2.GaussianBlur(VESSELS, (0, 0), 1)
VESSEL_FILES = {
    "255.png": VESSELS,
    "1.png": VESSELS // 255,
    "bits.png": VESSELS > 0,
    "deep.png": (VESSELS // 255).astype(np.uint16),
    "labels.png": MASKS.classes,
    "palette.gif": make_inverted_palette_image(),
    "ringing.jpg": VESSELS,
    "probability.png": PROBABILITY,
    "probability.tif": PROBABILITY / np.float32(255),
    "coloured.png": AV,
    "alpha.png": np.dstack([np.full_like(AV, 255), VESSELS]),
    "black on transparent.png": np.dstack([np.zeros_like(AV), VESSELS]),
    "two greys.jpg": np.uint8([0, 70, 255])[MASKS.classes],
}


@pytest.mark.parametrize("name", VESSEL_FILES)
def test_vessel_mask_decodes_from_each_format(tmp_path, name):
    decoded = read_masks({"vessels": save_image(VESSEL_FILES[name], tmp_path / name)}, VESSELS.shape).vessels
    assert (decoded != VESSELS).sum() < 0.02 * (VESSELS > 0).sum()


@pytest.mark.parametrize("name", ["a.png", "a.gif", "a.jpg"])
def test_av_mask_gives_same_avr_in_each_format(tmp_path, name):
    Image.fromarray(PHOTOGRAPH).save(tmp_path / "eye.bmp")
    masks = {"av": save_image(AV, tmp_path / name, quality=90), "disc": save_image(MASKS.disc, tmp_path / "disc.png")}
    assert retigraph.measure(tmp_path / "eye.bmp", **masks).avr == pytest.approx(TRUE_AVR, abs=0.02)


def test_separate_masks_and_custom_colours_give_same_classes(tmp_path):
    separate = {
        role: save_image(MASKS.classes == code, tmp_path / f"{role}.png")
        for role, code in (("artery", ARTERY), ("vein", VEIN))
    }
    assert np.array_equal(read_masks(separate, VESSELS.shape).classes, MASKS.classes)
    recoloured = np.uint8([(0, 0, 0), (0, 0, 255), (255, 255, 0)])[MASKS.classes]
    decoded = read_masks({"av": save_image(recoloured, tmp_path / "a.png")}, VESSELS.shape, "artery=blue, vein=#ffff00")
    assert np.array_equal(decoded.classes, MASKS.classes)


@pytest.mark.parametrize(
    ("role", "pixels", "message"),
    [
        ("vessels", VESSELS[::2, ::2], "its size is 512 x 512, the photograph's 1024 x 1024"),
        ("vessels", ~VESSELS, "inverted"),
        ("disc", ~MASKS.disc, "inverted"),
        ("av", np.where(VESSELS[..., None], AV, np.uint8(255)), "inverted"),
        ("av", np.uint8([(0, 0, 0), (255, 0, 0), (255, 255, 0)])[MASKS.classes], r"unexpected colour \(255, 255, 0\)"),
        ("av", VESSELS, "no artery or vein colour"),
        ("av", VESSELS // 255, "no artery or vein colour"),
        ("av", np.dstack([np.zeros_like(AV), VESSELS]), "no artery or vein colour"),
        ("av", MASKS.classes * 7, "neither colours nor the numbers"),
        ("disc", VESSELS, "neither a filled disc nor a closed outline"),
        ("disc", cv2.ellipse(0 * VESSELS, (500, 500), (70, 70), 0, 0, 300, 255, 3), "nor a closed outline"),
    ],
)
def test_invalid_mask_error_names_cause(tmp_path, role, pixels, message):
    with pytest.raises(InputError, match=f"{role} mask a.png: .*{message}"):
        read_masks({role: save_image(pixels, tmp_path / "a.png")}, VESSELS.shape)


def test_noise_mask_exceeds_segment_limit():
    noise = (np.random.default_rng(0).random(VESSELS.shape) < 0.35) * np.uint8(255)
    with pytest.raises(InputError, match="the limit is 10,000"):
        build_graph(PHOTOGRAPH, Masks(noise, noise & ARTERY, MASKS.disc))


@pytest.mark.parametrize(
    "photograph", [np.zeros_like(PHOTOGRAPH), AV, np.full_like(PHOTOGRAPH, 128)], ids=["black", "mask", "grey"]
)
def test_masks_are_measured_with_any_image(photograph):
    image = analyse_graph(build_graph(photograph, MASKS)).image
    assert image["avr"] == pytest.approx(TRUE_AVR, abs=0.01)
    assert image["gradable"]
