"""A `Result` as a notebook uses it."""

import networkx
import numpy as np
import pytest
from matplotlib.figure import Figure

from retigraph import InputError
from tests.retakes import analyse_as_result


@pytest.fixture(scope="module")
def result(graph):
    return analyse_as_result(graph).with_properties({"um_per_px": 10.0, "eye": "left"})


def test_repr_is_one_short_line(result):
    assert repr(result) == f"<Result 'demo', gradable, eye='left', avr={result.avr:.3f}, trees={result.trees}>"


def test_each_tree_graph_is_an_arborescence_of_its_own_segments(result):
    segments = result.table("segments")
    graphs = result.to_tree_graphs()
    assert list(graphs) == result.table("trees")["id"].tolist()
    for tree_id, graph in graphs.items():
        own = segments[segments["tree"] == tree_id]
        assert networkx.is_arborescence(graph)
        assert graph.in_degree(graph.graph["root"]) == 0
        assert sorted(segment for *_, segment in graph.edges(data="segment")) == own["id"].tolist()
        for proximal, distal, edge in graph.edges(data=True):
            assert edge["label"] == graph.graph["label"]
            assert {graph.nodes[node]["junction"] for node in (proximal, distal)} == {edge["start"], edge["end"]}


def test_image_graph_has_every_junction_and_segment(result):
    graph = result.to_networkx()
    assert list(graph.nodes) == result.table("junctions")["id"].tolist()
    assert sorted(key for *_, key in graph.edges) == result.table("segments")["id"].tolist()


@pytest.mark.parametrize("table", ["trees", "vessels", "segments"])
def test_microns_follow_the_scale(result, table):
    rows = result.table(table)
    expected = 10 * rows[["width_px", "length_px"]].to_numpy()
    assert rows[["width_um", "length_um"]].to_numpy() == pytest.approx(expected, nan_ok=True)
    assert result.with_properties({"um_per_px": None}).table(table)["length_um"].isna().all()


def test_points_have_the_coordinates_of_their_segments(result):
    points = result.table("points").groupby("segment")[["retinal_x_dd", "retinal_y_dd"]]
    midpoints = np.array([rows.iloc[(len(rows) - 1) // 2] for _, rows in points])
    assert midpoints == pytest.approx(result.table("segments")[["retinal_x_dd", "retinal_y_dd"]].to_numpy())


def test_overlay_draws_each_tree_in_its_own_colour_on_given_axes(result):
    figure = Figure()
    left, right = figure.subplots(1, 2)
    assert result.overlay(left) is figure
    assert result.overlay(ax=right, colour_by="tree") is figure
    assert {"artery", "vein"} <= {text.get_text() for text in left.get_legend().get_texts()}
    assert (
        len({tuple(lines.get_color()[0]) for lines in right.collections}) == result.trees + 1
    )  # and those on the disc
    with pytest.raises(InputError, match="'label' or 'tree'"):
        result.overlay(colour_by="width")
