"""The change of the solution that costs the least residual: how much the problem magnifies a residual, and when."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from pinnrun.arrays import Array
from pinnrun.estimation.basis import moved
from pinnrun.estimation.survey_points import centred, survey_points
from pinnrun.loss.scales import Scales
from pinnrun.representation import fields
from pinnrun.representation.approximation import Approximation
from pinnrun.residuals.engine import Engine, Mode
from pinnrun.residuals.system import System, plain_rows

_TIMES = 12
# Below this gain, least squares weighs early and late residuals well enough as they are.
_MILD = 45.0


@dataclass(frozen=True, eq=False)
class Amplification:
    """`gain` is the change in `field`, in scales, for a unit of scaled residual. `growth` is its size over time."""

    gain: float
    field: str
    growth: Array

    def time_weights(self) -> tuple[float, ...]:
        """Weights at even times that make each residual count by how much it grows later, or none if it hardly does."""
        envelope = np.maximum.accumulate(self.growth)
        weights = np.minimum(envelope[-1] / np.maximum(envelope, 1e-300), self.gain / 3)
        return tuple(weights.tolist()) if self.gain > _MILD and weights[0] > 5 else ()


def amplification(
    engine: Engine,
    approximation: Approximation,
    span: tuple[float, float],
    scales: Scales,
    inverse: Callable[[Tensor], Tensor],
    jvp: Callable[[Tensor], Tensor],
) -> Amplification:
    """By inverse iteration. `inverse` applies (JᵀJ)⁻¹ and `jvp` J, for the Jacobian of the residuals."""
    problem, components = engine.problem, engine.problem.components
    points = survey_points(
        problem, span, *((np.linspace(0, 1, _TIMES), 192) if span[1] > span[0] else (np.zeros(1), 1024))
    )
    owners = [field.name for field in problem.fields for _ in field.components]
    sizes = np.array([[scales.scales[fields.name_of(component)]] for component in components])
    flat = points.reshape(-1, points.shape[-1])
    values = System.build(engine, approximation.model, [plain_rows(components, flat)], Mode())
    cuts = np.cumsum([block.factors.shape[1] for block in values.blocks])[:-1]

    def table(rows: Tensor) -> Array:
        """[components, times, positions], in scales."""
        parts = np.split(rows.cpu().numpy(), cuts * len(components))
        change = np.hstack([part.reshape(len(components), -1) for part in parts]) / sizes
        return np.stack(
            [centred(problem, o, row.reshape(points.shape[:2])) for o, row in zip(owners, change, strict=True)]
        )

    base = values.plain(approximation.vector)
    change = table(engine.tensor(np.random.default_rng(0).normal(1, 1, len(base))))
    for _ in range(3):
        blocks = np.split(change.reshape(len(components), -1) / sizes / np.abs(change).max(), cuts, axis=1)
        step = inverse(
            values.gradient(approximation.vector, engine.tensor(np.concatenate([each.ravel() for each in blocks])))[1]
        )
        step /= step.norm()
        change = table(values.plain(moved(approximation, step).vector) - base)
    by_field = np.sqrt((change**2).mean(axis=(1, 2)))
    growth = np.sqrt((change**2).mean(axis=(0, 2)))
    return Amplification(float(by_field.max() / jvp(step).norm()), owners[int(by_field.argmax())], growth)
