"""The type of a quality rule."""

from dataclasses import dataclass
from enum import Enum
from fnmatch import fnmatchcase

import numpy as np

from retigraph.analysis.quality.statistics import Statistic
from retigraph.analysis.vasculature import Vasculature

TYPICAL_LOG_ODDS = 3.5  # the score of a statistic that equals its rule's `typical` value


class Waiver(Enum):
    """Input from the user that makes a rule unnecessary."""

    VESSEL_MASK = "a vessel mask"
    AV_MASK = "an A/V mask"
    USER_DISC = "a disc mask or a corrected disc"

    def applies_to(self, vasculature: Vasculature) -> bool:
        scene = vasculature.graph.scene
        match self:
            case Waiver.VESSEL_MASK:
                return scene.has_vessel_mask
            case Waiver.AV_MASK:
                return scene.has_av_mask
            case Waiver.USER_DISC:
                return scene.has_disc_mask or vasculature.disc != scene.disc


@dataclass(frozen=True)
class MeasureGroup:
    """Image measures that one rule nulls together."""

    description: str
    patterns: tuple[str, ...]  # of measure names, for fnmatch

    def __contains__(self, measure_name: str) -> bool:
        return any(fnmatchcase(measure_name, pattern) for pattern in self.patterns)


@dataclass(frozen=True, kw_only=True)
class QualityRule:
    """A photograph fails the rule if `statistic` is below `minimum` or above `maximum`."""

    reason: str  # shown to the user
    description: str  # of the statistic
    statistic: Statistic
    minimum: float = -np.inf
    maximum: float = np.inf
    typical: float | None = None  # the statistic of a good photograph; without it, failing gives a `quality` of 0
    waiver: Waiver | None = None
    nulls: MeasureGroup | None = None  # None makes the whole image not gradable

    @property
    def rejects_image(self) -> bool:
        return self.nulls is None

    def compute_score(self, vasculature: Vasculature) -> float:
        """Return the log odds of passing: negative on failure, and infinite if the rule is waived or does not apply."""
        value = None if self.waiver and self.waiver.applies_to(vasculature) else self.statistic(vasculature)
        if value is None:
            return np.inf
        if self.typical is None:
            return -np.inf if value < self.minimum or value > self.maximum else np.inf
        limit = self.minimum if np.isfinite(self.minimum) else self.maximum
        return TYPICAL_LOG_ODDS * (value - limit) / (self.typical - limit)

    def fails(self, vasculature: Vasculature) -> bool:
        return self.compute_score(vasculature) < 0
