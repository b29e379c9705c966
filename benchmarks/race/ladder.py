"""pinnrun's lines in the race: whole commands, each with its verdict, at ever smaller tolerances."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import TextIO

import numpy as np

from benchmarks.race.courses import COURSES, GOALS
from benchmarks.race.heat import PEERS, Heat, Result
from benchmarks.race.stopwatch import relative_error

_PINNRUN = str(Path(sys.executable).with_name("pinnrun"))
_REFUSED, _NOT_TRUSTED = 2, 3
# How far below the peers' least error the ladder goes.
_LEAD = 10


def network(heat: Heat, log: TextIO) -> Result:
    return _climb(heat, log, "representation.patches=false")


def patches(heat: Heat, log: TextIO) -> Result:
    try:
        return _climb(heat, log, "representation=patches")
    except subprocess.CalledProcessError as error:
        if error.returncode != _REFUSED:
            raise
        return _climb(heat, log, "representation=auto")


def _far_enough(heat: Heat) -> float:
    peers = [json.loads(path.read_text()) for name in PEERS if (path := heat.result(name)).exists()]
    return min((error for peer in peers for _, error in peer["curve"]), default=0) / _LEAD


def _climb(heat: Heat, log: TextIO, representation: str) -> Result:
    curve, tolerances, least, far_enough = [], [], np.inf, _far_enough(heat)
    for tolerance in GOALS:
        # A run often ends well below its tolerance, and has then served the next goal too.
        if least <= tolerance:
            continue
        seconds, error = _command(heat, log, representation, f"tolerance={tolerance}")
        curve.append((seconds, error))
        tolerances.append(tolerance)
        least = min(least, error)
        if seconds >= heat.cap or least <= far_enough:
            break
    return {"curve": curve, "tolerances": tolerances, "representation": representation}


def _command(heat: Heat, log: TextIO, *choices: str) -> tuple[float, float]:
    course = COURSES[heat.problem]
    with tempfile.TemporaryDirectory() as scratch, np.load(heat.truth) as saved:
        run, points, values = (f"{scratch}/{name}" for name in ("run", "points.csv", "values.csv"))
        words = [*course.words, *choices, "seed=0", f"max_seconds={heat.cap}", "figures=false", f"out={run}"]
        start = time.perf_counter()
        # With a pipe to wait on, the end is seen at once. Without, a timeout makes Python poll for it.
        done = subprocess.run([_PINNRUN, *words], capture_output=True, text=True, timeout=heat.patience)
        seconds = time.perf_counter() - start
        print(*words, "\n", done.stdout, done.stderr, file=log, flush=True)
        # An answer that the run does not trust is scored all the same.
        if done.returncode != _NOT_TRUSTED:
            done.check_returncode()
        np.savetxt(points, saved["points"], delimiter=",", header=",".join(course.coordinates), comments="")
        predict = [_PINNRUN, "predict", run, points, "--out", values]
        subprocess.run(predict, stdout=log, stderr=log, check=True, timeout=heat.patience)
        table = np.genfromtxt(values, delimiter=",", names=True)
        return seconds, relative_error(np.column_stack([table[name] for name in course.fields]), saved["truth"])
