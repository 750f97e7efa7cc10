"""Bring the derived properties of a stored study up to date with its given rows."""

import warnings
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from functools import partial

from retigraph.cohort.study.derive import (
    DerivedStudy,
    Visit,
    derive_study,
    derive_subject_values,
    list_value_columns,
    merge_unphotographed,
)
from retigraph.cohort.study.records import SOURCE_PROPERTIES, ImageId, Values
from retigraph.cohort.study.withdrawals import enforce_withdrawals
from retigraph.store import cohort, links, subjects
from retigraph.store.database import Database
from retigraph.store.metadata import run_with_study_lock
from retigraph.store.schema import build_key
from retigraph.store.subjects import SubjectNode
from retigraph.workflows.study.persistence import (
    StoredStudy,
    commit_study,
    list_study_representatives,
    read_member_datasets,
    read_study,
)

ALWAYS_DERIVED = ("eye", "duplicate_of")


def refresh_study(database: Database, dataset: str) -> None:
    """Derive the eyes, duplicates, metadata, subjects and link warnings of the study that `dataset` belongs to.

    Call it after images were added, removed or analysed, or an eye was corrected.
    """
    run_with_study_lock(database, lambda: refresh_locked_study(database, dataset))


def refresh_locked_study(database: Database, dataset: str) -> DerivedStudy | None:
    if not read_member_datasets(database, dataset):  # another job has removed it
        return None
    stored = read_study(database, dataset)
    updated = remove_withdrawn(stored)
    if len(updated.images) < len(stored.images) or not stored.is_committed:
        commit_study(database, updated)
    derived = derive_study(updated.study, updated.images)
    write_derived_study(database, updated, derived)
    if stored.pending_removals is None and updated.pending_removals is not None:
        commit_study(database, replace(updated, pending_removals=None))
    return derived


def migrate_metadata(database: Database) -> None:
    """Store the given rows, and label the linked images, of a store of format 1 or 2. It is safe to repeat."""
    links.label_linked_images(database)
    names = [properties["name"] for properties in cohort.read_datasets(database)]
    for dataset in list_study_representatives(database, names):
        derived = run_with_study_lock(database, partial(refresh_locked_study, database, dataset))
        if derived and derived.order_error:
            message = (
                f"{dataset} has no change between visits until you run `retigraph metadata`: {derived.order_error}"
            )
            warnings.warn(message, stacklevel=2)


def schedule_removals(stored: StoredStudy, image_ids: Collection[ImageId]) -> StoredStudy:
    images = [image for image in stored.images if image.id not in image_ids]
    return replace(stored, images=images, pending_removals={*(stored.pending_removals or ()), *image_ids})


def remove_withdrawn(stored: StoredStudy) -> StoredStudy:
    """Return `stored` without the rows of withdrawn subjects, and with their images scheduled for removal."""
    study, withdrawals, image_ids = enforce_withdrawals(stored.study, stored.images, stored.withdrawals)
    updated = replace(stored, study=study, withdrawals=withdrawals)
    return schedule_removals(updated, image_ids) if image_ids else updated


def write_derived_study(database: Database, stored: StoredStudy, derived: DerivedStudy) -> set[str]:
    """Remove the pending images, and write what differs from `derived`. Return the Image properties that changed."""
    for dataset in stored.study.columns:
        removed_names = sorted(name for owner, name in stored.pending_removals or () if owner == dataset)
        cohort.remove_images(database, dataset, removed_names)
    changed_properties = write_image_changes(database, stored, derived)
    if stored.has_metadata:
        columns = list_value_columns(stored.study)
        subjects.write_subjects(database, stored.study.namespace, columns, build_subject_nodes(derived))
    links.refresh_links(database, next(iter(stored.study.columns)))
    return changed_properties


def write_image_changes(database: Database, stored: StoredStudy, derived: DerivedStudy) -> set[str]:
    names = list(ALWAYS_DERIVED)
    if stored.has_metadata:
        names += ["visit_order", *SOURCE_PROPERTIES.values(), *stored.study.list_columns()]
    updates: dict[str, dict[str, Values]] = defaultdict(dict)
    for image_id, image in derived.images.items():
        old = stored.properties[image_id]
        new = image.to_properties()
        changes = {
            name: value
            for name in names
            if (value := new.get(name)) != old.get(name) or type(value) is not type(old.get(name))
        }
        if changes:
            updates[image.dataset][image.image] = changes
    for dataset, dataset_updates in updates.items():
        cohort.update_images(database, dataset, dataset_updates)
    return {name for dataset_updates in updates.values() for changes in dataset_updates.values() for name in changes}


def build_visit_properties(visit: Visit, columns: Collection[str]) -> dict[str, object]:
    values = merge_unphotographed(visit, columns) | {"visit": visit.visit}
    datasets = sorted({source.dataset for source in visit.unphotographed})
    return {name: value for name, value in values.items() if value is not None} | {"retigraph_datasets": datasets}


def build_subject_nodes(derived: DerivedStudy) -> dict[str, SubjectNode]:
    columns = list_value_columns(derived.study)
    nodes = {subject: SubjectNode(values) for subject, values in derive_subject_values(derived).items()}
    for visit in derived.visits:
        nodes[visit.subject].image_keys += [build_key(image.dataset, image.image) for image in visit.images]
        if not visit.images:
            nodes[visit.subject].visits.append(build_visit_properties(visit, columns))
    return nodes
