"""Periodic evolution equations, by Fourier modes and the exponential integrator ETDRK4 of Cox and Matthews.

The part that is integrated exactly is the equations' linearisation, averaged over the initial state. It is a small
matrix for each mode, so systems, complex fields and higher orders in time need nothing of their own.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import factorial

import numpy as np
import sympy as sp

from pinnrun.arrays import Array
from pinnrun.problem.compiled import compile_expressions
from pinnrun.problem.symbols import Step
from pinnrun.reference.solver.convergence import AIM, GOOD, Answer, difference
from pinnrun.reference.solver.evolution import Evolution, Jet, T, Unsolved, X, jets_in
from pinnrun.reference.solver.features import pulses
from pinnrun.reference.solver.table import Axis, Table

MOST_NODES = 4096
# Values of one component in a table, and the nodes that interpolate between them.
STORED = 2**20
STENCIL = 12
# A doubling divides the error by 16 or more, so the last change far exceeds what is left.
ENOUGH = 30 * AIM
# Enough for φ3 to the last digit, of a matrix whose norm is at most a half.
SERIES_TERMS = 18
# Work is counted in nodes times steps, with a step's fixed cost as so many nodes. No decision reads the clock.
OVERHEAD = 1500
USUAL_WORK = 2e7
MOST_WORK = 5e7


def suits(evolution: Evolution) -> bool:
    """Whether the equations are explicit in time, with no jump or pulse, and constant coefficients on stiff terms."""
    if any(each.has(Step, sp.Piecewise) for each in (*evolution.equations, *evolution.initial.values())):
        return False
    rates = evolution.rates() if evolution.periodic and not evolution.joints else None
    if rates is None or any(pulses(evolution, evolution.equations, along) for along in (X, T)):
        return False
    return all(rate.diff(jet.symbol).is_number for rate in rates for jet in jets_in([rate]) if jet.x >= 2)


@dataclass(frozen=True, eq=False)
class _Split:
    """Rates as Σ slopes[:, j] · jets[j] + remainder(x, t, *remainder_jets). `rows` has each jet's row in the state."""

    rows: dict[Jet, int]
    slopes: dict[Jet, Array]
    remainder_jets: list[Jet]
    remainder: Callable[..., list[Array]]


def solve_fourier(evolution: Evolution) -> Answer:
    """Doubles the nodes or the steps, whichever changed the answer more when it was last doubled."""
    split = _split(evolution)
    size = {"nodes": _first_nodes(evolution), "steps": 128}
    change = {"nodes": np.inf, "steps": np.inf}
    best, samples, doubled, failures = None, None, "nodes", 0
    while True:
        run = _integrate(evolution, split, size["nodes"], size["steps"])
        if run is None:
            # Either too few nodes or too long a step can blow up. The step is the likelier.
            failures += 1
            doubled = "nodes" if failures % 3 == 0 and size["nodes"] < MOST_NODES else "steps"
            samples = None
        else:
            table, between_frames = run
            samples, previous = table.sample(), samples
            if previous is not None:
                change[doubled] = difference(evolution, samples, previous)
            accuracy = max(*change.values(), between_frames)
            best = Answer(table, accuracy, f"{size['nodes']} Fourier modes, {size['steps']} steps of ETDRK4")
            # Steps that are too long also spoil the comparison of nodes, so they are refined a little further.
            more_nodes = change["nodes"] >= 4 * change["steps"] and size["nodes"] < MOST_NODES
            doubled = "nodes" if more_nodes else "steps"
            floor = max(ENOUGH, between_frames, change["nodes"] / 4 if size["nodes"] == MOST_NODES else 0)
            if change[doubled] <= floor:
                return best
        size[doubled] *= 2
        work = size["steps"] * (size["nodes"] * len(evolution.initial) + OVERHEAD)
        if work > (USUAL_WORK if best and best.accuracy <= GOOD else MOST_WORK):
            if best is None:
                raise Unsolved("in Fourier modes the solution does not stay finite, as at a shock")
            return best


def _first_nodes(evolution: Evolution) -> int:
    """Enough for the initial state: two solves would agree on a mode that both lack."""
    power = np.abs(_spectrum(evolution, 4 * MOST_NODES)[2][:, 1:]) ** 2
    beyond = np.cumsum(power[:, ::-1], axis=1)[:, ::-1]
    nodes = 128
    while nodes < MOST_NODES // 2 and (beyond[:, nodes // 2 - 1] > 1e-11 * beyond[:, 0]).any():
        nodes *= 2
    if (beyond[:, MOST_NODES // 2 - 1] > 0.01 * beyond[:, 0]).any():
        raise Unsolved(f"the initial state needs more than {MOST_NODES} Fourier modes")
    return nodes


def _spectrum(evolution: Evolution, nodes: int) -> tuple[Array, Array, Array]:
    """The nodes, i times the wavenumbers, and the initial state's coefficients, all without the Nyquist mode."""
    assert evolution.span is not None
    # Sampling a kink on the nodes alone would fold its tail into every mode.
    fine = np.linspace(*evolution.span, 16 * nodes, endpoint=False)
    state = np.fft.rfft(evolution.initial_state(fine), norm="forward")[:, : nodes // 2]
    return fine[::16], 2j * np.pi * np.arange(nodes // 2) / np.ptp(evolution.span), state


def _split(evolution: Evolution) -> _Split:
    rates = evolution.rates()
    assert rates is not None
    jets = jets_in(rates)
    rows = {jet: list(evolution.initial).index(jet._replace(x=0)) for jet in jets}
    x, ik, state = _spectrum(evolution, 256)
    arguments = [X, T, *(jet.symbol for jet in jets)]
    start = [x, np.float64(evolution.times[0])]
    start += [np.fft.irfft(state[rows[jet]] * ik**jet.x, len(x), norm="forward") for jet in jets]
    slopes, remainders = {}, list(rates)
    for jet in jets:
        exact = [rate.diff(jet.symbol) for rate in rates]
        means = np.array([np.mean(slope) for slope in compile_expressions(arguments, exact)(*start)], float)
        slopes[jet] = np.where(np.isfinite(means), means, 0.0)
        for row, slope in enumerate(exact):
            if slope.is_number:
                remainders[row] = remainders[row].xreplace({jet.symbol: sp.S.Zero})
            else:
                remainders[row] -= float(slopes[jet][row]) * jet.symbol
    left = jets_in(remainders)
    return _Split(rows, slopes, left, compile_expressions([X, T, *(jet.symbol for jet in left)], remainders))


def _phi(matrices: Array, count: int) -> list[Array]:
    """exp, φ1, ..., φ_count of matrices [modes, size, size], each as [size, size, modes]."""
    # SciPy's expm takes the modes one by one, which costs more than the march. So: scale, sum the series, and double.
    halvings = np.ceil(np.log2(np.maximum(2 * np.abs(matrices).sum(axis=2).max(axis=1), 1)))
    small, identity = matrices.transpose(1, 2, 0) / 2**halvings, np.eye(matrices.shape[1])[..., None]
    phis = [0 * small]
    for k in reversed(range(SERIES_TERMS)):
        phis.insert(0, identity / factorial(k) + _product(small, phis[0]))
    phis = phis[: count + 1]
    for level in range(int(halvings.max())):
        # 2^k φ_k(2z) = exp(z) φ_k(z) + Σ_{j=1..k} φ_j(z) / (k − j)!
        doubled = [
            (_product(phis[0], phi) + sum(phis[j] / factorial(k - j) for j in range(1, k + 1))) / 2**k
            for k, phi in enumerate(phis)
        ]
        phis = [np.where(level < halvings, new, old) for new, old in zip(doubled, phis, strict=True)]
    return phis


def _product(left: Array, right: Array) -> Array:
    return np.einsum("ikm,kjm->ijm", left, right)


def _integrate(evolution: Evolution, split: _Split, nodes: int, steps: int) -> tuple[Table, float] | None:
    """The table and the error of its interpolation in time, or None if the solution does not stay finite."""
    x, ik, start = _spectrum(evolution, nodes)
    begin, end = evolution.times
    h = (end - begin) / steps
    linear = np.zeros((len(ik), len(start), len(start)), complex)
    for jet, slopes in split.slopes.items():
        linear[:, :, split.rows[jet]] += ik[:, None] ** jet.x * slopes
    half, half_phi = _phi(linear * h / 2, 1)
    whole, phi1, phi2, phi3 = _phi(linear * h, 3)
    half_step = half_phi * h / 2
    first, middle, last = h * (phi1 - 3 * phi2 + 4 * phi3), h * (2 * phi2 - 4 * phi3), h * (4 * phi3 - phi2)
    rows = np.array([split.rows[jet] for jet in split.remainder_jets], int)
    factors = ik ** np.array([jet.x for jet in split.remainder_jets], int)[:, None]
    buffer = np.empty((len(start), nodes))

    def remainder(t: float, state: Array) -> Array:
        jets = np.fft.irfft(state[rows] * factors, nodes, norm="forward")
        for row, values in enumerate(split.remainder(x, np.float64(t), *jets)):
            buffer[row] = values
        return np.fft.rfft(buffer, norm="forward")[:, :-1]

    def times(matrices: Array, state: Array) -> Array:
        return matrices[0] * state if len(state) == 1 else (matrices * state).sum(axis=1)

    stride = max(1, steps * nodes // STORED)
    frames, probes, state = [start], {}, start
    for step in range(steps):
        t = begin + step * h
        drifted, at_start = times(half, state), remainder(t, state)
        a = drifted + times(half_step, at_start)
        at_a = remainder(t + h / 2, a)
        at_b = remainder(t + h / 2, drifted + times(half_step, at_a))
        at_c = remainder(t + h, times(half, a) + times(half_step, 2 * at_b - at_start))
        state = times(whole, state) + times(first, at_start) + times(middle, at_a + at_b) + times(last, at_c)
        if (step + 1) % stride == 0:
            if not np.abs(state).max() < 1e100:
                return None
            frames.append(state)
        elif (step + 1) % (steps // 64) == stride // 2:
            probes[t + h] = state
    return _tabulate(evolution, linear, np.array(frames), probes)


def _tabulate(evolution: Evolution, linear: Array, frames: Array, probes: dict[float, Array]) -> tuple[Table, float]:
    """Frames [times, state, modes] as a table, checked against the probes, which lie between them.

    A kink in the initial state sets off modes that turn many times between two frames. They are taken out as
    free waves of the linear part, so that only what is slow is interpolated.
    """
    assert evolution.span is not None
    kept = [row for row, jet in enumerate(evolution.initial) if jet.t == 0]
    nodes, duration = 2 * frames.shape[2], np.ptp(evolution.times)
    rates, vectors = np.linalg.eig(linear)
    shares = np.linalg.pinv(vectors) @ frames[0].T[..., None]
    amplitudes, rates = (vectors * shares.mT).transpose(1, 2, 0)[kept], rates.T
    size = np.abs(amplitudes).max(axis=0) / (np.abs(frames[:, kept]).max() or 1.0)
    fast = (np.abs(rates) * duration > 0.3 * len(frames)) & (rates.real * duration < 1) & (size > 1e-13) & (size < 10)
    amplitudes, rates = amplitudes * fast, rates * fast
    slow = frames[:, kept]
    if fast.any():
        growth = np.exp(np.linspace(0, duration, len(frames))[:, None, None] * rates)
        slow = slow - np.einsum("cbn,tbn->tcn", amplitudes, growth)
    values = np.fft.irfft(slow.transpose(1, 0, 2), nodes, norm="forward")
    # Every mode but the mean stands for its mirror image too.
    amplitudes[..., 1:] *= 2
    used = np.flatnonzero(fast.any(axis=0)).max(initial=-1) + 1
    x = Axis.even(*evolution.span, nodes, STENCIL, periodic=True)
    t = Axis.even(*evolution.times, len(frames) - 1, STENCIL, periodic=False)
    table = Table(x, t, values, amplitudes[..., :used], rates[:, :used])
    if not probes:
        return table, 0.0
    true = np.fft.irfft(np.stack(list(probes.values()), axis=1)[kept], nodes, norm="forward")
    every = max(1, nodes // 512)
    found = table.on_grid(x.edges[:-1:every], np.array(list(probes)))
    return table, difference(evolution, true[..., ::every].reshape(len(kept), -1), found.reshape(len(kept), -1))
