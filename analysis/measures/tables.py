"""Assembly of all vessel measures of one image: its own values, and the tables of its parts."""

from dataclasses import dataclass

import numpy as np

from retigraph.analysis.labelling import Labelling
from retigraph.analysis.measures import arcades, density, junction, landmarks, summary, tree, vessel
from retigraph.analysis.measures.atlas import build_atlas_map
from retigraph.analysis.measures.calibre.avr import CalibreMeasures, measure_calibre
from retigraph.analysis.measures.orientation import Orientation
from retigraph.analysis.measures.paths import VesselPaths, build_vessel_paths
from retigraph.analysis.measures.regions import RegionInputs, measure_regions
from retigraph.analysis.measures.windows import Windows, build_windows, smooth_vessels
from retigraph.analysis.vasculature import Vasculature
from retigraph.catalogue.measure import Missing, Value
from retigraph.catalogue.vasculature import AVERAGED_CURVE_MEASURES
from retigraph.core.arrays import Bools, Ints, Table
from retigraph.graph import ARTERY, LABELS, VEIN

COUNT_MEASURES = ("trees", "bifurcations", "crossings", "zone_b_arteries", "zone_b_veins")
# The values that are derived from each pixel value once the scale is known. They share its reason for being null.
DERIVED_MEASURES = {
    "crae_px": ("crae_um", "crae_hubbard_um", "crae_bennett_um", "avr_hubbard"),
    "crve_px": ("crve_um", "crve_hubbard_um", "crve_bennett_um", "avr_hubbard"),
    **{f"{name}_px": (f"{name}_um",) for name in ("crae_zone_c", "crve_zone_c", "disc_fovea_distance")},
}


@dataclass(frozen=True)
class Vessels:
    """The trees divided into vessels, with the intermediate results that several measures share."""

    paths: VesselPaths
    labels: Ints  # per vessel
    windows: Windows
    curve_columns: Table  # per vessel
    quadrant: Ints  # per vessel
    is_main: Bools  # per vessel: whether it is the main artery or vein of its quadrant


@dataclass(frozen=True)
class VascularMeasures:
    """The tables of the catalogue's `PARTS`, the image's own values, and its atlas map."""

    tables: dict[str, Table]
    values: dict[str, Value]
    atlas_map: bytes | None


def measure_vasculature(vasculature: Vasculature, labelling: Labelling, orientation: Orientation) -> VascularMeasures:
    """Compute every measure of the labelled trees."""
    vessels = build_vessels(vasculature, labelling, orientation)
    grid = density.build_coverage_grid(vasculature)
    values = density.measure_zone_visibility(vasculature, grid) | density.measure_density(vasculature, labelling, grid)
    calibre = measure_calibre(vasculature, labelling, vessels.paths, values["zone_b_visible"])
    tables = build_part_tables(vasculature, labelling, orientation, vessels, calibre)
    region_inputs = RegionInputs(vasculature, labelling, vessels.windows, grid)
    tables["regions"] = measure_regions(region_inputs, orientation)
    values |= calibre.image | summary.summarise_network(tables, vessels.windows)
    values |= summarise_classes(vasculature, labelling, orientation, vessels, tables)
    values |= landmarks.measure_disc_fovea_line(vasculature, orientation)
    values["cup_to_disc"] = landmarks.measure_cup_to_disc(vasculature)
    for source, names in DERIVED_MEASURES.items():
        if isinstance(values[source], Missing):
            values |= dict.fromkeys(names, values[source])
    if not len(vasculature.point_groups):
        values |= dict.fromkeys(COUNT_MEASURES, Missing("no vessels"))
    return VascularMeasures(tables, values, build_atlas_map(region_inputs, orientation))


def build_vessels(vasculature: Vasculature, labelling: Labelling, orientation: Orientation) -> Vessels:
    """Divide the trees into vessels, measure their curvature, and select the main vessels."""
    paths = build_vessel_paths(vasculature, labelling.forest, labelling.primary)
    labels = labelling.label[paths.first_segment]
    smoothed = smooth_vessels(vasculature, paths.point_indices, paths.point_groups)
    windows = build_windows(vasculature, smoothed)
    curve_columns = tree.compute_curve_columns(vasculature, smoothed.xy, smoothed.point_groups)
    curve_columns["tortuosity"] = windows.compute_tortuosity(windows.vessel, len(paths))
    quadrant, is_main = arcades.find_main_vessels(vasculature, paths, labels, orientation.temporal)
    return Vessels(paths, labels, windows, curve_columns, quadrant, is_main)


def build_part_tables(
    vasculature: Vasculature, labelling: Labelling, orientation: Orientation, vessels: Vessels, calibre: CalibreMeasures
) -> dict[str, Table]:
    """Return the tables of trees, vessels, segments, junctions and crossings."""
    forest = labelling.forest
    paths = vessels.paths
    is_required = vessels.is_main | ~np.isnan(calibre.vessels["zone_b_width_px"]) | calibre.vessels["excluded"]
    vessel_ids = vessel.assign_vessel_ids(vasculature, paths, is_required)
    vessel_columns = {
        "label": np.array(LABELS)[vessels.labels],
        "tree": forest.tree[paths.first_segment] + 1,
        **arcades.name_vessels(orientation, vessels.quadrant, vessels.is_main, vessels.labels),
        **vessel.compute_vessel_columns(vasculature, paths),
        **calibre.vessels,
        **{name: vessels.curve_columns[name] for name in ("tortuosity", *AVERAGED_CURVE_MEASURES)},
    }
    segments = tree.compute_segment_columns(vasculature, labelling, orientation, paths)
    trees = tree.compute_tree_columns(vasculature, labelling, orientation, segments)
    trees |= tree.compute_tree_tortuosity(forest, paths, vessels.windows, vessels.curve_columns)
    junctions, crossings = junction.build_junction_tables(vasculature, labelling, orientation)
    return {
        "trees": tree.null_short_trees(vasculature, trees),
        "vessels": vessel.select_stored_vessels(paths, vessel_ids, vessel_columns),
        "segments": segments | calibre.segments | {"vessel": paths.broadcast_to_segments(vessel_ids)},
        "junctions": junctions,
        "crossings": crossings,
    }


def summarise_classes(
    vasculature: Vasculature, labelling: Labelling, orientation: Orientation, vessels: Vessels, tables: dict[str, Table]
) -> dict[str, Value]:
    """Return the image's curvature, tortuosity, branching and arcade angle, for arteries and for veins."""
    unlabelled = labelling.unlabelled_reason
    unlabelled_or_no_disc = unlabelled or (Missing("no disc") if vasculature.disc is None else None)
    is_arcade = vessels.is_main & np.isin(vessels.quadrant, arcades.TEMPORAL_QUADRANTS)
    values: dict[str, Value] = {}
    for code in (ARTERY, VEIN):
        label = LABELS[code]
        has_label = vessels.labels == code
        values |= summary.summarise_curvature(tables["segments"], label, unlabelled_or_no_disc)
        values |= summary.summarise_tortuosity(vessels.windows, has_label, label, unlabelled, unlabelled_or_no_disc)
        values |= summary.summarise_branching(tables["junctions"], label, unlabelled, unlabelled_or_no_disc)
        values[f"{label}_arcade_angle"] = unlabelled or arcades.measure_arcade_angle(
            vasculature, vessels.paths, np.flatnonzero(is_arcade & has_label), orientation.temporal
        )
    return values
