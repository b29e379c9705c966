"""Finds the tables that are evaluated outside their rows, where they know nothing."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.errors import BadInput
from pinnrun.problem.entries import BadEntry
from pinnrun.problem.linearised import Evaluate
from pinnrun.problem.model import Problem
from pinnrun.problem.numeric import Evaluator
from pinnrun.problem.probes import probes, probes_on, sought
from pinnrun.problem.symbols import DOMAIN, NET, At, Jump, Over, Step
from pinnrun.problem.tables import Table

_POINTS = 2000
# An excess that rounding explains.
_ROUNDING = 1e-4


@dataclass(frozen=True)
class Overrun:
    """The point furthest outside a table's rows. It is well outside if `excess` is above 1."""

    table: type[Table]
    point: Array
    excess: float

    @property
    def name(self) -> str:
        return self.table.label

    def __str__(self) -> str:
        names, rows = self.table.arguments, self.table.rows
        where = ", ".join(map("{} = {:.4g}".format, names, self.point))
        covered = " and ".join(map("{} from {:g} to {:g}".format, names, rows.low, rows.high))
        in_box = np.all((rows.low <= self.point) & (self.point <= rows.high))
        but = "none of its rows is near" if in_box else f"its rows cover only {covered}"
        return f"tables.{self.name}: it is needed at {where}, but {but}"

    @property
    def advice(self) -> str:
        return f"{self}. Add rows, convert units with `factor`, or say `ends: hold` to keep its end values beyond them."


def tables_overrun(problem: Problem, evaluate: Evaluate) -> list[Overrun]:
    """Each table without `ends: hold` that a solution takes well outside its rows, as it may a table of a field."""
    return [each for each in _furthest(_uses(problem), evaluate) if each.excess > 1]


def check_coverage(problem: Problem, say: Callable[[str], None]) -> None:
    """Before training, which leaves out the arguments that hold a field or an unknown."""
    for each in _furthest(_uses(problem), None):
        if each.excess > 1:
            raise BadEntry(each.advice)
        if each.excess > _ROUNDING and np.all(each.table.rows.extent[0] == each.table.rows.low):
            say(f"{each}. So near to them, its end values are used")


def check_at_points(problem: Problem, expressions: Iterable[sp.Expr], points: Array, evaluate: Evaluate) -> None:
    for each in _furthest(((each, Evaluator(problem, points)) for each in expressions), evaluate):
        if each.excess > 1:
            raise BadInput(f"{each}. Leave out those points, or that expression.")


def check_constant(table: type[Table], arguments: Sequence[sp.Expr]) -> None:
    """A table at a constant point becomes a number at once, and no later check would see it."""
    if not table.holds and all(each.is_number for each in arguments):
        found = _overrun(table, np.array([arguments], float))
        if found.excess > 1:
            raise BadEntry(found.advice)


def _overrun(table: type[Table], points: Array) -> Overrun:
    excess = np.nan_to_num(table.rows.excess(points))
    return Overrun(table, points[np.argmax(excess)], float(excess.max()))


def _uses(problem: Problem) -> Iterator[tuple[sp.Basic, Evaluator]]:
    """The expressions with a table in them, each with points at which it is needed."""
    everywhere = [*problem.outputs.values(), *problem.ansatz.values(), *problem.inputs, *problem.exact.values()]
    everywhere += [each.basis for each in problem.enrichment]
    everywhere += [each.guess for each in problem.fields if each.guess is not None]
    for place, expressions in [*((term.place, term.residuals) for term in problem.terms), (DOMAIN, everywhere)]:
        if (whole := sp.Tuple(*expressions)).has(Table):
            yield whole, probes(problem, place, _POINTS)
    for observation in problem.observations:
        for expression, values in zip(observation.expressions, observation.values.T, strict=True):
            yield expression, Evaluator(problem, observation.points[~np.isnan(values)])


def _furthest(uses: Iterable[tuple[sp.Basic, Evaluator]], evaluate: Evaluate | None) -> list[Overrun]:
    found = [each for expression, site in uses for each in _Search(evaluate).within(expression, site)]
    return list({each.name: each for each in sorted(found, key=lambda each: (each.name, each.excess))}.values())


@dataclass(frozen=True)
class _Search:
    """Follows an expression down to its tables, with only the points at which each part counts."""

    evaluate: Evaluate | None

    def within(self, node: sp.Basic, site: Evaluator) -> Iterator[Overrun]:
        if not len(site.points) or not node.has(Table):
            return
        problem = site.problem
        if isinstance(node, Table) and not node.holds:
            arguments = [self._values(each, site) for each in node.args]
            if any(each is not None for each in arguments):
                # An argument that is not known yet is taken to lie amid the rows.
                points = np.tile(node.rows.points.mean(axis=0), (len(site.points), 1))
                for axis, values in enumerate(arguments):
                    points[:, axis] = points[:, axis] if values is None else values
                yield _overrun(type(node), points)
        if isinstance(node, At):
            points = np.column_stack([site.values(each) for each in node.position])
            yield from self.within(node.inner, site.moved(points.clip(problem.low, problem.high), site.normals))
        elif isinstance(node, Over):
            inner = probes_on(problem, problem.space.place(node.place), _POINTS)
            if (time := problem.time_axis) is not None:
                inner.points[:, time] = np.resize(site.points[:, time], len(inner.points))
            yield from self.within(node.inner, inner)
        elif isinstance(node, sp.Piecewise):
            for value, condition in node.args:
                yield from self.within(condition, site)
                if (holds := self._values(condition, site)) is None:
                    return
                yield from self.within(value, _where(site, holds))
                site = _where(site, ~holds)
        else:
            switches = [each for each in node.args if node.is_Mul and each.has(Step, sp.Piecewise)]
            for argument in filter(lambda each: each.has(Table), node.args):
                factors = [self._values(each, site) for each in switches if each is not argument]
                if len(known := [each for each in factors if each is not None]) == len(factors):
                    counts = np.all([np.ones(len(site.points)), *known], axis=0)
                    yield from self.within(argument, _where(site, counts))

    def _values(self, node: sp.Basic, site: Evaluator) -> Array | None:
        """None for what only a solution can give, while there is none."""
        if node.has(NET, Jump):
            return None
        if not (parts := sought(site.problem, node)):
            return site.values(node)
        if self.evaluate is None:
            return None
        known = {part: self.evaluate(part, site.points) for part in parts}
        return replace(site, known=known).values(node)


def _where(site: Evaluator, chosen: Array) -> Evaluator:
    return site.moved(site.points[chosen], None if site.normals is None else site.normals[chosen])
