"""The kind of an image. `wide field` is decided here, not at ingest, because it follows a corrected disc."""

import cv2
import numpy as np

from retigraph.analysis.vasculature import Vasculature
from retigraph.graph import Kind

# Disc diameter over the square root of the field's area: 0.15 at 45 degrees, 0.115 at 60, up to 0.093 at 130.
MAX_WIDE_FIELD_DISC_RATIO = 0.096


def get_kind(vasculature: Vasculature) -> Kind:
    """Return the kind that ingest found, or `wide field` for a colour image whose disc is small in its field."""
    kind = vasculature.graph.scene.kind
    if vasculature.disc is None or kind in (Kind.GREY, Kind.LASER, Kind.OTHER):
        return kind
    disc_ratio = vasculature.disc.diameter / np.sqrt(cv2.contourArea(vasculature.field_outline))
    if disc_ratio < MAX_WIDE_FIELD_DISC_RATIO:
        return Kind.WIDE
    return Kind.COLOUR if kind == Kind.WIDE else kind  # graphs of store formats 1 and 2 record `wide field` themselves
