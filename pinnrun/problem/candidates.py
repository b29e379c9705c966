"""The sets on which an expression does something of its own: each choice of a switch, and each narrow rise or fall.

Terms of a sum are looked at one by one, so a background hides nothing. A factor counts only where the others are on.
"""

from functools import cache
from itertools import islice

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from pinnrun.arrays import Array
from pinnrun.geometry.boxes import at_points
from pinnrun.problem.black_boxes import SCANS, scanned
from pinnrun.problem.intervals import Bounds
from pinnrun.problem.paving import Paving
from pinnrun.problem.sets import EVERYWHERE, Beyond, Set, Within, all_of, any_of, further_from_zero, where_true
from pinnrun.problem.spikes import spikes
from pinnrun.problem.symbols import At, Nonlocal, Step
from pinnrun.problem.tables import Table
from pinnrun.problem.user_functions import Call

PIECE, PEAK = "piece", "peak"
_SWITCHES = (sp.Piecewise, Step, sp.Min, sp.Max, sp.Abs)
# A peak ends where it has fallen to this share of its height: at three widths for a Gaussian.
_FOOT = 1.2e-4
# The same for one with long tails: at ten widths for a Lorentzian.
_FOOT_OF_TAILS = 1e-2
# What changes over more than this share of the place is not narrow.
_BROAD = 0.25
# So few samples tell nothing of that.
_FEW = 16


class Candidates:
    """`found` gives the kind of each set, in the order in which they were met."""

    def __init__(self, paving: Paving) -> None:
        self.found: dict[Set, str] = {}
        self._paving, self._seen = paving, set[tuple[sp.Basic, Set]]()
        self._coordinates = frozenset(paving.coordinates)
        self._symbols = cache(lambda node: frozenset(node.free_symbols))
        self._range, self._samples_in = cache(self._find_range), cache(self._find_samples)
        self._at_samples, self._on_roots = paving.bounds(at_points(paving.samples)), paving.bounds(paving.roots)

    def add(self, node: sp.Basic, within: Set = EVERYWHERE, kind: str = PIECE) -> None:
        """`kind` is that of a switch's sets: within a peak, they are parts of it."""
        if (node, within) in self._seen or not self._varies(node):
            return
        self._seen.add((node, within))
        if isinstance(node, sp.Symbol | AppliedUndef | sp.Derivative | At):
            return
        if isinstance(node, Nonlocal):
            self.add(node.inner, within, kind)
        elif isinstance(node, _SWITCHES):
            self._add_switch(node, within, kind)
        elif isinstance(node, sp.Mul):
            self._add_product(node, within, kind)
        else:
            if isinstance(node, Table):
                for boxes in spikes(node.rows):
                    self._note(all_of(within, Within(node.args, boxes)), PEAK)
            elif isinstance(node, Call):
                self._add_call(node, within)
            elif not isinstance(node, sp.Add):
                node = self._add_function(node, within)
            for argument in node.args:
                self.add(argument, within, kind)

    def _note(self, where: Set, kind: str) -> None:
        if where.symbols & self._coordinates:
            self.found.setdefault(where, kind)

    def _varies(self, node: sp.Basic) -> bool:
        return bool(self._symbols(node) & self._coordinates) or node.has(Nonlocal)

    def _is_known(self, node: sp.Basic) -> bool:
        given = self._symbols(node) <= self._coordinates | self._paving.constants.keys()
        return given and not node.has(AppliedUndef, Nonlocal, sp.I)

    def _add_call(self, call: Call, within: Set) -> None:
        """An argument that only the solution gives is taken as 1."""
        bounds = [self._on_roots.of(each) if self._is_known(each) else np.ones((2, 1)) for each in call.args]
        ends = [(float(low.min()), float(high.max())) for low, high in bounds]
        varying = tuple(each for each, (low, high) in zip(call.args, ends, strict=True) if low < high)
        if 0 < len(varying) <= len(SCANS) and np.isfinite(ends).all():
            for boxes in spikes(
                scanned(call.function, call.orders, tuple((low, high) if low < high else low for low, high in ends))
            ):
                self._note(all_of(within, Within(varying, boxes)), PEAK)

    def _add_switch(self, node: sp.Basic, within: Set, kind: str) -> None:
        left = within
        for value, ways in _choices(node):
            for way in ways:
                self._note(all_of(left, way), kind)
            self.add(value, all_of(left, any_of(*ways)), kind)
            left = all_of(left, ~any_of(*ways))

    def _add_product(self, node: sp.Mul, within: Set, kind: str) -> None:
        factors = [each for each in node.args if self._varies(each)]
        switched = [each for each in factors if each.has(sp.Piecewise, Step, sp.Min, sp.Max)]
        masks = {
            each: all_of(within, *(further_from_zero(other) for other in switched if other is not each))
            for each in factors
        }
        feet = {each: foot for each in factors if len(factors) > 1 and (foot := self._foot(each, masks[each]))}
        on = all_of(*(further_from_zero(each) for each in switched if self._is_known(each)))
        if len(switched) + len(feet) > 1:
            # Where one switch is off, the other factors make no difference: all of that is one piece.
            self._note(all_of(within, ~on), kind)
            masks = {each: all_of(mask, on) for each, mask in masks.items()}
        for each in factors:
            # Two factors of the same coordinates may make up for each other, as in exp(x)/(1 + exp(x)).
            peaks = [foot for other, foot in feet.items() if self._symbols(other) != self._symbols(each)]
            self.add(each, all_of(masks[each], *peaks), PEAK if peaks else kind)

    def _foot(self, factor: sp.Expr, within: Set) -> Set | None:
        """Where a smooth factor is not negligible, if that is a narrow part of the place."""
        if isinstance(factor, (*_SWITCHES, Table, Call)) or not factor.atoms(sp.Function, sp.Pow) - factor.atoms(
            *_SWITCHES
        ):
            return None
        least, most = self._range(factor, within)
        foot = further_from_zero(factor, _foot_share(factor) * max(-least, most))
        return foot if most > least and foot.possible(self._at_samples).mean() < _BROAD else None

    def _add_function(self, node: sp.Basic, within: Set) -> sp.Basic:
        """Looks at a function of a function as one, since exp(x) in 1/(1 + exp(x)) has no peak. Gives the innermost."""
        whole = node
        if isinstance(node, sp.exp) and not self._is_known(node):
            whole = sp.exp(sp.Add(*filter(self._is_known, sp.Add.make_args(node.args[0]))))
        least, most = self._range(whole, within)
        if most - least > 1e-12 * max(-least, most, 1e-100):
            foot = _foot_share(whole) * (most - least)
            above, below = Beyond(whole, 1, least + foot), Beyond(whole, -1, most - foot)
            slope = all_of(above, below)
            # A peak includes its top, and a front does not include the level on either side.
            most_samples = min(2 * slope.possible(self._at_samples).mean() + 0.004, 0.5)
            peaks = (each for each in (above, below) if each.possible(self._at_samples).mean() < most_samples)
            self._note(all_of(within, next(peaks, slope)), PEAK)
        if not self._is_known(node):
            return node
        while len(inner := [each for each in node.args if self._varies(each)]) == 1:
            if isinstance(inner[0], (*_SWITCHES, Table, Call, sp.Symbol)):
                break
            if isinstance(inner[0], sp.Mul) and sum(map(self._varies, inner[0].args)) > 1:
                break
            node = inner[0]
        return node

    def _find_samples(self, within: Set) -> Bounds:
        points = self._paving.samples[within.possible(self._at_samples)]
        if len(points) <= _FEW:
            points = np.vstack([points, *(part.points for part in islice(self._paving.parts(within), 4))])
        return self._paving.bounds(at_points(points))

    def _find_range(self, node: sp.Expr, within: Set) -> tuple[float, float]:
        """The least and the most. They are NaN for what is unknown, unbounded, or plainly not narrow."""
        if not self._is_known(node) or not self._varies(node):
            return np.nan, np.nan
        (low, high), foot = self._on_roots.of(node), _foot_share(node)
        values = self._samples_in(within).of(node)[0]
        if _is_broad(values, foot * (high.max() - low.min())):
            return np.nan, np.nan
        most = self._paving.extreme(node, 1, within, foot / 4)
        least = self._paving.extreme(node, -1, within, foot / 4) if np.isfinite(most) else np.nan
        broad = np.isnan(least) or _is_broad(values, foot * (most - least))
        return (np.nan, np.nan) if broad else (least, most)


def _is_broad(values: Array, foot: float) -> bool:
    """Whether many of some even samples lie on a slope, and not at the top or the bottom."""
    values = values[np.isfinite(values)]
    return len(values) > _FEW and np.mean((values - foot > values.min()) & (values + foot < values.max())) > _BROAD


def _foot_share(node: sp.Basic) -> float:
    return _FOOT if node.has(sp.exp, sp.tanh, sp.sech, sp.cosh, sp.sinh, sp.erf, sp.erfc) else _FOOT_OF_TAILS


def _choices(switch: sp.Basic) -> list[tuple[sp.Expr, list[Set]]]:
    """Each value, and the ways in which it is chosen where none before it is."""
    if isinstance(switch, sp.Piecewise):
        return [(value, [where_true(way) for way in sp.Or.make_args(where)]) for value, where in switch.args]
    if isinstance(switch, Step | sp.Abs):
        value = sp.S.One if isinstance(switch, Step) else switch.args[0]
        return [(value, [Beyond(switch.args[0], closed=True)]), (value, [EVERYWHERE])]
    side, values = 1 if isinstance(switch, sp.Max) else -1, switch.args
    return [
        (value, [all_of(*(Beyond(value - other, side, closed=True) for other in values[index + 1 :]))])
        for index, value in enumerate(values)
    ]
