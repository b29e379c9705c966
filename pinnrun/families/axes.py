"""Stretches each axis by itself, so that the ends of its range and the walls across it stay in their places."""

from collections.abc import Iterator

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.problem.family import Family

_PROBES = 128
# Knots are the same one within this share of the range.
_CLOSE = 1e-9
_MOST_KNOTS = 100
# In widths of a peak.
_FEET = 2


class Axes:
    """Piecewise linear between knots. Only time has more than its ends, unless `walls` in space are followed too.

    A knot that would pass another somewhere in the family is left out.
    """

    def __init__(self, family: Family, walls: bool) -> None:
        self._family, coordinates = family, family.drawn.coordinates
        probes = np.vstack([family.ranges.middle, family.ranges.corners(), family.ranges.spread(_PROBES, 0)])
        self.knots = [
            self._ordered([*ends, *(_across(family, axis) if walls or name.name == "t" else ())], probes)
            for axis, (name, ends) in enumerate(zip(coordinates, family.box, strict=True))
        ]
        self._moving = [axis for axis, knots in enumerate(self.knots) if sp.Tuple(*knots).free_symbols]
        self.reference = {axis: self.at(axis, probes[:1]) for axis in self._moving}

    def image(self, reference: Array, designs: Array) -> Array:
        """`designs` has one row, or one for each point."""
        points = reference.copy()
        for axis in self._moving:
            points[:, axis] = _carried(reference[:, axis], self.reference[axis], self.at(axis, designs))
        return points

    def origin(self, points: Array, designs: Array) -> Array:
        reference = points.copy()
        for axis in self._moving:
            reference[:, axis] = _carried(points[:, axis], self.at(axis, designs), self.reference[axis])
        return reference

    def at(self, axis: int, designs: Array) -> Array:
        return np.column_stack([self._family.numbers(each, designs) for each in self.knots[axis]])

    def _ordered(self, knots: list[sp.Expr], probes: Array) -> list[sp.Expr]:
        low, high, *others = (self._family.numbers(each, probes) for each in knots)
        kept = [(0 * low, knots[0]), (0 * low + 1, knots[1])]
        for values, knot in zip(others, knots[2:], strict=True):
            shares = (values - low) / (high - low)
            gaps = np.array([(shares - each) * np.sign(shares[0] - each[0]) for each, _ in kept])
            if 0 < shares[0] < 1 and gaps[:, 0].min() > _CLOSE and gaps.min() > -_CLOSE and len(kept) < _MOST_KNOTS:
                kept.append((shares, knot))
        return [knot for _, knot in sorted(kept, key=lambda each: each[0][0])]


def _across(family: Family, axis: int) -> Iterator[sp.Expr]:
    """Where something starts or ends along an axis: the geometry first, and then the input's switches and peaks."""
    problem, name = family.drawn, family.drawn.coordinates[axis]
    for _, own in family.shapes if axis in problem.space_axes else ():
        place = problem.space_axes.index(axis)
        corners = [each for key, values in own.items() if key != "radius" for each in np.ravel(values[..., place])]
        if "radius" in own and len(set(corners)) == 1:
            corners = [corners[0] - own["radius"].item(), corners[0] + own["radius"].item()]
        yield from corners
    for level in (*family.interfaces, *family.place_edges, *family.switches):
        if level.free_symbols & set(problem.coordinates) == {name} and not (slope := level.diff(name)).has(name):
            yield from [-level.subs(name, 0) / slope] if slope != 0 else []
    yield from _peaks(family, name)


def _peaks(family: Family, name: sp.Symbol) -> Iterator[sp.Expr]:
    """The middle and both feet of each Gaussian or smooth step that moves along a coordinate."""
    nodes = sp.Tuple(*family.inputs).atoms(sp.exp, sp.tanh, sp.sech, sp.erf, sp.erfc)
    for node in sp.ordered(each for each in nodes if family.is_given(each) and each.has(name)):
        argument = node.args[0].diff(name) if isinstance(node, sp.exp) else node.args[0]
        slope = argument.diff(name)
        if slope == 0 or (middle := -argument.subs(name, 0) / slope).has(*family.drawn.coordinates):
            continue
        width = sp.sqrt(2 / abs(slope)) if isinstance(node, sp.exp) else 1 / abs(slope)
        if middle.free_symbols:
            yield from (middle, middle - _FEET * width, middle + _FEET * width)


def _carried(values: Array, knots: Array, images: Array) -> Array:
    """Knots and their images are [1 or values, knots]. Beyond the ends, the outer pieces go on."""
    knots, images = (np.broadcast_to(each, (len(values), each.shape[1])) for each in (knots, images))
    rows, piece = np.arange(len(values)), (values[:, None] > knots[:, 1:-1]).sum(axis=1)
    width = np.maximum(knots[rows, piece + 1] - knots[rows, piece], np.finfo(float).tiny)
    shares = (values - knots[rows, piece]) / width
    return (1 - shares) * images[rows, piece] + shares * images[rows, piece + 1]
