"""Give a stored dataset its metadata and subjects."""

from dataclasses import replace

from retigraph.cohort.study.derive import derive_study
from retigraph.cohort.study.editing import add_table, merge_studies
from retigraph.cohort.study.metadata import JoinReport, Metadata, apply_metadata
from retigraph.cohort.study.records import GivenRow, GivenTable
from retigraph.cohort.study.withdrawals import Withdrawals
from retigraph.core.errors import InputError
from retigraph.store.database import Database
from retigraph.store.metadata import run_with_study_lock
from retigraph.workflows.jobs.pool import WorkerPool
from retigraph.workflows.study.changes import apply_study_change, read_study_for_change
from retigraph.workflows.study.persistence import StoredStudy, commit_study, read_study
from retigraph.workflows.study.refresh import remove_withdrawn


def add_metadata(
    database: Database,
    dataset: str,
    metadata: Metadata,
    same_subjects_as: str | None = None,
    pool: WorkerPool | None = None,
) -> JoinReport:
    """Join `metadata` to the images of `dataset`, and redo all that depends on it.

    The change is atomic: nothing is written if `metadata` has an error, and other jobs' changes wait for this one.

    Parameters
    ----------
    same_subjects_as : str, optional
        A dataset in which a subject identifier means the same person.
    pool : WorkerPool, optional
        For the images that a stated eye shows to be upside down, which are analysed again.
    """

    def join() -> JoinReport:
        stored = read_study_for_change(database, dataset)
        merged_namespace = None
        if same_subjects_as is not None and same_subjects_as not in stored.study.columns:
            merged_namespace = stored.study.namespace
            stored = merge_stored_studies(read_study_for_change(database, same_subjects_as), stored)
        study, report = apply_metadata(stored.study, dataset, stored.images, metadata, stored.withdrawals.has_subject)
        updated = remove_withdrawn(replace(stored, study=study))
        report.withdrawn_image_count = len(stored.images) - len(updated.images)
        report.image_names -= {name for owner, name in updated.pending_removals or () if owner == dataset}
        derived = derive_study(updated.study, updated.images)
        if derived.order_error:
            raise InputError(derived.order_error)
        apply_study_change(database, updated, derived, pool or WorkerPool(), merged_namespace)
        return report

    return run_with_study_lock(database, join)


def merge_stored_studies(stored: StoredStudy, other: StoredStudy) -> StoredStudy:
    """Return `stored` with the datasets, images and withdrawals of `other`."""
    return replace(
        stored,
        study=merge_studies(stored.study, other.study),
        images=stored.images + other.images,
        properties=stored.properties | other.properties,
        withdrawals=Withdrawals([*stored.withdrawals.entries, *other.withdrawals.entries]),
    )


def clear_given_scale(database: Database, dataset: str, image: str) -> None:
    """Hide the camera and scale that tables gave `image`, whose photograph was replaced by one of another size."""
    row = GivenRow(image, None, None, None, {"metadata_camera": None, "metadata_um_per_px": None})

    def clear() -> None:
        stored = read_study(database, dataset)
        study, _ = add_table(stored.study, GivenTable(dataset, [row]), ())
        commit_study(database, replace(stored, study=study))

    run_with_study_lock(database, clear)
