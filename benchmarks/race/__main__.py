"""Error against wall time, start-up included: pinnrun beside jinns, scimba, DeepXDE and a classical solver.

    pip install ".[benchmark]"
    python -m benchmarks.race [PROBLEM ...]

Run it from the root of a clone, on an idle machine. The contestants run in turn, on one core with one thread.
All five problems take about 25 minutes. Plain PyTorch runs only if --only names it.
The folder gets each result as JSON, and then results.md and race.png from all the results that it holds,
so `--only network patches` runs pinnrun again beside the others' earlier results.
"""

import argparse
import json
import math
import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks.race.contestants import CONTESTANTS, missing
from benchmarks.race.courses import COURSES
from benchmarks.race.heat import Heat, keep_to_one_core
from benchmarks.race.report import write_report


def _options() -> argparse.Namespace:
    usual = [name for name in CONTESTANTS if name != "pytorch"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("problems", nargs="*", metavar="PROBLEM", help=f"of {', '.join(COURSES)}; all by default")
    parser.add_argument("--only", nargs="*", choices=CONTESTANTS, default=usual, help="the contestants to run")
    parser.add_argument("--cap", type=float, default=60, help="the most seconds of one run (60)")
    parser.add_argument("--out", type=Path, default=Path("outputs/race"), help="the folder (outputs/race)")
    parser.add_argument("--python", default=sys.executable, help="the interpreter of all but pinnrun (this one)")
    options = parser.parse_args()
    if unknown := set(options.problems) - set(COURSES):
        parser.error(f"no such problem: {', '.join(sorted(unknown))}")
    if not 0 < options.cap < math.inf:
        parser.error("--cap must be a positive number of seconds")
    options.only = [name for name in CONTESTANTS if name in options.only]
    keep_to_one_core()
    try:
        absent = missing(options.only, options.python)
    except OSError as error:
        parser.error(f"--python {options.python}: {error.strerror}")
    if absent:
        parser.error(absent)
    return options


def main() -> int:
    options, failed = _options(), False
    for problem in options.problems or COURSES:
        course, heat = COURSES[problem], Heat(problem, options.cap, options.out / problem, options.python)
        heat.folder.mkdir(parents=True, exist_ok=True)
        np.savez(heat.truth, points=course.points, truth=course.truth(course.points))
        for name in options.only:
            print(f"{problem}: {name}", flush=True)
            heat.result(name).unlink(missing_ok=True)
            try:
                with heat.result(name).with_suffix(".log").open("w") as log:
                    result = CONTESTANTS[name].run(heat, log)
            except subprocess.SubprocessError:
                # The others' results are still worth having.
                print(f"{name} failed: see {log.name}", file=sys.stderr)
                failed = True
            else:
                heat.result(name).write_text(json.dumps(result | {"cap": options.cap}))
    print(write_report(options.out))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
