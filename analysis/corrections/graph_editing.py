"""Changes to a graph's geometry. Segments and junctions are only appended, so existing ones keep their ids."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from retigraph.core.arrays import Bools, Ints, Points, PointSamples
from retigraph.core.curves import RaggedIndex, resample_curves
from retigraph.graph import POINT, VesselGraph

MIN_SEGMENT_POINT_COUNT = 4  # as in ingest
POINT_SPACING_FRAME_PX = 2.0  # about as in ingest


def set_segment_widths(graph: VesselGraph, is_selected: Bools, width_px: float) -> VesselGraph:
    """Return `graph` with `width_px` at every point of the segments for which `is_selected` is true."""
    points = graph.points.copy()
    points["width"][is_selected[graph.point_groups.group_ids]] = width_px
    return replace(graph, points=points)


def append_segment(graph: VesselGraph, points: PointSamples, ends: tuple[int, int], template: int) -> VesselGraph:
    """Add a segment. It copies the features of segment `template`, because analysis has no pixels to compute them."""
    has_features = len(graph.features) > 0
    features = graph.features[template] if has_features else np.zeros(graph.features.shape[1], graph.features.dtype)
    return replace(
        graph,
        ends=np.vstack([graph.ends, ends]),
        point_groups=RaggedIndex(np.append(graph.point_groups.sizes, len(points))),
        points=np.concatenate([graph.points, points]),
        features=np.vstack([graph.features, features]),
    )


def append_junction(graph: VesselGraph, position_xy: complex) -> tuple[VesselGraph, int]:
    """Return `graph` with a junction at `position_xy`, and that junction's id."""
    return replace(graph, junctions=np.append(graph.junctions, position_xy)), len(graph.junctions)


def find_nearest_point(graph: VesselGraph, segments: Ints, position_xy: complex) -> int:
    """Return the index of the point of `segments` that is nearest to `position_xy`."""
    point_indices = np.flatnonzero(np.isin(graph.point_groups.group_ids, segments))
    return int(point_indices[np.abs(graph.xy[point_indices] - position_xy).argmin()])


def split_segment(graph: VesselGraph, point_index: int) -> tuple[VesselGraph, int]:
    """Split a segment at `point_index`, and return the new junction's id; or use its end junction, if that is near."""
    point_groups = graph.point_groups
    segment = int(point_groups.group_ids[point_index])
    offset = int(point_groups.offsets[point_index])
    end_offsets = np.array([offset, point_groups.sizes[segment] - 1 - offset])
    if end_offsets.min() < MIN_SEGMENT_POINT_COUNT:
        return graph, int(graph.ends[segment, end_offsets.argmin()])
    tail_points = graph.points[point_index : point_groups.last_indices[segment] + 1]
    last_junction = int(graph.ends[segment, 1])
    graph, junction = append_junction(graph, complex(graph.xy[point_index]))
    sizes = point_groups.sizes.copy()
    sizes[segment] = offset + 1
    ends = graph.ends.copy()
    ends[segment, 1] = junction
    points = np.delete(graph.points, np.s_[point_index + 1 : point_index + len(tail_points)])
    truncated = replace(graph, ends=ends, point_groups=RaggedIndex(sizes), points=points)
    return append_segment(truncated, tail_points, (junction, last_junction), segment), junction


def create_end_junctions(
    graph: VesselGraph, ends_xy: Points, targets: list[Ints]
) -> tuple[VesselGraph, tuple[int, int]]:
    """Create a junction for each of the two `ends_xy`: on the nearest of its `targets`, or free if it has none."""
    junctions = []
    for end_xy, segments in zip(ends_xy.tolist(), targets, strict=True):
        if len(segments):
            graph, junction = split_segment(graph, find_nearest_point(graph, segments, end_xy))
        else:
            graph, junction = append_junction(graph, end_xy)
        junctions.append(junction)
    return graph, (junctions[0], junctions[1])


def append_polyline(
    graph: VesselGraph, xy: Points, ends: tuple[int, int], point_fields: Mapping[str, float]
) -> VesselGraph:
    """Add a segment through `xy` between the junctions `ends`.

    `point_fields` sets fields of `POINT`. The other fields are copied from the nearest existing point.
    """
    path = np.concatenate([graph.junctions[[ends[0]]], xy, graph.junctions[[ends[1]]]])
    spacing_px = POINT_SPACING_FRAME_PX * graph.scene.frame.pixel_size
    path, _ = resample_curves(path, RaggedIndex.from_parts([path]), spacing_px)
    points = np.zeros(len(path), POINT)
    template = 0
    if len(graph.xy):
        nearest_point = np.abs(graph.xy - path[len(path) // 2]).argmin()
        points[:] = graph.points[nearest_point]
        template = int(graph.point_groups.group_ids[nearest_point])
    points["xy"] = path
    for name, value in point_fields.items():
        points[name] = value
    return append_segment(graph, points, ends, template)
