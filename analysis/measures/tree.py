"""The tables of segments and of trees."""

import numpy as np

from retigraph.analysis.labelling import Labelling, classify_probability
from retigraph.analysis.measures.orientation import Orientation
from retigraph.analysis.measures.paths import VesselPaths, get_distal_junctions
from retigraph.analysis.measures.tortuosity import filter_curves, measure_curves
from retigraph.analysis.measures.windows import SMOOTHING_WAVELENGTH_DD, Windows
from retigraph.analysis.measures.zones import compute_position_columns
from retigraph.analysis.topology.forest import Forest, find_disc_arms
from retigraph.analysis.vasculature import Vasculature
from retigraph.catalogue.vasculature import (
    AVERAGED_CURVE_MEASURES,
    CURVE_MEASURES,
    MIN_TREE_LENGTH_DD,
    NO_WINDOW,
    SHORT_TREE,
)
from retigraph.core.arrays import Column, Floats, Ints, Points, Table
from retigraph.core.curves import RaggedIndex, divide_or_nan
from retigraph.graph import LABELS

MIN_CURVE_LENGTH_DD = 0.08  # a shorter curve has no measurable curvature


def compute_curve_columns(vasculature: Vasculature, xy_dd: Points, groups: RaggedIndex) -> Table:
    """Return `CURVE_MEASURES` for the smoothed curves `xy_dd`. Those whose unit is DD are NaN if there is no disc."""
    columns = measure_curves(xy_dd, groups)
    is_long = columns["length"] >= MIN_CURVE_LENGTH_DD
    has_disc = vasculature.disc is not None
    return {
        name: np.where(is_long & (has_disc or "DD" not in unit), columns[name], np.nan)
        for name, unit, *_ in CURVE_MEASURES
    }


def compute_strahler_orders(forest: Forest) -> Ints:
    """Return each segment's Strahler order; 0 if it is in no tree."""
    orders = [0] * len(forest.tree)
    for segment in reversed(forest.order):
        child_orders = [orders[child] for child in forest.children[segment]]
        orders[segment] = max(child_orders) + (child_orders.count(max(child_orders)) > 1) if child_orders else 1
    return np.array(orders, int)


def compute_segment_columns(
    vasculature: Vasculature, labelling: Labelling, orientation: Orientation, paths: VesselPaths
) -> Table:
    """Return each segment's topology, position, size and curvature."""
    graph = vasculature.graph
    groups = vasculature.point_groups
    forest = labelling.forest
    in_tree = forest.tree >= 0
    branch_order = paths.broadcast_to_segments(paths.branch_order)
    midpoints = graph.xy[(groups.first_indices + groups.last_indices) // 2]
    smoothed = filter_curves(graph.xy / vasculature.disc_diameter_px, groups, SMOOTHING_WAVELENGTH_DD)
    return {
        "id": np.arange(len(graph.ends)),
        "start": graph.ends[:, 0],
        "end": graph.ends[:, 1],
        "reversed": in_tree & (forest.entry_arm % 2 == 1),
        "tree": np.where(in_tree, forest.tree + 1, np.nan),
        "parent": np.where(forest.parent >= 0, forest.parent, np.nan),
        "label": np.array(LABELS)[labelling.label],
        "primary": branch_order == 0,
        "branch_order": branch_order,
        "strahler_order": np.where(in_tree, compute_strahler_orders(forest), np.nan),
        "length_px": vasculature.length_px,
        "width_px": vasculature.width_px,
        **compute_position_columns(vasculature, orientation, midpoints),
        **compute_curve_columns(vasculature, *smoothed),
    }


def compute_length_diameter_ratios(vasculature: Vasculature, forest: Forest) -> Floats:
    """Return, per segment, the distance from the previous bifurcation to the one at its distal end, over its width.

    The ratio is NaN for a segment that does not end at a bifurcation, or has no bifurcation upstream.
    """
    width = vasculature.width_px
    distal_xy = vasculature.graph.junctions[get_distal_junctions(vasculature, forest)].tolist()
    upstream_bifurcation_xy = [complex(np.nan)] * len(width)
    ratios = np.full(len(width), np.nan)
    for segment in forest.order:
        children = forest.children[segment]
        is_bifurcation = len(children) > 1
        if is_bifurcation:
            ratios[segment] = abs(distal_xy[segment] - upstream_bifurcation_xy[segment]) / width[segment]
        for child in children:
            upstream_bifurcation_xy[child] = distal_xy[segment] if is_bifurcation else upstream_bifurcation_xy[segment]
    return ratios


def name_tree_quadrants(vasculature: Vasculature, forest: Forest, orientation: Orientation) -> Column:
    """Return the quadrant that contains each tree's length-weighted centroid."""
    offsets = vasculature.graph.xy - vasculature.centre
    x = forest.mean(vasculature.point_groups.mean(offsets.real), vasculature.length_px)
    y = forest.mean(vasculature.point_groups.mean(offsets.imag), vasculature.length_px)
    return orientation.name_quadrants(x + 1j * y)


def compute_tree_columns(
    vasculature: Vasculature, labelling: Labelling, orientation: Orientation, segments: Table
) -> Table:
    """Return each tree's label, and the columns that are aggregated from the table `segments`."""
    forest = labelling.forest
    probability = labelling.artery_probability
    length = vasculature.length_px
    width = vasculature.width_px
    is_primary = segments["primary"]
    ratios = compute_length_diameter_ratios(vasculature, forest)
    return {
        "id": np.arange(len(forest.roots)) + 1,
        "label": np.array(LABELS)[classify_probability(probability)],
        "confidence": np.where(probability == 0.5, np.nan, np.maximum(probability, 1 - probability)),
        "corrected": labelling.corrected,
        "from_disc": np.isin(forest.entry_arm[forest.roots], find_disc_arms(vasculature)),
        "quadrant": name_tree_quadrants(vasculature, forest, orientation),
        "segments": forest.sum(np.ones(len(length))),
        "length_px": forest.sum(length),
        "length_dd": forest.sum(length) / (vasculature.disc.diameter if vasculature.disc else np.nan),
        "width_px": forest.mean(width, length),
        "strahler_order": segments["strahler_order"][forest.roots],
        "length_diameter_ratio": divide_or_nan(forest.sum(ratios), forest.sum(~np.isnan(ratios))),
        **{name: forest.mean(segments[name], length) for name in AVERAGED_CURVE_MEASURES},
        "primary_length_px": forest.sum(length * is_primary),
        "primary_width_px": forest.mean(width, length * is_primary),
        "branch_width_px": forest.mean(width, length * ~is_primary),
    }


def compute_tree_tortuosity(forest: Forest, paths: VesselPaths, windows: Windows, vessel_curves: Table) -> Table:
    """Return the tortuosity of each tree and of its branches, and the `vessel_curves` of its primary vessel."""
    tree_count = len(forest.roots)
    window_tree = forest.tree[paths.first_segment][windows.vessel]
    is_on_branch = paths.parent[windows.vessel] >= 0
    primary_vessels = paths.segment_vessel[forest.roots]
    return {
        "tortuosity": windows.compute_tortuosity(window_tree, tree_count),
        "branch_tortuosity": windows.compute_tortuosity(np.where(is_on_branch, window_tree, -1), tree_count),
        **{f"primary_{name}": values[primary_vessels] for name, values in vessel_curves.items()},
    }


def null_short_trees(vasculature: Vasculature, trees: Table) -> Table:
    """Return `trees` without the mean tortuosities of those under `MIN_TREE_LENGTH_DD`, and with `missing` added."""
    is_short = trees["length_px"] < MIN_TREE_LENGTH_DD * vasculature.disc_diameter_px
    names = ("tortuosity", "branch_tortuosity", *AVERAGED_CURVE_MEASURES)
    missing = np.full(len(is_short), None)
    missing[np.isnan(trees["tortuosity"])] = f"the tree has {NO_WINDOW}"
    missing[is_short] = SHORT_TREE
    return trees | {name: np.where(is_short, np.nan, trees[name]) for name in names} | {"missing": missing}
