"""The cost of one Newton step in patches, on one core, as the weights grow tenfold.

    python -m benchmarks.patch_speed [--weights 5000 20000]

The problem is the cavity on even cells. A step builds the rows and their slopes, factors them and solves.
Its memory is what the process's peak grows by, the mesh included. Each size has a process of its own.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from pinnrun.compose.job import compose
from pinnrun.compose.overrides import parse_overrides
from pinnrun.loss.scales import find_scales
from pinnrun.loss.windows import time_range
from pinnrun.patches.background import Background
from pinnrun.patches.discrete import Discrete, Unknowns
from pinnrun.patches.newton import factored
from pinnrun.patches.solver import PatchSolver
from pinnrun.representation.approximation import Approximation
from pinnrun.representation.legendre import degrees
from pinnrun.representation.tree import Tree
from pinnrun.residuals.engine import Engine
from pinnrun.runner.prepare import read_checked
from pinnrun.training.architecture import model_for


def even_tree(low: np.ndarray, high: np.ndarray, across: int) -> Tree:
    tree, side = Tree.of_box(low, high), (high - low) / across
    while (counts := np.rint((tree.high - tree.low)[tree.leaves] / side)).max() > 1:
        wide = counts.max(axis=1) > 1
        leaves, axes = tree.leaves[wide], counts[wide].argmax(axis=1)
        tree = tree.split(leaves, axes, tree.low[leaves, axes] + counts[wide].max(axis=1) // 2 * side[axes])
    return tree


def step(discrete: Discrete, unknowns: Unknowns) -> tuple[float, Unknowns]:
    start = time.perf_counter()
    linear = factored(discrete, unknowns)
    moved = linear.moved(unknowns, -linear.jacobian.solve(linear.rows))
    return time.perf_counter() - start, moved


def cost(weights: int) -> tuple[int, float, float]:
    """The weights that it took, and the seconds and the bytes of its second step."""
    torch.set_num_threads(1)
    threadpool_limits(1)
    job = compose(parse_overrides(["problem=cavity", "device=cpu"]))
    problem, _ = read_checked(job)
    engine = Engine(problem.blind())
    model = replace(model_for(problem, job.settings, (), find_scales(engine, False)), subnetworks=())
    rest = Approximation(model, torch.zeros(model.size, dtype=torch.float64))
    solver = PatchSolver(Background(engine, rest), time_range(problem), None, 1e-6)
    # A first small mesh compiles the formulas.
    small = solver.discrete(even_tree(problem.low, problem.high, 2), solver.degree)
    step(small, small.fitted(rest))
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    across = round((weights / len(problem.components) / len(degrees(2, solver.degree))) ** 0.5)
    discrete = solver.discrete(even_tree(problem.low, problem.high, across), solver.degree)
    seconds, _ = step(discrete, step(discrete, discrete.fitted(rest))[1])
    return discrete.size, seconds, 1024.0 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--weights", nargs="+", type=int, default=[5_000, 20_000], help="each is also taken tenfold")
    for weights in parser.parse_args().weights:
        costs: list[tuple[int, float, float]] = []
        for _ in range(2):
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                costs.append(process.submit(cost, 10 * costs[0][0] if costs else weights).result())
            size, seconds, memory = costs[-1]
            print(f"{size:,} weights: {seconds:.2f} s, {memory / 1e9:.2f} GB", flush=True)
        print(
            "  {:.1f} times the weights, {:.1f} times the time, {:.1f} times the memory".format(
                *np.divide(*costs[::-1])
            )
        )


if __name__ == "__main__":
    main()
