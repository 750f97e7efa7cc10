"""Rewrite queries/images_to_review.cypher from the queue's definition: python -m tools.generate_review_query"""

from pathlib import Path

from retigraph.store.review_queue import NEW_CONCERNS, define_first_queue

QUERY_PATH = Path(__file__).parents[1] / "queries/images_to_review.cypher"


def build_query() -> str:
    queue = define_first_queue("concerns")
    return f"""\
// The review queue: images with a new concern, then gradable ones with no review, by avr_doubt, largest first.
// $dataset = null: only this dataset
// $limit = 20: the maximum number of rows
MATCH (d:Dataset)-[:HAS_IMAGE]->(image:Image)
WHERE d.retigraph_key IS NOT NULL AND ($dataset IS NULL OR d.name = $dataset)
WITH image, {NEW_CONCERNS} AS concerns
WHERE {queue.is_remaining}
WITH image, concerns ORDER BY {queue.priority}, image.dataset, image.image LIMIT $limit
RETURN image.dataset AS dataset, image.image AS image, image.avr AS avr, image.avr_low AS avr_low,
    image.avr_high AS avr_high, image.avr_doubt AS avr_doubt, image.corrections AS corrections,
    reduce(text = head(concerns), concern IN tail(concerns) | text + '; ' + concern) AS concern
"""


if __name__ == "__main__":
    QUERY_PATH.write_text(build_query(), encoding="utf-8")
