"""Subject nodes, their relationships to images, and their visits that have no photograph."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import batched

from retigraph.store.database import Database, convert_neo4j_value
from retigraph.store.schema import build_key

BATCH_SIZE = 5000
KEY_PROPERTIES = ("id", "dataset")  # of a Subject; a user's column of such a name gets the prefix meta_
MATCH_SUBJECTS = "MATCH (subject:Subject {dataset: $namespace}) WHERE subject.retigraph_key IS NOT NULL\n"
READ_SUBJECTS = """
RETURN collect([
    properties(subject),
    [(subject)-[:PHOTOGRAPHED_IN]->(image:Image) WHERE image.retigraph_key IS NOT NULL | image.retigraph_key],
    [(subject)-[:LISTED_AT]->(visit:Visit) | properties(visit)]
]) AS rows
"""
MATCH_EACH_SUBJECT = "UNWIND $rows AS row MATCH (subject:Subject {retigraph_key: row[0]})\n"
LINK_IMAGES = (
    "UNWIND row[-1] AS key MATCH (image:Image {retigraph_key: key}) CREATE (subject)-[:PHOTOGRAPHED_IN]->(image)"
)
CREATE_SUBJECTS = f"""
UNWIND $rows AS row CREATE (subject:Subject) SET subject = row[0] WITH subject, row
{LINK_IMAGES}
"""
UPDATE_VALUES = MATCH_EACH_SUBJECT + "SET subject += row[1]"
REPLACE_IMAGES = f"""{MATCH_EACH_SUBJECT}
CALL (subject) {{
    MATCH (subject)-[old:PHOTOGRAPHED_IN]->(image:Image) WHERE image.retigraph_key IS NOT NULL DELETE old
}}
{LINK_IMAGES}
"""
DELETE_VISITS = "CALL (subject) { MATCH (subject)-[:LISTED_AT]->(visit:Visit) DETACH DELETE visit }\n"
REPLACE_VISITS = f"""{MATCH_EACH_SUBJECT}{DELETE_VISITS}
UNWIND row[1] AS values CREATE (subject)-[:LISTED_AT]->(visit:Visit) SET visit = values
"""
DELETE_SUBJECTS = MATCH_EACH_SUBJECT + DELETE_VISITS + "DETACH DELETE subject"


@dataclass(slots=True)
class SubjectNode:
    values: Mapping[str, object]  # the user's columns, without nulls
    image_keys: list[str] = field(default_factory=list)
    visits: list[Mapping[str, object]] = field(default_factory=list)  # the properties of each Visit, without nulls


def get_subject_namespace(dataset: Mapping[str, object]) -> str:
    """Return the namespace of the Dataset with those properties. Within it, an identifier means one person."""
    return str(dataset.get("subjects_of", dataset["name"]))


def get_property_name(column: str) -> str:
    return f"meta_{column}" if column in KEY_PROPERTIES else column


def read_subjects(database: Database, namespace: str, columns: Sequence[str]) -> dict[str, SubjectNode]:
    """Return the subjects of `namespace` by identifier, with their values in `columns`."""
    property_names = {column: get_property_name(column) for column in columns}
    (found,) = database.read(MATCH_SUBJECTS + READ_SUBJECTS, namespace=namespace)
    return {
        properties["id"]: SubjectNode(
            {
                column: convert_neo4j_value(properties[name])
                for column, name in property_names.items()
                if name in properties
            },
            image_keys,
            convert_neo4j_value(visits),
        )
        for properties, image_keys, visits in found["rows"]
    }


def read_unphotographed_visits(database: Database, datasets: Sequence[str]) -> list[tuple[str, str, dict[str, object]]]:
    """Return the namespace, subject and properties of each Visit of `datasets` whose subject has no image in them."""
    cypher = """MATCH (subject:Subject)-[:LISTED_AT]->(visit:Visit)
        WHERE any(name IN visit.retigraph_datasets WHERE name IN $datasets)
            AND NOT EXISTS { (subject)-[:PHOTOGRAPHED_IN]->(image:Image) WHERE image.dataset IN $datasets }
        RETURN collect([subject.dataset, subject.id, properties(visit)]) AS rows"""
    (found,) = database.read(cypher, datasets=list(datasets))
    return [(namespace, subject, convert_neo4j_value(visit)) for namespace, subject, visit in found["rows"]]


def are_identical(first: Mapping[str, object], second: Mapping[str, object]) -> bool:
    """Return whether two sets of properties are equal in value and in type: 1, 1.0 and True all differ."""
    return first == second and all(type(value) is type(second[name]) for name, value in first.items())


def have_same_visits(first: SubjectNode, second: SubjectNode) -> bool:
    return len(first.visits) == len(second.visits) and all(
        any(are_identical(visit, other) for other in second.visits) for visit in first.visits
    )


def write_batches(database: Database, cypher: str, rows: Sequence[Sequence[object]]) -> None:
    for batch in batched(rows, BATCH_SIZE, strict=False):
        database.write(cypher, rows=batch)


def write_subjects(
    database: Database, namespace: str, columns: Sequence[str], subjects: Mapping[str, SubjectNode]
) -> None:
    """Make the Subject and Visit nodes of `namespace` equal to `subjects`, writing only what differs."""
    stored = read_subjects(database, namespace, columns)
    rows: dict[str, list[Sequence[object]]] = {
        cypher: [] for cypher in (DELETE_SUBJECTS, REPLACE_IMAGES, CREATE_SUBJECTS, UPDATE_VALUES, REPLACE_VISITS)
    }
    rows[DELETE_SUBJECTS] += [(build_key(namespace, subject),) for subject in stored if subject not in subjects]
    for subject, node in subjects.items():
        key = build_key(namespace, subject)
        old = stored.get(subject)
        if old is None:
            values = {get_property_name(column): value for column, value in node.values.items()}
            rows[CREATE_SUBJECTS].append(
                (values | {"retigraph_key": key, "id": subject, "dataset": namespace}, node.image_keys)
            )
            old = SubjectNode(node.values, node.image_keys)
        if not are_identical(old.values, node.values):
            rows[UPDATE_VALUES].append((key, {get_property_name(name): node.values.get(name) for name in columns}))
        if sorted(old.image_keys) != sorted(node.image_keys):
            rows[REPLACE_IMAGES].append((key, node.image_keys))
        if not have_same_visits(old, node):
            rows[REPLACE_VISITS].append((key, node.visits))
    for cypher, statement_rows in rows.items():
        write_batches(database, cypher, statement_rows)


def delete_orphaned_subjects(database: Database, namespaces: Collection[str]) -> None:
    """Delete the subjects whose namespace is not among `namespaces`, as after two studies are merged."""
    cypher = """MATCH (subject:Subject) WHERE subject.retigraph_key IS NOT NULL AND NOT subject.dataset IN $namespaces
        RETURN collect([subject.retigraph_key]) AS rows"""
    write_batches(database, DELETE_SUBJECTS, database.read(cypher, namespaces=list(namespaces))[0]["rows"])


def list_subjects(database: Database) -> list[tuple[str, str]]:
    """Return the namespace and the identifier of every subject in the store."""
    cypher = "MATCH (s:Subject) WHERE s.retigraph_key IS NOT NULL RETURN collect([s.dataset, s.id]) AS rows"
    return [(namespace, subject) for namespace, subject in database.read(cypher)[0]["rows"]]
