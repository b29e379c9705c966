"""The loop of a family's run: solve members, interpolate, find the worst, and check it by fresh solves."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from pinnrun.arrays import Array
from pinnrun.branches.form import as_eigenproblem
from pinnrun.control.stops import StopReason
from pinnrun.errors import BadInput, Breakdown
from pinnrun.families.aims import ABOVE_THE_AIM, Aims, limit_reached, was_refuted
from pinnrun.families.audit import Miss, judged_parts, misses_at, output_parts, with_doubt, worst_between
from pinnrun.families.blend import Blend
from pinnrun.families.comparison import Comparison
from pinnrun.families.crew import MOST_WORKERS, Crew
from pinnrun.families.member import Member
from pinnrun.families.modes import expected_eigenvalue, followed
from pinnrun.families.morph import Morph
from pinnrun.families.search import Search
from pinnrun.families.solving import SHARE, MemberSolver
from pinnrun.families.state import FamilyState
from pinnrun.families.surprises import surprises
from pinnrun.problem.family import Family
from pinnrun.settings import Settings

# Of the tolerance, what a skeleton may miss.
_CUT = 0.03
# A round adds this share to the members. One in so many of them is placed without regard to the interpolation.
_GROWTH, _LONELY = 0.2, 5
# Kernels are sought afresh whenever the members have grown by this factor.
_RETUNED = 1.4
# Once the fields are there, outputs may take so many times their members. Until then their aims are so much looser.
_FOR_OUTPUTS, _LATER = 2.0, 100
# The weights of a steady member that may take a gigabyte to solve.
_LARGE = 15_000


class FamilyDriver:
    def __init__(
        self, family: Family, settings: Settings, say: Callable[[str], None], state: FamilyState | None
    ) -> None:
        self.family, self.settings, self._say = family, settings, say
        self.tolerance: float = settings.tolerance or Settings.tolerance or 0.0
        self.morph = Morph(family, state.mesh) if state else Morph.of(family)
        self._comparison, self._solver = Comparison(family, self.morph), MemberSolver(family, settings)
        self.judged, self._outputs = judged_parts(family), output_parts(family)
        self._judged_parts = [part for own in self.judged.values() for part in own]
        self.follows_mode = as_eigenproblem(family.drawn) is not None
        self._crew: Crew | None = None
        self.members: list[Member] = []
        self.blend: Blend | None = None
        self.expected: dict[str, float] = {}
        self._misses: dict[Member, dict[str, Miss]] = {}
        self._queue = list(family.first_designs)
        self._trail: list[Sequence[float]] = []
        self.checking, self._tuned, self._arrived, self.refusal = False, 0, 0, ""
        self.ending: StopReason | None = None
        self.done = False
        # Whoever keeps the time sets these: what is left, what a member takes on average, and the longest step.
        self.seconds_left, self.seconds_for_a_member, self.longest_step = math.inf, 0.0, 0.0
        if state:
            self._take_up(state)

    def state(self) -> FamilyState:
        blend = self.blend
        return FamilyState(
            members=[each.state for each in self.members],
            queue=list(self._queue),
            used=len(blend.members) if blend else 0,
            fitted=blend.fitted if blend else {},
            cut=_CUT * self.tolerance,
            mesh=self.morph.mesh,
            checking=self.checking,
            tuned=self._tuned,
            trail=list(self._trail),
            arrived=self._arrived,
            ending=self.ending,
        )

    @property
    def fresh(self) -> list[Member]:
        """The members that judge the answer."""
        return self.members[len(self.blend.members) :] if self.blend and self.checking else []

    @property
    def drawn(self) -> list[Member]:
        """That member, if it is solved."""
        return [each for each in self.members if np.array_equal(each.design, self.family.design)][:1]

    @property
    def is_checked(self) -> bool:
        return self.checking and not self._queue

    @property
    def checks(self) -> int:
        return 4 + len(self.family.ranges)

    def step(self) -> dict[str, float] | None:
        """Solves a member or makes a fit, and then gives a row for the history. It may be cancelled."""
        short = self.seconds_left < (self.checks + 1) * self.seconds_for_a_member + self.longest_step
        if short and not self.checking and self._has_first_members:
            self._queue, self.ending = [], StopReason.OUT_OF_TIME
        if self._queue:
            self._solve(self._queue[0])
            return None
        return self._judge() if self.checking else self._plan()

    def share_out(self, cores: int) -> None:
        """From now on, members are solved side by side if they can be.

        Each mode starts from those before it, synthetic data are this process's, and a large member needs the memory.
        """
        drawn, weights = self.family.drawn, len(self.members[0].solution.approximation.vector)
        apart = not self.follows_mode and not any(each.synthetic for each in drawn.observations)
        if self._crew is None and apart and cores > 1 and (weights < _LARGE or drawn.time is not None):
            self._crew = Crew(self.family, self.settings, self._solver, min(cores, MOST_WORKERS))

    def close(self) -> None:
        if self._crew:
            self._crew.close()

    def stop(self, reason: StopReason, at_once: bool) -> None:
        """Unless it must be `at_once`, the members so far are first made into an answer, and that is checked."""
        self.ending, self.done = reason, at_once or not self._has_first_members

    @property
    def _has_first_members(self) -> bool:
        return len(self.members) >= len(self.family.first_designs)

    def conclude(self) -> None:
        """Takes in the members that no check needs, and sets the errors by those that it has."""
        if not self.checking and self.members and len(self.members) > len(self.blend.members if self.blend else ()):
            self._fit(afresh=False)
        if self.blend:
            self.expected = self.expected or self._search(self.blend).worst
            for name, fitted in [each for each in self.blend.fitted.items() if each[0] in self.expected]:
                self.blend.fitted[name] = with_doubt(fitted, self.misses(name), self._aims.typical, self.between(name))

    def misses(self, name: str) -> list[Miss]:
        for member in self.fresh:
            if member not in self._misses and self.blend:
                self._misses[member] = dict(misses_at(self.blend, member, [*self._judged_parts, *self._outputs]))
        return [self._misses[each][name] for each in self.fresh if name in self._misses[each]]

    def between(self, name: str) -> float:
        """The interpolation's error in one part, at the worst member."""
        return worst_between(self.expected.get(name, math.inf), self.misses(name))

    def between_in(self, name: str) -> float:
        """The same in all the parts of a field or an unknown."""
        return math.hypot(*(self.between(str(each)) for each in self.judged[name]))

    def _take_up(self, state: FamilyState) -> None:
        """Members that are too rough for a tighter tolerance are solved again."""
        self.members = [Member(self.family, each) for each in state.members]
        self._queue = list(state.queue)
        if state.cut != _CUT * self.tolerance or state.ending is StopReason.BAD_MEMBER:
            rough = [each for each in self.members if each.state.solve_error > SHARE * self.tolerance]
            self.members = [each for each in self.members if each not in rough]
            self._queue[:0] = [each.design for each in rough]
            return
        if state.used:
            self.blend = Blend(self._comparison, self.members[: state.used], state.cut, state.fitted)
        self._tuned, self._trail, self._arrived = state.tuned, list(state.trail), state.arrived
        if state.checking and state.ending is not StopReason.OUT_OF_TIME:
            self.checking, self.ending = True, state.ending

    def _solve(self, design: Array) -> None:
        follows = self.follows_mode and bool(self.members)
        try:
            if follows:
                member = self._solver.solve(design, expected_eigenvalue(self.members, design))
            else:
                member = self._crew.solve(self._queue) if self._crew else self._solver.solve(design)
        except (BadInput, Breakdown) as error:
            if not self.members:
                raise
            named = f"in the member with {self.family.ranges.worded(design)},"
            return self._refuse(design, " ".join(str(error).removeprefix(named).split()))
        if not member.state.answers or not member.solution.reached(member.problem.high[None])[0]:
            return self._refuse(design, " ".join(each.text for each in member.state.findings))
        found = (
            followed(self.members, member, self.morph) if follows and member.state.status != "unreliable" else member
        )
        if not isinstance(found, Member):
            return self._queue.insert(0, found)
        self.members.append(found)
        self._queue.pop(0)
        if found.state.status == "unreliable":
            self._end(StopReason.BAD_MEMBER)

    def _refuse(self, design: Array, why: str) -> None:
        self.refusal = f"the member with {self.family.ranges.worded(design)}: {why}"
        self._end(StopReason.BAD_MEMBER)

    def _end(self, reason: StopReason) -> None:
        self.ending, self.done = reason, True
        self.checking &= reason is not StopReason.BAD_MEMBER

    def _fit(self, afresh: bool) -> Search:
        last, blend = self.blend, Blend(self._comparison, self.members, _CUT * self.tolerance, {})
        for part in (*self._judged_parts, *self._outputs):
            blend.fit(part, last.fitted.get(str(part)) if last else None, afresh)
        search = self._search(blend)
        self.blend, self.expected, self._misses = blend, search.worst, {}
        self._tuned = len(self.members) if afresh else self._tuned
        return search

    def _search(self, blend: Blend) -> Search:
        # The verdict is the fields', so they are served first.
        later = 1 if self._arrived else _LATER
        aims = {str(part): self._aims.expected for part in self._judged_parts}
        aims |= {str(part): later * self._aims.of_output(blend.of(part).own) for part in self._outputs}
        responses = {name: response for name in aims if (response := blend.fitted[name].response)}
        return Search(self.family.ranges, blend.designs, responses, aims)

    @property
    def _aims(self) -> Aims:
        return Aims(self.tolerance, [each.state.solve_error for each in self.members])

    def _outputs_are_within(self, multiple: float, errors: Callable[[str], float]) -> bool:
        """Of their aims. They always are once they have had their share of members."""
        assert self.blend is not None
        if self._arrived and len(self.members) >= _FOR_OUTPUTS * self._arrived:
            return True
        aims = {str(part): self._aims.of_output(self.blend.of(part).own) for part in self._outputs}
        return all(errors(name) <= multiple * aim for name, aim in aims.items() if name in self.expected)

    def _plan(self) -> dict[str, float]:
        count = len(self.members)
        search = self._fit(afresh=count >= _RETUNED * self._tuned and self.ending is None)
        worst = max(self.expected.get(str(part), 0.0) for part in self._judged_parts)
        there = worst <= self._aims.expected
        self._arrived = self._arrived or count * there
        self._trail.append([count, worst])
        ready = there and self._outputs_are_within(1, self.expected.__getitem__) and not was_refuted(self._trail)
        if not ready:
            self.ending = self.ending or limit_reached(self._trail, len(self.family.ranges), not there)
        self.checking = ready or self.ending is not None
        wanted = self.checks if self.checking else max(2, round(_GROWTH * count))
        lonely = wanted // 3 if self.checking else (wanted + len(self._trail) % _LONELY) // _LONELY
        self._queue = search.neediest(wanted - lonely, whole=self.checking)
        self._queue += search.loneliest(lonely, self._queue)
        if self.checking:
            self._queue += surprises(self.family, np.array([each.design for each in self.members]), self.tolerance)
            more = len(self._queue)
            self._say(f"{count} members leave about {worst:.1e}. Checking that on {more} more, the worst among them.")
        return {"step": count, "estimated_error": worst}

    def _judge(self) -> dict[str, float]:
        assert self.blend is not None
        self.expected = self.expected or self._search(self.blend).worst
        worst = max(each.measured for part in self._judged_parts for each in self.misses(str(part)))
        fields = max(map(self.between_in, self.judged)) <= self._aims.accepted
        if fields and self._outputs_are_within(ABOVE_THE_AIM, self.between):
            self._end(StopReason.REACHED if self._aims.within_reach else StopReason.NO_GAIN)
        elif self.ending is not None:
            self._end(self.ending)
        else:
            self._say(f"The worst of those was {worst:.1e} off. Going on with them.")
            self.checking, self._tuned = False, 0
            self._trail.append([len(self.members), math.nan])
        return {"step": len(self.members), "checked_error": worst}
