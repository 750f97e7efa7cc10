"""The records that camera calibration takes and returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from retigraph.graph import Kind

type ImageKey = tuple[str, str]  # dataset and image name
type FileSize = tuple[int, int]  # width and height in pixels


@dataclass(frozen=True, slots=True, kw_only=True)
class ImageScale:
    """What calibration decides for one image. Each field is a stored `Image` property."""

    camera: str | None = None
    camera_format: str | None = None
    um_per_px: float | None = None
    um_per_px_se: float | None = None
    scale_source: str | None = None
    scale_note: str | None = None
    axial_length_factor: float | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class CameraImage(ImageScale):
    """What calibration reads of one image, including its previous `ImageScale`. Each field is a stored property."""

    dataset: str = ""
    image: str = ""
    status: str | None = None
    content: str | None = None
    corrections: int | None = None
    gradable: bool | None = None
    kind: str | None = None
    eye: str | None = None
    standard_field: bool | None = None  # None in a store of format 1, where it counts as true
    width: int = 0
    height: int = 0
    field_diameter_px: float | None = None
    field_shape: float | None = None
    disc_diameter_px: float | None = None
    metadata_camera: str | None = None
    given_camera: str | None = None
    metadata_um_per_px: float | None = None
    given_um_per_px: float | None = None
    dicom_um_per_px: float | None = None
    # Columns of the user's metadata, which may have any type.
    axial_length: object = None
    axial_length_mm: object = None
    axial_length_left: object = None
    axial_length_left_mm: object = None
    axial_length_os: object = None
    axial_length_os_mm: object = None
    axial_length_right: object = None
    axial_length_right_mm: object = None
    axial_length_od: object = None
    axial_length_od_mm: object = None

    @property
    def key(self) -> ImageKey:
        return self.dataset, self.image

    @property
    def file_size(self) -> FileSize:
        return self.width, self.height

    @property
    def stated_name(self) -> str | None:
        """The camera's name from the metadata, or else from --camera."""
        return self.metadata_camera or self.given_camera

    @property
    def is_wide_field(self) -> bool:
        return self.kind == Kind.WIDE

    @property
    def has_adult_disc(self) -> bool:
        """Whether the nominal disc diameter applies: an adult's standard field, without a flaw."""
        return self.standard_field is not False


@dataclass(frozen=True)
class Format:
    """The appearance shared by the photographs of one camera whose pixels are the same size."""

    name: str
    field_diameter_px: float | None  # the median; None if the field is a rectangle
    field_shape: float | None
    file_sizes: tuple[FileSize, ...]  # the sizes that the camera writes; for cropped files, the most common one
    is_cropped: bool  # no file size is common enough to be the camera's own

    def get_pixel_ratio(self, reference: Format) -> float:
        """Return the size of this format's pixels over that of `reference`, if both have one angle of view."""
        if self.field_diameter_px and reference.field_diameter_px:
            return reference.field_diameter_px / self.field_diameter_px
        return 1.0


@dataclass(frozen=True)
class ScaleEstimate:
    """The scale that gives a camera's median optic disc the nominal diameter."""

    um_per_px: float  # for the camera's first format
    relative_se: float  # standard error over `um_per_px`
    gradable_count: int  # distinct gradable photographs behind it
    source_camera: str | None = None  # the camera that it was transferred from, if this one has too few photographs


@dataclass(frozen=True)
class Camera:
    """Photographs with one angle of view, whose optic discs are pooled into one scale."""

    name: str  # unique in a store
    stated_name: str | None
    is_wide_field: bool
    formats: tuple[Format, ...]
    estimate: ScaleEstimate | None  # None if no photograph shows an adult's disc
    is_fixed: bool  # only `retigraph calibrate` changes the estimate
    mean_axial_length_mm: float | None = None
    axial_length_count: int = 0
    # Each dataset with photographs of this camera, and the stated scale that they all use, if there is one.
    dataset_scales: Mapping[str, float | None] = field(default_factory=dict)

    @property
    def stated_scale(self) -> float | None:
        """The stated scale that all of the camera's photographs use, if there is one."""
        scales = set(self.dataset_scales.values())
        return scales.pop() if len(scales) == 1 else None

    def get_estimated_scale(self, image_format: Format) -> float | None:
        """Return the estimate in microns per pixel of `image_format`."""
        return self.estimate.um_per_px * image_format.get_pixel_ratio(self.formats[0]) if self.estimate else None
