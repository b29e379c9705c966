"""The numbers that were read from a file, and where each came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pinnrun.arrays import Array
from pinnrun.data.request import short
from pinnrun.data.stamps import Stamps

MOST_BYTES = 10**9
MOST_ROWS = 20_000_000


@dataclass(frozen=True)
class Locator:
    """Names an entry as the user would look for it, such as "lab.csv, row 17".

    A table's rows have `numbers`, and are repeated for each of any `times` in its headers. Arrays have a `shape`.
    """

    file: str
    numbers: Array | None = None
    times: Sequence[float] = ()
    shape: Sequence[int] = ()

    def __call__(self, index: int) -> str:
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
    """

    file: str
    values: Mapping[str, Array]
    headers: Mapping[str, str]
    locate: Locator
    stamps: Stamps | None = None
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(next(iter(self.values.values())))

    def summary(self) -> str:
        rows = f"{len(self):,} row{'s' * (len(self) != 1)}"
        return "; ".join([f"{self.file}: kept {rows}", ", ".join(map(self._range, self.values)), *self.notes])

    def _range(self, name: str) -> str:
        values = self.values[name]
        known = values[~np.isnan(values)]
        label, known = (f"|{name}|", np.abs(known)) if np.iscomplexobj(known) else (name, known)
        notes = [f"from '{short(self.headers[name])}'"] if self.headers[name] != name else []
        if len(known) < len(values):
            notes.append(f"{len(values) - len(known):,} empty")
        return f"{label} in [{known.min():.6g}, {known.max():.6g}]" + (f" ({', '.join(notes)})" if notes else "")
