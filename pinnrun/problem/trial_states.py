"""Stand-ins for the solution at which a nonlinear residual is looked at, and whether they show all that it does."""

import zlib

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.problem.linearised import component_of, is_known, slopes, values_at, variables_of
from pinnrun.problem.model import Problem
from pinnrun.problem.numeric import switches
from pinnrun.problem.probes import on_faces, probes, sought
from pinnrun.problem.symbols import DOMAIN, Jump


def generic(jet: sp.Expr, points: Array) -> Array:
    """At one point, the derivatives of a field can have any values. These are the same at every call."""
    return np.random.default_rng(zlib.crc32(str(jet).encode())).uniform(0.5, 1.5, len(points))


def flat(jet: sp.Expr, points: Array) -> Array:
    return np.zeros(len(points)) if variables_of(jet) else 0.7 * generic(jet, points)


def level(expression: sp.Expr) -> sp.Expr:
    """With fields that are constant."""
    return expression.xreplace(dict.fromkeys(expression.atoms(sp.Derivative), sp.S.Zero))


def at_rest(problem: Problem, residual: sp.Expr) -> sp.Expr:
    """With fields that are zero: its sources, or the values that it prescribes."""
    load = level(residual).xreplace(dict.fromkeys(problem.components, sp.S.Zero))
    return load.xreplace({each: sp.S.Zero for each in sought(problem, load) if each.inner == 0})


def coefficients_of(problem: Problem, residual: sp.Expr) -> list[sp.Expr]:
    return [each for _, each in _slopes(problem, residual)]


def is_transparent(problem: Problem, residual: sp.Expr) -> bool:
    """Not if it holds an unknown, an integral, a switch or a nonlinear source, any of which could restore a balance."""
    found = [(jet, each) for jet, each in _slopes(problem, residual) if not isinstance(jet, Jump)]
    return (
        all(component_of(jet) in problem.components for jet, _ in found)
        and all(is_known(problem, each) for each in switches(residual))
        and all(is_known(problem, level(each)) for jet, each in found if not variables_of(jet))
        and not any(switches(each) or _breaks_period(problem, each) for each in coefficients_of(problem, residual))
    )


def _slopes(problem: Problem, residual: sp.Expr) -> list[tuple[sp.Expr, sp.Expr]]:
    parts = [residual, *(each.inner for each in residual.atoms(Jump))]
    return [pair for each in parts for pair in slopes(problem, each).items()]


def _breaks_period(problem: Problem, coefficient: sp.Expr) -> bool:
    for coordinate in problem.periodic if coefficient.free_symbols else ():
        inside = probes(problem, DOMAIN, 32)
        inside = inside.moved(inside.points, np.ones_like(inside.outward))
        sites = (*on_faces(inside, coordinate), inside)
        low, high, usual = (values_at(each, [coefficient], generic)[0] for each in sites)
        if not np.all(abs(high - low) <= 1e-9 * abs(usual).max()):
            return True
    return False
