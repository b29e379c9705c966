"""The best design of a family, and its check by a fresh solve."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.branches.form import as_eigenproblem
from pinnrun.errors import BadInput
from pinnrun.families.answer import FamilyAnswer
from pinnrun.families.goal import Goal
from pinnrun.families.landscape import Landscape
from pinnrun.families.member import Member
from pinnrun.families.modes import followed
from pinnrun.families.reading import at_designs
from pinnrun.families.solving import MemberSolver
from pinnrun.problem.slopes import solved_parts, total
from pinnrun.problem.symbols import Slope
from pinnrun.settings import Settings
from pinnrun.threads import only_torch_threaded
from pinnrun.training.solution import real_parts

STARTS, MOST_STARTS = 8, 1000
# Two values agree within so many of their standard errors.
_AGREEING = 3
# A constraint is active if its margin is below this share of its sides.
_ACTIVE = 1e-6
_DESIGNS, _BEYOND, _NOTABLE = 256, 10, 0.02


def optimum(answer: FamilyAnswer, goal: Goal, settings: Settings, starts: int | None = None) -> dict[str, Any]:
    """`status` is confirmed, disagrees, unconfirmed or infeasible. `notes` say why, if it is not the first."""
    starts = STARTS if starts is None else starts
    if not 1 <= starts <= MOST_STARTS:
        raise BadInput(f"--starts {starts} is out of range. Give 1 to {MOST_STARTS}.")
    design, feasible, arrived = Landscape(answer, goal).best(starts)
    asked = answer.numbers | {"objective": goal.objective}
    values, errors = _split(answer.columns(asked, at_designs(answer.blend, design[None]), errors=True))
    margins = {each.text: _at(answer, each.margin, design) for each in goal.constraints}
    found: dict[str, Any] = {
        "status": "infeasible",
        "minimize" if goal.sign > 0 else "maximize": goal.text,
        "parameters": answer.ranges.named(design),
        "objective": values.pop("objective"),
        "objective_error": errors.pop("objective"),
        "outputs": values,
        "output_errors": errors,
        "margins": margins,
        "active": [
            each.text
            for each in goal.constraints
            if abs(margins[each.text]) <= _ACTIVE * _at(answer, each.size, design)
        ],
        "at_an_end": _held_by_a_range(answer, goal, design),
        "starts": starts,
        "starts_that_agree": arrived,
        "confirmed": None,
    }
    if not feasible:
        broken = [each.text for each in goal.constraints if margins[each.text] < 0 or each.equal]
        return found | {
            "notes": [f"No design meets every constraint. This one comes nearest, and breaks {'; '.join(broken)}."]
        }
    return found | _confirmation(answer, goal, design, settings)


def _confirmation(answer: FamilyAnswer, goal: Goal, design: Array, settings: Settings) -> dict[str, Any]:
    with only_torch_threaded():
        member = _fresh(answer, design, settings)
    reading = at_designs(answer.blend, design[None])
    if not member.state.answers or member.state.status == "unreliable":
        said = " ".join(each.text for each in member.state.findings)
        return {"status": "unconfirmed", "notes": [f"A fresh solve of this design is unreliable. {said}"]}
    values: dict[str, float] = {}
    errors: dict[str, float] = {}
    differences, doubts = [], []
    asked = answer.numbers | {"objective": goal.objective} | {each.text: each.margin for each in goal.constraints}
    for name, expression in asked.items():
        parts = real_parts(expression)
        for label, part in zip([name] if len(parts) == 1 else [f"{name}.re", f"{name}.im"], parts, strict=True):
            if part.has(Slope):
                doubts += [f"One solve cannot confirm {label}, a derivative by a parameter."] * (
                    name not in answer.numbers
                )
                continue
            values[label], errors[label] = member.number(part), member.error_of_number(part)
            ours, error = reading.values(part)[0], np.hypot(reading.errors(part)[0], errors[label])
            if solved_parts(part, answer.family.constants) and abs(ours - values[label]) > _AGREEING * error:
                differences.append(f"The family has {label} = {ours:.7g}, and a fresh solve {values[label]:.7g}.")
            elif not np.isfinite(error) and name not in answer.numbers:
                doubts.append(f"There is no credible error for {label}, so the two solves cannot be compared.")
    if _is_rough(answer, goal.objective, design, settings):
        doubts.append("The family knows the objective too roughly to rank its designs, so another may be better.")
    if not answer.credible:
        doubts.append("The family is unreliable, so another design may be better.")
    margins = {each.text: values.pop(each.text, None) for each in goal.constraints}
    return {
        "status": "disagrees" if differences else "unconfirmed" if doubts else "confirmed",
        "confirmed_objective": values.pop("objective", None),
        "confirmed": values,
        "confirmed_errors": {name: errors[name] for name in values},
        "confirmed_margins": margins,
        "notes": [*differences, *doubts],
    }


def _is_rough(answer: FamilyAnswer, objective: sp.Expr, design: Array, settings: Settings) -> bool:
    """Whether its error is far beyond the tolerance, and a notable share of what it changes by over all designs."""
    reading = at_designs(answer.blend, design[None])
    values = at_designs(answer.blend, answer.ranges.spread(_DESIGNS, 0)).values(objective)
    allowed = _BEYOND * (settings.tolerance or 0) * abs(reading.values(objective)[0])
    return bool(reading.errors(objective)[0] > max(allowed, _NOTABLE * (np.nanmax(values) - np.nanmin(values))))


def _held_by_a_range(answer: FamilyAnswer, goal: Goal, design: Array) -> list[str]:
    """The free parameters that are at an end, and on which the goal depends."""
    family, unit, found = answer.family, answer.ranges.unit(design), []
    for symbol, share, stretch in zip(family.symbols, unit, answer.ranges.stretches(design), strict=True):
        if min(share, 1 - share) < _ACTIVE and symbol.name not in goal.fixed:
            change = stretch * _at(answer, total(goal.objective, symbol, family.constants), design)
            noise = _AGREEING * at_designs(answer.blend, design[None]).errors(goal.objective)[0]
            found += [symbol.name] * bool(goal.constraints or not abs(change) <= noise)
    return found


def _fresh(answer: FamilyAnswer, design: Array, settings: Settings) -> Member:
    solver, blend = MemberSolver(answer.family, settings), answer.blend
    if as_eigenproblem(answer.family.drawn) is None:
        return solver.solve(design)
    member = solver.solve(design, _at(answer, answer.family.constants[0], design))
    turned = followed(blend.members, member, blend.morph) if member.state.answers else member
    return turned if isinstance(turned, Member) else member


def _at(answer: FamilyAnswer, expression: sp.Expr, design: Array) -> float:
    return float(at_designs(answer.blend, design[None]).values(expression)[0])


def _split(columns: Mapping[str, Array]) -> tuple[dict[str, float], dict[str, float]]:
    values = {name: float(each[0]) for name, each in columns.items() if not name.endswith(".error")}
    return values, {name: float(columns[f"{name}.error"][0]) for name in values}
