"""Read lists of images from a store, for the viewer."""

from collections.abc import Collection
from dataclasses import dataclass

from retigraph.core.arrays import Pixels
from retigraph.output.pictures import read_measured_photograph
from retigraph.store import listing
from retigraph.store.database import Database
from retigraph.store.listing import ImageFilter, ListedImage, OtherVisit, Progress
from retigraph.store.review import CLAIM_DURATION_SECONDS

__all__ = ["CLAIM_DURATION_SECONDS", "STATUSES", "ImageCatalog", "ImageFilter", "ListedImage", "Progress"]

STATUSES = tuple(listing.STATUS_CONDITIONS)


@dataclass(frozen=True)
class ImageCatalog:
    """Read-only lookups of a store's images. If `is_shuffled`, names do not determine any order."""

    database: Database
    is_shuffled: bool = False

    def read_images(
        self, image_filter: ImageFilter, skip: int, limit: int, order: str | None = None, is_descending: bool = False
    ) -> list[ListedImage]:
        """Return a page of images, sorted by the field `order` of ListedImage."""
        return listing.read_image_page(
            self.database,
            image_filter,
            skip,
            limit,
            order=order,
            is_descending=is_descending,
            is_shuffled=self.is_shuffled,
        )

    def read_queue(self, image_filter: ImageFilter, skip: int, limit: int) -> list[ListedImage]:
        """Return a page of the review queue."""
        return listing.read_queue_page(self.database, image_filter, skip, limit, is_shuffled=self.is_shuffled)

    def count_images(self, image_filter: ImageFilter) -> int:
        return listing.count_images(self.database, image_filter)

    def count_progress(self, image_filter: ImageFilter) -> Progress:
        return listing.count_progress(self.database, image_filter)

    def read_metadata_columns(self, dataset: str | None = None) -> list[str]:
        return listing.read_metadata_columns(self.database, dataset)

    def read_other_visits(self, dataset: str, image: str) -> list[OtherVisit]:
        return listing.read_other_visits(self.database, dataset, image)

    def find_datasets_by_image(self, names: Collection[str]) -> dict[str, list[str]]:
        return listing.find_datasets_by_image(self.database, names)

    def read_photograph(self, dataset: str, image: str) -> Pixels | None:
        """Return the image's RGB pixels, or None if its file has moved or changed."""
        return read_measured_photograph(vars(listing.read_photograph_file(self.database, dataset, image)))
