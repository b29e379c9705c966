"""The parts of a family's metrics.json. Its numbers are the drawn member's, and its errors the worst member's."""

import contextlib
import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.control.verdict import Verdict
from pinnrun.errors import BadInput
from pinnrun.estimation.outputs import OutputError, without_errors
from pinnrun.families.answer import FamilyAnswer, MemberSolution
from pinnrun.families.driver import FamilyDriver
from pinnrun.families.reading import Reading, at_designs
from pinnrun.families.sample import even_sample
from pinnrun.problem.symbols import Over
from pinnrun.reference.reference import Reference, reference_for
from pinnrun.results import metrics

# For an output that varies: its points in a member, or its times if it holds an integral.
_POINTS, _TIMES = 512, 12


def family_answers(
    driver: FamilyDriver, answer: FamilyAnswer | None, verdict: Verdict, worst: Array | None
) -> dict[str, Any]:
    ranges, problem = driver.family.ranges, driver.family.drawn
    if answer is None:
        found = metrics.verdict_alone(verdict)
    else:
        drawn = MemberSolution(answer, driver.family.design, answer.problem)
        designs = [driver.family.design, *([] if worst is None else [worst])]
        outputs = {
            name: _error(answer, drawn, each, designs)
            for name, each in answer.family.outputs.items()
            if answer.credible
        }
        deviations = {
            each.name: float(drawn.errors(each, problem.high[None])[0].real) for each in answer.family.constants
        }
        remarks = (*verdict.remarks, *without_errors(outputs))
        verdict = replace(verdict, output_errors=outputs, deviations=deviations, remarks=remarks)
        found = metrics.answers(answer.problem, drawn, verdict)
        if answer.credible:
            found["verdict"]["estimated_output_error"] |= {
                name: answer.worst_error(each) for name, each in answer.numbers.items() if name in outputs
            }
    found["verdict"]["remarks"] += _rough_outputs(found["verdict"])
    found["family"] = {
        "vary": problem.vary,
        "drawn": ranges.named(driver.family.design),
        "worst": None if worst is None else ranges.named(worst),
        "members": len(driver.members) - len(driver.fresh),
        "checked": len(driver.fresh),
    }
    return found


def family_errors(driver: FamilyDriver, answer: FamilyAnswer, reference: Reference | None) -> dict[str, Any]:
    """The drawn member's. With `exact`, the largest over that and the fresh members for which it holds too."""
    family = driver.family
    found = metrics.errors(
        family.drawn, MemberSolution(answer, family.design, family.drawn), _in_the_family(answer, reference)
    )
    for member in driver.fresh if family.drawn.exact else ():
        with contextlib.suppress(BadInput):
            problem = family.member(member.design, checked=True, scored=True)
            own = _in_the_family(answer, reference_for(replace(problem, reference=None), lambda _: None))
            for name, scores in metrics.errors(problem, MemberSolution(answer, member.design, problem), own)[
                "errors"
            ].items():
                found["errors"][name] = {key: max(each, found["errors"][name][key]) for key, each in scores.items()}
    return found


def of_member(metrics: Mapping[str, Any], answer: FamilyAnswer, design: Array) -> dict[str, Any]:
    """A family's metrics, with another member in the place of the drawn one."""
    found = copy.deepcopy({key: value for key, value in metrics.items() if key != "errors"})
    columns = answer.columns(answer.numbers, at_designs(answer.blend, design[None]), errors=True)
    numbers = {name: float(each[0]) if np.isfinite(each[0]) else None for name, each in columns.items()}
    if "family" in found:
        found["family"]["drawn"] = answer.ranges.named(design)
        found["outputs"] = {name: numbers[name] for name in found["outputs"]}
        found["verdict"]["absolute_output_error"] = {name: numbers[f"{name}.error"] for name in found["outputs"]}
        found["unknowns"] = {
            name: {"value": numbers[name], "std": numbers[f"{name}.error"]} for name in found["unknowns"]
        }
    return found


def _in_the_family(answer: FamilyAnswer, reference: Reference | None) -> Reference | None:
    """An output of one member has that member's numbers written in, so the family's own takes its place."""
    if reference is None:
        return None
    outputs = answer.family.outputs
    return replace(
        reference, expressions={name: outputs.get(name, each) for name, each in reference.expressions.items()}
    )


def _error(answer: FamilyAnswer, drawn: MemberSolution, output: sp.Expr, designs: list[Array]) -> OutputError:
    if not answer.problem.varies_with(output):
        value = drawn.number(output)
        return OutputError(abs(value), drawn.errors(output, answer.problem.high[None])[0].item(), value)
    reference, found = answer.family.reference, []
    points = even_sample(reference)[: _TIMES if output.has(Over) else _POINTS]
    for design in designs:
        reading = Reading(
            answer.blend, answer.blend.morph.carrier(points)(design[None]), np.tile(design, (len(points), 1))
        )
        found.append(OutputError(*(_rms(each(output)) for each in (reading.values, reading.errors))))
    return max(found, key=lambda each: each.relative)


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(np.abs(values) ** 2)))


def _rough_outputs(verdict: Mapping[str, Any]) -> list[str]:
    """The status is the fields', and the printed ± the drawn member's, so neither would show these."""
    rough = {
        name: each
        for name, each in verdict["estimated_output_error"].items()
        if each > (verdict["tolerance"] or np.inf)
    }
    if not rough or verdict["status"] != "trusted":
        return []
    listed = ", ".join(f"{name} {error:.1e}" for name, error in rough.items())
    return [
        f"In its worst member, an output is beyond the tolerance, over its own size: {listed}. Use `predict --errors`."
    ]
