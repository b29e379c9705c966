"""sliders.json: enough of a family for a report's script to show any member's outputs and main field."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pinnrun.arrays import Array
from pinnrun.atomic import write_whole
from pinnrun.families.answer import FamilyAnswer
from pinnrun.families.kriging import Kriging
from pinnrun.families.reading import at_designs
from pinnrun.families.response import Response, Samples
from pinnrun.geometry.meshing import boxes_of, fitted_mesh
from pinnrun.problem.model import Problem
from pinnrun.problem.symbols import Whole
from pinnrun.results.figures.cuts import slice_point, time_first
from pinnrun.results.report import SLIDERS

_ON_A_LINE, _ON_A_GRID, _ON_A_SHAPE, _TURN = 301, 61, 31, 0.15
_MOST_OUTPUTS = 20
# What a picture may miss of a member's field and of its shape, and the digits that it is stored with.
_UNSEEN, _DIGITS = 1e-3, 5


def write_sliders(answer: FamilyAnswer, folder: Path) -> None:
    blend, ranges, problem = answer.blend, answer.ranges, answer.family.reference
    axes, points, cells = _canvas(problem)
    carried, part = blend.morph.carrier(points), problem.components[0]
    places = np.array([carried(each[None])[:, axes] for each in blend.designs])
    content = {
        "parameters": [
            {"name": name, "low": low, "high": high, "drawn": drawn}
            for name, low, high, drawn in zip(
                ranges.names, ranges.low, ranges.high, ranges.unit(answer.family.design), strict=True
            )
        ],
        "outputs": _outputs(answer),
        "title": part.func.__name__ + _where(problem, axes),
        "axes": [problem.coordinates[each].name for each in axes],
        "toScale": len(axes) == 2 and problem.time_axis not in axes,
        "cells": cells.tolist(),
        "frame": [[places[..., each].min(), places[..., each].max()] for each in range(len(axes))],
        "places": [_places(answer, places[..., each]) for each in range(len(axes))],
        "field": None,
    }
    if response := blend.of(part).response:
        content["field"] = _plain(response, blend.shapes(part, response, points))
    write_whole(folder / SLIDERS, json.dumps(content, separators=(",", ":")).encode())


def _canvas(problem: Problem) -> tuple[list[int], Array, Array]:
    """One or two axes, and points and cells in the reference. Other axes are cut in the middle, time at its end."""
    axes = list(time_first(problem, problem.space_axes[:2] if len(problem.space_axes) > 1 else range(len(problem.low))))
    if problem.space.dimension == 2 and not problem.space.is_box:
        mesh = fitted_mesh(problem.space, _ON_A_SHAPE, _TURN)
        nodes, cells = mesh.nodes, mesh.cells
    else:
        count = _ON_A_LINE if len(axes) == 1 else _ON_A_GRID
        nodes, cells = boxes_of([np.linspace(problem.low[each], problem.high[each], count) for each in axes])
    points = np.tile(
        np.where(np.arange(len(problem.low)) == problem.time_axis, problem.high, slice_point(problem)), (len(nodes), 1)
    )
    points[:, axes] = nodes
    if problem.space.dimension == 3:
        cells = cells[problem.space.contains(points[:, problem.space_axes], 1e-6)[cells].all(axis=1)]
    return axes, points, cells


def _where(problem: Problem, axes: list[int]) -> str:
    others = [each.name for axis, each in enumerate(problem.coordinates) if axis not in axes]
    words = [f"across {', '.join(name for name in others if name != 't')}"] * bool(set(others) - {"t"})
    return "".join(f", {each}" for each in [*words, *["at the last time"] * ("t" in others)])


def _places(answer: FamilyAnswer, values: Array) -> dict[str, Any]:
    response = _through(answer, values, np.ones(len(values)) * (np.ptp(values) or 1), _UNSEEN / 10)
    return _plain(response, response.shapes(values[response.skeleton]))


def _outputs(answer: FamilyAnswer) -> list[dict[str, Any]]:
    """One that is not interpolated whole is fitted here, at the members. Its ± includes what that misses."""
    probes, found = at_designs(answer.blend, np.vstack([answer.ranges.corners(), answer.ranges.spread(128, 1)])), []
    solved = answer.columns(answer.numbers, at_designs(answer.blend, answer.blend.designs))
    true = answer.columns(answer.numbers, probes, errors=True)
    for name, values in list(solved.items())[:_MOST_OUTPUTS]:
        if np.isfinite(values).all():
            whole = isinstance(part := answer.numbers.get(name), Whole) or part in answer.family.constants
            response = (whole and answer.blend.of(part).response) or _through(
                answer, values[:, None], np.abs(values), 0
            )
            errors = np.hypot(true[f"{name}.error"], response.coefficients(probes.designs)[:, 0] - true[name])
            error = float(
                np.max([*(errors / response.sizes(probes.designs)), 0 if part is None else answer.worst_error(part)])
            )
            found.append(
                {"name": name, "error": error if np.isfinite(error) else None, **_plain(response, np.ones((1, 1)))}
            )
    return found


def _through(answer: FamilyAnswer, values: Array, measures: Array, cut: float) -> Response:
    samples = Samples(values, np.full(values.shape[1], 1 / values.shape[1]), measures, 1.0)
    return Response.fit(answer.ranges, answer.blend.designs, samples, cut, None, True)


def _plain(response: Response, shapes: Array) -> dict[str, Any]:
    """The shapes are made orthonormal first, or rounding them would show."""
    own = np.nan_to_num(shapes[:, 1:] @ response.mixing.T)
    return {
        "scaled": response.scaled,
        "size": _kriging(response.size),
        "mean": _kriging(response.mean),
        "shape": _kriging(response.shape),
        "shapes": own.T.round(_DIGITS).tolist(),
        "count": len(shapes),
    }


def _kriging(kriging: Kriging) -> dict[str, Any]:
    kernel = replace(kriging.kernel, warp=np.where(kriging.kernel.warp == 0, 1e-12, kriging.kernel.warp))
    arrays = {"warp": kernel.warp, "metric": kernel.metric, "places": kriging.places, "weights": kriging.weights}
    return {name: each.tolist() for name, each in (arrays | {"slopes": kriging.slopes}).items()} | {
        "power": kernel.power or 1e-12,
        "cubic": kernel.cubic,
        "linear": kriging.linear,
        "factors": (2 * kriging.trend[:, list(kriging.linear)] - 1).tolist(),
    }
