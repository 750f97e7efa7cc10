"""Results with known changes, derived from a graph without a new photograph."""

from dataclasses import replace

import numpy as np

from retigraph.record import Record
from retigraph.workflows.measure import analyse_record


def analyse_as_result(graph):
    return analyse_record(Record.from_properties({"image": "demo"}, graph=graph))


def replace_points(result, **fields):
    """Return `result` with new values for the given fields of its graph's points."""
    points = result.graph.points.copy()
    for name, values in fields.items():
        points[name] = values
    return replace(result, graph=replace(result.graph, points=points))


def scale_widths(result, label, ratio):
    """Return `result` with every vessel of `label` wider by `ratio`, and its AVR changed accordingly."""
    has_label = np.array([row["label"] == label for row in result.tables["segments"]])
    factors = result.graph.point_groups.repeat(np.where(has_label, ratio, 1))
    scaled = replace_points(result, width=result.graph.points["width"] * factors)
    return scaled.with_properties({"avr": result.avr * ratio ** (1 if label == "artery" else -1)})


def relabel_vessel(result, vessel_id, label):
    rows = [row | {"label": label} if row["id"] == vessel_id else row for row in result.tables["vessels"]]
    return replace(result, tables=result.tables | {"vessels": rows})


def mirror_result(result):
    """Return the mirror image of `result`, which stands for the same person's other eye."""
    frame = result.graph.scene.frame
    mirrored = replace_points(result, xy=frame.left + frame.right - 1 - result.graph.xy.conj())
    return replace(mirrored, graph=replace(mirrored.graph, mask=np.ascontiguousarray(result.graph.mask[:, ::-1])))
