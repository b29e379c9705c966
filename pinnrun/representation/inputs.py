"""What a network is fed: scaled coordinates, waves, and features for points where a solution is not smooth."""

import math
from dataclasses import dataclass

import sympy as sp
from sympy.core.function import AppliedUndef

from pinnrun.problem.model import Problem
from pinnrun.problem.numeric import switches
from pinnrun.problem.structure import equations, order_along
from pinnrun.problem.symbols import Step

# Within this share of its size from a corner, the floor under `Corner.distance` would shorten the direction.
CORE = 1e-6


@dataclass(frozen=True)
class Corner:
    """A place where the solution is singular: `position` on some `axes`, and anywhere on the others.

    In space it is a point or an edge. With `diffusivity` it is where a face meets the start of time, and distance
    follows the similarity variable of diffusion. `radius` makes that face a circle or sphere about `position`.
    At a periodic face it is `exact` if the one field diffuses at just that rate.
    """

    axes: tuple[int, ...]
    position: tuple[float, ...]
    size: float
    diffusivity: float = 0.0
    radius: float = 0.0
    exact: bool = False

    def is_periodic(self, problem: Problem) -> bool:
        return any(problem.coordinates[axis] in problem.periodic for axis in self.axes)

    def offsets(self, problem: Problem) -> list[sp.Expr]:
        offsets = []
        for axis, position in zip(self.axes, self.position, strict=True):
            offset = problem.coordinates[axis] - position
            if problem.coordinates[axis] in problem.periodic:
                wavenumber = math.pi / float(problem.high[axis] - problem.low[axis])
                offset = sp.sin(wavenumber * offset) / wavenumber
            offsets.append(offset / self.size)
        if self.radius:
            radius = self.radius / self.size
            return [(sum(offset**2 for offset in offsets) - radius**2) / (2 * radius)]
        return offsets

    def distance(self, problem: Problem) -> sp.Expr:
        """In units of `size`, and never quite zero."""
        return sp.sqrt(sum(offset**2 for offset in self.offsets(problem)) + self._spread(problem))

    def _spread(self, problem: Problem) -> sp.Expr:
        """The square of how far diffusion has reached."""
        if not self.diffusivity:
            return sp.Float(1e-16)
        elapsed = problem.coordinates[problem.time_axis or 0] - float(problem.low[problem.time_axis])
        return 1e-16 + sp.Abs(elapsed) * (4 * self.diffusivity / self.size**2)

    def features(self, problem: Problem) -> list[sp.Expr]:
        """Direction and distance, in which a jump or a power of the distance is a smooth function."""
        distance, offsets = self.distance(problem), self.offsets(problem)
        if self.exact:
            # |x| as the heat equation rounds it off. Any other feature leaves a residual without bound.
            reach = sp.sqrt(self._spread(problem))
            ratio = offsets[0] / reach
            return [offsets[0] * sp.erf(ratio) + reach * sp.exp(-(ratio**2)) / math.sqrt(math.pi)]
        if self.is_periodic(problem):
            return [distance, offsets[0] ** 2 / distance]
        return [sp.sqrt(distance), *(offset / distance for offset in offsets)]


def switches_in_equations(problem: Problem) -> list[tuple[sp.Expr, int]]:
    """Where a source or a coefficient jumps, with the order of the solution's derivative that jumps with it."""
    given, found = equations(problem), []
    for switch in sorted({each for equation in given for each in switches(equation)}, key=sp.default_sort_key):
        along = switch.free_symbols
        if along and along <= set(problem.coordinates) - set(problem.periodic) and not switch.has(AppliedUndef):
            order = max(order_along(given, component, each) for component in problem.components for each in along)
            found.append((switch, max(order, 1)))
    return found


@dataclass(frozen=True)
class Inputs:
    """`centres` and `halves` scale each coordinate; `waves` counts the Fourier features along each.

    `custom` holds the centre and half range of each of the problem's own `inputs`, which replace the coordinates.
    `holes` has the centre and then the radius of each round hole, about which a solution goes in powers of 1/r.
    `kinks` has the size of each of `switches_in_equations`, or 0 for one that is not used.
    `frequencies` has, for each coordinate, the angular frequencies of further waves, which need not fit its range.
    """

    axes: tuple[int, ...]
    centres: tuple[float, ...]
    halves: tuple[float, ...]
    waves: tuple[int, ...]
    custom: tuple[tuple[float, float], ...] = ()
    corners: tuple[Corner, ...] = ()
    holes: tuple[tuple[float, ...], ...] = ()
    kinks: tuple[float, ...] = ()
    squares: bool = False
    frequencies: tuple[tuple[float, ...], ...] = ()

    def expressions(self, problem: Problem) -> list[sp.Expr]:
        features = []
        if self.custom:
            scaled = [(each - centre) / half for each, (centre, half) in zip(problem.inputs, self.custom, strict=True)]
            allowed = {problem.coordinates[axis] for axis in self.axes}
            features = [feature for feature in scaled if feature.free_symbols <= allowed]
        for axis in self.axes:
            coordinate, waves = problem.coordinates[axis], self.waves[axis]
            if not self.custom and coordinate in problem.periodic:
                waves = max(waves, 1)
            elif not self.custom:
                features.append((coordinate - self.centres[axis]) / self.halves[axis])
            phase = 2 * math.pi / float(problem.high[axis] - problem.low[axis]) * coordinate
            features += [wave(k * phase, evaluate=False) for k in range(1, waves + 1) for wave in (sp.sin, sp.cos)]
            for frequency in self.frequencies[axis] if self.frequencies else ():
                pair = [wave(frequency * coordinate, evaluate=False) for wave in (sp.sin, sp.cos)]
                features += [each for each in pair if each not in features]
        for *centre, radius in self.holes:
            offsets = [(coordinate - at) / radius for coordinate, at in zip(problem.space.symbols, centre, strict=True)]
            square = sum(offset**2 for offset in offsets)
            features += [sp.log(square) / 2 - 0.5, *(offset / square for offset in offsets)]
        if self.kinks:
            sized = zip(switches_in_equations(problem), self.kinks, strict=True)
            features += [Step(switch) * (switch / size) ** order for (switch, order), size in sized if size]
        features += [feature for corner in self.corners for feature in corner.features(problem)]
        return features + [feature**2 for feature in features] if self.squares else features
