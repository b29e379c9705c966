"""How alike a quantity is at two designs, and the search for the kernel under which its values are likeliest.

The metric may be any matrix. So a quantity that depends on a few groups of the parameters, such as a Biot number,
needs only as many members as those groups would.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist

from pinnrun.arrays import Array
from pinnrun.cancellation import cancellation_point

# The kernel runs from nearly Gaussian, for an entire function, to a power of the distance, for one with a kink.
_POWERS, _WARPS, _RATES = (-8.0, 0.9), (-4.0, 6.0), (math.log(1e-7), math.log(1e4))
# Over the kernel's mean size. Below the first, rounding takes the nugget's place.
LEAST_NUGGET = 1e-12
_NUGGETS = (math.log(LEAST_NUGGET), math.log(1e-7))
# The trials of one search fall as the cube of the members rises, between these counts.
_TRIALS, _WORK = (8, 60), 1e9
# A search ends when two steps in a row gain less than this in the logarithm of the likelihood.
_SMALL_GAIN = 0.3
_STEP = 1e-5


@dataclass(frozen=True, eq=False)
class Kernel:
    """Each unit coordinate is bent by its `warp`, and `metric` takes them to a space in which distance is plain.

    A `cubic` one is the cube of that distance, with no warp. It has no length of its own, so like a spline it follows
    a narrow peak in one place and a slow change in another.
    """

    warp: Array
    metric: Array
    power: float = -1.0
    nugget: float = 1e-8
    cubic: bool = False

    @classmethod
    def plain(cls, count: int) -> "Kernel":
        return cls(np.zeros(count), np.eye(count))

    @property
    def is_slanted(self) -> bool:
        return bool(np.any(self.metric * ~np.eye(len(self.warp), dtype=bool)))

    def places(self, unit: Array) -> Array:
        return (unit if self.cubic else _warped(unit, self.warp)) @ self.metric

    def at(self, squares: Array) -> Array:
        """At squared distances, less its value at zero. A trend takes that up, and a flat kernel keeps its digits."""
        return squares**1.5 if self.cubic else _multiquadric(squares, self.power)

    def slope(self, squares: Array) -> Array:
        return 1.5 * squares**0.5 if self.cubic else -((1 + squares) ** (self.power - 1))

    def between(self, first: Array, second: Array) -> Array:
        """A tiny imaginary part of the `first` places gives that of the result."""
        squares = cdist(first.real, second, "sqeuclidean")
        if np.isrealobj(first):
            return self.at(squares)
        change = 2 * ((first.imag * first.real).sum(axis=1, keepdims=True) - first.imag @ second.T)
        return self.at(squares) + 1j * change * self.slope(squares)


@dataclass(frozen=True, eq=False)
class Likelihood:
    """That of the `contrasts` [members, count] of `values`, with the process's size at its likeliest.

    The kernel between each two members is multiplied by their `coupling`.
    """

    kernel: Kernel
    unit: Array
    contrasts: Array
    values: Array
    coupling: Array

    def greatest(self, slanted: bool, warped: bool = True) -> "Likelihood":
        """By damped Fisher scoring, which follows a narrow valley as a gradient cannot."""
        best, damping, small, chart = self, 1.0, 0, None
        work = len(self.unit) ** 3 * _Chart(self.kernel, slanted, warped).count
        for _ in range(int(np.clip(_WORK / work, *_TRIALS)) * math.isfinite(self.cost)):
            cancellation_point()
            if chart is None or chart.kernel is not best.kernel:
                chart = _Chart(best.kernel, slanted, warped)
                gradient, information = best._derivatives(chart)
            trial = replace(self, kernel=chart.moved(chart.step(gradient, information, damping)))
            if (gain := best.cost - trial.cost) > 0:
                best, damping, small = trial, max(damping / 4, 0.1), (small + 1) * (gain < _SMALL_GAIN)
            else:
                damping *= 10
            if small == 2 or damping > 1e5:
                break
        return best

    @cached_property
    def cost(self) -> float:
        """The negative logarithm."""
        if self._factor is None:
            return math.inf
        return len(self._factor) / 2 * math.log((self._whitened**2).sum()) + np.log(self._factor.diagonal()).sum()

    @cached_property
    def _squares(self) -> Array:
        return cdist(*[self.kernel.places(self.unit)] * 2, "sqeuclidean")

    @cached_property
    def _plain(self) -> Array:
        return self.kernel.at(self._squares)

    @cached_property
    def _factor(self) -> Array | None:
        noise = -self.kernel.nugget * self._plain.mean() * np.eye(self.contrasts.shape[1])
        try:
            return linalg.cholesky(
                self.contrasts.T @ (self._plain * self.coupling) @ self.contrasts + noise, lower=True
            )
        except linalg.LinAlgError:
            return None

    @cached_property
    def _whitened(self) -> Array:
        return linalg.solve_triangular(self._factor, self.contrasts.T @ self.values, lower=True)

    def _derivatives(self, chart: "_Chart") -> tuple[Array, Array]:
        """The cost's gradient, and Fisher's information."""
        kernel, identity = self.kernel, np.eye(len(self.unit))
        places, slopes = kernel.places(self.unit), kernel.slope(self._squares)
        changes = [_central(lambda step: _multiquadric(self._squares, kernel.power + step))]
        for move in chart.moves(self.unit):
            products = move @ places.T
            products = products.diagonal()[:, None] - products
            changes.append(2 * slopes * (products + products.T))
        changes = [each * self.coupling - kernel.nugget * each.mean() * identity for each in changes]
        changes.insert(1, -kernel.nugget * self._plain.mean() * identity)
        root = linalg.solve_triangular(self._factor, self.contrasts.T, lower=True)
        whitened = (root @ np.array(changes) @ root.T).reshape(len(changes), -1)
        seen, even = self._whitened @ self._whitened.T, np.eye(len(root)).ravel()
        whitened -= np.outer(whitened @ even / len(root), even)
        return -len(root) / 2 * whitened @ seen.ravel() / np.trace(seen), whitened @ whitened.T / 2


class _Chart:
    """Coordinates about a kernel, in which the likelihood is nearly quadratic.

    They are the power, the nugget's logarithm, the warps, the logarithm of the metric's rate along each of its axes,
    and the turn of each axis toward every slower one.
    """

    def __init__(self, kernel: Kernel, slanted: bool, warped: bool) -> None:
        count = len(kernel.warp)
        self._axes: Array
        self._images: Array
        upright = np.eye(count), kernel.metric.diagonal(), np.eye(count)
        self._axes, rates, self._images = linalg.svd(kernel.metric) if slanted else upright
        self._turns = np.tril_indices(count * slanted, -1)
        self._rates, turns = rates.clip(min=math.exp(_RATES[0])), len(self._turns[0])
        self._here = np.r_[kernel.power, math.log(kernel.nugget), kernel.warp, np.log(self._rates), np.zeros(turns)]
        warps = [_WARPS if warped else (each, each) for each in kernel.warp]
        self._low, self._high = np.transpose([_POWERS, _NUGGETS, *warps, *[_RATES] * count, *[(-1, 1)] * turns])
        self._longest = np.r_[1.0, 3.0, [1.0] * count, [1.5] * count, [0.3] * turns]
        self.kernel, self.count = kernel, len(self._here)

    def moves(self, unit: Array) -> Iterator[Array]:
        """How the places change with each coordinate from the warps on."""
        kernel, count = self.kernel, len(self._rates)
        bends = _central(lambda step: _warped(unit, kernel.warp + step))
        yield from (np.outer(bend, row) for bend, row in zip(bends.T, kernel.metric, strict=True))
        along = _warped(unit, kernel.warp) @ self._axes
        toward, turned = (np.r_[np.arange(count), each] for each in self._turns)
        yield from (
            np.outer(along[:, a], self._rates[b] * self._images[b]) for a, b in zip(toward, turned, strict=True)
        )

    def step(self, gradient: Array, information: Array, damping: float) -> Array:
        free = np.where(gradient > 0, self._here - self._low, self._high - self._here) > _STEP
        matrix = (information + np.diag(damping / self._longest**2))[np.ix_(free, free)]
        sizes, step = np.sqrt(matrix.diagonal()), np.zeros(len(gradient))
        step[free] = (
            -np.linalg.solve(
                matrix / np.outer(sizes, sizes) + 1e-3 * damping * np.eye(len(sizes)), gradient[free] / sizes
            )
            / sizes
        )
        return step / max(1.0, np.abs(step / self._longest).max())

    def moved(self, step: Array) -> Kernel:
        count = len(self._rates)
        (power, nugget), warp, rates, turns = np.split(
            np.clip(self._here + step, self._low, self._high), [2, 2 + count, 2 + 2 * count]
        )
        mixing = np.eye(count)
        mixing[self._turns] = turns
        return Kernel(warp, self._axes @ mixing * np.exp(rates), float(power), math.exp(nugget))


def _central(function: Callable[[float], Array]) -> Array:
    return (function(_STEP) - function(-_STEP)) / (2 * _STEP)


def _multiquadric(squares: Array, power: float) -> Array:
    return -np.expm1((power or 1e-12) * np.log1p(squares)) / (power or 1e-12)


def _warped(unit: Array, warp: Array) -> Array:
    warp = np.where(warp == 0, 1e-12, warp)
    return np.expm1(unit * warp) / np.expm1(warp)
