"""The linear solve in a rectangle, by the eigenvectors of each axis, with no sparse factor.

It serves where each field diffuses or waves by constant coefficients, under conditions that are alike along each face.
Terms with no derivative in space may be anything: they are solved for point by point, and Newton's steps make up the
difference (Lynch, Rice and Thomas, 1964, "Direct solution of partial difference equations by tensor product methods").
"""

from dataclasses import dataclass

import numpy as np

from pinnrun.arrays import Array
from pinnrun.representation.knots import Knots
from pinnrun.stepping.collocated import face_points
from pinnrun.stepping.linear import Solve
from pinnrun.stepping.parts import States
from pinnrun.stepping.sites import Lattice, along_axis, gauss_rule
from pinnrun.stepping.system import System
from pinnrun.stepping.tableau import Tableau

# A face's rows in the system, and the factors of the value and of the slope across it in its condition.
Face = tuple[slice, float, float]


class _Inseparable(Exception):
    pass


@dataclass(frozen=True, eq=False)
class _Axis:
    """The second derivative's `rates`, with the matrices from values at the Gauss points to its modes, and from those
    to coefficients. The conditions' own values add coefficients by `lifting`, and second derivatives by `bending`.
    """

    rates: Array
    to_modes: Array
    from_modes: Array
    lifting: Array
    bending: Array
    faces: list[slice]


def _axis(knots: Knots, points: Array, faces: list[Face]) -> _Axis:
    ends = knots.edges[[0, -1]]
    values, slopes = (along_axis(knots, ends, order).toarray() for order in (0, 1))
    conditions = [a * values[end] + b * slopes[end] for end, (_, a, b) in enumerate(faces)]
    inverse = np.linalg.inv(np.vstack([along_axis(knots, points).toarray(), *conditions]))
    second, count = along_axis(knots, points, 2) @ inverse, len(points)
    # It is symmetric in Gauss's rule.
    roots = np.sqrt(gauss_rule(knots.edges, count // (len(knots.edges) - 1))[1])
    rates, vectors = np.linalg.eigh(roots[:, None] * second[:, :count] / roots)
    from_modes = inverse[:, :count] @ (vectors / roots[:, None])
    return _Axis(rates, vectors.T * roots, from_modes, inverse[:, count:], second[:, count:], [f[0] for f in faces])


class Separated:
    @classmethod
    def of(cls, system: System) -> "Separated | None":
        try:
            return cls(system) if system.form.dimension == 2 and system.collocated else None
        except _Inseparable:
            return None

    def __init__(self, system: System) -> None:
        self._system, self._inside = system, system.parts[0]
        form, formula, lattice = system.form, self._inside.formula, self._inside.site
        assert isinstance(lattice, Lattice)
        self._diffusion = np.zeros((len(form.owners), 2))
        for (row, variable), slope in zip(formula.pairs, formula.formulas, strict=True):
            if any((jet := formula.jets[variable]).index):
                plain = jet.component == form.owners[row] and not jet.order and sorted(jet.index) == [0, 2]
                if not (plain and slope.is_number):
                    raise _Inseparable
                self._diffusion[jet.component, jet.index.index(2)] = float(slope)
        if not self._diffusion.all():
            raise _Inseparable
        faces = self._faces(lattice)
        self._axes = [
            [_axis(knots, lattice.axes[axis], faces.get((component, axis), [])) for axis, knots in enumerate(own)]
            for component, own in enumerate(system.basis.knots)
        ]
        across = system.basis.knots[0][1]
        self._from_face = np.linalg.inv(along_axis(across, face_points(lattice, 0)).toarray())
        self._to_points = along_axis(across, lattice.axes[1])

    def _faces(self, lattice: Lattice) -> dict[tuple[int, int], list[Face]]:
        """By component and axis, the low one and the high one."""
        found: dict[tuple[int, int], dict[bool, Face]] = {}
        start, zeros = self._inside.size, [np.zeros((1, lattice.basis.size))] * (self._system.form.order + 1)
        for part in self._system.parts[1:]:
            formula, normal, count = part.formula, part.site.normals[0], part.site.count
            axis, slopes = int(np.abs(normal).argmax()), part.slopes(np.zeros(1), zeros)[0]
            if not part.affine or count != len(face_points(lattice, axis)) or np.ptp(slopes, axis=1).any():
                raise _Inseparable
            for row in range(formula.count):
                pairs = zip(formula.pairs, slopes[:, 0], strict=True)
                terms = {formula.jets[variable]: slope for (own, variable), slope in pairs if own == row and slope}
                owners, factors = {jet.component for jet in terms}, {sum(j.index): s for j, s in terms.items()}
                if len(owners) != 1 or any(j.order or j.index[1 - axis] or j.index[axis] > 1 for j in terms):
                    raise _Inseparable
                face = slice(start, start := start + count), factors.get(0, 0.0), factors.get(1, 0.0)
                if found.setdefault((owners.pop(), axis), {}).setdefault(bool(normal[axis] > 0), face) is not face:
                    raise _Inseparable
        return {key: [own[False], own[True]] for key, own in found.items()}

    def solver(self, time: float, states: States, tableau: Tableau, length: float) -> Solve:
        form, formula, shape = self._system.form, self._inside.formula, self._inside.site.shape
        shifts, count = tableau.shifts / length, len(form.owners)
        # [shifts, points, the equation's owner, component]
        local = np.zeros((len(shifts), self._inside.site.count, count, count), complex)
        for (row, variable), slope in zip(formula.pairs, self._inside.slopes(np.array([time]), states)[0], strict=True):
            if not any((jet := formula.jets[variable]).index):
                local[:, :, form.owners[row], jet.component] += shifts[:, None] ** jet.order * slope
        typical = np.einsum("spcc->sc", local) / local.shape[1]
        mixing = (1 / local if count == 1 else np.linalg.inv(local)) * typical[:, None, :, None]
        mixing = np.moveaxis(mixing, 1, -1).reshape(len(shifts), count, count, *shape)
        gains = [
            1 / (typical[:, own, None, None] + a * x.rates[:, None] + b * y.rates)
            for own, ((a, b), (x, y)) in enumerate(zip(self._diffusion, self._axes, strict=True))
        ]

        def solve(rows: Array) -> Array:
            inside = rows[:, : self._inside.size].reshape(len(rows), count, *shape)[:, np.argsort(form.owners)]
            lifts = [self._lifted(own, rows, inside[:, own]) for own in range(count)]
            shifted = np.einsum("scdxy,sdxy->scxy", mixing, _complex(tableau.forth, inside))
            found = np.empty_like(rows)
            for own, (x, y) in enumerate(self._axes):
                modes = _between(x.to_modes, shifted[:, own], y.to_modes) * gains[own]
                stages = np.tensordot(tableau.back.real, modes.real, 1) - np.tensordot(tableau.back.imag, modes.imag, 1)
                self._system.basis.own(found, own)[:] = x.from_modes @ stages @ y.from_modes.T + lifts[own]
            return found

        return solve

    def _lifted(self, component: int, rows: Array, inside: Array) -> Array | float:
        """Coefficients that meet the conditions' rows and are zero at the Gauss points. `inside` loses their terms."""
        (x, y), (a, b), lift = self._axes[component], self._diffusion[component], 0.0
        if x.faces:
            on_faces = np.stack([rows[:, each] for each in x.faces], axis=1) @ self._from_face.T
            inside -= a * x.bending @ (on_faces @ self._to_points.toarray().T)
            lift = x.lifting @ on_faces
        if y.faces:
            on_faces = np.stack([rows[:, each] for each in y.faces], axis=2)
            inside -= b * on_faces @ y.bending.T
            lift = lift + x.from_modes @ (x.to_modes @ on_faces) @ y.lifting.T
        return lift


def _complex(matrix: Array, stages: Array) -> Array:
    return np.tensordot(matrix.real, stages, 1) + 1j * np.tensordot(matrix.imag, stages, 1)


def _between(left: Array, tables: Array, right: Array) -> Array:
    """Real matrices on both sides of complex tables, in half the products."""
    real, imaginary = left @ np.array([tables.real, tables.imag]) @ right.T
    return real + 1j * imaginary
