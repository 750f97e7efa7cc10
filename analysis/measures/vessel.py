"""The table of vessels: width profiles, taper, and the selection of the vessels that are stored."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from retigraph.analysis.measures.paths import VesselPaths
from retigraph.analysis.measures.zones import ZONE_A_DD, ZONE_B_DD, is_in_ring
from retigraph.analysis.vasculature import Vasculature
from retigraph.catalogue.vasculature import RINGS_PER_DD
from retigraph.core.arrays import Bools, Column, Floats, Table
from retigraph.core.curves import RaggedIndex, compute_arc_lengths, compute_group_medians, divide_or_nan

MAX_RING_PASSAGE_DD = 0.5  # of arc length; later points in the same ring belong to a second passage
MIN_STORED_LENGTH_DD = 1.0  # a longer vessel is stored even if it does not enter zone B
MIN_TAPER_RING_COUNT = 10


@dataclass(frozen=True)
class WidthProfiles:
    """Each vessel's width at the rings about the disc that it crosses, innermost first."""

    distance_dd: Floats
    width_px: Floats
    groups: RaggedIndex  # groups both arrays by vessel


def compute_width_profiles(vasculature: Vasculature, paths: VesselPaths) -> WidthProfiles:
    """Return the median width within 1.5 ring spacings of each ring, at each vessel's first passage through it."""
    width = vasculature.graph.points["width"][paths.point_indices].astype(float)
    distance_dd = vasculature.distance_dd[paths.point_indices]
    arc_length_px = compute_arc_lengths(vasculature.graph.xy[paths.point_indices], paths.point_groups)
    arc_length_dd = arc_length_px / vasculature.disc_diameter_px
    ring = np.rint(distance_dd * RINGS_PER_DD).astype(int)
    ring_count = ring.max(initial=0) + 2
    point_bin = paths.point_groups.group_ids * ring_count + ring  # one bin for each vessel and ring
    bins, first_point, bin_index = np.unique(point_bin, return_index=True, return_inverse=True)
    is_first_passage = arc_length_dd - arc_length_dd[first_point][bin_index] < MAX_RING_PASSAGE_DD
    is_used = is_first_passage & (distance_dd > ZONE_A_DD[0]) & (vasculature.disc is not None)
    adjacent_bins = (point_bin[is_used] + np.array([[-1], [0], [1]])).ravel()
    medians = compute_group_medians(np.tile(width[is_used], 3), adjacent_bins, len(paths) * ring_count)[bins]
    is_known = ~np.isnan(medians) & (bins % ring_count > ZONE_A_DD[0] * RINGS_PER_DD)
    groups = RaggedIndex(np.bincount(bins[is_known] // ring_count, minlength=len(paths)))
    return WidthProfiles(bins[is_known] % ring_count / RINGS_PER_DD, medians[is_known], groups)


def compute_tapers(profiles: WidthProfiles) -> Floats:
    """Return the fraction of width that each vessel loses per DD, from a linear fit to log width; NaN if too short."""
    groups = profiles.groups
    ring_count = np.where(groups.sizes >= MIN_TAPER_RING_COUNT, groups.sizes, np.nan)
    offset = profiles.distance_dd - groups.repeat(groups.sum(profiles.distance_dd) / ring_count)
    return 1 - np.exp(divide_or_nan(groups.sum(offset * np.log(profiles.width_px)), groups.sum(offset**2)))


def compute_vessel_columns(vasculature: Vasculature, paths: VesselPaths) -> Table:
    """Return the path, length and width columns for every vessel, whether it is stored or not."""
    profiles = compute_width_profiles(vasculature, paths)
    return {
        "segments": to_list_column(paths.segments),
        "branch_order": paths.branch_order,
        "length_px": paths.sum_segments(vasculature.length_px),
        "width_px": paths.point_groups.median(vasculature.graph.points["width"][paths.point_indices].astype(float)),
        "distance_dd": to_list_column([part.tolist() for part in profiles.groups.split(profiles.distance_dd)]),
        "profile_px": to_list_column([part.tolist() for part in profiles.groups.split(profiles.width_px)]),
        "taper": compute_tapers(profiles),
    }


def to_list_column[Item](lists: Sequence[list[Item]]) -> Column:
    """Return a one-dimensional object array whose elements are `lists`."""
    return np.fromiter(lists, object, len(lists))


def assign_vessel_ids(vasculature: Vasculature, paths: VesselPaths, is_required: Bools) -> Floats:
    """Number the stored vessels from 1, longest first; the others get NaN.

    A vessel is stored if it enters zone B, is longer than `MIN_STORED_LENGTH_DD`, is marked in `is_required`, or is
    the ancestor of a stored vessel.
    """
    length_dd = paths.sum_segments(vasculature.length_px) / vasculature.disc_diameter_px
    is_stored = find_zone_b_vessels(vasculature, paths) | (length_dd > MIN_STORED_LENGTH_DD) | is_required
    for vessel in np.flatnonzero(paths.parent >= 0)[::-1]:
        is_stored[paths.parent[vessel]] |= is_stored[vessel]
    return np.where(is_stored, np.argsort(np.lexsort((-length_dd, ~is_stored))) + 1, np.nan)


def find_zone_b_vessels(vasculature: Vasculature, paths: VesselPaths) -> Bools:
    """Return whether each vessel has a point in zone B."""
    in_zone = is_in_ring(vasculature.distance_dd[paths.point_indices], ZONE_B_DD) & (vasculature.disc is not None)
    return paths.point_groups.sum(in_zone) > 0


def select_stored_vessels(paths: VesselPaths, vessel_ids: Floats, columns: Table) -> Table:
    """Return `columns` with `id` and `parent` added, for the stored vessels in order of id."""
    rows = np.argsort(vessel_ids)[: np.count_nonzero(~np.isnan(vessel_ids))]
    columns = {"id": vessel_ids, "parent": np.append(vessel_ids, np.nan)[paths.parent]} | columns
    return {name: values[rows] for name, values in columns.items()}
