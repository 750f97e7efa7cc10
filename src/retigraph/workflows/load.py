"""Fill a dataset from photographs. A repeated run processes only what is new or changed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from retigraph.cohort.study.metadata import Metadata
from retigraph.core.errors import InputError, StoreError
from retigraph.core.grouping import group_by
from retigraph.core.options import DEFAULT_METHOD
from retigraph.correction import Correction
from retigraph.ingest.reading.inputs import Input, format_path
from retigraph.record import STATUSES_WITH_GRAPH, Provenance, Record, TableRow
from retigraph.store import cohort, images, review
from retigraph.store.database import Database, RunStatement
from retigraph.store.schema import build_key
from retigraph.workflows import plan
from retigraph.workflows.jobs.pool import WorkerPool, convert_outcome_to_record, print_message
from retigraph.workflows.measure import analyse_record
from retigraph.workflows.plan import LoadOptions, Step, StoredImage, Task
from retigraph.workflows.provenance import stamp_analysis
from retigraph.workflows.reanalyse import reanalyse_images
from retigraph.workflows.study.finalize import finalize_dataset
from retigraph.workflows.study.link import preserve_links
from retigraph.workflows.study.metadata import add_metadata, clear_given_scale
from retigraph.workflows.study.withdrawals import find_withdrawn_inputs

NOT_STORED = "not stored"  # usually because another photograph has the same name
# These are cleared when a photograph is replaced by one of another size.
SIZE_DEPENDENT_PROPERTIES = ("given_um_per_px", "metadata_um_per_px", "given_camera", "metadata_camera")


def load_photographs(
    database: Database,
    dataset: str,
    inputs: Sequence[Input],
    options: LoadOptions,
    pool: WorkerPool,
    metadata: Metadata | None = None,
) -> Counter[str]:
    """Store `inputs` in `dataset`, and join `metadata` to them.

    Return the counts "measured", "unchanged", "analysed", "failed" and NOT_STORED.
    """
    cohort.add_dataset(database, dataset)
    stored_images = cohort.read_images(database, dataset, StoredImage)
    tasks = drop_withdrawn_tasks(database, dataset, plan.plan_tasks(inputs, stored_images, options), metadata)
    report_skipped_tasks(tasks)
    new_tasks = [task for task in tasks if task.step is Step.MEASURE]
    retained_tasks = [task for task in tasks if task.step in (Step.UNCHANGED, Step.KEEP)]

    updates: dict[str, dict[str, Any]] = {task.item.name: task.new_paths for task in new_tasks}
    updates |= {task.item.name: task.new_paths | options.camera.to_properties() for task in retained_tasks}
    cohort.update_images(database, dataset, {name: values for name, values in updates.items() if values})

    retained_names = {task.item.name for task in retained_tasks}
    stale_images = [image for image in stored_images if image.image in retained_names and is_stale(image, options)]
    default_method = find_commonest_method(stored_images)
    counts = Counter({"unchanged": len(retained_tasks) - len(stale_images)})
    counts[NOT_STORED] = sum(task.step is Step.REFUSE for task in tasks)
    with preserve_links(database, dataset, pool=pool):
        counts += measure_and_store(database, dataset, new_tasks, options, default_method, pool)
        counts += analyse_stored_images(database, dataset, stale_images, options, default_method, pool)
        # Metadata can name cameras, so it is joined before their scales are estimated.
        metadata_error = join_metadata(database, dataset, metadata, counts, pool) if metadata else None
        finalize_dataset(database, dataset)
    if metadata_error:
        raise InputError(f"the photographs are stored, but not their metadata: {metadata_error}")
    return counts


def analyse_dataset(database: Database, dataset: str, options: LoadOptions, pool: WorkerPool) -> Counter[str]:
    """Analyse every image of `dataset` that has a graph. Return the counts "analysed" and "failed"."""
    stored_images = [
        image for image in cohort.read_images(database, dataset, StoredImage) if image.status in STATUSES_WITH_GRAPH
    ]
    if camera_properties := options.camera.to_properties():
        cohort.update_images(database, dataset, {image.image: camera_properties for image in stored_images})
    default_method = find_commonest_method(stored_images)
    with preserve_links(database, dataset, pool=pool):
        counts = analyse_stored_images(database, dataset, stored_images, options, default_method, pool)
        finalize_dataset(database, dataset)
    return counts


def read_measures(database: Database, dataset: str, names: Sequence[str]) -> list[TableRow]:
    """Return `status`, `gradable` and the measures `names` of each image of `dataset`."""
    return cohort.read_image_properties(database, dataset, ("status", "gradable", *names))


def drop_withdrawn_tasks(database: Database, dataset: str, tasks: list[Task], metadata: Metadata | None) -> list[Task]:
    """Return `tasks` without the photographs of withdrawn subjects, and print how many those are."""
    new_inputs = [task.item for task in tasks if task.step in (Step.MEASURE, Step.REFUSE)]
    withdrawn_paths = find_withdrawn_inputs(database, dataset, new_inputs, metadata)
    if withdrawn_paths:
        print_message(f"{len(withdrawn_paths)} photographs of withdrawn subjects were skipped")
    return [task for task in tasks if task.item.path not in withdrawn_paths]


def join_metadata(
    database: Database, dataset: str, metadata: Metadata, counts: Counter[str], pool: WorkerPool
) -> InputError | None:
    """Join `metadata` unless `counts` has an unstored file. Return the error, if any, so that the job can finish."""
    if counts[NOT_STORED]:
        print_message("The metadata was not joined: it could go to a stored image of the same name.")
        return None
    try:
        notes = add_metadata(database, dataset, metadata, pool=pool).format_notes()
    except InputError as error:
        return error
    if notes:
        print_message(notes.rstrip())
    return None


def report_skipped_tasks(tasks: Sequence[Task]) -> None:
    """Tell the user about the files that will not be measured although they are new or out of date."""
    for task in tasks:
        if task.step is Step.REFUSE and task.stored:
            print_message(describe_name_conflict(task.item, task.stored))
    if kept_names := [task.item.name for task in tasks if task.step is Step.KEEP]:
        print_message(
            f"{len(kept_names)} images, such as {kept_names[0]!r}, keep the graphs that were made from your masks; "
            "to measure them again, give the masks again, or --forget-masks"
        )


def measure_and_store(
    database: Database, dataset: str, tasks: Sequence[Task], options: LoadOptions, default_method: str, pool: WorkerPool
) -> Counter[str]:
    counts = Counter[str]()
    execute = partial(plan.execute_task, options, default_method)
    for task, outcome in pool.map_items(execute, tasks, len(tasks), "measuring"):
        result = convert_outcome_to_record(task.item, outcome)
        conflict = database.transact(partial(store_result, dataset, task, result, options))
        if conflict:
            print_message(conflict)
        elif task.stored and task.stored.has_metadata_scale and has_different_size(result, task.stored):
            clear_given_scale(database, dataset, result.identity.image)
        counts["failed" if result.verdict.status == "failed" else NOT_STORED if conflict else "measured"] += 1
    return counts


def analyse_stored_images(
    database: Database,
    dataset: str,
    stored_images: Sequence[StoredImage],
    options: LoadOptions,
    default_method: str,
    pool: WorkerPool,
) -> Counter[str]:
    """Analyse each of `stored_images` by the method in `options`, else by its own, else by `default_method`."""
    counts = Counter[str]()
    images_by_method = group_by(
        stored_images, lambda image: options.method or (None if image.method else default_method)
    )
    for method, group in images_by_method.items():
        counts += reanalyse_images(database, dataset, [image.image for image in group], method, pool)
    return counts


def find_commonest_method(stored_images: Sequence[StoredImage]) -> str:
    """Return the method of most of `stored_images`, so that adding photographs does not mix methods."""
    counts = Counter(image.method for image in stored_images if image.method)
    return max(counts, key=counts.__getitem__, default=DEFAULT_METHOD)


def is_stale(image: StoredImage, options: LoadOptions) -> bool:
    """Return whether the graph of `image` must be analysed again."""
    if not options.analyse or image.status not in STATUSES_WITH_GRAPH:
        return False
    current = stamp_analysis(Provenance(ingest_model=image.ingest_model))
    is_outdated = (image.model, image.version) != (current.model, current.version)
    return image.status == "ingested" or is_outdated or options.method not in (None, image.method)


def describe_name_conflict(item: Input, stored: StoredImage) -> str:
    return (
        f"{format_path(item.path)} was not stored: the image {stored.image!r} is another file, which was at "
        f"{stored.path}. Rename this file, use another --dataset, or give --replace to replace that image and keep "
        "its metadata"
    )


def store_result(dataset: str, task: Task, result: Record, options: LoadOptions, run: RunStatement) -> str | None:
    """Write `result`, or return why it was not written.

    Other jobs may have changed the image since `task` was planned, so it is checked again under the image's lock.
    """
    if not cohort.lock_dataset(run, dataset):
        raise StoreError(f"dataset {dataset!r} was removed while this job ran")
    name = result.identity.image
    stored = images.lock_image(run, dataset, name)
    if conflict := find_write_conflict(result, StoredImage.from_record(stored) if stored else None, task, options):
        return conflict
    user_properties: dict[str, Any] = options.camera.to_properties()
    if stored:
        if not has_same_pixels(result, stored):
            review.delete_gradings(run, build_key(dataset, name))
        if has_different_size(result, StoredImage.from_record(stored)):
            user_properties = dict.fromkeys(SIZE_DEPENDENT_PROPERTIES) | user_properties
        result = apply_stored_state(result, stored, images.read_corrections(run, dataset, name), options)
    images.write_image(run, dataset, mark_duplicate(run, dataset, result), user_properties)
    return None


def find_write_conflict(result: Record, stored: StoredImage | None, task: Task, options: LoadOptions) -> str | None:
    """Return why `result` may not overwrite the image that is `stored` under its name, or None if it may."""
    identity = result.identity
    if stored is None:
        return f"{identity.image} was removed while this job ran, and is not stored again" if task.stored else None
    if result.verdict.status == "failed" and stored.status != "failed":
        return f"{identity.image}: its earlier result stays in the store"
    if not plan.can_overwrite(stored, identity.path, identity.content, options):
        return describe_name_conflict(task.item, stored)
    if (
        identity.content == stored.content
        and not options.forget_masks
        and plan.find_lost_masks(stored, task.item.masks)
    ):
        return f"{identity.image} was measured with masks by another job meanwhile, and that result stays"
    return None


def has_same_pixels(result: Record, stored: Record) -> bool:
    """Return whether both are one photograph. A file that was saved again, or whose header was edited, is the same."""
    old, new = stored.identity, result.identity
    if old.content is not None and old.content == new.content:
        return True
    return old.pixel_checksum is not None and old.pixel_checksum == new.pixel_checksum


def has_different_size(result: Record, stored: StoredImage) -> bool:
    return stored.width is not None and (stored.width, stored.height) != (result.identity.width, result.identity.height)


def apply_stored_state(result: Record, stored: Record, edits: Sequence[Correction], options: LoadOptions) -> Record:
    """Return `result` with the image's current `edits`, eye and method, which its worker could not know."""
    method = options.method or stored.provenance.method or result.provenance.method
    current = replace(
        result,
        provenance=replace(result.provenance, method=method),
        acquisition=replace(result.acquisition, metadata_eye=stored.acquisition.metadata_eye),
    )
    has_changed = (current.provenance, current.acquisition) != (result.provenance, result.acquisition)
    if result.verdict.status == "ok" and (edits or has_changed):
        return analyse_record(replace(current, edits=edits))
    return current


def mark_duplicate(run: RunStatement, dataset: str, result: Record) -> Record:
    """Return `result` with `duplicate_of` set if another image of `dataset` has the same content."""
    identity = result.identity
    if result.verdict.status == "failed" or identity.content is None:
        return result
    original = cohort.find_original_image(run, dataset, identity.content)
    return replace(result, identity=replace(identity, duplicate_of=None if original == identity.image else original))
