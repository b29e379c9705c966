"""Where a run is wrong: its residuals, its estimated error, and its error against time."""

from dataclasses import replace
from functools import reduce

import numpy as np

from pinnrun.arrays import Array
from pinnrun.control.verdict import Verdict
from pinnrun.problem.symbols import DOMAIN
from pinnrun.results.figures.cuts import SLICE_POINTS, Cut, cuts_through, frame, frames_of
from pinnrun.results.figures.fields import MOST_QUANTITIES
from pinnrun.results.figures.panels import Panel, Series
from pinnrun.results.figures.samples import is_free, nearest, thinned
from pinnrun.results.figures.view import RunView

TIMES = 40


def main_cut(view: RunView) -> Cut:
    return cuts_through(view, range(len(view.problem.coordinates)))[-1]


def residuals(view: RunView) -> list[Panel]:
    cut = main_cut(view)
    # Derivatives cost several times what values do.
    cut = replace(cut, count=SLICE_POINTS) if len(cut.axes) == 2 else cut
    panels = []
    for term in [term for term in view.problem.terms if term.place == DOMAIN and term.residuals][:MOST_QUANTITIES]:
        own = reduce(Cut.suited_to, term.residuals, cut)
        size = np.linalg.norm([own.evaluate(residual) for residual in term.residuals], axis=0)
        panels.append(own.panel(f"residual of {term.name}", size, error=True, log=True))
    return panels


def estimates(view: RunView) -> dict[str, Panel]:
    """Each field's estimated error. The slice of a solid goes through the point where that is largest."""
    panels = {}
    for name in _estimated(view)[:MOST_QUANTITIES]:
        cut = _through_the_worst(view, name) if view.problem.space.dimension == 3 else main_cut(view)
        if len(cut.points):
            title, values = estimate_at(view, name, cut.points)
            panels[name] = cut.panel(title, cut.gridded(values), error=True)
    return panels


def estimate_at(view: RunView, name: str, points: Array) -> tuple[str, Array]:
    """Its title, and for each point the estimate at the nearest point that has one."""
    assert view.verdict is not None
    index, _ = nearest(view.problem, view.verdict.points, points)
    solved = np.isfinite(view.solution.evaluate(view.problem.components[0], points))
    values = np.where(solved, np.abs(view.verdict.maps[name])[index], np.nan)
    return f"estimated error of {name}{_caveat(view.verdict)}", values


def worst_field(view: RunView) -> str | None:
    errors = view.verdict.errors if view.verdict else {}
    return max(_estimated(view), key=lambda name: errors.get(name, 0), default=None)


def _estimated(view: RunView) -> list[str]:
    return list(view.verdict.maps) if view.verdict and len(view.verdict.points) else []


def _through_the_worst(view: RunView, name: str) -> Cut:
    """Across the shortest axis, which gives the largest picture."""
    problem, verdict = view.problem, view.verdict
    assert verdict is not None
    worst = verdict.points[np.nan_to_num(np.abs(verdict.maps[name])).argmax()]
    across = min(problem.space_axes[::-1], key=lambda axis: (problem.high - problem.low)[axis])
    plane = tuple(axis for axis in problem.space_axes if axis != across)
    return Cut(view, plane, {axis: float(at) for axis, at in enumerate(worst) if axis not in plane}, SLICE_POINTS)


def _caveat(verdict: Verdict) -> str:
    """A verdict's maps leave out the noise of the data."""
    return " (not credible)" if verdict.status == "unreliable" else " (solve alone)" * bool(verdict.noise_errors)


def against_time(view: RunView) -> list[Panel]:
    """For each field, the mean over space of its absolute error: true and estimated."""
    problem, axis = view.problem, view.problem.time_axis
    if axis is None or not problem.space_axes:
        return []
    panels = []
    for field in problem.fields[:MOST_QUANTITIES]:
        series = []
        if view.reference and field.name in view.reference.names:
            points, true = _reference_over_time(view, field.name)
            gap = view.solution.evaluate(field.expression, points) - true
            times, means = _means(view, points, gap, is_free(problem, field.name))
            series.append(Series(times, means, "true", "line" if len(times) > 12 else "marked"))
        if view.verdict and len(view.verdict.points) and field.name in view.verdict.maps:
            times, means = _means(view, view.verdict.points, view.verdict.maps[field.name], False)
            series.append(Series(times, means, f"estimated{_caveat(view.verdict)}", "dashed", 1))
        if series:
            panels.append(frame(view, [axis], f"mean error of {field.name}", series, log_y=True))
    return panels


def _reference_over_time(view: RunView, name: str) -> tuple[Array, Array]:
    problem, reference = view.problem, view.reference
    assert reference is not None
    positions = np.unique(reference.points[thinned(len(reference.points), 4000)][:, problem.space_axes], axis=0)
    positions = positions[thinned(len(positions), 200)]
    times = np.linspace(problem.low[problem.time_axis], problem.high[problem.time_axis], TIMES + 1)
    points = problem.join(np.tile(positions, (len(times), 1)), np.repeat(times, len(positions)))
    true = reference.at(name, points)
    if true is not None:
        return points, true
    rows = thinned(len(reference.points), 20_000)
    return reference.points[rows], reference.values[name][rows]


def _means(view: RunView, points: Array, gap: Array, centred: bool) -> tuple[Array, Array]:
    """The mean of |gap| in each frame, or else in each of equal stretches of time."""
    problem = view.problem
    times = points[:, problem.time_axis]
    stretch = (problem.high - problem.low)[problem.time_axis] / TIMES
    keys = times if frames_of(problem, points) is not None else np.floor((times - times.min()) / stretch)
    valid = np.isfinite(gap)
    times, gap = times[valid], gap[valid]
    _, group, counts = np.unique(keys[valid], return_inverse=True, return_counts=True)
    if centred:
        sums = np.zeros(len(counts), gap.dtype)
        np.add.at(sums, group, gap)
        gap = gap - (sums / counts)[group]
    return np.bincount(group, times) / counts, np.bincount(group, np.abs(gap)) / counts
