"""An answer on a span of time, and what is kept of the solve that estimated its error."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pinnrun.estimation import uncertainty
from pinnrun.estimation.agreement import Agreement, agreement_of
from pinnrun.estimation.calibration import Calibration
from pinnrun.estimation.correction import Correction
from pinnrun.estimation.spread import Spread
from pinnrun.representation.approximation import Approximation
from pinnrun.residuals.engine import Engine
from pinnrun.training.solution import Solution
from pinnrun.training.summary import TrainingSummary

# What the basis cannot explain has an error of its own. A share s of the residual adds this times s².
_MARGIN = 1.5
# What is left unexplained must be below this share of the residual, or below this size in scaled units.
_MINOR_SHARE, NEGLIGIBLE_RESIDUAL = 0.7, 1e-3


@dataclass(frozen=True, eq=False)
class Estimate:
    """An answer's error is `margin` times its distance from `corrected`, which holds if enough is `explained`.

    `losses` has each term of the physics on the estimate's own points, and the `worst_term` peaks at `worst_point`.
    It is `checked` once patches have been tried on it, which also find any `imbalance` of the loads.
    The `agreement` is with any readings. The rest is from `uncertainty`.
    """

    corrected: Approximation
    margin: float
    explained: bool
    residual: float
    unexplained: float
    losses: Mapping[str, float]
    worst_term: str
    worst_point: tuple[float, ...]
    inseparable: tuple[str, ...]
    free_field: str
    undetermined: bool
    agreement: Agreement | None = None
    spread: Spread | None = None
    checked: bool = False
    imbalance: float = 0.0
    biases: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, correction: Correction, before: "Estimate | None" = None) -> "Estimate":
        """With the error that it inherits from the estimate of the window `before`."""
        correction = correction if before is None else correction.inheriting(before.corrected)
        fitted = isinstance(correction, Calibration)
        objective, system, residual = correction.objective, correction.system, correction.residual
        unexplained = correction.unexplained if correction.finite else np.inf
        squares = np.nan_to_num(correction.squares, nan=np.inf) * correction.physical
        line = int(np.bincount(system.lines, squares).argmax())
        # In a false minimum the linearised problem is singular too, but then its solution mends nothing.
        telling = correction.finite and bool(correction.converged or fitted or residual < NEGLIGIBLE_RESIDUAL)
        measures = (residual, unexplained), correction.in_total
        # A calibration need not beat the noise.
        spread = uncertainty.spread_of(correction, before.spread if before else None)
        negligible = max(NEGLIGIBLE_RESIDUAL, spread.least_in_scales(correction.engine.problem) if spread else 0.0)
        explained = all(left < max(_MINOR_SHARE * whole, negligible) for whole, left in measures)
        inseparable = tuple(uncertainty.inseparable(correction)) if telling else ()
        return cls(
            corrected=correction.corrected,
            margin=1 + _MARGIN * min(max(left / max(whole, 1e-300) for whole, left in measures), 1.0) ** 2,
            explained=explained,
            residual=residual,
            unexplained=unexplained,
            losses=objective.by_name(correction.losses * objective.physical),
            worst_term=objective.names[line],
            worst_point=tuple(system.points[np.where(system.lines == line, squares, -1).argmax()].tolist()),
            inseparable=inseparable,
            free_field=uncertainty.free_field(correction) if telling else "",
            undetermined=uncertainty.is_undetermined(correction) or bool(inseparable and fitted and explained),
            agreement=agreement_of(correction) if isinstance(correction, Calibration) else None,
            spread=spread,
            biases=uncertainty.biases(correction),
        )

    @property
    def scatter(self) -> dict[str, float]:
        """The standard deviation that noise and priors leave in each constant."""
        names = self.corrected.model.constants
        variances = np.diag(self.spread.covariance) if self.spread else np.zeros(len(names))
        return dict(zip(names, np.sqrt(variances).tolist(), strict=True))


@dataclass(frozen=True, eq=False)
class Answer:
    """`estimate` includes the error that it inherits. `own` does not, and is kept while its window is in hand.

    It is `finished` unless its window was split or cut short. One in patches has the `network` that it replaced.
    """

    span: tuple[float, float]
    approximation: Approximation
    estimate: Estimate | None = None
    own: Estimate | None = None
    training: TrainingSummary | None = None
    finished: bool = False
    network: Approximation | None = None

    def measured_by(self, other: "Answer") -> "Answer":
        """With its error taken against the corrected solution of another answer's more thorough estimate."""

        def revised(ours: Estimate | None, theirs: Estimate | None) -> Estimate | None:
            if ours is None or theirs is None:
                return None
            ours = replace(ours, corrected=theirs.corrected, margin=theirs.margin, unexplained=theirs.unexplained)
            ours = replace(ours, checked=theirs.checked, spread=theirs.spread, biases=theirs.biases)
            return replace(ours, agreement=theirs.agreement, inseparable=theirs.inseparable) if theirs.spread else ours

        return replace(self, estimate=revised(self.estimate, other.estimate), own=revised(self.own, other.own))

    def constant_errors(self) -> dict[str, float]:
        """The error of the solve in each constant, in the user's units."""
        assert self.estimate is not None
        better = self.estimate.corrected.constants
        return {name: abs(value - better[name]) for name, value in self.approximation.constants.items()}


def solution_of(engine: Engine, answers: Sequence[Answer]) -> Solution:
    return Solution.of(engine, [each.approximation for each in answers], [each.span for each in answers])
