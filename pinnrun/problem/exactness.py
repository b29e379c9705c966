"""Checks that `exact` satisfies the problem.

A residual is measured against how much it would change if each field in it were wrong by its own variation. So
neither units nor a large offset, as of a temperature in kelvin, can hide a fault or make one.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from pinnrun.arrays import Array
from pinnrun.problem.entries import Entry, shown
from pinnrun.problem.model import Problem
from pinnrun.problem.numeric import Evaluator, closed_forms, true_laws
from pinnrun.problem.operators import Operators
from pinnrun.problem.printing import written
from pinnrun.problem.probes import finite, probes, seam, sought, spot, variation
from pinnrun.problem.symbols import DOMAIN, INTERFACE, NOWHERE, Jump, Nonlocal, Over
from pinnrun.problem.terms import Stated

# Constants that are typed to four digits pass, with a note of the accuracy that is left.
_REFUSED = 1e-3
_NOTED = 1e-6
# The quadrature of a curved solid is not much better than this.
_REFUSED_IN_INTEGRALS = 1e-2
_NUDGE = 1e-6


def check_exact(problem: Problem, entry: Entry, stated: list[Stated], say: Callable[[str], None]) -> None:
    if not problem.exact:
        return
    inside = probes(problem, DOMAIN, 1024)
    for name, form in problem.exact.items():
        if not np.isfinite(values := inside.values(form)).all():
            where = spot(problem, inside.points[np.argmin(np.isfinite(values))])
            raise entry[name].fault(f"it has no finite value at {where}. Check its roots, logarithms and divisions.")
        for coordinate in problem.periodic:
            if seam(inside, form, coordinate) > _REFUSED:
                raise entry[name].fault(
                    f"it is not periodic in {coordinate}, as the problem is. Check it, and the range."
                )

    residuals = [(each, residual) for each in stated for residual in each.term.residuals]
    with entry.blamed():
        forms = _forms(problem, sp.Tuple(*(residual for _, residual in residuals)))
    gauge = Gauge(probes(problem, DOMAIN), forms)
    worst = (_NOTED, "")
    for each, residual in residuals:
        if not _can_be_checked(problem, residual, forms):
            continue
        site = probes(problem, each.term.place)
        values, errors = gauge.errors(residual, site, each.term.place == INTERFACE)
        at = np.argmax(errors)
        if errors[at] > (_REFUSED_IN_INTEGRALS if residual.has(Over) else _REFUSED):
            where = "" if each.term.place == NOWHERE else f" at {spot(problem, site.points[at])}"
            texts = each.term.texts
            text = texts[each.term.residuals.index(residual)] if len(texts) == len(each.term.residuals) else None
            raise entry.fault(
                f"it does not satisfy `{each.entry.key}`: in {shown(text or written(residual) + ' = 0')},\nthe sides "
                f"differ by {abs(values[at]):.3g}{where}. Mend one of the two, or remove `exact`."
            )
        if not residual.has(Over):
            worst = max(worst, (errors[at], each.entry.key))
    if worst[1]:
        say(f"exact: it meets `{worst[1]}` only to {worst[0]:.0e}, so smaller errors against it mean nothing")


def _forms(problem: Problem, residuals: sp.Basic) -> dict[sp.Expr, sp.Expr]:
    """Closed forms, differentiated within the limits on work."""
    forms, operators = closed_forms(problem, sp.S.Zero, problem.exact), Operators(problem.coordinates)
    derivatives = [each for each in residuals.atoms(sp.Derivative) if each.expr in forms]
    return (
        forms
        | true_laws(problem, residuals)
        | {each: operators.derivative(forms[each.expr], each.variables) for each in derivatives}
    )


def _can_be_checked(problem: Problem, residual: sp.Expr, forms: Mapping[sp.Expr, sp.Expr]) -> bool:
    unknowns = [unknown.symbol for unknown in problem.unknowns if residual.has(unknown.symbol)]
    free = [component for each in problem.fields if each.up_to_constant for component in each.components]
    undifferentiated = residual.xreplace({each: sp.Dummy() for each in residual.atoms(sp.Derivative)})
    return forms.keys() >= {*residual.atoms(AppliedUndef), *unknowns} and not undifferentiated.has(*free)


@dataclass(frozen=True)
class Gauge:
    inside: Evaluator
    forms: Mapping[sp.Expr, sp.Expr]
    sizes: dict[sp.Expr, float] = field(default_factory=dict)

    def errors(self, residual: sp.Expr, site: Evaluator, on_interface: bool) -> tuple[Array, Array]:
        """The residual's values, and their sizes as a relative error of the fields."""
        site = replace(site, forms=self.forms, known={})
        values, scale = self._response(residual, site, site.side(-1) if on_interface else site)
        with np.errstate(all="ignore"):
            errors = abs(values) / (scale + 1e-3 * np.median(finite(scale)) if len(finite(scale)) else scale)
        # Only a limit exists at some points, as for a heat kernel at t = 0.
        return values, np.where(np.isfinite(values) & ~np.isnan(errors), errors, 0.0)

    def _response(self, expression: sp.Expr, site: Evaluator, beside: Evaluator) -> tuple[Array, Array]:
        parts = sought(site.problem, expression)
        known = {part: (site if isinstance(part, Jump) else beside).values(part) for part in parts}
        values = replace(beside, known=dict(known)).values(expression)
        scale = np.zeros(len(values))
        with np.errstate(all="ignore"):
            for part in parts:
                size = self._size(part) + (0 if isinstance(part, AppliedUndef | Nonlocal) else abs(known[part]))
                nudged = replace(beside, known=known | {part: known[part] + _NUDGE * size})
                scale += abs(nudged.values(expression) - values) / _NUDGE
        return values, scale

    def _size(self, part: sp.Expr) -> float:
        if part not in self.sizes:
            self.sizes[part] = self._measured(part)
        return self.sizes[part]

    def _measured(self, part: sp.Expr) -> float:
        problem = self.inside.problem
        normals = np.full_like(self.inside.normals, max(problem.space.dimension, 1) ** -0.5)
        inside = replace(self.inside, normals=normals, forms=self.forms, known={})
        if isinstance(part, Nonlocal):
            values, scale = self._response(part.inner, inside, inside)
            size = np.sqrt(np.mean(finite(scale) ** 2)) + variation(values)
            return float(size * (problem.space.place(part.place).measure if isinstance(part, Over) else 1))
        if isinstance(part, sp.Derivative):
            lengths = [(problem.high - problem.low)[problem.coordinates.index(each)] for each in part.variables]
            typical = np.median(abs(np.nan_to_num(inside.values(part))))
            return float(max(typical, self._size(part.expr) / np.prod(lengths)))
        if part.is_Symbol:
            return 0.0
        # A field that is zero throughout has no size of its own, and rounding needs one.
        return variation(inside.values(part)) or 1e-9
