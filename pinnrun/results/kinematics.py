"""Which fields form a velocity, a displacement or a flux, as the terms of the equations tell."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import combinations, permutations

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.problem.linearised import component_of, operator_of, order_in_space, values_at, variables_of
from pinnrun.problem.model import Problem
from pinnrun.problem.probes import probes
from pinnrun.problem.symbols import DOMAIN
from pinnrun.problem.values import Vector

VELOCITY, DISPLACEMENT, FLUX = "velocity", "displacement", "flux"
# Coefficients are compared at a random state whose derivatives are this small, so large strains count for nothing.
_SLIGHT, _SAME = 1e-7, 1e-3
_PROBES = 32
# An equation, as the values of each jet's coefficient at the probes.
Row = Mapping[sp.Expr, Array]


def vectors_of_equations(problem: Problem) -> list[tuple[str, Vector]]:
    """Each with its kind. A field is in one at most, and the plainer signs are read first."""
    if len(problem.space_axes) not in (2, 3):
        return []
    equations = _Equations(problem)
    found: list[tuple[str, Vector]] = []
    for sign in (equations.carries, equations.strains, equations.is_conserved):
        taken = {field for _, vector in found for field in vector}
        own = [each for each in equations.candidates if taken.isdisjoint(each) and sign(each)]
        # The rows of a stress have divergences too, but they share their fields.
        alone = [each for each in own if sum(not set(each).isdisjoint(other) for other in own) == 1]
        found += [(kind, each) for each in alone if (kind := equations.kind(each))]
    return found or [(VELOCITY, each) for each in equations.of_stream_functions()]


def _equal(values: Sequence[Array | None]) -> bool:
    given = [each for each in values if each is not None]
    return len(given) == len(values) and all(np.allclose(each, given[0], _SAME, 0, equal_nan=True) for each in given)


def _is_uniform(values: Array) -> bool:
    """Within each material, that is. A factor such as 1/r is not, and shows that the coordinates are curved."""
    return len({f"{each:.3g}" for each in values}) <= len(values) // 4


class _Equations:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.axes = problem, [problem.coordinates[axis] for axis in problem.space_axes]
        self.site, self._random = probes(problem, DOMAIN, _PROBES), np.random.default_rng(0)
        self._state: dict[sp.Expr, Array] = {}
        residuals = [each for term in problem.terms if term.place == DOMAIN for each in term.residuals]
        self.rows = [self._row(each) for each in residuals]
        self.fields = [each.expression for each in problem.fields if len(each.components) == 1]
        # Any two components of a vector meet in some equation.
        pairs = {pair for row in self.rows for pair in permutations(set(map(component_of, row)), 2)}
        orders = permutations(self.fields, len(self.axes))
        self.candidates = [each for each in orders if pairs.issuperset(combinations(each, 2))]

    def carries(self, vector: Vector) -> bool:
        """Some equation has a·∇f."""
        return any(self._carried(vector))

    def strains(self, vector: Vector) -> bool:
        """The equations have the operator of Navier and Lamé, or define stresses from the symmetric gradient."""
        return all(self._has_elastic_row(vector, axis) for axis in range(len(vector))) or bool(self._shears(vector))

    def is_conserved(self, vector: Vector) -> bool:
        """Some equation has its divergence."""
        return bool(self._beside_divergence(vector))

    def kind(self, vector: Vector) -> str | None:
        """Stokes flow and an incompressible solid have the same equations, and both are taken for a flow."""
        jets = [jet for row in self.rows for jet in row if component_of(jet) in vector]
        rates = any(self.problem.time in variables_of(jet) for jet in jets)
        viscous, beside = self._is_second_order(jets, vector), self._beside_divergence(vector)
        strained = self.strains(vector)
        if self.carries(vector) or ([] in beside and (viscous or strained)):
            return VELOCITY
        if not strained and not viscous:
            return VELOCITY if rates else FLUX
        if any(order_in_space(self.problem, jet) > 1 for others in beside for jet in others):
            # The rotations of a thick plate.
            return None
        # A rate of stress or of pressure beside its gradient makes it a rate too.
        others = [jet for each in (*beside, *self._shears(vector)) for jet in each]
        return VELOCITY if any(self.problem.time in variables_of(jet) for jet in others) else DISPLACEMENT

    def of_stream_functions(self) -> list[Vector]:
        """In a plane, ±(ψ_y, -ψ_x) where it carries what changes in time or diffuses, which also tells the sign."""
        found = []
        for field in self.fields if len(self.axes) == 2 else ():
            vector = (_jet(field, self.axes[1]), -_jet(field, self.axes[0]))
            for row, carried, factor in self._carried(vector):
                rate = row.get(carried.diff(self.problem.time)) if self.problem.time else None
                diffusion = row.get(carried.diff(self.axes[0], 2), np.zeros(1))
                sign = np.sign(np.median(factor * (-diffusion if rate is None else rate)))
                if sign in (-1, 1) and (_is_uniform(factor) or (rate is not None and _is_uniform(factor / rate))):
                    found.append(tuple(int(sign) * each for each in vector))
                    break
        return found

    def _value(self, part: sp.Expr, points: Array) -> Array:
        if part.could_extract_minus_sign():
            return -self._value(-part, points)
        if part not in self._state:
            varies = not isinstance(part, sp.Symbol)
            values = self._random.uniform(1, 2, len(points) if varies else 1) * np.ones(len(points))
            self._state[part] = values * (_SLIGHT if isinstance(part, sp.Derivative) else 1)
        return self._state[part]

    def _row(self, residual: sp.Expr) -> Row:
        operator = operator_of(self.problem, residual)
        values = values_at(self.site, operator.values(), self._value)
        return {jet: each for jet, each in zip(operator, values, strict=True) if np.nan_to_num(each).any()}

    def _carried(self, vector: Vector) -> Iterator[tuple[Row, sp.Expr, Array]]:
        """Each equation with a term c a·∇f, and its f and c."""
        speeds = [self._value(each, self.site.points) for each in vector]
        for row, carried, slopes in self._gradients:
            if _equal(factors := [slope / speed for slope, speed in zip(slopes, speeds, strict=True)]):
                yield row, carried, factors[0]

    @cached_property
    def _gradients(self) -> list[tuple[Row, sp.Expr, list[Array]]]:
        """Each equation that has all the slopes of some jet, with that jet and their coefficients."""
        found = []
        for row in self.rows:
            for jet in (each for each in row if self.axes[0] in variables_of(each)):
                rest = list(variables_of(jet))
                rest.remove(self.axes[0])
                base = component_of(jet).diff(*rest) if rest else component_of(jet)
                if all(base.diff(axis) in row for axis in self.axes):
                    found.append((row, base, [row[base.diff(axis)] for axis in self.axes]))
        return found

    def _rows_with(self, vector: Vector, jets: Sequence[sp.Expr]) -> list[list[sp.Expr]]:
        """For each equation of first order in the vector, where the jets share a coefficient: its other fields."""
        rows = [row for row in self.rows if _equal([row.get(jet) for jet in jets])]
        rows = [row for row in rows if not self._is_second_order(row, vector)]
        return [[jet for jet in row if component_of(jet) not in vector] for row in rows]

    def _is_second_order(self, jets: Iterable[sp.Expr], vector: Vector) -> bool:
        return any(order_in_space(self.problem, jet) > 1 for jet in jets if component_of(jet) in vector)

    def _beside_divergence(self, vector: Vector) -> list[list[sp.Expr]]:
        return self._rows_with(vector, [_jet(*each) for each in zip(vector, self.axes, strict=True)])

    def _shears(self, vector: Vector) -> list[list[sp.Expr]]:
        """The stresses set by each u_y + v_x, if all have one and each stretch u_x is in a further equation."""
        found = []
        for (u, x), (v, y) in combinations(zip(vector, self.axes, strict=True), 2):
            shear = [_jet(u, y), _jet(v, x)]
            stresses = [each for each in self._rows_with(vector, shear) if each]
            stresses = [each for each in stresses if not any(order_in_space(self.problem, jet) for jet in each)]
            others = [row for row in self.rows if row.keys().isdisjoint(shear)]
            stretched = all(any(_jet(*each) in row for row in others) for each in ((u, x), (v, y)))
            if not stresses or not stretched:
                return []
            found += stresses
        return found

    def _has_elastic_row(self, vector: Vector, index: int) -> bool:
        """(λ + 2μ) u_xx + μ u_yy + (λ + μ) v_xy. Only the greater stiffness along x tells u from v."""
        u, x = vector[index], self.axes[index]
        across = [(v, y) for v, y in zip(vector, self.axes, strict=True) if y != x]

        def fits(row: Row, v: sp.Expr, y: sp.Symbol) -> bool:
            along, shear, mixed = _jet(u, x, x), _jet(u, y, y), _jet(v, x, y)
            if not row.keys() >= {along, shear, mixed}:
                return False
            return bool(np.all((ratio := row[along] / row[shear]) > 1 + _SAME)) and _is_uniform(ratio)

        return any(all(fits(row, v, y) for v, y in across) for row in self.rows)


@lru_cache(maxsize=4096)
def _jet(field: sp.Expr, *variables: sp.Symbol) -> sp.Expr:
    """Cached, since every order of the fields is tried."""
    return field.diff(*variables)
