"""All that the policy is told and remembers, as frozen, plain values.

Errors are in the measure of `tolerance`. Where an error is compared, one that is not credible counts as 1 or more.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from pinnrun.control.stops import StopReason
from pinnrun.representation.inputs import Corner
from pinnrun.representation.model import Subnetwork
from pinnrun.training.plan import Plan
from pinnrun.training.traits import Traits


@dataclass(frozen=True)
class Freedom:
    """What the run may change, given the problem and the keys that the user set."""

    correct: bool = False
    split: bool = False
    weight_times: bool = False
    add_waves: bool = False
    add_points: bool = False
    widen: bool = False
    try_starts: bool = False
    # Whether patches can estimate an error, whether they may be part of the answer, and whether there is a network.
    check: bool = False
    keep_patches: bool = False
    train: bool = True
    # Whether the problem has features that are too small for a network to learn.
    small_features: bool = False
    steady: bool = False
    # Whether time may be stepped in the network's place, and whether the problem's form allows a shock.
    step: bool = False
    shock: bool = False


@dataclass(frozen=True)
class FitStatus:
    """How the training of the window in hand stands, just after a validation."""

    steps: int
    plan: Plan
    weights: int
    # (step, least held-out residual so far) at each validation since the loss last changed.
    trail: tuple[tuple[int, float], ...]
    residual: float
    # The width that the network would have started with on a budget.
    usual_width: int = 0
    check_every: int = 10
    warmup: int = 0
    # Whether it has taken `optimizer.steps`.
    spent: bool = False
    stuck: str | None = None
    redraws: bool = True
    # Whether the user or the recipe gave a count of points, which does not follow the width by itself.
    counted_points: bool = False
    # Whether causal weights, if any, have reached the last time.
    arrived: bool = True
    # The physics' held-out loss over its training loss.
    overfit: float = 1.0
    # Held-out losses with the observations: of the trained weights, and of a best answer with no credible estimate.
    loss: float = math.inf
    best_loss: float = math.inf
    # Whether a corrected answer, or one from an earlier pass, awaits its estimate.
    has_candidate: bool = False
    # Whether the network has had its share of `max_seconds`.
    overdue: bool = False
    window: int = 0
    windows: int = 1
    traits: Traits = field(default_factory=Traits)
    may: Freedom = field(default_factory=Freedom)


@dataclass(frozen=True)
class FieldSize:
    """A field as it was measured. `ratio` is its size over its present scale."""

    name: str
    mean: float
    size: float
    ratio: float
    error: float


@dataclass(frozen=True)
class ErrorEstimate:
    """What one linearised solve says of one answer, without the error that its window inherits."""

    error: float
    credible: bool
    # The scaled residual before and after the correction.
    residual: float
    unexplained: float
    finite: bool = True
    # Whether the correction lowers the residual of the full, nonlinear problem.
    converged: bool = True
    # Whether it leaves so little that a polish can lower that further.
    polishable: bool = False
    # Whether the answer has correction networks already, and whether there is room for another.
    corrected: bool = False
    room: bool = True
    undetermined: bool = False
    # Whether the correction fits unknowns or fields to observations and priors.
    calibrated: bool = False
    # For each field and unknown function, the solve's error and the one that noise and priors leave.
    noises: tuple[tuple[float, float], ...] = ()
    # The calibrated model's RMS misfit, in the fields' scales, and whether that is more than the readings' noise.
    misfit: float = 0.0
    misses: bool = False
    # The largest of the `noises`, if the misfits that they rest on may be the solve's own error.
    doubtful_noise: float = 0.0
    # The unknown functions' splines, if the estimate found other nodes or priors than those that they are trained on.
    functions: tuple[Subnetwork, ...] = ()
    # For each unknown constant, the solve's relative error and its scatter from noise; and each output's error.
    constants: tuple[tuple[float, float], ...] = ()
    outputs: tuple[float, ...] = ()
    # The best answer's error by this estimate, and this answer's by the best one's.
    best_error: float = math.inf
    error_by_best: float = 0.0
    # The held-out loss, where the estimate is not credible.
    loss: float = math.inf
    variations: Mapping[str, float] = field(default_factory=dict)
    # Whether patches were tried on it. It is `thorough` if they settled, or showed it to be within the aim.
    checked: bool = False
    thorough: bool = False
    # Whether the error is theirs, whether the tangents missed most of it, and whether the answer itself has patches.
    in_patches: bool = False
    blind: bool = False
    patched: bool = False
    # Whether those are so many that finer ones would take most of the run.
    dear: bool = False
    # Evidence for the remedies.
    thin_layers: bool = False
    sizes: tuple[FieldSize, ...] = ()
    time_weights: tuple[float, ...] = ()
    corners: tuple[Corner, ...] = ()
    corner_places: str = ""
    waves: Mapping[int, int] = field(default_factory=dict)
    initial_share: float = 0.0

    @property
    def unseen(self) -> float:
        """Estimates are ranked by this: the residual that the tangents leave. Patches that settle miss nothing."""
        return 0.0 if self.thorough else self.unexplained


@dataclass(frozen=True)
class Best:
    """The window's best answer. Estimates are numbered: it was `found_at` one, and its error rests on `measured_at`."""

    error: float
    unexplained: float
    found_at: int
    measured_at: int

    @property
    def credible(self) -> bool:
        return self.error < 1


@dataclass(frozen=True)
class Forecast:
    """`ratio` is the error over the held-out residual, a guess until `measured`. Corrections take `gain` off it."""

    ratio: float
    gain: float
    measured: bool = False


@dataclass(frozen=True)
class Attempt:
    """The course since the window began, or was mended or restarted. A round lasts from one stall to the next."""

    estimated_at: int = 0
    stalled: bool = False
    # The error of the trained weights, and that of the answer which the pending candidate corrects.
    uncorrected: float = math.inf
    parent: float = math.inf
    # Corrections still to be kept whatever they gain.
    newton: int = 0
    fruitless: int = 0
    round_error: float = math.inf
    round_residual: float = math.inf


@dataclass(frozen=True)
class RunState:
    tolerance: float | None
    estimates: int = 0
    # Whether the trained weights are to be estimated before the next step.
    due: bool = False
    forecast: Forecast | None = None
    attempt: Attempt = field(default_factory=Attempt)
    best: Best | None = None
    mends: int = 0
    restarts: int = 0
    # The other starts that a calibration has used up.
    starts: int = 0
    # Whether patches were tried on a network and did not settle. They are then not tried early again.
    patches_failed: bool = False
    # Whether a shock has been sought and any stepping begun. Neither is done twice.
    stepping_tried: bool = False
    # A pass goes through all windows. `strictness` tightens their shares, after one that ended at the error `least`.
    passes: int = 0
    strictness: float = 1.0
    least: float = math.inf
    # A window in which a field hardly varies need not be more accurate than those before it, whose sizes these are.
    floors: Mapping[str, float] = field(default_factory=dict)
    # What held back a window of this pass, if no training can cure it.
    limit: StopReason | None = None
