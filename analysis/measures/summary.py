"""Values of the whole image that are aggregated from its vessels, segments and junctions."""

from collections.abc import Mapping

import numpy as np

from retigraph.analysis.measures.windows import Windows
from retigraph.analysis.measures.zones import ZONE_C_DD, is_in_ring
from retigraph.catalogue.measure import Missing, Value
from retigraph.catalogue.vasculature import AVERAGED_CURVE_MEASURES, CLASS_PLURALS
from retigraph.core.arrays import Bools, Floats, Table
from retigraph.core.curves import compute_interquartile_mean
from retigraph.record import MeasureValue


def average_by_weight(values: Floats, weights: Floats, if_empty: Missing) -> float | Missing:
    """Return the weighted mean of the `values` that are not NaN, or `if_empty` if none has a positive weight."""
    is_known = ~np.isnan(values) & (weights > 0)
    return float(np.average(values[is_known], weights=weights[is_known])) if is_known.any() else if_empty


def average_interquartile(values: Floats, if_empty: Missing) -> float | Missing:
    """Return the interquartile mean of the `values` that are not NaN, or `if_empty` if there are none."""
    known = values[~np.isnan(values)]
    return compute_interquartile_mean(known) if known.size else if_empty


def average_windows(windows: Windows, is_selected: Bools, if_empty: Missing) -> float | Missing:
    """Return the tortuosity of the windows marked in `is_selected`, or `if_empty` if there are none."""
    return float(windows.compute_tortuosity(np.where(is_selected, 0, -1), 1)[0]) if is_selected.any() else if_empty


def summarise_curvature(segments: Table, label: str, obstacle: Missing | None) -> dict[str, Value]:
    """Return the length-weighted means over the `segments` with `label`. If `obstacle` is set, all are missing."""
    weights = segments["length_px"] * (segments["label"] == label) * ~np.isnan(segments["tree"])
    too_few = Missing(f"too few {CLASS_PLURALS[label]}")
    return {
        f"{label}_{name}": obstacle or average_by_weight(segments[name], weights, too_few)
        for name in AVERAGED_CURVE_MEASURES
    }


def summarise_tortuosity(
    windows: Windows, has_label: Bools, label: str, obstacle: Missing | None, zone_obstacle: Missing | None
) -> dict[str, Value]:
    """Return the tortuosity of the vessels marked in `has_label`, in the whole field and in zone C.

    `obstacle` makes the whole-field value missing, and `zone_obstacle` the value of zone C.
    """
    too_few = Missing(f"too few {CLASS_PLURALS[label]}")
    is_selected = has_label[windows.vessel]
    in_zone_c = is_in_ring(windows.distance_dd, ZONE_C_DD)
    return {
        f"{label}_tortuosity": obstacle or average_windows(windows, is_selected, too_few),
        f"{label}_tortuosity_zone_c": zone_obstacle or average_windows(windows, is_selected & in_zone_c, too_few),
    }


def summarise_branching(
    junctions: Table, label: str, obstacle: Missing | None, zone_obstacle: Missing | None
) -> dict[str, Value]:
    """Return the branching angle and coefficient of `label`, in the whole field and in zone C.

    `obstacle` makes the whole-field values missing, and `zone_obstacle` the values of zone C.
    """
    none_found = Missing(f"no clear bifurcation of {CLASS_PLURALS[label]}")
    has_label = junctions["label"] == label
    in_zone_c = is_in_ring(junctions["distance_dd"], ZONE_C_DD)
    return {
        f"{label}_{name}{suffix}": reason or average_interquartile(junctions[name][is_selected], none_found)
        for suffix, reason, is_selected in (
            ("", obstacle, has_label),
            ("_zone_c", zone_obstacle, has_label & in_zone_c),
        )
        for name in ("branching_angle", "branching_coefficient")
    }


def summarise_network(tables: dict[str, Table], windows: Windows) -> dict[str, Value]:
    """Return the tortuosity of all vessels together, and the counts of trees, bifurcations and crossings."""
    return {
        "tortuosity": average_windows(windows, np.ones(len(windows.vessel), bool), Missing("too few vessels")),
        "trees": len(tables["trees"]["id"]),
        "bifurcations": int((tables["junctions"]["kind"] == "bifurcation").sum()),
        "crossings": len(tables["crossings"]["tree"]),
    }


def split_missing_values(values: Mapping[str, Value]) -> tuple[dict[str, MeasureValue], dict[str, str]]:
    """Return `values` with None in place of each `Missing`, and the reason for each of those by name."""
    reasons = {name: value.reason for name, value in values.items() if isinstance(value, Missing)}
    return {name: None if isinstance(value, Missing) else value for name, value in values.items()}, reasons
