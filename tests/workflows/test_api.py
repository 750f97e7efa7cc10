import numpy as np
import pytest

import retigraph
from retigraph.analysis.rasterise import AV_COLOURS
from tests.known_answers import covers_columns
from tests.phantoms import ARTERY_WIDTHS, CENTRE, DISC_DIAMETER, VEIN_WIDTHS
from tests.quick import get_phantom, write_av_mask, write_disc_mask, write_photograph

SIDE = 1024


@pytest.fixture(scope="module")
def result():
    photograph, masks = get_phantom(0, SIDE)
    return retigraph.measure(photograph, av=AV_COLOURS[masks.classes], disc=masks.disc > 0)


def test_arrays_and_files_give_identical_results(tmp_path):
    photograph, masks = get_phantom(0)
    files = {"av": write_av_mask(tmp_path / "av.png", 0), "disc": str(write_disc_mask(tmp_path / "disc.png", 0))}
    from_files = retigraph.measure(write_photograph(tmp_path / "x.png", 0), **files)
    from_arrays = retigraph.measure(photograph, av=AV_COLOURS[masks.classes], disc=masks.disc > 0)
    assert from_arrays.tables == from_files.tables
    assert from_arrays.avr == from_files.avr
    assert np.array_equal(
        *(one.overlay().axes[0].images[0].get_array()[100:300, 100:300] for one in (from_arrays, from_files))
    )


@pytest.mark.parametrize("bad", [np.zeros((400, 400, 3), np.uint8), np.zeros(9), None, "missing.jpg", "."])
def test_invalid_photograph_raises_input_error(bad):
    with pytest.raises(retigraph.InputError):
        retigraph.measure(bad)


def test_result_lists_its_values_and_tables(result):
    assert isinstance(result, retigraph.Result)
    assert "avr" in result
    assert "avrr" not in result
    assert {"avr", "table", "duplicate_of"} <= set(dir(result))
    assert dict(result)["avr"] == result.avr
    assert {"tree", "other", "angle"} <= set(result.table("crossings"))
    with pytest.raises(retigraph.InputError, match="choose from trees"):
        result.table("tree")


@covers_columns("images", "missing")
def test_null_values_are_listed_with_reasons(result):
    reasons = dict(part.split(": ", 1) for part in result.missing.split("; "))
    named = {name for names in reasons for name in names.split(", ")}
    assert "disc_fovea_angle" in named  # the phantom has no fovea
    assert "avr" not in named
    assert all(result[name] is None for name in named)
    assert all(reasons.values())


def test_points_lie_along_their_segments_with_the_drawn_widths(result):
    points, segments, junctions = (result.table(name) for name in ("points", "segments", "junctions"))
    first = points[points["order"] == 0]
    assert first["segment"].tolist() == segments["id"].tolist()
    np.testing.assert_allclose(first[["x", "y"]], junctions.loc[segments["start"], ["x", "y"]], atol=8)
    from_centre = np.abs(points["x"] + 1j * points["y"] - (CENTRE * SIDE - 0.5 - 0.5j))
    np.testing.assert_allclose(points["distance_dd"], from_centre / (DISC_DIAMETER * SIDE), rtol=0.01, atol=0.01)
    trunk_points = points[points["distance_dd"].between(1, 1.4)]  # the phantom branches beyond zone B
    widths = trunk_points.groupby("segment")[["width_px", "mask_width_px"]].median()
    drawn = np.sort(np.concatenate([ARTERY_WIDTHS, VEIN_WIDTHS])) * SIDE
    np.testing.assert_allclose(np.sort(widths["width_px"]), drawn, rtol=0.05)
    np.testing.assert_allclose(np.sort(widths["mask_width_px"]), drawn, atol=2)
