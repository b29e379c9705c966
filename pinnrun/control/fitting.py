"""What a verdict says of a fit to observations: why its ± cannot be relied on, and what else the misfits show."""

from collections.abc import Iterator, Sequence

import numpy as np

from pinnrun.control.verdict import Finding
from pinnrun.estimation.agreement import READINGS_FOR_A_PRIOR, Agreement, Column, Wild
from pinnrun.estimation.estimate import Estimate
from pinnrun.problem.counting import some
from pinnrun.problem.model import Problem, Unknown
from pinnrun.problem.numeric import switches
from pinnrun.problem.structure import is_closed

# The wild readings that are named.
_MOST_NAMED = 8
# A positive constant that is uncertain by more than this, as a logarithm, is past what its slope can tell.
_VAGUE = 1.0
# Data and a prior are at odds beyond so many standard deviations.
_CONFLICT = 3.0
# A constant within this share of its range from a bound is held by it.
_AT_BOUND = 1e-6


def objections(problem: Problem, estimates: Sequence[Estimate]) -> Iterator[Finding]:
    """Wild readings drag a fit away from all the others, so they come before a misfit."""
    for agreement in filter(None, (each.agreement for each in estimates)):
        if wild := [each for each in agreement.wild if not each.set_aside]:
            text = f"These readings are wild: {_named(problem, wild)}. Mend or remove them, or set `robust: true`."
            remedies = (f"problem.observations.{each.observation}.robust=true" for each in wild)
            yield Finding("outliers", text, " ".join(dict.fromkeys(remedies)))
        elif agreement.misses:
            yield Finding("misfit", " ".join([*map(_missed, filter(_misses, agreement.columns)), _ADVICE]), "")
        elif agreement.scarce:
            yield Finding("not_unique", _too_few(problem, agreement), "")
    # Only a fit keeps patches to a range. An unknown that the equations determine goes where they take it.
    for each in problem.unknowns:
        if each.bounds is None:
            continue
        (low, high), value = each.bounds, estimates[-1].corrected.constants[each.name]
        if max(low - value, value - high) > _AT_BOUND * (high - low):
            text = f"The equations give {each.name} = {value:.6g}, outside its range. Change its `guess` or `range`."
            yield Finding("contradiction", text, "")
    if vague := _vague(problem, estimates[-1]):
        text = f"The data bound {' and '.join(vague)} on one side at most, so no ± holds. {_ONE_SIDED}"
        yield Finding("not_unique", text, "")


def why_free(problem: Problem, name: str) -> str:
    """The end of a sentence on an unknown that nothing determines, and the next step."""
    unknown = next((each for each in problem.unknowns if each.name == name), None)
    if unknown and not unknown.of:
        if any(each.has(unknown.symbol) for stated in problem.expressions() for each in switches(stated)):
            return "it places a step, which has no slope to follow. Write that as a steep tanh."
        if unknown.positive:
            return f"it may be zero or endless. {_ONE_SIDED}"
    return "another level or multiple of it fits as well. Add observations that depend on it, a condition, or a `std`."


def remarks(problem: Problem, estimates: Sequence[Estimate]) -> Iterator[str]:
    for agreement in filter(None, (each.agreement for each in estimates)):
        for each in (each for each in agreement.columns if not each.misses):
            stated = "" if each.stated is None else f", {each.misfit / each.stated:.2g} times its sigma"
            yield f"{each.observation}: the RMS misfit of {each.label} is {each.misfit:.2g}{stated}."
        if wild := [each for each in agreement.wild if each.set_aside]:
            yield f"Set aside as wild: {_named(problem, wild)}."
        yield from agreement.remarks
        total = sum(int(np.isfinite(each.values).sum()) for each in problem.observations)
        if len(estimates) == 1 and agreement.count < total:
            yield f"The fit and its ± rest on a random {agreement.count:,} of the {total:,} readings."
    if problem.observations and not is_closed(problem):
        yield "Readings stand in for conditions or equations, so the estimate takes the fields as smooth between them."
    for unknown in (each for each in problem.unknowns if not each.of):
        yield from _against_belief(unknown, estimates[-1])


def _against_belief(unknown: Unknown, last: Estimate) -> Iterator[str]:
    name, value, std = unknown.name, last.corrected.constants[unknown.name], unknown.std
    # Data move a constant from its guess by about as much as they narrow its prior.
    if std and abs(value - unknown.guess) > _CONFLICT * max(std**2 - last.scatter[name] ** 2, 0.01 * std**2) ** 0.5:
        yield f"The data contradict the prior of {name}, {unknown.guess:g} ± {std:g}. Its ± trusts both."
    for end in unknown.bounds or ():
        if abs(value - end) <= _AT_BOUND * (end if unknown.positive else np.ptp(unknown.bounds or ())):
            yield f"{name} is held at {end:g} by its range. The data alone would take it beyond."


_ONE_SIDED = "Add readings that depend on it, or give it a `std`, or a `range` in place of `positive`."
_ADVICE = "The model lacks something, or a sigma is too small, or the guesses are too far off. No ± holds."


def _misses(column: Column) -> bool:
    return column.misses


def _missed(column: Column) -> str:
    how = "which is no noise" if column.stated is None else f"{column.misfit / column.stated:.2g} times its sigma"
    return f"The model misses {column.label} of {column.observation} by {column.misfit:.2g}, {how}."


def _named(problem: Problem, wild: Sequence[Wild]) -> str:
    observations = {each.name: each for each in problem.observations}
    named = [
        f"{observations[each.observation].row_name(each.row)} ({each.label} is off by {each.sigmas:+.0f} sigma)"
        for each in wild[:_MOST_NAMED]
    ]
    return ", ".join(named) + (f" and {len(wild) - len(named)} more" if len(wild) > len(named) else "")


def _too_few(problem: Problem, agreement: Agreement) -> str:
    count = some(agreement.count, "reading")
    if functions := [each.name for each in problem.unknowns if each.of]:
        return (
            f"{count} cannot determine {' and '.join(functions)}: a function takes at least {READINGS_FOR_A_PRIOR} "
            "beyond those that the rest uses up. Add some, or give `sigma` and the function's `std` and `length`."
        )
    return f"Of {count} too few are left over to show their noise, so nothing has a ±. Add some, or give `sigma`."


def _vague(problem: Problem, last: Estimate) -> list[str]:
    values, one_sided = last.corrected.constants, last.spread.one_sided if last.spread else ()
    free = [each for each in problem.unknowns if not (each.of or each.std or each.bounds)]
    endless = [each.name for each in free if each.positive and last.scatter[each.name] > _VAGUE * values[each.name]]
    return endless or [each.name for each in free if each.name in one_sided]
