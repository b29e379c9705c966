"""Functions through a table's rows, with their derivatives. Points are [count, arguments].

SciPy is imported where it is used: that takes longer than to check a problem with no table.
"""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from pinnrun.arrays import Array
from pinnrun.errors import BadInput
from pinnrun.problem import limits

# "Well outside" is further than the rows' spacing, but at least and at most these shares of their range.
_MARGINS = 0.01, 0.1
# Random rows leave the corners bare for up to this many spacings.
_BARE_CORNER = 2.5
# The pairs of a point and a scattered row that are worked on at once. They fit in the processor's cache.
_PAIRS = 50_000


def snapped(values: Array) -> Array:
    """Values that differ only by rounding become one, so that a grid is seen as such."""
    distinct, which = np.unique(values, return_inverse=True)
    new = np.append(True, np.diff(distinct) > 1e-9 * np.ptp(distinct))
    return distinct[new][np.cumsum(new) - 1][which]


def interpolant(points: Array, values: Array) -> "Interpolant":
    """For distinct points, sorted by their arguments."""
    axes = [np.unique(along) for along in points.T]
    nodes = math.prod(map(len, axes))
    if len(axes) == 1:
        return Curve(points, values, axes)
    few = len(points) <= limits.SCATTERED_ROWS
    # A grid may lack a few nodes. One that is too large to be taken as scattered may lack half, as a ball does.
    if nodes <= len(points) * (1.1 if few else 2):
        if nodes > limits.GRID_NODES:
            raise BadInput(f"its grid has {nodes:,} nodes, and the limit is {limits.GRID_NODES:,}. Thin it out.")
        return Grid(points, values, axes)
    if not few:
        raise BadInput(
            f"its {len(points):,} rows are not on a grid, and the limit for scattered rows is "
            f"{limits.SCATTERED_ROWS:,}. Thin them out, or export them on a grid."
        )
    return Scattered(points, values)


class Interpolant(ABC):
    # Higher derivatives along one argument are zero.
    degree: float = 3

    def __init__(self, points: Array, values: Array) -> None:
        self.points, self.values = points, values
        self.low, self.high = points.min(axis=0), points.max(axis=0)

    @abstractmethod
    def at(self, points: Array, orders: tuple[int, ...]) -> Array:
        """The derivative of these orders, at points within `reach`."""

    @property
    @abstractmethod
    def description(self) -> str: ...

    @property
    @abstractmethod
    def margins(self) -> Array:
        """How far each argument may lie below and above its rows [2, arguments], as shares of their range."""

    @property
    def extent(self) -> tuple[Array, Array]:
        """The box outside which the function is constant."""
        return self.low, self.high

    def check(self) -> None:
        """Refuses rows that would make a wrong function."""
        return

    def shares(self, points: Array) -> Array:
        return (points - self.low) / (self.high - self.low)

    def excess(self, points: Array) -> Array:
        """How far outside the rows each point lies, where 1 is as far as it may. NaN stays NaN."""
        shares = self.shares(points)
        return np.maximum(-shares / self.margins[0], (shares - 1) / self.margins[1]).max(axis=1)

    @cached_property
    def _hull(self) -> Array:
        from scipy.spatial import ConvexHull

        return np.unique(ConvexHull(self.shares(self.points)).equations.round(9), axis=0)

    def _past_hull(self, points: Array) -> Array:
        spacing = len(self.points) ** (-1 / points.shape[1])
        shares, distances = self.shares(points), np.full(len(points), -np.inf)
        for plane in self._hull:
            distances = np.maximum(distances, shares @ plane[:-1] + plane[-1])
        return distances / np.clip(_BARE_CORNER * spacing, _MARGINS[0], 4 * _MARGINS[1])


class Grid(Interpolant):
    """Shape-preserving cubics (Fritsch and Carlson, 1980) along one axis after another, as one tensor B-spline.

    Each coefficient lies between the values at the nodes around it, so the function does too, even across a jump.
    """

    def __init__(self, points: Array, values: Array, axes: list[Array]) -> None:
        super().__init__(points, values)
        self.axes = axes
        self.gaps = math.prod(map(len, axes)) - len(points)

    @property
    def description(self) -> str:
        filled = f", with {self.gaps:,} filled in from their neighbours" * bool(self.gaps)
        return f"a grid of {'×'.join(str(len(axis)) for axis in self.axes)} nodes{filled}"

    @cached_property
    def margins(self) -> Array:
        spacings = np.array([np.diff(axis)[[0, -1]] / np.ptp(axis) for axis in self.axes]).T
        # Values at the centres of a few cells leave half a cell bare.
        return np.maximum(spacings.clip(*_MARGINS), np.minimum(spacings / 2, 2 * _MARGINS[1])) * (1 + 1e-6)

    def excess(self, points: Array) -> Array:
        return np.maximum(super().excess(points), self._past_hull(points)) if self.gaps else super().excess(points)

    def at(self, points: Array, orders: tuple[int, ...]) -> Array:
        return self.b_spline(points, nu=orders)

    @cached_property
    def b_spline(self) -> Any:
        from scipy.interpolate import NdBSpline, PchipInterpolator

        coefficients = self._filled()
        for index, axis in enumerate(self.axes):
            values = np.moveaxis(coefficients, index, -1)
            slopes, thirds = PchipInterpolator(axis, values, axis=-1)(axis, 1), np.diff(axis) / 3
            # With each node a double knot, the coefficients are the inner control points of each piece, and the ends.
            coefficients = np.repeat(values, 2, axis=-1)
            coefficients[..., 1:-1:2] += slopes[..., :-1] * thirds
            coefficients[..., 2::2] -= slopes[..., 1:] * thirds
            coefficients = np.moveaxis(coefficients, -1, index)
        knots = tuple(np.pad(np.repeat(axis, 2), 2, "edge") for axis in self.axes)
        return NdBSpline(knots, np.ascontiguousarray(coefficients), 3)

    def _filled(self) -> Array:
        """A gap takes its value from the lines of the grid that cross it, and failing that from the nearest node."""
        from scipy.interpolate import PchipInterpolator
        from scipy.ndimage import distance_transform_edt

        grid = np.full([len(axis) for axis in self.axes], np.nan)
        grid[tuple(map(np.searchsorted, self.axes, self.points.T))] = self.values
        if not self.gaps:
            return grid
        for index in np.argsort(grid.shape)[::-1]:
            lines, axis = np.moveaxis(grid, index, -1), self.axes[index]
            for where in np.argwhere(np.isnan(lines).any(axis=-1)):
                line = lines[tuple(where)]
                if (known := ~np.isnan(line)).sum() > 1:
                    line[~known] = PchipInterpolator(axis[known], line[known], extrapolate=False)(axis[~known])
        return grid[tuple(distance_transform_edt(np.isnan(grid), return_distances=False, return_indices=True))]


class Curve(Grid):
    """A grid with one axis, which SciPy evaluates faster as it is."""

    def at(self, points: Array, orders: tuple[int, ...]) -> Array:
        return self._spline(points[:, 0], orders[0])

    @cached_property
    def _spline(self) -> Any:
        from scipy.interpolate import PchipInterpolator

        return PchipInterpolator(self.axes[0], self.values)


class Scattered(Interpolant):
    """The polyharmonic spline Σ w r³ + a plane, where r is the distance to a row with each argument over its range.

    SciPy's RBFInterpolator is the same function, but has no derivatives.
    """

    degree = math.inf

    @property
    def description(self) -> str:
        return f"{len(self.points):,} scattered points"

    @cached_property
    def margins(self) -> Array:
        count, dimension = self.points.shape
        return np.full((2, dimension), np.clip(count ** (-1 / dimension), _MARGINS[0], 2 * _MARGINS[1]))

    @property
    def extent(self) -> tuple[Array, Array]:
        """Scattered rows stop short of a domain's edge, and holding them there would put a kink inside it."""
        return self.low - self.margins[0] * (self.high - self.low), self.high + self.margins[1] * (self.high - self.low)

    def excess(self, points: Array) -> Array:
        return np.maximum(super().excess(points), self._past_hull(points))

    def check(self) -> None:
        from scipy.spatial import KDTree

        centres = self.shares(self.points)
        if np.linalg.svd(centres - centres.mean(axis=0), compute_uv=False)[-1] < 1e-6 * len(centres) ** 0.5:
            raise BadInput("its rows lie on one line or in one plane. Make it a table of fewer arguments.")
        neighbours = KDTree(centres).query(centres, k=min(7, len(centres)))[1][:, 1::2]
        between = ((self.points[:, None] + self.points[neighbours]) / 2).reshape(-1, centres.shape[1])
        values = self.at(between, (0,) * centres.shape[1])
        least, most = self.values.min(), self.values.max()
        overshoot = np.maximum(least - values, values - most) / ((most - least) or np.inf)
        # A smooth peak may rise between the rows, but a coefficient must not change its sign.
        wrong = overshoot > np.where((least * most > 0) & (values * most < 0), 0.02, 0.5)
        if wrong.any():
            worst = np.argmax(overshoot * wrong)
            raise BadInput(
                f"its scattered values change so abruptly that a smooth function through them reaches "
                f"{values[worst]:.4g} at ({', '.join(f'{each:.4g}' for each in between[worst])}), where the rows have "
                f"{least:.4g} to {most:.4g}. Give them on a grid, which never overshoots, or use `regions` for a jump."
            )

    @cached_property
    def coefficients(self) -> tuple[Array, Array]:
        """Of each row's r³, and of 1 and each argument."""
        from scipy.linalg import lu_factor, lu_solve
        from scipy.spatial.distance import cdist

        centres = self.shares(self.points)
        plane = np.column_stack([np.ones(len(centres)), centres])
        system = np.block([[cdist(centres, centres) ** 3, plane], [plane.T, np.zeros((plane.shape[1],) * 2)]])
        solved = lu_solve(lu_factor(system.T, overwrite_a=True), np.pad(self.values, (0, plane.shape[1])))
        return solved[: len(centres)], solved[len(centres) :]

    def at(self, points: Array, orders: tuple[int, ...]) -> Array:
        from scipy.spatial.distance import cdist

        (weights, plane), centres, shares = self.coefficients, self.shares(self.points), self.shares(points)
        result = np.zeros(len(points))
        if sum(orders) < 2:
            result += plane[1:] @ orders if any(orders) else plane[0] + shares @ plane[1:]
        for start in range(0, len(points), step := max(_PAIRS // len(centres), 1)):
            some = shares[start : start + step]
            distances = cdist(some, centres)
            for factor, exponents, power in _terms(orders):
                term = np.full_like(distances, factor)
                for axis in np.repeat(np.arange(len(orders)), exponents):
                    term *= some[:, axis, None] - centres[:, axis]
                for _ in range(abs(power)):
                    # A derivative that has no value at a row itself is given 0 there.
                    term *= distances if power > 0 else 1 / np.where(distances > 1e-12, distances, np.inf)
                result[start : start + step] += term @ weights
        return result / np.prod((self.high - self.low) ** np.array(orders))


def _terms(orders: tuple[int, ...]) -> list[tuple[float, list[int], int]]:
    """A derivative of r³ as terms: factor × Π offset^exponent × r^power. Each d/dx of r^p gives p x r^(p-2)."""
    terms = []
    for pairs in product(*(range(order // 2 + 1) for order in orders)):
        steps = sum(orders) - sum(pairs)
        ways = math.prod(
            math.comb(order, 2 * paired) * math.prod(range(1, 2 * paired, 2))
            for order, paired in zip(orders, pairs, strict=True)
        )
        exponents = [order - 2 * paired for order, paired in zip(orders, pairs, strict=True)]
        terms.append((float(ways * math.prod(range(3, 3 - 2 * steps, -2))), exponents, 3 - 2 * steps))
    return terms
