"""A run with cases, through predict, export and Python."""

import csv

import numpy as np
import pytest

import pinnrun
from pinnrun.cli.main import main
from pinnrun.errors import BadInput

BATCH = """
coordinates: {t: [0, 600]}
fields: [c]
unknowns:
  k: {guess: 0.001, positive: true}
  c0: {guess: 1, per_case: true}
cases:
  cool: {warmth: 1}
  2.5: {warmth: 2}
  planned: {warmth: 3, c0: 1}
equations: {decay: c_t = -warmth*k*c}
conditions: {initial: c = c0}
observations: {lab: {source: lab.csv, sigma: 1e-5}}
outputs: {life: 1/k, left: c(600), rate: warmth*k*c}
"""
TRUE = {"cool": (3, 1), "2.5": (5, 2), "planned": (1, 3)}


def true(case, t):
    return TRUE[case][0] * np.exp(-0.002 * TRUE[case][1] * np.asarray(t))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, days = tmp_path_factory.mktemp("cases"), {"cool": 13, "2.5": 20}
    rows = [f"{case},2024-03-{day} 10:0{m}:00,{true(case, 60 * m)}\n" for case, day in days.items() for m in range(10)]
    (folder / "lab.csv").write_text("case,t,c\n" + "".join(rows))
    (folder / "batch.yaml").write_text(BATCH)
    return pinnrun.run(folder / "batch.yaml", out=folder / "run", quiet=True)


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def predicted(run, folder, text, *words):
    (folder / "points.csv").write_text(text)
    status = main(["predict", str(run.folder), str(folder / "points.csv"), "--out", str(folder / "out.csv"), *words])
    return table(folder / "out.csv") if status == 0 else status


def test_shared_and_own_unknowns_are_found_and_drawn(run):
    found = {name: each["value"] for name, each in run.metrics["unknowns"].items()}
    assert found == pytest.approx({"k": 0.002, "c0.cool": 3, "c0.2.5": 5}, rel=3e-3)
    assert list(run.metrics["outputs"]) == ["life", "left.cool", "left.2.5", "left.planned"]
    assert {"solution", "equation"} <= {each.stem for each in run.folder.glob("figures/*.png")}
    assert "warmth = 3, c0 = 1" in (run.folder / "report.html").read_text(encoding="utf-8")


def test_predict_takes_each_rows_case(run, tmp_path):
    text = "t,Case\n100,planned\n200,2.50\n900,cool\n300, Cool\n"
    rows = predicted(run, tmp_path, text, "--errors", "--eval", "heat=warmth*c", "--outside", "skip")
    assert list(rows[0]) == ["case", "t", "c", "c.error", "rate", "rate.error", "heat", "heat.error"]
    assert [row["case"] for row in rows] == ["planned", "2.5", "cool", "cool"] and rows.pop(2)["c"] == ""
    for row in rows:
        assert float(row["c"]) == pytest.approx(true(row["case"], float(row["t"])), rel=1e-2)
        assert float(row["heat"]) == pytest.approx(TRUE[row["case"]][1] * float(row["c"]))
        assert 0 < float(row["c.error"]) < 0.05


def test_stamped_points_count_from_their_cases_origin(run, tmp_path):
    rows = predicted(run, tmp_path, "case,t\n2.5,2024-03-20 10:02:00\ncool,2024-03-13 10:05:00\n")
    assert [float(row["t"]) for row in rows] == [120, 300]


def test_points_need_one_word_on_their_case(run, tmp_path, capsys):
    assert [row["case"] for row in predicted(run, tmp_path, "100\n200\n", "--case", "cool")] == ["cool", "cool"]
    for text, words, said in [
        ("t\n1\n", [], "--case cool"),
        ("t\n1\n", ["--case", "warm"], "cool, 2.5, planned"),
        ("case,t\nwarm,1\n", [], "row 2"),
        ("case,t\ncool,1\n", ["--case", "cool"], "already"),
    ]:
        assert predicted(run, tmp_path, text, *words) == 2 and said in capsys.readouterr().err


def test_python_broadcasts_cases(run):
    cases, t = np.array([["planned"], ["cool"]]), np.array([0, 100, 200])
    found = run(t, case=cases)
    assert found["c"] == pytest.approx(np.array([true("planned", t), true("cool", t)]), rel=1e-2)
    assert run.evaluate("c/warmth", t, case=cases) == pytest.approx(found["c"] / [[3], [1]])
    assert run(t=100, case=2.5)["c"] == pytest.approx(true("2.5", 100), rel=1e-2)
    with pytest.raises(BadInput, match="case='cool'"):
        run(t)


def test_export_writes_one_case_or_all(run, tmp_path):
    def exported(name, *words):
        assert main(["export", str(run.folder), str(tmp_path / name), "--resolution", "3", *words]) == 0
        return tmp_path / name

    assert [row["case"] for row in table(exported("all.csv"))] == [name for name in TRUE for _ in range(3)]
    with np.load(exported("all.npz")) as every, np.load(exported("one.npz", "--case", "planned")) as one:
        assert list(one) == ["t", "c", "rate"] and one["c"].tolist() == every["c.planned"].tolist()
        assert every["c.cool"] == pytest.approx(true("cool", every["t"]), rel=1e-2)


COOLING = """
coordinates: {t: [0, 5]}
fields: [T]
unknowns: {loss: {of: [T], guess: 0.5, truth: 0.3*T + 0.05*T^2}}
cases: {hot: {T0: 8}, mild: {T0: 3}}
equations: {cooling: T_t = -loss}
conditions: {initial: T = T0}
reference: solver
observations: {lab: {source: reference, case: hot, synthetic: {points: 60, noise: 0.005}}}
"""


def test_a_shared_law_is_written_at_each_cases_own_field(tmp_path):
    (tmp_path / "cooling.yaml").write_text(COOLING)
    run = pinnrun.run(tmp_path / "cooling.yaml", out=tmp_path / "run", quiet=True, figures=False)
    found = run(1, case=["hot", "mild"], errors=True)
    assert found["T"][0] > 2 * found["T"][1]
    assert found["loss"] == pytest.approx(0.3 * found["T"] + 0.05 * found["T"] ** 2, rel=0.05)
    assert np.all((found["loss.error"] > 0) & (found["loss.error"] < 0.1))
