"""Errors that are alike in every direction. They reach further than the drifts along any lines show."""

from itertools import product

import numpy as np
from scipy.sparse.linalg import LinearOperator

from pinnrun.arrays import Array
from pinnrun.calibration.drift import EVIDENCE, Whitened, fitted_directions, refitted

# The slowest cosines, which are those that move a fit.
_MODES = 80


class Patchiness(LinearOperator):
    """L [n, n], where L Lᵀ = I + U diag(excess) Uᵀ for orthonormal `modes` U."""

    def __init__(self, modes: Array, excess: Array) -> None:
        super().__init__(float, (len(modes), len(modes)))
        self.modes, self.gains = modes, np.sqrt(1 + excess)[:, None]

    def whitened(self, x: Array) -> Array:
        return x + self.modes @ ((1 / self.gains - 1) * (self.modes.T @ x))

    def _matmat(self, x: Array) -> Array:
        return x + self.modes @ ((self.gains - 1) * (self.modes.T @ x))

    _rmatmat = _matmat


def patchy(rows: Array, points: Array, misfits: Array, absorbed: Array) -> Whitened | None:
    """White errors plus a field that is correlated as exp(-distance / length), if REML finds one. Points are [n, d]."""
    points = points[rows][:, [len(np.unique(axis)) > 8 for axis in points[rows].T]]
    dimensions = points.shape[1]
    if not 2 <= dimensions <= 4:
        return None
    waves = np.array(sorted(product(range(9), repeat=dimensions), key=np.linalg.norm)[: min(_MODES, len(rows) // 2)])
    cosines = np.cos(((points - points.min(axis=0)) / np.ptp(points, axis=0))[:, :, None] * np.pi * np.arange(9))
    modes = np.zeros((len(misfits), len(waves)))
    modes[rows] = np.linalg.qr(np.prod([cosines[:, axis, waves[:, axis]] for axis in range(dimensions)], axis=0))[0]
    fitted = fitted_directions(absorbed)
    both = np.column_stack([fitted, misfits])
    gram, parts = both.T @ both, modes.T @ both

    def loss(excess: Array) -> float:
        pivots = 2 * np.log(np.diag(np.linalg.cholesky(gram - parts.T @ (parts * (excess / (1 + excess))[:, None]))))
        return np.log1p(excess).sum() + pivots[:-1].sum() + (len(rows) - fitted.shape[1]) * pivots[-1]

    spectra = [
        (1 + (np.pi * length) ** 2 * np.sum(waves**2, axis=1)) ** (-(dimensions + 1) / 2)
        for length in np.geomspace(0.02, 0.3, 7)
    ]
    excess = min((peak * spectrum for spectrum in spectra for peak in np.geomspace(1, 1e5, 20)), key=loss)
    if loss(0 * excess) - loss(excess) < EVIDENCE:
        return None
    field = Patchiness(modes, excess)
    return Whitened([field], refitted([field], both)[0])
