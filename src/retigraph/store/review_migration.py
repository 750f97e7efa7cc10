"""Migrate graders' work from store format 2 to format 3."""

from collections.abc import Sequence

from retigraph.store.cohort import MATCH_IMAGES_BY_KEY
from retigraph.store.database import RunStatement
from retigraph.store.review import REFRESH_REVIEWS
from retigraph.store.schema import build_key

MATCH_GRADINGS = MATCH_IMAGES_BY_KEY + "MATCH (image)-[:HAS_REGRADING*0..1]->(grading)\n"
# Format 2 numbers a correction by the revision that it made. Undone ones follow those in force.
RENUMBER_CORRECTIONS = """
WITH COLLECT { MATCH (grading)-[:HAS_CORRECTION|HAS_UNDONE]->(c) RETURN c ORDER BY c.number } AS corrections
UNWIND range(1, size(corrections)) AS number
WITH corrections[number - 1] AS correction, number WHERE correction.revision IS NULL
WITH correction, number, correction.number AS revision
SET correction.revision = revision, correction.number = number
"""
# The reviewed AVR is known only if no correction is later than the review.
CREATE_REVIEWS = """
WHERE grading.reviewed_at IS NOT NULL AND NOT EXISTS { (grading)-[:HAS_REVIEW]->() }
WITH grading, COLLECT { MATCH (grading)-[:HAS_CORRECTION]->(c) RETURN c ORDER BY c.number } AS corrections
WITH grading, corrections, [c IN corrections WHERE coalesce(c.time, '') <= grading.reviewed_at] AS seen
CREATE (grading)-[:HAS_REVIEW]->(:Review {
    number: 1, grader: grading.reviewed_by, time: grading.reviewed_at, reason: grading.review_reason,
    concerns: grading.reviewed_concerns, last_correction: last(seen).revision,
    avr: CASE WHEN seen = corrections THEN grading.avr END
})
"""


def migrate_gradings(run: RunStatement, dataset: str, names: Sequence[str]) -> None:
    """Number the corrections of the images `names` from 1, and make a node of each review. Safe to repeat."""
    keys = [build_key(dataset, name) for name in names]
    run(MATCH_GRADINGS + RENUMBER_CORRECTIONS, keys=keys)
    run(MATCH_GRADINGS + CREATE_REVIEWS, keys=keys)
    run(MATCH_GRADINGS + "WHERE EXISTS { (grading)-[:HAS_REVIEW]->() }" + REFRESH_REVIEWS, keys=keys)
