"""Interpolation between scattered designs, with a measure of its own error.

It is universal kriging: a linear trend, and a Gaussian process whose kernel is chosen by restricted maximum likelihood.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist

from pinnrun.arrays import Array
from pinnrun.families.kernel import LEAST_NUGGET, Kernel, Likelihood

# Values that the trend meets to this share of their size leave nothing to learn a kernel from.
_EXACT = 1e-11
_SPARE_FOR_CUBIC, _CUBIC_NUGGET = 10, 1e-14
# The search for a kernel costs the cube of the members that it looks at. Past the second, a few more change little.
_MOST_TO_TUNE, _MOST_TO_ADJUST = 160, 50


@dataclass(frozen=True, eq=False)
class Kriging:
    """Through `values` [members, columns] at `unit`, with the columns of `trend`. The first of those is all ones.

    The values are exactly linear in the columns numbered in `linear`, which run from 0 to 1, with slopes that vary.
    """

    kernel: Kernel
    unit: Array
    trend: Array
    values: Array
    linear: tuple[int, ...] = ()

    def tuned(self, afresh: bool) -> "Kriging":
        """With the likeliest kernel or, if that misses its members by more, the cubic one."""
        smooth = replace(self, kernel=replace(self.kernel, cubic=False))._likeliest(afresh)
        cubic = replace(smooth, kernel=replace(smooth.kernel, cubic=True))
        if len(self.unit) < cubic._basis.shape[1] + _SPARE_FOR_CUBIC or smooth._is_exact:
            return smooth
        # A nugget that suited fewer members would keep these from gaining.
        tight = replace(smooth, kernel=replace(smooth.kernel, nugget=smooth.kernel.nugget / 100))
        rivals = (
            [cubic, tight] if len(self.unit) > _MOST_TO_ADJUST and tight.kernel.nugget > LEAST_NUGGET / 10 else [cubic]
        )
        return min(smooth, *rivals, key=lambda each: each._typical_miss)

    @property
    def _is_exact(self) -> bool:
        return bool(np.linalg.norm(self._null.T @ self.values) <= _EXACT * np.linalg.norm(self.values))

    @property
    def _typical_miss(self) -> float:
        """The very largest are those of the outermost members, which nothing surrounds."""
        return float(np.quantile(np.linalg.norm(self.misses, axis=1), 0.9))

    def _likeliest(self, afresh: bool) -> "Kriging":
        """Unless `afresh`, the search starts from its own kernel and keeps its kind."""
        count, free = self.unit.shape[1], self._null.shape[1]
        if not afresh and len(self.unit) > _MOST_TO_ADJUST:
            return self
        if free < 3 or not np.ptp(self.unit, axis=0).any() or self._is_exact:
            return self

        rows = np.unique(np.linspace(0, len(self.unit) - 1, _MOST_TO_TUNE).round().astype(int))
        some = replace(self, unit=self.unit[rows], trend=self.trend[rows], values=self.values[rows])

        def from_start(kernel: Kernel) -> Likelihood:
            return Likelihood(kernel, some.unit, some._null, some.values, some._coupling(some.trend))

        found = [from_start(self.kernel).greatest(self.kernel.is_slanted)]
        if (afresh and self.kernel.warp.any() and len(rows) < _MOST_TO_TUNE) or math.isinf(found[0].cost):
            found.append(from_start(Kernel.plain(count)).greatest(False))
        if afresh and count > 1:
            # A warp would stand in for a direction that is not yet found, and then hide it.
            found.append(from_start(self._along_gradients(found[-1].kernel)).greatest(True, False).greatest(True))
        # Schwarz's criterion: a slanted metric must earn its further numbers.
        extra = count * (count - 1) / 4 * math.log(free)
        return replace(self, kernel=min(found, key=lambda each: each.cost + extra * each.kernel.is_slanted).kernel)

    def at(self, unit: Array, trend: Array) -> Array:
        """A small imaginary part of the arguments gives that of the result, and so an exact derivative."""
        return self._towards(unit, trend) @ self.weights + self._whole(unit, trend) @ self.slopes

    def error(self, unit: Array, trend: Array, less: tuple[Array, Array] | None = None) -> tuple[Array, Array]:
        """The expected norm of the error of `at`, or of that `less` its value elsewhere, and the share that a member
        there would remove. The process gives its shape, and the nearest members' `misses` its size.
        """
        if self._null.shape[1] < 2:
            return np.full(len(unit), np.inf), np.ones(len(unit))
        places = self.kernel.places(unit)
        towards, basis, prior = self._towards(unit, trend), self._whole(unit, trend), np.zeros(len(unit))
        if less is not None:
            squares = ((places - self.kernel.places(less[0])) ** 2).sum(axis=1)
            prior = -2 * self.kernel.at(squares) * (self.factors(trend) * self.factors(less[1])).sum(axis=1)
            towards, basis = towards - self._towards(*less), basis - self._whole(*less)
        exact = basis @ self._fitting
        drawn = exact @ self._matrix
        variance = (
            prior + (exact * (drawn - 2 * towards)).sum(axis=1) - (((towards - drawn) @ self._root) ** 2).sum(axis=1)
        )
        variance, noise = variance.clip(min=0), self._noise * (less is None)
        precisions = (self._root**2).sum(axis=1)
        ratios = (self.misses**2).sum(axis=1) * precisions
        nearness = 1 / (cdist(places, self.places, "sqeuclidean") + 1e-3 * self._spacing) ** 2
        local = np.maximum(nearness / nearness.sum(axis=1, keepdims=True) @ ratios, np.median(ratios))
        return np.sqrt(local * (variance + noise)), np.sqrt(variance / (variance + self._noise))

    def correlations(self, unit: Array, trend: Array) -> Array:
        """Between the errors at each two designs."""
        places, factors, towards = self.kernel.places(unit), self.factors(trend), self._towards(unit, trend)
        exact = self._whole(unit, trend) @ self._fitting
        drawn = exact @ self._matrix
        crossed, explained = exact @ (drawn / 2 - towards).T, (towards - drawn) @ self._root
        covariance = (
            self.kernel.between(places, places) * (factors @ factors.T) + crossed + crossed.T - explained @ explained.T
        )
        sizes = np.sqrt(covariance.diagonal().clip(min=0) + self._noise)
        found = (covariance / np.outer(sizes, sizes)).clip(-1, 1)
        np.fill_diagonal(found, 1)
        return found

    @cached_property
    def places(self) -> Array:
        return self.kernel.places(self.unit)

    @cached_property
    def weights(self) -> Array:
        return self._root @ (self._root.T @ self.values)

    @cached_property
    def slopes(self) -> Array:
        return self._fitting @ (self.values - self._matrix @ self.weights)

    @cached_property
    def misses(self) -> Array:
        """By how much each member's values would be missed if it were left out."""
        return self.weights / np.maximum((self._root**2).sum(axis=1, keepdims=True), np.finfo(float).tiny)

    @cached_property
    def _basis(self) -> Array:
        return self._whole(self.unit, self.trend)

    def _whole(self, unit: Array, trend: Array) -> Array:
        """The cubic kernel is definite only beside a trend that is linear in its own coordinates."""
        if not self.kernel.cubic:
            return trend
        return np.hstack([trend, *(unit * each[:, None] for each in self.factors(trend).T)])

    @cached_property
    def _fitting(self) -> Array:
        """Gives the trend's coefficients. With too few members to spare, it is a constant."""
        used = self._basis * (len(self.unit) >= self._basis.shape[1] + 3)
        used[:, 0] = 1
        sizes = np.maximum(np.linalg.norm(used, axis=0), np.finfo(float).tiny)
        return linalg.pinv(used / sizes, rtol=1e-8) * used.any(axis=0)[:, None] / sizes[:, None]

    @cached_property
    def _null(self) -> Array:
        """Orthonormal contrasts of the members, in which the trend cancels."""
        shares, vectors = linalg.eigh(self._basis @ self._fitting)
        return vectors[:, shares < 0.5]

    @cached_property
    def _plain(self) -> Array:
        return self._towards(self.unit, self.trend)

    @cached_property
    def _noise(self) -> float:
        nugget = _CUBIC_NUGGET if self.kernel.cubic else self.kernel.nugget
        # Where every parameter is a load the kernel is zero, and this is a regression.
        return nugget * abs(float(self.kernel.between(self.places, self.places).mean())) or 1.0

    @cached_property
    def _matrix(self) -> Array:
        return self._plain + self._noise * np.eye(len(self.unit))

    @cached_property
    def _root(self) -> Array:
        """Its product with its transpose is the inverse of the matrix, on the contrasts."""
        if not self._null.size:
            return self._null
        sizes, vectors = linalg.eigh(self._null.T @ self._plain @ self._null)
        return self._null @ vectors / np.sqrt(sizes.clip(min=0) + self._noise)

    @cached_property
    def _spacing(self) -> float:
        squares = np.sort(cdist(self.places, self.places, "sqeuclidean"), axis=1)
        return float(squares[:, 1].mean()) + 1e-30

    def _towards(self, unit: Array, trend: Array) -> Array:
        return self.kernel.between(self.kernel.places(unit), self.places) * self._coupling(trend)

    def _coupling(self, trend: Array) -> Array:
        return self.factors(trend) @ self.factors(self.trend).T

    def factors(self, trend: Array) -> Array:
        return with_ones(2 * trend[:, list(self.linear)] - 1)

    def _along_gradients(self, kernel: Kernel) -> Kernel:
        """A start whose metric follows the gradients of a first interpolant: Constantine's active subspace."""
        first, count = replace(self, kernel=kernel), self.unit.shape[1]
        first = first if self.linear else replace(first, trend=self.trend[:, :1])
        gradients = np.array([first.at(self.unit + 1e-20j * each, first.trend).imag.ravel() for each in np.eye(count)])
        gradients *= np.ptp(self.unit, axis=0)[:, None] > 0
        directions, sizes, _ = linalg.svd(gradients, full_matrices=False)
        metric = np.zeros((count, count))
        metric[:, : len(sizes)] = directions * sizes / sizes[0]
        return Kernel(np.zeros(count), metric)


def with_ones(columns: Array) -> Array:
    return np.hstack([np.ones((len(columns), 1)), columns])
