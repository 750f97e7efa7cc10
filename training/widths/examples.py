"""The width network's examples: vessels whose widths are known from a better photograph."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy.spatial import KDTree

from retigraph.core.arrays import Floats, Ints, Pixels, Points
from retigraph.core.curves import compute_tangents
from retigraph.core.errors import InputError
from retigraph.core.rasters import to_xy_array
from retigraph.graph import Scene, estimate_disc_diameter
from retigraph.ingest.build import build_graph, segment_photograph
from retigraph.ingest.reading.masks import Masks, read_masks
from retigraph.ingest.reading.photograph import read_photograph
from retigraph.ingest.tracing.centrelines import Centrelines, fit_centrelines
from retigraph.ingest.tracing.pipeline import trace_vessels
from retigraph.ingest.widths.measure import (
    build_width_network_inputs,
    measure_intensity_profiles,
    measure_mask_widths,
    sample_colour_profiles,
)
from retigraph.ingest.widths.profiles import smooth_along_centreline
from training.datasets import find_photograph_path
from training.simulation.drawings import SIDE_PX, draw_phantom
from training.simulation.retake import MAX_DEFOCUS_PERMILLE, reframe_photograph, sample_view, simulate_retake

MIN_PROFILE_COUNT = 50
MIN_SIDE_PX = 540
MIN_NORMAL_COSINE = 0.9  # between two points on the same vessel
RESAMPLING_FILTERS = (Image.Resampling.BOX, Image.Resampling.BILINEAR, Image.Resampling.LANCZOS)

type NetworkInputs = dict[str, Floats]


@dataclass(frozen=True)
class ReferenceWidths:
    """Points on vessels with their normals and true widths, in a photograph's pixels."""

    xy: Points
    normal: Points
    width: Floats

    def transform_points(self, factor: complex, shift: complex) -> Self:
        """Return the points after the similarity transform `factor * xy + shift`."""
        return type(self)(self.xy * factor + shift, self.normal * factor / abs(factor), self.width * abs(factor))


@dataclass(frozen=True)
class WidthExample:
    """The network's inputs and targets at each measurable point of one photograph."""

    inputs: NetworkInputs
    log_correction: Floats  # the log of the true width over the apparent one; NaN where the true one is unknown
    width_dd: Floats  # the true width


@dataclass(frozen=True)
class ApparentWidths:
    """The measurable points of one photograph, before the network's correction. Lengths are in its pixels."""

    inputs: NetworkInputs
    xy: Points
    normal: Points
    width: Floats
    frame_pixel_size: float
    disc_diameter: float


def trace_centrelines(rgb: Pixels, masks: Masks) -> tuple[Scene, Centrelines]:
    """Return the scene and the centrelines of a photograph."""
    scene, _, field, evidence = segment_photograph(rgb, masks)
    strands, maps, _ = trace_vessels(scene, field, evidence)
    return scene, fit_centrelines(strands, maps)


def measure_reference_widths(rgb: Pixels, masks: Masks) -> ReferenceWidths:
    """Return the mean of two independent measurements: the sharp photograph's at half depth, and its mask's."""
    assert masks.vessels is not None
    scene, lines = trace_centrelines(rgb, masks)
    frame = scene.frame
    profile_width = (
        measure_intensity_profiles(lines, sample_colour_profiles(lines, frame, rgb)).width * frame.pixel_size
    )
    width = (profile_width + measure_mask_widths(lines, frame, masks.vessels)) / 2
    is_measured = ~np.isnan(width)
    width = smooth_along_centreline(np.nan_to_num(width)[:, None], lines.point_groups, is_measured)[:, 0]
    return ReferenceWidths(frame.to_photograph(lines.xy)[is_measured], lines.normal[is_measured], width[is_measured])


def measure_apparent_widths(rgb: Pixels) -> ApparentWidths | None:
    """Return the uncorrected widths; None if the picture is refused or has fewer than `MIN_PROFILE_COUNT`."""
    try:
        scene, lines = trace_centrelines(rgb, Masks())
    except InputError:
        return None
    frame = scene.frame
    profiles = measure_intensity_profiles(lines, sample_colour_profiles(lines, frame, rgb))
    is_measured = ~np.isnan(profiles.width)
    if is_measured.sum() < MIN_PROFILE_COUNT:
        return None
    return ApparentWidths(
        inputs=build_width_network_inputs(lines, frame, profiles),
        xy=frame.to_photograph(lines.xy[is_measured]),
        normal=lines.normal[is_measured],
        width=profiles.width[is_measured] * frame.pixel_size,
        frame_pixel_size=frame.pixel_size,
        disc_diameter=estimate_disc_diameter(scene.disc, frame),
    )


def match_points(reference: ReferenceWidths, apparent: ApparentWidths) -> Ints:
    """Return for each `apparent` point the index of the nearest `reference` point on the same vessel, or -1."""
    distances, indices = KDTree(to_xy_array(reference.xy)).query(to_xy_array(apparent.xy))
    is_parallel = np.abs((reference.normal[indices] * apparent.normal.conj()).real) > MIN_NORMAL_COSINE
    is_near = distances < 1.5 * apparent.frame_pixel_size + reference.width[indices] / 4
    return np.where(is_parallel & is_near, indices, -1)


def build_examples(rgb: Pixels, reference: ReferenceWidths) -> list[WidthExample]:
    """Return one example for `rgb`, or none if it cannot be measured."""
    if (apparent := measure_apparent_widths(rgb)) is None:
        return []
    indices = match_points(reference, apparent)
    true_width = np.where(indices >= 0, reference.width[indices], np.nan)
    return [WidthExample(apparent.inputs, np.log(true_width / apparent.width), true_width / apparent.disc_diameter)]


def sample_side(rng: Generator, max_side_px: int) -> int:
    """Return an image size, log-uniform from `MIN_SIDE_PX` to `max_side_px`."""
    return int(MIN_SIDE_PX * (max_side_px / MIN_SIDE_PX) ** rng.random())


def build_retake_examples(
    dataset_directory: Path, image_id: str, rng: Generator, retake_count: int
) -> list[WidthExample]:
    """Return examples from `retake_count` simulated retakes, most near focus, of a photograph with masks."""
    rgb = read_photograph(find_photograph_path(dataset_directory, image_id)).rgb
    masks = read_masks({role: dataset_directory / role / f"{image_id}.png" for role in ("av", "disc")}, rgb.shape)
    assert masks.disc is not None
    reference = measure_reference_widths(rgb, masks)
    examples: list[WidthExample] = []
    for _ in range(retake_count):
        square, factor, shift = reframe_photograph(rgb, sample_side(rng, 2000), *sample_view(masks.disc, rng))
        retake = simulate_retake(square, MAX_DEFOCUS_PERMILLE * rng.random() ** 1.5, rng)
        examples += build_examples(retake, reference.transform_points(factor, shift))
    return examples


def build_consistency_examples(dataset_directory: Path, image_id: str, rng: Generator) -> list[WidthExample]:
    """Return smaller copies and a retake of a photograph, labelled with the installed network's widths at full size."""
    rgb = read_photograph(find_photograph_path(dataset_directory, image_id)).rgb
    rows, columns = rgb.shape[:2]
    graph = build_graph(rgb)
    span = graph.scene.frame.span
    is_measured = ~np.isnan(graph.points["width"])
    normals = 1j * compute_tangents(graph.xy, graph.point_groups)
    reference = ReferenceWidths(
        graph.xy[is_measured], normals[is_measured], graph.points["width"][is_measured].astype(float)
    )
    examples = build_examples(rgb, reference)
    for min_span, max_span in ((420, 520), (480, 640), (600, min(span, 1200))):
        scale = rng.uniform(min_span, max_span) / span
        small = Image.fromarray(rgb).resize(
            (round(columns * scale), round(rows * scale)), rng.choice(RESAMPLING_FILTERS)
        )
        scale = small.width / columns
        examples += build_examples(np.array(small), reference.transform_points(scale, (scale - 1) * (0.5 + 0.5j)))
    centre = complex(columns, rows) / 2
    square, factor, shift = reframe_photograph(
        rgb, sample_side(rng, 1600), columns / span, centre, rng.uniform(-25, 25)
    )
    retake = simulate_retake(square, MAX_DEFOCUS_PERMILLE * rng.random() / 2, rng)
    return examples + build_examples(retake, reference.transform_points(factor, shift))


def build_phantom_examples(rng: Generator) -> list[WidthExample]:
    """Return at most one example from a random phantom. Its width at half depth is true, so the correction is 0."""
    side = int(rng.choice([SIDE_PX, SIDE_PX, sample_side(rng, 2400)]))
    rgb = reframe_photograph(draw_phantom(rng).rgb, side, 1, SIDE_PX * (0.5 + 0.5j), 0)[0]
    if (apparent := measure_apparent_widths(rgb)) is None:
        return []
    return [WidthExample(apparent.inputs, np.zeros_like(apparent.width), apparent.width / apparent.disc_diameter)]
