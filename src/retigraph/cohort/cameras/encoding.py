"""Convert a `Camera` to and from the properties of its node."""

import json
from dataclasses import asdict

from retigraph.cohort.cameras.records import Camera, Format, ScaleEstimate


def encode_camera(camera: Camera) -> dict[str, str | float | bool | None]:
    """Return the node's properties. `definition` holds the whole record as JSON; the others are for users' queries."""
    estimate = None if camera.stated_scale else camera.estimate
    return {
        "name": camera.name,
        "um_per_px": estimate.um_per_px if estimate else camera.stated_scale,
        "um_per_px_se": estimate.um_per_px * estimate.relative_se if estimate else None,
        "calibrated": camera.is_fixed or camera.stated_scale is not None,
        "gradable_count": estimate.gradable_count if estimate else None,
        "mean_axial_length_mm": camera.mean_axial_length_mm,
        "definition": json.dumps(asdict(camera), ensure_ascii=False),
    }


def decode_camera(definition: str) -> Camera:
    """Return the camera whose node has the property `definition`."""
    values = json.loads(definition)
    values["formats"] = tuple(
        Format(**format_values | {"file_sizes": tuple(map(tuple, format_values["file_sizes"]))})
        for format_values in values["formats"]
    )
    values["estimate"] = values["estimate"] and ScaleEstimate(**values["estimate"])
    return Camera(**values)
