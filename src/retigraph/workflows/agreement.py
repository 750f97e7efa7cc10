"""Read both gradings of each regraded image."""

from collections.abc import Sequence
from dataclasses import fields

from retigraph.cohort.statistics.agreement import GradedImage, GradingPair
from retigraph.record import Record
from retigraph.workflows.grading import Grading


def extract_graded_values(record: Record) -> GradedImage:
    return GradedImage(**{field.name: record[field.name] for field in fields(GradedImage)})


def read_paired_gradings(first: Grading, datasets: Sequence[str]) -> list[GradingPair]:
    """Return a pair per regraded image. The second grader's corrections are applied now, to the current graph."""
    second = first.second_grading()
    return [
        GradingPair(dataset, image, *(extract_graded_values(each.image(dataset, image)) for each in (first, second)))
        for dataset in datasets
        for image in first.list_regraded_images(dataset)
    ]
