"""Errors that are correlated along series of readings, found by restricted maximum likelihood (REML)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy
from scipy.linalg import eigh, lapack, solve_triangular
from scipy.sparse.linalg import LinearOperator

from pinnrun.arrays import Array
from pinnrun.calibration.series import Series

# Twice the gain in log likelihood that a correlation must bring. Independent errors bring it once in some 300 tries.
EVIDENCE = 7.5
# Smooth misfits are given white noise, up to this share of their variance. Otherwise their likelihood rests on their
# finest scales, which say nothing of the slow ones that move a fit.
_ROUGHNESS = 0.5


class Drift(LinearOperator):
    """L [n, n], where L Lᵀ = (1 - share) I + share exp(-distance / length) within each series, and I elsewhere.

    Taking from each reading what is left of the one before makes that tridiagonal, so each product costs O(n).
    """

    def __init__(self, size: int, series: Series, length: float, share: float) -> None:
        super().__init__(float, (size, size))
        self.series, self.length = series, length
        self.decay = np.exp(-series.gaps / length)
        variances, below, _ = lapack.dpttrf(1 + (1 - 2 * share) * self.decay**2, (share - 1) * self.decay[1:])
        self.below, self.root = np.append(0, below), np.sqrt(variances)[:, None]

    def whitened(self, x: Array) -> Array:
        return self._placed(x, self.innovations(x[self.series.order]))

    def innovations(self, ordered: Array) -> Array:
        return _solved(self.below, _times(-self.decay, ordered)) / self.root

    def _matmat(self, x: Array) -> Array:
        return self._placed(x, _solved(-self.decay, _times(self.below, self.root * x[self.series.order])))

    def _rmatmat(self, x: Array) -> Array:
        summed = _solved(-self.decay, x[self.series.order], "T")
        summed[:-1] += self.below[1:, None] * summed[1:]
        return self._placed(x, self.root * summed)

    def _placed(self, x: Array, ordered: Array) -> Array:
        result = x.astype(float)
        result[self.series.order] = ordered
        return result


@dataclass(frozen=True, eq=False)
class Whitened:
    """What is left of some misfits, `white` [n], once their `drifts` are undone, the first one first."""

    drifts: Sequence[LinearOperator]
    white: Array

    def variance_along(self, directions: Array, freedom: float) -> float:
        """Of the errors, summed over these directions [n, m], if the misfits have so many degrees of freedom."""
        for drift in self.drifts if directions.size else ():
            directions = drift.rmatmat(directions)
        return float(np.sum(directions**2) * (self.white @ self.white) / freedom)


def whiten(misfits: Array, absorbed: Array, candidates: list[Series]) -> Whitened:
    """Undo the likeliest correlation, for as long as one is significant. The fit took `absorbed` Q Qᵀ of the errors.

    Misfits [n] and Q [n, rank] are zero outside the series.
    """
    rows, rng = candidates[0].order, np.random.default_rng(0)
    likely = _screened(candidates, misfits, sketch(absorbed))
    if not likely:
        return Whitened([], misfits)
    fitted = fitted_directions(absorbed)
    white, series = misfits.copy(), likely[0][0]
    rough = np.mean(np.diff(misfits[series.order])[np.isfinite(series.gaps[1:])] ** 2) / 2
    white[rows] += np.sqrt(max(0, _ROUGHNESS * np.mean(misfits[rows] ** 2) - rough)) * rng.standard_normal(len(rows))
    white -= fitted @ (fitted.T @ white)
    if len(rows) <= fitted.shape[1] + 3 or white @ white <= 1e-10 * misfits @ misfits:
        return Whitened([], misfits)
    start = np.column_stack([fitted, white])
    drifts: list[Drift] = []
    while likely and len(drifts) < 3:
        gain, drift = max((_likeliest(*each, white, fitted) for each in likely), key=lambda found: found[0])
        if gain < EVIDENCE:
            break
        drifts.append(drift)
        # Drifts multiply, so the earlier ones are fitted again to what the others leave.
        for _ in range(len(drifts) - 1):
            first = drifts.pop(0)
            drifts.append(_likeliest(first.series, first.length, *refitted(drifts, start))[1])
        white, fitted = refitted(drifts, start)
        likely = _screened(candidates, white, sketch(fitted))
    return Whitened(drifts, white if drifts else misfits)


def refitted(drifts: Sequence[LinearOperator], both: Array) -> tuple[Array, Array]:
    """The misfits of a fit that knew these drifts, and its orthonormal directions, from [directions, misfits]."""
    for drift in drifts:
        both = drift.whitened(both)
    factor = np.linalg.cholesky(both.T @ both)
    unit = solve_triangular(factor, both.T, lower=True).T
    return unit[:, -1] * factor[-1, -1], unit[:, :-1]


def sketch(directions: Array) -> Array:
    """At most 16 random combinations S of the columns of Q, such that Sᵀ A S has about the trace of Qᵀ A Q."""
    count = directions.shape[1]
    return directions if count <= 16 else directions @ np.random.default_rng(0).choice([-0.25, 0.25], (count, 16))


def fitted_directions(absorbed: Array) -> Array:
    """Orthonormal [n, r]: those of which the fit takes more than half. Priors, or other readings, hold the rest."""
    if not absorbed.size:
        return absorbed
    shares, directions = eigh(absorbed.T @ absorbed, subset_by_value=(0.5, np.inf))
    return absorbed @ (directions / np.sqrt(shares))


def _lengths(series: Series) -> tuple[float, float]:
    """The least and the greatest worth trying. Only several series can show an offset, whose length is endless."""
    gaps = series.gaps[np.isfinite(series.gaps) & (series.gaps > 0)]
    if not len(gaps):
        return 1.0, 1.0
    count = series.group[-1] + 1
    usual = float(np.median(gaps))
    return usual / 2, max(usual, float(gaps.sum()) / count * (100 if count > 1 else 0.25))


def _screened(candidates: list[Series], misfits: Array, absorbed: Array) -> list[tuple[Series, float]]:
    """A score test: the two series, at most, whose neighbours are most alike, and at which length they are."""
    scored = []
    for series in candidates:
        along, taken = misfits[series.order, None], absorbed[series.order]
        along = along / max(np.sqrt(np.sum(along**2) / max(len(along) - np.sum(taken**2), 1)), 1e-300)
        both, (least, greatest) = np.hstack([along, taken]), _lengths(series)
        scores = {}
        for length in np.geomspace(greatest, 2 * least, 2 + int(np.log(greatest / least) / 1.5)):
            decay = np.exp(-series.gaps / length)
            alike = np.sum(both * (_solved(-decay, both) - both))
            variance = np.sum(along**2 * (_solved(-(decay**2), along**2) - along**2))
            scores[length] = alike / np.sqrt(max(variance, 1e-9))
        length = max(scores, key=scores.__getitem__)
        scored.append((scores[length], series, length))
    scored.sort(key=lambda each: -each[0])
    return [(series, length) for score, series, length in scored[:2] if score > 2]


def _likeliest(series: Series, length: float, misfits: Array, fitted: Array) -> tuple[float, Drift]:
    """The drift along this series, and twice its gain in log likelihood over independent errors."""
    from scipy.optimize import minimize

    both = np.asfortranarray(np.column_stack([fitted, misfits])[series.order])
    freedom, total = len(both) - fitted.shape[1], misfits @ misfits
    bounds = np.column_stack([np.log(_lengths(series)), (-9, 5)])

    def drift(x: Array) -> Drift:
        x = x.clip(*bounds)
        return Drift(len(misfits), series, np.exp(x[0]), scipy.special.expit(x[1]))

    def loss(x: Array) -> float:
        trial = drift(x)
        white = trial.innovations(both)
        pivots = 2 * np.log(np.diag(np.linalg.cholesky(white.T @ white)))
        # A simplex that is clipped to the bounds collapses there, so it is only drawn back.
        outside = np.sum((x - x.clip(*bounds)) ** 2)
        return 2 * np.log(trial.root).sum() + pivots[:-1].sum() + freedom * (pivots[-1] - np.log(total)) + outside

    simplex = np.array([[0, 1], [-1, 0.5], [0, -1]]) + np.array([np.log(length), 0])
    options = {"initial_simplex": simplex, "xatol": 0.3, "fatol": 0.3, "maxfev": 60}
    best = minimize(loss, simplex[0], method="Nelder-Mead", options=options)
    return -best.fun, drift(best.x)


def _times(below: Array, x: Array) -> Array:
    """B x, where B has ones on its diagonal and `below[1:]` under it."""
    result = x.copy(order="K")
    result[1:] += below[1:, None] * x[:-1]
    return result


def _solved(below: Array, x: Array, trans: str = "N") -> Array:
    """B⁻¹ x, or B⁻ᵀ x."""
    bands = np.ones((2, len(below)), order="F")
    bands[1, :-1] = below[1:]
    return lapack.dtbtrs(bands, x, uplo="L", trans=trans, diag="U")[0] if x.size else x
