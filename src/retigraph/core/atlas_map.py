"""The format of one image's atlas map: its density, calibre and tortuosity by class on a fixed retinal grid.

An atlas of a cohort is the mean of these maps, so it needs a few kilobytes per image instead of the image's graph.
"""

import zlib

import numpy as np

from retigraph.core.arrays import Floats, Ints, Points

CELL_SIZE_DD = 0.2
ORIGIN_DD = -3.6 - 4.0j  # the inferior nasal corner of the grid
ROW_COUNT = 40  # from inferior to superior
COLUMN_COUNT = 50  # from nasal to temporal
CLASSES = ("artery", "vein")
# Each value is stored as one byte, in these steps: density as a fraction, calibre in DD, and tortuosity as
# sqrt(arc / chord - 1). Byte 0 means that the cell has no value.
QUANTISATION_STEPS = {"density": 1 / 254, "calibre": 0.001, "tortuosity": 0.002}
MEASURES = tuple(QUANTISATION_STEPS)
LAYER_SHAPE = (len(CLASSES), ROW_COUNT, COLUMN_COUNT)


def compute_cell_corners() -> Points:
    """Return the retinal coordinates of the cells' corners, shape (ROW_COUNT + 1, COLUMN_COUNT + 1)."""
    return ORIGIN_DD + CELL_SIZE_DD * (np.arange(COLUMN_COUNT + 1) + 1j * np.arange(ROW_COUNT + 1)[:, None])


def find_cells(retinal_xy: Points) -> Ints:
    """Return the flat index of the cell that contains each position in `retinal_xy`, or -1 outside the grid."""
    offset = (retinal_xy - ORIGIN_DD) / CELL_SIZE_DD
    row = np.floor(offset.imag).astype(int)
    column = np.floor(offset.real).astype(int)
    is_inside = (row >= 0) & (row < ROW_COUNT) & (column >= 0) & (column < COLUMN_COUNT)
    return np.where(is_inside, row * COLUMN_COUNT + column, -1)


def encode_map(layers: dict[str, Floats]) -> bytes:
    """Quantise and compress `layers`, which has an array of `LAYER_SHAPE` for each of `MEASURES`; NaN is no value."""
    codes = [np.minimum(np.rint(layers[name] / step) + 1, 255) for name, step in QUANTISATION_STEPS.items()]
    return zlib.compress(np.nan_to_num(codes).astype(np.uint8).tobytes())


def decode_layer(encoded: bytes, measure: str) -> Floats:
    """Return the layer `measure` of an encoded map, with shape `LAYER_SHAPE` and NaN where a cell has no value."""
    codes = np.frombuffer(zlib.decompress(encoded), np.uint8).reshape(-1, *LAYER_SHAPE)[MEASURES.index(measure)]
    return np.where(codes > 0, (codes - 1.0) * QUANTISATION_STEPS[measure], np.nan)
