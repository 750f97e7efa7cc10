"""Read two photographs' files and write their mosaic."""

from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

from PIL import ExifTags, Image

from retigraph.core.arrays import Pixels
from retigraph.core.errors import InputError
from retigraph.ingest.mosaic.blend import blend_fields
from retigraph.ingest.mosaic.registration import Field, prepare_field, register_fields
from retigraph.ingest.reading.photograph import Photograph, read_photograph

FORMAT_BY_EXTENSION = {".png": "PNG", ".tif": "TIFF", ".tiff": "TIFF", ".jpg": "JPEG", ".jpeg": "JPEG"}
EXIF_SOFTWARE = "retigraph mosaic"  # only a file with this tag is ever overwritten


@dataclass(frozen=True)
class MosaicSummary:
    """What `retigraph mosaic` prints. docs/guides/mosaic.md defines the fields."""

    width: int
    height: int
    first_x: int
    first_y: int
    um_per_px: float | None
    patches: int
    error_px: float


def create_mosaic_file(first_path: Path, second_path: Path, output_path: Path) -> MosaicSummary:
    """Write the mosaic of two photographs to `output_path`. On InputError nothing is written."""
    validate_output_path(output_path, (first_path, second_path))
    first_photograph, first = read_field(first_path)
    second_photograph, second = read_field(second_path)
    if {first_photograph.eye, second_photograph.eye} == {"left", "right"}:
        raise InputError("the files record different eyes: one left, one right")
    registration = register_fields(first, second)
    mosaic = blend_fields(first, second, registration)
    write_mosaic(mosaic.rgb, output_path)
    return MosaicSummary(
        width=mosaic.rgb.shape[1],
        height=mosaic.rgb.shape[0],
        first_x=int(mosaic.origin.real),
        first_y=int(mosaic.origin.imag),
        um_per_px=first_photograph.um_per_px,
        patches=registration.inlier_count,
        error_px=round(registration.error_px, 2),
    )


def validate_output_path(path: Path, input_paths: tuple[Path, Path]) -> None:
    """Raise InputError unless `path` has a supported extension and is new, or an earlier mosaic that is no input."""
    if path.suffix.lower() not in FORMAT_BY_EXTENSION:
        raise InputError(f"--out must end in one of {', '.join(FORMAT_BY_EXTENSION)}")
    if path.exists() and (any(map(path.samefile, input_paths)) or not is_mosaic(path)):
        raise InputError(f"--out would overwrite {path}; choose another name")


def read_field(path: Path) -> tuple[Photograph, Field]:
    try:
        photograph = read_photograph(path)
        return photograph, prepare_field(photograph.rgb)
    except (InputError, OSError) as error:
        raise InputError(f"{path}: {error}") from None


def is_mosaic(path: Path) -> bool:
    try:
        with Image.open(path) as image:
            return image.getexif().get(ExifTags.Base.Software) == EXIF_SOFTWARE
    except OSError:
        return False


def write_mosaic(rgb: Pixels, path: Path) -> None:
    """Encode `rgb` in the format of the extension of `path`, tagged with EXIF_SOFTWARE."""
    exif = Image.Exif()
    exif[ExifTags.Base.Software] = EXIF_SOFTWARE
    file_format = FORMAT_BY_EXTENSION[path.suffix.lower()]
    options = {"quality": 98, "subsampling": 0} if file_format == "JPEG" else {}
    encoded = BytesIO()
    Image.fromarray(rgb).save(encoded, file_format, exif=exif, **options)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encoded.getbuffer())
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
