"""The definition of the review queue, as Cypher expressions on `image`.

The viewer's lists, `Grading.review_queue` and the library query `images_to_review` are all built from these.
"""

from dataclasses import dataclass

MAX_UNCHANGED_AVR_DIFFERENCE = 0.0005  # half of the last digit that a grader sees
AVR_CHANGED_CONCERN = "AVR has changed since the review"

# The warnings that other stages store on an image. A review records them, so that they are not raised again.
STORED_CONCERNS = "[concern IN [image.lost_corrections, image.link_warning] WHERE concern IS NOT NULL]"
NEW_CONCERNS = f"""(
    [concern IN {STORED_CONCERNS}
        WHERE NOT concern IN coalesce(image.reviewed_concerns, [])]
    + CASE WHEN image.reviewed_at IS NOT NULL AND image.gradable
        AND abs(coalesce(image.avr, 0) - coalesce(image.reviewed_avr, 0)) > {MAX_UNCHANGED_AVR_DIFFERENCE}
        THEN ['{AVR_CHANGED_CONCERN}'] ELSE [] END
)"""
IS_UNREVIEWED = "(image.gradable AND image.duplicate_of IS NULL AND image.reviewed_at IS NULL)"


@dataclass(frozen=True)
class QueueDefinition:
    """Cypher expressions that define one grading's queue."""

    concerns: str  # the list of reasons, other than a missing review, for which `image` is queued
    is_remaining: str
    is_done: str
    priority: str  # for ORDER BY


def define_first_queue(concerns: str = NEW_CONCERNS) -> QueueDefinition:
    """Return the first grading's queue, given the Cypher expression for an image's new `concerns`."""
    is_remaining = f"(image.status = 'ok' AND ({concerns} <> []\n    OR {IS_UNREVIEWED}))"
    return QueueDefinition(
        concerns=concerns,
        is_remaining=is_remaining,
        is_done=f"(image.reviewed_at IS NOT NULL AND NOT {is_remaining})",
        priority=f"{concerns} = [], coalesce(image.avr_doubt, 0) DESC",
    )


FIRST_QUEUE = define_first_queue()
SECOND_QUEUE = QueueDefinition(
    concerns="[]",
    is_remaining="EXISTS { (image)-[:HAS_REGRADING]->(regrading) WHERE regrading.reviewed_at IS NULL }",
    is_done="EXISTS { (image)-[:HAS_REGRADING]->(regrading) WHERE regrading.reviewed_at IS NOT NULL }",
    priority="image.content",  # a checksum, so the order reveals nothing of the first grading
)


def get_queue(is_second: bool) -> QueueDefinition:
    return SECOND_QUEUE if is_second else FIRST_QUEUE
