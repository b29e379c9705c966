"""An experiment runner for physics-informed neural networks."""

from pinnrun.api import Result, load, run
from pinnrun.errors import BadInput, Breakdown

__all__ = ["BadInput", "Breakdown", "Result", "load", "run"]
