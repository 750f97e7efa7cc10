"""One image, or each of its trees, as a NetworkX graph."""

import io
from collections.abc import Mapping

import networkx

from retigraph.core.errors import InputError
from retigraph.core.grouping import group_by
from retigraph.output.microns import add_micron_columns
from retigraph.record import Record, TableRow

PRIVATE_PROPERTIES = ("path", "mask_files")  # these contain the user's directory names, and graphs are shared
# A tree can pass through one junction twice, so its other nodes are keyed by the segment that ends there.
ROOT_NODE = -1


def select_attributes(values: Mapping[str, object]) -> dict[str, str | int | float]:
    """Return the `values` that GraphML can hold (no null, list or date), without `id`, which is the key."""
    return {name: value for name, value in values.items() if name != "id" and isinstance(value, str | int | float)}


def get_rows(record: Record, table: str) -> list[TableRow]:
    """Return the rows of `table` with their micron columns. Raise InputError if `record` has no graph."""
    if record.graph is None:
        raise InputError(f"{record.identity.image} has no vessel graph: {record.verdict.reason}")
    return list(add_micron_columns(table, record.tables[table], record.measures.get_number("um_per_px")))


def get_directed_ends(segment: TableRow) -> tuple[int, int]:
    """Return the ids of the proximal and the distal junction of `segment`."""
    return (segment["end"], segment["start"]) if segment.get("reversed") else (segment["start"], segment["end"])


def build_image_graph(record: Record) -> networkx.MultiDiGraph:
    """Return the whole image, with junctions as nodes and segments as edges from proximal to distal."""
    graph = networkx.MultiDiGraph()
    values = select_attributes(record.values)
    graph.graph.update({name: value for name, value in values.items() if name not in PRIVATE_PROPERTIES})
    graph.add_nodes_from((row["id"], select_attributes(row)) for row in get_rows(record, "junctions"))
    for row in get_rows(record, "segments"):
        graph.add_edge(*get_directed_ends(row), key=row["id"], **select_attributes(row))
    return graph


def build_tree_graphs(record: Record) -> dict[int, networkx.DiGraph]:
    """Return each tree as an arborescence, by tree id. `Result.to_tree_graphs` describes the nodes and edges."""
    junctions = {row["id"]: select_attributes(row) | {"junction": row["id"]} for row in get_rows(record, "junctions")}
    segments_by_tree = group_by(get_rows(record, "segments"), lambda row: row.get("tree"))
    graphs = {}
    for tree in get_rows(record, "trees"):
        graph = networkx.DiGraph(**select_attributes(tree), tree=tree["id"], root=ROOT_NODE)
        for segment in segments_by_tree[tree["id"]]:
            proximal, distal = get_directed_ends(segment)
            if segment["parent"] is None:
                graph.add_node(ROOT_NODE, **junctions[proximal])
            graph.add_node(segment["id"], **junctions[distal])
            source = ROOT_NODE if segment["parent"] is None else segment["parent"]
            graph.add_edge(source, segment["id"], segment=segment["id"], **select_attributes(segment))
        graphs[tree["id"]] = graph
    return graphs


def encode_graphml(record: Record) -> bytes:
    """Return `build_image_graph` of `record` as a GraphML file."""
    file = io.BytesIO()
    networkx.write_graphml(build_image_graph(record), file)
    return file.getvalue()
