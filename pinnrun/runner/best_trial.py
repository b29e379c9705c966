"""What a search minimises, and which of its trials has won."""

import math
from pathlib import Path

import yaml

from pinnrun.atomic import write_whole
from pinnrun.results.records import read_record
from pinnrun.runner.sweep import Member, Sweep
from pinnrun.shell import quoted

# The sweeper writes this file too, with the stand-in names that it was given.
BEST = "optimization_results.yaml"


def trial_error(folder: Path) -> float:
    """The largest of the fields' estimated errors. A run with no credible estimate is as bad as can be."""
    record = read_record(folder, folder.name)
    errors = record.section("verdict", "estimated_error").values() if record.is_credible else ()
    return max((math.inf if error is None else error for error in errors), default=math.inf)


def best_trial(sweep: Sweep) -> Member | None:
    errors = {
        member: trial_error(sweep.run_folder(member)) for member in sweep.members if member.folder in sweep.trials
    }
    return min((member for member in errors if errors[member] < math.inf), key=errors.__getitem__, default=None)


def write_best(sweep: Sweep) -> str:
    """Records the best trial so far, and returns the same in words."""
    best = best_trial(sweep)
    if best is None:
        (sweep.folder / BEST).unlink(missing_ok=True)
        return "No trial has a credible estimate of its error, so none is the best."
    error, words = trial_error(sweep.run_folder(best)), list(sweep.trials[best.folder])
    content = {"name": "optuna", "best_trial": best.folder, "best_value": error, "overrides": words}
    write_whole(sweep.folder / BEST, yaml.safe_dump(content, sort_keys=False, allow_unicode=True).encode())
    return (
        f"Best trial: {sweep.run_folder(best)}, with an estimated error of {error:.2e} at {best.overrides}\n"
        f"To repeat it: pinnrun {' '.join(map(quoted, words))}"
    )
