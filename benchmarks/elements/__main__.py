"""pinnrun beside scikit-fem on cavity, cylinder and cantilever. It prints the tables of docs/results.md.

    pip install ".[benchmark]"
    python -m benchmarks.elements [CASE ...] [KEY=VALUE ...]

Run it from the root of a clone, on an idle machine. Each KEY=VALUE is passed to pinnrun.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from threadpoolctl import threadpool_limits

import pinnrun
from benchmarks.elements.answer import errors
from benchmarks.elements.cases import CASES, Case
from pinnrun.reference.reference import Reference, reference_for
from pinnrun.reference.scoring import score
from pinnrun.results.checkpoint import load_checkpoint
from pinnrun.runner.worker import THREAD_VARIABLES
from pinnrun.training.solution import Solution

DEGREES = (4, 3, 2)
HEADER = """\
| `pinnrun problem=` | Network alone | Its `network_error` | Final error | Its estimate | Verdict | Time | scikit-fem's time | Its error | Its elements |
|---|---|---|---|---|---|---|---|---|---|"""  # noqa: E501


def timed(*words: str) -> float:
    """The seconds of a whole Python process on one thread."""
    start, environment = time.perf_counter(), os.environ | dict.fromkeys(THREAD_VARIABLES, "1")
    done = subprocess.run([sys.executable, "-m", *words], env=environment, stdout=subprocess.DEVNULL)
    # 3 is an answer that the run does not trust. It is scored all the same.
    if done.returncode != 3:
        done.check_returncode()
    return time.perf_counter() - start


def network_alone(result: pinnrun.Result) -> Solution | None:
    """The network that the patches corrected or replaced."""
    (answer,) = load_checkpoint(result.folder)["answers"]
    network = answer.approximation.without_patches if answer.approximation.has_networks else answer.network
    return network and Solution.of(result.solution.engine, [network], [answer.span])


def worst(result: pinnrun.Result, solution: Solution, reference: Reference) -> float:
    scores = score(result.problem, solution, reference)
    return max(scores[each.name]["spread"] for each in result.problem.fields)


def rival(case: Case, reference: Reference, wanted: float) -> list[str]:
    """The time, error and mesh of the quickest among each degree's coarsest mesh that reaches the error."""
    least, cells = math.inf, ["not reached", "", ""]
    start_up = timed("benchmarks.elements.cases")
    for degree in DEGREES:
        needed = 0.0
        for level in (each for each in case.levels if each >= needed):
            start = time.perf_counter()
            try:
                with threadpool_limits(1):
                    answer = case.solve((degree, level))
            except ArithmeticError:
                continue
            seconds = time.perf_counter() - start
            error = max(errors(answer.at(reference.points), reference.values, case.up_to_constant).values())
            if error <= wanted and seconds < least:
                least = seconds
                cells = [f"{start_up + seconds:.1f} s", figure(error), f"degree {degree}, {answer.size:,} unknowns"]
            # Meshes are passed over that could not get there, or not in time, even at two orders above the theory's.
            finer = (error / wanted) ** (1 / (degree + 3))
            needed = level * finer
            if error <= wanted or seconds * finer**2 > least:
                break
    return cells


def figure(error: float | None) -> str:
    return "none" if error is None else f"{error:.1e}".replace("e-0", "e-").replace("e+00", "").replace("e+0", "e")


def measure(name: str, more: list[str], folder: Path) -> tuple[str, list[str]]:
    """A case's row of the first table, and its rows of the second."""
    case = CASES[name]
    seconds = timed("pinnrun", f"problem={case.problem}", *case.words, "figures=false", f"out={folder}", *more)
    result = pinnrun.load(folder)
    reference, verdict, network = reference_for(result.problem), result.metrics["verdict"], network_alone(result)
    error = worst(result, result.solution, reference)
    estimates = [
        max(each.values()) if each else None for each in (result.metrics["network_error"], verdict["estimated_error"])
    ]
    cells = [f"`{' '.join([case.problem, *case.words])}`", figure(network and worst(result, network, reference))]
    cells += [figure(estimates[0]), figure(error), figure(estimates[1]), verdict["status"], f"{seconds:.0f} s"]
    cells += rival(case, reference, max(error, case.accuracy))
    outputs = [
        f"| `{case.problem}` | `{key}` | {value:.7g} | {figure(verdict['absolute_output_error'][key])} "
        f"| {case.outputs[key]:.7g} | {figure(abs(value - case.outputs[key]))} |"
        for key, value in result.metrics["outputs"].items()
    ]
    return f"| {' | '.join(cells)} |", outputs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}; all by default")
    words = parser.parse_args().words
    names, more = [each for each in words if "=" not in each], [each for each in words if "=" in each]
    if unknown := set(names) - set(CASES):
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    print(HEADER, flush=True)
    outputs = ["", "| Problem | Output | pinnrun | Its ± | True | Error |", "|---|---|---|---|---|---|"]
    for name in names or CASES:
        with tempfile.TemporaryDirectory() as scratch:
            row, rows = measure(name, more, Path(scratch, "run"))
        print(row, flush=True)
        outputs += rows
    print("\n".join(outputs))


if __name__ == "__main__":
    main()
