"""How well the estimated error follows the true one, over good and bad runs.

    python benchmarks/estimate_study.py [--processes 2] [--plot docs/images/estimates.png] [--rules | --stepped]

Each run trains on one thread. Its true error is measured against the problem's closed form or the classical solver.
`--rules` makes only the smooth problems' runs that train to a tolerance, with the network alone, and each again
without each remedy that acted in it. `--stepped` makes runs of other problems, whose time is stepped.
"""

import argparse
import math
import multiprocessing
import os
import time
from dataclasses import dataclass
from multiprocessing.pool import Pool
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent


def own(name: str) -> str:
    return str(HERE / "problems" / f"{name}.yaml")


ROUGH = ["optimizer.steps=8", "optimizer.steps=20", "optimizer.steps=45"]
FIRST_ORDER = ["optimizer=adam optimizer.steps=400", "optimizer=lbfgs optimizer.warmup=100 optimizer.steps=150"]
AIMED = ["tolerance=1e-2", "tolerance=1e-4"]
EVERY = [*ROUGH, *FIRST_ORDER, *AIMED]
# Each line is run once, with its position in the whole study as its seed.
STUDY = {
    "beam": [*EVERY, "representation=plain optimizer.steps=20", "tolerance=1e-7"],
    "oscillation": [*EVERY, "representation=plain optimizer.steps=30", "representation.K=8 optimizer.steps=30"],
    "two_material": [*EVERY, "representation=plain optimizer.steps=20", "sampler=grid optimizer.steps=20"],
    "kirsch": [*ROUGH, *FIRST_ORDER, "tolerance=1e-2", "sampler=grid sampler.points=256 optimizer.steps=60"],
    "helmholtz": [
        *EVERY,
        "loss.balance=none optimizer.steps=40",
        "sampler=sobol sampler.points=150 optimizer.steps=40",
    ],
    "crack_tip": [*ROUGH, *FIRST_ORDER, "tolerance=1e-3", "representation=plain optimizer.steps=40"],
    "burgers": [*ROUGH, *FIRST_ORDER, "optimizer.steps=90", "tolerance=1e-2", "schedule=causal optimizer.steps=70"],
    "convection": [
        "schedule=naive optimizer.steps=20",
        "optimizer=adam optimizer.steps=300",
        "schedule=time_march schedule.windows=5 optimizer.steps=25",
        "problem.parameters.beta=10 optimizer.steps=20",
        "problem.parameters.beta=10 schedule=time_march schedule.windows=3 optimizer.steps=15",
        "problem.parameters.beta=10 schedule=runge_kutta schedule.stages=4 optimizer.steps=25",
        "problem.parameters.beta=10 schedule=runge_kutta schedule.stages=12 optimizer.steps=25",
        "problem.parameters.beta=20 tolerance=1e-3",
    ],
    "allen_cahn": ["optimizer.steps=30", "schedule=causal optimizer.steps=90", "optimizer=adam optimizer.steps=400"],
    "schrodinger": ["optimizer.steps=30", "optimizer.steps=90"],
    **{own(name): EVERY for name in ("boundary_layer", "bratu", "predators", "standing_wave", "sudden_heat")},
}
# Runs that need the policy's remedies, and so are of the network alone.
HARD = {
    own("reactor"): [
        "tolerance=1e-3",
        "tolerance=1e-3 problem.coordinates.t=[0,500]",
        "tolerance=1e-3 representation.depth=2",
    ],
    own("outbreak"): ["tolerance=1e-4", "tolerance=1e-4 schedule=naive"],
    own("pipe_tone"): ["tolerance=1e-3", "tolerance=1e-3 representation.depth=3"],
    own("convection_rolls"): ["tolerance=1e-3"],
    own("floating"): ["tolerance=1e-8 representation.depth=2"],
    own("coated_wall"): ["tolerance=1e-3", "tolerance=1e-3 representation.depth=2"],
    "allen_cahn": ["tolerance=1e-3 schedule=naive"],
    own("predators"): ["tolerance=1e-3 schedule=naive problem.coordinates.t=[0,30]"],
    own("boundary_layer"): [
        "tolerance=1e-6 representation.depth=1 problem.recipe.representation.width=3",
        "tolerance=3e-8 representation.depth=1 representation.width=6",
        "tolerance=1e-4 representation.width=9 sampler=grid problem.recipe.sampler.points=24",
        "tolerance=1e-2 optimizer=adam",
    ],
}
ALONE = "representation.patches=false"
BOTH = ["tolerance=1e-3", f"tolerance=1e-3 {ALONE}"]


def with_weaker(key: str, value: float) -> list[str]:
    """A weak feature is the harder test of the verdict: a run that misses it is wrong by only a few tolerances."""
    weaker = f"problem.parameters.{key}={value}"
    return [*BOTH, *(f"{line} {weaker}" for line in BOTH), f"optimizer.steps=25 sampler=uniform {ALONE} {weaker}"]


# What even points and a smooth network miss: small pieces and peaks, thin layers and singular corners.
LOCAL = {
    own("membrane"): with_weaker("uptake", 0.01),
    own("wire"): with_weaker("power", 0.01),
    own("button_heater"): with_weaker("power", 0.02),
    own("hot_spot"): with_weaker("power", 0.02),
    own("injection"): with_weaker("dose", 0.003),
    own("heat_pulse"): with_weaker("energy", 0.005),
    own("dye_drop"): with_weaker("mass", 0.002),
    own("boundary_layer"): [f"{line} problem.parameters.peclet=1e5" for line in BOTH],
    **{own(name): [*BOTH, f"optimizer.steps=45 {ALONE}"] for name in ("l_shape", "split_wall", "scraper")},
}
STEPPED = {
    name: [f"schedule=stepped tolerance={each}" for each in ("1e-2", "1e-3", "1e-5")]
    for name in (
        *("allen_cahn", "burgers", "convection", "kuramoto_sivashinsky", "schrodinger", "stiff_reactor"),
        *map(own, ("dye_drop", "heat_pulse", "injection", "outbreak", "predators", "standing_wave", "sudden_heat")),
        *map(own, ("comet", "drum", "invasion", "lorenz", "oblique_front", "pulse_train", "relaxation", "soliton")),
    )
}
# The processor time after which a run is stopped, as max_seconds would stop it.
MOST_SECONDS = 60
# The other rules of the table are the course of any run.
ALWAYS = {"check", "accept", "keep_patches", "patches_spent", "train_on", "check_stall", "give_up"}
ALWAYS |= {"step", "step_for_patches", "step_at_stall"}


@dataclass(frozen=True)
class Outcome:
    """Of the field with the largest true error."""

    name: str
    line: str
    status: str
    tolerance: float | None
    true: float
    estimate: float
    seconds: float
    rules: tuple[str, ...]


def attempt(seed: int, problem_name: str, line: str, without: str = "") -> Outcome:
    from pinnrun.compose.job import compose
    from pinnrun.compose.overrides import parse_overrides
    from pinnrun.control.driver import Driver
    from pinnrun.control.policy import decide
    from pinnrun.control.rules import RULES
    from pinnrun.control.stops import StopReason
    from pinnrun.reference.reference import reference_for
    from pinnrun.reference.scoring import score
    from pinnrun.runner.prepare import read_checked

    started = time.process_time()
    # A run on a budget is judged at the default tolerance, so that it too can be wrongly trusted.
    words = [f"problem={problem_name}", f"seed={seed}", *line.split(), *["tolerance=1e-3"] * ("tolerance" not in line)]
    job = compose(parse_overrides(words))
    problem, _ = read_checked(job)
    rules, acted = [each for each in RULES if each.name != without], []

    def policy(*told: Any) -> Any:
        state, action = decide(*told, rules=rules)
        acted.append(action.rule)
        return state, action

    driver = Driver(problem.blind(), job.settings, lambda _: None, policy=policy)
    while not driver.done:
        driver.step()
        if time.process_time() - started > MOST_SECONDS:
            driver.stop(StopReason.OUT_OF_TIME)
    verdict, reference = driver.verdict(), reference_for(problem, lambda _: None)
    assert reference is not None
    errors = score(problem, driver.solution(), reference)
    spreads = {field.name: errors.get(field.name, {}).get("spread", math.inf) for field in problem.fields}
    worst = max(spreads, key=spreads.__getitem__)
    true, estimate = spreads[worst], verdict.errors[worst]
    seconds = time.process_time() - started
    remedies = tuple(each for each in dict.fromkeys(acted) if each and each not in ALWAYS)
    figures = f"{verdict.status:11} {true:.1e} {estimate:.1e} {seconds:5.1f} s"
    print(f"{job.name:16} {line:62} {figures} {' '.join(remedies)}" + f" (no {without})" * bool(without), flush=True)
    return Outcome(job.name, line, verdict.status, verdict.tolerance, true, estimate, seconds, remedies)


def compare_rules(pool: Pool, runs: list[tuple[int, str, str]], outcomes: list[Outcome]) -> None:
    """Corrections act in nearly every run, and all figures of speed rest on them, so they are not left out."""
    from pinnrun.control.rules import RULES

    for name in (each.name for each in RULES if each.name not in {*ALWAYS, "correct"}):
        acted = [(run, each) for run, each in zip(runs, outcomes, strict=True) if name in each.rules]
        others = pool.starmap(attempt, [(*run, name) for run, _ in acted], chunksize=1)
        print(f"{name} acts in {len(acted)} runs", flush=True)
        for words, group in (("with", [each for _, each in acted]), ("without", others)):
            trusted = sum(each.status == "trusted" for each in group)
            print(f"  {words} it: {trusted} trusted, in {sum(each.seconds for each in group):.1f} s", flush=True)


def summarise(outcomes: list[Outcome]) -> None:
    good = [each for each in outcomes if each.true < 0.01]
    given = [each for each in outcomes if each.status != "unreliable"]
    trusted = [each for each in outcomes if each.status == "trusted" and each.tolerance]
    print(f"{len(outcomes)} runs of {len({each.name for each in outcomes})} problems")
    print(f"true error under 1%: {len(good)}, of which {sum(each in given for each in good)} have an estimate")
    for factor in (3, 1.5):
        close = sum(1 / factor <= each.estimate / each.true <= factor for each in given)
        print(f"estimates within {factor} times the true error: {close} of {len(given)}")
    worst = max(each.true / (each.tolerance or 1) for each in trusted)
    print(f"trusted: {len(trusted)}, whose true error is at most {worst:.2f} times the tolerance")


def plot(outcomes: list[Outcome], path: Path) -> None:
    import numpy as np
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5.6, 5.2), layout="constrained")
    axes, span = figure.subplots(), np.array([min(each.true for each in outcomes) / 5, 100])
    axes.fill_between(span, span / 3, span * 3, color="0.9", label="within 3 times")
    for status, marker in {"trusted": "o", "inaccurate": "s", "unreliable": "x"}.items():
        chosen = [each for each in outcomes if each.status == status]
        estimates = np.minimum([each.estimate for each in chosen], span[1] / 1.5)
        axes.loglog([each.true for each in chosen], estimates, marker, markersize=4, label=status)
    axes.set(xlim=span, ylim=span, xlabel="true error", ylabel="estimated error", aspect="equal")
    axes.legend()
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--rules", action="store_true")
    parser.add_argument("--stepped", action="store_true")
    options = parser.parse_args()
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    alone = f" {ALONE}"
    parts = [(STUDY, alone), (HARD, alone)] if options.rules else [(STUDY, ""), (HARD, alone), (LOCAL, "")]
    parts = [(STEPPED, "")] if options.stepped else parts
    lines = [(name, line + more) for part, more in parts for name, lines in part.items() for line in lines]
    runs = [(seed, *run) for seed, run in enumerate(lines) if "tolerance" in run[1] or not options.rules]
    with multiprocessing.get_context("spawn").Pool(options.processes) as pool:
        outcomes = pool.starmap(attempt, runs, chunksize=1)
        if options.rules:
            compare_rules(pool, runs, outcomes)
    summarise(outcomes)
    if options.plot:
        plot(outcomes, options.plot)


if __name__ == "__main__":
    main()
