"""Lines and planes through the domain, on which a solution is drawn."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import combinations
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from pinnrun.arrays import Array
from pinnrun.geometry.roots import lattice
from pinnrun.problem.symbols import Over
from pinnrun.results.figures.body import body_of
from pinnrun.results.figures.choices import read_choices
from pinnrun.results.figures.panels import WIDE, Image, Panel, Series, broken_line
from pinnrun.results.quantities import SLACK, inside, spread_over

if TYPE_CHECKING:
    import sympy as sp

    from pinnrun.geometry.space import Space
    from pinnrun.problem.model import Problem
    from pinnrun.results.figures.view import RunView

LINE_POINTS = 801
PLANE_POINTS = 128
SPACE_TIME_POINTS = 181
SLICE_POINTS = 72
STENCIL_POINTS = 400
# An odd number, so that the middle is among them. One with less than this share of the largest's area is passed over.
SLICES_TRIED, LEAST_SLICE = 25, 0.25
INTEGRAL_POINTS = {1: 61, 2: 16}


@dataclass(frozen=True, eq=False)
class Cut:
    """A grid of `count` points along each of one or two `axes`. Other coordinates are `fixed`, or at their middle.

    A cut that is not `masked` serves a quantity of fewer coordinates, which has a value even over a hole.
    """

    view: RunView
    axes: tuple[int, ...]
    fixed: Mapping[int, float]
    count: int
    masked: bool = True

    @property
    def problem(self) -> Problem:
        return self.view.problem

    @property
    def where(self) -> str:
        return ", ".join(f"{self.problem.coordinates[axis]} = {value:.4g}" for axis, value in self.fixed.items())

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """A wide plane is drawn across the page, and has twice the points along it."""
        sizes = (self.problem.high - self.problem.low)[list(self.axes)]
        wide = self._is_plane_of_space and sizes[1] < WIDE * sizes[0]
        return (2 * self.count - 1, self.count) if wide else (self.count,) * len(self.axes)

    @property
    def _is_plane_of_space(self) -> bool:
        return self.masked and len(self.axes) == 2 and self.problem.time_axis not in self.axes

    @cached_property
    def ticks(self) -> list[Array]:
        low, high = self.problem.low, self.problem.high
        return [np.linspace(low[axis], high[axis], count) for axis, count in zip(self.axes, self.shape, strict=True)]

    @cached_property
    def _grid(self) -> tuple[Array, Array]:
        points = np.tile((self.problem.low + self.problem.high) / 2, (prod(self.shape), 1))
        points[:, list(self.fixed)] = list(self.fixed.values())
        points[:, self.axes] = lattice(self.ticks)
        kept = inside(self.problem, points) if self.masked else np.ones(len(points), bool)
        return points[kept], kept

    @property
    def points(self) -> Array:
        """The grid's points that lie in the domain."""
        return self._grid[0]

    def suited_to(self, expression: sp.Expr) -> Cut:
        """A coarser cut for an integral that changes with time, of which each value takes thousands of points."""
        dear = any(self.problem.time in node.free_symbols for node in expression.atoms(Over))
        return replace(self, count=min(self.count, INTEGRAL_POINTS[len(self.axes)])) if dear else self

    def gridded(self, values: Array) -> Array:
        return spread_over(self._grid[1], values).reshape(self.shape)

    def evaluate(self, expression: sp.Expr) -> Array:
        return self.gridded(self.view.solution.evaluate(expression, self.points) if len(self.points) else np.empty(0))

    def holds(self, points: Array) -> Array:
        """Which of the points lie on the cut."""
        axes, size = list(self.fixed), self.problem.high - self.problem.low
        return np.all(np.abs(points[:, axes] - list(self.fixed.values())) <= SLACK * size[axes], axis=1)

    def panel(self, title: str, values: Array, *, error: bool = False, log: bool = False, noise: float = 0.0) -> Panel:
        """Values on the grid, as a curve or as a map."""
        title = f"{title} at {self.where}" if self.fixed else title
        if len(self.axes) == 1:
            curve = Series(self.ticks[0], values, style="thin" if log else "line", color=int(error))
            return frame(self.view, self.axes, title, series=[curve], log_y=log)
        return self.map(title, image=Image(values, error, log, noise=noise))

    def map(self, title: str, series: Sequence[Series] = (), image: Image | None = None) -> Panel:
        """A frame along both axes. That of a slice through a solid gets the outline of the slice."""
        space, axes = self.problem.space, self.problem.space_axes
        if self._is_plane_of_space and not space.is_box:
            if space.dimension == 3:
                series = [Series(*broken_line(self.walls), style="fine", color="black"), *series]
            position = tuple(self.fixed.get(axis) for axis in axes)
            image = image and replace(image, stencil=_stencil(space, position, self.shape[0] > self.shape[1]))
        return frame(self.view, self.axes, title, series, image=image)

    @cached_property
    def walls(self) -> list[Array]:
        """The polylines in which a plane of space meets the boundary."""
        space, axes = self.problem.space, self.problem.space_axes
        if space.dimension == 2 or space.is_box:
            return space.outline()
        (across,) = set(axes) - set(self.axes)
        segments = body_of(space).section(axes.index(across), self.fixed[across])
        return list(segments[..., [axes.index(axis) for axis in self.axes]])


@lru_cache(maxsize=8)
def _stencil(space: Space, position: tuple[float | None, ...], wide: bool) -> Array:
    """Which pixels of a plane lie in the domain. The plane's own two coordinates are None in `position`."""
    counts = [3 * STENCIL_POINTS, STENCIL_POINTS * 2 // 3] if wide else [STENCIL_POINTS] * 2
    centres = iter([(np.arange(count) + 0.5) / count for count in counts])
    spans = zip(position, space.low, space.high, strict=True)
    lines = [low + next(centres) * (high - low) if at is None else np.array([at]) for at, low, high in spans]
    return space.contains(lattice(lines), SLACK).reshape(counts)


def frame(view: RunView, axes: Sequence[int], title: str, series: Sequence[Series] = (), **rest: Any) -> Panel:
    """A panel along one or two coordinates, with the domain's outline and the edges of the time windows."""
    problem = view.problem
    names = [problem.coordinates[axis].name for axis in axes]
    ranges = [(float(problem.low[axis]), float(problem.high[axis])) for axis in axes]
    if len(axes) == 2:
        rest = {"y_label": names[1], "y_range": ranges[1], "to_scale": problem.time_axis not in axes} | rest
        if list(axes) == problem.space_axes:
            series = [outline(problem), *series]
    edges = list(view.solution.edges) if axes[0] == problem.time_axis else []
    return Panel(title, names[0], series=series, edges=edges, x_range=ranges[0], **rest)


def outline(problem: Problem) -> Series:
    lines = [*problem.space.outline(), *(problem.space.outline("interface") if problem.space.regions else ())]
    return Series(*broken_line(lines), style="thin", color="black")


def time_first(problem: Problem, axes: Sequence[int]) -> tuple[int, ...]:
    return tuple(sorted(axes, key=lambda axis: axis != problem.time_axis))


def frames_of(problem: Problem, points: Array) -> Array | None:
    """The times of rows that come in frames, many rows to a time. None for scattered times."""
    times = np.unique(points[:, problem.time_axis])
    return times if 4 * len(times) <= len(points) else None


def chosen_times(view: RunView, count: int) -> Sequence[float]:
    """The problem's own choice, or even steps, moved to the nearest frames where the reference is a file of them."""
    problem, axis = view.problem, view.problem.time_axis
    if times := read_choices(problem).times:
        return times
    even = np.linspace(problem.low[axis], problem.high[axis], count)
    reference = view.reference
    if reference and reference.names and reference.at(next(iter(reference.names)), reference.points[:1]) is None:
        frames = frames_of(problem, reference.points)
        if frames is not None:
            even = np.linspace(frames[0], frames[-1], count) if len(frames) >= count else even
            near = frames[np.abs(even[:, None] - frames).argmin(axis=1)] if len(frames) >= count else frames
            even[np.abs(near[:, None] - even).argmin(axis=1)] = near
    return sorted(set(even.tolist()))


def slice_point(problem: Problem) -> Array:
    """The middle of the box, moved along any axis across which a slice there would nearly miss a solid."""
    space, point = problem.space, (problem.low + problem.high) / 2
    if space.dimension == 3 and not space.is_box:
        shares = (np.arange(SLICES_TRIED) + 0.5) / SLICES_TRIED
        held = space.holds(space.low + lattice([shares] * 3) * (space.high - space.low)).reshape([SLICES_TRIED] * 3)
        for place, axis in enumerate(problem.space_axes):
            areas = np.moveaxis(held, place, 0).sum(axis=(1, 2))
            ample = shares[areas >= LEAST_SLICE * areas.max()]
            point[axis] += (ample[np.abs(ample - 0.5).argmin()] - 0.5) * (problem.high - problem.low)[axis]
    return point


def cuts_through(view: RunView, axes: Sequence[int]) -> list[Cut]:
    """The cuts that show a quantity of these coordinates. The last is the most telling."""
    problem = view.problem
    masked = set(problem.space_axes) <= set(axes)
    if len(axes) <= 2:
        count = LINE_POINTS if len(axes) == 1 else SPACE_TIME_POINTS if problem.time_axis in axes else PLANE_POINTS
        return [Cut(view, time_first(problem, axes), {}, count, masked)]
    space = [axis for axis in axes if axis != problem.time_axis]
    middle = slice_point(problem)

    def cut(plane: tuple[int, ...], when: Mapping[int, float]) -> Cut:
        fixed = {axis: float(middle[axis]) for axis in space if axis not in plane}
        return Cut(view, plane, {**fixed, **when}, SLICE_POINTS, masked)

    planes = list(combinations(space[:3], 2))[::-1]
    if problem.time_axis is None or problem.time_axis not in axes:
        return [cut(plane, {}) for plane in planes]
    times = [{problem.time_axis: time} for time in chosen_times(view, 4 if len(planes) == 1 else 3)]
    at_the_end = [cut(plane, times[-1]) for plane in planes] if len(planes) > 1 else []
    return [*at_the_end, *(cut(planes[-1], when) for when in times)]
