"""The causes of a poor verdict that lie in time: a shock, stiffness, chaos, or too few seconds for the march."""

from collections.abc import Iterator
from dataclasses import replace

from pinnrun.control.judge import RESUME
from pinnrun.control.stepper import Stepper, guesses
from pinnrun.control.stops import StopReason
from pinnrun.control.verdict import Finding, Verdict
from pinnrun.loss.scales import Scales
from pinnrun.loss.windows import time_range
from pinnrun.problem.model import Problem
from pinnrun.residuals.engine import Engine
from pinnrun.stepping.form import form_of
from pinnrun.stepping.march import March, Stuck
from pinnrun.stepping.planning import first_plan
from pinnrun.stepping.serving import why_not_stepped
from pinnrun.stepping.shocks import find_shock

# An ODE is stiff if something in it decays so many times over in its span of time.
_STIFF = 1e3
# That is sought in at most so many rough windows.
_MOST_WINDOWS, _ROUGH = 300, 1e-2


def with_causes_in_time(
    verdict: Verdict, engine: Engine, scales: Scales, stepper: Stepper | None, reason: StopReason, more_time: str | None
) -> Verdict:
    """`stepper` is that of a stepped answer, and `more_time` the remedy that the march's pace calls for."""
    problem = engine.problem
    if reason is StopReason.SHOCK:
        return verdict.overruled(next(shock(problem)))
    if verdict.status not in ("inaccurate", "unreliable") or problem.time is None:
        return verdict
    if stepper is None:
        found, kept = [*shock(problem), *stiffness(problem, scales)], verdict.findings
    elif found := list(stepper.findings(reason)):
        # More seconds would not help.
        rest = (each for each in verdict.findings if each.cause not in ("unfinished", "unestimated"))
        kept = tuple(replace(each, text=each.text.removesuffix(RESUME), remedy="") for each in rest)
    else:
        kept = verdict.findings
    if more_time and reason is StopReason.OUT_OF_TIME:
        kept = tuple(replace(each, remedy=more_time) if each.cause == "unreached" else each for each in kept)
    return replace(verdict, findings=(*found, *kept))


def shock(problem: Problem) -> Iterator[Finding]:
    if found := find_shock(problem):
        name, x = found.field, problem.space.symbols[0]
        text = (
            f"{name} has a shock: a jump that travels, and is near {x} = {found.position:.3g} at t = {found.time:.3g}. "
            "The equations do not hold across it, so a small residual vouches for nothing. Write each as the balance "
            f"of a conserved quantity q, add a small viscosity such as {found.viscosity:.0e}*d(q, {x}, {x}) to its "
            "right side, and give each field a condition at both ends. The jump is then a thin front, which is solved."
        )
        yield Finding("shock", text, "")


def stiffness(problem: Problem, scales: Scales) -> Iterator[Finding]:
    """Of an ODE that a network was to solve."""
    if problem.space.dimension or why_not_stepped(problem):
        return
    form, (offsets, sizes), (start, end) = form_of(problem), guesses(problem, scales), time_range(problem)
    march = March(form, first_plan(form, _ROUGH, sizes), offsets)
    try:
        while not march.finished and len(march.record) < _MOST_WINDOWS:
            march.advance()
    except Stuck:
        pass
    if march.front is not None and (fastest := march.front.fastest) * (end - start) > _STIFF:
        text = (
            f"The equations are stiff: a part of the solution settles within {1 / fastest:.0e} of time, and all of it "
            f"spans {end - start:.3g}. A network takes many windows for that, and seconds for each."
        )
        yield Finding("stiff", text, "schedule=stepped")
