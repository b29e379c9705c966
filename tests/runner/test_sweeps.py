import csv
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from pinnrun.runner.worker import Share, share_cores, usable_cores

COOLING = "problem=./cooling.yaml"


def summary(folder):
    with Path(folder, "summary.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    ("asked", "share"),
    [
        ((8, 100, 8), Share(8, 1)),
        ((8, 2, 8), Share(2, 4)),
        ((8, 100, 3), Share(3, 2)),
        ((2, 100, 4), Share(4, 1)),
        ((8, 100, None, 4), Share(2, 4)),
    ],
)
def test_cores_are_shared_out(asked, share):
    assert share_cores(*asked) == share


def test_a_broken_job_in_a_parallel_sweep_costs_that_job_alone(command, metrics):
    line = f"optimizer.lr=1e200,1e-3 -m {COOLING} optimizer=adam hydra/launcher=joblib hydra.launcher.n_jobs=2 out=all"
    assert "1 failed" in command(line, expect=1).err
    failed, finished = summary("all")
    assert (failed["status"], finished["status"]) == ("failed", "finished")
    assert "finite" in failed["stop_reason"] and float(finished["error.u"]) > 0
    assert metrics("all/1")["environment"]["threads"] <= max(1, usable_cores() // 2)
    assert "Failed runs" in Path("all/report.html").read_text(encoding="utf-8")


def test_submitit_runs_a_users_own_problem(command):
    command(f"-m {COOLING} seed=3 hydra/launcher=submitit_local hydra.sweep.subdir=seed${{seed}} out=all")
    assert [(row["folder"], row["status"]) for row in summary("all")] == [("seed3", "finished")]


def test_a_stopped_sweep_is_summed_up_and_resumes_to_the_same_numbers(command, numbers):
    # A stop takes some tenths of a second to reach the job, which must last well beyond that on a fast machine too.
    line = f"{COOLING} optimizer=adam optimizer.steps=2000 checkpoint_seconds=0.2"
    words = [sys.executable, "-m", "pinnrun", "-m", *line.split(), "seed=0,1", "out=all"]
    with subprocess.Popen(words, start_new_session=True, stderr=subprocess.PIPE, text=True) as sweep:
        path, deadline = Path("all/0/metrics.json"), time.monotonic() + 120
        try:
            while not (path.exists() and json.loads(path.read_text())["steps"]):
                assert sweep.poll() is None and time.monotonic() < deadline
                time.sleep(0.005)
            os.killpg(sweep.pid, signal.SIGINT)  # As Ctrl-C does.
            said = sweep.communicate(timeout=120)[1]
        finally:
            sweep.kill()  # Or leaving the block would wait for it without end.
    assert sweep.returncode == 130 and "pinnrun resume" in said and "Traceback" not in said
    assert [row["status"] for row in summary("all")] == ["interrupted", "not started"]

    Path("all").rename("moved")
    command("resume moved/1")
    command("resume moved")
    assert [row["status"] for row in summary("moved")] == ["finished", "finished"]
    command(f"{line} out=whole")
    assert numbers("moved/0") == numbers("whole")

    command("compare moved whole --out compared")
    assert [row["seed"] for row in summary("compared")] == ["0", "1", "0"]


def test_an_experiment_ends_in_a_table_and_a_figure(command):
    printed = command("experiment=frequencies preset=smoke out=all").out
    assert [row["run"] for row in summary("all")] == ["plain", "fourier"]
    assert "error.u" in printed and Path("all/figures/side_by_side.png").exists()
