import importlib.util
import json
import math
import shlex
import signal
from pathlib import Path

import pytest
import yaml

from pinnrun.cli.resume import resume_run
from pinnrun.cli.search_space import read_axis
from pinnrun.results import summary
from pinnrun.results.folder import read_config, write_json
from pinnrun.runner import worker
from pinnrun.runner.sweep import Sweep
from pinnrun.user_code import NO_CODE

SEARCH = "-m hydra/sweeper=optuna problem=./cooling.yaml out=all"
needs_sweeper = pytest.mark.skipif(
    not importlib.util.find_spec("hydra_plugins.hydra_optuna_sweeper"), reason="hydra-optuna-sweeper is not installed"
)


@pytest.fixture
def trained_by(monkeypatch):
    """Puts a function of the config in the place of training, which takes seconds for each trial."""
    monkeypatch.setattr(summary, "trends", lambda *_: {})

    def use(outcome):
        def run_child(folder, *_):
            write_json(folder / "metrics.json", outcome(read_config(folder)))
            return 0

        monkeypatch.setattr(worker, "_run_child", run_child)

    return use


def finished(estimates, verdict="estimated", **more):
    return {"status": "finished", "verdict": {"status": verdict, "estimated_error": estimates}, **more}


def best():
    return yaml.safe_load(Path("all/optimization_results.yaml").read_text())


def folders():
    return [member.folder for member in Sweep.read(Path("all")).members]


def test_values_are_those_of_a_sweep_and_keep_the_digits_that_differ():
    assert read_axis("seed", "range(8,32)").extremes == ["8", "31"]
    assert read_axis("key", "tag(log,interval(1e-4,1e-1))").text(0.00123456) == "0.001235"
    assert read_axis("key", "interval(0.9999,0.99999)").text(0.999912345678) == "0.99991235"
    assert read_axis("key", "tag(log,int(interval(8,64)))").for_sweeper == "tag(log,int(interval(8,64)))"
    assert read_axis("key", "sin(${x}),x^2").for_sweeper == "choice(0,1)"


@needs_sweeper
def test_the_printed_command_repeats_the_best_trial(command, numbers, metrics, monkeypatch):
    # In this process, to save the start of another.
    monkeypatch.setattr(worker, "_run_child", lambda folder, *_: resume_run(folder, [], NO_CODE))
    said = command(f"{SEARCH} optimizer.steps=20 problem.parameters.k=interval(1,1.1) hydra.sweeper.n_trials=1").out
    assert best()["best_value"] == metrics("all/0")["verdict"]["estimated_error"]["u"]
    command("out=again", *shlex.split(said.partition("To repeat it: pinnrun")[2]))
    assert numbers("again") == numbers("all/0")


@needs_sweeper
def test_only_a_credible_estimate_wins_and_no_trial_ends_the_search(command, trained_by, monkeypatch):
    import optuna

    outcomes = [
        {"status": "failed", "stop_reason": "diverged"},
        finished({"u": 1e-9}, "unreliable"),
        finished({"u": 1e-9, "v": None}),
        finished({"u": 1e-9, "v": 0.3}, errors={"u": {"rel_l2": 1e-9}}),
        finished({"u": 0.1, "v": 0.2}, errors={"u": {"rel_l2": 0.9}}),
    ]
    told, tell = [], optuna.Study.tell
    monkeypatch.setattr(optuna.Study, "tell", lambda self, **said: told.extend(said["values"]) or tell(self, **said))
    trained_by(lambda _: outcomes[len(told)])
    command(f"{SEARCH} seed=int(interval(0,1000000)) hydra.sweeper.n_trials=5")
    assert told == [math.inf, math.inf, math.inf, 0.3, 0.2]
    assert (best()["best_trial"], best()["best_value"]) == ("4", 0.2)


@needs_sweeper
def test_values_that_were_tried_are_not_run_again(command, trained_by):
    trained_by(lambda _: {"status": "failed"})
    said = command(f"{SEARCH} seed=0,1 hydra.sweeper.n_trials=3", expect=3).out
    assert sorted(path.name for path in Path("all").glob("[0-9]*")) == folders()
    assert said.count("tried already") == 3 - len(folders()) > 0
    assert not Path("all/optimization_results.yaml").exists()


@needs_sweeper
def test_a_stopped_search_proposes_no_more_and_resume_finishes_its_trials(command, trained_by):
    trained_by(lambda _: signal.raise_signal(signal.SIGINT) or {"status": "interrupted"})
    assert "pinnrun resume" in command(f"{SEARCH} seed=range(0,99)", expect=130).err
    assert folders() == ["0"] and json.loads(Path("all/sweep.json").read_text())["hydra"] == []
    assert "proposes no new ones" in command("resume all hydra.sweeper.n_trials=40", expect=2).err
    trained_by(lambda _: finished({"u": 0.5}))
    assert "Best trial" in command("resume all").out
    assert best()["best_value"] == 0.5


@needs_sweeper
def test_a_search_ends_when_its_data_change(command, trained_by):
    trained_by(lambda _: Path("heating.csv").touch() or finished({"u": 0.5}))
    assert "heating.csv has changed" in command(f"{SEARCH} seed=range(0,99)", expect=1).err
    assert folders() == ["0"]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("seed=0,1 hydra.sweeper.direction=maximize", "always minimises"),
        ("seed=0,1 hydra.sweeper={direction:maximize}", "one by one"),
        ("seed=0,1 hydra/sweeper=basic", "only sweeper"),
        ("seed=0,1 hydra/sweeper/sampler=grid", "every combination"),
        ("seed=0,1 experiment=sampling", "Name a problem"),
        pytest.param("seed=0", "nothing to search", marks=needs_sweeper),
        pytest.param("seed=interval(0,9)", "int(interval", marks=needs_sweeper),
        pytest.param("seed=0,1 hydra.sweeper.n_jobs=2", "only under a launcher", marks=needs_sweeper),
        pytest.param("representation.width=range(0,9)", "got 0", marks=needs_sweeper),
    ],
)
def test_what_cannot_work_is_refused_before_any_trial(command, words, said):
    assert said in command(f"{SEARCH} {words}", expect=2).err
    assert not Path("all").exists()
