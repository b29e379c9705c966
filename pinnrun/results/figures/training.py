"""How a run trained: its points, its history and its causal front."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from pinnrun.problem.symbols import NOWHERE
from pinnrun.results.figures.cuts import frame, time_first
from pinnrun.results.figures.panels import Panel, Series, padded, with_margin
from pinnrun.results.figures.samples import thinned
from pinnrun.results.figures.view import RunView

MOST_DOTS = 3000
MOST_UNKNOWNS = 9
BINS = 20
# Up to here each step has a tick, as others would fall between steps.
FEW_STEPS = 6


def points(view: RunView) -> list[Panel]:
    """The collocation points of each place, seen along the other coordinates where there are more than two."""
    problem = view.problem
    # A constraint's one row is no point of the domain, and observations have a figure of their own.
    others = {term.name for term in problem.terms if term.place == NOWHERE} | {o.name for o in problem.observations}
    sets = {place: rows for place, rows in view.collocation.items() if len(rows) and place not in others}
    if not sets:
        return []
    title = "collocation points" + " of the network, before patches" * bool(len(view.solution.patch_boxes))
    title += " of the network, before stepping" * (view.solution.windows is not None)
    shown = {place: rows[thinned(len(rows), MOST_DOTS)] for place, rows in sets.items()}
    labels = [f"{place} ({len(rows):,})" for place, rows in sets.items()]
    if len(problem.coordinates) == 1:
        series = [
            Series(rows[:, 0], np.full(len(rows), number), style="rings", color=number)
            for number, rows in enumerate(shown.values())
        ]
        panel = frame(view, [0], title, series, y_names=labels)
        counts, bounds = np.histogram(max(sets.values(), key=len), BINS, (problem.low[0], problem.high[0]))
        stairs = Series(np.repeat(bounds, 2), np.concatenate([[0], np.repeat(counts, 2), [0]]))
        return [with_margin(frame(view, [0], f"points in each of {BINS} equal parts", [stairs])), with_margin(panel)]
    space = problem.space_axes
    planes = [space[:2]] if len(space) > 1 else []
    planes += [[space[0], other] for other in (*space[2:3], problem.time_axis) if other is not None]
    panels = []
    for plane in planes:
        across, up = time_first(problem, plane)
        series = [
            Series(rows[:, across], rows[:, up], labels[number] if plane is planes[-1] else "", "dots", number)
            for number, rows in enumerate(shown.values())
        ]
        panels.append(with_margin(frame(view, (across, up), title, series)))
    return panels


def logged(
    history: Sequence[Mapping[str, float]], key: str, label: str, color: int | str, style: str = "line"
) -> Series:
    rows = [row for row in history if row.get(key) is not None]
    steps, values = np.array([(row["step"], row[key]) for row in rows], float).reshape(-1, 2).T
    return Series(steps, values, label, "marked" if len(rows) <= 8 and style != "rings" else style, color)


def history(view: RunView) -> list[Panel]:
    """The loss terms, the errors, the smallest causal weight and each unknown, against the step."""
    rows = view.history
    keys = list(dict.fromkeys(key for row in rows for key in row))
    edges = [old["step"] for old, new in pairwise(rows) if "window" in old and new.get("window", 0) > old["window"]]

    def group(prefix: str, style: str) -> list[Series]:
        named = [key for key in keys if key.startswith(prefix)]
        return [logged(rows, key, key.removeprefix(prefix), number, style) for number, key in enumerate(named)]

    def single(key: str, label: str, color: str, style: str = "line") -> list[Series]:
        return [logged(rows, key, label, color, style)] if key in keys else []

    loss = "the network's loss" if {"patches", "stepped_windows"} & {*keys} else "loss"
    logarithmic = {
        loss: [*single("loss", "total", "black"), *single("held_out", "held out", "grey", "rings")],
        "relative error": [*group("error.", "line"), *_estimates(rows)],
    }
    logarithmic[loss] += group("loss.", "thin")
    panels = [Panel(title, "step", series=each, log_y=True, edges=edges) for title, each in logarithmic.items() if each]
    if weight := single("causal_weight", "", "black"):
        panels.append(Panel("smallest causal weight", "step", series=weight, y_range=(-0.05, 1.05), edges=edges))
    truths = {each.name: each.truth for each in view.problem.unknowns if each.truth is not None and not each.of}
    for found in group("unknown.", "line")[:MOST_UNKNOWNS]:
        series = [replace(found, label="", color=0)]
        if found.label in truths:
            series.append(
                Series(found.x, np.full(len(found.x), float(truths[found.label])), "truth", "dashed", "black")
            )
        panels.append(Panel(found.label, "step", series=series, edges=edges))
    last = int(max((row["step"] for row in rows), default=0))
    ticks = tuple(range(last + 1)) if last <= FEW_STEPS else ()
    return [replace(panel, x_range=padded((0.5, last + 0.5), False), x_ticks=ticks) for panel in panels]


def _estimates(rows: Sequence[Mapping[str, float]]) -> list[Series]:
    """Those of the network and those of patches, for which a step is a solve on finer ones."""
    trained, patched = ([row for row in rows if ("patches" in row) == wanted] for wanted in (False, True))
    found = [
        logged(trained, "estimated_error", "estimated, network" if patched else "estimated", "black", "marked"),
        replace(logged(patched, "estimated_error", "estimated, patches", "#e41a1c"), style="discs"),
    ]
    return [each for each in found if len(each.x)]


def causal_front(view: RunView) -> list[Panel]:
    """Each slice's weight at a few steps, and the time up to which the weights exceed one half."""
    axis, fronts = view.problem.time_axis, view.fronts
    if axis is None or not len(fronts):
        return []
    chosen = np.unique(np.linspace(0, len(fronts) - 1, 8).round().astype(int))
    weights = [
        Series(fronts[at][1], fronts[at][2], f"step {fronts[at][0]}", color=number / len(chosen))
        for number, at in enumerate(chosen)
    ]
    steps = np.array([step for step, _, _ in fronts])
    learned = np.array([times[max(int(np.sum(each > 0.5)) - 1, 0)] for _, times, each in fronts])
    whole = padded((float(view.problem.low[axis]), float(view.problem.high[axis])), False)
    front = Series(steps, learned, style="line" if len(steps) > 8 else "marked")
    return [
        frame(view, [axis], "causal weight of each slice", weights, y_range=(-0.05, 1.05)),
        Panel("the front: the last slice with a weight above 1/2", "step", "t", [front], y_range=whole),
    ]
