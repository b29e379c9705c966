"""The one reader of users' numbers, for observations, tables, references and the points of `predict`."""

import csv
import zipfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from pinnrun.data.columns import MOST_BYTES, Columns
from pinnrun.data.request import Request, short
from pinnrun.data.variables import load_mat, load_npz, select_variables
from pinnrun.errors import BadInput

Contents = TypeVar("Contents")

ARRAYS = (".npz", ".mat")
UNREAD_FORMATS = frozenset(
    {".xls", ".xlsb", ".ods", ".npy", ".pkl", ".pickle", ".pt", ".h5", ".hdf5", ".parquet", ".json", ".zip", ".gz"}
)


def read_columns(
    source: Any,
    wanted: Mapping[str, str | int | None],
    *,
    coordinates: Sequence[str],
    optional: Sequence[str] = (),
    axes: Sequence[str] | None = None,
    reserved: Iterable[str] = (),
    day_first: bool | None = None,
    cases: Sequence[str] = (),
) -> Columns:
    """Read the wanted columns of a text table, an .xlsx workbook, or the arrays of an .npz or .mat file.

    A `source` that is no Path is a DataFrame, or arrays by name.
    `wanted` maps a name to a header, a column number from 1, or None for the header of that name. The names in
    `optional` are read if the file has them. Those in `coordinates` must be real and never empty, and are the axes
    of a grid; `axes` gives their order where the sizes leave it open. A header in `reserved` is not taken for a
    name in another letter case. The column of `t` may hold time stamps, whose order `day_first` gives.
    The column of `case` holds the names of any `cases`, and is read as their indices.
    """
    wanted = {**wanted, **{name: None for name in optional if name not in wanted}}
    may_lack = frozenset(name for name in optional if wanted[name] is None)
    coordinates = tuple(name for name in coordinates if name in wanted)
    title = short(source.name, 80) if isinstance(source, Path) else f"the {type(source).__name__}"
    request = Request(title, wanted, coordinates, may_lack, frozenset(reserved), day_first, tuple(cases))
    if not isinstance(source, Path):
        from pinnrun.data.in_memory import select_in_memory

        return checked(select_in_memory(source, request, axes), request)
    try:
        check_file(source, request.file)
        return checked(read_any(source, request, axes), request)
    except OSError as fault:
        raise BadInput(f"{short(source, 300)} cannot be read: {fault.strerror}. Check the path.") from None


def may_have_stamps(source: Any) -> bool:
    if isinstance(source, Path):
        return source.suffix.lower() not in ARRAYS
    from pinnrun.data.in_memory import is_frame

    return is_frame(source)


def check_file(path: Path, file: str) -> None:
    size = path.stat().st_size
    if not path.is_file():
        raise BadInput(f"{short(path, 300)} is not a file. Give the path of a table.")
    if not size:
        raise BadInput(f"{file} is empty, and has no numbers. Save the table again.")
    if path.suffix.lower() in UNREAD_FORMATS:
        raise BadInput(f"{file}: {path.suffix} files are not read. Save it as CSV, .xlsx, .npz or .mat.")
    if path.suffix.lower() in (".xlsx", ".xlsm", ".npz"):
        size = load(unpacked_size, path, "Save it again as that type, or as CSV.")
    if size > MOST_BYTES:
        raise BadInput(f"{file} holds {size / 1e9:.1f} GB, and the limit is {MOST_BYTES / 1e9:g} GB. Thin it out.")


def unpacked_size(path: Path) -> int:
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())


def load(loader: Callable[[Path], Contents], path: Path, mend: str) -> Contents:
    try:
        return loader(path)
    except Exception as fault:  # A damaged file surfaces from these libraries as almost any exception.
        raise BadInput(
            f"{short(path.name, 80)} cannot be read as {path.suffix}: {short(fault, 120).rstrip('.')}. {mend}"
        ) from None


def read_any(path: Path, request: Request, axes: Sequence[str] | None) -> Columns:
    suffix = path.suffix.lower()
    if suffix == ".npz":
        return select_variables(load(load_npz, path, "Save it again with numpy.savez."), request, axes)
    if suffix == ".mat":
        return select_variables(load(load_mat, path, "Save it again with MATLAB's save -v7."), request, axes)
    if axes is not None:
        raise BadInput(f"{request.file} is a table, and `axes` is only for a grid in .npz or .mat. Remove it.")
    if suffix in (".xlsx", ".xlsm"):
        from pinnrun.data.workbook import load_workbook, select_sheet

        return select_sheet(load(load_workbook, path, "Save it again as .xlsx, or as CSV."), request)
    from pinnrun.data.selection import select
    from pinnrun.data.text import read_text

    try:
        return select(read_text(path, request), request)
    except csv.Error as fault:
        raise BadInput(f"{request.file} is not a table: {fault}. Look for an unmatched quote.") from None


def checked(columns: Columns, request: Request) -> Columns:
    """Refuse values that no caller can use, and leave out optional columns with nothing in them."""
    kept = {}
    for name, values in columns.values.items():
        column = f"'{short(columns.headers[name])}'"
        faults = {"is infinite. Write a finite number, or remove the row": np.isinf(values)}
        if name in request.coordinates:
            faults[f"is empty, but every row needs its {short(name)}. Fill it in, or remove the row"] = np.isnan(values)
            faults[f"is complex, but {short(name)} is a coordinate. Write a real number"] = values.imag != 0
            values = values.real
        for fault, rows in faults.items():
            if rows.any():
                raise BadInput(f"{columns.locate(int(rows.argmax()))}: {column} {fault}.")
        if not np.isnan(values).all():
            kept[name] = values
        elif name not in request.optional or not len(values):
            raise BadInput(
                f"{columns.file}: {column} has no numbers. Fill it in, or choose another column. "
                "If it holds formulas, open the file in a spreadsheet and save it."
            )
    return replace(columns, values=kept, headers={name: columns.headers[name] for name in kept})
