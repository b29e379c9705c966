"""How often the truth lies within one and two ± of a calibration. Honest ones give about 68% and 95%.

    python benchmarks/coverage.py [PROBLEM ...] [--draws N] [--processes N]

Each draw is a whole run of a problem in calibrations/ with another seed, and so with other places of the readings,
other noise and another first network. error_bars.py does the like for problems without data.
"""

import argparse
import multiprocessing
import os
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import pinnrun
from pinnrun.arrays import Array
from pinnrun.reference.reference import reference_for
from pinnrun.runner.worker import THREAD_VARIABLES

FILES = {path.stem: path for path in sorted(Path(__file__).with_name("calibrations").glob("*.yaml"))}
BAND_POINTS = 100


@dataclass(frozen=True)
class Draw:
    """`ratios` has, for each kind of result, its true errors over its ±. An unreliable run has none."""

    verdict: str
    seconds: float
    ratios: dict[str, Array]


def draw(name: str, seed: int) -> Draw:
    start = time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        result = pinnrun.run(FILES[name], seed=seed, out=Path(folder, "run"), figures=False, quiet=True)
    verdict = result.metrics["verdict"]
    words = " ".join([verdict["status"], *(f"({each['cause']})" for each in verdict["findings"])])
    return Draw(words, time.process_time() - start, {} if verdict["status"] == "unreliable" else ratios_of(result))


def ratios_of(result: pinnrun.Result) -> dict[str, Array]:
    problem, metrics = result.problem, result.metrics
    truth = reference_for(problem)
    assert truth is not None
    of_outputs = metrics["verdict"]["absolute_output_error"]
    numbers = {
        "constants": {name: (each["value"], each["std"]) for name, each in metrics["unknowns"].items()},
        "outputs": {name: (value, of_outputs[name]) for name, value in metrics["outputs"].items()},
    }
    found = {
        kind: np.array([(value - truth.numbers[name]) / error for name, (value, error) in own.items()])
        for kind, own in numbers.items()
        if own
    }
    # Not at the ends, where a condition may leave no error to cover.
    points = problem.low + (problem.high - problem.low) * (np.arange(BAND_POINTS)[:, None] + 0.5) / BAND_POINTS
    columns = result(*points.T, errors=True)
    for name in truth.names:
        found[f"band of {name}"] = (columns[name] - truth.at(name, points)) / columns[f"{name}.error"]
    return found


def share_within(ratios: list[Array], width: float) -> str:
    """With its standard error, from the scatter between draws: the results of one draw err together."""
    shares = np.array([np.mean(np.abs(each) <= width) for each in ratios])
    return f"{shares.mean():4.0%} ± {shares.std() / np.sqrt(max(len(shares) - 1, 1)):3.0%}"


def report(name: str, draws: list[Draw]) -> None:
    counts = ", ".join(f"{count} {words}" for words, count in Counter(each.verdict for each in draws).most_common())
    others = [seed for seed, each in enumerate(draws) if each.verdict != "fitted"]
    print(f"{name}: {counts}; {np.median([each.seconds for each in draws]):.1f} s of processor time for the median run")
    print(f"  not fitted: {len(others)}" + (f", with the seeds {others}" if others else ""))
    print(f"  {'':14} {'within one ±':>12} {'within two':>12} {'RMS of error/±':>15} {'worst':>6}")
    for kind in dict.fromkeys(kind for each in draws for kind in each.ratios):
        ratios = [each.ratios[kind] for each in draws if each.ratios]
        rms, worst = np.sqrt(np.mean(np.square(ratios))), np.abs(ratios).max()
        print(f"  {kind:14} {share_within(ratios, 1):>12} {share_within(ratios, 2):>12} {rms:15.2f} {worst:6.1f}")
    print(flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("problems", nargs="*", metavar="PROBLEM", help=f"some of {', '.join(FILES)}; by default all")
    parser.add_argument("--draws", type=int, default=50)
    parser.add_argument("--processes", type=int, default=1, help="each has one thread")
    asked = parser.parse_args()
    if min(asked.draws, asked.processes) < 1 or set(asked.problems) - set(FILES):
        parser.error(f"give counts from 1 up, and problems among {', '.join(FILES)}")
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    with ProcessPoolExecutor(asked.processes, multiprocessing.get_context("spawn")) as pool:
        for name in asked.problems or FILES:
            report(name, list(pool.map(draw, [name] * asked.draws, range(asked.draws))))


if __name__ == "__main__":
    main()
