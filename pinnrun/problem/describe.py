"""A problem as it was understood, with its parameters, definitions and derivatives written out."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace

import sympy as sp

from pinnrun.problem.candidates import PEAK
from pinnrun.problem.cases import read_cases
from pinnrun.problem.entries import Entry
from pinnrun.problem.features import Feature, features
from pinnrun.problem.model import Case, Field, Observation, Problem, SolverReference, Term, Unknown
from pinnrun.problem.printing import written
from pinnrun.problem.symbols import DOMAIN, FINAL, INITIAL, NOWHERE, REGION
from pinnrun.problem.terms import OPEN

_WIDTH = 110
_LONGEST = 500
_MOST_FEATURES = 40
_MEASURES = {1: "length", 2: "area"}

Rows = Iterator[tuple[str, str]]


def describe(problem: Problem) -> str:
    """What differs between cases is shown once, as the file has it."""
    alone = [case.problem for case in problem.cases] or [problem]
    terms = [_stated_once(own) for own in zip(*(each.terms for each in alone), strict=True)]
    same_fields = all(each.fields == alone[0].fields for each in alone)
    sections = {
        "Coordinates": _coordinates(problem),
        "Fields": ((each.name, _field(each)) for each in (alone[0] if same_fields else problem).fields),
        "Parameters": ((name, f"{value:.10g}") for name, value in problem.parameters.items()),
        "Varied": ((name, f"{low:.10g} to {high:.10g}") for name, (low, high) in problem.vary.items()),
        "Cases": ((case.name, describe_case(problem, case)) for case in problem.cases),
        "Unknowns": ((each.name, _unknown(each)) for each in problem.unknowns),
        "Domain": _domain(problem),
        "Equations": (row for term in terms if term.place == DOMAIN for row in _relations(term, term.name)),
        "Conditions": _conditions(problem, terms),
        "Constraints": (row for term in terms if term.place == NOWHERE for row in _relations(term, term.name)),
        "Pieces and peaks": _features(problem),
        "Observations": ((each.name, _observation(each)) for each in problem.observations),
        "Network": _network(problem),
        "Outputs": ((name, written(each)) for name, each in problem.outputs.items()),
        "Scored against": _answers(problem),
    }
    lines = [f"{problem.name}: {problem.description}" if problem.description else problem.name]
    for title, section in sections.items():
        if rows := list(section):
            width = max(len(label) for label, _ in rows) + 4
            lines += ["", title, *(_row(label, text, width) for label, text in rows)]
    return "\n".join(lines)


def _row(label: str, text: str, width: int) -> str:
    text = text if len(text) <= _LONGEST else f"{text[:_LONGEST]} ..."
    first, later = f"  {label}".ljust(width), " " * (width + 2)
    return textwrap.fill(text, _WIDTH, initial_indent=first, subsequent_indent=later, break_on_hyphens=False)


def _coordinates(problem: Problem) -> Rows:
    for each, low, high in zip(problem.coordinates, problem.low, problem.high, strict=True):
        yield (
            each.name,
            f"{low:.10g} to {high:.10g}{', time' * (each == problem.time)}" + ", periodic" * (each in problem.periodic),
        )


def _field(field: Field) -> str:
    words = ["real" if len(field.components) == 1 else "complex"]
    words += [
        f"{key} {value:g}" for key, value in (("scale", field.scale), ("offset", field.offset)) if value is not None
    ]
    words += ["up to a constant"] * field.up_to_constant
    return ", ".join(words if field.guess is None else [*words, f"starting from {written(field.guess)}"])


def _unknown(unknown: Unknown) -> str:
    arguments = [written(each).partition(".")[0] for each in unknown.symbol.args]
    kind = f"function of {', '.join(arguments)}" if unknown.of else "constant"
    words = [f"a {'positive ' * unknown.positive}{kind}", f"starting from {unknown.guess:g}"]
    words += ["between {:g} and {:g}".format(*unknown.bounds)] if unknown.bounds else []
    words += [f"with a prior of ± {unknown.std:g}"] if unknown.std else []
    words += [
        f"smooth over {length:g} in {name}" for name, length in zip(arguments, unknown.lengths, strict=True) if length
    ]
    return ", ".join(words)


def describe_case(problem: Problem, case: Case) -> str:
    """Its own values, and the parameters that follow from them."""
    values = {key: f"{value:.10g}" for key, value in case.problem.parameters.items() if key not in problem.parameters}
    stated = read_cases(Entry("", problem.source["spec"]))[case.name].items()
    values |= {key: str(entry.value) for key, entry in stated if key not in case.problem.parameters}
    return ", ".join(f"{key} = {value}" for key, value in values.items()) or "no values of its own"


def _size(problem: Problem, name: str) -> str:
    place = problem.space.condition_place(name)
    if not place.dimension:
        return f"{place.measure:g} point{'s' * (place.measure != 1)}"
    return f"{_MEASURES.get(place.dimension, 'volume')} {place.measure:.4g}"


def _domain(problem: Problem) -> Rows:
    if problem.space.dimension:
        yield str(problem.source["spec"].get("domain") or "box"), _size(problem, DOMAIN)
    for index, name in enumerate(problem.space.regions):
        values = [f"{each} = {float(v[index]):.10g}" for each, v in problem.region_parameters.items() if each != REGION]
        where = problem.source["spec"]["regions"][name].get("where") or "what is left"
        yield f"region {name}", "; ".join([str(where), *values])


def _stated_once(own: Sequence[Term]) -> Term:
    return own[0] if all(each.relations == own[0].relations for each in own) else replace(own[0], relations=())


def _relations(term: Term, label: str) -> Rows:
    for index, text in enumerate(
        [f"{written(left)} = {written(right)}" for left, right in term.relations] or term.texts
    ):
        yield "" if index else label, text


def _conditions(problem: Problem, terms: Sequence[Term]) -> Rows:
    held = {term.place: term for term in terms}
    keys = [key for key, value in (problem.source["spec"].get("conditions") or {}).items() if value is not None]
    names = [name.strip() for key in keys for name in key.split(",")]
    for name in names:
        if name in (INITIAL, FINAL):
            label = f"{name} (t = {(problem.low if name == INITIAL else problem.high)[problem.time_axis]:g})"
        else:
            label = f"{name} ({_size(problem, name)})"
        yield from _relations(held[name], label) if name in held else [(label, OPEN)]
    yield from ((name, "no condition of its own") for name in problem.space.bare())


def describe_feature(problem: Problem, feature: Feature) -> str:
    """Such as `a piece at x = 0.1195 to 0.1205`. A coordinate whose whole range it takes is left out."""
    spans = []
    for name, low, high, first, last in zip(
        problem.coordinates, feature.low, feature.high, problem.low, problem.high, strict=True
    ):
        # Enough digits to tell the two ends apart, and none of rounding.
        decimals = 3 - math.floor(math.log10((high - low) or (last - first)))
        ends = dict.fromkeys(f"{round(float(end), decimals) + 0.0:.15g}" for end in (low, high))
        if low > first or high < last:
            spans.append(f"{name} = {' to '.join(ends)}")
    kind = "peak or front" if feature.kind == PEAK else "piece"
    shape = f"a thin {kind}, slanted or curved," if len(feature.boxes) > 1 else f"a {kind}"
    return f"{shape} at {', '.join(spans)}" if spans else f"{shape} across the domain"


def _features(problem: Problem) -> Rows:
    found = sorted(features(problem), key=lambda each: (not each.small, each.term, *each.low, *each.high))
    for each in found[:_MOST_FEATURES]:
        yield each.term, describe_feature(problem, each) + "; small" * each.small
    if rest := found[_MOST_FEATURES:]:
        yield "", f"and {len(rest):,} more, of which {sum(each.small for each in rest):,} are small"


def _observation(observation: Observation) -> str:
    columns = ", ".join(
        label if sigma is None else f"{label} ± {sigma:g}"
        for label, sigma in zip(observation.labels, observation.sigma, strict=True)
    )
    robust = "; wild readings are set aside" * observation.robust
    if (plan := observation.synthetic) is None:
        return f"{columns} at {len(observation.points):,} points{robust}"
    times = f" at t = {', '.join(f'{each:g}' for each in plan.times)}" if plan.times else ""
    counts = ", ".join(f"{each:,}" for each in plan.points)
    return f"{columns}, drawn from the reference: {counts} points{times}, noise {plan.noise:g}{robust}"


def _network(problem: Problem) -> Rows:
    if problem.inputs:
        yield "inputs", ", ".join(map(written, problem.inputs))
    for name, expression in problem.ansatz.items():
        yield "ansatz", f"{name} = {written(expression)}"
    for each in problem.enrichment:
        yield "enrichment", f"{written(sp.Symbol(each.coefficient) * each.basis)} is added to {each.field}"
    if problem.focus:
        yield "focus", f"{problem.focus.density:g} times the density where {written(problem.focus.where)}"


def _answers(problem: Problem) -> Rows:
    if isinstance(problem.reference, SolverReference):
        yield "reference", "the classical solver"
    elif problem.reference is not None:
        yield "reference", _observation(problem.reference)
    for name, expression in problem.exact.items():
        yield "exact", f"{name} = {written(expression)}"
    for unknown in problem.unknowns:
        if unknown.truth is not None:
            yield "truth", f"{unknown.name} = {written(unknown.truth)}"
