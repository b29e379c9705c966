"""The `figures:` section of a problem file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pinnrun.errors import BadInput, suggestion
from pinnrun.problem.build import parse_expression
from pinnrun.results.quantities import SLACK
from pinnrun.results.vectors import is_displacement, vectors_of

if TYPE_CHECKING:
    from pinnrun.problem.model import Problem

KEYS = ("times", "lines", "spectrum", "vectors", "magnification")
MOST_TIMES = 6
MOST_LINES = 4


@dataclass(frozen=True)
class Choices:
    """Each of `lines` maps the axes that it fixes to their values."""

    times: tuple[float, ...] = ()
    lines: tuple[Mapping[int, float], ...] = ()
    spectrum: str | None = None
    magnification: float | None = None


def check_figures(problem: Problem, animate: bool = False) -> None:
    read_choices(problem)
    if problem.figures.get("vectors") is not None:
        vectors_of(problem)
    if animate and (problem.time is None or not problem.space_axes):
        raise BadInput(f"{problem.name}: animate=true needs the time t and a space coordinate. Leave it out.")


def read_choices(problem: Problem) -> Choices:
    section = {key: value for key, value in problem.figures.items() if value is not None}
    for key in section:
        if key not in KEYS:
            raise _refusal(problem, str(key)[:40], f"there is no such key. {suggestion(str(key), KEYS)}")
    return Choices(
        _times(problem, section["times"]) if "times" in section else (),
        _lines(problem, section["lines"]) if "lines" in section else (),
        _spectrum(problem, section["spectrum"]) if "spectrum" in section else None,
        _magnification(problem, section["magnification"]) if "magnification" in section else None,
    )


def _refusal(problem: Problem, key: str, reason: str) -> BadInput:
    return BadInput(f"{problem.name}: figures.{key}: {reason}")


def _value(problem: Problem, axis: int, text: Any, key: str) -> float:
    name, low, high = problem.coordinates[axis].name, problem.low[axis], problem.high[axis]
    value = parse_expression(problem, str(text), f"figures.{key}")
    margin = SLACK * (high - low)
    if not (value.is_number and value.is_real and low - margin <= float(value) <= high + margin):
        raise _refusal(problem, key, f"{name} = {str(text)[:40]} is not a number from {low:g} to {high:g}.")
    return float(min(max(float(value), low), high))


def _times(problem: Problem, entries: Any) -> tuple[float, ...]:
    if problem.time_axis is None or not problem.space_axes:
        raise _refusal(problem, "times", "this needs the time t and a space coordinate. Leave it out.")
    if not isinstance(entries, list | tuple) or not 1 <= len(entries) <= MOST_TIMES:
        raise _refusal(problem, "times", f"give a list of 1 to {MOST_TIMES} times, such as [0.25, 0.5].")
    return tuple(sorted({_value(problem, problem.time_axis, entry, "times") for entry in entries}))


def _lines(problem: Problem, entries: Any) -> tuple[Mapping[int, float], ...]:
    axes = {coordinate.name: axis for axis, coordinate in enumerate(problem.coordinates)}
    if len(axes) == 1:
        raise _refusal(problem, "lines", "with one coordinate the solution is drawn as a line already. Leave it out.")
    well_formed = isinstance(entries, list | tuple) and all(isinstance(entry, Mapping) for entry in entries)
    if not well_formed or not 1 <= len(entries) <= MOST_LINES:
        raise _refusal(problem, "lines", f"give a list of 1 to {MOST_LINES} lines, such as [{{y: 0}}].")
    lines = []
    for entry in entries:
        for name in entry:
            if name not in axes:
                raise _refusal(problem, "lines", f"{str(name)[:40]} is no coordinate. {suggestion(str(name), axes)}")
        free = [name for name in axes if name not in entry]
        if not free or len(set(free) - {"t"}) > 1 or not entry:
            left = ", ".join(free) or "none"
            raise _refusal(problem, "lines", f"a line fixes every coordinate but one, and this one leaves {left} free.")
        lines.append({axes[name]: _value(problem, axes[name], text, "lines") for name, text in entry.items()})
    return tuple(lines)


def _spectrum(problem: Problem, name: Any) -> str:
    if len(problem.coordinates) != 1:
        raise _refusal(problem, "spectrum", "this needs a problem with one coordinate. Leave it out.")
    real = [field.name for field in problem.fields if len(field.components) == 1]
    if name not in real:
        raise _refusal(problem, "spectrum", f"{str(name)[:40]} is not a real field. {suggestion(str(name), real)}")
    return str(name)


def _magnification(problem: Problem, text: Any) -> float:
    if not any(map(is_displacement, vectors_of(problem))):
        hint = "State one, as in `vectors: {displacement: [u, v]}`, or leave this out."
        raise _refusal(problem, "magnification", f"the problem has no displacement to magnify. {hint}")
    value = parse_expression(problem, str(text), "figures.magnification")
    if not (value.is_number and value.is_positive):
        raise _refusal(problem, "magnification", f"{str(text)[:40]} is not a number above zero. Give one, such as 100.")
    return float(value)
