"""The atlas of a store's datasets."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from retigraph.cohort.atlas import Atlas, ImageMap, average_maps
from retigraph.store.atlas import read_atlas_maps
from retigraph.store.cohort import read_images
from retigraph.store.database import Database


@dataclass(frozen=True)
class AtlasImage:
    """The `Image` properties that select an image for the atlas and scale its widths."""

    image: str
    gradable: bool
    duplicate: bool
    disc_diameter_px: float | None
    um_per_px: float | None


def compute_atlas(
    database: Database,
    datasets: Sequence[str],
    measure: str = "density",
    groups: Mapping[tuple[str, str], str] | None = None,
) -> Atlas | None:
    """Average the maps of the gradable, non-duplicate images of `datasets`. See `cohort.atlas.average_maps`."""
    return average_maps((each for dataset in datasets for each in read_image_maps(database, dataset)), measure, groups)


def read_image_maps(database: Database, dataset: str) -> Iterator[ImageMap]:
    """Yield the map of each gradable, non-duplicate image of `dataset`."""
    images = read_images(database, dataset, AtlasImage)
    counted = {image.image: image for image in images if image.gradable and not image.duplicate}
    for name, encoded in read_atlas_maps(database, dataset, counted):
        yield ImageMap(dataset, name, encoded, counted[name].disc_diameter_px, counted[name].um_per_px)
