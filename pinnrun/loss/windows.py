"""How time is cut into windows."""

import math

import numpy as np

from pinnrun.arrays import Array
from pinnrun.errors import BadInput
from pinnrun.problem.model import Problem
from pinnrun.settings import ScheduleSettings

# Two times are the same within this share of the whole interval.
SLACK = 1e-6
# What time_march starts with when it is given no count.
_WINDOWS = 4
# Periods of a wave that one network learns, and how many of them make the fastest window.
_MOST_PERIODS, _PERIODS_IN_A_WINDOW = 3.0, 1.5
# The windows that are planned at a time, and the shortest that a network gets, as a share of the whole interval.
_MOST_PLANNED, SHORTEST = 256, 1e-9


def time_range(problem: Problem) -> tuple[float, float]:
    axis = problem.time_axis
    return (0.0, 0.0) if axis is None else (float(problem.low[axis]), float(problem.high[axis]))


def first_edges(problem: Problem, schedule: ScheduleSettings) -> list[float]:
    """From the start of time to its end. A list of edges may leave those two out."""
    start, end = time_range(problem)
    windows = schedule.windows or (_WINDOWS if schedule.name == "time_march" else 1)
    if isinstance(windows, int):
        return np.linspace(start, end, windows + 1).tolist()
    slack = SLACK * (end - start)
    if windows[0] < start - slack or windows[-1] > end + slack:
        raise BadInput(f"schedule.windows: the edges {list(windows)} must lie in t = [{start:g}, {end:g}].")
    return [start, *(edge for edge in windows if start + slack < edge < end - slack), end]


def edges_for_waves(problem: Problem, periods: float) -> list[float]:
    windows = 1 if periods <= _MOST_PERIODS else math.ceil(periods / _PERIODS_IN_A_WINDOW)
    # So many periods are rather those of a fast wave that nothing excites. A stall will show if windows are needed.
    return np.linspace(*time_range(problem), 1 + (windows if windows <= _MOST_PLANNED else 1)).tolist()


def halved(edges: list[float], first: int) -> list[float]:
    """The edges with each window from the `first` on cut in two."""
    rest = np.array(edges[first:])
    return [*edges[:first], *np.sort(np.concatenate([rest, (rest[1:] + rest[:-1]) / 2])).tolist()]


def planned(edges: list[float], first: int, length: float, breaks: Array) -> list[float]:
    """The edges with windows of at most `length` from the `first` on, even between the `breaks`.

    Only so many are planned, and the last takes the rest of time.
    """
    start, end, ahead = edges[first], edges[-1], [edges[first]]
    for stop in (*breaks[breaks > start + SHORTEST * (end - edges[0])], end):
        count, last = math.ceil((stop - ahead[-1]) / length - SLACK) or 1, ahead[-1]
        ahead += [last + (stop - last) * index / count for index in range(1, min(count, _MOST_PLANNED))]
        if len(ahead) >= _MOST_PLANNED:
            return [*edges[:first], *ahead[:_MOST_PLANNED], end]
        ahead.append(float(stop))
    return [*edges[:first], *ahead]
