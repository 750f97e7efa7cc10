"""Agreement between the disc-centred and the macula-centred photograph of one eye, in DeepDRiD-full.

`benchmarks.reliability` prints these tables.
"""

import numpy as np
import pandas as pd

from benchmarks.common import Rows
from benchmarks.photographs import Photographs
from retigraph.analysis.measures.regions import MEASURE_NAMES

MIN_PAIR_COUNT = 10  # for a region to count as shown by both fields


def pair_fields(photographs: Photographs) -> list[tuple[str, str]]:
    """Return the ids of the disc-centred and the macula-centred photograph of each eye that has both, gradable."""
    centring = photographs.gradable_values["centred_on"]
    ids = {(str(image_id)[:-1], landmark): str(image_id) for image_id, landmark in centring.items()}
    eyes = sorted({eye for eye, _ in ids if (eye, "disc") in ids and (eye, "macula") in ids})
    return [(ids[eye, "disc"], ids[eye, "macula"]) for eye in eyes]


def compare_fields(disc_centred: pd.Series, macula_centred: pd.Series) -> dict[str, float]:
    """Return the `pair_count`, the absolute mean difference in pooled SDs (`shift`) and the `correlation`."""
    pairs = pd.DataFrame({"disc": disc_centred.to_numpy(float), "macula": macula_centred.to_numpy(float)}).dropna()
    if len(pairs) < MIN_PAIR_COUNT or not (pairs.nunique() > 1).all():
        return {"pair_count": len(pairs), "shift": np.nan, "correlation": np.nan}
    return {
        "pair_count": len(pairs),
        "shift": abs((pairs["disc"] - pairs["macula"]).mean()) / np.sqrt(pairs.var().mean()),
        "correlation": pairs["disc"].corr(pairs["macula"]),
    }


def tabulate_regions(photographs: Photographs) -> Rows:
    """Yield the median shift and correlation of each regional measure, and those of whole-field density."""
    field_ids = list(zip(*pair_fields(photographs), strict=True))
    disc, macula = (pd.concat(photographs.get_result(each).table("regions") for each in ids) for ids in field_ids)
    yield ["Measure", "Regions", "Median shift, SDs", "Largest shift", "Median r"]
    for measure in MEASURE_NAMES[1:]:
        columns = [table[measure].astype(float) for table in (disc, macula)]
        if measure.endswith("tortuosity"):
            columns = [np.log(column - 1) for column in columns]
        is_region = (disc["name"].to_numpy() == name for name in disc["name"].unique())
        regions = pd.DataFrame([compare_fields(columns[0][rows], columns[1][rows]) for rows in is_region]).dropna()
        statistics = (regions["shift"].median(), regions["shift"].max(), regions["correlation"].median())
        yield [f"`{measure}`", len(regions), *(f"{value:.2f}" for value in statistics)]
    whole = compare_fields(*(photographs.values["vessel_density"][list(ids)] for ids in field_ids))
    yield ["The whole field's `vessel_density`", "", f"{whole['shift']:.2f}", "", f"{whole['correlation']:.2f}"]


def tabulate_fovea(photographs: Photographs) -> Rows:
    """Yield how often the disc-to-fovea distance is measured in each field."""
    field_ids = zip(*pair_fields(photographs), strict=True)
    disc, macula = (photographs.values["disc_fovea_distance_dd"][list(ids)] for ids in field_ids)
    yield ["Eyes", "Measured when macula-centred", "When disc-centred"]
    yield [len(disc), macula.count(), disc.count()]
