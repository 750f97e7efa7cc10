"""Read, update and delete the images of a dataset, in transactions of bounded size."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from functools import partial
from itertools import batched
from typing import TYPE_CHECKING, Any

from retigraph.catalogue.schema import IMAGE_PROPERTIES
from retigraph.record import TableRow
from retigraph.store.database import Database, RunStatement, convert_neo4j_value
from retigraph.store.image_statements import ANALYSIS_RELATIONSHIPS, DELETE_ANALYSIS, DELETE_GRAPH
from retigraph.store.images import build_table_expression, convert_cells_to_rows
from retigraph.store.schema import build_key, build_lock_clause, build_locked_match

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

# Images per transaction.
PROPERTY_BATCH_SIZE = 2000
SMALL_TABLE_BATCH_SIZE = 200
LARGE_TABLE_BATCH_SIZE = 20  # for segments and junctions
DELETE_BATCH_SIZE = 10

MATCH_DATASET = "MATCH (dataset:Dataset {retigraph_key: $dataset})\n"
MATCH_DATASET_IMAGES = "MATCH (:Dataset {retigraph_key: $dataset})-[:HAS_IMAGE]->(image:Image)\n"
MATCH_IMAGES_BY_KEY = "UNWIND $keys AS key MATCH (image:Image {retigraph_key: key})\n"
# The condition on `image` lets Neo4j answer from the index alone.
READ_IMAGE_NAMES = "MATCH (i:Image {dataset: $dataset}) WHERE i.image >= '' RETURN collect(i.image) AS names"
UPDATE_IMAGES = f"""
UNWIND $rows AS row MATCH (image:Image {{retigraph_key: row[0]}}) SET image += row[1]
WITH image, row[1] AS values
CALL (image, values) {{
    WITH values WHERE 'um_per_px' IN keys(values)
    MATCH (image)-[:HAS_SUMMARY]->(summary) SET summary.um_per_px = values.um_per_px
}}
WITH image WHERE image.duplicate <> (image.duplicate_of IS NOT NULL)
SET image.duplicate = NOT image.duplicate
WITH image MATCH (image)-[:{ANALYSIS_RELATIONSHIPS}]->(part) SET part.duplicate = image.duplicate
"""
DELETE_IMAGE = """
CALL (image) {
    MATCH (image)-[:HAS_CORRECTION|HAS_UNDONE|HAS_REVIEW|HAS_REGRADING*1..2]->(grading) DETACH DELETE grading
}
DETACH DELETE image
"""


def read_datasets(database: Database) -> list[dict[str, Any]]:
    """Return the properties of each `Dataset` node, in order of name."""
    cypher = "MATCH (d:Dataset) WHERE d.retigraph_key IS NOT NULL RETURN properties(d) AS dataset ORDER BY d.name"
    return [row["dataset"] for row in database.read(cypher)]


def read_dataset_names(database: Database) -> list[str]:
    """Return the names of all datasets, in order."""
    return [properties["name"] for properties in read_datasets(database)]


def add_dataset(database: Database, name: str) -> None:
    """Create the dataset `name` unless it exists."""
    database.write("MERGE (dataset:Dataset {retigraph_key: $name}) ON CREATE SET dataset.name = $name", name=name)


def read_image_names(database: Database, dataset: str) -> list[str]:
    """Return the names of the images of `dataset`, in order."""
    (row,) = database.read(READ_IMAGE_NAMES, dataset=dataset)
    return sorted(set(row["names"]))


def read_images[T: DataclassInstance](database: Database, dataset: str, record_type: type[T]) -> list[T]:
    """Return a `record_type` for each image of `dataset`, in order of name. Its fields name the properties to read."""
    names = [field.name for field in fields(record_type)]
    rows = read_image_properties(database, dataset, names)
    return [record_type(**{name: row[name] for name in names}) for row in rows]


def read_image_properties(database: Database, dataset: str, columns: Sequence[str]) -> list[TableRow]:
    """Return `image` and the properties `columns` of each image of `dataset`, in order of name."""
    keys = [build_key(dataset, name) for name in read_image_names(database, dataset)]
    return read_properties_by_key(database, keys, columns)


def read_properties_by_key(database: Database, keys: Sequence[str], columns: Sequence[str]) -> list[TableRow]:
    """Return `image` and the properties `columns` of the images with `keys`, in order of name."""
    columns = list(dict.fromkeys(["image", *columns]))
    parameters = ({"keys": batch} for batch in batched(sorted(keys), PROPERTY_BATCH_SIZE, strict=False))
    results = database.read_each(MATCH_IMAGES_BY_KEY + build_projection(columns), parameters)
    rows = [dict(zip(columns, cells, strict=True)) for result in results for cells in result["rows"]]
    for name in set(columns).difference(IMAGE_PROPERTIES):  # only metadata can hold dates
        for row in rows:
            row[name] = convert_neo4j_value(row[name])
    # An image that another transaction is deleting has no name.
    return sorted((row for row in rows if row["image"]), key=lambda row: row["image"])


def build_projection(columns: Sequence[str]) -> str:
    """Return Cypher that collects the properties `columns` of every bound `image` into the one record `rows`.

    The driver's cost is per record, and a map projection reads a node's properties in one pass.
    """
    quoted_names = ["`" + name.replace("`", "``") + "`" for name in columns]
    selectors = ", ".join(f".{name}" for name in quoted_names)
    cells = ", ".join(f"projected.{name}" for name in quoted_names)
    return f"WITH image {{{selectors}}} AS projected RETURN collect([{cells}]) AS rows"


def read_table_rows(database: Database, dataset: str, names: Sequence[str], table: str) -> Iterator[TableRow]:
    """Yield the rows of `table`, one of the catalogue's PARTS, for the images `names`."""
    cypher = MATCH_IMAGES_BY_KEY + f"RETURN image.image AS image, {build_table_expression(table)} AS cells"
    keys = [build_key(dataset, name) for name in names]
    batch_size = LARGE_TABLE_BATCH_SIZE if table in ("segments", "junctions") else SMALL_TABLE_BATCH_SIZE
    for result in database.read_each(cypher, ({"keys": batch} for batch in batched(keys, batch_size, strict=False))):
        identifiers = {"dataset": dataset, "image": result["image"]}
        yield from (row | identifiers for row in convert_cells_to_rows(table, result["cells"]))


def update_images(database: Database, dataset: str, updates: Mapping[str, Mapping[str, Any]]) -> None:
    """Set the properties in `updates`, keyed by image name. `duplicate` and the copies on other nodes follow."""
    rows = [(build_key(dataset, name), values) for name, values in updates.items()]
    for batch in batched(rows, PROPERTY_BATCH_SIZE, strict=False):
        database.write(UPDATE_IMAGES, rows=batch)


def lock_dataset(run: RunStatement, dataset: str) -> bool:
    """Stop other jobs from adding to or removing `dataset` until the transaction ends. Return False if it is absent."""
    return bool(run(build_locked_match(MATCH_DATASET, "dataset") + "RETURN true", dataset=dataset))


def find_original_image(run: RunStatement, dataset: str, content: str) -> str | None:
    """Return the name of the image of `dataset` that has the checksum `content` and is not a duplicate, or None."""
    cypher = """MATCH (image:Image {content: $content}) USING INDEX image:Image(content)
        WHERE image.dataset = $dataset AND NOT image.duplicate AND image.status <> 'failed'
        RETURN image.image AS name LIMIT 1"""
    return next((row["name"] for row in run(cypher, dataset=dataset, content=content)), None)


def remove_images(database: Database, dataset: str, names: Sequence[str]) -> None:
    """Delete the images `names` with their graphs, analyses and gradings. Their subjects are kept."""

    def remove_batch(run: RunStatement, keys: list[str]) -> None:
        lock_dataset(run, dataset)
        run(MATCH_IMAGES_BY_KEY + build_lock_clause("image"), keys=keys)
        run(MATCH_IMAGES_BY_KEY + DELETE_ANALYSIS + DELETE_GRAPH + DELETE_IMAGE, keys=keys)

    for batch in batched(names, DELETE_BATCH_SIZE, strict=False):
        database.transact(partial(remove_batch, keys=[build_key(dataset, name) for name in batch]))


def remove_dataset_if_empty(database: Database, dataset: str) -> bool:
    """Delete the `Dataset` node. Return False, and keep it, if it still has an image."""

    def remove_node(run: RunStatement) -> bool:
        lock_dataset(run, dataset)
        if run(MATCH_DATASET_IMAGES + "RETURN true LIMIT 1", dataset=dataset):
            return False
        run(MATCH_DATASET + "DETACH DELETE dataset", dataset=dataset)
        return True

    return database.transact(remove_node)


def find_images_by_content(database: Database, contents: Sequence[str]) -> list[TableRow]:
    """Return `dataset`, `image` and `subject` of every image whose checksum is in `contents`."""
    cypher = """MATCH (image:Image) WHERE image.content IN $contents AND image.retigraph_key IS NOT NULL
        RETURN image.dataset AS dataset, image.image AS image, image.subject AS subject ORDER BY dataset, image"""
    return database.read(cypher, contents=list(contents))
