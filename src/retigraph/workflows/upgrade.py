"""Upgrade a store to the current format. No measured value changes, and an interrupted upgrade resumes."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import batched
from typing import Any

from tqdm import tqdm

from retigraph import __version__
from retigraph.catalogue.participants import POOLED_TABLES
from retigraph.catalogue.schema import IMAGE_PROPERTIES
from retigraph.store import cohort, images, schema, upgrade
from retigraph.store.database import Database, RunStatement
from retigraph.store.review_migration import migrate_gradings
from retigraph.store.upgrade import OldImage
from retigraph.workflows.cameras import migrate_cameras
from retigraph.workflows.jobs.pool import print_message
from retigraph.workflows.study.refresh import migrate_metadata

IMAGES_PER_TRANSACTION = 50
POOLED_COLUMNS = {measure.name for table in POOLED_TABLES.values() for measure in table}
RESERVED_NAMES = (IMAGE_PROPERTIES.keys() | POOLED_COLUMNS) - {"subject", "visit", "camera"}
# Formats 1 and 2 store the reasons for nulls only as text: "name, name: reason; name: reason".
MISSING_NAMES = re.compile(r"(?:^|; )((?:\w+, )*\w+): ")

# Upgrades the given images of a dataset by one format. The last argument maps old to new metadata column names.
type ImageMigration = Callable[[RunStatement, str, Mapping[str, OldImage], Mapping[str, str]], None]


def upgrade_store(database: Database) -> None:
    """Run every migration that the store lacks. Several jobs may do so at once."""
    print_message(f"Upgrading the store to format {schema.FORMAT_VERSION}. Earlier releases cannot open it afterwards")
    old_format = upgrade.begin_upgrade(database, __version__)
    if old_format is None:  # another job has just finished
        return
    schema.create_schema(database, __version__)
    datasets = cohort.read_dataset_names(database)
    for new_format in range(old_format + 1, schema.FORMAT_VERSION + 1):
        for dataset in datasets:
            upgrade_dataset(database, dataset, new_format)
    migrate_metadata(database)
    migrate_cameras(database)
    upgrade.finish_upgrade(database)


def upgrade_dataset(database: Database, dataset: str, new_format: int) -> None:
    batches = list(batched(cohort.read_image_names(database, dataset), IMAGES_PER_TRANSACTION, strict=False))
    for names in tqdm(batches, dataset, unit_scale=IMAGES_PER_TRANSACTION, disable=None, delay=2):
        database.transact(partial(upgrade_batch, dataset, new_format, names))
    for old_name, new_name in database.transact(partial(finish_dataset, dataset, new_format)).items():
        print_message(f"{dataset}: your column {old_name} is now {new_name}, because retigraph now uses that name")


def upgrade_batch(dataset: str, new_format: int, names: Sequence[str], run: RunStatement) -> None:
    """Upgrade those of the sorted `names` that no job has upgraded to `new_format` yet."""
    cohort.lock_dataset(run, dataset)
    progress = upgrade.read_progress(run, dataset)
    pending_names = [name for name in names if progress.format < new_format and name > progress.last_image]
    if pending_names:
        old_images = upgrade.read_old_images(run, dataset, pending_names)
        MIGRATIONS[new_format](run, dataset, old_images, plan_column_renames(progress.columns))
        upgrade.record_progress(run, dataset, pending_names[-1])


def finish_dataset(dataset: str, new_format: int, run: RunStatement) -> dict[str, str]:
    """Mark `dataset` as upgraded to `new_format`. Return the new name of each metadata column that was renamed."""
    cohort.lock_dataset(run, dataset)
    progress = upgrade.read_progress(run, dataset)
    if progress.format >= new_format:
        return {}
    renames = plan_column_renames(progress.columns)
    for old_name, new_name in renames.items():
        upgrade.rename_subject_property(run, progress.subject_namespace, old_name, new_name)
    columns = [renames.get(name, name) for name in progress.columns if name != "camera"]
    upgrade.finish_dataset(run, dataset, new_format, columns)
    return renames


def plan_column_renames(columns: Sequence[str]) -> dict[str, str]:
    """Return a new name for each of the metadata `columns` that retigraph now uses. `camera` becomes our own value."""
    renames = {}
    for name in columns:
        if name in RESERVED_NAMES:
            renames[name] = f"meta_{name}"
            while renames[name] in columns:
                renames[name] = f"meta_{renames[name]}"
    return renames


def rename_columns(image: OldImage, renames: Mapping[str, str]) -> dict[str, Any]:
    """Return the property updates that apply `renames` to `image`."""
    return dict.fromkeys(renames) | {new: image.properties.get(old) for old, new in renames.items()}


def migrate_to_format_2(
    run: RunStatement, dataset: str, old_images: Mapping[str, OldImage], renames: Mapping[str, str]
) -> None:
    updates = {
        name: rename_columns(image, renames) | derive_format_2_values(image) for name, image in old_images.items()
    }
    upgrade.upgrade_images(run, dataset, updates, upgrade.ADD_FORMAT_2_PARTS)
    for name, image in old_images.items():
        if image.has_corrections:
            anchor_stored_corrections(run, dataset, name)


def derive_format_2_values(image: OldImage) -> dict[str, Any]:
    values: dict[str, Any] = {}
    if "camera" in image.properties:
        values |= dict.fromkeys(("camera", "metadata_camera"), str(image.properties["camera"]))
    if image.scene_json:  # format 1 has these properties only on analysed images
        scene = json.loads(image.scene_json)
        values |= {"masks": ", ".join(scene["given"]) or None, "width": scene["width"], "height": scene["height"]}
    return values


def anchor_stored_corrections(run: RunStatement, dataset: str, name: str) -> None:
    """Replace format 1's segment ids with coordinates. A correction not in force refers to a graph that is gone."""
    from retigraph.analysis.corrections.format1 import anchor_corrections, mark_orphaned

    stored = images.read_graph(run, dataset, name)
    graph = stored.graph
    edits = [
        anchor_corrections(graph, [edit])[0] if graph and edit.in_force else mark_orphaned(edit)
        for edit in stored.edits
    ]
    upgrade.rewrite_corrections(run, dataset, name, [edit.to_properties() for edit in edits])


def migrate_to_format_3(
    run: RunStatement, dataset: str, old_images: Mapping[str, OldImage], renames: Mapping[str, str]
) -> None:
    updates = {
        name: rename_columns(image, renames)
        | {"missing_reasons": convert_missing_text(image.properties.get("missing"))}
        for name, image in old_images.items()
    }
    upgrade.upgrade_images(run, dataset, updates, upgrade.ADD_FORMAT_3_PARTS)
    migrate_gradings(run, dataset, list(old_images))
    for name, image in old_images.items():
        if image.scene_json:
            upgrade.create_summary(run, dataset, name)


def convert_missing_text(missing: str | None) -> str | None:
    """Convert the text of the property `missing` to the JSON of `missing_reasons`."""
    if not missing:
        return None
    _, *parts = MISSING_NAMES.split(missing)
    return json.dumps({name: reason for names, reason in batched(parts, 2, strict=True) for name in names.split(", ")})


MIGRATIONS: dict[int, ImageMigration] = {2: migrate_to_format_2, 3: migrate_to_format_3}
