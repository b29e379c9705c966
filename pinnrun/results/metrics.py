"""The parts of metrics.json."""

import math
import platform
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import torch

from pinnrun.control.verdict import Verdict
from pinnrun.estimation.outputs import OutputError
from pinnrun.estimation.unseen import ROUNDING
from pinnrun.problem.model import Problem
from pinnrun.reference.reference import Reference
from pinnrun.reference.scoring import score
from pinnrun.results.quantities import varying_axes
from pinnrun.training.solution import Solution

_NO_ERROR = OutputError(math.nan, math.nan)


def environment(device: Any) -> dict[str, Any]:
    """What a repeat must match to give the same digits."""
    return {
        "pinnrun": version("pinnrun"),
        "torch": str(torch.__version__),
        "device": str(device),
        "threads": torch.get_num_threads(),
        **{name: version(name) for name in ("numpy", "scipy", "sympy")},
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
    }


def errors(
    problem: Problem, solution: Solution, reference: Reference | None, most: int | None = None
) -> dict[str, Any]:
    if reference is None:
        return {}
    scores = score(problem, solution, reference, most).items()
    return {
        "errors": {name: {key: float(value) for key, value in each.items()} for name, each in scores},
        "reference_accuracy": reference.accuracy,
    }


def answers(problem: Problem, solution: Solution, verdict: Verdict) -> dict[str, Any]:
    known = {name: verdict.output_errors.get(name, _NO_ERROR) for name in problem.outputs}
    numbers = {
        name: solution.number(problem.outputs[name]) if each.value is None else each.value
        for name, each in known.items()
        if not varying_axes(problem, problem.outputs[name])
    }
    outputs = _by_parts(numbers)
    absolute = _by_parts({name: each.error for name, each in known.items()})
    return {
        "outputs": outputs,
        "unknowns": _unknowns(problem, solution, verdict),
        "unknown_functions": _functions(problem, verdict),
        "observations": _observations(problem, verdict),
        "network_error": verdict.network_errors
        and {name: float(each) for name, each in verdict.network_errors.items()},
        "verdict": _verdict(verdict, known, {name: absolute.get(name) for name in outputs}),
    }


def verdict_alone(verdict: Verdict) -> dict[str, Any]:
    """For a run that has no answer at all."""
    return {"outputs": {}, "unknowns": {}, "network_error": None, "verdict": _verdict(verdict, {}, {})}


def _verdict(verdict: Verdict, known: Mapping[str, OutputError], absolute: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "status": verdict.status,
        "tolerance": verdict.tolerance,
        "estimated_error": {name: float(error) for name, error in verdict.errors.items()},
        "noise_error": {name: float(error) for name, error in verdict.noise_errors.items()},
        "estimated_output_error": {name: each.relative for name, each in known.items()},
        "absolute_output_error": dict(absolute),
        "where": verdict.where,
        "reasons": [finding.text for finding in verdict.findings],
        "findings": [{"cause": each.cause, "text": each.text, "remedy": each.remedy} for each in verdict.findings],
        "remarks": list(verdict.remarks),
    }


def _by_parts(numbers: Mapping[str, float | complex]) -> dict[str, float]:
    found: dict[str, float] = {}
    for name, value in numbers.items():
        found |= {f"{name}.re": value.real, f"{name}.im": value.imag} if isinstance(value, complex) else {name: value}
    return found


def _unknowns(problem: Problem, solution: Solution, verdict: Verdict) -> dict[str, dict[str, Any]]:
    truths = {each.name: float(each.truth) for each in problem.unknowns if each.truth is not None and not each.of}
    unknowns: dict[str, dict[str, Any]] = {}
    for name, value in solution.constants.items():
        deviation = None if verdict.status == "unreliable" else verdict.deviations.get(name)
        unknowns[name] = {
            "value": float(value),
            "std": None if deviation is None else float(max(deviation, ROUNDING * abs(value))),
            "correlation": {
                other: verdict.correlations.get(name, {}).get(other) for other in solution.constants if other != name
            },
        }
        if name in truths:
            unknowns[name] |= {"truth": truths[name], "error": abs(value - truths[name]) / (abs(truths[name]) or 1)}
    return unknowns


def _functions(problem: Problem, verdict: Verdict) -> dict[str, dict[str, Any]]:
    found = {}
    for each in (each for each in problem.unknowns if each.name in verdict.priors):
        prior, names = verdict.priors[each.name], problem.argument_names(each)
        lengths = dict(zip(names, map(float, prior.lengths), strict=True))
        found[each.name] = {"prior": {"size": float(prior.size), "lengths": lengths, "order": float(prior.order)}}
    return found


def _observations(problem: Problem, verdict: Verdict) -> dict[str, dict[str, Any]]:
    observations = {each.name: each for each in problem.observations}
    found: dict[str, dict[str, Any]] = {}
    for each in verdict.columns:
        column: dict[str, Any] = {"misfit": each.misfit, "sigma": each.sigma, "stated_sigma": each.stated, "wild": []}
        found.setdefault(each.observation, {})[each.label] = column
    for wild in verdict.wild:
        row = observations[wild.observation].row_name(wild.row)
        entry = {"row": row, "sigmas": wild.sigmas, "set_aside": wild.set_aside}
        found[wild.observation][wild.label]["wild"].append(entry)
    return found
