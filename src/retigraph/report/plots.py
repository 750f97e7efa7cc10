"""Lay out the report's box plots and forest plot, which the template draws as inline SVG."""

from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.ticker import MaxNLocator

from retigraph.cohort.statistics.association import Association, Estimate
from retigraph.cohort.statistics.pooling import Distribution
from retigraph.cohort.statistics.transforms import Transform
from retigraph.core.grouping import group_by
from retigraph.report.formatting import MEASURE_LABELS, choose_decimals, format_cell, format_p_value

MAX_STRATUM_COUNT = 3  # box plots per measure
MAX_FOREST_DATASET_COUNT = 8
MAX_FOREST_EXTENT = 4  # times the largest pooled bound; a small dataset's interval is clipped beyond that


@dataclass(frozen=True)
class Axis:
    ticks: tuple[float, ...]

    @classmethod
    def from_range(cls, low: float, high: float, max_step_count: int = 4) -> Axis:
        margin = (high - low or abs(high) / 10 or 1) / 100
        locator = MaxNLocator(max_step_count, steps=[1, 2, 5, 10])
        return cls(tuple(map(float, locator.tick_values(low - margin, high + margin))))

    def locate(self, value: float) -> str:
        """Return the position of `value` as an SVG percentage, clipped to the axis."""
        fraction = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return f"{min(max(fraction, 0), 1):.2%}"


@dataclass(frozen=True)
class BoxPlots:
    """One measure's distributions, one per stratum, on a common axis."""

    label: str
    distributions: Sequence[Distribution]
    omitted_strata: Sequence[str | None]
    axis: Axis
    decimals: int


@dataclass(frozen=True)
class ForestRow:
    """`standardised` is the lower bound, estimate and upper bound in SDs; None if `text` is the reason for none."""

    label: str
    is_pooled: bool
    subject_count: int
    text: str
    standardised: tuple[float, ...] | None
    p_value: str = ""
    adjusted_p_value: str = ""
    heterogeneity: str = ""


@dataclass(frozen=True)
class ForestPlot:
    """One term of the exposure. `axis` is None if no row has an estimate."""

    title: str
    rows: Sequence[ForestRow]
    axis: Axis | None


def build_box_plots(distributions: Sequence[Distribution]) -> list[BoxPlots]:
    plots = []
    for name, strata in group_by(distributions, lambda distribution: distribution.measure.name).items():
        shown = strata[:MAX_STRATUM_COUNT]
        groups = [group for distribution in shown for group in distribution.groups if group.subject_count]
        axis = Axis.from_range(min(group.low for group in groups), max(group.high for group in groups))
        decimals = min(max(choose_decimals(axis.ticks[-1] - axis.ticks[0], 3), 1), 4)
        omitted = [distribution.stratum for distribution in strata[MAX_STRATUM_COUNT:]]
        plots.append(BoxPlots(MEASURE_LABELS[name], shown, omitted, axis, decimals))
    return plots


def build_forest_row(label: str, estimate: Estimate, association: Association) -> ForestRow:
    is_pooled = estimate is association.pooled
    coefficient = estimate.coefficient
    if coefficient is None:
        return ForestRow(label, is_pooled, estimate.subject_count, f"No estimate: {estimate.reason}.", None)
    values = (coefficient.interval[0], coefficient.estimate, coefficient.interval[1])
    low, middle, high = (format_cell(value, choose_decimals(values[2] - values[1], 2)) for value in values)
    heterogeneity = association.heterogeneity if is_pooled else None
    return ForestRow(
        label=label,
        is_pooled=is_pooled,
        subject_count=estimate.subject_count,
        text=f"{middle} ({low} to {high})",
        standardised=tuple(value / association.outcome_sd for value in values),
        p_value=format_p_value(coefficient.p_value),
        adjusted_p_value=format_p_value(association.adjusted_p_value if is_pooled else None),
        heterogeneity=(
            f"I² {heterogeneity.i_squared:.0%}, p {format_p_value(heterogeneity.p_value)}" if heterogeneity else ""
        ),
    )


def build_forest_rows(association: Association) -> list[ForestRow]:
    """Return the pooled row and, if it has an estimate, the rows of the largest datasets."""
    label = MEASURE_LABELS[association.measure.name]
    if association.transform is Transform.LOG_EXCESS:
        label += ", log excess"
    rows = [build_forest_row(label, association.pooled, association)]
    if association.pooled.coefficient:
        largest = sorted(association.by_dataset.items(), key=lambda item: -item[1].subject_count)
        rows += [build_forest_row(name, estimate, association) for name, estimate in largest[:MAX_FOREST_DATASET_COUNT]]
    return rows


def build_forest_plots(associations: Sequence[Association]) -> list[ForestPlot]:
    plots = []
    for term, members in group_by(associations, lambda association: association.term).items():
        reference = members[0].reference
        title = f"Slope on {term}" if reference is None else f"Difference of {term} from {reference}"
        rows = [row for association in members for row in build_forest_rows(association)]
        bounds = [(abs(bound), row.is_pooled) for row in rows for bound in row.standardised or ()]
        if not bounds:
            plots.append(ForestPlot(title, rows, None))
            continue
        pooled_extent = max(bound for bound, is_pooled in bounds if is_pooled)
        extent = min(max(bounds)[0], MAX_FOREST_EXTENT * pooled_extent)
        plots.append(ForestPlot(title, rows, Axis.from_range(-extent, extent, max_step_count=6)))
    return plots
