"""A solution in a file: on a mesh as .vtu for ParaView, and on a regular grid as .npz or .csv."""

from __future__ import annotations

import zipfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pinnrun.arrays import Array
from pinnrun.data.writer import write_csv
from pinnrun.errors import BadInput
from pinnrun.geometry.roots import lattice
from pinnrun.problem.files import data_files
from pinnrun.results.destination import check_destination, writing
from pinnrun.results.predict import tabulate, tabulate_cases
from pinnrun.results.quantities import case_indices, inside, quantities, quantities_in
from pinnrun.results.vectors import vectors_in, vectors_of
from pinnrun.results.vtu import MeshWriter

if TYPE_CHECKING:
    from pinnrun.problem.model import Case, Problem
    from pinnrun.training.solution import Solution

MOST_POINTS = 10_000_000
FRAMES = 21
# By the number of the mesh's axes.
RESOLUTION = {1: 1001, 2: 201, 3: 41}


def export(
    problem: Problem, solution: Solution, path: Path, resolution: int | None = None, case: str | None = None
) -> list[Path]:
    """Returns the files written, `path` first. Without a `case`, all are written: as rows of a CSV, or as `T.hot`."""
    chosen = list(range(len(problem.cases))) if case is None else [int(case_indices(problem, case, "--case"))]
    suffix, cases = path.suffix.lower(), [problem.cases[index] for index in chosen]
    if suffix not in (".vtu", ".npz", ".csv"):
        raise BadInput(f"{path}: export writes .vtu, .npz, .csv or .onnx. End the name in one of these.")
    # Time is an axis of the mesh where the picture stays flat, and else a series of frames.
    mesh_axes = problem.space_axes if len(problem.space_axes) > 1 else list(range(len(problem.coordinates)))
    if suffix == ".vtu" and len(mesh_axes) > 3:
        raise BadInput(f"{path}: a .vtu mesh has at most 3 space coordinates, not {len(mesh_axes)}. Use .npz or .csv.")
    series = suffix == ".vtu" and len(mesh_axes) < len(problem.coordinates)
    frames = [path.with_name(f"{path.stem}_{frame:02d}.vtu") for frame in range(FRAMES - 1)]
    files = [path, path.with_suffix(".pvd"), *frames] if series else [path]
    for file in files:
        # The user named only the first, so a link among the others is not theirs to follow.
        if file != path and file.is_symlink():
            raise BadInput(f"{file} is a link, and is left as it is. Choose another name for the series.")
        check_destination(file, data_files(problem.source["spec"]))
    resolution = _resolution(problem, len(mesh_axes), resolution, max(len(cases), 1))
    asked = _of_cases(cases, lambda each: quantities_in(problem, each)) if cases else quantities(problem)
    if suffix == ".vtu":
        vectors = _of_cases(cases, vectors_in) if cases else vectors_of(problem)
        writer = MeshWriter(problem, solution, mesh_axes, resolution, asked, vectors)
        if series:
            writer.write_series(files[1], [*frames, path])
        else:
            writer.write(path)
        return files
    ticks = [
        np.linspace(low, high, resolution if axis in mesh_axes else FRAMES)
        for axis, (low, high) in enumerate(zip(problem.low, problem.high, strict=True))
    ]
    points = lattice(ticks)
    kept = inside(problem, points)
    if not kept.any():
        raise BadInput(f"{path}: no point of the grid lies in the domain. Raise --resolution.")
    if suffix == ".npz":
        columns = tabulate(problem, solution, points, asked)
        grids = {name: column.reshape([len(tick) for tick in ticks]) for name, column in columns.items()}
        _write_npz(path, grids | {each.name: tick for each, tick in zip(problem.coordinates, ticks, strict=True)})
        return files
    if chosen:
        which = np.repeat(chosen, kept.sum())
        columns = tabulate_cases(problem, solution, np.tile(points[kept], (len(chosen), 1)), which)
    else:
        columns = tabulate(problem, solution, points[kept])
    with writing(path) as scratch:
        write_csv(scratch, columns)
    return files


def _of_cases(cases: Sequence[Case], own: Callable[[Case], Mapping[str, Any]]) -> dict[str, Any]:
    return {name if len(cases) == 1 else case.named(name): each for case in cases for name, each in own(case).items()}


def _resolution(problem: Problem, axes: int, asked: int | None, cases: int) -> int:
    frames = 1 if axes == len(problem.coordinates) else FRAMES
    most = int((MOST_POINTS / frames / cases) ** (1 / axes))
    resolution = min(most, RESOLUTION.get(axes, max(2, int(1e5 ** (1 / axes))))) if asked is None else asked
    if not 2 <= resolution <= most:
        raise BadInput(f"--resolution {resolution} is out of range. This problem takes 2 to {most} points to an axis.")
    return resolution


def _write_npz(path: Path, arrays: Mapping[str, Array]) -> None:
    # np.savez takes the names as keywords, so a field called `file` would collide with its own.
    with writing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)
