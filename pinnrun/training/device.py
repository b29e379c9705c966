"""Where a run computes."""

import torch

from pinnrun.errors import BadInput
from pinnrun.problem.model import Problem
from pinnrun.settings import Settings
from pinnrun.training.plan import weight_count

# A smaller network is many tiny operations, each of which costs a GPU more to launch than a CPU to do.
_WORTH_A_GPU = 4000
# Or so many weights times points.
_MUCH_WORK = 20_000_000


def chosen_device(problem: Problem, settings: Settings) -> str:
    name = settings.device
    if name == "auto":
        weights = weight_count(problem, settings)
        worth = weights >= _WORTH_A_GPU or weights * (settings.sampler.points or 0) >= _MUCH_WORK
        return "cuda" if worth and torch.cuda.is_available() else "cpu"
    check_present(name)
    return name


def check_present(name: str) -> None:
    if name != "cpu" and (torch.device(name).index or 0) >= torch.cuda.device_count():
        raise BadInput(f"device={name}: torch sees {torch.cuda.device_count()} CUDA devices here. Choose device=cpu.")
