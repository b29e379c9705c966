"""All that comes before torch is imported: whatever can be refused, and then the folder of a run not yet begun."""

import importlib.util
from collections.abc import Sequence
from pathlib import Path

from pinnrun.compose.job import Job
from pinnrun.errors import BadInput
from pinnrun.problem.build import build_problem
from pinnrun.problem.family import Family
from pinnrun.problem.files import data_files
from pinnrun.problem.model import Problem
from pinnrun.problem.user_functions import stored_source
from pinnrun.results.figures.choices import check_figures
from pinnrun.results.folder import write_config
from pinnrun.results.inputs import write_inputs
from pinnrun.results.ledger import note_inputs
from pinnrun.runner.idle_keys import idle_notes
from pinnrun.settings import CAUSAL_NOTICE
from pinnrun.training.applicable import check_applicable


def read_checked(job: Job, all_hold: bool = False) -> tuple[Problem, list[str]]:
    """The job's problem, and what there is to say about how it was read."""
    notes: list[str] = []
    problem = build_problem(job.spec, job.name, notes.append, all_hold, job.in_memory, job.code.functions, job.title)
    check_job(job, problem)
    if problem.vary:
        try:
            Family(problem).check()
        except BadInput as error:
            raise BadInput(f"{job.title or f'{job.name}.yaml'}, {error}") from None
    note_inputs(data_files(job.spec))
    return problem, notes


def check_job(job: Job, problem: Problem) -> None:
    job.code.check_allowed(job.targets)
    check_applicable(problem, settings := job.settings)
    if settings.representation.target:
        from pinnrun.training.architecture import try_own_network

        try_own_network(problem, settings)
    if settings.schedule.name == "stepped":
        from pinnrun.stepping.serving import why_not_stepped

        if reason := why_not_stepped(problem):
            raise BadInput(f"schedule=stepped cannot solve this problem: {reason}. Choose schedule=auto.")
    check_figures(problem, job.recording.animate)
    if job.recording.tensorboard and importlib.util.find_spec("tensorboard") is None:
        raise BadInput("tensorboard=true needs TensorBoard. Install it with: pip install tensorboard")


def remarks(job: Job, problem: Problem) -> list[str]:
    """What the user should know of the settings that they chose."""
    causal = [f"Causal weights are in use. {CAUSAL_NOTICE}"] if job.settings.schedule.epsilon else []
    return [*idle_notes(problem, job.settings), *causal]


def lay_out_run(folder: Path, job: Job, problem: Problem, notes: Sequence[str]) -> None:
    """From here on the run needs neither its problem file nor its data files."""
    write_inputs(folder, {"config": job.to_plain(), "source": stored_source(problem.source), "notes": list(notes)})
    write_config(folder, job.to_plain())
