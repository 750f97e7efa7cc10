"""Repeatability of the measures between photographs of one eye. `benchmarks.reliability` prints these tables."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from benchmarks.common import Rows
from benchmarks.photographs import Photographs
from retigraph.analysis.measures.calibre.equivalents import compute_hubbard_equivalent
from retigraph.catalogue.vasculature import CLASS_PLURALS
from retigraph.cohort.cameras.estimation import NOMINAL_DISC_DIAMETER_UM

CLASS_MEASURES = (
    *("tortuosity", "tortuosity_zone_c", "mean_curvature"),
    *("arcade_angle", "branching_angle", "branching_coefficient"),
)
REPORTED_MEASURES = (
    *("avr", "crae_px", "crve_px", "avr_zone_c", "avr_hubbard"),
    *(f"{label}_{name}" for name in CLASS_MEASURES for label in CLASS_PLURALS),
    *("vessel_density", "fractal_dimension", "bifurcations", "disc_fovea_distance_dd", "disc_fovea_angle"),
    "cup_to_disc",
)
SIGNED_MEASURES = ("disc_fovea_angle",)
ARCADE_NAMES = [f"{side} temporal {label}" for label in CLASS_PLURALS for side in ("superior", "inferior")]
ARCADE_RING_DD = 2.0
MAX_ARCADE_DISTANCE_DD = 0.1  # at that ring, between two arcades that are the same vessel

type Datasets = dict[str, Photographs]


def compute_icc(values: pd.Series, eye_ids: pd.Series) -> float:
    """Return ICC(1,1) of `values` grouped by `eye_ids`, allowing for unequal group sizes; NaN if it is undefined."""
    known = values.dropna().astype(float)
    groups = known.groupby(eye_ids)
    sizes = groups.size()
    if len(sizes) < 2 or len(known) == len(sizes) or known.nunique() < 2:
        return np.nan
    between = (sizes * (groups.mean() - known.mean()) ** 2).sum() / (len(sizes) - 1)
    within = (groups.var().fillna(0) * (sizes - 1)).sum() / (len(known) - len(sizes))
    effective_size = (len(known) - (sizes**2).sum() / len(known)) / (len(sizes) - 1)
    return float((between - within) / (between + (effective_size - 1) * within))


def compute_cv(values: pd.Series, eye_ids: pd.Series) -> float:
    """Return the within-eye coefficient of variation, from the pooled variance of the logarithm of `values`."""
    groups = np.log(values.dropna().astype(float)).groupby(eye_ids)
    degrees_of_freedom = groups.size() - 1
    if not degrees_of_freedom.any():
        return np.nan
    return float(np.sqrt((groups.var() * degrees_of_freedom).sum() / degrees_of_freedom.sum()))


def format_repeatability(rows: pd.DataFrame, name: str) -> str:
    """Format the ICC and CV of column `name`. A tortuosity's CV is of its excess over 1; a signed value has none."""
    values = rows[name].astype(float) - ("tortuosity" in name)
    icc = f"{compute_icc(values, rows['eye_id']):.2f}"
    return icc if name in SIGNED_MEASURES else f"{icc}, {compute_cv(values, rows['eye_id']):.1%}"


def compute_hubbard_avr(row: pd.Series) -> float:
    """Return the Parr-Hubbard AVR of one photograph, at the scale that its own disc gives."""
    if pd.isna(row["avr"]):
        return np.nan
    um_per_px = NOMINAL_DISC_DIAMETER_UM / row["disc_diameter_px"]
    crae, crve = (
        compute_hubbard_equivalent([width * um_per_px for width in row[f"{label}_widths_px"]], label)
        for label in CLASS_PLURALS
    )
    return crae / crve


def tabulate_image_measures(datasets: Datasets) -> Rows:
    """Yield the ICC and CV of each of `REPORTED_MEASURES` in each dataset."""
    tables = [each.gradable_values for each in datasets.values()]
    tables = [table.assign(avr_hubbard=table.apply(compute_hubbard_avr, axis=1)) for table in tables]
    yield ["ICC, CV", *datasets]
    for name in REPORTED_MEASURES:
        yield [f"`{name}`", *(format_repeatability(table, name) for table in tables)]


def summarise_intervals(photographs: Photographs) -> dict[str, str]:
    """Return the size of one dataset and the coverage of its AVR intervals, by row title."""
    known = photographs.gradable_values.dropna(subset="avr").astype({"avr": float})
    eyes = known.groupby("eye_id")["avr"]
    mean_of_others = (eyes.transform("sum") - known["avr"]) / (eyes.transform("size") - 1)
    is_covered = mean_of_others.between(known["avr_low"], known["avr_high"])[mean_of_others.notna()]
    counts = (len(photographs.ids), len(photographs.gradable_values), len(known))
    return {
        "Photographs, gradable, with an AVR": ", ".join(map(str, counts)),
        "SD of AVR between eyes": f"{eyes.mean().std():.3f}",
        "Median width of the interval": f"{(known['avr_high'] - known['avr_low']).median():.3f}",
        "Intervals that contain the mean of the eye's other photographs": f"{is_covered.mean():.0%}",
    }


def collect_arcades(photographs: Photographs) -> pd.DataFrame:
    """Return a row for each named arcade of each gradable photograph, with its `width` at 2 DD and `centreline`."""
    rows = []
    for image_id, eye_id in photographs.gradable_values["eye_id"].items():
        result = photographs.get_result(str(image_id))
        graph = result.build_vasculature().graph
        segment_xy = graph.point_groups.split(graph.xy)
        for row in result.tables["vessels"]:
            if row["name"] in ARCADE_NAMES:
                width = dict(zip(row["distance_dd"], row["profile_px"], strict=True)).get(ARCADE_RING_DD)
                centreline = np.concatenate([segment_xy[segment] for segment in row["segments"]])
                rows.append(row | {"image_id": image_id, "eye_id": eye_id, "width": width, "centreline": centreline})
    return pd.DataFrame(rows)


def check_arcade_identity(photographs: Photographs, arcades: pd.DataFrame) -> Iterator[bool]:
    """Yield, for each arcade named in an eye's first photograph and in a repeat, whether the two coincide at 2 DD."""
    centrelines = arcades.set_index(["image_id", "name"])["centreline"].to_dict()
    for first, *repeats in photographs.gradable_values.groupby("eye_id").groups.values():
        vasculature = photographs.get_result(first).build_vasculature()
        for repeat in repeats:
            if (comparison := photographs.get_comparison(first, repeat)) is None:
                continue
            for name in ARCADE_NAMES:
                if (first, name) in centrelines and (repeat, name) in centrelines:
                    xy = centrelines[first, name]
                    ring_offset = np.abs(xy - vasculature.centre) / vasculature.disc_diameter_px - ARCADE_RING_DD
                    repeat_xy = comparison.warp.invert_points(centrelines[repeat, name])
                    distance_px = np.abs(repeat_xy - xy[np.abs(ring_offset).argmin()]).min()
                    yield distance_px < MAX_ARCADE_DISTANCE_DD * vasculature.disc_diameter_px


def summarise_arcades(photographs: Photographs) -> dict[str, str]:
    """Return the repeatability of one dataset's named temporal arcades, by row title."""
    arcades = collect_arcades(photographs)
    complete_count = (arcades["image_id"].value_counts() == len(ARCADE_NAMES)).sum()
    cells = {
        "All four are named": f"{complete_count / len(photographs.gradable_values):.0%}",
        "The same vessel in a repeat": f"{pd.Series(check_arcade_identity(photographs, arcades)).mean():.0%}",
    }
    for column, title in (("tortuosity", "`tortuosity`"), ("width", "Width at 2 DD")):
        for name in ARCADE_NAMES:
            cells[f"{title}, {name}"] = format_repeatability(arcades[arcades["name"] == name], column)
    taper_iccs = [compute_icc(rows["taper"], rows["eye_id"]) for _, rows in arcades.groupby("name")]
    return cells | {"`taper`: median ICC of the four": f"{np.median(taper_iccs):.2f}"}


def tabulate_by_dataset(datasets: Datasets, summarise: Callable[[Photographs], dict[str, str]]) -> Rows:
    """Yield the cells that `summarise` returns, with a column for each dataset."""
    columns = [summarise(each) for each in datasets.values()]
    yield ["", *datasets]
    for title in columns[0]:
        yield [title, *(column[title] for column in columns)]


def tabulate_screening(photographs: Photographs) -> Rows:
    """Yield the correlation of tortuosity between fellow eyes in DeepDRiD, and its dependence on quality."""
    rows = photographs.gradable_values.join(photographs.read_table("grades.csv")[["good", "side"]])
    yield ["", "Left against right, r", "Poorer minus better photographs, in SDs"]
    for name in ("artery_tortuosity", "vein_tortuosity"):
        values = np.log(rows[name].astype(float) - 1)  # without the logarithm, one person determines both figures
        eyes = values.groupby([rows["person_id"], rows["side"]]).mean().unstack()
        grade_means = values.groupby(rows["good"]).mean()
        difference = (grade_means[0] - grade_means[1]) / values.std()
        yield [f"`{name}`", f"{eyes['left'].corr(eyes['right']):.2f}", f"{difference:+.2f}"]
