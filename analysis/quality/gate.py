"""Apply the table of quality rules to one image."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from scipy.special import expit

from retigraph.analysis.quality.kind import get_kind as get_kind
from retigraph.analysis.quality.rule import TYPICAL_LOG_ODDS
from retigraph.analysis.quality.rules import (
    EXPOSURE_RULES,
    FLAW_RULES,
    IMAGE_RULES,
    MEASURE_RULES,
    NEEDS_PHOTOGRAPH,
    NETWORK_RULE,
    PASS_MARK,
)
from retigraph.analysis.quality.statistics import predates_overview
from retigraph.analysis.vasculature import Vasculature
from retigraph.catalogue.measure import Missing, Value
from retigraph.catalogue.review import REJECTED_REASON

FAILED_EARLIER_GATE = "it failed the quality gate of release 0.1"


class Verdict(NamedTuple):
    quality: float | None  # from 0 to 1; None for a graph of release 0.1 that was never analysed
    reason: str | None  # why the image is not gradable; None if it is


@dataclass(frozen=True)
class StoredVerdict:
    """An image's stored values. They are kept for a graph of release 0.1, which cannot be graded again."""

    quality: float | None
    reason: str | None
    detected_eye: str | None


def grade_photograph(vasculature: Vasculature, stored: StoredVerdict | None = None) -> Verdict:
    """Return `quality` and the reason of the first rule that rejects the image.

    The network's score gives `quality`. Another rule lowers it only by failing.
    """
    if predates_overview(vasculature):
        return restore_verdict(stored)
    if flaw := vasculature.graph.scene.flaw:  # stored by format 2, whose graphs lack the flaw rules' statistics
        return Verdict(0.0, flaw)
    scores = {rule: rule.compute_score(vasculature) for rule in IMAGE_RULES}
    failed = [rule for rule, score in scores.items() if score < 0]
    quality = float(expit(min(scores[rule] for rule in (NETWORK_RULE, *failed))))
    if failed == [NETWORK_RULE]:
        # The network names no fault, so report one that is at least halfway to its limit.
        nearest = min(EXPOSURE_RULES, key=scores.__getitem__)
        return Verdict(quality, (nearest if scores[nearest] < TYPICAL_LOG_ODDS / 2 else NETWORK_RULE).reason)
    return Verdict(quality, failed[0].reason if failed else None)


def restore_verdict(stored: StoredVerdict | None) -> Verdict:
    """Return the gate's verdict in `stored`, whose `reason` a grader's verdict may have replaced."""
    if stored is None or stored.quality is None:
        return Verdict(None, NEEDS_PHOTOGRAPH)
    if stored.quality >= PASS_MARK:
        return Verdict(stored.quality, None)
    return Verdict(stored.quality, FAILED_EARLIER_GATE if stored.reason in (None, REJECTED_REASON) else stored.reason)


def find_flaw(vasculature: Vasculature) -> str | None:
    """Return the reason of the first flaw that biases every measure, such as enhancement or a stereo pair."""
    return vasculature.graph.scene.flaw or next((rule.reason for rule in FLAW_RULES if rule.fails(vasculature)), None)


def find_obstacle(vasculature: Vasculature, measure_name: str) -> Missing | None:
    """Return the reason of the first failed rule that nulls the image measure `measure_name`, if any."""
    rules = (rule for rule in MEASURE_RULES if rule.nulls and measure_name in rule.nulls)
    return next((Missing(rule.reason) for rule in rules if rule.fails(vasculature)), None)


def null_unsupported(vasculature: Vasculature, values: Mapping[str, Value]) -> dict[str, Value]:
    """Return the image's `values` with Missing for each that a failed rule nulls. An earlier Missing is kept."""
    result = dict(values)
    for rule in MEASURE_RULES:
        if rule.nulls and rule.fails(vasculature):
            names = [name for name, value in result.items() if name in rule.nulls and not isinstance(value, Missing)]
            result |= dict.fromkeys(names, Missing(rule.reason))
    return result
