"""The links between photographs of one eye, and between their vessels.

A pair of images has a REGISTERED_TO or a NOT_REGISTERED_TO relationship once it has been compared. Writing an image's
analysis deletes these. The label Linked stays on both images, so the pairs to compare again can always be found.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import batched

from retigraph.record import Identity
from retigraph.store.database import Database
from retigraph.store.schema import build_key, build_lock_clause

type ImageId = tuple[str, str]  # the dataset's name and the image's name
type ImagePair = tuple[ImageId, ImageId]  # earlier, later

MIX_UP_WARNING = "its vessels do not match those of another photograph of this eye: a probable mix-up"
LABEL_MISMATCH_WARNING = "a vessel of zone B has the other label in another photograph of this eye"
DELETE_BATCH_SIZE = 200

# `a` and `b` are analysed photographs of one eye, and `a` is the earlier. Within a visit, they are ordered by name.
IS_PAIR = """coalesce(
    a.eye = b.eye AND a.status = 'ok' AND b.status = 'ok' AND a.duplicate_of IS NULL AND b.duplicate_of IS NULL
    AND (a.visit_order < b.visit_order OR a.retigraph_key < b.retigraph_key
        AND coalesce(a.visit_order, a.visit, '') = coalesce(b.visit_order, b.visit, ''))
    AND EXISTS { (a)<-[:PHOTOGRAPHED_IN]-(s:Subject)-[:PHOTOGRAPHED_IN]->(b) WHERE s.retigraph_key IS NOT NULL },
    false)
"""
LINK_PATTERN = "(a)-[link:REGISTERED_TO|NOT_REGISTERED_TO]->(b:Image)"
RETURN_PAIRS = "RETURN [a.dataset, a.image] AS first, [b.dataset, b.image] AS second ORDER BY first, second"

# Each of these three binds `a` to the images that an operation concerns.
MATCH_REPEATED_EYES = """
MATCH (own:Dataset {retigraph_key: $dataset})
MATCH (s:Subject {dataset: coalesce(own.subjects_of, own.name)})-[:PHOTOGRAPHED_IN]->(image:Image)
WHERE s.retigraph_key IS NOT NULL
WITH s, image.eye AS eye, collect(image) AS images WHERE size(images) > 1
UNWIND images AS a
WITH a
"""
MATCH_LINKED_IMAGES = """
MATCH (own:Dataset {retigraph_key: $dataset}), (other:Dataset)
WHERE coalesce(other.subjects_of, other.retigraph_key) = coalesce(own.subjects_of, own.retigraph_key)
WITH collect(other.name) AS names
MATCH (a:Linked) WHERE a.retigraph_key IS NOT NULL AND a.dataset IN names
WITH a
"""
MATCH_SUBJECT_IMAGES = """
MATCH (:Image {retigraph_key: $key})<-[:PHOTOGRAPHED_IN]-(s:Subject) MATCH (s)-[:PHOTOGRAPHED_IN]->(a:Image) WITH a
"""

SELECT_UNCOMPARED = f"""
MATCH (a)<-[:PHOTOGRAPHED_IN]-(:Subject)-[:PHOTOGRAPHED_IN]->(b:Image)
WHERE $dataset IN [a.dataset, b.dataset] AND {IS_PAIR} AND NOT EXISTS {{ {LINK_PATTERN} }}
WITH DISTINCT a, b
"""
DELETE_LINKS = f"""
UNWIND $pairs AS pair MATCH (a:Image {{retigraph_key: pair[0]}}) MATCH {LINK_PATTERN} WHERE b.retigraph_key = pair[1]
CALL (a, b) {{ MATCH (a)-[:HAS_VESSEL]->()-[same:SAME_AS]->()<-[:HAS_VESSEL]-(b) DELETE same }}
DELETE link
"""
# Two fields that do not overlap are no mix-up if other photographs connect them. If most of an eye's photographs
# register, only the others get the warning.
SET_WARNINGS = """
WITH a WHERE (a)-[:REGISTERED_TO|NOT_REGISTERED_TO]-() OR a.link_warning IS NOT NULL
WITH a, CASE
    WHEN NOT a.gradable THEN null
    WHEN EXISTS {
        MATCH (a)-[:NOT_REGISTERED_TO]-(b:Image {gradable: true})
        WHERE COUNT { (a)-[:REGISTERED_TO]-() } <= COUNT { (b)-[:REGISTERED_TO]-() }
            AND NOT EXISTS { MATCH ANY SHORTEST (a)-[:REGISTERED_TO]-+(b) }
    } THEN $mix_up
    WHEN EXISTS { (a)-[link:REGISTERED_TO]-(:Image {gradable: true}) WHERE link.labels_differ > 0 } THEN $label_mismatch
END AS warning
WHERE coalesce(a.link_warning, '') <> coalesce(warning, '') SET a.link_warning = warning
"""
LOCK_UNCHANGED_PAIR = f"""
MATCH (a:Image {{retigraph_key: $first}}), (b:Image {{retigraph_key: $second}})
{build_lock_clause("a")} {build_lock_clause("b")}
WITH a, b WHERE [a.revision, b.revision] = $revisions AND {IS_PAIR} AND NOT EXISTS {{ {LINK_PATTERN} }}
SET a:Linked, b:Linked
"""
CREATE_REGISTERED = """
CREATE (a)-[link:REGISTERED_TO]->(b) SET link = $properties
WITH a, b CALL (a, b) {
    UNWIND $matches AS row
    MATCH (a)-[:HAS_VESSEL]->(before {id: row.first}) MATCH (b)-[:HAS_VESSEL]->(after {id: row.second})
    CREATE (before)-[same:SAME_AS]->(after) SET same = row REMOVE same.first, same.second
}
RETURN true AS written
"""
CREATE_NOT_REGISTERED = "CREATE (a)-[:NOT_REGISTERED_TO]->(b) RETURN true AS written"
COUNT_UNLINKABLE = """
MATCH (image:Image {dataset: $dataset, duplicate: false}) WHERE image.gradable IN [true, false]
WITH image {.status, .eye, .subject} AS image WHERE image.status = 'ok' AND (image.eye IS NULL OR image.subject IS NULL)
RETURN count(*) AS count
"""
LABEL_LINKED_IMAGES = """
CALL () {
    MATCH (a)-[:REGISTERED_TO|NOT_REGISTERED_TO]-() RETURN a
    UNION MATCH (a:Image) WHERE a.link_warning IS NOT NULL RETURN a
}
WITH a WHERE a.retigraph_key IS NOT NULL SET a:Linked
"""


@dataclass(frozen=True)
class Registration:
    """What two registered photographs share."""

    properties: Mapping[str, object]  # of the REGISTERED_TO relationship
    matches: Sequence[Mapping[str, object]]  # the properties of each SAME_AS, and its `first` and `second` vessel ids


def has_linked_images(database: Database) -> bool:
    """Return whether any image was ever compared. Most stores have none, and the link statements take 2 s to plan."""
    return bool(database.read("MATCH (:Linked) RETURN true AS found LIMIT 1"))


def label_linked_images(database: Database) -> None:
    """Add the label Linked to the compared images of a store of format 2."""
    database.write(LABEL_LINKED_IMAGES)


def read_pairs(database: Database, cypher: str, dataset: str, image: str | None = None) -> list[ImagePair]:
    rows = database.read(cypher + RETURN_PAIRS, dataset=dataset, key=build_key(dataset, image or ""))
    return [(tuple(row["first"]), tuple(row["second"])) for row in rows]


def list_uncompared_pairs(database: Database, dataset: str) -> list[ImagePair]:
    """Return the pairs that have an image in `dataset` and no link."""
    return read_pairs(database, MATCH_REPEATED_EYES + SELECT_UNCOMPARED, dataset)


def list_pairs_to_relink(database: Database, dataset: str, image: str | None = None) -> list[ImagePair]:
    """Return the uncompared pairs of which both images were linked before; with `image`, only those of its subject."""
    if not has_linked_images(database):
        return []
    scope = MATCH_SUBJECT_IMAGES if image else MATCH_LINKED_IMAGES
    return read_pairs(database, f"{scope}{SELECT_UNCOMPARED}WHERE a:Linked AND b:Linked\n", dataset, image)


def count_unlinkable_images(database: Database, dataset: str) -> int:
    """Return the number of analysed images that have no subject or no eye."""
    return int(database.read(COUNT_UNLINKABLE, dataset=dataset)[0]["count"])


def write_link(database: Database, first: Identity, second: Identity, registration: Registration | None) -> bool:
    """Link two compared images. `registration` is None if they did not register.

    Return False, and write nothing, if another job has changed either image or linked them since they were read.
    """
    rows = database.write(
        LOCK_UNCHANGED_PAIR + (CREATE_REGISTERED if registration else CREATE_NOT_REGISTERED),
        first=build_key(first.dataset, first.image),
        second=build_key(second.dataset, second.image),
        revisions=[first.revision, second.revision],
        properties=registration and registration.properties,
        matches=registration and registration.matches,
    )
    return bool(rows)


def refresh_links(database: Database, dataset: str, image: str | None = None) -> None:
    """Delete the links whose images are no longer of one eye, or in that order, and set each `link_warning`.

    This covers the study of `dataset`; with `image`, only that image's subject.
    """
    if not has_linked_images(database):
        return
    scope = MATCH_SUBJECT_IMAGES if image else MATCH_LINKED_IMAGES
    invalid_pairs = read_pairs(database, f"{scope}MATCH {LINK_PATTERN} WHERE NOT {IS_PAIR}", dataset, image)
    for batch in batched(invalid_pairs, DELETE_BATCH_SIZE, strict=False):
        database.write(DELETE_LINKS, pairs=[[build_key(*image_id) for image_id in pair] for pair in batch])
    database.write(
        scope + SET_WARNINGS,
        dataset=dataset,
        key=build_key(dataset, image or ""),
        mix_up=MIX_UP_WARNING,
        label_mismatch=LABEL_MISMATCH_WARNING,
    )
