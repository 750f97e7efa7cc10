"""Change the given rows of a study: add a table, detach the rows of removed images, or remove subjects."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

from retigraph.cohort.study.identity import IDENTITY_PROPERTIES, Identity, merge_image_rows
from retigraph.cohort.study.matching import RowKey, get_row_key, key_by_subject
from retigraph.cohort.study.records import SOURCE_PROPERTIES, GivenRow, GivenTable, ImageId, Study
from retigraph.cohort.study.visits import get_visit_key
from retigraph.ingest.reading.inputs import strip_extension


def map_rows(study: Study, convert: Callable[[str, GivenRow], GivenRow | None]) -> Study:
    """Replace each row with `convert(dataset, row)`. Rows that become None are dropped, and so are empty tables."""
    tables = (
        GivenTable(table.dataset, [new_row for row in table.rows if (new_row := convert(table.dataset, row))])
        for table in study.tables
    )
    return replace(study, tables=[table for table in tables if table.rows])


def get_replacement_key(row: GivenRow) -> RowKey:
    """Return the key under which a later table replaces `row`.

    A detached row is keyed by the stem of its image's name, so that it is replaced once that image is stored.
    """
    if row.image is None or row.subject is None:
        return get_row_key(row)
    return strip_extension(row.image.rpartition("/")[2]), row.subject, get_visit_key(row.visit), None


def index_replacements(rows: Sequence[GivenRow], include_detached: bool) -> dict[RowKey, GivenRow]:
    """Return `rows` by the keys that they replace."""
    index = {get_replacement_key(row): row for row in rows}
    if include_detached:
        named = (row for row in rows if row.subject is None and row.values.get("subject") is not None)
        index |= {get_replacement_key(key_by_subject(row.image, row.values, {})): row for row in named}
    return index


def remove_replaced_values(row: GivenRow, replacement: GivenRow | None) -> GivenRow | None:
    if replacement is None:
        return row
    values = {name: value for name, value in row.values.items() if name not in replacement.values}
    return row._replace(values=values) if values else None


def find_obsolete_rows(
    old_rows: Sequence[GivenRow], new_rows: Sequence[GivenRow], identities: Iterable[Identity]
) -> list[GivenRow]:
    """Return the `old_rows` that `new_rows` retract, if these are a corrected version of the same table.

    They are such a version if they repeat the keys of most old rows that have a photograph. Then an old row is
    obsolete if the new table names its subject and has its columns, but omits its key, and either its visit has
    no photograph or its values appear under a key that is new.
    """
    photographed = {(identity.subject, key) for identity in identities for key in (identity.visit_key, None)}

    def has_photograph(row: GivenRow) -> bool:
        return row.subject is None or (row.subject, get_visit_key(row.visit)) in photographed

    new_keys = set(map(get_row_key, new_rows))
    omitted = [row for row in old_rows if get_row_key(row) not in new_keys]
    if not omitted or 2 * sum(map(has_photograph, omitted)) >= sum(map(has_photograph, old_rows)):
        return []
    old_keys = set(map(get_row_key, old_rows))
    rows_by_subject = defaultdict(list)
    for row in new_rows:
        rows_by_subject[row.subject or row.values.get("subject")].append(row)

    def is_obsolete(old: GivenRow) -> bool:
        siblings = rows_by_subject[old.subject] if old.subject is not None else []
        if has_photograph(old):
            return any(new.values == old.values and get_row_key(new) not in old_keys for new in siblings)
        columns = [new.values.keys() - IDENTITY_PROPERTIES for new in siblings]
        return any(old.values.keys() <= names if old.values else not names for names in columns)

    return list(filter(is_obsolete, omitted))


def add_table(study: Study, table: GivenTable, identities: Collection[Identity]) -> tuple[Study, list[GivenRow]]:
    """Append `table`, and delete what it replaces. Return the new study, and the rows that were retracted."""
    earlier = [old for old in study.tables if old.dataset == table.dataset]
    if not earlier:
        return replace(study, tables=[*study.tables, table]), []
    has_detached = any(row.image is not None and row.subject is not None for old in earlier for row in old.rows)
    replacements = index_replacements(table.rows, has_detached)
    obsolete = [
        row
        for old in earlier
        for row in find_obsolete_rows(old.rows, table.rows, identities)
        if get_replacement_key(row) not in replacements
    ]
    obsolete_by_key = defaultdict(list)
    for row in obsolete:
        obsolete_by_key[get_row_key(row)].append(row)

    def convert(dataset: str, row: GivenRow) -> GivenRow | None:
        if dataset != table.dataset:
            return row
        if obsolete and row in obsolete_by_key.get(get_row_key(row), ()):
            return None
        return remove_replaced_values(row, replacements.get(get_replacement_key(row)))

    return replace(study, tables=[*map_rows(study, convert).tables, table]), obsolete


def detach_missing_images(study: Study, image_ids: Collection[ImageId]) -> Study:
    """Detach the rows of each image that is not in `image_ids`, or drop them if that image had no subject."""
    missing = {image_id: values for image_id, values in merge_image_rows(study).items() if image_id not in image_ids}

    def convert(dataset: str, row: GivenRow) -> GivenRow | None:
        identity = missing.get((dataset, row.image)) if row.image is not None and row.subject is None else None
        if identity is None:
            return row
        values = {name: value for name, value in row.values.items() if name not in SOURCE_PROPERTIES.values()}
        return None if identity.get("subject") is None else key_by_subject(row.image, identity, values)

    return map_rows(study, convert) if missing else study


def remove_subjects(study: Study, is_removed: Callable[[str], bool], image_ids: Collection[ImageId]) -> Study:
    """Drop the rows of the subjects for whom `is_removed` is true, and the rows of their images, `image_ids`."""

    def convert(dataset: str, row: GivenRow) -> GivenRow | None:
        is_dropped = (dataset, row.image) in image_ids if row.subject is None else is_removed(row.subject)
        return None if is_dropped else row

    return map_rows(study, convert)


def merge_studies(study: Study, other: Study) -> Study:
    """Return `study` with the datasets and tables of `other`."""
    return Study(
        study.namespace,
        {**study.columns, **other.columns},
        [*study.tables, *other.tables],
        study.visit_order or other.visit_order,
        other.day_first if study.day_first is None else study.day_first,
    )
