"""Synthetic photographs of known geometry. Lengths are fractions of the image's side, so a design fits any size."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from retigraph.analysis.analyse import analyse_graph
from retigraph.graph import ARTERY, VEIN
from retigraph.ingest.build import build_graph
from retigraph.ingest.reading.masks import Masks

CENTRE = 0.5 + 0.5j  # of the disc and of the field
DISC_DIAMETER = 0.14
FIELD_RADIUS = 0.48
ARTERY_WIDTHS = np.array([110, 100, 90, 80, 70, 60]) * DISC_DIAMETER / 1500
VEIN_WIDTHS = np.array([150, 135, 120, 100, 90, 75]) * DISC_DIAMETER / 1500
TINTS = {ARTERY: (0.92, 0.66, 0.75), VEIN: (0.76, 0.46, 0.68)}  # transmittance of red, green and blue
SUPERSAMPLING = 4


@dataclass
class Vessel:
    path: np.ndarray  # x + iy
    width: float  # or an array with a width per point of `path`
    label: int


def make_ray(degrees, start=0.035, end=0.45, origin=CENTRE):
    """Return a straight path in the direction `degrees`, from the distance `start` to `end` from `origin`."""
    return origin + np.linspace(start, end, 200) * np.exp(1j * np.radians(degrees))


def make_arc(radius, turn, start, degrees=0):
    """Return a circular arc that leaves `start` in the direction `degrees` and turns by `turn` radians."""
    return start + np.exp(1j * np.radians(degrees)) * 1j * radius * (1 - np.exp(1j * np.linspace(0, turn, 200)))


def make_wave(degrees, amplitude, waves):
    """Return a ray displaced sideways by `waves` periods of a sine. It is straight up to the disc's margin."""
    displacement = amplitude * np.sin(2 * np.pi * waves * np.clip(np.linspace(-0.09, 1, 200), 0, 1))
    return make_ray(degrees) + 1j * np.exp(1j * np.radians(degrees)) * displacement


def make_bifurcation(at, turn=0, label=ARTERY):
    """Return a trunk that ends `at` from the centre, and daughters at 30 and -45 degrees, 0.85 and 0.7 as wide."""
    trunk = make_ray(turn, end=at)
    daughters = [
        Vessel(make_ray(turn + angle, 0, 0.17, trunk[-1]), width, label)
        for angle, width in ((30, 0.0102), (-45, 0.0084))
    ]
    return [Vessel(trunk, 0.012, label), *daughters]


def make_star(turn=7):
    """Return six straight arteries, then six straight veins, which alternate around the disc from `turn` degrees."""
    width_order = [0, 3, 4, 1, 2, 5]
    return [
        Vessel(make_ray(turn + 60 * index + 30 * (label == VEIN)), widths[rank], label)
        for label, widths in ((ARTERY, ARTERY_WIDTHS), (VEIN, VEIN_WIDTHS))
        for index, rank in enumerate(width_order)
    ]


def make_branched_star(turn=7):
    """Return `make_star` with two thin branches on each vessel beyond zone B: enough to pass the quality gate."""
    trunks = make_star(turn)
    branches = []
    for trunk in trunks:
        degrees = np.degrees(np.angle(trunk.path[-1] - CENTRE))
        for side, distance in ((1, 0.235), (-1, 0.265)):
            origin = make_ray(degrees, end=distance)[-1]
            bend = make_ray(degrees + 45 * side, 0, 0.035, origin)
            path = np.append(bend[::5], make_ray(degrees + 10 * side, 0, 0.43 - distance, bend[-1]))
            branches.append(Vessel(path, 0.0052, trunk.label))
    return trunks + branches


def rasterise_band(path, width, side):
    """Return the slices of a band's bounding box, and the fraction of each pixel in it that the band covers."""
    normal = 1j * np.gradient(path) / np.abs(np.gradient(path))
    half_width = width / 2 - 0.4 / (SUPERSAMPLING * side)  # a filled polygon includes the pixels on its edge
    outline = np.concatenate([path + normal * half_width, (path - normal * half_width)[::-1]]) * SUPERSAMPLING * side
    xy = np.column_stack([outline.real, outline.imag])
    corner = np.maximum(xy.min(axis=0).astype(int) // SUPERSAMPLING - 1, 0)
    size = np.minimum(xy.max(axis=0).astype(int) // SUPERSAMPLING + 2, side) - corner
    vertices = np.rint((xy - SUPERSAMPLING * corner - 0.5) * 16).astype(np.int32)
    supersampled = cv2.fillPoly(np.zeros(SUPERSAMPLING * size[::-1], np.uint8), [vertices], 255, shift=4)
    box = np.s_[corner[1] : corner[1] + size[1], corner[0] : corner[0] + size[0]]
    return box, cv2.resize(supersampled, size.tolist(), interpolation=cv2.INTER_AREA) / np.float32(255)


def draw_phantom(vessels, side=1024, reflex=0.0, blur=0.8, tints=TINTS, grain=1.0):
    """Return an RGB photograph of `side` pixels square, and its Masks.

    `reflex` is the strength of the central light reflex, from 0 to 1. `blur` is an SD in pixels, and `grain` the SD of
    the noise in grey levels.
    """
    y, x = (np.ogrid[:side, :side][axis].astype(np.float32) / side + 0.5 / side for axis in (0, 1))
    radius = np.abs(x + 1j * y - CENTRE)
    disc = radius < DISC_DIAMETER / 2
    rgb = np.where(disc[..., None], np.float32([250, 205, 130]), np.float32([200, 105, 50]))
    rgb *= (1 - 0.8 * radius**2)[..., None]
    classes = np.zeros((side, side), np.uint8)
    for vessel in vessels:
        box, coverage = rasterise_band(vessel.path, vessel.width, side)
        dither = 0.02 * (np.indices(coverage.shape).sum(axis=0) % 2)  # half of the half-covered pixels count
        classes[box] |= (coverage + dither > 0.51) * np.uint8(vessel.label)
        opacity = np.zeros((side, side), np.float32)
        opacity[box] = coverage
        if reflex:
            reflex_box, reflex_coverage = rasterise_band(vessel.path, vessel.width / 4, side)
            opacity[reflex_box] -= reflex * reflex_coverage
        rgb[box] *= 1 - opacity[box][..., None] * (1 - np.float32(tints[vessel.label]))
    rgb = cv2.GaussianBlur(rgb, (0, 0), blur) + grain * np.random.default_rng(0).standard_normal(rgb.shape, np.float32)
    photograph = (np.clip(rgb + 0.5, 0, 255) * (radius < FIELD_RADIUS)[..., None]).astype(np.uint8)
    return photograph, Masks((classes > 0) * np.uint8(255), classes, disc * np.uint8(255))


def build_phantom_graph(vessels, side=1024, masks=True, **style):
    """Draw `vessels` and ingest the photograph, with its masks if `masks` is true. `style` is for `draw_phantom`."""
    photograph, true_masks = draw_phantom(vessels, side, **style)
    return build_graph(photograph, true_masks if masks else None)


def analyse_as_left_eye(graph, fovea_degrees=0):
    """Analyse a phantom as an upright left eye, with the fovea 2.5 DD from the disc at the angle `fovea_degrees`."""
    fovea = (CENTRE + 2.5 * DISC_DIAMETER * np.exp(1j * np.radians(fovea_degrees))) * graph.scene.width - 0.5 - 0.5j
    return analyse_graph(replace(graph, scene=replace(graph.scene, fovea=(fovea.real, fovea.imag))), known_eye="left")
