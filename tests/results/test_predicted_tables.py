import csv
from types import SimpleNamespace

import numpy as np
import pytest
from closed_form import PLATE, SHEET, WAVE, problem_from, solved

from pinnrun.errors import BadInput
from pinnrun.results.predict import predict, tabulate


@pytest.fixture(scope="module")
def plate():
    return problem_from(PLATE)


def predicted(problem, folder, text, evals=None, outside="refuse", out="out.csv"):
    (folder / "points.csv").write_text(text)
    said = []
    predict(problem, solved(problem), folder / "points.csv", folder / out, evals or {}, outside, said.append)
    with (folder / out).open() as file:
        return list(csv.DictReader(file)), "\n".join(said)


def test_rows_keep_their_order_and_every_digit(plate, tmp_path):
    x, y = np.random.default_rng(0).uniform([0.6, -1], [2, 1], (50, 2)).T
    text = "y,label,x\n" + "".join(f"{b!r},p,{a!r}\n" for a, b in zip(x.tolist(), y.tolist(), strict=True))
    rows, _ = predicted(plate, tmp_path, text)
    assert list(rows[0]) == ["x", "y", "u", "flux"]
    assert [float(row["x"]) for row in rows] == x.tolist()
    assert [float(row["u"]) for row in rows] == (x * y + x).tolist()


def test_eval_takes_derivatives_parameters_and_outputs(plate, tmp_path):
    rows, _ = predicted(plate, tmp_path, "x,y\n1.5,0.25\n", {"twist": "u_xy", "scaled": "flux/k + d(u^2, y)"})
    assert float(rows[0]["twist"]) == 1
    assert float(rows[0]["scaled"]) == pytest.approx(-1.25 + 2 * 1.875 * 1.5)


def test_a_complex_field_has_two_columns(tmp_path):
    rows, _ = predicted(problem_from(WAVE), tmp_path, "x,t\n1,0.25\n", {"size": "abs(h)"})
    assert {name: float(value) for name, value in rows[0].items()} == pytest.approx(
        {"x": 1, "t": 0.25, "h.re": np.cos(0.75), "h.im": np.sin(0.75), "size": 1}
    )


@pytest.mark.parametrize(("row", "named"), [("0.1,0", "x = 0.1, y = 0 is outside"), ("2.1,0", r"x is in \[-2, 2\]")])
def test_a_point_outside_is_refused_by_its_row(plate, tmp_path, row, named):
    with pytest.raises(BadInput, match=rf"points.csv.* 3: .*{named}"):
        predicted(plate, tmp_path, f"x,y\n1,1\n{row}\n")
    assert not (tmp_path / "out.csv").exists()


def test_a_point_rounded_off_the_boundary_is_kept(plate, tmp_path):
    rows, _ = predicted(plate, tmp_path, "x,y\n2.0000001,1\n0.353553,0.353553\n")
    assert [float(row["u"]) for row in rows] == pytest.approx([4, 0.478553], abs=1e-6)


@pytest.mark.parametrize(("text", "values"), [("x,y\n0,0\n1,1\n9,0\n", ["", "2.0", ""]), ("x,y\n0,0\n", [""])])
def test_skip_leaves_rows_outside_empty_and_in_place(plate, tmp_path, text, values):
    rows, said = predicted(plate, tmp_path, text, outside="skip")
    assert [row["u"] for row in rows] == values
    assert rows[0]["x"] == "0.0"
    assert f"left empty: {values.count('')}" in said


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"evals": {"u": "u_x"}}, "column u already"),
        ({"evals": {"=1+1": "u"}}, "not a name"),
        ({"evals": {"s": "u_z"}}, "u_z is not declared"),
        ({"outside": "skp"}, "Did you mean skip"),
        ({"out": "out.vtu"}, "predict writes CSV"),
        ({"out": "points.csv"}, "would be lost"),
        ({"out": "absent/out.csv"}, "does not exist"),
    ],
)
def test_bad_requests_are_named_and_write_nothing(plate, tmp_path, options, named):
    with pytest.raises(BadInput, match=named):
        predicted(plate, tmp_path, "x,y\n1,1\n", **options)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("points.csv", "x,y\n1,1\n")]


def test_a_runs_own_file_is_never_overwritten(plate, tmp_path):
    for name in ("config.yaml", "metrics.json", "history.csv"):
        (tmp_path / name).write_text("kept")
    with pytest.raises(BadInput, match="never overwritten"):
        predicted(plate, tmp_path, "x,y\n1,1\n", out="history.csv")
    assert (tmp_path / "history.csv").read_text() == "kept"


def test_a_time_series_is_worked_out_once_for_each_time():
    problem = problem_from(SHEET, outputs={"heat": "integral(u)"})
    solution, counts = solved(problem), []
    counting = SimpleNamespace(evaluate=lambda each, at: counts.append(len(at)) or solution.evaluate(each, at))
    points = np.array([[0, 0, 3], [1, 1, 1], [0.5, 2, 3]])
    assert tabulate(problem, counting, points)["heat"] == pytest.approx(8 / 3 + 4 * points[:, 2])
    assert counts == [3, 2]
