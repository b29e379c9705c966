"""A stepped answer: in each window of time, Legendre polynomials whose coefficients are splines in space."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import legendre

from pinnrun.arrays import Array
from pinnrun.representation.knots import Basis
from pinnrun.representation.streams import Index

_POINTS_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class Windows:
    """Window k lies between two `edges`, and has `terms` polynomials on the basis numbered `used[k]`.

    The coefficients are in the user's units, and run window by window, as [terms, the basis's size].
    """

    edges: Array
    terms: int
    used: Array
    bases: Sequence[Basis]

    def __len__(self) -> int:
        return len(self.used)

    @cached_property
    def starts(self) -> Array:
        """Where each window's coefficients start, and where the last one's end."""
        sizes = np.array([each.size for each in self.bases], int)[self.used]
        return np.concatenate([[0], self.terms * np.cumsum(sizes)])

    def at(self, coefficients: Array, times: Array, positions: Array, indices: Sequence[tuple[int, Index]]) -> Array:
        """[components, indices, points]. Each index is an order in time, and those along the axes of space."""
        windows = np.clip(np.searchsorted(self.edges, times) - 1, 0, len(self) - 1)
        found = np.empty((len(self.bases[0].knots), len(indices), len(times)))
        for used in np.unique(self.used[windows]):
            basis, own = self.bases[used], np.flatnonzero(self.used[windows] == used)
            for rows in np.array_split(own, 1 + len(own) // _POINTS_AT_ONCE):
                low, high = self.edges[windows[rows]], self.edges[windows[rows] + 1]
                firsts = self.starts[windows[rows], None] + basis.size * np.arange(self.terms)
                for place, (order, index) in enumerate(indices):
                    in_time = polynomials((times[rows] - low) / (high - low), self.terms, order)
                    for component in range(len(found)):
                        columns, values = basis.entries(component, positions[rows], index)
                        table = coefficients[firsts[:, :, None] + columns[:, None]]
                        sums = np.einsum("pt,pt->p", np.einsum("ptc,pc->pt", table, values), in_time)
                        found[component, place, rows] = sums / (high - low) ** order
        return found


def polynomials(shares: Array, terms: int, order: int = 0) -> Array:
    """Derivatives [shares, terms] of Legendre's polynomials on [0, 1]."""
    table = legendre.legvander(2 * shares - 1, terms - 1)
    if not order:
        return table
    derivative = legendre.legder(np.eye(terms), order, scl=2)
    return table[:, : len(derivative)] @ derivative
