"""Reads an entry as the kind of expression that its key calls for."""

from collections.abc import Iterable

import sympy as sp
from sympy.core.function import AppliedUndef

from pinnrun.errors import BadInput
from pinnrun.problem.algebra import without_long_fractions
from pinnrun.problem.calculus import native
from pinnrun.problem.complex_parts import joined
from pinnrun.problem.entries import Entry, shown
from pinnrun.problem.scope import Bound, Scope
from pinnrun.problem.symbols import INTERFACE, Jump, Nonlocal, Over
from pinnrun.problem.values import condition, scalar
from pinnrun.problem.workarounds import MOVING

_GEOMETRY = ("coordinates", "shapes", "places", "regions")


def finished(value: sp.Basic) -> sp.Basic:
    """The form in which an expression leaves the language: only its own functions, and `I` only outermost."""
    return without_long_fractions(native(joined(value) if isinstance(value, sp.Expr) else value))


def read_expression(scope: Scope, entry: Entry, bound: Bound | None = None) -> sp.Expr:
    with scope.reading(entry):
        return finished(scalar(scope.evaluate(entry.text(), bound)))


def read_real(scope: Scope, entry: Entry, allowed: Iterable[sp.Symbol], bound: Bound | None = None) -> sp.Expr:
    """A real expression with no field in it, and no symbols but those allowed."""
    expression = read_expression(scope, entry, bound)
    check_closed(entry, expression, allowed)
    if expression.has(sp.I):
        raise entry.fault(f"{shown(entry.value)} is complex, but this takes a real value.")
    return expression


def read_number(scope: Scope, entry: Entry) -> float:
    return float(read_real(scope, entry, ()))


def read_positive(scope: Scope, entry: Entry) -> float:
    value = read_number(scope, entry)
    if value <= 0:
        raise entry.fault(f"got {value:g}, but this takes a number above zero.")
    return value


def read_condition(scope: Scope, entry: Entry, allowed: Iterable[sp.Symbol]) -> sp.Basic:
    with scope.reading(entry):
        value = finished(condition(scope.evaluate(entry.text())))
    check_closed(entry, value, [*allowed, *scope.varied])
    return value


def check_closed(entry: Entry, expression: sp.Basic, allowed: Iterable[sp.Symbol]) -> None:
    allowed = list(allowed)
    names = sorted(each.func.__name__.partition(".")[0] for each in expression.atoms(AppliedUndef))
    names += sorted(_spoken(each) for each in expression.free_symbols - set(allowed))
    names += ["an integral, a jump or a point value"] if expression.has(Nonlocal) else []
    if names:
        valid = ", ".join(["numbers", "parameters", *dict.fromkeys(map(_spoken, allowed))])
        moves = entry.key.partition(".")[0] in _GEOMETRY and ("t" in names or expression.has(AppliedUndef))
        text = f"{shown(entry.value)} depends on {names[0]}, but this takes only {valid}."
        raise entry.fault(text + f"\n{MOVING}" * moves)


def _spoken(symbol: sp.Symbol) -> str:
    return "the normal" if is_normal(symbol) else symbol.name.strip("[]")


def is_normal(symbol: sp.Symbol) -> bool:
    return symbol.name.startswith("n[")


def check_fits_place(expression: sp.Basic, place: str, on_boundary: bool) -> None:
    """Refuses a normal away from a boundary, and a jump away from the interface."""
    walk = sp.preorder_traversal(expression)
    for node in walk:
        if isinstance(node, Over):
            check_fits_place(node.inner, node.place, node.place != "domain")
            walk.skip()
        elif isinstance(node, Jump) and place != INTERFACE:
            raise BadInput("jump has a meaning only on `interface`, or in integral(..., interface).")
        elif isinstance(node, sp.Symbol) and is_normal(node) and not on_boundary:
            raise BadInput(
                "dn and the normal have a meaning only on a boundary, or in integral(..., PLACE). "
                "Elsewhere use a derivative along a coordinate, such as u_x."
            )
