"""Count who was left out of the analysis at each step, and compare them with those who were included."""

from dataclasses import dataclass

import pandas as pd

from retigraph.cohort.statistics.characteristics import collapse_first_visit, tabulate_characteristics

GROUPS = ("included", "left out")


@dataclass(frozen=True)
class FlowStep:
    """What remains after one step, and how many participants it removed."""

    name: str
    participant_count: int
    eye_count: int
    photograph_count: int
    removed_count: int
    removal_reason: str


@dataclass(frozen=True)
class ParticipantFlow:
    """`comparison` is a table of characteristics. Photographs with no subject are only in `unassigned_count`."""

    participant_count: int
    steps: tuple[FlowStep, ...]
    comparison: pd.DataFrame
    unassigned_count: int


def count_eyes(images: pd.DataFrame) -> int:
    """Count the distinct eyes. Photographs of an unknown eye count as one, unless the person has a known eye."""
    eye_counts = images.groupby("person")["eye"].nunique()
    return int(eye_counts.clip(lower=1).sum())


def compute_participant_flow(
    images: pd.DataFrame, metadata: pd.DataFrame, unphotographed: pd.DataFrame
) -> ParticipantFlow:
    """Follow participants to the analysis, which includes those with an AVR in some gradable photograph.

    Parameters
    ----------
    images : pandas.DataFrame
        An image frame. A person whose only photographs are duplicates counts as having none.
    metadata : pandas.DataFrame
        The columns to compare, with the index of `images`.
    unphotographed : pandas.DataFrame
        The same columns, with a row for each participant who has no photograph.
    """
    assigned = images[images["subject"].notna()]
    participant_count = assigned["person"].nunique() + len(unphotographed)
    photographed = assigned.loc[assigned["duplicate_of"].isna(), ["person", "eye", "gradable", "avr"]]
    gradable = photographed[photographed["gradable"]]
    analysed = gradable[gradable["avr"].notna()]
    steps: list[FlowStep] = []
    for name, remaining, reason in (
        ("Photographed", photographed, "no photograph"),
        ("Gradable", gradable, "no gradable photograph"),
        ("Analysed", analysed, "no AVR in any gradable photograph"),
    ):
        count = remaining["person"].nunique()
        previous_count = steps[-1].participant_count if steps else participant_count
        steps.append(FlowStep(name, count, count_eyes(remaining), len(remaining), previous_count - count, reason))

    people = collapse_first_visit(metadata.loc[assigned.index], assigned["person"], assigned["visit_order"])
    group_codes = [*(~people.index.isin(analysed["person"])).astype(int), *[1] * len(unphotographed)]
    people = pd.concat([people.astype(object), unphotographed.astype(object)], ignore_index=True)
    comparison = tabulate_characteristics(people, pd.Series(pd.Categorical.from_codes(group_codes, GROUPS)))
    unassigned_count = int((images["subject"].isna() & images["duplicate_of"].isna()).sum())
    return ParticipantFlow(participant_count, tuple(steps), comparison, unassigned_count)
