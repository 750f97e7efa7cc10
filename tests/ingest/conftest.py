from dataclasses import dataclass

import numpy as np
import pytest

from retigraph.analysis.analyse import analyse_graph
from retigraph.analysis.rasterise import rasterise_disc
from retigraph.graph import Scene
from retigraph.ingest.build import build_graph
from retigraph.ingest.reading.photograph import read_photograph
from training.datasets import find_photograph_path


@dataclass(frozen=True)
class Eye:
    """A photograph with its scene, measures and masks. The masks are graders', or model-labelled for the demo."""

    rgb: np.ndarray
    scene: Scene
    values: dict
    av: np.ndarray
    disc: np.ndarray


@pytest.fixture(scope="session", params=["demo", "DRIVE/01", "GAVE/g_003"])
def eye(request, photograph, graph):
    if request.param == "demo":
        analysis = analyse_graph(graph)
        av = analysis.rasterise_labels().av
        return Eye(photograph, graph.scene, analysis.image, av, rasterise_disc(analysis.vasculature))
    dataset, image_id = request.param.split("/")
    directory = request.getfixturevalue("data") / dataset
    rgb = read_photograph(find_photograph_path(directory, image_id)).rgb
    av, disc = (read_photograph(directory / role / f"{image_id}.png").rgb for role in ("av", "disc"))
    public_graph = build_graph(rgb)
    return Eye(rgb, public_graph.scene, analyse_graph(public_graph).image, av, disc[..., 0].copy())
