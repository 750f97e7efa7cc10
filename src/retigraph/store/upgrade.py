"""The Cypher of the migrations between store formats, and the progress markers that let them resume."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from retigraph.store.cohort import MATCH_DATASET, MATCH_IMAGES_BY_KEY
from retigraph.store.database import Database, RunStatement
from retigraph.store.image_statements import CREATE_SUMMARY, UNWIND_CORRECTIONS, UPDATE_SEGMENT_ENDS
from retigraph.store.images import MATCH_IMAGE, read_tables
from retigraph.store.schema import FORMAT_VERSION, MATCH_STAMP, build_key, change_schema
from retigraph.store.summary import build_summary

OBSOLETE_INDEXES = ("image_avr", "image_gradable", "tree_tortuosity", "image_lost_corrections")
# Release 0.2 stamps a store as format 2 when it begins to upgrade it, so `upgrading` there means format 1.
BEGIN_UPGRADE = """
WHERE store.format < $format
SET store.upgrading_from = CASE WHEN store.upgrading THEN 1 ELSE store.format END
SET store.format = $format, store.version = $version, store.upgrading = true
"""
SET_IMAGE_PROPERTIES = "UNWIND $rows AS row MATCH (image:Image {retigraph_key: row[0]}) SET image += row[1]\n"
ADD_FORMAT_2_PARTS = """
SET image.ingest_model = image.model, image.ingest_version = image.version
SET image.duplicate = image.duplicate_of IS NOT NULL
WITH image
CALL (image) { MATCH (image)-[:HAS_TREE]->(tree) SET tree.duplicate = image.duplicate }
CALL (image) {
    MATCH (image)-[:HAS_SEGMENT]->()-[:ENDS_AT]->(junction) WITH DISTINCT image, junction
    CREATE (image)-[:HAS_JUNCTION]->(junction)
}
"""
ADD_FORMAT_3_PARTS = f"""
SET image.has_lost_corrections = CASE WHEN image.lost_corrections IS NOT NULL THEN true END
WITH image
CALL (image) {{ MATCH (image)-[:HAS_SUMMARY]->(summary) DETACH DELETE summary }}
CALL (image) {{ MATCH (image)-[:HAS_JUNCTION]->(junction) REMOVE junction.nicking_proxy }}
{UPDATE_SEGMENT_ENDS}
"""
RENAME_SUBJECT_PROPERTY = """
MATCH (subject:Subject {dataset: $namespace})-[:LISTED_AT*0..1]->(node)
WHERE subject.retigraph_key IS NOT NULL AND node[$old] IS NOT NULL
SET node[$new] = node[$old] REMOVE node[$old]
"""


@dataclass(frozen=True)
class DatasetProgress:
    """How far the migration of one dataset has got."""

    format: int  # the last format that is complete; 0 if no migration has finished on this dataset
    last_image: str  # the last image, by name, that has the next format; empty if there is none
    columns: list[str]  # the user's metadata
    subject_namespace: str


@dataclass(frozen=True)
class OldImage:
    """An image as an earlier format stored it."""

    properties: dict[str, Any]
    scene_json: str | None  # None if it has no graph
    has_corrections: bool


def begin_upgrade(database: Database, version: str) -> int | None:
    """Stamp the store so that older releases refuse it. Return its old format, or None if the upgrade is complete."""
    database.write(MATCH_STAMP + BEGIN_UPGRADE, format=FORMAT_VERSION, version=version)
    change_schema(database, [f"DROP INDEX retigraph_{name} IF EXISTS" for name in OBSOLETE_INDEXES])
    return database.read(MATCH_STAMP + "RETURN store.upgrading_from AS format")[0]["format"]


def finish_upgrade(database: Database) -> None:
    database.write(MATCH_STAMP + "REMOVE store.upgrading, store.upgrading_from")


def read_progress(run: RunStatement, dataset: str) -> DatasetProgress:
    properties = run(MATCH_DATASET + "RETURN properties(dataset) AS dataset", dataset=dataset)[0]["dataset"]
    return DatasetProgress(
        format=properties.get("format", 0),
        last_image=properties.get("upgraded_to", ""),
        columns=properties.get("columns", []),
        subject_namespace=properties.get("subjects_of", dataset),
    )


def record_progress(run: RunStatement, dataset: str, last_image: str) -> None:
    """Record that the images of `dataset` up to `last_image` have the next format."""
    run(MATCH_DATASET + "SET dataset.upgraded_to = $last_image", dataset=dataset, last_image=last_image)


def finish_dataset(run: RunStatement, dataset: str, format_version: int, columns: Sequence[str]) -> None:
    """Record that `dataset` has `format_version`, and that its metadata columns are now named `columns`."""
    values = {"format": format_version, "columns": columns, "upgraded_to": None}
    run(MATCH_DATASET + "SET dataset += $values", dataset=dataset, values=values)


def read_old_images(run: RunStatement, dataset: str, names: Sequence[str]) -> dict[str, OldImage]:
    """Return the images `names` by name."""
    cypher = """RETURN properties(image) AS properties,
        [(image)-[:HAS_SCENE]->(scene) | scene.json][0] AS scene_json,
        EXISTS { (image)-[:HAS_CORRECTION]->() } AS has_corrections"""
    rows = run(MATCH_IMAGES_BY_KEY + cypher, keys=[build_key(dataset, name) for name in names])
    return {row["properties"]["image"]: OldImage(**row) for row in rows}


def upgrade_images(run: RunStatement, dataset: str, updates: Mapping[str, Mapping[str, Any]], cypher: str) -> None:
    """Set the properties in `updates`, keyed by image name, then run `cypher` on each `image`."""
    run(SET_IMAGE_PROPERTIES + cypher, rows=[(build_key(dataset, name), values) for name, values in updates.items()])


def create_summary(run: RunStatement, dataset: str, name: str) -> None:
    """Create an image's `Summary` from its stored tables."""
    summary = build_summary(read_tables(run, dataset, name))
    run(MATCH_IMAGE + CREATE_SUMMARY, key=build_key(dataset, name), parts={"summary": summary})


def rewrite_corrections(run: RunStatement, dataset: str, name: str, properties: Sequence[Mapping[str, Any]]) -> None:
    """Set `properties` on an image's corrections, oldest first."""
    cypher = MATCH_IMAGE + UNWIND_CORRECTIONS + "SET correction += $properties[position]"
    run(cypher, key=build_key(dataset, name), properties=properties)


def rename_subject_property(run: RunStatement, namespace: str, old_name: str, new_name: str) -> None:
    """Rename a metadata column on the `Subject` and `Visit` nodes of the dataset `namespace`."""
    run(RENAME_SUBJECT_PROPERTY, namespace=namespace, old=old_name, new=new_name)
