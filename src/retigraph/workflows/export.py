"""Write a store's datasets to a directory."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from operator import itemgetter

from retigraph.catalogue.participants import EYE_RULES, POOLED_TABLES
from retigraph.catalogue.vasculature import PARTS
from retigraph.output.export import Export
from retigraph.output.files import escape_path_component
from retigraph.output.microns import add_micron_columns
from retigraph.output.tables import get_column_types, infer_metadata_types
from retigraph.record import STATUSES_WITH_GRAPH, Record, TableRow
from retigraph.store import cohort, images, review, subjects
from retigraph.store.database import Database
from retigraph.workflows.jobs.pool import WorkerPool, describe_worker_error, print_message
from retigraph.workflows.provenance import compute_digest
from retigraph.workflows.study.participants import MeasuredStudy, read_measured_studies, write_pooled_tables


@dataclass(frozen=True)
class ExportedImage:
    """The properties of an `Image` that decide which of its files and rows are written."""

    dataset: str
    image: str
    content: str | None
    status: str
    um_per_px: float | None

    @property
    def source_id(self) -> str:
        return compute_source_id(self.dataset, self.image, self.content)


def export_datasets(
    export: Export, database: Database, datasets: Sequence[str], pool: WorkerPool, eye_rule: str = EYE_RULES[0]
) -> int:
    """Write the tables and files of `datasets` that `export` asks for. Return the number of images."""
    exported_images = read_exported_images(database, datasets)
    export.options.files.validate_patterns([image.image for image in exported_images])
    export.check_tables()
    metadata_columns = read_metadata_columns(database, datasets)
    source_ids = [image.source_id for image in exported_images]
    images_with_graph = [image for image in exported_images if image.status in STATUSES_WITH_GRAPH]
    for table in export.options.tables:
        if table == "images":
            write_images_table(export, database, datasets, metadata_columns, source_ids)
        elif table not in POOLED_TABLES:
            with export.open_table(table, source_ids=source_ids) as writer:
                for dataset in datasets:
                    own_images = [image for image in images_with_graph if image.dataset == dataset]
                    writer.write_rows(read_rows(database, dataset, own_images, table))
    if set(POOLED_TABLES) & set(export.options.tables):
        studies = read_measured_studies(database, datasets)
        write_pooled_tables(export, studies, datasets, eye_rule, source_ids + list_unphotographed_ids(studies))
    export.write_dictionary(metadata_columns)
    write_image_files(export, database, images_with_graph, len(datasets) > 1, pool)
    delete_stale_files(export, database)
    return len(exported_images)


def compute_source_id(*identifiers: str | None) -> str:
    """Return an id for an image or a subject that an export's manifest can hold without naming it."""
    return compute_digest(*identifiers)[:12]


def list_unphotographed_ids(studies: Sequence[MeasuredStudy]) -> list[str]:
    """Return the source id of the subject of each visit that has no photograph."""
    return [
        compute_source_id(study.derived.study.namespace, visit.subject)
        for study in studies
        for visit in study.derived.visits
        if not visit.images
    ]


def read_exported_images(database: Database, datasets: Sequence[str]) -> list[ExportedImage]:
    return [image for dataset in datasets for image in cohort.read_images(database, dataset, ExportedImage)]


def read_metadata_columns(database: Database, datasets: Sequence[str]) -> list[str]:
    """Return the names of the metadata columns of any of `datasets`."""
    selected = [properties for properties in cohort.read_datasets(database) if properties["name"] in datasets]
    return list(dict.fromkeys(name for properties in selected for name in properties.get("columns", ())))


def write_images_table(
    export: Export,
    database: Database,
    datasets: Sequence[str],
    metadata_columns: Sequence[str],
    source_ids: Collection[str],
) -> None:
    columns = [*get_column_types("images"), *metadata_columns]
    rows = [row for dataset in datasets for row in cohort.read_image_properties(database, dataset, columns)]
    with export.open_table("images", infer_metadata_types(rows, metadata_columns), source_ids) as writer:
        writer.write_rows(rows)


def read_rows(
    database: Database, dataset: str, exported_images: Sequence[ExportedImage], table: str
) -> Iterator[TableRow]:
    """Yield the rows of `table` for `exported_images`, which all belong to `dataset`."""
    names = [image.image for image in exported_images]
    if table in PARTS:
        scales = {image.image: image.um_per_px for image in exported_images}
        for name, rows in groupby(cohort.read_table_rows(database, dataset, names, table), itemgetter("image")):
            yield from add_micron_columns(table, rows, scales[name])
    elif table == "corrections":
        yield from map(dict, review.read_correction_rows(database, dataset, names))
    elif table == "reviews":
        yield from map(dict, review.read_review_rows(database, dataset, names))
    else:
        from retigraph.output.points import build_point_rows

        for name in names:
            record = database.transact(partial(images.read_graph, dataset=dataset, name=name), write=False)
            yield from (row | {"dataset": dataset, "image": name} for row in build_point_rows(record))


def write_image_files(
    export: Export, database: Database, exported_images: Sequence[ExportedImage], by_dataset: bool, pool: WorkerPool
) -> None:
    """Write each image's masks, overlay and graph. With `by_dataset`, each dataset gets a subdirectory."""

    def read_record(image: ExportedImage) -> Record:
        return database.transact(partial(images.read_record, dataset=image.dataset, name=image.image), write=False)

    files = export.options.files
    selected_images = [image for image in exported_images if files.has_any_file(image.image)]
    records = map(read_record, selected_images)
    for record, outcome in pool.map_items(files.render, records, len(selected_images), "drawing"):
        identity = record.identity
        if isinstance(outcome, Exception):
            export.report_failure(f"{identity.image}: {describe_worker_error(outcome)}")
        else:
            name = f"{escape_path_component(identity.dataset)}/{identity.image}" if by_dataset else identity.image
            source_id = compute_source_id(identity.dataset, identity.image, identity.content)
            export.write_image_files(name, outcome, [source_id])


def delete_stale_files(export: Export, database: Database) -> None:
    """Delete each file of an earlier export that has data of an image or subject that is no longer in the store."""
    earlier_files = export.list_earlier_files()
    if not earlier_files:
        return
    stored_ids = {image.source_id for image in read_exported_images(database, cohort.read_dataset_names(database))}
    stored_ids |= {compute_source_id(*subject) for subject in subjects.list_subjects(database)}
    deleted_count = 0
    for name in sorted(name for name, source_ids in earlier_files.items() if not source_ids <= stored_ids):
        if export.delete_file(name):
            deleted_count += 1
        else:
            print_message(f"{export.path / name} has data of removed images; it is kept because you have changed it")
    if deleted_count:
        print_message(f"{deleted_count} older files were deleted because they had data of removed images")
