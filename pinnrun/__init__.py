"""An experiment runner for physics-informed neural networks."""

from pinnrun.api import FamilyResult, Result, load, run
from pinnrun.errors import BadInput, Breakdown

__all__ = ["BadInput", "Breakdown", "FamilyResult", "Result", "load", "run"]
