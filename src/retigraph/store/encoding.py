"""Convert a vessel graph to node properties and back, without loss."""

import io
import json
from dataclasses import asdict
from typing import Any

import imagecodecs
import numpy as np

from retigraph.core.curves import RaggedIndex
from retigraph.graph import FEATURE_COUNT, POINT, Disc, Frame, Kind, Scene, VesselGraph

type NodeProperties = dict[str, Any]


def encode_graph(
    graph: VesselGraph, corrected_graph: VesselGraph | None = None
) -> tuple[NodeProperties, list[NodeProperties], list[NodeProperties]]:
    """Return the properties of the `Scene` node, of the segments and of the junctions.

    If there is a `corrected_graph`, the segments and junctions are its own, and the scene keeps `graph` as an archive.
    """
    mask = imagecodecs.deflate_encode(graph.mask.tobytes())  # zlib's format, faster and smaller than the zlib module
    scene = {"json": json.dumps(asdict(graph.scene)), "mask": mask}
    if corrected_graph is not None:
        scene["ingested"] = archive_graph(graph)
        graph = corrected_graph
    return scene, encode_segments(graph), encode_junctions(graph)


def encode_segments(graph: VesselGraph) -> list[NodeProperties]:
    segments = zip(graph.ends.tolist(), graph.point_groups.split(graph.points), graph.features, strict=True)
    return [
        {"id": index, "start": start, "end": end, "points": points.tobytes(), "features": features.tobytes()}
        for index, ((start, end), points, features) in enumerate(segments)
    ]


def encode_junctions(graph: VesselGraph) -> list[NodeProperties]:
    return [{"id": index, "x": xy.real, "y": xy.imag} for index, xy in enumerate(graph.junctions.tolist())]


def archive_graph(graph: VesselGraph) -> bytes:
    """Return the arrays of `graph`, except its mask, as a compressed NumPy archive."""
    file = io.BytesIO()
    np.savez_compressed(file, graph.junctions, graph.ends, graph.point_groups.sizes, graph.points, graph.features)
    return file.getvalue()


def decode_graph(
    scene_node: NodeProperties, segments: list[NodeProperties], junctions: list[NodeProperties]
) -> VesselGraph:
    """Return the graph as it was ingested. `segments` and `junctions` must be in order of id."""
    scene = decode_scene(scene_node["json"])
    shape = scene.frame.height, scene.frame.width
    mask_bytes = imagecodecs.deflate_decode(scene_node["mask"], out=shape[0] * shape[1])
    mask = np.frombuffer(mask_bytes, np.uint8).reshape(shape)
    if "ingested" in scene_node:
        junction_xy, ends, sizes, points, features = np.load(io.BytesIO(scene_node["ingested"])).values()
        return VesselGraph(scene, junction_xy, ends, RaggedIndex(sizes), points, features, mask)
    return VesselGraph(
        scene,
        np.array([complex(node["x"], node["y"]) for node in junctions], complex),
        np.array([(node["start"], node["end"]) for node in segments], np.intp).reshape(-1, 2),
        RaggedIndex(np.array([len(node["points"]) // POINT.itemsize for node in segments], np.intp)),
        np.frombuffer(b"".join(node["points"] for node in segments), POINT),
        np.frombuffer(b"".join(node["features"] for node in segments), "<f4").reshape(-1, FEATURE_COUNT),
        mask,
    )


def decode_scene(scene_json: str) -> Scene:
    """Parse the `json` property of a `Scene` node. Fields that an older format lacks take their defaults."""
    fields = json.loads(scene_json)
    fields["frame"] = Frame(**fields["frame"])
    fields["field"] = tuple(map(tuple, fields["field"]))
    fields["disc"] = decode_disc(fields["disc"])
    fields["cup"] = decode_disc(fields.get("cup"))
    fields["fovea"] = fields["fovea"] and tuple(fields["fovea"])
    fields["kind"] = Kind(fields["kind"])
    fields["given"] = tuple(fields["given"])
    return Scene(**fields)


def decode_disc(fields: dict[str, Any] | None) -> Disc | None:
    return Disc(fields["x"], fields["y"], fields["diameter"], tuple(fields["radii"])) if fields else None
