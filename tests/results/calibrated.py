"""Small calibrations whose answers are known, trained once for all the tests that read them."""

from functools import cache

import numpy as np
import yaml

import pinnrun

TIMES = np.linspace(2, 4, 40)
SIGMA = 0.02
WILD_ROW = 11
# The readings start late, so a larger start and a faster decay fit nearly as well.
DECAY = """
coordinates: {t: [0, 4]}
fields: [c]
unknowns: {rate: {guess: 1}, start: {guess: 3}}
equations: {decay: c_t = -rate*c}
conditions: {initial: c = start}
observations: {lab: {source: lab.csv, sigma: 0.02, robust: true}}
"""


@cache
def decay(folder, *overrides):
    readings = 4 * np.exp(-0.5 * TIMES) + SIGMA * np.random.default_rng(3).standard_normal(len(TIMES))
    readings[WILD_ROW] += 30 * SIGMA
    np.savetxt(folder / "lab.csv", np.c_[TIMES, readings], delimiter=",", header="t,c", comments="")
    return run(folder, DECAY, *overrides)


def run(folder, text, *overrides):
    (folder / "problem.yaml").write_text(yaml.safe_dump(yaml.safe_load(text), sort_keys=False))
    out = folder / f"run_{len(list(folder.glob('run_*')))}"
    return pinnrun.run(folder / "problem.yaml", *overrides, out=out, figures=False, quiet=True)
