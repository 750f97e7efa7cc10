"""Find the images of a study that have the same content, and choose the one that counts."""

from collections import defaultdict
from collections.abc import Iterable
from math import inf
from typing import NamedTuple

from retigraph.cohort.study.records import ImageId, StudyImage


class Candidate(NamedTuple):
    image: StudyImage
    subject: str | None
    visit_order: int | None


def find_duplicates(candidates: Iterable[Candidate], namespace: str) -> dict[ImageId, str]:
    """Return `duplicate_of` for each duplicate: the original's name, with 'dataset/' before it if that differs.

    The original is the image that is analysed, has a subject, has corrections, and is of the earliest visit, in that
    order of priority. Among equals, the present original stays.
    """

    def get_priority(candidate: Candidate) -> tuple[object, ...]:
        image = candidate.image
        return (
            image.status != "ok",
            candidate.subject is None,
            not image.corrections,
            candidate.visit_order or inf,
            image.duplicate_of is not None,
            image.dataset != namespace,
            image.id,
        )

    by_content = defaultdict(list)
    for candidate in candidates:
        if candidate.image.content and candidate.image.status != "failed":
            by_content[candidate.image.content].append(candidate)
    duplicates = {}
    for copies in (copies for copies in by_content.values() if len(copies) > 1):
        original, *others = (candidate.image for candidate in sorted(copies, key=get_priority))
        for image in others:
            duplicates[image.id] = original.image if image.dataset == original.dataset else "/".join(original.id)
    return duplicates
