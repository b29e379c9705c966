"""How each field is written in the networks' outputs: ansatz, enrichment and positivity, as substitutions."""

import sympy as sp

from pinnrun.problem.complex_parts import parts
from pinnrun.problem.model import Field, Problem, Unknown
from pinnrun.problem.symbols import NET


def name_of(function: sp.Expr) -> str:
    return str(function.func.__name__)


def functions(problem: Problem) -> list[Unknown]:
    """The unknown functions and laws, which are the heads from 1 on."""
    return [each for each in problem.unknowns if each.of]


def heads(problem: Problem) -> list[tuple[sp.Expr, ...]]:
    """The outputs of each head. An output goes by the function that it represents."""
    return [problem.components, *((unknown.symbol,) for unknown in functions(problem))]


def output_names(problem: Problem) -> list[list[str]]:
    return [[name_of(output) for output in head] for head in heads(problem)]


def coefficient(name: str) -> sp.Symbol:
    return sp.Symbol(name, real=True)


def constants(problem: Problem, enriched: bool) -> dict[str, sp.Symbol]:
    """The numbers that are trained beside the networks."""
    found = {unknown.name: unknown.symbol for unknown in problem.unknowns if not unknown.of}
    if enriched:
        found |= {each.coefficient: coefficient(each.coefficient) for each in problem.enrichment}
    return found


def enrichment_of(problem: Problem, field: str) -> sp.Expr:
    return sp.Add(*(coefficient(each.coefficient) * each.basis for each in problem.enrichment if each.field == field))


def forms(problem: Problem, enriched: bool) -> dict[sp.Expr, sp.Expr]:
    """Each component and unknown field in terms of the outputs."""
    unknown = [each for each in functions(problem) if not each.is_law]
    found = {each.symbol: sp.exp(each.symbol) if each.positive else each.symbol for each in unknown}
    for field in problem.fields:
        form = _form(problem, field, enriched)
        found |= dict(zip(field.components, parts(form), strict=False))
    return found


def _form(problem: Problem, field: Field, enriched: bool) -> sp.Expr:
    form = problem.ansatz.get(field.name, NET).xreplace({NET: field.expression})
    return form + enrichment_of(problem, field.name) if enriched else form
