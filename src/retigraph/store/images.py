"""Write and read one image. Each function runs inside the caller's transaction."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from retigraph.catalogue.measure import Stage
from retigraph.catalogue.schema import list_image_properties
from retigraph.catalogue.vasculature import PARTS
from retigraph.core.errors import InputError
from retigraph.correction import Correction
from retigraph.record import Record, TableRow
from retigraph.store import image_statements as statements
from retigraph.store.database import RunStatement, convert_neo4j_value
from retigraph.store.encoding import decode_graph, encode_graph
from retigraph.store.schema import build_key, build_locked_match
from retigraph.store.summary import build_summary

ANALYSIS_PROPERTIES = list_image_properties(Stage.ANALYSIS, Stage.COHORT)
INGEST_PROPERTIES = list_image_properties(Stage.INGEST)

MATCH_IMAGE = "MATCH (image:Image {retigraph_key: $key})\n"
# Setting `revision` takes the write lock, and lets a slower writer detect that the image has changed.
LOCK = MATCH_IMAGE + "SET image.revision = image.revision + 1 RETURN image.revision - 1 AS revision"
MERGE_IMAGE = """
MATCH (dataset:Dataset {retigraph_key: $dataset})
MERGE (image:Image {retigraph_key: $key}) ON CREATE SET image.revision = 0
SET image.revision = image.revision + 1
SET image += $values
SET image.duplicate = image.duplicate_of IS NOT NULL
MERGE (dataset)-[:HAS_IMAGE]->(image)
RETURN image.revision > 1 AS existed
"""
UPDATE_IMAGE = """
SET image += $values, image.revision = image.revision + 1
RETURN EXISTS { (image)-[:HAS_SCENE]->(scene) WHERE scene.ingested IS NOT NULL } AS has_corrected_graph
"""
COLLECT_CORRECTIONS = "COLLECT { MATCH (image)-[:HAS_CORRECTION]->(c) RETURN properties(c) ORDER BY c.number }"
RETURN_GRAPH = f"""
RETURN properties(image) AS image, [(image)-[:HAS_SCENE]->(scene) | properties(scene)] AS scenes,
    [s IN segments | s {{.start, .end, .points, .features}}] AS segments, [j IN junctions | j {{.x, .y}}] AS junctions,
    {COLLECT_CORRECTIONS} AS corrections
"""


class PartsParameter(dict[str, Any]):
    """The parameter $parts. The driver calls `repr` on it even when logging is off, which would cost 5 ms an image."""

    def __repr__(self) -> str:
        return f"<{', '.join(self)}>"


def lock_image(run: RunStatement, dataset: str, name: str) -> Record | None:
    """Lock an image until the transaction ends. Return its record, without graph or tables, or None if it is absent."""
    cypher = build_locked_match(MATCH_IMAGE, "image") + "RETURN properties(image) AS image"
    rows = run(cypher, key=build_key(dataset, name))
    return Record.from_properties(rows[0]["image"]) if rows else None


def write_image(
    run: RunStatement, dataset: str, result: Record, user_properties: Mapping[str, Any] | None = None
) -> None:
    """Replace an image's graph and analysis with those of `result`, and set its `user_properties`.

    The `Image` node, its corrections, its reviews and its other metadata are kept.
    """
    key = build_key(dataset, result.identity.image)
    values = select_properties(result, INGEST_PROPERTIES + ANALYSIS_PROPERTIES, dataset) | dict(user_properties or {})
    if run(MERGE_IMAGE, dataset=dataset, key=key, values=values)[0]["existed"]:
        run(MATCH_IMAGE + statements.DELETE_ANALYSIS + statements.DELETE_GRAPH, key=key)
    create_graph(run, key, result)
    mark_corrections_in_force(run, key, result)


def write_analysis(run: RunStatement, dataset: str, result: Record) -> bool:
    """Replace an image's analysis. Return False, writing nothing, if the image has changed since `result` was read."""
    stored = lock_image(run, dataset, result.identity.image)
    if stored is None or stored.identity.revision != result.identity.revision:
        return False
    if stored.provenance.fingerprint != result.provenance.fingerprint:
        return False
    key = build_key(dataset, result.identity.image)
    values = select_properties(result, ANALYSIS_PROPERTIES, dataset)
    (previous,) = run(MATCH_IMAGE + statements.DELETE_ANALYSIS + UPDATE_IMAGE, key=key, values=values)
    if previous["has_corrected_graph"] or result.corrected_graph:
        run(MATCH_IMAGE + statements.DELETE_GRAPH, key=key)
        create_graph(run, key, result)
    else:
        update_graph(run, key, result)
    mark_corrections_in_force(run, key, result)
    return True


def select_properties(result: Record, names: tuple[str, ...], dataset: str) -> dict[str, Any]:
    """Return the properties `names` of `result`. Absent ones are None, which removes an earlier result's value."""
    properties = result.to_properties()
    # `lost_corrections` can exceed the size that an index accepts, so this flag is indexed instead.
    has_lost_corrections = True if properties.get("lost_corrections") else None
    selected = {name: properties.get(name) for name in names}
    return selected | {"dataset": dataset, "has_lost_corrections": has_lost_corrections}


def create_graph(run: RunStatement, key: str, result: Record) -> None:
    """Create the scene, segments and junctions of `result`, and its analysis, for the image with `key`."""
    if result.graph is None:
        return
    scene, segments, junctions = encode_graph(result.graph, result.corrected_graph)
    for table, nodes in (("segments", segments), ("junctions", junctions)):
        for node, row in zip(nodes, result.tables.get(table, ()), strict=False):  # no rows before analysis
            node.update(drop_nulls(row))
    parts = PartsParameter(build_analysis_parts(result), scene=scene, segments=segments, junctions=junctions)
    run(MATCH_IMAGE + statements.CREATE_GRAPH + statements.CREATE_ANALYSIS, key=key, parts=parts)


def update_graph(run: RunStatement, key: str, result: Record) -> None:
    """Set the measures of `result` on the stored segments and junctions, and create its analysis."""
    tables = result.tables
    parts = PartsParameter(build_analysis_parts(result), segments=tables["segments"], junctions=tables["junctions"])
    cypher = statements.COLLECT_GRAPH + statements.UPDATE_GRAPH + statements.CREATE_ANALYSIS
    run(MATCH_IMAGE + cypher, key=key, parts=parts)
    run(MATCH_IMAGE + statements.UPDATE_SEGMENT_ENDS, key=key)


def build_analysis_parts(result: Record) -> dict[str, Any]:
    """Return the entries of $parts that CREATE_ANALYSIS reads."""
    segments = result.tables.get("segments", [])
    vessels = result.tables.get("vessels", [])
    tables = ("trees", "vessels", "crossings", "regions")
    return {table: [drop_nulls(row) for row in result.tables.get(table, [])] for table in tables} | {
        "summary": build_summary(result.tables) | {"atlas_map": result.atlas_map},
        "tree_members": [(row["id"], row["tree"]) for row in segments if row["tree"]],
        "segment_parents": [(row["id"], row["parent"]) for row in segments if row["parent"] is not None],
        "vessel_members": [
            (row["id"], segment, order) for row in vessels for order, segment in enumerate(row["segments"])
        ],
        "vessel_parents": [(row["id"], row["parent"]) for row in vessels if row["parent"]],
    }


def drop_nulls(row: TableRow) -> TableRow:
    return {name: value for name, value in row.items() if value is not None}


def mark_corrections_in_force(run: RunStatement, key: str, result: Record) -> None:
    """Store, for each of the image's corrections, whether the analysis in `result` could apply it."""
    if result.edits:
        cypher = MATCH_IMAGE + statements.UNWIND_CORRECTIONS + "SET correction.in_force = $in_force[position]"
        run(cypher, key=key, in_force=[edit.in_force for edit in result.edits])


def read_corrections(run: RunStatement, dataset: str, name: str) -> list[Correction]:
    """Return an image's corrections, oldest first."""
    rows = run(f"{MATCH_IMAGE} RETURN {COLLECT_CORRECTIONS} AS corrections", key=build_key(dataset, name))
    return [Correction.from_properties(properties) for row in rows for properties in row["corrections"]]


def read_graph(run: RunStatement, dataset: str, name: str) -> Record:
    """Return what analysis needs of an image: its values, its ingested graph and its corrections."""
    rows = run(MATCH_IMAGE + statements.COLLECT_GRAPH + RETURN_GRAPH, key=build_key(dataset, name))
    if not rows:
        raise InputError(f"dataset {dataset!r} has no image {name!r}")
    (row,) = rows
    graph = decode_graph(row["scenes"][0], row["segments"], row["junctions"]) if row["scenes"] else None
    edits = [Correction.from_properties(properties) for properties in row["corrections"]]
    return Record.from_properties(convert_neo4j_value(row["image"]), graph=graph, edits=edits)


def read_tables(run: RunStatement, dataset: str, name: str) -> dict[str, list[TableRow]]:
    """Return an image's rows of each table in the catalogue's PARTS."""
    expressions = ", ".join(f"{build_table_expression(table)} AS {table}" for table in PARTS)
    (row,) = run(f"{MATCH_IMAGE} RETURN {expressions}", key=build_key(dataset, name))
    return {table: convert_cells_to_rows(table, row[table]) for table in PARTS}


def read_record(run: RunStatement, dataset: str, name: str) -> Record:
    """Return an image with its graph, corrections and tables."""
    return replace(read_graph(run, dataset, name), tables=read_tables(run, dataset, name))


def build_table_expression(table: str) -> str:
    """Return a Cypher expression for the rows of `table` of the bound `image`, in order, each as a list of cells."""
    if table == "crossings":
        match = "(image)-[:HAS_TREE]->(tree)-[c:CROSSES]->(other) WITH c {.*, tree: tree.id, other: other.id} AS row"
    else:
        match = f"(image)-[:HAS_{table.removesuffix('s').upper()}]->(part) WITH properties(part) AS row"
    cells = ", ".join(f"row.{measure.name}" for measure in PARTS[table])
    return f"COLLECT {{ MATCH {match} RETURN [{cells}] ORDER BY row.{'junction' if table == 'crossings' else 'id'} }}"


def convert_cells_to_rows(table: str, cell_lists: list[list[object]]) -> list[TableRow]:
    """Name the cells that `build_table_expression(table)` returned."""
    columns = [measure.name for measure in PARTS[table]]
    return [dict(zip(columns, cells, strict=True)) for cells in cell_lists]
