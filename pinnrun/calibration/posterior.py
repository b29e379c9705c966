"""The Gaussian posterior of all the unknowns of a linearised fit: constants, and the weights of functions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pinnrun.arrays import Array
from pinnrun.calibration.evidence import Function, Mixture, mixture
from pinnrun.representation.smoothness import correlation

# What has no prior gets one of so many scales, which no data notice, and which keeps every solve regular.
FLAT = 1e3


@dataclass(frozen=True, eq=False)
class Unknowns:
    """A step in each constant is expected to be `centres` ± `widths`, and must lie from `low` to `high`.

    The constants' columns come first, and then those of each function, which now has its entry of `weights`.
    """

    centres: Array
    widths: Array
    low: Array
    high: Array
    functions: Sequence[Function]
    weights: Sequence[Array]

    @property
    def edges(self) -> Array:
        return np.cumsum([len(self.centres), *map(len, self.weights)])


@dataclass(frozen=True, eq=False)
class Posterior:
    """The covariance of the `step` is root @ root.T. `noise` is the RMS that the evidence finds in the rows."""

    step: Array
    root: Array
    mixtures: Sequence[Mixture] = ()
    noise: float = 1.0


def posterior(unknowns: Unknowns, design: Array, rows: Array, count: float, least_noise: float | None) -> Posterior:
    """For the rows + design @ step of `count` readings. Their noise is 1 or, if it has a least value, is not known."""
    edges = unknowns.edges
    now = np.concatenate([-unknowns.centres, *unknowns.weights])
    target, roots = design @ now - rows, [np.diag(unknowns.widths), *map(_prior_root, unknowns.functions)]
    if not unknowns.functions:
        gain, root = _conditional(design @ roots[0], 1.0)
        return Posterior(roots[0] @ gain @ target - now, roots[0] @ root)
    # Each function's prior is averaged over with the others at their likeliest, so those are sought first.
    functions, found = list(unknowns.functions), []
    for index in [*range(len(functions))] * min(len(functions), 2):
        own = slice(edges[index], edges[index + 1])
        roots[index + 1] = _level(functions[index])
        found.append(_with_function(functions[index], own, _diagonal(roots), design, target, count, least_noise))
        likeliest = replace(functions[index].splines, prior=found[-1].mixtures[0].likeliest)
        functions[index] = replace(functions[index], splines=likeliest)
        roots[index + 1] = _prior_root(functions[index]) if len(functions) > 1 else roots[index + 1]
    found = found[-len(functions) :]
    mean, root = found[0].step, found[0].root
    if len(functions) > 1:
        mean, root = _together(found, _diagonal(roots), design, target)
    return Posterior(mean - now, root, [each.mixtures[0] for each in found], found[-1].noise)


def bounded(unknowns: Unknowns, step: Array, root: Array) -> Array:
    """The likeliest step within the constants' bounds."""
    count = len(unknowns.centres)
    if ((unknowns.low <= step[:count]) & (step[:count] <= unknowns.high)).all():
        return step
    from scipy.optimize import lsq_linear

    inverse = np.linalg.pinv(root[:count], rcond=1e-14)
    limits = unknowns.low - step[:count], unknowns.high - step[:count]
    moved = step + root @ inverse @ lsq_linear(inverse, np.zeros(len(inverse)), limits, method="bvls").x
    moved[:count] = moved[:count].clip(unknowns.low, unknowns.high)
    return moved


def root_of(covariance: Array) -> Array:
    """With its largest columns first. What rounding made negative is dropped."""
    variances, modes = np.linalg.eigh(covariance)
    return (modes * np.sqrt(variances.clip(min=0)))[:, variances > 0][:, ::-1]


def _with_function(
    function: Function, own: slice, others: Array, design: Array, target: Array, count: float, least_noise: float | None
) -> Posterior:
    """The unknowns are `others` @ (standard normal numbers), plus this function's variation about its level."""
    to_weights = function.splines.unmixing / function.magnitude
    ours, theirs = design[:, own] @ to_weights, design @ others
    modes, strengths, _ = np.linalg.svd(theirs, full_matrices=False)

    def without_others(rows: Array) -> Array:
        return rows - (modes * (1 - 1 / np.hypot(1, strengths))) @ (modes.T @ rows)

    left = count - float(np.sum(1 - 1 / (1 + strengths**2)))
    found = mixture(function, without_others(ours), without_others(target), left, least_noise)
    gain, root = _conditional(theirs, found.noise)
    response = -others @ (gain @ ours)
    response[own] += to_weights
    mean = others @ (gain @ target) + response @ found.mean
    return Posterior(mean, np.hstack([others @ root, response @ root_of(found.covariance)]), [found], found.noise)


def _together(found: Sequence[Posterior], prior: Array, design: Array, target: Array) -> tuple[Array, Array]:
    """What each average changes, from the posterior under the likeliest priors, adds up."""
    gain, root = _conditional(design @ prior, found[-1].noise)
    mean, covariance = prior @ (gain @ target), (prior @ root) @ (prior @ root).T
    total = covariance + sum(each.root @ each.root.T - covariance for each in found)
    sizes = np.sqrt(np.abs(np.diag(total))).clip(min=1e-150)
    return mean + sum(each.step - mean for each in found), sizes[:, None] * root_of(total / np.outer(sizes, sizes))


def _conditional(design: Array, noise: float) -> tuple[Array, Array]:
    """For standard normal numbers seen through `design`: their mean's gain from the target, and their root."""
    rows, columns = design.shape
    left, strengths, right = np.linalg.svd(np.vstack([design, np.zeros((max(columns - rows, 0), columns))]), False)
    totals = noise**2 + strengths**2
    return (right.T * (strengths / totals)) @ left[:rows].T, right.T * (noise / np.sqrt(totals))


def _level(function: Function) -> Array:
    """The first weight adds a constant. It is free unless the user gave the prior's size."""
    return FLAT * np.eye(function.splines.terms, int(function.size is None))


def _prior_root(function: Function) -> Array:
    splines = function.splines
    values = splines.prior.size * root_of(correlation(splines.gaps, splines.prior.lengths, splines.prior.order))
    return np.hstack([_level(function), splines.unmixing @ values / function.magnitude])


def _diagonal(blocks: Sequence[Array]) -> Array:
    from scipy.linalg import block_diag

    return block_diag(*blocks)
