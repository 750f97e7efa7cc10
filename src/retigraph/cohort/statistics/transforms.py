"""The scale on which each measure is modelled."""

from enum import Enum

import numpy as np
import pandas as pd

from retigraph.catalogue.measure import Measure


class Transform(Enum):
    """A function that makes a measure roughly symmetric."""

    IDENTITY = "{}"
    LOG = "log({})"
    LOG_EXCESS = "log({} - 1)"

    def apply(self, values: pd.Series) -> pd.Series:
        """Return the transformed `values`; NaN where the logarithm is undefined."""
        values = values.astype(float)
        if self is Transform.IDENTITY:
            return values
        excess = values - 1 if self is Transform.LOG_EXCESS else values
        return np.log(excess.where(excess > 0))

    def describe_unit(self, measure: Measure) -> str:
        """Return the unit of a difference in the transformed `measure`."""
        return measure.unit if self is Transform.IDENTITY else self.value.format(measure.name)


def choose_transform(measure: Measure) -> Transform:
    """Return LOG_EXCESS for arc over chord, LOG for the other tortuosity indices, and IDENTITY otherwise."""
    if "tortuosity" not in measure.name and "curvature" not in measure.name:
        return Transform.IDENTITY
    return Transform.LOG_EXCESS if measure.unit == "ratio" else Transform.LOG
