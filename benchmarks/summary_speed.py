"""Times `pinnrun compare` on 1,000 run folders, and fails if it takes 30 seconds or more.

One real smoke run is copied. Each copy gets a seed, an epsilon and a made-up error, so that the table, the trend
over seeds and the side-by-side figures all have work to do. The time includes starting Python.

    python benchmarks/summary_speed.py
"""

import csv
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import yaml

RUNS = 1000
EPSILONS = np.geomspace(0.01, 100, 10).round(3).tolist()
LIMIT_SECONDS = 30


def pinnrun(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "pinnrun", *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


def copy_run(source: Path, folder: Path) -> list[Path]:
    config = yaml.safe_load((source / "config.yaml").read_bytes())
    metrics = json.loads((source / "metrics.json").read_bytes())
    random = np.random.default_rng(0)
    runs = [folder / str(number) for number in range(RUNS)]
    for number, run in enumerate(runs):
        shutil.copytree(source, run, ignore=shutil.ignore_patterns("checkpoint.pt", "*.png"))
        config["seed"], choice = divmod(number, len(EPSILONS))
        config["schedule"]["epsilon"] = EPSILONS[choice]
        metrics["errors"]["u"]["rel_l2"] = 1e-3 * random.lognormal() / EPSILONS[choice] ** 0.5
        (run / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        (run / "metrics.json").write_text(json.dumps(metrics))
    return runs


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        source, out = Path(scratch, "source"), Path(scratch, "summary")
        pinnrun("problem=convection", "schedule=causal", "preset=smoke", f"out={source}")
        runs = copy_run(source, Path(scratch, "runs"))
        start = time.perf_counter()
        pinnrun("compare", *runs, "--out", out)
        seconds = time.perf_counter() - start
        with (out / "summary.csv").open(encoding="utf-8") as file:
            rows = len(list(csv.DictReader(file)))
        figures, size = len(list(out.glob("figures/*.png"))), (out / "report.html").stat().st_size
    print(f"{rows} runs, {figures} figures, a page of {size / 1e6:.1f} MB: {seconds:.1f} s (limit {LIMIT_SECONDS} s)")
    return 0 if rows == RUNS and figures and seconds < LIMIT_SECONDS else 1


if __name__ == "__main__":
    sys.exit(main())
