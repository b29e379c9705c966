"""Windows, other locales and broken GPUs, each imitated."""

import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import meshio
import pytest
import torch

import pinnrun
from pinnrun import atomic
from pinnrun.cli.job import run_job
from pinnrun.errors import BadInput
from pinnrun.results.folder import claimed
from pinnrun.runner.progress import Progress
from pinnrun.runner.worker import in_use
from pinnrun.shell import quoted
from pinnrun.training import device

COOLING = "problem=./cooling.yaml"


@pytest.fixture
def held_open(monkeypatch):
    """The names of files that are open elsewhere. As on Windows, nothing can be renamed onto them."""
    names, replace = set(), Path.replace

    def refusing(source, target):
        if Path(target).name in names and Path(target).exists():
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", refusing)
    monkeypatch.setattr(atomic, "_PAUSES", (0,))
    return names


def test_open_files_neither_end_a_run_nor_lose_its_result(command, numbers, held_open):
    command(f"{COOLING} checkpoint_seconds=0 out=whole")
    held_open |= {"history.csv", "metrics.json", "checkpoint.pt", "config.yaml"}
    printed = command(f"{COOLING} checkpoint_seconds=0 out=run").out
    assert "history.csv is open in another program" in printed and "Verdict" in printed
    result = pinnrun.load("run")
    assert result.metrics["status"] == "finished" and result(0.3, 0.1)["u"] == pinnrun.load("whole")(0.3, 0.1)["u"]
    held_open.clear()
    command("resume run")
    assert numbers("run") == numbers("whole") and not list(Path("run").glob("*.pending"))


def test_a_file_that_is_closed_again_gets_the_newest_version(tmp_path, held_open):
    path = tmp_path / "history.csv"
    held_open.add(path.name)
    for content in (b"first", b"second", b"third"):
        atomic.write_whole(path, content)
    assert (path.read_bytes(), atomic.newest(path).read_bytes()) == (b"first", b"third")
    held_open.clear()
    atomic.write_whole(path, b"fourth")
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"fourth"]


def test_an_open_destination_is_named_and_kept(command, contents, held_open):
    command(f"{COOLING} out=run")
    command("export run u.csv --resolution 3")
    before = contents(".")
    held_open.add("u.csv")
    assert "has it open" in command("export run u.csv --resolution 4", expect=2).err
    assert contents(".") == before and not list(Path().glob(".*partial*"))


def test_the_lock_is_not_deleted_while_it_is_held(tmp_path, monkeypatch):
    unlink = Path.unlink

    def refusing(path, missing_ok=False):
        if path.name == ".lock" and in_use(path.parent):
            raise PermissionError(errno.EACCES, "The file is being used by another process")
        unlink(path, missing_ok)

    monkeypatch.setattr(Path, "unlink", refusing)
    with pytest.raises(BadInput, match="late"), claimed(tmp_path / "run"):
        raise BadInput("late")
    assert not list(tmp_path.iterdir())


def test_a_job_saves_when_its_worker_asks_without_a_signal(command, metrics, monkeypatch):
    def stop_once_it_trains(child):
        if Path("all/0/metrics.json").exists() and metrics("all/0")["steps"]:
            Path("all/.stop").touch()
        return poll(child)

    poll = subprocess.Popen.poll
    monkeypatch.setattr(subprocess.Popen, "poll", stop_once_it_trains)
    monkeypatch.setattr(subprocess.Popen, "terminate", lambda child: os.kill(child.pid, signal.SIGKILL))
    command(f"-m {COOLING} optimizer=adam optimizer.steps=1e6 max_seconds=60 checkpoint_seconds=0.2 out=all", expect=1)
    assert (metrics("all/0")["status"], metrics("all/0")["stop_reason"]) == ("interrupted", "stopped by SIGTERM")


def test_no_file_depends_on_the_locale(command):
    text = "coordinates: {x: [0, 1]}\nfields: [θ]\nequations: {main: θ_xx = 1}\nconditions: {boundary: θ = 0}\n"
    Path("angle.yaml").write_text(text + "outputs: {φ: θ(0.5)}\n", encoding="utf-8")
    Path("points.csv").write_text("x\n0.5\n")
    script = (
        "import pinnrun; from pinnrun.cli.main import main, set_up_process\n"
        "pinnrun.run('./angle.yaml', preset='smoke', figures=False, out='run')\n"
        "lines = ['export run u.vtu', 'predict run points.csv --out u.csv', 'new copy.yaml --from angle.yaml']\n"
        "set_up_process()\n"
        "assert not any(main(line.split()) for line in [*lines, 'compare run --out all', 'resume run'])"
    )
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": ""}
    words = [sys.executable, "-X", "warn_default_encoding", "-c", script]
    done = subprocess.run(words, env=ascii_only, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert not [line for line in done.stderr.splitlines() if str(Path(pinnrun.__file__).parent) in line]
    assert "θ" in meshio.read("u.vtu").point_data
    for name in ("u.csv", "copy.yaml", "all/summary.csv", "run/report.html", "run/config.yaml"):
        assert "θ" in Path(name).read_text(encoding="utf-8")


def test_a_problem_saved_as_utf_16_is_copied(command):
    Path("wide.yaml").write_text(Path("cooling.yaml").read_text(), encoding="utf-16")
    command("new mine/copy.yaml --from wide.yaml")
    command("problem=mine/copy.yaml")


def test_a_printed_command_is_quoted_for_the_systems_shell(monkeypatch):
    assert quoted("my runs/a") == "'my runs/a'"
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        words = [quoted(r"C:\runs\a"), quoted(r"C:\R&D runs\a")]
    assert words == [r"C:\runs\a", r'"C:\R&D runs\a"']


@pytest.fixture
def two_gpus(monkeypatch):
    def unusable(*_):
        raise RuntimeError("The NVIDIA driver on your system is too old")

    ones = torch.ones
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "set_device", unusable)
    monkeypatch.setattr(torch, "ones", lambda *a, **k: unusable() if k.get("device") == "cuda" else ones(*a, **k))
    monkeypatch.setattr(device, "_WORTH_A_GPU", 0)


@pytest.mark.parametrize("available", [False, True])
def test_gpus_that_cannot_be_used_stop_only_a_run_that_asks_for_one(command, metrics, monkeypatch, two_gpus, available):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: available)
    assert "driver" in command(f"{COOLING} device=cuda out=refused", expect=2).err
    assert not Path("refused").exists()
    for name in ("cpu", "auto"):
        with monkeypatch.context() as patch:
            patch.setattr(Progress, "advance", lambda _, steps, *__: steps == 1 and signal.raise_signal(signal.SIGINT))
            command(f"{COOLING} device={name} out={name}", expect=130)
        assert run_job(Path(name), 1, []) == 0 and metrics(name)["environment"]["device"] == "cpu"
