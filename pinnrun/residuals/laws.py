"""The laws in some expressions as symbols, with the chain rule through their arguments."""

from collections.abc import Sequence

import sympy as sp

from pinnrun.problem.calculus import differentiate
from pinnrun.problem.laws import Law, law, written_out
from pinnrun.problem.model import Problem
from pinnrun.representation import fields

_Orders = tuple[int, ...]


class LawSymbols:
    """`expressions` have a symbol for each value of a law's spline, which for a positive law is its logarithm."""

    def __init__(self, problem: Problem, expressions: Sequence[sp.Expr]) -> None:
        self._heads = {each.name: head for head, each in enumerate(fields.functions(problem), 1)}
        positive = {each.name: each.symbol for each in problem.unknowns if each.positive and each.is_law}
        logarithmic = {
            use: written_out(use, positive[use.label], sp.exp(positive[use.label]))
            for use in _laws_in(expressions)
            if use.label in positive
        }
        expressions = [each.xreplace(logarithmic) for each in expressions]
        self._symbols = {use: sp.Dummy(real=True) for use in _laws_in(expressions)}
        self.expressions = [each.xreplace(self._symbols) for each in expressions]
        self.arguments = list(dict.fromkeys(argument for use in self._symbols for argument in use.args))

    def chained(self, expression: sp.Expr, arguments: Sequence[sp.Expr], variable: sp.Symbol) -> sp.Expr:
        """The part of a derivative that comes through the laws. `arguments` are theirs, in terms of the variables."""
        total = sp.S.Zero
        for use, symbol in [pair for pair in self._symbols.items() if expression.has(pair[1])]:
            for index, argument in enumerate(arguments[self.arguments.index(each)] for each in use.args):
                if argument.has(variable):
                    slope = self._symbols.setdefault(use.fdiff(index + 1), sp.Dummy(real=True))
                    total += differentiate(expression, symbol) * slope * differentiate(argument, variable)
        return total

    def uses(self) -> list[tuple[int, tuple[int, ...], dict[_Orders, sp.Symbol]]]:
        """For each law and its arguments: its head, the numbers of those, and the symbol of each derivative."""
        found: dict[Law, dict[_Orders, sp.Symbol]] = {}
        for use, symbol in self._symbols.items():
            found.setdefault(law(use.label, (0,) * len(use.args))(*use.args), {})[use.orders] = symbol
        return [(self._heads[use.label], tuple(map(self.arguments.index, use.args)), by) for use, by in found.items()]


def _laws_in(expressions: Sequence[sp.Expr]) -> list[Law]:
    return sorted({each for expression in expressions for each in expression.atoms(Law)}, key=sp.default_sort_key)
