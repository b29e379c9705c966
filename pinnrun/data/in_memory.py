"""Tables that are given from Python: a DataFrame, or arrays by name."""

import datetime
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from pinnrun.arrays import Array
from pinnrun.data.columns import MOST_ROWS, Columns
from pinnrun.data.layout import Row
from pinnrun.data.request import Request, short
from pinnrun.data.selection import select
from pinnrun.data.sheet import Sheet
from pinnrun.data.variables import flattened, select_variables
from pinnrun.errors import BadInput


def is_frame(table: Any) -> bool:
    """Arrays that hold dates or text are read as one too, and so are Series, which go by their indices."""
    if isinstance(table, Mapping):
        return all(map(is_frame, table.values())) or any(
            each.dtype.kind in "MmO" and each.ndim == 1 for each in _arrays(table).values()
        )
    return type(table).__module__.partition(".")[0] == "pandas"


def select_in_memory(table: Any, request: Request, axes: Sequence[str] | None) -> Columns:
    if not is_frame(table):
        named = table if isinstance(table, Mapping) else {"array": table}
        return select_variables(dict(flattened(_arrays(named))), request, axes)
    if axes is not None:
        raise BadInput(f"{request.file} is a table, and `axes` is only for arrays on a grid. Remove it.")
    return select(_sheet(table, request.file), request)


def _arrays(named: Mapping[Any, Any]) -> dict[str, Array]:
    found = {}
    for name, values in named.items():
        try:
            values = values.detach().cpu() if hasattr(values, "detach") else values
            found[str(name)] = np.asarray(np.ma.filled(values.astype(float), np.nan) if np.ma.isMA(values) else values)
        except ValueError:
            raise BadInput(f"'{short(name)}' is not an array: its rows differ in length.") from None
    return found


def _sheet(table: Any, title: str) -> Sheet:
    """As text, so that it is read as a workbook's table is, with its time stamps and its cases."""
    import pandas as pd

    try:
        frame = pd.DataFrame(table)
    except ValueError as error:
        raise BadInput(f"{title} makes no table: {error}.") from None
    if not 0 < len(frame) <= MOST_ROWS or not len(frame.columns):
        raise BadInput(
            f"{title} has {len(frame):,} rows of {len(frame.columns)} columns. Give 1 to {MOST_ROWS:,} rows."
        )
    counted = pd.api.types.is_integer_dtype(frame.index) and frame.index.name is None
    levels = [(name or "index", frame.index.to_frame().iloc[:, at]) for at, name in enumerate(frame.index.names)]
    columns = [*levels * (not counted), *frame.items()]
    headers, cells = zip(*(pair for name, column in columns for pair in _as_text(str(name), column)), strict=True)
    rows = list(zip(*cells, strict=True))
    numbers = frame.index.tolist() if counted else list(range(len(frame)))
    return Sheet(
        Row(-1, headers), Row(0, max(rows[:100], key=lambda row: sum(map(bool, row)))), rows, numbers, [], None
    )


def _as_text(header: str, column: Any) -> Iterator[tuple[str, list[str]]]:
    from pinnrun.data.workbook import spelt

    if column.dtype.kind == "c":
        for suffix, part in ((".re", np.real), (".im", np.imag)):
            yield from _as_text(header + suffix, type(column)(part(column.to_numpy())))
        return

    def text(cell: Any) -> str:
        if isinstance(cell, datetime.datetime):
            return cell.isoformat()
        return spelt(cell.total_seconds() if isinstance(cell, datetime.timedelta) else cell)

    yield (
        header,
        ["" if empty else text(cell) for cell, empty in zip(column.tolist(), column.isna().tolist(), strict=True)],
    )
