"""Evaluate the registration of two fields: the tables of docs/validation/mosaic.md."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np

from benchmarks.common import Rows, Tables, run_benchmark
from retigraph.analysis.matching.registration import Centrelines, register_graphs
from retigraph.core.arrays import Pixels, Points
from retigraph.core.errors import InputError
from retigraph.core.rasters import compute_pixel_positions, sample_bilinear
from retigraph.ingest.build import build_graph
from retigraph.ingest.mosaic.registration import Field, Registration, prepare_field, register_fields
from retigraph.ingest.reading.field import find_field
from retigraph.ingest.reading.photograph import read_photograph
from training.datasets import find_photograph_path, read_image_ids

type PointMap = Callable[[Points], Points]

FIELD_RADIUS_PX = 500
IMAGE_SIDE_PX = 2 * FIELD_RADIUS_PX + 40
FIELD_CENTRE = (IMAGE_SIDE_PX - 1) / 2 * (1 + 1j)
SEPARATION_RANGES = ((0.8, 1.1), (1.5, 1.6))  # between the fields' centres, in radii: typical, and a narrow overlap
USED_WIDTH_FRACTION = 0.96  # of the source photograph, by both fields together
STEREOGRAPHIC_RADIUS = np.tan(np.radians(22.5) / 2)  # of a 45 degree field


@dataclass(frozen=True)
class SimulatedField:
    rgb: Pixels
    to_retina: PointMap  # from its pixels to the source photograph, in field radii


def make_gaze_map(shift: complex, rotation: complex) -> PointMap:
    """Return the map from a field's pixels to the retina. Rotating the eye is a Möbius transformation."""

    def map_points(xy: Points) -> Points:
        offsets = (xy - FIELD_CENTRE) / FIELD_RADIUS_PX * rotation
        offsets = offsets * (1 + 0.02 * np.abs(offsets) ** 2)  # the lens's barrel distortion
        return (offsets + shift) / (1 - STEREOGRAPHIC_RADIUS**2 * np.conj(shift) * offsets)

    return map_points


def simulate_fields(rgb: Pixels, separations: tuple[float, float], rng: np.random.Generator) -> list[SimulatedField]:
    """Cut two fields from `rgb`, each with its own rotation, scale, colour, shading and noise."""
    scale = FIELD_RADIUS_PX * (2 + separations[1]) / USED_WIDTH_FRACTION / np.ptp(find_field(rgb)[:, 0])
    rgb = cv2.resize(rgb, None, None, scale, scale, cv2.INTER_AREA)
    outline = find_field(rgb)
    centre = (outline.min(axis=0) + outline.max(axis=0)) @ (0.5, 0.5j)
    separation = rng.uniform(*separations)
    grid = compute_pixel_positions((IMAGE_SIDE_PX, IMAGE_SIDE_PX))
    offsets = (grid - FIELD_CENTRE) / FIELD_RADIUS_PX
    fields = []
    for side in (-1, 1):
        to_retina = make_gaze_map(side * separation / 2, rng.uniform(0.96, 1.04) * np.exp(1j * rng.uniform(-0.1, 0.1)))
        sampled = sample_bilinear(rgb, centre + to_retina(grid) * FIELD_RADIUS_PX)
        shading = 1 - rng.uniform(0, 0.4) * np.abs(offsets) ** 2 + rng.uniform(-0.2, 0.2) * offsets.real
        exposed = 255 * (sampled / 255) ** rng.uniform(0.85, 1.15) * shading[..., None] * rng.uniform(0.75, 1.15, 3)
        noisy = np.clip(exposed + rng.normal(0, 2, exposed.shape), 0, 255) * (np.abs(offsets) < 1)[..., None]
        fields.append(SimulatedField(noisy.astype(np.uint8), to_retina))
    return fields


def try_registration(first: Field, second: Field) -> Registration | None:
    try:
        return register_fields(first, second)
    except InputError:
        return None


def register_by_pixels(first: Pixels, second: Pixels) -> PointMap | None:
    registration = try_registration(prepare_field(first), prepare_field(second))
    return registration.map_points if registration else None


def register_by_graphs(first: Pixels, second: Pixels) -> PointMap | None:
    registration = register_graphs(Centrelines(build_graph(first)), Centrelines(build_graph(second)))
    return registration.warp if registration else None


def measure_errors(estimate: PointMap, first: SimulatedField, second: SimulatedField) -> tuple[float, float]:
    """Return the median error of `estimate` in pixels: in the overlap, and in the rest of the second field."""
    first_xy = compute_pixel_positions((120, 120)).ravel() * 20 - 200 - 600j
    second_xy = estimate(first_xy)
    errors_px = np.abs(first.to_retina(first_xy) - second.to_retina(second_xy)) * FIELD_RADIUS_PX
    in_first, in_second = (np.abs(xy - FIELD_CENTRE) < FIELD_RADIUS_PX for xy in (first_xy, second_xy))
    return float(np.median(errors_px[in_first & in_second])), float(np.median(errors_px[~in_first & in_second]))


def tabulate_known_warps(directory: Path) -> Rows:
    yield ["Radii apart", "Matched by", "Registered", "Median error in the overlap, px", "Worst pair", "Outside it"]
    paths = [find_photograph_path(directory, image_id) for image_id in read_image_ids(directory, "test")]
    for separations in SEPARATION_RANGES:
        rng = np.random.default_rng(0)
        pairs = [simulate_fields(read_photograph(path).rgb, separations, rng) for path in paths]
        for title, register in (("Pixels (`mosaic`)", register_by_pixels), ("Graphs (`link`)", register_by_graphs)):
            errors = [
                measure_errors(estimate, first, second)
                for first, second in pairs
                if (estimate := register(first.rgb, second.rgb))
            ]
            inside, outside = np.reshape(errors or [np.nan] * 2, (-1, 2)).T
            yield [
                *(f"{separations[0]} to {separations[1]}", title, f"{len(errors)} of {len(pairs)}"),
                *(f"{np.median(inside):.2f}", f"{inside.max():.2f}", f"{np.median(outside):.1f}"),
            ]


def tabulate_repeats(directory: Path) -> Rows:
    """Register each eye's first photograph with its others, and with every other eye's first. Names are EYE_SHOT."""
    first_fields: dict[str, Field] = {}
    same_eye = []
    for path in sorted((directory / "images").iterdir()):
        field = prepare_field(read_photograph(path).rgb)
        first = first_fields.setdefault(path.stem.split("_")[0], field)
        if first is not field:
            same_eye.append(try_registration(first, field))
    different_eyes = [try_registration(*pair) for pair in combinations(first_fields.values(), 2)]
    yield ["RIDB pairs", "Registered", "Median residual, px"]
    for title, registrations in (("Same eye", same_eye), ("Different eyes", different_eyes)):
        errors_px = [registration.error_px for registration in registrations if registration]
        yield [title, f"{len(errors_px)} of {len(registrations)}", f"{np.median(errors_px):.2f}" if errors_px else ""]


def generate_tables(data: Path) -> Tables:
    yield "known-warps", tabulate_known_warps(data / "HRF")
    yield "repeats", tabulate_repeats(data / "RIDB")


if __name__ == "__main__":
    run_benchmark(__doc__, generate_tables)
