"""How far an answer lies from its check, window by window."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
import sympy as sp
from scipy import sparse

from pinnrun.arrays import Array
from pinnrun.problem import numeric
from pinnrun.representation.knots import Basis
from pinnrun.representation.stepped import polynomials
from pinnrun.stepping.form import Form
from pinnrun.stepping.record import Record
from pinnrun.stepping.sample import positions_in
from pinnrun.stepping.sites import Site

_GOLDEN = (5**0.5 - 1) / 2
# A field that varies by less than this share of its size or scale is constant.
_FLAT = 1e-11


@dataclass(frozen=True, eq=False)
class Course:
    """For each window up to one of the `edges`: the means [windows, 3, components] over space of the squared
    difference, of the check's values, and of their squares about that mean. Each is taken at one time.
    """

    edges: Array
    table: Array

    def variations(self, form: Form, scales: Array) -> Array:
        """By component, that of its field. A constant one has its scale."""
        weights = np.diff(self.edges) / np.ptp(self.edges)
        mean = weights @ self.table[:, 1]
        found = np.sqrt(form.siblings @ (weights @ (self.table[:, 2] + (self.table[:, 1] - mean) ** 2)))
        return np.where(found > _FLAT * np.maximum(np.abs(mean), 1e-3 * scales), found, scales)

    def squares(self, form: Form, variations: Array) -> Array:
        """[windows, components]: the squared errors, over these variations."""
        return np.nan_to_num(self.table[:, 0] @ form.siblings / variations**2, nan=1e300, posinf=1e300)

    def errors_so_far(self, form: Form, variations: Array) -> Array:
        """The worst field's RMS error up to each window's end."""
        sums = np.cumsum(np.diff(self.edges)[:, None] * self.squares(form, variations), axis=0)
        return np.sqrt(sums.max(axis=1) / (self.edges[1:] - self.edges[0]))


class Comparer:
    def __init__(self, form: Form) -> None:
        self._form, self._sample = form, lru_cache(maxsize=2)(partial(positions_in, form.problem))
        self._reader = lru_cache(maxsize=4)(self._matrix)

    def extended(self, course: Course, answer: Record, check: Record) -> Course:
        """Over all the answer's windows that the check has passed."""
        edges, theirs = np.array(answer.edges), np.array(check.edges)
        edges, rows = edges[: np.searchsorted(edges, theirs[-1], "right")], []
        for index in range(len(course.table), len(edges) - 1):
            # A share that never repeats, or an error that vanishes at the same place in each window would hide.
            time = edges[index] + (edges[index + 1] - edges[index]) * ((index + 1) * _GOLDEN % 1)
            other = int(np.clip(np.searchsorted(theirs, time) - 1, 0, len(check) - 1))
            weights = self._sample(finer := check.window(other)[0])[1]
            ours, better = self._values(answer, index, time, finer), self._values(check, other, time, finer)
            mean = better @ weights
            rows.append([(ours - better) ** 2 @ weights, mean, (better - mean[:, None]) ** 2 @ weights])
        return Course(edges, np.concatenate([course.table, rows])) if rows else course

    def misses(self, record: Record, stated: Mapping[int, sp.Expr]) -> dict[int, float]:
        """The RMS by which these components differ from those functions at the start."""
        problem, basis, start = self._form.problem, record.window(0)[0], record.edges[0]
        (positions, weights), values = self._sample(basis), self._values(record, 0, start, basis)
        points = problem.join(positions, start)
        gaps = {own: values[own] - numeric.evaluate(problem, each, points) for own, each in stated.items()}
        return {own: float(np.sqrt(each**2 @ weights)) for own, each in gaps.items()}

    def _values(self, record: Record, index: int, time: float, sampled: Basis) -> Array:
        (basis, modes), (low, high) = record.window(index), record.edges[index : index + 2]
        coefficients = polynomials(np.array([(time - low) / (high - low)]), len(modes))[0] @ modes
        return (self._reader(basis, sampled) @ coefficients).reshape(len(basis.knots), -1)

    def _matrix(self, basis: Basis, sampled: Basis) -> sparse.csr_array:
        site = Site(self._form.problem, basis, self._sample(sampled)[0])
        return sparse.vstack([site.matrix(each, (0,) * self._form.dimension) for each in range(len(basis.knots))])
