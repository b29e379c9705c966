"""How a run is made: the composed config as frozen values.

Each group's class has the keys of all its options. An option's YAML file lists those that it uses, with their
defaults; the others keep the neutral values given here. An option that runs the user's code has a `target`, and
passes it any other keys as its `own`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pinnrun.user_code import UserCode

CAUSAL_NOTICE = "The authors of causal training say that it is patented and not for commercial use."
MOST_WEIGHTS = 5_000_000
MOST_POINTS = 2_000_000


@dataclass(frozen=True)
class RepresentationSettings:
    name: str = "auto"
    width: int | None = None
    depth: int = 3
    activation: str = "tanh"
    K: int | None = None
    init: str = "spread"
    scale_inputs: bool = True
    scale_fields: bool = True
    patches: bool = True
    target: str = ""
    own: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class SamplerSettings:
    name: str = "adaptive"
    points: int | None = None
    points_on: Mapping[str, int] = field(default_factory=dict)
    redraw: int = 0
    latin: bool = False
    cells: tuple[int, ...] | None = None
    focus_cells: tuple[int, ...] | None = None
    batch: int = 8192
    target: str = ""
    own: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class ScheduleSettings:
    name: str = "auto"
    epsilon: float | None = None
    slices: int = 32
    anneal: bool = False
    windows: int | tuple[float, ...] | None = None
    scale_time: bool = True
    stages: int = 0
    stage_outputs: bool = False


@dataclass(frozen=True)
class OptimizerSettings:
    name: str = "gauss_newton"
    steps: int = 300
    total_steps: int | None = None
    lr: float = 1e-3
    warmup: int = 0
    decay: float = 1.0
    decay_steps: int = 1000
    memory: int = 50
    target: str = ""
    own: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class LossSettings:
    balance: str = "scaled"
    weights: Mapping[str, float] = field(default_factory=dict)
    reduction: str = "mean"


@dataclass(frozen=True)
class Settings:
    representation: RepresentationSettings = field(default_factory=RepresentationSettings)
    sampler: SamplerSettings = field(default_factory=SamplerSettings)
    schedule: ScheduleSettings = field(default_factory=ScheduleSettings)
    optimizer: OptimizerSettings = field(default_factory=OptimizerSettings)
    loss: LossSettings = field(default_factory=LossSettings)
    preset: str = "default"
    seed: int = 0
    device: str = "auto"
    dtype: str = "float64"
    tolerance: float | None = 1e-3
    max_seconds: float | None = 600.0
    # The keys that the user set, such as "sampler" and "optimizer.steps". A run never changes these.
    pinned: frozenset[str] = frozenset()
    code: UserCode = field(default_factory=UserCode, compare=False)

    @property
    def keeps_patches(self) -> bool:
        """Whether polynomial patches may be part of the answer. They may always estimate its error."""
        chosen = self.representation
        return chosen.name == "patches" or (chosen.name == "auto" and chosen.patches)

    @property
    def aim(self) -> float | None:
        """The tolerance to train to. Steps that the user gave are the whole budget, and it then only judges."""
        if self.representation.name == "patches" or self.schedule.name == "stepped":
            # They take no steps that a budget could count.
            return self.tolerance or Settings.tolerance
        return None if self.pinned & {"optimizer.steps", "optimizer.total_steps"} else self.tolerance
