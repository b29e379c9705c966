"""The verdict on a whole run. It is given the problem without its answers."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from pinnrun.control import fitting
from pinnrun.control.actions import Stop
from pinnrun.control.diagnosis import diagnose, locate, locate_residual, more_time
from pinnrun.control.evidence import constants_of
from pinnrun.control.posedness import ill_posed
from pinnrun.control.stops import StopReason
from pinnrun.control.verdict import Finding, Verdict
from pinnrun.estimation.agreement import Agreement, Column
from pinnrun.estimation.assessment import Assessment
from pinnrun.estimation.estimate import NEGLIGIBLE_RESIDUAL, Answer, Estimate, solution_of
from pinnrun.estimation.outputs import output_errors, without_errors
from pinnrun.estimation.survey_points import measured
from pinnrun.estimation.unseen import unseen_in_constants
from pinnrun.loss.windows import time_range
from pinnrun.problem.coverage import tables_overrun
from pinnrun.problem.model import Problem
from pinnrun.representation import fields
from pinnrun.representation.smoothness import Smoothness
from pinnrun.residuals.engine import Engine
from pinnrun.settings import Settings

RESUME = " Resume it with more time."


def judge(engine: Engine, assessment: Assessment, settings: Settings, ending: Stop) -> Verdict:
    problem, surveys, tolerance = engine.problem, assessment.surveys, settings.tolerance
    answer, last = assessment.answers[-1], assessment.estimates[-1]
    unreached = list(_unreached(problem, settings, assessment.answers, assessment))
    blocking = [*unreached, *_not_unique(problem, assessment, ending), *_tables_overrun(engine, assessment)]
    blocking = [*ill_posed(engine, assessment, tolerance), *blocking]
    if not blocking and (assessment.credible or ending.reason is not StopReason.OUT_OF_TIME):
        blocking = list(fitting.objections(problem, assessment.estimates))
    credible = assessment.credible and not blocking and (answer.training is None or answer.training.front is None)
    if not credible:
        status = "unreliable"
    elif tolerance is None:
        status = "estimated"
    else:
        status = _status(assessment, tolerance)
    findings = blocking
    if status in ("unreliable", "inaccurate") and not blocking:
        findings = diagnose(engine, settings, assessment, ending, credible)
    outputs = output_errors(engine, assessment.answers) if credible else {}
    solve_errors = _constant_errors(assessment)
    agreements = [each.agreement for each in assessment.estimates if each.agreement]
    return Verdict(
        status=status,
        tolerance=tolerance,
        errors=whole_errors(assessment),
        output_errors=outputs,
        points=np.concatenate([each.points.reshape(-1, len(problem.coordinates)) for each in surveys]),
        maps={
            name: np.concatenate([np.abs(each.errors[name]).ravel() for each in surveys]) for name in measured(problem)
        },
        where=locate(problem, assessment) if assessment.credible else locate_residual(problem, assessment),
        findings=tuple(findings),
        deviations={name: float(np.hypot(solve_errors[name], size)) for name, size in last.scatter.items() if credible},
        remarks=(*_roughness(last), *fitting.remarks(problem, assessment.estimates), *without_errors(outputs)),
        correlations=_correlations(last, solve_errors) if credible else {},
        noise_errors=assessment.noises if last.spread else {},
        columns=tuple(_columns(agreements)),
        wild=tuple(each for agreement in agreements for each in agreement.wild),
        priors=_priors(problem, last),
    )


def whole_errors(assessment: Assessment) -> dict[str, float]:
    return {name: float(np.hypot(assessment.errors[name], noise)) for name, noise in assessment.noises.items()}


def _status(assessment: Assessment, tolerance: float) -> str:
    """A solve is finished once each field's error is within the tolerance, or is the lesser part of its whole error."""
    if any(assessment.errors[name] > max(tolerance, noise) for name, noise in assessment.noises.items()):
        return "inaccurate"
    scatters = [scatter for _, scatter in constants_of(assessment.answers[-1])]
    return "trusted" if max(*whole_errors(assessment).values(), *scatters, 0) <= tolerance else "fitted"


def _correlations(last: Estimate, solve_errors: Mapping[str, float]) -> dict[str, dict[str, float]]:
    if last.spread is None:
        return {}
    names = last.corrected.model.constants
    covariance = last.spread.covariance + np.diag([solve_errors[name] ** 2 for name in names])
    sizes = np.sqrt(np.diag(covariance)).clip(min=1e-300)
    table = (covariance / sizes / sizes[:, None]).clip(-1, 1)
    return {a: {b: float(table[i, j]) for j, b in enumerate(names) if b != a} for i, a in enumerate(names)}


def _columns(agreements: Sequence[Agreement]) -> Iterator[Column]:
    """Each window of a march has its own misfit and sigma for the columns that it has readings of."""
    windows: dict[tuple[str, str], list[Column]] = {}
    for column in (each for agreement in agreements for each in agreement.columns):
        windows.setdefault((column.observation, column.label), []).append(column)
    for own in windows.values():
        misfit, sigma = np.sqrt(np.mean([[each.misfit**2, each.sigma**2] for each in own], axis=0)).tolist()
        yield replace(own[0], misfit=misfit, sigma=sigma, misses=any(each.misses for each in own))


def _priors(problem: Problem, last: Estimate) -> dict[str, Smoothness]:
    functions = fields.functions(problem)
    return {
        functions[each.head - 1].name: each.splines.prior for each in last.corrected.model.subnetworks if each.splines
    }


def unestimated(problem: Problem, settings: Settings, answers: Sequence[Answer] | None = None) -> Verdict:
    """For a run whose time ended before its estimate did, or before it had any answer."""
    findings = [] if answers is None else list(_unreached(problem, settings, answers, None))
    if answers is None or answers:
        text = "The time ran out before the error could be estimated. Resume the run with more time."
        findings.append(Finding("unestimated", text, more_time(settings)))
    return Verdict(
        status="unreliable",
        tolerance=settings.tolerance,
        errors=dict.fromkeys(measured(problem), np.nan),
        output_errors={},
        points=np.empty((0, len(problem.coordinates))),
        maps={},
        findings=tuple(findings),
    )


def _constant_errors(assessment: Assessment) -> dict[str, float]:
    answer, margin = assessment.answers[-1], assessment.estimates[-1].margin
    unseen = unseen_in_constants(answer, assessment.error)
    return {name: math.hypot(margin * error, unseen[name]) for name, error in answer.constant_errors().items()}


def _unreached(
    problem: Problem, settings: Settings, answers: Sequence[Answer], assessment: Assessment | None
) -> Iterator[Finding]:
    if answers and answers[-1].span[1] == time_range(problem)[1]:
        return
    text = "The run ended before its first window had a credible answer, so it has none."
    if answers:
        text = f"The run has an answer up to t = {answers[-1].span[1]:.4g}, and none for later times."
    if assessment is not None:
        quality = f"is {assessment.error:.1e}" if assessment.credible else "is not credible"
        text += f" Up to there its estimated error {quality}."
    yield Finding("unreached", text + RESUME, more_time(settings))


def _not_unique(problem: Problem, assessment: Assessment, ending: Stop) -> Iterator[Finding]:
    estimates, noises = assessment.estimates, assessment.noises
    # An early window may only magnify errors, which the later ones then inherit. So it counts only beyond doubt.
    last = next((each for each in estimates if each.undetermined and each.free_field), estimates[-1])
    if tied := last.inseparable:
        text = (
            f"The data cannot tell {' and '.join(tied)} apart: another combination of them fits as well. Fix one."
            if len(tied) > 1
            else f"Nothing in the problem determines {tied[0]}: {fitting.why_free(problem, tied[0])}"
        )
        yield Finding("not_unique", text, "")
    elif name := last.free_field:
        text = (
            f"The solution is not unique: {name} can change without changing any residual. A condition is missing, "
            "or a constant is free. Add a condition or a constraint, or declare the field `up_to: constant`."
        )
        yield Finding("not_unique", text, f"problem.fields.{name}.up_to=constant")
    elif ending.reason is StopReason.NOT_UNIQUE and noises[name := max(noises, key=noises.__getitem__)] > 1:
        text = (
            f"The data do not determine {name}. It may depend on an unknown function or law far from all readings: "
            "add some there, keep the prediction nearer to them, or say what is known, as with `positive`."
        )
        yield Finding("not_unique", text, "")
    elif ending.reason is StopReason.NOT_UNIQUE:
        yield Finding("not_unique", "The solution is not unique. Look for a missing condition or a free constant.", "")


def _tables_overrun(engine: Engine, assessment: Assessment) -> Iterator[Finding]:
    """Where a table is a function of a field or an unknown, only the answer shows which of its rows are needed."""
    if assessment.credible:
        for each in tables_overrun(engine.problem, solution_of(engine, assessment.answers).evaluate):
            yield Finding("table", each.advice, "")


def _roughness(last: Estimate) -> Iterator[str]:
    rough = last.unexplained > max(NEGLIGIBLE_RESIDUAL, 0.3 * last.residual)
    if rough and last.agreement and last.corrected.model.constants:
        yield "The equations are met only roughly, which biases the unknowns. A constant's ± allows for that."
