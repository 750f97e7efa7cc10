"""Numbers and names as the report shows them."""

import math

import pandas as pd

MEASURE_LABELS = {  # in the report's order: those that repeat best come first
    "artery_tortuosity": "Artery tortuosity",
    "vein_tortuosity": "Vein tortuosity",
    "artery_mean_curvature": "Artery mean curvature, per disc diameter",
    "vein_mean_curvature": "Vein mean curvature, per disc diameter",
    "crve_um": "CRVE, µm",
    "crae_um": "CRAE, µm",
    "avr": "AVR",
    "fractal_dimension": "Fractal dimension",
    "vessel_density": "Vessel density",
    "zone_b_visible": "Share of zone B visible",
}
MIN_P_VALUE = 0.001


def format_count(count: int, noun: str = "photograph") -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_cell(value: object, decimals: int | None = None) -> str:
    """Return a table cell: a dash for null, and a float to `decimals` places or else to four significant digits."""
    if pd.isna(value):
        return "–"
    if not isinstance(value, float):
        return str(value)
    if decimals is not None:
        return f"{value:z.{decimals}f}"
    return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def format_p_value(p_value: float | None) -> str:
    if p_value is None:
        return ""
    return f"<{MIN_P_VALUE}" if p_value < MIN_P_VALUE else f"{p_value:.3f}"


def choose_decimals(span: float, digit_count: int) -> int:
    """Return the number of decimals that shows `span` to `digit_count` significant digits."""
    return max(0, digit_count - 1 - math.floor(math.log10(span)))
