"""Rebuild given rows from a store of format 1 or 2, which kept only the values copied onto nodes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from retigraph.cohort.study.derive import list_value_columns
from retigraph.cohort.study.records import SOURCE_PROPERTIES, GivenRow, GivenTable, ImageId, Study, Values
from retigraph.tables.cells import Cell


def select_values(properties: Mapping[str, Cell], columns: Sequence[str]) -> Values:
    return {name: properties[name] for name in columns if properties.get(name) is not None}


def find_personal_values(subject_values: Values, images: Sequence[Values], listed_visits: Sequence[Values]) -> Values:
    """Return the values of a Subject node that all of its `images` show, or that no image or visit shows."""
    return {
        name: value
        for name, value in subject_values.items()
        if {image.get(name) for image in images} == {value}
        or all(row.get(name) is None for row in (*images, *listed_visits))
    }


def choose_dataset(study: Study, values: Values) -> str:
    """Return the dataset that has the most columns of `values`, preferring the one that names the namespace."""
    return max(study.columns, key=lambda name: (len(values.keys() & study.columns[name]), name == study.namespace))


def convert_copied_values(
    study: Study,
    images: Mapping[ImageId, Values],
    subjects: Mapping[str, Values],
    listed_visits: Mapping[str, Sequence[Values]],
) -> list[GivenTable]:
    """Return tables from which every stored value is derived again.

    The key for which a value was given is not recorded. A value that the whole of a subject's photographs share is
    keyed by subject and visit, for the visits known so far. Any other value stays with its image.

    Parameters
    ----------
    images, subjects : mapping
        The properties of each Image and Subject node.
    listed_visits : mapping
        The properties of each subject's Visit nodes.
    """
    columns = list_value_columns(study)
    images_by_subject = defaultdict(list)
    for properties in images.values():
        images_by_subject[properties.get("subject")].append(properties)
    personal = {
        subject: find_personal_values(
            select_values(properties, columns), images_by_subject[subject], listed_visits[subject]
        )
        for subject, properties in subjects.items()
    }
    rows: dict[str, list[GivenRow]] = {dataset: [] for dataset in study.columns}
    photographed_visits: dict[tuple[str, str, Cell], None] = {}
    for (dataset, name), properties in images.items():
        values = select_values(properties, [*study.columns[dataset], *SOURCE_PROPERTIES.values()])
        if personal.get(subject := str(values.get("subject"))):
            photographed_visits[dataset, subject, values.get("visit")] = None
            values = {column: value for column, value in values.items() if column not in personal[subject]}
        if values:
            rows[dataset].append(GivenRow(name, None, None, None, values))
    for dataset, subject, visit in photographed_visits:
        rows[dataset].append(GivenRow(None, subject, visit, None, personal[subject]))
    for subject, personal_values in personal.items():
        for listed in listed_visits[subject] or ([] if images_by_subject[subject] else [{}]):
            values = personal_values | select_values(listed, columns)
            rows[choose_dataset(study, values)].append(GivenRow(None, subject, listed.get("visit"), None, values))
    return [GivenTable(dataset, dataset_rows) for dataset, dataset_rows in rows.items() if dataset_rows]
