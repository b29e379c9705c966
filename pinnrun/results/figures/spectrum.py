"""Spectral bias made visible: which frequencies a network learns, and when."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from pinnrun.arrays import Array
from pinnrun.results.figures.choices import read_choices
from pinnrun.results.figures.panels import Panel, Series
from pinnrun.results.figures.view import RunView

if TYPE_CHECKING:
    from pinnrun.problem.model import Problem
    from pinnrun.training.solution import Solution

POINTS = 512
MOST_PEAKS = 5


def _points(problem: Problem) -> Array:
    return np.linspace(problem.low, problem.high, POINTS, endpoint=False)


def take_snapshot(problem: Problem, solution: Solution) -> Array | None:
    """The values that the spectrum's figure needs of a state in training. None if there is no such figure."""
    for field in problem.fields:
        if field.name == problem.figures.get("spectrum"):
            return solution.evaluate(field.expression, _points(problem))
    return None


def harmonics(values: Array) -> Array:
    """Complex amplitudes along the last axis: entry k belongs to k whole waves across the range."""
    amplitudes = 2 * np.fft.rfft(values) / POINTS
    amplitudes[..., 0] /= 2
    return amplitudes


def peaks(amplitudes: Array) -> Array:
    """The strongest local maxima, in order of frequency."""
    around = np.pad(amplitudes, 1)
    found = np.flatnonzero((amplitudes >= around[:-2]) & (amplitudes >= around[2:]))
    found = found[amplitudes[found] > 0.01 * amplitudes.max()]
    return np.sort(found[np.argsort(-amplitudes[found])[:MOST_PEAKS]])


def spectrum(view: RunView) -> list[Panel]:
    """The spectrum; then, given snapshots, those and each frequency's convergence."""
    name, final = read_choices(view.problem).spectrum, take_snapshot(view.problem, view.solution)
    if name is None or final is None:
        return []
    points, coordinate = _points(view.problem), view.problem.coordinates[0].name
    true = view.reference.at(name, points) if view.reference and name in view.reference.names else None
    target = harmonics(final if true is None else true)
    strong = peaks(np.abs(target))
    waves = np.arange(min(max(32, 2 * strong.max(initial=0)) + 1, len(target)))
    series = [Series(waves, np.abs(harmonics(final))[waves], "solution")]
    if true is not None:
        # Rounding noise in an exact spectrum would stretch the axis over sixteen decades.
        visible = waves[np.abs(target[waves]) > 1e-12 * np.abs(target).max()]
        series.append(Series(visible, np.abs(target[visible]), "reference", "rings", "black"))
    panels = [Panel(f"spectrum of {name}", f"waves across the range of {coordinate}", "amplitude", series, log_y=True)]
    if not len(view.snapshots):
        return panels

    steps = np.array([step for step, _ in view.snapshots])
    states = np.array([values for _, values in view.snapshots])
    # Most of what happens in training happens early.
    chosen = np.unique(np.geomspace(1, len(steps), 5).round().astype(int)) - 1
    series = [
        Series(points[:, 0], states[at], f"step {steps[at]}", color=number / max(len(chosen) - 1, 1))
        for number, at in enumerate(chosen)
    ]
    if true is not None:
        series.append(Series(points[:, 0], true, "reference", "dashed", "black"))
    panels.append(Panel(f"{name} during training", coordinate, series=series))
    errors = np.abs(harmonics(states)[:, strong] / target[strong] - 1)
    series = [Series(steps, errors[:, at], f"k = {wave}", color=at) for at, wave in enumerate(strong)]
    title = "each frequency's distance from its last value" if true is None else "relative error of each frequency"
    return [*panels, Panel(title, "step", series=series, log_y=True)]
