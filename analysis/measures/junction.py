"""The tables of junctions and of crossings: each junction's kind, and the geometry of bifurcations and crossings."""

from collections import defaultdict
from itertools import combinations

import numpy as np

from retigraph.analysis.labelling import Labelling
from retigraph.analysis.measures.orientation import Orientation
from retigraph.analysis.measures.zones import compute_position_columns
from retigraph.analysis.topology.forest import Forest
from retigraph.analysis.topology.junction_subgraphs import get_opposite_arm, get_segment
from retigraph.analysis.vasculature import Vasculature
from retigraph.core.arrays import Column, Floats, Ints, Points, Table
from retigraph.core.curves import compute_group_medians, normalise_vectors
from retigraph.graph import LABELS

# An arm is sampled from one junction width out to this many junction widths plus this distance. The junction width is
# that of the widest vessel at the junction. The constants were chosen on phantoms with known angles and widths.
SAMPLE_END_WIDTHS = 4
SAMPLE_END_DD = 0.03
MIN_ARM_LENGTH_WIDTHS = 2  # a shorter arm has no direction
MAX_JUNCTION_EXPONENT = 20.0  # a larger exponent means only that a daughter is almost as wide as its parent
BISECTION_STEP_COUNT = 30


def classify_junctions(vasculature: Vasculature, forest: Forest, arm_groups: Ints, crossing_junctions: Ints) -> Column:
    """Return each junction's `kind`. `arm_groups` identifies, per arm, its vessel at its junction."""
    junction_ids = np.arange(len(vasculature.graph.junctions))
    is_active = np.repeat(vasculature.active, 2)
    active_junction = vasculature.arm_junction[is_active]
    first_arm_of_group = np.unique(arm_groups[is_active], return_index=True)[1]
    vessel_count = np.bincount(active_junction[first_arm_of_group], minlength=len(junction_ids))
    active_degree = np.bincount(active_junction, minlength=len(junction_ids))
    # Arms on the disc are inactive and are not grouped, so a junction there is classified by its degree alone.
    total_degree = np.bincount(vasculature.arm_junction, minlength=len(junction_ids))
    degree = np.where(active_degree > 0, active_degree, total_degree)
    conditions = {
        "crossing": np.isin(junction_ids, crossing_junctions),
        "root": np.isin(junction_ids, vasculature.arm_junction[forest.entry_arm[forest.roots]]),
        "end": degree < 2,
        "link": degree == 2,
        "contact": (vessel_count > 1) | ((vessel_count == 0) & (degree > 3)),
    }
    return np.select(list(conditions.values()), list(conditions), "bifurcation")


def compute_sample_ends(vasculature: Vasculature) -> Floats:
    """Return the distance in pixels along each arm at which its sampled interval ends."""
    return SAMPLE_END_WIDTHS * vasculature.junction_width_px + SAMPLE_END_DD * vasculature.disc_diameter_px


def locate_sample_ends(vasculature: Vasculature) -> Points:
    """Return the position at which each arm's sampled interval ends; NaN if the arm is too short."""
    is_long = np.repeat(vasculature.length_px, 2) > MIN_ARM_LENGTH_WIDTHS * vasculature.junction_width_px
    return np.where(is_long, vasculature.locate_along_arms(compute_sample_ends(vasculature)), np.nan)


def measure_arm_directions(vasculature: Vasculature) -> Points:
    """Return each arm's unit direction over its sampled interval; NaN if the arm is too short."""
    chords = locate_sample_ends(vasculature) - vasculature.locate_along_arms(vasculature.junction_width_px)
    return np.where(np.isnan(chords), np.nan, normalise_vectors(np.nan_to_num(chords)))


def measure_arm_widths(vasculature: Vasculature) -> Floats:
    """Return each arm's median width in pixels over its sampled interval; NaN if no point there has a width."""
    start = vasculature.junction_width_px
    end = compute_sample_ends(vasculature)
    point_arms = 2 * vasculature.point_groups.group_ids + np.arange(2)[:, None]
    is_sampled = (vasculature.end_distance_px >= start[point_arms]) & (vasculature.end_distance_px <= end[point_arms])
    widths = np.broadcast_to(vasculature.graph.points["width"], point_arms.shape)[is_sampled]
    return compute_group_medians(widths.astype(float), point_arms[is_sampled], len(start))


def solve_junction_exponent(parent: Floats, major: Floats, minor: Floats) -> Floats:
    """Solve parent**x = major**x + minor**x for x; NaN if there is no solution below `MAX_JUNCTION_EXPONENT`."""
    low = np.zeros(len(parent))
    high = np.full(len(parent), MAX_JUNCTION_EXPONENT)
    for _ in range(BISECTION_STEP_COUNT):
        middle = (low + high) / 2
        is_too_small = (major / parent) ** middle + (minor / parent) ** middle > 1
        low = np.where(is_too_small, middle, low)
        high = np.where(is_too_small, high, middle)
    return np.where((high < MAX_JUNCTION_EXPONENT) & (major < parent), high, np.nan)


def compute_width_ratios(parent: Floats, first_daughter: Floats, second_daughter: Floats) -> Table:
    """Return the ratios that describe a bifurcation, from the widths of its parent and its two daughters."""
    major = np.maximum(first_daughter, second_daughter)
    minor = np.minimum(first_daughter, second_daughter)
    return {
        "asymmetry_ratio": (minor / major) ** 2,
        "branching_coefficient": (major**2 + minor**2) / parent**2,
        "junction_exponent": solve_junction_exponent(parent, major, minor),
        "optimality_ratio": np.cbrt((major**3 + minor**3) / (2 * parent**3)),
    }


def compute_angles(first: Points, second: Points) -> Floats:
    """Return the unsigned angles in degrees between two arrays of directions."""
    return np.degrees(np.abs(np.angle(first * np.conj(second))))


def compute_bifurcation_columns(vasculature: Vasculature, forest: Forest, segment_labels: Ints) -> Table:
    """Return the bifurcation columns per junction. If two vessels bifurcate at one junction, the wider is reported."""
    narrowest_first = np.argsort(vasculature.mask_width_px).tolist()
    parents = np.array([segment for segment in narrowest_first if len(forest.children[segment]) == 2], int)
    parent_arms = get_opposite_arm(forest.entry_arm[parents])
    daughter_arms = forest.entry_arm[np.array([forest.children[parent] for parent in parents], int).reshape(-1, 2)].T
    direction = measure_arm_directions(vasculature)
    width = measure_arm_widths(vasculature)
    deflections = compute_angles(direction[daughter_arms], -direction[parent_arms])
    measures = {
        "branching_angle": compute_angles(*direction[daughter_arms]),
        "angular_asymmetry": np.abs(deflections[0] - deflections[1]),
        **compute_width_ratios(width[parent_arms], *width[daughter_arms]),
    }
    junction_count = len(vasculature.graph.junctions)
    columns = {name: np.full(junction_count, np.nan) for name in measures} | {"label": np.full(junction_count, None)}
    for name, values in (measures | {"label": np.array(LABELS)[segment_labels[parents]]}).items():
        columns[name][vasculature.arm_junction[parent_arms]] = values
    return columns


def find_crossings(vasculature: Vasculature, forest: Forest) -> Ints:
    """Find the pairs of vessels that pass through one junction with interleaved arms.

    Returns
    -------
    ndarray of shape (crossing_count, 4)
        The incoming and outgoing arm of one vessel, followed by those of the other.
    """
    passages_by_junction = defaultdict(list)
    for segment, children in enumerate(forest.children):
        if children:
            incoming = get_opposite_arm(int(forest.entry_arm[segment]))
            passages = [(incoming, int(forest.entry_arm[child])) for child in children]
            passages_by_junction[vasculature.arm_junction[incoming]].append(passages)
    arm_xy = vasculature.locate_along_arms(2 * vasculature.junction_width_px)
    bearing = np.angle(arm_xy - vasculature.graph.junctions[vasculature.arm_junction])

    def are_interleaved(first: tuple[int, int], second: tuple[int, int]) -> bool:
        low, high = sorted(bearing[list(first)])
        return bool((low < bearing[second[0]] < high) != (low < bearing[second[1]] < high))

    crossings = [
        next(((*first, *second) for first in firsts for second in seconds if are_interleaved(first, second)), None)
        for vessels in passages_by_junction.values()
        for firsts, seconds in combinations(vessels, 2)
    ]
    return np.array([arms for arms in crossings if arms], int).reshape(-1, 4)


def find_tree_crossings(vasculature: Vasculature, forest: Forest) -> Ints:
    """Return the rows of `find_crossings` that involve two different trees, keeping the widest at each junction."""
    arms = find_crossings(vasculature, forest)
    arms = arms[forest.tree[get_segment(arms[:, 0])] != forest.tree[get_segment(arms[:, 2])]]
    arms = arms[np.argsort(-vasculature.mask_width_px[get_segment(arms)].sum(axis=1), kind="stable")]
    return arms[np.unique(vasculature.arm_junction[arms[:, 0]], return_index=True)[1]]


def measure_crossing_angles(vasculature: Vasculature, arms: Ints) -> Floats:
    """Return the acute angle in degrees of each crossing in `arms`; NaN if one of its arms is too short."""
    # The chords span the junction, because skeletonisation bends the arms of a shallow crossing apart.
    ends = locate_sample_ends(vasculature)[arms]
    angle = compute_angles(ends[:, 1] - ends[:, 0], ends[:, 3] - ends[:, 2])
    return np.minimum(angle, 180 - angle)


def build_junction_tables(
    vasculature: Vasculature, labelling: Labelling, orientation: Orientation
) -> tuple[Table, Table]:
    """Return the table of junctions and the table of crossings."""
    forest = labelling.forest
    xy = vasculature.graph.junctions
    crossing_arms = find_tree_crossings(vasculature, forest)
    crossing_junctions = vasculature.arm_junction[crossing_arms[:, 0]]
    crossing_trees = np.sort(forest.tree[get_segment(crossing_arms[:, ::2])] + 1, axis=1)
    crossing_angle = np.full(len(xy), np.nan)
    crossing_angle[crossing_junctions] = measure_crossing_angles(vasculature, crossing_arms)
    junctions = {
        "id": np.arange(len(xy)),
        "x": xy.real,
        "y": xy.imag,
        "kind": classify_junctions(vasculature, forest, labelling.groups, crossing_junctions),
        **compute_position_columns(vasculature, orientation, xy),
        **compute_bifurcation_columns(vasculature, forest, labelling.label),
        "crossing_angle": crossing_angle,
    }
    crossings = {
        "tree": crossing_trees[:, 0],
        "other": crossing_trees[:, 1],
        "junction": crossing_junctions,
        "x": xy.real[crossing_junctions],
        "y": xy.imag[crossing_junctions],
        "angle": crossing_angle[crossing_junctions],
    }
    return junctions, crossings
