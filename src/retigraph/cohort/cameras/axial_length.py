"""Bennett's correction of magnification for the axial length of the eye.

References
----------
Bennett, Rudnicka and Edgar (1994). Graefe's Archive for Clinical and Experimental Ophthalmology 232, 361-367.
"""

from operator import attrgetter

from retigraph.cohort.cameras.records import CameraImage

PRINCIPAL_POINT_DEPTH_MM = 1.82  # behind the cornea
MODEL_EYE_LENGTH_MM = 24.385  # Gullstrand's schematic eye, for which a stated scale is assumed to hold
AXIAL_LENGTH_RANGE_MM = (15, 40)  # a value outside it is a code for "not measured", or is in another unit
_COLUMN_SUFFIXES: dict[str | None, tuple[str, ...]] = {None: (), "left": ("_left", "_os"), "right": ("_right", "_od")}
_COLUMN_GETTERS = {
    eye: attrgetter(*(f"axial_length{side}{unit}" for side in ("", *suffixes) for unit in ("", "_mm")))
    for eye, suffixes in _COLUMN_SUFFIXES.items()
}


def get_axial_length_mm(image: CameraImage) -> float | None:
    """Return the first valid axial length that the metadata gives for the eye in `image`."""
    for value in _COLUMN_GETTERS[image.eye](image):
        if value and isinstance(value, int | float) and AXIAL_LENGTH_RANGE_MM[0] <= value <= AXIAL_LENGTH_RANGE_MM[1]:
            return value
    return None


def compute_axial_length_factor(
    image: CameraImage, scale_source: str | None, mean_axial_length_mm: float | None
) -> float | None:
    """Return the true size of a structure over its size at the image's scale; None without a length or a scale.

    A stated scale holds for the model eye. An estimated scale holds for the eyes whose discs gave it, so its reference
    is the camera's `mean_axial_length_mm`.
    """
    length_mm = get_axial_length_mm(image)
    reference_mm = mean_axial_length_mm if scale_source == "estimated" else MODEL_EYE_LENGTH_MM
    if not (length_mm and reference_mm and scale_source):
        return None
    return (length_mm - PRINCIPAL_POINT_DEPTH_MM) / (reference_mm - PRINCIPAL_POINT_DEPTH_MM)
