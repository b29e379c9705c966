"""Expressions as NumPy functions of the components' derivatives at the same points."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import sympy as sp
from sympy.core.function import AppliedUndef

from pinnrun.problem.calculus import differentiate
from pinnrun.problem.compiled import compile_expressions
from pinnrun.problem.model import Problem
from pinnrun.problem.symbols import Nonlocal, normal, outermost

# The width of the cell across a boundary, in a condition that is imposed weakly.
WIDTH = sp.Symbol("[width]", positive=True)


@dataclass(frozen=True)
class Jet:
    """A derivative of a component: of an `order` in time, and of an `index` along the axes of space."""

    component: int
    order: int
    index: tuple[int, ...]


class Pointwise:
    """`values` and `slopes` take the time, the `fixed_symbols`, the `jets` and the values of the `children`.

    The slopes are those of the `pairs` of an expression and a variable, with the `formulas`. It is `affine` if
    they are the same for all states and times.
    """

    def __init__(self, problem: Problem, expressions: Sequence[sp.Expr]) -> None:
        self.count, self.children = len(expressions), outermost(expressions, Nonlocal)
        elsewhere = {node: sp.Dummy(real=True) for node in self.children}
        expressions = [each.xreplace(elsewhere) for each in expressions]
        symbols, self.jets = with_jets(problem, expressions)
        expressions, variables = [each.xreplace(symbols) for each in expressions], [*symbols.values()]
        variables += elsewhere.values()
        self.pairs = [(r, v) for r, each in enumerate(expressions) for v, x in enumerate(variables) if each.has(x)]
        self.formulas = [differentiate(expressions[row], variables[variable]) for row, variable in self.pairs]
        arguments = [problem.time, *fixed_symbols(problem), *variables]
        self.expressions, self.variables, self.arguments = expressions, variables, arguments
        self.values = compile_expressions(arguments, expressions)
        self.slopes = compile_expressions(arguments, self.formulas)
        self.timed = any(each.has(problem.time) for each in expressions)
        # A step's slope is zero on both its sides.
        stepping = any(each.has(*variables) for e in expressions for each in e.atoms(sp.Function, sp.Piecewise))
        self.affine = not stepping and not any(each.has(problem.time, *variables) for each in self.formulas)


@lru_cache(maxsize=256)
def pointwise(problem: Problem, expressions: tuple[sp.Expr, ...]) -> Pointwise:
    return Pointwise(problem, expressions)


def fixed_symbols(problem: Problem) -> list[sp.Symbol]:
    space = problem.space.symbols
    return [*space, *map(normal, space), WIDTH, *problem.region_parameters]


def with_jets(problem: Problem, expressions: Sequence[sp.Expr]) -> tuple[dict[sp.Expr, sp.Symbol], list[Jet]]:
    """A symbol for each component or derivative of one that stands in the expressions, and its jet."""
    symbols, jets = {}, []
    for atom in outermost(expressions, (sp.Derivative, AppliedUndef)):
        function, along = (atom.expr, atom.variables) if atom.is_Derivative else (atom, ())
        index = tuple(along.count(each) for each in problem.space.symbols)
        jets.append(Jet(problem.components.index(function), along.count(problem.time), index))
        symbols[atom] = sp.Symbol(f"[{jets[-1].component} {jets[-1].order} {index}]", real=True)
    return symbols, jets
