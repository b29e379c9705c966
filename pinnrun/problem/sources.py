"""The columns that a problem reads from data files, kept so that it can be built again without those files."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from pinnrun.data.columns import Columns, Locator
from pinnrun.data.labels import CASE
from pinnrun.data.midnight import past_midnight
from pinnrun.data.reader import may_have_stamps, read_columns
from pinnrun.errors import suggestion
from pinnrun.problem.clock import Clock
from pinnrun.problem.entries import NAME, Entry, shown
from pinnrun.problem.files import IN_MEMORY, SYNTHETIC
from pinnrun.problem.user_functions import UserFunction

Wanted = Mapping[str, str | int | None]

# What may stand beside a `source` that is a file.
FILE_KEYS = ("columns", "factor", "axes", "start", "day_first", CASE)


@dataclass(frozen=True)
class Files:
    """Reads files for one `case` among `cases`, if there are any. `seen` spares the others from reading them again.

    `in_memory` has the tables that were given from Python, by their `source`.
    """

    case: str = ""
    cases: tuple[str, ...] = ()
    seen: dict[tuple[Any, ...], Columns] = field(default_factory=dict)
    in_memory: Mapping[str, Any] = field(default_factory=dict)

    def source(self, entry: Entry) -> Any:
        text = entry["source"].text()
        if text.startswith(IN_MEMORY) and text not in self.in_memory:
            raise entry["source"].fault("this table was given from Python, and only its own run has it. Name a file.")
        return self.in_memory[text] if text in self.in_memory else Path(text)

    def read(
        self, entry: Entry, wanted: Wanted, coordinates: Sequence[str], optional: Sequence[str], reserved: Sequence[str]
    ) -> Columns:
        labels = [CASE] * bool(self.cases)
        if (asked := (entry.key, tuple(wanted), tuple(optional))) not in self.seen:
            self.seen[asked] = read_columns(
                self.source(entry),
                wanted,
                coordinates=[*labels, *coordinates],
                optional=[*labels, *optional],
                axes=[axis.choice([*labels, *coordinates], "a coordinate") for axis in entry["axes"].elements()]
                or None,
                reserved=reserved,
                day_first=entry["day_first"].flag() if entry["day_first"].given else None,
                cases=self.cases,
            )
        columns = self.seen[asked]
        if self.cases and CASE in columns.values:
            return columns.of_case(self.cases.index(self.case))
        return replace(columns, shared=len(self.cases) > 1 and not entry[CASE].given)


@dataclass(frozen=True)
class Sources:
    """`kept` holds the columns of each entry that has been read, under its key and before any `factor`.

    `origins` says where in its file each was, which a problem stored by format 1 does not know.
    With `all_hold`, every table keeps its end values, as in a stored problem from before `ends` was a key.
    Cases share all of this but the clock, and through `tables` those tables that are the same in each.
    """

    say: Callable[[str], None]
    clock: Clock
    files: Files
    kept: dict[str, Any]
    origins: dict[str, Any]
    all_hold: bool
    functions: Mapping[str, UserFunction]
    tables: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls, stored: Mapping[str, Any], say: Callable[[str], None], in_memory: Mapping[str, Any] | None = None
    ) -> "Sources":
        """From a problem's `source`."""
        files, origins = Files(stored.get(CASE, ""), in_memory=in_memory or {}), dict(stored.get("origins", {}))
        clock = Clock(partial(_stamped_files, Entry("", stored["spec"]), files))
        return cls(
            say, clock, files, dict(stored["data"]), origins, not stored.get("ends_stated"), stored.get("functions", {})
        )

    def for_case(self, name: str, cases: Sequence[str], spec: Mapping[str, Any]) -> "Sources":
        files = replace(self.files, case=name, cases=tuple(cases))
        return replace(self, files=files, clock=Clock(partial(_stamped_files, Entry("", spec), files)))

    def stored(self) -> dict[str, Any]:
        return {
            "data": self.kept,
            "clock": self.clock.stored(),
            "ends_stated": not self.all_hold,
            "origins": self.origins,
            "functions": self.functions,
        }

    def key(self, entry: Entry) -> str | None:
        """Under which its columns are kept, if they are."""
        return next((key for key in (self._own(entry), entry.key) if key in self.kept), None)

    def _own(self, entry: Entry) -> str:
        return f"{entry.key}, case {self.files.case}" if self.files.case else entry.key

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
        """The columns after `factor`. They have no rows if the file has none for this case."""
        if key := self.key(entry):
            origin = self.origins.get(key, {"headers": {}, "rows": {"file": key}, "shared": False})
            columns = Columns(
                key, self.kept[key], origin["headers"], Locator(**origin["rows"]), shared=origin["shared"]
            )
            return _scaled(columns, _factors(entry, columns, wanted, read_number))
        with entry.blamed():
            columns = self.files.read(entry, wanted, coordinates, optional, reserved)
            factors = _factors(entry, columns, wanted, read_number)
            if len(columns):
                columns = self.clock.timed(entry, columns, coordinates, factors.get("t", 1.0))
        key = entry.key if columns.shared and not columns.stamps else self._own(entry)
        self.kept[key] = dict(columns.values)
        self.origins[key] = {
            "headers": dict(columns.headers),
            "rows": dict(vars(columns.locate)),
            "shared": columns.shared,
        }
        columns = _scaled(columns, factors)
        if len(columns):
            self.say(f"{key}: {columns.summary()}")
        return columns


def _stamped_files(root: Entry, files: Files, but: str) -> Iterator[tuple[Entry, Columns]]:
    """Read without the problem's names, whose values may themselves come from a table."""
    coordinates = [name for name, _ in root["coordinates"].items()]
    entries = [(entry, coordinates) for _, entry in root["observations"].items()]
    entries += [(root["reference"], coordinates)] * isinstance(root["reference"].value, Mapping)
    entries += [(entry, re.findall(NAME, key)[1:]) for key, entry in root["tables"].items()]
    for entry, axes in entries:
        source = entry["source"].text() if entry["source"].given else SYNTHETIC
        if entry.key != but and "t" in axes and source != SYNTHETIC and may_have_stamps(files.source(entry)):
            with entry.blamed():
                columns = files.read(entry, column_choices(entry["columns"]), axes, axes, ())
                if columns.stamps and len(columns):
                    yield entry, past_midnight(columns, axes)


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
