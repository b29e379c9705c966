"""Where the given functions jump, bend or have a narrow pulse. Two solves would agree on a feature that both miss."""

from collections.abc import Sequence

import numpy as np
import sympy as sp

from pinnrun.problem.compiled import compile_expressions
from pinnrun.problem.numeric import switches
from pinnrun.reference.solver.evolution import Evolution, T, X, jets_in

SAMPLES = 20_001
# A pulse stands out, by this share of the whole range of values, from the samples so far to either side of it.
PULSE_HEIGHT = 0.05
PULSE_RADIUS = 100
MOST_PULSES = 100
LINES_ACROSS = 17
# Features that lie closer than this share of the range are one.
SAME_PLACE = 1e-8


def breaks(expressions: Sequence[sp.Expr], along: sp.Symbol, span: tuple[float, float]) -> list[float]:
    """The values of X or T at which the expressions jump or bend, whatever the other one and the fields are."""
    grid, found = np.linspace(*span, SAMPLES), []
    for switch in {each for whole in expressions for each in switches(whole) if each.free_symbols == {along}}:
        from scipy.optimize import brentq

        function = compile_expressions([along], [switch])
        signs = np.sign(function(grid)[0])
        for index in np.flatnonzero((signs[:-1] != signs[1:]) & np.isfinite(np.diff(signs))):
            bracket = grid[index : index + 2]
            found.append(brentq(lambda x, f=function: f(np.float64(x))[0], *bracket, xtol=1e-14 * np.ptp(span)))
    return sorted(found)


def pulses(evolution: Evolution, expressions: Sequence[sp.Expr], along: sp.Symbol) -> list[float]:
    """The peaks along X or T of pulses that are narrower than a hundredth of the range."""
    expressions = [each for each in expressions if each.has(along)]
    if not expressions:
        return []
    ranges = {X: evolution.span or (0.0, 0.0), T: evolution.times}
    other = T if along == X else X
    grid, across = np.linspace(*ranges[along], SAMPLES), np.linspace(*ranges[other], LINES_ACROSS)[:, None]
    jets = jets_in(expressions)
    function = compile_expressions([along, other, *(jet.symbol for jet in jets)], expressions)
    # Any values of the fields will do that make no term vanish.
    frozen = np.random.default_rng(0).uniform(0.5, 1, len(jets))
    heights = np.zeros(SAMPLES)
    for values in map(np.atleast_2d, function(grid, across, *frozen)):
        padded = np.pad(values, ((0, 0), (PULSE_RADIUS, PULSE_RADIUS)), "edge")
        left, right = values - padded[:, :SAMPLES], values - padded[:, -SAMPLES:]
        height = np.minimum(np.abs(left), np.abs(right)) * (left * right > 0) / np.ptp(values)
        heights = np.fmax(heights, np.fmax.reduce(height))
    standing = np.flatnonzero(heights > PULSE_HEIGHT)
    runs = np.split(standing, np.flatnonzero(np.diff(standing) > 1) + 1)
    # So many pulses are an oscillation, which no solve can miss.
    if not len(standing) or len(runs) > MOST_PULSES:
        return []
    return [float(np.average(grid[run], weights=heights[run])) for run in runs]


def stops(evolution: Evolution) -> list[float]:
    """The times at which a step must end: at each feature of the equations and conditions, and at the last."""
    given = [*evolution.equations, *(each for residuals in evolution.joints.values() for each in residuals)]
    begin, end = evolution.times
    times = np.sort([begin, *breaks(given, T, evolution.times), *pulses(evolution, given, T)])
    apart = SAME_PLACE * (end - begin)
    return [*times[1:][(np.diff(times) > apart) & (times[1:] < end - apart)].tolist(), end]
