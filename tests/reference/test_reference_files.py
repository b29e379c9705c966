"""A reference file that holds for some values of the parameters, and those that are shipped."""

import numpy as np
import pytest
from scipy.integrate import simpson
from scipy.interpolate import RectBivariateSpline

from pinnrun.compose.job import compose
from pinnrun.compose.overrides import parse_overrides
from pinnrun.errors import BadInput
from pinnrun.problem.build import build_problem, restore_problem
from pinnrun.reference.reference import reference_for

ROD = """\
coordinates: {x: [0, 1]}
fields: [u]
parameters: {k: 1, end: 0}
definitions: {source: 2*k}
equations: {heat: u_xx = source}
conditions: {xmin: u = 0, xmax: u = k + end}
reference: {source: true.csv, parameters: [k]}
"""


def built(*words):
    job, notes = compose(parse_overrides(words)), []
    return build_problem(job.spec, job.name, notes.append), " ".join(notes)


@pytest.fixture
def rod(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rod.yaml").write_text(ROD)
    (tmp_path / "true.csv").write_text("k,x,u\n1,0.5,0.25\n1,1,1\n0.3333333,0.6,0.12\n")
    (tmp_path / "own.csv").write_text("x,u\n0.5,7\n")
    return lambda *words: built("problem=./rod.yaml", *(f"problem.{each}" for each in words))


@pytest.mark.parametrize(
    ("words", "values"),
    [
        ([], [0.25, 1]),
        (["parameters.k=1/3"], [0.12]),
        (["reference.columns=[x, u]"], [0.25, 1]),
        (["reference.columns={k: 1, u: 3}"], [0.25, 1]),
        (["definitions.slope=u_x", "outputs.rise=slope(1)", "parameters.end=0"], [0.25, 1]),
        (["parameters.k=5", "reference.source=own.csv"], [7]),
    ],
)
def test_only_the_rows_of_the_runs_own_parameters_count(rod, words, values):
    problem, _ = rod(*words)
    for each in (problem, restore_problem(problem.source)):
        assert {name: list(found) for name, found in reference_for(each).values.items()} == {"u": values}


def test_other_values_are_not_scored_and_the_run_says_so(rod):
    problem, notes = rod("parameters.k=1.001")
    assert reference_for(problem) is None
    assert "no rows for k = 1.001" in notes


@pytest.mark.parametrize(
    "word",
    [
        "parameters.end=1",
        "definitions.source=3*k",
        "equations.heat=u_xx = 0",
        "conditions.xmin=u = 1",
        "coordinates.x=[0,2]",
        "cases.warm.end=1",
    ],
)
def test_any_other_change_of_the_problem_drops_the_file(rod, word):
    assert reference_for(rod(word)[0]) is None


def test_a_file_that_names_no_parameters_serves_them_all(rod, tmp_path):
    (tmp_path / "rod.yaml").write_text(ROD.replace("true.csv, parameters: [k]", "own.csv"))
    assert list(reference_for(rod("parameters.k=2", "conditions.xmin=u = 1")[0]).values["u"]) == [7]


def test_observations_are_drawn_at_an_unknowns_truth(rod):
    words = [
        "parameters.k=null",
        "unknowns.k.guess=2",
        "observations.probes={source: reference, synthetic: {points: 1}}",
    ]
    assert list(reference_for(rod(*words, "unknowns.k.truth=1/3")[0]).values["u"]) == [0.12]
    with pytest.raises(BadInput, match="no rows for k = 4, so no observations"):
        rod(*words, "unknowns.k.truth=4")


@pytest.mark.parametrize(("names", "message"), [("[kk]", "'kk' is not a parameter"), ("[k, end]", "end")])
def test_a_name_must_be_a_parameter_and_a_column(rod, names, message):
    with pytest.raises(BadInput, match=message):
        rod(f"reference.parameters={names}")


def shipped(name, *words):
    return reference_for(built(f"problem={name}", *words)[0])


def splines(reference, rows=slice(None)):
    """Through the fields at those rows, which form a grid."""
    x, y = map(np.unique, reference.points[rows].T)
    return (
        x,
        y,
        [RectBivariateSpline(x, y, reference.values[name][rows].reshape(len(x), -1), kx=5, ky=5) for name in "uvp"],
    )


def momentum_misfit(fields, x, y, nu):
    u, v, p = fields
    carried, pushed = u(x, y) * u(x, y, dx=1) + v(x, y) * u(x, y, dy=1), p(x, y, dx=1)
    friction = nu * (u(x, y, dx=2) + u(x, y, dy=2))
    return np.linalg.norm(carried + pushed - friction) / np.linalg.norm(friction)


# Botella and Peyret (1998): the least u on x = 0.5, and the largest and the least v on y = 0.5.
@pytest.mark.parametrize(
    ("Re", "extremes"), [(100, [-0.2140424, 0.1795728, -0.2538030]), (1000, [-0.3885698, 0.3769447, -0.5270771])]
)
def test_the_cavity_has_the_published_extremes(Re, extremes):
    x, y, fields = splines(shipped("cavity", f"problem.parameters.Re={Re}"))
    line = np.linspace(0.05, 0.95, 2000)
    u, v = fields[0](0.5, line), fields[1](line, 0.5)
    assert [u.min(), v.max(), v.min()] == pytest.approx(extremes, rel=1e-3)
    assert momentum_misfit(fields, x[5:-5], y[5:-8], 1 / Re) < 0.03


def test_the_cylinders_wake_carries_the_inflow_and_obeys_its_equation():
    reference = shipped("cylinder")
    x, y, fields = splines(reference, reference.points[:, 0] > 0.4)
    across = np.r_[0, y, 0.41]
    np.testing.assert_allclose(simpson(np.pad(fields[0](x, y), [(0, 0), (1, 1)]), x=across), 0.2 * 0.41, rtol=1e-3)
    assert momentum_misfit(fields, x[2:-5], y[2:-2], 1e-3) < 0.01


def test_the_cantilever_bends_as_a_beam_away_from_its_ends():
    reference = shipped("cantilever")
    u, v, w = (reference.values[name].reshape(40, 7, 5) for name in "uvw")
    x, y, z = map(np.unique, reference.points.T)
    curvature = 200 * (100 - x[16:24]) / (210000 * 20 * 10**3 / 12)
    np.testing.assert_allclose(-np.diff(w[15:25, 3, 2], 2) / 2.5**2, curvature, rtol=1e-2)
    np.testing.assert_allclose((u[17:25, 3, -1] - u[15:23, 3, -1]) / 5, curvature * z[-1], rtol=1e-2)
    np.testing.assert_allclose(v[16:24, -1, -1], -0.3 * curvature * y[-1] * z[-1], rtol=1e-2)


@pytest.mark.parametrize("name", ["cavity", "cylinder", "cantilever"])
def test_no_parameter_of_a_built_in_changes_without_losing_its_reference(name):
    for key, value in built(f"problem={name}")[0].parameters.items():
        assert shipped(name, f"problem.parameters.{key}={1.1 * value}") is None
