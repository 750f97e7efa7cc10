"""The anatomical regions: the ETDRS grid, the two hemifields, and the quadrants of zones B and C."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from retigraph.analysis.measures.coordinates import RetinalAxes, build_retinal_axes
from retigraph.analysis.measures.landmarks import locate_reliable_fovea
from retigraph.analysis.measures.orientation import Orientation
from retigraph.analysis.measures.zones import ZONE_A_DD, ZONE_B_DD, ZONE_C_DD, Ring, is_in_ring
from retigraph.analysis.vasculature import Vasculature
from retigraph.catalogue.measure import Missing
from retigraph.core.arrays import Bools, Floats, Points

# The ETDRS grid is scaled by the eye's own disc-to-fovea distance, taken as the population mean (Jonas 2015). Unlike a
# camera's scale, that distance is part of the graph, so recalibration cannot move the grid.
DISC_FOVEA_DISTANCE_MM = 4.76
ETDRS_RINGS_MM = {"inner": (0.5, 1.5), "outer": (1.5, 3.0)}
ETDRS_SECTOR_DEGREES = {"superior": 90, "nasal": 180, "inferior": -90, "temporal": 0}
QUADRANT_DEGREES = {"superior_temporal": 45, "superior_nasal": 135, "inferior_nasal": -135, "inferior_temporal": -45}
# The hemifields halve a circle between the disc and the fovea that 45-degree photographs centred on either one contain.
HEMIFIELD_CENTRE_DD = 1.3
HEMIFIELD_RADIUS_DD = 1.9


@dataclass(frozen=True)
class Region:
    """A sector of a ring, in retinal coordinates. Angles are anticlockwise from temporal, so 90 is superior."""

    name: str
    ring: Ring
    bisector_degrees: float = 0.0
    span_degrees: float = 360.0
    centre: float = 0.0  # on the x axis
    excluded_radius: float = 0.0  # of a circle about the origin that is not part of the region

    @property
    def needs_y_sign(self) -> bool:
        """Whether the region differs from its mirror image in the x axis."""
        return self.bisector_degrees % 180 != 0

    def contains(self, retinal_xy: Points) -> Bools:
        """Return whether each position in `retinal_xy` lies in the region."""
        offset = retinal_xy - self.centre
        distance = np.abs(offset)
        is_inside = is_in_ring(distance, self.ring)
        if self.span_degrees < 360:
            projection = (offset * np.exp(-1j * np.radians(self.bisector_degrees))).real
            is_inside &= projection >= distance * np.cos(np.radians(self.span_degrees / 2))
        if self.excluded_radius:
            is_inside &= np.abs(retinal_xy) >= self.excluded_radius
        return is_inside

    def trace_outline(self) -> Points:
        """Return the sector's boundary as a closed polygon, ignoring `excluded_radius`."""
        angles = self.bisector_degrees + self.span_degrees * np.linspace(-0.5, 0.5, 61)
        arc = np.exp(1j * np.radians(angles))
        if self.span_degrees == 360 and self.ring[0] == 0:
            return self.centre + self.ring[1] * arc
        return self.centre + np.concatenate([self.ring[1] * arc, self.ring[0] * arc[::-1]])


@dataclass(frozen=True)
class RegionSet:
    """Regions that share one coordinate system, and a lattice of `spacing` on which their areas are sampled."""

    regions: tuple[Region, ...]
    spacing: float

    @cached_property
    def lattice(self) -> Points:
        """Sample positions that cover all regions, shape (row_count, column_count)."""
        radius = max(abs(region.centre) + region.ring[1] for region in self.regions)
        half_count = int(np.ceil(radius / self.spacing))
        steps = (np.arange(-half_count, half_count) + 0.5) * self.spacing
        # The offset keeps samples off the diagonal boundaries, which two sectors would both contain.
        return (steps + self.spacing / 4 + 1j * steps[:, None]).astype(np.complex64)

    @cached_property
    def lattice_membership(self) -> Floats:
        """`compute_membership` of the flattened lattice."""
        return self.compute_membership(self.lattice.ravel())

    def compute_membership(self, retinal_xy: Points) -> Floats:
        """Return 1 where a region contains a position and 0 elsewhere, shape (region_count, position_count)."""
        return np.array([region.contains(retinal_xy) for region in self.regions], np.float32)


MACULAR_REGIONS = RegionSet(  # in millimetres from the fovea
    (
        Region("macula", (0.0, ETDRS_RINGS_MM["outer"][1])),
        Region("macula_central", (0.0, ETDRS_RINGS_MM["inner"][0])),
        *(Region(f"macula_{name}", ring) for name, ring in ETDRS_RINGS_MM.items()),
        *(
            Region(f"macula_{name}_{sector}", ring, degrees, 90)
            for name, ring in ETDRS_RINGS_MM.items()
            for sector, degrees in ETDRS_SECTOR_DEGREES.items()
        ),
    ),
    spacing=0.05,
)
DISC_REGIONS = RegionSet(  # in DD from the disc's centre
    (
        *(
            Region(f"{side}_hemifield", (0.0, HEMIFIELD_RADIUS_DD), degrees, 180, HEMIFIELD_CENTRE_DD, ZONE_A_DD[0])
            for side, degrees in (("superior", 90), ("inferior", -90))
        ),
        *(
            Region(f"zone_{zone}_{quadrant}", ring, degrees, 90)
            for zone, ring in (("b", ZONE_B_DD), ("c", ZONE_C_DD))
            for quadrant, degrees in QUADRANT_DEGREES.items()
        ),
    ),
    spacing=0.03,
)


def place_regions(vasculature: Vasculature, orientation: Orientation) -> list[tuple[RegionSet, RetinalAxes | Missing]]:
    """Return each set of regions with its axes in this photograph, or with the reason why it cannot be placed."""
    if (axes := build_retinal_axes(vasculature, orientation)) is None:
        reason = Missing("no disc" if vasculature.disc is None else "the temporal side is unclear")
        return [(MACULAR_REGIONS, reason), (DISC_REGIONS, reason)]
    fovea = locate_reliable_fovea(vasculature, orientation)
    if isinstance(fovea, Missing):
        return [(MACULAR_REGIONS, fovea), (DISC_REGIONS, axes)]
    macular_axes = replace(axes, origin=fovea, x_axis=(fovea - axes.origin) / DISC_FOVEA_DISTANCE_MM)
    return [(MACULAR_REGIONS, macular_axes), (DISC_REGIONS, axes)]


def trace_region_outlines(vasculature: Vasculature, orientation: Orientation) -> dict[str, Points]:
    """Return the outline, in the photograph's pixels, of each region that can be placed."""
    return {
        region.name: axes.to_photograph(region.trace_outline())
        for region_set, axes in place_regions(vasculature, orientation)
        if isinstance(axes, RetinalAxes)
        for region in region_set.regions
        if axes.has_y_sign or not region.needs_y_sign
    }
