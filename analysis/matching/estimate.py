"""An estimated change with its 95% interval."""

from dataclasses import dataclass

import numpy as np

from retigraph.core.arrays import Floats

Z_95 = 1.96
MIN_POINT_COUNT = 5  # measured in both photographs, for a match to have a value
MIN_MATCH_COUNT = 3  # for the eye to have a value


@dataclass(frozen=True)
class Estimate:
    """A value, and its standard deviation between repeat photographs."""

    value: float
    standard_deviation: float

    @property
    def bounds(self) -> Floats:
        """The value, the lower limit and the upper limit of the 95% interval."""
        return self.value + Z_95 * self.standard_deviation * np.array([0, -1, 1])
