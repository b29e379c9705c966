"""The problems of several cases become one system, in which each case has its own fields and shares the unknowns.

What a case has to itself is called by its name and the case's, as in `T.hot`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from pinnrun.problem.entries import Entry
from pinnrun.problem.laws import is_used
from pinnrun.problem.model import Case, Field, Focus, Observation, Problem, SolverReference, Term, Unknown


def joined(problems: Mapping[str, Problem], root: Entry) -> Problem:
    cases = tuple(_case(name, problems, root) for name in problems)
    first = cases[0].problem
    parameters = [each.problem.parameters for each in cases]
    focused = [focus for each in cases if (focus := each.problem.focus)]
    figures = dict(first.figures)
    if figures.get("spectrum") in [each.name for each in first.fields]:
        figures["spectrum"] = cases[0].named(figures["spectrum"])
    return replace(
        first,
        cases=cases,
        fields=tuple(_field(case, each) for case in cases for each in case.problem.fields),
        terms=tuple(_term(cases, index) for index in range(len(first.terms))),
        parameters={
            key: value for key, value in first.parameters.items() if _same(each.get(key) for each in parameters)
        },
        region_parameters={
            case.joint(symbol): values for case in cases for symbol, values in case.problem.region_parameters.items()
        },
        unknowns=tuple(each for name, entry in root["unknowns"].items() for each in _unknowns(cases, name, entry)),
        observations=tuple(each for name, _ in root["observations"].items() for each in _observations(cases, name)),
        outputs=_outputs(cases),
        focus=Focus(sp.Or(*(each.where for each in focused)), max(each.density for each in focused))
        if focused
        else None,
        enrichment=tuple(
            replace(
                each,
                coefficient=case.named(each.coefficient),
                field=case.named(each.field),
                basis=case.joint(each.basis),
            )
            for case in cases
            for each in case.problem.enrichment
        ),
        ansatz=_by_field(cases, lambda problem: problem.ansatz),
        inputs=tuple(dict.fromkeys(each for case in cases for each in case.problem.inputs)),
        figures=figures,
        exact=_by_field(cases, lambda problem: problem.exact),
        reference=_reference(cases, root),
    )


def _same(values: Iterable[Any]) -> bool:
    first, *rest = values
    return all(each == first for each in rest)


def _case(name: str, problems: Mapping[str, Problem], root: Entry) -> Case:
    problem, symbols = problems[name], {}
    for field in problem.fields:
        for each in field.components:
            part = each.name.removeprefix(field.name)
            symbols[each] = sp.Function(f"{field.name}.{name}{part}", real=True)(*each.args)
    own = [each for each in problem.unknowns if root["unknowns"][each.name]["per_case"].flag()]
    apart = [each.symbol for each in own if not each.is_law]
    for symbol in problem.region_parameters:
        if not _same(each.region_parameters.get(symbol) for each in problems.values()):
            apart.append(symbol)
    for each in apart:
        label = f"{each.name}.{name}"
        symbols[each] = sp.Function(label, real=True)(*each.args) if each.args else sp.Symbol(label, real=True)
    return Case(name, problem, symbols, frozenset(each.name for each in own if each.is_law))


def _field(case: Case, field: Field) -> Field:
    guess = None if field.guess is None else case.joint(field.guess)
    return replace(field, name=case.named(field.name), components=tuple(map(case.joint, field.components)), guess=guess)


def _term(cases: Sequence[Case], index: int) -> Term:
    """One term for all cases, so that it keeps its name and its points."""
    own = [(case, case.problem.terms[index]) for case in cases]
    residuals = dict.fromkeys(case.joint(each) for case, term in own for each in term.residuals)
    relations = dict.fromkeys((case.joint(a), case.joint(b)) for case, term in own for a, b in term.relations)
    return replace(own[0][1], residuals=tuple(residuals), relations=tuple(relations))


def _unknowns(cases: Sequence[Case], name: str, entry: Entry) -> list[Unknown]:
    own = [(case, each) for case in cases for each in case.problem.unknowns if each.name == name]
    if entry["per_case"].flag():
        # A parameter that is zero may take it out of a case.
        own = [(case, each) for case, each in own if is_used(each.symbol, case.problem.expressions())]
        return [replace(_renamed(case, each), name=case.named(name)) for case, each in own]
    if not _same(each for _, each in own):
        raise entry.fault(
            "all cases share this unknown, but what is said of it depends on the case. "
            "Give it `per_case: true`, or write it without the cases' parameters."
        )
    return [_renamed(*own[0])]


def _renamed(case: Case, unknown: Unknown) -> Unknown:
    truth = None if unknown.truth is None else case.joint(unknown.truth)
    return replace(unknown, symbol=case.joint(unknown.symbol), truth=truth)


def _observations(cases: Sequence[Case], name: str) -> list[Observation]:
    """One for each case that has rows. Readings of a shared unknown that belong to no case count once."""
    own = {case: _observed(case, each) for case in cases for each in case.problem.observations if each.name == name}
    first, *rest = own.values()
    if all(first.expressions == each.expressions and not each.of_one_case for each in rest):
        return [first]
    return [replace(each, name=case.named(name)) for case, each in own.items()]


def _observed(case: Case, observation: Observation) -> Observation:
    expressions = tuple(map(case.joint, observation.expressions))
    pairs = zip(observation.labels, observation.expressions, expressions, strict=True)
    labels = tuple(label if plain == joint else case.named(label) for label, plain, joint in pairs)
    return replace(observation, labels=labels, expressions=expressions)


def _outputs(cases: Sequence[Case]) -> dict[str, sp.Expr]:
    found: dict[str, sp.Expr] = {}
    for name in cases[0].problem.outputs:
        own = {case.named(name): case.joint(case.problem.outputs[name]) for case in cases}
        found |= {name: own[cases[0].named(name)]} if _same(own.values()) else own
    return found


def _by_field(cases: Sequence[Case], section: Callable[[Problem], Mapping[str, sp.Expr]]) -> dict[str, sp.Expr]:
    return {case.named(name): case.joint(each) for case in cases for name, each in section(case.problem).items()}


def _reference(cases: Sequence[Case], root: Entry) -> Observation | SolverReference | None:
    given = {case: case.problem.reference for case in cases}
    if solved := {case.name: each.problem for case, each in given.items() if isinstance(each, SolverReference)}:
        return SolverReference(joined(solved, Entry("", {})))
    files = [_observed(case, each) for case, each in given.items() if isinstance(each, Observation)]
    if not files:
        return None
    # A block of rows for each case, which is empty in the columns of the others.
    labels = {each: label for file in files for each, label in zip(file.expressions, file.labels, strict=True)}
    blocks = [np.full((len(file.points), len(labels)), np.nan) for file in files]
    for block, file in zip(blocks, files, strict=True):
        block[:, [list(labels).index(each) for each in file.expressions]] = file.values
    points, sigma = np.concatenate([file.points for file in files]), (None,) * len(labels)
    return Observation("reference", tuple(labels.values()), tuple(labels), points, np.concatenate(blocks), sigma)
