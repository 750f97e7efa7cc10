"""The figure of an atlas: a row for each class, and a column for each group and each difference between groups."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from retigraph.cohort.atlas import Atlas
from retigraph.core.arrays import Floats
from retigraph.core.atlas_map import CLASSES, compute_cell_corners

AXIS_LABELS = {"density": "density", "calibre": "width, µm", "tortuosity": "tortuosity - 1"}
PANEL_SIZE_INCHES = (4.4, 3.5)
COLOUR_LIMIT_PERCENTILE = 99  # a few extreme cells at the edge would otherwise set the colour scale


@dataclass(frozen=True)
class Panel:
    """One map, shape (row_count, column_count), and its title."""

    title: str
    values: Floats


def draw_atlas(atlas: Atlas) -> Figure:
    """Draw each group's mean map and, if there are several groups, each one's difference from the first."""
    reference, *others = atlas.groups
    column_count = len(atlas.groups) + len(others)
    size = (PANEL_SIZE_INCHES[0] * column_count + 1, PANEL_SIZE_INCHES[1] * len(CLASSES))
    figure = Figure(figsize=size, layout="constrained")
    grid = figure.subplots(len(CLASSES), column_count, sharex=True, sharey=True, squeeze=False)
    for index, (label, row) in enumerate(zip(CLASSES, grid, strict=True)):
        colour_label = f"{label} {AXIS_LABELS[atlas.measure]}"
        means = [Panel(f"{group.name} (n = {group.image_count:,})", group.mean[index]) for group in atlas.groups]
        draw_panels(figure, row[: len(means)], means, "viridis", Normalize(0, find_colour_limit(means)), colour_label)
        if others:
            differences = [
                Panel(f"{group.name} minus {reference.name}", group.mean[index] - reference.mean[index])
                for group in others
            ]
            limit = find_colour_limit(differences)
            draw_panels(figure, row[len(means) :], differences, "RdBu_r", Normalize(-limit, limit), colour_label)
    figure.supxlabel("DD from the disc's centre, towards the fovea", fontsize="medium")
    figure.supylabel("DD, superior", fontsize="medium")
    return figure


def find_colour_limit(panels: Sequence[Panel]) -> float:
    """Return the upper limit of a colour scale for the absolute values of `panels`; 1 if all are 0 or missing."""
    values = np.abs([panel.values for panel in panels])
    positive = values[values > 0]
    return float(np.percentile(positive, COLOUR_LIMIT_PERCENTILE)) if positive.size else 1.0


def draw_panels(
    figure: Figure, axes: Sequence[Axes], panels: Sequence[Panel], colour_map: str, norm: Normalize, colour_label: str
) -> None:
    """Draw `panels` on `axes`, with the outline of the disc and one shared colour bar."""
    corners = compute_cell_corners()
    for ax, panel in zip(axes, panels, strict=True):
        mesh = ax.pcolormesh(corners.real, corners.imag, panel.values, cmap=colour_map, norm=norm, rasterized=True)
        ax.add_patch(Circle((0, 0), 0.5, fill=False, edgecolor="black", linewidth=0.8))
        ax.set(aspect="equal", facecolor="0.85")
        ax.set_title(panel.title, fontsize="medium", parse_math=False, wrap=True)
    figure.colorbar(mesh, ax=list(axes), label=colour_label, shrink=0.85)
