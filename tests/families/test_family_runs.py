"""Whole runs of small families, against closed forms."""

import contextlib
import json
import os
import pickle
import re
import signal
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

import pinnrun
from pinnrun.cli.main import main
from pinnrun.families import solving
from pinnrun.families.blend import Blend
from pinnrun.families.crew import Crew
from pinnrun.problem.build import build_problem
from pinnrun.problem.family import Family
from pinnrun.settings import Settings

FIN = """
coordinates: {x: [0, L]}
fields: [T]
parameters: {L: 1, m: 2}
vary: {L: [0.5, 2], m: [1, 3]}
equations: {fin: T_xx = m^2*(T - 20)}
conditions: {xmin: T = 100, xmax: dn(T) = 0}
outputs:
  Q: integral(m^2*(T - 20))
  tip: T(L)
  flux: -T_x
  growth: d(Q, L)
exact: {T: 20 + 80*cosh(m*(L - x))/cosh(m*L)}
"""
DECAY = """
coordinates: {t: [0, 2]}
fields: [u]
parameters: {k: 1}
vary: {k: [0.5, 3]}
equations: {decay: u_t = -k*u}
conditions: {initial: u = 1}
recipe: {figures: false}
"""
STRING = """
coordinates: {x: [0, L]}
fields: [w]
parameters: {L: 1}
vary: {L: [1, 3]}
unknowns: {lambda: {guess: 35}}
equations: {mode: w_xx + lambda*w = 0}
conditions: {boundary: w = 0}
constraints: {size: integral(w^2) = 1}
recipe: {figures: false}
"""
L, M = (each.ravel() for each in np.meshgrid([0.5, 0.77, 1.41, 2], [1, 1.9, 3]))


def temperature(x, length, m):
    return 20 + 80 * np.cosh(m * (length - x)) / np.cosh(m * length)


def solved(folder, text, *overrides):
    (folder / "family.yaml").write_text(text)
    return pinnrun.run(folder / "family.yaml", *overrides, out=folder / "run", quiet=True)


def table(path):
    return np.genfromtxt(path, delimiter=",", names=True, deletechars="", ndmin=1)


@pytest.fixture(scope="module")
def fin(tmp_path_factory):
    return solved(tmp_path_factory.mktemp("fin"), FIN)


@pytest.fixture
def command(fin, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(verb, *words, expect=0):
        status, printed = main([verb, str(fin.folder), *words]), capsys.readouterr()
        assert status == expect, printed
        return printed.out + printed.err

    return call


def test_every_member_is_within_the_estimate_and_its_error_bars(fin):
    verdict, x = fin.metrics["verdict"], np.linspace(0, 1, 50)[:, None] * L
    found, true = fin(x, L=L, m=M, errors=True), temperature(x, L, M)
    worst = (np.sqrt(((found["T"] - true) ** 2).mean(0)) / true.std(0)).max()
    assert verdict["status"] == "trusted" and worst < 2 * verdict["estimated_error"]["T"] < 2e-3
    assert np.mean(np.abs(found["T"] - true) <= 3 * found["T.error"]) > 0.95
    assert found["flux"] == pytest.approx(80 * M * np.sinh(M * (L - x)) / np.cosh(M * L), abs=0.3)
    assert "in the member with L = " in verdict["where"] and fin.metrics["family"]["checked"] == 6
    assert 0 < fin.metrics["errors"]["T"]["spread"] < 1e-3


def test_outputs_and_total_derivatives(fin):
    found = fin.outputs(L=L, m=M, errors=True)
    assert found["Q"] == pytest.approx(80 * M * np.tanh(M * L), rel=1e-3)
    assert found["growth"] == pytest.approx(80 * M**2 / np.cosh(M * L) ** 2, abs=0.5)
    assert np.all(np.abs(found["tip"] - temperature(L, L, M)) <= 3 * found["tip.error"])
    tip = -80 * M * np.tanh(M * L) / np.cosh(M * L)
    for text in ("d(tip, L)", "d(T(L), L)"):
        assert fin.evaluate(text, L=L, m=M) == pytest.approx(tip, abs=0.3)
    at_fixed_x = (temperature(0.4, L + 1e-6, M) - temperature(0.4, L - 1e-6, M)) / 2e-6
    assert fin.evaluate("d(T, L)", 0.4, L=L, m=M) == pytest.approx(at_fixed_x, abs=0.3)
    assert fin.evaluate("d(Q, L, L)", L=1, m=1.5) == pytest.approx(
        -160 * 1.5**3 * np.tanh(1.5) / np.cosh(1.5) ** 2, rel=2e-2
    )
    assert fin.evaluate("integral(x*T_xx)", L=L, m=M) == pytest.approx(100 - temperature(L, L, M), rel=2e-3)


def test_torch_and_onnx_take_the_parameters_too(fin, exported):
    module = exported(pickle.loads(pickle.dumps(fin)), [(0.5, 1), (1.3, 2.2), (2, 3)])
    assert (module.inputs, module.outputs) == (["x", "L", "m"], ["T", "Q", "tip"])
    points = torch.tensor([[0.4, 1.3, 2.2], [1.4, 1.3, 2.2], [0.4, 1.3, 4]], dtype=torch.float64, requires_grad=True)
    found = module(points)
    slopes = torch.autograd.grad(found["T"][0], points)[0][0].numpy()
    assert slopes == pytest.approx(
        [fin.evaluate(f"d(T, {each})", 0.4, L=1.3, m=2.2).item() for each in "xLm"], rel=1e-3
    )
    assert found["T"].isnan().tolist() == [False, True, True] and found["Q"].isnan().tolist() == [False, False, True]
    member = pickle.loads(pickle.dumps(fin.member(L=1.3, m=2.2)))
    assert member.to_torch()(points[:1, :1])["T"].item() == pytest.approx(found["T"][0].item(), rel=1e-8)


def test_python_refuses_what_lies_outside(fin):
    assert fin(0.3)["T"] == pytest.approx(temperature(0.3, 1, 2), abs=0.02)
    assert fin.member(L=2)(1.9)["T"] == pytest.approx(temperature(1.9, 2, 2), abs=0.02)
    assert fin.member(L=2).metrics["outputs"]["tip"] == pytest.approx(temperature(2, 2, 2), abs=0.02)
    assert np.isnan(fin.evaluate("T(1.5)", L=[1, 2])).tolist() == [True, False]
    for call, words in [
        ({"x": 1.5}, "outside the domain of the member"),
        ({"x": 0, "m": 4}, "m is in [1, 3]"),
        ({"x": 0, "l": 1}, "not among"),
    ]:
        with pytest.raises(pinnrun.BadInput, match=re.escape(words)):
            fin(**call)


def test_predict_takes_points_or_designs(command):
    Path("points.csv").write_text("x,L\n0.2,0.6\n1.2,1.5\n0.7,0.6\n0.1,5\n")
    assert "no column m" in command("predict", "points.csv", "--out", "a.csv", expect=2)
    assert "row 4" in command("predict", "points.csv", "--out", "a.csv", "--at", "m=2", expect=2)
    assert "has a column L" in command("predict", "points.csv", "--out", "a.csv", "--at", "m=2", "L=1", expect=2)
    command("predict", "points.csv", "--out", "a.csv", "--at", "m=4/2", "--outside", "skip")
    found = table("a.csv")
    assert found["T"][:2] == pytest.approx(temperature(found["x"], found["L"], 2)[:2], abs=0.02)
    assert np.isnan(found["T"][2:]).all()
    Path("designs.csv").write_text("m,L\n1.5,0.6\n2.5,1.5\n")
    assert "only designs" in command("predict", "designs.csv", "--out", "b.csv", "--eval", "s=T_x", expect=2)
    command("predict", "designs.csv", "--out", "b.csv", "--eval", "each=Q/L", "--errors")
    found = table("b.csv")
    assert found["each"] == pytest.approx(80 * found["m"] * np.tanh(found["m"] * found["L"]) / found["L"], rel=1e-3)
    assert (found["each.error"] > 0).all()


def test_export_gives_a_member_in_its_own_shape(command):
    command("export", "a.csv", "--at", "L=1.7")
    found = table("a.csv")
    assert found["x"].max() == 1.7 and found["T"] == pytest.approx(temperature(found["x"], 1.7, 2), abs=0.05)
    assert "outside the family" in command("export", "b.csv", "--at", "L=3", expect=2)


def test_optimize_finds_and_confirms_the_best_design(command):
    command("optimize", "--maximize", "Q - 30*L", "--subject-to", "1 <= m*L <= 5", "--at", "m=2", "--out", "best.json")
    best = json.loads(Path("best.json").read_text())
    length = np.arccosh(np.sqrt(320 / 30)) / 2
    assert best["status"] == "confirmed" and best["parameters"] == pytest.approx({"L": length, "m": 2}, rel=5e-3)
    assert best["confirmed"]["Q"] == pytest.approx(160 * np.tanh(2 * best["parameters"]["L"]), rel=1e-6)


def test_optimize_meets_an_equality_and_says_when_nothing_is_feasible(fin, command):
    best = fin.optimize(minimize="L", subject_to="tip = 40", starts=2)
    assert best["parameters"] == pytest.approx({"L": np.arccosh(4) / 3, "m": 3}, rel=1e-3) and best["at_an_end"] == [
        "m"
    ]
    assert "breaks Q >= 500" in command(
        "optimize", "--minimize", "L", "--subject-to", "Q >= 500", "--starts", "2", expect=3
    )
    assert "varies with x" in command("optimize", "--minimize", "T", expect=2)


def test_optimize_says_when_a_fresh_solve_disagrees(fin, monkeypatch):
    values = Blend.values
    monkeypatch.setattr(Blend, "values", lambda *arguments: 1.01 * values(*arguments))
    best = fin.optimize(maximize="Q", starts=1)
    assert best["status"] == "disagrees" and "The family has Q" in best["notes"][0]


def test_the_report_has_sliders_and_can_reach_no_network(fin):
    page = (fin.folder / "report.html").read_text(encoding="utf-8")
    stored = json.loads(re.search(r'id="family">(.*?)</script>', page)[1])
    assert [each["name"] for each in stored["outputs"]] == ["Q", "tip", "growth"]
    assert (
        "default-src 'none'" in page
        and "script-src 'sha256-" in page
        and "http" not in page.partition("<body>")[2][-9000:]
    )
    drawn = {path.stem for path in (fin.folder / "figures").glob("*.png")}
    assert drawn >= {"designs", "design_maps", "extremes", "members", "solution"}


def test_every_member_keeps_the_drawn_mode_the_same_way_up(tmp_path):
    result, lengths = solved(tmp_path, STRING), np.linspace(1, 3, 9)
    assert result.metrics["verdict"]["status"] == "trusted"
    assert result.outputs(L=lengths)["lambda"] == pytest.approx((2 * np.pi / lengths) ** 2, rel=1e-3)
    crests = result(lengths / 4, L=lengths)["w"] * np.sqrt(lengths / 2)
    assert crests == pytest.approx(np.full(9, np.sign(crests[0])), rel=2e-3)


def test_a_family_that_jumps_is_not_trusted(tmp_path, monkeypatch):
    monkeypatch.setattr("pinnrun.families.aims.MEMBERS_FOR_A_PARAMETER", 14)
    verdict = solved(tmp_path, DECAY, "problem.conditions.initial=u = 1 + step(k - 1.234)").metrics["verdict"]
    assert verdict["status"] != "trusted" and verdict["findings"][0]["cause"] == "few_members"
    assert float(verdict["where"].rpartition("= ")[2]) == pytest.approx(1.234, abs=0.1)


def test_a_narrow_band_that_no_member_feels_is_found(tmp_path, monkeypatch):
    monkeypatch.setattr("pinnrun.families.aims.MEMBERS_FOR_A_PARAMETER", 12)
    overrides = "problem.equations.decay=u_t = k + where(1.3 < k < 1.3001, 1, 0)"
    assert solved(tmp_path, DECAY, overrides).metrics["verdict"]["status"] in ("inaccurate", "unreliable")


def test_a_second_derivative_holds_on_the_wall_that_moves(fin):
    true = np.diff(temperature(1.2, 1.2 + np.array([-1e-4, 0, 1e-4]), 1.5), 2)[0] / 1e-8
    assert fin.evaluate("d(T, L, L)", 1.2, L=1.2, m=1.5) == pytest.approx(true, rel=2e-2)


def test_a_member_that_cannot_be_solved_is_named(tmp_path):
    verdict = solved(tmp_path, DECAY, "problem.equations.decay=u_t = k*u^2/3", "max_seconds=12").metrics["verdict"]
    assert verdict["status"] == "unreliable" and verdict["findings"][0]["cause"] == "bad_member"
    assert "k = 3" in verdict["findings"][0]["text"]


def test_a_family_resumes_after_a_signal_and_toward_a_tighter_tolerance(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("family.yaml").write_text(DECAY)
    solve, designs = solving.MemberSolver.solve, []

    def counted(solver, design, eigenvalue=None):
        designs.append(design[0])
        if len(designs) == 3:
            os.kill(os.getpid(), signal.SIGTERM)
        return solve(solver, design, eigenvalue)

    monkeypatch.setattr(solving.MemberSolver, "solve", counted)
    monkeypatch.setattr("pinnrun.runner.family_session._WORTH_SHARING", np.inf)
    assert main(["problem=./family.yaml", "out=run", "tolerance=1e-2"]) == 143
    assert pinnrun.load("run")(1.0, k=3)["u"] == pytest.approx(np.exp(-3), rel=1e-2)
    assert main(["resume", "run"]) == 0
    assert len(set(designs)) == len(designs) == pinnrun.load("run").metrics["steps"]
    assert main(["resume", "run", "tolerance=1e-5", "out=fine"]) == 0
    rates = np.linspace(0.5, 3, 20)
    assert pinnrun.load("fine")(1.0, k=rates)["u"] == pytest.approx(np.exp(-rates), abs=1e-5)


def test_other_processes_solve_members_to_the_same_digits(monkeypatch):
    family, settings = Family(build_problem(yaml.safe_load(FIN), "fin")), Settings()
    solver, queue = solving.MemberSolver(family, settings), list(family.ranges.corners())
    own = [solver.solve(each).number(family.outputs["Q"]) for each in queue]
    with contextlib.closing(Crew(family, settings, solver, 2)) as crew:
        crew._started.result(timeout=120)
        monkeypatch.setattr(solver, "solve", None)
        assert [crew.solve(queue[start:]).number(family.outputs["Q"]) for start in range(4)] == pytest.approx(
            own, rel=1e-12
        )
