"""Read a study from the store as typed records, and commit changes to its given rows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from retigraph.cohort.study.editing import detach_missing_images
from retigraph.cohort.study.format2 import convert_copied_values
from retigraph.cohort.study.records import IMAGE_FIELDS, SOURCE_PROPERTIES, ImageId, Study, StudyImage
from retigraph.cohort.study.serialization import decode_tables, encode_tables
from retigraph.cohort.study.withdrawals import Withdrawal, Withdrawals
from retigraph.core.errors import InputError
from retigraph.store import cohort, metadata, subjects
from retigraph.store.database import Database, RunStatement
from retigraph.store.subjects import get_subject_namespace

type Properties = dict[str, Any]  # of a node, as the driver returns them


@dataclass(frozen=True)
class StoredStudy:
    study: Study
    images: list[StudyImage]  # without those in `pending_removals`
    properties: dict[ImageId, Properties]  # of each image, as stored
    withdrawals: Withdrawals
    has_metadata: bool  # whether any of its datasets was ever given some
    is_committed: bool  # whether the store holds exactly these given rows
    pending_removals: set[ImageId] | None  # None unless a committed change is not yet applied in full


def read_member_datasets(database: Database, dataset: str) -> list[Properties]:
    """Return the properties of `dataset` and of the datasets that share its subjects; none if it does not exist."""
    datasets = cohort.read_datasets(database)
    namespaces = [get_subject_namespace(properties) for properties in datasets if properties["name"] == dataset]
    return [properties for properties in datasets if get_subject_namespace(properties) in namespaces]


def list_study_representatives(database: Database, datasets: Collection[str]) -> list[str]:
    """Return one of `datasets` for each study that they belong to, in order of namespace."""
    selected = (properties for properties in cohort.read_datasets(database) if properties["name"] in datasets)
    by_namespace = {get_subject_namespace(properties): properties["name"] for properties in selected}
    return [by_namespace[namespace] for namespace in sorted(by_namespace)]


def read_withdrawals(database: Database, namespace: str) -> Withdrawals:
    return Withdrawals([Withdrawal(*row) for row in metadata.read_withdrawals(database, namespace)])


def build_empty_study(members: Sequence[Properties]) -> Study:
    """Return the study of the Dataset nodes `members`, without its tables."""
    return Study(
        get_subject_namespace(members[0]),
        {member["name"]: member.get("columns", []) for member in members},
        visit_order=next((member["visit_order"] for member in members if member.get("visit_order")), ()),
        day_first=next((member["day_first"] for member in members if "day_first" in member), None),
    )


def convert_earlier_format(database: Database, study: Study, properties: Mapping[ImageId, Properties]) -> Study:
    nodes: dict[str, Any] = subjects.read_subjects(database, study.namespace, study.list_columns())
    subject_values = {subject: node.values for subject, node in nodes.items()}
    listed_visits = {subject: node.visits for subject, node in nodes.items()}
    return replace(study, tables=convert_copied_values(study, properties, subject_values, listed_visits))


def read_study(database: Database, dataset: str, extra_properties: Sequence[str] = ()) -> StoredStudy:
    """Read the study that `dataset` belongs to. Each image's stored metadata and `extra_properties` are read too."""
    if not (members := read_member_datasets(database, dataset)):
        raise InputError(f"there is no dataset {dataset!r}")
    study = build_empty_study(members)
    encoded_tables = metadata.read_given_tables(database, study.namespace)
    has_metadata = encoded_tables is not None or any("columns" in member for member in members)
    names = [*IMAGE_FIELDS, "eye", "visit_order", *SOURCE_PROPERTIES.values(), *study.list_columns(), *extra_properties]
    properties = {
        (name, row["image"]): row
        for name in study.columns
        for row in cohort.read_image_properties(database, name, names)
    }
    removals = {(member["name"], name) for member in members for name in member.get("pending_removals", ())}
    images = [StudyImage(*map(row.__getitem__, IMAGE_FIELDS)) for key, row in properties.items() if key not in removals]
    if encoded_tables is not None:
        study = replace(study, tables=decode_tables(encoded_tables))
    elif has_metadata:
        study = convert_earlier_format(database, study, properties)
    current = detach_missing_images(study, properties.keys() - removals)
    return StoredStudy(
        current,
        images,
        properties,
        read_withdrawals(database, study.namespace),
        has_metadata,
        is_committed=current is study and (encoded_tables is not None or not has_metadata),
        pending_removals=removals if any("pending_removals" in member for member in members) else None,
    )


def commit_study(database: Database, stored: StoredStudy, merged_namespace: str | None = None) -> None:
    """Write the given rows, withdrawals and pending removals of `stored` in one transaction.

    The caller holds the study lock. `merged_namespace` names a study that has become part of this one.
    """
    study = stored.study
    removals = stored.pending_removals
    encoded_tables = encode_tables(study.tables)
    dataset_properties = {
        dataset: {
            "subjects_of": study.namespace,
            "columns": list(columns),
            "visit_order": list(study.visit_order),
            "day_first": study.day_first,
            "pending_removals": None if removals is None else [name for owner, name in removals if owner == dataset],
        }
        for dataset, columns in study.columns.items()
    }

    def write(run: RunStatement) -> None:
        metadata.update_datasets(run, dataset_properties)
        metadata.write_given_tables(run, study.namespace, encoded_tables)
        metadata.write_withdrawals(run, study.namespace, list(map(asdict, stored.withdrawals.entries)))
        if merged_namespace is not None:
            metadata.delete_given_tables(run, merged_namespace)
            metadata.write_withdrawals(run, merged_namespace, ())

    database.transact(write)
