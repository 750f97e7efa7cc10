"""The records of a study: its images, and its metadata as it was given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import NamedTuple

from retigraph.tables.cells import Cell

type Values = dict[str, Cell]  # by property name
type ImageId = tuple[str, str]  # the dataset's name and the image's name

IDENTITY_COLUMNS = ("subject", "visit")
# Columns that are inputs to retigraph's own values, and the Image properties that hold them.
SOURCE_PROPERTIES = {"eye": "metadata_eye", "um_per_px": "metadata_um_per_px", "camera": "metadata_camera"}


@dataclass(frozen=True, slots=True)
class StudyImage:
    """The properties of an Image that do not come from metadata and that the derivation needs."""

    dataset: str
    image: str
    path: str | None = None
    content: str | None = None
    status: str | None = None
    corrections: int | None = None
    duplicate_of: str | None = None
    graded_eye: str | None = None
    dicom_eye: str | None = None
    detected_eye: str | None = None

    @property
    def id(self) -> ImageId:
        return self.dataset, self.image


IMAGE_FIELDS = tuple(item.name for item in fields(StudyImage))


class GivenRow(NamedTuple):
    """One row of metadata: its key, and its values. An empty cell is None, and hides an earlier table's value.

    There are three kinds of row:

    - An image row has only `image`. Its subject, visit and eye are among its `values`.
    - A subject row has `subject`. A `visit` or `eye` of None means every visit or both eyes.
    - A detached row has `image` and `subject`. It was given for an image that the study does not have, and it
      applies to no image, not even to a later one of that name.
    """

    image: str | None
    subject: str | None
    visit: Cell
    eye: str | None
    values: Values


@dataclass(frozen=True)
class GivenTable:
    """The rows of one table, without the values that a later table has replaced."""

    dataset: str
    rows: Sequence[GivenRow]


@dataclass(frozen=True)
class Study:
    """The metadata of the datasets that share a namespace, within which a subject identifier means one person."""

    namespace: str
    columns: Mapping[str, Sequence[str]]  # for each dataset, the user's columns
    tables: Sequence[GivenTable] = field(default=(), repr=False)  # oldest first
    visit_order: Sequence[str] = ()  # from --visit-order
    day_first: bool | None = None  # from --dates, for visits named like 01022024

    def list_columns(self, datasets: Sequence[str] | None = None) -> list[str]:
        """Return the user's columns in `datasets`, by default in all, each once."""
        selected = (names for dataset, names in self.columns.items() if datasets is None or dataset in datasets)
        return list(dict.fromkeys(name for names in selected for name in names))
