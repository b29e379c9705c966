"""The wanted columns of a table of cells, whether it came from text or from a workbook."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pinnrun.arrays import Array
from pinnrun.data.cells import is_number, number
from pinnrun.data.columns import Columns
from pinnrun.data.request import Request, short, tidy
from pinnrun.errors import BadInput

TIME_IN_HEADER = re.compile(r" @ (?:.*[ ,;])?t ?= ?([^\s,;]+)")


@dataclass(frozen=True)
class Sheet:
    """`cells` is indexed by the user's row numbers. It has a column for each of `headers`, which may be blank."""

    headers: Sequence[str]
    cells: pd.DataFrame
    decimal: str = "."

    def title(self, column: int) -> str:
        return tidy(self.headers[column]) or f"column {column + 1}"

    def numbers(self, column: int, file: str) -> Array:
        cells = self.cells[column]
        if cells.dtype.kind in "fiuc":
            return cells.to_numpy(complex if cells.dtype.kind == "c" else float)
        values: list[float | complex] = []
        for cell in cells.tolist():
            try:
                values.append(cell if isinstance(cell, float) else number(str(cell), self.decimal))
            except ValueError as fault:
                where = f"{file}, row {cells.index[len(values)]}, column {column + 1}"
                header = f" ('{short(self.headers[column])}')" if self.headers[column] else ""
                raise BadInput(f"{where}{header}: '{short(cell)}' {fault}.") from None
        return np.array(values)


def without_remarks(cells: pd.DataFrame, headers: Sequence[str]) -> pd.DataFrame:
    """Drop empty rows, repeats of the header, and notes under the table."""
    cells = cells.dropna(how="all")
    named = [column for column, header in enumerate(headers) if header]
    if named and all(cells[column].dtype.kind == "O" for column in named):
        cells = cells[~np.all([cells[column] == headers[column] for column in named], axis=0)]
    end = len(cells)
    while end and len(headers) > 1 and len(last := cells.iloc[end - 1].dropna()) == 1:
        if not re.search(r"[^\W\d]{2}", text := str(last.iloc[0])) or is_number(text):
            break
        end -= 1
    return cells.iloc[:end]


def select(sheet: Sheet, request: Request) -> Columns:
    found = request.matches(sheet.headers)
    unnamed = not any(sheet.headers) and not any(request.wanted.values())
    if unnamed and set(request.wanted) == set(request.coordinates):
        filled = [column for column in sheet.cells if sheet.cells[column].notna().any()]
        if len(filled) == len(request.coordinates):
            found = {name: [column] for name, column in zip(request.coordinates, filled, strict=True)}
    if "t" in request.wanted and "t" not in found:
        stamps = {column: TIME_IN_HEADER.search(sheet.headers[column]) for each in found.values() for column in each}
        times = {column: stamp[1] for column, stamp in stamps.items() if stamp and is_number(stamp[1])}
        if times:
            return stack_times(sheet, request, found, {c: number(time, None).real for c, time in times.items()})

    columns = {name: request.only(name, each, sheet.headers) for name, each in found.items()}
    values = {name: sheet.numbers(column, request.file) for name, column in columns.items()}
    headers = {name: sheet.title(column) for name, column in columns.items()}
    for name, label in request.labels().items():
        parts = [f"{label}.re", f"{label}.im"]
        if name not in values and set(parts) <= set(sheet.headers):
            real, imaginary = (sheet.numbers(sheet.headers.index(part), request.file) for part in parts)
            values[name], headers[name] = real + 1j * imaginary, label
    request.require(values, sheet.headers)
    kept = ~np.all([np.isnan(column) for column in values.values()], axis=0)
    rows = sheet.cells.index.to_numpy()[kept]
    values = {name: values[name][kept] for name in request.wanted if name in values}
    return Columns(request.file, values, headers, lambda index: f"{request.file}, row {rows[index]}")


def stack_times(sheet: Sheet, request: Request, found: dict[str, list[int]], time_of: dict[int, float]) -> Columns:
    """COMSOL's column for each time, `u (m) @ t=0.1`, becomes a block of rows for each time."""
    request.require([*found, "t"], sheet.headers)
    times, rows = sorted(set(time_of.values())), sheet.cells.index.to_numpy()
    values, headers = {"t": np.repeat(times, len(rows))}, {"t": "t"}
    for name, columns in found.items():
        blocks = []
        for time in times:
            now = [column for column in columns if time_of.get(column, time) == time]
            blocks.append(
                sheet.numbers(request.only(name, now, sheet.headers), request.file)
                if now
                else np.full(len(rows), np.nan)
            )
        values[name], headers[name] = np.concatenate(blocks), sheet.title(columns[0]).partition(" @ ")[0]

    def locate(index: int) -> str:
        return f"{request.file}, row {rows[index % len(rows)]} at t={times[index // len(rows)]:g}"

    return Columns(request.file, {name: values[name] for name in request.wanted if name in values}, headers, locate)
