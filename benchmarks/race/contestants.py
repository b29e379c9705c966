"""Running each contestant in a process of its own. A result's `curve` holds pairs of seconds and error."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.race.courses import COURSES
from benchmarks.race.stopwatch import relative_error

PINNRUN = str(Path(sys.executable).with_name("pinnrun"))
SEEDS = (0, 1, 2)
_LEVELS = 4
# An answer that is more wrong than this is none, so pinnrun is never asked for less.
_LOOSEST = 0.1


def _launch(module: str, problem: str, cap: float, folder: Path, *more: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch, (folder / f"{module}.log").open("w") as log:
        result, truth = Path(scratch, "result.json"), folder / "truth.npz"
        words = [problem, time.time(), cap, truth, result, *more]
        subprocess.run(
            [sys.executable, "-m", f"benchmarks.race.{module}", *map(str, words)],
            env=os.environ | {"DDE_BACKEND": "pytorch"},
            stdout=log,
            stderr=log,
            check=True,
        )
        return json.loads(result.read_text())


def deepxde(problem: str, cap: float, folder: Path) -> dict[str, Any]:
    return _launch("with_deepxde", problem, cap, folder)


def pytorch(problem: str, cap: float, folder: Path) -> dict[str, Any]:
    return _launch("with_pytorch", problem, cap, folder)


def classical(problem: str, cap: float, folder: Path) -> dict[str, Any]:
    runs = [_launch("with_classical", problem, cap, folder, str(level)) for level in range(_LEVELS)]
    return {"curve": [each["curve"][0] for each in runs]}


def pinnrun(problem: str, cap: float, folder: Path) -> dict[str, Any]:
    """Whole commands, asked for the error at which DeepXDE ended, a hundredth of it, and the course's tightest."""
    course, rival = COURSES[problem], folder / "deepxde.json"
    ended = json.loads(rival.read_text())["curve"][-1][1] if rival.exists() else 1e-2
    asked = [min(ended, _LOOSEST), ended / 100, *[course.tight] * (course.tight < ended / 300)]
    tolerances = [float(f"{each:.1e}") for each in asked]
    curves = [[_command(problem, cap, folder, seed, tolerance) for tolerance in tolerances] for seed in SEEDS]
    return {"tolerances": tolerances, "curves": curves}


def _command(problem: str, cap: float, folder: Path, seed: int, tolerance: float) -> tuple[float, float]:
    course = COURSES[problem]
    with tempfile.TemporaryDirectory() as scratch, np.load(folder / "truth.npz") as saved:
        run, points, values = (f"{scratch}/{name}" for name in ("run", "points.csv", "values.csv"))
        words = [f"seed={seed}", f"tolerance={tolerance}", f"max_seconds={cap}", "figures=false", f"out={run}"]
        words.append("representation.patches=false")  # the race is between networks
        start = time.perf_counter()
        done = subprocess.run([PINNRUN, *course.words, *words], capture_output=True, text=True)
        seconds = time.perf_counter() - start
        # 3 is an answer that the run does not trust. It is scored all the same.
        if done.returncode not in (0, 3):
            raise RuntimeError(done.stderr)
        np.savetxt(points, saved["points"], delimiter=",", header=",".join(course.coordinates), comments="")
        subprocess.run([PINNRUN, "predict", run, points, "--out", values], capture_output=True, check=True)
        table = np.genfromtxt(values, delimiter=",", names=True)
        return seconds, relative_error(np.column_stack([table[name] for name in course.fields]), saved["truth"])


CONTESTANTS = {each.__name__: each for each in (deepxde, pytorch, classical, pinnrun)}
