"""Solves one member, by the quickest method that the settings leave open."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch

from pinnrun.arrays import Array
from pinnrun.cancellation import cancellation_point
from pinnrun.control.driver import Driver
from pinnrun.control.stops import StopReason
from pinnrun.control.verdict import Verdict
from pinnrun.errors import Breakdown
from pinnrun.families.member import Member, MemberState
from pinnrun.problem.family import Family
from pinnrun.problem.model import Problem
from pinnrun.problem.patchable import why_patches_cannot_serve
from pinnrun.problem.structure import is_calibrated
from pinnrun.settings import RepresentationSettings, ScheduleSettings, Settings
from pinnrun.stepping.serving import why_not_stepped
from pinnrun.stepping.shocks import may_have_shock
from pinnrun.training.solution import Solution

# A member is solved to this share of the tolerance, and one that ends within the second is not tried another way.
SHARE, _GOOD_ENOUGH = 0.2, 0.5
# Of max_seconds, for one try at one member.
_ALLOWANCE = 1 / 6
_NETWORK_KEYS = ("representation", "sampler", "schedule", "optimizer", "loss", "dtype")


class MemberSolver:
    """Every member tries the method numbered `first` first: that which served the first member to be solved."""

    def __init__(self, family: Family, settings: Settings, first: int | None = None) -> None:
        self.first = first
        self._family, self._tolerance = family, settings.tolerance or Settings.tolerance or 0.0
        allowance = settings.max_seconds and _ALLOWANCE * settings.max_seconds
        own = replace(settings, tolerance=settings.tolerance and SHARE * settings.tolerance, max_seconds=allowance)
        self._methods = [*_classical(family.drawn, replace(own, tolerance=SHARE * self._tolerance)), own]

    def solve(self, design: Array, eigenvalue: float | None = None) -> Member:
        """An eigenproblem gives the mode nearest to `eigenvalue`, if there is one. It may be cancelled."""
        problem = self._family.member(design, checked=True).blind()
        if eigenvalue is not None:
            problem = replace(problem, unknowns=(replace(problem.unknowns[0], guess=eigenvalue, bounds=None),))
        found: dict[int, MemberState] = {}
        order = sorted(range(len(self._methods)), key=lambda each: each != self.first)
        for number in order:
            try:
                with _one_thread():
                    found[number] = state = _solved(problem, design, self._methods[number])
            except Breakdown:
                if number == order[-1] and not found:
                    raise
                continue
            if state.status == "fitted" or state.solve_error <= _GOOD_ENOUGH * self._tolerance:
                break
        best = min(found, key=lambda each: (found[each].solve_error, not found[each].answers))
        self.first = best if self.first is None else self.first
        return Member(self._family, found[best], problem)


@contextlib.contextmanager
def _one_thread() -> Iterator[None]:
    """Members share the cores among them, and so a member's digits do not depend on where it is solved."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _classical(problem: Problem, settings: Settings) -> Iterator[Settings]:
    """A network takes seconds where patches or stepping take a tenth of one. One that the user set up is kept."""
    chosen = any(key.partition(".")[0] in _NETWORK_KEYS for key in settings.pinned)
    if chosen or settings.preset != "default" or not settings.keeps_patches or is_calibrated(problem):
        return
    if problem.time is None and not why_patches_cannot_serve(problem):
        yield replace(settings, representation=RepresentationSettings("patches"))
    elif problem.time is not None and not why_not_stepped(problem) and not may_have_shock(problem):
        yield replace(settings, representation=RepresentationSettings(), schedule=ScheduleSettings("stepped"))


def _solved(problem: Problem, design: Array, settings: Settings) -> MemberState:
    started, driver = time.monotonic(), Driver(problem, settings, lambda _: None)
    while not driver.done:
        cancellation_point()
        driver.time_spent = (time.monotonic() - started) / (settings.max_seconds or np.inf)
        driver.stop(StopReason.OUT_OF_TIME) if driver.time_spent > 1 else driver.step()
    verdict = driver.verdict()
    cancellation_point()
    return MemberState(
        design=design,
        answers=[replace(each, network=None, own=None) for each in driver.answers()],
        status=verdict.status,
        errors={name: float(each) for name, each in verdict.errors.items()},
        noise={name: float(each) for name, each in verdict.noise_errors.items()},
        deviations=dict(verdict.deviations),
        constant=list(_constant_fields(driver.solution(), verdict)),
        findings=verdict.findings,
        remarks=verdict.remarks,
        loss={name: float(each) for name, each in driver.losses().items()},
    )


def _constant_fields(solution: Solution, verdict: Verdict) -> Iterator[str]:
    """Those that vary by rounding alone, or by little more than an error that is small beside their scale."""
    for field in solution.problem.fields if verdict.status != "unreliable" else ():
        values = solution.evaluate(field.expression, verdict.points[:: 1 + len(verdict.points) // 512])
        variation, error = np.nanstd(values), np.sqrt(np.nanmean(verdict.maps[field.name] ** 2))
        if variation <= 1e-12 * np.nanmax(np.abs(values)) or (
            variation < 10 * error and verdict.errors[field.name] < 1e-3
        ):
            yield field.name
