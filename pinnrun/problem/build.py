"""The content of a problem file becomes a checked Problem."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import sympy as sp

from pinnrun.data.labels import CASE
from pinnrun.errors import BadInput
from pinnrun.problem import extras
from pinnrun.problem.cases import case_spec, differing, read_cases
from pinnrun.problem.checks import check_cases, check_problem, check_unknowns_used
from pinnrun.problem.declarations import Declarations
from pinnrun.problem.domain import read_periodic, read_space
from pinnrun.problem.entries import BadEntry, Entry, shown
from pinnrun.problem.files import KEYS, PRESETS, SYNTHETIC
from pinnrun.problem.forward import forward_spec
from pinnrun.problem.joining import joined
from pinnrun.problem.model import Observation, Problem, SolverReference
from pinnrun.problem.observations import ObservationReader
from pinnrun.problem.overrides import is_mentioned, without_answers
from pinnrun.problem.scope import Scope
from pinnrun.problem.sources import Sources
from pinnrun.problem.symbols import FINAL, INITIAL
from pinnrun.problem.terms import condition_places, read_terms
from pinnrun.problem.user_functions import UserFunction
from pinnrun.problem.values import Vector
from pinnrun.problem.vary import with_ranges


def silent(message: str) -> None:
    """Takes a note and shows it to nobody."""


def build_problem(
    spec: Mapping[str, Any],
    name: str,
    say: Callable[[str], None] = silent,
    all_hold: bool = False,
    in_memory: Mapping[str, Any] | None = None,
    functions: Mapping[str, Callable[..., Any]] | None = None,
    title: str = "",
) -> Problem:
    """Reads the data files and makes every check before training. `name` is the stem of the problem's file.

    `all_hold` is for a stored problem from before `ends` was a key: its tables keep their end values.
    The tables `in_memory` and the `functions` come from Python. `title` is how messages call the problem.
    """
    try:
        statement = {key: value for key, value in spec.items() if key not in PRESETS}
        statement = _without_stale_answers(statement, say)
        used = _used_functions(statement, functions or {}, say)
        stored = {"spec": statement, "data": {}, "ends_stated": not all_hold, "functions": used}
        sources = Sources.of(stored, say, in_memory)
        Entry("", statement).having(*KEYS, required=["coordinates", "fields"])
        statement = with_ranges(statement, sources, say)
        return _whole({"name": name, "spec": statement}, sources, checked=True)
    except BadInput as error:
        raise BadInput(f"{title or f'{name}.yaml'}, {error}") from None


def restore_problem(source: Mapping[str, Any], checked: bool = False) -> Problem:
    """The problem whose `source` this is. It reads no file, and repeats the checks only if it is to be `checked`."""
    return _whole(source, Sources.of(source, silent), checked)


def parse_expression(problem: Problem, text: str, key: str) -> sp.Expr:
    """An expression in the problem's names, outputs among them. `key` says where the text came from.

    With cases, it is that of the first. For another, parse it in `case.problem` and take `case.joint` of it.
    """
    if problem.cases:
        return problem.cases[0].joint(parse_expression(problem.cases[0].problem, text, key))
    return extras.read_pointwise(_scope(problem), Entry(key, text))


def parse_vector(problem: Problem, value: Any, key: str) -> Vector:
    """A vector in space, from a list or an expression, in the names of a problem that has no cases."""
    return extras.read_vector(_scope(problem), Entry(key, value), len(problem.space_axes))


def _scope(problem: Problem) -> Scope:
    return Declarations(Entry("", problem.source["spec"]), Sources.of(problem.source, silent)).scope


def _used_functions(
    spec: Mapping[str, Any], functions: Mapping[str, Callable[..., Any]], say: Callable[[str], None]
) -> dict[str, UserFunction]:
    used = {name: UserFunction(name, code) for name, code in functions.items() if is_mentioned(name, spec)}
    for name in functions.keys() - used.keys():
        say(f"functions.{name}: no expression calls it, so it is left out")
    return used


def _without_stale_answers(spec: dict[str, Any], say: Callable[[str], None]) -> dict[str, Any]:
    """`synthetic` beside a file's name shows that the file has taken the place of synthetic data."""
    replaced = [
        name
        for name, entry in Entry("", spec)["observations"].items()
        if entry["synthetic"].given and entry["source"].given and entry["source"].value != SYNTHETIC
    ]
    for name in replaced:
        say(f"observations.{name}: a file replaces the synthetic data, so `synthetic` and its answers do not apply")
    return without_answers(spec, replaced, spec)


def _whole(source: Mapping[str, Any], sources: Sources, checked: bool) -> Problem:
    """The problem of all its cases, if it has any. What `source` has stored already stays as it is."""
    root = Entry("", source["spec"]).having(*KEYS, required=["coordinates", "fields"])
    if not (cases := read_cases(root)):
        problem = _build(root.value, source["name"], sources, checked)
        if checked:
            check_unknowns_used([problem], root["unknowns"])
        return replace(problem, source={**sources.stored(), **source})
    specs, say = {name: case_spec(root, cases, name) for name in cases}, cache(sources.say)
    problems, clocks = {}, {}
    for name, spec in specs.items():
        own = replace(sources, say=say).for_case(name, list(cases), spec)
        try:
            problem = _build(spec, source["name"], own, checked, differing(cases))
        except BadInput as error:
            raise BadEntry(f"in the case {name}, {error}") from None
        clocks[name] = source.get("clocks", {}).get(name) or own.clock.stored()
        stored = {**own.stored(), "name": source["name"], "spec": spec, CASE: name, "clock": clocks[name]}
        problems[name] = replace(problem, source=stored)
    if checked:
        check_cases(problems, root, cases, say)
    return replace(joined(problems, root), source={**sources.stored(), "clocks": clocks, **source})


def _build(
    spec: Mapping[str, Any], name: str, sources: Sources, checked: bool, by_case: Mapping[str, Entry] | None = None
) -> Problem:
    """`by_case` are the names whose values differ between cases."""
    root = Entry("", spec)
    names = Declarations(root, sources)
    scope, periodic = names.scope, read_periodic(names)
    space = read_space(names, periodic)
    for shaping, entry in (by_case or {}).items():
        if shaping in scope.used:
            raise entry.fault(
                f"{shaping} shapes the domain or the range of t, which all cases share. Give it one value: the "
                "longest time, say. For rigs of different sizes, write the problem in a scaled coordinate."
            )
    if checked and not sources.all_hold:
        names.read_tables()
    places = condition_places(root["conditions"], space, bool(scope.time_ends))
    space = space.with_conditions([place for place in places if place not in (INITIAL, FINAL)])
    stated = read_terms(scope, root, places)
    low, high = np.array(names.ranges, float).T
    problem = Problem(
        name=name,
        description=" ".join(root["description"].text().split()) if root["description"].given else "",
        coordinates=names.coordinates,
        low=low,
        high=high,
        space=space,
        fields=names.fields(),
        terms=tuple(each.term for each in stated),
        parameters=names.parameters(),
        periodic=periodic,
        region_parameters=names.region_parameters,
        unknowns=names.unknowns(),
        vary={key: entry.value for key, entry in root["vary"].items()},
        figures={key: entry.value for key, entry in root["figures"].items()},
    )
    reader = ObservationReader(problem, scope, sources, sources.say)
    problem = replace(
        problem,
        outputs=extras.read_outputs(problem, scope, root["outputs"]),
        observations=tuple(filter(None, (reader.observation(*each) for each in root["observations"].items()))),
        focus=extras.read_focus(problem, scope, root["focus"]),
        enrichment=extras.read_enrichment(problem, scope, root["enrichment"]),
        ansatz=extras.read_ansatz(problem, scope, root["ansatz"]),
        inputs=extras.read_inputs(problem, scope, root["inputs"]),
        exact=extras.read_exact(problem, scope, root["exact"]),
        source={**sources.stored(), "name": name, "spec": spec, CASE: sources.files.case},
    )
    if checked:
        check_problem(problem, root, places, stated, sources.say)
    return replace(problem, reference=_reference(root, replace(reader, problem=problem), checked))


def _reference(root: Entry, reader: ObservationReader, checked: bool) -> Observation | SolverReference | None:
    entry = root["reference"]
    if not entry.given:
        return None
    if entry.value == "solver":
        solver = Entry("reference.solver", None)
    elif not isinstance(entry.value, Mapping):
        raise entry.fault(f"got {shown(entry.value)}, but this takes `solver`, or {{source: FILE}}.")
    elif entry["source"].given or "solver" not in entry.value:
        # A file given on the command line takes the place of the solver.
        return reader.reference(Entry(entry.key, {key: each for key, each in entry.value.items() if key != "solver"}))
    else:
        solver = entry.having("solver")["solver"]
    spec = forward_spec(root, solver)
    try:
        return SolverReference(_build(spec, reader.problem.name, replace(reader.sources, say=silent), checked))
    except BadInput as error:
        raise BadEntry(f"reference: in the problem that the solver is given, {error}") from None
