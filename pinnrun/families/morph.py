"""Matches the points of all members, so that an outline, a corner or an interface is at the same place in each."""

from collections.abc import Callable

import numpy as np

from pinnrun.arrays import Array
from pinnrun.families.axes import Axes
from pinnrun.families.moving_mesh import MovingMesh
from pinnrun.problem.family import Family

_OUTLINE_POINTS = 500
# Outlines that agree to this share of the box are the same.
_SAME = 1e-6
_STEP = 1e-4


class Morph:
    """From reference coordinates to a member's. `designs` always has one row, or one for each point."""

    def __init__(self, family: Family, mesh: MovingMesh | None) -> None:
        self.mesh, self._ranges, self._space = mesh, family.ranges, family.drawn.space_axes
        self.axes = Axes(family, walls=mesh is None)

    @classmethod
    def of(cls, family: Family) -> "Morph":
        """It has a mesh only where stretching the axes does not carry every outline."""
        plain = cls(family, None)
        if family.drawn.space.dimension not in (2, 3) or not family.shaping.any() or plain._carries_outlines(family):
            return plain
        return cls(family, MovingMesh.of(family))

    def carrier(self, reference: Array) -> Callable[[Array], Array]:
        """Gives these points in the members with any designs."""
        if (mesh := self.mesh) is None:
            return lambda designs: self.axes.image(reference, designs)
        spots = mesh.find(reference[:, self._space])
        return lambda designs: self.axes.image(self._with(reference, mesh.positions(spots, designs)), designs)

    def origin(self, points: Array, designs: Array) -> Array:
        boxed = self.axes.origin(points, designs)
        if self.mesh is None:
            return boxed
        return self._with(boxed, self.mesh.positions(self.mesh.find(boxed[:, self._space], designs)))

    def velocities(self, reference: Array, designs: Array, parameter: int) -> Array:
        """How fast each point moves with a parameter."""
        step = _STEP * self._ranges.stretches(designs) * (np.arange(len(self._ranges)) == parameter)
        carried = self.carrier(reference)
        return (carried(designs + step) - carried(designs - step)) / (2 * step[:, [parameter]])

    def _with(self, points: Array, positions: Array) -> Array:
        points = points.copy()
        points[:, self._space] = positions
        return points

    def _carries_outlines(self, family: Family) -> bool:
        reference, ranges = family.reference, family.ranges.only(family.shaping)
        space, beside = reference.space, []
        for outline in space.outlines():
            positions, _, normals = outline.quadrature(_OUTLINE_POINTS)
            beside += [positions + side * _SAME * normals * (space.high - space.low) for side in (-1, 1)]
        points = reference.join(np.vstack(beside))
        regions = space.region_inside(points[:, self._space])
        for design in family.shaped(np.vstack([ranges.extremes(), ranges.spread(4, 0)])):
            carried = self.axes.image(points, design[None])[:, self._space]
            # A piece that has closed at the end of a range takes a few points with it.
            if np.mean(family.member(design).space.region_inside(carried) != regions) > 0.01:
                return False
        return True
