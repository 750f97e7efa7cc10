"""The tracing steps, in order."""

from retigraph.core.arrays import Pixels
from retigraph.core.errors import InputError
from retigraph.graph import Scene, estimate_disc_diameter
from retigraph.ingest.segmentation.evidence import Evidence
from retigraph.ingest.tracing.gaps import bridge_gaps
from retigraph.ingest.tracing.maps import VesselMaps
from retigraph.ingest.tracing.overlaps import duplicate_overlapping_strands
from retigraph.ingest.tracing.pruning import prune_false_vessels
from retigraph.ingest.tracing.repair import merge_split_crossings, prune_spurs
from retigraph.ingest.tracing.skeleton import close_narrow_gaps, fill_small_holes, threshold_vessels, trace_skeleton
from retigraph.ingest.tracing.splitting import split_at_disc_margin, split_class_changes, split_hairpins
from retigraph.ingest.tracing.strands import Strand

MAX_SEGMENTS = 10_000  # a healthy retina has fewer than 1,500


def trace_vessels(scene: Scene, field: Pixels, evidence: Evidence) -> tuple[list[Strand], VesselMaps, Pixels]:
    """Trace the vessels in `evidence`, within the 0/1 `field` of view.

    Return the strands, the maps that they index, and the 0/1 mask of the vessels that were kept. Raise InputError if
    the skeleton has more than MAX_SEGMENTS strands.
    """
    maps = build_vessel_maps(scene, evidence)
    disc_centre = scene.frame.from_photograph(scene.disc.centre) if scene.disc else None
    strands = trace_skeleton(maps.mask)
    if len(strands) > MAX_SEGMENTS:
        raise InputError(f"the vessels break into {len(strands):,} segments; the limit is {MAX_SEGMENTS:,}")
    strands = repair_strands(strands, maps, disc_centre)
    mask = maps.mask
    if not scene.has_vessel_mask:
        strands, mask = prune_false_vessels(strands, maps, field, disc_centre)
    strands = split_hairpins(split_class_changes(strands, maps), maps)
    if disc_centre is not None:
        strands = split_at_disc_margin(strands, maps, disc_centre)
    return strands, maps, mask


def build_vessel_maps(scene: Scene, evidence: Evidence) -> VesselMaps:
    """Threshold the vessel probability and fill the mask's small defects."""
    disc_diameter = estimate_disc_diameter(scene.disc, scene.frame) / scene.frame.pixel_size
    mask = threshold_vessels(evidence.vessel, scene.has_vessel_mask)
    if scene.has_vessel_mask:
        mask = close_narrow_gaps(mask, evidence, disc_diameter)
    return VesselMaps(evidence, fill_small_holes(mask, disc_diameter), disc_diameter)


def repair_strands(strands: list[Strand], maps: VesselMaps, disc_centre: complex | None) -> list[Strand]:
    """Merge split crossings, duplicate overlaps and bridge gaps."""
    strands = merge_split_crossings(prune_spurs(strands, maps), maps)
    strands = split_class_changes(duplicate_overlapping_strands(strands, maps), maps)
    strands = bridge_gaps(strands, maps, disc_centre)
    return merge_split_crossings(prune_spurs(strands, maps), maps)
