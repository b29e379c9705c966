"""A problem in a box, collocated: its equations hold at each cell's Gauss points, and its conditions on the faces.

A component of order m along an axis has m - 1 continuous derivatives there, and so m coefficients more than Gauss
points. Those are for the conditions, whatever their form (de Boor and Swartz, 1973, "Collocation at Gaussian points").
"""

from collections.abc import Iterator, Sequence

import numpy as np

from pinnrun.arrays import Array
from pinnrun.geometry.places import Surface
from pinnrun.problem.model import Term
from pinnrun.problem.structure import equations
from pinnrun.problem.symbols import INTERFACE, NOWHERE, Jump
from pinnrun.representation.knots import Basis, Knots
from pinnrun.stepping.form import Form, NotSteppable
from pinnrun.stepping.parts import Part, beside
from pinnrun.stepping.sites import Lattice, Site, gauss_rule
from pinnrun.stepping.system import System

# Two positions are the same within this share of their axis.
_SAME = 1e-9


def collocation_basis(form: Form, edges: Sequence[Array], count: int) -> Basis:
    """With `count` Gauss points along each side of a cell."""
    problem, known = form.problem, {}
    for axis, own in enumerate(edges):
        periodic = problem.space.symbols[axis] in problem.periodic
        open_ends = np.isin(own, interfaces(form))
        open_ends[[0, -1]] = not periodic
        for order in set(form.space_orders[:, axis].tolist()):
            known[axis, order] = Knots(own, count + order * open_ends, count + order - 1, periodic)
    return Basis(tuple(tuple(known[each] for each in enumerate(own.tolist())) for own in form.space_orders))


def interfaces(form: Form) -> Array:
    """Their positions on a line."""
    space = form.problem.space
    return np.unique(space.place(INTERFACE).quadrature(1)[0]) if len(space.regions) > 1 else np.zeros(0)


def collocated(form: Form, basis: Basis) -> System:
    """Raises NotSteppable."""
    problem, count = form.problem, basis.knots[0][0].degree + 1 - form.space_orders[0, 0] if form.dimension else 0
    lattice = Lattice(problem, basis, [gauss_rule(each, count)[0] for each in basis.edges])
    walled = [each not in problem.periodic for each in problem.space.symbols]
    if walled == [True, True] and not {*map(tuple, form.space_orders.tolist())} <= {(0, 0), (2, 2)}:
        raise NotSteppable("it is in the plane between walls, and is not of second order")
    parts = [Part(lattice, equations(problem))]
    parts += [Part(site, term.residuals) for term in form.conditions for site in _sites(form, lattice, term)]
    if sum(part.size for part in parts) < basis.size:
        parts += list(_open_ends(form, lattice, parts[1:]))
    if sum(part.size for part in parts) != basis.size:
        raise NotSteppable("its conditions are not as many as the order of its equations")
    return System(form, basis, parts)


def face_points(lattice: Lattice, axis: int) -> Array:
    """In the plane, those along a face across this axis. The faces across the first axis own the corners."""
    knots, along = lattice.basis.knots[0][1 - axis], lattice.axes[1 - axis]
    return along if axis or knots.periodic else np.concatenate([along, knots.edges[[0, -1]]])


def _open_ends(form: Form, lattice: Lattice, stated: Sequence[Part]) -> Iterator[Part]:
    """A face with no condition is an axis, where the solution is only regular. So its cells get a degree less."""
    problem, basis, space = form.problem, lattice.basis, form.problem.space
    for axis, symbol in enumerate(space.symbols):
        lowered = [
            part.diff(symbol, knots[axis].degree)
            for part, knots, order in zip(problem.components, basis.knots, form.space_orders[:, axis], strict=True)
            if order == 2 and not knots[axis].periodic
        ]
        for end, sign in ((space.low[axis], -1), (space.high[axis], 1)) if lowered else ():
            if not any(
                (sign * each.site.normals[:, axis] > 0)[each.site.positions[:, axis] == end].any() for each in stated
            ):
                along = face_points(lattice, axis)[:, None] if form.dimension == 2 else np.zeros((1, 0))
                yield Part(Site(problem, basis, np.insert(along, axis, end, axis=1)), lowered)


def _sites(form: Form, lattice: Lattice, term: Term) -> Iterator[Site]:
    problem, basis, space = form.problem, lattice.basis, form.problem.space
    if term.place == NOWHERE:
        yield Site(problem, basis, ((space.low + space.high) / 2)[None])
        return
    place = space.condition_place(term.place)
    if form.dimension == 1:
        positions, _, normals = place.quadrature(1)
        jumps = all(each.has(Jump) for each in term.residuals)
        for side in (0,) if term.place != INTERFACE else (-1,) if jumps else (-1, 1):
            yield beside(problem, basis, positions, normals, side)
        return
    assert isinstance(place, Surface)
    lines = np.concatenate([np.stack([each[:-1], each[1:]], axis=1) for each in place.polylines()])
    slack = _SAME * (space.high - space.low)
    for axis in (0, 1):
        for end, sign in ((space.low[axis], -1.0), (space.high[axis], 1.0)):
            low, high = np.sort(lines[(np.abs(lines[:, :, axis] - end) <= slack[axis]).all(axis=1), :, 1 - axis]).T
            along, margin = face_points(lattice, axis), slack[1 - axis]
            along = along[((along[:, None] >= low - margin) & (along[:, None] <= high + margin)).any(axis=1)]
            if len(along):
                positions = np.insert(along[:, None], axis, end, axis=1)
                yield Site(problem, basis, positions, np.tile(sign * np.eye(2)[axis], (len(along), 1)))
