"""Every built-in problem, option and classic set-up, on a tiny budget."""

import math

import pytest
import yaml

from pinnrun.compose import catalogue
from pinnrun.compose.job import compose
from pinnrun.compose.overrides import parse_overrides
from pinnrun.compose.validate import CHOICES
from pinnrun.control.driver import Driver
from pinnrun.problem.files import read_problem_file
from pinnrun.reference.reference import reference_for
from pinnrun.reference.synthetic import with_synthetic_data
from pinnrun.runner.prepare import read_checked

PROBLEMS = catalogue.names("problem")
OPTIONS = [f"{group}={name}" for group in catalogue.GROUPS for name in catalogue.names(group)]
# Those need the user's own code, and have tests of their own.
OPTIONS = [each for each in OPTIONS if not each.endswith(("=module", "=custom"))]
OPTIONS += [f"{key}={name}" for key, names in CHOICES.items() for name in names[1:]]
NEEDS = {
    "representation=enriched": "problem=beam",
    "representation=decomposed": "problem=two_material",
    "sampler=focused": "problem=./cooling.yaml problem.focus.where=x<0.3",
    "dtype=float32": "problem=./cooling.yaml optimizer=adam",
}
CLASSIC = [name for name in PROBLEMS if "classic" in read_problem_file(catalogue.problem_file(name))]


@pytest.mark.parametrize("name", PROBLEMS)
def test_every_problem(command, metrics, name):
    command(f"problem={name} preset=smoke figures=false out=run")
    found = metrics("run")
    assert found["status"] == "finished" and found["loss"]["total"] > 0
    assert all(each["rel_l2"] > 0 for each in found["errors"].values()) and found["errors"]


@pytest.mark.parametrize("option", OPTIONS)
def test_every_option(command, metrics, tmp_path, option):
    command(f"{NEEDS.get(option, 'problem=./cooling.yaml')} {option} preset=smoke figures=false out=run")
    assert (
        metrics("run")["verdict"]["status"] == "estimated"
        if "stepped" in option
        else metrics("run")["loss"]["total"] > 0
    )
    key, _, name = option.replace("schedule=lbfgs", "optimizer=lbfgs").partition("=")
    recorded = yaml.safe_load((tmp_path / "run/config.yaml").read_text())
    for part in [key, "name"] if key in catalogue.GROUPS else key.split("."):
        recorded = recorded[part]
    assert recorded == name


@pytest.mark.parametrize("line", [*CLASSIC, "burgers schedule=runge_kutta"])
def test_every_classic_set_up_starts_and_steps(line):
    job = compose(parse_overrides([*f"problem={line}".split(), "preset=classic"]))
    problem, _ = read_checked(job)
    if any(each.synthetic for each in problem.observations):
        problem = with_synthetic_data(problem, reference_for(problem), 0)
    training = Driver(problem.blind(), job.settings, print)
    training.step()
    assert training.steps == 1 and not training.done
    assert math.isfinite(training.losses()["total"])
