"""The ranges of a family's parameters. A design is one value for each, and designs are arrays [count, parameters]."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pinnrun.arrays import Array
from pinnrun.geometry.roots import lattice

# How far outside its range a value may lie, as a share of it: enough for one that was rounded in a file.
_SLACK = 1e-6
# With more parameters, a balanced part of the corners stands for all.
_MOST_FOR_ALL_CORNERS = 4


@dataclass(frozen=True, eq=False)
class Ranges:
    """In `unit` coordinates each range is [0, 1]. A positive one is even in its logarithm there."""

    names: tuple[str, ...]
    low: Array
    high: Array

    @classmethod
    def of(cls, vary: Mapping[str, Sequence[float]]) -> "Ranges":
        return cls(tuple(vary), *np.array(list(vary.values()), float).reshape(-1, 2).T)

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def logarithmic(self) -> Array:
        return self.low > 0

    def only(self, kept: Array) -> "Ranges":
        return Ranges(tuple(np.array(self.names)[kept].tolist()), self.low[kept], self.high[kept])

    def unit(self, designs: Array) -> Array:
        low, high, values = (self._even(each) for each in (self.low, self.high, designs))
        return (values - low) / (high - low)

    def designs(self, unit: Array) -> Array:
        low, high = self._even(self.low), self._even(self.high)
        even = low + unit * (high - low)
        values = np.where(self.logarithmic, np.exp(even * self.logarithmic), even)
        return np.where(unit == 0, self.low, np.where(unit == 1, self.high, values))

    def stretches(self, designs: Array) -> Array:
        """How fast each parameter changes with its unit coordinate."""
        return (self._even(self.high) - self._even(self.low)) * np.where(self.logarithmic, designs, 1)

    def shares(self, designs: Array) -> Array:
        return (designs - self.low) / (self.high - self.low)

    def holds(self, designs: Array) -> Array:
        """Whether each value is within its range."""
        return (designs >= self.limits[0]) & (designs <= self.limits[1])

    @cached_property
    def limits(self) -> tuple[Array, Array]:
        """The ends, with their slack."""
        return self.low - _SLACK * self.stretches(self.low), self.high + _SLACK * self.stretches(self.high)

    def contains(self, designs: Array) -> Array:
        return np.logical_and.reduce(self.holds(designs), axis=1)

    @property
    def middle(self) -> Array:
        return self.designs(np.full(len(self), 0.5))

    def corners(self) -> Array:
        return self.designs(lattice([np.array([0.0, 1.0])] * len(self)))

    def extremes(self) -> Array:
        """All corners or, of many parameters, sixteen among which any three parameters take all their ends."""
        if len(self) <= _MOST_FOR_ALL_CORNERS:
            return self.corners()
        bits = lattice([np.array([0.0, 1.0])] * _MOST_FOR_ALL_CORNERS)
        odd = np.hstack([bits, (bits.sum(axis=1, keepdims=True) - bits) % 2])
        return self.designs(odd[:, : len(self)])

    def spread(self, count: int, seed: int, overshoot: float = 0.0) -> Array:
        """Evenly spread designs. With an `overshoot`, those beyond the ranges are moved onto their faces and edges."""
        from scipy.stats import qmc

        unit = qmc.Sobol(len(self), seed=seed).random_base2(max(count - 1, 0).bit_length())[:count]
        return self.designs(np.clip((1 + 2 * overshoot) * unit - overshoot, 0, 1))

    def named(self, design: Array) -> dict[str, float]:
        return dict(zip(self.names, map(float, design), strict=True))

    def worded(self, design: Array) -> str:
        return ", ".join(f"{name} = {value:.6g}" for name, value in self.named(design).items())

    def _even(self, values: Array) -> Array:
        return np.where(self.logarithmic, np.log(np.where(self.logarithmic, values, 1)), values)
