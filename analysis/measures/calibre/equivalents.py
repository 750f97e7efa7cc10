"""Central retinal equivalents: the widths of several vessels combined into the width of one."""

from collections.abc import Callable, Sequence
from math import sqrt

KNUDTSON_COEFFICIENTS = {"artery": 0.88, "vein": 0.95}
KNUDTSON_VESSEL_COUNT = 6
MIN_VESSEL_COUNT = 4  # an equivalent is 3 to 5% too low with four vessels, and 8 to 11% too low with three


def reduce_pairwise(widths: Sequence[float], combine: Callable[[float, float], float]) -> float:
    """Reduce `widths` to one value by rounds of `combine(narrower, wider)`.

    Each round sorts the widths, pairs them from the outside inwards, and carries an odd middle value over unchanged.
    """
    remaining = sorted(widths)
    while len(remaining) > 1:
        pair_count = len(remaining) // 2
        combined = [combine(remaining[index], remaining[-1 - index]) for index in range(pair_count)]
        remaining = sorted(combined + remaining[pair_count:-pair_count])
    return remaining[0]


def compute_knudtson_equivalent(widths: Sequence[float], label: str) -> float:
    """Return Knudtson's equivalent of the six largest `widths`, in their unit. `label` is "artery" or "vein"."""
    coefficient = KNUDTSON_COEFFICIENTS[label]
    return reduce_pairwise(sorted(widths)[-KNUDTSON_VESSEL_COUNT:], lambda a, b: coefficient * sqrt(a * a + b * b))


def compute_hubbard_equivalent(widths_um: Sequence[float], label: str) -> float:
    """Return the Parr-Hubbard equivalent of all `widths_um`. Its constants are valid for microns only."""
    if label == "artery":
        return reduce_pairwise(widths_um, lambda a, b: sqrt(max(0.87 * a * a + 1.01 * b * b - 0.22 * a * b - 10.76, 0)))
    return reduce_pairwise(widths_um, lambda a, b: sqrt(0.72 * a * a + 0.91 * b * b + 450.05))
