"""Measure how well corrections transfer to other graphs of a photograph: python -m benchmarks.corrections DATA"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.common import Rows, Tables, run_benchmark
from retigraph.analysis.analyse import analyse_graph
from retigraph.analysis.corrections import apply_corrections
from retigraph.analysis.corrections.builders import create_context, draft_correction
from retigraph.analysis.rasterise import UNLABELLED
from retigraph.core.arrays import Ints, Pixels
from retigraph.core.options import DEFAULT_METHOD
from retigraph.correction import Correction
from retigraph.graph import VesselGraph
from retigraph.ingest.build import build_graph
from retigraph.ingest.reading.masks import read_masks
from retigraph.ingest.reading.photograph import read_photograph
from retigraph.record import Provenance, Record
from retigraph.workflows.measure import analyse_record
from training.datasets import find_photograph_path, read_image_ids

RELABELLED_TREE_IDS = (1, 3, 5)  # ids are in order of length
KINDS = ("label", "regroup", "width")
JPEG_QUALITY = 70


class Variant(NamedTuple):
    """Another analysis of the same photograph."""

    title: str
    graph: VesselGraph
    method: str = DEFAULT_METHOD


def build_variants(rgb: Pixels, graph: VesselGraph, av_mask_path: Path) -> Iterator[Variant]:
    for method in ("zhao2019", "joshi2014"):
        yield Variant(f"`--method {method}`", graph, method)
    encoded = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1]
    yield Variant(
        f"Saved again as JPEG, quality {JPEG_QUALITY}", build_graph(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB))
    )
    yield Variant("The expert's mask, with `--av`", build_graph(rgb, read_masks({"av": av_mask_path}, rgb.shape)))


def build_corrections(graph: VesselGraph) -> list[Correction]:
    """Relabel three trees, set the width of each segment in AVR, and split each bifurcation in zones B and C."""
    result = analyse_record(Record(provenance=Provenance(ingest_model=""), graph=graph), DEFAULT_METHOD)
    context = create_context(result)
    requests: list[tuple[str, dict[str, object]]] = [
        ("label", {"tree": tree, "label": "unknown"}) for tree in RELABELLED_TREE_IDS
    ]
    requests += [("width", {"segment": row["id"], "width_px": 5}) for row in result.tables["segments"] if row["in_avr"]]
    for row in result.tables["junctions"]:
        arms = context.list_junction_segments(row["id"])
        if (
            row["kind"] == "bifurcation"
            and row["zone"] in ("B", "C")
            and len(context.group_by_tree(arms)) == 1
            and len(arms) > 2
        ):
            requests.append(("regroup", {"junction": row["id"], "groups": [arms[:2]]}))
    return [draft_correction(context, kind, arguments).correction for kind, arguments in requests]


def count_transfers(variant: Variant, corrections: list[Correction], original_trees: Ints) -> Counter[str]:
    """Count the `corrections` found in `variant`, and the pixels that each label covers inside and outside its tree.

    Only pixels that are vessel in both analyses count. `original_trees` is the tree id of each pixel.
    """
    counts = Counter[str]()
    for correction in apply_corrections(variant.graph, corrections).corrections:
        counts.update({correction.kind: 1, f"{correction.kind} found": correction.in_force})
    uncorrected = analyse_graph(variant.graph, variant.method).rasterise_labels()
    is_compared = (original_trees > 0) & (uncorrected.trees > 0) & (uncorrected.classes != UNLABELLED)
    for tree, correction in zip(RELABELLED_TREE_IDS, corrections, strict=False):
        analysis = analyse_graph(variant.graph, variant.method, [correction])
        if analysis.corrections[0].in_force:
            is_relabelled = analysis.rasterise_labels().classes[is_compared] == UNLABELLED
            is_in_tree = original_trees[is_compared] == tree
            counts.update(
                tree=int(is_in_tree.sum()),
                inside=int((is_relabelled & is_in_tree).sum()),
                outside=int((is_relabelled & ~is_in_tree).sum()),
            )
    return counts


def measure_survival(data_directory: Path, split: str = "test") -> Rows:
    """Yield a heading, and a row for each variant of DRIVE's photographs."""
    directory = data_directory / "DRIVE"
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for image_id in read_image_ids(directory, split):
        rgb = read_photograph(find_photograph_path(directory, image_id)).rgb
        graph = build_graph(rgb)
        corrections = build_corrections(graph)
        original_trees = analyse_graph(graph).rasterise_labels().trees
        for variant in build_variants(rgb, graph, directory / "av" / f"{image_id}.png"):
            totals[variant.title].update(count_transfers(variant, corrections, original_trees))
    yield ["New analysis", *(f"`{kind}` found" for kind in KINDS), "Relabelled in the tree", "Relabelled outside it"]
    for title, counts in totals.items():
        found = [f"{counts[f'{kind} found']} of {counts[kind]}" for kind in KINDS]
        fractions = np.array([counts["inside"], counts["outside"]]) / counts["tree"]
        yield [title, *found, *map("{:.1%}".format, fractions)]


def build_tables(data: Path) -> Tables:
    yield "survival", measure_survival(data)


if __name__ == "__main__":
    run_benchmark(__doc__, build_tables)
