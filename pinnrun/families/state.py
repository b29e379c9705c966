"""All that a family's run needs to go on, and the answer within it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pinnrun.arrays import Array
from pinnrun.control.stops import StopReason
from pinnrun.families.blend import Blend, Fitted
from pinnrun.families.comparison import Comparison
from pinnrun.families.member import Member, MemberState
from pinnrun.families.morph import Morph
from pinnrun.families.moving_mesh import MovingMesh
from pinnrun.problem.family import Family


@dataclass(frozen=True, eq=False)
class FamilyState:
    """The answer is made of the first `used` members. While `checking`, the rest are fresh ones that judge it.

    `trail` has the members and the worst expected error of each fit, and `arrived` the members when that first met
    its aim. `ending` is why the check in hand is the last.
    """

    members: Sequence[MemberState]
    queue: Sequence[Array]
    used: int
    fitted: Mapping[str, Fitted]
    cut: float
    mesh: MovingMesh | None
    checking: bool
    tuned: int
    trail: Sequence[Sequence[float]]
    arrived: int
    ending: StopReason | None


def blend_of(family: Family, state: FamilyState) -> Blend:
    """A run that stopped before its first fit has one made from whatever members it has."""
    members = [Member(family, each) for each in state.members[: state.used or None]]
    return Blend(Comparison(family, Morph(family, state.mesh)), members, state.cut, state.fitted)
