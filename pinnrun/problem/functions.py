"""The functions of the language that act on values alone."""

from collections.abc import Callable
from dataclasses import dataclass

import sympy as sp

from pinnrun.errors import BadInput
from pinnrun.problem.algebra import power
from pinnrun.problem.calculus import magnitude
from pinnrun.problem.complex_parts import parts
from pinnrun.problem.symbols import Step


@dataclass(frozen=True)
class Function:
    apply: Callable[..., sp.Expr]
    fewest: int = 1
    most: int = 1
    takes_complex: bool = False


def _exp(argument: sp.Expr) -> sp.Expr:
    # SymPy turns exp(x - 800.5) into exp(-800.5)*exp(x), which is 0*inf in float64. It leaves a fraction inside.
    constant, rest = argument.as_coeff_Add()
    if constant.is_Float and rest != 0 and abs(constant) > 10:
        argument = sp.Rational(repr(float(constant))) + rest
    return sp.exp(argument)


def _abs(argument: sp.Expr) -> sp.Expr:
    real, imaginary = parts(argument)
    return magnitude(real) if imaginary == 0 else sp.sqrt(real**2 + imaginary**2)


def _conj(argument: sp.Expr) -> sp.Expr:
    real, imaginary = parts(argument)
    return real - sp.I * imaginary


def real_only(value: sp.Expr, user: str) -> sp.Expr:
    if value.has(sp.I):
        raise BadInput(f"{user} takes real values. Use re, im or abs of a complex one.")
    return value


FUNCTIONS = {
    **{
        name: Function(getattr(sp, name), takes_complex=True)
        for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "sech", "log")
    },
    **{name: Function(getattr(sp, name)) for name in ("asin", "acos", "atan", "erf", "erfc")},
    "atan2": Function(sp.atan2, 2, 2),
    "exp": Function(_exp, takes_complex=True),
    "sqrt": Function(lambda value: power(value, sp.S.Half), takes_complex=True),
    "abs": Function(_abs, takes_complex=True),
    "min": Function(sp.Min, 2, 20),
    "max": Function(sp.Max, 2, 20),
    "step": Function(Step),
    "re": Function(lambda value: parts(value)[0], takes_complex=True),
    "im": Function(lambda value: parts(value)[1], takes_complex=True),
    "conj": Function(_conj, takes_complex=True),
}
