"""Why a run ends."""

from enum import StrEnum


class StopReason(StrEnum):
    """Each value is the `stop_reason` of metrics.json. An optimizer that is stuck gives its own words."""

    REACHED = "reached the tolerance"
    NO_GAIN = "it was no longer gaining"
    TOO_LARGE = "the patches reached their largest size"
    FULL = "the windows reached their largest size"
    MANY_MEMBERS = "the family reached its most members"
    BAD_MEMBER = "a member could not be solved"
    NO_WINDOW = "no further window could be solved"
    SHOCK = "the solution has a shock"
    NOISE = "the noise of the observations allows no more"
    NOT_UNIQUE = "the problem has no unique solution"
    TOOK_STEPS = "took its steps"
    STUCK = "the optimizer was stuck"
    OUT_OF_TIME = "reached max_seconds"
