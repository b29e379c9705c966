"""Small problems, and the means to train them without a run folder."""

import io
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from pinnrun.compose.job import compose
from pinnrun.compose.overrides import parse_overrides
from pinnrun.control.driver import Driver
from pinnrun.loss.collocation import interior
from pinnrun.loss.windows import time_range
from pinnrun.problem import numeric
from pinnrun.problem.model import Problem
from pinnrun.reference.reference import reference_for
from pinnrun.reference.synthetic import with_synthetic_data
from pinnrun.results.format import TRAINING
from pinnrun.runner.prepare import read_checked
from pinnrun.sampling.sobol import even_points

SPRING = """coordinates: {x: [0, 1]}
fields: [u]
equations: {spring: u_xx = -4*u}
conditions: {xmin: u = 0, xmax: u = sin(2)}
outputs: {middle: u(0.5), area: integral(u)}
exact: {u: sin(2*x)}
"""
HEAT = """coordinates: {x: [0, 1], t: [0, 0.2]}
fields: [u]
equations: {heat: u_t = u_xx}
conditions: {initial: u = sin(pi*x), boundary: u = 0}
exact: {u: sin(pi*x)*exp(-pi^2*t)}
"""
SWING = """coordinates: {t: [0, 12]}
fields: [u]
equations: {swing: u_tt = -u}
conditions: {initial: [u = 0, u_t = 1]}
exact: {u: sin(t)}
"""
DECAY = """coordinates: {t: [0, 3]}
fields: [u]
unknowns: {k: {guess: 1, truth: 2}}
equations: {decay: u_t = -k*u}
conditions: {initial: u = 1}
exact: {u: exp(-2*t)}
observations: {lab: {source: reference, synthetic: {points: 30, noise: 0.01}}}
"""
SMALL = "representation.width=8 representation.depth=2 sampler.points=200"


@dataclass
class Trial:
    problem: Problem
    driver: Driver
    said: list[str]

    def until(self, condition, most=30_000):
        for _ in range(most):
            if condition(self.driver):
                return self
            assert not self.driver.done, self.said
            self.driver.step()
        raise AssertionError(f"not there after {most} steps")

    def finish(self):
        return self.until(lambda driver: driver.done)

    def resumed(self, **changes):
        """From the state as a checkpoint keeps it."""
        buffer, said = io.BytesIO(), []
        torch.save(TRAINING.write(self.driver.state()), buffer)
        state = TRAINING.read(torch.load(io.BytesIO(buffer.getvalue()), weights_only=True))
        settings = replace(self.driver.settings, **changes)
        return Trial(self.problem, Driver(self.problem.blind(), settings, said.append, state), said)

    def error(self, name="u"):
        """The true error, in the measure of the tolerance."""
        problem = self.problem
        points = even_points(interior(problem, *time_range(problem)), 2000, np.random.default_rng(5))[0].points
        true = numeric.evaluate(problem, problem.exact[name], points)
        field = next(each for each in problem.fields if each.name == name)
        found = self.driver.solution().evaluate(field.expression, points)
        return np.linalg.norm(found - true) / np.linalg.norm(true - true.mean())


def prepared(source, line=""):
    """`source` is a problem's text or a built-in's name."""
    with tempfile.TemporaryDirectory() as folder:
        if "\n" in source:
            Path(folder, "trial.yaml").write_text(source, encoding="utf-8")
            source = f"{folder}/trial.yaml"
        job = compose(parse_overrides([f"problem={source}", "device=cpu", *line.split()]))
        problem, _ = read_checked(job)
    if any(each.synthetic for each in problem.observations):
        problem = with_synthetic_data(problem, reference_for(problem, lambda _: None), job.settings.seed)
    return problem, job.settings


def started(source, line="", **more):
    problem, settings = prepared(source, line)
    said = []
    return Trial(problem, Driver(problem.blind(), settings, said.append, **more), said)


def trained(source, line=""):
    return started(source, line).finish()
