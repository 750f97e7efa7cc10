"""`Camera` nodes, and the relationships from images to them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from retigraph.store.cohort import build_projection
from retigraph.store.database import Database, RunStatement

# The uniqueness constraint locks this key until the transaction ends, although the node is deleted at once.
LOCK_CAMERAS = "MERGE (lock:Retigraph {retigraph_key: 'camera lock'}) DELETE lock"
MATCH_CAMERAS = "MATCH (camera:Camera) WHERE camera.retigraph_key IS NOT NULL\n"
WRITE_CAMERAS = """
UNWIND $cameras AS properties MERGE (camera:Camera {retigraph_key: properties.name})
SET camera += properties, camera.is_being_written = true
"""
DELETE_CAMERAS = "UNWIND $names AS name MATCH (camera:Camera {retigraph_key: name}) DETACH DELETE camera"
# Setting `camera` takes the image's write lock, so the properties that are read afterwards cannot change.
LOCK_AND_LINK_IMAGES = """
UNWIND $rows AS row MATCH (image:Image {retigraph_key: row[0]}) SET image.camera = row[1]
WITH image, row
CALL (image, row) {
    WITH row WHERE row[2]
    CALL (image) { MATCH (image)-[link:TAKEN_WITH]->() DELETE link }
    MATCH (camera:Camera {retigraph_key: row[1]}) WHERE image.status = 'ok' CREATE (image)-[:TAKEN_WITH]->(camera)
}
"""
UNLINK_IMAGES = "UNWIND $keys AS key MATCH (:Image {retigraph_key: key})-[link:TAKEN_WITH]->() DELETE link"


@dataclass(frozen=True)
class StoredCamera:
    """The part of a `Camera` node that calibration reads."""

    definition: str
    is_being_written: bool  # a calibration was interrupted before it had updated all of this camera's images


def run_with_camera_lock[T](database: Database, function: Callable[[], T]) -> T:
    """Call `function`, which runs transactions of its own, while no other job calibrates. Not reentrant."""

    def lock_and_call(run: RunStatement) -> T:
        run(LOCK_CAMERAS)
        return function()

    return database.transact(lock_and_call)


def read_cameras(database: Database) -> list[StoredCamera]:
    """Return every camera, in order of name."""
    cypher = """RETURN camera.definition AS definition, camera.is_being_written IS NOT NULL AS is_being_written
        ORDER BY camera.name"""
    return [StoredCamera(**row) for row in database.read(MATCH_CAMERAS + cypher)]


def begin_camera_update(
    database: Database, cameras: Sequence[Mapping[str, object]], deleted_names: Collection[str]
) -> None:
    """Write the properties of `cameras`, marked as being written, and delete other cameras, in one transaction."""

    def write_cameras(run: RunStatement) -> None:
        run(DELETE_CAMERAS, names=list(deleted_names))
        run(WRITE_CAMERAS, cameras=cameras)

    database.transact(write_cameras)


def end_camera_update(database: Database) -> None:
    """Record that every image agrees with its camera."""
    database.write(MATCH_CAMERAS + "REMOVE camera.is_being_written")


def lock_and_link_images(
    run: RunStatement, rows: Sequence[tuple[str, str | None, bool]], columns: Sequence[str]
) -> dict[str, list[object]]:
    """Lock images and set their camera. Return their values of `columns` by key, for those that still exist.

    Each of `rows` is an image's key, its camera's name, and whether to replace its `TAKEN_WITH` relationship.
    """
    (result,) = run(LOCK_AND_LINK_IMAGES + build_projection(["retigraph_key", *columns]), rows=rows)
    return {key: values for key, *values in result["rows"]}


def unlink_images(database: Database, keys: Sequence[str]) -> None:
    """Delete any `TAKEN_WITH` relationship of the images with `keys`."""
    database.write(UNLINK_IMAGES, keys=keys)


def has_copies(database: Database, key: str) -> bool:
    """Return whether another image has the same content as the image with `key`."""
    cypher = """MATCH (image:Image {retigraph_key: $key}) MATCH (other:Image {content: image.content})
        WHERE other <> image RETURN true LIMIT 1"""
    return bool(database.read(cypher, key=key))
