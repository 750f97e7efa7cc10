"""Apply a change to a stored study as a whole: commit it, then redo everything that depends on it."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from retigraph.analysis.measures.orientation import changes_orientation
from retigraph.cohort.study.derive import DerivedStudy, derive_study
from retigraph.core.errors import StoreError
from retigraph.store import cohort, metadata, subjects
from retigraph.store.database import Database
from retigraph.workflows.cameras import finalize_cameras
from retigraph.workflows.jobs.pool import WorkerPool, print_message
from retigraph.workflows.study.persistence import StoredStudy, commit_study, read_member_datasets, read_study
from retigraph.workflows.study.refresh import write_derived_study

ORIENTATION_PROPERTIES = ("temporal_side", "upside_down")
CAMERA_INPUTS = {"metadata_camera", "metadata_um_per_px", "duplicate_of"}


def read_study_for_change(database: Database, dataset: str) -> StoredStudy:
    """Read the study of `dataset`, after finishing any interrupted change. The caller holds the study lock."""
    resume_study_change(database, dataset)
    return read_study(database, dataset, ORIENTATION_PROPERTIES)


def apply_study_change(
    database: Database,
    stored: StoredStudy,
    derived: DerivedStudy,
    pool: WorkerPool,
    merged_namespace: str | None = None,
) -> None:
    """Commit `stored`, and write `derived`. The caller holds the study lock.

    Once the commit succeeds, the change is completed even if this process dies: see `resume_pending_changes`.
    """
    stored = replace(stored, has_metadata=True, pending_removals=stored.pending_removals or set())
    commit_study(database, stored, merged_namespace)
    complete_study_change(database, stored, derived, pool, is_resumed=False)


def resume_pending_changes(database: Database) -> None:
    """Finish each change of metadata that an interrupted job committed. Wait for a job that is still running."""
    for dataset in metadata.list_pending_datasets(database):
        metadata.run_with_study_lock(database, partial(resume_study_change, database, dataset))


def resume_study_change(database: Database, dataset: str) -> None:
    if any("pending_removals" in member for member in read_member_datasets(database, dataset)):
        print_message(f"Finishing an interrupted change to the metadata of {dataset!r}")
        stored = read_study(database, dataset, ORIENTATION_PROPERTIES)
        complete_study_change(
            database, stored, derive_study(stored.study, stored.images), WorkerPool(1), is_resumed=True
        )


def complete_study_change(
    database: Database, stored: StoredStudy, derived: DerivedStudy, pool: WorkerPool, is_resumed: bool
) -> None:
    namespaces = set(map(subjects.get_subject_namespace, cohort.read_datasets(database)))
    subjects.delete_orphaned_subjects(database, namespaces)
    changed_properties = write_derived_study(database, stored, derived)
    cameras_are_stale = is_resumed or stored.pending_removals or affects_cameras(changed_properties, stored)
    failure_count = 0
    for dataset in stored.study.columns:
        if names := list_reoriented_images(stored, derived, dataset):
            failure_count += reorient_images(database, dataset, names, pool)
        if cameras_are_stale or names:
            finalize_cameras(database, dataset)
    completed = {dataset: {"pending_removals": None} for dataset in stored.study.columns}
    database.transact(lambda run: metadata.update_datasets(run, completed))
    if failure_count:
        problem = f"re-analysis failed for {failure_count} images whose upside_down changed"
        raise StoreError(f"the metadata is stored, but {problem}; run `retigraph analyze`")


def affects_cameras(changed_properties: Collection[str], stored: StoredStudy) -> bool:
    """Return whether a change of those Image properties can move a camera, a scale or a value in microns."""
    axial_lengths = [name for name in stored.study.list_columns() if name.startswith("axial_length")]
    return not CAMERA_INPUTS.union(axial_lengths, ["eye"] if axial_lengths else []).isdisjoint(changed_properties)


def list_reoriented_images(stored: StoredStudy, derived: DerivedStudy, dataset: str) -> list[str]:
    """Return the images of `dataset` whose known eye contradicts their stored `upside_down`."""
    return [
        image.image
        for image in stored.images
        if image.dataset == dataset
        and image.status == "ok"
        and changes_orientation(stored.properties[image.id], derived.images[image.id].identity.eye)
    ]


def reorient_images(database: Database, dataset: str, names: list[str], pool: WorkerPool) -> int:
    """Analyse those images again, so that their quadrants and vessel names follow. Return the number of failures."""
    from retigraph.workflows.reanalyse import reanalyse_images
    from retigraph.workflows.study.link import preserve_links

    with preserve_links(database, dataset, pool=pool):
        return reanalyse_images(database, dataset, names, None, pool)["failed"]
