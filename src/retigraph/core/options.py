"""Option values that the command line needs before it imports any large library."""

from typing import NamedTuple

from retigraph.core.errors import InputError


class Method(NamedTuple):
    module: str  # in retigraph.analysis; its function `solve` returns a Solution
    reads_classes: bool  # whether it uses each pixel's artery and vein evidence, from the network or an A/V mask


METHODS = {
    "dominant-sets": Method("default.method", reads_classes=True),
    "zhao2019": Method("zhao", reads_classes=False),
    "joshi2014": Method("joshi", reads_classes=False),
}
DEFAULT_METHOD = "dominant-sets"
QUERY_TIMEOUT_SECONDS = 600.0
MAX_DATASET_NAME_LENGTH = 200


def validate_method(method: str) -> str:
    """Return `method`, or raise InputError if it is not a key of METHODS."""
    if method not in METHODS:
        raise InputError(f"there is no method {method!r}; choose from {', '.join(METHODS)}")
    return method


def validate_dataset_name(dataset: str) -> str:
    """Return `dataset`, or raise InputError if it is blank, too long or not valid Unicode."""
    is_valid_unicode = dataset.encode(errors="replace").decode() == dataset
    if not dataset.strip() or len(dataset) > MAX_DATASET_NAME_LENGTH or not is_valid_unicode:
        raise InputError(f"a dataset's name must be text of 1 to {MAX_DATASET_NAME_LENGTH} characters")
    return dataset


class CameraOptions(NamedTuple):
    """The values of --um-per-px and --camera. None leaves an image's stored value unchanged."""

    um_per_px: float | None = None
    camera: str | None = None

    def to_properties(self) -> dict[str, float | str]:
        """Return the `Image` properties that these options set."""
        return {f"given_{name}": value for name, value in self._asdict().items() if value is not None}
