"""The SymPy nodes that the problem language adds to SymPy's own.

Coordinates, unknown constants, region parameters and normals are real Symbols. A field is a real undefined
function of every coordinate, and its derivatives are Derivative nodes. A table is a Function whose `_imp_`
evaluates it on NumPy arrays and whose `fdiff` gives another such Function.
"""

from collections.abc import Sequence

import sympy as sp

DOMAIN = "domain"
INITIAL = "initial"
FINAL = "final"
INTERFACE = "interface"
NOWHERE = ""


def normal(coordinate: sp.Symbol) -> sp.Symbol:
    """The component of the outward normal along a space coordinate. No user's name can have this form."""
    return sp.Symbol(f"n[{coordinate.name}]", real=True)


# What stands for the network's output in an ansatz.
NET = sp.Symbol("[net]", real=True)

# The region parameter that counts the regions from 0. A coefficient that varies inside its regions switches on it.
REGION = sp.Symbol("[region]", real=True)


class Step(sp.Function):
    """1 from zero on, and 0 below. It is differentiated away from its jump."""

    is_real = True

    @classmethod
    def eval(cls, argument: sp.Expr) -> sp.Expr | None:
        if argument.is_comparable:
            return sp.S.One if argument >= 0 else sp.S.Zero
        return None

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.S.Zero


class Nonlocal(sp.Expr):
    """A real value that is linear in `inner` at other points than the one at hand."""

    is_commutative = True
    is_real = True

    @property
    def inner(self) -> sp.Expr:
        return self.args[0]

    def _eval_evalf(self, prec: int) -> None:
        return None


class At(Nonlocal):
    """At(inner, coordinates, position): `inner` where the coordinates, a Tuple, take the values in `position`."""

    @property
    def coordinates(self) -> sp.Tuple:
        return self.args[1]

    @property
    def position(self) -> sp.Tuple:
        return self.args[2]

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        return (self.inner.free_symbols - set(self.coordinates)) | self.position.free_symbols

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        return sp.Add(
            *(
                value.diff(symbol) * At(self.inner.diff(coordinate), self.coordinates, self.position)
                for coordinate, value in zip(self.coordinates, self.position, strict=True)
            )
        )


class Over(Nonlocal):
    """Over(inner, space, place): the integral over a place, a Str, in the space coordinates, a Tuple."""

    @property
    def space(self) -> sp.Tuple:
        return self.args[1]

    @property
    def place(self) -> str:
        return str(self.args[2].name)

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        return self.inner.free_symbols - set(self.space) - {normal(coordinate) for coordinate in self.space}

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        return sp.S.Zero if symbol in self.space else Over(self.inner.diff(symbol), *self.args[1:])


class Jump(Nonlocal):
    """Jump(inner): on an interface, the value in the second region less that in the first."""

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        return Jump(self.inner.diff(symbol))


class Whole(Nonlocal):
    """Whole(inner): an output of a family, which is interpolated between its members in one piece."""

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        return self.inner.diff(symbol)


class Slope(Nonlocal):
    """Slope(inner, parameter): the total derivative by a parameter that varies, at fixed coordinates."""

    @property
    def parameter(self) -> sp.Symbol:
        return self.args[1]

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        return Slope(self.inner.diff(symbol), self.parameter)


def outermost(expressions: Sequence[sp.Expr], kinds: type | tuple[type, ...]) -> list[sp.Expr]:
    """In order of appearance, which does not depend on hashing, so that a seed gives one result."""
    found: dict[sp.Expr, None] = {}
    for expression in expressions:
        walk = sp.preorder_traversal(expression)
        for node in walk:
            if isinstance(node, kinds):
                found[node] = None
                walk.skip()
    return list(found)
