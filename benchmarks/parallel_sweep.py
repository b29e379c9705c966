"""Times eight equal jobs one after another on one thread each, then in parallel; and --help and list.

    python benchmarks/parallel_sweep.py [--steps N]

Run it on an idle machine. Each time is that of the whole command, with its start-up, figures and summary.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from pinnrun.runner.worker import THREAD_VARIABLES, usable_cores

PINNRUN = str(Path(sys.executable).with_name("pinnrun"))
JOBS = 8


def seconds(*words: str, one_thread: bool = False) -> float:
    environment = os.environ | dict.fromkeys(THREAD_VARIABLES if one_thread else (), "1")
    start = time.perf_counter()
    subprocess.run([PINNRUN, *words], env=environment, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def losses(sweep: Path) -> list[float]:
    return [json.loads((sweep / str(job) / "metrics.json").read_text())["loss"]["total"] for job in range(JOBS)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--steps", type=int, default=60, help="Gauss-Newton steps in each job")
    steps = parser.parse_args().steps

    for word in ("--help", "list"):
        print(f"pinnrun {word}: {statistics.median(seconds(word) for _ in range(7)):.2f} s, the median of 7")

    line = ["-m", "problem=kirsch", "tolerance=null", f"optimizer.steps={steps}", f"seed=range(0,{JOBS})"]
    with tempfile.TemporaryDirectory() as scratch:
        serial = seconds(*line, f"out={scratch}/serial", one_thread=True)
        parallel = seconds(*line, f"out={scratch}/parallel", "hydra/launcher=joblib")
        same = losses(Path(scratch, "serial")) == losses(Path(scratch, "parallel"))
    print(f"{JOBS} jobs one after another: {serial:.1f} s")
    print(f"{JOBS} jobs in parallel on {usable_cores()} cores: {parallel:.1f} s, {parallel / serial:.2f} times as long")
    print(f"The losses are {'identical' if same else 'different'}.")


if __name__ == "__main__":
    main()
