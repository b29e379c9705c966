"""Named arrays in .npz and .mat files: columns of one length, or axes with a grid."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np

from pinnrun.arrays import Array
from pinnrun.data.cells import BadCell
from pinnrun.data.columns import MOST_ROWS, Columns, Locator
from pinnrun.data.labels import CASE, case_numbers
from pinnrun.data.request import Request, listed, short
from pinnrun.errors import BadInput


def load_npz(path: Path) -> dict[str, Array]:
    def member(archive: Mapping[str, Array], name: str) -> Array | None:
        try:
            return archive[name]
        except ValueError:
            # Python objects would have to be unpickled. They matter only if they are asked for.
            return None

    with np.load(path, allow_pickle=False) as archive:
        return dict(flattened({name: member(archive, name) for name in archive}))


def load_mat(path: Path) -> dict[str, Array]:
    from scipy.io import loadmat

    contents = loadmat(path, simplify_cells=True)
    return dict(flattened({name: value for name, value in contents.items() if not name.startswith("__")}))


def flattened(contents: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Array]]:
    """The members of a struct or a record array are called `outer.inner`, or `inner` if there is nothing else."""
    for name, value in contents.items():
        if isinstance(value, np.ndarray) and value.dtype.names:
            value = {field: value[field] for field in value.dtype.names}
        if isinstance(value, dict):
            yield from flattened(value, prefix if len(contents) == 1 else f"{prefix}{name}.")
        else:
            yield prefix + name, np.squeeze(np.asarray(None if isinstance(value, list) else value))


def select_variables(variables: Mapping[str, Array], request: Request, axes: Sequence[str] | None) -> Columns:
    names = list(variables)
    if not names:
        raise BadInput(f"{request.file} holds no arrays. Save one for each of {listed(request.wanted)}.")
    only = variables[names[0]]
    if len(names) == 1 and only.ndim == 2 and only.dtype.kind in "fiuc" and axes is None:
        return select_matrix(only, request)
    if any(isinstance(given, int) for given in request.wanted.values()):
        raise BadInput(f"{request.file} holds named arrays, so `columns` takes names, not numbers: {listed(names)}.")
    headers = {name: names[request.only(name, each, names)] for name, each in request.matches(names).items()}
    request.require(headers, names, "array")
    arrays = _with_case_numbers({name: variables[header] for name, header in headers.items()}, request)
    for name, array in arrays.items():
        if array.dtype.kind not in "fiuc":
            raise BadInput(
                f"{request.file}: '{short(headers[name])}' is not a plain array of numbers. Save it as one: "
                "text, cells, sparse matrices and pickled objects are not read."
            )

    shapes = {array.shape for name, array in arrays.items() if array.ndim or name not in request.coordinates}
    if len(shapes) > 1:
        arrays = on_grid(arrays, headers, request, axes)
    elif axes is not None:
        raise BadInput(f"{request.file}: its arrays already have one shape, so `axes` has no use. Remove it.")
    shape = np.broadcast_shapes((1,), *(array.shape for array in arrays.values()))
    if math.prod(shape) > MOST_ROWS:
        raise BadInput(f"{request.file} has {math.prod(shape):,} points, and the limit is {MOST_ROWS:,}. Thin it out.")
    values = {
        name: np.broadcast_to(array, shape).astype(complex if array.dtype.kind == "c" else float, order="C").ravel()
        for name, array in arrays.items()
    }
    return Columns(request.file, values, headers, Locator(request.file, shape=shape))


def _with_case_numbers(arrays: dict[str, Array], request: Request) -> dict[str, Array]:
    if not request.cases or CASE not in arrays or (labels := arrays[CASE]).dtype.kind == "O":
        return arrays
    cells = (labels.astype(str) if labels.dtype.kind == "S" else np.real_if_close(labels)).ravel()
    try:
        return arrays | {CASE: case_numbers(cells, request.cases).reshape(labels.shape)}
    except BadCell as fault:
        raise BadInput(f"{request.file}, entry {fault.index + 1}: '{short(cells[fault.index])}' {fault}.") from None


def select_matrix(matrix: Array, request: Request) -> Columns:
    """A lone matrix is a table with no header."""
    blank = [""] * matrix.shape[1]
    found = request.matches(blank) or request.in_order(range(len(blank)))
    request.require(found, blank)
    table = matrix[:, [column for (column,) in found.values()]].astype(complex if matrix.dtype.kind == "c" else float)
    rows = np.flatnonzero(~np.isnan(table).all(axis=1))
    values = _with_case_numbers(dict(zip(found, table[rows].T.copy(), strict=True)), request)
    headers = {name: f"column {column + 1}" for name, (column,) in found.items()}
    return Columns(request.file, values, headers, Locator(request.file, rows + 1))


def on_grid(
    arrays: dict[str, Array], headers: dict[str, str], request: Request, axes: Sequence[str] | None
) -> dict[str, Array]:
    """The arrays, shaped so that they broadcast to the first field's grid."""
    lengths = {name: len(arrays[name]) for name in request.coordinates if name in arrays and arrays[name].ndim == 1}
    fields = [name for name in arrays if name not in request.coordinates or arrays[name].ndim > 1]
    sizes = listed(f"{headers[name]} is {'×'.join(map(str, array.shape)) or 1}" for name, array in arrays.items())
    candidates = list(permutations(lengths))
    if axes is not None:
        candidates = [tuple(name for name in axes if name in lengths or name not in request.coordinates)]
        if sorted(candidates[0]) != sorted(lengths) or not fields:
            raise BadInput(
                f"{request.file}: `axes: [{listed(axes)}]` must give the order of a grid's axes, "
                f"naming each of {listed(lengths)} once ({sizes})."
            )
    orders = {}
    for name in fields:
        fitting = [order for order in candidates if tuple(lengths[axis] for axis in order) == arrays[name].shape]
        if not fitting:
            raise BadInput(
                f"{request.file}: the sizes do not fit{f' `axes: [{listed(axes)}]`' if axes else ''}: {sizes}. "
                "Save columns of one length, or a vector for each coordinate and a grid with an axis for each."
            )
        if len(fitting) > 1:
            choices = " or ".join(f"`axes: [{listed(order)}]`" for order in fitting[:2])
            raise BadInput(
                f"{request.file}: the order of the axes of '{short(headers[name])}' is ambiguous, as {sizes}. "
                f"Give it beside `columns`, first axis first, such as {choices}."
            )
        orders[name] = fitting[0]
    grid = orders[fields[0]] if fields else tuple(lengths)
    shaped = {name: arrays[name].transpose([order.index(axis) for axis in grid]) for name, order in orders.items()}
    shaped |= {name: arrays[name].reshape([-1 if axis == name else 1 for axis in grid]) for name in lengths}
    return arrays | shaped
