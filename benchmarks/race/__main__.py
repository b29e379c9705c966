"""Error against wall time, start-up included: pinnrun, DeepXDE, plain PyTorch and a classical solver.

    pip install ".[benchmark]"
    python -m benchmarks.race [PROBLEM ...]

Run it from the root of a clone, on an idle machine. All five problems take about two hours.
The folder gets each result as JSON, and then results.md and race.png from all the results that it holds.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from benchmarks.race.contestants import CONTESTANTS
from benchmarks.race.courses import COURSES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("problems", nargs="*", metavar="PROBLEM", help=f"of {', '.join(COURSES)}; all by default")
    parser.add_argument("--only", nargs="*", choices=CONTESTANTS, default=CONTESTANTS, help="the contestants to run")
    parser.add_argument("--cap", type=float, default=600, help="the most seconds of one run (600)")
    parser.add_argument("--out", type=Path, default=Path("outputs/race"), help="the folder (outputs/race)")
    options = parser.parse_args()
    if unknown := set(options.problems) - set(COURSES):
        parser.error(f"no such problem: {', '.join(sorted(unknown))}")

    for problem in options.problems or COURSES:
        course, folder = COURSES[problem], options.out / problem
        folder.mkdir(parents=True, exist_ok=True)
        np.savez(folder / "truth.npz", points=course.points, truth=course.truth(course.points))
        for name in (each for each in CONTESTANTS if each in options.only):
            print(f"{problem}: {name}", flush=True)
            (folder / f"{name}.json").write_text(json.dumps(CONTESTANTS[name](problem, options.cap, folder)))

    from benchmarks.race.report import write_report

    print(write_report(options.out))


if __name__ == "__main__":
    main()
