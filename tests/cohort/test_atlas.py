import numpy as np
import pytest

from retigraph.cohort.atlas import ImageMap, average_maps
from retigraph.core import atlas_map
from retigraph.output.atlas import draw_atlas


def make_map(name, value, column_count=atlas_map.COLUMN_COUNT, um_per_px=10.0):
    """Return a map with `value` for every measure in its first `column_count` columns."""
    layer = np.full(atlas_map.LAYER_SHAPE, np.nan)
    layer[..., :column_count] = value
    return ImageMap("study", name, atlas_map.encode_map(dict.fromkeys(atlas_map.MEASURES, layer)), 180, um_per_px)


def test_encoding_keeps_values_to_half_a_step_and_distinguishes_zero_from_none():
    layer = np.random.default_rng(0).uniform(0, 0.25, atlas_map.LAYER_SHAPE)
    layer[0, 0, :2] = (0, np.nan)
    encoded = atlas_map.encode_map(dict.fromkeys(atlas_map.MEASURES, layer))
    for measure, step in atlas_map.QUANTISATION_STEPS.items():
        assert atlas_map.decode_layer(encoded, measure) == pytest.approx(layer, abs=step / 2, nan_ok=True)


@pytest.mark.parametrize(
    ("measure", "expected_in_both", "expected_in_one"),
    [("density", 0.15, 0.1), ("calibre", 270, 180), ("tortuosity", 0.15**2, 0.1**2)],
)
def test_each_cell_is_the_mean_of_the_images_that_show_it(measure, expected_in_both, expected_in_one):
    (group,) = average_maps([make_map("a", 0.1, 20), make_map("b", 0.2, 10)], measure).groups
    assert group.image_count == 2
    assert group.mean[0, 0, [5, 15, 25]] == pytest.approx(
        [expected_in_both, expected_in_one, np.nan], rel=0.02, nan_ok=True
    )


def test_cell_that_few_images_show_is_blank():
    (group,) = average_maps([make_map("wide", 0.1), *[make_map("narrow", 0.1, 10)] * 20], "density").groups
    assert np.isfinite(group.mean[..., :10]).all()
    assert np.isnan(group.mean[..., 10:]).all()


def test_images_without_a_map_a_scale_or_a_group_are_counted_as_omitted():
    maps = [
        make_map("a", 0.1),
        make_map("b", 0.1, um_per_px=None),
        make_map("c", 0.1),
        ImageMap("study", "d", None, 180, 10),
    ]
    groups = {("study", name): "cases" for name in "abd"}
    assert average_maps(maps, "calibre", groups).omitted_count == 3
    assert average_maps(maps[3:], "density") is None


def test_figure_shows_each_group_and_its_difference_from_the_first():
    groups = {("study", "b"): "$controls", ("study", "a"): "cases$"}
    figure = draw_atlas(average_maps([make_map("a", 0.2), make_map("b", 0.1)], "density", groups))
    titles = [ax.get_title() for ax in figure.axes[:3]]
    assert titles == ["$controls (n = 1)", "cases$ (n = 1)", "cases$ minus $controls"]
    assert figure.axes[2].collections[0].get_array().mean() == pytest.approx(0.1, abs=0.004)
