"""One origin of time for all the time stamps in a problem's files, and for those of the points that it is asked at."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pinnrun.arrays import Array
from pinnrun.data.cells import BadCell
from pinnrun.data.columns import Columns
from pinnrun.data.midnight import earliest, past_midnight
from pinnrun.data.stamps import DAY, MICRO, Stamps, is_stamp, read_stamps, written
from pinnrun.errors import BadInput
from pinnrun.problem.entries import Entry, shown

# Logs of several days that begin within this many seconds of each other are taken to begin on one day.
_TOGETHER = 3600


@dataclass(frozen=True)
class Log:
    """A file's stamps: `length` seconds from the earliest, and the `start` that is given beside it.

    A file that is `shared` by several cases may begin before any of them.
    """

    key: str
    stamps: Stamps
    length: float
    start: Stamps | None
    shared: bool

    @classmethod
    def of(cls, entry: Entry, columns: Columns) -> "Log":
        assert columns.stamps
        start = None
        if entry["start"].given:
            if not is_stamp(text := entry["start"].text()):
                raise entry["start"].fault(f"{shown(text)} is not a time stamp. Write it as 2024-03-13 10:00:00.")
            try:
                seconds, start = read_stamps([text], columns.stamps.day_first)
            except BadCell as fault:
                raise entry["start"].fault(f"{shown(text)} {fault}.") from None
            start = Stamps(start.kind, start.zero + round(seconds[0] * MICRO))
        return cls(entry.key, columns.stamps, float(columns.values["t"].max()), start, columns.shared)


@dataclass
class Clock:
    """`survey` reads the times of every file but the one named. It is called only once a file has stamps."""

    survey: Callable[[str], Iterable[tuple[Entry, Columns]]]
    logs: dict[str, Log] = field(default_factory=dict)
    # For each file with stamps: the origin, and the factor from seconds to the problem's unit.
    used: set[tuple[Stamps, float]] = field(default_factory=set)

    def timed(self, entry: Entry, columns: Columns, coordinates: Sequence[str], factor: float) -> Columns:
        """The columns, with any stamps as seconds since the origin."""
        if columns.stamps is None:
            for key in filter(lambda key: entry[key].given, ("start", "day_first")):
                raise entry[key].fault(f"this is for time stamps, and {columns.file} has none under t. Remove it.")
            return columns
        others = [] if self.logs else list(self.survey(entry.key))
        self.logs |= {each.key: Log.of(each, found) for each, found in others}
        columns = past_midnight(columns, coordinates)
        log = self.logs[entry.key] = Log.of(entry, columns)
        origin, given = self._origin(log)
        self.used.add((origin, factor))
        return _counted(columns, columns.values["t"] + _seconds_after(origin, log, given or log.shared), origin)

    def stored(self) -> dict[str, Any] | None:
        """What `stamped_points` needs, as plain values. None unless all stamps are counted in one way."""
        if len(self.used) != 1:
            return None
        ((origin, factor),) = self.used
        orders = {log.stamps.day_first for log in self.logs.values()} - {None}
        day_first = orders.pop() if len(orders) == 1 else None
        return {"kind": origin.kind, "zero": origin.zero, "factor": factor, "day_first": day_first}

    def _origin(self, log: Log) -> tuple[Stamps, bool]:
        """Also whether it is a `start`."""
        logs = list(self.logs.values())
        starts = {log.start} if log.start else {each.start for each in logs if each.start}
        if len(starts) > 1:
            raise BadInput("it has time stamps and no `start`, and the other files' differ. Give it its own.")
        if not starts:
            return _earliest_stamp([each for each in logs if not each.shared] or logs), False
        (start,) = starts
        dated = [each for each in logs if each.stamps.kind == "dates" and each.start in (start, None)]
        if start.kind == "clock times" and dated:
            first = _together(dated)
            start = Stamps("dates", first.stamps.zero - round(_seconds_after(start, first, True) * MICRO))
        return start, True


def _together(logs: Sequence[Log]) -> Log:
    first = min(logs, key=lambda log: log.stamps.zero)
    return replace(first, length=max((log.stamps.zero - first.stamps.zero) / MICRO + log.length for log in logs))


def _earliest_stamp(logs: Sequence[Log]) -> Stamps:
    dated = [log for log in logs if log.stamps.kind != "clock times"]
    spans = ([_together(dated)] if dated else []) + [log for log in logs if log.stamps.kind == "clock times"]
    firsts = np.array([log.stamps.zero % (DAY * MICRO) for log in spans])
    lengths = np.array([log.length for log in spans])
    chosen = earliest(firsts / MICRO, lengths)
    after = (firsts - firsts[chosen or 0]) % (DAY * MICRO)
    if chosen is None or (len(spans) > 1 and lengths.max() >= DAY and after.max() > _TOGETHER * MICRO):
        raise BadInput(
            f"clock times do not show on which days {spans[0].key} and {spans[-1].key} begin. "
            "Add the dates, or give the time from which t counts, as in `start: 23:30:00`."
        )
    return Stamps(spans[0].stamps.kind, spans[0].stamps.zero - int(after[0]) if dated else int(firsts[chosen]))


def _seconds_after(origin: Stamps, log: Log, given: bool) -> float:
    """When a log begins. If only times of day can be compared, a `start` may lie within the log or before it."""
    kinds, ahead = {origin.kind, log.stamps.kind}, log.stamps.zero - origin.zero
    if len(kinds) > 1 and "dates with a zone" in kinds:
        raise _unlike(log.stamps, origin)
    if "clock times" not in kinds:
        return ahead / MICRO
    after = ahead % (DAY * MICRO) / MICRO
    within = given and DAY - after <= log.length and (log.length < DAY or after > DAY / 2)
    return after - DAY if within else after


def _unlike(stamps: Stamps, origin: Stamps) -> BadInput:
    return BadInput(
        f"its {stamps.kind} cannot be counted from {written(origin.kind, origin.zero)}. "
        "Write all time stamps, and any `start`, alike: all with a date and a zone, or all without."
    )


def _counted(columns: Columns, times: Array, origin: Stamps) -> Columns:
    note = f"t counts from {written(origin.kind, origin.zero)}"
    return replace(columns, values={**columns.values, "t": times}, notes=(*columns.notes, note))


def stamped_points(columns: Columns, stored: Mapping[str, Any] | None, span: tuple[float, float]) -> Columns:
    """Points with time stamps, in the time of a problem that runs over `span` and has `stored` its clock."""
    assert columns.stamps
    if not stored:
        raise BadInput(
            f"{columns.file} has time stamps, but the run's data files gave it no one origin to count them from. "
            "Give t as numbers."
        )
    origin, factor = Stamps(stored["kind"], stored["zero"]), stored["factor"]
    first, last = sorted(end / factor for end in span)
    if columns.stamps.kind != "clock times":
        if columns.stamps.kind != origin.kind:
            raise BadInput(f"{columns.file}: {_unlike(columns.stamps, origin)}")
        seconds = columns.values["t"] + (columns.stamps.zero - origin.zero) / MICRO
    elif origin.kind == "dates with a zone":
        raise BadInput(f"{columns.file}: {_unlike(columns.stamps, origin)}")
    elif last - first < DAY:
        seconds = columns.values["t"] - origin.zero % (DAY * MICRO) / MICRO
        seconds -= DAY * np.round((seconds - (first + last) / 2) / DAY)
    else:
        columns = past_midnight(columns, list(columns.values))
        assert columns.stamps
        if (columns.stamps.zero - origin.zero) % (DAY * MICRO):
            raise BadInput(f"{columns.file}: clock times do not show which day of the run is meant. Give t as numbers.")
        seconds = columns.values["t"]
    return _counted(columns, seconds * factor, origin)
