"""Apply a name pattern, a table and a visit order to a study. The store and `measure` share this."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from retigraph.cohort.study.derive import DerivedStudy, derive_study
from retigraph.cohort.study.editing import add_table
from retigraph.cohort.study.identity import IDENTITY_PROPERTIES, Identity, merge_image_rows, resolve_identities
from retigraph.cohort.study.matching import ImageIndex, TableMatch, match_table
from retigraph.cohort.study.names import UK_BIOBANK_PATTERN, NamePattern, parse_names
from retigraph.cohort.study.records import SOURCE_PROPERTIES, GivenTable, ImageId, Study, StudyImage
from retigraph.cohort.study.visits import validate_visit_order
from retigraph.core.errors import InputError
from retigraph.tables.cells import Conventions
from retigraph.tables.layout import Table

MAX_PRINTED_NOTES = 50


@dataclass(frozen=True)
class Metadata:
    """What a user says about photographs. The pattern is applied first, so that the table can join by subject."""

    table: Table | None = None
    pattern: NamePattern | None = None
    visit_order: Sequence[str] = ()
    conventions: Conventions = field(default_factory=Conventions)


@dataclass
class JoinReport:
    image_names: set[str] = field(default_factory=set)  # of the images that were given metadata
    notes: list[str] = field(default_factory=list)  # on rows that were not joined, and on changes of subject
    withdrawn_row_count: int = 0
    withdrawn_image_count: int = 0

    def format_notes(self) -> str:
        """Return the notes, one per line, at most `MAX_PRINTED_NOTES` of them, and the counts of withdrawals."""
        lines = self.notes[:MAX_PRINTED_NOTES]
        if len(self.notes) > MAX_PRINTED_NOTES:
            lines.append(f"and {len(self.notes) - MAX_PRINTED_NOTES} more such notes")
        if self.withdrawn_row_count:
            lines.append(f"{self.withdrawn_row_count} rows of withdrawn subjects were skipped")
        if self.withdrawn_image_count:
            lines.append(f"{self.withdrawn_image_count} images of withdrawn subjects were removed from the store")
        return "".join(f"{line}\n" for line in lines)


def is_never_withdrawn(subject: str) -> bool:
    return False


def describe_reassignments(
    study: Study, dataset: str, match: TableMatch, identities: Mapping[ImageId, Identity]
) -> Iterator[str]:
    """Yield a note for each image whose subject `match` changes, naming the values that stay on the image."""
    merged = None
    for row in match.rows:
        old_subject = identities[dataset, row.image].subject if row.image and row.subject is None else None
        if old_subject is not None and (new_subject := row.values.get("subject", old_subject)) != old_subject:
            merged = merged or merge_image_rows(study)
            ignored = {*row.values, *IDENTITY_PROPERTIES, *SOURCE_PROPERTIES.values()}
            earlier_values = merged[dataset, str(row.image)]
            kept = [name for name, value in earlier_values.items() if value is not None and name not in ignored]
            new_name = repr(new_subject) if new_subject else "none"
            note = f"{row.image!r} was of subject {old_subject!r}, and is now of {new_name}"
            yield note + (f"; it keeps the values given for the image itself: {', '.join(kept)}" if kept else "")


def apply_table(
    study: Study,
    dataset: str,
    images: Sequence[StudyImage],
    table: Table,
    report: JoinReport,
    is_withdrawn: Callable[[str], bool],
) -> Study:
    """Return `study` with `table` added to `dataset`, and record the outcome in `report`."""
    identities = resolve_identities(study, images)
    own_images = [image for image in images if image.dataset == dataset]
    index = ImageIndex(own_images, {image.image: identities[image.id] for image in own_images})
    match = match_table(table, index, is_withdrawn)
    if not match.image_names and not match.withdrawn_row_count:
        hint = "" if "image" in table.columns else "; first give their subjects, by a table or a --name-pattern"
        raise InputError("\n".join([f"no row could be joined to an image{hint}", *match.notes[:5]]))
    report.notes += describe_reassignments(study, dataset, match, identities)
    study, retracted = add_table(study, GivenTable(dataset, match.rows), identities.values())
    report.notes += [
        f"the earlier row of subject {row.subject!r}, visit {row.visit}, is dropped: this version of the table omits it"
        for row in retracted
    ]
    report.notes += match.notes
    report.image_names |= match.image_names
    report.withdrawn_row_count += match.withdrawn_row_count
    columns = list(dict.fromkeys([*study.columns[dataset], *match.columns]))
    return replace(study, columns={**study.columns, dataset: columns})


def list_uk_biobank_names(study: Study, images: Sequence[StudyImage]) -> list[str]:
    """Return the names of the `images` that follow UK Biobank's convention and have no subject yet."""
    matching = [image for image in images if UK_BIOBANK_PATTERN.regex.search(image.image)]
    identities = resolve_identities(study, matching) if matching else {}
    return [name for (_, name), identity in identities.items() if identity.subject is None]


def apply_metadata(
    study: Study,
    dataset: str,
    images: Sequence[StudyImage],
    metadata: Metadata,
    is_withdrawn: Callable[[str], bool] = is_never_withdrawn,
) -> tuple[Study, JoinReport]:
    """Return `study` with the rows that `metadata` gives for `dataset`.

    Parameters
    ----------
    images : sequence of StudyImage
        The images of all the study's datasets.
    is_withdrawn : callable
        Whether a subject identifier is withdrawn. See `match_table`.

    Raises
    ------
    InputError
        If a value is invalid, or the pattern or the table matches no image.
    """
    report = JoinReport()
    own_images = [image for image in images if image.dataset == dataset]
    names = [image.image for image in own_images] if metadata.pattern else list_uk_biobank_names(study, own_images)
    if names:
        table, report.notes = parse_names(metadata.pattern or UK_BIOBANK_PATTERN, names, metadata.conventions)
        study = apply_table(study, dataset, images, table, report, is_withdrawn)
        report.withdrawn_row_count = 0  # those were names; the caller counts the images that it removes
    if metadata.table:
        study = apply_table(study, dataset, images, metadata.table, report, is_withdrawn)
    if metadata.visit_order:
        visits = {identity.visit for identity in resolve_identities(study, images).values()}
        validate_visit_order(visits, metadata.visit_order)
        study = replace(study, visit_order=metadata.visit_order)
    if metadata.conventions.day_first is not None:
        study = replace(study, day_first=metadata.conventions.day_first)
    return study, report


def predict_identities(dataset: str, images: Sequence[StudyImage], metadata: Metadata) -> dict[ImageId, Identity]:
    """Return the identity that `metadata` would give each of `images`, before they are measured. Errors are ignored."""
    study = Study(dataset, {dataset: []})
    for part in (replace(metadata, table=None, visit_order=()), replace(metadata, pattern=None, visit_order=())):
        with suppress(InputError):
            study, _ = apply_metadata(study, dataset, images, part)
    return resolve_identities(study, images)


def derive_dataset(dataset: str, images: Sequence[StudyImage], metadata: Metadata) -> tuple[DerivedStudy, JoinReport]:
    """Apply `metadata` to a dataset that is in no store. Raises InputError as `retigraph metadata` would."""
    study, report = apply_metadata(Study(dataset, {dataset: []}), dataset, images, metadata)
    derived = derive_study(study, images)
    if derived.order_error:
        raise InputError(derived.order_error)
    return derived, report


def predict_eyes(dataset: str, images: Sequence[StudyImage], metadata: Metadata) -> dict[str, str]:
    """Return the eye that `metadata` gives each image, by name, and raise the errors that need no measuring.

    A table keyed by subject and eye sets no eye, and may need the eyes that measuring detects, so it is not checked.
    """
    if metadata.table and "eye" in metadata.table.columns and "image" not in metadata.table.columns:
        study, _ = apply_metadata(Study(dataset, {dataset: []}), dataset, images, replace(metadata, table=None))
    else:
        study = derive_dataset(dataset, images, metadata)[0].study
    identities = resolve_identities(study, images)
    return {name: identity.metadata_eye for (_, name), identity in identities.items() if identity.metadata_eye}
