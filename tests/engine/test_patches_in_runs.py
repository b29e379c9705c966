"""Patches in a run: they check an answer, take over from a network, and are stored and resumed with it."""

import itertools
import shutil
import traceback
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from pretend_gpu import GPU, PretendGpu
from threadpoolctl import ThreadpoolController
from trials import HEAT, SPRING, Trial, prepared, started, trained

import pinnrun
from pinnrun.cancellation import Cancelled, cancelled_when
from pinnrun.cli.main import main
from pinnrun.control.driver import Driver
from pinnrun.control.stops import StopReason
from pinnrun.estimation.error_bars import ErrorBars
from pinnrun.estimation.singularities import unbounded
from pinnrun.problem import numeric
from pinnrun.representation.cells import Cells
from pinnrun.representation.tree import Tree
from pinnrun.results.migrations import _ADDED_IN_3

SCRAPER = (Path(__file__).parents[2] / "benchmarks" / "problems" / "scraper.yaml").read_text(encoding="utf-8")
# The source is so sharp at the wall that a network's points miss much of it.
SHARP = """coordinates: {x: [0, 1]}
fields: [u]
equations: {heat: u_xx = 0.39*x^-0.7}
conditions: {xmin: u_x = 0, xmax: u = 1}
exact: {u: x^1.3}
"""
# A narrow source is a small feature, so patches take over at once. Their first cells cannot follow the ripple far.
WIRE = """coordinates: {x: [0, 1]}
fields: [u]
definitions: {profile: 0.01*sqrt((x - 0.3)^2 + 1e-8) + 2e-7*sin(200*x) + sin(3*x)}
equations: {heat: u_xx = profile_xx}
conditions: {boundary: u = profile}
exact: {u: profile}
"""
KICKED = """coordinates: {t: [0, 4]}
fields: [u]
parameters: {w: 1e-3, dose: 1}
definitions: {kicks: dose*(erf((t - 1)/w) + erf((t - 3)/w) + 2)/2}
equations: {decay: u_t = -u + exp(-t)*kicks_t}
conditions: {initial: u = 1}
exact: {u: (1 + kicks)*exp(-t)}
"""
TWO_WINDOWS = "schedule=time_march schedule.windows=2"


def patched(trial):
    return [each.approximation.cells is not None for each in trial.driver.answers()]


def digits(trial):
    driver = trial.driver
    return driver.steps, driver.verdict().errors, [each.approximation.vector.tolist() for each in driver.answers()]


@pytest.fixture(scope="module")
def wire():
    return trained(WIRE)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    home = tmp_path_factory.mktemp("patches")
    (home / "wire.yaml").write_text(WIRE, encoding="utf-8")
    return pinnrun.run(home / "wire.yaml", device="cpu", out=home / "run", quiet=True).folder


def test_patches_see_an_error_that_the_tangents_miss():
    """The tangents miss it from most starts, and rounding may change which."""
    for seed in range(6):
        trial = trained(SHARP, f"representation.patches=false tolerance=null optimizer.steps=40 seed={seed}")
        estimator, answers = trial.driver._estimator, trial.driver.marching.finished
        estimator.complete(answers, 0.0, checking=False)
        if missed := estimator.assess(answers).error < trial.error() / 2:
            break
    assert missed
    verdict = trial.driver.verdict()
    assert 0.8 < verdict.errors["u"] / trial.error() < 1.6
    assert patched(trial) == [False]
    assert verdict.network_errors == verdict.errors
    assert not any("patches" in each for each in (*verdict.remarks, *trial.said))


def test_they_are_kept_only_where_that_is_allowed_and_the_run_says_so(wire):
    bare = started(WIRE, "representation.patches=false").until(lambda driver: driver.best)
    assert bare.driver.steps == wire.driver.steps - 1
    assert not (bare.driver.candidate and bare.driver.candidate.cells)
    assert (patched(bare), patched(wire)) == ([False], [True])
    assert wire.error() < 1e-3
    verdict, answer = wire.driver.verdict(), wire.driver.answers()[0].approximation
    assert verdict.status == "trusted"
    assert sum("Going on with polynomial patches" in each for each in wire.said) == 1
    assert verdict.remarks[0].startswith(f"{len(answer.cells)} polynomial patches correct the network")


def test_the_network_error_is_that_of_the_network_alone(wire):
    before = started(WIRE).until(lambda driver: driver.candidate and driver.candidate.cells)
    before.driver.candidate = None
    assert patched(before) == [False]
    assert wire.driver.verdict().network_errors["u"] == pytest.approx(before.error(), rel=0.1)


@pytest.mark.parametrize(
    "text", [SPRING.replace("4*u", "400*u").replace("sin(2", "sin(20"), HEAT], ids=["steady", "in time"]
)
@pytest.mark.parametrize(("tolerance", "status", "within"), [("1e-7", "trusted", 1e-7), ("null", "estimated", 1e-3)])
def test_patches_alone(text, tolerance, status, within):
    trial = trained(text, f"representation=patches tolerance={tolerance}")
    verdict, (answer,) = trial.driver.verdict(), trial.driver.answers()
    assert verdict.status == status
    assert trial.error() < within
    assert trial.error() / 2 - 1e-11 < verdict.errors["u"] < 30 * trial.error() + 1e-11
    assert answer.approximation.cells and not answer.approximation.has_networks
    assert verdict.network_errors is None


def test_an_unbounded_pressure_is_remarked_on_and_its_corner_has_sound_values():
    trial = trained(SCRAPER, "representation=patches tolerance=0.1")
    verdict, solution = trial.driver.verdict(), trial.driver.solution()
    assert verdict.status == "trusted"
    assert [each.split(".")[0] for each in verdict.remarks if "unbounded" in each] == ["p is unbounded at x = 0, y = 0"]
    assert max(trial.error("u"), trial.error("v")) < 1e-2
    u, v, p = (
        solution.evaluate(each.expression, np.array([[0, 0], [1e-2, 0], [0, 1e-2]])) for each in trial.problem.fields
    )
    assert -0.5 < u[0] < 1.5 and abs(v[0]) < 1 and np.isfinite(p[0])
    assert [*u[1:], *v[1:]] == pytest.approx([1, 0, 0, 0], abs=0.03)
    bars, beside = ErrorBars(solution, trial.driver.answers()), np.geomspace(1e-9, 1e-1, 9)[:, None] * [1, 2]
    for field in trial.problem.fields[:2]:
        values, errors = bars.read(field.expression, beside)
        assert (
            np.abs(values - numeric.evaluate(trial.problem, trial.problem.exact[field.name], beside)) < 3 * errors
        ).all()
        assert errors[-1] < 0.01
    assert np.isnan(bars.at(trial.problem.fields[2].expression, beside)).tolist()[::8] == [True, False]


def test_a_field_that_only_jumps_at_a_corner_is_not_called_unbounded():
    cells = Cells(
        Tree.of_box([0, 0], [1, 1]), np.zeros(1, int), np.zeros(1, int), np.zeros((1, 2)), np.full((1, 2), 1e-5), 2
    )

    def values(points):
        angle, radius = np.arctan2(*points.T), np.hypot(*points.T)
        return {"jumping": angle + 1e-10 / radius, "growing": angle / radius**0.3}

    assert list(unbounded(prepared(SCRAPER)[0], cells, values)) == ["growing"]


@pytest.mark.parametrize(("dose", "on_networks"), [(0.01, True), (1, False)], ids=["on networks", "alone"])
def test_the_windows_of_a_march_keep_patches_and_join(dose, on_networks):
    """A network that is lost, as it is by a large dose, is left out."""
    trial = trained(KICKED, f"{TWO_WINDOWS} tolerance=1e-5 problem.parameters.dose={dose}")
    assert patched(trial) == [True, True]
    assert [each.approximation.has_networks for each in trial.driver.answers()] == [on_networks] * 2
    assert trial.driver.verdict().status == "trusted"
    assert trial.error() < 1e-5
    seam = trial.driver.solution().evaluate(trial.problem.fields[0].expression, np.array([[2 - 1e-9], [2 + 1e-9]]))
    assert seam == pytest.approx((1 + dose) * np.exp(-2), abs=1e-5)


def test_a_run_that_is_cancelled_and_stored_again_and_again_has_the_same_digits(wire):
    trial, places = started(WIRE).until(lambda driver: driver.steps >= wire.driver.steps - 2), []
    for _ in range(6):
        for patience in 4 ** np.arange(1, 10):
            if trial.driver.done:
                break
            calls = itertools.chain([False] * patience, itertools.repeat(True))
            try:
                with cancelled_when(calls.__next__):
                    trial.driver.step()
                break
            except Cancelled as cancelled:
                places.append(Path(traceback.extract_tb(cancelled.__traceback__)[-2].filename).parent.name)
        trial = trial.resumed()
    assert places.count("patches") >= 2
    assert digits(trial) == digits(wire)


def test_a_folder_predicts_what_its_patches_found(folder, wire, tmp_path):
    result, x = pinnrun.load(folder), np.array([0, 0.2999, 0.3, 0.30005, 0.7, 1])
    assert result.metrics["verdict"]["status"] == "trusted"
    assert result(x)["u"] == pytest.approx(
        wire.driver.solution().evaluate(wire.problem.fields[0].expression, x[:, None]), abs=1e-9
    )
    np.savetxt(tmp_path / "points.csv", x, header="x", comments="")
    assert main(["predict", str(folder), str(tmp_path / "points.csv"), "--out", str(tmp_path / "found.csv")]) == 0
    found = np.genfromtxt(tmp_path / "found.csv", delimiter=",", names=True)["u"]
    assert found == pytest.approx(0.01 * np.hypot(x - 0.3, 1e-4) + np.sin(3 * x), abs=1e-4)


def test_a_run_in_patches_has_figures_and_a_report(folder):
    assert "polynomial patches" in (folder / "report.html").read_text(encoding="utf-8")
    assert {each.stem for each in (folder / "figures").iterdir()} >= {"solution", "estimated_error", "patches"}
    rows = np.genfromtxt(folder / "history.csv", delimiter=",", names=True)
    assert rows["patches"][-1] > 1
    assert np.array_equal(np.isnan(rows["loss"]), rows["patches"] > 0)


def test_a_run_in_patches_goes_on_to_a_tighter_tolerance(folder, tmp_path):
    assert main(["resume", str(folder), "tolerance=1e-9", "figures=false", f"out={tmp_path / 'tight'}"]) == 0
    loose, tight = (pinnrun.load(each).metrics for each in (folder, tmp_path / "tight"))
    assert tight["verdict"]["status"] == "trusted"
    assert tight["errors"]["u"]["rel_l2"] < 1e-9 < loose["errors"]["u"]["rel_l2"]
    assert tight["network_error"] == pytest.approx(loose["network_error"], rel=0.01)


def test_an_answer_that_patches_had_no_time_to_check_is_not_trusted(monkeypatch):
    def out_of_time(*_):
        raise Cancelled

    trial = started(SPRING)
    with monkeypatch.context() as patch:
        patch.setattr("pinnrun.patches.solver.PatchSolver.levels", out_of_time)
        with pytest.raises(Cancelled):
            trial.finish()
        trial.driver.stop(StopReason.OUT_OF_TIME)
        with pytest.raises(Cancelled):
            trial.driver.conclude()
        verdict = trial.driver.verdict()
    assert trial.error() < 1e-3
    assert (verdict.status, [each.cause for each in verdict.findings]) == ("unreliable", ["unestimated"])
    assert "before patches could check" in verdict.findings[0].text
    assert trial.resumed().finish().driver.verdict().status == "trusted"


def test_a_checkpoint_of_format_2_opens_and_goes_on(tmp_path, monkeypatch):
    dropped = set()

    def as_format_2(node):
        if isinstance(node, list | tuple):
            return type(node)(map(as_format_2, node))
        if not isinstance(node, dict):
            return node
        added = {key for mark, keys in _ADDED_IN_3.items() if mark in node for key in keys}
        dropped.update(added & set(node))
        return {key: as_format_2(value) for key, value in node.items() if key not in added}

    (tmp_path / "spring.yaml").write_text(SPRING, encoding="utf-8")
    with monkeypatch.context() as patch:
        patch.setattr("pinnrun.control.freedom.why_patches_cannot_serve", lambda _: "format 2 had none")
        new = pinnrun.run(tmp_path / "spring.yaml", figures=False, out=tmp_path / "new", quiet=True)
    old = shutil.copytree(new.folder, tmp_path / "old")
    content = torch.load(old / "checkpoint.pt", weights_only=True)
    del content["answers"], content["config"]["representation"]["patches"]
    content |= {"format": 2} | {key: as_format_2(content[key]) for key in ("solution", "training")}
    torch.save(content, old / "checkpoint.pt")
    config = yaml.safe_load((old / "config.yaml").read_text(encoding="utf-8"))
    del config["representation"]["patches"]
    (old / "config.yaml").write_text(yaml.safe_dump(config), encoding="utf-8")
    assert dropped == {key for keys in _ADDED_IN_3.values() for key in keys}
    x = np.linspace(0, 1, 9)
    assert pinnrun.load(old)(x)["u"].tolist() == new(x)["u"].tolist()
    assert main(["resume", str(old), "tolerance=1e-7", f"out={tmp_path / 'tight'}"]) == 0
    assert pinnrun.load(tmp_path / "tight")(x)["u"] == pytest.approx(np.sin(2 * x), abs=1e-6)


@pytest.mark.parametrize(
    ("text", "line"),
    [(WIRE, ""), (KICKED, TWO_WINDOWS), (SPRING, "representation=patches")],
    ids=["on a network", "windows", "alone"],
)
def test_patches_on_a_gpu(monkeypatch, text, line):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    problem, settings = prepared(text, line)
    with PretendGpu():
        trial = Trial(problem, Driver(problem.blind(), replace(settings, device="cuda"), lambda _: None), []).finish()
        assert trial.driver.trainer.vector.device == GPU
        assert all(patched(trial))
        assert trial.driver.verdict().status == "trusted"
        assert trial.error() < 1e-3


@pytest.mark.parametrize(
    ("field", "equation", "conditions", "exact"),
    [
        ("{complex: true}", "u_xx = 2e6*i*u", "xmin: u = 50, xmax: u = 0", "50*exp(-1000*(1 + i)*x)"),
        ("{}", "u_xx = 1e10*u", "xmin: u_x = -1, xmax: u = 0", "1e-5*exp(-1e5*x)"),
        (
            "{}",
            "1e-16*u_xxxx + 4*u = 0",
            "xmin: [u = 1, u_xx = 0], xmax: [u = 0, u_xx = 0]",
            "exp(-1e4*x)*cos(1e4*x)",
        ),
    ],
    ids=["complex", "driven by a flux", "fourth order"],
)
def test_a_layer_is_solved_though_its_field_is_far_below_its_scale(field, equation, conditions, exact):
    lines = ["coordinates: {x: [0, 1]}", f"fields: {{u: {field}}}", f"equations: {{layer: {equation}}}"]
    trial = trained("\n".join([*lines, f"conditions: {{{conditions}}}", f"exact: {{u: {exact}}}"]))
    points, problem = np.geomspace(1e-7, 1, 200)[:, None], trial.problem
    found = trial.driver.solution().evaluate(problem.fields[0].expression, points)
    true = numeric.evaluate(problem, problem.exact["u"], points)
    assert trial.driver.verdict().status == "trusted"
    assert np.abs(found - true).max() < 1e-3 * np.abs(true).max()


def test_a_source_too_singular_for_the_shortest_cell_is_not_trusted():
    text = """coordinates: {x: [0, 1]}
fields: [u]
equations: {steep: u_xx = 0.24*x^-0.8}
conditions: {xmin: u_x = 0, xmax: u = 1}
exact: {u: x^1.2}
"""
    trial = trained(text, "representation=patches tolerance=2e-3")
    verdict = trial.driver.verdict()
    assert trial.error() > 2e-3 and verdict.status != "trusted"
    assert verdict.errors["u"] > trial.error() / 3


def test_numpy_leaves_the_cores_to_torch_while_a_run_lasts(tmp_path, monkeypatch):
    pools, step, seen = ThreadpoolController().select(threading_layer="pthreads"), Driver.step, []
    if not len(pools):
        pytest.skip("this BLAS has no pool of its own")

    def watched(driver):
        seen.extend(each["num_threads"] for each in pools.info())
        return step(driver)

    monkeypatch.setattr(Driver, "step", watched)
    with pools.limit(limits=2):
        assert main(["problem=oscillation", "preset=smoke", "figures=false", f"out={tmp_path / 'run'}"]) == 0
        assert {each["num_threads"] for each in pools.info()} == {2}
    assert set(seen) == {1}
