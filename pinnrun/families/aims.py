"""What a family's interpolation aims at, and when more members are not worth solving."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pinnrun.arrays import Array
from pinnrun.control.stops import StopReason

# Shares of the tolerance: the expected error to aim at, and the most that members' own errors may loosen that to.
_AIM, _LOOSEST = 0.2, 0.33
# An aim is this multiple of a typical member's own error, and a check may find the second multiple of an aim.
_ABOVE_MEMBERS, ABOVE_THE_AIM = 3.0, 3.5
# Members that leave the interpolation less than this share of the tolerance put it out of reach.
_LEAST_ROOM = 0.4
MEMBERS_FOR_A_PARAMETER, MOST_MEMBERS = 400, 1200
# The run has stalled if doubling its members, from at least so many, left this share of an error that was small.
_FEWEST_TO_STALL, _STALLED, _SMALL = 24, 0.7, 0.1


@dataclass(frozen=True)
class Aims:
    """`own` has each member's error."""

    tolerance: float
    own: Sequence[float]

    @property
    def typical(self) -> float:
        return float(np.median(np.minimum(self.own, 1.0)))

    @property
    def within_reach(self) -> bool:
        return self.tolerance - max(self.own) >= _LEAST_ROOM * self.tolerance

    @property
    def expected(self) -> float:
        """For a field or an unknown, before it is checked."""
        aim = max(_AIM * self.tolerance, _ABOVE_MEMBERS * self.typical)
        return min(aim, _LOOSEST * self.tolerance) if self.within_reach else aim

    @property
    def accepted(self) -> float:
        """The same, after its check."""
        return self.tolerance - max(self.own) if self.within_reach else ABOVE_THE_AIM * self.expected

    def of_output(self, own: Array) -> float:
        """Above the members' `own` errors in it, so that one which should be zero asks for nothing."""
        return max(self.expected, _ABOVE_MEMBERS * float(np.median(np.nan_to_num(own, nan=1e9))) if len(own) else 0.0)


def limit_reached(trail: Sequence[Sequence[float]], parameters: int, short_of_aim: bool) -> StopReason | None:
    """`trail` has the members and the expected error of each fit, and NaN for the error of each check that failed."""
    fits = [(members, error) for members, error in trail if not math.isnan(error)]
    if (count := fits[-1][0]) >= min(MEMBERS_FOR_A_PARAMETER * parameters, MOST_MEMBERS):
        return StopReason.MANY_MEMBERS
    early = [error for members, error in fits if _FEWEST_TO_STALL * parameters <= members <= count / 2]
    late = min(error for members, error in fits if members > count / 2)
    return StopReason.NO_GAIN if short_of_aim and early and _STALLED * early[-1] < late < _SMALL else None


def was_refuted(trail: Sequence[Sequence[float]]) -> bool:
    """Whether the last two checks failed. More members then come before the next, whatever is expected."""
    return [math.isnan(error) for _, error in trail[-4:]] == [True, False, True, False]
