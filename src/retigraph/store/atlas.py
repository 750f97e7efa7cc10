"""Reading of the images' atlas maps."""

from collections.abc import Iterable, Iterator
from itertools import batched

from retigraph.store.cohort import MATCH_IMAGES_BY_KEY
from retigraph.store.database import Database
from retigraph.store.schema import build_key

BATCH_SIZE = 500  # images per transaction: about 2 MB
READ_MAPS = (
    MATCH_IMAGES_BY_KEY
    + "RETURN collect([image.image, [(image)-[:HAS_SUMMARY]->(summary) | summary.atlas_map][0]]) AS maps"
)


def read_atlas_maps(database: Database, dataset: str, names: Iterable[str]) -> Iterator[tuple[str, bytes | None]]:
    """Yield the name and the encoded map (or None) of each image of `dataset` in `names`, a batch at a time."""
    keys = (build_key(dataset, name) for name in names)
    batches = ({"keys": list(batch)} for batch in batched(keys, BATCH_SIZE, strict=False))
    for row in database.read_each(READ_MAPS, batches):
        yield from row["maps"]
