"""Masks and overlays of an analysed image."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from retigraph.analysis.corrections import build_corrected_vasculature
from retigraph.analysis.measures.zones import ZONE_B_DD
from retigraph.analysis.rasterise import LabelMaps, rasterise_disc, rasterise_labels
from retigraph.analysis.vasculature import Vasculature
from retigraph.cohort.cameras.estimation import NOMINAL_DISC_DIAMETER_UM
from retigraph.core.arrays import Column, Pixels, Points
from retigraph.core.curves import normalise_vectors
from retigraph.core.errors import InputError
from retigraph.core.options import DEFAULT_METHOD
from retigraph.graph import LABELS
from retigraph.ingest.reading.inputs import compute_checksum
from retigraph.ingest.reading.photograph import read_photograph
from retigraph.output.canvas import FONT_SIZE_PX, Canvas, Colour, draw_text
from retigraph.output.zone_b_vessels import ZoneBVessel, list_zone_b_vessels
from retigraph.record import Record

# Yellow and sky blue remain distinct with all common colour vision deficiencies, and against a red retina.
LABEL_COLOURS = {"artery": (255, 225, 40), "vein": (70, 190, 255), "unknown": (225, 225, 225)}
WHITE = (255, 255, 255)
GREY = (160, 160, 160)
CUP_COLOUR = (0, 110, 90)
PANEL_SIZE_PX = 1000
CLOSE_UP_RADIUS_DD = 1.85
LEGEND_WIDTH_PX = 440
LINE_HEIGHT_PX = 26
MAX_LEGEND_VESSEL_COUNT = 30


@dataclass(frozen=True)
class LegendLine:
    """One line of the overlay's legend: `text` on the left and `value` on the right."""

    text: str = ""
    value: str = ""
    colour: Colour = WHITE


def convert_to_red_free(rgb: Pixels) -> Pixels:
    """Return the green channel, in which vessels have most contrast, rescaled to the full range of grey."""
    green = rgb[..., 1]
    gain = 235 / max(1, np.percentile(green[::4, ::4], 99.5))
    return cv2.cvtColor(cv2.convertScaleAbs(green, alpha=gain), cv2.COLOR_GRAY2RGB)


def enhance_contrast(rgb: Pixels) -> Pixels:
    """Apply contrast-limited adaptive histogram equalisation to the lightness of `rgb`, preserving hue."""
    lab = cv2.cvtColor(rgb, cv2.COLOR_RGB2LAB)
    lab[..., 0] = cv2.createCLAHE(clipLimit=3.0).apply(lab[..., 0])
    return cv2.cvtColor(lab, cv2.COLOR_LAB2RGB)


VIEWS: dict[str, Callable[[Pixels], Pixels]] = {
    "colour": np.asarray,
    "red-free": convert_to_red_free,
    "contrast": enhance_contrast,
}


def rasterise_result(record: Record) -> LabelMaps:
    """Return each pixel's class and tree, from the record's table of segments."""
    segments = record.tables["segments"]
    tree_ids = np.array([row.get("tree") or 0 for row in segments], int)
    labels = np.array([LABELS.index(row.get("label") or "unknown") for row in segments], int)
    method = record.provenance.method or DEFAULT_METHOD
    return rasterise_labels(build_corrected_vasculature(record), tree_ids, labels, method)


def render_masks(record: Record) -> dict[str, Column]:
    """Return the "av", "trees" and "disc" masks, at the photograph's size."""
    maps = rasterise_result(record)
    return {"av": maps.av, "trees": maps.trees, "disc": rasterise_disc(build_corrected_vasculature(record))}


def encode_image(pixels: Column, extension: str) -> bytes:
    """Encode grey or RGB `pixels` in the format of `extension`, which is ".png" or ".jpg"."""
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels
    return cv2.imencode(extension, bgr, [cv2.IMWRITE_JPEG_QUALITY, 88] if extension == ".jpg" else [])[1].tobytes()


def read_measured_photograph(properties: Mapping[str, Any]) -> Pixels | None:
    """Read the file at `properties["path"]`; return None if it is unreadable or its checksum is not `content`."""
    try:
        path = Path(properties["path"])
        return read_photograph(path).rgb if compute_checksum(path) == properties.get("content") else None
    except OSError, InputError:
        return None


def load_background(record: Record) -> Pixels | None:
    """Return the record's photograph, from its file if it has one; None if that has moved or changed."""
    return read_measured_photograph(vars(record.identity)) if record.identity.path else record.photograph


def trace_landmarks(vasculature: Vasculature) -> list[tuple[Points, Colour]]:
    """Return the closed outlines of the disc, zone B and the cup, each with its colour."""
    if vasculature.disc is None:
        return []
    circle = np.exp(2j * np.pi * np.arange(180) / 180) * vasculature.disc_diameter_px
    outlines = [vasculature.disc.outline, *(vasculature.centre + radius * circle for radius in ZONE_B_DD)]
    cup = [(vasculature.cup.outline, CUP_COLOUR)] if vasculature.cup else []
    return [*((outline, WHITE) for outline in outlines), *cup]


def draw_landmarks(canvas: Canvas, vasculature: Vasculature) -> None:
    """Draw the outlines of `trace_landmarks` on `canvas`."""
    for outline, colour in trace_landmarks(vasculature):
        canvas.draw_lines([outline], colour, is_closed=True)


def resample_photograph(vasculature: Vasculature, photograph: Pixels | None, width_px: int) -> Canvas:
    """Return a canvas that shows the whole `photograph` at a width of `width_px`."""
    scene = vasculature.graph.scene
    scale = width_px / scene.width
    return Canvas.from_photograph(photograph, -0.5 - 0.5j, scale, (width_px, max(1, round(scene.height * scale))))


def render_whole_view(record: Record, vasculature: Vasculature, photograph: Pixels | None, width_px: int) -> Pixels:
    """Render the photograph with the landmarks, and every centreline in its label's colour."""
    canvas = resample_photograph(vasculature, photograph, width_px)
    for row, xy in zip(record.tables["segments"], vasculature.point_groups.split(vasculature.graph.xy), strict=True):
        if row["id"] not in vasculature.dropped:
            canvas.draw_lines([xy], LABEL_COLOURS[row.get("label") or "unknown"])
    draw_landmarks(canvas, vasculature)
    return canvas.pixels


def render_close_up(vasculature: Vasculature, vessels: list[ZoneBVessel], photograph: Pixels | None) -> Image.Image:
    """Render zone B with the measured edges and the tag of each of `vessels`."""
    radius_px = CLOSE_UP_RADIUS_DD * vasculature.disc_diameter_px
    corner = vasculature.centre - radius_px * (1 + 1j)
    canvas = Canvas.from_photograph(photograph, corner, PANEL_SIZE_PX / (2 * radius_px), (PANEL_SIZE_PX, PANEL_SIZE_PX))
    draw_landmarks(canvas, vasculature)
    for vessel in vessels:
        canvas.draw_lines(vessel.edges, get_vessel_colour(vessel))
    image = Image.fromarray(canvas.pixels)
    exits = np.array([vessel.exit_xy for vessel in vessels], complex)
    positions = position_tags(canvas.to_canvas(exits), normalise_vectors(exits - vasculature.centre))
    for vessel, xy in zip(vessels, positions, strict=True):
        draw_text(image, (xy.real, xy.imag), vessel.tag, get_vessel_colour(vessel), "mm")
    return image


def position_tags(anchors: Points, directions: Points) -> list[complex]:
    """Return, for each anchor, the nearest position along its direction at which a tag overlaps no earlier tag."""
    positions: list[complex] = []
    for anchor, direction in zip(anchors.tolist(), directions.tolist(), strict=True):
        xy = anchor + FONT_SIZE_PX * direction
        while any(abs(xy - other) < 1.6 * FONT_SIZE_PX for other in positions):
            xy += 0.2 * FONT_SIZE_PX * (direction or 1)
        positions.append(xy)
    return positions


def get_vessel_colour(vessel: ZoneBVessel) -> Colour:
    """Return the colour of the vessel's label, or grey if it does not enter AVR."""
    return LABEL_COLOURS[vessel.label] if vessel.in_avr else GREY


def build_legend(record: Record, vasculature: Vasculature, vessels: list[ZoneBVessel]) -> list[LegendLine]:
    """Return the overlay's legend: AVR, the cup-to-disc ratio, and the width of each of `vessels`."""
    avr = record.measures.get_number("avr")
    um_per_px = record.measures.get_number("um_per_px")
    scale = um_per_px or NOMINAL_DISC_DIAMETER_UM / vasculature.disc_diameter_px
    lines = [LegendLine("AVR", "none" if avr is None else f"{avr:.3f}")]
    if cup_to_disc := record.measures.get_number("cup_to_disc"):
        lines.append(LegendLine("Cup to disc", f"{cup_to_disc:.2f}"))
    if not record.verdict.gradable:
        lines.append(LegendLine(f"Not gradable: {record.verdict.reason}"))
    lines.append(LegendLine())
    for vessel in vessels:
        if vessel.in_avr or len(vessels) <= MAX_LEGEND_VESSEL_COUNT:
            text = f"{vessel.tag}  {vessel.name}{', excluded' if vessel.excluded else ''}"
            lines.append(LegendLine(text, f"{vessel.width_px * scale:.0f} µm", get_vessel_colour(vessel)))
    if not all(vessel.in_avr for vessel in vessels):
        lines += [LegendLine(), LegendLine("Grey vessels are not in AVR.", colour=GREY)]
    if vessels and not um_per_px:
        lines.append(LegendLine(f"Microns assume a disc of {NOMINAL_DISC_DIAMETER_UM:,} µm.", colour=GREY))
    return lines


def render_overlay(record: Record) -> Pixels:
    """Render, in RGB, the photograph with its centrelines, zone B enlarged with the measured edges, and a legend."""
    vasculature = build_corrected_vasculature(record)
    photograph = load_background(record)
    vessels = list_zone_b_vessels(record, vasculature)
    scene = vasculature.graph.scene
    width_px = min(2 * PANEL_SIZE_PX, max(1, PANEL_SIZE_PX * scene.width // scene.height))
    legend_x = width_px + (PANEL_SIZE_PX if vasculature.disc else 0)
    image = Image.new("RGB", (legend_x + LEGEND_WIDTH_PX, PANEL_SIZE_PX))
    image.paste(Image.fromarray(render_whole_view(record, vasculature, photograph, width_px)))
    if vasculature.disc:
        image.paste(render_close_up(vasculature, vessels, photograph), (width_px, 0))
    for index, line in enumerate(build_legend(record, vasculature, vessels), 1):
        draw_text(image, (legend_x + FONT_SIZE_PX, index * LINE_HEIGHT_PX), line.text, line.colour)
        draw_text(image, (image.width - FONT_SIZE_PX, index * LINE_HEIGHT_PX), line.value, line.colour, "ra")
    return np.asarray(image)


def render_centrelines(record: Record, width_px: int) -> Pixels:
    """Render, in RGB and `width_px` wide, the photograph with its centrelines and landmarks."""
    return render_whole_view(record, build_corrected_vasculature(record), load_background(record), width_px)
