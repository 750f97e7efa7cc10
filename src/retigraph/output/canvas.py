"""Drawing of lines and text on a rescaled part of a photograph."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from retigraph.core.arrays import Pixels, Points
from retigraph.core.rasters import SUBPIXEL_BITS, to_fixed_point

type Colour = tuple[int, int, int]

FONT_SIZE_PX = 18
MIN_UNFILTERED_SCALE = 0.7  # a photograph that is reduced more is blurred first, to prevent aliasing


@dataclass(frozen=True)
class Canvas:
    """An RGB image on which lines are drawn in the photograph's pixel coordinates."""

    pixels: Pixels
    corner: complex  # the position in the photograph of the canvas's top left corner
    scale: float  # canvas pixels per pixel of the photograph

    @classmethod
    def from_photograph(cls, photograph: Pixels | None, corner: complex, scale: float, size: tuple[int, int]) -> Self:
        """Resample `photograph` to a canvas of `size` (width, height). The canvas is black if `photograph` is None."""
        if photograph is None:
            return cls(np.zeros((*size[::-1], 3), np.uint8), corner, scale)
        if scale < MIN_UNFILTERED_SCALE:
            photograph = cv2.blur(photograph, (2 * round(0.5 / scale) + 1,) * 2)
        shift = -corner * scale - 0.5 - 0.5j
        matrix = np.array([[scale, 0, shift.real], [0, scale, shift.imag]])
        return cls(cv2.warpAffine(photograph, matrix, size, flags=cv2.INTER_CUBIC), corner, scale)

    def to_canvas(self, xy: Points) -> Points:
        """Convert positions in the photograph to positions on the canvas."""
        return (xy - self.corner) * self.scale - 0.5 - 0.5j

    def draw_lines(self, lines: list[Points], colour: Colour, is_closed: bool = False) -> None:
        """Draw `lines` one pixel wide, so that the vessels under them remain visible."""
        polylines = [to_fixed_point(self.to_canvas(line)) for line in lines]
        cv2.polylines(self.pixels, polylines, is_closed, colour, 1, cv2.LINE_AA, SUBPIXEL_BITS)


@cache
def load_font() -> ImageFont.FreeTypeFont:
    """Load Matplotlib's default font, because Pillow's has no µ."""
    from matplotlib import get_data_path

    return ImageFont.truetype(Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), FONT_SIZE_PX)


def draw_text(image: Image.Image, xy: tuple[float, float], text: str, colour: Colour, anchor: str = "la") -> None:
    """Draw `text` with a black outline. `anchor` is one of Pillow's text anchors."""
    ImageDraw.Draw(image).text(xy, text, colour, load_font(), anchor, stroke_width=2, stroke_fill="black")
