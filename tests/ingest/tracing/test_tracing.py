"""Tracing and repair on synthetic probability maps, so that the network has no part in the outcome."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
import pytest

from retigraph.analysis.analyse import analyse_graph
from retigraph.core.rasters import sample_nearest
from retigraph.graph import ARTERY, MAX_MASK_LEVEL, VEIN, Disc, Frame
from retigraph.ingest.segmentation.evidence import Evidence
from retigraph.ingest.tracing.centrelines import fit_centrelines
from retigraph.ingest.tracing.mask_encoding import encode_mask
from retigraph.ingest.tracing.pipeline import trace_vessels
from retigraph.ingest.tracing.strands import flatten_strands
from tests.phantoms import CENTRE, DISC_DIAMETER, FIELD_RADIUS, Vessel, build_phantom_graph, make_ray, rasterise_band

SIDE_PX = 1024


@dataclass
class Tracing:
    strands: list
    maps: object
    mask: np.ndarray

    def contains(self, xy):
        """Return whether a centreline, and whether the mask, covers the phantom position `xy`."""
        centrelines = self.maps.to_points(flatten_strands(self.strands)[0])
        pixel = np.complex128(xy * SIDE_PX)
        return bool(np.abs(centrelines - pixel).min() < 3), bool(sample_nearest(self.mask, pixel))

    def get_layers_at(self, xy):
        """Return the layers of the strands that pass the phantom position `xy`."""
        distances = [np.abs(self.maps.to_points(np.array(each.pixels)) - xy * SIDE_PX).min() for each in self.strands]
        return sorted(strand.layer for strand, distance in zip(self.strands, distances, strict=True) if distance < 4)


def rasterise_vessels(vessels):
    coverage = np.zeros((SIDE_PX, SIDE_PX), np.float32)
    for vessel in vessels:
        box, band = rasterise_band(vessel.path, vessel.width, SIDE_PX)
        coverage[box] = np.maximum(coverage[box], band)
    return coverage


@pytest.fixture
def trace(graph):
    """Return a function that traces certain `vessels`, and `faint` ones with a lower probability and artery margin."""
    disc = Disc(SIDE_PX / 2, SIDE_PX / 2, DISC_DIAMETER * SIDE_PX)
    scene = replace(graph.scene, frame=Frame(0, 0, SIDE_PX, SIDE_PX, SIDE_PX, SIDE_PX), disc=disc)
    field = cv2.circle(np.zeros((SIDE_PX, SIDE_PX), np.uint8), (512, 512), int(FIELD_RADIUS * SIDE_PX), 1, cv2.FILLED)

    def trace_phantom(vessels, faint=(), probability=0.62, artery_margin=1.0, hide_veins=False):
        artery, vein = (rasterise_vessels(each for each in vessels if each.label == code) for code in (ARTERY, VEIN))
        certain = np.maximum(artery, vein)
        weak = probability * rasterise_vessels(faint)
        is_vein = (vein > 0) & ~((artery > 0) & hide_veins)
        evidence = Evidence(
            vessel=np.maximum(certain, weak),
            artery=np.where(weak > certain, (1 + artery_margin) / 2, artery > 0).astype(np.float32),
            vein=np.where(weak > certain, (1 - artery_margin) / 2, is_vein).astype(np.float32),
            disc=np.zeros_like(certain),
        )
        return Tracing(*trace_vessels(scene, field, evidence))

    return trace_phantom


@pytest.mark.parametrize(
    ("probability", "artery_margin", "is_kept"), [(0.62, 0.95, True), (0.62, 0.3, False), (0.95, 0.3, True)]
)
def test_terminal_branch_is_removed_only_if_faint_and_of_uncertain_class(trace, probability, artery_margin, is_kept):
    branch = Vessel(make_ray(70, 0, 0.1, CENTRE + 0.25), 0.004, ARTERY)
    tracing = trace([Vessel(make_ray(0), 0.008, ARTERY)], [branch], probability, artery_margin)
    assert tracing.contains(branch.path[120]) == (is_kept, is_kept)
    assert tracing.contains(CENTRE + 0.25) == (True, True)
    assert tracing.contains(CENTRE + 0.4) == (True, True)


@pytest.mark.parametrize(("probability", "artery_margin", "is_kept"), [(0.65, 0.2, False), (0.95, 0.95, True)])
def test_strand_along_the_field_edge_is_kept_only_if_clear(trace, probability, artery_margin, is_kept):
    along_edge = Vessel(CENTRE + 0.471 * np.exp(1j * np.radians(np.linspace(0, 40, 200))), 0.004, ARTERY)
    radial = [Vessel(make_ray(degrees, end=0.471), 0.006, ARTERY) for degrees in (0, 40)]
    tracing = trace(radial, [along_edge], probability, artery_margin)
    assert tracing.contains(along_edge.path[100]) == (is_kept, is_kept)
    assert tracing.contains(CENTRE + 0.46) == (True, True)


@pytest.mark.parametrize(("probability", "strand_count"), [(0.4, 2), (1, 1)])
def test_sharp_corner_is_split_only_in_a_gap(trace, probability, strand_count):
    corner = CENTRE + 0.3
    legs = [Vessel(make_ray(degrees, 0.008, 0.15, corner)[6:], 0.004, ARTERY) for degrees in (180, 90)]
    bend = Vessel(corner + 0.012 * (1j - 1) + 0.012 * np.exp(1j * np.linspace(-np.pi / 2, 0, 30)), 0.004, ARTERY)
    assert len(trace(legs, [bend], probability).strands) == strand_count


def make_shallow_crossing(overlap_length):
    """Return an artery, and a thinner vein that joins it at x = 0.2, follows it and leaves on the other side."""
    corners = CENTRE + np.array([0.08 - 0.07j, 0.2, 0.2 + overlap_length, 0.32 + overlap_length + 0.07j])
    vein_path = np.interp(np.linspace(0, 3, 200), range(4), corners)
    return [Vessel(make_ray(0), 0.008, ARTERY), Vessel(vein_path, 0.005, VEIN)]


def test_vein_hidden_under_an_artery_gets_its_own_strand(trace):
    tracing = trace(make_shallow_crossing(0.08), hide_veins=True)
    assert tracing.get_layers_at(CENTRE + 0.24) == [ARTERY, VEIN]


def test_link_between_two_separate_crossings_is_not_duplicated(trace):
    veins = [Vessel(make_ray(90, -0.1, 0.1, CENTRE + x), 0.005, VEIN) for x in (0.22, 0.25)]
    assert trace([Vessel(make_ray(0), 0.008, ARTERY), *veins]).get_layers_at(CENTRE + 0.235) == [0]


def test_overlapping_vessel_is_not_measured_wider_than_on_either_side(trace):
    tracing = trace(make_shallow_crossing(0.08))
    band = np.abs(np.arange(SIDE_PX)[:, None] - SIDE_PX / 2) < 0.007 * SIDE_PX
    band = band & (np.abs(np.arange(SIDE_PX) - 0.74 * SIDE_PX) < 0.04 * SIDE_PX)
    for plane in (tracing.maps.evidence.vessel, tracing.maps.evidence.artery, tracing.maps.evidence.vein):
        plane[band] = 1  # the network finds both classes across a band that is wider than either vessel
    lines = fit_centrelines(tracing.strands, replace(tracing.maps, mask=tracing.maps.mask | band))
    assert lines.extent[lines.layer == ARTERY].max() < 1.15 * 0.008 * SIDE_PX
    assert lines.extent[lines.layer == VEIN].max() < 1.15 * 0.005 * SIDE_PX


@pytest.mark.parametrize(("is_user_mask", "is_vessel"), [(True, True), (False, False)])
def test_only_the_network_probability_is_calibrated(is_user_mask, is_vessel):
    half = np.full((4, 4), 0.5, np.float32)
    mask = encode_mask(np.ones((4, 4), np.uint8), Evidence(half, 2 * half, 0 * half, 0 * half), is_user_mask)
    assert ((mask >> 4 > MAX_MASK_LEVEL / 2) == is_vessel).all()
    assert (mask & (ARTERY | VEIN) == ARTERY).all()


def test_adjacent_artery_and_vein_are_measured_separately():
    pair = [Vessel(make_ray(0) - 0.004j, 0.008, ARTERY), Vessel(make_ray(0) + 0.006j, 0.012, VEIN)]
    others = [Vessel(make_ray(45 * index), *((0.012, VEIN) if index % 2 else (0.008, ARTERY))) for index in range(1, 8)]
    image = analyse_graph(build_phantom_graph([*pair, *others])).image
    assert image["artery_widths_px"] == pytest.approx([0.008 * SIDE_PX] * 4, rel=0.1)
    assert image["vein_widths_px"] == pytest.approx([0.012 * SIDE_PX] * 5, rel=0.1)


def test_tree_with_a_hidden_trunk_starts_at_its_bifurcation():
    origin = CENTRE + 0.8 * DISC_DIAMETER
    lengths = {30: 0.3, -30: 0.3, 0: 0.25}
    daughters = [Vessel(make_ray(degrees, 0, length, origin), 0.009, ARTERY) for degrees, length in lengths.items()]
    assert analyse_graph(build_phantom_graph(daughters)).image["zone_b_arteries"] == 3
