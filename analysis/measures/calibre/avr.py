"""CRAE, CRVE and AVR from the trunks of zones B and C."""

from dataclasses import dataclass

import numpy as np

from retigraph.analysis.labelling import Labelling
from retigraph.analysis.measures.calibre.equivalents import (
    KNUDTSON_VESSEL_COUNT,
    MIN_VESSEL_COUNT,
    compute_knudtson_equivalent,
)
from retigraph.analysis.measures.calibre.occlusion import has_occluded_trunk
from retigraph.analysis.measures.calibre.trunks import Trunk, find_zone_trunks
from retigraph.analysis.measures.calibre.uncertainty import compute_avr_doubt, estimate_avr_interval
from retigraph.analysis.measures.paths import VesselPaths
from retigraph.analysis.quality.gate import find_obstacle
from retigraph.analysis.vasculature import Vasculature
from retigraph.catalogue.measure import Missing, Value
from retigraph.catalogue.vasculature import CLASS_PLURALS
from retigraph.core.arrays import Floats, Table

EQUIVALENT_NAMES = {"artery": "crae", "vein": "crve"}
# Of the widest artery to the next. In 1 of 197 training photographs an artery exceeds this and is wider than all veins.
MAX_ARTERY_WIDTH_RATIO = 1.3
MAX_INTERVAL_RATIO = 1.8  # of `avr_high` to `avr_low`; about the range of AVR in the population

type TrunksByLabel = dict[str, list[Trunk]]


@dataclass(frozen=True)
class CalibreMeasures:
    """The calibre values of the image, and the calibre columns of its vessels and segments."""

    image: dict[str, Value]
    vessels: Table
    segments: Table


def measure_calibre(
    vasculature: Vasculature, labelling: Labelling, paths: VesselPaths, zone_b_visible: Value
) -> CalibreMeasures:
    """Measure the equivalents of zones B and C. An excluded vessel keeps its width, but enters no equivalent."""
    probability = labelling.artery_probability
    is_excluded = paths.sum_segments(vasculature.select_segments(vasculature.excluded)) > 0
    zone_b_trunks, zone_c_trunks = find_zone_trunks(vasculature, labelling.forest, paths)
    included_b = [trunk for trunk in zone_b_trunks if not is_excluded[trunk.vessel]]
    included_c = [trunk for trunk in zone_c_trunks if not is_excluded[trunk.vessel]]
    by_label = group_by_label(included_b, probability)
    obstacle = find_calibre_obstacle(vasculature, labelling, zone_b_trunks, by_label)
    avr = compute_equivalents(by_label, "zone B", obstacle)["avr"]
    uncertainty = measure_uncertainty(included_b, probability, avr, zone_b_visible)
    if isinstance(avr, float) and isinstance(uncertainty["avr_low"], Missing):
        obstacle = uncertainty["avr_low"]
    image = compute_equivalents(by_label, "zone B", obstacle) | uncertainty
    image |= compute_equivalents(group_by_label(included_c, probability), "zone C", obstacle, "_zone_c")
    avr_trunks: list[Trunk] = []
    for label, trunks in by_label.items():
        used = [] if isinstance(image[f"{EQUIVALENT_NAMES[label]}_px"], Missing) else trunks
        image[f"zone_b_{CLASS_PLURALS[label]}"] = len(trunks)
        image[f"{label}_widths_px"] = [trunk.width_px for trunk in used]
        avr_trunks += used[:KNUDTSON_VESSEL_COUNT]
    vessel_rows = [[trunk.vessel] for trunk in zone_b_trunks]
    segment_rows = [trunk.segments for trunk in zone_b_trunks]
    return CalibreMeasures(
        image,
        build_trunk_columns(len(paths), vessel_rows, zone_b_trunks, avr_trunks) | {"excluded": is_excluded},
        build_trunk_columns(len(vasculature.point_groups), segment_rows, zone_b_trunks, avr_trunks),
    )


def measure_uncertainty(
    trunks: list[Trunk], artery_probability: Floats, avr: Value, zone_b_visible: Value
) -> dict[str, Value]:
    """Return `avr_low`, `avr_high` and `avr_doubt`. The interval is missing if it exceeds `MAX_INTERVAL_RATIO`."""
    if not isinstance(avr, float) or not isinstance(zone_b_visible, float):
        return dict.fromkeys(("avr_low", "avr_high", "avr_doubt"), avr)
    low, high = estimate_avr_interval(trunks, artery_probability, avr, zone_b_visible)
    doubt = compute_avr_doubt(trunks, artery_probability, avr)
    if high > MAX_INTERVAL_RATIO * low:  # `avr_doubt` is kept, so that the image enters the review queue
        ambiguous = Missing("the widest vessels cannot be told apart as arteries and veins")
        return {"avr_low": ambiguous, "avr_high": ambiguous, "avr_doubt": doubt}
    return {"avr_low": low, "avr_high": high, "avr_doubt": doubt}


def build_trunk_columns(
    row_count: int, trunk_rows: list[list[int]], trunks: list[Trunk], avr_trunks: list[Trunk]
) -> Table:
    """Return `zone_b_width_px` and `in_avr` for a table in which `trunks[i]` occupies the rows `trunk_rows[i]`."""
    width = np.full(row_count, np.nan)
    in_avr = np.zeros(row_count, bool)
    for rows, trunk in zip(trunk_rows, trunks, strict=True):
        width[rows] = trunk.width_px
        in_avr[rows] = trunk in avr_trunks
    return {"zone_b_width_px": width, "in_avr": in_avr}


def group_by_label(trunks: list[Trunk], artery_probability: Floats) -> TrunksByLabel:
    """Group `trunks` by their tree's `artery_probability`, omitting those whose label is unknown."""
    return {
        "artery": [trunk for trunk in trunks if artery_probability[trunk.tree] > 0.5],
        "vein": [trunk for trunk in trunks if artery_probability[trunk.tree] < 0.5],
    }


def find_calibre_obstacle(
    vasculature: Vasculature, labelling: Labelling, trunks: list[Trunk], by_label: TrunksByLabel
) -> Missing | None:
    """Return the reason why the error of any equivalent would exceed the variation between people, if there is one."""
    if labelling.unlabelled_reason:
        return labelling.unlabelled_reason
    if vasculature.disc is None:
        return Missing("no disc")
    if vasculature.measure_edge_distance(vasculature.centre) < 0.5:  # no vessel on that side is visible
        return Missing("the edge of the field cuts the disc")
    if has_outlying_artery(vasculature, labelling, by_label):
        return Missing("one artery is implausibly wide, so probably a vein or two vessels")
    if quality_obstacle := find_obstacle(vasculature, "avr"):
        return quality_obstacle
    if not vasculature.graph.scene.has_vessel_mask and has_occluded_trunk(vasculature, labelling, trunks):
        return Missing("a main vessel is hidden in zone B")
    return None


def has_outlying_artery(vasculature: Vasculature, labelling: Labelling, by_label: TrunksByLabel) -> bool:
    """Return whether the widest artery is implausibly wide, and neither a mask nor a grader confirms its label."""
    arteries = by_label["artery"]
    veins = by_label["vein"]
    if len(arteries) < 2 or not veins or vasculature.graph.scene.has_av_mask or labelling.corrected[arteries[0].tree]:
        return False
    return arteries[0].width_px > max(veins[0].width_px, MAX_ARTERY_WIDTH_RATIO * arteries[1].width_px)


def compute_equivalents(
    by_label: TrunksByLabel, zone_name: str, obstacle: Missing | None, suffix: str = ""
) -> dict[str, Value]:
    """Return Knudtson's CRAE, CRVE and AVR, with `suffix` in their names. If `obstacle` is set, all are missing."""

    def compute_equivalent(label: str) -> float | Missing:
        if obstacle:
            return obstacle
        if len(by_label[label]) < MIN_VESSEL_COUNT:
            return Missing(f"fewer than {MIN_VESSEL_COUNT} {CLASS_PLURALS[label]} in {zone_name}")
        return compute_knudtson_equivalent([trunk.width_px for trunk in by_label[label]], label)

    crae = compute_equivalent("artery")
    crve = compute_equivalent("vein")
    avr = crae if isinstance(crae, Missing) else crve if isinstance(crve, Missing) else crae / crve
    return {f"crae{suffix}_px": crae, f"crve{suffix}_px": crve, f"avr{suffix}": avr}
