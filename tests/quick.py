"""Make commands fast in tests: no worker processes, and each photograph's graph is built only once."""

import zlib
from dataclasses import replace
from functools import cache

import pytest
from PIL import Image

from retigraph.analysis.rasterise import AV_COLOURS
from retigraph.ingest import build
from tests.phantoms import draw_phantom, make_branched_star

UNPATCHED_BUILD_GRAPH = build.build_graph
GRAPHS_BY_CHECKSUM = {}
PHANTOM_MASKS_BY_CHECKSUM = {}


def map_in_process(function, items, *_):
    return ((item, function(item)) for item in items)


def build_cached_graph(photograph, masks):
    """Replace `build_graph`. A phantom's graph comes from its true masks, as if the segmentation were perfect."""
    masks_by_role = {"vessels": masks.vessels, "av": masks.classes, "disc": masks.disc}
    given = tuple(role for role, mask in masks_by_role.items() if mask is not None)
    checksum = zlib.crc32(photograph.tobytes())
    if given and checksum not in PHANTOM_MASKS_BY_CHECKSUM:
        return UNPATCHED_BUILD_GRAPH(photograph, masks)
    if checksum not in GRAPHS_BY_CHECKSUM:
        GRAPHS_BY_CHECKSUM[checksum] = UNPATCHED_BUILD_GRAPH(photograph, PHANTOM_MASKS_BY_CHECKSUM.get(checksum, masks))
    graph = GRAPHS_BY_CHECKSUM[checksum]
    return replace(graph, scene=replace(graph.scene, given=given))


@pytest.fixture(autouse=True)
def use_fast_pipeline(monkeypatch):
    monkeypatch.setattr("retigraph.workflows.jobs.pool.map_in_order", map_in_process)
    monkeypatch.setattr(build, "build_graph", build_cached_graph)


@cache
def get_phantom(person, side=512):
    """Return the photograph and masks of the subject number `person`. They pass the quality gate."""
    photograph, masks = draw_phantom(make_branched_star(7 + 9 * person), side)
    PHANTOM_MASKS_BY_CHECKSUM[zlib.crc32(photograph.tobytes())] = masks
    return photograph, masks


def write_photograph(path, person, side=512):
    return write_image(path, get_phantom(person, side)[0])


def write_av_mask(path, person):
    return write_image(path, AV_COLOURS[get_phantom(person)[1].classes])


def write_disc_mask(path, person):
    return write_image(path, get_phantom(person)[1].disc)


def write_image(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, compress_level=0)
    return path
