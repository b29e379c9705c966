"""Everything that can be refused before torch is imported and before a folder is made."""

import importlib.util

from pinnrun.compose.job import Job
from pinnrun.errors import BadInput
from pinnrun.problem.build import build_problem
from pinnrun.problem.model import Problem
from pinnrun.results.figures.choices import check_figures
from pinnrun.training.applicable import check_applicable


def read_checked(job: Job) -> tuple[Problem, list[str]]:
    """The job's problem, and what there is to say about how it was read."""
    notes: list[str] = []
    problem = build_problem(job.spec, job.name, notes.append)
    check_job(job, problem)
    return problem, notes


def check_job(job: Job, problem: Problem) -> None:
    check_applicable(problem, job.settings)
    check_figures(problem, job.recording.animate)
    if job.recording.tensorboard and importlib.util.find_spec("tensorboard") is None:
        raise BadInput("tensorboard=true needs TensorBoard. Install it with: pip install tensorboard")
