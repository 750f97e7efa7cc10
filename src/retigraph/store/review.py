"""Graders' work in the store: corrections, reviews, claims and the second grader's sample.

The first grading is attached to the Image, and the second to its Regrading node, with the same structure.
A review is in force while the image has the same corrections as when it was reviewed. The `reviewed_*` properties
are copies from the latest review in force.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Any, Literal

from retigraph.correction import Correction
from retigraph.store.cohort import MATCH_DATASET_IMAGES, MATCH_IMAGES_BY_KEY
from retigraph.store.database import Database, RunStatement
from retigraph.store.images import MATCH_IMAGE
from retigraph.store.review_queue import SECOND_QUEUE, STORED_CONCERNS, get_queue
from retigraph.store.schema import build_key, build_lock_clause

type ClaimStatus = Literal["claimed", "taken", "done"]

CLAIM_DURATION_SECONDS = 600
EXPORT_BATCH_SIZE = 2000  # images

# The second grading's offset counts its own edits and cancels the first grading's, so that they do not conflict.
REVISION = "image.revision + coalesce(grading.revision_offset, 0)"
# Corrections form a stack, so the revision of the last one identifies them all. Null if there are none.
LAST_CORRECTION = "head(COLLECT { MATCH (grading)-[:HAS_CORRECTION]->(c) RETURN c.revision ORDER BY c.number DESC })"
ADD_CORRECTION = f"""
CALL (grading) {{ MATCH (grading)-[:HAS_UNDONE]->(undone) DETACH DELETE undone }}
WITH image, grading, COUNT {{ (grading)-[:HAS_CORRECTION]->() }} + 1 AS number
CREATE (grading)-[:HAS_CORRECTION]->(correction:Correction)
SET correction = $properties
SET correction += {{number: number, revision: {REVISION} + 1, request_id: $request_id}}
"""
UNDO_CORRECTION = """
MATCH (grading)-[link:HAS_CORRECTION]->(correction) WITH * ORDER BY correction.number DESC LIMIT 1
DELETE link CREATE (grading)-[:HAS_UNDONE]->(correction)
REMOVE correction:Correction SET correction:Undone, correction.request_id = $request_id
RETURN properties(correction) AS properties
"""
REDO_CORRECTION = """
MATCH (grading)-[link:HAS_UNDONE]->(correction) WITH * ORDER BY correction.number LIMIT 1
DELETE link CREATE (grading)-[:HAS_CORRECTION]->(correction)
REMOVE correction:Undone SET correction:Correction, correction.request_id = $request_id
RETURN properties(correction) AS properties
"""
ADD_REVIEW = f"""
WITH image, grading, {STORED_CONCERNS} AS concerns, {LAST_CORRECTION} AS last_correction,
    COUNT {{ (grading)-[:HAS_REVIEW]->() }} + 1 AS number
CREATE (grading)-[:HAS_REVIEW]->(:Review {{
    number: number, grader: $grader, time: $time, reason: $reason, revision: {REVISION}, avr: $avr,
    last_correction: last_correction, concerns: CASE WHEN concerns <> [] THEN concerns END, request_id: $request_id
}})
"""
WITHDRAW_REVIEWS = """
MATCH (grading)-[:HAS_REVIEW]->(review {in_force: true}) WHERE $grader IS NULL OR review.grader = $grader
SET review.withdrawn_at = $time, review.request_id = $request_id
RETURN review.number
"""
REFRESH_REVIEWS = f"""
WITH grading, {LAST_CORRECTION} AS last_correction
CALL (grading, last_correction) {{
    MATCH (grading)-[:HAS_REVIEW]->(review)
    SET review.in_force = review.withdrawn_at IS NULL
        AND coalesce(review.last_correction, -1) = coalesce(last_correction, -1)
}}
WITH grading,
    head(COLLECT {{ MATCH (grading)-[:HAS_REVIEW]->(r {{in_force: true}}) RETURN r ORDER BY r.number DESC }}) AS latest
SET grading.reviewed_by = latest.grader, grading.reviewed_at = latest.time, grading.review_reason = latest.reason,
    grading.reviewed_concerns = latest.concerns, grading.reviewed_avr = latest.avr
"""
READ_REVIEWS = """
MATCH (grading)-[:HAS_REVIEW]->(review)
RETURN review {.number, .grader, .time, .reason, .revision, .avr, .in_force, .withdrawn_at} AS review
ORDER BY review.number
"""
READ_SECOND_GRADING = f"""
RETURN {REVISION} AS revision, grading.reviewed_by AS reviewed_by, grading.reviewed_at AS reviewed_at,
    grading.review_reason AS review_reason,
    COLLECT {{ MATCH (grading)-[:HAS_CORRECTION]->(c) RETURN properties(c) ORDER BY c.number }} AS corrections
"""
CLAIM = """
WITH grading, {is_done} AS is_done,
    coalesce(grading.claimed_by <> $grader AND grading.claimed_until > timestamp(), false) AS is_taken
CALL (grading, is_done, is_taken) {{
    WITH * WHERE NOT is_done AND NOT is_taken
    SET grading.claimed_by = $grader, grading.claimed_until = timestamp() + 1000 * $duration_seconds
}}
RETURN CASE WHEN is_done THEN 'done' WHEN is_taken THEN 'taken' ELSE 'claimed' END AS status
"""
DELETE_GRADINGS = """
CALL (image) { MATCH (image)-[:HAS_CORRECTION|HAS_UNDONE|HAS_REVIEW|HAS_REGRADING*1..2]->(part) DETACH DELETE part }
REMOVE image.reviewed_by, image.reviewed_at, image.review_reason, image.reviewed_concerns, image.reviewed_avr
"""
EXPORT_CORRECTIONS = """
MATCH (image)-[:HAS_REGRADING*0..1]->(grading)-[:HAS_CORRECTION]->(c)
WITH image, c, grading <> image AS is_second ORDER BY image.image, is_second, c.number
RETURN c {dataset: image.dataset, image: image.image, .number, .kind, .summary, .grader, .time, .reason,
    in_force: CASE WHEN NOT is_second THEN c.in_force END, second_grading: is_second} AS row
"""
EXPORT_REVIEWS = """
MATCH (image)-[:HAS_REGRADING*0..1]->(grading)-[:HAS_REVIEW]->(r)
WITH image, r, grading <> image AS is_second ORDER BY image.image, is_second, r.number
RETURN r {dataset: image.dataset, image: image.image, .number, .grader, .time, .reason, .revision, .avr, .in_force,
    .withdrawn_at, second_grading: is_second} AS row
"""


@dataclass(frozen=True)
class ReviewRecord:
    """One grader's review of one revision of an image.

    Attributes
    ----------
    number : int
        Its position among the image's reviews, from 1.
    grader, time, reason : str
        Who made it, when (ISO 8601 in UTC), and their note or None.
    revision : int or None
        The revision that the grader saw. None for a review that format 2 stored.
    avr : float or None
        The AVR that the grader saw.
    in_force : bool
        Whether the image still has the corrections that the grader saw, and the review is not withdrawn.
    withdrawn_at : str or None
        When it was withdrawn.
    """

    number: int
    grader: str
    time: str
    reason: str | None
    revision: int | None
    avr: float | None
    in_force: bool
    withdrawn_at: str | None


@dataclass(frozen=True)
class SecondGradingState:
    """What the second grading of an image has in place of the first's values."""

    revision: int
    reviewed_by: str | None
    reviewed_at: str | None
    review_reason: str | None
    corrections: list[Correction]


@dataclass(frozen=True)
class QueueState:
    """Whether an image's review is complete, and the concerns for which it is queued."""

    is_done: bool
    concerns: list[str]


@dataclass(frozen=True)
class SampleCandidate:
    """An image that is in the second grader's sample, or could be."""

    image: str
    is_sampled: bool
    is_regraded: bool  # both gradings have a review in force


@dataclass(frozen=True)
class GradingTransaction:
    """The statements on one grading of one image, within the caller's transaction."""

    run: RunStatement
    dataset: str
    image: str
    is_second: bool
    request_id: str = ""  # stored with each change, so that a repeated request can be recognised

    def _execute(self, cypher: str, **parameters: object) -> list[dict[str, Any]]:
        """Run `cypher` with `image` and `grading` bound."""
        binding = "MATCH (image)-[:HAS_REGRADING]->(grading)\n" if self.is_second else "WITH image, image AS grading\n"
        key = build_key(self.dataset, self.image)
        return self.run(MATCH_IMAGE + binding + cypher, key=key, request_id=self.request_id, **parameters)

    def is_request_saved(self) -> bool:
        """Return whether the change with this `request_id` has been committed."""
        cypher = "MATCH (grading)-[:HAS_CORRECTION|HAS_UNDONE|HAS_REVIEW]->({request_id: $request_id}) RETURN true"
        return bool(self._execute(cypher))

    def add_correction(self, correction: Correction) -> None:
        """Append `correction`, and delete those that could be redone."""
        self._execute(ADD_CORRECTION, properties=correction.to_properties())

    def undo_correction(self) -> bool:
        """Undo the last correction. Return False if there is none."""
        return bool(self._execute(UNDO_CORRECTION))

    def redo_correction(self) -> Correction | None:
        """Restore and return the correction that was undone last, if there is one."""
        rows = self._execute(REDO_CORRECTION)
        return Correction.from_properties(rows[0]["properties"]) if rows else None

    def finish_edit(self) -> None:
        """Update the reviews and the second grading's revision after a correction, an undo or a redo."""
        self._execute(REFRESH_REVIEWS)
        self._execute(
            "MATCH (image)-[:HAS_REGRADING]->(r) SET r.revision_offset = coalesce(r.revision_offset, 0) + $step",
            step=1 if self.is_second else -1,
        )

    def count_undone(self) -> int:
        return len(self._execute("MATCH (grading)-[:HAS_UNDONE]->() RETURN true"))

    def add_review(self, grader: str, time: str, reason: str | None, avr: float | None) -> None:
        """Record that `grader` has reviewed the current revision, whose AVR is `avr`."""
        self._execute(ADD_REVIEW, grader=grader, time=time, reason=reason, avr=avr)
        self._execute(REFRESH_REVIEWS)

    def withdraw_reviews(self, grader: str | None, time: str) -> int:
        """Withdraw the reviews in force by `grader`, or by anyone if that is None. Return their count."""
        withdrawn_count = len(self._execute(WITHDRAW_REVIEWS, grader=grader, time=time))
        self._execute(REFRESH_REVIEWS)
        return withdrawn_count

    def read_reviews(self) -> list[ReviewRecord]:
        return [ReviewRecord(**row["review"]) for row in self._execute(READ_REVIEWS)]

    def read_queue_state(self) -> QueueState:
        queue = get_queue(self.is_second)
        rows = self._execute(f"RETURN {queue.is_done} AS is_done, {queue.concerns} AS concerns")
        return QueueState(**rows[0]) if rows else QueueState(False, [])

    def read_second_grading(self) -> SecondGradingState | None:
        """Return None if the image is not in the sample."""
        for row in self._execute(READ_SECOND_GRADING):
            corrections = list(map(Correction.from_properties, row.pop("corrections")))
            return SecondGradingState(**row, corrections=corrections)
        return None

    def claim_image(self, grader: str) -> ClaimStatus:
        """Reserve the image for `grader`, or renew that claim, unless it is done or another grader has claimed it."""
        cypher = build_lock_clause("image") + CLAIM.format(is_done=get_queue(self.is_second).is_done)
        rows = self._execute(cypher, grader=grader, duration_seconds=CLAIM_DURATION_SECONDS)
        return rows[0]["status"] if rows else "done"  # it has been removed


def delete_gradings(run: RunStatement, key: str) -> None:
    """Delete both gradings of the image with `key`, because another photograph has replaced it."""
    run(MATCH_IMAGE + DELETE_GRADINGS, key=key)


def read_sample_candidates(database: Database, dataset: str) -> list[SampleCandidate]:
    """Return the images of `dataset` that are reviewed or sampled, in order of name."""
    cypher = f"""
        WITH image, EXISTS {{ (image)-[:HAS_REGRADING]->() }} AS is_sampled,
            image.reviewed_at IS NOT NULL AND image.status = 'ok' AS is_reviewed
        WHERE is_sampled OR is_reviewed AND image.duplicate_of IS NULL
        RETURN image.image AS image, is_sampled, is_reviewed AND {SECOND_QUEUE.is_done} AS is_regraded ORDER BY image
    """
    return [SampleCandidate(**row) for row in database.read(MATCH_DATASET_IMAGES + cypher, dataset=dataset)]


def add_to_sample(database: Database, dataset: str, names: Sequence[str]) -> None:
    keys = [build_key(dataset, name) for name in names]
    database.write(MATCH_IMAGES_BY_KEY + "MERGE (image)-[:HAS_REGRADING]->(:Regrading)", keys=keys)


def read_correction_rows(database: Database, dataset: str, names: Sequence[str]) -> Iterator[Mapping[str, object]]:
    """Yield the rows of the export's corrections table for the images `names`."""
    return read_export_rows(database, EXPORT_CORRECTIONS, dataset, names)


def read_review_rows(database: Database, dataset: str, names: Sequence[str]) -> Iterator[Mapping[str, object]]:
    """Yield the rows of the export's reviews table for the images `names`."""
    return read_export_rows(database, EXPORT_REVIEWS, dataset, names)


def read_export_rows(
    database: Database, cypher: str, dataset: str, names: Sequence[str]
) -> Iterator[Mapping[str, object]]:
    for batch in batched(names, EXPORT_BATCH_SIZE, strict=False):
        keys = [build_key(dataset, name) for name in batch]
        yield from (row["row"] for row in database.read(MATCH_IMAGES_BY_KEY + cypher, keys=keys))
