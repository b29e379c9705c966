"""A quantity on a cut, beside its reference."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pinnrun.arrays import Array
from pinnrun.results.figures.colours import shown_range
from pinnrun.results.figures.cuts import Cut
from pinnrun.results.figures.panels import Panel, drawable

if TYPE_CHECKING:
    import sympy as sp

    from pinnrun.problem.model import Problem
    from pinnrun.results.figures.view import RunView

MOST_ROWS = 100_000
CENTRED = " less its mean"


@dataclass(frozen=True, eq=False)
class Sample:
    """Real values on a cut. On a line, `reference` and `error` lie at `known_at`: a file has rows of its own."""

    label: str
    cut: Cut
    values: Array
    reference: Array | None = None
    error: Array | None = None
    known_at: Array | None = None
    noise: float = 0.0

    @property
    def panel(self) -> Panel:
        return self.cut.panel(self.label, self.values, noise=self.noise)


def thinned(count: int, most: int) -> Array:
    """At most `most` of `count` rows, in order. They are drawn at random, since a stride could lock on to a grid."""
    return np.arange(count) if count <= most else np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def nearest(problem: Problem, rows: Array, points: Array) -> tuple[Array, Array]:
    """For each point the nearest of the rows, and whether it is near enough to stand for it."""
    from scipy.spatial import KDTree

    size = problem.high - problem.low
    some = thinned(len(rows), MOST_ROWS)
    distance, index = KDTree(rows[some] / size).query(points / size)
    spacing = len(some) ** (-1 / max(1, int(np.count_nonzero(np.ptp(rows, axis=0)))))
    return some[index], distance <= max(2.5 * spacing, 0.01)


def is_free(problem: Problem, name: str) -> bool:
    return any(field.name == name and field.up_to_constant for field in problem.fields)


def sample(name: str, expression: sp.Expr, cut: Cut) -> list[Sample]:
    """One sample of a real quantity. Three of a complex one: its modulus, real part and imaginary part."""
    cut = cut.suited_to(expression)
    values = cut.evaluate(expression)
    known, noise = _known(name, expression, cut, values), noise_of(name, cut.view)
    if is_free(cut.problem, name):
        # The free constant differs from one time to the next, and would use up a scale that several times share.
        across = tuple(place for place, axis in enumerate(cut.axes) if axis != cut.problem.time_axis)
        if across:
            mean = _mean(values, across)
            name, values = name + CENTRED, values - mean
            if known:
                true, found, known_at = known
                known = true + _mean(found - true, across) - mean, found - mean, known_at
        else:
            known = None
    parts = {name: np.real}
    if np.iscomplexobj(values):
        parts = {f"|{name}|": np.abs, f"re {name}": np.real, f"im {name}": np.imag}  # type: ignore[dict-item]
    if known is None:
        return [Sample(label, cut, part(values), noise=noise) for label, part in parts.items()]
    true, found, known_at = known
    return [
        Sample(label, cut, part(values), part(true), np.abs(part(found) - part(true)), known_at, noise)
        for label, part in parts.items()
    ]


def noise_of(name: str, view: RunView) -> float:
    """A range that a field's estimated error alone could give to most of a map."""
    verdict = view.verdict
    if verdict is None or verdict.status == "unreliable" or not len(verdict.maps.get(name, ())):
        return 0.0
    return 4 * float(np.nanquantile(np.abs(verdict.maps[name]), 0.9))


def _mean(values: Array, axes: tuple[int, ...]) -> Array:
    """A pixel on a singular point counts for no more than the end of the colour scale."""
    if values.ndim == 2 and np.isrealobj(values) and np.isfinite(finite := drawable(values, False)).any():
        values = values.clip(*shown_range(finite, 0.0))
    return np.nansum(values, axes, keepdims=True) / np.maximum(np.isfinite(values).sum(axes, keepdims=True), 1)


def _known(name: str, expression: sp.Expr, cut: Cut, values: Array) -> tuple[Array, Array, Array | None] | None:
    """The reference, the solution at the same points, and where these lie on a line if not on its grid."""
    reference, solution = cut.view.reference, cut.view.solution
    if not len(cut.points):
        return None
    if reference is None or name not in reference.names:
        return _truth(name, cut, values)
    true = reference.at(name, cut.points)
    if true is not None:
        return cut.gridded(true), values, None
    given = np.isfinite(reference.values[name])
    rows, true = reference.points[given], reference.values[name][given]
    on_cut = np.flatnonzero(cut.holds(rows))
    if len(cut.axes) == 1:
        on_cut = on_cut[thinned(len(on_cut), 2000)]
        on_cut = on_cut[np.argsort(rows[on_cut, cut.axes[0]])]
        if not len(on_cut):
            return None
        return true[on_cut], solution.evaluate(expression, rows[on_cut]), rows[on_cut, cut.axes[0]]
    if len(on_cut) >= 50:
        rows, true = rows[on_cut], true[on_cut]
    if not len(rows):
        return None
    index, near = nearest(cut.problem, rows, cut.points)
    if near.mean() < 0.1:
        return None
    # The error is taken at the file's own rows, so that none of it comes from filling the picture.
    used, back = np.unique(index, return_inverse=True)
    found = solution.evaluate(expression, rows[used])[back]
    return cut.gridded(np.where(near, true[index], np.nan)), cut.gridded(np.where(near, found, np.nan)), None


def _truth(name: str, cut: Cut, values: Array) -> tuple[Array, Array, None] | None:
    from pinnrun.problem.numeric import evaluate

    for unknown in cut.problem.unknowns:
        if unknown.name == name and unknown.truth is not None:
            return cut.gridded(evaluate(cut.problem, unknown.truth, cut.points)), values, None
    return None
