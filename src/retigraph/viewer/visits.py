"""Two visits of one eye, in the earlier photograph's coordinates."""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from retigraph.core.arrays import Floats, Pixels
from retigraph.core.errors import InputError
from retigraph.output import pictures
from retigraph.output.csv_writer import to_json_value
from retigraph.viewer.image_view import encode_points
from retigraph.viewer.session import JsonObject
from retigraph.workflows.result import Result
from retigraph.workflows.study.compare import Comparison, compare

WARP_GRID_SPACING_PX = 8  # the transform is smooth, so it is evaluated on a grid and interpolated


def sort_visits(first: Result, second: Result) -> tuple[Result, Result]:
    """Return the earlier visit first; or the arguments as given, if their order is unknown."""
    first_order = first.acquisition.visit_order
    second_order = second.acquisition.visit_order
    is_reversed = first_order is not None and second_order is not None and first_order > second_order
    return (second, first) if is_reversed else (first, second)


def describe_visits(first: Result, second: Result) -> JsonObject:
    """Return both visits, warnings about them, and their `changes`, which are None if they cannot be registered."""
    warnings = [warning for result in (first, second) for warning in list_warnings(result)]
    changes = None
    try:
        changes = describe_changes(first, compare(first, second))
    except InputError as error:
        warnings.append(f"Shown side by side, because {error}.")
    return {"first": describe_visit(first), "second": describe_visit(second), "warnings": warnings, "changes": changes}


def list_warnings(result: Result) -> list[str]:
    warnings = []
    if not result.verdict.gradable:
        warnings.append(
            f"{result.identity.image} is not gradable ({result.verdict.reason}), so these changes are unreliable."
        )
    if link_warning := result.review.link_warning:
        warnings.append(f"{result.identity.image}: {link_warning}.")
    return warnings


def describe_visit(result: Result) -> JsonObject:
    values = {name: to_json_value(result.values.get(name)) for name in ("dataset", "image", "visit", "avr")}
    return values | {"size": [result.identity.width, result.identity.height]}


def describe_estimate(values: Mapping[str, Any], name: str) -> JsonObject | None:
    """Return the value `name` with its 95% interval, or None if it is null."""
    if values[name] is None:
        return None
    return {"value": values[name], "low": values[f"{name}_low"], "high": values[f"{name}_high"]}


def describe_changes(first: Result, comparison: Comparison) -> JsonObject:
    """Return the change in AVR, and each matched vessel's changes and centrelines. Named vessels come first."""
    graph = first.build_vasculature().graph
    centrelines = graph.point_groups.split(graph.xy)
    segments_by_vessel = {row["id"]: row["segments"] for row in first.tables["vessels"]}

    def describe_vessel(match: Mapping[str, Any]) -> JsonObject:
        polylines = [encode_points(centrelines[segment]) for segment in segments_by_vessel[match["first"]]]
        longest = max(polylines, key=len)
        return {
            "id": match["first"],
            **{name: match[name] for name in ("name", "label", "labels_differ")},
            **{name: describe_estimate(match, name) for name in ("width_ratio", "tortuosity_change")},
            "polylines": polylines,
            "position": longest[len(longest) // 2],
        }

    matches = to_json_value(comparison.vessels.sort_values(["name", "first"]).to_dict("records"))
    return {
        "avr_change": describe_estimate(comparison.values, "avr_change"),
        "avr_change_missing_reason": comparison.missing_reasons.get("avr_change"),
        "error_px": comparison.error_px,
        "vessels": list(map(describe_vessel, matches)),
    }


def align_photograph(first: Result, second: Result) -> Pixels | None:
    """Return the second photograph warped onto the first, or None if its file has moved."""
    rgb = pictures.read_measured_photograph(second.values)
    if rgb is None:
        return None
    scene = first.build_vasculature().graph.scene
    size = (scene.width, scene.height)
    grid = np.stack(np.meshgrid(*map(compute_cell_centres, size)), axis=-1)
    sources = compare(first, second).transform(grid.reshape(-1, 2)).reshape(grid.shape).astype(np.float32)
    warped: Pixels = cv2.remap(rgb, cv2.resize(sources, size), None, cv2.INTER_LINEAR)
    return warped


def compute_cell_centres(side_px: int) -> Floats:
    """Return the grid's coordinates along one axis, which are where `cv2.resize` assumes its samples to be."""
    cell_count = side_px // WARP_GRID_SPACING_PX
    return (np.arange(cell_count) + 0.5) * side_px / cell_count - 0.5
