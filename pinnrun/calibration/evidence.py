"""The posterior of one unknown function, averaged over its priors by their evidence.

MacKay, "Bayesian Interpolation". The model is target = design @ values + noise, for the values at the spline's nodes.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pinnrun.arrays import Array
from pinnrun.cancellation import cancellation_point
from pinnrun.representation.smoothness import ORDERS, Smoothness, correlation
from pinnrun.representation.splines import Splines

# Lengths go by half octaves, from this many ranges down to this many gaps between nodes.
_LONGEST, _SHORTEST = 2.0, 1.4
# Sizes over the noise, in magnitudes, go by a tenth of a decade.
_RATIOS = 10.0 ** np.arange(-5, 8, 0.1)
# The lengths along two arguments, as shares of their ranges, differ by about so many half octaves.
_ANISOTROPY = 3.0
# Priors with this much less log evidence than the best are not searched from, and those below this share are dropped.
_WORTH_SEARCHING, _NEGLIGIBLE = 5.0, 2e-3
# No true function is a draw from one of these priors, so the band hears those that the evidence speaks against: it
# divides their log evidence by this.
_WARINESS = 1.5
# The priors that are tried: so many operations' worth, within these counts.
_WORK, _FEWEST_PRIORS, _MOST_PRIORS = 2e9, 24, 160
# A prior's correlations cost as much as so many more modes of the data.
_KERNEL = 200

_Choice = tuple[int, tuple[int, ...]]


@dataclass(frozen=True, eq=False)
class Function:
    """`size` and `lengths` are the user's, if given. A size is otherwise expected within about the `magnitude`."""

    splines: Splines
    magnitude: float
    size: float | None
    lengths: tuple[float | None, ...]


@dataclass(frozen=True, eq=False)
class Mixture:
    """Of the values. The `likeliest` prior leaves so many modes `determined` by the data. `noise` is its RMS."""

    mean: Array
    covariance: Array
    likeliest: Smoothness
    determined: float
    noise: float


@dataclass(frozen=True, eq=False)
class _Tried:
    """A prior's shape, at each of `_RATIOS`. It sees the target as `seen`, along modes of these `variances`."""

    lengths: tuple[float, ...]
    order: float
    variances: Array
    modes: Array
    seen: Array
    noises: Array
    logs: Array

    @property
    def log(self) -> float:
        return float(np.logaddexp.reduce(self.logs))


def mixture(function: Function, design: Array, target: Array, count: float, least_noise: float | None) -> Mixture:
    """The rows stand for `count` readings. Their noise is 1 or, if it has a least value, is found as well."""
    left, strengths, right = np.linalg.svd(design * function.magnitude, full_matrices=False)
    kept = strengths > max(1e-3 * (least_noise or 1) / math.sqrt(len(right.T)), 1e-9 * strengths.max(initial=0))
    design, seen = strengths[kept, None] * right[kept], left[:, kept].T @ target
    rest = float(np.square(target - left[:, kept] @ seen).sum())
    tried = _searched(function, _Evidence(function, design, seen, rest, count, least_noise))
    best = max(tried, key=lambda each: each.log)
    total, wary = (np.logaddexp.reduce([each.log / power for each in tried]) for power in (1, _WARINESS))
    likely = [each for each in tried if each.log / _WARINESS - wary > math.log(_NEGLIGIBLE)]
    logs = np.array([each.log - best.log for each in likely])
    means, covariances = zip(*(_posterior(function, design, each) for each in likely), strict=True)
    mean, shares = np.average(means, axis=0, weights=np.exp(logs)), np.exp(logs / _WARINESS)
    apart = (np.array(means) - mean) * np.sqrt(shares / shares.sum())[:, None]
    covariance = np.average(covariances, axis=0, weights=shares) + apart.T @ apart
    peak, noise = int(best.logs.argmax()), sum(np.exp(each.logs - total) @ each.noises**2 for each in tried) ** 0.5
    likeliest = Smoothness(float(_RATIOS[peak] * best.noises[peak] * function.magnitude), best.lengths, best.order)
    determined = float(np.sum(1 - 1 / (1 + _RATIOS[peak] ** 2 * best.variances)))
    return Mixture(mean * function.magnitude, covariance * function.magnitude**2, likeliest, determined, float(noise))


@dataclass(frozen=True, eq=False)
class _Evidence:
    """`rest` is the square of the part of the target that no function can give."""

    function: Function
    design: Array
    target: Array
    rest: float
    count: float
    least_noise: float | None

    def __call__(self, lengths: tuple[float, ...], order: float, log_prior: float) -> _Tried:
        cancellation_point()
        function = self.function
        between = correlation(function.splines.gaps, lengths, order)
        variances, modes = np.linalg.eigh(self.design @ between @ self.design.T)
        variances, seen = variances.clip(min=0), modes.T @ self.target
        spreads = 1 + np.outer(_RATIOS**2, variances)
        squares = self.rest + (seen**2 / spreads).sum(1)
        noises = np.ones(len(_RATIOS))
        if self.least_noise is not None:
            noises = np.sqrt(squares / max(self.count, 1)).clip(min=self.least_noise)
        logs = -np.log(spreads).sum(1) / 2 - self.count * np.log(noises) - squares / noises**2 / 2
        sizes = _RATIOS * noises
        if function.size is None:
            # Half a Cauchy distribution. A prior that was even in the logarithm would favour no variation at all.
            logs += np.log(sizes / (1 + sizes**2))
        else:
            logs -= (np.log10(sizes * function.magnitude / function.size) / 0.05) ** 2 / 2
        return _Tried(lengths, order, variances, modes, seen, noises, logs + log_prior)


def _searched(function: Function, evidence: _Evidence) -> list[_Tried]:
    """From the present prior and a few others, always going on from the likeliest that has untried neighbours."""
    axes, terms = function.splines.axes, function.splines.terms
    ladders = [
        np.array([given]) if given else axis.length * _ladder(axis.count)
        for given, axis in zip(function.lengths, axes, strict=True)
    ]
    tried: dict[_Choice, _Tried] = {}

    def attempt(order: int, rungs: tuple[int, ...]) -> None:
        rungs = tuple(min(max(rung, 0), len(ladder) - 1) for rung, ladder in zip(rungs, ladders, strict=True))
        if 0 <= order < len(ORDERS) and (order, rungs) not in tried:
            free = [rung for rung, given in zip(rungs, function.lengths, strict=True) if not given] or [0]
            lengths = tuple(float(ladder[rung]) for rung, ladder in zip(rungs, ladders, strict=True))
            tried[order, rungs] = evidence(lengths, ORDERS[order], -len(free) * np.var(free) / _ANISOTROPY**2)

    present = zip(ladders, function.splines.prior.lengths, strict=True)
    attempt(ORDERS.index(function.splines.prior.order), tuple(int(abs(np.log(a / b)).argmin()) for a, b in present))
    most = np.clip(_WORK / (terms**2 * (len(evidence.target) + _KERNEL)), _FEWEST_PRIORS, _MOST_PRIORS)
    for order in range(len(ORDERS)):
        for rung in range(1, max(2, *map(len, ladders)), 1 if most == _MOST_PRIORS else 3):
            attempt(order, (rung,) * len(axes))
    searched: set[_Choice] = set()
    while len(tried) < most and (waiting := [each for each in tried if each not in searched]):
        choice = max(waiting, key=lambda each: tried[each].log)
        if tried[choice].log < max(each.log for each in tried.values()) - _WORTH_SEARCHING:
            break
        searched.add(choice)
        for neighbour in _neighbours(*choice):
            attempt(*neighbour)
    return list(tried.values())


def _ladder(nodes: int) -> Array:
    return _LONGEST / 2 ** (np.arange(1 + max(0, int(2 * math.log2(_LONGEST * (nodes - 1) / _SHORTEST)))) / 2)


def _neighbours(order: int, rungs: tuple[int, ...]) -> Iterator[_Choice]:
    for side in (-1, 1):
        # A smoother prior looks the same at a shorter length.
        yield order + side, tuple(each + side for each in rungs)
        yield order, tuple(each + side for each in rungs)
        for axis in range(len(rungs)):
            yield order, tuple(each + side * (index == axis) for index, each in enumerate(rungs))


def _posterior(function: Function, design: Array, tried: _Tried) -> tuple[Array, Array]:
    """The mean and the covariance under one shape of prior, averaged over its sizes."""
    shares, between = np.exp(tried.logs - tried.log), correlation(function.splines.gaps, tried.lengths, tried.order)
    carried = between @ design.T @ tried.modes
    gains = _RATIOS[:, None] ** 2 / (1 + np.outer(_RATIOS**2, tried.variances))
    amounts, variances = gains * tried.seen, shares * (_RATIOS * tried.noises) ** 2
    apart = carried @ ((amounts - shares @ amounts).T * np.sqrt(shares))
    covariance = variances.sum() * between - (carried * (variances @ gains)) @ carried.T + apart @ apart.T
    return carried @ (shares @ amounts), covariance
