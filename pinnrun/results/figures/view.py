"""Everything that a run's figures are made from."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pinnrun.arrays import Array

if TYPE_CHECKING:
    import sympy as sp

    from pinnrun.control.verdict import Verdict
    from pinnrun.problem.model import Problem
    from pinnrun.reference.reference import Reference
    from pinnrun.training.solution import Solution


@dataclass(frozen=True, eq=False)
class RunView:
    """`fronts` has (step, times of the slices, causal weights), and `snapshots` (step, `take_snapshot`'s values).

    `errors` gives the standard errors of an expression at points, if the run has credible ones.
    Unless it `is_solved`, the solution is interpolated in a family, and has no residual to show.
    """

    problem: Problem
    solution: Solution
    reference: Reference | None = None
    verdict: Verdict | None = None
    history: Sequence[Mapping[str, float]] = ()
    collocation: Mapping[str, Array] = field(default_factory=dict)
    fronts: Sequence[tuple[int, Array, Array]] = ()
    snapshots: Sequence[tuple[int, Array]] = ()
    errors: Callable[[sp.Expr, Array], Array] | None = None
    is_solved: bool = True
