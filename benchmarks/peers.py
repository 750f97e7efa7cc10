"""Compare VascX's values with ours on the same masks: python -m benchmarks.peers DATA --peers PYTHON"""

import json
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np
import pandas as pd

import retigraph
from benchmarks.common import Tables, run_benchmark
from retigraph.analysis.rasterise import rasterise_disc
from retigraph.core.arrays import Pixels
from retigraph.core.rasters import fill_polygon
from retigraph.graph import ARTERY, VEIN, Frame
from retigraph.ingest.reading.field import resample_to_frame
from retigraph.ingest.reading.masks import read_masks
from retigraph.ingest.reading.photograph import read_photograph
from retigraph.output.pictures import rasterise_result
from retigraph.workflows.result import Result
from training.datasets import find_photograph_path, read_image_ids
from training.pack import pad_to_square

VASCX_SIZE_PX = 1024
TYPICAL_FOVEA_DISTANCE_DD = 2.6
VASCX_EXPRESSIONS = {
    "avr": "full_cre_arteries / full_cre_veins",
    "crae_px": "full_cre_arteries",
    "crve_px": "full_cre_veins",
    "artery_mean_curvature": "lw_tort_curv_arteries",
    "artery_branching_angle": "bifangle_arteries",
    "vein_branching_angle": "bifangle_veins",
    "artery_density_zone_c": "vd_disc_full_arteries",
    "vein_density_zone_c": "vd_disc_full_veins",
}


def measure_with_masks(directory: Path, name: str) -> Result:
    """Measure the image `name` with whichever of its A/V and disc masks the dataset has."""
    av, disc = (directory / role / f"{name}.png" if (directory / role).is_dir() else None for role in ("av", "disc"))
    return retigraph.measure(find_photograph_path(directory, name), av=av, disc=disc)


def build_peer_inputs(directory: Path, name: str, peer: str) -> dict[str, Any]:
    """Return the dataset's masks, or ours where it has none. VascX gets them in the square that it works in."""
    result = measure_with_masks(directory, name)
    rgb = read_photograph(find_photograph_path(directory, name)).rgb
    vasculature = result.build_vasculature()
    scene = vasculature.graph.scene
    av_path = directory / "av" / f"{name}.png"
    classes = read_masks({"av": av_path}, rgb.shape).classes if av_path.exists() else None
    if classes is None:
        classes = rasterise_result(result).classes
    masks = {
        "arteries": (classes & ARTERY) > 0,
        "veins": (classes & VEIN) > 0,
        "disc": rasterise_disc(vasculature) > 0,
        "field": fill_polygon(scene.outline, rgb.shape) > 0,
    }
    if peer == "pvbm":
        return masks
    temporal_sign = 1 if result["eye"] == "left" else -1
    typical_fovea = vasculature.centre + TYPICAL_FOVEA_DISTANCE_DD * vasculature.disc_diameter_px * temporal_sign
    fovea = scene.frame.from_photograph(complex(*scene.fovea) if scene.fovea else typical_fovea)
    fovea += complex(VASCX_SIZE_PX - scene.frame.width, VASCX_SIZE_PX - scene.frame.height) / 2
    square_masks = {
        role: resample_to_square(cv2.cvtColor(mask * np.uint8(255), cv2.COLOR_GRAY2RGB), scene.frame)[..., 0] > 127
        for role, mask in masks.items()
    }
    return square_masks | {"rgb": resample_to_square(rgb, scene.frame), "fovea": np.array([fovea.real, fovea.imag])}


def resample_to_square(rgb: Pixels, frame: Frame) -> Pixels:
    return np.asarray(pad_to_square(resample_to_frame(rgb, frame)))


def run_peer(python: Path, peer: str, directory: Path, names: list[str]) -> pd.DataFrame:
    """Run `peer` with the interpreter `python`. Return a row of values for each of `names`, with its CPU `seconds`."""
    with TemporaryDirectory() as scratch:
        paths = [Path(scratch, f"{index}.npz") for index in range(len(names))]
        for name, path in zip(names, paths, strict=True):
            np.savez(path, **build_peer_inputs(directory, name, peer))
        command = [str(python), str(Path(__file__).with_name("peer_runner.py")), peer, *map(str, paths)]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return pd.DataFrame(json.loads(line) for line in output.splitlines() if line.startswith("{"))


def build_tables(data: Path, peers: Path) -> Tables:
    directory = data / "HRF"
    names = read_image_ids(directory, "test") + read_image_ids(directory, "train")[:9]
    vascx = run_peer(peers, "vascx", directory, names)
    results = [measure_with_masks(directory, name) for name in names]
    ours = pd.DataFrame(result.values for result in results)
    pixel_sizes = np.array([result.build_vasculature().graph.scene.frame.pixel_size for result in results])
    rows: list[list[object]] = [["Ours", "VascX's", "Our mean", "Its mean", "Pearson r"]]
    for name, expression in VASCX_EXPRESSIONS.items():
        values = vascx.eval(expression).astype(float) * (pixel_sizes if name.endswith("_px") else 1)
        correlation = ours[name].astype(float).corr(values)
        rows.append([f"`{name}`", f"`{expression}`", ours[name].mean(), values.mean(), f"{correlation:.2f}"])
    yield "vascx", rows


if __name__ == "__main__":
    run_benchmark(__doc__, build_tables, peers="the Python of an environment that has VascX and PVBM")
