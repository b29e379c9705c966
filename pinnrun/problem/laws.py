"""Laws: unknown functions of fields, such as a conductivity k(T), which are differentiated through."""

from collections.abc import Iterable
from functools import cache
from typing import ClassVar

import sympy as sp
from sympy.core.function import AppliedUndef, UndefinedFunction

from pinnrun.problem.calculus import differentiate


class Law(AppliedUndef):
    """A derivative of the law called `label`, of some `orders` along its arguments."""

    label: ClassVar[str]
    orders: ClassVar[tuple[int, ...]]

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return law(self.label, tuple(each + (axis == argindex) for axis, each in enumerate(self.orders, 1)))(*self.args)


@cache
def law(label: str, orders: tuple[int, ...]) -> type[Law]:
    primes = "'" * orders[0] if len(orders) == 1 else f"'{list(orders)}" * any(orders)
    # As keywords these count in SymPy's comparisons, which would else take a law for a field of the same name.
    return UndefinedFunction(label + primes, bases=(Law,), label=label, orders=orders, real=True)  # type: ignore[return-value]


def uses(expressions: Iterable[sp.Basic], label: str) -> list[Law]:
    found = {each for expression in expressions for each in expression.atoms(Law) if each.label == label}
    return sorted(found, key=sp.default_sort_key)


def is_used(unknown: sp.Expr, expressions: Iterable[sp.Basic]) -> bool:
    """A law is used at whatever arguments, and through its derivatives too."""
    if isinstance(unknown, Law):
        return bool(uses(expressions, unknown.label))
    return any(each.has(unknown) for each in expressions)


def written_out(use: Law, declared: Law, form: sp.Expr) -> sp.Expr:
    """The `use` of a law, where `form` is what it is at the arguments with which it was `declared`."""
    dummies = [sp.Dummy(real=True) for _ in declared.args]
    form = form.xreplace(dict(zip(declared.args, dummies, strict=True)))
    for dummy, order in zip(dummies, use.orders, strict=True):
        form = differentiate(form, *[dummy] * order)
    return form.xreplace(dict(zip(dummies, use.args, strict=True)))
