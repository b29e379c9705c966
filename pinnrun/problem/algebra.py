"""Numbers and powers that stay within float64, and expressions that stay small enough to work with."""

import cmath
import math

import sympy as sp
from sympy.core.function import AppliedUndef

from pinnrun.errors import BadInput
from pinnrun.problem import limits
from pinnrun.problem.laws import Law

# Exact arithmetic keeps u^2 a square and sin(pi) zero. On large numbers it only costs time.
_LARGEST_EXACT = 10**6
# As many as give back the same float64 when printed.
_DIGITS = 17


def number(value: float) -> sp.Expr:
    if not math.isfinite(value):
        raise _not_finite()
    if value == round(value) and abs(value) <= _LARGEST_EXACT:
        return sp.Integer(round(value))
    return sp.Float(value, _DIGITS)


def folded(expression: sp.Expr) -> sp.Expr:
    """A constant as one number, unless it is a small fraction, or such a multiple of pi."""
    if not expression.is_number:
        return expression
    factor, rest = expression.as_coeff_Mul()
    if factor.is_Rational and max(abs(factor.p), factor.q) <= _LARGEST_EXACT and rest in (1, sp.pi, sp.I):
        return expression
    value = as_complex(expression)
    return number(value.real) + sp.I * number(value.imag)


def as_complex(constant: sp.Expr) -> complex:
    try:
        value = complex(constant)
    except (TypeError, OverflowError):
        raise _not_finite() from None
    if not cmath.isfinite(value):
        raise _not_finite()
    return value


def _not_finite() -> BadInput:
    return BadInput("this does not give a finite number. Look for a division by zero, or a value beyond 1e308.")


def power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    if base.is_number and exponent.is_number:
        if base.is_Rational and exponent.is_Integer and abs(exponent) <= 20:
            return folded(base**exponent)
        try:
            value = as_complex(base) ** as_complex(exponent)
            if base.is_real and exponent.is_real and (base >= 0 or exponent.is_Integer):
                value = complex(float(base) ** float(exponent))
        except (OverflowError, ZeroDivisionError):
            raise _not_finite() from None
        return number(value.real) + sp.I * number(value.imag)
    if exponent.is_number and abs(as_complex(exponent)) > limits.EXPONENT:
        raise _too_high()
    if exponent.is_Float and float(2 * exponent).is_integer():
        exponent = sp.Rational(float(exponent))
    elif exponent.is_Rational and exponent.q > 12:
        # SymPy would take exact roots of the base's factors, which has no bound on its time.
        exponent = number(float(exponent))
    return base**exponent


def _too_high() -> BadInput:
    return BadInput(f"the exponent of a variable is at most {limits.EXPONENT} in size. Use exp and log for more.")


def measure(expression: sp.Basic, known: dict[sp.Basic, tuple[int, int]]) -> tuple[int, int]:
    """The count and the depth of an expression's operations, refused past the limits. `known` remembers them."""
    if expression in known:
        return known[expression]
    if isinstance(expression, sp.Derivative) and expression.derivative_count > limits.DERIVATIVE_ORDER:
        raise order_too_high()
    if expression.is_Atom and expression.is_number:
        as_complex(expression)
    if expression.is_Pow and expression.exp.is_Number and abs(as_complex(expression.exp)) > limits.EXPONENT:
        raise _too_high()
    inner = (
        ()
        if isinstance(expression, AppliedUndef | sp.Derivative) and not isinstance(expression, Law)
        else expression.args
    )
    below = [measure(argument, known) for argument in inner]
    size, depth = 1 + sum(size for size, _ in below), 1 + max((depth for _, depth in below), default=0)
    if size > limits.EXPANDED_SIZE or depth > limits.EXPANDED_NESTING:
        raise too_large()
    known[expression] = size, depth
    return size, depth


def order_too_high() -> BadInput:
    return BadInput(f"a derivative's order is at most {limits.DERIVATIVE_ORDER}. Give a lower one a field of its own.")


def too_large() -> BadInput:
    return BadInput(
        f"with its definitions and derivatives written out, this passes the limit of {limits.EXPANDED_SIZE:,} "
        f"operations, {limits.EXPANDED_NESTING} deep. Give a part of it a field of its own."
    )


def without_long_fractions(expression: sp.Basic) -> sp.Basic:
    """Products of exact numbers can outgrow the integers that array libraries take."""
    long = (each for each in expression.atoms(sp.Rational) if max(abs(each.p), each.q) > 2**62)
    return expression.xreplace({each: number(float(each)) for each in long})
