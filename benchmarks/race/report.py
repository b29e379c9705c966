"""The table and the plot of the results in a folder."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from benchmarks.race.contestants import CONTESTANTS
from benchmarks.race.courses import COURSES

Results = dict[str, dict[str, Any]]
_STYLES = {
    "deepxde": {"label": "DeepXDE", "color": "tab:orange"},
    "pytorch": {"label": "plain PyTorch", "color": "tab:green"},
    "classical": {"label": "classical solver", "color": "gray", "marker": "s", "linestyle": ":"},
}
_COLUMNS = (
    "Problem",
    "DeepXDE ends at",
    "pinnrun gets there in",
    "Sooner",
    "pinnrun's least error",
    "Smaller",
    "Plain PyTorch ends at",
    "Classical solver",
)


def write_report(folder: Path) -> str:
    found = {
        problem: {
            name: json.loads(path.read_text())
            for name in CONTESTANTS
            if (path := folder / problem / f"{name}.json").exists()
        }
        for problem in COURSES
        if (folder / problem).exists()
    }
    rows = [_COLUMNS, ["---"] * len(_COLUMNS), *(_row(problem, results) for problem, results in found.items())]
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    (folder / "results.md").write_text(table + "\n", encoding="utf-8")
    _plot(found).savefig(folder / "race.png", dpi=90)
    return table


def against(curves: list[list[list[float]]], seconds: float, error: float) -> tuple[np.ndarray, np.ndarray]:
    """For each seed: the least time in which it reached this error, and its run of least error within this time."""
    times = [min((took for took, left in curve if left <= error), default=np.inf) for curve in curves]
    within = [[run for run in curve if run[0] <= seconds] or [[np.inf, np.inf]] for curve in curves]
    return np.array(times), np.array([min(runs, key=lambda run: run[1]) for runs in within])


def _at(seconds: float, error: float) -> str:
    return f"{error:.1e}, {seconds:.{1 if seconds < 10 else 0}f} s"


def _row(problem: str, results: Results) -> list[str]:
    cells = [COURSES[problem].title, *["not run"] * (len(_COLUMNS) - 1)]
    if "deepxde" in results:
        seconds, error = results["deepxde"]["curve"][-1]
        cells[1] = _at(seconds, error)
        if "pinnrun" in results:
            times, best = against(results["pinnrun"]["curves"], seconds, error)
            cells[2] = f"{np.median(times):.1f} s ({times.min():.1f} to {times.max():.1f})"
            cells[3] = f"{seconds / np.median(times):.0f}×"
            cells[4] = f"{_at(*np.median(best, axis=0))} (worst {best[:, 1].max():.1e})"
            cells[5] = f"{error / np.median(best[:, 1]):,.0f}×"
    if plain := results.get("pytorch"):
        cells[6] = _at(*plain["curve"][-1])
        if plain["steps"] < plain["planned"]:
            cells[6] += f"; all its steps would take {plain['whole'] / 3600:.1f} h, extrapolated"
    if "classical" in results:
        cells[7] = _at(*results["classical"]["curve"][-1])
    return cells


def _plot(found: dict[str, Results]) -> Figure:
    columns = min(len(found) + 1, 3)
    rows = len(found) // columns + 1
    figure = Figure(figsize=(4 * columns, 3.4 * rows), layout="constrained")
    handles = {}
    for place, (problem, results) in enumerate(found.items(), 1):
        axes = figure.add_subplot(rows, columns, place, xscale="log", yscale="log", title=COURSES[problem].title)
        for name in _STYLES.keys() & results.keys():
            axes.plot(*np.transpose(results[name]["curve"]), **_STYLES[name])
        for curve in results.get("pinnrun", {}).get("curves", []):
            axes.plot(*np.transpose(curve), label="pinnrun, three seeds", color="tab:blue", marker="o", alpha=0.7)
        axes.set(xlabel="wall time in seconds", ylabel="relative error", xlim=(0.5, 1000))
        axes.grid(alpha=0.3)
        handles |= {line.get_label(): line for line in axes.lines}
    legend = figure.add_subplot(rows, columns, len(found) + 1)
    legend.legend(handles=[handles[label] for label in sorted(handles, key=str.lower)], loc="center", frameon=False)
    legend.axis("off")
    return figure
