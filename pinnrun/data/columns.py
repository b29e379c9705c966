"""The numbers that were read from a file, and where each came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pinnrun.arrays import Array
from pinnrun.data.labels import CASE
from pinnrun.data.request import short
from pinnrun.data.stamps import MICRO, Stamps

MOST_BYTES = 10**9
MOST_ROWS = 20_000_000
# Files round their numbers, most often to seven digits or more.
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Locator:
    """Names an entry as the user would look for it, such as "lab.csv, row 17".

    A table's rows have `numbers`, and are repeated for each of any `times` in its headers. Arrays have a `shape`.
    `chosen` are the entries that were kept, if not all were.
    """

    file: str
    numbers: Array | None = None
    times: Sequence[float] = ()
    shape: Sequence[int] = ()
    chosen: Array | None = None

    def __call__(self, index: int) -> str:
        index = index if self.chosen is None else int(self.chosen[index])
        if len(self.shape) > 1:
            entry = ", ".join(str(along + 1) for along in np.unravel_index(index, self.shape))
            return f"{self.file}, entry ({entry}) counting from 1"
        if self.numbers is None:
            return f"{self.file}, row {index + 1}"
        block, row = divmod(index, len(self.numbers))
        return f"{self.file}, row {self.numbers[row]}" + (f" at t={self.times[block]:g}" if self.times else "")


@dataclass(frozen=True)
class Columns:
    """Vectors of one length, float64 or complex128, with NaN for an empty cell.

    `stamps` says what the seconds of `t` count from, if the file has time stamps.
    `shared` says that there are cases, and that these rows are not those of any one.
    """

    file: str
    values: Mapping[str, Array]
    headers: Mapping[str, str]
    locate: Locator
    stamps: Stamps | None = None
    notes: tuple[str, ...] = ()
    shared: bool = False

    def __len__(self) -> int:
        return len(next(iter(self.values.values())))

    def of_case(self, index: int) -> "Columns":
        """The rows of one case, without the column that says so. Dates count from the earliest among them."""
        rows = np.flatnonzero(self.values[CASE] == index)
        values, stamps = {name: each[rows] for name, each in self.values.items() if name != CASE}, self.stamps
        if stamps and stamps.kind != "clock times" and len(rows):
            first = values["t"].min()
            values["t"] = np.round(values["t"] - first, 6)
            stamps = replace(stamps, zero=stamps.zero + round(first * MICRO))
        return replace(self, values=values, locate=replace(self.locate, chosen=rows), stamps=stamps)

    def where(self, wanted: Mapping[str, float]) -> "Columns":
        """The rows that have these values, without the columns that say so."""
        matching = np.ones(len(self), bool)
        for name, value in wanted.items():
            matching &= np.isclose(self.values[name], value, rtol=_ROUNDING, atol=0)
        rows, earlier = np.flatnonzero(matching), self.locate.chosen
        values = {name: each[rows] for name, each in self.values.items() if name not in wanted}
        return replace(
            self, values=values, locate=replace(self.locate, chosen=rows if earlier is None else earlier[rows])
        )

    def summary(self) -> str:
        rows = f"{len(self):,} row{'s' * (len(self) != 1)}"
        return "; ".join([f"{self.file}: kept {rows}", ", ".join(map(self._range, self.values)), *self.notes])

    def _range(self, name: str) -> str:
        values = self.values[name]
        if not len(known := values[~np.isnan(values)]):
            return f"no {name}"
        label, known = (f"|{name}|", np.abs(known)) if np.iscomplexobj(known) else (name, known)
        notes = [f"from '{short(self.headers[name])}'"] if self.headers[name] != name else []
        if len(known) < len(values):
            notes.append(f"{len(values) - len(known):,} empty")
        return f"{label} in [{known.min():.6g}, {known.max():.6g}]" + (f" ({', '.join(notes)})" if notes else "")
