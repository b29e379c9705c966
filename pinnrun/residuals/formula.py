"""Expressions of the problem as pointwise programs of the networks' derivatives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import sympy as sp
from sympy.core.function import AppliedUndef

from pinnrun.problem.calculus import differentiate
from pinnrun.problem.model import Problem
from pinnrun.problem.numeric import breaks
from pinnrun.problem.symbols import Nonlocal, normal, outermost
from pinnrun.representation import fields
from pinnrun.representation.program import Program
from pinnrun.representation.streams import Stream, Streams, below, single
from pinnrun.residuals.laws import LawSymbols


@dataclass(frozen=True)
class Jet:
    """One stream of one output of one head."""

    head: int
    output: int
    stream: Stream


@dataclass(frozen=True)
class LawUse:
    """Derivatives of some `orders` of one head, at the `arguments` with these numbers."""

    head: int
    arguments: tuple[int, ...]
    orders: tuple[tuple[int, ...], ...]


@dataclass(frozen=True, eq=False)
class Formula:
    """The program gives each expression, then each of `partials`: a pair (expression, variable).

    The variables are the jets, then the constants, then the values of the `children`, which lie at other points.
    Last come the values of the `laws`, whose `arguments` are a program of the others.
    `linear` says of each expression whether its partials are free of the variables. All may be `linear_in_fields`,
    at given constants, where they are not.
    """

    count: int
    program: Program
    jets: tuple[Jet, ...]
    streams: Mapping[int, Streams]
    constants: tuple[str, ...]
    children: tuple[tuple[Nonlocal, "Formula"], ...]
    partials: tuple[tuple[int, int], ...]
    linear: tuple[bool, ...]
    linear_in_fields: bool
    breaks: tuple[sp.Expr, ...]
    laws: tuple[LawUse, ...]
    arguments: Program

    @property
    def first_law(self) -> int:
        return len(self.jets) + len(self.constants) + len(self.children)

    @cached_property
    def law_values(self) -> list[tuple[int, int]]:
        """For each of those variables, the numbers of its use and of its order there."""
        return [(use, order) for use, each in enumerate(self.laws) for order in range(len(each.orders))]


def fixed_symbols(problem: Problem) -> list[sp.Symbol]:
    normals = [normal(problem.coordinates[axis]) for axis in problem.space_axes]
    return [*problem.coordinates, *normals, *problem.region_parameters]


def compile_formula(problem: Problem, expressions: Sequence[sp.Expr], enriched: bool, merged: bool) -> Formula:
    """With `merged`, a fixed combination of highest derivatives becomes one stream."""
    nonlocals = {node: sp.Dummy(real=True) for node in outermost(expressions, Nonlocal)}
    laws = LawSymbols(problem, [sp.sympify(each).xreplace(nonlocals) for each in expressions])
    count = len(expressions)
    expressions, jets = _with_jets(problem, _in_outputs(problem, [*laws.expressions, *laws.arguments], enriched))
    if merged:
        expressions, jets = _merge_highest(expressions, jets)
    used = set().union(*(expression.free_symbols for expression in expressions))
    constants = {name: symbol for name, symbol in fields.constants(problem, enriched).items() if symbol in used}
    if not enriched:
        absent = {fields.coefficient(each.coefficient): sp.S.Zero for each in problem.enrichment}
        expressions = [expression.xreplace(absent) for expression in expressions]
    expressions, arguments = expressions[:count], expressions[count:]
    others = [*jets, *constants.values(), *nonlocals.values()]
    slopes = {
        (row, column): differentiate(expression, variable) + laws.chained(expression, arguments, variable)
        for row, expression in enumerate(expressions)
        for column, variable in enumerate(others)
        if expression.has(variable) or laws.chained(expression, arguments, variable) != 0
    }
    uses = laws.uses()
    variables = [*others, *(symbol for *_, symbols in uses for symbol in symbols.values())]
    slopes |= {
        (row, column): differentiate(expression, variables[column])
        for row, expression in enumerate(expressions)
        for column in range(len(others), len(variables))
        if expression.has(variables[column])
    }
    bent = {row for (row, _), slope in slopes.items() if slope.free_symbols.intersection(variables)}
    of_fields = set(variables) - set(constants.values())
    streams = {
        head: Streams.covering((jet.stream for jet in jets.values() if jet.head == head), len(problem.coordinates))
        for head in sorted({jet.head for jet in jets.values()})
    }
    return Formula(
        count=len(expressions),
        program=Program([*expressions, *slopes.values()], fixed_symbols(problem), variables),
        jets=tuple(jets.values()),
        streams=streams,
        constants=tuple(constants),
        children=tuple((node, compile_formula(problem, [node.inner], enriched, merged)) for node in nonlocals),
        partials=tuple(slopes),
        linear=tuple(row not in bent for row in range(len(expressions))),
        linear_in_fields=not any(
            slope.free_symbols & of_fields for (_, column), slope in slopes.items() if variables[column] in of_fields
        ),
        breaks=breaks(expressions, problem.space.symbols),
        laws=tuple(LawUse(head, numbers, tuple(symbols)) for head, numbers, symbols in uses),
        arguments=Program(arguments, fixed_symbols(problem), others),
    )


def _in_outputs(problem: Problem, expressions: list[sp.Expr], enriched: bool) -> list[sp.Expr]:
    forms, rules = fields.forms(problem, enriched), {}
    for atom in outermost(expressions, (sp.Derivative, AppliedUndef)):
        if atom in forms:
            rules[atom] = forms[atom]
        elif atom.is_Derivative and atom.expr in forms:
            rules[atom] = differentiate(forms[atom.expr], *atom.variables)
    return [expression.xreplace(rules) for expression in expressions]


def _with_jets(problem: Problem, expressions: list[sp.Expr]) -> tuple[list[sp.Expr], dict[sp.Symbol, Jet]]:
    owners = {each: (h, o) for h, outputs in enumerate(fields.heads(problem)) for o, each in enumerate(outputs)}
    rules, jets = {}, {}
    for atom in outermost(expressions, (sp.Derivative, AppliedUndef)):
        function, variables = (atom.expr, atom.variables) if atom.is_Derivative else (atom, ())
        if function in owners:
            jet = Jet(*owners[function], single(tuple(variables.count(each) for each in problem.coordinates)))
            rules[atom] = _symbol(jet)
            jets[rules[atom]] = jet
    return [expression.xreplace(rules) for expression in expressions], jets


def _symbol(jet: Jet) -> sp.Symbol:
    return sp.Symbol(f"[{jet.head} {jet.output} {jet.stream}]", real=True)


def _merge_highest(
    expressions: list[sp.Expr], jets: dict[sp.Symbol, Jet]
) -> tuple[list[sp.Expr], dict[sp.Symbol, Jet]]:
    indices = {symbol: jet.stream[0][0] for symbol, jet in jets.items() if jet.head == 0}
    lower = {low for index in indices.values() for low in below(index) if low != index}
    highest = sorted((symbol for symbol, index in indices.items() if index not in lower), key=indices.__getitem__)
    merged, found = [], {symbol: jet for symbol, jet in jets.items() if symbol not in highest}
    for expression in expressions:
        rules: dict[sp.Symbol, sp.Expr] = {}
        for output in sorted({jets[symbol].output for symbol in highest}):
            group = [symbol for symbol in highest if jets[symbol].output == output and expression.has(symbol)]
            slopes = [expression.diff(symbol) for symbol in group]
            if any(slope == 0 or slope.has(*highest) for slope in slopes):
                return expressions, jets
            ratios = [slope / slopes[0] for slope in slopes]
            if not all(ratio.is_Number for ratio in ratios):
                return expressions, jets
            if group:
                jet = Jet(0, output, tuple((indices[s], float(r)) for s, r in zip(group, ratios, strict=True)))
                found[_symbol(jet)] = jet
                rules |= dict.fromkeys(group, sp.S.Zero) | {group[0]: _symbol(jet)}
        merged.append(expression.xreplace(rules))
    streams = {jet.stream for symbol, jet in found.items() if symbol in highest or symbol not in jets}
    return (merged, found) if len(streams) < len({indices[symbol] for symbol in highest}) else (expressions, jets)
