"""One image as typed data: what the stages produce, the store keeps, and the outputs are written from."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from retigraph.catalogue import IMAGES
from retigraph.catalogue.measure import Measure, Stage
from retigraph.catalogue.schema import IMAGE_PROPERTIES
from retigraph.core.arrays import Pixels, Table
from retigraph.core.grouping import group_by
from retigraph.core.laterality import resolve_eye
from retigraph.correction import Correction
from retigraph.graph import VesselGraph

type TableRow = dict[str, Any]  # one row of a catalogued table; each cell has the type that its `Measure` declares
type MeasureValue = float | int | str | bool | list[float] | None
type MetadataValue = float | int | str | bool | date

STATUSES_WITH_GRAPH = ("ok", "ingested")  # the other statuses are "refused" (not a retina) and "failed"
CATALOGUED_NAMES = dict.fromkeys(measure.name for measure in IMAGES)


@dataclass(frozen=True)
class Identity:
    """Which image this is, and which file it came from."""

    dataset: str = ""  # empty until the image is assigned to a dataset
    image: str = ""
    path: str | None = None
    content: str | None = None  # checksum of the file
    pixel_checksum: int | None = None
    width: int | None = None
    height: int | None = None
    duplicate: bool | None = None
    duplicate_of: str | None = None
    revision: int | None = None  # incremented by each write to the store


@dataclass(frozen=True)
class Verdict:
    """How far processing got, and whether the image may enter statistics."""

    status: str = "ingested"
    gradable: bool = False
    reason: str | None = None


@dataclass(frozen=True)
class Provenance:
    """The software, weights and masks that produced the graph and the measures."""

    method: str | None = None
    model: str | None = None
    version: str | None = None
    ingest_model: str | None = None
    ingest_version: str | None = None
    fingerprint: str | None = None  # changes with anything that could change the graph
    masks: str | None = None
    mask_files: str | None = None  # JSON: the path and checksum of the mask of each role
    av_colours: str | None = None


@dataclass(frozen=True)
class Acquisition:
    """What the DICOM header, the metadata and the command's options say about the photograph."""

    dicom_eye: str | None = None
    dicom_um_per_px: float | None = None
    metadata_eye: str | None = None
    metadata_camera: str | None = None
    metadata_um_per_px: float | None = None
    given_camera: str | None = None
    given_um_per_px: float | None = None
    visit_order: int | None = None

    @property
    def stated_eye(self) -> str | None:
        """The eye according to the metadata or DICOM, or None."""
        return resolve_eye(metadata=self.metadata_eye, dicom=self.dicom_eye)


@dataclass(frozen=True)
class Review:
    """The state of the image in the review queue."""

    reviewed_by: str | None = None
    reviewed_at: str | None = None
    review_reason: str | None = None
    reviewed_concerns: list[str] | None = None
    reviewed_avr: float | None = None
    claimed_by: str | None = None
    claimed_until: int | None = None  # milliseconds since 1970
    link_warning: str | None = None


class Measures(dict[str, MeasureValue]):
    """The measured values of an image, by their names in the catalogue. None or an absent key is null."""

    def get_number(self, name: str) -> float | None:
        """Return the numeric measure `name`, or None if it is null."""
        return self._get_typed(name, float | int)

    def get_text(self, name: str) -> str | None:
        """Return the text measure `name`, or None if it is null."""
        return self._get_typed(name, str)

    def get_flag(self, name: str) -> bool | None:
        """Return the boolean measure `name`, or None if it is null."""
        return self._get_typed(name, bool)

    def _get_typed(self, name: str, expected_type: Any) -> Any:
        if name not in MEASURE_NAMES:
            raise KeyError(f"the catalogue has no measure {name!r}")
        value = self.get(name)
        if not isinstance(value, expected_type | None):
            raise TypeError(f"measure {name!r} is {value!r}, not of type {expected_type}")
        return value


PART_TYPES = {
    "identity": Identity,
    "verdict": Verdict,
    "provenance": Provenance,
    "acquisition": Acquisition,
    "review": Review,
}
PART_BY_PROPERTY = {name: part for part, part_type in PART_TYPES.items() for name in vars(part_type())}
MEASURE_NAMES = frozenset(
    name
    for name, stage in IMAGE_PROPERTIES.items()
    if stage is not Stage.STORE and name not in (*PART_BY_PROPERTY, "missing", "missing_reasons")
)


@dataclass(frozen=True)
class Record:
    """An image's typed parts, graph and tables. `values` is the flat view that users and tables see."""

    identity: Identity = Identity()
    verdict: Verdict = Verdict()
    provenance: Provenance = Provenance()
    acquisition: Acquisition = Acquisition()
    review: Review = Review()
    measures: Measures = field(default_factory=Measures)
    missing_reasons: Mapping[str, str] = field(default_factory=dict)  # by the name of each null measure
    metadata: Mapping[str, MetadataValue] = field(default_factory=dict)  # the user's columns
    graph: VesselGraph | None = field(default=None, repr=False)  # as ingested
    tables: dict[str, list[TableRow]] = field(default_factory=dict, repr=False)  # the catalogue's PARTS
    edits: Sequence[Correction] = field(default=(), repr=False)
    corrected_graph: VesselGraph | None = field(default=None, repr=False)  # set if `edits` changed the graph
    photograph: Pixels | None = field(default=None, repr=False)  # set only if the image has no file
    atlas_map: bytes | None = field(default=None, repr=False)  # set by analysis; not read back from the store

    @classmethod
    def from_properties(cls, properties: Mapping[str, Any], **other_fields: Any) -> Self:
        """Build a record from the flat `properties` of an `Image` node, and `other_fields` such as `graph`."""
        return cls(**other_fields).with_properties(properties)

    def with_properties(self, properties: Mapping[str, Any]) -> Self:
        """Return a copy in which each of the flat `properties` is set in the part that holds it."""
        changes: dict[str, Any] = {}
        for part, names in group_by(properties, PART_BY_PROPERTY.get).items():
            if part is not None:
                changes[part] = replace(getattr(self, part), **{name: properties[name] for name in names})
        if "missing_reasons" in properties:
            changes["missing_reasons"] = json.loads(properties["missing_reasons"] or "{}")
        measures = {name: value for name, value in properties.items() if name in MEASURE_NAMES}
        metadata = {name: value for name, value in properties.items() if name not in IMAGE_PROPERTIES}
        return replace(
            self, measures=Measures(self.measures | measures), metadata={**self.metadata, **metadata}, **changes
        )

    def to_properties(self) -> dict[str, Any]:
        """Return the flat properties of the record's `Image` node."""
        reasons = json.dumps(self.missing_reasons, separators=(",", ":")) if self.missing_reasons else None
        return self.values | {"missing_reasons": reasons}

    @cached_property
    def values(self) -> dict[str, Any]:
        """Every value by name: the catalogue's, with None for null, then the other properties and the metadata."""
        values: dict[str, Any] = dict(CATALOGUED_NAMES)
        for part in PART_TYPES:
            values |= vars(getattr(self, part))
        values["dataset"] = self.identity.dataset or None
        return values | self.measures | {"missing": format_missing_reasons(self.missing_reasons)} | dict(self.metadata)

    def keys(self) -> list[str]:
        """Return the names of the image's values: the catalogue's first, then the others and the metadata."""
        return list(self.values)

    def __iter__(self) -> Iterator[str]:
        return iter(self.values)

    def __contains__(self, name: object) -> bool:
        return name in self.values

    def __getitem__(self, name: str) -> Any:
        return self.values[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.values]

    # Users read values as attributes. Hiding that from mypy makes it reject the same untyped access in our source.
    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name.startswith("_") or name == "values":
                raise AttributeError(name)
            try:
                return self[name]
            except KeyError:
                raise AttributeError(f"an image has no value named {name!r}") from None


def format_missing_reasons(reasons: Mapping[str, str]) -> str | None:
    """Format `reasons`, keyed by measure, as "name, name: reason; name: reason". Return None if it is empty."""
    names_by_reason = group_by(reasons, reasons.__getitem__)
    return "; ".join(f"{', '.join(names)}: {reason}" for reason, names in names_by_reason.items()) or None


def convert_table_to_rows(columns: Table, measures: Sequence[Measure]) -> list[TableRow]:
    """Convert `columns` to rows of Python values, of the types that `measures` declare, with None for NaN."""
    types = {measure.name: measure.type for measure in measures}
    cells = []
    for name, values in columns.items():
        if values.dtype.kind == "f":
            is_finite = np.isfinite(values)
            values = np.where(is_finite, values, 0).astype(types.get(name, float)).astype(object)
            values[~is_finite] = None
        cells.append(values.tolist())
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]
