"""The sizes of a run that the user left open: how wide its networks are, and how many points they see."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pinnrun.problem.model import Problem
from pinnrun.problem.structure import equations, is_calibrated
from pinnrun.settings import Settings
from pinnrun.training.traits import traits_of

# By the number of coordinates.
_WIDTHS = (9, 14, 18)
# A step or an estimate on half the weights takes a third of the time. So networks start narrower from the first
# tolerance up, or from the second if corrections can make up for it.
_LOOSE, _LOOSE_IF_CORRECTED, _NARROW_WIDTHS = 1e-2, 1e-4, (9, 10, 14)
# Below that they would stall and be widened, so they start wider by this factor for each of so many digits.
_WIDER, _MOST_DIGITS = 1.19, 5
# What a correction would change behind the user's back.
_SIZES = {
    "representation.width",
    "representation.depth",
    "representation.K",
    "sampler.points",
    "sampler.cells",
    "schedule.stages",
}
# Residuals for each weight. With fewer, Gauss–Newton fits the points and not the equation.
_ROWS_PER_WEIGHT = 2.5
# Past this many weights a Gauss–Newton step is sketched: it has so many columns, and a batch of the points.
MOST_DENSE_WEIGHTS, SKETCH_COLUMNS = 6000, 800


@dataclass(frozen=True)
class Plan:
    """`waves` counts the Fourier features along each coordinate. `surplus` multiplies the usual number of points.

    `frequencies` has, for each coordinate, those of the observations that the networks get as inputs.
    """

    width: int
    waves: tuple[int, ...]
    surplus: float = 1.0
    frequencies: tuple[tuple[float, ...], ...] = ()


def is_enriched(problem: Problem, settings: Settings) -> bool:
    return bool(problem.enrichment) and settings.representation.name not in ("plain", "fourier")


def is_decomposed(problem: Problem, settings: Settings) -> bool:
    return len(problem.space.regions) > 1 and settings.representation.name not in ("plain", "fourier")


def is_whole(problem: Problem, settings: Settings) -> bool:
    """Whether no network has to cover several regions."""
    return len(problem.space.regions) < 2 or is_decomposed(problem, settings)


def may_correct(problem: Problem, settings: Settings) -> bool:
    """A correction is a Gauss–Newton step on a larger network, so it is not for a run that was told otherwise."""
    return traits_of(settings).linearises and is_whole(problem, settings) and not settings.pinned & _SIZES


def is_sketched(settings: Settings, weights: int) -> bool:
    return traits_of(settings).linearises and weights > MOST_DENSE_WEIGHTS


def first_plan(
    problem: Problem, settings: Settings, waves_in_data: Sequence[int], frequencies: tuple[tuple[float, ...], ...] = ()
) -> Plan:
    chosen, count = settings.representation, len(problem.coordinates)
    if chosen.K is not None:
        waving = problem.space_axes or range(count)
        waves = [chosen.K if axis in waving else 0 for axis in range(count)]
    else:
        waves = [round(1.25 * each) + 1 if each and chosen.name == "auto" else 0 for each in waves_in_data]
    plan = Plan(chosen.width or _first_width(problem, settings), tuple(waves))
    if chosen.name == "auto" and chosen.K is None and not problem.inputs and any(frequencies):
        plan = replace(plan, frequencies=frequencies)
    if chosen.width is None and is_decomposed(problem, settings):
        return replace(plan, width=max(8, round(plan.width / len(problem.space.regions) ** 0.4)))
    return plan


def _first_width(problem: Problem, settings: Settings) -> int:
    index = min(len(problem.coordinates), len(_WIDTHS)) - 1
    usual, narrow = _WIDTHS[index], _NARROW_WIDTHS[index]
    if not (traits_of(settings).linearises and settings.aim and index):
        return usual
    width = round(narrow * _WIDER ** np.clip(np.log10(_LOOSE_IF_CORRECTED / settings.aim), 0, _MOST_DIGITS))
    # Training has to bring a fit near its readings before a correction can help.
    if settings.aim < _LOOSE and (is_calibrated(problem) or not may_correct(problem, settings)):
        width = max(width, usual)
    return min(width, usual) if settings.keeps_patches else width


def usual_width(problem: Problem, settings: Settings) -> int:
    """Where no tolerance makes it narrower or wider."""
    return first_plan(problem, replace(settings, tolerance=None), [0] * len(problem.coordinates)).width


def weight_count(problem: Problem, settings: Settings) -> int:
    """About how many weights a run starts with."""
    plan, schedule = first_plan(problem, settings, [0] * len(problem.coordinates)), settings.schedule
    inputs = (len(problem.inputs) or len(problem.coordinates)) + 2 * sum(plan.waves)
    outputs = len(problem.components) * (schedule.stages + 2 if schedule.stage_outputs else 1)
    one = (inputs + 1) * plan.width + (plan.width + 1) * (plan.width * (settings.representation.depth - 1) + outputs)
    return one * (len(problem.space.regions) if is_decomposed(problem, settings) else 1)


def point_count(problem: Problem, settings: Settings, plan: Plan, weights: int) -> int:
    """Points in the domain. In discrete time they are points of space, each with every stage."""
    if settings.sampler.points is not None:
        return round(settings.sampler.points * plan.surplus)
    usual = points_for(problem, settings, MOST_DENSE_WEIGHTS if is_sketched(settings, weights) else weights)
    return round(plan.surplus * (usual if settings.schedule.stages else max(usual, 12 * max(plan.waves))))


def points_for(problem: Problem, settings: Settings, columns: int) -> float:
    """The points that determine so many columns of a Jacobian."""
    rows = _ROWS_PER_WEIGHT * columns / max(1, len(equations(problem))) ** 0.7
    if stages := settings.schedule.stages:
        return max(rows / (stages + 1), (rows**0.5 * 3) ** min(len(problem.space_axes), 1.3))
    return max(rows, 256)
