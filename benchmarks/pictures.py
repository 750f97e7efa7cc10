"""Evaluate altered photographs, low resolutions and mismatched masks: tables of docs/validation/quality.md."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np

from benchmarks.common import Rows, Tables, run_benchmark
from retigraph.analysis.analyse import analyse_graph
from retigraph.analysis.quality import gate
from retigraph.core.arrays import Pixels
from retigraph.core.errors import InputError, NotARetinaError
from retigraph.graph import Disc
from retigraph.ingest.build import build_graph
from retigraph.ingest.reading.mask_validation import validate_masks
from retigraph.ingest.reading.masks import read_masks
from retigraph.ingest.reading.photograph import read_photograph
from training import variants
from training.datasets import find_photograph_path, read_image_ids
from training.enhance import apply_clahe, flatten_illumination
from training.simulation.degrade import compress_jpeg

ALTERED_DATASETS = ("LES-AV", "GAVE", "RIDB", "Mexico", "PAPILA", "G1020", "DeepDRiD-full")
MASK_DATASETS = ("DRIVE", "HRF", "LES-AV", "GAVE")
PHOTOGRAPHS_PER_DATASET = 2
MAX_AVR_CHANGE = 0.03
FIELD_SIZES_PX = (224, 300, 380, 500)
RELATIVE_MEASURES = ("vessel_density", "artery_branching_angle", "artery_branching_coefficient", "bifurcations")

ALTERATIONS: dict[str, Callable[[Pixels, Disc], Pixels]] = {
    "CLAHE of lightness, clip 1": lambda rgb, _: apply_clahe(rgb, clip_limit=1),
    "CLAHE of lightness, clip 2": lambda rgb, _: apply_clahe(rgb),
    "CLAHE of green, clip 2, as JPEG": lambda rgb, _: compress_jpeg(apply_clahe(rgb, "green"), 85),
    "CLAHE of each colour, clip 4": lambda rgb, _: apply_clahe(rgb, "each colour", 4),
    "Graham's flattening": lambda rgb, _: flatten_illumination(rgb),
    "Squashed to 2/3 of its width": lambda rgb, _: variants.rescale_axes(rgb, 2 / 3),
    "Squashed to 85% of its height": lambda rgb, _: variants.rescale_axes(rgb, 1, 0.85),
    "Stereo pair": variants.make_stereo_pair,
    "Disc painted over": variants.occlude_disc,
    "Black lines, as JPEG": lambda rgb, disc: compress_jpeg(variants.draw_annotations(rgb, disc, (0, 0, 0)), 85),
}
# Each takes the A/V mask and the disc mask, and returns them altered.
MASK_MISMATCHES: dict[str, Callable[[Pixels, Pixels], tuple[Pixels, Pixels]]] = {
    "Rotated by 180°": lambda av, disc: (av[::-1, ::-1], disc[::-1, ::-1]),
    "Shifted by 2% of the height": lambda av, disc: (np.roll(av, len(av) // 50, (0, 1)), disc),
    "Colours swapped": lambda av, disc: (av[..., ::-1], disc),
    "Skeleton": lambda av, disc: (variants.skeletonise_av_mask(av), disc),
    "Disc a quarter of the width away": lambda av, disc: (av, shift_disc_inwards(disc)),
}


@dataclass(frozen=True)
class Original:
    """A gradable photograph that has an AVR."""

    rgb: Pixels
    disc: Disc
    avr: float
    field_px: int


def shift_disc_inwards(disc: Pixels) -> Pixels:
    width = disc.shape[1]
    return np.roll(disc, width // 4 if np.nonzero(disc)[1].mean() < width / 2 else -width // 4, axis=1)


def iterate_originals(directory: Path) -> Iterator[Original]:
    for image_id in read_image_ids(directory, "test"):
        rgb = read_photograph(find_photograph_path(directory, image_id)).rgb
        graph = build_graph(rgb)
        image = analyse_graph(graph).image
        if image["gradable"] and isinstance(avr := image["avr"], float) and graph.scene.disc:
            yield Original(rgb, graph.scene.disc, avr, graph.scene.frame.span)


def classify_outcome(rgb: Pixels, original_avr: float) -> str:
    """Return "null" if `rgb` is not gradable or has no AVR, and otherwise "same" or "changed"."""
    try:
        image = analyse_graph(build_graph(rgb)).image
    except NotARetinaError:
        return "null"
    if not image["gradable"] or not isinstance(avr := image["avr"], float):
        return "null"
    return "same" if abs(avr - original_avr) <= MAX_AVR_CHANGE else "changed"


def tabulate_alterations(originals: list[Original]) -> Rows:
    yield ["Alteration", "Not gradable, or no AVR", f"AVR within {MAX_AVR_CHANGE}", "AVR changed more"]
    for name, alter in ALTERATIONS.items():
        counts = Counter(classify_outcome(alter(each.rgb, each.disc), each.avr) for each in originals)
        yield [name, counts["null"], counts["same"], counts["changed"]]


def measure_without_nulling(rgb: Pixels) -> dict[str, float]:
    """Return the values of `rgb` with the rules that null measures disabled. Any remaining null is NaN."""
    with patch.object(gate, "MEASURE_RULES", ()):
        image = analyse_graph(build_graph(rgb)).image
    names = ("avr", "fractal_dimension", *RELATIVE_MEASURES)
    return {name: value if isinstance(value := image[name], float | int) else np.nan for name in names}


def tabulate_resolutions(originals: list[Original]) -> Rows:
    yield [
        *("Field, px", "AVR: RMS change", "Fractal dimension: mean change"),
        *(f"`{name}`: mean change" for name in RELATIVE_MEASURES),
    ]
    references = [measure_without_nulling(original.rgb) for original in originals]
    for field_px in FIELD_SIZES_PX:
        changes = defaultdict(list)
        for original, reference in zip(originals, references, strict=True):
            scale = field_px / original.field_px
            values = measure_without_nulling(cv2.resize(original.rgb, None, None, scale, scale, cv2.INTER_AREA))
            for name, value in values.items():
                changes[name].append((value - reference[name]) / (reference[name] if name in RELATIVE_MEASURES else 1))
        yield [
            *(
                field_px,
                float(np.sqrt(np.nanmean(np.square(changes["avr"])))),
                np.nanmean(changes["fractal_dimension"]),
            ),
            *(f"{np.nanmean(changes[name]):+.0%}" for name in RELATIVE_MEASURES),
        ]


def are_masks_rejected(rgb: Pixels, av: Pixels, disc: Pixels) -> bool:
    try:
        validate_masks(build_graph(rgb, read_masks({"av": av, "disc": disc}, rgb.shape)))
    except InputError:
        return True
    return False


def tabulate_masks(data_directory: Path) -> Rows:
    rejections = defaultdict(list)
    for directory in (data_directory / dataset for dataset in MASK_DATASETS):
        for index, image_id in enumerate(read_image_ids(directory, "test")):
            rgb = read_photograph(find_photograph_path(directory, image_id)).rgb
            av, disc = (read_photograph(directory / role / f"{image_id}.png").rgb for role in ("av", "disc"))
            rejections["As the graders drew it"].append(are_masks_rejected(rgb, av, disc))
            if index < PHOTOGRAPHS_PER_DATASET:
                for name, alter in MASK_MISMATCHES.items():
                    rejections[name].append(are_masks_rejected(rgb, *alter(av, disc)))
    yield ["Mask", "Tried", "Rejected"]
    yield from ([name, len(outcomes), sum(outcomes)] for name, outcomes in rejections.items())


def generate_tables(data: Path) -> Tables:
    originals = [
        original
        for dataset in ALTERED_DATASETS
        for original in islice(iterate_originals(data / dataset), PHOTOGRAPHS_PER_DATASET)
    ]
    yield "altered", tabulate_alterations(originals)
    yield "resolution", tabulate_resolutions(originals)
    yield "masks", tabulate_masks(data)


if __name__ == "__main__":
    run_benchmark(__doc__, generate_tables)
