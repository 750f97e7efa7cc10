from dataclasses import replace

import numpy as np
import pytest

from retigraph.core.curves import RaggedIndex
from retigraph.graph import FEATURE_COUNT, POINT, Disc, Frame


@pytest.fixture
def make_graph(graph):
    """Return a function that builds a graph from straight segments, each (start, end, width, green level).

    The background is uniform, and the disc has its centre at 0 and a diameter of 100.
    """

    field = ((-500, -350), (450, -350), (450, 350), (-500, 350))
    frame = Frame(-500, -500, 524, 524, 1024, 1024)
    scene = replace(graph.scene, disc=Disc(0, 0, 100), frame=frame, field=field, fovea=None)

    def build_graph_from_segments(*segments):
        junctions = list(dict.fromkeys(xy for segment in segments for xy in segment[:2]))
        lines = [np.linspace(start, end, int(abs(end - start) / 2.5) + 2) for start, end, *_ in segments]
        groups = RaggedIndex.from_parts(lines)
        width, green = np.array([segment[2:] for segment in segments], float).reshape(-1, 2).T
        points = np.zeros(len(groups.group_ids), POINT)
        points["xy"] = np.concatenate([[], *lines])
        points["width"] = points["extent"] = groups.repeat(width)
        points["green"] = groups.repeat(green)
        points["red"] = groups.repeat(green) + 80
        points["surround"] = points["ring"] = 130
        points["vessel"] = 255
        features = np.zeros((len(groups), FEATURE_COUNT), "f4")
        features[:, 2] = green
        features[:, 10] = width
        features[:, 12] = 210  # blurred red
        ends = np.array([[junctions.index(xy) for xy in segment[:2]] for segment in segments], int)
        return replace(
            graph,
            scene=scene,
            junctions=np.array(junctions, complex),
            ends=ends.reshape(-1, 2),
            point_groups=groups,
            points=points,
            features=features,
        )

    return build_graph_from_segments
