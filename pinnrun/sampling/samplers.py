"""The samplers by name."""

from collections.abc import Callable

from pinnrun.sampling.adaptive import adaptive
from pinnrun.sampling.focused import focused
from pinnrun.sampling.grid import grid
from pinnrun.sampling.ground import Points, Request
from pinnrun.sampling.sobol import sobol
from pinnrun.sampling.uniform import uniform
from pinnrun.settings import SamplerSettings

SAMPLERS: dict[str, Callable[[Request], Points]] = {
    "adaptive": adaptive,
    "focused": focused,
    "grid": grid,
    "sobol": sobol,
    "uniform": uniform,
}


def attends_to_features(sampler: SamplerSettings) -> bool:
    """Whether small features get points of their own. A uniform draw or a grid stays just that."""
    return sampler.name in ("adaptive", "sobol", "focused") and not sampler.cells
