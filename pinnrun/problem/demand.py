"""The conditions that a subsystem needs at each point of a side, counted only where that is certain."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.problem.linearised import (
    Evaluate,
    component_of,
    is_known,
    operator_of,
    order_in_space,
    values_at,
    variables_of,
)
from pinnrun.problem.modes import Modes, Rows
from pinnrun.problem.numeric import Evaluator
from pinnrun.problem.probes import probes
from pinnrun.problem.sides import time_direction
from pinnrun.problem.subsystems import Subsystem
from pinnrun.problem.symbols import DOMAIN, Nonlocal

# A determinant by minors takes 2^n products.
MOST_COUPLED = 8
# A coefficient this many times larger or smaller than inside the domain marks an axis or a pole.
_SINGULAR = 100
# The shares of its usual size below which a coefficient is zero: a known one, and one that a trained answer gives.
_ROUNDING, _NOISE = 1e-10, 2e-2
# Fewer of a side's points than this may be noise of an answer, as where a flow stagnates.
_FEWEST = 0.03


class Demand:
    """With no `answer`, a count that depends on the solution is zero."""

    def __init__(self, part: Subsystem, answer: Evaluate | None) -> None:
        self.part, self.problem, self.answer = part, part.problem, answer
        self._direction = time_direction(part.problem)
        self._inner: dict[sp.Expr, Array] = {}

    def needed(self, site: Evaluator, given: Array) -> tuple[Array, int]:
        """The conditions at each point, and the order of the system across the side."""
        blocks = self._blocks(site, self._rows(site))
        needed = sum(each.entering().sum(axis=1) for each in blocks)
        if not self._is_known:
            # A root changes sides only through infinity, so a count is certain if the leading coefficient is.
            others = self._blocks(site, self._rows(site, fill=0.77))
            same = [np.isclose(a.leading, b.leading, 1e-12, 0) for a, b in zip(blocks, others, strict=True)]
            sure = np.all(same, axis=0) & self._has_known_rates
            needed = needed * sure
            if self.answer and not sure.all():
                blocks = self._blocks(site, self._rows(site, answered=True))
                found = sum(each.entering(_NOISE * self._speed).sum(axis=1) for each in blocks)
                needed = np.where(sure, needed, found * (np.mean(found > given) > _FEWEST))
        return needed * self._is_regular(site), sum(each.order for each in blocks)

    def unseen(self, site: Evaluator, conditions: Sequence[sp.Expr]) -> Array:
        """Where a wave of a linear system enters, and none of these conditions says anything of it."""
        stated = [operator_of(self.problem, each) for each in conditions]
        linear = self._is_known and all(is_known(self.problem, c) for each in stated for c in each.values())
        if not linear or len(self.part.components) > MOST_COUPLED or any(each.has(Nonlocal) for each in conditions):
            return np.zeros(len(site.points), bool)
        modes = Modes(self.problem, self.part.components, self._rows(site), site.outward, self._direction)
        return modes.unseen([{jet: site.values(c) for jet, c in each.items()} for each in stated]) & self._is_regular(
            site
        )

    def values(self, site: Evaluator, coefficient: sp.Expr) -> Array:
        return values_at(site, [coefficient], self.answer)[0] if self.answer else site.values(coefficient)

    def _blocks(self, site: Evaluator, rows: Rows) -> list[Modes]:
        """Equations that are coupled only by terms without derivatives are counted one by one."""
        components = self.part.components
        apart = [((each,), [row]) for each, row in zip(components, rows, strict=True)]
        blocks = apart if self.part.is_diagonal else [(components, list(rows))]
        return [Modes(self.problem, *each, site.outward, self._direction) for each in blocks]

    def _rows(self, site: Evaluator, answered: bool = False, fill: float = 0.0) -> Rows:
        """Unless `answered`, the coefficients that depend on the solution are unlike multiples of `fill`."""
        rows: list[dict[sp.Expr, Array]] = [{} for _ in self.part.operators]
        for row, operator in zip(rows, self.part.operators, strict=True):
            for jet, each in operator.items():
                if (known := is_known(self.problem, each)) or answered:
                    values = np.nan_to_num(self.values(site, each), posinf=0, neginf=0)
                    least = _ROUNDING * np.median(self._inside(each)) if known else _NOISE * self._usual(each)
                    row[jet] = values * (abs(values) > least)
                else:
                    fill *= 1.13
                    row[jet] = np.full(len(site.points), fill)
        return rows

    def _is_regular(self, site: Evaluator) -> Array:
        """Where no coefficient blows up and no diffusion vanishes. Elsewhere boundedness may be condition enough."""
        regular = np.ones(len(site.points), bool)
        for jet, each in self._terms():
            diffuses = order_in_space(self.problem, jet) > 1
            if is_known(self.problem, each) or (diffuses and self.answer):
                values, inside = abs(self.values(site, each)), self._inside(each)
                regular &= values <= _SINGULAR * self._usual(each) if inside.all() else np.isfinite(values)
                regular &= (values >= np.median(inside) / _SINGULAR) | (not diffuses)
        return regular

    def _terms(self) -> Iterator[tuple[sp.Expr, sp.Expr]]:
        return (pair for operator in self.part.operators for pair in operator.items())

    def _inside(self, coefficient: sp.Expr) -> Array:
        """Its magnitudes in the domain."""
        if coefficient not in self._inner:
            self._inner[coefficient] = np.nan_to_num(abs(self.values(self._probes, coefficient)))
        return self._inner[coefficient]

    def _usual(self, coefficient: sp.Expr) -> float:
        return float(np.quantile(self._inside(coefficient), 0.9))

    @cached_property
    def _probes(self) -> Evaluator:
        return probes(self.problem, DOMAIN)

    @cached_property
    def _speed(self) -> float:
        """Near the fastest at which the answer carries the fields. Its errors are shares of that."""
        speeds = [0.0]
        for operator in self.part.operators:
            for rate in (jet for jet in operator if variables_of(jet) == (self.problem.time,)):
                slopes = (component_of(rate).diff(each) for each in self.problem.space.symbols)
                ratios = (
                    self._inside(operator[each]) / self._inside(operator[rate]) for each in slopes if each in operator
                )
                speeds += [np.quantile(np.nan_to_num(each, posinf=0), 0.98) for each in ratios]
        return max(speeds)

    @cached_property
    def _is_known(self) -> bool:
        return all(is_known(self.problem, each) for _, each in self._terms())

    @cached_property
    def _has_known_rates(self) -> bool:
        return all(
            is_known(self.problem, each) for jet, each in self._terms() if self.problem.time in variables_of(jet)
        )
