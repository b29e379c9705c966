import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hydra.experimental.callback import Callback

import pinnrun
from pinnrun.compose import catalogue

MISTAKES = {
    "problem=kirsch sampler=focussed": "focused",
    "problem=kirsch +sampler.pionts=100": "points",
    "problem=kirsh": "kirsch",
    "kirsch": "problem=kirsch",
    "sampler=grid": "Name a problem",
    "problem=kirsch schedule=causal": "time",
    "problem=oscillation sampler=focused": "focus",
    "problem=oscillation representation.K=-3": "-3",
    "problem=oscillation representation=plain representation.K=4": "belongs to",
    "problem=oscillation problem.cycles=3": "problem.parameters.cycles",
    "problem=oscillation problem.parameters.cycle=3": "cycles",
    "problem=two_material problem.regions.left.parameters.kk=3": "nothing uses it",
    "problem=oscillation width=3": "representation.width",
    "problem=oscillation seed=1,2": "-m",
    "problem=oscillation hydra/launcher=joblib": "-m",
    "problem=oscillation loss.weights.xmid=2": "xmid",
    "problem=oscillation device=cuda:99": "cuda",
    "problem=./absent.yaml": "absent.yaml",
    "problem=./cooling.yaml preset=classic": "classic",
    "problem=./cooling.yaml out=heating.csv": "is a file",
    "-m problem=oscillation sampler=grid,focused": "None was started",
    "-m problem=oscillation seed=0,1 problem.reference=solver": "cannot solve",
    "-m problem=oscillation seed=0,1 device=cuda:99": "cuda",
    "-m problem=oscillation seed=range(0,100000)": "at most",
    "-m problem=oscillation seed=0,1 hydra/launcher=joblb": "joblb",
    "-m problem=oscillation seed=0,1 hydra.sweep.subdir=same": "folder of its own",
    "experiment=causalty": "causality",
    "predict nowhere heating.csv": "--out",
    "predict nowhere heating.csv --out a.csv": "checkpoint.pt",
    "resume nowhere": "config.yaml",
    "compare nowhere": "neither",
    "new cooling.yaml": "exists",
}


@pytest.mark.parametrize(("line", "said"), MISTAKES.items())
def test_a_mistake_gets_a_few_lines_and_leaves_nothing(command, tmp_path, line, said):
    # The limit keeps a mistake that slips through from training in full.
    outcome = command(line, *["max_seconds=0.1"] * ("problem=" in line), expect=2)
    assert said in outcome.err
    assert len((outcome.out + outcome.err).splitlines()) <= 5
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cooling.yaml", "heating.csv"]


def test_help_list_and_completion_import_nothing_heavy():
    script = (
        "import sys; from pinnrun.cli.main import main\n"
        "assert not any(main([word]) for word in ('--help', '--version', 'list', 'completion'))\n"
        "assert not {'torch', 'sympy', 'numpy', 'hydra'} & set(sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True, timeout=60)
    for group in ("problem", "experiment", "preset", *catalogue.GROUPS):
        assert all(f"\n  {name} " in printed for name in catalogue.names(group))


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("pre", "predict preset="), ("problem=kirsch sampler=fo", "focused"), ("predict run --ev", "--eval")],
)
def test_bash_completes(command, typed, offered):
    line = f"pinnrun {typed}"
    script = f"{command('completion').out}\n_pinnrun; echo ${{COMPREPLY[@]}}"
    environment = os.environ | {"COMP_LINE": line, "COMP_POINT": str(len(line))}
    assert subprocess.check_output(["bash", "-c", script], env=environment, text=True, timeout=60).strip() == offered


def test_a_run_writes_its_whole_folder(command, metrics):
    printed = command("problem=./cooling.yaml figures=true").out
    (folder,) = Path("outputs/cooling").iterdir()
    assert str(folder) in printed and "Verdict:" in printed.rpartition("\n\n")[2]
    files = {"config.yaml", "checkpoint.pt", "metrics.json", "history.csv", "report.html", "figures"}
    assert files <= {path.name for path in folder.iterdir()}
    assert "could not be drawn" not in printed and (folder / "figures/solution.png").exists()
    found = metrics(folder)
    assert (found["format"], found["status"], found["steps"]) == (5, "finished", 5)
    assert set(found["errors"]["u"]) >= {"rel_l2", "max", "mean"} and "middle" in found["outputs"]


def test_a_missed_tolerance_exits_with_3(command, metrics):
    command("problem=./cooling.yaml tolerance=1e-9 optimizer.steps=2 out=run", expect=3)
    assert metrics("run")["status"] == "finished"


def test_max_seconds_ends_a_run_that_can_be_given_more(command, metrics):
    command("problem=./cooling.yaml max_seconds=1e-6 out=run")
    assert (metrics("run")["stop_reason"], metrics("run")["steps"]) == ("reached max_seconds", 0)
    command("resume run max_seconds=null out=more")
    assert metrics("more")["steps"] == 5


def test_a_breakdown_names_the_term_and_keeps_the_last_good_state(command, metrics):
    outcome = command("problem=./cooling.yaml optimizer=adam optimizer.lr=1e200 out=run", expect=1)
    assert any(term in outcome.err for term in ("heat", "initial", "xmin", "xmax"))
    assert metrics("run")["status"] == "failed"
    assert np.isfinite(pinnrun.load("run")(0.5, 0.05)["u"])


def test_one_seed_gives_one_result_and_another_another(command, numbers):
    for folder, seed in (("a", 1), ("b", 1), ("c", 2)):
        command(f"problem=./cooling.yaml seed={seed} out={folder}")
    assert numbers("a") == numbers("b")
    assert numbers("a")[0]["errors"] != numbers("c")[0]["errors"]


def test_hydras_own_keys_name_the_folder(command):
    command("problem=./cooling.yaml seed=4 hydra.run.dir=runs/${sampler.name}-${seed}")
    assert Path("runs/adaptive-4/report.html").exists()


class Announcing(Callback):
    def on_job_end(self, config, job_return, **_):
        print(f"announcing {config.problem.name} after {job_return.return_value['steps']} steps")


def test_hydras_callbacks_are_called(command):
    printed = command(f"problem=./cooling.yaml +hydra.callbacks.mine._target_={__name__}.Announcing").out
    assert "announcing cooling after 5 steps" in printed


def test_tensorboard_gets_the_history(command):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    command("problem=./cooling.yaml tensorboard=true out=run")
    header, *rows = (line.split(",") for line in Path("run/history.csv").read_text().splitlines())
    logged = [event.value for event in EventAccumulator("run/tensorboard").Reload().Scalars("loss")]
    assert logged == pytest.approx([float(row[header.index("loss")]) for row in rows], rel=1e-6)


def test_the_starter_file_checks_and_trains(command):
    command("new rod.yaml")
    assert "No mistakes" in command("check rod.yaml --picture rod.png").out
    assert Path("rod.png").exists()
    command("problem=./rod.yaml preset=smoke figures=false")


def test_a_copy_of_a_built_in_problem_finds_its_data(command):
    command("new mine/wake.yaml --from cylinder_wake")
    assert "5000" in command("check mine/wake.yaml").out.replace(",", "")


def test_python_gives_what_the_command_line_gives(command):
    command("problem=./cooling.yaml sampler=sobol optimizer.steps=4 problem.parameters.k=2 out=run")
    Path("points.csv").write_text("t,x\n0.1,0.25\n0.02,0.5\n")
    command("predict run points.csv --out u.csv --eval slope=u_x")
    table = np.genfromtxt("u.csv", delimiter=",", names=True)

    result = pinnrun.run("./cooling.yaml", "problem.parameters.k=2", sampler="sobol", optimizer={"steps": 4})
    assert result(table["x"], t=table["t"])["u"].tolist() == table["u"].tolist()
    assert result.evaluate("u_x", [[0.25, 0.1], [0.5, 0.02]]).tolist() == table["slope"].tolist()
    assert result(np.linspace(0, 1, 3)[:, None], [0, 0.1])["u"].shape == (3, 2)
    with pytest.raises(pinnrun.BadInput, match="outside the domain"):
        result(1.5, 0.1)
    with pytest.raises(pinnrun.BadInput, match="focused"):
        pinnrun.run("kirsch", sampler="focussed")


def test_a_run_imports_large_libraries_only_when_it_needs_them():
    large = {"matplotlib", *(f"scipy.{name}" for name in ("stats", "optimize", "interpolate", "integrate", "signal"))}
    code = f"import sys, pinnrun.runner.single, pinnrun.runner.session; print(*{large} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split() == []
