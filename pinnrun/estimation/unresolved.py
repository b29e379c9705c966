"""What lies within the patch that holds a singular point. No degree follows it, so no change of degree shows it.

A patch's two highest degrees tell: elsewhere they are a tiny part of what a quantity varies by across the patch.
"""

import itertools
from collections.abc import Callable

import numpy as np

from pinnrun.arrays import Array
from pinnrun.problem.model import Problem
from pinnrun.representation.approximation import Approximation
from pinnrun.representation.cells import Cells
from pinnrun.representation.legendre import degrees, polynomials

# The points along each side of a patch, by the number of coordinates.
_POINTS = (13, 7, 4)
# And for each degree, where a cut patch is fitted.
_POINTS_PER_DEGREE = (4, 3, 2)
# Where the highest degrees hold this share of that variation, all of it may be error.
_UNRESOLVED = 0.1
# They do in a layer's far tail too, but there the variation is far below this share of that over the domain.
_NOTABLE = 0.01
# A quantity that varies there by so many times its RMS over the domain has no bound that the patches know of.
_UNBOUNDED = 20.0


def truncated(problem: Problem, approximation: Approximation) -> Approximation:
    """Without the two highest degrees of its patches."""
    model, vector = approximation.model, approximation.vector.clone()
    for subnetwork, layers in zip(model.subnetworks, model.unpack(vector).layers, strict=True):
        if (cells := subnetwork.cells) is not None:
            table = layers[0].view(-1, len(cells), cells.terms)
            table.copy_(table.new_tensor(_lowered(problem, cells, table.cpu().numpy())))
    return Approximation(model, vector)


def _lowered(problem: Problem, cells: Cells, coefficients: Array) -> Array:
    """[components, patches, terms]. In a cut patch the degrees may be large and cancel, so the rest is fitted anew."""
    dimension = cells.low.shape[1]
    kept, shares = (
        len(degrees(dimension, cells.degree - 2)),
        _grid(_POINTS_PER_DEGREE[dimension - 1] * cells.degree, dimension),
    )
    lowered, basis = (
        coefficients * (np.arange(cells.terms) < kept),
        polynomials(2 * shares - 1, cells.degree, [(0,) * dimension])[0],
    )
    probes = _grid(_POINTS[dimension - 1], dimension)
    for patch in np.flatnonzero(~_inside(problem, cells, np.arange(len(cells)), probes)[1].all(axis=1)):
        own = basis[_inside(problem, cells, np.array([patch]), shares)[1][0]]
        dropped = own[:, kept:] @ coefficients[:, patch, kept:].T
        lowered[:, patch, :kept] += np.linalg.lstsq(own[:, :kept], dropped, rcond=1e-10)[0].T
    return lowered


def _grid(count: int, dimension: int) -> Array:
    """Chebyshev's points, just inside each face, in shares of the sides."""
    along = (1 - (1 - 1e-6) * np.cos(np.linspace(0, np.pi, count))) / 2
    return np.array(list(itertools.product(along, repeat=dimension)))


def _inside(problem: Problem, cells: Cells, patches: Array, shares: Array) -> tuple[Array, Array]:
    """The points of each patch's box in turn, and which of them [patches, shares] are its own."""
    grid = (cells.low[patches, None] + shares * cells.sides[patches, None]).reshape(-1, shares.shape[1])
    inside = problem.space.holds(grid[:, problem.space_axes])
    inside &= cells.patch_of(problem, grid) == np.repeat(patches, len(shares))
    return grid, inside.reshape(len(patches), -1)


def unresolved(problem: Problem, cells: Cells, points: Array, read: Callable[[Array], Array], even: Array) -> Array:
    """A quantity's error at each point, or NaN. `read` gives its values [2, points]: whole, and `truncated`.

    `even` has its values all over the domain.
    """
    patches, own = np.unique(cells.patch_of(problem, points), return_inverse=True)
    grid, inside = _inside(problem, cells, patches, _grid(_POINTS[points.shape[1] - 1], points.shape[1]))
    tables, inside = np.full((2, len(grid)), np.nan), inside.ravel()
    tables[:, inside] = read(grid[inside])
    whole, rough = np.where(np.isfinite(tables), tables, np.nan).reshape(2, len(patches), -1)
    variation = np.nan_to_num(np.fmax.reduce(whole, axis=1) - np.fmin.reduce(whole, axis=1))
    highest = np.nan_to_num(np.fmax.reduce(np.abs(whole - rough), axis=1))
    share = np.minimum(highest / (_UNRESOLVED * variation).clip(min=1e-300), 1.0)
    notable = np.minimum(variation / max(_NOTABLE * np.nanstd(even), 1e-300), 1.0)
    unbounded = (share == 1) & (variation > _UNBOUNDED * np.sqrt(np.nanmean(even**2)))
    return np.where(unbounded, np.nan, share**2 * notable * variation)[own]
