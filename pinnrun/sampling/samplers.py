"""The samplers by name."""

from collections.abc import Callable

from pinnrun.errors import BadInput
from pinnrun.sampling.adaptive import adaptive
from pinnrun.sampling.focused import focused
from pinnrun.sampling.grid import grid
from pinnrun.sampling.ground import Points, Request
from pinnrun.sampling.sobol import sobol
from pinnrun.sampling.uniform import uniform
from pinnrun.settings import SamplerSettings
from pinnrun.user_code import UserCode

SAMPLERS: dict[str, Callable[[Request], Points]] = {
    "adaptive": adaptive,
    "focused": focused,
    "grid": grid,
    "sobol": sobol,
    "uniform": uniform,
}


def sampled(request: Request, code: UserCode) -> Points:
    if not (chosen := request.settings).target:
        return SAMPLERS[chosen.name](request)
    found = code.target("sampler", chosen.target)(request, **chosen.own)
    if not isinstance(found, Points) or not len(found):
        raise BadInput(
            f"sampler.target: {chosen.target} must give some Points, as request.ground.fill(...)[0] does. "
            f"It gave {type(found).__name__}."
        )
    return found


def attends_to_features(sampler: SamplerSettings) -> bool:
    """Whether small features get points of their own. A uniform draw or a grid stays just that."""
    return sampler.name in ("adaptive", "sobol", "focused") and not sampler.cells
