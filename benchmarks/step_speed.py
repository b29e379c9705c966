"""The cost of single steps.

    python -m benchmarks.step_speed [gauss_newton] [gram] [adam] [module] [points] [--problems NAME ...]

gauss_newton  a step on 3,000 residuals and 1,000 weights, beside one plain J.T @ J and its Cholesky factor
gram          the product J.T @ J, beside those of torch and of NumPy with all their threads
adam          a step on each classic set-up, beside nested autograd
module        steps of a torch.nn.Module, beside the built-in network of the same shape
points        a step's time and a process's peak memory as the points grow tenfold

Steps are those of the training loop, with their share of redrawing and checking. Rivals take turns in one process.
"""

import argparse
import itertools
import resource
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from operator import matmul

import torch

from benchmarks.classics import CLASSICS
from pinnrun.compose.job import compose
from pinnrun.compose.overrides import parse_overrides
from pinnrun.control.driver import Driver
from pinnrun.reference.reference import reference_for
from pinnrun.reference.synthetic import with_synthetic_data
from pinnrun.residuals.dense import add_gram
from pinnrun.runner.prepare import read_checked
from pinnrun.threads import only_torch_threaded

Step = Callable[[], object]


def training(line: str) -> Driver:
    job = compose(parse_overrides([*line.split(), "device=cpu", "tolerance=null", "representation.patches=false"]))
    problem, _ = read_checked(job)
    if any(each.synthetic for each in problem.observations):
        problem = with_synthetic_data(problem, reference_for(problem, lambda _: None), 0)
    return Driver(problem.blind(), job.settings, lambda _: None)


def _timed(step: Step, count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        step()
    return (time.perf_counter() - start) / count


def seconds_each(step: Step, count: int) -> float:
    """With the threads that a run has."""
    with only_torch_threaded():
        return _timed(step, count)


def gauss_newton(problems: list[str]) -> None:
    run = training("problem=burgers representation.width=21 sampler.points=2530 optimizer.steps=200")
    rows, weights = len(run.trainer.system), run.trainer.model.size
    jacobian = torch.randn(rows, weights, dtype=torch.float64)
    turns = [
        (seconds_each(run.step, 10), seconds_each(lambda: torch.linalg.cholesky(jacobian.T @ jacobian), 3))
        for _ in range(12)
    ]
    print(f"Gauss-Newton on Burgers, {rows} residuals and {weights} weights")
    for words, part in (("steps 1 to 40", turns[:4]), ("steps 81 to 120", turns[8:]), ("all 120 steps", turns)):
        ours, plain = map(statistics.mean, zip(*part, strict=True))
        print(f"  {words}: {1e3 * ours:.0f} ms against {1e3 * plain:.0f} ms, {ours / plain:.2f} times")


def gram(problems: list[str]) -> None:
    for rows, columns in ((1500, 500), (6000, 2000)):
        piece, out = torch.randn(columns, rows, dtype=torch.float64), torch.zeros(columns, columns, dtype=torch.float64)
        ours = min(seconds_each(partial(add_gram, out, piece), 1) for _ in range(7))
        theirs = [min(_timed(partial(matmul, a, a.T), 1) for _ in range(7)) for a in (piece, piece.numpy())]
        print(f"{rows} by {columns}: pinnrun {ours:.4f} s, torch {theirs[0]:.4f} s, NumPy {theirs[1]:.4f} s")


def nested(name: str) -> Step:
    classic = CLASSICS[name]()
    optimizer = torch.optim.Adam(classic.net.parameters())
    classic.schedule(0)

    def step() -> None:
        optimizer.zero_grad()
        classic.loss().backward()
        optimizer.step()

    return step


def adam(problems: list[str]) -> None:
    print("Adam on the classic set-ups: nested autograd, pinnrun, and the gain")
    for name in problems:
        rivals = nested(name), training(f"problem={name} preset=classic optimizer=adam").step
        count = max(1, round(0.3 / min(seconds_each(rivals[0], 1) for _ in range(2))))
        seconds_each(rivals[1], 2)
        turns = [[seconds_each(step, count) for step in rivals] for _ in range(5)]
        plain, ours = map(statistics.median, zip(*turns, strict=True))
        print(f"  {name}: {1e3 * plain:.2f} ms, {1e3 * ours:.2f} ms, {plain / ours:.2f} times", flush=True)


def perceptron(inputs: int, outputs: int, width: int) -> torch.nn.Module:
    hidden = [torch.nn.Linear(each, width) for each in (inputs, width, width)]
    return torch.nn.Sequential(
        *(part for each in hidden for part in (each, torch.nn.Tanh())), torch.nn.Linear(width, outputs)
    )


def module(problems: list[str]) -> None:
    print("The built-in network, a module of the same shape, and how many times as long that takes")
    for problem, optimizer, width in itertools.product(
        ("burgers", "kirsch", "beam"), ("gauss_newton", "adam"), (14, 64)
    ):
        if optimizer == "gauss_newton" and width > 14:
            continue
        line = f"problem={problem} optimizer={optimizer} representation.width={width}"
        line += " sampler=uniform sampler.redraw=0 sampler.points=1200"
        kinds = "plain", "module representation.target=benchmarks.step_speed:perceptron"
        rivals = [training(f"{line} representation={kind}").step for kind in kinds]
        turns = [[seconds_each(step, 4) for step in rivals] for _ in range(5)]
        own, theirs = map(statistics.median, zip(*turns, strict=True))
        print(
            f"  {problem}, {optimizer}, 3×{width}: {1e3 * own:.1f} ms, {1e3 * theirs:.1f} ms, {theirs / own:.1f} times"
        )


def _cost(line: str) -> tuple[float, float]:
    run = training(line)
    run.step()
    return seconds_each(run.step, 10), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def points(problems: list[str]) -> None:
    for optimizer in ("gauss_newton", "adam"):
        costs = []
        for count in (3_000, 30_000, 300_000):
            # A process's peak never falls, so each size has its own.
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                line = f"problem=burgers optimizer={optimizer} sampler.points={count}"
                costs.append(process.submit(_cost, line).result())
            print(f"{optimizer} on {count:,} points: {1e3 * costs[-1][0]:.0f} ms, {costs[-1][1]:.2f} GB", flush=True)
        growth = ", ".join(f"{after[0] / before[0]:.1f}" for before, after in itertools.pairwise(costs))
        print(f"  The time grows by {growth}.")


def main() -> None:
    # A new process inherits its parent's peak memory, so `points` goes first.
    parts = {each.__name__: each for each in (points, gauss_newton, gram, adam, module)}
    published = [name for name in CLASSICS if name != "kovasznay"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="all by default")
    parser.add_argument("--problems", nargs="+", choices=published, default=published, metavar="NAME", help="for adam")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    for name in (each for each in parts if each in (options.parts or parts)):
        parts[name](options.problems)


if __name__ == "__main__":
    main()
