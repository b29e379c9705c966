"""The short cuts that make training fast give what the long ways give."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from trials import HEAT, SMALL, SPRING, prepared, started, trained

from pinnrun.control.dispersion import periods
from pinnrun.estimation.polishing import Polisher
from pinnrun.representation.subspace import Subspace
from pinnrun.residuals import dense
from pinnrun.residuals.linear import Linearised, barely_damped, solve
from pinnrun.residuals.replay import replayed
from pinnrun.training import plan
from pinnrun.training.gauss_newton import _curvature

WAVE = """coordinates: {x: [0, 1], t: [0, 5]}
fields: [u]
equations: {wave: u_tt + DAMPING*u_t = 4*u_xx}
conditions: {initial: [u = sin(pi*x), u_t = 0], boundary: u = 0}
"""
WIDE = "representation.width=20 sampler.points=3000"


def jacobian(system, vector, subspace=None):
    return torch.cat(list(system.jacobians(vector, subspace)), dim=1).T


@pytest.mark.parametrize("name", ["kirsch", "beam", "two_material", "kdv_discovery", "schrodinger"])
def test_a_replayed_gradient_has_the_bits_of_a_plain_one(name):
    trainer = started(
        name, "preset=classic optimizer=adam representation.width=6 sampler=uniform sampler.points=60"
    ).driver.trainer
    system, generator = trainer.system, torch.Generator().manual_seed(0)
    for _ in range(4):
        vector = trainer.vector + 0.1 * torch.randn(len(trainer.vector), generator=generator)
        system.row_weights = torch.rand(len(system), generator=generator)
        plain, gradient = system.gradient(vector)
        expected = system.gradient(vector, 2 * system.row_weights.square() * system.plain(vector))
        assert torch.equal(plain, expected[0]) and torch.equal(gradient, expected[1])
    assert system.runs[0]._function.__name__ == "replay"


def test_a_replay_runs_no_python_and_keeps_its_earlier_results():
    calls = []

    def function(x):
        calls.append(x)
        total = x.new_zeros(2, 3)
        total[1].add_(x.sin())
        return ((total + 1).sum(0) * x,)

    replay = replayed(function, torch.zeros(3))
    first, second = (replay(torch.full((3,), value))[0] for value in (1.0, 2.0))
    assert len(calls) == 1
    np.testing.assert_allclose([first[0], second[0]], [2 + np.sin(1), 4 + 2 * np.sin(2)], rtol=1e-6)


@pytest.mark.parametrize(
    "function", [lambda x: (x if x.sum() > 0 else -x,), lambda x: (torch.as_tensor(abs(x.numpy())),)]
)
def test_a_function_that_looks_at_values_is_not_replayed(function):
    assert replayed(function, torch.ones(2))(-torch.ones(2))[0].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("source", "line"),
    [("beam", ""), ("two_material", ""), (HEAT, "schedule=runge_kutta schedule.stages=3 schedule.stage_outputs=true")],
)
def test_a_subspace_has_the_jacobian_of_its_directions(source, line):
    trainer = started(source, f"{SMALL} {line}").driver.trainer
    subspace = Subspace.drawn(trainer.model, trainer.vector, 30, np.random.default_rng(0))
    basis = torch.stack([subspace.expand(unit) for unit in torch.eye(subspace.column_edges[-1]).double()], dim=1)
    assert 30 <= basis.shape[1] < len(trainer.vector) / 2
    np.testing.assert_allclose(basis.T @ basis, np.eye(basis.shape[1]), atol=1e-12)
    whole = jacobian(trainer.system, trainer.vector)
    np.testing.assert_allclose(jacobian(trainer.system, trainer.vector, subspace), whole @ basis, atol=1e-11)


@pytest.mark.parametrize("reduction", ["mean", "sum"])
def test_a_batch_estimates_the_loss_of_all_the_points(reduction):
    trainer = started(HEAT, f"{WIDE} loss.reduction={reduction}").driver.trainer
    batch = trainer.objective.system(
        trainer.model, trainer.objective.batch(trainer.drawn, 700, np.random.default_rng(0))
    )
    assert len(batch) < len(trainer.system) / 3
    lines = len(trainer.weights)
    np.testing.assert_allclose(
        batch.by_line(batch.plain(trainer.vector), lines), trainer.losses(trainer.best), rtol=0.1
    )


def test_a_sketched_run_converges_and_resumes_with_the_same_digits(monkeypatch):
    monkeypatch.setattr(plan, "MOST_DENSE_WEIGHTS", 500)
    for module in ("trainer", "gauss_newton"):
        monkeypatch.setattr(f"pinnrun.training.{module}.SKETCH_COLUMNS", 150)
    trial = started(HEAT, f"{WIDE} optimizer.steps=30")
    for _ in range(27):
        trial.driver.step()
    resumed = trial.resumed().finish().driver
    assert trial.finish().error() < 1e-3
    assert len(resumed.trainer.system) < 600 and resumed.trainer.points == 3000
    assert torch.equal(resumed.trainer.vector, trial.driver.trainer.vector)


def test_a_rough_product_gives_nearly_the_same_damped_step():
    trainer = started(HEAT, SMALL).driver.trainer
    steps = []
    for rough in (False, True):
        linear = Linearised(trainer.system, trainer.vector, rough=rough)
        steps.append(
            linear.step(linear.factor(1e-4 * linear.gram.diagonal().max()), trainer.system.residual(trainer.vector))
        )
    assert 0 < (steps[0] - steps[1]).norm() < 1e-2 * steps[0].norm()


def test_a_second_factor_goes_from_a_damped_step_to_the_least_squares_one():
    trainer = started(SPRING, "representation.width=12 representation.depth=1").driver.trainer
    linear, rows = Linearised(trainer.system, trainer.vector), trainer.system.residual(trainer.vector)
    factor, matrix = barely_damped(linear.gram), jacobian(trainer.system, trainer.vector)
    polisher = Polisher(factor, trainer.vector, trainer.vector.add)
    polisher.take_in(trainer.system)
    best = torch.tensor(np.linalg.lstsq(matrix.numpy(), -rows.numpy(), rcond=1e-10)[0])
    first = step = -solve(factor, linear.vjp(rows))
    for _ in range(2):
        step = step - polisher.solve(linear.vjp(rows + matrix @ step))
    steps = first, step, best
    damped, polished, least = (float((rows + matrix @ step).norm()) for step in steps)
    assert polished < 3 * least and polished < damped / 30


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32])
def test_the_dense_algebra_is_torchs_on_any_threads(threads, dtype, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    monkeypatch.setattr(dense, "_MOST_AT_ONCE", 7e7)
    piece = torch.from_numpy(np.random.default_rng(0).normal(size=(301, 900)))
    gram, whole = torch.eye(301, dtype=dtype), piece @ piece.T + torch.eye(301)
    dense.add_gram(gram, piece)
    torch.testing.assert_close(gram.tril().double(), whole.tril(), rtol=0, atol=1e4 * torch.finfo(dtype).eps)
    factor = dense.cholesky(whole.tril())
    torch.testing.assert_close(factor, torch.linalg.cholesky(whole))
    torch.testing.assert_close(factor @ dense.substituted(factor, piece), piece)
    assert dense.cholesky(-whole) is None and dense.cholesky(whole * np.nan) is None


def test_the_estimates_kept_along_a_march_are_those_of_a_fresh_assessment():
    trial = trained(HEAT, f"{SMALL} schedule=time_march schedule.windows=3 tolerance=1e-2")
    fresh = trial.resumed().driver
    assert all(each.estimate for each in fresh.marching.finished)
    fresh.marching.finished = [replace(each, estimate=None) for each in fresh.marching.finished]
    assert fresh.verdict().errors == pytest.approx(trial.driver.verdict().errors, rel=1e-3)


@pytest.mark.parametrize(
    ("source", "line", "expected"),
    [
        ("convection", "", 80 / (2 * np.pi)),
        (WAVE.replace("DAMPING", "0"), "", 5),
        # It decays as exp(-3 t), so it lasts one unit of time.
        (WAVE.replace("DAMPING", "6"), "", np.sqrt(4 * np.pi**2 - 9) / (2 * np.pi)),
        (HEAT, "", 0),
        ("burgers", "", 0),
        ("kirsch", "", 0),
    ],
)
def test_periods_follow_the_dispersion_relation(source, line, expected):
    assert periods(prepared(source, line)[0]) == pytest.approx(expected)


@pytest.mark.parametrize(("line", "windows"), [("", 9), ("schedule=naive", 1), ("optimizer.steps=5", 1)])
def test_auto_starts_a_fast_wave_in_windows(line, windows):
    assert started("convection", line).driver.marching.windows == windows


def test_a_jacobian_that_is_not_kept_gives_the_same_step():
    trainer = started("burgers", SMALL).driver.trainer
    rows, steps = trainer.system.residual(trainer.vector), []
    for most in (0, 10**9):
        linear = Linearised(trainer.system, trainer.vector, most_kept=most, rows=rows)
        velocity = linear.step(linear.factor(linear.gram.diagonal().max()), rows)
        steps.append((velocity, _curvature(linear, rows, velocity)))
    np.testing.assert_allclose(steps[0][0], steps[1][0], atol=1e-12)
    assert 0 < (steps[0][1] - steps[1][1]).norm() < 0.02 * steps[1][1].norm()


@pytest.mark.parametrize(
    ("source", "line", "width"),
    [
        ("burgers", "tolerance=1e-3", 10),
        ("burgers", "tolerance=1e-9", 14),
        ("burgers", "tolerance=1e-9 representation.patches=false", 24),
        ("burgers", "tolerance=1e-3 sampler.points=500", 14),
        ("burgers", "tolerance=1e-2 sampler.points=500", 10),
        ("burgers", "tolerance=1e-3 optimizer.steps=5", 14),
        ("burgers", "tolerance=1e-3 representation.width=7", 7),
    ],
)
def test_a_network_starts_as_wide_as_its_tolerance_needs(source, line, width):
    assert plan.first_plan(*prepared(source, line), [0, 0]).width == width
