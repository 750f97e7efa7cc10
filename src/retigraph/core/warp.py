"""The transform between two photographs of one retina: quadratic, because the retina is curved (Can et al. 2002)."""

from dataclasses import dataclass, replace

import numpy as np

from retigraph.core.arrays import Floats, Points
from retigraph.core.curves import normalise_vectors

NEWTON_ITERATION_COUNT = 6  # the warp is nearly linear, so Newton's method converges quickly


@dataclass(frozen=True)
class Warp:
    """x' + iy' as a polynomial in x and y, which are measured from `centre` in units of `radius`."""

    centre: complex
    radius: float
    coefficients: Points  # (6,) of 1, x, y, x², xy and y²

    @classmethod
    def from_similarity(cls, centre: complex, radius: float, matrix: Floats) -> Warp:
        """Build a translation, rotation and scaling from OpenCV's (2, 3) `matrix`."""
        x_axis, y_axis, translation = np.array([1, 1j]) @ matrix
        mapped_centre = translation + x_axis * centre.real + y_axis * centre.imag
        return cls(centre, radius, np.array([mapped_centre, x_axis * radius, y_axis * radius, 0, 0, 0]))

    def __call__(self, xy: Points) -> Points:
        """Map the points `xy` from the first photograph to the second."""
        x, y = self.normalise_coordinates(xy)
        constant, by_x, by_y, by_xx, by_xy, by_yy = self.coefficients.tolist()
        return constant + x * (by_x + x * by_xx + y * by_xy) + y * (by_y + y * by_yy)

    def normalise_coordinates(self, xy: Points) -> tuple[Floats, Floats]:
        """Return x and y of `xy`, from `centre` and in units of `radius`."""
        return (xy.real - self.centre.real) / self.radius, (xy.imag - self.centre.imag) / self.radius

    def compute_terms(self, xy: Points) -> Floats:
        """Return the monomial that each coefficient multiplies at `xy`, shape (..., 6)."""
        x, y = self.normalise_coordinates(xy)
        return np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=-1)

    def compute_derivative(self, xy: Points, direction: Points | complex) -> Points:
        """Return the derivative of the warp at `xy` along `direction`."""
        return (self(xy + direction) - self(xy - direction)) / 2

    def compute_width_factor(self, xy: Points, tangent: Points) -> Floats:
        """Return the factor by which the warp widens a vessel that has the unit `tangent` at `xy`."""
        mapped_tangent = normalise_vectors(self.compute_derivative(xy, tangent))
        return (mapped_tangent.conj() * self.compute_derivative(xy, 1j * tangent)).imag

    def invert_points(self, target: Points) -> Points:
        """Map the points `target` from the second photograph to the first, by Newton's method."""
        xy = np.full(len(target), self.centre, complex)
        for _ in range(NEWTON_ITERATION_COUNT):
            residual = target - self(xy)
            along_x = self.compute_derivative(xy, 1)
            along_y = self.compute_derivative(xy, 1j)
            step = (residual.conj() * along_y).imag + 1j * (along_x.conj() * residual).imag
            xy = xy + step / (along_x.conj() * along_y).imag
        return xy

    def fit_correspondences(
        self, source: Points, target: Points, normals: Points, weights: Floats, stiffness: float
    ) -> Warp:
        """Return the warp that maps `source` closest to `target`, by least squares with `weights`.

        Each residual counts only along its unit vector in `normals`, because a point may slide along its vessel.
        `stiffness` is a ridge penalty that keeps each coefficient except the translation near its current value,
        where a small overlap leaves it undetermined.
        """
        terms = self.compute_terms(source)
        design = np.hstack([terms * normals.real[:, None], terms * normals.imag[:, None]])
        residuals = ((target - self(source)) * normals.conj()).real
        penalty = np.diag(np.tile([1e-9, *[stiffness] * 5], 2))
        x, y = np.linalg.solve((design.T * weights) @ design + penalty, design.T @ (weights * residuals)).reshape(2, -1)
        return replace(self, coefficients=self.coefficients + x + 1j * y)
