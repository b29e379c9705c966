"""Every check that is made on a whole problem before training."""

from collections.abc import Callable, Collection, Iterator, Mapping

import numpy as np
import sympy as sp

from pinnrun.data.labels import CASE
from pinnrun.problem.balance import imbalance
from pinnrun.problem.black_boxes import check_calls
from pinnrun.problem.completeness import Completeness
from pinnrun.problem.coverage import check_coverage
from pinnrun.problem.declarations import field_entries
from pinnrun.problem.definedness import check_defined
from pinnrun.problem.entries import Entry
from pinnrun.problem.exactness import check_exact
from pinnrun.problem.jumps import check_jumps
from pinnrun.problem.laws import is_used
from pinnrun.problem.model import Problem
from pinnrun.problem.printing import written
from pinnrun.problem.probes import probes, seam
from pinnrun.problem.shortfalls import shortfall
from pinnrun.problem.symbols import DOMAIN, NET
from pinnrun.problem.terms import Stated

_FOCUS_POINTS = 100_000


@np.errstate(all="ignore")
def check_problem(
    problem: Problem, root: Entry, places: Mapping[str, Entry], stated: list[Stated], say: Callable[[str], None]
) -> None:
    notes: list[str] = []
    check_calls(problem, notes.append)
    for entry, place, expressions in _expressions(problem, root, stated):
        site = probes(problem, place)
        with entry.blamed():
            for expression in expressions:
                check_defined(expression, site)
    check_coverage(problem, notes.append)
    for term in stated:
        check_jumps(problem, term)
    Completeness(problem, root, places, notes.append).check()
    if short := shortfall(problem):
        raise places.get(short.place, root["conditions"]).fault(short.text)
    if excess := imbalance(problem):
        raise root["equations"][excess.equation].fault(excess.text)
    check_exact(problem, root["exact"], stated, notes.append)
    _check_periodic_inputs(problem, root["inputs"])
    if problem.focus and not probes(problem, DOMAIN, _FOCUS_POINTS).values(problem.focus.where).any():
        raise root["focus"]["where"].fault("it holds nowhere in the domain. Check it against the coordinates' ranges.")
    for observation in problem.observations:
        entry = root["observations"][observation.name]
        if observation.synthetic and not (problem.exact or root["reference"].given):
            raise entry.fault("`source: reference` draws data from `reference` or `exact`, and has neither. Add one.")
        with entry.blamed():
            # A measured expression needs a value only at its own rows.
            check_defined(sp.Tuple(*observation.expressions), probes(problem, DOMAIN), guarded=True)
    for note in dict.fromkeys(notes):
        say(note)


def check_unknowns_used(problems: Collection[Problem], section: Entry) -> None:
    """In any of the cases. One with a prior needs no more than an output, into which its uncertainty is carried."""
    for name, entry in section.items():
        own = [(problem, each) for problem in problems for each in problem.unknowns if each.name == name]
        if not any(is_used(each.symbol, problem.expressions(each.std is not None)) for problem, each in own):
            raise entry.fault("nothing uses it, so it cannot be found. Remove it.")


def check_cases(
    problems: Mapping[str, Problem], root: Entry, cases: Mapping[str, Entry], say: Callable[[str], None]
) -> None:
    """What shows only in all the cases together."""
    check_unknowns_used(problems.values(), root["unknowns"])
    for name, _ in root["parameters"].items():
        if all(values[name].given for values in cases.values()):
            say(f"parameters.{name}: every case has its own value, so this one is not used")
    observed = {each.name for problem in problems.values() for each in problem.observations}
    for name, entry in root["observations"].items():
        if name not in observed:
            raise entry.fault(f"its file has no readings of the case {entry[CASE].value}. Check `{CASE}`.")
    for name, problem in problems.items():
        if observed and not any(each.of_one_case or each.synthetic for each in problem.observations):
            say(f"cases.{name}: it has no observations of its own, so it is a prediction")
            for each in problem.unknowns:
                if each.std is None and root["unknowns"][each.name]["per_case"].flag():
                    say(f"cases.{name}: no reading bears on its {each.name}. Give it a value in this case, or a `std`")


def _expressions(problem: Problem, root: Entry, stated: list[Stated]) -> Iterator[tuple[Entry, str, list[sp.Expr]]]:
    for each in stated:
        yield each.entry, each.term.place, list(each.term.residuals)
    for name, expression in problem.outputs.items():
        yield root["outputs"][name], DOMAIN, [expression]
    for field, (_, entry) in zip(problem.fields, field_entries(root["fields"]), strict=True):
        if field.guess is not None:
            yield entry["guess"], DOMAIN, [field.guess]
    for name, expression in problem.ansatz.items():
        yield root["ansatz"][name], DOMAIN, [expression.xreplace({NET: problem.components[0]})]
    for enrichment in problem.enrichment:
        yield root["enrichment"][enrichment.coefficient], DOMAIN, [enrichment.basis]
    yield root["inputs"], DOMAIN, list(problem.inputs)


def _check_periodic_inputs(problem: Problem, entry: Entry) -> None:
    for coordinate in problem.periodic:
        for each in problem.inputs:
            if seam(probes(problem, DOMAIN), each, coordinate) > 1e-6:
                raise entry.fault(
                    f"{written(each)[:60]} is not periodic in {coordinate}, so the solution would not be. "
                    f"Use sines and cosines of {coordinate}, or remove `inputs`."
                )
