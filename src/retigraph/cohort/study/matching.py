"""Match the rows of a table to a dataset's images, and convert them to `GivenRow` records."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

from retigraph.catalogue.participants import POOLED_TABLES
from retigraph.catalogue.schema import IMAGE_PROPERTIES
from retigraph.cohort.cameras.stated_scales import validate_scale
from retigraph.cohort.study.identity import IDENTITY_PROPERTIES, Identity
from retigraph.cohort.study.names import EYE_BY_CODE, EYE_CODES_HINT
from retigraph.cohort.study.records import IDENTITY_COLUMNS, SOURCE_PROPERTIES, GivenRow, StudyImage, Values
from retigraph.cohort.study.visits import get_visit_key
from retigraph.core.errors import InputError
from retigraph.ingest.reading.inputs import strip_extension
from retigraph.tables.cells import format_cell
from retigraph.tables.layout import Table

MAX_LABEL_LENGTH = 1000  # subjects and cameras are indexed, and Neo4j indexes about 8,000 bytes

type RowKey = tuple[str | None, str | None, str | None, str | None]  # image, subject, visit key, eye


@dataclass
class TableMatch:
    rows: list[GivenRow] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)  # the user's, as they are stored
    image_names: set[str] = field(default_factory=set)  # of the images that a row applies to
    notes: list[str] = field(default_factory=list)
    withdrawn_row_count: int = 0


def get_file_name(image: StudyImage) -> str:
    return (image.path or image.image).rpartition("/")[2]


# The ways in which a table can name an image, most exact first.
SPELLINGS: tuple[Callable[[StudyImage], str], ...] = (
    lambda image: image.image,
    lambda image: image.image[: image.image.rfind("/") + 1] + get_file_name(image),
    get_file_name,
    lambda image: strip_extension(get_file_name(image)),
)


class ImageIndex:
    """Finds a dataset's images by name, or by subject, visit and eye. `identities` are by image name."""

    def __init__(self, images: Sequence[StudyImage], identities: Mapping[str, Identity]) -> None:
        self.images = images
        self.identities = identities
        self.get_spelling_index = cache(self.build_spelling_index)

    def build_spelling_index(self, spell: Callable[[StudyImage], str]) -> dict[str | None, list[str]]:
        index = defaultdict(list)
        for image in self.images:
            index[format_cell(spell(image))].append(image.image)
        return index

    @cached_property
    def names_by_subject(self) -> dict[str | None, list[str]]:
        names = defaultdict(list)
        for name, identity in self.identities.items():
            names[identity.subject].append(name)
        return names

    def find_by_name(self, cell: str) -> list[str]:
        if cell in self.identities:
            return [cell]
        cell = cell.replace("\\", "/").removeprefix("./")
        return self.find_by_spelling(cell) or self.find_by_spelling(strip_extension(cell))

    def find_by_spelling(self, text: str) -> list[str]:
        for spell in SPELLINGS:
            if names := self.get_spelling_index(spell).get(text):
                return names
        return []

    def find_by_subject(self, row: GivenRow) -> list[str]:
        visit_key = get_visit_key(row.visit)
        return [
            name
            for name in self.names_by_subject.get(row.subject, ())
            if visit_key in (None, self.identities[name].visit_key) and row.eye in (None, self.identities[name].eye)
        ]


def get_row_key(row: GivenRow) -> RowKey:
    return row.image, row.subject, get_visit_key(row.visit), row.eye


def map_property_names(columns: Sequence[str]) -> dict[str, str]:
    """Return the property for each of `columns`. One named like a value of retigraph's gets the prefix meta_."""
    reserved = {*IMAGE_PROPERTIES, *(measure.name for table in POOLED_TABLES.values() for measure in table)}
    reserved -= {*IDENTITY_COLUMNS, *SOURCE_PROPERTIES}
    names = {
        name: f"meta_{name}" if name in reserved or name.startswith("retigraph_") else SOURCE_PROPERTIES.get(name, name)
        for name in columns
        if name != "image"
    }
    if clashes := [name for name, stored in names.items() if stored != name and names.get(stored) == stored]:
        raise InputError(f"the table has both {clashes[0]} and {names[clashes[0]]}; rename one of them")
    return names


def validate_values(values: Values) -> None:
    """Check the values that retigraph interprets, and normalize the eye and the scale in place."""
    if (eye := values.get("metadata_eye")) is not None:
        if str(eye).lower() not in EYE_BY_CODE:
            raise InputError(f"eye is {eye!r}; {EYE_CODES_HINT}")
        values["metadata_eye"] = EYE_BY_CODE[str(eye).lower()]
    if (scale := values.get("metadata_um_per_px")) is not None:
        if not isinstance(scale, int | float):
            raise InputError(f"um_per_px must hold only numbers, and has {scale!r}")
        values["metadata_um_per_px"] = validate_scale(float(scale))
    for name in ("subject", "metadata_camera"):
        if isinstance(label := values.get(name), str) and len(label) > MAX_LABEL_LENGTH:
            raise InputError(f"{name.removeprefix('metadata_')} has over {MAX_LABEL_LENGTH} characters")


def key_by_subject(image_name: str | None, identity: Values, values: Values) -> GivenRow:
    """Return a subject row, or a detached row if there is an `image_name`, with the key in `identity`."""
    subject, visit, eye = map(identity.get, IDENTITY_PROPERTIES)
    others = {name: value for name, value in values.items() if name not in IDENTITY_PROPERTIES}
    return GivenRow(image_name, str(subject), visit, None if eye is None else str(eye), others)


def match_image_row(cell: str, values: Values, index: ImageIndex) -> tuple[GivenRow | None, list[str], str | None]:
    """Return the row to store, the names of the images that it applies to, and why there are none."""
    names = index.find_by_name(cell) if cell else []
    if len(names) == 1:
        return GivenRow(names[0], None, None, None, values), names, None
    row = None if values.get("subject") is None else key_by_subject(cell, values, values)
    return row, [], f"{cell!r} names {len(names) or 'no'} images"


def match_subject_row(values: Values, index: ImageIndex) -> tuple[GivenRow | None, list[str], str | None]:
    """As `match_image_row`, for a table that has no image column."""
    if values["subject"] is None:
        return None, [], "it names no subject"
    row = key_by_subject(None, values, values)
    if names := index.find_by_subject(row):
        return row, names, None
    details = "".join(
        f", {name} {value}" for name, value in (("visit", row.visit), ("eye", row.eye)) if value is not None
    )
    return row, [], f"no image is known to be of subject {row.subject!r}{details}"


def resolve_repeated_key(rows: Mapping[int, GivenRow], match: TableMatch) -> None:
    """Add `rows`, which share a key, to `match`. If they differ, no value is used, but their subjects still count."""
    first, *others = rows.values()
    are_equal = all(row.values == first.values for row in others)
    if are_equal:
        match.rows.append(first)
    elif first.subject is not None:
        match.rows.append(first._replace(values={}))
    else:
        match.image_names.discard(str(first.image))
        named = (row for row in rows.values() if row.values.get("subject") is not None)
        match.rows += [key_by_subject(row.image, row.values, {}) for row in named]
    outcome = "they agree" if are_equal else "they differ, so none was used"
    match.notes.append(
        f"rows {', '.join(map(str, rows))} are duplicates for {first.image or first.subject!r}: {outcome}"
    )


def match_table(table: Table, index: ImageIndex, is_withdrawn: Callable[[str], bool]) -> TableMatch:
    """Match each row of `table` by its `image` column, or else by `subject`, `visit` and `eye`.

    A row of a withdrawn subject is skipped. If it names an image that has no subject yet, it is kept, so that the
    caller can remove that image together with the row.
    """
    names = map_property_names(table.columns)
    match = TableMatch(columns=[name for name in names.values() if name not in SOURCE_PROPERTIES.values()])
    renamed = [name for name, stored in names.items() if stored == f"meta_{name}"]
    match.notes += [
        f"column {name} is stored as meta_{name}, since {name} is a value of retigraph's" for name in renamed
    ]
    rows_by_key: dict[RowKey, dict[int, GivenRow]] = defaultdict(dict)
    for row_number, cells in table.rows.items():
        values = {stored: cells[name] for name, stored in names.items()}
        try:
            validate_values(values)
        except InputError as error:
            raise InputError(f"row {row_number}: {error}") from None
        if "image" in cells:
            row, image_names, problem = match_image_row(str(cells["image"] or ""), values, index)
        else:
            row, image_names, problem = match_subject_row(values, index)
        if values.get("subject") is not None and is_withdrawn(str(values["subject"])):
            match.withdrawn_row_count += 1
            if not image_names or index.identities[image_names[0]].subject is not None:
                continue
        if problem:
            match.notes.append(f"row {row_number} is unmatched: {problem}")
        match.image_names.update(image_names)
        if row is not None:
            rows_by_key[get_row_key(row)][row_number] = row
    for rows in rows_by_key.values():
        if len(rows) == 1:
            match.rows += rows.values()
        else:
            resolve_repeated_key(rows, match)
    return match
