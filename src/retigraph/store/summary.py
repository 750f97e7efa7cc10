"""The properties of an image's `Summary` node: what the library's queries need from its junctions and vessels.

Reading the parts of 100,000 images takes minutes. The summary is rewritten with each analysis. A stored list cannot
contain null, so 0 stands for a missing value in the lists that are aligned with others.
"""

from collections.abc import Mapping, Sequence
from statistics import median

from retigraph.catalogue.vasculature import RINGS_PER_DD
from retigraph.core.grouping import group_by
from retigraph.graph import LABELS
from retigraph.record import TableRow

# `junction_exponent` is omitted: it is null at bifurcations with wide daughters, which would bias its median.
BIFURCATION_MEASURES = ("branching_angle", "asymmetry_ratio", "branching_coefficient", "optimality_ratio")

type SummaryProperties = dict[str, int | Sequence[float | str] | None]


def build_summary(tables: Mapping[str, Sequence[TableRow]]) -> SummaryProperties:
    """Return the properties that are derived from an image's `tables`."""
    junctions = tables.get("junctions", ())
    return (
        summarise_bifurcations(junctions)
        | count_bifurcations_by_zone(junctions)
        | summarise_crossings(junctions)
        | summarise_branch_orders(tables.get("segments", ()))
        | summarise_named_vessels(tables.get("vessels", ()))
    )


def collect_values(rows: Sequence[TableRow], column: str) -> list[float]:
    """Return the non-null values of `column`, sorted."""
    return sorted(row[column] for row in rows if row[column] is not None)


def summarise_bifurcations(junctions: Sequence[TableRow]) -> SummaryProperties:
    """Return the counts and medians of `BIFURCATION_MEASURES` for each label; None if it has no bifurcation."""
    by_label = group_by((row for row in junctions if row["branching_angle"] is not None), lambda row: row["label"])
    properties: SummaryProperties = {}
    for label in LABELS:
        columns = [collect_values(by_label[label], name) for name in BIFURCATION_MEASURES if label in by_label]
        properties[f"{label}_bifurcation_counts"] = [len(values) for values in columns] or None
        properties[f"{label}_bifurcation_medians"] = [median(values or [0.0]) for values in columns] or None
    return properties


def count_bifurcations_by_zone(junctions: Sequence[TableRow]) -> SummaryProperties:
    """Return the number of bifurcations in zones A, B and C (which contains B); None if there is no disc."""
    zones = [row["zone"] for row in junctions if row["kind"] == "bifurcation"]
    counts = [zones.count("A"), zones.count("B"), zones.count("B") + zones.count("C")]
    return {"bifurcations_by_zone": None if None in zones else counts}


def summarise_crossings(junctions: Sequence[TableRow]) -> SummaryProperties:
    """Return the number of crossings and their known angles."""
    crossings = [row for row in junctions if row["kind"] == "crossing"]
    return {"crossings": len(crossings), "crossing_angles": collect_values(crossings, "crossing_angle")}


def summarise_branch_orders(segments: Sequence[TableRow]) -> SummaryProperties:
    """Return aligned lists with one entry for each label and branch order that has a segment with a width."""
    measured = (row for row in segments if row["branch_order"] is not None and row["width_px"] is not None)
    groups = group_by(measured, lambda row: (row["label"], row["branch_order"]))
    return {
        "order_labels": [label for label, _ in groups],
        "orders": [order for _, order in groups],
        "order_segments": [len(rows) for rows in groups.values()],
        "order_lengths_px": [sum(row["length_px"] for row in rows) for rows in groups.values()],
        "order_areas_px": [sum(row["length_px"] * row["width_px"] for row in rows) for rows in groups.values()],
    }


def summarise_named_vessels(vessels: Sequence[TableRow]) -> SummaryProperties:
    """Return aligned lists with one entry for each named vessel, sorted by name.

    Each ring has its own list, such as `widths_at_20` for 2 DD, because Neo4j reads long lists slowly.
    """
    named = sorted((row for row in vessels if row["name"]), key=lambda row: row["name"])
    profiles = [
        {round(RINGS_PER_DD * dd): width for dd, width in zip(row["distance_dd"], row["profile_px"], strict=True)}
        for row in named
    ]
    rings = sorted({ring for profile in profiles for ring in profile})
    return {
        **{f"widths_at_{ring}": [profile.get(ring, 0.0) for profile in profiles] for ring in rings},
        "names": [row["name"] for row in named],
        "tapers": [row["taper"] or 0.0 for row in named],
        "has_taper": [row["taper"] is not None for row in named],
        "tortuosities": [row["tortuosity"] or 0.0 for row in named],
    }
