"""The three kinds of value in an expression, scalars, vectors and conditions, and the arithmetic between them."""

import operator
from collections.abc import Callable, Sequence
from typing import TypeAlias

import sympy as sp
from sympy.logic.boolalg import Boolean

from pinnrun.errors import BadInput
from pinnrun.problem.algebra import folded, power
from pinnrun.problem.functions import real_only

Vector = tuple[sp.Expr, ...]
Value: TypeAlias = sp.Basic | Vector

_COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def scalar(value: Value) -> sp.Expr:
    if isinstance(value, tuple):
        raise BadInput("a vector stands where one value is needed. Use dot, div or a component, such as u_x.")
    if not isinstance(value, sp.Expr):
        raise BadInput("a condition stands where a value is needed. Use where(condition, a, b).")
    return value


def vector(value: Value, length: int | None = None) -> Vector:
    if not isinstance(value, tuple) or length not in (None, len(value)):
        wanted = "a vector" if length is None else f"a vector of {length} components"
        raise BadInput(f"{wanted} is needed here, such as grad(u) or [u, v].")
    return value


def condition(value: Value) -> sp.Basic:
    # SymPy counts a Symbol as a Boolean too.
    if isinstance(value, sp.Expr) or not isinstance(value, Boolean):
        raise BadInput("a condition is needed here, such as x < 0 or `x > 0 and y < 1`.")
    return value


def componentwise(function: Callable[[sp.Expr], sp.Expr], value: Value) -> Value:
    return tuple(map(function, value)) if isinstance(value, tuple) else function(scalar(value))


def combine(kind: str, sign: str, values: Sequence[Value]) -> Value:
    """The value of one of the grammar's operators."""
    match kind:
        case "vector":
            return tuple(map(scalar, values))
        case "sum":
            if isinstance(values[0], tuple):
                rows = [vector(value, len(values[0])) for value in values]
                return tuple(folded(sp.Add(*column)) for column in zip(*rows, strict=True))
            return folded(sp.Add(*map(scalar, values)))
        case "product":
            *factors, last = sorted(values, key=lambda value: isinstance(value, tuple))
            return componentwise(lambda value: folded(sp.Mul(*map(scalar, factors), value)), last)
        case "negative":
            return componentwise(operator.neg, values[0])
        case "reciprocal":
            return power(scalar(values[0]), sp.S.NegativeOne)
        case "power":
            return power(*map(scalar, values))
        case "compare":
            return _COMPARE[sign](*(real_only(scalar(value), "a comparison") for value in values))
    return {"and": sp.And, "or": sp.Or, "not": sp.Not}[kind](*map(condition, values))
