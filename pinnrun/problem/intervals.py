"""Interval arithmetic: bounds on an expression over many boxes at once.

Boxes are arrays [count, 2, coordinates] of low and high corners. What training decides, such as a field, is unbounded.
Bounds are not rounded outward, so they hold to rounding.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, reduce
from itertools import product
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.relational import Relational

from pinnrun.arrays import Array
from pinnrun.geometry.boxes import at_points, widths
from pinnrun.problem.symbols import Step
from pinnrun.problem.tables import Table

# The least and the most, each a number or an array [count]. Those of a condition are 0 and 1.
Interval = tuple[Any, Any]
ANYTHING = (-np.inf, np.inf)


class Bounds:
    """`constants` gives values to symbols that are not coordinates. Unless `centred`, each operation is on its own."""

    def __init__(
        self, coordinates: Sequence[sp.Symbol], constants: Mapping[sp.Expr, float], boxes: Array, centred: bool = True
    ) -> None:
        self.boxes, self._coordinates, self._constants, self._centred = boxes, tuple(coordinates), constants, centred
        self._known: dict[sp.Basic, Interval] = {symbol: (value, value) for symbol, value in constants.items()}
        self._known |= {symbol: (boxes[:, 0, axis], boxes[:, 1, axis]) for axis, symbol in enumerate(coordinates)}

    def of(self, expression: sp.Basic) -> tuple[Array, Array]:
        with np.errstate(all="ignore"):
            low, high = self._of(expression)
        blank = np.zeros(len(self.boxes))
        return np.fmax(low + blank, -np.inf), np.fmin(high + blank, np.inf)

    def _of(self, node: sp.Basic) -> Interval:
        if (found := self._known.get(node)) is None:
            found = self._known[node] = self._computed(node)
        return found

    def _computed(self, node: sp.Basic) -> Interval:
        if node.is_Atom:
            return _constant(node)
        if isinstance(node, sp.Piecewise):
            return self._chosen(node)
        if isinstance(node, Relational):
            return _compared(node.rel_op, self._of(node.lhs), self._of(node.rhs))
        if isinstance(node, sp.Pow):
            base, exponent = self._of(node.base), self._of(node.exp)
            if node.exp.is_Number:
                return _power(base, exponent[0])
            return _RULES[sp.exp](_product(exponent, _RULES[sp.log](base)))
        if isinstance(node, Table):
            return _tabulated(node, [self._of(each) for each in node.args], len(self.boxes))
        if node.func in _FOLDS:
            found = reduce(_FOLDS[node.func], map(self._of, node.args))
            return self._tightened(node, found) if self._centred and node.is_Add else found
        return _RULES[node.func](*map(self._of, node.args)) if node.func in _RULES else ANYTHING

    def _tightened(self, node: sp.Add, found: Interval) -> Interval:
        """By the mean value theorem, which sees terms that cancel, as those of x^2 - 2*x + 1 do."""
        if not (slopes := _slopes(node, self._coordinates)):
            return found
        middles = at_points(self.boxes.mean(axis=1))
        over, at = (Bounds(self._coordinates, self._constants, each, centred=False) for each in (self.boxes, middles))
        radii = widths(self.boxes) / 2
        reach = sum(_magnitude(over.of(slope))[1] * radii[:, axis] for axis, slope in enumerate(slopes))
        low, high = at.of(node)
        return np.fmax(found[0], low - reach), np.fmin(found[1], high + reach)

    def _chosen(self, node: sp.Piecewise) -> Interval:
        low, high = self._of(node.args[-1].expr)
        for value, where in reversed(node.args[:-1]):
            (surely, maybe), (least, most) = self._of(where), self._of(value)
            low = np.where(surely > 0, least, np.where(maybe > 0, np.minimum(low, least), low))
            high = np.where(surely > 0, most, np.where(maybe > 0, np.maximum(high, most), high))
        return low, high


@lru_cache(maxsize=4096)
def _constant(atom: sp.Basic) -> Interval:
    if atom in (sp.true, sp.false):
        return float(bool(atom)), float(bool(atom))
    return (np.float64(atom),) * 2 if atom.is_number and atom.is_real else ANYTHING


@lru_cache(maxsize=1024)
def _slopes(node: sp.Add, coordinates: tuple[sp.Symbol, ...]) -> tuple[sp.Expr, ...]:
    """The gradient of a polynomial that has some coordinate in several terms. Others need none."""
    repeats = any(sum(term.has(each) for term in node.args) > 1 for each in coordinates)
    return tuple(map(node.diff, coordinates)) if repeats and node.is_polynomial(*coordinates) else ()


def _product(first: Interval, second: Interval) -> Interval:
    # Zero times an unbounded value is zero.
    ends = [np.where((each := a * b) == each, each, 0.0) for a in _ends(first) for b in _ends(second)]
    return reduce(np.minimum, ends), reduce(np.maximum, ends)


def _ends(value: Interval) -> Sequence[Any]:
    return value[:1] if value[0] is value[1] else value


def _magnitude(value: Interval) -> Interval:
    return np.maximum(np.maximum(value[0], -value[1]), 0.0), np.maximum(-value[0], value[1])


def _power(base: Interval, exponent: float) -> Interval:
    if exponent < 0:
        low, high = _power(base, -exponent)
        apart = (low < 0) & (high > 0)
        return np.where(apart | (high == 0), -np.inf, 1 / high), np.where(apart | (low == 0), np.inf, 1 / low)
    low, high = _magnitude(base) if exponent % 2 == 0 else base
    if exponent % 1:
        low, high = np.maximum(low, 0.0), np.maximum(high, 0.0)
    return np.power(low, exponent), np.power(high, exponent)


def _rising(function: Callable[[Any], Any], least: float = -np.inf, most: float = np.inf) -> Callable[..., Interval]:
    return lambda value: (function(np.clip(value[0], least, most)), function(np.clip(value[1], least, most)))


def _passes(value: Interval, phase: float, period: float) -> Any:
    return np.ceil((value[0] - phase) / period) <= np.floor((value[1] - phase) / period)


def _cosine(value: Interval) -> Interval:
    ends = np.cos(value[0]), np.cos(value[1])
    trough, crest = _passes(value, np.pi, 2 * np.pi), _passes(value, 0, 2 * np.pi)
    return np.where(trough, -1.0, np.minimum(*ends)), np.where(crest, 1.0, np.maximum(*ends))


def _tangent(value: Interval) -> Interval:
    pole = _passes(value, np.pi / 2, np.pi)
    return np.where(pole, -np.inf, np.tan(value[0])), np.where(pole, np.inf, np.tan(value[1]))


def _angle(y: Interval, x: Interval) -> Interval:
    corners = [np.arctan2(a + 0.0, b) for a in y for b in x]
    cut = (x[0] < 0) & (y[0] < 0) & (y[1] >= 0)
    return np.where(cut, -np.pi, reduce(np.minimum, corners)), np.where(cut, np.pi, reduce(np.maximum, corners))


def _erfc(value: Interval) -> Interval:
    from scipy.special import erfc

    return erfc(value[1]), erfc(value[0])


def _from(number: float, value: Interval) -> Interval:
    return number - value[1], number - value[0]


def _compared(operator: str, left: Interval, right: Interval) -> Interval:
    if operator in ("==", "!="):
        equal = (0.0, 1.0 * ((left[0] <= right[1]) & (right[0] <= left[1])))
        return equal if operator == "==" else _from(1, equal)
    below, above = (left, right) if "<" in operator else (right, left)
    test = np.less_equal if "=" in operator else np.less
    return 1.0 * test(below[1], above[0]), 1.0 * test(below[0], above[1])


def _tabulated(table: Table, arguments: Sequence[Interval], count: int) -> Interval:
    """A table is monotone between its rows, so its extremes lie at a box's corners or at rows within it."""
    if any(table.orders):
        return ANYTHING
    rows = table.rows
    low, high = (np.column_stack([np.broadcast_to(each[end], count) for each in arguments]) for end in (0, 1))
    low, high = np.fmax(low, rows.extent[0]), np.fmin(high, rows.extent[1])
    corners = [table._imp_(*corner) for corner in product(*zip(low.T, high.T, strict=True))]
    least, most = np.min(corners, axis=0), np.max(corners, axis=0)
    if len(arguments) > 1:
        wide = ((high - low) / (rows.high - rows.low)).max(axis=1) > len(rows.values) ** (-1 / len(arguments))
        return np.where(wide, rows.values.min(), least), np.where(wide, rows.values.max(), most)
    spans = np.searchsorted(rows.points[:, 0], np.column_stack([low, high]))
    within, values = spans[:, 0] < spans[:, 1], np.append(rows.values, 0.0)
    return (
        np.where(within, np.minimum(least, np.minimum.reduceat(values, spans.ravel())[::2]), least),
        np.where(within, np.maximum(most, np.maximum.reduceat(values, spans.ravel())[::2]), most),
    )


def _by_ends(function: Callable[[Any, Any], Any]) -> Callable[[Interval, Interval], Interval]:
    return lambda first, second: (function(first[0], second[0]), function(first[1], second[1]))


def _sum(first: Interval, second: Interval) -> Interval:
    return np.fmax(first[0] + second[0], -np.inf), np.fmin(first[1] + second[1], np.inf)


_FOLDS: dict[type, Callable[[Interval, Interval], Interval]] = {
    sp.Add: _sum,
    sp.Mul: _product,
    **dict.fromkeys((sp.Min, sp.And), _by_ends(np.minimum)),
    **dict.fromkeys((sp.Max, sp.Or), _by_ends(np.maximum)),
}
_RULES: dict[type, Callable[..., Interval]] = {
    **{getattr(sp, name): _rising(getattr(np, name)) for name in ("exp", "sinh", "tanh")},
    sp.log: _rising(np.log, 0.0),
    sp.atan: _rising(np.arctan),
    sp.asin: _rising(np.arcsin, -1.0, 1.0),
    sp.acos: lambda value: _from(np.pi / 2, _RULES[sp.asin](value)),
    sp.cosh: lambda value: _rising(np.cosh)(_magnitude(value)),
    sp.sech: lambda value: _power(_RULES[sp.cosh](value), -1),
    sp.cos: _cosine,
    sp.sin: lambda value: _cosine(_from(np.pi / 2, value)),
    sp.tan: _tangent,
    sp.atan2: _angle,
    sp.erfc: _erfc,
    sp.erf: lambda value: _from(1, _erfc(value)),
    sp.Abs: _magnitude,
    sp.Not: lambda value: _from(1, value),
    Step: lambda value: (1.0 * (value[0] >= 0), 1.0 * (value[1] >= 0)),
}
