"""Which positions are in the domain, and in which of its regions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pinnrun.arrays import Array
from pinnrun.geometry.frame import Frame
from pinnrun.geometry.inequalities import Inequality, Level
from pinnrun.geometry.roots import lattice
from pinnrun.geometry.shapes import Cuboid, Shape
from pinnrun.geometry.solids import Solid

NO_REGION = -1


@dataclass(frozen=True, eq=False)
class Domain:
    """A region is a solid, an inequality, or None for all that is left. `levels` are those of the inequalities."""

    frame: Frame
    box: Cuboid
    solid: Solid
    regions: Sequence[Solid | Inequality | None]
    levels: Sequence[Level]

    @cached_property
    def is_box(self) -> bool:
        return all(shape is self.box for shape in self.solid.shapes)

    @cached_property
    def shapes(self) -> list[Shape]:
        """Those of the domain and then those of its regions, without the box."""
        solids = [self.solid, *(region for region in self.regions if isinstance(region, Solid))]
        return list(dict.fromkeys(shape for solid in solids for shape in solid.shapes if shape is not self.box))

    def inside(self, positions: Array) -> Array:
        """With no tolerance: on the boundary, rounding decides."""
        return self.box.contains(positions) & self.solid.contains(positions)

    def contains(self, positions: Array, slack: float) -> Array:
        slack = max(slack, self.frame.rounding)
        near = self.box.distance(positions, slack * self.frame.size) <= 1
        if self.is_box:
            return near
        inside = self.inside(positions)
        doubtful = np.flatnonzero(near & ~inside)
        doubtful = doubtful[self.solid.distance(positions[doubtful], slack * self.frame.size) <= 1]
        # Two outlines can cancel, as where a notch is cut from a corner. A true boundary has the domain beside it.
        for shift in self._shifts([2 * slack, slack + 1e-4], fine=True):
            if not len(doubtful):
                break
            found = self.inside(positions[doubtful] + shift)
            inside[doubtful[found]] = True
            doubtful = doubtful[~found]
        return inside

    def match(self, positions: Array) -> Array:
        """The first region that holds each position, or NO_REGION."""
        index = np.full(len(positions), NO_REGION if self.regions else 0)
        for number, region in reversed(list(enumerate(self.regions))):
            index[slice(None) if region is None else region.contains(positions)] = number
        return index

    def region_of(self, positions: Array) -> Array:
        if len(self.regions) < 2:
            return np.zeros(len(positions), dtype=int)
        # A point on the boundary belongs to the region beside it, even where that region's inequality is strict.
        margin = self.frame.step * self.frame.size / 2
        positions = np.clip(
            self.frame.wrap(np.asfortranarray(positions)), self.frame.low + margin, self.frame.high - margin
        )
        index = self.match(positions)
        doubtful = index == NO_REGION
        if not self.is_box:
            doubtful |= self.solid.distance(positions, margin / 2) > -1
        rows = np.flatnonzero(doubtful)
        for shift in self.region_shifts():
            if not len(rows):
                break
            moved = positions[rows] + shift
            beside = self.match(moved)
            found = self.inside(moved) & (beside != NO_REGION)
            found &= self.solid.distance(moved, margin / 2) < -1
            index[rows[found]] = beside[found]
            rows = rows[~found]
        return np.maximum(index, 0)

    def region_shifts(self) -> Iterator[Array]:
        """Where the region beside a doubtful position is sought, in turn."""
        return self._shifts([self.frame.step, 1e-5, 1e-2], fine=False)

    def _shifts(self, radii: Sequence[float], fine: bool) -> Iterator[Array]:
        """Steps in many directions, at each radius in turn. Fine ones also find the way into a sharp tip."""
        dimension = len(self.frame.low)
        directions = np.vstack([np.eye(dimension), -np.eye(dimension)])
        if dimension in (2, 3):
            directions = np.vstack([directions, lattice([np.array([-1.0, 1.0])] * dimension)])
        if fine and dimension == 2:
            angles = np.linspace(0, 2 * np.pi, 180, endpoint=False)
            directions = np.vstack([directions, np.column_stack([np.cos(angles), np.sin(angles)])])
        for radius in radii:
            yield from radius * directions * self.frame.size
