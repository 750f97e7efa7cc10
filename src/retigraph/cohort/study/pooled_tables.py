"""The tables for analysis: one row for each eye and visit, and one for each participant and visit."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from retigraph.catalogue.participants import EYE_RULES
from retigraph.cohort.study.derive import DerivedStudy, Visit, find_common_values, list_value_columns
from retigraph.cohort.study.pooling import Photograph, compute_mean_quality, pool_photographs
from retigraph.cohort.study.records import ImageId, Values
from retigraph.core.errors import InputError

NO_PHOTOGRAPH = "no photograph"
NO_GRADABLE_PHOTOGRAPH = "no gradable photograph"


@dataclass(slots=True)
class Eye:
    """The photographs of one eye at one visit, without duplicates."""

    side: str | None
    metadata: list[Values] = field(default_factory=list)  # of each photograph
    gradable: list[Photograph] = field(default_factory=list)


def select_visits(derived: DerivedStudy, datasets: Sequence[str]) -> list[Visit]:
    """Return the visits of `datasets`, by subject and in order, with only the images of `datasets`.

    A visit without a photograph belongs to the datasets whose tables list it. One that only another dataset has
    photographed belongs to that dataset.
    """
    visits = derived.visits
    if not derived.study.columns.keys() <= set(datasets):
        visits = [
            replace(visit, images=[image for image in visit.images if image.dataset in datasets])
            for visit in visits
            if any(source.dataset in datasets for source in visit.images or visit.unphotographed)
        ]
        for visit in visits:
            visit.unphotographed = [source for source in visit.unphotographed if source.dataset in datasets]
    return sorted(visits, key=lambda visit: (visit.subject, visit.order is None, visit.order, str(visit.visit)))


def group_by_eye(visit: Visit, photographs: Mapping[ImageId, Photograph]) -> list[Eye]:
    """Return the eyes that `visit` photographed: left, right, and then the photographs of no known eye."""
    eyes: dict[str | None, Eye] = {}
    for image in visit.images:
        if image.duplicate_of is None:
            eye = eyes.setdefault(image.identity.eye, Eye(image.identity.eye))
            eye.metadata.append(image.values)
            photograph = photographs.get((image.dataset, image.image))
            if photograph and photograph.gradable:
                eye.gradable.append(photograph)
    return [eyes[side] for side in ("left", "right", None) if side in eyes]


def summarize_visit(derived: DerivedStudy, visit: Visit, eyes: Sequence[Eye]) -> Values:
    """Return the key of a pooled row, and the counts of the photographs of `eyes`."""
    return {
        "dataset": derived.study.namespace,
        "subject": visit.subject,
        "visit": visit.visit,
        "photographs": sum(len(eye.metadata) for eye in eyes),
        "gradable_photographs": sum(len(eye.gradable) for eye in eyes),
    }


def build_eye_rows(
    derived: DerivedStudy, datasets: Sequence[str], photographs: Mapping[ImageId, Photograph]
) -> Iterator[Values]:
    """Yield the rows of eyes.csv for `datasets`. Metadata that differs between an eye's photographs is null."""
    columns = list_value_columns(derived.study, datasets)
    for visit in select_visits(derived, datasets):
        for eye in group_by_eye(visit, photographs):
            metadata = find_common_values(columns, eye.metadata)
            yield (
                summarize_visit(derived, visit, [eye]) | {"eye": eye.side} | pool_photographs([eye.gradable]) | metadata
            )


def choose_eyes(eyes: Sequence[Eye], eye_rule: str) -> list[Eye]:
    gradable_eyes = [eye for eye in eyes if eye.gradable]
    if eye_rule == "best":
        return sorted(gradable_eyes, key=lambda eye: (compute_mean_quality(eye.gradable), eye.side == "right"))[-1:]
    return [eye for eye in gradable_eyes if eye_rule in ("mean", eye.side)]


def pool_metadata(
    derived: DerivedStudy, visit: Visit, chosen_eyes: Sequence[Eye], eye_rule: str, columns: Sequence[str]
) -> Values:
    """Return the metadata of a participant's row, from the photographs of `chosen_eyes` first.

    A row about one eye never shows a value that was given for the other.
    """
    chosen = [values for eye in chosen_eyes for values in eye.metadata]
    sources = [(image.identity.eye, image.values) for image in visit.images]
    others = [(source.eye, source.values) for source in visit.unphotographed]
    metadata = find_common_values(columns, chosen, [row for _, row in sources], [row for _, row in others])
    if eye_rule == "mean" or (eye_rule == "best" and not chosen_eyes):
        return metadata
    side = chosen_eyes[0].side if chosen_eyes else eye_rule
    # A row without measures still shows what was given beside the other eye's image, such as the age.
    eye_columns = [name for name in columns if chosen_eyes or name in derived.eye_columns]
    same_eye = [row for eye, row in sources + others if eye in (side, None)]
    return metadata | find_common_values(eye_columns, chosen, same_eye)


def describe_exclusion(eyes: Sequence[Eye], eye_rule: str) -> str:
    """Return why a participant's row has no measures."""
    if any(eye.gradable for eye in eyes):
        return f"{NO_GRADABLE_PHOTOGRAPH} of the {eye_rule} eye"
    return NO_GRADABLE_PHOTOGRAPH if eyes else NO_PHOTOGRAPH


def validate_eye_rule(eye_rule: str) -> None:
    if eye_rule not in EYE_RULES:
        raise InputError(f"eyes must be one of {', '.join(EYE_RULES)}, not {eye_rule!r}")


def build_participant_rows(
    derived: DerivedStudy, datasets: Sequence[str], photographs: Mapping[ImageId, Photograph], eye_rule: str
) -> Iterator[Values]:
    """Yield the rows of participants.csv for `datasets`, with the measures of the eyes that `eye_rule` chooses."""
    columns = list_value_columns(derived.study, datasets)
    for visit in select_visits(derived, datasets):
        eyes = group_by_eye(visit, photographs)
        chosen_eyes = choose_eyes(eyes, eye_rule)
        choice: Values = {
            "eye_rule": eye_rule,
            "eyes": ", ".join(eye.side or "unknown" for eye in chosen_eyes) or None,
            "left_out": None if chosen_eyes else describe_exclusion(eyes, eye_rule),
        }
        measures = pool_photographs([eye.gradable for eye in chosen_eyes])
        metadata = pool_metadata(derived, visit, chosen_eyes, eye_rule, columns)
        yield summarize_visit(derived, visit, eyes) | choice | measures | metadata
