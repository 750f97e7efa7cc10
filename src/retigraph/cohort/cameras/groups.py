"""A camera while photographs are being assigned to it."""

from dataclasses import dataclass
from itertools import chain
from math import hypot, log
from typing import Self

from retigraph.cohort.cameras.estimation import estimate_scale, select_reference_images
from retigraph.cohort.cameras.formats import describe_format
from retigraph.cohort.cameras.records import Camera, CameraImage, Format, ScaleEstimate

# Populations differ in median disc size too, so a smaller difference is not taken to show another magnification.
MIN_MAGNIFICATION_LOG_RATIO = 0.12
MAGNIFICATION_Z_SCORE = 3


@dataclass(eq=False)
class CameraGroup:
    """A camera and the images assigned to it so far. `images[index]` have `formats[index]`."""

    stated_name: str | None
    is_wide_field: bool
    formats: list[Format]
    images: list[list[CameraImage]]
    datasets: set[str]
    estimate: ScaleEstimate | None = None
    fixed: Camera | None = None  # the stored camera, if its estimate is fixed
    estimated_image_count: int = 0  # `image_count` at the last `update_estimate`

    @classmethod
    def from_images(cls, images: list[CameraImage]) -> Self:
        """Return a group of `images`, which have one dataset, stated name and format."""
        first = images[0]
        group = cls(first.stated_name, first.is_wide_field, [], [images], {first.dataset})
        group.update_estimate()
        return group

    @classmethod
    def from_fixed_camera(cls, camera: Camera) -> Self:
        """Return an empty group whose formats and estimate are those of `camera`."""
        images: list[list[CameraImage]] = [[] for _ in camera.formats]
        datasets = set(camera.dataset_scales)
        formats = list(camera.formats)
        return cls(camera.stated_name, camera.is_wide_field, formats, images, datasets, camera.estimate, camera)

    @property
    def image_count(self) -> int:
        return sum(map(len, self.images))

    @property
    def gradable_count(self) -> int:
        return self.estimate.gradable_count if self.estimate else 0

    @property
    def base_name(self) -> str:
        """The camera's name, unless another camera has it too."""
        return self.stated_name or self.formats[0].name

    def absorb(self, other: CameraGroup, format_index: int | None) -> None:
        """Add the images of `other`, which has one format, to `formats[format_index]` or else as a new format."""
        if format_index is None:
            self.formats += other.formats
            self.images += other.images
        else:
            self.images[format_index] += other.images[0]
        self.datasets |= other.datasets

    def update_estimate(self) -> None:
        """Describe the formats, and estimate the scale of the first from the discs of all, unless they are fixed."""
        if self.fixed or self.estimated_image_count == self.image_count:
            return
        self.estimated_image_count = self.image_count
        self.formats = list(map(describe_format, self.images))
        pixel_ratios = {
            image.key: image_format.get_pixel_ratio(self.formats[0])
            for image_format, images in zip(self.formats[1:], self.images[1:], strict=True)
            for image in images
        }
        reference = select_reference_images(chain.from_iterable(self.images))
        diameters_px = [(image.disc_diameter_px or 0) * pixel_ratios.get(image.key, 1) for image in reference]
        self.estimate = estimate_scale(diameters_px, sum(bool(image.gradable) for image in reference))

    def compute_disc_distance(self, other: CameraGroup) -> float:
        """Return the absolute log ratio of the groups' median discs, each over its field; 0 if either has no disc."""
        if self.estimate is None or other.estimate is None:
            return 0.0
        expected_um_per_px = self.estimate.um_per_px * other.formats[0].get_pixel_ratio(self.formats[0])
        return abs(log(other.estimate.um_per_px / expected_um_per_px))

    def has_other_magnification(self, other: CameraGroup, z_score: float = MAGNIFICATION_Z_SCORE) -> bool:
        """Return whether the groups' discs differ by over `z_score` standard errors, and more than populations do."""
        if self.estimate is None or other.estimate is None:
            return False
        standard_error = hypot(self.estimate.relative_se, other.estimate.relative_se)
        return self.compute_disc_distance(other) > max(MIN_MAGNIFICATION_LOG_RATIO, z_score * standard_error)
