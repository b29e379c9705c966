"""The verdict on a family. It holds for the worst member."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pinnrun.arrays import Array
from pinnrun.control.diagnosis import more_time
from pinnrun.control.stops import StopReason
from pinnrun.control.verdict import Finding, Verdict
from pinnrun.estimation.assessment import LARGEST_CREDIBLE
from pinnrun.families.comparison import LEAST_VARIATION
from pinnrun.families.driver import FamilyDriver
from pinnrun.families.member import Member
from pinnrun.problem.counting import some


def judge_family(driver: FamilyDriver) -> tuple[Verdict, Array | None]:
    """The verdict, without the outputs' errors, and the design of the worst member that was solved."""
    family, tolerance, members = driver.family, driver.settings.tolerance, driver.members
    verdict = Verdict("unreliable", tolerance, {}, {}, np.empty((0, len(family.drawn.coordinates))), {})
    if blocking := list(_blocking(driver)):
        failed = members[-1].design if members and members[-1].state.status == "unreliable" else None
        return replace(verdict, findings=tuple(blocking)), failed
    between = {name: driver.between_in(name) for name in driver.judged}
    own = {name: [_own_error(driver, each, name) for each in members] for name in between}
    errors = {name: between[name] + max(own[name]) for name in between}
    noise = {name: max(each.state.noise[name] for each in members) for name in members[0].state.noise}
    name = max(errors, key=lambda each: between[each] + max(own[each]) * (not noise))
    by_member = max(own[name]) > between[name] and not noise
    missed = np.linalg.norm(
        [[each.measured for each in driver.misses(str(part))] for part in driver.judged[name]], axis=0
    )
    worst = members[int(np.argmax(own[name]))] if by_member else driver.fresh[int(missed.argmax())]
    if max(between.values()) > LARGEST_CREDIBLE:
        status = "unreliable"
    elif tolerance is None:
        status = "estimated"
    elif all(errors[each] <= tolerance for each in members[0].state.errors) and _constants_hold(
        between, noise, tolerance
    ):
        status = "trusted"
    else:
        solved = all(
            each.state.status in ("trusted", "fitted") or each.state.solve_error <= tolerance for each in members
        )
        status = "fitted" if noise and solved and _constants_hold(between, noise, tolerance) else "inaccurate"
    findings = _findings(driver, worst, by_member) if status in ("unreliable", "inaccurate") else ()
    where = f"{name}, in the member with {family.ranges.worded(worst.design)}"
    remarks = tuple(_remarks(driver, float(missed.max())))
    errors = {each: error for each, error in errors.items() if each in members[0].state.errors or not noise}
    found = replace(
        verdict, status=status, errors=errors, noise_errors=noise, findings=tuple(findings), remarks=remarks
    )
    return replace(found, where=where), worst.design


def _own_error(driver: FamilyDriver, member: Member, name: str) -> float:
    if name in member.state.errors:
        field = next((each for each in driver.family.drawn.fields if each.name == name), None)
        response = driver.blend.of(driver.judged[name][0]).response if driver.blend and field else None
        if driver.blend and field and response and response.floor:
            variation = driver.blend.comparison.variation(member, field)
            return member.state.errors[name] * variation / math.hypot(variation, response.floor)
        return member.state.errors[name]
    (part,) = driver.judged[name]
    value, error = member.number(part), member.error_of_number(part)
    response = driver.blend.of(part).response if driver.blend else None
    return error / math.hypot(value, response.floor) if response else math.inf


def _constants_hold(between: dict[str, float], noise: dict[str, float], tolerance: float) -> bool:
    """Whether nothing is interpolated worse than the tolerance, or than observations fix the fields."""
    return max(between.values()) <= max([tolerance, *noise.values()])


def _blocking(driver: FamilyDriver) -> Iterator[Finding]:
    ranges, settings = driver.family.ranges, driver.settings
    advice = "The family has no verdict until that member has one. Narrow the ranges, or solve it alone to see why."
    if driver.refusal:
        yield Finding("bad_member", f"There is no answer for {driver.refusal} {advice}", "")
    elif driver.ending is StopReason.BAD_MEMBER:
        failed = driver.members[-1]
        alone = " ".join(
            f"problem.parameters.{name}={value:.9g}" for name, value in ranges.named(failed.design).items()
        )
        yield Finding(
            "bad_member",
            f"The member with {ranges.worded(failed.design)} is unreliable. {advice}",
            f"problem.vary=null {alone}",
        )
        yield from _of_member(driver, failed)
    elif not driver.is_checked:
        text = f"The time ran out after {some(len(driver.members), 'member')}, before the worst could be checked."
        yield Finding("unestimated", f"{text} Resume the run with more time.", more_time(settings))


def _of_member(driver: FamilyDriver, member: Member) -> Iterator[Finding]:
    """A member has only a share of the family's time."""
    for each in member.state.findings:
        yield replace(each, remedy=more_time(driver.settings)) if each.remedy.startswith("max_seconds") else each


def _findings(driver: FamilyDriver, worst: Member, by_member: bool) -> Iterator[Finding]:
    count = len(driver.members)
    if by_member:
        yield Finding("bad_member", "That member's own solve is not accurate enough.", "")
        yield from _of_member(driver, worst)
    elif driver.ending is StopReason.OUT_OF_TIME:
        text = f"The time allowed {count} members, which are too few for these ranges. Resume the run, or narrow them."
        yield Finding("few_members", text, more_time(driver.settings))
    else:
        yield Finding(
            "few_members",
            f"{count} members do not settle the answer between them. Near the worst, it may jump or bend with a "
            "parameter, or have a front that moves. Narrow the ranges, vary fewer parameters, or loosen the tolerance.",
            "",
        )


def _remarks(driver: FamilyDriver, missed: float) -> Iterator[str]:
    assert driver.blend is not None
    yield (
        f"The family is interpolated between {len(driver.blend.members)} solved members. It was checked on "
        f"{len(driver.fresh)} more, and missed them by at most {missed:.1e}. The errors are the worst member's."
    )
    for field in driver.family.drawn.fields:
        response = driver.blend.of(field.components[0]).response
        if response and response.floor:
            yield (
                f"{field.name} vanishes or changes sign within the family. No variation is taken to be below "
                f"{LEAST_VARIATION:.0%} of a typical member's."
            )
    if driver.follows_mode:
        yield "Every member has the drawn member's mode. In some, another mode may have a lower eigenvalue."
    yield from (f"In the drawn member: {each}" for member in driver.drawn for each in member.state.remarks)
