"""Read a cohort from the store for `audit` and `associate`."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from retigraph.catalogue import IMAGES
from retigraph.catalogue.measure import Measure
from retigraph.catalogue.schema import IMAGE_PROPERTIES
from retigraph.cohort.statistics.association import Association, build_model, estimate_associations
from retigraph.cohort.statistics.association_table import tabulate_associations
from retigraph.cohort.statistics.audit import AuditSection, audit_cohort
from retigraph.cohort.statistics.balance import audit_balance
from retigraph.cohort.statistics.grouping import Grouping, assign_groups, index_groups
from retigraph.cohort.statistics.image_frame import (
    MAIN_MEASURES,
    NUMERIC_MEASURES,
    AuditedImage,
    ComparedImage,
    build_image_frame,
    list_properties,
)
from retigraph.cohort.statistics.variables import VariableSpecification, parse_specification
from retigraph.core.errors import InputError
from retigraph.core.suggestions import suggest_name
from retigraph.store import cohort
from retigraph.store.database import Database
from retigraph.store.subjects import get_subject_namespace

KEY_COLUMNS = ("subject", "visit", "visit_order")


@dataclass(frozen=True)
class Cohort:
    """An image frame, and `columns` of stored values with the same index. A user's column may have any name."""

    images: pd.DataFrame
    columns: pd.DataFrame

    @property
    def distinct_images(self) -> pd.DataFrame:
        return self.images[self.images["duplicate_of"].isna()]

    def group_images(self, column: str) -> Grouping:
        """Group the images that are not duplicates by `column`."""
        images = self.distinct_images
        values = self.columns.loc[images.index, column]
        if column == "subject" and images["namespace"].nunique() > 1:
            values = images["namespace"] + " / " + values.astype("str")
        return assign_groups(images, column, values)


@dataclass(frozen=True)
class CohortReader:
    """Reads the images of some datasets. `namespaces` is keyed by their names."""

    database: Database
    namespaces: dict[str, str]
    metadata_columns: list[str]

    @classmethod
    def from_datasets(cls, database: Database, datasets: Sequence[str]) -> CohortReader:
        stored = [dataset for dataset in cohort.read_datasets(database) if dataset["name"] in datasets]
        columns = dict.fromkeys(name for dataset in stored for name in dataset.get("columns", ()))
        return cls(
            database,
            namespaces={dataset["name"]: get_subject_namespace(dataset) for dataset in stored},
            metadata_columns=[name for name in columns if name not in (*KEY_COLUMNS, *IMAGE_PROPERTIES)],
        )

    def parse_variable(self, text: str) -> VariableSpecification:
        """Parse `text`, and raise InputError unless it names a column of the images or the metadata."""
        columns = [*self.metadata_columns, *KEY_COLUMNS, *(measure.name for measure in IMAGES)]
        specification = parse_specification(text, columns)
        if specification.column not in columns:
            hint = suggest_name(specification.column, columns)
            hint = hint or f"; the metadata has {', '.join(self.metadata_columns) or 'none'}"
            raise InputError(f"there is no column {specification.column!r}{hint}")
        return specification

    def read_cohort(
        self, record_type: type[ComparedImage], columns: Sequence[str] = (), measures: Sequence[Measure] = ()
    ) -> Cohort:
        """Read an image frame of `record_type` and `measures`, and `columns`, in one pass."""
        frame_names = list(dict.fromkeys([*list_properties(record_type), *(measure.name for measure in measures)]))
        names = list(dict.fromkeys([*frame_names, *columns]))
        rows = [row for name in self.namespaces for row in cohort.read_image_properties(self.database, name, names)]
        if not rows:
            raise InputError("there are no images in the store" if not self.namespaces else "the dataset has no images")
        table = pd.DataFrame(rows, columns=names, dtype=object)
        return Cohort(build_image_frame(table[frame_names], self.namespaces), table[list(dict.fromkeys(columns))])


def list_names(parameter: str, names: str | Sequence[str]) -> list[str]:
    """Return `names` without repeats. A single string is one name."""
    values = [names] if isinstance(names, str) else list(names)
    if invalid := [value for value in values if not isinstance(value, str)]:
        raise InputError(f"{parameter} takes column names, not {invalid[0]!r}")
    return list(dict.fromkeys(values))


def resolve_measures(names: str | Sequence[str] | None) -> list[Measure]:
    """Return the catalogue's numeric measures with those `names`, or the main measures for None."""
    if names is None:
        return list(MAIN_MEASURES)
    names = list_names("measures", names)
    if not names:
        raise InputError("measures is empty; use None for the main measures")
    for name in names:
        if name not in NUMERIC_MEASURES:
            raise InputError(f"{name!r} is not a numeric measure{suggest_name(name, NUMERIC_MEASURES)}")
    return [NUMERIC_MEASURES[name] for name in names]


@dataclass(frozen=True)
class AssociationResults:
    """`unassigned_count` gradable photographs have no subject, so each was counted as a person."""

    associations: list[Association]
    unassigned_count: int


def compute_associations(
    database: Database,
    datasets: Sequence[str],
    exposure: str,
    measures: str | Sequence[str] | None = None,
    adjust: str | Sequence[str] = (),
) -> AssociationResults:
    """Estimate the association of `exposure` with each of `measures` in `datasets`, as `Store.associate` describes."""
    if not isinstance(exposure, str):
        raise InputError(f"exposure takes a column name, not {exposure!r}")
    reader = CohortReader.from_datasets(database, datasets)
    outcomes = resolve_measures(measures)
    variables = [reader.parse_variable(text) for text in (exposure, *list_names("adjust", adjust))]
    stored = reader.read_cohort(ComparedImage, [variable.column for variable in variables], outcomes)
    images = stored.distinct_images.query("gradable")
    model = build_model(images, stored.columns, variables[0], variables[1:])
    unassigned_count = int(images["subject"].isna()[model.exposure.values.notna()].sum())
    return AssociationResults(estimate_associations(images, model, outcomes), unassigned_count)


def compute_association_table(
    database: Database,
    datasets: Sequence[str],
    exposure: str,
    measures: str | Sequence[str] | None = None,
    adjust: str | Sequence[str] = (),
) -> pd.DataFrame:
    """Return the result of `compute_associations` with a row per measure and term."""
    return tabulate_associations(compute_associations(database, datasets, exposure, measures, adjust).associations)


def audit_datasets(database: Database, datasets: Sequence[str], by: str | None = None) -> list[AuditSection]:
    """Return the audit of `datasets`, preceded by the tables that cross the column `by` with its confounders."""
    reader = CohortReader.from_datasets(database, datasets)
    if by is None:
        return audit_cohort(reader.read_cohort(AuditedImage).images)
    column = reader.parse_variable(by).column
    stored = reader.read_cohort(AuditedImage, [column])
    return audit_balance(stored.distinct_images, stored.group_images(column)) + audit_cohort(stored.images)


def read_image_groups(database: Database, datasets: Sequence[str], by: str) -> dict[tuple[str, str], str]:
    """Return the report's group of each (dataset, image) by the column `by`, ordered by group.

    Duplicates, images with no value and, for a numeric column, each person's later visits are left out.
    """
    reader = CohortReader.from_datasets(database, datasets)
    column = reader.parse_variable(by).column
    stored = reader.read_cohort(ComparedImage, [column])
    grouping = stored.group_images(column)
    return index_groups(stored.images, grouping.labels[grouping.is_counted])
