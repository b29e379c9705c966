"""Total derivatives by a family's parameters, written out down to the quantities that its members give."""

from collections.abc import Collection

import sympy as sp
from sympy.core.function import AppliedUndef

from pinnrun.problem.calculus import differentiate
from pinnrun.problem.complex_parts import parts
from pinnrun.problem.numeric import switches
from pinnrun.problem.symbols import REGION, At, Nonlocal, Slope, Whole, outermost

_SOLVED = (Nonlocal, sp.Derivative, AppliedUndef)


def solved_parts(expression: sp.Expr, constants: Collection[sp.Symbol]) -> list[sp.Expr]:
    """The outermost parts of an expression that only a solve gives. `constants` are the unknown ones."""
    found = outermost([expression], _SOLVED)
    rest = expression.xreplace({each: sp.Dummy() for each in found})
    return [*found, *(each for each in constants if rest.has(each))]


def total(expression: sp.Expr, parameter: sp.Symbol, constants: Collection[sp.Symbol]) -> sp.Expr:
    """At fixed coordinates. The solution, the domain of an integral and the place of a point value all change."""
    real, imaginary = parts(expression)
    if imaginary != 0:
        return total(real, parameter, constants) + sp.I * total(imaginary, parameter, constants)
    names = {each: sp.Dummy(real=True) for each in solved_parts(real, constants)}
    outer = real.xreplace(names)
    terms = [differentiate(outer, name) * _of_part(part, parameter, constants) for part, name in names.items()]
    return sp.Add(differentiate(outer, parameter), *terms).xreplace({name: part for part, name in names.items()})


def _of_part(part: sp.Expr, parameter: sp.Symbol, constants: Collection[sp.Symbol]) -> sp.Expr:
    if not isinstance(part, At):
        return Slope(part, parameter)
    moving = zip(part.coordinates, part.position, strict=True)
    carried = [differentiate(at, parameter) * _at(differentiate(part.inner, each), part) for each, at in moving]
    return sp.Add(_at(total(part.inner, parameter, constants), part), *carried)


def _at(inner: sp.Expr, point: At) -> sp.Expr:
    return inner if inner.is_number else At(inner, point.coordinates, point.position)


def as_whole(output: sp.Expr, constants: Collection[sp.Symbol], varied: Collection[sp.Symbol]) -> sp.Expr:
    """An output is interpolated in one piece, so that a small difference keeps its digits, unless it may be less smooth
    than its parts. A factor of the `varied` parameters alone stays outside.
    """
    real, imaginary = parts(output)
    if imaginary != 0:
        return as_whole(real, constants, varied) + sp.I * as_whole(imaginary, constants, varied)
    names = {each: sp.Dummy(real=True) for each in solved_parts(real, constants)}
    outer = real.xreplace(names)
    kinked = any(each.free_symbols != {REGION} for each in switches(outer))
    if not names or kinked or real.has(Slope) or not outer.is_polynomial(*names.values()):
        return output
    factor = sp.Mul(*(each for each in sp.Mul.make_args(real) if _is_of(each, varied)))
    rest = sp.Mul(*(each for each in sp.Mul.make_args(real) if not _is_of(each, varied)))
    return factor * (rest if isinstance(rest, Whole | AppliedUndef | sp.Symbol) else Whole(rest))


def _is_of(expression: sp.Expr, symbols: Collection[sp.Symbol]) -> bool:
    return expression.free_symbols <= set(symbols) and not expression.has(*_SOLVED)


def without_wholes(expression: sp.Expr) -> sp.Expr:
    return expression.replace(Whole, lambda inner: inner)
