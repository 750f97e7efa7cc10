"""Pool the measures of photographs, like with like.

Measures that depend on the field or the scale are pooled within one stratum: photographs of the same kind and field.
Those that depend on the scale also need comparable scales: all stated, or all estimated for one camera.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import fsum

from retigraph.catalogue.participants import AVERAGED_MEASURES
from retigraph.cohort.study.records import Values

MEASURE_NAMES = tuple(measure.name for measure in AVERAGED_MEASURES)
SCALE_INDICES = [index for index, measure in enumerate(AVERAGED_MEASURES) if measure.depends_on_scale]
FIELD_INDICES = [
    index for index, measure in enumerate(AVERAGED_MEASURES) if measure.depends_on_field and index not in SCALE_INDICES
]
QUALITY_INDEX = MEASURE_NAMES.index("quality")

type Measures = Sequence[float | None]  # in the order of MEASURE_NAMES


@dataclass(frozen=True, slots=True)
class Photograph:
    """The properties of an Image that pooling needs."""

    gradable: bool | None
    kind: str | None
    centred_on: str | None
    camera: str | None
    scale_source: str | None
    measures: Measures


def compute_mean(values: Iterable[float | None]) -> float | None:
    """Return the mean of the `values` that are not None; None if there are none."""
    known = [value for value in values if value is not None]
    return fsum(known) / len(known) if known else None


def average_rows(rows: Sequence[Measures]) -> Measures:
    """Return the mean of each measure over the `rows` that have it."""
    if len(rows) == 1:
        return rows[0]
    return list(map(compute_mean, zip(*rows, strict=True))) if rows else [None] * len(MEASURE_NAMES)


def average_eyes(eyes: Sequence[Sequence[Photograph]]) -> Measures:
    """Average within each eye and then between eyes, so that an eye with more photographs has no more weight."""
    return average_rows([average_rows([photograph.measures for photograph in eye]) for eye in eyes if eye])


def get_stratum(photograph: Photograph) -> tuple[bool, str, bool, str]:
    """Return a key that sorts by kind and then by field, unknown ones last."""
    return photograph.kind is None, photograph.kind or "", photograph.centred_on is None, photograph.centred_on or ""


def get_scale_group(photograph: Photograph) -> tuple[bool, bool, str]:
    """Return a key that sorts stated scales first, then each camera's estimated scale, then no scale."""
    is_estimated = photograph.scale_source == "estimated"
    return photograph.scale_source is None, is_estimated, (photograph.camera or "") if is_estimated else ""


def select_first_group(
    eyes: Sequence[Sequence[Photograph]], get_key: Callable[[Photograph], tuple[bool | str, ...]]
) -> Sequence[Sequence[Photograph]]:
    """Return the photographs of each eye that have the smallest key; `eyes` itself if all have the same."""
    keys = {get_key(photograph) for eye in eyes for photograph in eye}
    if len(keys) < 2:
        return eyes
    return [[photograph for photograph in eye if get_key(photograph) == min(keys)] for eye in eyes]


def join_distinct(labels: Iterable[str | None]) -> str | None:
    return ", ".join(sorted({label for label in labels if label is not None})) or None


def pool_photographs(eyes: Sequence[Sequence[Photograph]]) -> Values:
    """Return the mean of each measure over the gradable photographs of `eyes`, and a description of the stratum."""
    stratum_eyes = select_first_group(eyes, get_stratum)
    scale_eyes = select_first_group(stratum_eyes, get_scale_group)
    means = list(average_eyes(eyes))
    for subset, indices in ((stratum_eyes, FIELD_INDICES), (scale_eyes, SCALE_INDICES)):
        if subset is not eyes:
            subset_means = average_eyes(subset)
            for index in indices:
                means[index] = subset_means[index]
    stratum = [photograph for eye in stratum_eyes for photograph in eye]
    description: Values = {
        "stratum_photographs": len(stratum),
        "camera": join_distinct(photograph.camera for photograph in stratum),
        "kind": stratum[0].kind if stratum else None,
        "centred_on": stratum[0].centred_on if stratum else None,
        "scale_source": join_distinct(photograph.scale_source for eye in scale_eyes for photograph in eye),
    }
    return description | {
        name: None if mean is None else float(mean) for name, mean in zip(MEASURE_NAMES, means, strict=True)
    }


def compute_mean_quality(photographs: Iterable[Photograph]) -> float:
    return compute_mean(photograph.measures[QUALITY_INDEX] for photograph in photographs) or 0.0
