"""The result of one image, which is the same whether it was just measured or read from a store."""

from dataclasses import fields
from typing import TYPE_CHECKING, Literal, Self

from retigraph.catalogue.exported import POINTS
from retigraph.catalogue.vasculature import MICRON_MEASURES, PARTS
from retigraph.core.errors import InputError
from retigraph.output.microns import add_micron_columns
from retigraph.record import Record

if TYPE_CHECKING:
    import networkx
    import pandas
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from retigraph.analysis.vasculature import Vasculature

REPR_MEASURES = ("eye", "avr", "trees")


class Result(Record):
    """One image's values, graph and tables, from `measure` or `Store.image`.

    Each column of the catalogue's images table, and of the image's metadata, is available as an attribute or an item:
    `result.avr` or `result["avr"]`. A value that could not be measured is None, and `result.missing` gives the reason.
    `"avr" in result`, `dict(result)` and `dir(result)` also work.

    Attributes
    ----------
    values : dict
        The image's values by name.
    missing_reasons : dict
        The reason for each null value, by name.
    graph : VesselGraph or None
        The centrelines, widths and junctions detected in the photograph. None if it failed or was refused.
    edits : sequence of Correction
        A grader's corrections, oldest first.
    """

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(**{field.name: getattr(record, field.name) for field in fields(record)})

    def __repr__(self) -> str:
        parts = [repr(self.identity.image), "gradable" if self.verdict.gradable else f"reason={self.verdict.reason!r}"]
        for name in REPR_MEASURES:
            value = self.measures.get(name)
            parts.append(f"{name}={value:.3f}" if isinstance(value, float) else f"{name}={value!r}")
        return f"<Result {', '.join(parts)}>"

    def table(self, name: str) -> pandas.DataFrame:
        """Return one of the image's tables.

        Parameters
        ----------
        name : {"trees", "vessels", "segments", "junctions", "crossings", "regions", "points"}
            The table's name.

        Returns
        -------
        pandas.DataFrame
            The columns are those of the exported table of that name.
        """
        import pandas

        tables = PARTS | {"points": POINTS}
        if name not in tables:
            raise InputError(f"an image has no table {name!r}; choose from {', '.join(tables)}")
        if name == "points":
            from retigraph.output.points import build_point_rows

            rows = build_point_rows(self)
        else:
            rows = list(add_micron_columns(name, self.tables.get(name, []), self.measures.get_number("um_per_px")))
        measures = tables[name] + MICRON_MEASURES.get(name, ())
        return pandas.DataFrame(rows, columns=[measure.name for measure in measures])

    def build_vasculature(self) -> Vasculature:
        from retigraph.analysis.corrections import build_corrected_vasculature

        return build_corrected_vasculature(self)

    def to_networkx(self) -> networkx.MultiDiGraph:
        """Return the whole image as one graph.

        Trees share the junctions at which they cross or touch, so a traversal can pass from an artery to a vein. Use
        `to_tree_graphs` to traverse one tree.

        Returns
        -------
        networkx.MultiDiGraph
            Junctions are nodes, and segments are edges from proximal to distal. Both have their measures as attributes.
        """
        from retigraph.output.networkx_graphs import build_image_graph

        return build_image_graph(self)

    def to_tree_graphs(self) -> dict[int, networkx.DiGraph]:
        """Return each tree as a rooted directed graph.

        Returns
        -------
        dict of int to networkx.DiGraph
            An arborescence for each tree id, with the tree's measures in `.graph` and its root node in
            `.graph["root"]`. Edges are segments, from proximal to distal. Nodes are junctions, with the junction's id
            in the attribute `junction`. Each node but the root is keyed by the id of the segment that ends there.

        Examples
        --------
        >>> tree = result.to_tree_graphs()[1]
        >>> networkx.dag_longest_path_length(tree, weight="length_um")
        """
        from retigraph.output.networkx_graphs import build_tree_graphs

        return build_tree_graphs(self)

    def overlay(self, ax: Axes | None = None, *, colour_by: Literal["label", "tree"] = "label") -> Figure:
        """Draw the centrelines, the disc, the cup and zone B over the photograph.

        The background is black if the photograph's file has moved or changed.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default, those of a new figure.
        colour_by : {"label", "tree"}, optional
            Whether arteries and veins have one colour each, or each tree has its own.

        Returns
        -------
        matplotlib.figure.Figure
            The figure that contains the axes, whose coordinates are the photograph's pixels.
        """
        from retigraph.output.overlay_figure import draw_overlay

        return draw_overlay(self, ax, colour_by)
