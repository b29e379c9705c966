"""What the linearised problem leaves open about the fields and the unknowns."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from pinnrun.arrays import Array
from pinnrun.calibration.identifiability import FREE, free_among
from pinnrun.estimation.bending import curvatures, stretches
from pinnrun.estimation.calibration import Calibration
from pinnrun.estimation.correction import Correction
from pinnrun.estimation.spread import Spread, changes
from pinnrun.residuals.linear import solve
from pinnrun.residuals.priors import has_priors

# So many of the posterior's modes are kept as they are. The rest, and the noise that reaches the fields by itself,
# are each stood for by so many random ones, which gives their part of a standard deviation to about a seventh.
_MODES, _RANDOM = 96, 24
# An answer is near the fit if its constants are within so many ± of it.
_NEAR = 3.0


def spread_of(correction: Correction, before: Spread | None = None) -> Spread | None:
    """Of the corrected answer, from its own readings and priors, and from those of the window `before`."""
    if not correction.finite:
        return None
    parts, one_sided = [], list[str]()
    if isinstance(correction, Calibration) and (correction.last.noise or has_priors(correction.engine.problem)):
        (root, one_sided, near), count = modes_of(correction), len(correction.sought.constants)
        parts += [_through_unknowns(correction, root), _through_fields(correction)]
        parts += [each[:, None] for each in curvatures(correction, root[:, : count * near])]
    parts += [] if before is None else [_inherited(correction, before)]
    if not parts:
        return None
    spread = Spread.of(correction.engine, correction.corrected, torch.hstack(parts), correction.span)
    return replace(spread, one_sided=tuple(one_sided))


def modes_of(calibration: Calibration) -> tuple[Array, list[str], bool]:
    """A root of the unknowns' covariance, whose first columns are all that move the constants.

    With it come the constants that are bound on one side only, and whether the answer is near enough to try others.
    """
    after, near = calibration.last.posterior, _is_near(calibration)
    root = after.root if after.mixtures else _sandwich(calibration)
    root, one_sided = _widened(calibration, root) if near and calibration.last.noise else (root, [])
    return root @ np.linalg.qr(root[: len(calibration.sought.constants)].T, mode="complete")[0], one_sided, near


def _is_near(calibration: Calibration) -> bool:
    """To try other constants costs several solves, and only an answer that is near a sound fit can be the last."""
    last, count = calibration.last, len(calibration.sought.constants)
    sound = calibration.converged and not last.free and not (last.noise and last.noise.misses.any())
    sizes = np.linalg.norm(last.posterior.root[:count], axis=1)
    return sound and bool((calibration.step[:count].abs().cpu().numpy() <= _NEAR * sizes).all())


def _widened(calibration: Calibration, root: Array) -> tuple[Array, list[str]]:
    """Where the model bends within the constants' ±, and the constants for which no ± is wide enough."""
    constants = calibration.sought.constants
    covariance, sizes = root @ root[: len(constants)].T, np.linalg.norm(root[: len(constants)], axis=1)
    factors = stretches(calibration, covariance)
    added = np.sqrt(np.where(np.isfinite(factors), factors, 1) ** 2 - 1) / sizes.clip(min=1e-300)
    # A constant that is open on one side drags those that are correlated with it, so only the loosest are named.
    loose = np.where(np.isinf(factors), sizes, 0)
    one_sided = [each.name for each, size in zip(constants, loose, strict=True) if size > loose.max(initial=0) / 10]
    return np.hstack([root, (covariance * added)[:, added > 0]]), one_sided


def _through_unknowns(calibration: Calibration, root: Array) -> Tensor:
    last, count = calibration.last, len(calibration.sought.constants)
    if root.shape[1] > count + _MODES + _RANDOM and last.posterior.mixtures:
        # The modes that leave the constants alone are ranked by what they do to the functions' values.
        edges, rest = last.unknowns.edges, root[:, count:]
        pairs = zip(last.unknowns.functions, np.split(rest, edges)[1:-1], strict=True)
        values = np.vstack([each.splines.mixing @ rows for each, rows in pairs])
        rest = rest @ np.linalg.eigh(values.T @ values)[1][:, ::-1]
        signs = np.random.default_rng(0).choice([-1, 1], (rest.shape[1] - _MODES, _RANDOM))
        root = np.hstack([root[:, :count], rest[:, :_MODES], rest[:, _MODES:] @ signs / _RANDOM**0.5])
    steps = last.rows.new_tensor(root)
    return last.projection.jacobian.step(steps, last.fields[:, :-1] @ steps)


def _sandwich(calibration: Calibration) -> Array:
    """A root of the constants' covariance under the noise as it is, whatever the weights took it to be."""
    last = calibration.last
    modes, noise = last.modes[0], last.noise
    believed = modes / last.unknowns.widths[:, None]
    covariance = believed.T @ believed
    if noise is not None:
        covariance = covariance + noise.covariance(last.fit.weights[:, None] * last.fit.design)
    variances, directions = np.linalg.eigh(covariance)
    return modes @ directions * np.sqrt(variances.clip(min=0))


def _through_fields(calibration: Calibration) -> Tensor:
    """Where conditions leave a field free, it follows the readings by itself."""
    found, last = calibration.last.weighting.measurements, calibration.last
    count = min(len(found), _RANDOM * (1 if calibration.sought.count else 3))
    rows = np.zeros((len(last.rows), count))
    if last.noise is not None:
        white = np.linalg.qr(np.random.default_rng(0).normal(size=(len(found), count)))[0] * (len(found) / count) ** 0.5
        rows[found.rows] = last.noise.coloured(white) * found.factors[:, None]
    return calibration.responses(last.rows.new_tensor(rows) * last.projection.weights[:, None])


def _inherited(correction: Correction, before: Spread) -> Tensor:
    expressions, points = correction.handover
    return correction.responses(-correction.on_handover(changes(correction.engine, before, expressions, points)[1]))


def biases(correction: Correction) -> dict[str, float]:
    """About how far the residual that a calibration leaves unexplained has moved each constant.

    It is taken as noise, with as many independent values as the basis has columns. What the nodes of a measured
    integral miss is added.
    """
    if not (isinstance(correction, Calibration) and correction.finite):
        return {}
    model = correction.corrected.model
    slopes = model.unpack(correction.corrected.vector).slopes[: len(correction.sought.constants)].cpu().numpy()
    unmet = correction.last.pulls(len(slopes)) * correction.unexplained / model.columns**0.5
    sizes = slopes * np.hypot(unmet, correction.last.answer_to(correction.quadrature_errors)[: len(slopes)])
    return dict(zip(model.constants, sizes.tolist(), strict=False))


def is_undetermined(correction: Correction) -> bool:
    """Whether a change is free beyond doubt, and not merely magnified by a long or unstable course in time."""
    return (
        correction.finite
        and correction.amplification.gain * correction.level > 30 * FREE
        and not correction.trained.model.time_weights
    )


def free_field(correction: Correction) -> str:
    """The field that can change without changing any residual, if there is one."""
    return correction.amplification.field if correction.amplification.gain * correction.level > FREE else ""


def inseparable(correction: Correction) -> list[str]:
    """The unknowns of which some combination changes nothing, or a single one that nothing determines."""
    if isinstance(correction, Calibration):
        return correction.last.free if correction.converged else []
    model, factor = correction.approximation.model, correction.factor
    if factor is None or not (count := len(model.constants)):
        return []
    units = torch.eye(model.columns, count, dtype=torch.float64, device=factor.device)
    return free_among(model.constants, solve(factor, units)[:count].cpu().numpy())
