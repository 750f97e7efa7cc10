"""The atlas of a cohort: the mean of its images' atlas maps, for each group of images."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from retigraph.core.arrays import Floats, Ints
from retigraph.core.atlas_map import LAYER_SHAPE, decode_layer
from retigraph.core.curves import divide_or_nan

ALL_IMAGES = "all images"  # the name of the only group of an ungrouped atlas
# A cell is shown if this fraction of the group's images, or this many images, have a value there.
MIN_IMAGE_FRACTION = 0.1
SUFFICIENT_IMAGE_COUNT = 30


@dataclass(frozen=True)
class ImageMap:
    """One image's encoded atlas map, with the values that convert its widths from DD to microns."""

    dataset: str
    image: str
    atlas_map: bytes | None
    disc_diameter_px: float | None
    um_per_px: float | None


@dataclass(frozen=True)
class GroupMap:
    """The mean map of one group. `mean` has shape `LAYER_SHAPE`, with NaN where too few images have a value."""

    name: str
    image_count: int
    mean: Floats


@dataclass(frozen=True)
class Atlas:
    """The mean maps of one measure: density as a fraction, calibre in microns, or tortuosity as arc / chord - 1."""

    measure: str
    groups: list[GroupMap]
    omitted_count: int  # of images that have no group, or no map of this measure


@dataclass
class RunningSum:
    """The sum and the count of the values in each cell, over the layers added so far."""

    total: Floats = field(default_factory=lambda: np.zeros(LAYER_SHAPE))
    count: Ints = field(default_factory=lambda: np.zeros(LAYER_SHAPE, int))
    image_count: int = 0

    def add_layer(self, layer: Floats) -> None:
        is_known = ~np.isnan(layer)
        np.add(self.total, layer, out=self.total, where=is_known)
        self.count += is_known
        self.image_count += 1

    def compute_mean(self) -> Floats:
        min_count = min(MIN_IMAGE_FRACTION * self.image_count, SUFFICIENT_IMAGE_COUNT)
        return np.where(self.count >= min_count, divide_or_nan(self.total, self.count), np.nan)


def average_maps(
    maps: Iterable[ImageMap], measure: str, groups: Mapping[tuple[str, str], str] | None = None
) -> Atlas | None:
    """Average `maps` in constant memory, with equal weight for each image; return None if none can be used.

    Parameters
    ----------
    measure : {"density", "calibre", "tortuosity"}
    groups : mapping, optional
        The group of each (dataset, image), in display order. An image that is absent is omitted.
    """
    sums: dict[str, RunningSum] = defaultdict(RunningSum)
    omitted_count = 0
    for image_map in maps:
        group = ALL_IMAGES if groups is None else groups.get((image_map.dataset, image_map.image))
        if group is None or (layer := extract_layer(image_map, measure)) is None:
            omitted_count += 1
        else:
            sums[group].add_layer(layer)
    names = [ALL_IMAGES] if groups is None else dict.fromkeys(groups.values())
    # Tortuosity is averaged as the square root of its excess, as it is within an image.
    exponent = 2 if measure == "tortuosity" else 1
    means = [
        GroupMap(name, sums[name].image_count, sums[name].compute_mean() ** exponent) for name in names if name in sums
    ]
    return Atlas(measure, means, omitted_count) if means else None


def extract_layer(image_map: ImageMap, measure: str) -> Floats | None:
    """Return the image's layer of `measure`, with calibre in microns; None if it has no value in any cell."""
    if image_map.atlas_map is None:
        return None
    layer = decode_layer(image_map.atlas_map, measure)
    if measure == "calibre":
        layer *= (image_map.disc_diameter_px or np.nan) * (image_map.um_per_px or np.nan)
    return None if np.isnan(layer).all() else layer
