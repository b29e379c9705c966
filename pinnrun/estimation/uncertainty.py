"""What the linearised problem leaves open about the fields and the unknown constants."""

import numpy as np
import torch

from pinnrun.arrays import Array
from pinnrun.estimation.basis import moved
from pinnrun.estimation.correction import Correction
from pinnrun.representation.approximation import Approximation
from pinnrun.residuals.linear import solve

# A change of order one that moves the scaled residual by less than the inverse of this is free.
FREE = 3e5
# Two constants cannot be told apart past this correlation.
_ALIKE = 0.99999
# Noise is applied at this share of its size, so that even a poorly determined answer moves linearly.
NOISE_SHARE = 1e-3
# With so many, the part of a standard deviation that does not come through the constants is good to a fifth.
_RANDOM_PATTERNS = 12


def _responses(correction: Correction) -> torch.Tensor:
    """The columns of (JᵀJ)⁻¹ that belong to the constants."""
    model = correction.approximation.model
    assert correction.factor is not None
    units = torch.eye(model.columns, len(model.constants), dtype=torch.float64, device=correction.factor.device)
    return solve(correction.factor, units)


def _noise(correction: Correction) -> Array:
    """The sigma of each observed line, in the units of its rows."""
    data, system, observed = correction.data, correction.system, correction.objective.observed
    assert data is not None
    left, total = system.by_line(correction.left / system.row_weights, len(observed))[observed], data.present.sum()
    return data.noise(left * total / max(1, total - len(correction.approximation.model.constants)))


def noise_floor(correction: Correction) -> float:
    """About the error, in scales, that the observations' noise leaves in a field however well it is solved."""
    if correction.data is None or not correction.finite:
        return 0.0
    return float(_noise(correction).min() / np.sqrt(correction.data.present.sum()))


def carried_noise(correction: Correction) -> tuple[dict[str, float], tuple[Approximation, ...]]:
    """The noise of the observations, carried through the linear solve.

    Gives each constant's scatter. It also gives the corrected answer, followed by that answer as it is moved by
    `NOISE_SHARE` of each of some independent patterns of noise: the variance of anything is the sum over those.
    The first patterns are all that moves the constants. The others are a random sample of the rest.
    """
    model, data, observed = correction.approximation.model, correction.data, correction.objective.observed
    if data is None or correction.factor is None or not correction.finite:
        return dict.fromkeys(model.constants, 0.0), ()
    # Of very many rows only a batch is looked at, and the answer rests on no more than a batch either.
    rows = np.bincount(correction.system.lines, minlength=len(observed))[observed]
    noise = np.zeros(len(observed))
    noise[observed] = _noise(correction) * np.sqrt(correction.weights[observed] / rows)
    tensor, measured, count = correction.engine.tensor, ~correction.physical, len(model.constants)
    sigma = tensor(noise[correction.system.lines])[:, None]
    moving = correction.linear.jvp(_responses(correction)) * sigma if count else sigma[:, :0]
    sizes = model.unpack(correction.approximation.vector).slopes * moving.norm(dim=0)

    random = np.random.default_rng(0).normal(size=(measured.sum(), _RANDOM_PATTERNS))
    basis = np.linalg.qr(np.hstack([moving.cpu().numpy()[measured], random]))[0]
    basis[:, count:] *= np.sqrt(max(len(basis) - count, _RANDOM_PATTERNS) / _RANDOM_PATTERNS)
    patterns = np.zeros((len(measured), basis.shape[1]))
    patterns[measured] = NOISE_SHARE * basis
    pulls = torch.stack([correction.linear.vjp(each) for each in (tensor(patterns) * sigma).T], dim=1)
    answers = [moved(correction.corrected, step) for step in solve(correction.factor, pulls).T]
    return dict(zip(model.constants, sizes.tolist(), strict=True)), (correction.corrected, *answers)


def is_undetermined(correction: Correction) -> bool:
    """Whether a change is free beyond doubt, and not merely magnified by a long or unstable course in time."""
    level = 1.0 if correction.data is None else correction.data.level
    return (
        correction.finite
        and correction.amplification.gain * level > 30 * FREE
        and not correction.trained.model.time_weights
    )


def free_field(correction: Correction) -> str:
    """The field that can change without changing any residual, if there is one."""
    level = 1.0 if correction.data is None else correction.data.level
    return correction.amplification.field if correction.amplification.gain * level > FREE else ""


def misfits(correction: Correction) -> list[tuple[str, str, float, float]]:
    """For each observed column: its observation, its label, its RMS misfit, and that over its sigma or else NaN."""
    objective, data = correction.objective, correction.data
    if data is None:
        return []
    lines = [(each.observation, row) for each, row in objective.lines if each.observation is not None]
    sizes = np.sqrt(correction.losses[objective.observed] * data.counts / data.present)
    return [
        (each.name, each.labels[row], float(size * objective.sizes[each.name][row].mean()), float(size / stated))
        for (each, row), size, stated in zip(lines, sizes, data.stated, strict=True)
    ]


def inseparable(correction: Correction) -> list[str]:
    """The constants of which some combination changes nothing, or a single one that nothing determines."""
    names = correction.approximation.model.constants
    if not names:
        return []
    covariance = _responses(correction)[: len(names)].cpu().numpy()
    spread = np.sqrt(np.diag(covariance))
    sizes, directions = np.linalg.eigh(covariance / np.outer(spread, spread))
    tied = np.abs(directions[:, sizes < 1 - _ALIKE]).max(axis=1, initial=0) > 0.1
    level = 1.0 if correction.data is None else correction.data.level
    return [
        name for name, each, size in zip(names, tied, spread, strict=True) if size * level > (1e3 if each else FREE)
    ]
