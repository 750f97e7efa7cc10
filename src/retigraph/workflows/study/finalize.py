"""The last pass over a stored dataset, which derives the values that depend on more than one image."""

from retigraph.store import cameras
from retigraph.store.database import Database
from retigraph.store.schema import build_key
from retigraph.workflows.cameras import finalize_cameras, finalize_image_scale
from retigraph.workflows.study.refresh import refresh_study


def finalize_dataset(database: Database, dataset: str) -> None:
    """Update the eyes, duplicates, metadata and link warnings of `dataset`, and then its cameras and microns."""
    refresh_study(database, dataset)
    finalize_cameras(database, dataset)


def finalize_image(database: Database, dataset: str, image: str) -> None:
    """Update what depends on `image` after a correction to its disc or gradability, without reading a large dataset.

    A correction can change which copy of a file is the duplicate, so an image with copies needs the whole pass.
    """
    if cameras.has_copies(database, build_key(dataset, image)):
        finalize_dataset(database, dataset)
    else:
        finalize_image_scale(database, dataset, image)
