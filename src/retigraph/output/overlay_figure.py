"""An image's overlay on Matplotlib axes, for notebooks."""

from colorsys import hsv_to_rgb

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from retigraph.analysis.corrections import build_corrected_vasculature
from retigraph.core.errors import InputError
from retigraph.core.grouping import group_by
from retigraph.core.rasters import to_xy_array
from retigraph.output.canvas import Colour
from retigraph.output.pictures import (
    LABEL_COLOURS,
    PANEL_SIZE_PX,
    load_background,
    resample_photograph,
    trace_landmarks,
)
from retigraph.record import Record

HUE_STEP = (5**0.5 - 1) / 2  # the golden ratio keeps the hues of consecutive tree ids far apart
HUE_RANGE = (0.14, 0.8)  # from yellow to violet: red and orange are invisible on a retina
LINE_WIDTH_POINTS = 1.0


def draw_overlay(record: Record, ax: Axes | None, colour_by: str) -> Figure:
    """Draw the centrelines and landmarks over the photograph, in its pixel coordinates. See `Result.overlay`."""
    if colour_by not in ("label", "tree"):
        raise InputError(f"colour_by must be 'label' or 'tree', not {colour_by!r}")
    vasculature = build_corrected_vasculature(record)
    scene = vasculature.graph.scene
    ax = ax or Figure(figsize=(8, 8), layout="constrained").add_subplot()
    background = resample_photograph(vasculature, load_background(record), PANEL_SIZE_PX).pixels
    ax.imshow(background, extent=(-0.5, scene.width - 0.5, scene.height - 0.5, -0.5))
    centrelines = vasculature.point_groups.split(to_xy_array(vasculature.graph.xy))
    segments = (row for row in record.tables["segments"] if row["id"] not in vasculature.dropped)
    for key, rows in group_by(segments, lambda row: row.get(colour_by) or "unknown").items():
        colour = choose_tree_colour(key) if isinstance(key, int) else to_unit_colour(LABEL_COLOURS[key])
        lines = [centrelines[row["id"]] for row in rows]
        collection = LineCollection(lines, colors=[colour], linewidths=LINE_WIDTH_POINTS, label=str(key))
        ax.add_collection(collection, autolim=False)
    for outline, outline_colour in trace_landmarks(vasculature):
        ax.fill(outline.real, outline.imag, fill=False, edgecolor=to_unit_colour(outline_colour), linewidth=0.6)
    ax.set(xlim=(-0.5, scene.width - 0.5), ylim=(scene.height - 0.5, -0.5))
    if colour_by == "label" and record.tables["segments"]:
        ax.legend(loc="upper right")
    avr = record.measures.get_number("avr")
    ax.set_title(record.identity.image + ("" if avr is None else f": AVR {avr:.2f}"), parse_math=False)
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure


def choose_tree_colour(tree_id: int) -> tuple[float, float, float]:
    """Return the RGB colour of the tree `tree_id`."""
    return hsv_to_rgb(float(np.interp(tree_id * HUE_STEP % 1, (0, 1), HUE_RANGE)), 0.9, 1.0)


def to_unit_colour(colour: Colour) -> tuple[float, float, float]:
    """Convert an 8-bit RGB `colour` to Matplotlib's range of 0 to 1."""
    red, green, blue = np.divide(colour, 255).tolist()
    return red, green, blue
