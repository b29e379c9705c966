"""The plot of error against time, with a panel for each problem."""

import numpy as np
from matplotlib.figure import Figure

from benchmarks.race.courses import COURSES
from benchmarks.race.lines import Line

_STYLES = {
    "jinns": {"color": "tab:red"},
    "scimba": {"color": "tab:purple"},
    "deepxde": {"color": "tab:orange"},
    "pytorch": {"color": "tab:green"},
    "classical": {"color": "gray", "marker": "s", "markersize": 4, "linestyle": ":"},
    "network": {"color": "tab:blue", "marker": "o"},
    "patches": {"color": "tab:cyan", "marker": "D", "markersize": 4},
}
_WITHOUT_COMPILING = {"linestyle": "--", "linewidth": 1}


def draw(found: dict[str, list[Line]]) -> Figure:
    columns = min(len(found) + 1, 3)
    rows = len(found) // columns + 1
    figure = Figure(figsize=(4 * columns, 3.4 * rows), layout="constrained")
    seconds = np.concatenate([line.seconds for lines in found.values() for line in lines])
    handles = {}
    for place, (problem, lines) in enumerate(found.items(), 1):
        axes = figure.add_subplot(rows, columns, place, xscale="log", yscale="log", title=COURSES[problem].title)
        for line in lines:
            style = _STYLES[line.contestant] | (_WITHOUT_COMPILING if line.without_compiling else {})
            (handles[line.label],) = axes.plot(line.seconds, line.errors, label=line.label, **style)
        axes.set(
            xlabel="wall time in seconds", ylabel="relative error", xlim=(seconds.min() / 1.2, seconds.max() * 1.2)
        )
        axes.xaxis.set_major_formatter("{x:g}")
        axes.tick_params(which="minor", labelbottom=False)
        axes.grid(alpha=0.3)
    legend = figure.add_subplot(rows, columns, len(found) + 1)
    legend.legend(handles=list(handles.values()), loc="center", frameon=False)
    legend.axis("off")
    return figure
