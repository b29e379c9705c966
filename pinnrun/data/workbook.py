"""Tables in .xlsx workbooks."""

import warnings
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd

from pinnrun.data.cells import decimal_mark
from pinnrun.data.columns import Columns
from pinnrun.data.layout import HEAD_ROWS, Row, find_layout
from pinnrun.data.request import Request, listed, short
from pinnrun.data.sheet import Sheet, select, without_remarks
from pinnrun.errors import BadInput


def load_workbook(path: Path) -> dict[str, list[tuple[Any, ...]]]:
    """The rows of each visible sheet. A formula gives the value that was saved with it."""
    # openpyxl warns of styles and extensions that it would drop on saving.
    with (
        warnings.catch_warnings(action="ignore", category=UserWarning),
        closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
    ):
        visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        for sheet in visible:
            # Some programs record a wrong size, which would cut the table short.
            sheet.reset_dimensions()
        return {sheet.title: list(sheet.values) for sheet in visible}


def select_sheet(book: dict[str, list[tuple[Any, ...]]], request: Request) -> Columns:
    """The columns of the one sheet that has them."""
    tables: dict[str, tuple[Sheet, Request]] = {}
    faults = [BadInput(f"{request.file} has no visible sheet. Unhide the one with the table.")]
    for title, rows in book.items():
        within = replace(request, file=f"{request.file}, sheet '{short(title)}'") if len(book) > 1 else request
        try:
            tables[title] = as_sheet(rows, within), within
        except BadInput as fault:
            faults.append(fault)
    if not tables:
        raise faults[-1]
    fit = {
        title: (request.recognised(sheet.headers), wide_enough(sheet, request)) for title, (sheet, _) in tables.items()
    }
    best = [title for title in tables if fit[title] == max(fit.values())]
    columns = select(*tables[best[0]])
    if len(best) > 1:
        raise BadInput(
            f"{request.file}: the columns could come from any of the sheets {listed(best)}. "
            "Hide the others, or save the one that you mean as a file of its own."
        )
    return columns


def wide_enough(sheet: Sheet, request: Request) -> bool:
    return all(given <= len(sheet.headers) for given in request.wanted.values() if isinstance(given, int))


def as_sheet(rows: list[tuple[Any, ...]], request: Request) -> Sheet:
    spelt = (Row(number, ["" if cell is None else str(cell) for cell in row]) for number, row in enumerate(rows, 1))
    head = list(islice((row for row in spelt if row.width), HEAD_ROWS))
    header, first = find_layout(head, request)
    body = rows[first.number - 1 :]
    headers = [cell.strip() for cell in header.cells] if header else []
    headers += [""] * (max(map(len, body)) - len(headers))
    padded = [[*row, *[None] * (len(headers) - len(row))] for row in body]
    cells = pd.DataFrame(padded, index=range(first.number, len(rows) + 1))
    typed = (cell for row in body[:HEAD_ROWS] for cell in row if isinstance(cell, str))
    return Sheet(headers, without_remarks(cells, headers), decimal_mark(typed, "."))
