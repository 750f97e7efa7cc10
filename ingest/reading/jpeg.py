"""Read the colour space that a JPEG stream declares in its own markers."""

import re
from collections.abc import Iterator
from typing import Literal

type ColourSpace = Literal["RGB", "YCbCr"]

SEGMENT_HEADER = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])(..)", re.DOTALL)  # marker code and segment length
START_OF_SCAN = 0xDA
JFIF_MARKER = 0xE0
ADOBE_MARKER = 0xEE
FRAME_MARKERS = (0xC0, 0xC1, 0xC2)
ADOBE_TRANSFORMS: dict[bytes, ColourSpace] = {b"\0": "RGB", b"\1": "YCbCr"}


def iterate_segments(stream: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield the marker code and payload of each segment before the first scan, skipping stray bytes between them."""
    position = 0
    while (header := SEGMENT_HEADER.search(stream, position)) and header[1][0] != START_OF_SCAN:
        position = header.start(2) + int.from_bytes(header[2])
        yield header[1][0], stream[header.end() : position]


def find_declared_colour_space(stream: bytes) -> ColourSpace | None:
    """Return the colour space of a three-component JPEG's samples, or None if `stream` does not declare one.

    In order of precedence: an Adobe segment's transform flag, components named R, G and B, a JFIF segment, and
    chroma subsampling. An Adobe segment that is too short to contain the flag declares nothing.
    """
    segments = list(iterate_segments(stream))
    for marker, payload in segments:
        if marker == ADOBE_MARKER and payload.startswith(b"Adobe") and payload[11:12] in ADOBE_TRANSFORMS:
            return ADOBE_TRANSFORMS[payload[11:12]]
    frame_header = next((payload for marker, payload in segments if marker in FRAME_MARKERS), b"")
    component_ids = frame_header[6::3]
    sampling_factors = frame_header[7::3]
    if component_ids == b"RGB":
        return "RGB"
    is_jfif = any(marker == JFIF_MARKER and payload.startswith(b"JFIF\0") for marker, payload in segments)
    return "YCbCr" if is_jfif or len(set(sampling_factors)) > 1 else None
