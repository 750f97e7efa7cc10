"""The image frame: a DataFrame with a row per image, which is the input of every statistic in this package.

Its columns are the keys of one of the record types below, any further measures, and three derived columns:
`namespace` (the dataset within which a subject's identifier is unique), `person` (an integer) and `stratum` (the
photograph's kind and field).
"""

from collections.abc import Mapping, Sequence
from typing import TypedDict, get_type_hints

import numpy as np
import pandas as pd

from retigraph.catalogue import IMAGES

NUMERIC_MEASURES = {measure.name: measure for measure in IMAGES if measure.type in (int, float)}
FIELD_NAMES = {"disc": "disc-centred", "macula": "macula-centred", "other": "off-centre"}


class ComparedImage(TypedDict):
    """The properties that decide whether an image counts, whose it is, and which images it may be compared with."""

    dataset: str
    image: str
    gradable: bool
    content: str | None
    duplicate_of: str | None
    subject: str | None
    visit_order: int | None
    eye: str | None
    camera: str | None
    camera_format: str | None
    scale_source: str | None
    kind: str | None
    centred_on: str | None
    quality: float | None


class MainMeasures(TypedDict):
    """The measures that `audit` checks and that `associate` uses by default."""

    avr: float | None
    crae_um: float | None
    crve_um: float | None
    artery_tortuosity: float | None
    vein_tortuosity: float | None
    fractal_dimension: float | None
    vessel_density: float | None


class AuditedImage(ComparedImage, MainMeasures):
    status: str
    visit: object
    disc_diameter_px: float | None
    um_per_px: float | None
    um_per_px_se: float | None
    scale_note: str | None
    upside_down: bool | None
    detected_eye: str | None
    link_warning: str | None


class ReportedImage(AuditedImage):
    reason: str | None
    missing_reasons: str | None  # JSON: the reason for each null measure
    method: str | None
    model: str | None
    version: str | None
    masks: str | None
    corrections: int | None
    lost_corrections: str | None
    reviewed_by: str | None


MAIN_MEASURES = tuple(NUMERIC_MEASURES[name] for name in get_type_hints(MainMeasures))


def list_properties(record_type: type[ComparedImage]) -> list[str]:
    return list(get_type_hints(record_type))


def build_image_frame(properties: pd.DataFrame, namespaces: Mapping[str, str]) -> pd.DataFrame:
    """Convert stored `properties`, of object dtype, to an image frame. `namespaces` is keyed by dataset.

    An image with no subject is a person of its own.
    """
    numeric_names = [name for name in properties if name in NUMERIC_MEASURES or name == "visit_order"]
    images = properties.astype(dict.fromkeys(numeric_names, float) | {"gradable": bool})
    images["namespace"] = images["dataset"].map(namespaces)
    subject_codes = images.groupby(["namespace", "subject"], sort=False).ngroup()
    own_codes = pd.Series(len(images) + np.arange(len(images)), images.index)
    return images.assign(person=subject_codes.fillna(own_codes).astype(int), stratum=name_strata(images))


def name_strata(images: pd.DataFrame) -> pd.Categorical:
    """Return each photograph's kind and field, such as "colour, disc-centred"."""
    groups = images.groupby(["kind", "centred_on"], dropna=False)
    pairs: Sequence[tuple[str, str]] = groups.size().index.tolist()
    names = [
        f"{'unknown kind' if pd.isna(kind) else kind}, {FIELD_NAMES.get(centred_on, 'unknown field')}"
        for kind, centred_on in pairs
    ]
    return pd.Categorical.from_codes(groups.ngroup(), names)
