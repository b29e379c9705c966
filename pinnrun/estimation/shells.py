"""Integrals that diverge at a corner, which an answer in patches hides: its polynomials are finite.

Toward such a corner the cells shrink, shells of equal ratio hold equal parts of the integral of |f| or growing ones,
and what lies within them does not settle under the correction.
"""

import numpy as np

from pinnrun.arrays import Array
from pinnrun.problem.symbols import INTERFACE, Over
from pinnrun.residuals.integrals import integrals
from pinnrun.residuals.reading import Reader
from pinnrun.residuals.rules import seeds_of

# The shells' radii in octaves above the smallest cell, far enough out for its place not to matter. Their half width.
_SHELLS, _WIDTH = (4.0, 5.5, 7.0), 0.75
# A corner's cell is below this share of the domain, so that the shells fit.
_GRADED, _MOST_CORNERS = 2e-3, 8
# The inner shell over the outer one, as for r^-0.92 on a line.
_LEAST_RATIO = 0.85
# A power of r puts the middle shell at the others' geometric mean. A peak's tail or a short strip is off by more.
_OFF_A_POWER = 0.05
# A core that the correction changes by less than this share is resolved, as round a thin wire.
_SETTLED = 3e-3
# The core over the inner shell: 4 to 6 where 1/r goes on into the last cell, and less round a strip a few cells wide.
_LEAST_CORE = 2.5


def diverges_at_a_corner(pair: Reader, node: Over) -> bool:
    """`pair` reads a steady answer and its corrected one."""
    engine, problem, models = pair.engine, pair.problem, [each.model for each in pair.approximations]
    if problem.time is not None or not problem.space.place(node.place).dimension:
        return False
    seeds, lengths = seeds_of(problem, node, models[:1], np.zeros(1)), problem.high - problem.low
    centres, sizes = _corners(seeds.low[~seeds.vital] / lengths, seeds.high[~seeds.vital] / lengths)
    if not len(sizes):
        return False

    def integrand(nodes: Array, normals: Array) -> Array:
        beside = engine.beside(nodes, normals, -1) if node.place == INTERFACE else nodes
        own, corrected = pair.read(node.inner, beside, normals).values
        octaves = np.log2(np.linalg.norm(nodes / lengths - centres[:, None], axis=2) / sizes[:, None] + 1e-300)
        shells = [np.abs(own) * np.exp(-(((octaves - each) / _WIDTH) ** 2)) for each in _SHELLS]
        core = 1 / (1 + 4 ** (octaves - _SHELLS[0] + 2 * _WIDTH)) ** 2
        change = np.abs(own - corrected) * core
        # The first two rows steer the nodes.
        return np.vstack([np.sum(shells, axis=(0, 1)), change.sum(axis=0), *shells, np.abs(own) * core, change])

    found = integrals(engine, node, integrand, np.zeros(1), models)
    inner, middle, outer, core, change = found.values[2:].reshape(-1, len(sizes))
    power = np.abs(middle - np.sqrt(inner * outer)) < _OFF_A_POWER * middle
    growing = (inner > _LEAST_RATIO * outer) & (core > _LEAST_CORE * inner)
    return bool((power & growing & (change > _SETTLED * core)).any())


def _corners(low: Array, high: Array) -> tuple[Array, Array]:
    """The centres and sizes of the smallest cells, each beyond the shells of those before it."""
    centres, sizes = (low + high) / 2, (high - low).max(axis=1)
    chosen: list[int] = []
    left = sizes < _GRADED
    while left.any() and len(chosen) < _MOST_CORNERS:
        chosen.append(smallest := int(np.where(left, sizes, np.inf).argmin()))
        reach = 2 ** _SHELLS[-1] * sizes[smallest]
        # Cells that are graded toward it lie within a few of their own sizes.
        left &= np.linalg.norm(centres - centres[smallest], axis=1) > np.maximum(reach, 8 * sizes)
    return centres[chosen], sizes[chosen]
