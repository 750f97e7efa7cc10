"""The quality, pictures and mosaic benchmarks run on a dataset made from the demo photograph."""

import numpy as np
import pytest
from PIL import Image

from benchmarks import mosaic, pictures, quality
from retigraph.analysis.rasterise import AV_COLOURS
from tests.quick import get_phantom, write_image
from training.simulation.degrade import add_haze


def write_dataset(directory, images, **tables):
    """Write `images`, by id, as a test split. Each of `tables` is the text of a CSV file."""
    for image_id, rgb in images.items():
        write_image(directory / "images" / f"{image_id}.png", rgb)
    tables["split"] = "id,split\n" + "".join(f"{image_id},test\n" for image_id in images)
    for name, text in tables.items():
        (directory / f"{name}.csv").write_text(text)


@pytest.fixture(scope="module")
def small_photograph(photograph):
    return np.asarray(Image.fromarray(photograph).resize((705, 705)))


def test_quality_benchmark_counts_gradable_images_and_eyes(small_photograph, tmp_path, monkeypatch):
    images = {"clear": small_photograph, "hazy": add_haze(small_photograph, 0.7, np.random.default_rng(0))}
    grades = "id,good,clarity,eye\nclear,1,10,left\nhazy,0,4,left\n"
    write_dataset(tmp_path / "set", images, grades=grades, fovea="id,x,y\nclear,352,352\nhazy,352,352\n")
    monkeypatch.setattr(quality, "CAMERAS", {"set": "demo"})
    monkeypatch.setattr(quality, "EYE_LABELS", {"set": ("grades", "eye")})
    monkeypatch.setattr(quality, "GRADED_DATASET", "set")
    monkeypatch.setattr(quality, "FOVEA_DATASET", "set")
    tables = {name: list(rows)[1:] for name, rows in quality.generate_tables(tmp_path)}
    assert tables["cameras"][0][3:6] == [2, 1, 0]
    assert tables["graders"][0] == ["All", 2, 1, 1, 1]
    assert tables["eyes"] == [["set", 1, 1, 0, 0, 1, 0, 0]]
    assert tables["foveae"][0][1] >= 0.5


def test_pictures_benchmark_counts_rejections(small_photograph, tmp_path, monkeypatch):
    phantom, masks = get_phantom(0)
    write_dataset(tmp_path / "photographs", {"a": small_photograph})
    write_dataset(tmp_path / "masked", {"a": phantom})
    write_image(tmp_path / "masked" / "av" / "a.png", AV_COLOURS[masks.classes])
    write_image(tmp_path / "masked" / "disc" / "a.png", masks.disc)
    monkeypatch.setattr(pictures, "ALTERED_DATASETS", ("photographs",))
    monkeypatch.setattr(pictures, "MASK_DATASETS", ("masked",))
    monkeypatch.setattr(pictures, "FIELD_SIZES_PX", (224,))
    monkeypatch.setattr(pictures, "ALTERATIONS", {"stereo": pictures.ALTERATIONS["Stereo pair"]})
    monkeypatch.setattr(pictures, "MASK_MISMATCHES", {"skeleton": pictures.MASK_MISMATCHES["Skeleton"]})
    tables = {name: list(rows)[1:] for name, rows in pictures.generate_tables(tmp_path)}
    assert tables["altered"] == [["stereo", 1, 0, 0]]
    assert tables["resolution"][0][2] < 0  # fractal dimension falls
    assert tables["masks"] == [["As the graders drew it", 1, 0], ["skeleton", 1, 1]]


def test_mosaic_benchmark_registers_known_warp_and_repeat(photograph, small_photograph, tmp_path, monkeypatch):
    write_dataset(tmp_path / "HRF", {"a": photograph})
    write_dataset(tmp_path / "RIDB", {"a_1": small_photograph, "a_2": np.roll(small_photograph, 3, axis=0)})
    monkeypatch.setattr(mosaic, "SEPARATION_RANGES", ((0.4, 0.5),))
    tables = {name: list(rows)[1:] for name, rows in mosaic.generate_tables(tmp_path)}
    assert tables["known-warps"][0][2] == "1 of 1"
    assert float(tables["known-warps"][0][3]) < 1
    assert tables["repeats"][0][1] == "1 of 1"
