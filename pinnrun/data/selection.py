"""The wanted columns of a sheet, as numbers."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from pinnrun.arrays import Array
from pinnrun.data.cells import EMPTY, UNSIGNED, BadCell, as_lines, numbers, plain
from pinnrun.data.columns import Columns, Locator
from pinnrun.data.labels import CASE, case_numbers
from pinnrun.data.layout import SAMPLE
from pinnrun.data.request import Request, listed, short, tidy
from pinnrun.data.rows import RowChecks
from pinnrun.data.sheet import Sheet
from pinnrun.data.stamps import CLOCK, DATE, Stamps, is_stamp, read_stamps
from pinnrun.data.thousands import ungrouped
from pinnrun.data.units import SECONDS
from pinnrun.errors import BadInput

TIME_IN_HEADER = re.compile(rf" @ (?:.*[ ,;])?(?:t|Time) ?= ?([+-]?(?i:{UNSIGNED})) ?([^\s,;]*)")


def select(sheet: Sheet, request: Request) -> Columns:
    headers = sheet.headers
    found = request.matches(headers)
    if not sheet.header:
        filled = {column for row in sheet.rows[:SAMPLE] for column, cell in enumerate(row) if cell.strip()}
        found = found or request.in_order(sorted(filled))
    parts = {
        name: [headers.index(f"{label}.{part}") for part in ("re", "im")]
        for name, label in request.labels.items()
        if name not in found and {f"{label}.re", f"{label}.im"} <= set(headers)
    }
    used = {column for each in (*found.values(), *parts.values()) for column in each}
    times = _times_in(headers, used, request.file) if "t" in request.wanted and "t" not in found else {}
    request.require([*found, *parts, *["t"] * bool(times)], headers)
    RowChecks(sheet, used, len(request.numbered) < len(found) + len(parts), request.file).run()
    cells = _Cells(sheet, request)
    columns = _by_time(cells, found, times) if times else _by_row(cells, found, parts)
    among = sum(sheet.numbers[0] < row.number and len(row.numbers) > 1 for row in sheet.comments)
    return replace(
        columns,
        values={name: columns.values[name] for name in request.wanted if name in columns.values},
        notes=(f"{among:,} commented out",) if among else (),
    )


class _Cells:
    """Reads a sheet's columns, and names the place of a cell that is at fault."""

    def __init__(self, sheet: Sheet, request: Request) -> None:
        self.sheet, self.request = sheet, request
        self.sample = as_lines([cell for row in sheet.rows[: 5 * SAMPLE] for cell in row[:SAMPLE]])

    def numbers(self, column: int, name: str = "") -> Array:
        cells = self.sheet.column(column)
        with self._blamed(column, cells):
            if name == CASE and self.request.cases:
                return case_numbers(cells, self.request.cases)
            if _has_stamps(cells):
                first = next(index for index, cell in enumerate(cells) if is_stamp(cell))
                raise BadCell(first, "is a date or a time of day, which only the time t can be. Choose another column")
            return numbers(ungrouped(cells, self.sample, self.sheet.delimiter))

    def times(self, column: int) -> tuple[Array, Stamps | None, str]:
        """The values, what they count from if they are stamps, and their header."""
        sheet = self.sheet
        if not _has_stamps(row[column] for row in sheet.rows if len(row) > column):
            return self.numbers(column), None, sheet.title(column)
        cells = sheet.column(column)
        # Loggers often write the date and the time of day in two columns.
        dates, clocks = (
            [each for each, cell in sheet.typical.filled.items() if pattern.fullmatch(_without_midnight(cell))]
            for pattern in (DATE, CLOCK)
        )
        pair = [column]
        if column in clocks and dates:
            pair = [min(dates, key=lambda each: abs(each - column + 0.5)), column]
        elif column in dates and column + 1 in clocks:
            pair = [column, column + 1]
        if len(pair) > 1:
            both = zip(*map(sheet.column, pair), strict=True)
            cells = [f"{_without_midnight(date)} {clock}" if clock.strip() else "" for date, clock in both]
        with self._blamed(column, cells):
            return *read_stamps(cells, self.request.day_first), "' and '".join(map(sheet.title, pair))

    @contextmanager
    def _blamed(self, column: int, cells: list[str]) -> Iterator[None]:
        try:
            yield
        except BadCell as fault:
            where = f"{self.request.file}, row {self.sheet.numbers[fault.index]}, column {column + 1}"
            header = f" ('{short(self.sheet.title(column))}')" if self.sheet.header else ""
            raise BadInput(f"{where}{header}: '{short(cells[fault.index].strip())}' {fault}.") from None


def _has_stamps(cells: Iterable[str]) -> bool:
    return is_stamp(next((cell for cell in cells if plain(cell) not in EMPTY), ""))


def _without_midnight(cell: str) -> str:
    """A workbook keeps a date as that day's midnight."""
    return plain(cell).removesuffix("t00:00:00")


def _by_row(cells: _Cells, found: Mapping[str, list[int]], parts: Mapping[str, list[int]]) -> Columns:
    sheet, request = cells.sheet, cells.request
    values, headers, stamps = {}, {}, None
    for name, rivals in found.items():
        column = rivals[0] if len(rivals) == 1 else request.only(name, rivals, sheet.headers)
        if name == "t":
            values[name], stamps, headers[name] = cells.times(column)
        else:
            values[name], headers[name] = cells.numbers(column, name), sheet.title(column)
    for name, (real, imaginary) in parts.items():
        values[name], headers[name] = cells.numbers(real) + 1j * cells.numbers(imaginary), request.labels[name]
    kept = ~np.all([np.isnan(column) for column in values.values()], axis=0)
    rows = np.array(sheet.numbers)[kept]
    values = {name: column[kept] for name, column in values.items()}
    return Columns(request.file, values, headers, Locator(request.file, rows), stamps)


def _times_in(headers: list[str], columns: set[int], file: str) -> dict[int, float]:
    """The times in COMSOL's headers, such as `u (m) @ t=0.1`. Where their units differ, they are in seconds."""
    found = {column: time for column in columns if (time := TIME_IN_HEADER.search(tidy(headers[column])))}
    times = dict(zip(found, numbers([time[1] for time in found.values()]).tolist(), strict=False))
    units = {time[2] for column, time in found.items() if times[column]}
    if len(units) < 2:
        return times
    if units - SECONDS.keys():
        raise BadInput(
            f"{file}: the times in its headers have different units ({listed(sorted(units))}). Export them in one."
        )
    return {column: time * SECONDS.get(found[column][2], 1) for column, time in times.items()}


def _by_time(cells: _Cells, found: Mapping[str, list[int]], time_of: Mapping[int, float]) -> Columns:
    """A column for each time becomes a block of rows for each time."""
    sheet, request = cells.sheet, cells.request
    times, rows, titles = sorted(set(time_of.values())), sheet.numbers, sheet.headers
    values, headers = {"t": np.repeat(times, len(rows))}, {"t": "t"}
    for name, columns in found.items():
        read = {column: cells.numbers(column, name) for column in columns}
        blocks = []
        for time in times:
            now = [column for column in columns if time_of.get(column, time) == time]
            blocks.append(read[request.only(name, now, titles)] if now else np.full(len(rows), np.nan))
        values[name], headers[name] = np.concatenate(blocks), sheet.title(columns[0]).partition(" @ ")[0]
    return Columns(request.file, values, headers, Locator(request.file, np.array(rows), times))
