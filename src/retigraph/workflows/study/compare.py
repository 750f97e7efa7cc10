"""The Python API for comparing two photographs of one eye."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from retigraph.analysis.matching.comparison import MatchedVessel, PairComparison, UnmatchedVessel, compare_records
from retigraph.core.arrays import Floats
from retigraph.core.errors import InputError
from retigraph.core.rasters import to_xy_array
from retigraph.workflows.result import Result

if TYPE_CHECKING:
    import pandas


class Comparison(PairComparison):
    """The change in one eye between two photographs.

    The values of the whole eye are attributes, such as `avr_change`, `artery_width_ratio` and `error_px`. `values`
    holds them all by name. A value that could not be measured is None, and `missing_reasons` gives the reason.
    """

    def __getattr__(self, name: str) -> Any:
        if name == "values" or name not in self.values:
            raise AttributeError(f"a comparison has no value named {name!r}")
        return self.values[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.values]

    def transform(self, xy: ArrayLike) -> Floats:
        """Map pixel positions from the first photograph to the second.

        Parameters
        ----------
        xy : array_like of shape (n, 2)
            The x and y of each position in the first photograph.

        Returns
        -------
        numpy.ndarray of shape (n, 2)
            The positions in the second photograph. Outside the overlap they are extrapolated.
        """
        coordinates = np.asarray(xy, float)
        if coordinates.ndim != 2 or coordinates.shape[1] != 2:
            raise InputError("xy must be an (n, 2) array of x and y")
        return to_xy_array(self.warp(coordinates @ (1, 1j)))

    @property
    def vessels(self) -> pandas.DataFrame:
        """A row for each vessel that both photographs show, with its id in each and its change."""
        import pandas

        return pandas.DataFrame(self.matches, columns=list(MatchedVessel.__annotations__))

    @property
    def unmatched(self) -> pandas.DataFrame:
        """A row for each vessel that only one photograph shows. `in_view` is whether it lies in the other's field."""
        import pandas

        return pandas.DataFrame(self.unmatched_vessels, columns=list(UnmatchedVessel.__annotations__))


def compare(first: Result, second: Result) -> Comparison:
    """Register two photographs of one eye, match their vessels, and measure the change at corresponding points.

    Parameters
    ----------
    first, second : Result
        From `measure` or `Store.image`. Only their graphs are used. They may differ in camera, zoom, field and
        rotation.

    Returns
    -------
    Comparison
        A change is the second minus the first, and a ratio is the second over the first.

    Raises
    ------
    InputError
        If they show different eyes, or overlap too little.
    """
    if not isinstance(first, Result) or not isinstance(second, Result):
        raise InputError("compare takes two results, as retigraph.measure(photograph) and store.image(...) give them")
    if (pair := compare_records(first, second)) is None:
        raise InputError(
            f"the vessels of {first.identity.image} and {second.identity.image} do not match: "
            "they show different eyes, or share too little of one"
        )
    return Comparison(**vars(pair))
