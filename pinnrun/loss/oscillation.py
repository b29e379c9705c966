"""Whether a problem's sources and conditions oscillate, and how fast."""

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from pinnrun.arrays import Array
from pinnrun.loss.sensitivity import Probe
from pinnrun.residuals.engine import Mode
from pinnrun.residuals.site import Site

_SAMPLES = 1024
_LINES = 3
# A plain network learns fewer waves than this across its range with ease.
_FEWEST_WAVES = 4


def waves_in_data(probe: Probe) -> tuple[Array, Array]:
    """For each coordinate, the waves across its range of the strongest and of the fastest peak, or zero."""
    engine, problem = probe.engine, probe.engine.problem
    model, vector = probe.state(probe.model.offsets, probe.model.scales, 0.0)
    strongest, fastest = np.zeros((2, len(problem.coordinates)), int)
    for collocation_set, points, normals, _ in probe.samples:
        formula = engine.formula(model, collocation_set.expressions)
        if collocation_set.observation is not None or formula.children:
            continue
        for axis, coordinate in enumerate(problem.coordinates):
            if not np.ptp(points[:, axis]) or not any(
                coordinate in _explicit(each) for each in collocation_set.expressions
            ):
                continue
            lines = np.repeat(points[:_LINES], _SAMPLES, axis=0)
            along = (
                problem.low[axis] + (problem.high[axis] - problem.low[axis]) * (np.arange(_SAMPLES) + 0.5) / _SAMPLES
            )
            lines[:, axis] = np.resize(along, len(lines))
            site = Site(engine, model, formula, lines, np.repeat(normals[:_LINES], _SAMPLES, axis=0), Mode())
            for values in site.forward(model.unpack(vector)).values.double().cpu().numpy():
                main, peaks = _peaks(np.nan_to_num(values, posinf=0, neginf=0).reshape(-1, _SAMPLES))
                strongest[axis], fastest[axis] = max(strongest[axis], main), max([fastest[axis], *peaks])
    return strongest, fastest


def _explicit(expression: sp.Expr) -> set[sp.Symbol]:
    """The symbols outside the fields' own arguments."""
    return expression.xreplace(
        {atom: sp.Dummy() for atom in expression.atoms(sp.Derivative, AppliedUndef)}
    ).free_symbols


def _peaks(lines: Array) -> tuple[int, list[int]]:
    varying = lines - lines.mean(axis=1, keepdims=True)
    if np.abs(varying).max() <= 1e-9 * np.abs(lines).max():
        return 0, []
    power = (np.abs(np.fft.rfft(varying / np.abs(varying).max() * np.hanning(_SAMPLES))) ** 2).sum(0)
    # A peak stands well above a trough before it. The spectrum of a jump or a bump only falls.
    peaks = [
        k
        for k in range(_FEWEST_WAVES, _SAMPLES // 4)
        if power[k] == power[k - 2 : k + 3].max() and power[k] > max(2e-3 * power.sum(), 300 * power[:k].min())
    ]
    main = int(power.argmax())
    return (main if main in peaks else 0), peaks
