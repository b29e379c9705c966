"""The real and imaginary parts of an expression in which `I` is the only thing that is not real.

SymPy's `as_real_imag` cannot know that a derivative, a root or a logarithm of the language is real.
"""

from functools import reduce

import sympy as sp

from pinnrun.errors import BadInput
from pinnrun.problem.algebra import measure

Parts = tuple[sp.Expr, sp.Expr]


def parts(expression: sp.Expr) -> Parts:
    if not expression.has(sp.I):
        return expression, sp.S.Zero
    real, imaginary = _split(expression)
    measure(sp.Tuple(real, imaginary), {})
    return real, imaginary


def joined(expression: sp.Expr) -> sp.Expr:
    """The same value in the form re + I*im."""
    real, imaginary = parts(expression)
    return real + sp.I * imaginary


def _split(expression: sp.Expr) -> Parts:
    if expression is sp.I:
        return sp.S.Zero, sp.S.One
    if expression.is_Add:
        real, imaginary = zip(*map(parts, expression.args), strict=True)
        return sp.Add(*real), sp.Add(*imaginary)
    if expression.is_Mul:
        return reduce(_times, map(parts, expression.args))
    if expression.is_Pow:
        return _power(*expression.args)
    if isinstance(expression, sp.Piecewise):
        pieces = [(parts(value), condition) for value, condition in expression.args]
        real, imaginary = (sp.Piecewise(*((value[at], where) for value, where in pieces)) for at in (0, 1))
        return real, imaginary
    return _function(expression.func, *parts(expression.args[0]))


def _times(first: Parts, second: Parts) -> Parts:
    (a, b), (c, d) = first, second
    product = a * c - b * d, a * d + b * c
    measure(sp.Tuple(*product), {})
    return product


def _inverse(value: Parts) -> Parts:
    a, b = value
    return a / (a**2 + b**2), -b / (a**2 + b**2)


def _power(base: sp.Expr, exponent: sp.Expr) -> Parts:
    if exponent.is_Integer:
        whole = reduce(_times, [parts(base)] * abs(int(exponent)))
        return whole if exponent > 0 else _inverse(whole)
    return _function(sp.exp, *_times(parts(exponent), _function(sp.log, *parts(base))))


def _function(function: type, a: sp.Expr, b: sp.Expr) -> Parts:
    match function:
        case sp.exp:
            return sp.exp(a) * sp.cos(b), sp.exp(a) * sp.sin(b)
        case sp.log:
            return (sp.log(a), b) if b == 0 and not a.is_negative else (sp.log(a**2 + b**2) / 2, sp.atan2(b, a))
        case sp.sin:
            return sp.sin(a) * sp.cosh(b), sp.cos(a) * sp.sinh(b)
        case sp.cos:
            return sp.cos(a) * sp.cosh(b), -sp.sin(a) * sp.sinh(b)
        case sp.sinh:
            return sp.sinh(a) * sp.cos(b), sp.cosh(a) * sp.sin(b)
        case sp.cosh:
            return sp.cosh(a) * sp.cos(b), sp.sinh(a) * sp.sin(b)
        case sp.tan:
            return _times(_function(sp.sin, a, b), _inverse(_function(sp.cos, a, b)))
        case sp.tanh:
            return _times(_function(sp.sinh, a, b), _inverse(_function(sp.cosh, a, b)))
        case sp.sech:
            return _inverse(_function(sp.cosh, a, b))
    raise BadInput(f"{function.__name__} takes a real argument. Use re, im or abs of a complex one.")
