"""A problem on one basis in space: as many rows F(t, y, y', ...) = 0 as the basis has coefficients."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from pinnrun.arrays import Array
from pinnrun.representation.knots import Basis
from pinnrun.stepping.form import Form
from pinnrun.stepping.parts import Part, States


class System:
    """The rows are those of the parts in turn, or with `tests` the sum of each test matrix times its part's rows.

    `penalties` are matrices that act on the states, order by order.
    """

    def __init__(
        self,
        form: Form,
        basis: Basis,
        parts: Sequence[Part],
        tests: Sequence[sparse.csr_array] = (),
        penalties: Sequence[sparse.csr_array] = (),
    ) -> None:
        self.form, self.basis, self.parts, self._tests, self._penalties = form, basis, parts, tests, penalties
        self.affine = all(part.affine for part in parts)
        self._steady_loads: dict[int, Array] = {}

    @property
    def collocated(self) -> bool:
        return not self._tests

    def rows(self, times: Array, states: States) -> Array:
        """[stages, size]."""
        if self.affine and not self.collocated:
            # Its matrices are far smaller than its tables of Gauss points.
            return self._loads(times) + _sum(self._constant_jacobian, states)
        tables = [self._tested(index, part.rows(times, states)) for index, part in enumerate(self.parts)]
        if self.collocated:
            return tables[0] if len(tables) == 1 else np.hstack(tables)
        return sum(tables) + _sum(self._penalties, states)

    def joined(self, tables: Sequence[Array | None]) -> Array:
        """The rows [size] that these values of the parts' own rows give. None stands for zeros."""
        own = (np.zeros(part.size) if each is None else each for part, each in zip(self.parts, tables, strict=True))
        tested = [self._tested(index, each) for index, each in enumerate(own)]
        return np.concatenate(tested) if self.collocated else np.sum(tested, axis=0)

    def jacobians(self, times: Array, states: States) -> list[list[sparse.csr_array]] | Array:
        """For each stage, by each order's coefficients. Those of an ODE are dense."""
        if not self.form.dimension:
            return self.parts[0].dense_jacobians(times, states)
        stages = zip(times, np.stack(states, axis=1)[:, :, None], strict=True)
        return [self._constant_jacobian if self.affine else self._jacobian(*each) for each in stages]

    @cached_property
    def _constant_jacobian(self) -> list[sparse.csr_array]:
        return self._jacobian(0.0, np.zeros((self.form.order + 1, 1, self.basis.size)))

    def _jacobian(self, time: float, states: Array) -> list[sparse.csr_array]:
        by_order = zip(*(part.jacobian(time, list(states)) for part in self.parts), strict=True)
        if self.collocated:
            return [each[0] if len(each) == 1 else sparse.vstack(each, format="csr") for each in by_order]
        return [
            sum((test @ each for test, each in zip(self._tests, own, strict=True)), penalty)
            for own, penalty in zip(by_order, self._penalties, strict=True)
        ]

    def _loads(self, times: Array) -> Array:
        loads = np.zeros((len(times), self.basis.size))
        for index, part in enumerate(self.parts):
            if not part.timed and index not in self._steady_loads:
                self._steady_loads[index] = self._tested(index, part.rows(times[:1], None))
            loads += self._tested(index, part.rows(times, None)) if part.timed else self._steady_loads[index]
        return loads

    def _tested(self, index: int, rows: Array) -> Array:
        return rows if self.collocated else (self._tests[index] @ rows.T).T


def _sum(matrices: Sequence[sparse.csr_array], states: States) -> Array:
    return np.transpose(sum(matrix @ each.T for matrix, each in zip(matrices, states, strict=True)))
