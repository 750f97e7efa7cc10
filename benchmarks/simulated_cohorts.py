"""Simulated cohorts with a known effect, for checking the intervals of `associate`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from retigraph.cohort.statistics.association import Association, build_model, estimate_associations
from retigraph.cohort.statistics.image_frame import NUMERIC_MEASURES, ComparedImage, build_image_frame, list_properties
from retigraph.cohort.statistics.variables import parse_specification

PERSON_SD_UM = 10
EYE_SD_UM = 6
PHOTOGRAPH_SD_UM = 4
CAMERA_BIAS_UM = 20
FIELD_BIAS_UM = 12
QUALITY_SLOPE_UM = 30
CONFOUNDING_PROBABILITY = 0.8  # that an exposed person has the second camera or field, and an unexposed one the first
PLANTED_EFFECT_UM = 5.0


@dataclass(frozen=True)
class Scenario:
    """A study design. Each person has two eyes, and one to `max_visit_count` visits."""

    name: str
    exposed_count: int = 50
    unexposed_count: int = 50
    confounder: str = "camera"  # or "centred_on"
    max_visit_count: int = 1
    dataset_count: int = 1
    exposure_type: str = "person"  # binary per "person", binary per "eye", or "continuous" per person
    exposed_sd_ratio: float = 1.0


def simulate_cohort(scenario: Scenario, rng: np.random.Generator) -> pd.DataFrame:
    """Return a row per photograph. `exposure` does not change `crae_um`, and adds PLANTED_EFFECT_UM to `crve_um`."""
    is_exposed = np.repeat([True, False], [scenario.exposed_count, scenario.unexposed_count])
    person_count = len(is_exposed)
    visit_counts = rng.integers(1, scenario.max_visit_count + 1, person_count)
    people = np.repeat(np.arange(person_count), 2 * visit_counts)
    row_in_person = np.concatenate([np.arange(2 * count) for count in visit_counts])
    eyes = 2 * people + row_in_person % 2

    exposure = is_exposed[people].astype(float)
    if scenario.exposure_type == "eye":
        exposure *= (rng.random(2 * person_count) < 0.7)[eyes]
    if scenario.exposure_type == "continuous":
        exposure += rng.normal(0, 0.5, person_count)[people]
    is_confounded = (is_exposed == (rng.random(person_count) < CONFOUNDING_PROBABILITY))[people]
    is_random = (rng.random(person_count) < 0.5)[people] & (scenario.confounder != "camera")
    has_second_camera = is_confounded if scenario.confounder == "camera" else is_random
    has_second_field = is_confounded & (scenario.confounder == "centred_on")
    quality = rng.uniform(0.6, 1, len(people)) - 0.1 * is_exposed[people]
    baseline = CAMERA_BIAS_UM * has_second_camera + FIELD_BIAS_UM * has_second_field + QUALITY_SLOPE_UM * quality

    def draw_noise() -> np.ndarray:
        noise = rng.normal(0, PERSON_SD_UM, person_count)[people] + rng.normal(0, EYE_SD_UM, 2 * person_count)[eyes]
        noise += rng.normal(0, PHOTOGRAPH_SD_UM, len(people))
        return noise * np.where(is_exposed[people], scenario.exposed_sd_ratio, 1)

    columns = {
        "dataset": [f"site {person % scenario.dataset_count}" for person in people],
        "subject": people.astype(str),
        "visit_order": 1 + row_in_person // 2,
        "eye": np.where(eyes % 2, "right", "left"),
        "camera": np.where(has_second_camera, "second", "first"),
        "centred_on": np.where(has_second_field, "macula", "disc"),
        "quality": quality,
        "exposure": exposure,
        "crae_um": 120 + baseline + draw_noise(),
        "crve_um": 190 + baseline + draw_noise() + PLANTED_EFFECT_UM * exposure,
    }
    return pd.DataFrame(columns)


def associate_table(
    table: pd.DataFrame, exposure: str, measures: Sequence[str], adjust: Sequence[str] = ()
) -> list[Association]:
    """Run `associate` on `table`, a row per gradable photograph, without a store. Absent properties are null."""
    names = [*list_properties(ComparedImage), *measures]
    properties = table.assign(gradable=True).reindex(columns=names).astype(object)
    images = build_image_frame(properties, {dataset: dataset for dataset in table["dataset"].unique()})
    variables = [parse_specification(text, table.columns) for text in (exposure, *adjust)]
    model = build_model(images, table, variables[0], variables[1:])
    return estimate_associations(images, model, [NUMERIC_MEASURES[name] for name in measures])
