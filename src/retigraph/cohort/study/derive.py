"""Derive what images, subjects and visits show from the rows as they were given."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from operator import attrgetter
from typing import NamedTuple

from retigraph.cohort.study.duplicates import Candidate, find_duplicates
from retigraph.cohort.study.identity import IDENTITY_PROPERTIES, Identity, resolve_identities
from retigraph.cohort.study.records import IDENTITY_COLUMNS, SOURCE_PROPERTIES, ImageId, Study, StudyImage, Values
from retigraph.cohort.study.visits import VisitSorter, choose_visit_spellings, get_visit_key
from retigraph.tables.cells import Cell

MIN_CONSTANT_FRACTION = 0.9  # of subjects within whom a column is constant, for it to be a property of Subject

type VisitId = tuple[str, str | None]  # a subject and a visit key


@dataclass(slots=True)
class DerivedImage:
    dataset: str
    image: str
    identity: Identity
    values: Values  # the user's other columns, and the sources of camera and scale
    visit: Cell = None  # in the study's spelling
    visit_order: int | None = None
    duplicate_of: str | None = None

    def to_properties(self) -> Values:
        """Return the derived properties of the Image node. A column that has no value may be absent."""
        return self.values | {
            "subject": self.identity.subject,
            "visit": self.visit,
            "visit_order": self.visit_order,
            "metadata_eye": self.identity.metadata_eye,
            "eye": self.identity.eye,
            "duplicate_of": self.duplicate_of,
        }


class UnphotographedValues(NamedTuple):
    """Values for a visit, or for one eye at a visit, that no photograph shows."""

    dataset: str
    eye: str | None
    values: Values


@dataclass(slots=True)
class Visit:
    """One subject at one visit. `visit` is None in a study without visits."""

    subject: str
    visit: Cell
    order: int | None = None  # among the subject's visits that have a photograph, from 1
    images: list[DerivedImage] = field(default_factory=list)
    unphotographed: list[UnphotographedValues] = field(default_factory=list)


@dataclass(frozen=True)
class DerivedStudy:
    study: Study
    images: dict[ImageId, DerivedImage]
    visits: list[Visit]
    eye_columns: set[str]  # the columns that some row gave for one eye
    order_error: str | None  # why some subject's visits have no order


class Layer(NamedTuple):
    """The values of one given row, with what decides where they apply and what they replace."""

    precedence: tuple[int, bool, bool]  # the table's index; then whether the row names an eye, and a visit
    dataset: str
    visit_key: str | None
    eye: str | None
    values: Values


class RowIndex:
    """The given rows of a study, indexed by key."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.by_image: dict[ImageId, list[Layer]] = defaultdict(list)
        self.by_subject: dict[str, list[Layer]] = defaultdict(list)
        self.detached: dict[VisitId, dict[tuple[str, str, str | None], list[Layer]]] = defaultdict(dict)
        self.named_visits: dict[VisitId, Cell] = {}  # by subject rows and detached rows
        for table_index, table in enumerate(study.tables):
            for image, subject, visit, eye, values in table.rows:
                visit_key = None if visit is None else get_visit_key(visit)
                precedence = (table_index, eye is not None, visit is not None)
                layer = Layer(precedence, table.dataset, visit_key, eye, values)
                if subject is None:
                    self.by_image[table.dataset, str(image)].append(layer)
                    continue
                self.named_visits[subject, visit_key] = visit
                if image is None:
                    self.by_subject[subject].append(layer)
                else:
                    self.detached[subject, visit_key].setdefault((table.dataset, image, eye), []).append(layer)

    def resolve_values(self, dataset: str, visit_id: VisitId | None, eye: str | None, own: Iterable[Layer]) -> Values:
        """Merge the subject rows that apply to `visit_id` and `eye` with an image's `own` rows.

        A later table replaces an earlier one, even with an empty cell. Within a table, a more specific row replaces
        a less specific one, but not with an empty cell. Another dataset supplies only columns that `dataset` lacks.
        """
        layers = list(own)
        if visit_id is not None:
            subject, visit_key = visit_id
            candidates = self.by_subject.get(subject, ())
            layers += [row for row in candidates if row.visit_key in (None, visit_key) and row.eye in (None, eye)]
            layers.sort(key=attrgetter("precedence"))
        merged: Values = {}
        previous_table_index = None
        for layer in layers:
            values = layer.values
            if layer.dataset != dataset:
                own_columns = (*self.study.columns[dataset], *SOURCE_PROPERTIES.values())
                values = {name: value for name, value in values.items() if name not in own_columns}
            if layer.precedence[0] == previous_table_index:
                values = {name: value for name, value in values.items() if value is not None}
            merged |= values
            previous_table_index = layer.precedence[0]
        for name in IDENTITY_PROPERTIES:
            merged.pop(name, None)
        return merged

    def list_unphotographed(self, visit_id: VisitId, images: Sequence[DerivedImage]) -> Iterator[UnphotographedValues]:
        """Yield the values given for `visit_id` that none of its `images` shows."""
        for (dataset, _, eye), layers in self.detached.get(visit_id, {}).items():
            yield UnphotographedValues(dataset, eye, self.resolve_values(dataset, visit_id, eye, layers))
        subject, visit_key = visit_id
        rows = [row for row in self.by_subject.get(subject, ()) if row.visit_key in (None, visit_key)]
        if images:
            shown_eyes = [None, *(image.identity.eye for image in images)]
            keys = [(row.dataset, row.eye) for row in rows if row.eye not in shown_eyes]
        else:
            listing_datasets = {row.dataset for row in rows if row.visit_key == visit_key}
            keys = [(row.dataset, row.eye) for row in rows if row.dataset in listing_datasets]
        for dataset, eye in dict.fromkeys(keys):
            yield UnphotographedValues(dataset, eye, self.resolve_values(dataset, visit_id, eye, ()))


def collect_visits(images: Iterable[DerivedImage], index: RowIndex) -> dict[VisitId, Visit]:
    """Return each visit that has a photograph or a row. A row with no visit counts only if its subject has no other."""
    visits: dict[VisitId, Visit] = {}
    for image in images:
        if (subject := image.identity.subject) is not None:
            if (visit_id := (subject, image.identity.visit_key)) not in visits:
                visits[visit_id] = Visit(subject, image.identity.visit)
            visits[visit_id].images.append(image)
    for (subject, visit_key), visit in index.named_visits.items():
        if visit_key is not None and (subject, visit_key) not in visits:
            visits[subject, visit_key] = Visit(subject, visit)
    subjects = {subject for subject, _ in visits}
    visits |= {(subject, None): Visit(subject, None) for subject, _ in index.named_visits if subject not in subjects}
    for visit_id, collected in visits.items():
        if visit_id in index.detached or visit_id[0] in index.by_subject:
            collected.unphotographed += index.list_unphotographed(visit_id, collected.images)
    return visits


def order_visits(visits: Mapping[VisitId, Visit], sorter: VisitSorter) -> str | None:
    """Set the order of each photographed visit and its images, in place. Return why an order is unclear, if one is."""
    by_subject: dict[str, dict[str, list[Values]]] = defaultdict(dict)
    for (subject, visit_key), visit in visits.items():
        if visit_key is not None and visit.images:
            by_subject[subject][visit_key] = [image.values for image in visit.images]
    error = None
    for subject, subject_visits in by_subject.items():
        keys = sorter.sort_visits(subject_visits)
        if keys is None:
            error = error or sorter.describe_unclear_order(subject, subject_visits)
        for order, visit_key in enumerate(keys or (), 1):
            visits[subject, visit_key].order = order
            for image in visits[subject, visit_key].images:
                image.visit_order = order
    return error


def derive_study(study: Study, images: Sequence[StudyImage]) -> DerivedStudy:
    """Derive the metadata, eye, visit order and duplicates of `images`, and the visits of the study's subjects.

    A value reaches only the subject, visit, eye or image that its row names. Rows of images that are not in
    `images` are ignored, so apply `detach_missing_images` first.
    """
    index = RowIndex(study)
    derived = {}
    for image_id, identity in resolve_identities(study, images).items():
        visit_id = None if identity.subject is None else (identity.subject, identity.visit_key)
        values = index.resolve_values(image_id[0], visit_id, identity.eye, index.by_image.get(image_id, ()))
        derived[image_id] = DerivedImage(*image_id, identity, values)
    visits = collect_visits(derived.values(), index)

    labels = {image.identity.visit for image in derived.values()} | {visit.visit for visit in visits.values()}
    spellings = choose_visit_spellings(labels - {None})
    for image in derived.values():
        image.visit = spellings.get(image.identity.visit_key or "")
    for (_, visit_key), visit in visits.items():
        visit.visit = spellings.get(visit_key or "")
    date_columns = {name for image in derived.values() for name, value in image.values.items() if type(value) is date}
    order_error = order_visits(visits, VisitSorter(spellings, study.visit_order, date_columns, study.day_first))

    pairs = zip(images, derived.values(), strict=True)
    candidates = (Candidate(image, result.identity.subject, result.visit_order) for image, result in pairs)
    for image_id, original in find_duplicates(candidates, study.namespace).items():
        derived[image_id].duplicate_of = original
    eye_columns = {name for rows in index.by_subject.values() for row in rows if row.eye for name in row.values}
    return DerivedStudy(study, derived, list(visits.values()), eye_columns, order_error)


def find_common_values(columns: Iterable[str], *tiers: Sequence[Values]) -> Values:
    """Return each column's value in the first of `tiers` that has one; None if that tier's values differ."""
    common: Values = {}
    for name in columns:
        common[name] = None
        for rows in tiers:
            if distinct := {value for row in rows if (value := row.get(name)) is not None}:
                common[name] = distinct.pop() if len(distinct) == 1 else None
                break
    return common


def merge_unphotographed(visit: Visit, columns: Iterable[str]) -> Values:
    return find_common_values(columns, [source.values for source in visit.unphotographed])


def list_value_columns(study: Study, datasets: Sequence[str] | None = None) -> list[str]:
    """Return the user's columns in `datasets`, without subject and visit."""
    return [name for name in study.list_columns(datasets) if name not in IDENTITY_COLUMNS]


def derive_subject_values(derived: DerivedStudy) -> dict[str, Values]:
    """Return the properties of each Subject: the columns that are constant within people, such as sex.

    A column that has a value at one visit or for one eye, and is empty at another, is not constant in that subject.
    """
    rows_by_subject: dict[str, list[Values]] = defaultdict(list)
    columns = list_value_columns(derived.study)
    for visit in derived.visits:
        rows_by_subject[visit.subject] += [image.values for image in visit.images] or [
            merge_unphotographed(visit, columns)
        ]
    subjects: dict[str, Values] = {subject: {} for subject in rows_by_subject}
    for name in columns:
        distinct = {subject: {row.get(name) for row in rows} for subject, rows in rows_by_subject.items()}
        repeated = (values for subject, values in distinct.items() if len(rows_by_subject[subject]) > 1)
        is_constant = [len(values) == 1 for values in repeated if values != {None}]
        if sum(is_constant) >= MIN_CONSTANT_FRACTION * len(is_constant):
            for subject, values in distinct.items():
                values.discard(None)
                if len(values) == 1:
                    subjects[subject][name] = values.pop()
    return subjects
