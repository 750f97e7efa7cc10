"""Delete an image, a subject or a dataset from a store, with everything that belongs to it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from retigraph.cohort.study.derive import derive_study
from retigraph.cohort.study.editing import detach_missing_images, map_rows
from retigraph.core.errors import InputError
from retigraph.store import cohort, metadata
from retigraph.store.database import Database
from retigraph.workflows.cameras import finalize_cameras
from retigraph.workflows.jobs.pool import WorkerPool
from retigraph.workflows.study.changes import apply_study_change, read_study_for_change
from retigraph.workflows.study.persistence import StoredStudy
from retigraph.workflows.study.refresh import remove_withdrawn, schedule_removals

type Confirm = Callable[[int, list[str]], object]  # gets the number of images and their datasets; raises to abort


@dataclass(frozen=True)
class RemovalResult:
    image_count: int
    kept_copies: list[tuple[str, str]] = field(default_factory=list)  # (dataset, image) not known to be the subject's


def plan_image_removal(stored: StoredStudy, dataset: str, image: str) -> StoredStudy:
    """Return `stored` without that image. What its rows say of a subject stays, as a visit without a photograph."""
    if (dataset, image) not in stored.properties:
        raise InputError(f"dataset {dataset!r} has no image {image!r}")
    updated = schedule_removals(stored, {(dataset, image)})
    return replace(updated, study=detach_missing_images(updated.study, {image.id for image in updated.images}))


def plan_withdrawal(stored: StoredStudy, dataset: str, subject: str) -> StoredStudy:
    """Return `stored` without that subject, their images, and the copies of those images that have no subject."""
    if all(visit.subject != subject for visit in derive_study(stored.study, stored.images).visits):
        detail = "; that subject is already withdrawn" if stored.withdrawals.has_subject(subject) else ""
        raise InputError(f"dataset {dataset!r} has no subject {subject!r}{detail}")
    return remove_withdrawn(replace(stored, withdrawals=stored.withdrawals.add_subject(subject, ())))


def apply_removal(
    database: Database, dataset: str, plan: Callable[[StoredStudy], StoredStudy], confirm: Confirm | None
) -> list[str | None]:
    """Apply `plan` to the study of `dataset`. Return the content checksum of each removed image."""

    def read_plan() -> StoredStudy:
        return plan(read_study_for_change(database, dataset))

    def remove() -> list[str | None]:
        updated = read_plan()
        apply_study_change(database, updated, derive_study(updated.study, updated.images), WorkerPool(1))
        return [updated.properties[image_id]["content"] for image_id in updated.pending_removals or ()]

    if confirm:  # other jobs must not wait for the answer, so the lock is released and the plan is made again
        image_ids = metadata.run_with_study_lock(database, read_plan).pending_removals or set()
        confirm(len(image_ids), sorted({dataset} | {owner for owner, _ in image_ids}))
    return metadata.run_with_study_lock(database, remove)


def remove_image(database: Database, dataset: str, image: str, confirm: Confirm | None = None) -> RemovalResult:
    contents = apply_removal(database, dataset, lambda stored: plan_image_removal(stored, dataset, image), confirm)
    return RemovalResult(len(contents))


def remove_subject(database: Database, dataset: str, subject: str, confirm: Confirm | None = None) -> RemovalResult:
    """Withdraw `subject` from every dataset that shares its subjects with `dataset`, and remember the withdrawal."""
    contents = apply_removal(database, dataset, lambda stored: plan_withdrawal(stored, dataset, subject), confirm)
    copies = cohort.find_images_by_content(database, [content for content in contents if content])
    return RemovalResult(len(contents), [(copy["dataset"], copy["image"]) for copy in copies])


def remove_dataset(database: Database, dataset: str, confirm: Confirm | None = None) -> RemovalResult:
    """Delete `dataset`, its images and its tables. The withdrawals of its study stay in force."""
    image_count = 0
    is_removed = False
    while not is_removed:  # another job may add images meanwhile
        names = [row["image"] for row in cohort.read_image_properties(database, dataset, ())]
        if confirm:
            confirm(len(names), [dataset])
            confirm = None
        cohort.remove_images(database, dataset, names)
        image_count += len(names)
        is_removed = metadata.run_with_study_lock(database, lambda: remove_empty_dataset(database, dataset))
    return RemovalResult(image_count)


def remove_empty_dataset(database: Database, dataset: str) -> bool:
    """Delete the tables and then the node of `dataset`. Return False if it has an image."""
    stored = read_study_for_change(database, dataset)
    if any(image.dataset == dataset for image in stored.images):
        return False
    study = map_rows(stored.study, lambda owner, row: None if owner == dataset else row)
    apply_study_change(database, replace(stored, study=study), derive_study(study, stored.images), WorkerPool(1))
    finalize_cameras(database, dataset)
    is_removed = cohort.remove_dataset_if_empty(database, dataset)
    if is_removed and len(study.columns) == 1:
        database.transact(lambda run: metadata.delete_given_tables(run, study.namespace))
    return is_removed
