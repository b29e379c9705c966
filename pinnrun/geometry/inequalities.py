"""Sets given by inequalities, and the smooth functions on whose zeros they can begin or end."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import sympy as sp
from sympy.printing.numpy import SciPyPrinter

from pinnrun.arrays import Array
from pinnrun.errors import BadInput

MOST_BRANCHES = 256


class Level:
    """A smooth function of position."""

    def __init__(self, expression: sp.Expr, symbols: Sequence[sp.Symbol]) -> None:
        self.expression, self.symbols = expression, symbols
        self.values = _compile([expression], symbols)

    @cached_property
    def slopes(self) -> list[sp.Expr]:
        return [self.expression.diff(symbol) for symbol in self.symbols]

    @cached_property
    def is_linear(self) -> bool:
        return not any(slope.free_symbols for slope in self.slopes)

    @cached_property
    def gradient(self) -> Callable[[Array], Array]:
        return _compile(self.slopes, self.symbols)

    def contains(self, positions: Array) -> Array:
        return self.values(positions)[:, 0] <= 0


class Inequality:
    def __init__(self, condition: sp.Basic, symbols: Sequence[sp.Symbol], key: str) -> None:
        self.condition = sp.to_nnf(condition, simplify=False)
        if foreign := sorted(str(symbol) for symbol in self.condition.free_symbols - set(symbols)):
            names = ", ".join(map(str, symbols))
            raise BadInput(f"{key}: the condition depends on {foreign[0]}. Use only parameters and {names}.")
        self._relations = list(sp.ordered(self.condition.atoms(sp.Rel)))
        differences = [relation.lhs - relation.rhs for relation in self._relations]
        self._differences = _compile(differences, symbols)
        self.branches = _branches(differences, key)

    def contains(self, positions: Array) -> Array:
        return self._decide(self.condition, self._differences(positions))

    def holds_between(self, behind: Array, ahead: Array) -> Array:
        """The condition on a surface, from positions just off it, so that rounding cannot tell `<` from `<=`."""
        signs = np.sign(self._differences(behind)) + np.sign(self._differences(ahead))
        return self._decide(self.condition, signs)

    def _decide(self, node: sp.Basic, differences: Array) -> Array:
        if isinstance(node, sp.Rel):
            column = differences[:, self._relations.index(node)]
            return (
                ((column < 0) & ("<" in node.rel_op))
                | ((column > 0) & (">" in node.rel_op))
                | ((column == 0) & ("=" in node.rel_op))
            )
        if isinstance(node, sp.And | sp.Or):
            parts = [self._decide(part, differences) for part in node.args]
            return np.all(parts, axis=0) if isinstance(node, sp.And) else np.any(parts, axis=0)
        return np.full(len(differences), bool(node))


def _compile(expressions: Sequence[sp.Expr], symbols: Sequence[sp.Symbol]) -> Callable[[Array], Array]:
    """A function from positions to values [count, expressions], which are NaN where undefined."""
    # SymPy prints 15 digits of a float unless it is told that there are more.
    exact = [each.xreplace({n: sp.Float(n, 17) for n in each.atoms(sp.Float, sp.NumberSymbol)}) for each in expressions]
    printer = SciPyPrinter({"fully_qualified_modules": False, "inline": True, "allow_unknown_functions": True})
    names = {"Step": lambda argument: np.heaviside(argument, 1.0), "abs": np.abs}
    function = sp.lambdify(symbols, exact, modules=[names], printer=printer, dummify=True, docstring_limit=0)

    def evaluate(positions: Array) -> Array:
        values = np.empty((len(positions), len(expressions)))
        with np.errstate(all="ignore"):
            for index, column in enumerate(function(*positions.T)):
                values[:, index] = column
        return values

    return evaluate


def _branches(differences: Sequence[sp.Expr], key: str) -> list[sp.Expr]:
    """Smooth expressions, one of which is zero wherever a difference changes sign."""
    pending = list(differences)
    smooth: list[sp.Expr] = []
    for _ in range(MOST_BRANCHES):
        if not pending:
            return smooth
        expression = pending.pop()
        if expression.free_symbols and expression not in smooth:
            parts = _split(expression)
            pending += parts
            smooth += [] if parts else [expression]
    raise BadInput(f"{key}: abs, min, max and where split the condition into too many cases. Use shapes.")


def _split(expression: sp.Expr) -> list[sp.Expr]:
    if expression.is_Mul:
        return list(expression.args)
    if expression.is_Pow and expression.exp.is_number:
        return [expression.base]
    for node in sp.preorder_traversal(expression):
        edges: list[sp.Expr] = []
        if isinstance(node, sp.Abs):
            cases = [node.args[0], -node.args[0]]
        elif isinstance(node, sp.Max | sp.Min):
            cases = list(node.args)
        elif isinstance(node, sp.Piecewise):
            cases = [case for case, _ in node.args]
            edges = [each.lhs - each.rhs for _, where in node.args for each in sp.ordered(where.atoms(sp.Rel))]
        elif type(node).__name__ == "Step":
            cases, edges = [sp.S.Zero, sp.S.One], [node.args[0]]
        else:
            continue
        return [expression.xreplace({node: case}) for case in cases] + edges
    for angle in sp.ordered(expression.atoms(sp.atan2)):
        constant, rest = expression.as_independent(angle, as_Add=True)
        if constant.is_number and (rest / angle).is_number:
            # A fixed angle is a ray, and atan2 jumps where its first argument changes sign.
            (y, x), ray = angle.args, -constant / (rest / angle)
            return [y * sp.cos(ray) - x * sp.sin(ray), y]
    numerator, denominator = expression.as_numer_denom()
    return [numerator, denominator] if denominator.free_symbols else []
