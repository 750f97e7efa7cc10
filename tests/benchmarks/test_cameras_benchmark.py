import numpy as np
import pandas as pd

from benchmarks import cameras
from tests.quick import use_fast_pipeline, write_photograph  # noqa: F401


def test_correction_removes_the_slope_that_bennett_predicts():
    rng = np.random.default_rng(0)
    length_mm = rng.normal(23.5, 1, 400)
    factor = (length_mm - 1.82) / (length_mm.mean() - 1.82)
    true_size = np.exp(rng.normal(0, 0.001, 400))
    images = pd.DataFrame({"axial_length_mm": length_mm, "axial_length_factor": factor, "subject": np.arange(400) // 2})
    images = images.assign(gradable=True, age=rng.uniform(40, 80, 400), sex="female", diagnosis="healthy")
    images = images.assign(**dict.fromkeys(["crae_px", "crve_px", "disc_diameter_px"], true_size / factor))
    images = images.assign(crae_bennett_um=true_size, crve_bennett_um=true_size)
    _, *rows = cameras.compare_axial_length_slopes(images)
    assert [row[2][:5] for row in rows] == ["-4.5%"] * 3
    assert [row[3][1:5] for row in rows] == ["0.0%"] * 3


def test_papila_is_measured_with_its_axial_lengths(tmp_path):
    write_photograph(tmp_path / "images" / "a.png", 0)
    write_photograph(tmp_path / "images" / "b.png", 1)
    (tmp_path / "clinical.csv").write_text("id,subject,eye,axial_length_mm\na,1,left,19.82\nb,2,left,23.82\n")
    assert cameras.measure_papila(tmp_path)["axial_length_factor"].round(6).tolist() == [0.9, 1.1]


def test_reduced_copies_measure_like_their_originals(tmp_path, monkeypatch, photos):
    monkeypatch.setattr(cameras, "MAGNIFICATION_DATASETS", ["demo"])
    (tmp_path / "demo" / "images").mkdir(parents=True)
    (tmp_path / "demo" / "images" / "a.jpg").write_bytes((photos / "left.jpg").read_bytes())
    (tmp_path / "demo" / "split.csv").write_text("id,split\na,test\n")
    _, *rows = cameras.compare_magnifications(tmp_path)
    assert [row[2] for row in rows] == [2, 2]
    assert all(abs(float(row[3].rstrip("%"))) < 10 for row in rows)
