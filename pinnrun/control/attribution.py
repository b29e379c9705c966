"""What a verdict says of patches and stepping: whether they checked the answer, and how much of it is theirs."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pinnrun.control.answers import Assess
from pinnrun.control.diagnosis import more_time
from pinnrun.control.verdict import Finding, Verdict
from pinnrun.estimation.assessment import Assessment
from pinnrun.estimation.estimate import Answer
from pinnrun.estimation.singularities import RADIUS
from pinnrun.problem.model import Problem
from pinnrun.settings import Settings


def attributed(
    verdict: Verdict,
    problem: Problem,
    settings: Settings,
    assessment: Assessment,
    assess: Assess,
    may_check: bool,
    network: Answer | None,
) -> Verdict:
    """`network` is the best answer that one had before stepping took over."""
    if assessment.answers[0].approximation.windows is not None:
        return _stepped(verdict, settings, assessment, assess, network)
    errors = _network_errors(assessment, assess) if verdict.status != "unreliable" else None
    remarks = (*_kept(assessment, errors, settings), *_unbounded(problem, assessment), *verdict.remarks)
    verdict = replace(verdict, network_errors=errors, remarks=remarks)
    if may_check and verdict.status == "trusted" and not all(each.checked for each in assessment.estimates):
        text = (
            f"By the network's own tangents the error is {assessment.error:.1e}, but the time ran out before patches "
            "could check that. Resume the run with more time."
        )
        return verdict.overruled(Finding("unestimated", text, more_time(settings)))
    return verdict


def _stepped(
    verdict: Verdict, settings: Settings, assessment: Assessment, assess: Assess, network: Answer | None
) -> Verdict:
    answer, errors = assessment.answers[0], None
    assert answer.estimate is not None and answer.approximation.windows is not None
    if network is not None and network.span == answer.span and verdict.status != "unreliable":
        estimate = replace(answer.estimate, margin=1.0)
        errors = _against(assessment, assess([replace(network, estimate=estimate)]))
    count = np.count_nonzero(answer.approximation.windows.edges < answer.span[1])
    remark = f"This answer was stepped through {count:,} window{'s' * int(count > 1)} of time, and has no network."
    remark += "" if errors is None else f" By then the network alone had an error of {max(errors.values()):.1e}."
    remark += " representation.patches=false trains one instead." * (settings.schedule.name != "stepped")
    return replace(verdict, network_errors=errors, remarks=(remark, *verdict.remarks))


def _network_errors(assessment: Assessment, assess: Assess) -> dict[str, float] | None:
    """Against the same corrected answers as the patches' errors, and over the same variations."""
    if not any(each.approximation.cells for each in assessment.answers):
        return assessment.errors
    networks = [_network_of(each) for each in assessment.answers]
    if None in networks:
        return None
    return _against(assessment, assess([each for each in networks if each]))


def _against(assessment: Assessment, found: Assessment) -> dict[str, float] | None:
    errors = {
        name: error * found.variations[name] / assessment.variations[name] for name, error in found.errors.items()
    }
    return errors if all(map(math.isfinite, errors.values())) else None


def _network_of(answer: Answer) -> Answer | None:
    if answer.approximation.cells is None:
        return answer
    network = answer.approximation.without_patches if answer.approximation.has_networks else answer.network
    assert answer.estimate is not None
    estimate = replace(answer.estimate, margin=1.0)
    return None if network is None else replace(answer, approximation=network, estimate=estimate)


def _kept(assessment: Assessment, errors: dict[str, float] | None, settings: Settings) -> Iterator[str]:
    patched = [each.approximation for each in assessment.answers if each.approximation.cells]
    if not patched or settings.representation.name == "patches":
        return
    count = sum(len(each.cells or ()) for each in patched)
    role = "correct the network" if all(each.has_networks for each in patched) else "took the network's place"
    alone = "" if errors is None else f" By then the network alone had an error of {max(errors.values()):.1e}."
    yield f"{count} polynomial patches {role} in this answer.{alone} representation.patches=false leaves them out."


def _unbounded(problem: Problem, assessment: Assessment) -> Iterator[str]:
    for name, corners in assessment.surveys[0].unbounded.items():
        yield (
            f"{name} is unbounded at {' and at '.join(map(problem.spot, corners))}. Its error and variation leave out "
            f"what lies within {RADIUS:g} of the domain's size of there."
        )
