import numpy as np
import pandas as pd
import pytest
from PIL import Image

from benchmarks.disc import compute_tables, tabulate_repeatability
from retigraph.core.rasters import fill_polygon


def test_tables_report_the_error_against_known_masks(tmp_path, photograph, graph):
    disc = graph.scene.disc
    true_outline = disc.centre + 1.25 * (disc.outline - disc.centre)
    disc_mask = 255 * fill_polygon(true_outline, photograph.shape)
    cup_mask = 255 * fill_polygon(graph.scene.cup.outline, photograph.shape)
    for role, pixels in {"images": photograph, "disc": disc_mask, "cup": cup_mask}.items():
        (tmp_path / "PAPILA" / role).mkdir(parents=True)
        Image.fromarray(pixels).save(tmp_path / "PAPILA" / role / "a.png", compress_level=0)
    (tmp_path / "PAPILA" / "split.csv").write_text("id,split\na,test\n")
    tables = {name: dict(zip(*rows, strict=True)) for name, rows in compute_tables(tmp_path)}
    assert tables["discs"]["Diameter bias"].startswith("-20.")
    cup_to_disc = np.ptp(graph.scene.cup.outline.imag) / np.ptp(disc.outline.imag)
    assert tables["cups"]["Mean absolute error"] == pytest.approx(0.2 * cup_to_disc, abs=0.01)


def test_within_eye_sd_matches_a_worked_example():
    images = pd.DataFrame({"image_id": ["1_l1", "1_l2", "1_r1", "1_r2"], "cup_to_disc": [0.3, 0.4, 0.6, 0.5]})
    images["diameter"] = images["first_stage_diameter"] = [100, 101, 110, 112]
    _, cup_row, *_ = tabulate_repeatability(images)
    assert cup_row[1:] == pytest.approx([2, 0.1 / np.sqrt(2), 0.1, 1])
