"""The columns that a problem reads from data files, kept so that it can be built again without those files."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from pinnrun.data.columns import Columns, Locator
from pinnrun.data.midnight import past_midnight
from pinnrun.data.reader import ARRAYS, read_columns
from pinnrun.errors import suggestion
from pinnrun.problem.clock import Clock, stamped_points
from pinnrun.problem.entries import NAME, Entry, shown
from pinnrun.problem.files import SYNTHETIC
from pinnrun.problem.model import Problem

Wanted = Mapping[str, str | int | None]

# What may stand beside a `source` that is a file.
FILE_KEYS = ("columns", "factor", "axes", "start", "day_first")


@dataclass(frozen=True)
class Sources:
    """`kept` holds the columns of each entry that has been read, under its key and before any `factor`.
    `origins` says where in its file each was, which a problem stored by format 1 does not know.

    With `all_hold`, every table keeps its end values, as in a stored problem from before `ends` was a key.
    """

    say: Callable[[str], None]
    clock: Clock
    kept: dict[str, Any] = field(default_factory=dict)
    all_hold: bool = False
    origins: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, stored: Mapping[str, Any], say: Callable[[str], None]) -> "Sources":
        """From a problem's `source`."""
        clock = Clock(partial(_stamped_files, Entry("", stored["spec"])))
        return cls(say, clock, dict(stored["data"]), not stored.get("ends_stated"), dict(stored.get("origins", {})))

    def stored(self) -> dict[str, Any]:
        return {
            "data": self.kept,
            "clock": self.clock.stored(),
            "ends_stated": not self.all_hold,
            "origins": self.origins,
        }

    def read(
        self,
        entry: Entry,
        wanted: Wanted,
        read_number: Callable[[Entry], float],
        *,
        coordinates: Sequence[str],
        optional: Sequence[str] = (),
        reserved: Sequence[str] = (),
    ) -> Columns:
        """The columns after `factor`."""
        if entry.key in self.kept:
            origin = self.origins.get(entry.key, {"headers": {}, "rows": {"file": entry.key}})
            columns = Columns(entry.key, self.kept[entry.key], origin["headers"], Locator(**origin["rows"]))
            return _scaled(columns, _factors(entry, columns, wanted, read_number))
        with entry.blamed():
            columns = _read_file(entry, wanted, coordinates, optional, reserved)
            factors = _factors(entry, columns, wanted, read_number)
            columns = self.clock.timed(entry, columns, coordinates, factors.get("t", 1.0))
        self.kept[entry.key] = dict(columns.values)
        self.origins[entry.key] = {"headers": dict(columns.headers), "rows": dict(vars(columns.locate))}
        columns = _scaled(columns, factors)
        self.say(f"{entry.key}: {columns.summary()}")
        return columns


def _read_file(
    entry: Entry, wanted: Wanted, coordinates: Sequence[str], optional: Sequence[str], reserved: Sequence[str] = ()
) -> Columns:
    return read_columns(
        Path(entry["source"].text()),
        wanted,
        coordinates=coordinates,
        optional=optional,
        axes=[axis.choice(coordinates, "a coordinate") for axis in entry["axes"].elements()] or None,
        reserved=reserved,
        day_first=entry["day_first"].flag() if entry["day_first"].given else None,
    )


def _stamped_files(root: Entry, but: str) -> Iterator[tuple[Entry, Columns]]:
    """Read without the problem's names, whose values may themselves come from a table."""
    coordinates = [name for name, _ in root["coordinates"].items()]
    files = [(entry, coordinates) for _, entry in root["observations"].items()]
    files += [(root["reference"], coordinates)] * isinstance(root["reference"].value, Mapping)
    files += [(entry, re.findall(NAME, key)[1:]) for key, entry in root["tables"].items()]
    for entry, axes in files:
        source = entry["source"].text() if entry["source"].given else SYNTHETIC
        if entry.key != but and "t" in axes and source != SYNTHETIC and Path(source).suffix.lower() not in ARRAYS:
            with entry.blamed():
                if (columns := _read_file(entry, column_choices(entry["columns"]), axes, axes)).stamps:
                    yield entry, past_midnight(columns, axes)


def read_points(problem: Problem, path: Path) -> Columns:
    """A column for each coordinate, with any time stamps counted as in the problem's own files."""
    names, clock = [each.name for each in problem.coordinates], problem.source.get("clock")
    reserved = [*(each.name for each in problem.fields), *(each.name for each in problem.unknowns), *problem.outputs]
    day_first = clock["day_first"] if clock else None
    columns = read_columns(path, dict.fromkeys(names), coordinates=names, reserved=reserved, day_first=day_first)
    if columns.stamps and (axis := problem.time_axis) is not None:
        return stamped_points(columns, clock, (problem.low[axis], problem.high[axis]))
    return columns


def column_choices(columns: Entry) -> dict[str, str | int | None]:
    """Our name for each column, and its header or number. In a list, each name is its own header."""
    if isinstance(columns.value, list):
        return {item.text(): None for item in columns.elements()}
    for _, entry in columns.items():
        if isinstance(entry.value, bool) or not isinstance(entry.value, str | int) or entry.value in ("", 0):
            raise entry.fault(f"got {shown(entry.value)}, but this takes a column's header, or its number from 1.")
    return {name: entry.value for name, entry in columns.items()}


def per_column(entry: Entry, names: Sequence[str], wanted: Wanted) -> dict[str, Entry]:
    """The entries of a mapping whose keys are columns, by our name or by the file's header.

    `T` also stands for each of the sensors `T(0.25, t)` and `T(0.75, t)` that has no entry of its own.
    """
    own: dict[str, Entry] = {}
    shared: dict[str, Entry] = {}
    for key, item in entry.items():
        if key in names:
            own[key] = item
        elif by_header := [name for name in names if key == str(wanted.get(name))]:
            own |= dict.fromkeys(by_header, item)
        elif sensors := [name for name in names if re.fullmatch(rf"{re.escape(key)} ?\(.*\)", name)]:
            shared |= dict.fromkeys(sensors, item)
        else:
            raise entry.fault(f"{shown(key)} is not one of its columns. {suggestion(key, names)}")
    return shared | own


def _factors(entry: Entry, columns: Columns, wanted: Wanted, read_number: Callable[[Entry], float]) -> dict[str, float]:
    factors = {}
    for name, item in per_column(entry["factor"], list(columns.values), wanted).items():
        factors[name] = read_number(item)
        if factors[name] == 0:
            raise item.fault("a factor of zero would wipe out the column. Give the ratio of the units.")
    return factors


def _scaled(columns: Columns, factors: Mapping[str, float]) -> Columns:
    scaled = {name: columns.values[name] * factor for name, factor in factors.items()}
    return replace(columns, values={**columns.values, **scaled})
