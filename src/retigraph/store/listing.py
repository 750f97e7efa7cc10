"""Filtered lists of images, and the review queue. Users' text is always a parameter.

In a large store the Image nodes are scattered among the segments, so reading them all is slow. The frequent
requests (the list by name, a search, the queue and its counts) therefore start from indexes.
"""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from pathlib import PureWindowsPath

from retigraph.core.errors import InputError
from retigraph.store import cohort
from retigraph.store.database import Database
from retigraph.store.images import MATCH_IMAGE
from retigraph.store.review_queue import FIRST_QUEUE, IS_UNREVIEWED, get_queue
from retigraph.store.schema import build_key

STATUS_CONDITIONS = {
    "gradable": "image.gradable",
    "not gradable": "NOT image.gradable AND image.status = 'ok'",
    "gradable, with no AVR": "image.gradable AND image.avr IS NULL",
    "awaiting review": FIRST_QUEUE.is_remaining,
    "reviewed": FIRST_QUEUE.is_done,
    "corrected": "image.corrections > 0",
    "duplicate": "image.duplicate_of IS NOT NULL",
    "not analysed": "image.status = 'ingested'",
    "failed or refused": "image.status IN ['failed', 'refused']",
}
OPERATOR_PATTERN = re.compile(r"<=|>=|<>|!=|<|>|=")
# Numbers compare as numbers. Other values compare as lower-case text, which also orders ISO dates.
METADATA_CONDITION = """CASE WHEN image[$column] IS :: INTEGER | FLOAT THEN image[$column] {0} toFloatOrNull($value)
    ELSE toLower(toStringOrNull(image[$column])) {0} $value END"""
# `path` has no index, so it is read only for images whose name contains the stem of the search text.
MATCH_SEARCH = """CALL () {
    MATCH (image:Image) WHERE image.dataset IS NOT NULL AND image.image IS NOT NULL
        AND toLower(image.dataset + '/' + image.image) CONTAINS $search
    RETURN image
    UNION
    MATCH (image:Image) WHERE image.dataset IS NOT NULL AND image.image IS NOT NULL
        AND $search_stem <> $search AND toLower(image.image) CONTAINS $search_stem
    WITH DISTINCT image WHERE toLower(image.path) CONTAINS $search
    RETURN image
    UNION
    MATCH (subject:Subject) WHERE subject.retigraph_key IS NOT NULL AND toLower(toString(subject.id)) CONTAINS $search
    MATCH (subject)-[:PHOTOGRAPHED_IN]->(image:Image)
    RETURN image
} WITH image"""
MATCH_SAMPLE = "MATCH (:Regrading)<-[:HAS_REGRADING]-(image:Image) WITH image"
# Any image with none of these indexed properties has no concern and no review.
REVIEWED_OR_FLAGGED = " UNION ".join(
    f"MATCH (image:Image) WHERE image.{name} IS NOT NULL RETURN image"
    for name in ("reviewed_at", "has_lost_corrections", "link_warning")
)
MATCH_REVIEWED_OR_FLAGGED = f"CALL () {{ {REVIEWED_OR_FLAGGED} }} WITH image"
# A superset of the head of the queue, unless that reaches the images whose `avr_doubt` is 0 or null.
MATCH_QUEUE_HEAD = f"""CALL () {{
    {REVIEWED_OR_FLAGGED}
    UNION
    MATCH (dataset:Dataset) WHERE dataset.retigraph_key IS NOT NULL AND $dataset IN ['', dataset.name]
    CALL (dataset) {{
        MATCH (image:Image) WHERE image.dataset = dataset.name AND image.avr_doubt > 0 AND {IS_UNREVIEWED}
        RETURN image ORDER BY image.dataset DESC, image.avr_doubt DESC, image.image LIMIT $skip + $limit
    }}
    RETURN image
}} WITH image"""
IS_COUNTED = "image.gradable = true AND image.duplicate = false"  # answered by an index alone
READ_OTHER_VISITS = """
CALL (image) {
    MATCH (image)-[:REGISTERED_TO]-(other:Image) RETURN other
    UNION
    MATCH (image)<-[:PHOTOGRAPHED_IN]-()-[:PHOTOGRAPHED_IN]->(other:Image {eye: image.eye, status: 'ok'}) RETURN other
}
RETURN other.dataset AS dataset, other.image AS image, other.visit AS visit ORDER BY other.visit_order, image LIMIT 20
"""
FIND_DATASETS_BY_IMAGE = """
MATCH (dataset:Dataset) WHERE dataset.retigraph_key IS NOT NULL
UNWIND $names AS name MATCH (:Image {dataset: dataset.name, image: name})
RETURN name, collect(dataset.name) AS datasets
"""


@dataclass(frozen=True)
class ImageFilter:
    """Which images to list. An empty string is no condition."""

    dataset: str = ""
    search: str = ""  # part of "dataset/image", of the file's path, or of a subject's id
    status: str = ""  # a key of STATUS_CONDITIONS
    column: str = ""  # of metadata
    value: str = ""  # what `column` equals; or a comparison, such as ">= 60"
    is_second: bool = False  # only the second grader's sample, with that grading's reviews

    @property
    def is_dataset_only(self) -> bool:
        return self == ImageFilter(self.dataset)

    def parse_comparison(self) -> tuple[str, str]:
        """Split `value` into a Cypher operator and its operand."""
        value = self.value.strip()
        if match := OPERATOR_PATTERN.match(value):
            return match[0].replace("!=", "<>"), value[match.end() :].strip()
        return "=", value

    def build_parameters(self) -> dict[str, str]:
        search = self.search.strip().lower()
        return {
            "dataset": self.dataset,
            "search": search,
            "search_stem": PureWindowsPath(search).stem,  # this class accepts both separators
            "column": self.column,
            "value": self.parse_comparison()[1].lower(),
        }

    def build_match(self, candidates: str | None = None, index_condition: str = "image.image IS NOT NULL") -> str:
        """Return Cypher that binds `image` and ends inside a WHERE clause.

        `candidates` is the clause that binds `image` first, and `index_condition` selects an index.
        """
        if self.status and self.status not in STATUS_CONDITIONS:
            raise InputError(f"status must be one of {', '.join(map(repr, STATUS_CONDITIONS))}")
        operator, operand = self.parse_comparison()
        conditions = [index_condition, "image.dataset = $dataset" if self.dataset else "image.dataset IS NOT NULL"]
        if self.is_second:
            conditions.append("EXISTS { (image)-[:HAS_REGRADING]->() }")
        if self.status:
            conditions.append(f"({STATUS_CONDITIONS[self.status]})")
        if self.column and operand:
            conditions.append(METADATA_CONDITION.format(operator))
        unsearched = MATCH_SAMPLE if self.is_second else "MATCH (image:Image)"
        candidates = candidates or (MATCH_SEARCH if self.search.strip() else unsearched)
        return f"{candidates} WHERE {' AND '.join(conditions)}\n"


@dataclass(frozen=True)
class ListedImage:
    """One row of a list. The fields before `reviewed_by` are properties of the Image."""

    dataset: str
    image: str
    subject: str | None
    visit: str | float | None
    eye: str | None
    gradable: bool | None
    reason: str | None
    duplicate_of: str | None
    quality: float | None
    avr: float | None
    avr_doubt: float | None
    artery_tortuosity: float | None
    vein_tortuosity: float | None
    corrections: int | None
    missing_reasons: Mapping[str, str]
    reviewed_by: str | None  # in the filter's grading
    concerns: list[str]


@dataclass(frozen=True)
class Progress:
    """The number of images whose review is done, and the number still queued."""

    done: int
    remaining: int


@dataclass(frozen=True)
class OtherVisit:
    """Another photograph of the same eye."""

    dataset: str
    image: str
    visit: str | float | None


@dataclass(frozen=True)
class PhotographFile:
    """Where an image's photograph was read from, and its checksum."""

    path: str | None
    content: str | None


def get_column_expressions(is_second: bool) -> dict[str, str]:
    """Return the Cypher expression for each field of ListedImage."""
    expressions = {field.name: f"image.{field.name}" for field in fields(ListedImage)}
    expressions["concerns"] = get_queue(is_second).concerns
    if is_second:
        expressions["reviewed_by"] = "head(COLLECT { MATCH (image)-[:HAS_REGRADING]->(r) RETURN r.reviewed_by })"
    return expressions


def read_page(database: Database, cypher: str, image_filter: ImageFilter, skip: int, limit: int) -> list[ListedImage]:
    """Return a page of the images that `cypher` binds and orders."""
    columns = ", ".join(f"{name}: {value}" for name, value in get_column_expressions(image_filter.is_second).items())
    cypher += f" SKIP $skip LIMIT $limit RETURN {{{columns}}} AS row"
    rows = database.read(cypher, **image_filter.build_parameters(), skip=skip, limit=limit)
    return [
        ListedImage(**row["row"] | {"missing_reasons": json.loads(row["row"]["missing_reasons"] or "{}")})
        for row in rows
    ]


def build_name_order(is_shuffled: bool) -> str:
    """Return the last sort keys. Names often group cases and controls, so `is_shuffled` uses the checksum first."""
    return "image.content, image.dataset, image.image" if is_shuffled else "image.dataset, image.image"


def read_image_page(
    database: Database,
    image_filter: ImageFilter,
    skip: int,
    limit: int,
    *,
    order: str | None = None,
    is_descending: bool = False,
    is_shuffled: bool = False,
) -> list[ListedImage]:
    """Return a page of images, sorted by `order` (a field of ListedImage, with nulls last) and then by name."""
    sort_keys = build_name_order(is_shuffled)
    if order is not None:
        expression = get_column_expressions(image_filter.is_second)[order]
        sort_keys = f"{expression} IS NULL, {expression} {'DESC' if is_descending else 'ASC'}, {sort_keys}"
    return read_page(
        database, f"{image_filter.build_match()} WITH image ORDER BY {sort_keys}", image_filter, skip, limit
    )


def read_queue_page(
    database: Database, image_filter: ImageFilter, skip: int, limit: int, *, is_shuffled: bool = False
) -> list[ListedImage]:
    """Return a page of the images that await review, in the queue's order."""
    queue = get_queue(image_filter.is_second)
    selection = f"AND {queue.is_remaining} WITH image ORDER BY {queue.priority}, {build_name_order(is_shuffled)}"
    if image_filter.is_dataset_only:
        head = read_page(database, image_filter.build_match(MATCH_QUEUE_HEAD) + selection, image_filter, skip, limit)
        if len(head) == limit:
            return head
    return read_page(database, image_filter.build_match() + selection, image_filter, skip, limit)


def count_images(database: Database, image_filter: ImageFilter) -> int:
    (row,) = database.read(image_filter.build_match() + "RETURN count(*) AS total", **image_filter.build_parameters())
    return int(row["total"])


def count_progress(database: Database, image_filter: ImageFilter) -> Progress:
    """Count the done and the remaining images among those that pass `image_filter`."""
    queue = get_queue(image_filter.is_second)
    done_count = f"count(CASE WHEN {queue.is_done} THEN 1 END)"
    remaining_count = f"count(CASE WHEN {queue.is_remaining} THEN 1 END)"
    cypher = f"{image_filter.build_match()} RETURN {done_count} AS done, {remaining_count} AS remaining"
    if image_filter.is_dataset_only:  # an index counts the gradable images, and only the exceptions are read
        cypher = f"""{image_filter.build_match(MATCH_REVIEWED_OR_FLAGGED)}
            WITH {done_count} AS done, {remaining_count} - count(CASE WHEN {IS_COUNTED} THEN 1 END) AS adjustment
            RETURN done, COUNT {{ {image_filter.build_match(index_condition=IS_COUNTED)} }} + adjustment AS remaining"""
    (row,) = database.read(cypher, **image_filter.build_parameters())
    return Progress(**row)


def read_metadata_columns(database: Database, dataset: str | None = None) -> list[str]:
    """Return the names of the metadata columns of `dataset`, or of every dataset."""
    rows = [row for row in cohort.read_datasets(database) if dataset in (None, row["name"])]
    return list(dict.fromkeys(name for row in rows for name in row.get("columns", ())))


def read_other_visits(database: Database, dataset: str, image: str) -> list[OtherVisit]:
    return [OtherVisit(**row) for row in database.read(MATCH_IMAGE + READ_OTHER_VISITS, key=build_key(dataset, image))]


def find_datasets_by_image(database: Database, names: Collection[str]) -> dict[str, list[str]]:
    """Return the datasets that have an image of each name. Names that no image has are omitted."""
    return {row["name"]: row["datasets"] for row in database.read(FIND_DATASETS_BY_IMAGE, names=list(names))}


def read_photograph_file(database: Database, dataset: str, image: str) -> PhotographFile:
    """Raise InputError if there is no such image."""
    cypher = MATCH_IMAGE + "RETURN image.path AS path, image.content AS content"
    rows = database.read(cypher, key=build_key(dataset, image))
    if not rows:
        raise InputError(f"dataset {dataset!r} has no image {image!r}")
    return PhotographFile(**rows[0])
