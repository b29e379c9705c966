"""Radau's collocation in a window of time. It is implicit, damps what it cannot follow, and ends on its last stage."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial import legendre

from pinnrun.arrays import Array
from pinnrun.representation.stepped import polynomials


@dataclass(frozen=True, eq=False)
class Tableau:
    """On [0, 1]. `rates` takes a polynomial's changes from 0 to the `nodes` to its slopes there, and
    `first_rates` to its slope at 0.

    `modes` takes those changes to its Legendre coefficients, and `modes_without_start` takes its values alone.
    `rates` is the real part of `back` @ diag(`shifts`) @ `forth`, which have one of each conjugate pair.
    """

    nodes: Array
    rates: Array
    first_rates: Array
    modes: Array
    modes_without_start: Array
    shifts: Array
    forth: Array
    back: Array


@cache
def radau(stages: int) -> Tableau:
    series = np.append(np.zeros(stages - 1), [-1.0, 1.0])
    roots = np.sort(legendre.legroots(series).real)
    roots -= legendre.legval(roots, series) / legendre.legval(roots, legendre.legder(series))
    nodes = np.append((roots[:-1] + 1) / 2, 1.0)
    modes = np.linalg.inv(polynomials(np.append(0.0, nodes), stages + 1))[:, 1:]
    rates = polynomials(nodes, stages + 1, 1) @ modes
    first = polynomials(np.zeros(1), stages + 1, 1)[0] @ modes
    shifts, vectors = np.linalg.eig(rates)
    kept = shifts.imag >= 0
    back = vectors[:, kept] * np.where(shifts[kept].imag > 0, 2, 1)
    without = np.vstack([np.linalg.inv(polynomials(nodes, stages)), np.zeros(stages)])
    return Tableau(nodes, rates, first, modes, without, shifts[kept], np.linalg.inv(vectors)[kept], back)
