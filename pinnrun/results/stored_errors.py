"""The error bars of a stored run, from the estimates in its checkpoint or else from new ones."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.estimation.assessment import LARGEST_CREDIBLE
from pinnrun.estimation.error_bars import ErrorBars
from pinnrun.training.solution import Solution
from pinnrun.user_code import UserCode


def stored_errors(
    solution: Solution, saved: Mapping[str, Any], metrics: Mapping[str, Any], code: UserCode
) -> Callable[[sp.Expr, Array], Array]:
    """A function for the standard errors of an expression at points. It seeks the estimates when it is first called."""
    bars = cache(partial(_error_bars, solution, saved, metrics, code))

    def errors(expression: sp.Expr, points: Array) -> Array:
        found = bars()
        return np.full(len(points), complex(np.nan, np.nan)) if found is None else found.at(expression, points)

    return errors


def _error_bars(
    solution: Solution, saved: Mapping[str, Any], metrics: Mapping[str, Any], code: UserCode
) -> ErrorBars | None:
    """None if the run has no credible estimate. A march that stopped short may have one as far as it got."""
    answers, verdict = saved["answers"], metrics.get("verdict", {})
    status, errors = verdict.get("status"), verdict.get("estimated_error", {})
    causes = {each.get("cause") for each in verdict.get("findings", ())}
    if not (answers and all(each.estimate for each in answers) and status) or "unestimated" in causes:
        from pinnrun.compose.job import Job
        from pinnrun.control.driver import Driver

        settings = replace(Job.from_plain(saved["config"]).settings, device="cpu", code=code)
        driver = Driver(solution.problem, settings, lambda _: None, saved["training"])
        fresh = driver.verdict()
        answers, status, errors = driver.answers(), fresh.status, fresh.errors
        causes = {each.cause for each in fresh.findings}
    if status == "unreliable":
        small = all(error is not None and error < LARGEST_CREDIBLE for error in errors.values())
        if causes != {"unreached"} or not small or not all(each.estimate.explained for each in answers):
            return None
    return ErrorBars(solution, answers)
