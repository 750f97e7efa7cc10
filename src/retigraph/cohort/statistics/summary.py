"""Counts and examples for a cohort's report."""

import json
from dataclasses import dataclass

import pandas as pd

MAX_ATLAS_PERSON_COUNT = 2000
EXAMPLE_TITLES = {
    "avr": ("Lowest AVR", "Median AVR", "Highest AVR"),
    "artery_tortuosity": ("Straightest arteries", "Median tortuosity", "Most tortuous arteries"),
}


@dataclass(frozen=True)
class ExampleImage:
    title: str
    dataset: str
    image: str
    avr: float
    artery_tortuosity: float


def count_photographs(images: pd.DataFrame) -> pd.DataFrame:
    """Count each dataset's files by outcome. `images` is an image frame that includes duplicates."""
    is_duplicate = images["duplicate_of"].notna()
    is_analysed = ~is_duplicate & (images["status"] == "ok")
    is_gradable = ~is_duplicate & images["gradable"]
    flags = {
        "Files": True,
        "Duplicates": is_duplicate,
        "Not analysed": ~is_duplicate & ~is_analysed,
        "Not gradable": is_analysed & ~is_gradable,
        "Gradable": is_gradable,
        "With an AVR": is_gradable & images["avr"].notna(),
    }
    return pd.DataFrame(flags).groupby(images["dataset"]).sum().reset_index()


def count_exclusions(images: pd.DataFrame) -> pd.DataFrame:
    """Count the photographs that give no AVR by dataset and reason, commonest first."""
    excluded = images[~images["gradable"] | images["avr"].isna()]
    reasons = [
        f"no AVR: {json.loads(missing_reasons or '{}').get('avr', 'no reason is stored')}" if gradable else reason
        for gradable, reason, missing_reasons in zip(
            excluded["gradable"],
            excluded["reason"].fillna("ingested, but not yet analysed"),
            excluded["missing_reasons"],
            strict=True,
        )
    ]
    counts = excluded[["dataset"]].assign(reason=reasons).groupby(["dataset", "reason"]).size()
    return counts.sort_values(ascending=False, kind="stable").reset_index(name="photographs")


def select_examples(images: pd.DataFrame) -> list[ExampleImage]:
    """Return the gradable photographs with the lowest, median and highest value of each of EXAMPLE_TITLES."""
    columns = ["dataset", "image", "avr", "artery_tortuosity"]
    examples = []
    for measure, titles in EXAMPLE_TITLES.items():
        ranked = images.loc[images["gradable"], measure].dropna().sort_values(kind="stable").index
        if ranked.empty:
            continue
        ranks = {
            round(quantile * (len(ranked) - 1)): title for quantile, title in zip((0, 0.5, 1), titles, strict=True)
        }
        examples += [ExampleImage(title, *images.loc[ranked[rank], columns]) for rank, title in ranks.items()]
    return examples


def sample_atlas_images(images: pd.DataFrame) -> pd.DataFrame:
    """Return one gradable photograph of the commonest kind for each of up to MAX_ATLAS_PERSON_COUNT people.

    Each is drawn from its person's first visit, with a fixed seed.
    """
    gradable = images.loc[images["gradable"], ["dataset", "image", "person", "visit_order", "kind"]]
    candidates = gradable[gradable["kind"].isin(gradable["kind"].mode()[:1])].sample(frac=1, random_state=0)
    by_person = candidates.sort_values("visit_order", kind="stable").drop_duplicates("person")
    return by_person.sample(min(len(by_person), MAX_ATLAS_PERSON_COUNT), random_state=0)
