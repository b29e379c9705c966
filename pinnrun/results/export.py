"""A solution on a regular grid: .vtu for ParaView, .npz for NumPy, .csv for the rest."""

from __future__ import annotations

import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree import ElementTree

import numpy as np

from pinnrun.arrays import Array
from pinnrun.data.writer import write_csv
from pinnrun.errors import BadInput
from pinnrun.problem.files import data_files
from pinnrun.results.destination import check_destination, writing
from pinnrun.results.predict import tabulate, tabulate_cases
from pinnrun.results.quantities import case_indices, inside, quantities_in

if TYPE_CHECKING:
    from pinnrun.problem.model import Problem
    from pinnrun.training.solution import Solution

MOST_POINTS = 10_000_000
FRAMES = 21
# By the number of the mesh's axes.
RESOLUTION = {1: 1001, 2: 201, 3: 41}
# Each cell's corners in the order that VTK expects.
CELLS: dict[int, tuple[str, list[tuple[int, ...]]]] = {
    1: ("line", [(0,), (1,)]),
    2: ("quad", [(0, 0), (1, 0), (1, 1), (0, 1)]),
    3: ("hexahedron", [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0), (0, 0, 1), (1, 0, 1), (1, 1, 1), (0, 1, 1)]),
}


def export(
    problem: Problem, solution: Solution, path: Path, resolution: int | None = None, case: str | None = None
) -> list[Path]:
    """Returns the files written, `path` first. Without a `case`, all are written: as rows of a CSV, or as `T.hot`."""
    chosen = list(range(len(problem.cases))) if case is None else [int(case_indices(problem, case, "--case"))]
    suffix = path.suffix.lower()
    if suffix not in (".vtu", ".npz", ".csv"):
        raise BadInput(f"{path}: export writes .vtu, .npz or .csv. End the name in one of these.")
    # Time is an axis of the mesh where the picture stays flat, and else a series of frames.
    mesh_axes = problem.space_axes if len(problem.space_axes) > 1 else list(range(len(problem.coordinates)))
    if suffix == ".vtu" and len(mesh_axes) not in CELLS:
        raise BadInput(f"{path}: a .vtu mesh has at most 3 space coordinates, not {len(mesh_axes)}. Use .npz or .csv.")
    series = suffix == ".vtu" and len(mesh_axes) < len(problem.coordinates)
    frames = [path.with_name(f"{path.stem}_{frame:02d}.vtu") for frame in range(FRAMES - 1)]
    files = [path, path.with_suffix(".pvd"), *frames] if series else [path]
    for file in files:
        # The user named only the first, so a link among the others is not theirs to follow.
        if file != path and file.is_symlink():
            raise BadInput(f"{file} is a link, and is left as it is. Choose another name for the series.")
        check_destination(file, data_files(problem.source["spec"]))
    ticks = _ticks(problem, mesh_axes, resolution, max(len(chosen), 1))
    points = np.stack(np.meshgrid(*ticks, indexing="ij"), axis=-1).reshape(-1, len(ticks))
    kept = inside(problem, points)
    if not kept.any():
        raise BadInput(f"{path}: no point of the grid lies in the domain. Raise --resolution.")
    if suffix == ".csv":
        if chosen:
            which = np.repeat(chosen, kept.sum())
            columns = tabulate_cases(problem, solution, np.tile(points[kept], (len(chosen), 1)), which)
        else:
            columns = tabulate(problem, solution, points[kept])
        with writing(path) as scratch:
            write_csv(scratch, columns)
        return files
    asked = {
        name if len(chosen) == 1 else problem.cases[index].named(name): expression
        for index in chosen
        for name, expression in quantities_in(problem, problem.cases[index]).items()
    }
    columns = tabulate(problem, solution, points, asked or None)
    grids = {name: column.reshape([len(tick) for tick in ticks]) for name, column in columns.items()}
    if suffix == ".npz":
        _write_npz(path, grids | {each.name: tick for each, tick in zip(problem.coordinates, ticks, strict=True)})
    elif series:
        _write_series(problem, files[1], [*frames, path], grids, mesh_axes)
    else:
        _write_vtu(problem, path, grids, mesh_axes)
    return files


def _ticks(problem: Problem, mesh_axes: Sequence[int], resolution: int | None, cases: int) -> list[Array]:
    frames = 1 if len(mesh_axes) == len(problem.coordinates) else FRAMES
    most = int((MOST_POINTS / frames / cases) ** (1 / len(mesh_axes)))
    if resolution is None:
        resolution = min(most, RESOLUTION.get(len(mesh_axes), max(2, int(1e5 ** (1 / len(mesh_axes))))))
    if not 2 <= resolution <= most:
        raise BadInput(f"--resolution {resolution} is out of range. This problem takes 2 to {most} points to an axis.")
    return [
        np.linspace(low, high, resolution if axis in mesh_axes else FRAMES)
        for axis, (low, high) in enumerate(zip(problem.low, problem.high, strict=True))
    ]


def _write_npz(path: Path, arrays: Mapping[str, Array]) -> None:
    # np.savez takes the names as keywords, so a field called `file` would collide with its own.
    with writing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)


def _write_vtu(problem: Problem, path: Path, grids: Mapping[str, Array], mesh_axes: Sequence[int]) -> None:
    """`grids` has an array for each column, with a dimension for each of the mesh's axes."""
    import meshio

    points = np.column_stack([grids[coordinate.name].ravel() for coordinate in problem.coordinates])
    shape = next(iter(grids.values())).shape
    index = np.arange(len(points)).reshape(shape)
    kind, corners = CELLS[len(shape)]
    cells = np.column_stack([index[tuple(slice(1, None) if up else slice(-1) for up in c)].ravel() for c in corners])
    cells = cells[inside(problem, points)[cells].all(axis=1)]
    # The centre finds a hole or a slit that passes between the corners.
    cells = cells[inside(problem, (points[cells[:, 0]] + points[cells.max(axis=1)]) / 2)]
    if not len(cells):
        raise BadInput(f"{path}: no cell of the grid lies in the domain. Raise --resolution.")
    used, renumbered = np.unique(cells, return_inverse=True)
    positions = np.zeros((len(used), 3))
    positions[:, : len(mesh_axes)] = points[used][:, mesh_axes]
    # meshio writes in the locale's encoding, so a name such as θ goes as XML's character references.
    values = {name.encode("ascii", "xmlcharrefreplace").decode(): grid.ravel()[used] for name, grid in grids.items()}
    with writing(path) as scratch:
        meshio.Mesh(positions, [(kind, renumbered.reshape(cells.shape))], point_data=values).write(scratch, "vtu")


def _write_series(
    problem: Problem, listing: Path, frames: Sequence[Path], grids: Mapping[str, Array], mesh_axes: Sequence[int]
) -> None:
    """The .pvd file `listing` gives every frame with its time."""
    root = ElementTree.Element("VTKFile", type="Collection", version="0.1")
    collection = ElementTree.SubElement(root, "Collection")
    for number, frame in enumerate(frames):
        at_time = {name: grid.take(number, problem.time_axis) for name, grid in grids.items()}
        _write_vtu(problem, frame, at_time, mesh_axes)
        ElementTree.SubElement(collection, "DataSet", timestep=str(at_time["t"].flat[0]), file=frame.name)
    with writing(listing) as scratch:
        ElementTree.ElementTree(root).write(scratch, "utf-8", xml_declaration=True)
