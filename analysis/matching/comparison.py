"""Comparison of two analysed photographs of one eye: registration, vessel matching, and the measured change."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

import numpy as np

from retigraph.analysis.corrections import build_corrected_vasculature
from retigraph.analysis.matching.registration import register_graphs
from retigraph.analysis.matching.tortuosity_change import (
    TortuosityChange,
    measure_tortuosity_changes,
    pool_tortuosity_changes,
)
from retigraph.analysis.matching.vessel_matching import (
    VesselMatch,
    VesselPoints,
    find_absent_vessels,
    match_vessels,
    select_unique_matches,
)
from retigraph.analysis.matching.width_change import (
    CalibreChange,
    WidthChange,
    measure_width_change,
    pool_width_changes,
)
from retigraph.analysis.measures.summary import split_missing_values
from retigraph.catalogue.measure import Missing, Value
from retigraph.core.arrays import Floats
from retigraph.core.errors import InputError
from retigraph.core.warp import Warp
from retigraph.record import Record, format_missing_reasons

BOUND_SUFFIXES = ("", "_low", "_high")
NO_COMMON_WIDTH = Missing("too few points have a width in both photographs")
NO_COMMON_WINDOW = Missing("the stretch in common is too short")
TORTUOSITY_LABELS = {"tortuosity_change": None, "artery_tortuosity_change": "artery", "vein_tortuosity_change": "vein"}


class MatchedVessel(TypedDict):
    """A vessel that both photographs show: a row of `Comparison.vessels`, and the properties of `SAME_AS`."""

    first: int
    second: int
    name: str | None
    label: str | None
    labels_differ: bool
    overlap: float
    width_ratio: float | None
    width_ratio_low: float | None
    width_ratio_high: float | None
    tortuosity_change: float | None
    tortuosity_change_low: float | None
    tortuosity_change_high: float | None
    missing: str | None


class UnmatchedVessel(TypedDict):
    """A vessel that only one photograph shows: a row of `Comparison.unmatched`."""

    photograph: Literal["first", "second"]
    id: int
    name: str | None
    label: str
    in_view: bool


@dataclass(frozen=True)
class PairComparison:
    """The result of comparing two photographs. `values` has the changes of the whole eye, by name."""

    values: dict[str, Any]
    warp: Warp = field(repr=False)
    matches: list[MatchedVessel] = field(repr=False)
    unmatched_vessels: list[UnmatchedVessel] = field(repr=False)
    missing_reasons: dict[str, str] = field(default_factory=dict, repr=False)  # by the name of each null in `values`


def compare_records(first: Record, second: Record) -> PairComparison | None:
    """Compare two images; return None if they cannot be registered.

    Raises
    ------
    InputError
        If either has not been analysed.
    """
    first_points = build_vessel_points(first)
    second_points = build_vessel_points(second)
    if (registration := register_graphs(first_points.centrelines, second_points.centrelines)) is None:
        return None
    for record in (first, second):
        if not record.tables.get("vessels"):  # a graph that registers has vessels, unless an older release analysed it
            raise InputError(f"{record.identity.image} has no table of vessels yet; `retigraph analyze` makes it")
    warp = registration.warp
    matches = match_vessels(first_points, second_points, warp)
    unique_matches = select_unique_matches(matches)
    widths = {match: measure_width_change(first_points, second_points, warp, match) for match in matches}
    tortuosities = measure_tortuosity_changes(first_points, second_points, warp, matches)
    calibre = pool_width_changes([change for match, change in widths.items() if change and not match.excluded])
    values = summarise_calibre_change(calibre, first.measures.get_number("avr"), second.measures.get_number("avr"))
    values |= summarise_tortuosity_change(tortuosities)
    values["error_px"] = registration.error_px
    values["labels_differ"] = sum(match.labels_differ and match.in_avr for match in unique_matches)
    rows = [
        describe_match(match, unique_matches, widths[match], tortuosities.get(match), calibre.blur_coefficient)
        for match in unique_matches
    ]
    unmatched = list_unmatched_vessels(first_points, second_points, warp)
    return PairComparison(flatten_values(values), warp, rows, unmatched, split_missing_values(values)[1])


def build_vessel_points(record: Record) -> VesselPoints:
    """Return the vessels of `record`, on its corrected graph."""
    vasculature = build_corrected_vasculature(record)
    return VesselPoints.from_tables(vasculature, record.tables.get("vessels", []), record.tables.get("segments", []))


def list_unmatched_vessels(first: VesselPoints, second: VesselPoints, warp: Warp) -> list[UnmatchedVessel]:
    """Return the vessels of each photograph that the other lacks."""
    photographs: tuple[Literal["first", "second"], ...] = ("first", "second")
    only_first = find_absent_vessels(first, warp(first.xy), second.centrelines)
    only_second = find_absent_vessels(second, warp.invert_points(second.xy), first.centrelines)
    return [
        UnmatchedVessel(photograph=photograph, id=vessel.id, name=vessel.name, label=vessel.label, in_view=in_view)
        for photograph, absent in zip(photographs, (only_first, only_second), strict=True)
        for vessel, in_view in absent
    ]


def flatten_values(values: dict[str, Value]) -> dict[str, Any]:
    """Return `values` with None in place of each `Missing`, and their reasons as text under "missing"."""
    known, reasons = split_missing_values(values)
    return known | {"missing": format_missing_reasons(reasons)}


def expand_interval(name: str, bounds: Floats | Missing) -> dict[str, Value]:
    """Return `bounds` under the keys `name`, `name_low` and `name_high`."""
    values = [bounds] * len(BOUND_SUFFIXES) if isinstance(bounds, Missing) else bounds.tolist()
    return {name + suffix: value for suffix, value in zip(BOUND_SUFFIXES, values, strict=True)}


def summarise_calibre_change(
    calibre: CalibreChange, first_avr: float | None, second_avr: float | None
) -> dict[str, Value]:
    """Return the eye's width ratios and its change of AVR, each with its interval."""
    ratios = {
        name: estimate if isinstance(estimate, Missing) else np.exp(estimate.bounds)
        for name, estimate in calibre.log_ratios.items()
    }
    return (
        expand_interval("avr_change", compute_avr_change(ratios["avr"], first_avr, second_avr))
        | expand_interval("avr_ratio", ratios["avr"])
        | expand_interval("artery_width_ratio", ratios["artery"])
        | expand_interval("vein_width_ratio", ratios["vein"])
    )


def compute_avr_change(ratio: Floats | Missing, first_avr: float | None, second_avr: float | None) -> Floats | Missing:
    """Convert the paired `ratio` of AVRs to a difference, from a baseline AVR to which both photographs contribute."""
    if isinstance(ratio, Missing):
        return ratio
    baselines = [avr for avr in (first_avr, second_avr and second_avr / ratio[0]) if avr]
    return np.exp(np.log(baselines).mean()) * (ratio - 1) if baselines else Missing("neither photograph has an AVR")


def summarise_tortuosity_change(changes: dict[VesselMatch, TortuosityChange]) -> dict[str, Value]:
    """Return the eye's change of tortuosity, for all vessels and for each label, with intervals."""
    values: dict[str, Value] = {}
    for name, label in TORTUOSITY_LABELS.items():
        pooled = pool_tortuosity_changes([change for match, change in changes.items() if label in (None, match.label)])
        values |= expand_interval(name, pooled if isinstance(pooled, Missing) else pooled.bounds)
    return values


def describe_match(
    match: VesselMatch,
    all_matches: list[VesselMatch],
    width: WidthChange | None,
    tortuosity: TortuosityChange | None,
    blur_coefficient: float,
) -> MatchedVessel:
    """Return the row of `match`. Its name is the first vessel's, or else the second's if no other match has that."""
    is_second_name_free = all(other.first.name != match.second.name for other in all_matches)
    width_ratio = np.exp(width.estimate_log_ratio(blur_coefficient).bounds) if width else NO_COMMON_WIDTH
    changes = expand_interval("width_ratio", width_ratio)
    changes |= expand_interval("tortuosity_change", tortuosity.estimate.bounds if tortuosity else NO_COMMON_WINDOW)
    values = flatten_values(changes)
    return MatchedVessel(
        first=match.first.id,
        second=match.second.id,
        name=match.first.name or (match.second.name if is_second_name_free else None),
        label=match.label,
        labels_differ=match.labels_differ,
        overlap=match.overlap,
        width_ratio=values["width_ratio"],
        width_ratio_low=values["width_ratio_low"],
        width_ratio_high=values["width_ratio_high"],
        tortuosity_change=values["tortuosity_change"],
        tortuosity_change_low=values["tortuosity_change_low"],
        tortuosity_change_high=values["tortuosity_change_high"],
        missing=values["missing"],
    )
