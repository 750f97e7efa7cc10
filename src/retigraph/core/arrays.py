"""Type aliases for arrays, by content. Functions document the shapes and units."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Bools = NDArray[np.bool_]
type Points = NDArray[np.complexfloating[Any, Any]]  # positions or directions, as x + iy
type Pixels = NDArray[np.uint8]  # a photograph or a mask
type PointSamples = NDArray[np.void]  # of graph.POINT
type Column = NDArray[Any]  # one column of a table, of the type that the catalogue declares
type Table = dict[str, Column]  # NaN or None is null
