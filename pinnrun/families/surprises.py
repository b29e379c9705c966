"""Designs at which the problem's own input is not what the members suggest, as in a narrow band or at a table's peak.

No member need feel such a thing, but the input can be read anywhere.
"""

from collections.abc import Iterator

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.families.kernel import Kernel
from pinnrun.families.kriging import Kriging, with_ones
from pinnrun.problem.family import Family
from pinnrun.problem.numeric import switches

# Each parameter is swept at so many values, from so many designs.
_ALONG, _LINES = 2001, 4
_HALVINGS = 30
_MOST = 3


def surprises(family: Family, solved: Array, tolerance: float) -> list[Array]:
    """For a few of the input's functions of the parameters, the design at which the `solved` ones tell them worst."""
    ranges, found = family.ranges, []
    arguments = (each for _, own in family.shapes for values in own.values() for each in values.flat)
    stated = sp.Tuple(*family.inputs, *family.outputs.values(), *arguments, *family.interfaces, *sp.flatten(family.box))
    for function in dict.fromkeys(_functions(family, stated)):
        unit = _swept(family, function)
        designs = ranges.designs(unit)
        true, known = (np.nan_to_num(family.numbers(function, each)) for each in (designs, solved))
        kriging = Kriging(
            Kernel.plain(len(ranges)), ranges.unit(solved), with_ones(ranges.shares(solved)), known[:, None]
        )
        misses = np.abs(kriging.tuned(afresh=True).at(unit, with_ones(ranges.shares(designs)))[:, 0] - true)
        if misses.max() > tolerance * np.ptp(true) > 0:
            found.append((misses.max() / np.ptp(true), designs[misses.argmax()]))
    return [design for _, design in sorted(found, key=lambda each: -each[0])[:_MOST]]


def _functions(family: Family, node: sp.Basic) -> Iterator[sp.Expr]:
    """The outermost parts that hold parameters alone, and more than sums and powers of them."""
    if not node.has(*family.symbols):
        return
    if family.is_given(node) and not node.has(*family.drawn.coordinates):
        if isinstance(node, sp.Expr):
            yield from [node] * node.has(sp.Function, sp.Min, sp.Max)
            return
        if isinstance(node, sp.Rel | sp.And | sp.Or):
            yield sp.Piecewise((1, node), (0, True))
            return
    for argument in node.args:
        yield from _functions(family, argument)


def _swept(family: Family, function: sp.Expr) -> Array:
    """Unit designs along each of its parameters, and just either side of wherever it switches."""
    ranges = family.ranges
    lines = []
    for axis in (index for index, each in enumerate(family.symbols) if function.has(each)):
        own = np.repeat(ranges.unit(ranges.spread(_LINES, 0))[:, None], _ALONG, axis=1)
        own[..., axis] = np.linspace(0, 1, _ALONG)
        lines.append(own)
    grid = np.concatenate(lines)
    found = [grid.reshape(-1, len(ranges))]
    for switch in switches(function):

        def side(unit: Array, switch: sp.Expr = switch) -> Array:
            return family.numbers(switch, ranges.designs(unit)) > 0

        changes = np.diff(side(found[0]).reshape(grid.shape[:2]), axis=1)
        low, high = grid[:, :-1][changes], grid[:, 1:][changes]
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            same = (side(middle) == side(low))[:, None]
            low, high = np.where(same, middle, low), np.where(same, high, middle)
        found += [low, high]
    return np.vstack(found)
