import errno
import json
import multiprocessing
import os
import random
import shutil
import signal
import sys
import time
from pathlib import Path

import pytest
import torch

import pinnrun
from pinnrun.cli.main import main
from pinnrun.results.folder import locked
from pinnrun.runner.progress import Progress

COOLING = "problem=./cooling.yaml"


def exit_with(words, threads):
    torch.set_num_threads(threads)
    sys.exit(main(words))


def spawn(line):
    """A process of its own, forked from a server that has imported torch once."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pinnrun.runner.session", "pinnrun.cli.resume"])
    process = context.Process(target=exit_with, args=(line.split(), torch.get_num_threads()), daemon=True)
    process.start()
    return process


def wait_for_step(process, folder, step):
    path, deadline = Path(folder, "metrics.json"), time.monotonic() + 120
    while not (path.exists() and json.loads(path.read_text())["steps"] >= step):
        assert process.is_alive() and time.monotonic() < deadline
        time.sleep(0.002)


@pytest.fixture
def at_step(monkeypatch):
    """Has something happen once, just after a step of the next run."""

    def arrange(step, action):
        waiting = [action]
        monkeypatch.setattr(Progress, "advance", lambda _, steps, *__: steps == step and waiting and waiting.pop()())

    return arrange


@pytest.fixture
def stopped(command, at_step):
    at_step(2, lambda: signal.raise_signal(signal.SIGINT))
    command(f"{COOLING} out=stopped", expect=130)
    return Path("stopped")


def test_ten_kills_at_random_moments_change_no_digit(command, metrics, numbers):
    line = f"{COOLING} schedule=time_march schedule.windows=2 schedule.epsilon=1 optimizer.steps=60"
    command(f"{line} out=whole")
    chance, reached = random.Random(0), 0
    for kill in range(10):
        process = spawn("resume broken" if kill else f"{line} checkpoint_seconds=0 out=broken")
        wait_for_step(process, "broken", reached + chance.randint(2, 6))
        time.sleep(chance.uniform(0, 0.015))
        process.kill()
        process.join(60)
        assert process.exitcode == -signal.SIGKILL
        reached = metrics("broken")["steps"]
    command("resume broken checkpoint_seconds=15")
    assert numbers("broken") == numbers("whole")


@pytest.mark.parametrize(
    ("options", "step", "number"),
    [
        ("optimizer=adam optimizer.steps=30 loss.balance=gradient_norm sampler=sobol", 13, signal.SIGINT),
        ("optimizer=lbfgs optimizer.warmup=4 optimizer.steps=12 schedule=causal", 9, signal.SIGTERM),
        ("optimizer.warmup=5 loss.balance=ntk", 3, signal.SIGINT),
        ("schedule=runge_kutta schedule.stages=3 schedule.windows=2", 5, signal.SIGTERM),
        ("tolerance=1e-2", 4, signal.SIGINT),
    ],
)
def test_a_signal_changes_no_digit(command, metrics, numbers, at_step, options, step, number):
    command(f"{COOLING} {options} out=whole")
    at_step(step, lambda: signal.raise_signal(number))
    assert "pinnrun resume broken" in command(f"{COOLING} {options} out=broken", expect=128 + number).err
    assert (metrics("broken")["status"], metrics("broken")["steps"]) == ("interrupted", step)
    command("resume broken")
    assert numbers("broken") == numbers("whole")


def test_a_finished_run_goes_on_in_a_new_folder(command, metrics, contents):
    command(f"{COOLING} tolerance=3e-2 problem.recipe.optimizer.steps=50 out=loose")
    before = contents("loose")
    assert "finished" in command("resume loose").out
    assert "below 0.03" in command("resume loose tolerance=0.1", expect=2).err
    command("resume loose tolerance=1e-4 out=tight")
    assert contents("loose") == before
    assert metrics("tight")["errors"]["u"]["rel_l2"] < min(1e-4, metrics("loose")["errors"]["u"]["rel_l2"])
    assert Path("tight/history.csv").read_text().splitlines()[1] == Path("loose/history.csv").read_text().split()[1]


def test_a_moved_run_needs_neither_its_problem_file_nor_its_data(command, numbers, stopped):
    command(f"{COOLING} out=whole")
    Path("cooling.yaml").unlink()
    Path("heating.csv").unlink()
    shutil.move(stopped, "moved")
    assert torch.load("moved/checkpoint.pt", weights_only=True)["format"] == 5
    command("resume moved")
    assert numbers("moved") == numbers("whole")
    assert pinnrun.load("moved")(0.3, 0.1)["u"] == pinnrun.load("whole")(0.3, 0.1)["u"]


def test_what_decides_the_answer_cannot_change(command, stopped):
    assert "cannot change" in command("resume stopped seed=3", expect=2).err
    config = stopped / "config.yaml"
    config.write_text(config.read_text().replace("seed: 0", "seed: 3"))
    assert "`seed`" in command("resume stopped", expect=2).err


@pytest.mark.parametrize("harm", ["cut", "flipped", "newer"])
def test_an_unreadable_checkpoint_is_named_and_left_alone(command, contents, stopped, harm):
    path = stopped / "checkpoint.pt"
    whole = path.read_bytes()
    if harm == "newer":
        torch.save(torch.load(path) | {"format": 6}, path)
    else:
        path.write_bytes(whole[: len(whole) // 2] if harm == "cut" else whole.replace(b"cooling", b"cooking"))
    before = contents(stopped)
    for line in ("resume stopped", "predict stopped heating.csv --out u.csv"):
        assert ("newer pinnrun" if harm == "newer" else "damaged") in command(line, expect=2).err
    assert contents(stopped) == before


def test_a_full_disk_loses_nothing(command, numbers, at_step, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    command(f"{COOLING} out=whole")
    with monkeypatch.context() as disk:
        at_step(3, lambda: disk.setattr(os, "fsync", full))
        said = command(f"{COOLING} checkpoint_seconds=0 out=run", expect=1).err
    assert "No space left" in said and "pinnrun resume run" in said
    command("resume run")
    assert numbers("run") == numbers("whole")


def test_a_read_only_folder_is_refused(command, contents, stopped):
    command("resume stopped seed=3", expect=2)  # Imports the code, which another user may not be able to read.
    Path().chmod(0o755)
    for path in (*stopped.iterdir(), stopped):
        path.chmod(0o555)
    before, user = contents(stopped), os.geteuid()
    # Root writes anywhere, so it stands aside for nobody.
    os.seteuid(user or 65534)
    try:
        said = command("resume stopped", expect=2).err
    finally:
        os.seteuid(user)
        stopped.chmod(0o755)
    assert "Cannot write in stopped" in said and contents(stopped) == before


def test_a_second_process_cannot_write_into_a_run(command, contents, stopped):
    before = contents(stopped)
    with locked(stopped):
        second = spawn("resume stopped")
        second.join(120)
    assert second.exitcode == 2
    for line in ("out=stopped", "hydra.run.dir=stopped hydra.job.name=other", "-m seed=1,2 hydra.sweep.dir=stopped"):
        assert "never overwritten" in command(f"{COOLING} {line}", expect=2).err
    assert contents(stopped) == before
