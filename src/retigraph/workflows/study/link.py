"""Link the photographs of each eye in a store: read two graphs, compare them, and write what they share."""

from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache, partial

from retigraph.analysis.matching.comparison import PairComparison, compare_records
from retigraph.core.errors import InputError
from retigraph.record import Record
from retigraph.store import images, links
from retigraph.store.database import Database
from retigraph.store.links import ImageId, ImagePair, Registration
from retigraph.workflows.jobs.pool import WorkerPool, describe_worker_error, print_message

RECORD_CACHE_SIZE = 32  # the pairs of one eye are consecutive

type RecordPair = tuple[Record, Record]


def link_dataset(database: Database, dataset: str, pool: WorkerPool) -> Counter[str]:
    """Compare each pair of photographs of one eye that has no link. Return the number of pairs with each outcome."""
    links.refresh_links(database, dataset)
    outcome_counts = link_pairs(database, links.list_uncompared_pairs(database, dataset), pool)
    links.refresh_links(database, dataset)
    return outcome_counts


def count_unlinkable_images(database: Database, dataset: str) -> int:
    """Return the number of analysed images of `dataset` that have no subject or no eye."""
    return links.count_unlinkable_images(database, dataset)


@contextmanager
def preserve_links(
    database: Database, dataset: str, image: str | None = None, pool: WorkerPool | None = None
) -> Generator[None]:
    """Restore the links that the enclosed analysis of `dataset`, or of one `image`, deletes.

    The pairs are found in the store afterwards, so this also restores the links that an interrupted job lost.
    """
    yield
    link_pairs(database, links.list_pairs_to_relink(database, dataset, image), pool)
    links.refresh_links(database, dataset, image)


def link_pairs(database: Database, pairs: Sequence[ImagePair], pool: WorkerPool | None) -> Counter[str]:
    """Compare and link `pairs`, in this process if `pool` is None."""
    outcome_counts = Counter[str]()
    record_pairs = read_record_pairs(database, pairs)
    if pool and pairs:
        outcomes = pool.map_items(compare_record_pair, record_pairs, len(pairs), "linking")
    else:
        outcomes = ((records, compare_record_pair(records)) for records in record_pairs)
    for (first, second), comparison in outcomes:
        if isinstance(comparison, Exception):
            problem = str(comparison) if isinstance(comparison, InputError) else describe_worker_error(comparison)
            print_message(f"{first.identity.image} and {second.identity.image}: {problem}")
            outcome_counts["failed"] += 1
        elif links.write_link(database, first.identity, second.identity, build_registration(comparison)):
            outcome_counts["registered" if comparison else "refused"] += 1
        else:
            outcome_counts["changed by another job"] += 1
    return outcome_counts


def read_record_pairs(database: Database, pairs: Sequence[ImagePair]) -> Iterator[RecordPair]:
    @lru_cache(RECORD_CACHE_SIZE)
    def read_record(image_id: ImageId) -> Record:
        return database.transact(partial(images.read_record, dataset=image_id[0], name=image_id[1]), write=False)

    for first, second in pairs:
        with suppress(InputError):  # another job has removed one of them
            yield read_record(first), read_record(second)


def compare_record_pair(records: RecordPair) -> PairComparison | None:
    return compare_records(*records)


def build_registration(comparison: PairComparison | None) -> Registration | None:
    if comparison is None:
        return None
    in_view = [row for row in comparison.unmatched_vessels if row["in_view"]]
    unmatched_ids = {
        f"only_{photograph}": [row["id"] for row in in_view if row["photograph"] == photograph]
        for photograph in ("first", "second")
    }
    return Registration(comparison.values | unmatched_ids, comparison.matches)
