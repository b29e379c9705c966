"""Whether a problem says enough to have one solution: its equations and conditions are counted against its orders.

A count can prove that something is missing, but not that nothing is. Where it is in doubt it gives a note.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from pinnrun.arrays import Array
from pinnrun.problem.counting import are, listed, some
from pinnrun.problem.entries import Entry
from pinnrun.problem.laws import Law
from pinnrun.problem.model import Problem
from pinnrun.problem.numeric import Evaluator
from pinnrun.problem.printing import written
from pinnrun.problem.probes import probes, probes_on
from pinnrun.problem.sides import built_in, built_in_at, faces_read, is_interior, joined_faces
from pinnrun.problem.structure import equations, system_orders, time_orders
from pinnrun.problem.symbols import DOMAIN, FINAL, INITIAL, INTERFACE, NOWHERE, At, Jump
from pinnrun.problem.terms import OPEN, is_open

_ADD_THE_REST = "No condition is implied. Add the rest."


@dataclass(frozen=True)
class Completeness:
    """`places` has the entry of each place that `conditions` names."""

    problem: Problem
    root: Entry
    places: Mapping[str, Entry]
    say: Callable[[str], None]

    def check(self) -> None:
        self._equations()
        self._time()
        if self.problem.space.dimension:
            self._interface()
            self._boundary()

    def _lacking(self, entry: Entry, fault: str, mend: str, certain: bool = True) -> None:
        """Observations and constraints can stand in for anything, and only training shows whether they do."""
        if self.problem.observations:
            return
        constrained = bool(self._residuals(NOWHERE))
        if certain and not constrained:
            raise entry.fault(f"{fault}.\n{mend}")
        self.say(f"{entry.key}: {fault}. " + ("The constraints must stand in." if constrained else mend))

    def _residuals(self, place: str) -> list[sp.Expr]:
        return [each for term in self.problem.terms if term.place == place for each in term.residuals]

    def _equations(self) -> None:
        problem, stated = self.problem, equations(self.problem)
        everything = problem.expressions(with_outputs=False)
        if not stated and not problem.observations:
            raise self.root["equations"].fault("there are none. Add one, as in `heat: u_t = u_xx`.")
        for field in problem.fields:
            if not any(each.has(*field.components) for each in everything):
                raise self.root["fields"].fault(f"{field.name} is in no equation. Add one for it, or remove it.")
        if len(stated) < len(problem.components) and not problem.observations:
            raise self.root["equations"].fault(
                f"{some(len(stated), 'equation')} cannot settle {len(problem.components)} fields (a complex one "
                "counts twice). Add one, or move a field that is known to `definitions`."
            )

    def _time(self) -> None:
        problem, time = self.problem, self.problem.time
        if time is None or time in problem.periodic:
            return
        # In space, a constraint such as div(v) = 0 does not spare a field its initial state.
        needed = sum(system_orders(problem, time, paired=not problem.space.dimension))
        given = 0
        for place in (INITIAL, FINAL):
            residuals = self._residuals(place)
            local = [each for each in residuals if not each.has(At)]
            given += len(residuals) - len(local) + min(len(local), len(_states(local, time)))
            given += built_in_at(problem, place)
        given += 0 if problem.space.dimension else len(self._residuals(NOWHERE))
        if given >= needed or (INITIAL in self.places and is_open(self.places[INITIAL])):
            return
        states = [(each, k) for each, order in time_orders(problem).items() for k in range(order)]
        stated = _states(self._residuals(INITIAL), time)
        missing = [written(each.diff(time, k)) for each, k in states if (each, k) not in stated]
        self._lacking(
            self.root["conditions"],
            f"the equations need {some(needed, 'condition')} in time, and {are(given)} given",
            f"Under `initial`, give a value for {listed(missing)}.",
        )

    def _interface(self) -> None:
        if not self.problem.space.regions:
            return
        example = written(self.problem.components[0]).partition(".")[0]
        example = f"jump({example}) = 0 and jump(k*dn({example})) = 0"
        if INTERFACE not in self.places:
            raise self.root["conditions"].fault(
                f"nothing says how the regions are joined. Add `interface` conditions, such as {example}."
            )
        # A condition with no jump in it holds on each side.
        given = sum(1 if each.has(Jump) else 2 for each in self._residuals(INTERFACE))
        needed = self._order_across(probes(self.problem, INTERFACE, 32)).max()
        if given < needed and not is_open(self.places[INTERFACE]):
            self._lacking(
                self.places[INTERFACE],
                f"the equations need {some(needed, 'condition')} where regions meet, and {are(given)} given",
                f"Join the values and the fluxes, as in {example}.",
                certain=self._is_plain,
            )

    def _boundary(self) -> None:
        problem, space = self.problem, self.problem.space
        for each in problem.periodic:
            for name in sorted(self.places.keys() & {f"{each}min", f"{each}max"}):
                self.say(f"conditions.{name}: {each} is periodic, so this condition holds on both of its faces")
        bare = space.bare()
        sites = {name: probes_on(problem, space.place(name), 32) for name in bare}
        sites |= {name: probes(problem, name, 32) for name in self.places if name not in (INITIAL, FINAL)}
        sites = {name: site for name, site in sites.items() if not is_interior(site)}
        given = {
            name: len(self._residuals(name)) + built_in(site, -problem.join(site.outward))
            for name, site in sites.items()
        }
        opened = {name for name in sites if name in self.places and is_open(self.places[name])}
        needed, total = self._on_a_line(given, bare) if space.dimension == 1 else (0, 0)
        if space.dimension == 1 and problem.time is None and total + len(self._residuals(NOWHERE)) >= needed:
            return
        bending = np.array([max(orders, default=0) >= 2 for orders in self._orders])
        lacking = [
            name
            for name in bare
            if name not in self._tied and np.any((given[name] == 0) & _across(sites[name].outward, bending))
        ]
        if lacking:
            self._lacking(
                self.root["conditions"],
                f"{listed(lacking)} {'has' if len(lacking) == 1 else 'have'} no condition, which an equation of "
                "second or higher order needs on every boundary",
                f"Give one, such as dn({written(problem.components[0]).partition('.')[0]}) = 0 for no flux. "
                f"On an axis, which needs none, write `{lacking[0]}: {OPEN}`.",
            )
        elif total < needed and not opened:
            self._lacking(
                self.root["conditions"],
                f"the equations need {some(needed, 'condition')} on {listed(list(given))} in all, and "
                f"{are(total)} given",
                _ADD_THE_REST,
                certain=not self._tied and (self._is_plain or problem.time is None or len(problem.components) == 1),
            )
        elif space.dimension > 1:
            for name in [name for name in sites if name not in (*bare, *opened, *self._tied)]:
                self._count_on(name, given[name], self._order_across(sites[name]) // 2)

    def _count_on(self, name: str, given: Array, needed: Array) -> None:
        if np.any(short := given < needed):
            at = int(np.argmax(short))
            self._lacking(
                self.places[name],
                f"the equations need {some(needed[at], 'condition')} on {name}, and {are(given[at])} given",
                _ADD_THE_REST,
                certain=self._is_plain and not self._tied,
            )

    def _on_a_line(self, given: Mapping[str, Array], bare: list[str]) -> tuple[int, int]:
        """The conditions needed and given, which the ends may share in any way."""
        problem, space = self.problem, self.problem.space
        ends = {name: round((space.place if name in bare else space.condition_place)(name).measure) for name in given}
        # Whether a transported field needs a condition depends on which way it flows.
        order = sum(each for each in self._orders[0] if each > 1 or problem.time is None)
        return order * sum(ends.values()) // 2, sum(ends[name] * given[name].min() for name in given)

    @cached_property
    def _orders(self) -> list[list[int]]:
        """The orders of the system along each coordinate of space."""
        return [system_orders(self.problem, each) for each in self.problem.space.symbols]

    @cached_property
    def _is_plain(self) -> bool:
        """Like heat flow or elasticity, with no pressure or transported field to blur the count."""
        return all(order % 2 == 0 for orders in self._orders for order in orders)

    def _order_across(self, site: Evaluator) -> Array:
        return _across(site.outward, np.array([sum(orders) for orders in self._orders]))

    @cached_property
    def _tied(self) -> set[str]:
        """The faces that a point value in a condition reaches, or that periodic `inputs` join."""
        problem = self.problem
        read = [(term.place, at) for term in problem.terms for each in term.residuals for at in each.atoms(At)]
        return joined_faces(problem).union(*(faces_read(problem, *each) for each in read if each[0] != DOMAIN))


def _across(normals: Array, by_axis: Array) -> Array:
    """At each point, the least value among the axes that its normal has a part along."""
    return np.where(abs(normals) > 1e-9, by_axis, by_axis.max()).min(axis=1)


def _states(residuals: Sequence[sp.Expr], time: sp.Symbol) -> set[tuple[sp.Expr, int]]:
    """Each field that the residuals speak of, with the order of its derivative in time."""
    states = set()
    for residual in residuals:
        walk = sp.preorder_traversal(residual)
        for node in walk:
            if isinstance(node, sp.Derivative):
                states.add((node.expr, node.variables.count(time)))
                walk.skip()
            elif isinstance(node, AppliedUndef) and not isinstance(node, Law):
                states.add((node, 0))
    return states
