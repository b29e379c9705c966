"""The columns that a problem reads from data files, kept so that it can be built again without those files."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pinnrun.arrays import Array
from pinnrun.errors import suggestion
from pinnrun.problem.entries import Entry, shown

Wanted = Mapping[str, str | int | None]


@dataclass(frozen=True)
class Rows:
    values: Mapping[str, Array]
    locate: Callable[[int], str]


@dataclass(frozen=True)
class Sources:
    """`kept` holds the columns of each entry that has been read, under its key."""

    say: Callable[[str], None]
    kept: dict[str, Any] = field(default_factory=dict)

    def read(self, entry: Entry, wanted: Wanted, *, coordinates: Sequence[str], optional: Sequence[str] = ()) -> Rows:
        if entry.key in self.kept:
            return Rows(self.kept[entry.key], lambda index: f"row {index + 1}")
        from pinnrun.data.reader import read_columns

        axes = [axis.choice(coordinates, "a coordinate") for axis in entry["axes"].elements()] or None
        path = Path(entry["source"].text())
        with entry.blamed():
            columns = read_columns(path, wanted, coordinates=coordinates, optional=optional, axes=axes)
        self.say(f"{entry.key}: {columns.summary()}")
        self.kept[entry.key] = dict(columns.values)
        return Rows(columns.values, columns.locate)


def column_choices(columns: Entry) -> dict[str, str | int | None]:
    """Our name for each column, and its header or number. In a list, each name is its own header."""
    if isinstance(columns.value, list):
        return {item.text(): None for item in columns.elements()}
    for _, entry in columns.items():
        if isinstance(entry.value, bool) or not isinstance(entry.value, str | int) or entry.value in ("", 0):
            raise entry.fault(f"got {shown(entry.value)}, but this takes a column's header, or its number from 1.")
    return {name: entry.value for name, entry in columns.items()}


def per_column(entry: Entry, names: Sequence[str], wanted: Wanted) -> dict[str, Entry]:
    """The entries of a mapping whose keys are columns, by our name or by the file's header."""
    by_header = {str(header): name for name, header in wanted.items() if header is not None}
    result = {}
    for key, item in entry.items():
        name = key if key in names else by_header.get(key)
        if name not in names:
            raise entry.fault(f"{shown(key)} is not one of its columns. {suggestion(key, names)}")
        result[str(name)] = item
    return result


def scaled(
    values: Mapping[str, Array], wanted: Wanted, factor: Entry, read_number: Callable[[Entry], float]
) -> dict[str, Array]:
    result = dict(values)
    for name, entry in per_column(factor, list(values), wanted).items():
        if (multiplier := read_number(entry)) == 0:
            raise entry.fault("a factor of zero would wipe out the column. Give the ratio of the units.")
        result[name] = values[name] * multiplier
    return result
