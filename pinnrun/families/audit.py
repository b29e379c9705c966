"""A family's answer against members that were solved afresh, and that it has not seen."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import sympy as sp

from pinnrun.families.blend import Blend, Fitted
from pinnrun.families.member import Member
from pinnrun.families.reading import Reading
from pinnrun.problem.family import Family
from pinnrun.problem.slopes import solved_parts
from pinnrun.problem.symbols import Over, Whole

# The worst error is taken to be at least these multiples of the largest that is expected, and that was measured.
_OF_EXPECTED, _OF_MEASURED = 2.0, 1.5
_TIMES_OF_AN_INTEGRAL = 32


@dataclass(frozen=True)
class Miss:
    """One quantity at one fresh member, each error over the quantity's size. `own` is the member's, for a number."""

    measured: float
    expected: float
    own: float


def judged_parts(family: Family) -> dict[str, list[sp.Expr]]:
    """What the verdict turns on: the fields and the unknowns."""
    problem = family.drawn
    return {each.name: list(each.components) for each in problem.fields} | {
        each.name: [each.symbol] for each in problem.unknowns
    }


def output_parts(family: Family) -> list[sp.Expr]:
    """Those parts of the outputs that are interpolated in one piece."""
    wholes = (each for output in family.outputs.values() for each in sp.ordered(output.atoms(Whole)))
    plain = (each for output in family.outputs.values() for each in solved_parts(output, ()) if isinstance(each, Over))
    return list(dict.fromkeys([*wholes, *plain]))


def misses_at(blend: Blend, member: Member, parts: Sequence[sp.Expr]) -> Iterator[tuple[str, Miss]]:
    """On the member's own points, in its own shape, so that whatever the morph gets wrong counts too."""
    points, weights = member.sample
    reading, design = Reading(blend, points, np.tile(member.design, (len(points), 1))), member.design[None]
    for part in parts:
        if (response := blend.of(part).response) is None:
            continue
        expected, size = float(response.relative_error(design)[0]), float(response.sizes(design)[0])
        if not blend.family.drawn.varies_with(part):
            value, error = member.number(part), member.error_of_number(part)
            off = abs(value - response.coefficients(design)[0, 0])
            yield str(part), Miss(off / np.hypot(value, response.floor), expected, error / size)
            continue
        rows = slice(_TIMES_OF_AN_INTEGRAL if part.has(Over) else None)
        own = Reading(blend, points[rows], reading.designs[rows]) if part.has(Over) else reading
        true, shares = blend.comparison.compared(member, part, points[rows]), weights[rows] / weights[rows].sum()
        off = np.sqrt(np.where(np.isfinite(true), own.values(part) - true, 0) ** 2 @ shares)
        # A size that was interpolated wrongly must not excuse the error.
        yield (
            str(part),
            Miss(float(off / min(size, _size_of(blend, member, part))), expected, 0.0),
        )


def _size_of(blend: Blend, member: Member, part: sp.Expr) -> float:
    field = next((each for each in blend.family.drawn.fields if part in each.components), None)
    response = blend.of(part).response
    if field is None or response is None or field.name in member.state.constant:
        return np.inf
    return float(np.hypot(blend.comparison.variation(member, field), response.floor))


def worst_between(expected: float, misses: Sequence[Miss]) -> float:
    """The interpolation's error at the worst member. What was `expected` there grows as fresh members outdid theirs."""
    outdone = max((each.measured / max(each.expected, expected / 4, 1e-300) for each in misses), default=0.0)
    return max(expected * max(_OF_EXPECTED, outdone), _OF_MEASURED * max((each.measured for each in misses), default=0))


def with_doubt(fitted: Fitted, misses: Sequence[Miss], solve_error: float, worst: float) -> Fitted:
    """So that every fresh member lies within two standard errors."""
    ratios = [each.measured / max(np.hypot(each.expected, each.own or solve_error), 1e-12) / 2 for each in misses]
    return replace(fitted, doubt=float(np.nanmax([1.0, *ratios])), worst=max(worst, fitted.worst))
