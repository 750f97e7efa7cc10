"""Run by peers.py in the peers' own environment: python peer_runner.py vascx|pvbm CASE.npz... prints JSON lines."""

import json
import sys
import time
import warnings
from typing import Any

import numpy as np


def run_vascx(case: dict[str, Any]) -> dict[str, Any]:
    import vascx.fundus.feature_sets  # noqa: F401 - registers the sets
    from vascx.fundus.layer import VesselTreeLayer
    from vascx.fundus.retina import Retina
    from vascx.fundus.vessels_layer import FundusVesselsLayer
    from vascx.shared.features import FeatureSet

    layers = {name: VesselTreeLayer(name, case[name]) for name in ("arteries", "veins")}
    layers["vessels"] = FundusVesselsLayer(name="vessels", mask=case["arteries"] | case["veins"])
    retina = Retina(case["disc"], case["rgb"], layers, tuple(case["fovea"]), roi_mask=case["field"])
    return retina.calc_features(FeatureSet.get_by_name("full_v3"))


def run_pvbm(case: dict[str, Any]) -> dict[str, Any]:
    from PVBM.CentralRetinalAnalysis import CREVBMs
    from PVBM.FractalAnalysis import MultifractalVBMs
    from PVBM.GeometryAnalysis import GeometricalVBMs
    from skimage.morphology import skeletonize

    sys.setrecursionlimit(100_000)
    rows, columns = np.nonzero(case["disc"])
    x = int(columns.mean())
    y = int(rows.mean())
    radius = int(np.sqrt(len(rows) / np.pi))
    distance_in_radii = np.hypot(*np.ogrid[-y : case["disc"].shape[0] - y, -x : case["disc"].shape[1] - x]) / radius
    for name in ("arteries", "veins"):
        mask = case[name] * (distance_in_radii > 1).astype(float)
        skeleton = skeletonize(mask > 0).astype(float)
        zone = (distance_in_radii > 2) & (distance_in_radii < 3)
        GeometricalVBMs().compute_geomVBMs(mask, skeleton, x, y, radius)
        CREVBMs().compute_central_retinal_equivalents(mask * zone, skeleton * zone, x, y, radius, name == "arteries")
        MultifractalVBMs().compute_multifractals(mask)
    return {}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for path in sys.argv[2:]:
        case = dict(np.load(path))
        start = time.process_time()
        values = {"vascx": run_vascx, "pvbm": run_pvbm}[sys.argv[1]](case)
        print(json.dumps({"seconds": time.process_time() - start} | values, default=float), flush=True)
