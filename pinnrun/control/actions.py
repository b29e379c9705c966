"""What the policy can ask the driver to do."""

from dataclasses import dataclass, field

from pinnrun.control.state import FieldSize
from pinnrun.control.stops import StopReason
from pinnrun.representation.inputs import Corner
from pinnrun.representation.model import Subnetwork
from pinnrun.training.plan import Plan


@dataclass(frozen=True, kw_only=True)
class _Action:
    """`rule` names the row of the table that chose it, and `words` are for the user."""

    rule: str = field(default="", compare=False)
    words: str = field(default="", compare=False)


@dataclass(frozen=True)
class Train(_Action):
    """Take more steps."""


@dataclass(frozen=True)
class EstimateError(_Action):
    """Estimate the error of the trained weights."""


@dataclass(frozen=True)
class KeepCorrection(_Action):
    """Make the corrected answer the candidate, polished until it leaves this share of the residual."""

    share: float


@dataclass(frozen=True)
class CheckInPatches(_Action):
    """Estimate the same answer's error in patches, and ask again."""


@dataclass(frozen=True)
class KeepPatches(_Action):
    """Refine the patches until their own error is within `aim`, and make them the candidate."""

    aim: float


@dataclass(frozen=True)
class StepTime(_Action):
    """Stop at any shock. Else step through time in the network's place, if that is allowed, or ask again."""


@dataclass(frozen=True)
class Refine(_Action):
    """Go on with the same function on other networks, points, scales or weights."""

    plan: Plan
    sizes: tuple[FieldSize, ...] = ()
    time_weights: tuple[float, ...] = ()
    corners: tuple[Corner, ...] = ()
    functions: tuple[Subnetwork, ...] = ()


@dataclass(frozen=True)
class Split(_Action):
    """Keep the finished windows, and go on with this `share` of the length of the one in hand."""

    share: float = 0.5


@dataclass(frozen=True)
class Restart(_Action):
    """Start from new weights, `distance` times as far from the offsets as at first. Zero starts Newton's method."""

    distance: float


@dataclass(frozen=True)
class TryStarts(_Action):
    """Make short fits from other guesses. Go on from one that is clearly better, or else ask again."""


@dataclass(frozen=True)
class NextWindow(_Action):
    lengthen: bool = False


@dataclass(frozen=True)
class EndPass(_Action):
    """Finish the last window, and ask what the windows' errors add up to."""


@dataclass(frozen=True)
class NextPass(_Action):
    """Go through the windows again, each from its own answer."""


@dataclass(frozen=True)
class Stop(_Action):
    reason: StopReason


Action = (
    Train
    | EstimateError
    | CheckInPatches
    | KeepCorrection
    | KeepPatches
    | StepTime
    | Refine
    | Split
    | Restart
    | TryStarts
    | NextWindow
    | EndPass
    | NextPass
    | Stop
)
