"""The data over the solution, and the equation that they identify."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.problem.symbols import DOMAIN
from pinnrun.results.figures.choices import MOST_TIMES
from pinnrun.results.figures.cuts import LINE_POINTS, Cut, frame, frames_of
from pinnrun.results.figures.errors import main_cut
from pinnrun.results.figures.fields import Rows
from pinnrun.results.figures.panels import Panel, Series
from pinnrun.results.figures.samples import thinned
from pinnrun.results.notation import Mathtext
from pinnrun.results.typeset import Typesetter, declared_functions

if TYPE_CHECKING:
    from pinnrun.results.figures.view import RunView

MOST_COLUMNS = 4
MOST_DOTS = 2000
MOST_FORMULAS = 4
# Longer than this, in characters, a formula is too small to read on one line.
LONGEST_FORMULA = 200


def data(view: RunView) -> Rows:
    """For each observed column, the data over the solution, and what is left between them."""
    rows: Rows = []
    for observation in view.problem.observations:
        for column, (label, expression) in enumerate(zip(observation.labels, observation.expressions, strict=True)):
            given = np.flatnonzero(np.isfinite(observation.values[:, column : column + 1]))
            if not len(given) or len(rows) == MOST_COLUMNS:
                continue
            shown = given[thinned(len(given), MOST_DOTS)]
            points, values = observation.points[shown], observation.values[shown, column]
            over = _over_solution(view, expression, points, values)
            misfit = Series(values, view.solution.evaluate(expression, points) - values, style=_marks(values))
            rows.append(
                [
                    replace(over, title=f"{label}{over.title} with {observation.name} ({len(given):,})"),
                    Panel("solution less data", f"measured {label}", series=[misfit]),
                ]
            )
    return rows


def _marks(values: Array) -> str:
    return "rings" if len(values) <= 500 else "dots"


def _over_solution(view: RunView, expression: sp.Expr, points: Array, values: Array) -> Panel:
    problem, cut = view.problem, main_cut(view)
    if len(cut.axes) == 1:
        solution = Series(cut.ticks[0], cut.evaluate(expression), "solution")
        return frame(view, cut.axes, "", [Series(points[:, 0], values, "data", _marks(values), "black"), solution])
    if problem.time_axis is not None and len(problem.space_axes) == 1:
        times = frames_of(problem, points)
        if times is not None and len(times) <= MOST_TIMES:
            space = problem.space_axes[0]
            series = []
            for number, time in enumerate(times):
                line = Cut(view, (space,), {problem.time_axis: time}, LINE_POINTS)
                then = points[:, problem.time_axis] == time
                series.append(Series(points[then, space], values[then], f"data, {line.where}", _marks(values), number))
                series.append(Series(line.ticks[0], line.evaluate(expression), "solution", color=number))
            return frame(view, [space], "", series)
    panel = cut.panel("", cut.evaluate(expression))
    dots = Series(points[:, cut.axes[0]], points[:, cut.axes[1]], style="specks", color="black")
    return replace(panel, title=f" at {cut.where}," if cut.fixed else "", series=[*panel.series, dots])


def identified(view: RunView) -> list[str]:
    """The equations and conditions that hold an unknown constant, with its value written in, as mathtext."""
    problem, constants = view.problem, view.solution.constants
    found = [each for each in problem.unknowns if np.isfinite(constants.get(each.name, np.nan))]
    # One that each case has to itself, as `c0.hot`, has no one value to write in.
    found = [each for each in found if each.name.isidentifier()]
    values = {each.name: f"{constants[each.name]:.6g}" for each in found}
    symbols = [each.symbol for each in found]
    terms = [term for term in problem.terms if any(residual.has(*symbols) for residual in term.residuals)]
    texts = [text for term in sorted(terms, key=lambda term: term.place != DOMAIN) for text in term.texts]
    stated = [text for text in dict.fromkeys(texts) if len(text) <= LONGEST_FORMULA][:MOST_FORMULAS]
    # An unknown that enters only through a definition is given beside the equations.
    hidden = [name for name in values if name not in re.findall(r"\w+", " ".join(stated))]
    typesetter = Typesetter(Mathtext(), declared_functions(problem.source["spec"]))
    formulas = [typesetter.equation(text, values) for text in stated]
    return formulas + [typesetter.equation(f"{name} = {values[name]}") for name in hidden[:MOST_FORMULAS]]
