"""The eigenvalues τ nearest zero of (A + τ B₁ + τ² B₂ + ...) v = 0, where A is a factored Jacobian of patches.

This is shift-and-invert Arnoldi on the companion form, with least squares for the inverse. It starts from a block
of vectors, since one vector alone finds only one mode of a degenerate eigenvalue, and its cost is fixed beforehand.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pinnrun.arrays import Array
from pinnrun.branches.held import change, step_for, zeros
from pinnrun.patches.cutting import Unsolvable
from pinnrun.patches.moments import LOW_WEIGHT
from pinnrun.patches.rows import Linearised

# A new vector of which less than this share is left holds nothing new.
_DEPENDENT = 1e-9


@dataclass(frozen=True, eq=False)
class RitzPair:
    """`coefficients` are real: of two conjugate pairs, one has the real part of the mode and one its imaginary part.

    The value may be off by `unresolved` for want of patches, and by `unconverged` for want of vectors.
    """

    value: complex
    coefficients: Array
    unresolved: float
    unconverged: float

    @property
    def doubt(self) -> float:
        return self.unresolved + self.unconverged


def rough_shapes(linear: Linearised, count: int) -> list[Array]:
    """Coefficients with some of every smooth mode in them, and always the same."""
    blank, random = zeros(linear.discrete), np.random.default_rng(0)
    fading = linear.discrete.background.scales[:, None] / (1 + np.arange(blank.shape[2])) ** 2
    return [random.normal(size=blank.shape) * fading for _ in range(count)]


def ritz_pairs(
    linear: Linearised, terms: Sequence[Callable[[Array], Array]], starts: Sequence[Array], count: int
) -> list[RitzPair]:
    """From `count` vectors, nearest first. Each of `terms` gives the rows B v of some coefficients v."""
    jacobian, roots = linear.jacobian, np.sqrt(linear.discrete.cells.sides.prod(axis=1))
    metric = step_for(linear, (1 + zeros(linear.discrete)) * (linear.sizes * roots[:, None])[:, :, None]) ** 2
    metric = np.tile(metric / metric.sum(), len(terms))

    def applied(vector: Array) -> tuple[Array, Array]:
        steps = np.split(vector, len(terms))
        rows = np.sum([term(change(linear, step)) for term, step in zip(terms, steps, strict=True)], axis=0)
        return np.concatenate([-jacobian.solve(rows, 1e-7), *steps[:-1]]), rows

    # After one solve a start obeys the conditions.
    waiting = [applied(np.tile(step_for(linear, each), len(terms)))[0] for each in starts]
    basis, images, sources = np.empty((0, len(metric))), [], []
    while waiting and len(basis) < count:
        vector = waiting.pop(0)
        before = np.sqrt(metric @ vector**2)
        for _ in range(2):
            vector = vector - basis @ (metric * vector) @ basis
        if (size := np.sqrt(metric @ vector**2)) > _DEPENDENT * before:
            basis = np.vstack([basis, vector / size])
            image, rows = applied(basis[-1])
            waiting.append(image)
            images.append(image)
            sources.append(rows)
    if not (images and np.isfinite(images).all()):
        raise Unsolvable
    inverses, mixes = np.linalg.eig(basis * metric @ np.transpose(images))
    order = [each for each in np.argsort(-np.abs(inverses), kind="stable") if inverses[each]]
    inverses, mixes = inverses[order], mixes[:, order].T
    modes, length = mixes @ images, len(metric) // len(terms)
    unconverged = np.sqrt(np.abs(modes / inverses[:, None] - mixes @ basis) ** 2 @ metric)
    left = [jacobian.jvp(image[:length]) + rows for image, rows in zip(images, sources, strict=True)]
    # What least squares leaves is in the high moments, and the source's size is that of its weighted low ones.
    unresolved = LOW_WEIGHT * np.linalg.norm(mixes @ left, axis=1) / np.linalg.norm(mixes @ sources, axis=1)
    return [
        RitzPair(
            complex(1 / inverse),
            change(linear, (mode.imag if inverse.imag < 0 else mode.real)[:length] / abs(inverse)),
            float(mesh / abs(inverse)),
            float(vectors / abs(inverse)),
        )
        for inverse, mode, mesh, vectors in zip(inverses, modes, unresolved, unconverged, strict=True)
    ]
