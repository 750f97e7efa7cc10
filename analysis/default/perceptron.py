"""The default method's weights, which training/fit_graph.py fits, and the perceptron that uses them."""

import json
from functools import cache
from importlib.resources import files
from types import ModuleType

import numpy as np

from retigraph.core.arrays import Bools, Floats

type Weights = dict[str, Floats]
type Features = dict[str, Floats | Bools | float]  # columns by feature name; a scalar is a constant column


@cache
def read_named_weights() -> dict[str, dict[str, float | list[float]]]:
    """Read weights.json: for each array, its rows by the name of their feature, hidden unit or output."""
    return json.loads(files("retigraph.analysis.default").joinpath("weights.json").read_text(encoding="utf-8"))


@cache
def load_weights() -> Weights:
    """Return the arrays of weights.json by name."""
    return {name: np.array(list(rows.values())) for name, rows in read_named_weights().items()}


def stack_features(features: Features) -> Floats:
    """Stack the columns of `features` along a new last axis."""
    return np.stack(np.broadcast_arrays(*features.values()), axis=-1, dtype=float)


def apply_perceptron(name: str, features: Floats, weights: Weights, xp: ModuleType = np) -> Floats:
    """Map `features`, shape (..., inputs), to (..., outputs) through the one ReLU layer of the perceptron `name`."""
    hidden = (xp.asarray(features) @ weights[f"{name}_in"] + weights[f"{name}_bias"]).clip(0)
    return hidden @ weights[f"{name}_out"].T
