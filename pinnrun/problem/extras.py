"""The keys that shape the network or judge its answer: ansatz, inputs, enrichment, focus, outputs and exact."""

from collections.abc import Iterator

import sympy as sp

from pinnrun.problem.entries import Entry, shown
from pinnrun.problem.model import Enrichment, Focus, Problem
from pinnrun.problem.reading import (
    check_closed,
    check_fits_place,
    finished,
    read_condition,
    read_expression,
    read_positive,
    read_real,
)
from pinnrun.problem.scope import Scope
from pinnrun.problem.symbols import DOMAIN, NET, Slope
from pinnrun.problem.values import Vector, vector

_DEFAULT_DENSITY = 3.0


def read_pointwise(scope: Scope, entry: Entry) -> sp.Expr:
    """An expression that can be evaluated anywhere in the domain."""
    expression = read_expression(scope, entry)
    with scope.reading(entry):
        check_fits_place(expression, DOMAIN, False)
    return expression


def read_vector(scope: Scope, entry: Entry, length: int) -> Vector:
    """Real components that can be evaluated anywhere in the domain."""
    with scope.reading(entry):
        components = tuple(map(finished, vector(scope.read(entry), length)))
        for each in components:
            check_fits_place(each, DOMAIN, False)
    if any(each.has(sp.I) for each in components):
        raise entry.fault(f"{shown(entry.value)} is complex, but this takes real components. Use re or im.")
    return components


def read_outputs(problem: Problem, scope: Scope, section: Entry) -> dict[str, sp.Expr]:
    taken = [each.name for each in (*problem.coordinates, *problem.fields, *problem.unknowns)]
    for name, entry in section.items():
        if name in taken:
            raise entry.fault(f"{name} is already a coordinate, a field or an unknown, and is reported. Rename this.")
    outputs = {name: read_pointwise(scope, entry) for name, entry in section.items()}
    # A derivative by a parameter is an output of the family, and of no one member.
    return {name: each for name, each in outputs.items() if not each.has(Slope)}


def _by_field(
    problem: Problem, scope: Scope, section: Entry, *allowed: sp.Symbol
) -> Iterator[tuple[str, Entry, sp.Expr]]:
    fields = {each.name: each for each in problem.fields}
    for name, entry in section.items():
        Entry(section.key, name).choice(list(fields), "a field")
        expression = read_expression(scope, entry, {"net": NET} if NET in allowed else None)
        check_closed(entry, expression, [*problem.coordinates, *problem.region_parameters, *allowed])
        if expression.has(sp.I) and len(fields[name].components) == 1:
            raise entry.fault(f"this is complex, but {name} is real. Declare it with `complex: true`.")
        yield name, entry, expression


def read_exact(problem: Problem, scope: Scope, section: Entry) -> dict[str, sp.Expr]:
    """An unknown in a closed form stands for its truth."""
    truths = {unknown.symbol: unknown.truth for unknown in problem.unknowns if unknown.truth is not None}
    constants = [symbol for symbol in truths if symbol.is_Symbol]
    return {name: value.xreplace(truths) for name, _, value in _by_field(problem, scope, section, *constants)}


def read_ansatz(problem: Problem, scope: Scope, section: Entry) -> dict[str, sp.Expr]:
    constants = [unknown.symbol for unknown in problem.unknowns if not unknown.of]
    result = {}
    for name, entry, expression in _by_field(problem, scope, section, NET, *constants):
        if not expression.has(NET):
            raise entry.fault(f"{shown(entry.value)} has no `net` in it. Write it as in x*(1 - x)*net.")
        result[name] = expression
    return result


def read_inputs(problem: Problem, scope: Scope, section: Entry) -> tuple[sp.Expr, ...]:
    inputs = tuple(read_real(scope, item, problem.coordinates) for item in section.elements())
    if inputs and not any(each.free_symbols for each in inputs):
        raise section.fault("no input depends on a coordinate, so the network would be a constant. Add one.")
    return inputs


def read_enrichment(problem: Problem, scope: Scope, section: Entry) -> tuple[Enrichment, ...]:
    result = []
    for name, entry in section.items():
        if entry.check_name(name) in scope.declared or name in scope.outputs:
            raise entry.fault(f"{name} is already declared. The coefficient is trained, and needs a name of its own.")
        entry.having(required=["field", "basis"])
        field = entry["field"].choice([each.name for each in problem.fields], "a field")
        basis = read_real(scope, entry["basis"], [*problem.coordinates, *problem.region_parameters])
        if basis == 0:
            raise entry["basis"].fault("this is zero everywhere. Give the shape that the network cannot take.")
        result.append(Enrichment(name, field, basis))
    return tuple(result)


def read_focus(problem: Problem, scope: Scope, entry: Entry) -> Focus | None:
    if not entry.given:
        return None
    entry.having("density", required=["where"])
    density = read_positive(scope, entry["density"]) if entry["density"].given else _DEFAULT_DENSITY
    return Focus(read_condition(scope, entry["where"], problem.coordinates), density)
