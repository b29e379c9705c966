"""How one quantity changes over a family: a number, or a function on the reference coordinates.

It is a mean, and a size times a mix of a few members' own shapes. The three are interpolated apart, the size by its
logarithm, so that a member which hardly varies is as well served as any other.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist

from pinnrun.arrays import Array
from pinnrun.families.kernel import Kernel
from pinnrun.families.kriging import Kriging, with_ones
from pinnrun.problem.ranges import Ranges

# A quantity passes through zero if two members have it this nearly opposite, or one has this share of another's.
_OPPOSITE, _NOTHING = -0.98, 1e-7
_PROBES = 256
_IMAGINARY = 1e-30


@dataclass(frozen=True, eq=False)
class Samples:
    """A quantity's `values` [members, points], the points' `weights`, and what each member's error is measured against.

    Where the quantity passes through zero, that `measure` is at least `least` of a typical member's. It is exactly
    linear in the parameters numbered in `loads`. A member whose shape differs from the reference's may vary by less
    than that: its `variations` entry. The first `unbiased` members were placed without regard to it.
    """

    values: Array
    weights: Array
    measures: Array
    least: float
    loads: tuple[int, ...] = ()
    variations: Array | None = None
    unbiased: int | None = None

    @cached_property
    def means(self) -> Array:
        return self.values @ self.weights

    @cached_property
    def departures(self) -> Array:
        return (self.values - self.means[:, None]) * np.sqrt(self.weights)

    @cached_property
    def floor(self) -> float:
        shapes = self.departures if len(self.weights) > 1 else self.values
        shapes = shapes / np.maximum(self.measures, np.finfo(float).tiny)[:, None]
        present = self.measures > _NOTHING * self.measures.max()
        if present.all() and (shapes @ shapes.T).min() > _OPPOSITE:
            return 0.0
        # Later members crowd about the zero, and would drag their own floor down.
        typical = self.measures[present][: self.unbiased]
        return self.least * float(np.median(typical)) if len(typical) else 1.0


@dataclass(frozen=True, eq=False)
class Response:
    """The shapes are those of the members numbered in `skeleton`, each less its `centre` and over its `spread`.

    `shape` has orthonormal coordinates, which `mixing` turns into a share of each. Unless it is `scaled`, `size` only
    measures the errors. `cut` is the most that the skeleton misses of a member, over its size. `strictness` is how
    many times each member's size is its own variation.
    """

    ranges: Ranges
    size: Kriging
    mean: Kriging
    shape: Kriging
    scaled: bool
    skeleton: Array
    centres: Array
    spreads: Array
    mixing: Array
    cut: float
    floor: float
    strictness: Array

    @classmethod
    def fit(
        cls, ranges: Ranges, designs: Array, samples: Samples, cut: float, last: "Response | None", afresh: bool
    ) -> "Response":
        """The skeleton may miss `cut` of each member. Unless `afresh`, it starts from the `last` fit's choices."""
        unit, sizes = ranges.unit(designs), np.hypot(samples.measures, samples.floor)
        afresh = afresh or last is None
        kernels = [each.kernel for each in last._parts] if last else [Kernel.plain(len(ranges))] * 3
        size = Kriging(kernels[0], unit, with_ones(unit), np.log(sizes)[:, None]).tuned(afresh)
        skeleton, coordinates, missed = _skeleton(samples.departures / sizes[:, None], cut)
        mixing = linalg.solve_triangular(coordinates[skeleton], np.eye(len(skeleton)), lower=True)

        variations = sizes if samples.variations is None else np.hypot(samples.variations, samples.floor)
        strictness = np.maximum(sizes / variations, 1)

        def fitted(scaled: bool, loads: tuple[int, ...]) -> Response:
            scales, linear = sizes if scaled else np.ones(len(sizes)), with_ones(ranges.shares(designs))
            own, columns = _without(unit, loads), tuple(1 + each for each in loads)
            starts = kernels[1:] if last and last.loads == loads else [Kernel.plain(len(ranges))] * 2
            mean = Kriging(starts[0], own, _trend(linear, scales, scaled), (samples.means / scales)[:, None], columns)
            shape = Kriging(starts[1], own, linear, coordinates * (sizes / scales)[:, None], columns)
            rest = samples.means[skeleton], sizes[skeleton], mixing, missed, samples.floor, strictness
            return cls(ranges, size, mean.tuned(afresh), shape.tuned(afresh), scaled, skeleton, *rest)

        if last and not afresh and not (last.scaled and samples.floor):
            return fitted(last.scaled, last.loads)
        # Through zero, a size would have a kink.
        forms = [fitted(False, samples.loads), *([] if samples.floor else [fitted(True, ())])]
        probes = ranges.spread(_PROBES, 0, 0.25)
        return min(forms, key=lambda each: each.relative_error(probes).max())

    @property
    def loads(self) -> tuple[int, ...]:
        return tuple(each - 1 for each in self.shape.linear)

    def sizes(self, designs: Array) -> Array:
        unit = self.ranges.unit(designs)
        found = self.size.at(unit, with_ones(unit))[:, 0]
        # Through zero it has a kink, about which the kriging overshoots.
        return np.exp(found.real.clip(np.log(self.floor), self.size.values.max()) if self.floor else found)

    def coefficients(self, designs: Array, larger: float = 1.0) -> Array:
        """[designs, 1 + skeleton]: the mean, and the amount of each shape. Its size is taken so much `larger`."""
        unit, linear = self.ranges.unit(designs), with_ones(self.ranges.shares(designs))
        scales = self._scales(designs) * (larger if self.scaled else 1)
        unit = _without(unit, self.loads)
        parts = self.mean.at(unit, _trend(linear, scales, self.scaled)), self.shape.at(unit, linear) @ self.mixing
        return scales[:, None] * np.hstack(parts)

    def slopes(self, designs: Array, parameter: int) -> Array:
        """Of the coefficients. A complex step is exact to rounding."""
        step = _IMAGINARY * (self.ranges.high - self.ranges.low) * (np.arange(len(self.ranges)) == parameter)
        return self.coefficients(designs + 1j * step).imag / step[parameter]

    def shapes(self, values: Array) -> Array:
        """[points, 1 + skeleton]: what the coefficients multiply, from the skeleton's own values [skeleton, points]."""
        return with_ones((values.T - self.centres) / self.spreads)

    def error(self, designs: Array, less: Array | None = None) -> Array:
        """The expected RMS error of the interpolation, or of its difference from that at `less`, in its own units."""
        whole = np.linalg.norm(self._errors(designs, less)[0], axis=0)
        return np.hypot(whole, self.cut * self.sizes(designs) * (less is None))

    def relative_error(self, designs: Array) -> Array:
        return np.hypot(np.linalg.norm(self.relative_errors(designs)[0], axis=0), self.cut)

    def relative_errors(self, designs: Array) -> Array:
        """[2, 3, designs]: those of the size, the mean and the shape, and what a member there would remove."""
        nearness = 1 / (cdist(self.ranges.unit(designs), self.size.unit, "sqeuclidean") + 1e-9) ** 3
        return self._errors(designs) / self.sizes(designs) * (nearness @ self.strictness / nearness.sum(axis=1))

    def _errors(self, designs: Array, less: Array | None = None) -> Array:
        others = [None] * 3 if less is None else self._arguments(less)
        found = [
            part.error(*own, other)
            for part, own, other in zip(self._parts, self._arguments(designs), others, strict=True)
        ]
        change = (self.coefficients(designs, 2.0) - self.coefficients(designs)) @ self._orthonormal
        factors = [np.linalg.norm(change, axis=1), *[self._scales(designs)] * 2]
        with np.errstate(invalid="ignore"):
            errors = np.nan_to_num(
                [error * each for (error, _), each in zip(found, factors, strict=True)], posinf=np.inf
            )
        return np.array([errors, errors * [share for _, share in found]])

    def pattern(self, shapes: Array) -> Array:
        """How many times its RMS the error is at each point, by the misses of members left out. It is at least 1."""
        misses = self.shape.misses / np.maximum(np.linalg.norm(self.shape.misses, axis=1, keepdims=True), 1e-300)
        spread = misses @ self.mixing
        squares = np.einsum("pa,pa->p", shapes[:, 1:] @ (spread.T @ spread / len(spread)), shapes[:, 1:])
        return np.sqrt(np.maximum(squares, 1.0))

    def correlations(self, designs: Array) -> list[Array]:
        """Between the errors at each two designs, for the size, the mean and the shape."""
        return [part.correlations(*own) for part, own in zip(self._parts, self._arguments(designs), strict=True)]

    def _arguments(self, designs: Array) -> list[tuple[Array, Array]]:
        unit, linear = self.ranges.unit(designs), with_ones(self.ranges.shares(designs))
        own, of_mean = _without(unit, self.loads), _trend(linear, self._scales(designs), self.scaled)
        return [(unit, with_ones(unit)), (own, of_mean), (own, linear)]

    @property
    def _parts(self) -> tuple[Kriging, Kriging, Kriging]:
        return self.size, self.mean, self.shape

    @cached_property
    def _orthonormal(self) -> Array:
        return linalg.block_diag(1.0, np.linalg.inv(self.mixing))

    def _scales(self, designs: Array) -> Array:
        return self.sizes(designs) if self.scaled else np.ones(len(designs))


def _without(unit: Array, loads: tuple[int, ...]) -> Array:
    return unit * ~np.isin(np.arange(unit.shape[1]), loads)


def _trend(linear: Array, scales: Array, scaled: bool) -> Array:
    """That of a mean over its scale. An ambient temperature adds to a mean whatever the size of the field."""
    return with_ones(linear / scales[:, None]) if scaled else linear


def _skeleton(shapes: Array, cut: float) -> tuple[Array, Array, float]:
    """The members that pivoted Gram–Schmidt picks, every member's coordinates in their span, and the most left over."""
    left, chosen, columns = shapes.copy(), list[int](), []
    while (norms := np.sqrt(np.einsum("mp,mp->m", left, left))).max() > cut and len(chosen) < len(shapes):
        chosen.append(best := int(norms.argmax()))
        direction = left[best] / norms[best]
        columns.append(left @ direction)
        left -= np.outer(columns[-1], direction)
    return np.array(chosen, int), np.reshape(columns, (len(chosen), len(shapes))).T, float(norms.max())
