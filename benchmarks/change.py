"""The tables of docs/validation/change.md, from the test splits.

python -m benchmarks.change DATA [--update docs/validation/change.md] [--graphs DIRECTORY]
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from benchmarks.common import Rows, Tables, run_benchmark
from benchmarks.photographs import GRAPHS_HELP, Photographs, analyse_as_result
from retigraph.analysis.matching.comparison import PairComparison, compare_records
from retigraph.core.arrays import Pixels, Points
from retigraph.core.curves import compute_tangents
from retigraph.core.rasters import compute_pixel_positions, sample_bilinear, to_xy_array
from retigraph.ingest.build import build_graph
from retigraph.workflows.result import Result

NARROWING_RATIO = 0.9
ZOOM = 1.3
FIRE_CATEGORIES = {"S": "similar fields", "P": "small overlap", "A": "anatomy changed"}
UNRELATED_PAIR_COUNT = 60  # from each dataset
WIDTH_RATIOS = ("artery_width_ratio", "vein_width_ratio", "avr_ratio")

type IdPair = tuple[str, str]


@dataclass(frozen=True)
class Repeats:
    """The pairs of one dataset in which both photographs are gradable and have an AVR."""

    pair_count: int
    comparisons: list[PairComparison]  # of the pairs that register
    avr_differences: list[float]  # unpaired, for the same pairs


def list_pairs(photographs: Photographs, same_eye: bool, same_person: bool) -> list[IdPair]:
    """Return the pairs of photographs whose eyes and persons are the same or differ, as specified."""
    eye = photographs.identities["eye_id"].to_dict()
    person = photographs.identities["person_id"].to_dict()
    return [
        (first, second)
        for first, second in combinations(photographs.ids, 2)
        if (eye[first] == eye[second]) == same_eye and (person[first] == person[second]) == same_person
    ]


def read_landmarks(fire: Photographs, categories: Iterable[str]) -> dict[IdPair, Points]:
    """Return the points that FIRE's authors marked in each pair of `categories`, with shape (2, point_count)."""
    table = pd.read_csv(fire.directory / "points.csv")
    table = table[table["first"].isin(fire.ids) & table["pair"].str[0].isin(categories)]
    return {
        (str(first), str(second)): np.array([rows["x1"] + 1j * rows["y1"], rows["x2"] + 1j * rows["y2"]])
        for (first, second), rows in table.groupby(["first", "second"])
    }


def tabulate_registration(fire: Photographs) -> Rows:
    """Yield the landmark error of the registration in each category of FIRE."""
    yield ["FIRE pairs", "Registered", "Mean landmark error, px", "Worst pair"]
    for categories, title in (*FIRE_CATEGORIES.items(), ("".join(FIRE_CATEGORIES), "all")):
        landmarks = read_landmarks(fire, list(categories))
        errors = pd.Series(
            np.abs(comparison.warp(first_xy) - second_xy).mean()
            for pair, (first_xy, second_xy) in landmarks.items()
            if (comparison := fire.get_comparison(*pair))
        )
        yield [title, f"{len(errors)} of {len(landmarks)}", f"{errors.mean():.2f}", f"{errors.max():.1f}"]


def compare_repeats(photographs: Photographs, pairs: Iterable[IdPair]) -> Repeats:
    """Compare those of `pairs` in which both photographs are gradable and have an AVR."""
    avr = photographs.gradable_values["avr"].dropna().to_dict()
    usable = [(first, second) for first, second in pairs if first in avr and second in avr]
    registered = {pair: comparison for pair in usable if (comparison := photographs.get_comparison(*pair))}
    return Repeats(len(usable), list(registered.values()), [avr[second] - avr[first] for first, second in registered])


def compute_rms(values: Iterable[float]) -> float:
    """Return the root mean square of `values`."""
    return float(np.sqrt(np.mean(np.square(list(values)))))


def tabulate_noise(datasets: dict[str, Repeats]) -> Rows:
    """Yield the root mean square of the changes between repeat photographs."""
    yield ["Repeats", "Registered", "AVR, unpaired", "AVR, paired", "Artery width", "Vein width", "Tortuosity"]
    for title, repeats in datasets.items():
        values = pd.DataFrame([comparison.values for comparison in repeats.comparisons])
        yield [
            title,
            f"{len(values)} of {repeats.pair_count}",
            compute_rms(repeats.avr_differences),
            compute_rms(values["avr_change"].dropna()),
            *(f"{compute_rms(values[name].dropna() - 1):.1%}" for name in WIDTH_RATIOS[:2]),
            f"{compute_rms(values['tortuosity_change'].dropna()):.5f}",
        ]


def format_coverage(rows: Sequence[Mapping[str, Any]], name: str) -> str:
    """Format the fraction of `rows` whose interval for `name` contains no change."""
    unchanged = 1 if name.endswith("ratio") else 0
    is_covered = [row[f"{name}_low"] <= unchanged <= row[f"{name}_high"] for row in rows if row[name] is not None]
    return f"{np.mean(is_covered):.0%}"


def tabulate_coverage(datasets: dict[str, Repeats]) -> Rows:
    """Yield the coverage of the 95% intervals between repeat photographs."""
    yield ["Repeats", "AVR", "Artery width", "Vein width", "Tortuosity", "Named vessel's width", "Its tortuosity"]
    for title, repeats in datasets.items():
        eyes = [comparison.values for comparison in repeats.comparisons]
        vessels = [row for comparison in repeats.comparisons for row in comparison.matches if row["name"]]
        yield [
            title,
            *(format_coverage(eyes, name) for name in ("avr_change", *WIDTH_RATIOS[:2], "tortuosity_change")),
            *(format_coverage(vessels, name) for name in ("width_ratio", "tortuosity_change")),
        ]


def narrow_arteries(rgb: Pixels, result: Result) -> Pixels:
    """Return `rgb` with each artery of `result` narrowed by `NARROWING_RATIO`, and its background stretched to fit."""
    vasculature = result.build_vasculature()
    groups = vasculature.point_groups
    xy = vasculature.graph.xy
    is_artery = groups.repeat(np.array([row["label"] == "artery" for row in result.tables["segments"]]))
    width = groups.repeat(vasculature.mask_width_px)
    source = compute_pixel_positions(rgb.shape).ravel()
    distance, nearest = KDTree(to_xy_array(xy)).query(to_xy_array(source), distance_upper_bound=3 * width.max())
    is_near = np.isfinite(distance)
    nearest = nearest[is_near]
    normal = 1j * compute_tangents(xy, groups)[nearest]
    offset = ((source[is_near] - xy[nearest]) * normal.conj()).real
    weight = np.clip((2.5 - distance[is_near] / width[nearest]) / 1.25, 0, 1) * is_artery[nearest]
    source[is_near] += normal * offset * (1 / NARROWING_RATIO - 1) * weight
    source = source.reshape(rgb.shape[:2])
    return cv2.remap(rgb, source.real.copy(), source.imag.copy(), cv2.INTER_LANCZOS4).astype(np.uint8)


def simulate_other_camera(rgb: Pixels, _: Result) -> Pixels:
    """Return `rgb` upside down and magnified by `ZOOM`, in a circular field."""
    side = min(rgb.shape[:2])
    offset = compute_pixel_positions((side, side)) - side / 2 * (1 + 1j)
    resampled = sample_bilinear(rgb, complex(*rgb.shape[1::-1]) / 2 - offset / ZOOM)
    return np.rint(resampled * (np.abs(offset) < 0.49 * side)[..., None]).astype(np.uint8)


def tabulate_known_changes(photographs: Photographs) -> Rows:
    """Yield the width ratios after an alteration of each eye's second photograph, over those without it."""
    alterations: dict[str, Callable[[Pixels, Result], Pixels]] = {
        f"Arteries narrowed to {NARROWING_RATIO}": narrow_arteries,
        f"Upside down, and zoomed by {ZOOM}": simulate_other_camera,
    }
    pairs = [(ids[0], ids[1]) for ids in photographs.identities.groupby("eye_id").groups.values()]
    yield ["Change made to the photograph", "Registered", "Artery width", "Vein width", "AVR"]
    for title, alter in alterations.items():
        rows = []
        for first, second in pairs:
            altered = build_graph(alter(photographs.read_pixels(second), photographs.get_result(second)))
            after = compare_records(photographs.get_result(first), analyse_as_result(altered))
            if after and (before := photographs.get_comparison(first, second)):
                rows.append([after.values[name] / before.values[name] for name in WIDTH_RATIOS])
        ratios = pd.DataFrame(rows, columns=WIDTH_RATIOS)
        cells = (f"{ratios[name].mean():.3f} ± {ratios[name].std():.3f}" for name in WIDTH_RATIOS)
        yield [title, f"{len(rows)} of {len(pairs)}", *cells]


def tabulate_refusals(datasets: Iterable[Photographs]) -> Rows:
    """Yield how many pairs of different eyes fail to register."""
    yield ["Different eyes", "Refused"]
    for photographs in datasets:
        unrelated = list_pairs(photographs, same_eye=False, same_person=False)
        sample = [unrelated[index] for index in np.random.default_rng(0).permutation(len(unrelated))]
        fellow_eyes = list_pairs(photographs, same_eye=False, same_person=True)
        for title, pairs in (("one person's two", fellow_eyes), ("at random", sample[:UNRELATED_PAIR_COUNT])):
            if pairs:
                refused_count = sum(photographs.get_comparison(*pair) is None for pair in pairs)
                yield [f"{photographs.directory.name}, {title}", f"{refused_count} of {len(pairs)}"]


def build_tables(data: Path, graphs: Path | None) -> Tables:
    """Yield each table with its name. `data` is the directory of datasets, and `graphs` that of cached graphs."""
    fire, mexico, ridb = (Photographs(data / name, graphs) for name in ("FIRE", "Mexico", "RIDB"))
    yield "registration", tabulate_registration(fire)
    repeats = {
        "RIDB": compare_repeats(ridb, list_pairs(ridb, same_eye=True, same_person=True)),
        "FIRE, similar fields": compare_repeats(fire, read_landmarks(fire, ["S"])),
        "Mexico": compare_repeats(mexico, list_pairs(mexico, same_eye=True, same_person=True)),
    }
    yield "noise", tabulate_noise(repeats)
    yield "coverage", tabulate_coverage(repeats)
    yield "known changes", tabulate_known_changes(ridb)
    yield "refusals", tabulate_refusals((fire, mexico, ridb))


if __name__ == "__main__":
    cv2.setNumThreads(1)
    run_benchmark(__doc__, build_tables, graphs=GRAPHS_HELP)
