"""Agreement of the measures with human labels. `benchmarks.reliability` prints these tables."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline
from scipy.optimize import linear_sum_assignment
from scipy.stats import spearmanr

import retigraph
from benchmarks.common import Rows, Tables
from benchmarks.photographs import Photographs, analyse_as_result
from retigraph.analysis.measures.tortuosity import filter_curves
from retigraph.analysis.measures.windows import SMOOTHING_WAVELENGTH_DD, average_arc_chord, compute_sliding_arc_chord
from retigraph.core.arrays import Points
from retigraph.core.curves import RaggedIndex, compute_arc_lengths
from retigraph.core.rasters import to_xy_array
from retigraph.graph import VesselGraph
from retigraph.ingest.build import build_graph
from retigraph.ingest.reading.masks import Masks, read_masks

GAP_COUNT = 25
GAP_MEASURES = (
    *("avr", "crae_px", "artery_tortuosity", "fractal_dimension", "vessel_density"),
    *("vein_branching_coefficient", "vein_tortuosity_density"),
)
RET_TORT_DISC_DIAMETER_PX = 150  # the disc is not marked; this is typical of its 50-degree, 1,200 px photographs
MAX_VERTEX_DISTANCE_PX = 5.0  # between a marked bifurcation of DRIVE and the detected one


def cut_gaps(graph: VesselGraph, masks: Masks) -> Masks:
    """Return `masks` with a 2 px gap cut across the vessel at `GAP_COUNT` random points of `graph`."""
    assert masks.vessels is not None
    assert masks.classes is not None
    is_kept = np.full(masks.vessels.shape, 255, np.uint8)
    for point in np.random.default_rng(0).choice(np.flatnonzero(graph.point_groups.offsets > 2), GAP_COUNT):
        direction = graph.xy[point] - graph.xy[point - 2]
        half_width = 1j * (0.5 * float(graph.points["extent"][point]) + 2)
        offsets = np.array([0.5 + half_width, 0.5 - half_width, -0.5 - half_width, -0.5 + half_width])
        corners = graph.xy[point] + direction / abs(direction) * offsets
        cv2.fillPoly(is_kept, [np.rint(to_xy_array(corners)).astype(np.int32)], 0)
    return replace(masks, vessels=masks.vessels & is_kept, classes=masks.classes & is_kept)


def measure_from_masks(photographs: Photographs) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return `GAP_MEASURES` of each photograph from its human masks: intact, and with `cut_gaps`."""
    intact = []
    with_gaps = []
    for image_id in photographs.ids:
        rgb = photographs.read_pixels(image_id)
        masks = read_masks(
            {role: photographs.directory / role / f"{image_id}.png" for role in ("av", "disc")}, rgb.shape
        )
        graph = build_graph(rgb, masks)
        intact.append(analyse_as_result(graph).values)
        with_gaps.append(analyse_as_result(build_graph(rgb, cut_gaps(graph, masks))).values)
    intact_table, gap_table = (pd.DataFrame(rows, photographs.ids, GAP_MEASURES, float) for rows in (intact, with_gaps))
    return intact_table, gap_table


def build_mask_tables(datasets: dict[str, Photographs]) -> Tables:
    """Yield the agreement of AVR with the human masks' AVR, and the effect of gaps in those masks."""
    rows: list[list[object]] = [
        ["Test images", "n", "Mean AVR, photograph", "Mean AVR, masks", "Mean absolute difference"]
    ]
    changes = []
    for name, photographs in datasets.items():
        intact, with_gaps = measure_from_masks(photographs)
        avrs = pd.DataFrame({"photograph": photographs.values["avr"].astype(float), "masks": intact["avr"]}).dropna()
        rows.append([name, len(avrs), *avrs.mean(), (avrs["photograph"] - avrs["masks"]).abs().mean()])
        changes.append((with_gaps / intact.where(intact > 0) - 1).abs())
    yield "masks", rows
    quantiles = pd.concat(changes).quantile([0.9, 1])
    gap_rows: list[list[object]] = [
        [f"`{name}`", *(f"{value:.1%}" for value in quantiles[name])] for name in GAP_MEASURES
    ]
    yield "gaps", [["Measure", "90th percentile", "Largest"], *gap_rows]


def match_branching_angles(photographs: Photographs) -> pd.DataFrame:
    """Return a row for each marked angle, with the `measured` angle of its matching bifurcation or NaN."""
    tables = []
    for image_id, marked in photographs.read_table("branching_angles.csv").groupby("id"):
        detected = photographs.get_result(str(image_id)).table("junctions").dropna(subset="branching_angle")
        marked_xy, detected_xy = (table[["x", "y"]].to_numpy(float) @ (1, 1j) for table in (marked, detected))
        distance = np.minimum(np.abs(marked_xy[:, None] - detected_xy), MAX_VERTEX_DISTANCE_PX)
        rows, columns = linear_sum_assignment(distance)
        is_near = distance[rows, columns] < MAX_VERTEX_DISTANCE_PX
        measured = np.full(len(marked), np.nan)
        measured[rows[is_near]] = detected["branching_angle"].to_numpy()[columns[is_near]]
        tables.append(marked.assign(measured=measured))
    return pd.concat(tables, ignore_index=True)


def tabulate_branching_angles(photographs: Photographs) -> Rows:
    """Yield the agreement of `branching_angle` with the angles that people marked on DRIVE."""
    angles = match_branching_angles(photographs)
    error = angles["measured"] - angles["angle"]
    yield ["Marked angles", "Measured", "Mean absolute difference", "Mean difference", "r"]
    yield [
        len(angles),
        f"{error.notna().mean():.0%}",
        f"{error.abs().mean():.1f}°",
        f"{error.mean():+.1f}°",
        f"{angles['measured'].corr(angles['angle']):.2f}",
    ]


def tabulate_tree_tortuosity(photographs: Photographs) -> Rows:
    """Yield the plain and the length-weighted mean of the trees' tortuosity, by label."""
    trees = pd.concat(photographs.get_result(each).table("trees") for each in photographs.gradable_values.index)
    yield ["", "Trees", "With a tortuosity", "Their share of the length", "Plain mean", "Weighted by length"]
    for label in ("artery", "vein"):
        labelled = trees[trees["label"] == label]
        known = labelled.dropna(subset="tortuosity")
        means = (known["tortuosity"].mean(), np.average(known["tortuosity"], weights=known["length_dd"]))
        length_fraction = known["length_dd"].sum() / labelled["length_dd"].sum()
        yield [label, len(labelled), len(known), f"{length_fraction:.0%}", *(f"{mean:.4f}" for mean in means)]


def compute_windowed_tortuosity(xy_dd: Points) -> float:
    """Return a vessel's `tortuosity` from sparse points `xy_dd` along it."""
    xy_dd = xy_dd[np.diff(xy_dd, prepend=np.inf) != 0]
    arc_length = compute_arc_lengths(xy_dd, RaggedIndex.from_parts([xy_dd]))
    samples = CubicSpline(arc_length, xy_dd)(np.linspace(0, arc_length[-1], 1000))
    smoothed = filter_curves(samples, RaggedIndex.from_parts([samples]), SMOOTHING_WAVELENGTH_DD)
    *_, arc_chord = compute_sliding_arc_chord(*smoothed)
    return float(average_arc_chord(arc_chord, np.ones(len(arc_chord)), np.zeros(len(arc_chord), int), 1)[0])


def tabulate_clinical_ranks(directory: Path) -> Rows:
    """Yield the rank correlation of each tortuosity measure with the clinical order of RET-TORT's vessels."""
    vessels = pd.read_csv(directory / "centrelines.csv").groupby("vessel")
    centrelines = [points[["x", "y"]].to_numpy() for _, points in vessels]
    ranks = vessels["clinical_rank"].first()
    windowed = [compute_windowed_tortuosity(xy @ (1, 1j) / RET_TORT_DISC_DIAMETER_PX) for xy in centrelines]
    measures = [retigraph.tortuosity(xy) for xy in centrelines]
    yield ["Measure", "Spearman with the clinical rank"]
    yield ["A vessel's `tortuosity`", spearmanr(windowed, ranks)[0]]
    for name in ("density", "arc_chord", "mean_curvature"):
        yield [f"`retigraph.tortuosity`'s `{name}`", spearmanr([getattr(each, name) for each in measures], ranks)[0]]
