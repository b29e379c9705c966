"""The samplers by name."""

from collections.abc import Callable

from pinnrun.sampling.adaptive import adaptive
from pinnrun.sampling.focused import focused
from pinnrun.sampling.grid import grid
from pinnrun.sampling.ground import Points, Request
from pinnrun.sampling.sobol import sobol
from pinnrun.sampling.uniform import uniform

SAMPLERS: dict[str, Callable[[Request], Points]] = {
    "adaptive": adaptive,
    "focused": focused,
    "grid": grid,
    "sobol": sobol,
    "uniform": uniform,
}
