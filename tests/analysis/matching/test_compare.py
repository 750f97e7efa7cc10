"""`compare` of the demo retina's graph with copies of it that have known changes."""

from dataclasses import replace

import numpy as np
import pytest

import retigraph
from retigraph.analysis.matching.width_change import WidthChange, pool_width_changes
from retigraph.core.rasters import compute_pixel_positions, sample_bilinear, to_xy_array
from retigraph.core.warp import Warp
from retigraph.workflows.study.compare import compare
from tests.retakes import analyse_as_result, mirror_result, relabel_vessel, replace_points, scale_widths

CENTRE_XY = 705 + 705j


@pytest.fixture(scope="module")
def first(graph):
    return analyse_as_result(graph)


def simulate_other_camera(result, turn, zoom, resolution):
    """Return `result` rotated by `turn` degrees, distorted, and scaled by `zoom` and `resolution`; and the warp."""
    graph = result.graph
    frame = result.graph.scene.frame
    x_axis = np.exp(1j * np.radians(turn)) * resolution * 700
    warp = Warp(CENTRE_XY, 700, np.array([CENTRE_XY * resolution, x_axis, 1j * x_axis, 4, 3j, -5]))
    box = (round(resolution * side) for side in (frame.left, frame.top, frame.right, frame.bottom))
    new_frame = type(frame)(*box, round(zoom * frame.width), round(zoom * frame.height))
    frame_xy = new_frame.to_photograph(compute_pixel_positions((new_frame.height, new_frame.width)))
    source = frame.from_photograph((frame_xy - CENTRE_XY * resolution) * 700 / x_axis + CENTRE_XY)
    mask = sample_bilinear(graph.mask, source).astype(np.uint8)
    field = tuple(map(tuple, to_xy_array(warp(graph.scene.outline)).tolist()))
    disc = replace(graph.scene.disc, diameter=graph.scene.disc.diameter * resolution)
    warped = replace_points(result, xy=warp(graph.xy), width=graph.points["width"] * resolution)
    scene = replace(graph.scene, frame=new_frame, field=field, disc=disc)
    return replace(warped, graph=replace(warped.graph, scene=scene, mask=mask)), warp


@pytest.mark.parametrize(("turn", "zoom", "resolution"), [(12, 1, 1), (180, 0.55, 2.5), (-70, 1.5, 0.7)])
def test_other_camera_gives_no_change(first, turn, zoom, resolution):
    second, warp = simulate_other_camera(first, turn, zoom, resolution)
    comparison = compare(first, second)
    assert comparison.transform(to_xy_array(first.graph.xy)) == pytest.approx(
        to_xy_array(warp(first.graph.xy)), abs=0.1
    )
    assert (comparison.artery_width_ratio, comparison.vein_width_ratio) == pytest.approx((1, 1), abs=0.01)
    assert (comparison.avr_change, comparison.tortuosity_change) == pytest.approx((0, 0), abs=0.003)
    assert (comparison.vessels["first"] == comparison.vessels["second"]).all()
    assert comparison.unmatched.empty
    assert set(first.table("vessels")["name"].dropna()) == set(comparison.vessels["name"].dropna())


def test_fields_with_small_overlap_register_without_a_disc(first):
    def crop_field(low, high):
        graph = first.graph
        scene = first.graph.scene
        x = np.clip(scene.outline.real, low, high)
        column = scene.frame.to_photograph(compute_pixel_positions(graph.mask.shape)).real
        is_outside = (graph.xy.real < low) | (graph.xy.real > high)
        cropped = replace_points(first, xy=np.where(is_outside, graph.xy + 5000 * (1 + low), graph.xy))
        scene = replace(scene, disc=None, field=tuple(zip(x, scene.outline.imag, strict=True)))
        mask = graph.mask * ((column > low) & (column < high))
        return replace(cropped, graph=replace(cropped.graph, scene=scene, mask=mask))

    inside = [[700, 400], [800, 1000]]
    assert compare(crop_field(0, 950), crop_field(550, 1500)).transform(inside) == pytest.approx(
        np.array(inside), abs=0.5
    )


@pytest.mark.parametrize("ratio", [0.9, 1.2])
def test_known_artery_width_change_is_recovered(first, ratio):
    second = scale_widths(first, "artery", ratio)
    comparison = compare(first, second)
    assert (comparison.artery_width_ratio, comparison.vein_width_ratio) == pytest.approx((ratio, 1), abs=0.001)
    assert comparison.avr_change == pytest.approx(first.avr * (ratio - 1), abs=0.001)
    assert comparison.avr_change_low < comparison.avr_change < comparison.avr_change_high
    assert compare(second, first).avr_change == pytest.approx(-comparison.avr_change, abs=0.001)
    named = comparison.vessels.dropna(subset=["name"])
    assert named["width_ratio"].tolist() == pytest.approx(np.where(named["label"] == "artery", ratio, 1), abs=0.002)


def test_added_waves_give_a_tortuosity_change(first):
    vessel = next(row for row in first.tables["vessels"] if row["name"])
    graph = first.graph
    wavelength = 70
    amplitude = 3
    is_on_vessel = np.isin(graph.point_groups.group_ids, vessel["segments"])
    outwards = graph.xy - graph.scene.disc.centre
    wave = amplitude * np.sin(2 * np.pi * np.abs(outwards) / wavelength) * 1j * outwards / np.abs(outwards)
    second = analyse_as_result(replace_points(first, xy=graph.xy + is_on_vessel * wave).graph)
    comparison = compare(first, second).vessels.set_index("first")
    match = comparison.loc[vessel["id"]]
    difference = second.table("vessels").set_index("id")["tortuosity"][match["second"]] - vessel["tortuosity"]
    assert 0 < match["tortuosity_change_low"] < match["tortuosity_change"] == pytest.approx(difference, rel=0.3)
    assert comparison["tortuosity_change"].drop(vessel["id"]).abs().median() < 1e-4


def test_removed_vessel_is_listed_as_unmatched(first):
    vessel = next(row for row in first.tables["vessels"] if row["name"])
    is_removed = np.isin(first.graph.point_groups.group_ids, vessel["segments"])
    comparison = compare(first, replace_points(first, xy=first.graph.xy + 5000 * is_removed))
    listed = comparison.unmatched.query("photograph == 'first'")
    assert listed[["id", "name", "in_view"]].to_numpy().tolist() == [[vessel["id"], vessel["name"], True]]
    assert vessel["id"] not in comparison.vessels["first"].tolist()


def test_different_label_is_flagged_and_does_not_change_avr(first):
    vessel = next(row for row in first.tables["vessels"] if row["in_avr"] and row["label"] == "vein")
    comparison = compare(first, relabel_vessel(first, vessel["id"], "artery"))
    assert comparison.vessels.query("labels_differ")["first"].tolist() == [vessel["id"]]
    assert (comparison.labels_differ, comparison.avr_change) == (1, pytest.approx(0, abs=1e-6))


def test_unmeasurable_change_is_null_with_a_reason(first):
    comparison = compare(first, scale_widths(first, "artery", np.nan))
    assert (comparison.avr_change, comparison.artery_width_ratio, comparison.vein_width_ratio) == (
        None,
        None,
        pytest.approx(1),
    )
    assert "fewer than 3 arteries in common" in comparison.missing
    assert comparison.missing_reasons["avr_change"] == "fewer than 3 arteries in common"


def test_fellow_eye_and_invalid_arguments_raise(first):
    with pytest.raises(retigraph.RetigraphError, match="different eyes"):
        compare(first, mirror_result(first))
    with pytest.raises(retigraph.RetigraphError, match="retigraph.measure"):
        compare(first, "second.jpg")
    with pytest.raises(retigraph.RetigraphError, match="analyze"):
        compare(first, replace(first, tables=first.tables | {"vessels": []}))


def test_blur_does_not_change_avr():
    def simulate_blur(label, width):
        return WidthChange(label, np.log(np.hypot(width, 2) / width), width, 0.2 / width)

    changes = [simulate_blur("artery", width) for width in range(3, 8)] + [
        simulate_blur("vein", width) for width in range(4, 12)
    ]
    unadjusted = [
        np.mean([change.log_ratio for change in changes if change.label == label]) for label in ("artery", "vein")
    ]
    comparison = pool_width_changes(changes)
    assert abs(comparison.log_ratios["avr"].value) < 0.1 * (unadjusted[0] - unadjusted[1])
    assert comparison.log_ratios["artery"].bounds[1] < 0
    assert changes[0].estimate_log_ratio(comparison.blur_coefficient).bounds[1] < 0


def test_real_repeats_register_and_different_eyes_do_not(data):
    names = ("eye01_shot1", "eye01_shot2", "eye02_shot1")
    original, repeat, other_eye = (retigraph.measure(data / "RIDB" / "images" / f"{name}.jpg") for name in names)
    comparison = compare(original, repeat)
    assert comparison.error_px < 1
    assert abs(comparison.avr_change) < 0.05
    with pytest.raises(retigraph.RetigraphError, match="different eyes"):
        compare(original, other_eye)
