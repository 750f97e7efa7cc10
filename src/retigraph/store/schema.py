"""Constraints, indexes, keys, locks and the format version.

retigraph finds its nodes by the property `retigraph_key`, so it never touches other nodes on a shared server.
"""

import json
from dataclasses import dataclass

from retigraph.catalogue import TABLES
from retigraph.catalogue.review import CORRECTIONS, REVIEWS
from retigraph.catalogue.schema import IMAGE_PROPERTIES
from retigraph.core.errors import StoreError
from retigraph.store.database import Database
from retigraph.store.summary import build_summary

FORMAT_VERSION = 3
KEY_ENCODER = json.JSONEncoder(ensure_ascii=False)  # json.dumps would build an encoder for each key
MATCH_STAMP = "MATCH (store:Retigraph {retigraph_key: 'store'})\n"
KEYED_LABELS = ("Retigraph", "Dataset", "Image", "Subject", "Camera", "GivenMetadata")
# Population queries read only these indexes, because in a large store the nodes are scattered among the segments.
INDEXES = {
    "image_name": "(n:Image) ON (n.dataset, n.image)",
    "image_content": "(n:Image) ON (n.content)",
    "image_camera": "(n:Image) ON (n.camera)",
    "counted_images": "(n:Image) ON (n.dataset, n.gradable, n.duplicate)",
    "counted_avr": "(n:Image) ON (n.dataset, n.gradable, n.duplicate, n.avr)",
    "counted_trees": "(n:Tree) ON (n.dataset, n.gradable, n.duplicate, n.label, n.tortuosity, n.length_dd)",
    "counted_vessels": "(n:Vessel) ON (n.dataset, n.gradable, n.duplicate, n.name)",
    "counted_regions": "(n:Region) ON (n.dataset, n.gradable, n.duplicate, n.name)",
    "counted_summaries": "(n:Summary) ON (n.dataset, n.gradable, n.duplicate)",
    # The review queue reads these.
    "image_doubt": "(n:Image) ON (n.dataset, n.avr_doubt)",
    "image_reviewed_at": "(n:Image) ON (n.reviewed_at)",
    "image_has_lost_corrections": "(n:Image) ON (n.has_lost_corrections)",
    "image_link_warning": "(n:Image) ON (n.link_warning)",
}

# Neo4j warns about a name that it has never seen. Registering these makes that warning mean a misspelling.
LABELS = (
    *KEYED_LABELS,
    *("Scene", "Segment", "Junction", "Tree", "Vessel", "Region", "Summary"),
    *("Correction", "Undone", "Regrading", "Review", "Visit", "Withdrawal", "Linked"),
)
RELATIONSHIP_TYPES = (
    "TAKEN_WITH",
    *("HAS_IMAGE", "PHOTOGRAPHED_IN", "LISTED_AT", "HAS_SCENE", "HAS_SEGMENT", "HAS_JUNCTION", "ENDS_AT"),
    *("HAS_TREE", "IN_TREE", "FEEDS", "CROSSES", "HAS_VESSEL", "ALONG", "BRANCHES_FROM", "HAS_REGION", "HAS_SUMMARY"),
    *("HAS_CORRECTION", "HAS_UNDONE", "HAS_REGRADING", "HAS_REVIEW", "REGISTERED_TO", "NOT_REGISTERED_TO", "SAME_AS"),
)
PROPERTY_NAMES = {
    *IMAGE_PROPERTIES,
    *(measure.name for table in (*TABLES.values(), CORRECTIONS, REVIEWS) for measure in table),
    *("retigraph_datasets", "subjects_of", "pending_removals"),
    *("withdrawn_at", "last_correction", "concerns", "request_id", "revision_offset"),
    *build_summary({}),
    *("subject", "visit", "order", "labels_differ", "calibrated", "gradable_count", "mean_axial_length_mm"),
    *(f"{name}{bound}" for name in ("width_ratio", "tortuosity_change") for bound in ("", "_low", "_high")),
}


@dataclass(frozen=True)
class FormatStamp:
    """The properties of the store's `Retigraph` node."""

    format: int
    version: str  # of the retigraph that created or last upgraded the store
    upgrading: bool

    @property
    def needs_upgrade(self) -> bool:
        return self.format < FORMAT_VERSION or self.upgrading


def build_key(*names: str) -> str:
    """Return the `retigraph_key` of an image from its dataset and name, or of a subject from its dataset and id."""
    return KEY_ENCODER.encode(names)


def build_lock_clause(variable: str) -> str:
    """Return Cypher that takes the write lock of the node `variable` until the transaction ends."""
    return f"SET {variable}.retigraph_lock = true REMOVE {variable}.retigraph_lock\n"


def build_locked_match(match: str, variable: str) -> str:
    """Return Cypher that locks the node that `match` binds to `variable`, then matches again: it may be deleted."""
    return f"{match}{build_lock_clause(variable)}WITH count(*) AS locked\n{match}"


def read_format_stamp(database: Database) -> FormatStamp | None:
    """Return the store's stamp, or None if it has no schema yet. Raise StoreError if its format is too new."""
    rows = database.read(MATCH_STAMP + "RETURN properties(store) AS stamp")
    if not rows:
        return None
    properties = rows[0]["stamp"]
    stamp = FormatStamp(properties["format"], properties["version"], properties.get("upgrading", False))
    if stamp.format > FORMAT_VERSION:
        raise StoreError(
            f"this store has format {stamp.format}, made by retigraph {stamp.version}; "
            f"this release reads format {FORMAT_VERSION}. Upgrade retigraph"
        )
    return stamp


def create_schema(database: Database, version: str) -> None:
    """Create the constraints, indexes and stamp. It is idempotent, and safe to run from two jobs at once."""
    unique = "CREATE CONSTRAINT retigraph_{0} IF NOT EXISTS FOR (n:{1}) REQUIRE n.retigraph_key IS UNIQUE"
    statements = [unique.format(label.lower(), label) for label in KEYED_LABELS]
    statements += [f"CREATE INDEX retigraph_{name} IF NOT EXISTS FOR {pattern}" for name, pattern in INDEXES.items()]
    change_schema(database, statements)
    for kind, names in (("Property", PROPERTY_NAMES), ("Label", LABELS), ("RelationshipType", RELATIONSHIP_TYPES)):
        database.write(f"UNWIND $names AS name CALL db.create{kind}(name)", names=sorted(names))
    database.read("CALL db.awaitIndexes(3600)")
    database.write(
        "MERGE (s:Retigraph {retigraph_key: 'store'}) ON CREATE SET s.format = $format, s.version = $version",
        format=FORMAT_VERSION,
        version=version,
    )


def change_schema(database: Database, statements: list[str]) -> None:
    """Run the schema `statements` in one transaction."""
    try:
        database.transact(lambda run: [run(statement) for statement in statements])
    except StoreError:  # IF NOT EXISTS still fails if another job creates the same index at the same moment
        database.transact(lambda run: [run(statement) for statement in statements])
