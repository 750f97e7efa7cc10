"""Detection of a main vessel that is occluded in zone B, for example by a haemorrhage, a floater or dust."""

import numpy as np

from retigraph.analysis.labelling import Labelling, classify_probability
from retigraph.analysis.measures.calibre.trunks import Trunk
from retigraph.analysis.measures.zones import ZONE_B_DD, is_in_ring
from retigraph.analysis.vasculature import Vasculature
from retigraph.core.curves import compute_step_lengths

# The constants were chosen on training photographs, with and without a synthetic occlusion of one trunk.
OUTER_RING_DD = (ZONE_B_DD[1], 2.0)
MIN_RADIAL_EXTENT_DD = 0.2  # of a main vessel's segment within that ring
MIN_MAIN_WIDTH_RATIO = 0.7  # of a main vessel's width to the mean width of the three widest trunks
MIN_SUPPLY_WIDTH_RATIO = 0.6  # of a trunk's width to the width of a vessel that it supplies
MAX_GAP_DD = 1.0  # between a vessel and a trunk of another tree that supplies it


def has_occluded_trunk(vasculature: Vasculature, labelling: Labelling, trunks: list[Trunk]) -> bool:
    """Return whether a main vessel just outside zone B is supplied by none of `trunks`, which are widest first."""
    if not trunks:
        return False
    groups = vasculature.point_groups
    xy = vasculature.graph.xy
    point_width = vasculature.graph.points["width"].astype(float)
    in_ring = is_in_ring(vasculature.distance_dd, OUTER_RING_DD) & ~np.isnan(point_width)
    radial_extent_dd = groups.sum(in_ring * compute_step_lengths(vasculature.distance_dd, groups))
    width = groups.median(np.where(in_ring, point_width, np.nan))
    min_main_width = MIN_MAIN_WIDTH_RATIO * np.mean([trunk.width_px for trunk in trunks[:3]])
    is_main = vasculature.active & (radial_extent_dd >= MIN_RADIAL_EXTENT_DD) & (width > min_main_width)
    tree_labels = classify_probability(labelling.artery_probability)

    def can_supply(trunk: Trunk, segment: int) -> bool:
        is_wide_enough = trunk.width_px >= MIN_SUPPLY_WIDTH_RATIO * width[segment]
        if not is_wide_enough or tree_labels[trunk.tree] != labelling.label[segment]:
            return False
        if trunk.tree == labelling.forest.tree[segment]:
            return True
        points = np.flatnonzero(in_ring & (groups.group_ids == segment))
        innermost_xy = xy[points[vasculature.distance_dd[points].argmin()]]
        gap_px = np.abs(xy[np.isin(groups.group_ids, trunk.segments)] - innermost_xy).min()
        return bool(gap_px < MAX_GAP_DD * vasculature.disc_diameter_px)

    main_segments = np.flatnonzero(is_main).tolist()
    return not all(any(can_supply(trunk, segment) for trunk in trunks) for segment in main_segments)
