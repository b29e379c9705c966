"""Dicts, DataFrames and torch functions as input, and results that pickle and show themselves."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import pinnrun
from pinnrun.cli.main import main
from pinnrun.compose.call import compose_call
from pinnrun.problem import numeric
from pinnrun.problem.features import features
from pinnrun.problem.tracing import formula_of
from pinnrun.problem.user_functions import Call
from pinnrun.runner.prepare import read_checked

X = np.linspace(0, 1, 11)


def rod(equation="-u_xx = load(x)", **more):
    line = {"coordinates": {"x": (0, np.float32(1))}, "fields": ["u"], "conditions": {"xmin, xmax": "u = 0"}}
    return line | {"equations": {"rod": equation}} | more


def built(problem, **functions):
    return read_checked(compose_call(problem, (), {}, functions)[0])[0]


def hidden(function):
    """The same, but not as a formula."""
    return lambda values: function(values.flatten())


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """With k = 1 + u^2, u + u^3/3 is linear in the load."""
    u = np.array([np.roots([1 / 3, 0, 1, -5 * x * (1 - x)])[-1].real for x in X])
    lab = {"source": pd.DataFrame({"x": X, "u": u, "by": "Ann"})}
    problem = rod("-d(k(u)*u_x, x) = q", name="<rod>", unknowns={"q": {"guess": 5}}, observations={"lab": lab})
    functions = {"k": hidden(lambda u: 1 + u**2)}
    return pinnrun.run(problem, functions=functions, out=tmp_path_factory.mktemp("rod") / "run", quiet=True), functions


def test_a_function_is_differentiated_through(fitted):
    metrics = fitted[0].metrics
    assert metrics["verdict"]["status"] == "trusted" and metrics["unknowns"]["q"]["value"] == pytest.approx(
        10, rel=1e-3
    )
    assert fitted[0].evaluate("k(2*x)", X) == pytest.approx(1 + 4 * X**2)


def test_the_folder_has_the_data_and_names_the_function(fitted, tmp_path, monkeypatch, capsys):
    result, functions = fitted
    with pytest.raises(pinnrun.BadInput, match="needs the Python function k,"):
        pinnrun.load(result.folder)
    with pytest.raises(pinnrun.BadInput, match="k gives other values"):
        pinnrun.load(result.folder, functions={"k": torch.exp})
    assert pinnrun.load(result.folder, functions=functions).problem.observations[0].points[:, 0] == pytest.approx(X)
    monkeypatch.chdir(tmp_path)
    Path("laws.py").write_text("def conductivity(u):\n    return 1 + u * u\n")
    words = ["export", str(result.folder), "u.csv"]
    assert main(words) == 2 and "--function k=FILE:NAME" in capsys.readouterr().err
    assert main([*words, "--function", "k=laws:conductivity"]) == 0


def test_a_result_pickles_with_its_functions_and_without_its_folder(fitted, tmp_path):
    result = pinnrun.load(shutil.copytree(fitted[0].folder, tmp_path / "copy"), functions=fitted[1])
    shutil.rmtree(result.folder)
    other, module = pickle.loads(pickle.dumps((result, result.to_torch())))
    assert other.metrics == result.metrics
    np.testing.assert_array_equal(other(X, errors=True)["u.error"], result(X, errors=True)["u.error"])
    assert module(torch.tensor(X[:, None]))["u"].numpy() == pytest.approx(result(X)["u"], abs=1e-12)


def test_a_result_shows_its_verdict_and_its_figure(fitted):
    page = fitted[0]._repr_html_()
    assert "Verdict: trusted" in page and page.count("data:image/png") == 1 and "<rod>" not in page


@pytest.mark.parametrize(
    "source",
    [
        pd.DataFrame({"u (mm)": X**2}, index=pd.Index(X, name="x")),
        pd.DataFrame({"x": [*X, 0.5], "u": pd.array([*X**2, None], "Float64")}),
        {"x": pd.Series(X), "u": pd.Series(X**2)[::-1]},
        {"x": X.tolist(), "u": torch.tensor(X**2, requires_grad=True)},
        {"x": [*X, 0.5], "u": np.ma.masked_equal([*X**2, -999], -999)},
    ],
)
def test_data_in_memory_keep_every_digit(source):
    (lab,) = built(rod("-u_xx = 1", observations={"lab": {"source": source}})).observations
    given = np.isfinite(lab.values[:, 0])
    assert np.array_equal(lab.points[given, 0], X) and np.array_equal(lab.values[given, 0], X**2)


def test_dates_count_in_seconds_and_a_table_may_replace_a_file():
    frame = pd.DataFrame({"t": pd.date_range("2025-03-01", periods=3, freq="min", tz="UTC"), "air": [1.0, 2.0, 3.0]})
    problem = {"coordinates": {"t": [0, 120]}, "fields": ["T"], "equations": {"e": "T_t = air - T"}}
    problem |= {"conditions": {"initial": "T = 0"}, "tables": {"air(t)": {"source": "absent.csv"}}}
    found = read_checked(
        compose_call(problem | {"outputs": {"air_": "air"}}, (), {"problem": {"tables.air(t).source": frame}}, {})[0]
    )[0]
    assert numeric.evaluate(found, found.outputs["air_"], np.array([[90.0]])) == pytest.approx(2.5)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: torch.where((x > 0.25) & ~(x >= 0.75), x**2, -1.5) + 2.0**x * np.float64(3),
        lambda x: (x - 0.5).abs().clamp(min=0.1, max=torch.tensor(0.3)) * torch.sigmoid(-x) - (x > 0.4).float(),
        lambda x: torch.atan2(1 - x, x + 1) * torch.nn.functional.relu(x - 0.3).log1p() + torch.ones_like(x),
    ],
)
def test_a_formula_is_written_out(function):
    problem = built(rod(outputs={"f": "load(x)"}), load=function)
    assert not problem.outputs["f"].has(Call)
    assert numeric.evaluate(problem, problem.outputs["f"], X[:, None]) == pytest.approx(function(torch.tensor(X)), 1e-7)


@pytest.mark.parametrize("function", [lambda x: x / x.max(), lambda x: torch.max(x, 0), lambda x: x * (x == 1)])
def test_what_only_looks_like_a_formula_is_none(function):
    assert formula_of(function, ("a",)) is None


def shifted(x):
    same = other = 2 * x
    other += 1
    return same


@pytest.mark.parametrize("function", [shifted, lambda x: 2 * x + torch.is_tensor(x)])
def test_a_formula_that_the_code_does_not_compute_is_not_used(function):
    problem = built(rod(outputs={"f": "load(x)"}), load=function)
    assert numeric.evaluate(problem, problem.outputs["f"], X[:, None]) == pytest.approx(2 * X + 1)


def test_a_network_in_float32_will_do_until_it_changes(tmp_path):
    net = torch.nn.Sequential(torch.nn.Linear(1, 8), torch.nn.Tanh(), torch.nn.Linear(8, 1))
    functions = {"f": lambda u: net(u.float()[:, None])}
    result = pinnrun.run(
        rod("u_xx = f(u)"), "preset=smoke", functions=functions, out=tmp_path, figures=False, quiet=True
    )
    assert np.isfinite(result.evaluate("f(u)", X)).all()
    net[2].bias.data += 1
    with pytest.raises(pinnrun.BadInput, match="f gives other values"):
        result.evaluate("f(u)", X)


@pytest.mark.parametrize("wrap", [lambda each: each, hidden])
def test_a_narrow_source_in_a_function_is_found(wrap):
    peaks = features(built(rod(), load=wrap(lambda x: torch.exp(-(((x - 0.3) / 2e-4) ** 2)))))
    assert any(peak.small and 0.298 < peak.low[0] < 0.3 < peak.high[0] < 0.302 for peak in peaks)


@pytest.mark.parametrize(
    ("equation", "function", "words"),
    [
        ("d(f(x)*u_x, x) = 1", lambda x: torch.where(x < 0.4, 1.0, 5.0), "jumps at x = 0.4"),
        ("d(f(x)*u_x, x) = 1", hidden(lambda x: torch.where(x < 0.4, 1.0, 5.0)), "jumps where argument 1 is 0.4"),
        ("d(f(u)*u_x, x) = 1", hidden(lambda u: 1.0 + (u > 273.15)), "jumps where argument 1 is 273.15"),
        ("d(f(x)*u_x, x) = 1", lambda x: 1 + x.detach(), "autograd does not give its slope"),
        ("u_xx = f(u)", lambda u: u.detach().tanh(), "autograd does not give its slope"),
        ("u_xx = f(x)", lambda x: x / x.max(), "with the other points"),
        ("u_xx = f(x)", lambda x: 1 if x > 0 else 2, r"f failed .*ambiguous \(test_problems_from_python.py, line"),
        ("u_xx = f(x)", lambda x: torch.stack([x, x]), "one real value for each"),
        ("u_xx = f(x, x)", torch.sin, "f takes 1 argument, but has 2"),
    ],
)
def test_a_function_that_would_give_a_wrong_answer_is_refused(equation, function, words):
    with pytest.raises(pinnrun.BadInput, match=words):
        built(rod(equation), f=function)


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({"definitions": {"load(x)": torch.sin}}, "has no place in the problem itself"),
        ({"output": {}}, "Did you mean outputs"),
        ({"observations": {"lab": {"source": pd.DataFrame({"y": X, "u": X})}}}, "the DataFrame has no column 'x'"),
        ({"observations": {"lab": {"source": pd.DataFrame({"x": X, "u": ["1"] * 10 + ["?!"]})}}}, "row 10, column 2"),
    ],
)
def test_a_faulty_dict_is_refused(more, words):
    with pytest.raises(pinnrun.BadInput, match=words):
        built(rod("u_xx = 1", **more))
